"""Everything at once. The seed fixes each party's choices; their interleaving is the scheduler's.

    scripts/test e2e -k chaos --chaos-requests 100000 --chaos-seed 7 -s -n0
"""
import collections
import contextlib
import itertools
import random
import resource
import socket
import threading
import time

import pytest

from chaos.client import MAX_STREAMS, Client
from chaos.ledger import Ledger
from chaos.origin import WildOrigin, turn_some_away
from lab.lab import in_parallel
from lab.wire import PATIENCE, Wire

CLIENTS, WORKERS = 24, 3
DESCRIPTORS = 160  # so few that idle connections have to make room
OUTCOMES = ["ok", "recovered", "failed", "rejected", "cancelled"]
COUNTERS = ["attempts_total", "retries_total", "hedges_total", "resumes_total", "give_ups_total",
            "retry_delay_seconds_count", "request_duration_seconds_count"]
GAUGES = ["client_connections", "active_requests", "spool_bytes", "breaker_waiting_requests", "upstream_connections"]
BOUNDS = ["memory", "descriptors", "requests"]
MEMORY_REPORTS = 20


def random_settings(dice):
    transport = dice.choice(["auto", "auto", "curl"])
    return f"""
        [proxy]
        transport = {transport}
        [tls]
        http2 = {dice.choice(["on", "auto"] if transport == "auto" else ["auto", "off"])}
        [retry]
        max_retries = {dice.choice([1, 3])}
        hedge_after = {dice.choice(["off", "15ms"])}
        hold_response = {dice.choice(["0", "64KiB"])}
        [timeouts]
        response = {dice.choice(["200ms", "5s"])}
        [breaker]
        failure_threshold = {dice.choice([2, 3, 10])}
        open_timeout = 20ms..100ms
        when_open = {dice.choice(["reject", "wait"])}
        [limits]
        body_memory = {dice.choice(["16KiB", "256KiB"])}
        memory = {dice.choice(["1MiB", "auto"])}
        """


def stir(dice, proxy, origins, done, ledger):
    admin, began, reports = ("127.0.0.1", proxy.admin_port), time.monotonic(), 0
    for turn in itertools.count():
        if done.wait(0.1):
            return
        # Not proxy.reload(), which keeps its connection and reads the whole log.
        proxy.config.write_text(random_settings(dice))
        with contextlib.closing(Wire(socket.create_connection(admin))) as wire:
            wire.request("POST", "/api/v1/reload", {"Content-Type": "application/json"}, b"{}")
            assert wire.response().status == 200
        if turn % 6 == 1:
            dice.choice(origins).restart(dice.uniform(0.02, 0.1))
        if ledger.issued * MEMORY_REPORTS >= reports * ledger.wanted:
            reports = ledger.issued * MEMORY_REPORTS // ledger.wanted + 1
            report_memory(proxy, ledger, f"after {time.monotonic() - began:.0f} s")


def report_memory(proxy, ledger, when):
    print(f"{ledger.issued:9} requests {proxy.memory_kib('VmRSS'):7} KiB resident "
          f"{len(proxy.descriptors()):4} descriptors {when}", flush=True)


def sweep(proxy, ledger, stopped_origins):
    """Has each worker try each origin with both transports. Only then does libcurl open descriptors of its own, and
    is every dead connection found out. Clients that come together to an idle proxy get a worker each."""
    wires = [proxy.connect() for _ in range(WORKERS)]
    for transport in "auto", "curl":
        proxy.reload(f"[proxy]\ntransport = {transport}\n[retry]\nmax_retries = 0\n[breaker]\nenabled = off")
        for wire, origin in itertools.product(wires, stopped_origins):
            wire.prefix, wire.host = origin.url, origin.authority
            ledger.count_unnumbered("GET")
            assert wire.request().response().status == 502
    for wire in wires:
        wire.close()


def descriptors_at_rest(proxy, ledger, stopped_origins):
    def is_at_rest():
        was_idle = proxy.metric("retryd_client_connections") == 0
        if was_idle:
            sweep(proxy, ledger, stopped_origins)
        held.update({gauge: proxy.metric(f"retryd_{gauge}") for gauge in GAUGES})
        held.update({bound: proxy.metric("retryd_bound_used", bound=bound) for bound in BOUNDS})
        return was_idle and not any(held.values())
    held = {}
    give_up = time.monotonic() + PATIENCE
    while not is_at_rest():
        assert time.monotonic() < give_up, f"still held: {[gauge for gauge in held if held[gauge]]}"
        time.sleep(0.05)
    # The least of a few, since the connection that asked before may not be closed yet.
    return min(proxy.metric("process_open_fds") for _ in range(10))


@pytest.mark.threads
def test_the_promises_hold_in_chaos(lab, request):
    dice, done = random.Random(request.config.getoption("chaos_seed")), threading.Event()
    ledger = Ledger(request.config.getoption("chaos_requests"), CLIENTS * MAX_STREAMS)
    log, spool = lab.scratch("access.log"), lab.scratch("spool")
    spool.mkdir()
    lab.dns.asked = collections.deque(maxlen=1)
    origins = []
    for ip, name, is_secure, http2 in [("127.0.0.2", None, False, None), ("127.0.0.3", "two.test", False, None),
                                       ("127.0.0.4", "api.test", True, None),
                                       ("127.0.0.5", "moved.test", True, {"greet": turn_some_away(dice.random())})]:
        lab.dns.records[name or ip] = [ip]
        origins.append(WildOrigin(dice.random(), ledger, ip, name=name, http2=http2,
                                  tls=lab.identity.server_context() if is_secure else None).start())
        lab.callback(origins[-1].stop)
    del lab.settings["proxy.transport"]
    proxy = lab.proxy(proxy_workers=WORKERS, log_access=log, limits_spool_dir=spool, tls_intercept="*",
                      tls_ca_dir=lab.ca_file.parent, tls_trust=lab.identity.certificate, retry_base_delay="2ms",
                      popen={"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS,) * 2)})
    descriptors = descriptors_at_rest(proxy, ledger, [lab.origin(down=True)])
    proxy.reload(random_settings(dice))
    clients = [Client(dice.random(), ledger, proxy, origins) for _ in range(CLIENTS)]

    def play(number):
        try:
            return clients[number].run() if number < CLIENTS else stir(dice, proxy, origins, done, ledger)
        finally:
            done.set()
    print()
    in_parallel(CLIENTS + 1, play)
    assert ledger.violations == []
    assert all(ledger.endings[ending] for ending in ("200", "503", "cut", "left", "refused")), ledger.endings

    for origin in origins:
        origin.stop()
        origin.drop_connections()
    assert descriptors_at_rest(proxy, ledger, origins) == descriptors, proxy.descriptors()
    assert list(spool.iterdir()) == []
    report_memory(proxy, ledger, "at rest")
    counted = {outcome: proxy.metric("retryd_requests_total", outcome=outcome) for outcome in OUTCOMES}
    counted.update({name: proxy.metric(f"retryd_{name}") for name in COUNTERS})
    assert proxy.metric("retryd_idle_evictions_total") > 0
    assert proxy.metric("retryd_log_dropped_lines_total") == 0
    proxy.stop()
    assert ledger.violations == []
    assert counted == {name: sums[name] for sums in [ledger.audit_log(log)] for name in counted}
    print(f"clients saw {dict(ledger.endings)}\nthe proxy counted {counted}")
