"""Clients that speak HTTP/2. The tests marked both_ways try the engine with them too."""
import os
import signal
import threading

import pytest

from lab.http2_client import CANCEL, INTERNAL_ERROR, NO_ERROR, PREFACE, Http2Client
from lab.origin import after, answer, close, download, raw, sequence, silence
from lab.parents import connects
from lab.wire import chunk, eventually

pytestmark = pytest.mark.translates
CHUNKED_HEAD = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def by_path(**actions):
    return lambda request: sequence(actions[request.target[1:]])(request)


@pytest.fixture(params=["cleartext", "tls"])
def any_lab(request):
    return request.getfixturevalue("tls_lab" if request.param == "tls" else "lab")


@pytest.mark.parametrize("http2", [None, {}], ids=["to-http1", "to-http2"])
def test_a_message_is_translated_whole(any_lab, http2):
    data = os.urandom(2 << 20)
    origin = any_lab.origin(raw("HTTP/1.1 103 Hint\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\n",
                                "Set-Cookie: b=2\r\nTransfer-Encoding: chunked\r\n\r\n", chunk(data),
                                "0\r\nX-Sum: 2\r\n\r\n"), http2=http2)
    proxy = any_lab.proxy()
    stream = proxy.http2(origin).begin("POST", "/a?b", [("cookie", "a=1"), ("te", "trailers"), ("cookie", "b=2")])
    response = stream.send(data).send_fields({"x-sum": 1}, end=True).response()
    assert (response.body == data, response.trailers, response.interim[0]["Link"]) == (True, [("x-sum", "2")], "a")
    assert (response.values("Set-Cookie"), response["Transfer-Encoding"]) == (["a=1", "b=2"], None)
    [request] = [each for each in origin.requests if each.method == "POST"]
    assert (request.start, request["Host"], request["TE"]) == ("POST /a?b HTTP/1.1", origin.authority, "trailers")
    assert (request.values("Cookie"), request.body == data, request.trailers) == (["a=1; b=2"], True, [("x-sum", "1")])
    # The record is written after the response, and in the clear the tunnel's may be there before it.
    [record] = eventually(lambda: [each for each in proxy.records() if each["method"] == "POST"])
    assert (origin.body_bytes_sent > 0, record["protocol"]) == (http2 is not None, "HTTP/2")


def test_an_http1_server_in_the_clear_sees_a_post_once(lab):
    origin = lab.origin(lambda request: sequence(400, close)(request) if request.method == "PRI" else answer()(request))
    assert lab.proxy().http2(origin).request("POST", body=b"1").response().verdict == (200, 1, None)
    assert [request.method for request in origin.requests] == ["PRI", "POST"]


def test_a_base_url_takes_it_and_rewrites_locations(tls_lab):
    origin = tls_lab.origin(503, lambda request: answer(302, b"", {"Location": f"{origin.url}/v1/b"})(request))
    proxy = tls_lab.proxy(f"[listener api]\nlisten = 127.0.0.1:0\nupstream = {origin.url}/v1")
    client = Http2Client(proxy.connect(proxy.listener_port("api")))
    response = client.request(path="/a").response()
    assert (response.verdict, origin.requests[1].target) == ((302, 2, None), "/v1/a")
    assert response["Location"] == "http://localhost/b"
    client.wire.host = "evil.test"
    assert client.request().response().status == 403


def test_off_keeps_clients_to_http1_and_relays_the_preface(tls_lab):
    proxy, origin = tls_lab.proxy(tls_http2="off"), tls_lab.origin(http2={})
    wire = proxy.tunnel(origin.authority).start_tls(tls_lab.ca_file, origin.host, ["h2", "http/1.1"])
    assert wire.sock.selected_alpn_protocol() == "http/1.1"
    echo = tls_lab.origin(tls=None, talk=lambda wire: wire.send(wire.read(len(PREFACE))))
    assert proxy.tunnel(echo.authority).send(PREFACE).read() == PREFACE


def test_a_wait_a_slow_reader_and_a_reset_touch_no_other_stream(any_lab):
    body = os.urandom(24 << 20)
    origin = any_lab.origin(by_path(wait=answer(503, b"", {"Retry-After": 5}), large=answer(200, body),
                                    silent=silence, quick=200), http2={})
    proxy = any_lab.proxy()
    client = proxy.http2(origin)
    waiting, unread, dropped = (client.request(path=path, reads=False) for path in ("/wait", "/large", "/silent"))
    eventually(lambda: len(origin.requests) == 3)
    dropped.reset()
    assert [client.request(path="/quick").response().status for _ in range(20)] == [200] * 20
    assert (waiting.message, origin.body_bytes_sent < 4 << 20) == (None, True)
    eventually(lambda: any(request.abandoned for request in origin.requests))
    assert unread.response().body == body
    assert proxy.metric("retryd_requests_total", outcome="cancelled") == 1


