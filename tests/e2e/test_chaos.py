"""Everything at once. The seed fixes each party's choices; their interleaving is the scheduler's.

    scripts/test e2e -k chaos --chaos-requests 100000 --chaos-seed 7 -s -n0
"""
import collections
import contextlib
import functools
import itertools
import random
import resource
import socket
import threading
import time

import pytest

from chaos import mixture
from chaos.admin import ask_admin
from chaos.client import MAX_STREAMS, Client
from chaos.ledger import Ledger
from chaos.mixed_client import MixedClient
from chaos.origin import WildOrigin, turn_some_away
from chaos.parent import WildParent
from lab.lab import NAMED, in_parallel
from lab.origin import answer, close, sequence
from lab.wire import PATIENCE

CLIENTS, WORKERS = 24, 3
DESCRIPTORS = 136  # so few that idle connections have to make room
OUTCOMES = ["ok", "recovered", "failed", "rejected", "cancelled"]
COUNTERS = ["attempts_total", "retries_total", "hedges_total", "resumes_total", "give_ups_total",
            "retry_delay_seconds_count", "request_duration_seconds_count"]
GAUGES = ["client_connections", "active_requests", "spool_bytes", "breaker_waiting_requests", "upstream_connections"]
BOUNDS = ["memory", "descriptors", "requests"]
MEMORY_REPORTS = 20
FEATURES = ["200", "503", "cut", "left", "refused", "parent tunnel", "parent request", "pack repeated"]
# Each has an address, a name, whether it speaks TLS, and whether it speaks HTTP/2.
ORIGINS = [("127.0.0.2", None, False, False), ("127.0.0.3", "two.test", False, False),
           ("127.0.0.4", "api.test", True, False), ("127.0.0.5", "moved.test", True, True)]
GRPC_ORIGIN = "127.0.0.6", None, False, True
PARENT_IP = "127.0.0.7"


def random_settings(dice, parent, is_mixed):
    has_parent = dice.random() < 1 / 3
    # With `off`, gRPC in the clear is only relayed, and has no records to check.
    http2 = dice.choice(["on", "auto"] + ["off"] * (has_parent and not is_mixed))
    return f"""
        [parent]
        {f"url = {parent.url}" if has_parent else ""}
        [tls]
        http2 = {http2}
        intercept = {dice.choice(["*", NAMED])}
        [retry]
        strategy = {dice.choice(["auto", "auto", "exponential"])}
        max_retries = {dice.choice([1, 3])}
        hedge_after = {dice.choice(["auto", "15ms"])}
        hold_packs = {dice.choice(["on", "on", "off"])}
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
        """ + (mixture.SETTINGS if is_mixed else "")


