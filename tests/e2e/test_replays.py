"""A replay gives the right answer or none, and lets nothing through to a real server."""
import json
import shutil
import sys
from pathlib import Path

import pytest

from lab.origin import answer, download, silence
from lab.proxy import NODE_MODULES
from test_recordings import entry, recorded, replaying


def player(lab, *entries):
    proxy = replaying(lab, json.dumps({"log": {"entries": entries}}))
    return proxy, proxy.connect(prefix="http://a.test", host="a.test")


def rerun(lab, origin, requests):
    """Records the requests, and returns a proxy that replays them."""
    recorder = lab.proxy(rig_enabled="on", rig_record="on")
    for headers in requests:
        recorder.fetch(origin, headers=headers)
    return replaying(lab, recorded(recorder, len(requests)))


def test_the_order_of_one_names_values_chooses_the_answer(lab):
    origin, recorder = lab.origin(answer(200, b"12"), answer(200, b"21")), lab.proxy(rig_enabled="on", rig_record="on")
    for path in "/?a=1&a=2&b", "/?a=2&a=1&b":
        recorder.fetch(origin, path=path)
    proxy = replaying(lab, recorded(recorder, 2))
    assert [proxy.fetch(origin, path=path).body for path in ("/?b&a=2&a=1", "/?a=1&b&a=2")] == [b"21", b"12"]


def test_a_range_gets_its_own_bytes_or_none(lab):
    origin = lab.origin(download(b"aaaabbbbcccc"))
    proxy = rerun(lab, origin, [{"Range": "bytes=0-3"}, {"Range": "bytes=8-11"}])
    answers = [proxy.fetch(origin, headers=headers) for headers in (
        {"Range": "bytes=8-11"}, {"Range": "bytes=0-3"}, {"Range": "bytes=4-7"}, None)]
    assert [each.body if each.status == 206 else each.status for each in answers] == [b"cccc", b"aaaa", 502, 502]


@pytest.mark.parametrize("name, one, two, other", [
    ("Accept-Language", "de", "fr", 502), ("X-Tenant", "a", "b", 502), ("User-Agent", "a", "b", 200),
    ("Authorization", "Bearer q8Zr2LmN4xKpT7vB1cYs9WdA", "Bearer Hn3Jk8Pq2Ws5Xz7Lm4Rt6Vb1", 200)])
def test_the_headers_that_vary_names_choose_the_answer(lab, name, one, two, other):
    origin = lab.origin(*(answer(200, body, {"Vary": f"Accept-Encoding, {name}"}) for body in (b"1", b"2")))
    proxy = rerun(lab, origin, [{name: one, "Accept-Encoding": "br"}, {name: two}])
    assert [proxy.fetch(origin, headers={name: value}).body for value in (two, two, one)] == [b"2", b"2", b"1"]
    assert proxy.fetch(origin, headers={name: "other"}).status == other


@pytest.mark.parametrize("name, status", [("X-Amz-Target", 200), ("SOAPAction", 200), ("If-None-Match", 304)])
def test_an_operation_in_a_header_and_a_validator_must_agree(lab, name, status):
    origin = lab.origin(*(answer(status, b"", {"X-Which": which}) for which in "ab"))
    proxy = rerun(lab, origin, [{name: "a"}, {name: "b"}])
    assert [proxy.fetch(origin, headers={name: value})["X-Which"] for value in "bac"] == ["b", "a", None]


@pytest.mark.parametrize("side", ["client", "upstream"])
@pytest.mark.parametrize("action", ["lose-response", "cut 1B", "delay-response 9s"])
def test_an_answer_that_a_fault_loses_is_not_used_up(lab, side, action):
    proxy, _ = player(lab, *(entry("http://a.test/", {"text": text}) for text in ("one", "two", "three")))
    proxy.api("faults", "POST", {"name": "f", "side": side, "action": action, "after": 1, "first": 1}, 201)
    script = f"for n in 1 2 3; do curl -fsm2 -x {proxy.url} -ogot --retry 1 --retry-all-errors a.test; cat got; done"
    assert lab.run("sh", "-c", script).stdout == "onetwothree"


def test_odd_entries_are_left_out_and_counted_and_the_others_serve(lab):
    proxy, wire = player(
        lab, entry("http://a.test/big", {"size": 5120}), entry("http://a.test/omitted", {"size": -1}), {"request": {}},
        entry("http://a.test/bad", {"encoding": "base64", "text": "%%%"}), entry("http://a.test/empty", {"size": 0}),
        entry("http://a.test/moved", {"size": 9}, [("Location", "/")], 302),
        entry("http://a.test/odd", {"text": "x" * 1000 + "\ud83d \U0001f600" * 200}, [("A", "1\r\x002")]))
    assert "4 of 7 entries are left out; the first is entry 1" in proxy.log
    answers = [wire.request(path=f"/{path}").response() for path in ("big", "omitted", "bad", "empty", "moved", "odd")]
    assert [each.status for each in answers] == [502, 502, 502, 200, 302, 200]
    assert (answers[-1]["A"], answers[-1].body.decode()) == ("1  2", "x" * 1000 + "\ufffd \U0001f600" * 200)


