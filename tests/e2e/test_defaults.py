"""What `strategy = auto` and `failure_threshold = auto` do, with the default delays."""
import json
import threading
import time

import pytest

from lab.lab import in_parallel
from lab.origin import after, answer, sequence, silence
from lab.wire import eventually


def by_path(**statuses):
    return lambda request: answer(statuses.get(request.target.split("/")[1], 200))(request)


def delays(record):
    return [attempt["delay_ms"] for attempt in record["attempts"][1:]]


@pytest.mark.both_ways
def test_the_first_retries_are_quick_but_not_after_429(lab):
    proxy = lab.stock_proxy(retry_jitter="none")
    proxy.fetch(lab.origin(503, 503, 503, 200))
    proxy.fetch(lab.origin(429, 200))
    assert list(map(delays, proxy.records(2))) == [[25, 50, 150], [1000]]


def test_a_restart_is_bridged_by_one_dialler_and_the_oldest_goes_first(lab):
    origin, proxy, wires = lab.origin(down=True), lab.stock_proxy(proxy_workers=1), []
    began = time.monotonic()
    for number in range(20):
        wires.append(proxy.towards(origin).request("POST", f"/{number}", body=b"1"))
        eventually(lambda: proxy.api("status")["active_requests"] == len(wires))
    eventually(lambda: proxy.metric("retryd_attempts_total") >= 24 and proxy.api("upstreams")[0]["waiting"] == 20)
    assert proxy.metric("retryd_attempts_total") <= 21 + 4 * (time.monotonic() - began)
    origin.start()
    assert [wire.response().status for wire in wires] == [200] * 20
    records = sorted(proxy.records(20), key=lambda record: record["id"])
    assert [record["attempt_count"] for record in records[1:]] == [2] * 19
    assert len(origin.requests) == 20


def test_a_dead_upstream_is_waited_for_nine_seconds_and_then_its_breaker_opens(lab):
    origin, proxy = lab.origin(down=True), lab.stock_proxy(breaker_open_timeout="1m")
    responses = in_parallel(3, lambda _: proxy.fetch(origin))
    assert {(each.status, each["Retryd-Reason"]) for each in responses} == {(502, "deadline")}
    assert b"has taken no connection within the retry window" in responses[0].body
    assert min(record["duration_ms"] for record in proxy.records(3)) >= 9000
    assert proxy.fetch(origin).verdict == (503, 0, "breaker_open")


def test_a_dial_is_not_repeated_with_no_retries_or_with_a_fallback(lab):
    origin, spare = lab.origin(down=True), lab.origin()
    proxy = lab.stock_proxy(f"[route r]\nmatch = */covered\nfallback = {spare.url}")
    assert proxy.fetch(origin, headers={"Retryd-Max-Retries": 0}).verdict == (502, 1, "exhausted")
    assert proxy.fetch(origin, path="/covered").verdict == (200, 2, None)


def test_a_breaker_that_is_forced_open_ends_the_dialling(lab):
    origin, proxy = lab.origin(down=True), lab.stock_proxy()
    wire = proxy.towards(origin).request()
    eventually(lambda: proxy.api("upstreams"))
    proxy.api(f"upstreams/{origin.authority}/breaker", "PUT", {"mode": "open"})
    assert wire.response()["Retryd-Reason"] == "breaker_open"


@pytest.mark.both_ways
def test_an_endpoint_has_a_breaker_of_its_own_which_shows_only_while_it_is_not_closed(lab):
    origin, proxy = lab.origin(by_path(**{'b"ad': 503})), lab.stock_proxy(breaker_open_timeout="2s")
    responses = [proxy.fetch(origin, "POST", f'/b"ad/{number % 3}?key=secret') for number in range(4)]
    assert [each["Retryd-Reason"] for each in responses] == ["unsafe_method"] * 3 + ["breaker_open"]
    assert b'for POST /b"ad/{id}' in responses[3].body and responses[3]["Retry-After"]
    assert proxy.fetch(origin, "POST", "/good").status == 200
    assert [(row["scope"], row["failed"]) for row in proxy.api("upstreams")] == [('POST /b"ad/{id}', 4), (None, 4)]
    assert proxy.metric("retryd_breaker_state", scope='POST /b\\"ad/{id}') in (1, 2)

    origin.rescript(200)
    eventually(lambda: proxy.fetch(origin, "POST", '/b"ad/1').status == 200)
    assert [row["scope"] for row in proxy.api("upstreams")] == [None]
    assert b"scope=" not in proxy.admin("/metrics").body and "secret" not in proxy.log


def test_three_failing_endpoints_open_the_host(lab):
    origin, proxy = lab.origin(503), lab.stock_proxy(breaker_open_timeout="1m")
    assert [proxy.fetch(origin, "POST", f"/{name}").verdict[1] for name in "abca"] == [1, 1, 1, 0]


def test_only_so_many_endpoints_are_remembered(lab):
    origin, proxy = lab.origin(by_path(bad=503)), lab.stock_proxy(breaker_open_timeout="1m", log_access="off")
    wire = proxy.towards(origin)
    for number in range(120):
        for path in "/good", *[f"/bad/x{number}"] * 3:
            wire.request("POST", path).response()
    for number in range(4200):
        wire.request(path=f"/x{number // 100}/x{number % 100}").response()
    assert len(proxy.api("upstreams")) == 1 + 100
    proxy.api(f"upstreams/{origin.authority}/breaker", "PUT", {"mode": "closed"})
    assert len(proxy.api("upstreams")) == 1


