"""A tunnel stands for one connection."""
import socket
import threading
import time

import pytest
from grpc import StatusCode
from hyperframe import frame as frames

from lab.grpc_peers import GrpcServer, call, channel
from lab.http2_client import CANCEL, ENHANCE_YOUR_CALM, INTERNAL_ERROR, NO_ERROR
from lab.lab import in_parallel
from lab.names import NXDOMAIN
from lab.origin import after, answer, close, raw, reset, sequence, silence
from lab.relay import Relay
from lab.wire import PATIENCE, chunk, eventually

HTTP_1_1_REQUIRED = 13
CHUNKED_HEAD = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
in_both_tunnels = pytest.mark.parametrize("lab", ["clear", "intercepted"], indirect=True)


def tunnel(proxy, origin):
    return proxy.towards(origin) if origin.tls else proxy.tunnel(origin.authority)


@in_both_tunnels
def test_each_tunnel_has_one_connection_of_its_own_however_long_it_rests(lab):
    origin, proxy = lab.origin(), lab.proxy(proxy_workers=1, timeouts_client_header="500ms")
    wires = [tunnel(proxy, origin) for _ in range(2)]
    for pause in 1.1, 1.1, 0:
        time.sleep(pause)
        assert [wire.request("POST", body=b"1").response().status for wire in wires] == [200, 200]
    first, second = (request.connection for request in origin.requests[:2])
    assert ([request.connection for request in origin.requests], origin.connections) == ([first, second] * 3, 2)


@in_both_tunnels
def test_it_outlives_its_name(lab):
    lab.dns.records["api.test"], lab.dns.ttl = ["127.0.0.1"], 0
    wire = tunnel(lab.proxy(), lab.origin(name="api.test"))
    assert wire.request().response().status == 200
    lab.dns.records["api.test"] = NXDOMAIN
    assert wire.request().response().verdict == (200, 1, None)


@in_both_tunnels
def test_a_server_that_takes_one_connection_at_a_time_is_never_blocked(lab):
    origin = lab.origin(503, 200, raw("HTTP/1.1 101 Go\r\nUpgrade: x\r\n\r\n!"), 200, one_at_a_time=True)
    proxy = lab.proxy()
    wire = tunnel(proxy, origin)
    assert wire.request().response().verdict == (200, 2, None)
    assert wire.request(headers={"Connection": "upgrade", "Upgrade": "x"}).response().status == 101
    wire.close()
    assert tunnel(proxy, origin).request().response().status == 200


def test_a_post_takes_no_pooled_connection_that_was_idle_for_a_second_and_that_is_closed_first(lab):
    origin, proxy = lab.origin(one_at_a_time=True), lab.proxy(proxy_workers=1)
    for method in "GET", "GET", "POST":
        assert proxy.fetch(origin, method).verdict == (200, 1, None)
        time.sleep(1.1 * (method == "GET"))
    assert [request.connection for request in origin.requests] == [1, 1, 2]


@in_both_tunnels
def test_it_ends_as_its_server_ends_it_between_requests(lab):
    go_on, proxy = threading.Event(), lab.proxy()
    closed, was_reset = (tunnel(proxy, lab.origin(sequence(200, after(go_on), end))) for end in (close, reset))
    assert [wire.request().response().status for wire in (closed, was_reset)] == [200, 200]
    go_on.set()
    assert closed.read() == b""
    with pytest.raises(OSError):
        was_reset.read()


@pytest.mark.linux
@in_both_tunnels
@pytest.mark.parametrize("when", ["between requests", "on the next request"])
def test_a_reset_does_not_overtake_the_whole_answer_before_it(lab, when):
    has_reset, is_pipelined = threading.Event(), when == "on the next request"
    first = answer(200, bytes(250_000))
    last = sequence(lambda request: eventually(request.wire.has_sent_all), reset, lambda _: has_reset.set())
    origin = lab.origin(*[first, last] if is_pipelined else [sequence(first, last)])
    wire = tunnel(lab.proxy(proxy_on_failure="close"), origin).request()
    if is_pipelined:
        wire.request("POST", body=b"tea")
    assert has_reset.wait(PATIENCE)
    time.sleep(0.3)
    assert len(wire.response().body) == 250_000
    with pytest.raises(OSError):
        wire.read()


