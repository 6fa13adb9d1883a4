"""A retry goes to another replica: another address, or another connection."""
import contextlib
import socket
import subprocess
import time

import pytest

from lab.origin import answer, close, sequence
from lab.proxy import ROOT

HOSTS = "api.test=127.0.0.2, api.test=127.0.0.3, api.test=127.0.0.4"


def replicas(lab, *statuses):
    first = lab.origin(statuses[0], name="api.test", ip="127.0.0.2")
    return [first, *(lab.origin(status, ip=f"127.0.0.{number}", port=first.port)
                     for number, status in enumerate(statuses[1:], 3))]


@pytest.mark.both_ways
@pytest.mark.parametrize("status", [429, 503])
def test_each_retry_goes_to_another_address(lab, status):
    origins = replicas(lab, status, status, 200)
    assert lab.proxy(dns_hosts=HOSTS).fetch(origins[0]).verdict == (200, 3, None)
    assert [len(origin.requests) for origin in origins] == [1, 1, 1]


def test_later_requests_keep_away_from_an_address_that_has_failed(lab):
    origins = replicas(lab, 503, 200)
    wire = lab.proxy(dns_hosts=HOSTS).towards(origins[0])
    assert [wire.request("POST").response().status for _ in range(10)] == [503] + [200] * 9
    assert origins[1].connections == 1


@pytest.mark.both_ways
def test_the_only_address_that_works_keeps_its_connection(lab):
    [origin] = replicas(lab, 429)
    assert lab.proxy(dns_hosts=HOSTS, retry_max_retries=9, retry_max_delay="10ms").fetch(origin).verdict[1] == 10
    assert origin.connections <= 3


@pytest.mark.both_ways
def test_a_silent_address_costs_only_a_head_start(lab):
    origin = lab.origin(name="api.test", ip="127.0.0.3")
    silent = lab.enter_context(socket.create_server(("127.0.0.2", origin.port), backlog=0))
    lab.enter_context(socket.create_connection(silent.getsockname()))  # which fills its backlog
    proxy = lab.proxy(dns_hosts=HOSTS, timeouts_connect="10m")
    assert proxy.connect(prefix=origin.url).request().response().verdict == (200, 1, None)


def on_connection(number, action):
    return lambda request: (action if request.connection == number else answer())(request)


@pytest.mark.both_ways
@pytest.mark.parametrize("method, statuses", [("GET", [200, 200]), ("POST", [503, 200])])
def test_a_connection_to_a_bad_replica_behind_a_balancer_is_left(lab, method, statuses):
    origin = lab.origin(on_connection(1, answer(503)))
    wire = lab.proxy().towards(origin)
    stays = lab.intercepts and method == "POST"  # since a tunnel's connection is replaced only for a retry
    assert [wire.request(method).response().status for _ in statuses] == ([503, 503] if stays else statuses)
    assert origin.connections == 2 - stays


def test_so_is_one_that_speaks_http2(tls_lab):
    command = ["node", ROOT / "tests/e2e/programs/h2_origin.js", tls_lab.identity.certificate, tls_lab.identity.key]
    server = tls_lab.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    tls_lab.callback(server.kill)
    wire = tls_lab.proxy(tls_http2="on").connect(prefix=f"https://127.0.0.1:{int(server.stdout.readline())}")
    responses = [wire.request(path="/bad-first-session").response() for _ in range(3)]
    assert [(each.verdict[1], each.body) for each in responses] == [(2, b"2"), (1, b"2"), (1, b"2")]


def test_at_most_four_connections_a_second_are_replaced(lab):
    origin = lab.origin(503)
    wire, began = lab.proxy(breaker_enabled="off").towards(origin), time.monotonic()
    for _ in range(100):
        wire.request("POST").response()
    assert 5 <= origin.connections <= 1 + 4 * (1 + int(time.monotonic() - began))


@pytest.mark.both_ways
def test_a_connection_that_ntlm_has_authenticated_is_kept(lab):
    origins = replicas(lab, 200, 200)
    origins[0].rescript(503, 200)
    response = lab.proxy(dns_hosts=HOSTS).fetch(origins[0], headers={"Authorization": "NTLM abcd"})
    assert (response.verdict, origins[0].connections, origins[1].connections) == ((200, 2, None), 1, 0)


def test_a_server_that_drops_kept_connections_gets_new_ones_for_posts(lab):
    def drop_at_the_next_request(request):
        with contextlib.suppress(EOFError):
            request.wire.head()
    origin = lab.origin(sequence(200, drop_at_the_next_request, close))
    wire = lab.proxy().towards(origin)
    assert [wire.request(method).response().status for method in ("GET", "GET", "POST", "POST")] == [200] * 4
