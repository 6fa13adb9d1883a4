"""The audit, with small apps: one careful, and one for each mistake. Its thresholds are tested in virtual time."""
import itertools
import json
import os
import random
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from lab.origin import answer
from lab.proxy import ROOT
from lab.services import OKHTTP
from lab.wire import eventually


def failing(lab, action="status 503", keys=""):
    return lab.proxy(f"[fault down]\nside = client\naction = {action}\n{keys}", rig_enabled="on")


def rules(proxy):
    return {finding["rule"] for finding in proxy.api("audit")["findings"]}


def careful_waits():
    dice = random.Random(3)
    return [0.06 * 2 ** n * dice.uniform(0.5, 1.5) for n in range(4)]


def app(proxy, waits, method="GET", keys=(), path="/"):
    wire, keys = proxy.connect(prefix="http://api.test"), iter(keys)
    for wait in [0, *waits]:
        time.sleep(wait)
        key = next(keys, None)
        wire.request(method, path, {"Idempotency-Key": key} if key else None, b"amount=1").response()


def test_a_careful_app_is_not_accused(lab):
    proxy = failing(lab)
    app(proxy, careful_waits(), "POST", itertools.repeat("one key"))
    assert (rules(proxy), proxy.api("audit")["retries"], proxy.command("audit").returncode) == (set(), 4, 0)


@pytest.mark.long
def test_nor_is_a_careful_okhttp_interceptor(lab, java_classes):
    origin, proxy = lab.origin(), failing(lab, keys="first = 4")
    result = lab.run(*OKHTTP, "-Dhttp.proxyHost=127.0.0.1", f"-Dhttp.proxyPort={proxy.port}", "-Dhttp.nonProxyHosts=",
                     "CarefulPost", origin.url, env=java_classes)
    assert (result.stdout, rules(proxy), proxy.api("audit")["retries"]) == ("200\n", set(), 4)


def test_nor_is_polling_a_new_token_or_another_order(lab):
    proxy = lab.proxy(rig_enabled="on", breaker_enabled="off")
    poller, guarded, shop = (proxy.towards(lab.origin(answer(status))) for status in (200, 401, 500))
    for n in range(12):
        poller.request().response()
        shop.request("POST", body=b"order %d" % n).response()
    for token in "old", "new":
        guarded.request(headers={"Authorization": token}).response()
    assert rules(proxy) == set()


@pytest.mark.parametrize("rule, action, keys, behaviour", [
    ("unsafe_retry", "status 503", "", {"waits": [0.05], "method": "POST"}),
    ("unsafe_retry", "status 503", "", {"waits": [0.05, 0.2], "method": "PATCH", "keys": "abc"}),
    ("permanent_retry", "status 404", "", {"waits": [0.05]}),
    ("no_backoff", "status 503", "", {"waits": [0] * 4}),
    ("no_jitter", "status 503", "", {"waits": [0.1, 0.2, 0.4, 0.8]}),
    ("endless_retry", "status 503", "", {"waits": careful_waits() + [0] * 7}),
    ("ignored_retry_after", "status 429", "retry_after = 30s", {"waits": [0.05]})])
def test_each_mistake_is_found_and_no_other(lab, rule, action, keys, behaviour):
    proxy = failing(lab, action, keys)
    for _ in range(8):  # a busy machine adds jitter of its own
        proxy.api("reset", "POST")
        app(proxy, **behaviour)
        if rules(proxy) == {rule}:
            break
    assert rules(proxy) == {rule}


