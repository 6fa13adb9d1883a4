"""gRPC, between its own client and server."""
import os
import queue
import socket
import sys
import threading
import time

import pytest
from grpc import StatusCode

from lab.grpc_peers import UNAVAILABLE, GrpcServer, call, channel, fail
from lab.http2_client import CANCEL, ENHANCE_YOUR_CALM, INTERNAL_ERROR, Http2Client
from lab.lab import in_parallel
from lab.parents import connects
from lab.wire import PATIENCE, eventually

GRPC = {"content-type": "application/grpc"}
ROUTE = "[route safe]\nmatch = */t.T/Get, */t.T/Split, */t.T/Join\nretry.grpc_codes = unavailable, resource_exhausted"


def through(lab, server, ini=ROUTE, **settings):
    proxy = lab.stock_proxy(ini, tls_intercept_grpc="on", **settings)
    return proxy, channel(lab, server.authority, proxy.url, lab.ca_file if lab.intercepts else None)


def calls_on_record(proxy, count=1):
    return eventually(lambda: len(found := [r for r in proxy.records() if r["method"] == "POST"]) >= count and found)


@pytest.mark.parametrize("kind", ["lab", "tls_lab"])
def test_each_kind_of_call_passes_and_is_retried(request, kind):
    lab, data = request.getfixturevalue(kind), os.urandom(1 << 20)
    server = GrpcServer(lab, *[fail(), lambda _: None] * 3)
    proxy, opened = through(lab, server)
    assert call(opened, data=data, metadata=[("a-bin", b"\0")]) == data
    assert list(opened.unary_stream("/t.T/Split")(b"a b c", timeout=PATIENCE)) == [b"a", b"b", b"c"]
    assert opened.stream_unary("/t.T/Join")(iter([data, b"!"]), timeout=PATIENCE) == data + b"!"
    said = queue.Queue()
    heard = opened.stream_stream("/t.T/Chat")(iter(said.get, None), timeout=PATIENCE)
    assert [said.put(word) or next(heard, None) for word in (b"a", b"b", None)] == [b"A", b"B", None]
    assert (server.calls[1]["a-bin"], server.calls[1]["left"] < server.calls[0]["left"]) == (b"\0", True)
    assert [(r["protocol"], r["grpc_status"], r["outcome"]) for r in calls_on_record(proxy, 4)] == [
        ("HTTP/2", 0, "recovered")] * 3 + [("HTTP/2", 0, "ok")]
    assert proxy.metric("retryd_retries_total", cause="unavailable") == 3


def test_only_what_the_route_or_a_key_allows_is_repeated(lab):
    server = GrpcServer(lab)
    proxy, opened = through(lab, server, breaker_enabled="off")
    for method, action, metadata, runs, reason in [
            ("Put", fail(), [], 1, "unsafe_method"), ("Put", fail(), [("idempotency-key", "k")], 2, None),
            ("Get", fail(StatusCode.RESOURCE_EXHAUSTED, "1"), [], 2, None),
            ("Get", fail(StatusCode.NOT_FOUND), [], 1, None),
            ("Get", fail(StatusCode.INTERNAL), [], 1, "permanent_error"),
            ("Get", fail(after_headers=True), [], 1, "permanent_error"),
            ("Get", fail(pushback="-1"), [], 1, "permanent_error"),
            ("Get", fail(pushback="soon"), [], 1, "permanent_error")]:
        server.script, server.calls, before = [action], [], proxy.metric("retryd_request_duration_seconds_count")
        result = call(opened, method, metadata=metadata)
        assert (len(server.calls), result == b"x" or result.details()) == (runs, runs == 2 or "scripted")
        eventually(lambda: proxy.metric("retryd_request_duration_seconds_count") > before)
        assert eventually(lambda: [r for r in proxy.api("requests") if r["method"] == "POST"])[0]["reason"] == reason


def test_pushback_is_obeyed_and_no_wait_outlasts_the_deadline(lab):
    server = GrpcServer(lab, fail(pushback="400"), lambda _: None, fail(pushback="8000"))
    proxy, opened = through(lab, server)
    assert (call(opened), call(opened, timeout=5).details()) == (b"x", "scripted")
    obeyed, stopped = calls_on_record(proxy, 2)
    assert (obeyed["attempts"][1]["delay_ms"] >= 400, stopped["attempt_count"]) == (True, 1)


def test_the_server_is_told_of_earlier_attempts_and_the_time_left(lab):
    origin = lab.origin(503, 503, 200, http2={})
    headers = {"content-type": "application/grpc", "grpc-timeout": "10S"}
    lab.proxy(ROUTE).http2(origin).request("POST", "/t.T/Get", headers, b"x").response()
    assert [request["grpc-previous-rpc-attempts"] for request in origin.requests] == [None, "1", "2"]
    assert int(origin.requests[2]["grpc-timeout"].removesuffix("m")) <= 10_000 - 30


