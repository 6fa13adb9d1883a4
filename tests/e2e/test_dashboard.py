"""The dashboard's list, totals and breakers, in real browsers."""
import re
import signal
import threading

import pytest
from selenium.webdriver import ActionChains, Keys

from lab.firefox import Firefox
from lab.grpc_peers import GrpcServer, call, channel, fail
from lab.origin import answer, reset
from lab.wire import eventually

pytestmark = pytest.mark.xdist_group("dashboard")


def test_a_retry_appears_live_and_a_failure_comes_with_advice(lab, page):
    origin, proxy = lab.origin(reset, 503, 200, 503), lab.proxy()
    page.open(proxy).find("#welcome", f"export http_proxy={proxy.url}")

    markup = "<img/src=x/onerror=document.title=1>"
    proxy.fetch(origin, path=f"/{markup}", headers={"X-Request-Id": "<b>id</b>"})
    page.find("#rescued", "1")
    page.find("#live a", markup).send_keys(Keys.ENTER)
    story = page.find(".story", "Rescued: the app got 200 after 3 attempts")
    assert page.steps() == ["1. attempt: connection reset", "backoff", "2. retry: 503", "backoff", "3. retry: 200"]
    assert "<b>id</b>" in story.text and "HTTP/1.1" in story.text and not page.all("#live img, #inspector b")
    page.find("#inspection pre", "rig.record=on")

    page.find("#close").click()
    for method in "POST", "POST", "GET", "GET":
        proxy.fetch(origin, method)
    advice = proxy.records(3)[2]["advice"]
    page.find("#causes", advice)
    page.find("#suggestions", "retry.max_retries = 8")
    page.inspect("POST")
    assert advice in page.find(".story", "Not retried, because the upstream may already have acted on it").text
    page.go("Upstreams")
    page.find("#bounds", "memory")
    assert re.search(r"\d+ ms / \d", page.find("#upstreams", "ms").text)
    page.go("Rig")
    page.find("#rig-is-off", "rig.enabled=on")
    assert page.errors() == []


@pytest.mark.long
def test_the_main_path_in_firefox(lab):
    origin = lab.origin(answer(422, b'{"error":"no stock"}'), 200)
    proxy = lab.proxy(rig_enabled="on", rig_record="on", admin_token_file=lab.scratch("token", "sesame"))
    proxy.fetch(origin, "POST", "/orders", body=b'{"item":"tea"}')
    firefox = Firefox(lab)
    firefox.call("Navigate", url=f"http://127.0.0.1:{proxy.admin_port}/")
    firefox.call("ElementSendKeys", id=firefox.find("#token"), text="sesame" + Keys.ENTER)
    firefox.call("ElementClick", id=firefox.find("#live a", "422"))
    firefox.find(".sent", '"item": "tea"')
    firefox.find(".got", '"error": "no stock"')
    firefox.call("ElementClick", id=firefox.find("#inspection button", "Make it fail"))
    firefox.find("#fault-count", "1 of the 1")
    firefox.call("ElementSendKeys", id=firefox.find("[name=first]"), text="1" + Keys.ENTER)
    firefox.find("#notice", "in force")
    assert [proxy.fetch(origin, "POST", "/orders").status for _ in range(2)] == [422, 200]
    for selector, text in ("nav a", "Upstreams"), ("#upstreams button", "Open"):
        firefox.call("ElementClick", id=firefox.find(selector, text))
    firefox.find("#upstreams", "forced")


def test_a_wrong_or_replaced_token_shows_nothing_and_says_so(lab, page):
    token = lab.scratch("token", "open-sesame")
    proxy = lab.proxy(admin_token_file=token)
    page.open(proxy).find("#token").send_keys("open", Keys.ENTER)
    page.find("#token-problem", "not the token")
    assert not page.all("#requests")[0].is_displayed()
    page.find("#token").send_keys("-sesame", Keys.ENTER)
    page.find("#requests", "0")
    token.write_text("another")
    proxy.process.send_signal(signal.SIGHUP)
    page.find("#link", "needs the right token")
    assert not page.all("#requests")[0].is_displayed()


