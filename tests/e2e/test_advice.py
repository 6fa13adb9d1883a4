"""What retryd says to change, and that the change helps."""
import contextlib
import time

import pytest

from lab.lab import in_parallel
from lab.origin import after, answer, download, reset, sequence
from lab.proxy import ROOT
from lab.wire import eventually

EXAMPLES = sorted((ROOT / "conf/examples").glob("*.ini"))


def suggestions(proxy, count):
    proxy.records(count)
    return proxy.api("status")["suggestions"]


def test_explain_the_record_status_and_run_say_the_same(lab):
    origin, proxy = lab.origin(503), lab.proxy()
    proxy.fetch(origin, "POST")
    advice = proxy.records()[0]["advice"]
    assert "Idempotency-Key" in advice and "retry.methods" in advice
    assert advice in lab.retryd("explain", "POST", origin.url).stdout
    assert f"POST {origin.url}/: 503 (unsafe_method" in (status := proxy.command("status").stdout) and advice in status
    assert proxy.api("status")["suggestions"] == []
    summary = lab.retryd("run", "--", "curl", "-sdx", origin.url + "/a/1", origin.url + "/a/2").stderr
    assert advice in summary and "Suggestion" not in summary


@pytest.mark.parametrize("failures, ini", [
    ([answer(503, b"", {"Retry-After": "2"})], "[retry]\nmax_retry_after = 1s"),
    ([answer(503, b"", {"Retry-After": "1"})], "[retry]\nmax_retry_after = 100ms"),
    ([503, 503], "[retry]\nmax_retries = 1"),
    ([503, 503], "[route mine]\nmatch = *\nretry.max_retries = 1")])
def test_a_suggestion_passes_check_and_mends_the_failure(lab, failures, ini):
    origin, proxy = lab.origin(*failures * 3, 200), lab.proxy(ini)
    assert [proxy.fetch(origin, path=f"/orders/{n}").status for n in (1, 2)] == [503, 503]
    [suggestion] = suggestions(proxy, 2)
    assert suggestion["count"] == 2
    assert lab.retryd("check", "-c", lab.scratch("a.ini", suggestion["ini"])).returncode == 0
    proxy.reload(suggestion["ini"] + ini)
    assert proxy.fetch(origin, path="/orders/3").status == 200
    assert "repeatable  no" in lab.retryd("explain", "-c", proxy.config, "POST", origin.url + "/orders/3").stdout


@pytest.mark.parametrize("routes, count", [
    ("[route a]\nmatch = *\nretry.methods = GET", 0),
    ("[route a]\nmatch = */orders/*\n[route b]\nmatch = */ledger/*\nretry.max_retries = 0", 0),
    ("[route a]\nmatch = */orders/*\n[route b]\nmatch = other.test\nretry.methods = GET", 1),
    ("[route a]\nmatch = */ledger/*\nretry.methods = GET", 1)])
def test_no_suggested_route_hides_one_that_says_what_may_be_repeated(lab, routes, count):
    origin, proxy = lab.origin(503), lab.proxy(routes, retry_max_retries=1)
    assert [proxy.fetch(origin, path=f"/orders/{n}").status for n in (1, 2)] == [503, 503]
    assert [each["ini"].startswith("; Put this") for each in suggestions(proxy, 2)] == [True] * count


def failing_for(seconds):
    def serve(request):
        began.append(request.time)
        answer(503 if request.time < began[0] + seconds else 200)(request)
    began = []
    return [serve]


def cut_and_changed():
    return [download(b"a" * 200_000, None, 100_000), download(b"b" * 200_000, None)]


@pytest.mark.parametrize("key, ini, script", [
    ("retry.window", "retry.window = 1s", lambda: failing_for(1.15)),
    ("retry.window", "retry.window = 900ms", lambda: [answer(503, b"", {"Retry-After": 1}), 200]),
    ("timeouts.total", "timeouts.total = 1s", lambda: [sequence(after(1.2), 200)]),
    ("retry.statuses", "", lambda: [501, 200]),
    ("retry.statuses", "", lambda: [500] * 4 + [200]),
    ("retry.pace", "retry.max_retries = 1", lambda: [429, 429, 200]),
    ("retry.hold_response", "", cut_and_changed),
    ("retry.resume", "retry.resume = off", lambda: [download(bytes(200_000), cut_after=100_000)])], ids=range(8))
def test_advice_names_a_setting_that_mends_the_same_trouble(lab, key, ini, script):
    ini = f"[route mine]\nmatch = *\n{ini}\n"
    proxy, origin = lab.proxy(ini, retry_base_delay="600ms", retry_multiplier=1), lab.origin()
    for _ in range(2):
        origin.rescript(*script())
        proxy.fetch(origin)
    assert [(record["outcome"], key in record["advice"]) for record in proxy.records(2)] == [("failed", True)] * 2
    proxy.reload(suggestions(proxy, 2)[0]["ini"] + ini)
    origin.rescript(*script())
    response = proxy.fetch(origin)
    assert (response.status, response.whole) == (200, True)


def test_a_suggestion_names_every_status_that_was_passed_on(lab):
    origin, proxy = lab.origin(501, 507, 501, 507, 200), lab.proxy()
    assert [proxy.fetch(origin).status for _ in range(2)] == [501, 507]
    proxy.reload(suggestions(proxy, 2)[0]["ini"])
    assert proxy.fetch(origin).status == 200


