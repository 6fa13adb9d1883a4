"""An upstream that fails, stalls, cuts and restarts. A path is /KIND/NAME/UPLOAD_SIZE/ANSWER_SIZE."""
import collections
import contextlib
import random
import socket
import time
import weakref

from lab.http2 import Front
from lab.http2_client import FRAME_BYTES, REFUSED_STREAM
from lab.origin import Origin, after, answer, close, download, raw, reset, response_bytes, sequence
from lab.wire import chunk, header_lines

from .content import GRPC_KINDS, content, grpc_message, pack, upload

BUSY = b"busy"
TRAILERS_ONLY = b"HTTP/1.1 200 OK\r\ngrpc-status: "
MAX_INSPECTED_BYTES = 256 << 10
UNASKED = response_bytes(200, b"nobody asked for this", {"ETag": '"9"'})


def turn_some_away(seed):
    """What an HTTP/2 server may do with a stream that it has not processed."""
    dice = random.Random(seed)

    def greet(front, number):
        roll = dice.random()
        if roll < 0.03:
            front.h2.reset_stream(number, REFUSED_STREAM)
        elif roll < 0.05:
            front.go_away(max(0, number - 2))
        return roll < 0.05
    return greet


def may_be_repeated(request, kind, body):
    return bool(request.method != "POST" or request["Idempotency-Key"] or kind in ("grpc-read", "pack")
                or kind == "query" and len(body) <= MAX_INSPECTED_BYTES)


class WildFront(Front):
    """A head with a gRPC status ends its stream, which makes it a trailers-only answer."""

    def pass_response(self, number, wire):
        if not wire.reader.peek().startswith(TRAILERS_ONLY):
            return super().pass_response(number, wire)
        self.act(self.h2.send_headers, number, [(":status", "200"), *wire.head().headers], True)

    def send_body(self, number, body):
        """It uses up whatever window there is, since one that is short of memory may never fit a whole frame."""
        while body:
            with self.changed:
                self.changed.wait_for(lambda: self.is_over or self.h2.local_flow_control_window(number) > 0)
                if self.is_over:
                    raise ConnectionError
                count = min(FRAME_BYTES, self.h2.local_flow_control_window(number))
                self.h2.send_data(number, body[:count])
            self.rope.send(b"!")
            body = body[count:]