def test_a_phone_shows_whole_rows_and_large_buttons_in_legible_colours(lab, page):
    origin, proxy, shard = lab.origin(503, 200, 503), lab.proxy(rig_enabled="on", rig_record="on"), "s" * 64
    proxy.api("faults", "POST", {"name": "n" * 64, "action": "reset", "match": "a.test/" + "p" * 200}, 201)
    proxy.api("network", "PUT", {"profile": "4g", "match": "a.test"})
    for method in "GET", "POST", "POST":
        proxy.fetch(origin, method, "/a/rather/long/path/that/tells/it/apart", {"Retryd-Shard": shard})

    def assert_fits():
        assert page.script("return document.documentElement.scrollWidth") <= 390
        assert page.script("""return [...document.querySelectorAll('button, select, nav a, .button')]
            .filter((each) => each.checkVisibility() && each.getBoundingClientRect().height < 44)
            .map((each) => each.outerHTML)""") == []
    row = page.open(proxy, width=390, height=800, touch=True).find("#live a", "rescued")
    url = row.find_element("css selector", ".url")
    assert re.search(r"\d\d:\d\d:\d\d", row.text) and url.get_property("scrollWidth") <= url.get_property("clientWidth")
    for scheme in "dark", "light":
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        assert min(map(contrast, page.script("""return [...document.querySelectorAll('.pill')].map(
            (pill) => [getComputedStyle(pill).color, getComputedStyle(pill).backgroundColor])"""))) >= 4.5
    assert_fits()
    page.tap(row)
    assert page.is_on_screen(page.find("#inspection button")) and page.find(".track").size["width"] > 200
    assert_fits()
    for view, content in ("Upstreams", "#upstreams button"), ("Rig", "#faults button"), ("Audit", "#audit-note"):
        page.tap(page.find("nav a", view))
        page.find(content)
        assert_fits()


def contrast(colours):
    """As WCAG defines it."""
    def luminance(colour):
        parts = [float(part) / (255 if colour.startswith("rgb") else 1) for part in re.findall(r"[\d.]+", colour)]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear)) + 0.05
    dark, light = sorted(map(luminance, colours))
    return light / dark


def test_many_tabs_work_and_a_frozen_daemon_is_noticed(lab, page):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on")
    first = page.open(proxy, "rig", width=390, height=500).driver.current_window_handle
    for _ in range(6):
        page.driver.switch_to.new_window("window")
        page.open(proxy).find("#link", "live")
    proxy.fetch(origin)
    page.find("#live a")
    for handle in set(page.driver.window_handles) - {first}:
        page.driver.switch_to.window(handle)
        page.driver.close()
    page.driver.switch_to.window(first)
    with proxy.paused():
        page.find("#new-fault").click()
        page.script("scrollTo(0, 9999)")
        assert page.is_on_screen(page.find("#link", "no answer"))
        page.find("#notice", "did not answer")
    page.find("#link", "live")


@pytest.fixture
def busy(lab):
    """A proxy with steady traffic."""
    origin, proxy, done = lab.origin(), lab.proxy(log_access="off"), threading.Event()

    def load():
        wire = proxy.towards(origin)
        while not done.wait(0.01):
            wire.request().response()
    thread = threading.Thread(target=load)
    lab.callback(thread.join)
    lab.callback(done.set)
    thread.start()
    return proxy


def stands_still(page):
    """Whether the first row stays where it is through two refreshes."""
    def place():
        return page.script("""const row = document.querySelector('#live a');
            return [row.hash, row.getBoundingClientRect().y]""")
    before = place()
    for _ in range(2):
        total = page.find("#requests").text
        eventually(lambda: page.find("#requests").text != total)
    return place() == before


def test_rows_stand_still_under_the_pointer_and_a_click_opens_that_row(busy, page):
    page.open(busy).find("#live a")
    assert not stands_still(page)
    page.point_at(page.find("#live"))
    page.find("#live-note", "stands still")
    address = page.script("return document.querySelector('#live a:hover').hash")
    assert stands_still(page)
    ActionChains(page.driver).click().perform()
    page.find(".story", f"#{address.split('/')[-1]} ")