def test_only_its_own_deadline_or_a_routes_ends_a_call(lab):
    server = GrpcServer(lab, *[lambda _: time.sleep(0.6)] * 2)
    _, opened = through(lab, server, "[route hasty]\nmatch = */t.T/Put\ntimeouts.response = 100ms",
                        timeouts_response="100ms", timeouts_total="200ms")
    assert (call(opened), call(opened, "Put").code()) == (b"x", StatusCode.DEADLINE_EXCEEDED)


def test_its_own_errors_are_statuses_that_say_why(lab):
    dead, old = lab.origin(down=True), lab.origin(400)
    proxy = lab.proxy("".join(f"[listener l{origin.port}]\nlisten = 127.0.0.1:0\nupstream = {origin.url}\n"
                              for origin in (dead, old)), retry_max_retries=0)
    for origin, words in (dead, "Connection Refused"), (old, "gRPC needs HTTP/2"):
        error = call(channel(lab, f"127.0.0.1:{proxy.listener_port(f'l{origin.port}')}"))
        assert (error.code(), error.details()[:7], words in error.details()) == (UNAVAILABLE, "retryd:", True)


def test_unavailable_opens_the_methods_breaker(lab):
    server = GrpcServer(lab, *[fail()] * 3)
    _, opened = through(lab, server, breaker_open_timeout="1m")
    assert ["scripted" == call(opened, "Put").details() for _ in range(4)] == [True] * 3 + [False]
    assert (len(server.calls), call(opened)) == (3, b"x")


@pytest.mark.parametrize("code, status", [(INTERNAL_ERROR, "13"), (CANCEL, "1"), (ENHANCE_YOUR_CALM, "8")])
def test_a_reset_is_the_status_that_grpc_gives_it(lab, code, status):
    origin = lab.origin(http2={"greet": lambda front, number: not front.h2.reset_stream(number, code)})
    response = lab.proxy().http2(origin).request("POST", "/t.T/Get", GRPC, b"x").response()
    assert (response["grpc-status"], response["retryd-attempts"]) == (status, "1")


def test_metadata_that_is_too_large_for_the_server_harms_no_other_call(lab):
    go = threading.Event()
    server = GrpcServer(lab, lambda _: go.wait(PATIENCE))
    opened = through(lab, server, proxy_workers=1)[1]
    pending = opened.unary_unary("/t.T/Put").future(b"x")
    eventually(lambda: server.calls)
    assert isinstance(call(opened, "Put", metadata=[("large", "x" * 40_000)]), Exception)
    go.set()
    assert pending.result(PATIENCE) == b"x"


def test_a_call_stays_http2_whatever_its_credentials_and_authority(lab):
    origin = lab.origin(http2={})
    client = lab.proxy().http2(origin)
    client.wire.host = "a%2Fb:c:d"
    assert client.request("POST", "/t.T/Get", {**GRPC, "authorization": "Negotiate a"}, b"x").response().body == b"ok"
    assert origin.requests[0]["Host"] == "a%2Fb:c:d"


@pytest.fixture(params=["clear", "clear, parent", "tls", "tls, parent", "tls, https parent"])
def way(request):
    """A lab, and a proxy whose upstream connections take that way."""
    lab = request.getfixturevalue("tls_lab" if "tls" in request.param else "lab")
    parent = lab.origin(connects, **{} if "https" in request.param else {"tls": None})
    settings = {"parent_url": parent.url} if "parent" in request.param else {"dns_hosts": "api.test=127.0.0.1"}
    return lab, lab.proxy(proxy_workers=1, tls_http2="on", **settings)


def came_by_http2(request):
    return request.wire.sock.family == socket.AF_UNIX


def test_a_call_takes_no_idle_http1_connection(way):
    lab, proxy = way
    origin = lab.origin(name="api.test")
    client = proxy.http2(origin) if origin.tls else proxy.tunnel(origin.authority)
    assert client.request().response().status == 200
    origin.http2 = {}
    if origin.tls:
        origin.tls.set_alpn_protocols(["h2", "http/1.1"])
    client = client if origin.tls else proxy.http2(origin)
    assert client.request("POST", "/t.T/Get", GRPC, b"x").response().body == b"ok"
    assert [came_by_http2(request) for request in origin.requests] == [False, True]


def test_nor_a_new_one(way):
    lab, proxy = way
    origin = lab.origin(400, name="api.test")
    response = proxy.http2(origin).request("POST", "/t.T/Get", GRPC, b"x").response()
    assert "gRPC needs HTTP/2" in response["grpc-message"]
    assert "POST" not in [request.method for request in origin.requests]