class WildOrigin(Origin):
    """It has an address to itself, so that nothing takes its port while it is down."""

    def __init__(self, seed, ledger, ip, **options):
        super().__init__([self.misbehave], ip=ip, **options)
        self.ip, self.ledger, self.dice = ip, ledger, random.Random(seed)
        self.requests, self.wires = collections.deque(maxlen=1), weakref.WeakSet()

    def serve_wire(self, wire, number):
        with self.lock:
            self.wires.add(wire)
        if not self.speaks_http2(wire.sock):
            return super().serve_wire(wire, number)
        with contextlib.suppress(OSError, EOFError, ValueError), contextlib.closing(wire):
            WildFront(self, wire.sock, number, **self.http2).serve()

    def serve_one(self, wire, number):
        request = wire.head()
        request.wire = wire
        self.serve_request(request)

    def serve_request(self, request):
        kind, _, upload_size, size = request.target.removesuffix("/git-upload-pack").split("/")[-4:]
        number, upload_size, size = int(request["X-Request-Id"]), int(upload_size), int(size)
        wanted = upload(kind, number, upload_size)
        repeatable = may_be_repeated(request, kind, wanted)
        request.is_first = self.ledger.arrived(number, kind, repeatable)
        if self.dice.random() < (0.01 if repeatable else 0.04):
            return self.dice.choice([close, reset])(request)
        answers_early = upload_size > 65_536 and self.dice.random() < 0.3
        if answers_early:
            answer(503, BUSY, {"X-Request-Id": number})(request)
        request.wire.body(request)
        self.ledger.require(request.body == wanted if request.whole else wanted.startswith(request.body),
                            number, "its upload was damaged")
        if not request.whole:
            raise EOFError
        if upload_size > 65_536:
            self.ledger.saw(f"large {kind}")
        if self.dice.random() < (0.01 if repeatable else 0.06):
            time.sleep(self.dice.choice([0.02, 0.3]))
        if answers_early:
            return
        # Every attempt of such a request fails, which leaves only a stale answer.
        if kind == "shared" and number % 4 == 0:
            return self.dice.choice([answer(503, BUSY, {"X-Request-Id": number}), reset])(request)
        if kind not in ("plain", "pack") and self.dice.random() < 0.1:
            return self.decline(request, kind, number)
        (self.answer_call if kind in GRPC_KINDS else self.misbehave)(request, number, size)

    @staticmethod
    def decline(request, kind, number):
        if kind not in GRPC_KINDS:
            return answer(503, BUSY, {"X-Request-Id": number})(request)
        request.wire.send(TRAILERS_ONLY, f"14\r\nContent-Type: application/grpc\r\nX-Request-Id: {number}\r\n\r\n")

    def answer_call(self, request, number, size):
        fields = {"X-Request-Id": number, "Content-Type": "application/grpc", "Transfer-Encoding": "chunked"}
        head, body = f"HTTP/1.1 200 OK\r\n{header_lines(fields)}\r\n", grpc_message(content(number, size))
        if self.dice.random() < 0.1:
            return sequence(raw(head, chunk(body[:self.dice.randint(1, len(body))])), close)(request)
        request.wire.send(head, chunk(body), "0\r\ngrpc-status: 0\r\n\r\n")

    def misbehave(self, request, number, size):
        dice, headers = self.dice, {"X-Request-Id": number}
        version = int(dice.random() < 0.2)
        serve = {"body": content(number, size, version), "etag": f'"{version}"', "chunked": dice.random() < 0.3,
                 "ranges": dice.random() < 0.8, "then": dice.choice([close, reset]), "headers": headers}
        if request.target.endswith("/git-upload-pack"):
            headers["Content-Type"] = "application/x-git-upload-pack-result"
            serve.update(body=pack(number, size, version), etag=None)
        elif request["X-No-Validator"]:
            serve["etag"] = None
        roll = dice.random()
        if request["X-Pause"] and request.is_first:
            whole = response_bytes(200, serve["body"], headers)
            cut = dice.choice([0, len(whole) - 1])
            sequence(raw(whole[:cut]), after(5.3), raw(whole[cut:]))(request)
        elif request["X-Old"] and roll < 0.2:
            download(**{**serve, "chunked": True, "cut_after": size // 2, "etag": f'W/"{version}"'})(request)
        elif roll < 0.04:
            answer(503, BUSY, headers)(request)
        elif roll < 0.06:
            serve["then"](request)
        elif roll < 0.065:
            raw("HTTP/1.1 200 OK\r\nContent-Le")(request)
            serve["then"](request)
        elif roll < (0.5 if size > 65_536 else 0.1):
            download(cut_after=dice.randrange(size + 1), **serve)(request)
        elif roll > 0.97 and size == 300 and serve["etag"]:
            # In one write with the answer's end: bytes that came later could not be told from the next answer.
            whole = response_bytes(200, serve["body"], {"ETag": serve["etag"], **headers})
            sequence(raw(whole[:-100]), after(0.01), raw(whole[-100:], UNASKED))(request)
        else:
            download(**serve)(request)
            if roll > 0.99:
                serve["then"](request)

    def drop_connections(self):
        with self.lock:
            wires = list(self.wires)
        for wire in wires:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(wire.sock, socket.SHUT_RDWR)

    def restart(self, seconds):
        self.stop()
        self.drop_connections()
        time.sleep(seconds)
        self.listener = socket.create_server((self.ip, self.port))
        self.start()
