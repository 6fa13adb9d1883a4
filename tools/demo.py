"""A flaky server, and the same requests sent to it directly and through retryd."""
import collections
import http.client
import http.server
import re
import socket
import struct
import subprocess
import sys
import threading
import time
from typing import NamedTuple, Optional

FILE = bytes(1_000_000)


class Case(NamedTuple):
    title: str
    method: str
    failures: list[str]
    keyed: bool = False


CASES = [
    Case("a healthy GET", "GET", []),
    Case("two 503s in a row", "GET", ["503", "503"]),
    Case("a connection reset", "GET", ["reset"]),
    Case("429 with Retry-After: 1", "GET", ["429"]),
    Case("a download cut twice", "GET", ["cut", "cut"]),
    Case("a healthy POST", "POST", []),
    Case("503 to a POST with a key", "POST", ["503"], keyed=True),
    Case("503 to a POST without", "POST", ["503"]),
]


class FlakyServer(http.server.BaseHTTPRequestHandler):
    """A path is /CASE/ANYTHING. It fails as its case says, and then works."""
    tries: collections.Counter[str] = collections.Counter()

    def do_GET(self) -> None:
        failures = CASES[int(self.path.split("/")[1])].failures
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
        else:
            self.send_file(cut=failure == "cut")

    do_POST = do_GET

    def send_file(self, cut: bool) -> None:
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(FILE) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(FILE) - 1}/{len(FILE)}")
        self.end_headers()
        self.wfile.write(FILE[start:start + 300_000 if cut else None])

    def log_message(self, format: str, *args: object) -> None:
        pass


def send(case: Case, origin_port: int, proxy_port: Optional[int]) -> str:
    path = f"/{CASES.index(case)}/{time.monotonic_ns()}"
    connection = http.client.HTTPConnection("127.0.0.1", proxy_port or origin_port, timeout=30)
    try:
        connection.request(case.method, f"http://127.0.0.1:{origin_port}{path}" if proxy_port else path,
                           headers={"Idempotency-Key": path} if case.keyed else {})
        response = connection.getresponse()
        response.read()
    except http.client.IncompleteRead:
        return "cut short"
    except ConnectionError:
        return "connection reset"
    finally:
        connection.close()
    tries, reason = FlakyServer.tries[path], response.getheader("Retryd-Reason")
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


def main(binary: str) -> None:
    origin = http.server.ThreadingHTTPServer(("127.0.0.1", 0), FlakyServer)
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    settings = ["proxy.listen=127.0.0.1:0", "admin.listen=off", "log.access=off", "log.level=error",
                "retry.base_delay=100ms"]
    with subprocess.Popen([binary, "-c", "/dev/null", *(f"--set={each}" for each in settings)],
                          stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout
            started = re.search(r":(\d+) ", proxy.stdout.readline())
            if not started:
                sys.exit("retryd did not start")
            compare(origin.server_port, int(started[1]))
        finally:
            proxy.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
