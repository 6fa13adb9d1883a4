"""retry.pace. How well it finds a rate is tested in virtual time."""
import time

import pytest

from lab.lab import in_parallel
from lab.origin import answer


def limiter(per_second):
    accepted = []

    def serve(request):
        is_spent = sum(at > time.monotonic() - 1 for at in accepted) >= per_second
        accepted.extend([] if is_spent else [time.monotonic()])
        answer(429 if is_spent else 200)(request)
    return serve


@pytest.mark.threads
def test_a_batch_gets_through_a_limit_and_draws_few_refusals(tls_lab):
    origin, proxy = tls_lab.origin(limiter(10)), tls_lab.stock_proxy(retry_pace="on", proxy_workers=2)
    wires = [proxy.towards(origin) for _ in range(5)]
    assert in_parallel(5, lambda at: {wires[at].request().response().status for _ in range(7)}) == [{200}] * 5
    assert len(origin.requests) < 35 + 15
    assert "pace" in {attempt.get("delay_cause") for record in proxy.records(35) for attempt in record["attempts"]}


def test_only_the_same_credentials_wait_and_never_past_their_deadline(lab):
    origin, proxy = lab.origin(answer(429, headers={"Retry-After": 30}), 200), lab.proxy(retry_pace="on")
    signed = "AWS4-HMAC-SHA256 Credential={}, Signature={}".format
    assert proxy.fetch(origin, "POST", headers={"Authorization": signed("a", 1)}).verdict == (429, 1, "unsafe_method")
    held = proxy.fetch(origin, headers={"Authorization": signed("a", 2), "Retryd-Timeout": "10s"})
    assert (held.verdict, b"retry.pace" in held.body) == ((429, 0, "deadline"), True)
    assert proxy.fetch(origin, headers={"Authorization": signed("b", 3)}).verdict == (200, 1, None)
    assert proxy.api("upstreams")[0]["pace"]["queues"] == 1


def test_an_upstream_that_accepts_nothing_uses_up_the_retries(lab):
    origin = lab.origin(answer(429, headers={"Retry-After": 0}))
    assert lab.proxy(retry_pace="on", retry_max_retries=1).fetch(origin).verdict == (429, 2, "exhausted")


def test_a_refusal_says_how_long_the_pause_lasts_and_spares_another_key_in_the_url(lab):
    origin, proxy = lab.origin(answer(429, b"", {"Retry-After": "50"}), 200), lab.proxy(retry_pace="on")
    _, refused, other = (proxy.fetch(origin, path=f"/?key={key}", headers={"Retryd-Timeout": "5s"}) for key in "aab")
    assert (refused.status, int(refused["Retry-After"]) > 20, other.status) == (429, True, 200)
