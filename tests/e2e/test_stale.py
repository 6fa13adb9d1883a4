"""retry.stale."""
import os
import threading
import time

import pytest

from lab.origin import after, answer, close, raw, reset, sequence, silence
from lab.preload import ShiftedClock
from lab.wire import eventually


def keeper(lab, ini="", **settings):
    return lab.proxy(ini, **{"retry_stale": "1m", "retry_max_retries": 1, "breaker_enabled": "off", **settings})


@pytest.mark.both_ways
@pytest.mark.threads
def test_the_last_good_answer_serves_in_an_outage(lab):
    body, proxy = os.urandom(300_000), keeper(lab)
    origin = lab.origin(200, answer(200, body, {"Set-Cookie": "a=1", "Age": 5, "X-Kept": "yes"}))
    for count, headers in (1, {}), (2, {"traceparent": "1"}):
        proxy.fetch(origin, headers=headers)
        proxy.records(count)  # another worker could be asked before this one has kept it
    for failure in 500, 503, reset, sequence(raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"), close):
        origin.rescript(failure)
        stale = proxy.fetch(origin, headers={"X-Request-Id": "2"})
        assert (stale.body == body, stale["Retryd-Stale"], stale["X-Kept"], stale["Set-Cookie"]) == (
            True, "on", "yes", None)
        assert int(stale["Age"]) >= 5
    assert [(each["outcome"], each.get("stale")) for each in proxy.records(6)[2:]] == [("recovered", True)] * 4


def test_an_open_breaker_is_an_outage_and_a_429_is_not(lab):
    origin, proxy = lab.origin(200, 429), keeper(lab, breaker_enabled="on")
    assert [proxy.fetch(origin).status for _ in range(2)] == [200, 429]
    proxy.api(f"upstreams/{origin.authority}/breaker", "PUT", {"mode": "open"})
    assert proxy.fetch(origin).verdict == (200, 0, "breaker_open")


def test_nobody_gets_anothers_answer(lab):
    origin, proxy = lab.origin(200, 200, 200, 503), keeper(lab, "[listener other]\nlisten = 127.0.0.1:0")

    def tunnel_of(user):
        wire = proxy.connect(host=origin.authority)
        wire.send(f"CONNECT {origin.authority} HTTP/1.1\r\nProxy-Authorization: Basic {user}\r\n\r\n").head()
        return wire
    alice, bob = "YWxpY2U6", "Ym9iOg=="
    mine = {"X-Tenant": "a"}
    logged_in = proxy.towards(origin)
    proxy.fetch(origin, headers=mine), tunnel_of(alice).request().response()
    logged_in.request(path="/login", headers={"Authorization": "NTLM a"}).response()
    others = [proxy.towards(origin).request(headers={"X-Tenant": "b"}), proxy.towards(origin).request(),
              proxy.towards(origin).request(path="/?a", headers=mine), tunnel_of(bob).request(),
              proxy.connect(proxy.listener_port("other"), prefix=origin.url, host=origin.authority).request(
                  headers=mine),
              logged_in.request(headers=mine)]
    assert {wire.response().status for wire in others} == {503}
    assert (proxy.fetch(origin, headers=mine).status, tunnel_of(alice).request().response().status) == (200, 200)


def test_what_is_not_kept_or_is_evicted(lab):
    proxy = keeper(lab, limits_stale_total="64KiB")
    forbidden = [answer(headers={"Cache-Control": f"public, {word}"})
                 for word in ("no-store", 'No-Cache="a"', "must-revalidate", "proxy-revalidate", "s-maxage=5")]
    too_large = answer(200, bytes(20_000))
    for method, path, second in [*(("GET", "/", each) for each in (*forbidden, 401, 403, 404, too_large)),
                                 ("DELETE", "/?force", 200), ("POST", "/", reset)]:
        origin = lab.origin(200, second, 503)
        proxy.fetch(origin), proxy.fetch(origin, method, path)
        assert proxy.fetch(origin).status == 503


def test_an_answer_that_a_write_has_overtaken_is_not_kept(lab):
    go, proxy = threading.Event(), keeper(lab)
    origin = lab.origin(sequence(after(go), 200), 200, 503)
    slow = proxy.towards(origin).request()
    eventually(lambda: origin.requests)
    proxy.fetch(origin, "PUT")
    go.set()
    assert (slow.response().status, proxy.fetch(origin).status) == (200, 503)


def test_the_oldest_make_room_and_none_outlives_its_time(lab):
    clock, origin = ShiftedClock(lab, time.CLOCK_REALTIME), lab.origin(answer(200, bytes(10_000)))
    proxy = keeper(lab, limits_stale_total="64KiB", env=clock.env)
    assert {proxy.fetch(origin, path=f"/{number}").status for number in range(9)} == {200}
    origin.rescript(503)
    assert [proxy.fetch(origin, path=path).status for path in ("/0", "/8")] == [503, 200]
    assert proxy.metric("retryd_bound_used", bound="stale") <= 65536
    clock.move(61)
    assert proxy.fetch(origin, path="/8").status == 503


@pytest.mark.parametrize("spelling, status", [("/%7Ea", 503), ("/b", 200)])
def test_a_write_evicts_however_it_spells_the_path_and_though_its_client_leaves(lab, spelling, status):
    origin, proxy = lab.origin(silence, 200, 503), lab.proxy(retry_stale="1h", retry_max_retries=0)
    writer = proxy.towards(origin).request("PUT", spelling, body=b"new")
    eventually(lambda: origin.requests)
    proxy.fetch(origin, path="/~a", headers={"baggage": "sentry-trace_id=1"})
    writer.reset()
    proxy.records(2)
    assert proxy.fetch(origin, path="/~a", headers={"baggage": "sentry-trace_id=2"}).status == status


def test_a_refusal_evicts_though_it_was_retried(lab):
    origin = lab.origin(200, answer(401, b"", {"x-should-retry": "true"}), 503)
    proxy = lab.proxy(retry_stale="1h", retry_max_retries=1)
    assert [proxy.fetch(origin).status for _ in range(3)] == [200, 503, 503]