def crowd_with_idlers(proxy):
    """Clients that say nothing, and so are closed to make room."""
    with contextlib.ExitStack() as idlers:
        for _ in range(DESCRIPTORS // 2):
            idlers.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
        time.sleep(0.3)


def stir(dice, proxy, servers, draw_settings, done, ledger):
    """Reloads the proxy and restarts servers, and yields after each turn."""
    began, reports = time.monotonic(), 0
    for turn in itertools.count():
        if done.wait(0.1):
            return
        proxy.config.write_text(draw_settings())
        ask_admin(proxy, "POST", "reload", {})
        if turn % 6 == 1:
            dice.choice(servers).restart(dice.uniform(0.02, 0.1))
        if turn % 6 == 4:
            crowd_with_idlers(proxy)
        if ledger.issued * MEMORY_REPORTS >= reports * ledger.wanted:
            reports = ledger.issued * MEMORY_REPORTS // ledger.wanted + 1
            report_memory(proxy, ledger, f"after {time.monotonic() - began:.0f} s")
        yield turn


def report_memory(proxy, ledger, when):
    print(f"{ledger.issued:9} requests {proxy.memory_kib('VmRSS'):7} KiB resident "
          f"{len(proxy.descriptors()):4} descriptors {when}", flush=True)


def sweep_tunnels(proxy, ledger, stopped_origin):
    """A request in the clear inside CONNECT has its own kind of connection to the parent."""
    for wire in [proxy.tunnel(stopped_origin.authority) for _ in range(WORKERS)]:
        ledger.count_unnumbered("CONNECT")
        ledger.count_unnumbered("GET")
        assert wire.request().response().status == 502
        wire.close()


def sweep(proxy, ledger, stopped_origins, stopped_parent):
    """Has each worker try each origin, directly and through the parent. Only then has it opened all descriptors of its
    own, and is every dead connection found out. Clients that come together to an idle proxy get a worker each."""
    wires = [proxy.connect() for _ in range(WORKERS)]
    for parent in "", f"url = {stopped_parent.url}":
        proxy.reload(f"[parent]\n{parent}\n[retry]\nmax_retries = 0\n[breaker]\nenabled = off\n"
                     f"[tls]\nintercept = {NAMED}")
        for wire, origin in itertools.product(wires, stopped_origins):
            wire.prefix, wire.host = origin.url, origin.authority
            ledger.count_unnumbered("GET")
            assert wire.request().response().status == 502
    for origin in stopped_origins:
        if not origin.tls:
            sweep_tunnels(proxy, ledger, origin)
    for wire in wires:
        wire.close()


def descriptors_at_rest(proxy, ledger, stopped_origins, stopped_parent):
    def is_at_rest():
        was_idle = proxy.metric("retryd_client_connections") == 0
        if was_idle:
            sweep(proxy, ledger, stopped_origins, stopped_parent)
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


def start_servers(lab, dice, ledger, plans):
    lab.dns.asked = collections.deque(maxlen=1)
    origins = []
    for ip, name, is_secure, speaks_http2 in plans:
        lab.dns.records[name or ip] = [ip]
        origins.append(WildOrigin(dice.random(), ledger, ip, name=name,
                                  http2={"greet": turn_some_away(dice.random())} if speaks_http2 else None,
                                  tls=lab.identity.server_context() if is_secure else None).start())
        lab.callback(origins[-1].stop)
    parent = WildParent(dice.random(), ledger, PARENT_IP, origins).start()
    lab.callback(parent.stop)
    return origins, parent


def check_accounts(proxy, ledger, log):
    counted = {outcome: proxy.metric("retryd_requests_total", outcome=outcome) for outcome in OUTCOMES}
    counted.update({name: proxy.metric(f"retryd_{name}") for name in COUNTERS})
    ledger.seen["idle eviction"] = proxy.metric("retryd_idle_evictions_total")
    assert proxy.metric("retryd_log_dropped_lines_total") == 0
    proxy.stop()
    assert not ledger.violations, "\n".join(ledger.violations)
    assert counted == {name: sums[name] for sums in [ledger.audit_log(log)] for name in counted}
    print(f"clients saw {dict(ledger.endings)}\nthe proxy counted {counted}\nin play were {dict(ledger.seen)}")


def play_chaos(lab, seed, requests, is_mixed):
    """Makes every demand, and returns the ledger."""
    dice, done = random.Random(seed), threading.Event()
    ledger = Ledger(requests, CLIENTS * MAX_STREAMS, FEATURES + mixture.FEATURES * is_mixed)
    log, spool = lab.scratch("access.log"), lab.scratch("spool")
    spool.mkdir()
    origins, parent = start_servers(lab, dice, ledger, ORIGINS + [GRPC_ORIGIN] * is_mixed)
    proxy = lab.proxy("[tls]\nintercept = *", proxy_workers=WORKERS, log_access=log, limits_spool_dir=spool,
                      tls_ca_dir=lab.ca_file.parent, tls_trust=lab.identity.certificate, retry_base_delay="2ms",
                      rig_enabled="on" if is_mixed else "off", rig_seed=seed,
                      popen={"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS,) * 2)})
    # A worker opens libcurl's descriptors only once it has reached a parent, so this one is up, and refuses.
    refusing = lab.origin(sequence(answer(502, headers={"Connection": "close"}), close))
    descriptors = descriptors_at_rest(proxy, ledger, [lab.origin(down=True)], refusing)
    draw_settings = functools.partial(random_settings, dice, parent, is_mixed)
    proxy.reload(draw_settings())
    if is_mixed:
        mixture.start_networks(proxy)
    clients = [(MixedClient if is_mixed else Client)(dice.random(), ledger, proxy, origins) for _ in range(CLIENTS)]

    def play(number):
        try:
            if number < CLIENTS:
                return clients[number].run()
            with log.open("rb") as records:
                for turn in stir(dice, proxy, [*origins, parent], draw_settings, done, ledger):
                    if is_mixed:
                        mixture.stir_rig(turn, proxy, records, ledger, dice)
        finally:
            done.set()
    print()
    in_parallel(CLIENTS + 1, play)
    assert not ledger.violations, "\n".join(ledger.violations)

    for server in *origins, parent:
        server.stop()
        server.drop_connections()
    if is_mixed:
        mixture.check_recording(proxy, ledger)
    assert descriptors_at_rest(proxy, ledger, origins, parent) == descriptors, proxy.descriptors()
    assert list(spool.iterdir()) == []
    report_memory(proxy, ledger, "at rest")
    check_accounts(proxy, ledger, log)
    assert ledger.missing_features() == []
    return ledger


@pytest.mark.threads
def test_the_promises_hold_in_chaos(lab, pytestconfig):
    seed, requests = pytestconfig.getoption("chaos_seed"), pytestconfig.getoption("chaos_requests")
    assert play_chaos(lab, seed, requests, is_mixed=False).seen["idle eviction"]


@pytest.mark.threads
def test_the_promises_hold_in_chaos_with_the_features_mixed(lab, pytestconfig):
    seed, requests = pytestconfig.getoption("chaos_seed"), pytestconfig.getoption("chaos_requests")
    play_chaos(lab, seed, requests // 3, is_mixed=True)