@pytest.mark.parametrize("key, ini, trouble, mended", [
    ("retry.budget", "[retry]\nbudget = 1%\nbudget_reserve = 0\n[breaker]\nenabled = off",
     [503], [200] * 60 + [503, 200]),
    ("breaker.when_open", "[retry]\nmax_retries = 0\n[breaker]\nfailure_threshold = 1\nopen_timeout = 3s",
     [503], [200]),
    ("limits.max_header_size", "", [answer(200, b"", {"X-Long": "x" * 100_000})],
     [answer(200, b"", {"X-Long": "x" * 100_000})])], ids=range(3))
def test_advice_on_shared_limits_mends_the_same_trouble(lab, key, ini, trouble, mended):
    proxy, origin = lab.proxy(ini), lab.origin(*trouble)
    assert 200 not in [proxy.fetch(origin).status for _ in range(3)]
    assert key in proxy.records(3)[-1]["advice"]
    [advised] = [each["ini"] for each in suggestions(proxy, 3) if key in each["advice"]]
    proxy.reload(advised + ini)
    origin.rescript(*mended)
    assert {proxy.fetch(origin).status for _ in mended} == {200}


def test_a_longer_window_rides_out_the_outage_that_it_was_advised_for(lab):
    ini = "[route mine]\nmatch = *\nretry.window = 2s\n"
    origin, proxy = lab.origin(down=True), lab.proxy(ini)
    assert in_parallel(2, lambda _: proxy.connect(prefix=origin.url).request().response().status) == [502, 502]
    proxy, origin = lab.proxy(suggestions(proxy, 2)[0]["ini"].replace(origin.authority, "*")), lab.origin(down=True)
    wire = proxy.connect(prefix=origin.url).request()
    time.sleep(2.2)
    origin.start()
    assert wire.response().status == 200


def test_suggestions_are_few_and_none_makes_a_write_repeatable(lab):
    proxy = lab.proxy(breaker_enabled="off", retry_max_retries=1)
    for origin in [lab.origin(reset) for _ in range(7)] * 2:
        proxy.fetch(origin, "POST", "/payments/1")
        proxy.fetch(origin)
    found = [each["ini"] for each in suggestions(proxy, 28)]
    assert len(found) == 5 and all(ini.endswith("retry.max_retries = 2\n") and ini.count("=") == 2 for ini in found)


def test_requests_are_found_by_url_and_ids(lab):
    origin, proxy, trace = lab.origin(), lab.proxy(), "4bf92f3577b34da6a3ce929d0e0e4736"
    for path, headers in [("/Needle", {}), ("/", {"X-Request-Id": "thread"}),
                          ("/", {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})]:
        proxy.fetch(origin, path=path, headers=headers)
    ids = [record["id"] for record in proxy.records(3)]
    assert [[record["id"] for record in proxy.api(f"requests?q={words}")]
            for words in ("needle", "thread", trace, f"%23{ids[1]}", "hay")] == [
        ids[:1], ids[1:2], ids[2:], ids[1:2], []]


def test_a_stream_of_events_ends_with_its_token_and_only_then(lab):
    token = lab.scratch("token", "first")
    origin, proxy = lab.origin(), lab.proxy(admin_token_file=token)

    def reload():
        assert proxy.admin("/api/v1/reload", "POST", {
            "Authorization": "Bearer first", "Content-Type": "application/json"}, b"{}").status == 200
    wire = proxy.connect(proxy.admin_port).request("GET", "/api/v1/events", {"Authorization": "Bearer first"})
    assert wire.head().status == 200
    reload()
    proxy.fetch(origin, path="/seen")
    eventually(lambda: b"/seen" in wire.reader.readline())
    token.write_text("second")
    reload()
    proxy.fetch(origin, path="/unseen")
    with contextlib.suppress(ConnectionResetError):
        assert b"/unseen" not in wire.read()


@pytest.mark.parametrize("shift", ["", "x", "xx"])
@pytest.mark.parametrize("length", [40, 400])
def test_no_error_cuts_a_character_in_half(lab, shift, length):
    word = shift + "語" * length
    ini = (f"{word} = 1\n{word}\n[{word}]\na = 1\n[retry]\n{word} = 1\nstrategy = {word}\nmethods = {word}\n"
           f"[rig]\nnetwork = {word}\n[fault f]\nlistener = {word}\naction = {word}\n[route {word}]\nmatch = {word}\n")
    text = lab.retryd("check", "-c", lab.scratch("a.ini", ini)).stderr
    assert "語" in text and "\\x" not in text


def test_a_start_with_no_settings_has_no_warning(lab):
    assert "warning" not in lab.stock_proxy().log


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_passes_check(lab, example):
    result = lab.retryd("check", "-c", example)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_forced_breaker_says_so_until_it_is_let_go(lab):
    origin, proxy = lab.origin(), lab.proxy()
    proxy.command("breaker", origin.authority, "open")
    assert [b"forced open" in proxy.fetch(origin).body for _ in range(2)] == [True, True]
    assert suggestions(proxy, 2) == [] and "forced open" in proxy.command("status").stdout
    proxy.command("breaker", origin.authority, "auto")
    assert "forced open" not in proxy.command("status").stdout
