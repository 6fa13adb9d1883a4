"""One run of wrk through one proxy, with the checks that its answers were right."""
import contextlib
import json
import signal
import ssl
import time
from dataclasses import dataclass, replace
from pathlib import Path

from lab.wire import Wire, header_lines

from .nginx import BODIES, NginxOrigin
from .process import PATIENCE, require, wait_for
from .proxies import Proxy
from .rounds import WARM_UP_SECONDS, Window
from .stage import LOAD_CORES, LOOPBACK

SCRIPT = Path(__file__).with_name("wrk.lua")
SAMPLE_EVERY = 0.2
WARM_UP_TURNS = 3  # requests for each client or host
SECURE_CROWD_TURNS = 200  # since retryd serves those who have shaken hands while the others take turns
RAMP_HOSTS = 500
HEAD_SLACK = 32  # bytes by which one head may differ from another


@dataclass
class Load:
    """With a `ca_file`, each client speaks TLS: after a CONNECT, unless the proxy stands at a `base_url`."""
    proxy: Proxy
    origin: NginxOrigin
    path: str = "/small"
    clients: int = 64
    hosts: tuple = (LOOPBACK,)
    ca_file: Path = None
    base_url: bool = False

    @property
    def scheme(self):
        return self.origin.url.split(":")[0]

    def ramp(self, stage):
        """Has the proxy shake hands with the origin a batch at a time. Where one takes 10 ms, all at once would run
        into timeouts, and the first of 8,000 connections would be closed as idle before the last was made."""
        for step in range(1, len(self.hosts) // RAMP_HOSTS + 1):
            part = replace(self, hosts=self.hosts[:step * RAMP_HOSTS])
            part.start(stage).stop(signal.SIGINT)
            self.proxy.process.settle()
        return self

    def start(self, stage):
        before, wrk = self.origin.requests_seen(), stage.start(self.command(stage), LOAD_CORES)
        self.warm_up(wrk, before)
        return wrk

    def run(self, stage):
        with contextlib.ExitStack() as stack:
            kept = stack.enter_context(self.connect()) if self.proxy.keeps_alive else None
            head_size, before = self.sample(kept), self.origin.requests_seen()
            wrk = stage.start(self.command(stage), LOAD_CORES)
            try:
                self.warm_up(wrk, before)
                window, samples = Window(self.proxy.process, self.origin.requests_seen), 0
                while window.age() < stage.seconds:
                    self.sample(kept)
                    samples += 1
                    time.sleep(SAMPLE_EVERY)
                run = window.close()
            finally:
                wrk.stop(signal.SIGINT)
        self.proxy.process.settle()
        require(wrk.guard.returncode == 0, f"wrk failed: {wrk.last_words()}")
        totals = json.loads(wrk.output.read_text().splitlines()[-1])
        self.check(totals, head_size, self.origin.requests_seen() - before - samples)
        run.p50_ms, run.p99_ms = totals["p50_us"] / 1000, totals["p99_us"] / 1000
        return run

    def warm_up(self, wrk, before):
        """Opening connections and looking up names is left out, or a short run would measure mostly that."""
        time.sleep(WARM_UP_SECONDS)
        turns = SECURE_CROWD_TURNS if self.scheme == "https" and self.clients >= 1000 else WARM_UP_TURNS
        enough = before + turns * max(self.clients, len(self.hosts))
        seen = before
        while wrk.running() and seen < enough:
            wait_for(lambda: not wrk.running() or self.origin.requests_seen() > seen, "the load never got going")
            seen = self.origin.requests_seen()
            time.sleep(WARM_UP_SECONDS * (seen < enough))
        require(wrk.running(), f"wrk ended: {wrk.last_words()}")

    def command(self, stage):
        threads = min(self.clients, max(1, len(LOAD_CORES) // 2))
        wrk = ["wrk", "-t", threads, "-c", self.clients, "-d", "24h", "--timeout", PATIENCE, "-s", SCRIPT]
        if self.base_url:
            return [*wrk, f"{'https' if self.ca_file else 'http'}://{LOOPBACK}:{self.proxy.port}", "--", self.path]
        if not self.ca_file:
            targets = [f"{self.scheme}://{host}:{self.origin.port}{self.path}" for host in self.hosts]
            return [*wrk, f"http://{LOOPBACK}:{self.proxy.port}", "--", *targets]
        # proxychains sends the CONNECT from within wrk's connect(), and costs nothing after that.
        chain = stage.file("proxychains.conf", f"strict_chain\n[ProxyList]\nhttp {LOOPBACK} {self.proxy.port}\n")
        return ["proxychains4", "-q", "-f", chain, *wrk, f"https://{self.origin.authority}", "--", self.path]

    def connect(self):
        authority = f"{self.hosts[-1]}:{self.origin.port}"
        if not self.ca_file:
            prefix = "" if self.base_url else f"{self.scheme}://{authority}"
            return contextlib.closing(Wire(self.proxy.connect(), prefix, authority))
        context = ssl.create_default_context(cafile=self.ca_file)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # mitmproxy's certificates would not pass
        sock = context.wrap_socket(self.proxy.connect() if self.base_url else self.proxy.tunnel(authority),
                                   server_hostname=self.hosts[-1])
        return contextlib.closing(Wire(sock, host=authority))

    def sample(self, kept):
        """Compares one answer with the file, byte for byte. Returns the size of its head."""
        with contextlib.nullcontext(kept) if kept else self.connect() as wire:
            answer = wire.request(path=self.path).response()
        require(answer.status == 200, f"a sample got {answer.start}")
        require(answer.whole and answer.body == BODIES[self.path], "a sampled body was wrong")
        return len(f"{answer.start}\r\n{header_lines(answer.headers)}\r\n")

    def check(self, totals, head_size, seen):
        requests, errors = totals["requests"], totals["errors"]
        require(requests, "no request was answered")
        # A proxy that closes after each answer without saying so costs wrk one failed read or write each time.
        if not self.proxy.keeps_alive and errors["read"] + errors["write"] <= requests:
            errors = {**errors, "read": 0, "write": 0}
        counts = ", ".join(f"{count} {kind}" for kind, count in errors.items() if count)
        require(not counts, f"wrk counted errors in {requests} requests: {counts}")
        size = head_size + len(BODIES[self.path])
        require(requests * (size - HEAD_SLACK) <= totals["bytes"] <= (requests + self.clients) * (size + HEAD_SLACK),
                f"{requests} answers of {size} bytes came to {totals['bytes']}")
        require(requests <= seen <= requests + 2 * self.clients, f"the origin saw {seen} requests, and wrk {requests}")
