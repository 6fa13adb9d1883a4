"""Faults with bodies, sequences and conditions; and shards."""
import base64
import json
import time

import pytest
from grpc import RpcError, StatusCode

from lab.browser import Browser
from lab.grpc_peers import GrpcServer, call, channel
from lab.origin import answer, download
from lab.wire import eventually

JSON = {"Content-Type": "application/json"}


def rig(lab, keys, **settings):
    return lab.proxy(f"[fault f]\nside = client\n{keys}", rig_enabled="on", **settings)


@pytest.mark.both_ways
def test_a_stub_has_its_body_and_headers_and_needs_no_server(lab):
    origin = lab.origin(down=True)
    proxy = rig(lab, 'action = status 200\nbody = {"é": "a; b"}\nheader = X-A: 1, 2\nheader = X-A: 3')
    response = proxy.fetch(origin)
    assert (response.status, response.body.decode(), response.values("X-A")) == (200, '{"é": "a; b"}', ["1, 2", "3"])
    assert proxy.fetch(origin, "HEAD").status == 200


def test_the_file_the_command_and_the_api_take_the_same_keys(lab):
    origin, proxy, data = lab.origin(), lab.proxy(rig_enabled="on"), bytes(range(256)) * 999
    added = proxy.command("fault", "add", "a", "match=*/a", "action=status 201", "header=X-A: 1", "header=X-B: 2",
                          f"body_file={lab.scratch('body', data).name}")
    assert added.returncode == 0, added.stderr
    proxy.api("faults", "POST", {"name": "b", "match": "*/b", "sequence": ["status 202", "pass"], "body": {"n": 1},
                                 "header": ["X-A: 1", "X-B: 2"]}, 201)
    a, b = proxy.fetch(origin, path="/a"), proxy.fetch(origin, path="/b")
    assert (a.body == data, a["X-B"], json.loads(b.body), b["X-B"]) == (True, "2", {"n": 1}, "2")
    assert proxy.fetch(origin, path="/b").body == b"ok"


@pytest.mark.parametrize("keys, message", [
    ("action = reset\nsequence = pass", "sequence"), ("sequence = pass, explode", "explode"),
    ("action = reset\nbody = x", "status"), ("action = status 200\nheader = no colon", "header"),
    ("action = status 200\nheader = Content-Length: 5", "Content-Length"),
    ("action = status 200\nbody_file = nowhere", "nowhere"), ("action = drip fast", "drip")])
def test_a_fault_that_makes_no_sense_is_refused(lab, keys, message):
    result = lab.retryd("check", "-c", lab.scratch("a.ini", f"[rig]\nenabled = on\n[fault f]\n{keys}\n"))
    assert (result.returncode > 0, message in result.stderr) == (True, True), result.stderr


@pytest.mark.both_ways
def test_a_sequence_takes_one_step_a_request_and_its_last_stays(lab):
    origin, proxy = lab.origin(), rig(lab, "sequence = pass, status 503, pass, status 429")
    assert [proxy.fetch(origin).status for _ in range(5)] == [200, 503, 200, 429, 429]
    proxy.api("reset", "POST")
    assert proxy.fetch(origin).status == 200


def graphql(query, name=None):
    return {"method": "POST", "headers": JSON, "body": json.dumps({"query": query, "operationName": name}).encode()}


@pytest.mark.both_ways
@pytest.mark.parametrize("condition, struck, spared", [
    ("when_header = X-Tenant: blue*", {"headers": {"x-tenant": "blue-7"}}, {"headers": {"X-Tenant": "red"}}),
    ("when_header = Authorization: REDACTED", {"headers": {"Authorization": "Bearer a"}}, {}),
    ("when_header = X-REDACTED: 1", {"headers": {"X-Redacted": "1"}}, {}),
    ("when_query = token=REDACTED", {"path": "/?token=a"}, {"path": "/?tokens=a"}),
    ("when_query = page=2", {"path": "/?a=1&page=2"}, {"path": "/?subpage=2&page=22"}),
    ("when_body = two words", {"method": "PUT", "body": b"x" * 99999 + b"two words"},
     {"method": "PUT", "body": b"two"}),
    ("operation = Pay", graphql("mutation Pay { pay }"), graphql("query A { a } mutation Pay { pay }", "A")),
    ("endpoint = GET /users/{id}", {"path": "/users/17?a"}, {"path": "/users/17/orders"})])
def test_a_condition_picks_its_requests(lab, condition, struck, spared):
    origin, proxy = lab.origin(), rig(lab, f"action = status 503\n{condition}")
    assert (proxy.fetch(origin, **spared).status, proxy.fetch(origin, **struck).status) == (200, 503)
    assert [request.body for request in origin.requests] == [spared.get("body", b"")]


