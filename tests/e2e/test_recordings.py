"""Recording to HAR, and replaying from it."""
import base64
import gzip
import json
from pathlib import Path

import jsonschema
import pytest

from lab.origin import answer, reset

HAR_SCHEMAS = Path("/usr/share/nodejs/har-schema/lib")
JSON = {"Content-Type": "application/json"}
BINARY_BODY = bytes(range(256)) * 300


def validate(har):
    schemas = {path.name: json.loads(path.read_text()) for path in HAR_SCHEMAS.glob("*.json")}
    resolver = jsonschema.RefResolver("", schemas["har.json"], store=schemas)
    jsonschema.Draft6Validator(schemas["har.json"], resolver=resolver).validate(har)


def recorded(proxy, count):
    proxy.records(count)
    text = proxy.command("har").stdout
    validate(json.loads(text))
    return text


def replaying(lab, har, **settings):
    return lab.proxy(rig_enabled="on", rig_replay=lab.scratch("a.har", har), **settings)


@pytest.mark.both_ways
def test_what_was_recorded_is_replayed_in_order_with_no_server(lab):
    origin = lab.origin(503, answer(200, "é1".encode()), answer(404, b"2"), answer(200, BINARY_BODY),
                        answer(200, gzip.compress(b"packed"), {"Content-Encoding": "gzip"}), answer(201, b"a"),
                        answer(201, b"b"))
    requests = [("GET", "/n?x=1"), ("GET", "/n?x=1"), ("GET", "/bytes"), ("GET", "/gzip"),
                ("POST", "/p", JSON, b'{"a":1}'), ("POST", "/p", JSON, b'{"b":1}')]
    recorder = lab.proxy(rig_enabled="on", rig_record="on")
    for request in requests:
        recorder.fetch(origin, *request)
    proxy = replaying(lab, recorded(recorder, 6))
    origin.stop()
    answers = [proxy.fetch(origin, *requests[n]) for n in (5, 4, 3, 2, 0, 0, 0)]
    assert [(each.status, each.body) for each in answers] == [
        (201, b"b"), (201, b"a"), (200, b"packed"), (200, BINARY_BODY), (200, "é1".encode()), (404, b"2"), (404, b"2")]
    assert answers[2]["Content-Encoding"] is None
    miss = proxy.fetch(origin, path="/bytez")
    assert (miss.status, f"{origin.url}/bytes" in miss.body.decode()) == (502, True)
    proxy.api("reset", "POST")
    assert proxy.fetch(origin, *requests[0]).status == 200


def test_credentials_are_redacted_and_the_request_still_finds_its_answer(lab):
    origin = lab.origin(answer(200, b"in", {"Set-Cookie": "session=hunter2"}), reset)
    recorder = lab.proxy(rig_enabled="on", rig_record="on")
    request = ("POST", "/login?access_token=hunter2&page=1", {
        "Authorization": "Bearer hunter2", "Cookie": "a=hunter2", "X-Api-Key": "hunter2", **JSON},
        b'{"user": "u", "password": "hunter2"}')
    recorder.fetch(origin, *request)
    recorder.fetch(origin, "POST")
    har = recorded(recorder, 2)
    assert ("hunter2" in har, "page=1" in har) == (False, True)
    assert replaying(lab, har).fetch(origin, *request).body == b"in"


def entry(url, content, headers=(), status=200):
    return {"request": {"method": "GET", "url": url, "headers": [{"name": ":path", "value": "/"}]},
            "response": {"status": status, "statusText": "", "httpVersion": "h2", "content": content,
                         "headers": [{"name": name, "value": value} for name, value in headers]}}


def test_files_load_as_browsers_save_them(lab):
    stale = [(":status", "200"), ("content-encoding", "br"), ("content-length", "3"), ("transfer-encoding", "chunked")]
    entries = [
        entry("data:image/png;base64,AAAA", {}), entry("chrome-extension://abc/a.js", {}),
        entry("http://a.test/page#top", {"text": "decoded"}, [*stale, ("set-cookie", "a=1\nb=2")]),
        entry("http://a.test/aborted", {"size": -1}, status=0), entry("http://a.test/aborted", {}, status=-1),
        entry("ws://a.test/socket", {}, status=101),
        entry("http://A.test:80/empty?b=2&a=1&t=5", {"size": 0}, status=204),
        entry("http://a.test/png", {"encoding": "base64", "text": base64.b64encode(BINARY_BODY).decode()}),
        entry("http://a.test/nul", {"text": "a\0b"})]
    proxy = replaying(lab, "\ufeff" + json.dumps({"log": {"entries": entries}}), rig_replay_ignore="t")
    wire = proxy.connect(prefix="http://a.test", host="a.test")
    page, empty, png, nul = (wire.request("GET", path).response()
                             for path in ("/page", "/empty?a=1&b=2&t=6", "/png", "/nul"))
    assert (page.body, page["Content-Encoding"], page.values("Set-Cookie")) == (b"decoded", None, ["a=1", "b=2"])
    assert (empty.status, png.body == BINARY_BODY, nul.body) == (204, True, b"a\0b")


