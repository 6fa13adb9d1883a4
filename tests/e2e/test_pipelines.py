"""Writes that a client sends ahead of their turn, and then leaves."""
import os
import socket
import sys
import threading
import time

import pytest
from hyperframe import frame as frames

from lab.origin import after, answer, close, raw, reset, sequence, silence
from lab.wire import PATIENCE, eventually

LEAVINGS = {"close": lambda wire: wire.close(), "reset": lambda wire: wire.reset()}


def pipeline(wire, methods, body=b"tea"):
    def request(number, method):
        content = b"" if method == "GET" else body
        return wire.head_bytes(method, f"/{number}", {"Content-Length": len(content)}) + b"\r\n" + content
    return wire.send(*(request(*each) for each in enumerate(methods)))


def paths(origin):
    return [request.target for request in origin.requests]


def in_turn(count):
    return [f"/{number}" for number in range(count)]


def run_pipeline(lab, origin, then="", *options):
    return lab.retryd("run", *options, "--", sys.executable, "-c", f"""import os, socket
with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2]))) as sock:
    request = b"POST {origin.url}/%d HTTP/1.1\\r\\nHost: shop.test\\r\\nContent-Length: 0\\r\\n\\r\\n"
    sock.sendall(b"".join(request % number for number in range(4)))
    {then}""")


@pytest.mark.linux
@pytest.mark.both_ways
@pytest.mark.parametrize("leave", LEAVINGS)
@pytest.mark.parametrize("count, size", [(60, 300), (8, 100_000)])
def test_each_arrives_once_and_is_on_record(lab, leave, count, size):
    has_left = threading.Event()
    origin, proxy = lab.origin(sequence(after(has_left), 200)), lab.proxy()
    wire = pipeline(proxy.towards(origin), ["POST"] * count, bytes(size))
    eventually(lambda: origin.requests and wire.has_sent_all())
    LEAVINGS[leave](wire)
    has_left.set()
    assert len(proxy.records(count)) == count
    eventually(lambda: [(each.target, len(each.body)) for each in origin.requests] == [
        (path, size) for path in in_turn(count)])


@pytest.mark.linux
@pytest.mark.both_ways
@pytest.mark.parametrize("leave", LEAVINGS)
@pytest.mark.parametrize("memory", ["64MiB", "1MiB"])
def test_what_memory_does_not_hold_waits_on_disk(lab, leave, memory):
    has_left, body = threading.Event(), os.urandom(1_000_003)
    origin, proxy = lab.origin(sequence(after(has_left), 200)), lab.proxy(limits_memory=memory)
    wire = pipeline(proxy.towards(origin), ["POST"] * 20, body)
    eventually(wire.has_sent_all)
    assert proxy.metric("retryd_bound_used", bound="memory") < 12 << 20
    LEAVINGS[leave](wire)
    has_left.set()
    assert len(proxy.records(20)) == 20
    eventually(lambda: [(each.target, each.body == body) for each in origin.requests] == [
        (path, True) for path in in_turn(20)])
    eventually(lambda: proxy.metric("retryd_bound_used", bound="spool") == 0)


def test_without_a_disk_a_long_pipeline_is_held_back_and_arrives_whole(lab):
    body = os.urandom(1_000_003)
    origin, proxy = lab.origin(sequence(after(0.5), 200), 200), lab.proxy(limits_spool_total="0")
    wire = pipeline(proxy.towards(origin), ["POST"] * 20, body)
    assert [wire.response().status for _ in range(20)] == [200] * 20
    assert [(each.target, each.body == body) for each in origin.requests] == [(path, True) for path in in_turn(20)]


def test_a_tunnel_behind_a_long_pipeline_gets_its_bytes_in_order(lab):
    heard, data = [], os.urandom(6 << 20)
    origin, far = lab.origin(sequence(after(0.5), 200), 200), lab.origin(talk=lambda wire: heard.append(wire.read()))
    wire = pipeline(lab.proxy(proxy_half_close="wait").towards(origin), ["POST"] * 6, bytes(1 << 20))
    wire.send(f"CONNECT {far.authority} HTTP/1.1\r\n\r\n", b"\0", data).sock.shutdown(socket.SHUT_WR)
    assert eventually(lambda: heard) == [b"\0" + data]


@pytest.mark.linux
def test_a_reset_is_noticed_though_nothing_more_is_being_read(lab):
    origin, proxy = lab.origin(sequence(after(2), 200), 200), lab.proxy(limits_memory="1MiB")
    wire = pipeline(proxy.towards(origin), ["POST"] * 80, bytes(1000))
    eventually(lambda: origin.requests and wire.has_sent_all())
    wire.reset()
    eventually(lambda: paths(origin) == in_turn(80))


