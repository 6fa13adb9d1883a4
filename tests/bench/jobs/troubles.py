"""What a server does to the request for the package. Each trouble gets the action that would have served it well."""
import math
import time

from lab.origin import after, answer, close, download, reset, sequence


def never(request):
    """Holds the connection for as long as the client does."""
    request.wire.sock.settimeout(None)
    request.wire.read()


def stopped(share, then):
    return lambda body, headers: download(body, None, int(len(body) * share), headers=headers, then=then)


def always(action):
    return lambda *_: action


class Trouble:
    """It strikes once, or with `seconds`, every request for that long from the first."""

    def __init__(self, make_action, seconds=0):
        self.make_action, self.seconds = make_action, seconds

    def giver(self, struck):
        """Returns a function like answer(). It notes in `struck` when it has struck."""
        def give(status, body, headers):
            is_due = not struck or time.monotonic() < struck[0] + self.seconds
            if len(body) < 1_000_000 or not is_due:
                return answer(status, body, headers)
            struck.append(time.monotonic())
            return self.make_action(body, dict(headers)) if self.make_action else limited(struck[0] + self.seconds)
        return give


def limited(until):
    return answer(429, b"", {"Retry-After": math.ceil(until - time.monotonic())})


NONE = Trouble(lambda body, headers: answer(200, body, headers))
TROUBLES = {
    "One 500": Trouble(always(answer(500, b""))),
    "A reset": Trouble(always(reset)),
    "No answer": Trouble(always(never)),
    "A stall": Trouble(stopped(0.5, never)),
    "A cut": Trouble(stopped(0.5, close)),
    "A head only": Trouble(stopped(0, sequence(after(0.2), close))),
    "503 for 20 s": Trouble(always(answer(503, b"")), 20),
    "429 for 10 s": Trouble(None, 10),
}
