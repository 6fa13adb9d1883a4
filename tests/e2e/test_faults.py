"""Scripted faults, on either side of the retry engine."""
import json
import time

import pytest

from lab.origin import answer, download
from lab.wire import eventually

BODY = bytes(range(256)) * 1000
LISTENERS = "[listener a]\nlisten = 127.0.0.1:0\n[listener b]\nlisten = 127.0.0.1:0\n"


def rig(lab, *faults, ini="", **settings):
    proxy = lab.proxy(ini, rig_enabled="on", **settings)
    for number, fault in enumerate(faults):
        proxy.api("faults", "POST", {"name": f"f{number}", "methods": "GET POST", **fault}, 201)
    return proxy


@pytest.mark.both_ways
@pytest.mark.parametrize("action, error, reached", [
    ("status 503", None, 1), ("refuse", "connection_refused", 1), ("reset", "connection_reset", 1),
    ("hang", "response_timeout", 1), ("dns", "dns_error", 1), ("delay 5s", "response_timeout", 1),
    ("lose-response", "connection_reset", 3), ("cut 10KiB", "response_cut", 3)])
def test_the_engine_gets_past_an_upstream_fault(lab, action, error, reached):
    origin = lab.origin(download(BODY))
    proxy = rig(lab, {"action": action, "first": 2}, timeouts_response="500ms")
    assert (proxy.fetch(origin).body == BODY, len(origin.requests)) == (True, reached)
    record = proxy.records()[0]
    assert [(a.get("injected"), a.get("error")) for a in record["attempts"]] == [("f0", error)] * 2 + [(None, None)]
    assert proxy.metric("retryd_injected_total", action=action.split()[0]) == 2
    assert [proxy.api("faults")[0][key] for key in ("hits", "active")] == [2, False]


@pytest.mark.parametrize("action, verdict, reached", [
    ("refuse", (200, 2, None), 1), ("status 503", (503, 1, "unsafe_method"), 0), ("delay 50ms", (200, 1, None), 1),
    ("reset", (502, 1, "unsafe_method"), 0), ("lose-response", (502, 1, "unsafe_method"), 1)])
def test_a_post_meets_a_fault_as_it_would_the_real_thing(lab, action, verdict, reached):
    origin = lab.origin()
    response = rig(lab, {"action": action, "first": 1}).fetch(origin, "POST", body=BODY * 4)
    assert (response.verdict, [request.body for request in origin.requests]) == (verdict, [BODY * 4] * reached)


def test_the_app_meets_a_client_side_status_unretried(lab):
    origin = lab.origin()
    proxy = rig(lab, {"action": "status 429", "retry_after": "1.5s", "side": "client", "first": 5})
    wire = proxy.towards(origin)
    responses = [wire.request("POST", body=BODY).response() for _ in range(6)]
    assert [response.verdict for response in responses] == [(429, 0, None)] * 5 + [(200, 1, None)]
    assert (responses[0]["Retry-After"], responses[0]["Retryd-Injected"]) == ("2", "f0")
    assert proxy.records()[0]["injected"] == "f0"


@pytest.mark.parametrize("action, reached", [("refuse", 0), ("reset", 0), ("lose-response", 1), ("hang", 0)])
def test_the_app_meets_a_real_reset(lab, action, reached):
    origin, proxy = lab.origin(), rig(lab, {"action": action, "side": "client"}, timeouts_total="600ms")
    started = time.monotonic()
    with pytest.raises(ConnectionResetError):
        proxy.fetch(origin, "POST", body=b"1")
    assert len(origin.requests) == reached and (action != "hang" or time.monotonic() - started > 0.5)