def test_for_a_finger_rows_move_only_when_asked(busy, page):
    first = page.open(busy, width=390, height=800, touch=True).find("#live a").get_attribute("href")
    assert stands_still(page)
    page.tap(page.find("#pause", "new"))
    eventually(lambda: page.script("return document.querySelector('#live a').href") != first)


def test_the_keyboard_reaches_a_request_and_the_rig_in_a_few_presses(lab, page):
    proxy = lab.proxy(rig_enabled="on")
    for number in range(22):
        proxy.fetch(lab.origin(), path=f"/of-{number}")
    page.open(proxy).rows(22)
    page.press(Keys.TAB * 9, Keys.DOWN, Keys.ENTER)
    page.find("#inspected", "/of-20")
    page.press(Keys.ESCAPE)
    eventually(lambda: not page.all("#inspector")[0].is_displayed())
    page.driver.refresh()
    page.rows(22)
    page.press(Keys.TAB * 3, Keys.ENTER)
    page.find("#new-fault")


def test_each_wait_has_its_cause_and_length_and_a_cancelled_failure_is_not_green(lab, page):
    origin = lab.origin(503, *(answer(503, b"", {"Retry-After": wait}) for wait in ("1", "50")))
    proxy = lab.proxy(retry_max_retry_after="1m", log_level="debug")
    wire = proxy.towards(origin).request()
    eventually(lambda: proxy.log.count("goes again in") == 3)
    wire.reset()
    page.open(proxy).inspect("gave up")
    assert page.steps()[1::2] == [
        "backoff", "wait that the server asked for", "wait that the server asked for, cut short"]
    assert not page.all(".track .ok")
    assert page.driver.execute_async_script(
        "import('./page.js').then(({ duration }) => arguments[0]([110e3, 150e3].map(duration)))") == [
        "110 s", "2 min 30 s"]


def test_a_forced_breaker_is_named_as_the_cause_and_the_failed_filter_agrees_with_the_total(lab, page):
    origin = lab.origin(200, 200, 422, 200)
    proxy = lab.proxy("[route pay]\nmatch = */pay\nbreaker.failure_threshold = 9")
    for method, path in ("GET", "/"), ("GET", "/pay"), ("POST", "/"):
        proxy.fetch(origin, method, path)
    row = page.open(proxy, "upstreams").find("#upstreams tr", "pay")
    row.find_element("css selector", "[data-mode=open]").send_keys(Keys.SPACE)
    page.find("#upstreams td", "forced")
    assert [proxy.fetch(origin, path=path).status for path in ("/pay", "/pay", "/")] == [503, 503, 200]
    page.go("Traffic")
    assert "auto" in page.find("#causes", "forced").text and not page.all("#suggestions pre")
    page.find("#failed", "3")
    page.find("#outcome").send_keys("Failed")
    assert "422" in page.rows(3)[-1].text and "ok" not in page.rows(3)[-1].text


def test_endpoints_pacing_stale_answers_and_grpc_are_shown(lab, page):
    proxy = lab.proxy(retry_stale="1h", retry_pace="on", retry_max_retries=1, breaker_open_timeout="1m")
    config = lab.origin(200, 503)
    mixed = lab.origin(lambda request: answer(503 if request.target == "/broken" else 200)(request))
    for origin, path in [(config, "/")] * 2 + [(lab.origin(429, 200), "/")] + [(mixed, "/"), (mixed, "/broken")] * 12:
        proxy.fetch(origin, path=path)
    server = GrpcServer(lab, fail())
    call(channel(lab, server.authority, proxy.url), "Put")
    page.open(proxy).find("#live a", "stale")
    assert "HTTP/2" in page.inspect("gRPC 14").text
    page.go("Upstreams")
    for text in "GET /broken", "paced to":
        page.find("#upstreams tr", text)
