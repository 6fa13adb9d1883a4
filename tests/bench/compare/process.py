"""A program on chosen cores, and what it uses."""
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

PATIENCE = 30


class Failure(Exception):
    """A program did not do its job, so its figures would mean nothing."""


def require(condition, complaint):
    if not condition:
        raise Failure(complaint)


def wait_for(check, complaint):
    give_up = time.monotonic() + PATIENCE
    while not check():
        require(time.monotonic() < give_up, complaint)
        time.sleep(0.01)


def status_field(path, name):
    return int(re.search(rf"^{name}:\s+(\d+)", (path / "status").read_text(), re.M)[1])


class Process:
    """Runs beneath a guard that ends it even if the benchmark is killed. The kernel's signal at a parent's
    death would not do alone: a program that changes its user, as Squid does, no longer gets it."""

    def __init__(self, command, cores, output, env):
        guard = ["setpriv", "--pdeathsig", "TERM", "timeout", "--kill-after=5", "1d"]
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))]
        self.output = output
        with output.open("wb") as file:
            self.guard = subprocess.Popen([*guard, *pinned, *map(str, command)], env=env, cwd=output.parent,
                                          stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)

    def running(self):
        return self.guard.poll() is None

    def last_words(self):
        return " ".join(self.output.read_text(errors="replace").splitlines()[-3:])

    def stop(self, how=signal.SIGTERM):
        self.guard.send_signal(how)
        try:
            self.guard.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(self.guard.pid, signal.SIGKILL)

    def members(self):
        """The /proc folders of the program and its children."""
        require(self.running(), f"it ended: {self.last_words()}")
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getsid(int(path.name)) == self.guard.pid != int(path.name):
                    found.append(path)
        return found

    def send(self, number):
        for path in self.members():
            os.kill(int(path.name), number)

    def cpu_seconds(self):
        """User and system time by the scheduler's own clock, threads that have ended included."""
        # The clock that clock_getcpuclockid(3) gives, which Python does not offer.
        return sum(time.clock_gettime(~int(path.name) << 3 | 2) for path in self.members())

    def settle(self):
        """Waits until the program has finished what it was doing."""
        def quiet():
            before = self.cpu_seconds()
            time.sleep(0.03)
            return self.cpu_seconds() - before < 0.001
        wait_for(quiet, "it stayed busy after the load had ended")

    def resident_kib(self):
        return sum(status_field(path, "VmRSS") for path in self.members())

    def peak_kib(self):
        return sum(status_field(path, "VmHWM") for path in self.members())

    def context_switches(self):
        return sum(status_field(thread, f"{kind}_ctxt_switches")
                   for path in self.members() for thread in (path / "task").iterdir()
                   for kind in ("voluntary", "nonvoluntary"))