def test_the_app_meets_a_cut_a_delay_and_a_dns_failure(lab):
    origin = lab.origin(download(BODY))
    proxy = rig(lab, *({"action": action, "side": "client", "first": 1}
                       for action in ("cut 1000B", "delay 300ms", "dns")))
    cut, started = proxy.fetch(origin), time.monotonic()
    assert (cut.whole, cut.body, len(origin.requests)) == (False, BODY[:1000], 1)
    assert proxy.fetch(origin).body == BODY and time.monotonic() - started > 0.29
    assert proxy.fetch(origin).verdict == (502, 0, None)


def test_a_fault_keeps_to_its_host_path_method_and_time(lab):
    origin = lab.origin(name="api.test")
    proxy = rig(lab, {"action": "status 418", "match": "api.test/login", "methods": ["post"], "for": "1500ms"})
    assert [proxy.fetch(to, method, path).status for to, method, path in [
        (origin, "POST", "/login?x"), (origin, "GET", "/login"), (origin, "POST", "/"),
        (lab.origin(), "POST", "/login")]] == [418, 200, 200, 200]
    eventually(lambda: proxy.fetch(origin, "POST", "/login").status == 200)


def test_a_seeded_rate_repeats_after_a_reset_and_in_another_process(lab):
    origin, ini = lab.origin(), "[fault some]\naction = status 418\nrate = 30%\n"

    def statuses(proxy):
        wire = proxy.towards(origin)
        return [wire.request().response().status for _ in range(100)]
    proxy = rig(lab, ini=ini, rig_seed=7)
    first = statuses(proxy)
    proxy.api("reset", "POST")
    assert first == statuses(proxy) == statuses(rig(lab, ini=ini, rig_seed=7))
    assert first != statuses(rig(lab, ini=ini, rig_seed=8))
    assert 15 < first.count(418) < 45


def test_one_devices_trouble_opens_no_breaker_for_another(lab):
    origin = lab.origin()
    proxy = rig(lab, {"action": "status 503", "listener": "a"}, ini=LISTENERS, breaker_open_timeout="1m")
    one, other = (proxy.connect(proxy.listener_port(name), prefix=origin.url) for name in "ab")
    assert [one.request().response()["Retryd-Reason"] for _ in range(4)][-1] == "breaker_open"
    assert other.request().response().status == proxy.fetch(origin).status == 200
    assert {row["scope"]: row["state"] for row in proxy.api("upstreams")} == {
        "a GET /": "open", "a": "closed", None: "closed"}


def test_a_reset_goes_back_to_the_file_and_clears_everything(lab):
    origin = lab.origin()
    proxy = rig(lab, {"action": "reset"}, ini="[fault filed]\naction = status 418\nfirst = 1",
                breaker_failure_threshold=3)
    assert [proxy.fetch(origin).status for _ in range(5)] == [418, 502, 502, 502, 503]
    proxy.api("network", "PUT", {"profile": "offline"})
    assert proxy.command("reset").returncode == 0
    assert (proxy.api("requests"), proxy.api("upstreams"), proxy.api("network")["profile"]) == ([], [], "none")
    assert [proxy.fetch(origin).status for _ in range(2)] == [418, 200]