@pytest.mark.both_ways
def test_among_many_faults_the_one_that_fits_a_long_request_strikes(lab):
    conditions = [f"operation = op{n}\n" if n % 2 else f"when_query = p{n}=*x y\n" for n in range(1000)]
    proxy = lab.proxy("".join(f"[fault f{n}]\nside = client\n{condition}action = status 201\nbody = {n}\n"
                              for n, condition in enumerate(conditions)), rig_enabled="on")
    origin, query = lab.origin(), "&".join(f"p{n}=x+z" for n in range(3000))

    def batch(*more):
        methods = [*(f"op{n}x" for n in range(4000)), *more]
        return json.dumps([{"jsonrpc": "2.0", "id": 1, "method": method} for method in methods]).encode()
    assert proxy.fetch(origin, "POST", f"/?{query}", JSON, batch()).body == b"ok"
    assert proxy.fetch(origin, "POST", f"/?{query}", JSON, batch("op777")).body == b"777"
    assert proxy.fetch(origin, path=f"/?{query}&p998=ax%20y").body == b"998"


def test_a_delayed_response_comes_late_from_a_server_that_has_acted(lab):
    arrived = []
    origin = lab.origin(lambda request: (arrived.append(time.monotonic()), answer()(request)))
    assert rig(lab, "action = delay-response 600ms").fetch(origin, "POST", body=b"x").body == b"ok"
    assert time.monotonic() - arrived[0] >= 0.55


@pytest.mark.both_ways
def test_a_drip_is_slow_and_whole(lab):
    origin, proxy, began = lab.origin(download(b"x" * 1000)), rig(lab, "action = drip 16kbit"), time.monotonic()
    assert (proxy.fetch(origin).body, time.monotonic() - began >= 0.45) == (b"x" * 1000, True)


@pytest.mark.both_ways
def test_a_cut_upload_is_sent_again_whole(lab):
    origin, data = lab.origin(), bytes(range(256)) * 400
    proxy = lab.proxy("[fault f]\naction = cut-upload 10KiB\nfirst = 1", rig_enabled="on")
    assert proxy.fetch(origin, "PUT", body=data).verdict[:2] == (200, 2)
    assert origin.requests[-1].body == data


def test_a_grpc_client_gets_the_status(lab):
    server, proxy = GrpcServer(lab), rig(lab, "action = grpc resource_exhausted\nbody = too much\nfirst = 1")
    opened = channel(lab, server.authority, proxy.url)
    with pytest.raises(RpcError) as caught:
        opened.unary_unary("/t.T/Get")(b"a", timeout=20)
    assert (caught.value.code(), caught.value.details()) == (StatusCode.RESOURCE_EXHAUSTED, "too much")
    assert call(opened, data=b"a") == b"a"


def test_a_page_reads_the_injected_status_and_its_preflight_uses_nothing_up(tls_lab):
    cors = {f"Access-Control-Allow-{name}": "*" for name in ("Origin", "Headers", "Methods")}
    api = tls_lab.origin(answer(200, b"ok", cors), name="api.test")
    script = f"""<body><script type=module>for (const _ of [1, 2]) {{
        const got = await fetch('{api.url}/pay', {{method: 'PUT', headers: {{'X-A': '1'}}}});
        document.body.append(got.status, got.headers.get('Retry-After') ?? '', ';') }}</script>"""
    page = tls_lab.origin(answer(200, script.encode(), {"Content-Type": "text/html"}), name="api.test")
    proxy = rig(tls_lab, "match = */pay\naction = status 503\nretry_after = 7s\nfirst = 1", tls_intercept="api.test")
    browser = Browser.through(tls_lab, proxy)
    browser.driver.get(page.url)
    browser.find("body", "5037;200;")


