"""The admin API, and the commands that use it. Proxy.api() checks each answer against the OpenAPI file."""
import json
import re
import socket
import subprocess

import pytest

from lab.openapi import check_schema, specification
from lab.proxy import BINARY, ROOT
from lab.wire import eventually


def test_the_openapi_file_lists_exactly_the_routes_there_are():
    in_code = re.findall(r'{"([A-Z]+)", "(/\S+)", serve_', (ROOT / "src/admin/admin.c").read_text())
    assert sorted(in_code) == sorted((method.upper(), re.sub(r"{\w+}", "*", path))
                                     for path, item in specification()["paths"].items() for method in item)


def test_upstreams_show_their_breakers_with_the_tripped_ones_first(lab):
    sick, well = lab.origin(503), lab.origin(503, 200)
    proxy = lab.proxy(breaker_open_timeout="1m", breaker_failure_threshold=3)
    for origin in sick, sick, sick, well:
        proxy.fetch(origin)
    first, second = proxy.api("upstreams")
    assert len(sick.requests) == 7 + 6 + 4  # from the tenth failure on, there are no quick retries
    assert (first["upstream"], first["state"], first["failed"]) == (sick.authority, "open", 3)
    assert 30_000 < first["probe_in_ms"] <= 60_000
    assert [second[key] for key in ("state", "requests", "recovered", "retries")] == ["closed", 1, 1, 1]
    status = proxy.api("status")
    assert (status["totals"]["requests"], status["proxy"]) == (4, [f"127.0.0.1:{proxy.port}"])
    assert sum(s["retries"] for s in status["seconds"]) == sum(b["count"] for b in status["delays"]) == 15


def test_a_forced_breaker_stays_until_auto(lab):
    origin = lab.origin(503)
    proxy = lab.proxy(retry_max_retries=0, breaker_open_timeout="1ms", limits_max_upstreams=2)

    def force(mode):
        return proxy.api(f"upstreams/{origin.authority}/breaker", "PUT", {"mode": mode})["state"]
    assert force("open") == "open"
    for _ in range(3):
        proxy.fetch(lab.origin())
    assert proxy.fetch(origin).verdict == (503, 0, "breaker_open")
    force("closed")
    assert [proxy.fetch(origin).verdict[1] for _ in range(5)] == [1] * 5
    assert (proxy.metric("retryd_breaker_state", upstream=origin.authority), force("auto")) == (0, "closed")


def test_waiting_requests_go_when_the_breaker_is_let_go(lab):
    origin, proxy = lab.origin(), lab.proxy(breaker_when_open="wait")
    proxy.command("breaker", origin.authority, "open")
    wire = proxy.towards(origin).request("POST")
    eventually(lambda: proxy.api("upstreams")[0]["waiting"] == 1)
    assert proxy.command("breaker", origin.authority, "auto").stdout == f"{origin.authority}: closed\n"
    assert wire.response().status == 200


def test_history_is_newest_first_filtered_and_free_of_secrets(lab):
    one, two, proxy = lab.origin(503, 200), lab.origin(), lab.proxy(proxy_workers=1)
    trace = {"X-Request-Id": "abc", "traceparent": "00-11-22-01", "Cookie": "s3cret"}
    proxy.fetch(one, "PUT", "/1?k=s3cret", trace, b"s3cret")
    proxy.fetch(two, path="/2")
    proxy.fetch(one, path="/3")

    def paths(query):
        return "".join(record["url"].split("/")[3][0] for record in proxy.api(f"requests?{query}"))
    assert [paths(query) for query in ("", "limit=1", f"upstream={one.authority}", "upstream=127.0.0.1",
                                       "outcome=recovered")] == ["321", "3", "31", "321", "1"]
    oldest = proxy.api("requests")[2]
    assert oldest == proxy.records()[0] and "s3cret" not in json.dumps(oldest)
    assert (oldest["request_id"], oldest["traceparent"]) == ("abc", "00-11-22-01")


def next_event(wire):
    while not (text := wire.read(int(wire.line(), 16) + 2).decode()).startswith("data: "):
        pass
    return json.loads(text.split("\n")[0][6:])


def test_events_arrive_live(lab):
    origin, proxy = lab.origin(200, 200, 503, 200), lab.proxy()
    proxy.fetch(origin, path="/before")
    everything, rescued = (proxy.connect(proxy.admin_port).request(path=f"/api/v1/events{query}")
                           for query in ("", "?outcome=recovered"))
    assert everything.head()["Content-Type"] == rescued.head()["Content-Type"] == "text/event-stream"
    for path in "/plain", "/retried":
        proxy.fetch(origin, path=path)
    event = next_event(everything)
    check_schema(event, {"$ref": "#/components/schemas/Record"})
    assert (event["url"], next_event(rescued)["url"]) == (origin.url + "/plain", origin.url + "/retried")


def test_a_stuck_viewer_misses_records_and_history_stays_bounded(lab):
    proxy = lab.proxy(log_access="off")
    viewer = proxy.connect(proxy.admin_port)
    viewer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    viewer.request(path="/api/v1/events").head()
    wire = proxy.towards(lab.origin())
    for _ in range(1300):
        assert wire.request(path="/" + "\xff" * 2000).response().status == 200
    assert len(proxy.api("requests")) == 1000
    while b"event: missed" not in viewer.read(int(viewer.line(), 16) + 2):
        wire.request().response()


