"""Messages pass as RFC 9110 and 9112 ask of a proxy."""
import gzip
import os
import re
import socket
import threading
import time

import pytest

from lab.origin import after, answer, close, raw, sequence
from lab.wire import chunk, eventually

pytestmark = [pytest.mark.both_ways, pytest.mark.parents]

CHUNKED_HEAD = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def test_targets_pass_byte_for_byte(lab):
    origin, proxy = lab.origin(), lab.proxy()
    paths = ["/a/../b/./c", "//x//", "/%2f%2F%zz", "/?", "/?a=&b&&c=%20", "/caf\xc3\xa9", "/{a|b}"]
    for path in paths:
        proxy.fetch(origin, path=path)
    assert [request.target for request in origin.requests] == paths


def test_an_empty_path_becomes_a_slash_or_for_options_a_star(lab):
    origin, proxy = lab.origin(), lab.proxy()
    for method, path in ("GET", ""), ("GET", "?q"), ("OPTIONS", ""):
        proxy.connect(prefix=origin.url).request(method, path).response()
    assert [request.target for request in origin.requests] == ["/", "/?q", "*"]


@pytest.mark.http1
def test_headers_keep_order_case_and_repeats_and_lose_only_hop_by_hop(lab):
    kept = [("x-b", "1"), ("X-Empty", ""), ("Accept", "a/b"), ("X-B", "2"), ("Cookie", "a=b; c")]
    dropped = [("Connection", "X-Hop"), ("X-Hop", "1"), ("TE", "gzip"), ("Proxy-Authenticate", "Basic"),
               ("Proxy-Connection", "keep-alive"), *[("Keep-Alive", "5")] * (not lab.intercepts)]
    origin = lab.origin(answer(200, b"", kept + dropped))
    response = lab.proxy().fetch(origin, headers=kept[:2] + dropped + kept[2:])
    assert origin.requests[0].headers[:-1] == [("Host", origin.authority), *kept]
    assert re.fullmatch(r"retryd-[0-9a-f]{8}", origin.requests[0]["CDN-Loop"])
    assert response.headers == [*kept, ("Content-Length", "0"), ("Via", "1.1 " + origin.requests[0]["CDN-Loop"]),
                                ("Retryd-Attempts", "1")]


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE", "PURGE", "m-search", "HEAD"])
@pytest.mark.parametrize("body", [None, b"", b"data"])
@pytest.mark.http1
def test_any_method_passes_with_any_body(lab, method, body):
    origin = lab.origin(answer(200, b""))
    assert lab.proxy().fetch(origin, method, body=body).status == 200
    request = origin.requests[0]
    assert (request.method, request.body) == (method, body or b"")
    assert [name for name, _ in request.headers] == ["Host"] + (
        ["CDN-Loop"] if body is None else ["Content-Length", "CDN-Loop"])


@pytest.mark.parents(always=True)
def test_chunked_bodies_and_trailers_pass_both_ways(lab):
    origin = lab.origin(raw(CHUNKED_HEAD, "2;ext=1\r\nab\r\n", chunk(b"cd"), "0\r\nX-Sum: 7\r\n\r\n"))
    wire = lab.proxy().towards(origin).request("POST", headers={"Transfer-Encoding": "chunked"})
    response = wire.send(chunk(b"12"), chunk(b"3"), "0\r\nX-A: 1\r\nX-B:2\r\nHost: x\r\n\r\n").response()
    request = origin.requests[0]
    assert (request.body, request.trailers) == (b"123", [("X-A", "1"), ("X-B", "2")])
    assert (response.body, response.trailers) == (b"abcd", [("X-Sum", "7")])


def test_a_trailer_that_connection_names_is_dropped(lab):
    origin = lab.origin(raw(CHUNKED_HEAD[:-2], "Connection: x-hop\r\n\r\n0\r\nX-Hop: 1\r\nX-Sum: 7\r\n\r\n"))
    wire = lab.proxy().towards(origin).request("POST", headers={"Transfer-Encoding": "chunked", "Connection": "x-a"})
    response = wire.send("0\r\nX-A: 1\r\nX-B: 2\r\n\r\n").response()
    assert (origin.requests[0].trailers, response.trailers) == ([("X-B", "2")], [("X-Sum", "7")])


@pytest.mark.http1
def test_a_426_keeps_the_upgrade_that_it_asks_for(lab):
    origin = lab.origin(answer(426, b"", {"Upgrade": "websocket", "Connection": "Upgrade"}))
    assert lab.proxy().fetch(origin)["Upgrade"] == "websocket"


