"""The sums: one account for memory and one for descriptors, shared fairly."""
import os
import resource
import select
import socket
import threading
import time

import pytest

from lab.origin import after, answer, sequence, silence
from lab.wire import eventually


def with_descriptors(lab, count, **settings):
    return lab.proxy(popen={"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))},
                     **{"proxy_workers": 1, **settings})


def used(proxy, bound):
    return proxy.metric("retryd_bound_used", bound=bound)


def answered(wires):
    ready = select.select([wire.sock for wire in wires], [], [], 0)[0]
    return [wire for wire in wires if wire.sock in ready]


@pytest.mark.threads
def test_uploads_that_wait_go_to_disk_and_all_arrive_whole(lab):
    body, go = os.urandom(200_000), threading.Event()
    origin, proxy = lab.origin(sequence(after(go), 200)), lab.proxy(limits_memory="2MiB", proxy_workers=2)
    wires = []
    for _ in range(40):
        wires.append(proxy.towards(origin).request("PUT", body=body))
        eventually(lambda: len(origin.requests) == len(wires))
    assert (used(proxy, "memory") < 2 << 20, used(proxy, "spool") > 5_000_000) == (True, True)
    go.set()
    assert {wire.response().status for wire in wires} == {200} and {each.body for each in origin.requests} == {body}
    eventually(lambda: used(proxy, "memory") == used(proxy, "spool") == used(proxy, "requests") == 0)


@pytest.mark.parametrize("protocol", ["towards", "http2"])
@pytest.mark.translates
def test_slow_readers_stay_within_the_bound_and_turn_nobody_away(tls_lab, protocol):
    body, options = os.urandom(3 << 20), {"reads": False} if protocol == "http2" else {}
    origin, proxy = tls_lab.origin(answer(200, body)), tls_lab.proxy(limits_memory="1MiB")
    slow = [getattr(proxy, protocol)(origin).request(**options) for _ in range(20)]
    eventually(lambda: len(origin.requests) == 20)
    assert proxy.fetch(origin, "PUT", body=body).body == body
    assert used(proxy, "memory") < (1 << 20) + 20 * 65536
    assert all(each.response().body == body for each in slow)


def test_heads_that_fill_memory_are_refused_with_the_reason_and_small_requests_pass(lab):
    hung, healthy, proxy = lab.origin(silence), lab.origin(), lab.proxy(limits_memory="1MiB")
    wires = [proxy.towards(hung).request(headers={"X-Large": "x" * 60_000}) for _ in range(60)]
    refusal = eventually(lambda: answered(wires))[0].response()
    assert (refusal.status, refusal["Retry-After"], b"limits.memory" in refusal.body) == (503, "1", True)
    assert proxy.fetch(healthy).status == 200 and proxy.metric("retryd_bound_refusals_total", bound="memory")


def test_a_hung_upstream_takes_most_descriptors_but_not_all(lab):
    hung, healthy, proxy = lab.origin(silence), lab.origin(), with_descriptors(lab, 256)
    assert "the limit of 256 open files leaves room for" in proxy.log
    wires = [proxy.towards(hung).request() for _ in range(130)]
    eventually(lambda: len(hung.requests) + len(answered(wires)) == 130)
    refusal = answered(wires)[0].response()
    assert (refusal["Proxy-Status"], b"holds its share" in refusal.body) == ("retryd; error=proxy_internal_error", True)
    assert len(hung.requests) > 90 and proxy.fetch(healthy).status == 200
    assert "descriptors" in proxy.command("status").stdout.split("In use:")[1]
    assert {each["state"] for each in proxy.api("upstreams")} == {"closed"}


def test_idle_clients_make_room_oldest_first(lab):
    origin, proxy, wires = lab.origin(), with_descriptors(lab, 128), []
    for _ in range(150):
        wires.append(proxy.towards(origin))
        assert wires[-1].request().response().status == 200
    assert (wires[0].read(), wires[-1].request().response().status) == (b"", 200)
    assert proxy.metric("retryd_idle_evictions_total") > 20


def test_an_http2_client_makes_no_room_while_its_answer_is_on_its_way(lab):
    body = os.urandom(100_000)
    origin, other, proxy = lab.origin(answer(200, body)), lab.origin(), with_descriptors(lab, 128)
    client = proxy.http2(origin)
    client.wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    stream = client.request()
    eventually(lambda: proxy.metric("retryd_requests_total", outcome="ok"))
    time.sleep(0.3)  # a client is safe for its first 200 ms of idleness
    assert [proxy.towards(other).request().response().status for _ in range(150)] == [200] * 150
    assert (stream.response().body == body) is True


def test_a_crowd_at_the_admin_port_hinders_neither_the_proxy_nor_a_health_check(lab):
    origin, proxy = lab.origin(), with_descriptors(lab, 128)
    port = proxy.admin_port
    for _ in range(200):
        lab.enter_context(socket.create_connection(("127.0.0.1", port)))
    assert (proxy.fetch(origin).status, proxy.admin("/healthz").status) == (200, 200)


def test_no_upstream_is_blamed_when_descriptors_run_out(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(retry_max_retries=0, breaker_failure_threshold=1)
    wire = proxy.connect(prefix=origin.url)
    eventually(lambda: proxy.metric("retryd_client_connections") == 1)
    limits = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    assert wire.request().response()["Proxy-Status"] == "retryd; error=proxy_internal_error"
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, limits)
    assert proxy.fetch(origin).verdict == (200, 1, None)


def test_time_that_retryd_has_lost_times_no_upstream_out(lab):
    go = threading.Event()
    origin, proxy = lab.origin(sequence(after(go), 200)), lab.proxy(timeouts_response="2s", retry_max_retries=0)
    wire = proxy.towards(origin).request()
    eventually(lambda: origin.requests)
    with proxy.paused():
        time.sleep(2.2)
    eventually(lambda: proxy.metric("retryd_lost_seconds_total") > 2)
    go.set()
    assert wire.response().status == 200


def test_an_open_breaker_outlasts_a_flood_of_other_hosts(lab):
    sick, healthy = lab.origin(503), lab.origin()
    proxy = lab.proxy(limits_max_upstreams=5, breaker_failure_threshold=1, breaker_open_timeout="1h")
    proxy.fetch(sick, "POST")
    wire = proxy.connect()
    assert {wire.request(path=f"http://h{n}.localhost:{healthy.port}/").response().status for n in range(20)} == {200}
    assert proxy.fetch(sick).verdict == (503, 0, "breaker_open")