@in_both_tunnels
def test_also_before_the_first_request(lab):
    assert tunnel(lab.proxy(), lab.origin(talk=lambda _: time.sleep(0.3))).read() == b""


@pytest.mark.parametrize("http2", [None, {}])
def test_the_server_sees_the_end_when_the_client_goes(tls_lab, http2):
    origin, proxy = tls_lab.origin(http2=http2), tls_lab.proxy()
    client = proxy.towards(origin) if http2 is None else proxy.http2(origin)
    assert (client.request().response().status, proxy.metric("retryd_upstream_connections")) == (200, 1)
    client.close()
    eventually(lambda: origin.ended == origin.connections == 1)


def test_a_request_that_crosses_the_servers_close_is_still_served(lab):
    origin = lab.origin(sequence(200, close), 200)
    wire = lab.proxy().tunnel(origin.authority)
    wire.send(wire.head_bytes("GET", "/", {}), "\r\n", wire.head_bytes("GET", "/", {}), "\r\n")
    assert [wire.response().status for _ in range(2)] == [200, 200]


def test_a_switch_that_the_client_has_not_asked_for_is_its_own_business_only_in_a_tunnel(lab):
    origin = lab.origin(sequence(raw("HTTP/1.1 101 Go\r\n\r\n"),
                                 lambda request: request.wire.send(request.wire.read(2))))
    proxy = lab.proxy()
    assert proxy.fetch(origin).verdict == (502, 1, "permanent_error")
    wire = proxy.tunnel(origin.authority)
    assert (wire.request().response().status, wire.send("\0\0").read(2)) == (101, b"\0\0")


def test_an_http2_client_is_sent_away_when_its_server_says_so(tls_lab):
    def greet(front, number):
        front.go_away(number)
    client = tls_lab.proxy().http2(tls_lab.origin(http2={"greet": greet}))
    assert (client.request().response().status, client.ending()) == (200, NO_ERROR)


# ---- proxy.on_failure ----

@pytest.mark.parametrize("end, error", [(close, EOFError), (reset, ConnectionResetError)])
def test_with_close_a_network_failure_ends_the_connection_the_same_way(lab, end, error):
    proxy = lab.proxy(proxy_on_failure="close")
    with pytest.raises(error):
        proxy.fetch(lab.origin(end), "POST", body=b"1")
    assert [(record["outcome"], record["reason"]) for record in proxy.records()] == [("failed", "unsafe_method")]
    assert proxy.fetch(lab.origin(503), "POST").status == 503


def test_an_open_breaker_does_not_pass_a_dead_host_off_as_one_that_answers(lab):
    proxy, dead = lab.proxy(proxy_on_failure="close", retry_max_retries=0), lab.origin(down=True)
    for _ in range(5):
        with pytest.raises(ConnectionResetError):
            proxy.fetch(dead)
    assert proxy.records(5)[-1]["reason"] == "breaker_open"
    assert proxy.connect().send(f"CONNECT {dead.authority} HTTP/1.1\r\n\r\n").head().status >= 502


def test_a_write_is_closed_on_only_where_the_app_would_also_have_resent_it_directly(lab):
    first, second, proxy = lab.origin(200, close), lab.origin(close), lab.proxy(proxy_on_failure="close")
    wire = proxy.towards(first)
    wire.request().response()
    wire.prefix = second.url
    assert wire.request("POST", body=b"1").response().verdict == (502, 1, "unsafe_method")
    wire.prefix = first.url
    with pytest.raises(EOFError):
        wire.request("POST", body=b"1").response()