@pytest.mark.http1
def test_a_long_url_is_told_from_long_headers(lab):
    origin, proxy = lab.origin(), lab.proxy()
    assert proxy.fetch(origin, path="/" + "a" * 70_000).status == 414
    assert proxy.fetch(origin, headers={"X-Long": "a" * 70_000}).status == 431


def test_an_encoded_body_is_not_touched(lab):
    packed = gzip.compress(b"text" * 1000)
    response = lab.proxy().fetch(lab.origin(answer(200, packed, {"Content-Encoding": "gzip"})))
    assert (response.body, response["Content-Encoding"]) == (packed, "gzip")


def test_pipelined_requests_are_answered_in_order_over_one_upstream_connection(lab):
    origin = lab.origin(lambda request: answer(200, request.target.encode() + request.body)(request))
    wire = lab.proxy().towards(origin)
    wire.send(*(wire.head_bytes("PUT", f"/{n}", {"Content-Length": 1}) + b"\r\n!" for n in range(40)))
    assert [wire.response().body for _ in range(40)] == [b"/%d!" % n for n in range(40)]
    assert origin.connections == 1


def test_a_request_sent_one_byte_at_a_time_is_understood(lab):
    origin = lab.origin()
    wire = lab.proxy().towards(origin)
    for byte in b"\r\n" + wire.head_bytes("PUT", "/", {"Transfer-Encoding": "chunked"}) + (
            b"\r\n" + chunk(b"slow") + chunk(b"")):
        wire.send(bytes([byte]))
        time.sleep(0.001)
    assert (wire.response().status, origin.requests[0].body) == (200, b"slow")


def test_bodiless_responses_leave_the_connection_usable(lab):
    origin = lab.origin(raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
                        raw("HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n"),
                        raw("HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n"), 200)
    wire = lab.proxy().towards(origin)
    assert wire.request("HEAD").response(to_head=True)["Content-Length"] == "99"
    assert [wire.request().response()["Content-Length"] for _ in range(3)] == [None, "99", "2"]


def test_a_body_that_ends_with_the_connection_is_framed_for_the_client(lab):
    origin = lab.origin(sequence(raw("HTTP/1.0 200 OK\nX-Old: yes\n\nall of it"), close))
    wire = lab.proxy().towards(origin)
    for _ in range(1 if origin.tls else 2):  # over TLS, it ends with the client's connection too
        response = wire.request().response()
        assert (response.body, response.whole, response["X-Old"]) == (b"all of it", True, "yes")


def test_an_http_1_0_client_gets_no_chunks_and_no_interim_response(lab):
    origin = lab.origin(raw("HTTP/1.1 103 Early\r\n\r\n", CHUNKED_HEAD, chunk(b"ab"), chunk(b"")))
    wire = lab.proxy().towards(origin)
    response = wire.send(f"GET {wire.prefix}/ HTTP/1.0\r\n\r\n").response()
    assert (response.interim, response["Transfer-Encoding"], response.body) == ([], None, b"ab")


