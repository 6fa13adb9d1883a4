"""retryd against itself: with requests that wait, with more hosts and routes, and with nothing to do."""
import resource
import select
import subprocess
import time

from lab.proxy import BINARY

from . import proxies
from .load import Load
from .nginx import NginxOrigin
from .process import PATIENCE, require, wait_for
from .report import Result, Target, figures, markdown, number
from .rounds import interleave, ratio
from .stage import LOOPBACK

WAITING, BATCH, SPARE_CLIENTS = 10_000, 100, 700
IDLE_SECONDS = 5
PATIENT_ROUTE = f"""
[route patient]
match = {LOOPBACK}/unavailable
breaker.enabled = off
retry.budget = off
retry.strategy = fixed
retry.base_delay = 6h
retry.max_delay = 6h
timeouts.total = 24h
"""


def tenfold(stage, things, make_load):
    counts = {f"retryd, {count:,} {things}": count for count in (100, 1000)}
    table = interleave(stage, list(counts), lambda name: make_load(counts[name]))
    change = ratio(table, "cpu_us", *reversed(counts)) - 1
    return Result(figures(table), [
        Target("Change in CPU per request", change, "under 10%", abs(change) < 0.1, "{:+.1%}")])


def hosts(stage):
    origin = NginxOrigin(stage)
    return tenfold(stage, "hosts", lambda count: Load(
        proxies.start(stage, "retryd", origin), origin, hosts=[f"host-{index:04}.test" for index in range(count)]))


def routes(stage):
    origin = NginxOrigin(stage)
    misses = ["service-{}.test", "*.zone-{}.test/v1/*", LOOPBACK + "/api-{}/*"]

    def make_load(count):
        ini = "".join(f"[route miss-{index}]\nmatch = {misses[index % len(misses)].format(index)}\n"
                      for index in range(count - 1)) + f"[route final]\nmatch = {LOOPBACK}/small\n"
        explain = [BINARY, "explain", "-c", stage.file("routes.ini", ini), "GET", f"http://{origin.authority}/small"]
        told = subprocess.run(explain, env=stage.env, capture_output=True, text=True, timeout=PATIENCE)
        require("final" in told.stdout, "the request does not match the last route")
        return Load(proxies.start(stage, "retryd", origin, ini=ini), origin)
    return tenfold(stage, "routes", make_load)


def park(stage, proxy, origin, count, request=None):
    """Sends requests that wait, by default after a 503, a batch at a time. Returns their sockets."""
    request = request or f"GET {origin.url}/unavailable HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode()
    socks, before = [], origin.requests_seen()
    while len(socks) < count:
        for _ in range(min(BATCH, count - len(socks))):
            socks.append(stage.enter_context(proxy.connect()))
            socks[-1].sendall(request)
        wait_for(lambda: origin.requests_seen() - before >= len(socks), "a request did not reach the origin")
    proxy.process.settle()
    return socks


def answered(socks):
    poller = select.poll()
    for sock in socks:
        poller.register(sock, select.POLLIN)
    return len(poller.poll(0))


def backoff(stage):
    origin = NginxOrigin(stage)
    # A request claims two descriptors, and one upstream gets nine tenths. The other traffic goes there too.
    count = min(WAITING, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 9 // 20 - SPARE_CLIENTS)
    calm, crowded = (proxies.start(stage, "retryd", origin, ini=PATIENT_ROUTE) for _ in range(2))
    park(stage, crowded, origin, 1)  # so that what is set up only once does not count
    before = crowded.process.resident_kib()
    socks = park(stage, crowded, origin, count)
    each = (crowded.process.resident_kib() - before) / count
    rows = {"retryd, none waiting": calm, f"retryd, {count:,} waiting": crowded}
    table = interleave(stage, list(rows), lambda name: Load(rows[name], origin))
    require(not answered(socks), "some requests did not wait to the end")
    rise = ratio(table, "cpu_us", *reversed(rows)) - 1
    note = f"\n\nThe descriptor limit leaves room for only {count:,} of {WAITING:,}." if count < WAITING else ""
    return Result(figures(table) + note, [
        Target(f"Resident memory for each of {count:,} waiting", each, "at most 4 KiB", each <= 4, "{:.2f} KiB"),
        Target("Rise in other traffic's CPU per request", rise, "under 10%", rise < 0.1, "{:+.1%}")])


def secure_hosts(stage):
    origin = NginxOrigin(stage, tls=True, names="DNS:*.api.test")
    counts = {f"retryd, {count:,} hosts": count for count in (100, 8000)}

    def make_load(name):
        # What the clients cannot need is left to idle connections.
        proxy = proxies.start(stage, "retryd", origin, settings={"limits.max_connections": 1000})
        return Load(proxy, origin, hosts=[f"h{index:04}.api.test" for index in range(counts[name])]).ramp(stage)
    return within_15_percent(interleave(stage, list(counts), make_load, with_turns=False))


def parked(stage):
    origin = NginxOrigin(stage, tls=True)
    calm, crowded = (proxies.start(stage, "retryd", origin) for _ in range(2))
    # The origin waits for a body that never comes, and so each holds a TLS connection.
    request = f"POST {origin.url}/parked HTTP/1.1\r\nHost: {origin.authority}\r\nContent-Length: 1\r\n\r\n".encode()
    socks = park(stage, crowded, origin, 2000, request)
    rows = {"retryd, none parked": calm, "retryd, 2,000 parked": crowded}
    table = interleave(stage, list(rows), lambda name: Load(rows[name], origin))
    require(not answered(socks), "some requests did not stay parked")
    return within_15_percent(table)


def within_15_percent(table):
    rise = ratio(table, "cpu_us", *reversed(table)) - 1
    return Result(figures(table), [Target("Rise in CPU per request", rise, "under 15%", rise < 0.15, "{:+.1%}")])


def idle(stage):
    origin = NginxOrigin(stage)
    load = Load(proxies.start(stage, "retryd", origin), origin)
    process = load.proxy.process
    load.sample(None)
    process.settle()
    before = process.context_switches()
    time.sleep(IDLE_SECONDS)
    wake_ups, mib = process.context_switches() - before, process.resident_kib() / 1024
    text = markdown(["Proxy", "Resident memory, MiB", f"Wake-ups in {IDLE_SECONDS} s"],
                    [["retryd", number(mib), str(wake_ups)]])
    rate = wake_ups / IDLE_SECONDS
    return Result(text, [Target("Resident memory", mib, "under 15 MiB", mib < 15, "{:.1f} MiB"),
                         Target("Wake-ups a second", rate, "at most 1", rate <= 1, "{:.1f}")])


SCENARIOS = {
    "backoff": ("Beside requests that wait in backoff: 1 KiB, 64 clients", backoff),
    "hosts": ("Ten times the hosts, asked in turn: 1 KiB, 64 clients", hosts),
    "routes": ("Ten times the routes, of which the last matches: 1 KiB, 64 clients", routes),
    "parked": ("To TLS, beside requests that are parked at the origin: 1 KiB, 64 clients", parked),
    "tls-hosts": ("To TLS, with 8,000 hosts asked in turn: 1 KiB, 64 clients", secure_hosts),
    "idle": ("Idle, after one request", idle),
}
