"""The real binary, on ports of its own choosing."""
import contextlib
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from .openapi import check_against_openapi
from .wire import PATIENCE, Wire, eventually

ROOT = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("RETRYD", str(ROOT / "build/retryd"))
NODE_MODULES = ROOT / "build-test/node/node_modules"


class Proxy:
    def __init__(self, lab, arguments, env=None, **popen):
        self.lab, self.wires = lab, []
        self.output = lab.scratch("stderr")
        with self.output.open("wb") as output:
            self.process = subprocess.Popen(
                [BINARY, *arguments], env={**lab.env, **(env or {})}, stdin=subprocess.DEVNULL,
                stdout=output, stderr=output, **popen)

    def wait_until_ready(self):
        eventually(lambda: "export http_proxy" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(eventually(lambda: re.search(r"listens on \S+:(\d+)", self.log))[1])
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def admin_port(self):
        return int(eventually(lambda: re.search(r"dashboard is at http://\S+:(\d+)/", self.log))[1])

    @property
    def log(self):
        return self.output.read_text()

    def stop(self):
        """A clean exit also means that the sanitizers found nothing, leaks included."""
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0, self.log[-6000:]
        finally:
            self.process.kill()
            for wire in self.wires:
                wire.close()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def connect(self, port=None, **options):
        self.wires.append(Wire(socket.create_connection(("127.0.0.1", port or self.port)), **options))
        return self.wires[-1]

    def tunnel(self, authority):
        wire = self.connect(host=authority).send(f"CONNECT {authority} HTTP/1.1\r\n\r\n")
        assert wire.read(39) == b"HTTP/1.1 200 Connection established\r\n\r\n"
        return wire

    def towards(self, origin):
        """A connection on which requests go to `origin`."""
        if origin.tls and self.lab.intercepts:
            return self.tunnel(origin.authority).start_tls(self.lab.ca_file, origin.host.strip("[]"))
        return self.connect(prefix=origin.url, host=origin.authority)

    def http2(self, origin, **options):
        """An HTTP/2 connection to `origin`, inside CONNECT."""
        from .http2_client import Http2Client  # here, since the benchmark has no need of it
        wire = self.tunnel(origin.authority)
        if origin.tls:
            wire.start_tls(self.lab.ca_file, origin.host.strip("[]"), ["h2", "http/1.1"])
            assert wire.sock.selected_alpn_protocol() == "h2"
        return Http2Client(wire, **options)

    def listener_port(self, name):
        return int(eventually(lambda: re.search(rf"listener {name} is at http://\S+?:(\d+)", self.log))[1])

    def fetch(self, origin, method="GET", path="/", headers=None, body=None):
        with contextlib.closing((self.http2 if self.lab.fetches_by_http2 else self.towards)(origin)) as wire:
            return wire.request(method, path, headers, body).response(to_head=method == "HEAD")

    def admin(self, path, method="GET", headers=None, body=None):
        with contextlib.closing(self.connect(self.admin_port)) as wire:
            return wire.request(method, path, headers, body).response()

    def api(self, path, method="GET", data=None, status=200):
        body = None if method == "GET" else json.dumps(data or {}).encode()
        response = self.admin(f"/api/v1/{path}", method, {"Content-Type": "application/json"}, body)
        assert response.status == status, response.body
        check_against_openapi(method, f"/api/v1/{path}", response)
        return json.loads(response.body)

    def reload(self, ini=None, status=200):
        if ini is not None:
            self.config.write_text(ini)
        return self.api("reload", "POST", status=status)

    def command(self, *arguments):
        return self.lab.retryd(*arguments, "--admin", f"127.0.0.1:{self.admin_port}")

    def records(self, count=1):
        """The access records, once there are at least `count`."""
        def read():
            lines = self.log.split("\n")[:-1]
            found = [json.loads(line) for line in lines if '"attempts":' in line]
            if self.lab.intercepts:
                found = [record for record in found if record["method"] != "CONNECT"]
            return len(found) >= count and found
        return eventually(read)

    def metric(self, name, **labels):
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        text = self.admin("/metrics").body.decode()
        assert re.search(rf"# TYPE {re.sub('_(count|sum|bucket)$', '', name)} ", text), f"there is no {name}"
        samples = (line.rsplit(" ", 1) for line in text.splitlines())
        return sum(float(value) for series, value in samples
                   if series.split("{")[0] == name and all(label in series for label in wanted))

    def descriptors(self):
        found = []
        for entry in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.append(os.readlink(entry))
        return found

    def memory_kib(self, field):
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])
