"""What clients ask and servers do. A server treats a call's nth try the same way on either path."""
import collections
import contextlib
import dataclasses
import math
import random
import socket
import threading
import time

from lab.origin import after, answer, close, raw, reset, response_bytes, sequence
from lab.untidy import UNTIDY
from lab.wire import PATIENCE, chunk


@dataclasses.dataclass
class Call:
    method: str = "GET"
    path: str = "/"
    client: int = 0  # each makes its calls one after another
    due: float = 0
    patience: float = PATIENCE
    headers: dict = dataclasses.field(default_factory=dict)
    teaches: bool = False  # retryd cannot know an app's patience before it has seen it

    @property
    def body(self):
        return None if self.method == "GET" else b"data"


class Scene:
    replicas, uses_curl = 1, False

    def __init__(self, seed, is_long):
        self.seed, self.is_long, self.dice = seed, is_long, random.Random(seed)
        self.tries, self.lock = collections.Counter(), threading.Lock()
        self.down_at = self.up_at = math.inf

    def servers(self, lab):
        origins = []
        for number in range(self.replicas):
            port = origins[0].port if origins else 0
            origins.append(lab.origin(self.serve, name="api.test", ip=f"127.0.0.{2 + number}", port=port))
        return origins

    def begin(self, origins):
        pass

    def serve(self, request):
        with self.lock:
            self.tries[request["X-Call"]] += 1
            request.tries = self.tries[request["X-Call"]]
        sequence(self.choose(request, random.Random(f"{self.seed} {request['X-Call']} {request.tries}")))(request)

    def is_good(self, response):
        return response.status == 200 and response.whole

    def was_down(self, start, end):
        return start <= self.up_at and self.down_at <= end


class BadPath(Scene):
    """One path answers 503 to POSTs, and another is healthy"""

    def calls(self):
        return [call for _ in range(100 if self.is_long else 25)
                for call in [Call("POST", "/bad")] * 4 + [Call(path="/good")]]

    def choose(self, request, dice):
        return 503 if request.target == "/bad" else 200


class Chance(Scene):
    """POSTs to a server that fails 20% at random"""

    def calls(self):
        return [Call("POST", "/pay", due=turn * 0.1 * self.is_long) for turn in range(600 if self.is_long else 200)]

    def choose(self, request, dice):
        return 503 if dice.random() < 0.2 and request["X-Call"] != "0" else 200


class BadAddress(Scene):
    """One of a name's three addresses is bad"""
    replicas = 3

    def calls(self):
        return [Call(self.dice.choice(["GET", "POST"])) for _ in range(60)]

    def choose(self, request, dice):
        return 503 if request.wire.sock.getsockname()[0] == "127.0.0.2" else 200


class BadReplica(BadAddress):
    """One of three replicas behind a balancer of connections is bad"""
    replicas = 1

    def choose(self, request, dice):
        return 503 if request.connection % 3 == 1 else 200


class HastyApp(Scene):
    """An app with a 2 s timeout meets a 503, and is to see it"""

    def calls(self):
        return [Call(patience=2, teaches=turn < 4) for turn in range(20 if self.is_long else 6)]

    def choose(self, request, dice):
        return 503

    def is_good(self, response):
        # An open breaker's 503 tells the app the same.
        return response.status == 503


class Outage(Scene):
    """The server answers only 503 for a while: 60 s, in the long form"""

    @property
    def seconds(self):
        return 60 if self.is_long else 2

    def calls(self):
        return [Call(*self.dice.choice([("GET", f"/items/{turn}"), ("POST", "/orders"), ("PUT", "/cart")]),
                     client=turn, due=turn / 10) for turn in range(10 * (self.seconds + 6))]

    def begin(self, origins):
        self.down_at = time.monotonic() + 1
        self.up_at = self.down_at + self.seconds

    def choose(self, request, dice):
        return 503 if self.was_down(request.time, request.time) else 200


class Restart(Outage):
    """The server refuses connections for a while: 60 s, in the long form"""

    def begin(self, origins):
        def restart():
            self.down_at = time.monotonic()
            for sock in origins[0].listener, *(request.wire.sock for request in list(origins[0].requests)):
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
            time.sleep(self.seconds)
            origins[0].start()
            self.up_at = time.monotonic()
        threading.Timer(1, restart).start()

    def servers(self, lab):
        # Only a port that was named stays with a listener that is shut down.
        with socket.create_server(("127.0.0.2", 0)) as finder:
            port = finder.getsockname()[1]
        return [lab.origin(200, name="api.test", ip="127.0.0.2", port=port)]


class Silence(Scene):
    """A long poll, and a stream that goes quiet: 130 s and 310 s, in the long form"""

    def calls(self):
        return [Call(path="/poll", patience=400), Call(path="/events", client=1, patience=400)]

    def choose(self, request, dice):
        if request.target == "/poll":
            return sequence(after(130 if self.is_long else 1), 200)
        return sequence(raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", chunk(b"a")),
                        after(310 if self.is_long else 1), raw(chunk(b"")))


class Compression(Scene):
    """A server that does not compress for a request with Via, as nginx"""

    def calls(self):
        return [Call(headers={"Accept-Encoding": "gzip"})]

    def choose(self, request, dice):
        return answer(headers={} if request["Via"] else {"Content-Encoding": "gzip"})

    def is_good(self, response):
        return response["Content-Encoding"] == "gzip"


class Untidy(Scene):
    """Untidy responses, as curl takes them"""
    uses_curl = True

    def calls(self):
        return [Call(path=f"/{name}") for name in UNTIDY]

    def choose(self, request, dice):
        return sequence(raw(UNTIDY[request.target[1:]]), close)


class Refusals(Scene):
    """Refusals that an app must see: a 401 with a cut body, and a 429 to a one-time signature"""

    def calls(self):
        return [Call(path="/cut"), Call(path="/signed", headers={"DPoP": "proof"})] * 5

    def choose(self, request, dice):
        if request.target == "/cut":
            return sequence(raw(response_bytes(401, b"log in")[:-1]), close)
        return 429 if request.tries == 1 else 400

    def is_good(self, response):
        return response.status in (401, 429)


class Mix(Scene):
    """Eight clients; endpoints that are healthy, flaky, slow and broken, and one broken id among good ones"""

    def calls(self):
        kinds = [("GET", "/users/{}"), ("GET", "/users/{}"), ("POST", "/flaky"), ("GET", "/flaky/{}"),
                 ("POST", "/broken"), ("POST", "/broken/too/{}"), ("GET", "/slow"), ("POST", "/users/{}")]
        picks = kinds[:3] + self.dice.choices(kinds, k=2000 if self.is_long else 200)
        return [Call(method, path.format(self.dice.randrange(1, 14)), client=turn % 8, due=turn / 100)
                for turn, (method, path) in enumerate(picks)]

    def choose(self, request, dice):
        if request.target.startswith("/broken") or (request.method, request.target) == ("POST", "/users/13"):
            return 503
        if request.target.startswith("/flaky") and int(request["X-Call"]) > 50 and dice.random() < 0.2:
            return dice.choice([502, 503, reset])
        return sequence(after(0.05 * (request.target == "/slow")), 200)


SCENES = [BadPath, Chance, BadAddress, BadReplica, HastyApp, Outage, Restart, Silence, Compression, Untidy, Refusals,
          Mix]
