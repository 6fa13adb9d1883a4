"""Measures what the docs claim about the engine and the test rig. Usage: engine.py [NAME]..."""
import hashlib
import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from lab.identity import Identity  # noqa: E402
from lab.lab import Lab, in_parallel  # noqa: E402
from lab.origin import after, answer, raw, sequence  # noqa: E402

DEFAULTS = {"retry_base_delay": None, "retry_jitter": None, "log_access": "off"}


def replay(lab):
    """A 1 GiB PUT that is refused once."""
    block, blocks, digests = random.randbytes(1 << 20), 1024, []

    def hash_body(request):
        digest = hashlib.sha1()
        for _ in range(blocks):
            digest.update(request.wire.read(len(block)))
        digests.append(digest.digest())
    origin = lab.origin(sequence(hash_body, 503), sequence(hash_body, 200), reads_body=False)
    proxy = lab.proxy(**DEFAULTS)
    before, sent = proxy.memory_kib("VmHWM"), hashlib.sha1()
    wire = proxy.towards(origin).request("PUT", headers={"Content-Length": blocks << 20})
    for _ in range(blocks):
        wire.send(block)
        sent.update(block)
    assert wire.response().verdict == (200, 2, None) and digests == [sent.digest()] * 2
    return f"peak memory grew by {(proxy.memory_kib('VmHWM') - before) / 1024:.1f} MiB"


def hashing(lab):
    """retryd's CPU for a download of 1 GiB, with an ETag and with no validator. Each is the median of five."""
    block, blocks = random.randbytes(1 << 20), 1024

    def cpu_ms(proxy, etag):
        def used():
            return int(Path(f"/proc/{proxy.process.pid}/schedstat").read_text().split()[0]) / 1e6
        origin = lab.origin(sequence(raw(f"HTTP/1.1 200 OK\r\n{etag}Content-Length: {blocks << 20}\r\n\r\n"),
                                     *[raw(block)] * blocks))
        wire, before = proxy.towards(origin).request(), used()
        assert wire.head().status == 200 and all(wire.read(len(block)) == block for _ in range(blocks))
        return used() - before
    lab.identity, said = Identity(lab.folder), []
    for lab.intercepts in False, True:
        proxy = lab.proxy(**DEFAULTS)
        plain, hashed = (statistics.median(cpu_ms(proxy, etag) for _ in range(5)) for etag in ('ETag: "1"\r\n', ""))
        said.append(f"{'intercepted' if lab.intercepts else 'in the clear'}: {plain:.0f} ms and {hashed:.0f} ms")
    return "; ".join(said)


def offer(proxy, origin, rate, seconds, clients, method="GET"):
    """Sends `rate` requests a second on a fixed schedule. Returns (status, seconds) of each."""
    start = time.monotonic() + 0.5

    def client(number):
        wire, results = proxy.towards(origin), []
        for turn in range(number, rate * seconds, clients):
            time.sleep(max(0, start + turn / rate - time.monotonic()))
            began = time.monotonic()
            results.append((wire.request(method).response().status, time.monotonic() - began))
        return results
    return [result for results in in_parallel(clients, client) for result in results]


def storm(lab):
    """An upstream that answers only 503, with the breaker off: 200 requests a second for 20 s."""
    origin = lab.origin(503)
    offered = len(offer(lab.proxy(breaker_enabled="off", **DEFAULTS), origin, 200, 20, 1000))
    span = origin.requests[-1].time - origin.requests[0].time
    return (f"{offered} requests became {len(origin.requests)} attempts in {span:.0f} s; "
            f"1.2 times the load plus the reserve is {1.2 * offered + 100 * -(-span // 10):.0f}")


def flaky(lab):
    """15% of attempts fail, with default settings: 300 requests a second for 30 s."""
    dice = random.Random(1)
    origin = lab.origin(lambda request: answer(503 if dice.random() < 0.15 else 200)(request))
    statuses = [status for status, _ in offer(lab.proxy(**DEFAULTS), origin, 300, 30, 1000)]
    return f"{100 * statuses.count(200) / len(statuses):.2f}% of {len(statuses)} requests succeeded"


