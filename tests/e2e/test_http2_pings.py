"""retryd's pings never earn enough strikes with a gRPC server. Only retryd's clock is moved on."""
import itertools
import queue
import time

import pytest
from hyperframe import frame as frames

from lab.grpc_peers import GrpcServer, channel
from lab.http2_client import PREFACE, Http2Client
from lab.preload import ShiftedClock
from lab.wire import eventually

GRPC = {"content-type": "application/grpc"}
OK = b"\x88"  # This is ":status: 200" in HPACK.


def proxy_with(lab, ini=""):
    """Its wait() lets six minutes pass."""
    clock, shifts = ShiftedClock(lab, time.CLOCK_MONOTONIC), itertools.count(360, 360)
    started = lab.proxy(ini, env=clock.env, proxy_workers=1)

    def wait():
        link = lab.scratch("shift")
        link.symlink_to(str(next(shifts)))
        link.replace(clock.link)
        started.admin("/metrics")  # This wakes the loop.
    started.wait = wait
    return started


@pytest.fixture
def proxy(lab):
    return proxy_with(lab)


def test_a_quiet_stream_outlives_hours_of_silence(lab, proxy):
    said = queue.Queue()
    heard = channel(lab, GrpcServer(lab).authority, proxy.url).stream_stream("/t.T/Chat")(iter(said.get, None))
    lab.callback(said.put, None)
    for word in b"a", b"b", b"c":
        said.put(word)
        assert next(heard) == word.upper()
        for _ in range(30):
            proxy.wait()


@pytest.mark.parametrize("answers_early", [False, True])
def test_there_is_no_third_ping_even_if_the_first_has_crossed_a_response(lab, answers_early):
    pings = []

    def talk(wire):
        has_answered = False
        wire.send(frames.SettingsFrame(0).serialize()).read(len(PREFACE))
        while header := wire.read(9):
            frame, length = frames.Frame.parse_frame_header(memoryview(header))
            payload = wire.read(length) if length else b""
            if isinstance(frame, frames.PingFrame):
                if answers_early and not pings:
                    wire.send(frames.HeadersFrame(1, OK, flags=["END_HEADERS"]).serialize())
                    has_answered = True
                wire.send(frames.PingFrame(0, payload, flags=["ACK"]).serialize())
                pings.append(payload)
            elif isinstance(frame, frames.HeadersFrame):
                heads.append(frame.stream_id)
            elif isinstance(frame, frames.DataFrame) and "END_STREAM" in frame.flags:
                if not has_answered:
                    wire.send(frames.HeadersFrame(frame.stream_id, OK, flags=["END_HEADERS"]).serialize())
                wire.send(frames.DataFrame(frame.stream_id, flags=["END_STREAM"]).serialize())
    origin, heads = lab.origin(talk=talk), []
    proxy = proxy_with(lab, f"[listener a]\nlisten = 127.0.0.1:0\nupstream = {origin.url}")
    client = Http2Client(proxy.connect(proxy.listener_port("a")))
    stream = client.begin(path="/t.T/Chat", headers=GRPC)
    eventually(lambda: heads)
    eventually(lambda: len(pings) >= 2 or proxy.wait())
    for _ in range(30):
        proxy.wait()
    # A new call needs a connection that can still be pinged.
    assert (client.request("POST", "/t.T/Get", GRPC, b"x").response().status, heads) == (200, [1, 1])
    assert (stream.send(end=True).response().whole, len(pings)) == (True, 2)
