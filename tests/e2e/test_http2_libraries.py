"""One stream's trouble costs no other, also with an nghttp2 that would end the connection for it."""
import shutil
import threading
from pathlib import Path

import pytest
from hyperframe import frame as frames

from lab.conda import from_conda_forge
from lab.http2_client import PROTOCOL_ERROR
from lab.origin import after, sequence
from lab.wire import eventually

OK = [(":status", "200")]


@pytest.fixture(scope="session", params=[None, pytest.param("1.67", marks=pytest.mark.long)], ids=["installed", "1.67"])
def library(request, tmp_path_factory):
    """A folder that has only that version of the library, or None."""
    if not request.param:
        return None
    folder = tmp_path_factory.mktemp("nghttp2")
    from_conda_forge(folder / "env", "--no-deps", f"libnghttp2={request.param}")
    shutil.copy(folder / "env/lib/libnghttp2.so.14", folder)
    return folder


@pytest.fixture
def proxy(lab, library):
    started = lab.proxy(env=library and {"LD_LIBRARY_PATH": str(library)}, proxy_workers=1)
    assert not library or str(library) in Path(f"/proc/{started.process.pid}/maps").read_text()
    return started


class Bystander:
    """A POST that is under way on stream 1 of the upstream's connection. `greet` gets the other streams."""

    def __init__(self, lab, proxy, greet=lambda *_: False):
        self.go = threading.Event()
        self.origin = lab.origin(sequence(after(self.go), 200), 200,
                                 http2={"greet": lambda front, number: number > 1 and greet(front, number)})
        self.client = proxy.http2(self.origin)
        self.stream = self.client.request("POST", body=b"1")
        eventually(lambda: self.origin.requests)

    def is_unharmed(self):
        self.go.set()
        return self.stream.response().verdict == (200, 1, None)


def send(front, *parts):
    front.sock.sendall(front.h2.data_to_send() + b"".join(part.serialize() for part in parts))
    return True


def test_what_was_on_its_way_when_a_download_was_cancelled_is_dropped(lab, proxy):
    def greet(front, number):
        if number == 3:
            return not front.h2.send_headers(number, OK)
        return not send(front, *[frames.DataFrame(3, b"a")] * 12_000)
    bystander = Bystander(lab, proxy, greet)
    client = bystander.client
    download = client.request()
    download.head()
    download.reset()
    proxy.records(1)
    assert (client.request().response().verdict, bystander.is_unharmed()) == ((200, 1, None), True)


def test_so_is_the_rest_of_a_clients_upload_that_was_reset(lab, proxy):
    client = proxy.http2(lab.origin(http2={}))
    refused = client.begin(headers={"connection": "close"})
    assert refused.ending() == PROTOCOL_ERROR
    client.send(*[frames.DataFrame(refused.number, b"a")] * 12_000)
    assert client.request().response().status == 200


def test_a_malformed_request_ends_only_its_stream(lab, proxy):
    bystander = Bystander(lab, proxy)
    client = bystander.stream.client
    for stream in (client.request(headers={"a": "\r"}), client.open(client.fields()[1:]),
                   client.begin(headers={"content-length": 1}).send(b"ab"),
                   client.begin(headers={"content-length": 2}).send(b"a", end=True)):
        assert stream.ending() == PROTOCOL_ERROR
    assert bystander.is_unharmed()


def test_so_does_a_malformed_response(lab, proxy):
    """Each has its frames: a list is HEADERS, and bytes are DATA. The last one ends the stream."""
    responses = [
        *([[*OK, field]] for field in [("a", "1\r\nb: 2"), ("A", "1"), ("a b", "1"), ("", "1"), ("connection", "close"),
                                       ("transfer-encoding", "chunked"), (":path", "/"), OK[0],
                                       ("content-length", "x"), ("content-length", "1")]),
        *([[(":status", status)]] for status in ["", "20", "2000", "099", "abc", "101", "103"]),
        [[("a", "1")]], [[("a", "1"), *OK]], [[(":status", "103")], b"a"],
        [[(":status", "204"), ("content-length", "1")]], [[(":status", "103"), ("content-length", "0")], OK],
        [[*OK, ("content-length", "1")], b"ab"], [[*OK, ("content-length", "2")], b"a"],
        [[*OK, ("content-length", "2")], b"a", [("a", "1")]], [[*OK, *[("content-length", "1")] * 2], b"a"],
        [OK, OK], [OK, [("a", "1")], b"a"], [OK, [("a", "\n")]]]

    def greet(front, number):
        parts = [frames.DataFrame(number, part) if isinstance(part, bytes) else
                 frames.HeadersFrame(number, front.h2.encoder.encode(part), flags=["END_HEADERS"])
                 for part in response]
        parts[-1].flags.add("END_STREAM")
        return send(front, *parts)
    for response in responses:
        bystander = Bystander(lab, proxy, greet)
        stream = bystander.client.request("POST")
        stream.client.until(lambda: stream.is_over)
        assert not stream.has_ended or stream.message.status == 502, response
        assert bystander.is_unharmed(), response


def test_a_head_in_many_frames_passes_both_ways(lab, proxy):
    def split(number, block, flags):
        parts = [frames.HeadersFrame(number, block, flags=flags),
                 *(frames.ContinuationFrame(number) for _ in range(20))]
        parts[-1].flags.add("END_HEADERS")
        return parts
    origin = lab.origin(http2={"greet": lambda front, number: send(front, *split(number, b"\x88", ["END_STREAM"]))})
    client = proxy.http2(origin)
    client.send(*split(next(client.numbers), client.encoder.encode(client.fields()), ["END_STREAM"]))
    assert client.request().response().verdict == (200, 1, None)
