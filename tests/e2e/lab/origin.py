"""An upstream that follows a script. Each action gets the request, and may use request.wire."""
import contextlib
import re
import socket
import ssl
import threading
import time

from .wire import PATIENCE, Wire, chunk, encode, header_lines


def response_bytes(status=200, body=b"ok", headers=None):
    head = f"HTTP/1.1 {status} Scripted\r\n{header_lines(headers)}"
    return encode(f"{head}Content-Length: {len(body)}\r\n\r\n") + body


def raw(*parts):
    return lambda request: request.wire.send(*parts)


def answer(status=200, body=b"ok", headers=None):
    return raw(response_bytes(status, body, headers))


def close(request):
    if isinstance(request.wire.sock, ssl.SSLSocket):
        with contextlib.suppress(OSError):  # says goodbye, and does not wait to hear it back
            request.wire.sock.setblocking(False)
            request.wire.sock.unwrap()
    request.wire.close()


def reset(request):
    request.wire.reset()


def silence(request):
    """Says nothing until the proxy hangs up."""
    with contextlib.suppress(OSError):
        request.wire.read()
    request.abandoned = True
    request.wire.close()


def after(event_or_seconds):
    if isinstance(event_or_seconds, threading.Event):
        return lambda _: event_or_seconds.wait(PATIENCE)
    return lambda _: time.sleep(event_or_seconds)


def sequence(*actions):
    def play(request):
        for action in actions:
            (answer(action) if isinstance(action, int) else action)(request)
    return play


def download(body, etag='"v1"', cut_after=None, ranges=True, chunked=False, headers=None,
             then=close):
    """Serves `body` as a file server would, but stops after `cut_after` bytes of it."""
    def serve(request):
        status, start, end = 200, 0, len(body)
        fields = {"ETag": etag, **(headers or {})} if etag else dict(headers or {})
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request["Range"] or "")
        if wanted and ranges and request["If-Range"] in (None, etag or fields.get("Last-Modified")):
            status, start, end = 206, int(wanted[1]), min(int(wanted[2] or end) + 1, end)
            if start >= len(body):
                return answer(416, b"", {"Content-Range": f"bytes */{len(body)}"})(request)
            fields["Content-Range"] = f"bytes {start}-{end - 1}/{len(body)}"
        part = body[start:end]
        fields.update({"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": len(part)})
        cut = cut_after is not None and cut_after < len(part) + chunked
        data = part[:cut_after]
        if chunked:
            data = (chunk(data) if data else b"") + (b"" if cut else chunk(b""))
        request.wire.send(f"HTTP/1.1 {status} Scripted\r\n{header_lines(fields)}\r\n", data)
        if cut:
            then(request)
    return serve


class Origin:
    """Request n gets action n, and the last action repeats. An int stands for that status.
    The port is held from the start, so until start() it refuses connections."""

    def __init__(self, script, ip="127.0.0.1", name=None, reads_body=True, tls=None, talk=None, port=0, http2=None,
                 one_at_a_time=False):
        """`http2` has the options of a Front, for clients that offer h2; in the clear, for all."""
        self.http2, self.body_bytes_sent, self.pings = http2, 0, 0
        if http2 is not None and tls:
            tls.set_alpn_protocols(["h2", "http/1.1"])
        self.script, self.reads_body, self.tls, self.talk = list(script), reads_body, tls, talk
        self.requests, self.connections, self.ended, self.played = [], 0, 0, 0
        self.one_at_a_time = one_at_a_time
        self.lock = threading.Lock()
        self.listener = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, bool(port))  # it may be a restart
        self.listener.bind((ip, port))
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # for whoever restarts it
        self.address = self.listener.getsockname()[:2]
        self.port = self.address[1]
        self.host = name or (f"[{ip}]" if ":" in ip else ip)
        self.authority = f"{self.host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.authority}"

    def start(self):
        self.listener.listen(1024)
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def stop(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def rescript(self, *script):
        with self.lock:
            self.script, self.played = list(script), 0

    def gaps(self):
        times = [request.time for request in self.requests]
        return [later - earlier for earlier, later in zip(times, times[1:])]

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock = self.listener.accept()[0]
                serving = threading.Thread(target=self.serve, args=(sock,), daemon=True)
                serving.start()
                if self.one_at_a_time:
                    serving.join()

    def serve(self, sock):
        with contextlib.suppress(OSError, EOFError, ValueError), sock:
            wire = Wire(self.tls.wrap_socket(sock, server_side=True) if self.tls else sock)
            with self.lock:
                number = self.connections = self.connections + 1
            self.serve_wire(wire, number)
            with self.lock:
                self.ended += 1

    def speaks_http2(self, sock):
        if isinstance(sock, ssl.SSLSocket):
            return sock.selected_alpn_protocol() == "h2"
        return self.http2 is not None and sock.family != socket.AF_UNIX

    def serve_wire(self, wire, number):
        with contextlib.suppress(OSError, EOFError, ValueError), contextlib.closing(wire):
            if self.talk:
                return self.talk(wire)
            if self.speaks_http2(wire.sock):
                from .http2 import Front  # here, since the benchmark has no need of it
                return Front(self, wire.sock, number, **self.http2).serve()
            while True:
                self.serve_one(wire, number)

    def serve_one(self, wire, number):
        request = wire.head()
        request.wire, request.connection, request.abandoned = wire, number, False
        if self.reads_body:
            if request["Expect"]:
                wire.send("HTTP/1.1 100 Continue\r\n\r\n")
            wire.body(request)
        with self.lock:
            action = self.script[min(self.played, len(self.script) - 1)]
            self.played += 1
            self.requests.append(request)
        sequence(action)(request)