@pytest.mark.both_ways
@pytest.mark.parametrize("leave", LEAVINGS)
def test_the_reads_among_them_are_not_waited_for(lab, leave):
    origin, proxy = lab.origin(lambda request: (silence if request.method == "GET" else answer())(request)), lab.proxy()
    wire = pipeline(proxy.towards(origin), ["GET", "POST", "GET", "GET", "DELETE", "GET"])
    eventually(lambda: origin.requests)
    LEAVINGS[leave](wire)
    eventually(lambda: paths(origin) == ["/0", "/1", "/4"])


def test_the_body_of_a_read_is_not_taken_for_a_write(lab):
    origin, proxy = lab.origin(sequence(after(0.7), 200), 200), lab.proxy()
    wire = proxy.towards(origin)
    inner = wire.head_bytes("POST", "/inner", {"Content-Length": 0}) + b"\r\n"
    wire.request("POST", "/0", body=b"").request("GET", "/read", body=inner).request("POST", "/1", body=b"").close()
    eventually(lambda: "/1" in paths(origin))
    assert [each.target for each in origin.requests if each.method == "POST"] == in_turn(2)


@pytest.mark.parametrize("leave", LEAVINGS)
def test_a_write_waits_for_the_answer_to_the_one_before(lab, leave):
    seen_meanwhile = []

    def look(_):
        seen_meanwhile.append(len(origin.requests))
    origin, proxy = lab.origin(sequence(after(1.2), look, 200)), lab.proxy()
    LEAVINGS[leave](pipeline(proxy.towards(origin), ["POST"] * 3))
    eventually(lambda: len(seen_meanwhile) == 3)
    assert seen_meanwhile == [1, 2, 3]


def test_it_does_not_wait_for_a_body_that_nobody_reads(lab):
    endless = sequence(after(0.1), raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"), silence)
    origin, proxy = lab.origin(endless), lab.proxy()
    pipeline(proxy.towards(origin), ["POST"] * 3).close()
    eventually(lambda: paths(origin) == in_turn(3))


def test_with_half_close_set_to_wait_the_client_gets_every_answer(lab):
    origin = lab.origin(sequence(after(0.7), 201), reset, 203)
    wire = pipeline(lab.proxy(proxy_half_close="wait").towards(origin), ["GET", "POST", "POST"])
    wire.sock.shutdown(socket.SHUT_WR)
    assert [wire.response().status for _ in range(3)] == [201, 502, 203]


@pytest.mark.parametrize("first", ["GET", "POST"])
def test_a_client_that_gives_up_on_a_server_that_is_down_has_sent_it_nothing(lab, first):
    origin, proxy = lab.origin(down=True), lab.stock_proxy()
    wire = pipeline(proxy.towards(origin), [first, "POST", "POST"])
    eventually(lambda: proxy.metric("retryd_attempts_total"))
    time.sleep(0.2)
    wire.close()
    assert [record["outcome"] for record in proxy.records(2)] == ["cancelled", "rejected"]
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)


def test_nor_does_a_failure_let_the_rest_go_on(lab):
    has_left = threading.Event()
    origin, proxy = lab.origin(sequence(after(has_left), reset), 200), lab.proxy()
    pipeline(proxy.towards(origin), ["POST"] * 2).close()
    has_left.set()
    assert proxy.records(2)[1]["outcome"] == "rejected" and paths(origin) == ["/0"]


def test_a_write_that_the_server_has_refused_is_not_retried_and_the_next_goes_on(lab):
    origin, proxy = lab.origin(sequence(after(0.3), 503), 200), lab.proxy(retry_base_delay="5s")
    pipeline(proxy.towards(origin), ["PUT"] * 2).close()
    eventually(lambda: paths(origin) == in_turn(2))


def test_a_retry_that_is_under_way_is_not_overtaken(lab):
    applied = []

    def apply(request):
        applied.append(request.target)
    origin = lab.origin(503, sequence(after(1), apply, 200), sequence(apply, 200))
    wire = pipeline(lab.proxy().towards(origin), ["PUT"] * 2)
    eventually(lambda: len(origin.requests) > 1)
    wire.close()
    assert eventually(lambda: applied[1:]) and applied == in_turn(2)


def test_a_read_that_has_met_a_dead_connection_costs_no_write(lab):
    origin, proxy = lab.origin(200, close, silence, 200), lab.proxy()
    proxy.fetch(origin, path="/warm")
    wire = pipeline(proxy.towards(origin), ["GET", "POST"])
    eventually(lambda: len(origin.requests) == 3)
    wire.close()
    eventually(lambda: paths(origin) == ["/warm", "/0", "/0", "/1"])


@pytest.mark.parametrize("tail", ["\n", "GET http://a.test/ HTTP/1.1\r\nConnection: close\r\n\r\n", "POST http"],
                         ids=["a line feed", "a last read", "half a head"])
def test_what_is_no_write_keeps_no_request_going(lab, tail):
    origin, proxy = lab.origin(silence), lab.proxy()
    pipeline(proxy.towards(origin), ["POST"]).send(tail).close()
    assert [record["outcome"] for record in proxy.records()] == ["cancelled"]