def test_requests_wait_at_an_endpoint_and_others_pass(lab):
    origin, proxy = lab.origin(by_path(bad=503)), lab.stock_proxy(breaker_when_open="wait", breaker_open_timeout="2s")
    for _ in range(3):
        proxy.fetch(origin, "POST", "/bad")
    wires = [proxy.towards(origin).request("POST", "/bad") for _ in range(3)]
    origin.rescript(200)
    assert proxy.fetch(origin, path="/good").status == 200
    assert [wire.response().verdict for wire in wires] == [(200, 1, None)] * 3


def leave_after(proxy, origin, seconds, agent="hasty"):
    before = proxy.api("status")["totals"]["requests"]
    wire = proxy.towards(origin).request(headers={"User-Agent": agent})
    time.sleep(seconds)
    wire.close()
    eventually(lambda: proxy.api("status")["totals"]["requests"] > before)


def test_a_client_that_leaves_during_a_wait_has_given_up_and_counts_for_the_breaker(lab):
    origin = lab.origin(answer(503, headers={"Retry-After": 5}))
    proxy = lab.stock_proxy(breaker_open_timeout="1m", log_level="debug")
    for count in 1, 2, 3:
        wire = proxy.towards(origin).request()
        eventually(lambda: proxy.log.count("goes again") == count)
        wire.close()
    assert [(each["outcome"], each["gave_up_waiting"]) for each in proxy.records(3)] == [("cancelled", True)] * 3
    assert "3 requests: 0 rescued, 0 failed, 3 gave up waiting;" in proxy.command("status").stdout
    assert proxy.metric("retryd_gave_up_waiting_total") == 3
    assert proxy.fetch(origin).verdict == (503, 0, "breaker_open")


def test_run_says_that_the_command_gave_up_waiting(lab):
    origin = lab.origin(answer(503, headers={"Retry-After": 5}))
    result = lab.retryd("run", "--", "sh", "-c", f"curl -sm 2 {origin.url}; sleep 0.5")
    assert "0 failed, 1 gave up waiting" in result.stderr


def teach_patience(proxy, origin):
    """A loaded machine can make two ages differ, so this goes on until two agree."""
    ages = [0, 1]
    while abs(ages[-1] - ages[-2]) > ages[-1] / 12:
        leave_after(proxy, origin, 2)
        ages.append(proxy.records(len(ages) - 1)[-1]["duration_ms"])


def test_an_app_that_has_left_twice_gets_the_real_answer_in_time(lab):
    busy = answer(503, b"busy")
    origin, proxy = lab.origin(busy), lab.stock_proxy(retry_jitter="none", breaker_enabled="off")
    teach_patience(proxy, origin)
    for script in [busy], [busy, silence]:
        origin.rescript(*script)
        response = proxy.fetch(origin, headers={"User-Agent": "hasty"})
        assert (response.status, response["Retryd-Reason"], response.body) == (503, "deadline", b"busy")

    origin.rescript(503, sequence(after(2.5), 200))
    assert proxy.fetch(origin, headers={"User-Agent": "another"}).status == 200
    origin.rescript(sequence(after(3.5), 200), 503, sequence(after(2.5), 200))
    assert [proxy.fetch(origin, headers={"User-Agent": "hasty"}).status for _ in range(2)] == [200, 200]


@pytest.mark.parametrize("path, headers", [
    ("/", {"Authorization": 'OAuth oauth_consumer_key="k",oauth_nonce="n"'}), ("/?a=1&oauth_nonce=n", {}),
    ("/", {"Authorization": 'Digest username="u", nonce="n", nc=00000001'}), ("/", {"DPoP": "proof"})])
def test_a_request_that_is_signed_for_one_use_is_dialled_again_but_sent_once(lab, path, headers):
    origin, proxy = lab.origin(503, down=True), lab.stock_proxy(retry_hedge_after="1ms")
    threading.Timer(0.3, origin.start).start()
    response = proxy.fetch(origin, path=path, headers=headers)
    assert (response.status, response["Retryd-Reason"], len(origin.requests)) == (503, "unsafe_method", 1)
    assert "one use" in proxy.records()[0]["detail"]


def test_a_parent_that_reads_the_request_gets_via(lab):
    parent = lab.origin()
    lab.stock_proxy(parent_url=parent.url).connect(prefix="http://far.test").request().response()
    assert parent.requests[0]["Via"] == "1.1 " + parent.requests[0]["CDN-Loop"]


def test_check_and_explain_say_which_strategy_is_in_force(lab):
    config = lab.scratch("retryd.ini", "[route slow]\nmatch = slow.test\nretry.strategy = exponential")
    assert lab.retryd("check", "-c", config).stdout.splitlines()[1:] == [
        "strategy: auto, with at most 6 retries",
        "strategy of route slow: exponential, with at most 3 retries"]
    dump = lab.scratch("dump.ini", lab.retryd("check", "-c", config, "--dump").stdout)
    for file in config, dump:
        reports = [json.loads(lab.retryd("explain", "GET", f"http://{host}/", "-c", file, "--json").stdout)
                   for host in ("a.test", "slow.test")]
        assert [(each["strategy"]["name"], len(each["delays"]), each["retry_window_ms"], each["open_ended"])
                for each in reports] == [("auto", 6, 9000, True), ("exponential", 3, None, True)]


def test_auto_brings_no_thundering_herd_back(lab):
    rows = {row["name"]: row for row in json.loads(lab.retryd("simulate", "--json").stdout)["strategies"]}
    auto, jittered, herd = rows["auto"], rows["exponential, proportional jitter"], rows["exponential"]
    assert auto["success_percent"] >= jittered["success_percent"] - 1 and auto["calls"] <= 1.05 * jittered["calls"]
    assert auto["peak_per_second"] < herd["peak_per_second"] / 4
