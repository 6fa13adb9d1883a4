"""Piles of work under each bound, with a probe to a healthy upstream beside them."""
import contextlib
import functools
import json
import resource
import socket
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from lab.wire import Wire

from . import crowds, proxies
from .nginx import NginxOrigin
from .process import wait_for
from .report import Result, Target, markdown, number
from .stage import LOAD_CORES, LOOPBACK, PROXY_CORE, free_port

MIB = 1 << 20
CONNECTION_KIB, TLS_CONNECTION_KIB = 24, 72  # as docs/limits.md has them
# The breaker and the budget would end a crowd of failing uploads at once.
PATIENT_ROUTE = f"""
[route patient]
match = {LOOPBACK}/patient/*
breaker.enabled = off
retry.budget = off
retry.max_retry_after = 5m
"""


@dataclass
class Scene:
    title: str
    play: object
    count: int
    descriptors_each: int = 2
    cap: str = None  # an option of prlimit
    tls: bool = False
    http2: bool = False

    def sizes(self):
        """Its own, and ten times that or as near as the machine allows."""
        most = int(0.85 * resource.getrlimit(resource.RLIMIT_NOFILE)[1] / self.descriptors_each) // 100 * 100
        return self.count, min(10 * self.count, most)


SCENES = {
    "uploads": [Scene("PUTs of 1 MiB in backoff", crowds.uploads, 1500, 3)],
    "caps": [Scene("PUTs of 1 MiB, 256 MiB of addresses", crowds.uploads, 1500, 3, f"--as={256 * MIB}"),
             Scene("PUTs of 1 MiB, 128 MiB of addresses", crowds.uploads, 1000, 3, f"--as={128 * MIB}"),
             Scene("Slow readers, intercepted, 128 MiB of data", crowds.slow_readers, 1000, 2,
                   f"--data={128 * MIB}", True)],
    "readers": [Scene("Slow readers, intercepted", crowds.slow_readers, 1000, tls=True),
                Scene("Slow HTTP/2 streams, intercepted", crowds.slow_streams, 1000, 1, tls=True, http2=True)],
    "handshakes": [Scene("ClientHellos at once", crowds.client_hellos, 2000, tls=True),
                   Scene("New TLS connections upstream", crowds.upstream_handshakes, 1000, tls=True)],
    "descriptors": [Scene("Requests to a hung upstream, 1,024 descriptors", crowds.hung_upstream, 1000, 1,
                          "--nofile=1024"),
                    Scene("Idle clients, 1,024 descriptors", crowds.idle_clients, 432, 1, "--nofile=1024")],
}


def memory_limit_mib(admin_port):
    with contextlib.closing(Wire(socket.create_connection((LOOPBACK, admin_port)))) as wire:
        return json.loads(wire.request(path="/api/v1/status").response().body)["bounds"]["memory"]["limit"] / MIB


@contextlib.contextmanager
def probed(stage, proxy, healthy, findings):
    stage.env["PYTHONPATH"] = str(Path(__file__).parents[1])
    probe = stage.start([sys.executable, "-B", "-m", "compare.probe", proxy.port, healthy.url], LOAD_CORES)
    wait_for(lambda: probe.output.read_text(), "the probe did not start")
    time.sleep(0.2)
    yield
    probe.stop()
    findings.update(json.loads(probe.output.read_text()))


def settled_mib(process, idle_mib):
    """A minute later, or once it has been steady for twelve seconds and is near enough."""
    for waited in range(1, 61):
        time.sleep(1)
        if waited >= 12 and process.resident_kib() / 1024 - idle_mib <= 20:
            break
    return process.resident_kib() / 1024


def play(stage, scene, count, origin, healthy):
    port, admin_port, probe = free_port(), free_port(), {}
    command = proxies.retryd(stage, port, origin, None, PATIENT_ROUTE, terminates=scene.tls, settings={
        "admin.listen": f"{LOOPBACK}:{admin_port}", "limits.spool_total": "16GiB", "limits.spool_dir": stage.folder})
    process = stage.serve(["prlimit", scene.cap, *command] if scene.cap else command, [PROXY_CORE], port)
    proxy, idle_mib = proxies.Proxy("retryd", port, process), process.resident_kib() / 1024
    with probed(stage, proxy, healthy, probe):
        endings = scene.play(stage, proxy, origin, count)
    taken = count - endings["refused with 503"]
    each_kib = TLS_CONNECTION_KIB if scene.tls else CONNECTION_KIB
    allowed_mib = idle_mib + memory_limit_mib(admin_port) + taken * each_kib / 1024
    figures = {"endings": endings, "peak": process.peak_kib() / 1024, "allowed": allowed_mib,
               "kept": settled_mib(process, idle_mib) - idle_mib, "failures": probe["failures"],
               "p99": statistics.quantiles(probe["seconds"], n=100)[-1] * 1000}
    process.stop()
    return figures


def overload(stage, scenes):
    healthy, rows = NginxOrigin(stage), {}
    for scene in scenes:
        origin = NginxOrigin(stage, scene.tls, "IP:127.0.0.1,DNS:*.app.localhost", scene.http2)
        for count in scene.sizes():
            rows[scene.title, count] = play(stage, scene, count, origin, healthy)
    text = markdown(
        ["Load", "Count", "They", "Peak memory, MiB", "Bound, MiB", "Over idle afterwards, MiB", "Probe's p99, ms"],
        [[title, f"{count:,}", "; ".join(f"{times:,} {ending}" for ending, times in row["endings"].most_common()),
          *(number(row[figure]) for figure in ("peak", "allowed", "kept", "p99"))]
         for (title, count), row in rows.items()])
    failures = [failure for row in rows.values() for failure in row["failures"]]
    share, kept, p99 = (max(map(figure, rows.values())) for figure in (
        lambda row: row["peak"] / row["allowed"], lambda row: row["kept"], lambda row: row["p99"]))
    return Result(text + "".join(f"\n\nThe probe got: {failure}" for failure in set(failures)), [
        Target("Peak memory over its bound, at worst", share, "at most 1", share <= 1),
        Target("MiB over idle afterwards, at worst", kept, "at most 20", kept <= 20, "{:.1f}"),
        Target("Failures of the probe", len(failures), "0", not failures, "{}"),
        Target("The probe's p99 in ms, at worst", p99, "under 100", p99 < 100, "{:.1f}")])


SCENARIOS = {f"overload-{name}": (f"Overload: {name}", functools.partial(overload, scenes=scenes))
             for name, scenes in SCENES.items()}