def test_a_304_with_its_body_a_charset_and_a_form_of_parameters(lab):
    forms = [entry("http://a.test/form", {"text": name}) for name in ("a b", "é&")]
    for each in forms:
        each["request"].update(method="POST", postData={"mimeType": "application/x-www-form-urlencoded", "params": [
            {"name": "q", "value": each["response"]["content"]["text"]}]})
    _, wire = player(lab, entry("http://a.test/", {"text": "kept", "mimeType": "text/css"}, status=304), *forms,
                     entry("http://a.test/old", {"text": "é"}, [("Content-Type", "text/html; charset=ISO-8859-1")]))
    whole, unchanged = (wire.request(headers=headers).response() for headers in (None, {"If-None-Match": '"1"'}))
    assert (whole.status, whole.body, whole["Content-Type"], unchanged.status) == (200, b"kept", "text/css", 304)
    assert wire.request(path="/old").response().body == b"\xe9"
    assert [wire.request("POST", "/form", {"Content-Type": "application/x-www-form-urlencoded"}, body).response().body
            for body in (b"q=%C3%A9%26", b"q=a+b")] == ["é&".encode(), b"a b"]


def test_a_stream_that_the_app_left_replays_as_far_as_it_went(lab):
    events = b"data: 1\n\ndata: 2\n\n"
    origin = lab.origin(download(events, None, len(events), chunked=True, then=silence,
                                 headers={"Content-Type": "text/event-stream"}))
    recorder = lab.proxy(rig_enabled="on", rig_record="on")
    assert lab.run("curl", "-sNm1", "-x", recorder.url, origin.url).stdout == events.decode()
    response = replaying(lab, recorded(recorder, 1)).fetch(origin)
    assert (response.body, response.whole) == (events, False)


@pytest.mark.linux
@pytest.mark.parametrize("command", ["run", "explore"])
def test_under_capture_only_own_and_excepted_servers_are_reached(lab, command):
    real, excepted = lab.origin(tls=lab.identity.server_context()), lab.origin(answer(200, b"excepted"))
    har = lab.scratch("a.har", json.dumps({"log": {"entries": [entry("http://127.0.0.9:9/", {"text": "replayed"})]}}))
    app = lab.scratch("app.py", f"""import http.server, subprocess, threading
own = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
def get(url):
    return subprocess.run(["curl", "-fsk", "--noproxy", "*", url], capture_output=True).stdout
assert [get("{real.url}"), get("{excepted.url}")] == [b"", b"excepted"] and get(f"127.0.0.1:{{own.server_port}}")
assert b"replayed" in (get("127.0.0.9:9") or get("127.0.0.9:9"))
""")
    result = lab.retryd(command, "--capture", "--except", excepted.authority, "--set=rig.enabled=on",
                        f"--set=rig.replay={har}", *["--fault=reset"] * (command == "explore"),
                        "--", sys.executable, app)
    assert (result.returncode, real.connections) == (0, 0), result.stderr


PAGE = b"""<script type="module">
for (const [path, options] of [["/cached"], ["/old"], ["/bytes"], ["/part", {headers: {Range: "bytes=4-7"}}],
    ["/form", {method: "POST", body: new URLSearchParams({q: "a b"})}],
    ["/form", {method: "POST", body: new URLSearchParams({q: "c&d"})}]])
  await (await fetch(path, options)).arrayBuffer();
document.body.append("done");
</script>"""


def serve_site(request):
    cached = {"ETag": '"1"', "Cache-Control": "no-cache", "Content-Type": "text/plain"}
    {"/": answer(200, PAGE, {"Content-Type": "text/html"}),
     "/cached": answer(304, b"", cached) if request["If-None-Match"] else answer(200, b"kept", cached),
     "/old": answer(200, b"caf\xe9", {"Content-Type": "text/plain; charset=iso-8859-1", "X-Odd": "a\x01\xff"}),
     "/bytes": answer(200, bytes(range(256)), {"Content-Type": "application/octet-stream"}),
     "/part": download(b"aaaabbbbcccc", None, headers={"Content-Type": "text/plain"}),
     "/form": answer(200, request.body, {"Content-Type": "text/plain"})}.get(request.target, answer(404))(request)


@pytest.mark.long
def test_what_chromium_and_playwright_export_replays_as_it_was_sent(lab):
    origin, form = lab.origin(serve_site), {"Content-Type": "application/x-www-form-urlencoded"}
    result = lab.run("node", Path(__file__).parent / "programs/export_har.js", shutil.which("chromium"), origin.url,
                     env={"NODE_PATH": str(NODE_MODULES)})
    assert result.returncode == 0, result.stderr
    requests = [("GET", "/cached"), ("GET", "/cached"), ("GET", "/old"), ("GET", "/bytes"),
                ("GET", "/part", {"Range": "bytes=4-7"}), ("POST", "/form", form, b"q=c%26d")]
    for name in "chromium.har", "playwright.har":
        proxy = replaying(lab, (lab.folder / name).read_text())
        assert [proxy.fetch(origin, *request).body for request in requests] == [
            b"kept", b"kept", b"caf\xe9", bytes(range(256)), b"bbbb", b"q=c%26d"], name