@pytest.mark.parametrize("trouble", [sequence(raw("HTTP/1.1 200 O"), close), raw("garbage\r\n\r\n"), silence])
def test_nor_after_the_start_of_an_answer_or_a_timeout_of_ours(lab, trouble):
    origin, proxy = lab.origin(200, trouble), lab.proxy(proxy_on_failure="close", timeouts_response="2s")
    result = lab.run("curl", "-sx", proxy.url, origin.url, "--next", "-sx", proxy.url, "-d", "pay", origin.url)
    assert ([request.method for request in origin.requests], "retryd: " in result.stdout) == (["GET", "POST"], True)


@pytest.mark.parametrize("code, passed", [(CANCEL, CANCEL), (ENHANCE_YOUR_CALM,) * 2, (NO_ERROR, INTERNAL_ERROR)])
@pytest.mark.parametrize("start", [raw(), raw(CHUNKED_HEAD, chunk(b"a"))])
def test_a_servers_own_reset_goes_on(tls_lab, code, passed, start):
    origin = tls_lab.origin(sequence(start, after(0.1), close), http2={"cut_code": code})
    assert tls_lab.proxy(proxy_on_failure="close").http2(origin).request("POST").ending() == passed


def test_http_1_1_required_repeats_only_what_is_safe(tls_lab):
    origin = tls_lab.origin(http2={"greet": lambda front, n: not front.h2.reset_stream(n, HTTP_1_1_REQUIRED)})
    assert tls_lab.proxy().http2(origin).request("POST", body=b"1").ending() == HTTP_1_1_REQUIRED
    assert origin.requests == []
    proxy = tls_lab.proxy(proxy_workers=1)
    assert proxy.http2(origin).request().response().verdict == (200, 2, None)
    wire = proxy.tunnel(origin.authority).start_tls(tls_lab.ca_file, origin.host, ["h2", "http/1.1"])
    assert wire.sock.selected_alpn_protocol() == "http/1.1"


# ---- gRPC ----

def watch_through(lab, *options):
    """A quiet stream, and the relay that its connection passes."""
    server = GrpcServer(lab, options=[("grpc.http2.min_ping_interval_without_data_ms", 100)])
    relay, said = Relay(lab, server.port), threading.Event()
    lab.callback(said.set)

    def say():
        yield b"a"
        said.wait()
    proxy = lab.stock_proxy(tls_intercept_grpc="on")
    opened = channel(lab, relay.authority, proxy.url, lab.ca_file if lab.intercepts else None, options)
    heard = opened.stream_stream("/t.T/Chat")(say(), timeout=PATIENCE)
    assert next(heard) == b"A"
    return heard, relay


@in_both_tunnels
def test_a_lost_grpc_server_is_unavailable(lab):
    heard, relay = watch_through(lab)
    relay.cut()
    assert (heard.code(), "connection to the server was lost" in heard.details()) == (StatusCode.UNAVAILABLE, True)


@in_both_tunnels
def test_keepalive_finds_a_frozen_server_and_spares_a_quiet_one(lab):
    heard, relay = watch_through(lab, ("grpc.keepalive_time_ms", 1000), ("grpc.keepalive_timeout_ms", 3000),
                                 ("grpc.http2.max_pings_without_data", 0))
    time.sleep(4.5)
    assert not heard.done()
    relay.is_frozen = True
    assert heard.code() == StatusCode.UNAVAILABLE


def test_a_ping_is_answered_by_retryd_while_there_is_no_server_to_ask(tls_lab):
    client = tls_lab.proxy(tls_intercept="127.0.0.1").http2(tls_lab.origin(down=True))
    client.send(frames.PingFrame(0, b"12345678"))
    while not isinstance(frame := client.next_frame(), frames.PingFrame):
        pass
    assert (frame.opaque_data, "ACK" in frame.flags) == (b"12345678", True)


