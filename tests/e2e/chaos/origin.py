"""An upstream that fails, stalls, cuts and restarts. A path is /NUMBER/UPLOAD_SIZE/ANSWER_SIZE."""
import collections
import contextlib
import random
import socket
import time
import weakref

from lab.http2_client import REFUSED_STREAM
from lab.origin import Origin, after, answer, close, download, raw, reset, response_bytes, sequence

from .content import content

BUSY = b"busy"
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


class WildOrigin(Origin):
    """It has an address to itself, so that nothing takes its port while it is down."""

    def __init__(self, seed, ledger, ip, **options):
        super().__init__([self.misbehave], ip=ip, **options)
        self.ip, self.ledger, self.dice = ip, ledger, random.Random(seed)
        self.requests, self.wires = collections.deque(maxlen=1), weakref.WeakSet()

    def serve_wire(self, wire, number):
        with self.lock:
            self.wires.add(wire)
        super().serve_wire(wire, number)

    def serve_one(self, wire, number):
        request = wire.head()
        request.wire = wire
        number, upload_size, size = map(int, request.target.split("/")[1:])
        repeatable = request.method != "POST" or request["Idempotency-Key"]
        self.ledger.arrived(number, repeatable)
        if self.dice.random() < (0.01 if repeatable else 0.04):
            return self.dice.choice([close, reset])(request)
        answers_early = upload_size > 65_536 and self.dice.random() < 0.3
        if answers_early:
            answer(503, BUSY, {"X-Request-Id": number})(request)
        wire.body(request)
        wanted = content(number, upload_size)
        self.ledger.require(request.body == wanted if request.whole else wanted.startswith(request.body),
                            number, "its upload was damaged")
        if not request.whole:
            raise EOFError
        if self.dice.random() < (0.01 if repeatable else 0.06):
            time.sleep(self.dice.choice([0.02, 0.3]))
        if not answers_early:
            self.misbehave(request, number, size)

    def misbehave(self, request, number, size):
        dice, headers = self.dice, {"X-Request-Id": number}
        version = int(dice.random() < 0.2)
        serve = {"body": content(number, size, version), "etag": f'"{version}"', "chunked": dice.random() < 0.3,
                 "ranges": dice.random() < 0.8, "then": dice.choice([close, reset]), "headers": headers}
        roll = dice.random()
        if request["X-Old"] and roll < 0.2:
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
        elif roll > 0.97 and size == 300:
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