def test_the_report_has_evidence_a_fix_and_junit_and_fails_the_build(lab):
    proxy = failing(lab)
    app(proxy, [0], "POST", path="/<pay>?token=s3cret")
    result = proxy.command("audit", "--junit", "audit.xml")
    assert result.returncode == 1 and "s3cret" not in result.stdout
    assert result.stdout.startswith("unsafe_retry: POST http://api.test/<pay>?token=REDACTED\n  seen: from 20")
    assert "after status 503, with no Idempotency-Key\n  fix:  Make one" in result.stdout
    suite = ElementTree.parse(lab.folder / "audit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("7", "1")
    assert "/<pay>" in suite.find("testcase[@name='unsafe_retry']/failure").text


def run_steps(lab, script, user=2000):
    """Pipes the steps into a shell, with stand-ins for the tools that note how they are called."""
    for tool in "adb", "xcrun", "networksetup":
        (lab.folder / tool).write_text(f'#!/bin/sh\ncat\n[ "$2" = id ] && echo {user} || echo {tool} "$@"\n')
        (lab.folder / tool).chmod(0o755)
    return lab.run("sh", input=script, env={"PATH": f"{lab.folder}:{os.defpath}"}, check=True).stdout.splitlines()


def test_a_device_gets_a_certificate_that_exists(lab):
    proxy = lab.proxy(tls_intercept="*", tls_ca_dir=lab.ca_file.parent)
    pem = lab.ca_file.read_text()
    lab.ca_file.unlink()  # as if it were a service's, and closed to us
    of_daemon, made_now = (Path(json.loads(result.stdout)["certificate"]) for result in (
        proxy.command("device", "android", "--json"),
        lab.retryd("device", "android", "--json", "--set=admin.listen=off", "--set=tls.intercept=*")))
    assert (of_daemon.read_text() == pem, "BEGIN CERTIFICATE" in made_now.read_text()) == (True, True)


def test_android_makes_the_emulators_address_for_its_host_mean_loopback(lab):
    proxy = lab.proxy(proxy_deny_targets="private")  # so that the address itself is never dialled
    url = f"http://10.0.2.2:{lab.origin().port}/"
    for options, status in ([], 200), (["--undo"], 403):
        proxy.command("device", "android", *options)
        assert proxy.connect().request(path=url).response().status == status


def test_the_device_steps_name_this_daemons_port_and_ca(lab):
    folder = lab.folder / "it's a ca"
    proxy = lab.proxy("[listener pixel]\nlisten = 127.0.0.1:0", tls_intercept="*", tls_ca_dir=folder)
    android, port = proxy.command("device", "android", "--listener", "pixel").stdout, proxy.listener_port("pixel")
    name = json.loads(lab.retryd("ca", "path", "--json", f"--set=tls.ca_dir={folder}").stdout)["android_name"]
    assert "<debug-overrides>" in android
    assert f"adb push {folder}/ca.pem /sdcard/Download/retryd-ca.crt" in run_steps(lab, android)
    assert f"adb push {folder}/ca.pem /data/misc/user/0/cacerts-added/{name}" in run_steps(lab, android, 0)
    assert run_steps(lab, android)[-2:] == [f"adb reverse tcp:{port} tcp:{port}",
                                            f"adb shell settings put global http_proxy 127.0.0.1:{port}"]
    assert run_steps(lab, proxy.command("device", "android", "--undo").stdout)[-2].endswith("http_proxy :0")
    assert run_steps(lab, proxy.command("device", "ios").stdout)[1:] == [
        f"networksetup -setsecurewebproxy Wi-Fi 127.0.0.1 {proxy.port}",
        f"xcrun simctl keychain booted add-root-cert {folder}/ca.pem"]
    without_daemon = lab.retryd("device", "ios", "--json", "--set=admin.listen=off", "--set=proxy.listen=127.0.0.1:99")
    assert json.loads(without_daemon.stdout)["port"] == 99


def test_the_emulators_bytes_are_understood(tls_lab):
    """Port 80 comes in absolute form, any other as CONNECT to an address. A loopback address stands for the host's."""
    lab = tls_lab
    plain, secure = lab.origin(503, 200, tls=None), lab.origin(503, 200)
    example = (ROOT / "conf/examples/emulators.ini").read_text().replace(":7401", ":0").replace(":7402", ":0")
    proxy = lab.proxy(example, dns_hosts="127.0.2.2=127.0.0.1")
    port = proxy.listener_port("emulator-5554")
    wire = proxy.connect(port).send(f"GET http://127.0.2.2:{plain.port}/ HTTP/1.1\r\nHost: 127.0.2.2\r\n\r\n")
    assert wire.response()["Content-Length"] == "2"
    wire = proxy.connect(port, host="api.test").send(f"CONNECT 127.0.2.2:{secure.port} HTTP/1.1\r\n\r\n")
    assert wire.sock.recv(1000) == b"HTTP/1.1 200 Connection established\r\n\r\n"
    assert wire.start_tls(lab.ca_file, "api.test").request().response().verdict == (200, 2, None)
    assert "hosts = 10.0.2.2=127.0.0.1" in lab.retryd("check", "--dump", "-c", proxy.config).stdout


def multipart(boundary):
    return ("/", {"Content-Type": f"multipart/form-data; boundary={boundary}"},
            f"--{boundary}\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--{boundary}--\r\n".encode())


@pytest.mark.parametrize("first, second, is_doubled", [
    (("/", {}, b'{"at": 1798000000123}'), ("/", {}, b'{"at": 1798000001456}'), True),
    (("/", {}, b'{"at": "2026-12-29T03:04:59.1Z"}'), ("/", {}, b'{"at": "2026-12-29T03:05:01.7Z"}'), True),
    (multipart("aaa111"), multipart("bbb222"), True),
    (("/", {"Idempotency-Key": "a"}, b"x"), ("/", {"Idempotency-Key": "b"}, b"x"), True),
    (("/?_=0.123", {}, b"x"), ("/?_=0.987", {}, b"x"), True),
    (("/", {"X-Idempotency-Token": "a"}, b"x"), ("/", {"X-Idempotency-Token": "a"}, b"x"), False),
    (*[("/", {}, b'{"idempotency_key": null, "pull_request_id": 7}')] * 2, True),
    (*[("/", {}, b'{"query": "mutation($clientMutationId: ID) {a(clientMutationId: $clientMutationId)}"}')] * 2, True),
    (("/", {}, b'{"request_id": "order:1"}'), ("/", {}, b'{"request_id": "order:2"}'), True),
    (("/?r=0.1234567890123", {}, b"x"), ("/?r=0.9876543210987", {}, b"x"), True),
    (*[("/checkout/sessions", {}, b"x")] * 2, True),
    (*[("/", {}, b'{"request_id": "order:1"}')] * 2, False),
    (*[("/", {}, b'{"query": "query A { a }", "extensions": {"persistedQuery": {}}}')] * 2, False),
    (("/", {}, b'{"friend_request_id": 7}'), ("/", {}, b'{"friend_request_id": 8}'), False),
    (("/", {"Authorization": "Bearer a"}, b"x"), ("/", {"Authorization": "Bearer b"}, b"x"), False),
    (("/", {}, b'{"item": 1}'), ("/", {}, b'{"item": 2}'), False),
    (("/", {}, b'{"day": "2026-12-29T03:04:00Z"}'), ("/", {}, b'{"day": "2026-12-30T03:04:00Z"}'), False),
    (*[("/graphql", {"Content-Type": "application/json"}, b'{"query": "{ me }"}')] * 2, False),
    (*[("/oauth/token", {}, b"grant_type=password&password=x")] * 2, False)])
def test_a_doubled_write_is_known_whatever_has_changed_in_it(lab, first, second, is_doubled):
    origin, proxy = lab.origin(), failing(lab, "lose-response", "first = 1")
    with pytest.raises((OSError, EOFError)):
        proxy.fetch(origin, "POST", *first)
    proxy.records()
    proxy.fetch(origin, "POST", *second)
    proxy.records(2)
    assert ("duplicate_write" in rules(proxy), bool(rules(proxy))) == (is_doubled, is_doubled)
    assert proxy.command("audit", "--strict").returncode == is_doubled


def test_polling_for_something_to_appear_is_no_mistake(lab):
    proxy = failing(lab, "status 404")
    app(proxy, [0.15] * 5)
    assert rules(proxy) == set()


def test_retries_while_offline_over_https_are_seen(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(rig_enabled="on", rig_network="offline", rig_side="client")
    for _ in range(12):
        tls_lab.run("curl", "-x", proxy.url, origin.url)
    eventually(lambda: "endless_retry" in rules(proxy))


def test_the_ignore_list_takes_a_rule_everywhere_or_for_a_pattern(lab):
    proxy = lab.proxy("[fault down]\nside = client\naction = status 503", rig_enabled="on",
                      rig_audit_ignore="no_backoff, no_jitter, unsafe_retry:api.test/log*")
    for path in "/logs", "/pay":
        app(proxy, [0] * 4, "POST", path=path)
    assert [(each["rule"], each["url"]) for each in proxy.api("audit")["findings"]] == [
        ("unsafe_retry", "http://api.test/pay")]


def test_strict_fails_when_the_test_has_proved_nothing(lab):
    proxy = failing(lab, keys="match = */pay")
    assert [proxy.command("audit", *flags).returncode for flags in ([], ["--strict"])] == [0, 1]
    proxy.fetch(lab.origin())
    proxy.records()
    result = proxy.command("audit", "--strict")
    assert (result.returncode, "down" in result.stdout + result.stderr) == (1, True)
    app(proxy, [], path="/pay")
    assert proxy.command("audit", "--strict").returncode == 0
    assert f"seed {proxy.api('status')['seed']}" in proxy.command("status").stdout


def test_one_mistake_on_many_urls_is_one_finding_with_its_count(lab):
    origin, proxy = lab.origin(400), lab.proxy(rig_enabled="on")
    for number in range(30):
        proxy.fetch(origin, path=f"/items/{number // 2}")
    proxy.records(30)
    assert [(each["rule"], each["count"]) for each in proxy.api("audit")["findings"]] == [("permanent_retry", 15)]
