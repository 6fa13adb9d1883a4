"""When something runs out, the refusal is quick and clear, others carry on, and it mends itself."""
import contextlib
import itertools
import resource
import socket
import ssl
import threading
import time

import pytest

from lab.lab import in_parallel
from lab.names import SILENT
from lab.origin import after, sequence
from lab.preload import ShiftedClock
from lab.wire import chunk, eventually

# The sanitizer would otherwise keep freed memory back, and it would look like growth.
LEAN = {"ASAN_OPTIONS": "quarantine_size_mb=1"}
CHUNKED = "Transfer-Encoding: chunked\r\n\r\n"


@contextlib.contextmanager
def grows_by_less_than(proxy, mib):
    before = proxy.memory_kib("VmHWM")
    yield
    assert proxy.memory_kib("VmHWM") - before < mib * 1024


def limit_descriptors(proxy, count):
    hard = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (count or hard, hard))


@pytest.mark.both_ways
def test_out_of_descriptors_open_connections_go_on_and_new_clients_wait(lab):
    known, other, proxy = lab.origin(), lab.origin(), lab.proxy()
    wire, newcomer = proxy.towards(known), proxy.connect(prefix=other.url, host=other.authority)
    assert wire.request().response().status == 200
    eventually(lambda: proxy.metric("retryd_client_connections") == 2)
    limit_descriptors(proxy, 3)
    waiting = proxy.connect(prefix=known.url)
    refusal = newcomer.request().response()
    assert (refusal.status, b"run out of file descriptors" in refusal.body) == (503, True)
    assert wire.request().response().verdict == (200, 1, None)
    eventually(lambda: "cannot take a new client: Too many open files" in proxy.log)
    limit_descriptors(proxy, None)
    assert [waiting.request().response().status, newcomer.request().response().status] == [200, 200]
    assert proxy.log.count("cannot take a new client") == 1


def test_a_crowd_past_max_connections_is_told_so_and_holds_nothing(lab):
    origin, proxy = lab.origin(), lab.proxy(limits_max_connections=4, proxy_workers=2)
    inside = [proxy.towards(origin) for _ in range(4)]
    descriptors = len(proxy.descriptors())
    assert {proxy.connect().response().start for _ in range(300)} == {"HTTP/1.1 503 Too Many Connections"}
    assert len(proxy.descriptors()) < descriptors + 40
    assert {wire.request().response().status for wire in inside} == {200}
    inside[0].close()
    eventually(lambda: proxy.fetch(origin).status == 200)


@pytest.mark.threads
def test_a_full_spool_costs_only_the_replay_and_empties_again(lab):
    body, go = bytes(3 << 20), threading.Event()
    hog, flaky = lab.origin(sequence(after(go), 200)), lab.origin(503, 503, 200)
    proxy = lab.proxy(limits_spool_total="4MiB", proxy_workers=2)
    holder = proxy.towards(hog).request("PUT", body=body)
    eventually(lambda: hog.requests)
    assert proxy.fetch(flaky, "PUT", body=body).verdict == (503, 1, "body_too_large")
    go.set()
    assert holder.response().status == 200
    eventually(lambda: proxy.metric("retryd_spool_bytes") == 0)
    assert proxy.fetch(flaky, "PUT", body=body).verdict == (200, 2, None)


def test_more_hosts_than_max_upstreams_are_all_served_from_a_table_that_stays_small(lab):
    origin, proxy = lab.origin(), lab.proxy(limits_max_upstreams=20, log_access="off", env=LEAN)
    wire = proxy.connect()
    with grows_by_less_than(proxy, 30):
        assert {wire.request(path=f"http://h{number}.localhost:{origin.port}/").response().status
                for number in range(300)} == {200}
    assert proxy.metric("retryd_upstreams") == 20


def test_a_silent_name_server_fails_only_those_who_need_it_until_it_speaks_again(lab):
    origin, proxy = lab.origin(), lab.proxy(timeouts_connect="300ms", retry_max_retries=0)
    lab.dns.records.update({f"n{number}.test": SILENT for number in range(200)})
    waiting = [proxy.connect().request(path=f"http://n{number}.test:{origin.port}/") for number in range(200)]
    assert proxy.fetch(origin).status == 200
    assert {wire.response().start for wire in waiting} == {"HTTP/1.1 504 DNS Lookup Timed Out"}
    lab.dns.records.clear()
    assert waiting[0].request(path=f"http://n0.test:{origin.port}/").response().status == 200


