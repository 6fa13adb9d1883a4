"""Responses that break the rules are tidied, if their length is beyond doubt."""
import pytest

from lab.origin import close, raw, sequence
from lab.untidy import CHUNKS, UNTIDY

VALUES = {"folded": "1 2", "control": "1\x012", "cr": "1 2", "nul": "1 2"}


@pytest.mark.both_ways
@pytest.mark.parents(always=True)
def test_it_is_framed_afresh_and_its_connection_is_not_used_again(lab):
    proxy = lab.proxy()
    for name, bytes_ in UNTIDY.items():
        origin = lab.origin(raw(bytes_), 200)
        wire = proxy.towards(origin)
        response = wire.request().response()
        assert (response.verdict, response.body, response.whole) == ((200, 1, None), b"ok", True), name
        assert len(response.values("Content-Length") + response.values("Transfer-Encoding")) == 1, name
        assert (response["X-A"], response["X A"]) == (VALUES.get(name), None), name
        wire = proxy.towards(origin) if response["Connection"] == "close" or "1.0" in response.start else wire
        assert (wire.request().response().status, origin.connections) == (200, 2), name


@pytest.mark.both_ways
@pytest.mark.parents(always=True)
def test_a_length_in_doubt_stays_502(lab):
    proxy = lab.proxy()
    for fields in [b"Content-Length: 2, 3", b"Content-Length:\r\n 2", b"Content-Length: 2\r\n 0",
                   b"X-A: 1\r\n Content-Length: 3", b"X-A: 1\r\n\tTransfer-Encoding: chunked",
                   b"X-A: 1\rTransfer-Encoding: chunked", b"Transfer Encoding: chunked", b" Content-Length: 2",
                   b"\x0bContent-Length: 2", b"Transfer-Encoding: \x0bchunked", b"Transfer-Encoding: chunked, identity",
                   b"Transfer-Encoding: gzip, chunked", b"Content-Length: +2",
                   b"Content-Length: 2\r\nContent-Length: 3\r\nTransfer-Encoding: chunked"]:
        origin = lab.origin(sequence(raw(b"HTTP/1.1 200 OK\r\n", fields, b"\r\n\r\n", CHUNKS), close))
        assert proxy.fetch(origin).verdict == (502, 1, "permanent_error"), fields


def test_a_chunk_that_is_a_byte_short_does_not_pass_for_whole(lab):
    origin = lab.origin(raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nok\r\n0\r\n\r\n"))
    assert not lab.proxy().fetch(origin).whole


def test_userinfo_in_a_url_is_dropped(lab):
    origin, proxy = lab.origin(), lab.proxy()
    authority = f"me:se@cret@{origin.authority}"
    assert proxy.connect(prefix=f"http://{authority}", host=authority).request().response().status == 200
    assert (origin.requests[0]["Host"], origin.requests[0]["Authorization"]) == (origin.authority, None)
    assert proxy.records()[0]["url"] == origin.url + "/" and "cret" not in proxy.log