@pytest.mark.parametrize("text, message", [('{"log": {"entries": [', "bad.har:1:"), ("[]", "log.entries")])
def test_a_bad_file_is_refused(lab, text, message):
    result = lab.retryd("check", "--set=rig.enabled=on", f"--set=rig.replay={lab.scratch('bad.har', text)}")
    assert (result.returncode > 0, message in result.stderr) == (True, True), result.stderr


def test_a_body_past_the_limit_is_left_out_and_never_replayed_as_whole(lab):
    origin, recorder = lab.origin(answer(200, b"x" * (5 << 20))), lab.proxy(rig_enabled="on", rig_record="on")
    assert len(recorder.fetch(origin).body) == 5 << 20
    har = recorded(recorder, 1)
    assert (len(har) < 9999, replaying(lab, har).fetch(origin).status) == (True, 502)


@pytest.mark.parametrize("kind, body", [
    ("application/json", b'\n{"secret_key": "hunter2", "page_access_token": ["hunter2", "hunter2"], "a": "kept"}'),
    ("application/x-www-form-urlencoded", b"user%5Bpassword%5D=hunter2&password2=hunter2&pageToken=kept"),
    ("multipart/form-data; boundary=b", b'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nhunter2\r\n'
     b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nkept\r\n--b--\r\n')])
def test_each_kind_of_login_is_redacted(lab, kind, body):
    origin = lab.origin(answer(200, b"", {"Link": "</next?access_token=hunter2>; rel=next"}))
    recorder = lab.proxy(rig_enabled="on", rig_record="on")
    recorder.fetch(origin, "POST", "/", {"Content-Type": kind}, body)
    har = recorded(recorder, 1)
    assert ("hunter2" in har, "kept" in har, "REDACTED>; rel=next" in har) == (False, True, True)


def test_a_replay_lets_no_tunnel_through_to_the_real_server(lab):
    origin = lab.origin(tls=lab.identity.server_context())
    proxy = replaying(lab, '{"log": {"entries": []}}')
    assert lab.run("curl", "-kdx", "-x", proxy.url, origin.url).returncode > 0
    assert (origin.connections, "tls.intercept" in proxy.records()[0]["detail"]) == (0, True)


@pytest.mark.parametrize("kind", ["lab", "tls_lab"])
@pytest.mark.parametrize("name", ["127.0.0.1", "virtual.test"])
def test_what_was_recorded_inside_a_tunnel_is_replayed_inside_one(request, kind, name):
    lab = request.getfixturevalue(kind)
    origin, recorder = lab.origin(answer(200, b"recorded")), lab.stock_proxy(rig_enabled="on", rig_record="on")
    host = "-H", f"Host: {name}:{origin.port}"
    assert lab.run("curl", "-skpx", recorder.url, *host, origin.url).stdout == "recorded"
    replay = lab.stock_proxy(rig_enabled="on", rig_replay=lab.scratch("a.har", recorder.command("har").stdout))
    assert lab.run("curl", "-skpx", replay.url, *host, origin.url).stdout == "recorded"
    assert len(origin.requests) == 1


def test_a_304_answers_only_a_conditional_request_and_head_keeps_its_length(lab):
    head = entry("http://a.test/", {}, [("Content-Length", "30000")])
    head["request"]["method"] = "HEAD"
    entries = [entry("http://a.test/", {}, status=304), entry("http://a.test/", {"text": "whole"}), head]
    wire = replaying(lab, json.dumps({"log": {"entries": entries}})).connect(prefix="http://a.test", host="a.test")
    assert [wire.request(headers=each).response().status for each in ({}, {"If-None-Match": '"a"'})] == [200, 304]
    assert wire.request("HEAD").response(to_head=True).values("Content-Length") == ["30000"]
