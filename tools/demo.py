"""A flaky server, and the same requests sent to it directly and through retryd."""
import collections
import contextlib
import http.client
import http.server
import itertools
import json
import random
import re
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from typing import IO, NamedTuple, Optional

FILE = bytes(100_000)
ORDER = '{"item": "green tea", "count": 2}'
NUMBERS = itertools.count(1000)


class Case(NamedTuple):
    title: str
    resource: str
    method: str
    failures: list[str]
    keyed: bool = False


CASES = [
    Case("a healthy GET", "users", "GET", []),
    Case("two 503s in a row", "search", "GET", ["503", "503"]),
    Case("a connection reset", "feed", "GET", ["reset"]),
    Case("429 with Retry-After: 1", "rates", "GET", ["429"]),
    Case("a download cut twice", "files", "GET", ["cut", "cut"]),
    Case("a healthy POST", "events", "POST", []),
    Case("503 to a POST with a key", "orders", "POST", ["503"], keyed=True),
    Case("503 to a POST without", "payments", "POST", ["503"]),
]


class FlakyServer(http.server.BaseHTTPRequestHandler):
    """Each path fails as the case of its resource says, and then works. The legacy host never does."""
    tries: collections.Counter[str] = collections.Counter()

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        failures = next(case.failures for case in CASES if case.resource == self.path.split("/")[1])
        failures = ["503"] * 9 if self.headers["Host"].startswith("legacy") else failures
        self.tries[self.path] += 1
        failure = (failures + ["none"])[min(self.tries[self.path] - 1, len(failures))]
        if failure == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif failure.isdigit():
            self.send_response(int(failure))
            self.send_header("Retry-After", "1" if failure == "429" else "0")
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif self.path.startswith("/files/"):
            self.send_file(cut=failure == "cut")
        else:
            self.send_json({"id": self.path.split("/")[2], "state": "accepted"})

    do_POST = do_GET

    def send_json(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def send_file(self, cut: bool) -> None:
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(FILE) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(FILE) - 1}/{len(FILE)}")
        self.end_headers()
        self.wfile.write(FILE[start:start + 30_000 if cut else None])

    def log_message(self, format: str, *args: object) -> None:
        pass


def send(case: Case, origin_port: int, proxy_port: Optional[int], host: str = "127.0.0.1") -> str:
    path = f"/{case.resource}/{next(NUMBERS)}"
    headers = {"Authorization": "Bearer demo", **({"Idempotency-Key": path} if case.keyed else {})}
    connection = http.client.HTTPConnection("127.0.0.1", proxy_port or origin_port, timeout=30)
    try:
        connection.request(case.method, f"http://{host}:{origin_port}{path}" if proxy_port else path,
                           ORDER if case.method == "POST" else None, headers)
        response = connection.getresponse()
        response.read()
    except http.client.IncompleteRead:
        return "cut short"
    except ConnectionError:
        return "connection reset"
    finally:
        connection.close()
    tries, reason = FlakyServer.tries.pop(path, 0), response.getheader("Retryd-Reason")
    if reason:
        return f"{response.status}, not repeated: {reason}"
    return f"{response.status} after {tries} attempts" if tries > 1 else str(response.status)


def compare(origin_port: int, proxy_port: int) -> None:
    print(f"{'the server gives':28}{'directly':20}through retryd")
    good_directly = good_through = 0
    for case in CASES:
        directly, through = send(case, origin_port, None), send(case, origin_port, proxy_port)
        good_directly += directly.startswith("200")
        good_through += through.startswith("200")
        print(f"{case.title:28}{directly:20}{through}", flush=True)
    print(f"\nsucceeded: {good_directly} of {len(CASES)} directly, {good_through} of {len(CASES)} through retryd")
    print("The last POST may have been acted on, so retryd leaves it to the app.")


def keep_busy(origin_port: int, proxy_port: int) -> None:
    """Traffic for the dashboard: mostly healthy, with an upstream that is down for good."""
    while True:
        case = random.choices(CASES, [40, 5, 5, 2, 2, 12, 3, 1])[0]
        host = random.choices(["api.localhost", "cdn.localhost", "legacy.localhost"], [12, 6, 1])[0]
        send(case, origin_port, proxy_port, host)
        time.sleep(random.expovariate(2))


def stay(origin_port: int, proxy_port: int, admin_port: int) -> None:
    print(f"\nThe dashboard is live at http://127.0.0.1:{admin_port}/ until you press Ctrl-C.", flush=True)
    for _ in range(8):
        threading.Thread(target=keep_busy, args=(origin_port, proxy_port), daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        signal.pause()


def port_after(words: str, log: IO[str]) -> int:
    for line in log:
        if found := re.search(rf"{words} \S+:(\d+)", line):
            return int(found[1])
    sys.exit("retryd did not start")


def main(binary: str, stays: bool) -> None:
    origin = http.server.ThreadingHTTPServer(("127.0.0.1", 0), FlakyServer)
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    settings = ["proxy.listen=127.0.0.1:0", "admin.listen=127.0.0.1:0", "log.access=off"]
    settings += ["rig.enabled=on", "rig.record=on"] * stays
    with subprocess.Popen([binary, "-c", "/dev/null", *(f"--set={each}" for each in settings)],
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stderr
            proxy_port, admin_port = port_after("listens on", proxy.stderr), port_after("dashboard is at", proxy.stderr)
            compare(origin.server_port, proxy_port)
            if stays:
                stay(origin.server_port, proxy_port, admin_port)
        finally:
            proxy.terminate()


if __name__ == "__main__":
    if sys.argv[2:] not in ([], ["--stay"]):
        sys.exit("usage: scripts/demo [--stay]")
    main(sys.argv[1], stays=len(sys.argv) > 2)