def restart(lab):
    """An upstream that refuses connections for 8 s: 50 POSTs a second for 10 s."""
    origin = lab.origin(down=True)
    threading.Timer(8.5, origin.start).start()
    statuses = [status for status, _ in offer(lab.proxy(**DEFAULTS), origin, 50, 10, 500, "POST")]
    return f"{statuses.count(200)} of {len(statuses)} succeeded, and {len(origin.requests)} arrived"


def dead(lab):
    """200 requests a second for 40 s: the attempts a second, from 10 s after the breaker has opened."""
    def run(origin):
        proxy, samples = lab.proxy(**DEFAULTS), []
        for at in 20.5, 39.5:
            threading.Timer(at, lambda: samples.append(proxy.metric("retryd_attempts_total"))).start()
        offer(proxy, origin, 200, 40, 2000)
        return f"{(samples[1] - samples[0]) / 19:.1f}"
    return f"refusing connections: {run(lab.origin(down=True))}; answering 503: {run(lab.origin(503))}"


def hedge(lab):
    """Answers take 5 to 15 ms, and 2% stall for 1 s: 300 requests a second for 20 s."""
    def run(setting):
        dice = random.Random(2)

        def serve(request):
            sequence(after(1 if dice.random() < 0.02 else dice.uniform(0.005, 0.015)), 200)(request)
        origin = lab.origin(serve)
        results = offer(lab.proxy(retry_hedge_after=setting, **DEFAULTS), origin, 300, 20, 300)
        p99 = statistics.quantiles([seconds for _, seconds in results], n=100)[98]
        extra = len(origin.requests) / len(results) - 1
        return f"{setting}: p99 {p99 * 1000:.0f} ms, {extra:.1%} more requests"
    return "; ".join(map(run, ["off", "p95", "50ms"]))


def pace(lab):
    """1,000 requests from 50 clients, with retry.pace, against a limit of 50 a second that sends no hints."""
    def run(is_sliding):
        accepted, lock = [], threading.Lock()

        def serve(request):
            with lock:
                now = time.monotonic()
                is_spent = len(accepted) >= 50 and accepted[-50] >= (now - 1 if is_sliding else now // 1)
                accepted.extend([] if is_spent else [now])
            answer(429 if is_spent else 200)(request)
        origin, proxy = lab.origin(serve), lab.proxy(retry_pace="on", **DEFAULTS)
        wires, began = [proxy.towards(origin) for _ in range(50)], time.monotonic()
        statuses = sum(in_parallel(50, lambda at: [wires[at].request().response().status for _ in range(20)]), [])
        took = time.monotonic() - began
        return (f"{statuses.count(200)} succeeded, with {len(origin.requests) - len(accepted)} refusals, in "
                f"{took:.1f} s, which is {took / 19:.2f} of the least")
    return f"a sliding window: {run(True)}; a fixed one: {run(False)}"


def bandwidth(lab):
    """Three seconds' worth through a simulated network: the rate reached, as a share of the setting."""
    def run(bits):
        size = bits * 3 // 8
        proxy = lab.proxy(f"[network n]\ndown = {bits}bit\nup = {bits}bit", rig_enabled="on", rig_network="n")
        source, quarter, sink = (lab.origin(answer(200, bytes(length))) for length in (size, size // 4, 0))
        talker = lab.origin(talk=lambda wire: wire.send(bytes(size)))
        shares = []
        for name, work in [("down", lambda: proxy.fetch(source)),
                           ("4 at once", lambda: in_parallel(4, lambda _: proxy.fetch(quarter))),
                           ("up", lambda: proxy.fetch(sink, "PUT", body=bytes(size))),
                           ("tunnel", lambda: proxy.tunnel(talker.authority).read())]:
            began = time.monotonic()
            work()
            shares.append(f"{name} {3 / (time.monotonic() - began):.1%}")
        return f"{bits // 1000} kbit/s: {', '.join(shares)}"
    return "; ".join(map(run, [57_600, 9_000_000, 100_000_000]))


if __name__ == "__main__":
    for measure in replay, hashing, storm, flaky, restart, dead, hedge, pace, bandwidth:
        if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as made:
                print(f"{measure.__name__}: {measure.__doc__}\n    {measure(made)}", flush=True)