def test_viewers_are_limited_and_one_that_leaves_makes_room(lab):
    proxy = lab.proxy()

    def watch():
        wire = proxy.connect(proxy.admin_port).request(path="/api/v1/events")
        return wire.head().status == 200 and wire
    viewers = [watch() for _ in range(33)]
    assert all(viewers[:32]) and not viewers[32]
    viewers[0].close()
    eventually(watch)


@pytest.mark.parametrize("method, path, headers, body, status", [
    ("GET", "/nothing", {}, None, 404), ("POST", "/api/v1/requests", {}, b"", 405),
    ("GET", "/metrics", {"Origin": "http://evil.test"}, None, 403), ("GET", "/", {"Origin": "null"}, None, 403),
    ("GET", "/api/v1/requests?outcome=nice", {}, None, 400), ("GET", "/api/v1/requests?host=a", {}, None, 400),
    ("GET", "/api/v1/requests?limit=-1", {}, None, 400), ("GET", "/api/v1/requests?%ff=1", {}, None, 400),
    ("PUT", "/api/v1/upstreams/a:1/breaker", {"Content-Type": "text/plain"}, b'{"mode":"open"}', 415),
    *(("PUT", f"/api/v1/upstreams/{name}/breaker", {"Content-Type": "application/json"}, body, 400)
      for name, body in [("a:1", b"{"), ("a:1", b"[]"), ("a:1", b'{"mode":"ajar"}'), ("a", b'{"mode":"open"}')])])
def test_a_wrong_call_gets_a_json_error(lab, method, path, headers, body, status):
    response = lab.proxy().admin(path, method, headers, body)
    assert (response.status, list(json.loads(response.body))) == (status, ["error"])


def test_only_an_address_or_localhost_is_taken_as_host(lab):
    proxy = lab.proxy()
    assert [proxy.connect(proxy.admin_port, host=host).request().response().status
            for host in ("[::1]:1", "LOCALHOST", "rebound.test", "127.0.0.1.rebound.test")] == [200, 200, 403, 403]


def test_status_is_a_table_or_json_and_can_watch(lab):
    origin, proxy = lab.origin(503, 200), lab.proxy()
    assert "No upstreams yet" in proxy.command("status").stdout
    proxy.fetch(origin)
    lines = proxy.command("status").stdout.splitlines()
    assert lines[1] == "1 request: 1 rescued, 0 failed; 0 under way"
    assert lines[4].split() == [origin.authority, "closed", "1", "1", "0", "1", "0", "0"]
    assert json.loads(proxy.command("status", "--json").stdout)["upstreams"][0]["upstream"] == origin.authority
    command = [BINARY, "status", "--watch", "--json", f"--set=admin.listen=127.0.0.1:{proxy.admin_port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**lab.env, "http_proxy": proxy.url}) as watcher:
        first, second = (json.loads(watcher.stdout.readline())["uptime_ms"] for _ in range(2))
        watcher.kill()
    assert second > first


@pytest.mark.parametrize("command", [["status"], ["breaker", "a:1", "open"]])
def test_without_a_daemon_a_command_says_what_to_do(lab, command):
    result = lab.retryd(*command, "--admin", lab.origin(down=True).authority)
    assert result.returncode == 1 and "no daemon answers" in result.stderr and "--admin" in result.stderr
    assert "not retryd's admin port" in lab.retryd(*command, "--admin", lab.origin().authority).stderr


@pytest.mark.long
def test_promtool_accepts_the_metrics_and_the_alert_rules(lab):
    origin, proxy = lab.origin(503), lab.proxy()
    for _ in range(4):
        proxy.fetch(origin, "POST", '/b"ad')
    text = proxy.admin("/metrics").body.decode()
    assert 'scope="POST /b\\"ad"' in text
    lab.run("promtool", "check", "metrics", input=text, check=True)
    lab.run("promtool", "check", "rules", ROOT / "conf/alerts.yml", check=True)


def test_the_alert_rules_name_metrics_that_exist(lab):
    proxy = lab.proxy()
    for _ in range(4):
        proxy.fetch(lab.origin(503, 200))
    text = proxy.admin("/metrics").body.decode()
    for name in re.findall(r"(?:retryd|process)_\w+", (ROOT / "conf/alerts.yml").read_text()):
        assert f"# TYPE {name} " in text
    assert proxy.metric("process_resident_memory_bytes") > 1e6 and proxy.metric("process_open_fds") > 8
    assert proxy.metric("retryd_upstream_connections") == 4


def test_a_closed_admin_connection_takes_nothing_from_the_next_socket(lab):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on")
    for number, request in enumerate(["GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n", "nonsense\r\n\r\n"] * 3):
        kept = proxy.connect(proxy.admin_port, host="localhost")
        assert kept.request(path="/healthz").response().status == 200
        proxy.connect(proxy.admin_port).send(request).read()
        made = kept.request("POST", "/api/v1/shards", {"Content-Type": "application/json"}, b'{"name": "w%d"}' % number)
        port = int(json.loads(made.response().body)["proxy"].rsplit(":")[-1])
        assert proxy.connect(port, prefix=origin.url, host=origin.authority).request().response().status == 200
