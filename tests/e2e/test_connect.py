"""When a CONNECT is dialled, and what a tunnel tells the breaker."""
import socket
import time

import pytest

from lab.origin import answer, close, raw, sequence, silence
from lab.wire import chunk, eventually


def state(proxy):
    return proxy.api("upstreams")[0]["state"]


def half_open(lab, origin):
    proxy = lab.proxy(retry_max_retries=0, breaker_failure_threshold=1, breaker_open_timeout="1ms")
    proxy.fetch(origin)
    eventually(lambda: state(proxy) == "half_open")
    origin.start()
    return proxy


@pytest.mark.parametrize("client_says, server_says, after", [("", "hi", "closed"), ("\0hi", "", "closed"),
                                                             ("", "", "half_open")])
def test_a_relayed_tunnel_is_a_success_only_if_something_is_said(lab, client_says, server_says, after):
    origin = lab.origin(down=True, talk=lambda wire: wire.send(server_says).read(len(client_says)))
    proxy = half_open(lab, origin)
    assert proxy.tunnel(origin.authority).send(client_says).read() == server_says.encode()
    assert state(proxy) == after


def test_a_silent_tunnel_leaves_the_probe_to_others(lab):
    origin = lab.origin(down=True)
    proxy = half_open(lab, origin)
    proxy.tunnel(origin.authority)
    assert (state(proxy), proxy.fetch(origin).status) == ("half_open", 200)


@pytest.mark.named
def test_a_client_that_leaves_while_its_dial_fails_gave_up_waiting(tls_lab):
    proxy = tls_lab.stock_proxy()
    wire = proxy.tunnel(tls_lab.origin(down=True).authority)
    eventually(lambda: any(row["retries"] for row in proxy.api("upstreams")))
    wire.close()
    eventually(lambda: proxy.api("requests"))
    assert [record["outcome"] for record in proxy.api("requests")] == ["cancelled"]


def test_the_dial_of_a_parsed_tunnel_is_no_success(lab):
    origin = lab.origin(503)
    proxy = lab.proxy(retry_max_retries=0, breaker_failure_threshold=3, breaker_open_timeout="1m")
    assert [proxy.tunnel(origin.authority).request().response().verdict[1] for _ in range(3)] == [1] * 3
    assert proxy.fetch(origin).verdict == (503, 0, "breaker_open")


@pytest.mark.both_ways
def test_responses_that_are_cut_after_commit_open_the_breaker_and_keep_it_open(lab):
    origin = lab.origin(sequence(raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", chunk(b"a")), close))
    proxy = lab.proxy(breaker_failure_threshold=3, breaker_open_timeout="1ms..1m")
    assert [proxy.fetch(origin).whole for _ in range(3)] == [False] * 3
    eventually(lambda: proxy.fetch(origin) and proxy.metric("retryd_breaker_transitions_total", to="open") >= 3)
    assert proxy.metric("retryd_breaker_transitions_total", to="closed") == 0


@pytest.mark.parametrize("target", ["api.test", "127.0.0.1"])
@pytest.mark.parametrize("pause", [0, 0.3])
def test_a_fallback_serves_an_intercepted_host_that_is_down(tls_lab, target, pause):
    down, standby = tls_lab.origin(down=True), tls_lab.origin(answer(200, b"standby"))
    proxy = tls_lab.stock_proxy(f"[route v1]\nmatch = api.test/v1/*\nfallback = {standby.url}",
                                tls_intercept="api.test")
    wire = proxy.tunnel(f"{target}:{down.port}")
    time.sleep(pause)
    assert wire.start_tls(tls_lab.ca_file, "api.test").request(path="/v1/a").response().body == b"standby"
    assert proxy.api("status")["totals"]["gave_up_waiting"] == 0


def test_a_fault_answers_for_an_intercepted_host_that_does_not_exist(tls_lab):
    tls_lab.dns.records["none.test"] = 3
    proxy = tls_lab.proxy("[fault stub]\naction = status 418", rig_enabled="on")
    assert proxy.tunnel("none.test:443").start_tls(tls_lab.ca_file, "none.test").request().response().status == 418


def test_a_host_that_may_be_intercepted_is_dialled_for_other_protocols(tls_lab):
    greeter = tls_lab.origin(tls=None, talk=lambda wire: wire.send("hi").send(wire.read(2)))
    echo, proxy = tls_lab.origin(tls=None, talk=lambda wire: wire.send(wire.read())), tls_lab.proxy()
    wire = proxy.tunnel(greeter.authority)
    assert (wire.read(2), wire.send("yo").read(2)) == (b"hi", b"yo")
    wire = proxy.tunnel(echo.authority).send("\0all")
    wire.sock.shutdown(socket.SHUT_WR)
    assert wire.read() == b"\0all"


@pytest.mark.parametrize("says", ["", "\0other"])
@pytest.mark.named
def test_if_that_dial_fails_the_tunnel_is_reset_and_the_record_says_why(tls_lab, says):
    proxy = tls_lab.proxy(timeouts_total="2s")
    with pytest.raises(ConnectionResetError):
        proxy.tunnel(tls_lab.origin(down=True).authority).send(says).read()
    [record] = proxy.api("requests")
    assert (record["outcome"], record["reason"], record["attempt_count"] > 1) == ("failed", "deadline", True)


@pytest.mark.parametrize("host", ["127.0.0.9", "alias.test"])
def test_a_denied_address_that_is_known_gets_403_at_once(tls_lab, host):
    proxy = tls_lab.proxy(proxy_deny_targets="127.0.0.9/32", dns_hosts="alias.test=127.0.0.9")
    assert proxy.connect().send(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n").response().status == 403


def test_a_host_that_cannot_be_intercepted_still_fails_at_connect(tls_lab):
    down, proxy = tls_lab.origin(down=True), tls_lab.proxy(tls_intercept="api.test", retry_max_retries=0)
    assert proxy.connect().send(f"CONNECT two.test:{down.port} HTTP/1.1\r\n\r\n").response().status == 502


def test_interim_responses_wait_for_a_client_that_does_not_read(lab):
    hint, sent = "HTTP/1.1 103 Early Hints\r\nLink: " + "x" * 60_000 + "\r\n\r\n", []

    def flood(request):
        request.wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        for _ in range(99):
            sent.append(request.wire.send(hint))
    origin = lab.origin(sequence(flood, 200, silence))
    wire = lab.proxy().towards(origin).request()

    def has_stalled():
        before = len(sent)
        time.sleep(0.3)
        return 0 < before == len(sent)
    eventually(has_stalled)
    assert len(sent) < 99
    assert len(wire.response().interim) == 99