@in_both_tunnels
def test_a_channel_to_a_dead_server_is_never_ready(lab):
    proxy, dead = lab.proxy(tls_intercept_grpc="on", retry_max_retries=0), lab.origin(down=True)
    error = call(channel(lab, dead.authority, proxy.url, lab.ca_file if lab.intercepts else None))
    assert (error.code(), "failed to connect" in error.details()) == (StatusCode.UNAVAILABLE, True)


# ---- What is learnt in one place ----

def test_an_upstream_that_was_down_for_a_whole_wait_is_dialled_once_until_it_answers(lab):
    origin, proxy = lab.origin(down=True), lab.stock_proxy(breaker_enabled="off")
    waited, hasty = proxy.fetch(origin), proxy.fetch(origin)
    assert (waited.verdict[1] > 10, hasty.verdict) == (True, (502, 1, "deadline"))
    assert proxy.fetch(origin.start(), headers={"Connection": "close"}).status == 200
    origin.rescript(sequence(answer(headers={"Connection": "close"}), close))
    proxy.fetch(origin)
    origin.listener.shutdown(socket.SHUT_RDWR)
    assert proxy.fetch(origin, headers={"Retryd-Timeout": "1s"}).verdict[1] > 1


@pytest.mark.both_ways
def test_three_bad_ids_or_bodies_do_not_shut_out_the_good_ones(lab):
    origin = lab.origin(lambda request: answer(503 if b"bad" in request.body else 200)(request))
    proxy = lab.stock_proxy(breaker_open_timeout="1m")
    bodies = b"bad 1", b"bad 2", b"bad 3", b"bad 1", b"good", b"bad 1"
    assert [proxy.fetch(origin, "POST", body=body).verdict[:2] for body in bodies] == [
        *[(503, 1)] * 3, (503, 0), (200, 1), (503, 1)]


@pytest.mark.both_ways
def test_nor_three_broken_pages_their_host(lab):
    origin = lab.origin(lambda request: answer(200 if request.target == "/good" else 503)(request))
    proxy = lab.stock_proxy(breaker_open_timeout="1m")
    assert [proxy.fetch(origin, "POST", path).verdict[:2] for path in ("/a", "/b", "/c", "/a", "/good")] == [
        *[(503, 1)] * 3, (503, 0), (200, 1)]


def test_a_connect_probes_a_host_that_is_back(tls_lab):
    origin, proxy = tls_lab.origin(down=True), tls_lab.proxy(breaker_open_timeout="1m", retry_max_retries=0)
    for _ in range(3):
        assert proxy.connect().send(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\n").head().status == 502
    assert (proxy.api("upstreams")[0]["state"], proxy.fetch(origin.start()).status) == ("open", 200)


def test_others_wait_for_the_probe_in_flight(lab):
    go_on = threading.Event()
    origin, proxy = lab.origin(503, 503, 503, sequence(after(go_on), 200), 200), lab.proxy(breaker_open_timeout="1m")
    in_parallel(3, lambda _: proxy.fetch(origin, "POST", "/items/1"))
    probe = proxy.towards(origin).request("POST", "/items/2")
    eventually(lambda: len(origin.requests) == 4)
    assert proxy.fetch(origin, "POST", "/items/1").verdict == (503, 0, "breaker_open")
    assert max(record["duration_ms"] for record in proxy.records(4)) >= 1000
    follower = proxy.towards(origin).request("POST", "/items/1")
    go_on.set()
    assert (probe.response().status, follower.response().status) == (200, 200)


def test_patience_that_was_learnt_at_one_endpoint_is_not_expected_at_another(lab):
    origin = lab.origin(503)
    proxy = lab.stock_proxy(breaker_enabled="off", retry_budget="off")

    def leave(_):
        wire = proxy.towards(origin).request(path="/hasty")
        time.sleep(1.2)
        wire.close()
    in_parallel(2, leave)
    proxy.records(2)
    origin.rescript(503, sequence(after(1.5), 200))
    assert proxy.fetch(origin, path="/slow").verdict == (200, 2, None)