def test_faults_strike_tunnels_that_are_not_parsed(lab):
    origin = lab.origin(talk=lambda wire: wire.send(BODY).read())
    proxy = rig(lab, *({"action": action, "methods": None, "first": 1} for action in ("refuse", "cut 100B", "reset")))
    cut = proxy.tunnel(origin.authority)
    assert (cut.read(100), proxy.records()[0]["outcome"]) == (BODY[:100], "recovered")
    for wire in cut, proxy.connect().send(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\n"):
        with pytest.raises(ConnectionResetError):
            wire.read()
    assert proxy.tunnel(origin.authority).read(len(BODY)) == BODY


def test_faults_are_added_listed_and_removed_from_the_shell(lab):
    origin, proxy = lab.origin(answer(201)), rig(lab)
    added = proxy.command("fault", "add", "a.b", "action=status 418", "first=2", "side=client").stdout
    assert added == "a.b: status 418; match=* side=client first=2; hits: 0\n"
    assert proxy.fetch(origin).status == 418
    assert json.loads(proxy.command("fault", "list", "--json").stdout)[0]["hits"] == 1
    assert proxy.command("fault", "remove", "a.b").returncode == 0
    assert (proxy.fetch(origin).status, proxy.command("fault", "remove", "a.b").returncode) == (201, 1)


@pytest.mark.parametrize("fault, cause", [
    ({"action": "reset"}, "needs a name"), ({"name": "x"}, "`action` is missing"),
    ({"name": "x", "action": "cut 5"}, "cut 10KiB"), ({"name": "x", "action": "hang", "rate": 0.3}, "write 30%"),
    ({"name": "x", "action": "hang", "frist": 1}, "did you mean first?"),
    ({"name": "x", "action": "hang", "listener": "nobody"}, "no [listener nobody]")])
def test_a_wrong_fault_is_refused_with_the_cause(lab, fault, cause):
    assert cause in rig(lab).api("faults", "POST", fault, 400)["error"]


def test_with_the_rig_off_nothing_strikes_and_commands_say_how_to_turn_it_on(lab):
    proxy = lab.proxy("[fault all]\naction = reset")
    assert proxy.fetch(lab.origin()).verdict == (200, 1, None)
    for command in ["fault", "list"], ["network", "3g"], ["audit"]:
        result = proxy.command(*command)
        assert result.returncode == 1 and "rig.enabled=on" in result.stderr


def test_a_delay_holds_a_tunnel_up_once_and_a_hang_for_good(lab):
    origin = lab.origin(talk=lambda wire: wire.send("hello").read())
    proxy = rig(lab, *({"action": action, "methods": None, "first": 1} for action in ("delay 300ms", "hang")),
                timeouts_tunnel_idle="1s")
    began = time.monotonic()
    assert proxy.tunnel(origin.authority).read(5) == b"hello" and time.monotonic() - began > 0.29
    with pytest.raises(ConnectionResetError):
        proxy.tunnel(origin.authority).read(1)


def test_the_shell_lists_faults_and_networks_or_says_that_there_are_none(lab):
    proxy = rig(lab, ini=LISTENERS)
    assert proxy.command("fault", "list").stdout.startswith("No faults.")
    assert " subway" in proxy.command("network").stdout
    proxy.command("fault", "add", "a", "action=reset")
    assert proxy.command("fault", "list").stdout.startswith("a: reset;")
    assert proxy.command("network", "3g", "listener=a", "match=a.test").stdout == (
        "3g on the upstream side, for the listener a, for a.test\n")
    assert "quote a value" in proxy.command("fault", "add", "b", "action=status", "503").stderr


@pytest.mark.parametrize("pasted, struck, spared", [
    ("/items?ids=1,2", "/items?ids=1,2", "/items?ids=1"), ("/items?src=REDACTED", "/items?src=mail", "/items?to=1"),
    ("/a,b", "/a,b", "/a")])
def test_a_pasted_url_strikes_that_request(lab, pasted, struck, spared):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on")
    proxy.api("faults", "POST", {"name": "f", "match": origin.url + pasted, "action": "status 418"}, 201)
    assert [proxy.fetch(origin, path=path).status for path in (struck, spared)] == [418, 200]


@pytest.mark.parametrize("first, hidden_by", [
    ({}, "stub"), ({"match": "a.test"}, "stub"), ({"match": "a.test/you"}, None), ({"first": 1}, None),
    ({"methods": "POST"}, None), ({"shard": "w1"}, None), ({"side": "client"}, "stub")])
def test_a_rule_that_another_one_hides_is_marked(lab, first, hidden_by):
    proxy = lab.proxy(rig_enabled="on")
    proxy.api("faults", "POST", {"name": "stub", "match": "a.test/me", "action": "status 200", **first}, 201)
    assert proxy.api("faults", "POST", {"name": "f", "match": "a.test/me", "action": "reset"}, 201)[
        "hidden_by"] == hidden_by