def test_an_upload_that_is_not_taken_holds_up_no_other(tls_lab):
    origin = tls_lab.origin(by_path(stuck=after(threading.Event()), quick=200), reads_body=False)
    client = tls_lab.proxy(limits_replay_body="64KiB").http2(origin)
    stuck, sent = client.begin(path="/stuck"), 0
    while stuck.window:
        sent += stuck.window
        stuck.send(bytes(stuck.window))
        assert all(client.request(path="/quick").response().status == 200 for _ in range(3)) and sent < 64 << 20


@pytest.mark.parametrize("chunked", [False, True])
def test_a_cut_is_a_reset_after_all_that_came(any_lab, chunked):
    body = os.urandom(300_000)
    origin = any_lab.origin(download(body, etag=None, cut_after=200_000, chunked=chunked), http2={})
    stream = any_lab.proxy().http2(origin).request("POST")
    response = stream.response()
    assert (response.whole, stream.reset_code, response.body == body[:200_000]) == (False, INTERNAL_ERROR, True)


@pytest.mark.parametrize("length", [{}, {"content-length": 4}])
def test_an_upload_that_is_reset_is_never_completed(tls_lab, length):
    origin, proxy = tls_lab.origin(), tls_lab.proxy()
    stream = proxy.http2(origin).begin(headers=length).send(b"ab")
    eventually(lambda: proxy.metric("retryd_upstream_connections"))
    stream.send(b"cd").reset(CANCEL)
    assert proxy.records()[0]["outcome"] == "cancelled"
    assert not any(request.whole for request in origin.requests)


def test_an_early_answer_ends_the_upload_without_an_error(tls_lab):
    origin = tls_lab.origin(sequence(answer(401), silence), reads_body=False)
    stream = tls_lab.proxy().http2(origin).begin().send(b"1")
    assert (stream.response().status, stream.ending()) == (401, NO_ERROR)


def test_100_continue_comes_once(tls_lab):
    origin = tls_lab.origin(503, 200)
    client = tls_lab.proxy().http2(origin)
    stream = client.begin("PUT", headers={"expect": "100-continue", "content-length": 1})
    client.until(lambda: stream.interim)
    response = stream.send(b"1", end=True).response()
    assert (response.verdict, [each.status for each in response.interim]) == ((200, 2, None), [100])


@pytest.mark.threads
@pytest.mark.parametrize("cause", ["reload", "sigterm"])
def test_goaway_loses_nothing(tls_lab, cause):
    done = threading.Event()
    origin, proxy = tls_lab.origin(sequence(after(done), 200)), tls_lab.proxy(proxy_drain_timeout="1m")
    client = proxy.http2(origin)
    streams = [client.request("POST")]
    eventually(lambda: origin.requests)
    proxy.reload("[retry]\nmax_retries = 1") if cause == "reload" else proxy.process.send_signal(signal.SIGTERM)
    client.until(lambda: client.goaways)
    streams.append(client.request("POST"))  # as one that crosses the notice
    client.until(lambda: len(client.goaways) == 2)
    done.set()
    assert [stream.response().status for stream in streams] == [200, 200]
    assert (client.ending(), client.goaways) == (NO_ERROR, [((1 << 31) - 1, NO_ERROR), (3, NO_ERROR)])


def test_at_the_end_of_the_drain_a_waiting_stream_gets_503(tls_lab):
    origin, proxy = tls_lab.origin(silence), tls_lab.proxy(proxy_drain_timeout="100ms")
    stream = proxy.http2(origin).request()
    eventually(lambda: origin.requests)
    proxy.process.terminate()
    assert stream.response().status == 503


def test_a_client_side_fault_strikes_one_stream(tls_lab):
    origin = tls_lab.origin()
    proxy = tls_lab.proxy("[fault f]\nmatch = */struck\nside = client\naction = reset", rig_enabled="on")
    client = proxy.http2(origin)
    assert (client.request(path="/struck").ending(), client.request().response().status) == (INTERNAL_ERROR, 200)


def test_a_network_that_goes_offline_tears_the_connection(tls_lab):
    origin, proxy = tls_lab.origin(silence), tls_lab.proxy(rig_enabled="on")
    client = proxy.http2(origin)
    client.request()
    eventually(lambda: origin.requests)
    proxy.api("network", "PUT", {"profile": "offline", "side": "client"})
    assert (client.ending(), client.is_closed) == (None, True)


def test_it_is_carried_through_a_parent(tls_lab):
    origin, parent = tls_lab.origin(503, 200, http2={}, name="api.test"), tls_lab.origin(connects, tls=None)
    assert tls_lab.proxy(parent_url=parent.url).http2(origin).request().response().verdict == (200, 2, None)
    assert ({request.target for request in parent.requests}, origin.body_bytes_sent) == ({origin.authority}, 4)