@pytest.mark.parametrize("headers", [GRPC, {**GRPC, "content-length": 0}], ids=["no length", "length"])
def test_a_call_with_no_message_ends_with_a_data_frame(way, headers):
    lab, proxy = way
    is_open = []
    origin = lab.origin(name="api.test", http2={"greet": lambda front, _: is_open.append(not front.head.stream_ended)})
    assert proxy.http2(origin).request("POST", "/t.T/Join", headers).response().body == b"ok"
    assert (is_open, origin.requests[0].body) == ([True], b"")


@pytest.mark.parametrize("host", [None, "upstream", "keep"], ids=["tunnel", "base URL", "base URL that keeps Host"])
def test_a_call_with_an_empty_authority_is_served(lab, host):
    server = GrpcServer(lab)
    proxy = lab.proxy(f"[listener base]\nlisten = 127.0.0.1:0\nupstream = http://{server.authority}\nhost = {host}"
                      if host else "")
    client = Http2Client(proxy.connect(proxy.listener_port("base")) if host else proxy.tunnel(server.authority))
    client.wire.host = ""
    response = client.request("POST", "/t.T/Get", {**GRPC, "te": "trailers"}, b"\0\0\0\0\1x").response()
    assert (response.body, dict(response.trailers)["grpc-status"]) == (b"\0\0\0\0\1x", "0")


def test_a_server_that_never_answers_the_preface_is_not_connected(lab):
    origin = lab.origin(talk=lambda wire: wire.read())
    proxy = lab.proxy(timeouts_connect="200ms", retry_max_retries=0)
    assert "Connect Timed Out" in proxy.http2(origin).request("POST", "/t.T/Get", GRPC, b"x").response()["grpc-message"]


def test_a_cancelled_call_is_cancelled_at_the_server(lab):
    ended = threading.Event()
    server = GrpcServer(lab, lambda context: context.add_callback(ended.set) and ended.wait(PATIENCE))
    pending = through(lab, server)[1].unary_unary("/t.T/Get").future(b"x")
    eventually(lambda: server.calls)
    pending.cancel()
    assert ended.wait(PATIENCE)


def test_without_intercept_grpc_a_secure_channel_is_relayed(tls_lab):
    server, proxy = GrpcServer(tls_lab, fail()), tls_lab.proxy(ROUTE)
    assert call(channel(tls_lab, server.authority, proxy.url, tls_lab.identity.certificate)).details() == "scripted"


def test_run_leads_a_secure_channel_through_itself(tls_lab):
    server = GrpcServer(tls_lab, fail())
    program = f"""import grpc
opened = grpc.secure_channel("localhost:{server.port}", grpc.ssl_channel_credentials())
print(opened.unary_unary("/t.T/Get")(b"x", timeout=20))"""
    result = tls_lab.retryd("run", "--intercept", "-c", tls_lab.scratch("a.ini", ROUTE), "--set=tls.intercept_grpc=on",
                            f"--set=tls.trust={tls_lab.identity.certificate}", "--", sys.executable, "-c", program)
    assert result.stdout == "b'x'\n", result.stderr


def test_a_restart_loses_no_repeatable_call_and_runs_no_other_twice(lab):
    servers, done = [GrpcServer(lab)], threading.Event()
    _, opened = through(lab, servers[0])

    def is_lost(result):
        """A stopping server answers some calls with CANCELLED itself. And with its own retries off, the client fails a
        call that it has begun just as a GOAWAY comes. Both happen directly too."""
        return not (isinstance(result, bytes) or result.code() == StatusCode.CANCELLED or
                    result.details() == "GOAWAY received")

    def play(number):
        if number == 0:
            eventually(lambda: len(servers[0].calls) > 100)
            servers[0].stop()
            time.sleep(0.5)
            servers.append(GrpcServer(lab, port=servers[0].port))
            try:
                return eventually(lambda: len(servers[1].calls) > 100)
            finally:
                done.set()
        method, lost = ["Get", "Put"][number % 2], 0
        while not done.wait(0.005):
            lost += is_lost(call(opened, method, method.encode() + os.urandom(8)))
        return lost == 0 or (method == "Put" and lost == 1)
    assert all(in_parallel(9, play))
    writes = [each["data"] for server in servers for each in server.calls if each["data"].startswith(b"Put")]
    assert len(writes) == len(set(writes))


def test_explain_knows_a_method(lab):
    config = lab.scratch("a.ini", ROUTE)
    safe, other = (lab.retryd("explain", "-c", config, "grpc", f"http://a.test/t.T/{name}").stdout
                   for name in ("Get", "Put"))
    assert ("grpc_codes has unavailable" in safe, "resource_exhausted" in safe) == (True, True)
    assert "grpc_codes lacks unavailable" in other
