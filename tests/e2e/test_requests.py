"""A test asks what its app has sent."""
import json

import pytest

from lab.origin import answer, raw
from lab.wire import eventually

JSON = {"Content-Type": "application/json"}


def shop(lab, **settings):
    origin, proxy = lab.origin(answer(422, b"no stock\x1b[2J"), 200), lab.proxy(rig_enabled="on", **settings)
    proxy.fetch(origin, "POST", "/orders?cart=blue%20one", JSON, b'{"item": "tea", "password": "hunter2"}')
    proxy.records(1)  # with several workers, a record may otherwise come after the next one
    proxy.fetch(origin, "POST", "/orders?cart=red", {**JSON, "Retryd-Shard": "w1"}, b'{"item": "jam"}')
    proxy.records(2)
    proxy.fetch(origin, path="/stock")
    eventually(lambda: len(proxy.api("requests")) == 3)
    return origin, proxy, [record["id"] for record in proxy.records(3)]


@pytest.mark.threads
def test_the_history_and_the_recording_take_the_same_conditions(lab):
    origin, proxy, ids = shop(lab, rig_record="on")
    for query, wanted in {"status=422": [0], "method=post": [0, 1], "match=*/orders&body=jam": [1], "body=hunter2": [],
                          "match=*/orders?cart%3Dred": [1], f"match={origin.url}/stock": [2], "shard=w1": [1]}.items():
        assert [record["id"] for record in proxy.api(f"requests?{query}")] == [ids[n] for n in wanted[::-1]], query
        assert len(proxy.api(f"har?{query}")["log"]["entries"]) == len(wanted), query
    for words, wanted in {"blue+one": [0], "422": [2, 1, 0] if "422" in origin.url else [0], "POST": [1, 0],
                          "JAM": [1], "w1": [1], "POST&limit=1": [1]}.items():
        assert [record["id"] for record in proxy.api(f"requests?q={words}")] == [ids[n] for n in wanted], words
    proxy.api("requests?status=lots", status=400)


def test_one_request_comes_with_its_entry_and_is_printed_as_text(lab):
    _, proxy, ids = shop(lab, rig_record="on")
    assert "tea" in proxy.api(f"requests/{ids[0]}")["entry"]["request"]["postData"]["text"]
    proxy.api("requests/999", status=404)
    shown = proxy.command("requests", ids[0]).stdout
    assert ("cart=blue%20one" in shown, "no stock" in shown, "\x1b" in shown, "hunter2" in shown) == (
        True, True, False, False)
    assert [proxy.command("requests", "--method", "POST", "--shard", "w1", "--expect", count).returncode
            for count in (1, 2)] == [0, 1]
    assert len(json.loads(proxy.command("requests", "--json").stdout)) == 3


def test_a_condition_that_needs_the_recording_says_so(lab):
    _, proxy, ids = shop(lab)
    assert "entry" not in proxy.api(f"requests/{ids[0]}") and len(proxy.api("requests?status=422")) == 1
    result = proxy.command("requests", "--body", "tea", "--expect", 0)
    assert (result.returncode > 0, "rig.record" in result.stderr) == (True, True)


@pytest.mark.threads
def test_a_request_can_be_asked_for_as_soon_as_its_answer_has_come(lab):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on", rig_record="on")
    for count in range(1, 40):
        proxy.fetch(origin, "POST", body=b"tea")
        assert len(proxy.api("requests?body=tea")) == count


def test_an_answer_of_retryd_is_recorded_and_not_replayed(lab):
    origin, proxy = lab.origin(down=True), lab.proxy(rig_enabled="on", rig_record="on", retry_max_retries=0)
    got = proxy.fetch(origin)
    har = proxy.api("har")
    [response] = [entry["response"] for entry in har["log"]["entries"]]
    assert (response["status"], response["content"]["text"]) == (502, got.body.decode())
    assert response["_isFromRetryd"] is True
    replayer = lab.proxy(rig_enabled="on", rig_replay=lab.scratch("own.har", json.dumps(har)))
    assert b"Not In The Recording" in replayer.fetch(origin).body


def test_an_error_that_is_not_retried_counts_as_failed(lab):
    _, proxy, ids = shop(lab)
    assert [[record["id"] for record in proxy.api(f"requests?failed={value}")] for value in ("true", "false")] == [
        ids[:1], ids[:0:-1]]
    assert proxy.api("status")["totals"]["error_answers"] == 1


def test_a_body_that_was_not_kept_proves_nothing(lab):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on", rig_record="on")
    proxy.fetch(origin, "POST", "/large", body=bytes(300_000) + b"needle")
    result = proxy.command("requests", "--body", "needle", "--expect", "0")
    assert (result.returncode, "not kept" in result.stderr) == (1, True)
    assert proxy.command("requests", "--body", "needle", "--expect", "0", "--match", "*/other").returncode == 0


def test_trailers_are_shown_searched_and_replayed(lab):
    origin = lab.origin(raw(b"HTTP/1.1 422 No\r\nTransfer-Encoding: chunked\r\n\r\n"
                            b"2\r\nno\r\n0\r\nWhy: declined\r\n\r\n"))
    proxy = lab.proxy(rig_enabled="on", rig_record="on")
    proxy.fetch(origin)
    [record] = proxy.api("requests?q=declined")
    shown = proxy.command("requests", str(record["id"])).stdout
    assert "422 error" in shown and "Why: declined" in shown
    replayer = lab.proxy(rig_enabled="on", rig_replay=lab.scratch("t.har", json.dumps(proxy.api("har"))))
    assert replayer.fetch(origin).trailers == [("Why", "declined")]
