"""Shards that come and go."""
import json
import threading

import pytest

from lab.origin import after, sequence
from lab.wire import eventually

JSON = {"Content-Type": "application/json"}


def test_a_shard_that_was_reset_leaves_nothing_behind(lab):
    origin, proxy = lab.origin(), lab.stock_proxy(rig_enabled="on", log_access="off")
    admin, wire = proxy.connect(proxy.admin_port), proxy.towards(origin)

    def post(path, **data):
        return admin.request("POST", f"/api/v1/{path}", JSON, json.dumps(data).encode()).response().status
    for shard in (f"t{number}" for number in range(1010)):
        assert post("faults", name="f", shard=shard, action="delay 1ms") < 300
        assert wire.request(headers={"Retryd-Shard": shard}).response().status == 200
        assert post(f"reset?shard={shard}") == 200
    assert proxy.api("upstreams") == []


@pytest.mark.parametrize("reset", [["--shard", "w1"], []])
def test_a_reset_drops_the_stale_answers_of_its_shards_alone(lab, reset):
    go_on, mine, other = threading.Event(), {"Retryd-Shard": "w1"}, {"Retryd-Shard": "w2"}
    origin = lab.origin(200, 200, sequence(after(go_on), 200), 503)
    proxy = lab.stock_proxy(rig_enabled="on", retry_stale="1h", retry_max_retries=0)
    assert [proxy.fetch(origin, headers=shard).status for shard in (mine, other)] == [200, 200]
    under_way = proxy.towards(origin).request(path="/late", headers=mine)
    eventually(lambda: len(origin.requests) == 3)
    proxy.command("reset", *reset)
    go_on.set()
    assert under_way.response().status == 200
    asked = ("/", mine), ("/late", mine), ("/", other)
    assert [proxy.fetch(origin, path=path, headers=shard).status for path, shard in asked] == [
        503, 503, 200 if reset else 503]


def test_an_answer_from_before_a_reset_leaves_a_later_stale_answer_in_place(lab):
    go_on = threading.Event()
    origin = lab.origin(sequence(after(go_on), 200), 200, 503)
    proxy = lab.stock_proxy(rig_enabled="on", retry_stale="1h", retry_max_retries=0)
    under_way = proxy.towards(origin).request()
    eventually(lambda: len(origin.requests) == 1)
    proxy.command("reset")
    assert proxy.fetch(origin).status == 200
    go_on.set()
    assert under_way.response().status == 200
    assert (proxy.fetch(origin).status, len(origin.requests)) == (200, 3)


def test_a_proxy_user_still_stands_for_its_shard_after_a_reset(lab):
    origin, proxy = lab.origin(), lab.stock_proxy(rig_enabled="on")
    proxy.command("fault", "add", "f", "shard=w1", "action=reset")
    proxy.command("reset", "--shard", "w1")
    assert proxy.fetch(origin, headers={"Proxy-Authorization": "Basic dzE6"}).status == 200
    assert proxy.records()[0]["shard"] == "w1"


@pytest.mark.both_ways
def test_a_shard_has_a_port_of_its_own_until_it_is_ended(lab):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on", proxy_workers=2)
    made = proxy.api("shards", "POST", {"name": "w1"}, 201)
    assert proxy.api("shards", "POST", {"name": "w1"}, 201) == made
    proxy.api("shards", "POST", {"name": "a b"}, 400)
    proxy.api("faults", "POST", {"name": "f", "shard": "w1", "side": "client", "action": "status 503"}, 201)

    def status(url):
        return lab.run("curl", "-skx", url, "-o", "/dev/null", "-w%{http_code}", origin.url).stdout
    assert [status(made["proxy"]), status(proxy.url)] == ["503", "200"]
    proxy.api("shards/w1", "DELETE")
    proxy.api("shards/w1", "DELETE", status=404)
    assert (status(made["proxy"]), proxy.api("faults")) == ("000", [])
