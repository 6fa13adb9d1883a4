"""Copies that race a silent upstream. The delays are the real ones, so each test plays its scenes side by side."""
import random

import pytest

from lab.lab import in_parallel
from lab.origin import after, answer, download, raw, response_bytes, sequence, silence
from lab.wire import chunk

BODY = random.Random(1).randbytes(400_000)
WHOLE = response_bytes(200, BODY)
SLOW = sequence(after(6.5), answer(200, BODY))
PAUSED = sequence(raw(WHOLE[:200_000]), after(9), raw(WHOLE[200_000:]))
STALLED = download(BODY, None, 200_000, then=silence)

# The method, path and headers of a request; what the server does; and how many requests it sees.
SCENES = {
    "no answer": ("GET", "/a.tgz", None, [silence, answer(200, BODY)], 2),
    "no answer to a package manager": ("GET", "/a", {"User-Agent": "npm/10"}, [silence, answer(200, BODY)], 2),
    "a copy's 404": ("GET", "/a.tgz", None, [SLOW, 404], 2),
    "a copy's 503": ("GET", "/a.tgz", None, [SLOW, 503], 2),
    "a copy's redirect": ("GET", "/a.tgz", None, [SLOW, answer(302, b"", {"Location": "/spent"})], 2),
    "a long poll": ("GET", "/updates", None, [SLOW], 1),
    "a nonce": ("GET", "/a.tgz", {"DPoP": "proof"}, [SLOW], 1),
    "a slow write": ("PUT", "/a.tgz", None, [SLOW], 1),
    "a stall with an ETag": ("GET", "/a", None, [download(BODY, cut_after=200_000, then=silence), download(BODY)], 2),
    "a stall with no validator": ("GET", "/a", None, [STALLED, download(BODY, None)], 2),
    "a stall in a chunked download": ("GET", "/a.zip", None, [
        download(BODY, None, 200_000, chunked=True, then=silence), download(BODY, None, chunked=True)], 2),
    "a stall and another version": ("GET", "/a", None, [PAUSED, answer(200, BODY[::-1])], 2),
    "a stall in the answer to a write": ("PUT", "/a.zip", None, [PAUSED], 1),
    "an event stream that begins late": ("GET", "/a", {"User-Agent": "npm/10"}, [sequence(
        download(b"", None, 0, chunked=True, headers={"Content-Type": "text/event-stream"}, then=after(6.5)),
        raw(chunk(BODY), chunk(b"")))], 1),
    "a live stream": ("GET", "/log", None, [sequence(
        download(BODY, None, len(BODY), chunked=True, then=after(6.5)), raw("0\r\n\r\n"))], 1),
}


@pytest.mark.both_ways
def test_only_a_download_or_a_stalled_read_is_raced_and_only_the_same_answer_wins(lab):
    fetch, scenes = lab.stock_proxy().fetch, list(SCENES.values())

    def play(number):
        method, path, headers, script, _ = scenes[number]
        origin = lab.origin(*script)
        response = fetch(origin, method, path, headers)
        return response.status, response.whole, response.body == BODY, len(origin.requests)
    assert dict(zip(SCENES, in_parallel(len(scenes), play))) == {
        name: (200, True, True, scene[-1]) for name, scene in SCENES.items()}


def test_a_download_is_raced_while_hedging_has_no_percentile_yet(lab):
    origin = lab.origin(silence, answer(200, BODY))
    assert lab.stock_proxy(retry_hedge_after="p95").fetch(origin, path="/a.tgz").body == BODY


def test_a_client_that_reads_slowly_is_no_stall(lab):
    body = bytes(30 << 20)
    origin = lab.origin(download(body))
    wire = lab.stock_proxy().towards(origin).request(path="/a.iso")
    response = wire.head()
    after(6)(None)
    assert (len(wire.body(response).body), len(origin.requests)) == (len(body), 1)
