"""What a request sent and got, and the fault, the stub and the command that are made from it."""
import base64
import gzip
import json
import subprocess

import pytest

from lab.origin import answer
from lab.wire import eventually

pytestmark = pytest.mark.xdist_group("dashboard")

JSON = {"Content-Type": "application/json"}
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def recorder(lab):
    return lab.proxy(rig_enabled="on", rig_record="on")


def test_a_failed_post_is_found_among_hundreds_read_and_made_to_fail_again(lab, page):
    refusal = answer(422, gzip.compress(b'{"error":"no stock"}'), {**JSON, "Content-Encoding": "gzip"})
    origin, proxy, path = lab.origin(refusal, 200), recorder(lab), "/orders?ids=1,2&token=plum&" + "x" * 80
    proxy.fetch(origin, "POST", path, JSON, b'{"id":12345678901234567890,"password":"hunter2"}')
    wire = proxy.towards(origin)
    for _ in range(300):
        wire.request().response()
    page.open(proxy).rows(100)
    for words in "post 422", origin.url + path, "12345678901234567890", "no stock":
        page.type("#search", "nothing")
        page.find("#live-note", "None")
        page.type("#search", words)
        page.rows(1)
    page.inspect()
    sent, got = page.find(".sent").text, page.find(".got").text
    assert '"id": 12345678901234567890' in sent and "1,2" in sent and "hunter2" not in sent and "plum" not in sent
    assert "are redacted" in sent and '"error": "no stock"' in got and "Decoded from gzip" in got

    page.find("#inspection button", "Make it fail").click()
    page.find("#fault-count", "match 1 of the 1 listed")
    page.submit_fault()
    again = proxy.fetch(origin, "POST", path)
    assert (again.status, json.loads(again.body)) == (422, {"error": "no stock"})
    assert [proxy.fetch(origin, *other).status for other in [("GET", path), ("POST", "/orders?ids=1")]] == [200, 200]
    assert page.errors() == []


def test_pictures_are_shown_markup_runs_nothing_and_large_bodies_are_cut(lab, page):
    script = b"<script>top.document.title='ran'</script>"
    bodies = [("image/gif", PIXEL), ("image/svg+xml", b'<svg xmlns="http://www.w3.org/2000/svg">%s</svg>' % script),
              ("text/html", script), ("text/plain", b"word " * 30_000), ("application/pdf", b"\xff\0" * 999)]
    origin, proxy = lab.origin(*(answer(200, body, {"Content-Type": kind}) for kind, body in bodies)), recorder(lab)
    for _ in bodies:
        proxy.fetch(origin)
    for record, (kind, _), text in zip(sorted(proxy.records(5), key=lambda record: record["id"]), bodies, [
            "GIF89a", "<script>", "<script>", "Cut after 100,000 of 150,000", "Cut after 256 bytes"]):
        page.open(proxy, f"requests/{record['id']}").find(".got", kind)
        page.find(".got", text)
        if kind.startswith("image"):
            eventually(lambda: page.find(".got img").get_property("naturalWidth"))
        assert page.driver.title == "retryd" and not page.all("#inspector script, #inspector svg")
    page.open(proxy, "requests/99").find("#inspection", "cannot be shown")


def test_a_stub_starts_from_the_answer_and_goes_before_other_rules(lab, page):
    origin, proxy = lab.origin(answer(200, b'{"name":"Ann"}', JSON)), recorder(lab)
    proxy.fetch(origin, path="/me")
    proxy.api("faults", "POST", {"name": "all", "action": "status 500", "side": "client"}, 201)
    page.open(proxy).inspect()
    page.find("#inspection button", "Stub it").click()
    page.type("[name=body]", page.find("[name=body]").get_property("value").replace("Ann", "Bob"))
    page.submit_fault()
    response = proxy.fetch(origin, path="/me")
    assert (json.loads(response.body), response["Content-Type"]) == ({"name": "Bob"}, "application/json")


@pytest.mark.parametrize("body", [b"it's $(touch ran) `touch ran`\n@file", b"\xff\0\x1b[2J"], ids=["text", "binary"])
def test_the_curl_command_sends_the_same_request_and_runs_nothing_else(lab, page, body):
    origin, proxy = lab.origin(), recorder(lab)
    proxy.fetch(origin, "PUT", "/a'b/[1-2]/../$(touch${IFS}ran)?x={a,b}", {"X-Note": "'; touch ran; '"}, body)
    page.open(proxy).inspect()
    page.find("#inspection button", "Copy as curl").click()
    subprocess.run(["sh", "-c", page.find("pre.curl").get_property("textContent")], cwd=lab.folder, env=lab.env,
                   check=True, capture_output=True)
    first, second = ((each.method, each.target, each["X-Note"], each.body) for each in origin.requests)
    assert first == second and not (lab.folder / "ran").exists()


def test_what_is_being_read_stays_through_a_search_and_a_reset(lab, page):
    origin, proxy = lab.origin(), recorder(lab)
    for shard in "w1", "w2":
        proxy.fetch(origin, path=f"/{shard}", headers={"Retryd-Shard": shard})
    page.open(proxy).rows(2)
    page.inspect("/w1")
    page.find("#pause").click()
    proxy.fetch(origin, path="/later")
    proxy.command("reset", "--shard", "w1")
    page.type("#search", "get w2")
    page.rows(1)
    page.type("#search", "")
    assert "/w2" in page.rows(2)[0].text and page.find(".got", "200") and page.find("#inspected", "/w1")
    page.find("#pause", "Resume").click()
    page.find("#live a", "/later")


def test_a_form_with_a_picture_at_a_base_url_is_found_as_it_was_sent_and_shown_by_part(lab, page):
    origin = lab.origin()
    proxy = lab.proxy(f"[listener base]\nlisten = 127.0.0.1:0\nupstream = {origin.url}/v1",
                      rig_enabled="on", rig_record="on")
    url = f"http://127.0.0.1:{proxy.listener_port('base')}/photos?ids=1,2,"
    (lab.folder / "p.gif").write_bytes(PIXEL)
    command = ["curl", "-fsS", "-F", "photo=@p.gif", "-F", "title=holiday", url]
    subprocess.run(command, cwd=lab.folder, env=lab.env, check=True)
    proxy.fetch(origin)
    page.open(proxy).rows(2)
    page.type("#search", f"holiday {url}")
    page.rows(1)
    page.inspect()
    assert "holiday" in page.find(".sent").text and page.find(".sent img")
    proxy.api("faults", "POST", {"name": "f", "match": url, "action": "status 418"}, 201)
    assert b"418" in subprocess.run(command, cwd=lab.folder, env=lab.env, capture_output=True).stderr
