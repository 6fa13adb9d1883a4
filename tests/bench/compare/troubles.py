"""Origins in trouble. Each proxy gets one of its own, which treats a given request's nth try the same way."""
import collections
import contextlib
import random
import socket
import threading
import time

from lab.origin import Origin, answer, download, reset

from .stage import free_port

SECONDS = 10


def evenly(rate, start=0, seconds=SECONDS):
    return [start + turn / rate for turn in range(rate * seconds)]


class Troubled(Origin):
    """`schedule` says when clients ask, in seconds from begin(). choose() gives the action for one try."""
    body = random.Random(3).randbytes(1 << 10)
    schedule = evenly(50)
    identity = None
    http2 = False

    def __init__(self):
        super().__init__([self.play], port=free_port())
        self.tries, self.began = collections.Counter(), None

    def begin(self, now):
        self.began = now

    def play(self, request):
        name = request.target.rsplit("/", 1)[1]
        with self.lock:
            self.tries[name] += 1
            action = self.choose(random.Random(f"{name} {self.tries[name]}"))
        action(request)

    def choose(self, dice):
        return answer(200, self.body)


class Flaky(Troubled):
    title = "A flaky origin: 10% of tries get 503 and 10% a reset; 50 requests a second"

    def choose(self, dice):
        roll = dice.random()
        return answer(503) if roll < 0.1 else reset if roll < 0.2 else super().choose(dice)


class Restart(Troubled):
    title = "A restart: the origin closes its connections and refuses new ones for 3 s; 50 requests a second"
    down_at, up_at = 3, 6

    def __init__(self):
        super().__init__()
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socks, self.timers = [], []

    def begin(self, now):
        self.timers = [threading.Timer(self.down_at, self.go_down), threading.Timer(self.up_at, self.start)]
        for timer in self.timers:
            timer.start()

    def serve(self, sock):
        self.socks.append(sock)
        super().serve(sock)

    def go_down(self):
        """A listener that is shut down keeps its port, and can listen again."""
        for sock in self.listener, *self.socks:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def stop(self):
        for timer in self.timers:
            timer.cancel()
        super().stop()


class Limited(Troubled):
    title = ("Rate limiting: past 30 requests in a second, 429 with Retry-After: 1; "
             "20 requests a second, and 60 in two bursts of a second")
    schedule = sorted(evenly(20) + evenly(40, start=1, seconds=1) + evenly(40, start=6, seconds=1))
    allowed = 30

    def __init__(self):
        super().__init__()
        self.by_second = collections.Counter()

    def choose(self, dice):
        second = int(time.monotonic() - self.began)
        self.by_second[second] += 1
        if self.by_second[second] > self.allowed:
            return answer(429, headers={"Retry-After": 1})
        return super().choose(dice)


class Cuts(Troubled):
    title = "Cut downloads: 512 KiB with a strong ETag and ranges, 30% cut at a random byte; 20 requests a second"
    body = random.Random(4).randbytes(512 << 10)
    schedule = evenly(20)

    def choose(self, dice):
        return download(self.body, cut_after=dice.randrange(len(self.body)) if dice.random() < 0.3 else None)