def test_a_stub_answers_the_preflight_if_told_to(lab):
    proxy = rig(lab, "action = status 200\nmethods = OPTIONS, PUT")
    response = proxy.fetch(lab.origin(down=True), "OPTIONS", headers={
        "Origin": "http://app.test", "Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "x-a"})
    assert [response[f"Access-Control-Allow-{name}"] for name in ("Origin", "Methods", "Headers", "Credentials")] == [
        "http://app.test", "PUT", "x-a", "true"]


def test_what_a_fault_holds_stays_out_of_the_log(lab):
    proxy = rig(lab, "action = status 200")
    proxy.reload("[fault f]\naction = status 200\nbody = hunter2\nheader = A: hunter2\nwhen_header = A: hunter2")
    eventually(lambda: "reloaded" in proxy.log)
    proxy.reload("[fault f]\naction = status 200\nwhen_header = Cookie hunter2\nheader = Set-Cookie hunter2", 400)
    eventually(lambda: "when_header = ...: expected NAME: VALUE" in proxy.log)
    assert "fault f.body: changed" in proxy.log and "hunter2" not in proxy.log


def test_a_reload_logs_no_query_value_of_a_pattern(lab):
    proxy = rig(lab, "action = reset\nmatch = a.test/?pin=hunter2")
    proxy.reload("[fault f]\naction = reset\nmatch = b.test/?pin=hunter2")
    eventually(lambda: "a.test/?pin=REDACTED -> b.test/?pin=REDACTED" in proxy.log)
    proxy.reload("[fault f]\naction = reset\nmatch = b.test/?pin=hunter22")
    eventually(lambda: "fault f.match: changed" in proxy.log)
    assert "hunter2" not in proxy.log


@pytest.mark.parametrize("key, given, shown", [
    ("when_header", "Authorization: Bearer hunter2", "Authorization: REDACTED"),
    ("when_header", "X-Pin: 1234", "X-Pin: REDACTED"), ("when_header", "Authorization: *", None),
    ("when_header", "X-Tenant: blue*", None), ("when_query", "api_key=hunter2", "api_key=REDACTED"),
    ("when_query", "pin=1234", "pin=REDACTED"), ("when_query", "page=2", None), ("when_query", "token", None),
    ("when_header", "Referer: http://a.test/?pin=1234", "Referer: http://a.test/?pin=REDACTED"),
    ("match", "a.test/?pin=1234&page=2", "a.test/?pin=REDACTED&page=2")])
def test_the_api_shows_a_condition_without_its_secret(lab, key, given, shown):
    proxy = rig(lab, f"action = status 200\n{key} = {given}", proxy_secret_names="pin, x-pin")
    added = proxy.api("faults", "POST", {"name": "g", "action": "reset", key: given}, 201)
    assert [fault[key] for fault in (added, *proxy.api("faults"))] == [shown or given] * 3


@pytest.mark.both_ways
def test_shards_have_their_own_faults_counts_breakers_and_history(lab):
    origin = lab.origin()
    proxy = lab.proxy("[fault once]\nside = client\naction = status 418\nfirst = 1\n"
                      "[fault down]\nshard = a\naction = status 502", rig_enabled="on", rig_record="on",
                      retry_max_retries=0, breaker_failure_threshold=2)

    def statuses(shard, count):
        return [proxy.fetch(origin, headers={"Retryd-Shard": shard}).status for _ in range(count)]
    assert (statuses("a", 4), statuses("b", 2)) == ([418, 502, 502, 503], [418, 200])
    assert origin.requests[0]["Retryd-Shard"] is None
    proxy.records(6)
    assert [len(proxy.api("requests?shard=a")), proxy.api("audit?shard=b")["requests"],
            len(proxy.api("har?shard=b")["log"]["entries"])] == [4, 2, 2]
    assert proxy.command("reset", "--shard", "a").returncode == 0
    assert (proxy.api("requests?shard=a"), len(proxy.api("requests?shard=b"))) == ([], 2)
    assert (statuses("a", 2), statuses("b", 1)) == ([418, 502], [200])


def test_a_proxy_user_is_a_shard_and_its_network_touches_no_other(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(rig_enabled="on")
    assert proxy.command("network", "OFFLINE", "side=client", "shard=w1").returncode == 0

    def curl(user):
        return tls_lab.run("curl", "-sf", "--cacert", tls_lab.ca_file, "-x", proxy.url, "-U", f"{user}:x", origin.url)
    assert (curl("w1").returncode > 0, curl("w2").stdout) == (True, "ok")
    assert base64.b64encode(b"w1:x").decode() not in proxy.log and proxy.api("requests?shard=w1")


def test_shards_may_give_their_faults_the_same_name(lab):
    proxy = lab.proxy(rig_enabled="on")
    for shard in "w1", "w2":
        proxy.command("fault", "add", "pay", "action=reset", "--shard", shard)
    assert [proxy.command("fault", "remove", "pay", "--shard", "w2").returncode for _ in range(2)] == [0, 1]
    assert [fault["shard"] for fault in proxy.api("faults")] == ["w1"]


@pytest.mark.both_ways
def test_a_page_can_read_what_retryd_says_of_an_upstream_fault(lab):
    origin, proxy = lab.origin(), lab.proxy("[fault f]\naction = reset", rig_enabled="on", retry_max_retries=0)
    answers = [proxy.fetch(origin, headers={"Origin": "http://app.test"}) for _ in range(5)]
    assert {(each.status, each["Access-Control-Allow-Origin"]) for each in answers} == {
        (502, "http://app.test"), (503, "http://app.test")}