def test_an_http_1_0_client_can_ask_for_keep_alive(lab):
    wire = lab.proxy().towards(lab.origin())
    for _ in range(2):
        wire.send(f"GET {wire.prefix}/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        assert wire.response()["Connection"] == "keep-alive"
    wire.send(f"GET {wire.prefix}/ HTTP/1.0\r\n\r\n").response()
    assert wire.read() == b""


def test_early_hints_arrive_before_the_response_exists(lab):
    heard = threading.Event()
    origin = lab.origin(sequence(raw("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"),
                                 after(heard), 200))
    wire = lab.proxy().towards(origin).request()
    assert wire.head()["Link"] == "</a>"
    heard.set()
    assert wire.response().status == 200


def test_expect_gets_one_100_however_many_attempts_follow(lab):
    origin = lab.origin(503, 200)
    wire = lab.proxy().towards(origin)
    assert wire.request("PUT", headers={"Expect": "100-continue", "Content-Length": 2}).head().status == 100
    response = wire.send("hi").response()
    assert (response.verdict, response.interim) == ((200, 2, None), [])
    assert [(r["Expect"], r.body) for r in origin.requests] == [("100-continue", b"hi")] * 2


@pytest.mark.parametrize("status", [401, 417])
def test_an_upstream_can_refuse_an_expectation(lab, status):
    origin = lab.origin(answer(status, b"no"), reads_body=False)
    wire = lab.proxy().towards(origin)
    response = wire.request("POST", headers={"Expect": "100-continue", "Content-Length": 9}).response()
    assert (response.status, response.body, response.interim) == (status, b"no", [])
    assert (len(origin.requests), response["Connection"]) == (1, "close")


def test_an_early_refusal_reaches_a_client_that_is_still_uploading(lab):
    origin = lab.origin(sequence(answer(413, b"too big"), lambda r: r.wire.read()), reads_body=False)
    assert lab.proxy().fetch(origin, "POST", body=bytes(20 << 20)).body == b"too big"


def test_an_upstream_that_answers_first_still_gets_the_whole_upload(lab):
    origin = lab.origin(sequence(200, lambda request: request.wire.body(request)), reads_body=False)
    wire = lab.proxy().towards(origin).request("POST", headers={"Content-Length": 4})
    assert wire.send("ab").response().status == 200
    wire.send("cd")
    assert eventually(lambda: origin.requests[0].body) == b"abcd"


def test_such_an_upload_outlasts_a_pause_and_the_clients_leaving(lab):
    body = bytes(4 << 20)
    origin = lab.origin(sequence(200, after(1.3), lambda request: request.wire.body(request)), reads_body=False)
    wire = lab.proxy().towards(origin).request("PUT", body=body)
    assert wire.response().status == 200
    wire.close()
    assert len(eventually(lambda: origin.requests[0].body)) == len(body)


def test_a_slow_but_steady_reader_is_not_taken_for_a_silent_one(lab):
    wire = lab.proxy(timeouts_idle="1500ms").towards(lab.origin(answer(200, bytes(16 << 20)))).request()
    wire.head()
    for _ in range(40):
        wire.read(50_000)
        time.sleep(0.05)
    assert len(wire.read((16 << 20) - 2_000_000)) == (16 << 20) - 2_000_000


def test_nor_is_one_that_was_fast_before(lab):
    wire = lab.proxy(timeouts_idle="2s").towards(lab.origin(answer(200, bytes(40 << 20))))
    wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 200_000)
    wire.request().head()
    wire.read(10 << 20)
    for _ in range(60):
        assert len(wire.read(20_000)) == 20_000
        time.sleep(0.05)


@pytest.mark.parents(always=True)
def test_both_directions_stream_at_once(lab):
    def echo(request):
        request.wire.send(CHUNKED_HEAD)
        while size := int(request.wire.line(), 16):
            request.wire.send(chunk(request.wire.read(size + 2)[:size]))
        request.wire.send(chunk(b""))
    wire = lab.proxy().towards(lab.origin(echo, reads_body=False))
    wire.request("POST", headers={"Transfer-Encoding": "chunked"}).head()
    for word in "one", "two":
        wire.send(chunk(word.encode()))
        assert [wire.line(), wire.line()] == ["3", word]
    assert wire.send(chunk(b"")).line() == "0"


def test_a_slow_reader_holds_the_upstream_back(lab):
    body, sent = os.urandom(1 << 20) * 48, threading.Event()
    origin = lab.origin(sequence(answer(200, body), lambda _: sent.set()))
    wire = lab.proxy().towards(origin).request()
    assert not sent.wait(0.7)
    assert wire.response().body == body


def test_a_slow_upstream_holds_the_client_back(lab):
    body, go, sent = os.urandom(1 << 20) * 48, threading.Event(), threading.Event()
    origin = lab.origin(sequence(after(go), lambda r: r.wire.body(r), 200), reads_body=False)
    wire = lab.proxy().towards(origin)
    threading.Thread(target=lambda: (wire.request("PUT", body=body), sent.set())).start()
    assert not sent.wait(0.7)
    go.set()
    assert sent.wait(20) and wire.response().status == 200
    assert origin.requests[0].body == body


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no ::1")
def test_an_ipv6_upstream_is_reached(lab):
    origin = lab.origin(ip="::1")
    assert lab.proxy().fetch(origin).status == 200
    assert origin.requests[0]["Host"] == f"[::1]:{origin.port}"


@pytest.mark.http1
def test_max_forwards_counts_down_and_stops_at_zero(lab):
    origin, proxy = lab.origin(), lab.proxy()
    proxy.fetch(origin, "OPTIONS", headers={"Max-Forwards": 2})
    assert proxy.fetch(origin, "OPTIONS", headers={"Max-Forwards": 0}).verdict == (200, 0, None)
    proxy.fetch(origin, "OPTIONS", headers={"Max-Forwards": 2, "Connection": "Max-Forwards"})
    assert [request["Max-Forwards"] for request in origin.requests] == ["1", None]


def test_proxy_variables_in_its_own_environment_are_ignored(lab):
    origin, trap = lab.origin(), lab.origin()
    proxy = lab.proxy(env={"http_proxy": trap.url, "ALL_PROXY": trap.url})
    assert (proxy.fetch(origin).status, trap.connections) == (200, 0)
