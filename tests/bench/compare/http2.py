"""Clients that speak HTTP/2, and gRPC through a restart."""
import collections
import concurrent.futures
import functools
import re
import time
from dataclasses import dataclass

from lab.grpc_peers import GrpcServer, call, channel
from lab.lab import Lab

from . import proxies
from .nginx import BODIES, NginxOrigin
from .process import PATIENCE, require
from .report import Result, Target, markdown
from .rounds import WARM_UP_SECONDS, Window, interleave
from .speed import against_rivals
from .stage import LOAD_CORES, LOOPBACK

CONNECTIONS, STREAMS = 8, 16
CALLS_A_SECOND, RUN_SECONDS, DOWN_SECONDS = 200, 8, 3


@dataclass
class H2Load:
    proxy: proxies.Proxy
    origin: NginxOrigin

    def start(self, stage, seconds=3600):
        h2load = stage.start(["h2load", "-c", CONNECTIONS, "-m", STREAMS, "-D", seconds,
                              f"http://{LOOPBACK}:{self.proxy.port}/small"], LOAD_CORES)
        time.sleep(3 * WARM_UP_SECONDS)
        return h2load

    def run(self, stage):
        h2load = self.start(stage, stage.seconds + 1)
        window = Window(self.proxy.process, self.origin.requests_seen)
        time.sleep(stage.seconds)
        run = window.close()
        h2load.guard.wait(PATIENCE)
        told = h2load.output.read_text()
        good = re.search(r"(\d+) succeeded, 0 failed, 0 errored.*\n.* 0 3xx, 0 4xx, 0 5xx\n.*\((\d+)\) data", told)
        require(good, f"h2load counted errors: {told[-600:]}")
        require(0 <= int(good[2]) / len(BODIES["/small"]) - int(good[1]) <= CONNECTIONS * STREAMS,
                f"{good[1]} answers came to {good[2]} bytes")
        return run


def streams(stage, tls):
    origin = NginxOrigin(stage, tls=tls, http2=True)
    table = interleave(stage, stage.chosen("retryd", "nginx", "haproxy"), lambda name: H2Load(
        proxies.start(stage, name, origin, base_url=True), origin))
    return against_rivals(table, 0.92, leave_out=("p50_ms", "p99_ms"))


def play_restart(lab, proxy_url):
    """Returns how many calls of each method were lost, and how many ran twice."""
    servers = [GrpcServer(lab)]
    opened, calls, began = channel(lab, servers[0].authority, proxy_url), [], time.monotonic()

    def restart():
        time.sleep(2)
        servers[0].stop()
        time.sleep(DOWN_SECONDS)
        servers.append(GrpcServer(lab, port=servers[0].port))
    with concurrent.futures.ThreadPoolExecutor(CALLS_A_SECOND * RUN_SECONDS) as pool:
        restarted = pool.submit(restart)
        for number in range(CALLS_A_SECOND * RUN_SECONDS):
            time.sleep(max(0, began + number / CALLS_A_SECOND - time.monotonic()))
            method = ["Get", "Put"][number % 2]
            calls.append((method, pool.submit(call, opened, method, f"{method} {number}".encode())))
    restarted.result()
    runs = collections.Counter(each["data"] for server in servers for each in server.calls)
    return (collections.Counter(method for method, done in calls if not isinstance(done.result(), bytes)),
            collections.Counter(data[:3].decode() for data, count in runs.items() if count > 1))


def grpc_restart(stage):
    lab = stage.enter_context(Lab(stage.folder))
    proxy = lab.stock_proxy("[route reads]\nmatch = */t.T/Get\nretry.grpc_codes = unavailable", log_access="off")
    rows = {"direct": play_restart(lab, None), "retryd": play_restart(lab, proxy.url)}
    lost, twice = rows["retryd"]
    text = markdown(["Path", "Repeatable calls lost", "Others lost", "Others run twice"],
                    [[name, *map(str, (row[0]["Get"], row[0]["Put"], row[1]["Put"]))] for name, row in rows.items()])
    return Result(text, [Target("Repeatable calls lost", lost["Get"], "0", not lost["Get"], "{}"),
                         Target("Other calls run twice", twice["Put"], "0", not twice["Put"], "{}")])


LOAD = f"1 KiB, {CONNECTIONS} connections of {STREAMS} streams"
SCENARIOS = {
    "h2": (f"HTTP/2 in the clear: {LOAD}", functools.partial(streams, tls=False)),
    "h2-to-tls": (f"HTTP/2 to TLS: {LOAD}", functools.partial(streams, tls=True)),
    "grpc-restart": (f"A gRPC server is down for {DOWN_SECONDS} s: {CALLS_A_SECOND * RUN_SECONDS:,} calls, "
                     f"{CALLS_A_SECOND} a second, every other one repeatable", grpc_restart),
}
