"""A seeded, mixed workload for a profile-guided build: small and large bodies, errors, TLS and HTTP/2."""
import concurrent.futures
import contextlib
import http.client
import http.server
import os
import random
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Iterator, Optional

CLIENTS, REQUESTS_EACH = 8, 1200
KINDS = {"small": 900, "chunked": 30, "large": 10, "missing": 20, "busy": 15, "reset": 5, "cut": 5}
HEADERS = {"User-Agent": "trainer/1.0", "Accept": "*/*", "Accept-Encoding": "gzip", "Authorization": "Bearer x",
           "X-Request-Id": "7", "Cookie": "a=b", "Accept-Language": "en"}


class Origin(http.server.BaseHTTPRequestHandler):
    """Each troubled path fails once."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    seen: set[str] = set()

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = self.path.split("/")[1]
        if kind in ("busy", "reset", "cut") and self.path in self.seen:
            kind = "small"
        self.seen.add(self.path)
        self.close_connection = kind in ("reset", "cut")
        if kind == "reset":
            return
        body = bytes(1_000_000 if kind == "large" else 1000)
        self.send_response({"missing": 404, "busy": 503}.get(kind, 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("ETag", '"1"')
        self.send_header(*("Transfer-Encoding", "chunked") if kind == "chunked" else ("Content-Length", str(len(body))))
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if kind == "chunked" else
                         body[:100] if kind == "cut" else body)

    do_POST = do_PUT = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(identity: Optional[Path]) -> int:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Origin)
    server.socket.listen(socket.SOMAXCONN)
    if identity:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


@contextlib.contextmanager
def proxy(binary: str, *settings: str) -> Iterator[int]:
    command = [binary, "-c", "/dev/null", *(f"--set={each}" for each in [
        "proxy.listen=127.0.0.1:0", "admin.listen=off", "tls.intercept=localhost", "tls.http2=on", *settings])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                          env={"PATH": os.defpath}) as process:
        try:
            assert process.stderr
            found = next(filter(None, (re.search(r"listens on \S+:(\d+)", line) for line in process.stderr)))
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield int(found[1])
        finally:
            process.terminate()
            process.wait()


def paths(seed: int) -> list[str]:
    chance = random.Random(seed)
    return [f"/{kind}/items/{seed}{number:05}{chance.choice(['', '', '?page=2', '/photo.png'])}"
            for number, kind in enumerate(chance.choices(list(KINDS), list(KINDS.values()), k=REQUESTS_EACH))]


def ask_by_http1(seed: int, proxy_port: int, port: int, trust: Optional[ssl.SSLContext]) -> None:
    chance = random.Random(seed)
    connection = http.client.HTTPConnection("127.0.0.1", proxy_port, timeout=30)
    if trust:
        connection = http.client.HTTPSConnection("127.0.0.1", proxy_port, timeout=30, context=trust)
        connection.set_tunnel("localhost", port)
    for path in paths(seed):
        method = chance.choices(["GET", "POST", "PUT"], [8, 1, 1])[0]
        # A failed write, or a server that closes, ends the connection.
        with contextlib.suppress(ConnectionError, http.client.HTTPException), contextlib.ExitStack() as failing:
            failing.callback(connection.close)
            origin = "" if trust else f"http://{chance.choice(['localhost', '127.0.0.1'])}:{port}"
            connection.request(method, origin + path,
                               None if method == "GET" else bytes(chance.choice([200, 200, 50_000])),
                               dict(chance.sample(list(HEADERS.items()), chance.randrange(2, len(HEADERS)))))
            connection.getresponse().read()
            if chance.random() > 0.005:
                failing.pop_all()


def ask_by_http2(seed: int, proxy_port: int, port: int, ca_file: Path) -> None:
    urls = "".join(f"url = https://localhost:{port}{path}\n" for path in paths(seed))
    subprocess.run(["curl", "-q", "--silent", "--parallel", "--parallel-max", "8", "--http2", "--cacert", ca_file,
                    "--noproxy", "", "--proxy", f"http://127.0.0.1:{proxy_port}", "--config", "-"],
                   input=urls, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True, timeout=120)


def train(binary: str, folder: Path) -> None:
    identity, ca_file = folder / "origin.pem", folder / "ca/ca.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=localhost", "-keyout", identity, "-out", identity], check=True, capture_output=True)
    clear, secure = serve(None), serve(identity)
    # The inner proxy is the outer one's HTTP/2 server.
    with proxy(binary, f"tls.ca_dir={ca_file.parent}", f"tls.trust={identity}") as inner, \
            proxy(binary, f"tls.ca_dir={ca_file.parent}", f"tls.trust={ca_file}", "log.access=off",
                  f"parent.https_url=http://127.0.0.1:{inner}", "parent.bypass=") as outer, \
            concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        trust = ssl.create_default_context(cafile=ca_file)
        jobs = [pool.submit(ask_by_http1, seed, (inner, outer)[seed % 2], clear, None) for seed in range(12)]
        jobs += [pool.submit(ask_by_http1, seed, inner, secure, trust) for seed in range(12, 18)]
        jobs += [pool.submit(ask_by_http2, seed, outer, secure, ca_file) for seed in range(18, 22)]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        train(sys.argv[1], Path(scratch))
