"""Real programs in real trouble, directly and under a default `retryd run --intercept`.

It needs a network and mounts of its own, where it gives its server a name and makes the system trust it."""
import collections
import concurrent.futures
import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from lab.identity import Identity
from lab.origin import Origin

from .programs import PAYLOAD, PROGRAMS
from .troubles import NONE, TROUBLES

HOST = "registry.test"
WRAPPER = [os.environ["RETRYD"], "run", "-c", "/dev/null", "--intercept", "--"]
HANG_SECONDS, ROUNDS, AT_ONCE = 60, 7, 24
Result = collections.namedtuple("Result", "word seconds output")
starting = threading.Lock()


def make_world(folder):
    """Returns the server's identity, which a CA in the system's bundle has signed."""
    def run(*command):
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
    (folder / "ca").mkdir()
    authority, identity = Identity(folder / "ca", "bench CA", None), Identity(folder, HOST, f"DNS:{HOST}")
    run("openssl", "req", "-x509", "-key", identity.key, "-subj", f"/CN={HOST}", "-out", identity.certificate,
        "-addext", f"subjectAltName=DNS:{HOST}", "-addext", "basicConstraints=CA:false",
        "-CA", authority.certificate, "-CAkey", authority.key)
    (folder / "hosts").write_text(f"127.0.0.1 localhost {HOST} {os.uname().nodename}\n")
    shutil.copytree("/etc/ssl/certs", folder / "certs")
    with (folder / "certs/ca-certificates.crt").open("a") as bundle:
        bundle.write(authority.certificate.read_text())
    shutil.copy(authority.certificate, folder / "certs/bench.pem")
    run("openssl", "rehash", "certs")
    run("keytool", "-importcert", "-noprompt", "-storepass", "changeit", "-keystore", "certs/java/cacerts",
        "-file", authority.certificate)
    run("mount", "--bind", "hosts", "/etc/hosts")
    run("mount", "--bind", "certs", "/etc/ssl/certs")
    run("ip", "link", "set", "lo", "up")
    return identity


def environment(folder):
    return {"PATH": os.environ["PATH"], "HOME": folder, "NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/bench.pem",
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")}


def play(identity, program, trouble, wrapper):
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, struck = Path(name), []
        origin = Origin([], name=HOST, tls=identity.server_context())
        stack.callback(origin.stop)
        # One job at a time gets as far as its trouble, so that none is slowed by the start of another.
        with starting:
            job = PROGRAMS[program](origin.url, folder)
            origin.rescript(job.serve(trouble.giver(struck)))
            origin.start()
            began = time.monotonic()
            process = subprocess.Popen([*wrapper, "sh", "-c", job.script], cwd=folder, env=environment(folder),
                                       text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                       start_new_session=True)
            while trouble is not NONE and not struck and process.poll() is None and time.monotonic() < began + 10:
                time.sleep(0.01)
        try:
            output = process.communicate(timeout=HANG_SECONDS)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return Result("hangs", HANG_SECONDS, process.communicate()[0])
        seconds = time.monotonic() - began
        assert struck, f"{program} never asked for its package: {output}"
        is_right = process.returncode == 0 and (folder / "got").read_bytes() == PAYLOAD
        return Result("ok" if is_right else "fails" if process.returncode else "WRONG", seconds, output)


def time_healthy(identity, program):
    """Returns the median seconds, directly and wrapped."""
    rounds = [[play(identity, program, NONE, wrapper) for wrapper in ([], WRAPPER)] for _ in range(ROUNDS)]
    assert all(result.word == "ok" for pair in rounds for result in pair), rounds[0]
    return [statistics.median(pair[way].seconds for pair in rounds) for way in (0, 1)]


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def report(programs, healthy, results):
    print("Each cell has what happens directly, and the seconds that the trouble costs under retryd.\n")
    print_row("", *TROUBLES, "No trouble, s")
    print_row(*["---"] * (len(TROUBLES) + 2))
    for program in programs:
        cells = []
        for trouble in TROUBLES:
            direct, wrapped = results[program, trouble]
            cost = f"{max(0, wrapped.seconds - healthy[program][1]):.1f}" if wrapped.word == "ok" else wrapped.word
            cells.append(f"{direct.word} → {cost}")
        print_row(program, *cells, "{:.2f} → {:.2f}".format(*healthy[program]))
    broken = [wrapped for direct, wrapped in results.values() if direct.word != "ok"]
    print(f"\n{len(broken)} of {len(results)} fail or hang directly, and retryd saves",
          sum(wrapped.word == "ok" for wrapped in broken))
    lost = {cell: wrapped for cell, (_, wrapped) in results.items() if wrapped.word != "ok"}
    for cell, wrapped in lost.items():
        print(*cell, wrapped.output, sep="\n", file=sys.stderr)
    return bool(lost)


def main():
    programs = sys.argv[1:] or list(PROGRAMS)
    if "cargo" in programs and not shutil.which("cargo"):
        print("cargo is left out: put version 1.68 or later on the PATH.", file=sys.stderr)
        programs.remove("cargo")
    with tempfile.TemporaryDirectory() as folder, concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        identity = make_world(Path(folder))
        healthy = {program: time_healthy(identity, program) for program in programs}
        pending = {(program, name): [pool.submit(play, identity, program, trouble, way) for way in ([], WRAPPER)]
                   for name, trouble in TROUBLES.items() for program in programs}
        return report(programs, healthy, {cell: [each.result() for each in pair] for cell, pair in pending.items()})


sys.exit(main())