def test_thousands_of_slow_clients_cost_little_and_are_sent_away(lab):
    count, (_, hard) = 2000, resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    origin, proxy = lab.origin(), lab.proxy(timeouts_client_header="2s", log_access="off", env=LEAN)
    with grows_by_less_than(proxy, 40):
        slow = [proxy.connect().send("GET http://slow.test/ HTTP/1.1\r\nHo") for _ in range(count)]
        assert proxy.fetch(origin).status == 200
        assert {wire.response().status for wire in slow} == {408}
    for wire in slow:
        wire.close()
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)


def pour(wire, start, piece):
    """Sends `piece` until the peer hangs up, which must be well before 64 MiB."""
    with pytest.raises(OSError) as ending:
        wire.send(start)
        for _ in range(1024):
            wire.send(piece * (65536 // len(piece) + 1))
    assert not isinstance(ending.value, socket.timeout)


ENDLESS_BODIES = {
    "trailers": (chunk(b"a") + b"0\r\n", "X-More: yes\r\n"), "one trailer": ("0\r\nX-More: ", "yes"),
    "extensions": ("", f"1;{'e' * 4000}\r\na\r\n"), "one extension": ("1;", "e"), "zeros": ("", "0"),
}


@pytest.mark.both_ways
@pytest.mark.parametrize("kind", ["interim", *ENDLESS_BODIES])
def test_an_answer_without_end_is_refused_or_visibly_cut(lab, kind):
    start, piece = ENDLESS_BODIES.get(kind, (None, "HTTP/1.1 103 Early Hints\r\n\r\n"))
    stopped = threading.Event()

    def babble(request):
        if start is not None:
            request.wire.send("HTTP/1.1 200 OK\r\n", CHUNKED)
        pour(request.wire, start or "", piece)
        stopped.set()
    origin, proxy = lab.origin(babble, 200), lab.proxy(env=LEAN)
    with grows_by_less_than(proxy, 30):
        response = proxy.fetch(origin)
    assert (response.status == 502 or not response.whole) and stopped.wait(20)
    assert proxy.records()[0]["detail"] and proxy.fetch(origin).status == 200


@pytest.mark.parametrize("kind", ENDLESS_BODIES)
def test_a_request_without_end_gets_400(lab, kind):
    start, piece = ENDLESS_BODIES[kind]
    origin, proxy = lab.origin(), lab.proxy()
    wire = proxy.towards(origin)
    wire.send(wire.head_bytes("PUT", "/", None), CHUNKED, start, piece * (300_000 // len(piece)))
    assert wire.response().status == 400 and not any(request.whole for request in origin.requests)


@pytest.mark.named
@pytest.mark.long
def test_a_flood_of_names_to_intercept_overruns_only_the_cache(tls_lab):
    lab, numbers, context = tls_lab, itertools.count(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    origin, proxy = lab.origin(), lab.proxy(log_access="off", env=LEAN)
    sink = lab.origin(down=True)

    def greet(_):
        for _ in range(260):
            hello = ssl.MemoryBIO()
            with contextlib.suppress(ssl.SSLWantReadError):
                context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname=f"n{next(numbers)}.test").do_handshake()
            with contextlib.closing(proxy.tunnel(sink.authority)) as wire:
                assert wire.send(hello.read()).read(2) == b"\x16\x03"
    with grows_by_less_than(proxy, 100):
        in_parallel(4, greet)
    assert proxy.fetch(origin).status == 200


@pytest.mark.parametrize("days", [400, -400])
def test_a_jump_of_the_wall_clock_moves_no_timer(lab, days):
    clock = ShiftedClock(lab, time.CLOCK_REALTIME)
    origin, dead = lab.origin(429, 200), lab.origin(503)
    proxy = lab.proxy(retry_base_delay="400ms", breaker_failure_threshold=1, breaker_open_timeout="1h", env=clock.env)
    proxy.fetch(dead, "POST")
    wire = proxy.towards(origin).request()
    eventually(lambda: origin.requests)
    clock.move(days * 86400)
    assert wire.response().verdict == (200, 2, None) and origin.gaps()[0] > 0.39
    assert proxy.fetch(dead).verdict == (503, 0, "breaker_open")
    before, during, later = proxy.records(3)
    assert before["time"][:4] != later["time"][:4] and 400 <= during["duration_ms"] < 20_000
