"""The dashboard's faults, networks, resets and audit."""
import json

import pytest
from selenium.webdriver import ActionChains, Keys

from lab.wire import eventually

pytestmark = pytest.mark.xdist_group("dashboard")


def add_faults(proxy, *names, **keys):
    for name in names:
        proxy.api("faults", "POST", {"name": name, "action": "status 200", **keys}, 201)


def names_of_faults(proxy):
    return [fault["name"] for fault in proxy.api("faults")]


def test_faults_are_added_with_every_key_and_removed_whatever_their_name(lab, page):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on", rig_record="on")
    page.open(proxy, "rig", height=500).find("#new-fault").click()
    page.find("#fault-form [name=side]").send_keys("Client")
    page.find("#fault-more summary").click()
    for name, text in [("shard", "w1"), ("when_query", "page=2"), ("body", '{\n"a": 1}'), ("header", "X-A: 1\nX-B: 2"),
                       ("name", ".."), ("action", "status 500, status 5" + Keys.ENTER)]:
        page.type(f"#fault-form [name={name}]", text)
    assert page.is_on_screen(page.find("#fault-problem", "status 503"))
    page.find("[name=action]").send_keys("03", Keys.ENTER)
    page.find("#faults", "shard w1")
    first, second = (proxy.fetch(origin, "POST", "/?page=2", {"Retryd-Shard": "w1"}) for _ in range(2))
    assert (first.status, second.status, json.loads(second.body), second["X-B"]) == (500, 503, {"a": 1}, "2")
    page.find("#rig-note", "recorded 2 requests")
    page.find("#faults button").click()
    eventually(lambda: proxy.api("faults") == [])


def test_the_form_starts_afresh_and_says_what_it_would_replace_or_be_hidden_by(lab, page):
    proxy = lab.proxy(rig_enabled="on")
    page.open(proxy, "rig").find("#new-fault").click()
    page.find("#fault-more summary").click()
    page.type("[name=when_query]", "page=2")
    page.submit_fault()
    page.find("#network-form [name=side]").send_keys("Client")
    page.find("#new-fault").click()
    page.type("[name=name]", "fault")
    page.find("#fault-replaces", "take its place")
    page.type("[name=name]", "second")
    page.submit_fault()
    assert [(fault["name"], fault["when_query"], fault["side"]) for fault in proxy.api("faults")] == [
        ("fault", "page=2", "upstream"), ("second", None, "upstream")]
    page.find("#new-fault").click()
    page.submit_fault()
    page.find("#notice", "never strikes, since second")
    page.find(".hidden-by", "never strikes, since second")


def test_a_double_click_removes_one_fault(lab, page):
    proxy = lab.proxy(rig_enabled="on")
    add_faults(proxy, "a", "b", "c")
    page.open(proxy, "rig").point_at(page.find("#faults button"))
    ActionChains(page.driver).click().perform()
    page.find("#faults .gone")
    ActionChains(page.driver).click().perform()
    page.point_at(page.find("h1"))
    eventually(lambda: len(page.all("#faults .rule")) == 2 and not page.all(".gone"))
    assert names_of_faults(proxy) == ["b", "c"]


def test_none_ends_a_network_on_either_side(lab, page):
    proxy = lab.proxy(rig_enabled="on")
    proxy.api("network", "PUT", {"profile": "offline", "side": "client"})
    page.open(proxy, "rig").find("#networks", "client side")
    page.find("#network-form button").click()
    eventually(lambda: proxy.api("network")["active"] == [])


def test_a_reset_asks_first_and_can_be_for_one_shard(lab, page):
    proxy = lab.proxy(rig_enabled="on")
    for shard in "w1", "w2":
        add_faults(proxy, shard, shard=shard)
    page.open(proxy, "rig").find("#faults", "w2")
    page.find("#reset-form button", "Reset").click()
    page.find("#reset-question", "every shard")
    page.press(Keys.ENTER)
    page.find("#reset-shard").send_keys("w1")
    page.find("#reset-form button", "Reset").click()
    page.find("#reset").click()
    page.find("#notice", "w1 is reset")
    assert names_of_faults(proxy) == ["w2"]


def test_one_mistake_on_many_urls_is_one_finding_with_its_true_count(lab, page):
    origin, proxy = lab.origin(403), lab.proxy(rig_enabled="on")
    wire = proxy.towards(origin)
    for number in range(2 * 600):
        wire.request("POST", f"/items/{number // 2}").response()
    page.open(proxy, "audit").find("#audit-note", "600 findings")
    assert ["Seen 600 times" in finding.text for finding in page.all("#findings .finding")] == [True]
