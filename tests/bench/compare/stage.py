"""Everything that one scenario owns: files, cores and programs."""
import contextlib
import itertools
import os
import socket
import tempfile
from pathlib import Path

from lab.names import NameServer

from .process import Process, require, wait_for

LOOPBACK = "127.0.0.1"
*LOAD_CORES, PROXY_CORE = sorted(os.sched_getaffinity(0))


def free_port():
    with socket.create_server((LOOPBACK, 0)) as sock:
        return sock.getsockname()[1]


def listens(port):
    with socket.socket() as sock:
        sock.settimeout(1)
        return sock.connect_ex((LOOPBACK, port)) == 0


class Stage(contextlib.ExitStack):
    def __init__(self, options):
        super().__init__()
        self.rounds, self.seconds, self.only = options.rounds, options.seconds, options.only
        self.baseline = options.baseline
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="retryd-bench-")))
        self.folder.chmod(0o755)  # Squid gives up root, then reads its files
        self.ca_file = self.folder / "ca/ca.pem"
        self.numbers = itertools.count()
        self.dns = NameServer()
        self.callback(self.dns.stop)
        self.env = {key: value for key, value in os.environ.items() if key in ("PATH", "LD_LIBRARY_PATH")}
        self.env["HOME"] = str(self.folder)

    def chosen(self, *names):
        return [name for name in names if name in self.only and (self.baseline or name != "retryd-baseline")]

    def file(self, name, text=""):
        path = self.folder / f"{next(self.numbers)}-{name}"
        path.write_text(text)
        path.chmod(0o644)
        return path

    def start(self, command, cores):
        process = Process(command, cores, self.file("output"), self.env)
        self.callback(process.stop)
        return process

    def serve(self, command, cores, port):
        process = self.start(command, cores)
        wait_for(lambda: not process.running() or listens(port), f"{command[0]} never listened")
        require(process.running(), f"{command[0]} did not start: {process.last_words()}")
        return process
