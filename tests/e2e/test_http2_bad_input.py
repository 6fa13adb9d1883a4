"""HTTP/2 clients that are wrong, slow or greedy. Another client carries on beside each."""
import pytest
from hyperframe import frame as frames

from lab import http2_client as h2
from lab.origin import answer
from lab.wire import eventually

pytestmark = pytest.mark.translates


@pytest.fixture
def origin(tls_lab):
    return tls_lab.origin()


@pytest.fixture
def proxy(tls_lab, origin):
    """The sanitizer would otherwise keep all that is freed."""
    started = tls_lab.proxy(env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    bystander = started.http2(origin)
    assert bystander.request().response().status == 200
    before_kib = started.memory_kib("VmHWM")
    yield started
    assert bystander.request().response().status == 200
    assert started.memory_kib("VmHWM") - before_kib < 40 << 10


def raw_frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def test_a_malformed_head_resets_its_stream_and_reaches_no_upstream(proxy, origin):
    client = proxy.http2(origin)
    sound = client.fields("POST")
    added = [("a", "1\r\nb: 2"), ("a", "1\nb"), ("a", "\0"), ("a b", "1"), ("a\r\nb", "1"), ("A", "1"), ("", "1"),
             ("a:", "1"), ("transfer-encoding", "chunked"), ("connection", "close"), ("keep-alive", "1"),
             ("upgrade", "x"), ("te", "gzip"), ("content-length", 1), ("content-length", "-0"), ("host", "other.test"),
             (":path", "/again"), (":status", 200), (":protocol", "websocket"), ("a", " 1"), ("a", "1\t"),
             ("a", "\x7f"), ("proxy-connection", "close"), ("content-length", "9" * 20)]
    replaced = [(":path", "/a b"), (":path", "/ HTTP/1.1\r\nA: b"), (":path", ""), (":path", "http://other.test/"),
                (":method", "GET /x"), (":authority", "a\r\nb: 1"), (":authority", "a b"),
                (":path", "*"), (":scheme", "")]
    heads = [*([*sound, field] for field in added), *({**dict(sound), name: value} for name, value in replaced),
             sound[1:], sound[:3], [("a", "1"), *sound], [sound[0], *sound], [sound[0], *sound[2:]],
             [*sound[:2], sound[3]], [*sound, *[("content-length", 0)] * 2]]
    for fields in heads:
        assert client.open(fields).ending() == h2.PROTOCOL_ERROR, fields
    assert (client.request().response().status, len(origin.requests)) == (200, 2)
    assert sum(record["outcome"] == "rejected" and bool(record["detail"])
               for record in proxy.records(len(heads) + 2)) == len(heads)


@pytest.mark.parametrize("length, pieces", [(5, [b"abcd"]), (2, [b"ab", b"GET /x HTTP/1.1\r\n\r\n"]), (0, [b"a"])])
def test_a_body_that_belies_its_length_is_never_completed(proxy, origin, length, pieces):
    client = proxy.http2(origin)
    stream = client.begin(headers={"content-length": length})
    for piece in pieces:
        assert client.request().response().status == 200  # time to pass on what has come
        stream.send(piece)
    assert stream.send(end=True).ending() == h2.PROTOCOL_ERROR
    assert all(request.method == "GET" and request.target == "/" for request in origin.requests if request.whole)


@pytest.mark.parametrize("trailers", [{"a": "1\r\nb: 2"}, {":path": "/"}, {"a": "x" * 40_000}], ids=range(3))
def test_so_is_one_with_bad_trailers(proxy, origin, trailers):
    stream = proxy.http2(origin).begin().send(b"a").send_fields(trailers, end=True)
    assert stream.ending() == h2.PROTOCOL_ERROR
    assert not any(request.whole and request.method == "POST" for request in origin.requests)


def test_or_with_trailers_that_do_not_end_it(proxy, origin):
    assert proxy.http2(origin).begin().send(b"a").send_fields({"a": "1"}, end=False).ending() == h2.PROTOCOL_ERROR


def test_a_bad_frame_ends_the_connection_with_the_code_for_it(proxy, origin):
    for frame, code in [
            (raw_frame(0, 0, 0, b"a"), h2.PROTOCOL_ERROR), (raw_frame(1, 5, 2, b"\x82"), h2.PROTOCOL_ERROR),
            (raw_frame(1, 5, 1, b"\xff\xff\xff\x7f"), h2.COMPRESSION_ERROR), (raw_frame(9, 4, 1), h2.PROTOCOL_ERROR),
            (raw_frame(4, 0, 0, b"a"), h2.FRAME_SIZE_ERROR), (raw_frame(6, 0, 0, b"a"), h2.FRAME_SIZE_ERROR),
            (raw_frame(1, 5, 1, bytes(20_000)), h2.FRAME_SIZE_ERROR),
            (raw_frame(8, 0, 0, b"\x7f\xff\xff\xff"), h2.FLOW_CONTROL_ERROR)]:
        client = proxy.http2(origin)
        client.send(frame)
        assert client.ending() == code, frame[:20]
    assert "is closed with COMPRESSION_ERROR" in eventually(lambda: "FLOW_CONTROL" in proxy.log and proxy.log)


def test_heads_pass_up_to_the_limit(proxy, origin):
    client = proxy.http2(origin)
    assert client.request(headers={"cookie": "c" * 60_000}).response().status == 200
    assert client.request(headers=[("a", "c" * 40_000)] * 2).response().status == 431
    assert client.request(headers=[("a", "b")] * 1001).response().status == 431
    assert client.request(headers=[("a", "c" * 4000)] * 15_000).ending() == h2.ENHANCE_YOUR_CALM
    assert client.open({":method": "CONNECT", ":authority": "a:1"}).response().status == 501


@pytest.mark.named
def test_streams_past_the_limit_are_refused(tls_lab, proxy):
    client = proxy.http2(tls_lab.origin(down=True))
    streams = [client.begin(headers={"content-length": 0}) for _ in range(1001)]
    assert (streams[-1].ending(), client.settings[frames.SettingsFrame.MAX_CONCURRENT_STREAMS]) == (
        h2.REFUSED_STREAM, 1000)
    assert not any(stream.is_over for stream in streams[:-1])


@pytest.mark.parametrize("kind", ["resets", "pings", "settings", "empty data", "continuations"])
def test_a_flood_ends_the_connection(proxy, origin, kind):
    client = proxy.http2(origin)
    client.until(lambda: client.settings)
    head = b"\x82\x87\x84\x01\x01a"
    opening = {"empty data": raw_frame(1, 4, 1, head), "continuations": raw_frame(1, 1, 1, head)}.get(kind, b"")
    client.send(opening, *({
        "resets": raw_frame(1, 5, number, head) + raw_frame(3, 0, number, bytes(4)),
        "pings": raw_frame(6, 0, 0, bytes(8)),
        "settings": raw_frame(4, 0, 0), "empty data": raw_frame(0, 0, 1), "continuations": raw_frame(9, 0, 1),
    }[kind] for number in range(1, 60_000, 2)))
    assert client.ending() == h2.ENHANCE_YOUR_CALM


def test_so_do_resets_that_it_provokes(proxy, origin):
    client = proxy.http2(origin)
    for _ in range(100):
        [client.open(client.fields()[1:]) for _ in range(500)][-1].ending()
        if client.is_closed:
            break
    assert client.goaways[-1][1] == h2.ENHANCE_YOUR_CALM


def test_a_client_that_cancels_much_of_what_it_reads_is_no_flood(proxy, origin):
    client = proxy.http2(origin)
    for _ in range(25):
        for stream in [client.request() for _ in range(100)]:
            stream.head()
            stream.reset()
    assert client.request().response().status == 200


def test_silence_has_its_limits(tls_lab, origin):
    proxy = tls_lab.proxy(timeouts_client_header="500ms", timeouts_idle="300ms")
    idle, unfinished, uploader = (proxy.http2(origin) for _ in range(3))
    unfinished.until(lambda: unfinished.settings)
    unfinished.send(raw_frame(1, 1, 1, b"\x82"))
    upload = uploader.begin().send(b"a")
    unread = proxy.http2(tls_lab.origin(answer(200, bytes(1 << 20))), window=1).request(reads=False)
    assert (upload.response().status, unread.ending()) == (408, h2.INTERNAL_ERROR)
    assert (unfinished.ending(), idle.request().response().status, idle.goaways) == (h2.ENHANCE_YOUR_CALM, 200, [])
