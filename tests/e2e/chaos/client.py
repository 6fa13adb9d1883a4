"""A client that sends all kinds of request, checks every answer, and now and then walks away."""
import collections
import contextlib
import random
import socket
import ssl
import time

from lab.http2_client import Http2Client
from lab.wire import Wire, chunk

from .content import content, draw_size, pack, without_filler
from .origin import BUSY

MAX_STREAMS = 4
CLOSED = EOFError, ConnectionError, ssl.SSLError  # which may meet a client that has been idle
Ask = collections.namedtuple("Ask", "number kind method path headers body size")


def says_why(response):
    """A request that is turned away at the door has had no verdict, and is told which bound is full."""
    is_turned_away = response["Retryd-Attempts"] == "0" and "proxy_internal_error" in response["Proxy-Status"]
    return response["Retryd-Reason"] or is_turned_away and (response.body or response["grpc-message"])


class Client:
    def __init__(self, seed, ledger, proxy, origins):
        self.dice, self.ledger, self.proxy, self.origins = random.Random(seed), ledger, proxy, origins
        self.origin, self.wire, self.speaks_http2 = None, None, False

    def connect(self):
        """It is left without a wire if a CONNECT is refused, if it speaks another protocol, or if it thinks again."""
        origin = self.origin = self.dice.choice(self.origins)
        wire = Wire(socket.create_connection(("127.0.0.1", self.proxy.port)), origin.url, origin.authority)
        needs_http2 = origin.http2 is not None and not origin.tls
        self.speaks_http2 = needs_http2 or bool(origin.tls) and self.dice.random() < 0.4
        if origin.tls or needs_http2 or self.dice.random() < 0.2:
            wire.prefix = ""
            status = wire.send(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\n").head().status
            self.ledger.count_unnumbered("CONNECT")
            if status != 200:
                return wire.close()
            if self.dice.random() < 0.1:
                self.wire = wire.send(b"\0 is not HTTP")
                return self.hang_up()
        offer = ["h2"] * self.speaks_http2 + ["http/1.1"]
        self.wire = wire.start_tls(self.proxy.lab.ca_file, origin.host, offer) if origin.tls else wire
        self.speaks_http2 = needs_http2 or self.speaks_http2 and wire.sock.selected_alpn_protocol() == "h2"
        if self.dice.random() < 0.1:
            self.hang_up()

    def hang_up(self):
        if self.wire:
            self.dice.choice([self.wire.close, self.wire.reset])()
        self.wire = None

    def draw(self, number):
        method = self.dice.choice(["GET", "GET", "GET", "PUT", "POST", "POST"])
        headers, size = {"X-Request-Id": number}, draw_size(self.dice)
        body = content(number, 0 if method == "GET" else draw_size(self.dice))
        if method == "POST" and self.dice.random() < 0.3:
            headers["Idempotency-Key"] = number
        elif method == "POST" and self.dice.random() < 0.1:
            headers["Content-Type"], size = "application/x-git-upload-pack-request", self.dice.choice([size, 70_000])
            path = f"/pack/{number}/{len(body)}/{size}/git-upload-pack"
            return Ask(number, "pack", method, path, headers, body, size)
        if self.dice.random() < 0.3:
            headers["X-No-Validator"] = 1
            if method == "GET" and number < 300 and self.dice.random() < 0.2:
                headers.update({"X-Pause": 1, "User-Agent": "npm/10"})
        return Ask(number, "plain", method, f"/plain/{number}/{len(body)}/{size}", headers, body, size)

    def message(self, ask):
        method, headers, body = ask.method, dict(ask.headers), ask.body
        if body and self.dice.random() < 0.3:
            headers["Transfer-Encoding"] = "chunked"
            body = b"".join(chunk(body[at:at + 30_000]) for at in range(0, len(body), 30_000)) + chunk(b"")
        elif method != "GET":
            headers["Content-Length"] = len(body)
        head = self.wire.head_bytes(method, ask.path, headers) + b"\r\n"
        # To HTTP/1.0, a body of unknown length ends with the connection, and only a reset shows a cut.
        if method == "GET" and self.dice.random() < 0.05:
            head = head.replace(b"HTTP/1.1", b"HTTP/1.0\r\nX-Old: 1", 1)
        return head, body

    def check_body(self, ask, response, wanted):
        self.ledger.require(response.body == wanted if response.whole else wanted.startswith(response.body), ask.number,
                            f"its answer was damaged, and {'looked' if response.whole else 'was not'} whole")

    def check(self, ask, response):
        number, size = ask.number, ask.size
        if response["Proxy-Status"]:
            self.ledger.require(response.whole and says_why(response), number,
                                f"its failure has no reason: {response.headers} {response.body}")
            return "refused"
        self.ledger.require(response["X-Request-Id"] == str(number), number, "it got the answer to another request")
        if response.status == 200 and ask.kind == "pack":
            response.body = without_filler(response.body)
        versions = [(pack if ask.kind == "pack" else content)(number, size, version)
                    for version in ([int(response["ETag"][-2])] if response["ETag"] else [0, 1])]
        self.check_body(ask, response, BUSY if response.status != 200 else
                        versions[0] if versions[0].startswith(response.body) else versions[-1])
        self.ledger.require(response.status == 200 or response["Retryd-Reason"], number, "its 503 has no reason")
        if response.whole and response.status == 200 and response["Retryd-Reason"]:
            return "kept"  # a hedge that lost its race, and then was all that there was
        return str(response.status) if response.whole else "cut"

    def without_answer(self, ask, error):
        self.ledger.require(not self.ledger.has_arrived[ask.number], ask.number, f"it got no answer: {error!r}")
        return "unanswered"

    def exchange(self, number):
        ask = self.draw(number)
        head, body = self.message(ask)
        is_large = len(body) > 65_536
        if self.dice.random() < (0.25 if is_large else 0.02):
            with contextlib.suppress(*CLOSED):
                self.wire.send(head, body[:self.dice.choice([len(body), len(body) // 2])])
                if self.dice.random() < 0.5 and not body:
                    self.wire.read(1)
            return "left", False
        try:
            if is_large and self.dice.random() < 0.5:
                self.wire.send(head, body[:40_000])
                time.sleep(0.02)
                head, body = b"", body[40_000:]
            response = self.wire.send(head, body).response()
        except CLOSED as error:
            return self.without_answer(ask, error), False
        return self.check(ask, response), response.whole and response["Connection"] != "close"

    def open_stream(self, client):
        ask = self.draw(self.ledger.next_number())
        headers, body = dict(ask.headers), ask.body
        if body and self.dice.random() < 0.7:
            headers["Content-Length"] = len(body)
        stream = client.open(client.fields(ask.method, ask.path, headers), end=not body)
        if self.dice.random() < (0.25 if len(body) > 65_536 else 0.02):
            stream.send(body[:self.dice.choice([len(body), len(body) // 2])]).reset()
            return self.ledger.ended(ask.number, "left")
        return ask, stream.send(body, end=bool(body))

    def await_stream(self, ask, stream):
        try:
            return self.check(ask, stream.response())
        except EOFError as error:
            return self.without_answer(ask, error)

    def speak_http2(self):
        """Several streams at a time, until it is sent away or walks away."""
        client = Http2Client(self.wire, window=self.dice.choice([10_000, 1 << 20]))
        while not client.goaways and not client.is_closed and not self.ledger.is_full():
            begun = list(filter(None, (self.open_stream(client) for _ in range(self.dice.randint(1, MAX_STREAMS)))))
            leaves = self.dice.random() < 0.03
            for ask, stream in begun:
                self.ledger.ended(ask.number, "left" if leaves else self.await_stream(ask, stream))
            if leaves:
                break
        self.hang_up()

    def run(self):
        while not self.ledger.is_full():
            with contextlib.suppress(*CLOSED):
                self.connect()
            if self.wire:
                (self.speak_http2 if self.speaks_http2 else self.speak_http1)()

    def speak_http1(self):
        while self.wire:
            number = self.ledger.next_number()
            ending, stays = self.exchange(number)
            self.ledger.ended(number, ending)
            if not stays or self.dice.random() < 0.02 or self.ledger.is_full():
                self.hang_up()
