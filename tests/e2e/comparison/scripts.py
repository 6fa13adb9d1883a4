"""Seeded scripts in which no retry can help, and an app that notes all that it sees of them.

    python3 -m comparison.scripts WAY URL SEED COUNT
"""
import json
import os
import random
import socket
import ssl
import sys
import urllib.parse

from lab.lab import in_parallel
from lab.origin import after, close, raw, reset, sequence
from lab.wire import Wire, chunk, header_lines

OURS = "via", "cdn-loop", "retryd-attempts", "retryd-reason"
KEEP_ALIVE = [("Keep-Alive", "timeout=5"), ("Connection", "keep-alive")]
ENDS = {"closed": close, "reset": reset}


def draw_exchange(dice):
    """A request, the bytes of its answer, and how the server then ends the connection, if it does."""
    method = dice.choice(["GET", "POST", "POST"])
    status = dice.choice([200, 201, 302, 404, 410] + [500, 503] * (method == "POST"))
    body = dice.randbytes(dice.choice([1, 300, 70_000]))
    fields = dice.sample([("SOAPAction", "a"), ("x-lower", "1"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")], 2)
    version, framing = dice.choice([("1.1", "length")] * 3 + [("1.1", "chunked")] * 2 + [
        ("1.1", "close"), ("1.0", "close"), ("1.0", "length")])
    persistence = dice.choice([[], [], [("Connection", "close")], KEEP_ALIVE])
    is_kept = (persistence == KEEP_ALIVE or version == "1.1" and not persistence) and framing != "close"
    framed = {"length": [("Content-Length", len(body))], "chunked": [("Transfer-Encoding", "chunked")], "close": []}
    head = f"HTTP/{version} {status} Said So\r\n{header_lines(fields + framed[framing] + persistence)}\r\n".encode()
    whole = head + (chunk(body) + b"0\r\nX-Sum: 1\r\n\r\n" if framing == "chunked" else body)
    if method == "POST" and dice.random() < 0.3:
        return method, fields, dice.choice([b"", whole[:len(head) + len(body) // 2]]), dice.choice(list(ENDS))
    return method, fields, whole, dice.choice([None, None, None, *ENDS]) if is_kept else "closed"


def draw_script(seed):
    dice, script = random.Random(seed), []
    while len(script) < 4 and not (script and script[-1][3]):
        script.append(draw_exchange(dice))
    return script


def serve(request):
    seed, turn = map(int, request["X-Turn"].split())
    _, _, answer, end = draw_script(seed)[turn]
    # The pause keeps a reset from overtaking the bytes before it.
    sequence(raw(answer), *[after(0.2), ENDS[end]] if end else [])(request)


def without_ours(message):
    return [field for field in message.headers if field[0].lower() not in OURS]


def connect(way, url):
    proxy = urllib.parse.urlsplit(os.environ.get("http_proxy", "") if way != "capture" else "")
    wire = Wire(socket.create_connection(((proxy.netloc and proxy or url).hostname, proxy.port or url.port)),
                url.geturl() if proxy.netloc and way == "proxy" else "", url.netloc)
    if proxy.netloc and way == "connect":
        wire.send(f"CONNECT {url.netloc} HTTP/1.1\r\n\r\n").head()
    return wire.start_tls(os.environ["SSL_CERT_FILE"], url.hostname) if url.scheme == "https" else wire


def ending(read):
    try:
        return read() or "closed"
    except EOFError:
        return "closed"
    except (ConnectionResetError, ssl.SSLError):
        return "reset"


def observe(wire, seed):
    def exchange():
        headers = [("X-Turn", f"{seed} {turn}"), *fields]
        response = wire.request(method, "/", headers, b"1" * (method == "POST")).response()
        return [response.start, without_ours(response), response.body.hex(), response.whole, response.trailers]
    seen = []
    for turn, (method, fields, _, end) in enumerate(draw_script(seed)):
        seen.append(ending(exchange))
    if end and isinstance(seen[-1], list) and seen[-1][3]:
        seen.append(ending(wire.read))
    wire.close()
    return seen


if __name__ == "__main__":
    _, way, url, seed, count = sys.argv
    target = urllib.parse.urlsplit(url)
    json.dump(in_parallel(int(count), lambda n: observe(connect(way, target), int(seed) + n)), sys.stdout)