def test_pipelines_together_leave_memory_to_others(lab):
    origin, proxy = lab.origin(silence), lab.proxy(limits_memory="16MiB")
    for _ in range(12):
        wire = proxy.towards(origin).request()
        wire.request("PUT", body=bytes(12 << 20))
    assert 2 << 20 < proxy.metric("retryd_bound_used", bound="memory") < 8 << 20


def test_a_pipeline_that_never_ends_is_held_back(lab):
    proxy = lab.proxy()
    wire = proxy.towards(lab.origin(silence)).request()
    wire.sock.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(150):
            wire.request("PUT", body=bytes(1 << 20))
    assert proxy.metric("retryd_bound_used", bound="spool") < 65 << 20


def test_reads_alone_are_cancelled(lab):
    origin, proxy = lab.origin(silence), lab.proxy()
    wire = pipeline(proxy.towards(origin), ["GET"] * 3).send("\r\n")
    eventually(lambda: origin.requests)
    wire.close()
    assert [record["outcome"] for record in proxy.records()] == ["cancelled"] and paths(origin) == ["/0"]


def test_the_wait_has_a_limit_and_says_what_it_cost(lab):
    origin, proxy = lab.origin(silence), lab.proxy("[timeouts]\nidle = 1s")
    pipeline(proxy.towards(origin), ["POST"] * 2).close()
    assert "pipelined behind" in proxy.records(2)[1]["detail"] and paths(origin) == ["/0"]


@pytest.mark.parametrize("first", [answer(headers={"Connection": "close"}), reset], ids=["closes", "fails"])
def test_none_is_sent_behind_the_end_of_the_connection_and_the_summary_says_so(lab, first):
    origin = lab.origin(first, 200)
    result = run_pipeline(lab, origin, "while sock.recv(999): pass")
    assert paths(origin) == ["/0"] and "/1, it was pipelined behind" in result.stderr


def test_a_client_that_has_half_closed_gets_no_answer_out_of_turn(lab):
    origin, proxy = lab.origin(silence, 200), lab.proxy()
    wire = pipeline(proxy.towards(origin), ["GET", "POST", "POST"])
    eventually(lambda: origin.requests)
    wire.sock.shutdown(socket.SHUT_WR)
    assert wire.read() == b""
    eventually(lambda: paths(origin) == in_turn(3))


def test_a_daemon_that_is_told_to_stop_sends_them_first(lab):
    origin, proxy = lab.origin(sequence(after(0.3), 200)), lab.proxy(proxy_drain_timeout="1m")
    pipeline(proxy.towards(origin), ["POST"] * 4).close()
    eventually(lambda: origin.requests)
    proxy.stop()
    eventually(lambda: paths(origin) == in_turn(4))


def test_and_says_so_if_it_drops_those_of_a_client_that_stays(lab):
    origin, proxy = lab.origin(sequence(after(1), 200)), lab.proxy(proxy_drain_timeout="1m")
    wire = pipeline(proxy.towards(origin), ["POST"] * 2)
    eventually(lambda: origin.requests)
    proxy.process.terminate()
    assert wire.response()["Connection"] == "close" and proxy.records(2)[1]["outcome"] == "rejected"
    wire.close()
    proxy.process.wait(PATIENCE)


@pytest.mark.parametrize("first", [200, 503])
def test_run_waits_for_them(lab, first):
    origin = lab.origin(first, sequence(after(0.7), 200))
    result = run_pipeline(lab, origin)
    assert sorted(set(paths(origin))) == in_turn(4) and "4 requests" in result.stderr and "cut" not in result.stderr


def test_even_if_one_answer_takes_longer_than_drain_timeout(lab):
    origin = lab.origin(sequence(after(2.5), 200), 200)
    result = run_pipeline(lab, origin, "", "--set=proxy.drain_timeout=1s")
    assert paths(origin) == in_turn(4) and "cut" not in result.stderr and "still delivering" in result.stderr


def test_but_not_at_all_if_that_is_zero(lab):
    origin = lab.origin(silence)
    result = run_pipeline(lab, origin, "", "--set=proxy.drain_timeout=0")
    assert "cut 1 connection" in result.stderr and "still delivering" not in result.stderr


@pytest.mark.linux
def test_streams_that_stand_behind_a_failed_write_arrive_too(lab):
    origin, proxy = lab.origin(http2={}), lab.proxy()
    client = proxy.http2(origin)
    client.request().response()
    with proxy.paused():
        client.send(frames.SettingsFrame(0))  # which the proxy will fail to acknowledge
        for number in range(20):
            client.request("POST", f"/{number}", body=bytes(2000))
        eventually(client.wire.has_sent_all)
        client.wire.reset()
    eventually(lambda: sorted(paths(origin)) == sorted(["/", *in_turn(20)]))
