"""What is retried, when, and what the client gets in the end."""
import email.utils
import socket
import time

import pytest

from lab.names import NXDOMAIN, SERVFAIL, SILENT
from lab.origin import after, answer, close, raw, reset, sequence, silence
from lab.wire import eventually

pytestmark = pytest.mark.both_ways


@pytest.mark.parametrize("failure", [408, 429, 502, 503, 504, reset, close, silence,
                                     sequence(raw("HTTP/1.1 200 OK\r\nX-Cut"), close),
                                     sequence(raw("HTTP/1.1 200 OK\r\nX-A: 1\r\n"), close)])
def test_a_transient_failure_is_hidden(lab, failure):
    origin = lab.origin(failure, answer(200, b"fine"))
    response = lab.proxy(timeouts_response="700ms").fetch(origin)
    assert (response.verdict, response.body) == ((200, 2, None), b"fine")


def test_other_statuses_pass_at_once(lab):
    origin, proxy = lab.origin(301, 404, 409, 501), lab.proxy()
    assert [proxy.fetch(origin).verdict for _ in range(4)] == [
        (301, 1, None), (404, 1, None), (409, 1, None), (501, 1, "permanent_error")]


@pytest.mark.parametrize("method, headers, attempts", [
    ("GET", None, 4), ("POST", None, 1), ("PUT", {"If-Match": '"1"'}, 1)])
def test_a_500_gets_the_quick_retries_and_no_more(lab, method, headers, attempts):
    assert lab.stock_proxy().fetch(lab.origin(500), method, headers=headers).verdict[:2] == (500, attempts)


@pytest.mark.parametrize("count, attempts", [(0, 1), (1, 2), (2, 2), (8, 2)])
def test_a_500_keeps_its_first_retry_under_a_written_count(lab, count, attempts):
    assert lab.stock_proxy(retry_max_retries=count).fetch(lab.origin(500)).verdict[:2] == (500, attempts)


@pytest.mark.parametrize("status", [520, 524])
def test_a_conditional_write_whose_answer_a_cdn_has_lost_is_not_repeated(lab, status):
    origin, proxy = lab.origin(status, 412), lab.proxy()
    assert proxy.fetch(origin, "PUT", headers={"If-Match": '"1"'}).verdict == (status, 1, "unsafe_method")
    origin.rescript(status, 200)
    assert proxy.fetch(origin, "PUT").verdict == (200, 2, None)


@pytest.mark.parametrize("strategy, delays", [
    ("fixed", [50, 50, 50]), ("linear", [50, 100, 150]), ("exponential", [50, 100, 200])])
def test_the_schedule_is_kept(lab, strategy, delays):
    origin, proxy = lab.origin(503), lab.proxy(retry_strategy=strategy, retry_base_delay="50ms")
    assert proxy.fetch(origin).verdict == (503, 4, "exhausted")
    assert [attempt["delay_ms"] for attempt in proxy.records()[0]["attempts"]] == [0, *delays]
    assert all(gap * 1000 >= delay - 1 for gap, delay in zip(origin.gaps(), delays))


def test_a_request_in_backoff_delays_no_other(lab):
    sick, proxy = lab.origin(429), lab.proxy(retry_base_delay="30s")
    proxy.towards(sick).request()
    eventually(lambda: sick.requests)
    assert (proxy.fetch(lab.origin()).status, len(sick.requests)) == (200, 1)


def test_the_last_real_response_beats_a_later_network_error(lab):
    origin = lab.origin(answer(503, b"first"), answer(429, b"second", {"Connection": "close"}), reset)
    response = lab.proxy().fetch(origin)
    assert (response.verdict, response.body) == ((429, 5, "exhausted"), b"second")


def test_a_large_final_error_arrives_whole_and_an_earlier_one_is_not_kept(lab):
    page, proxy = bytes(200_000), lab.proxy(retry_max_retries=1)
    assert proxy.fetch(lab.origin(answer(503, page))).body == page
    assert proxy.fetch(lab.origin(answer(503, page), reset)).verdict == (502, 2, "exhausted")


def test_an_error_whose_body_stalls_is_retried_anyway(lab):
    stalls = sequence(raw("HTTP/1.1 503 Busy\r\nContent-Length: 9\r\n\r\nabc"), silence)
    assert lab.proxy().fetch(lab.origin(stalls, 200)).verdict == (200, 2, None)


def test_a_refused_connection_is_explained(lab):
    origin = lab.origin(down=True)
    response = lab.proxy(retry_max_retries=0).connect(prefix=origin.url).request().response()
    assert (response.start, response.verdict) == ("HTTP/1.1 502 Connection Refused", (502, 1, "exhausted"))
    assert response["Proxy-Status"] == "retryd; error=connection_refused"
    assert origin.authority.encode() in response.body and b"max_retries" in response.body


def test_a_connect_that_gets_no_answer_times_out(lab):
    origin = lab.origin(down=True)
    origin.listener.listen(0)
    with socket.create_connection(("127.0.0.1", origin.port)):  # fills the backlog
        proxy = lab.proxy(timeouts_connect="200ms", timeouts_total="2s")
        response = proxy.connect(prefix=origin.url).request("POST", body=b"x").response()
    assert (response.status, response["Retryd-Reason"], response.verdict[1] > 1) == (504, "deadline", True)
    assert "connection_timeout" in response["Proxy-Status"]


def test_the_total_timeout_ends_a_silent_attempt(lab):
    origin = lab.origin(silence)
    assert lab.proxy(timeouts_total="2s").fetch(origin).verdict == (504, 1, "deadline")
    eventually(lambda: origin.requests[0].abandoned)


def test_a_wait_that_would_pass_the_deadline_is_not_begun(lab):
    proxy = lab.proxy(timeouts_total="25s", retry_base_delay="30s")
    assert proxy.fetch(lab.origin(503)).verdict == (503, 4, "deadline")  # after the quick retries


def test_an_error_that_is_still_arriving_at_the_deadline_is_passed_on(lab):
    slow = sequence(raw("HTTP/1.1 503 Busy\r\nContent-Length: 2\r\n\r\na"), after(1), raw("b"))
    origin, proxy = lab.origin(200, slow), lab.proxy(proxy_workers=1)
    proxy.fetch(origin)  # the first TLS connection is slow
    response = proxy.fetch(origin, headers={"Retryd-Timeout": "700ms"})
    assert (response.verdict, response.body) == ((503, 1, "deadline"), b"ab")


def test_the_total_timeout_stands_still_while_an_upload_flows(lab):
    origin = lab.origin()
    wire = lab.proxy(timeouts_total="2s", timeouts_response="2s").towards(origin)
    wire.request("POST", headers={"Content-Length": 2})
    for piece in "ab":
        time.sleep(2.1)
        wire.send(piece)
    assert (wire.response().status, origin.requests[0].body) == (200, b"ab")


def test_an_upstream_that_takes_no_upload_meets_the_deadline(lab):
    origin = lab.origin(after(10), reads_body=False)
    response = lab.proxy(timeouts_total="2s").fetch(origin, "POST", body=bytes(32 << 20))
    assert response.verdict == (504, 1, "unsafe_method")


def http_date(seconds):
    return email.utils.formatdate(seconds, usegmt=True)


@pytest.mark.parametrize("headers, delay", [
    ({"Retry-After": "1"}, 1000),
    ({"Retry-After": http_date(1e9 + 1), "Date": http_date(1e9)}, 1000),
    ({"Retry-After": http_date(1e9)}, 10),
    ({"Retry-After": "0"}, 10), ({"Retry-After": "soon"}, 10), ({"Retry-After": "-3"}, 10)])
def test_retry_after_is_a_floor(lab, headers, delay):
    origin, proxy = lab.origin(answer(429, b"", headers), 200), lab.proxy()
    assert proxy.fetch(origin).status == 200
    assert proxy.records()[0]["attempts"][1]["delay_ms"] == delay
    assert origin.gaps()[0] * 1000 >= delay - 1


@pytest.mark.parametrize("value", ["10", "9" * 30, "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_long_retry_after_goes_to_the_client(lab, value):
    response = lab.proxy().fetch(lab.origin(answer(503, b"later", {"Retry-After": value})))
    assert (response.verdict, response["Retry-After"]) == ((503, 1, "retry_after_too_long"), value)


def test_a_dns_failure_is_retried(lab):
    origin, proxy = lab.origin(name="api.test"), lab.proxy()
    lab.dns.records["api.test"] = SERVFAIL
    wire = proxy.connect(prefix=origin.url).request("POST", body=b"x")
    eventually(lambda: proxy.metric("retryd_retries_total", cause="dns_error"))
    lab.dns.records.clear()
    assert wire.response().status == 200


@pytest.mark.parametrize("record, retries, verdict, error", [
    (NXDOMAIN, None, (502, 2, "permanent_error"), "dns_error"),
    (SILENT, 0, (504, 1, "exhausted"), "dns_timeout")])
def test_a_name_that_does_not_resolve_is_explained(lab, record, retries, verdict, error):
    lab.dns.records["gone.test"] = record
    proxy = lab.proxy(timeouts_connect="300ms", retry_max_retries=retries)
    response = proxy.connect(prefix="http://gone.test").request().response()
    assert (response.verdict, response["Proxy-Status"]) == (verdict, f"retryd; error={error}")


def test_every_address_is_tried_within_one_attempt(lab):
    lab.dns.records["two.test"] = ["127.0.0.2", "127.0.0.3", "127.0.0.1"]
    assert lab.proxy().fetch(lab.origin(name="two.test")).verdict == (200, 1, None)


def test_an_answer_is_cached_until_it_leads_nowhere(lab):
    origin = lab.origin(answer(200, b"", {"Connection": "close"}), name="moved.test")
    proxy = lab.proxy(proxy_workers=1, retry_max_retries=0)
    lab.dns.records["moved.test"] = ["127.0.0.2"]
    assert proxy.connect(prefix=origin.url).request().response().status == 502
    lab.dns.records.clear()
    lab.dns.asked.clear()
    assert [proxy.fetch(origin).verdict for _ in range(3)] == [(200, 1, None)] * 3
    assert len(lab.dns.asked) == 1


def test_localhost_names_need_no_dns(lab):
    assert lab.proxy().fetch(lab.origin(name="app.localhost")).status == 200
    assert lab.dns.asked == []


def test_request_headers_only_lower_the_limits_and_are_not_forwarded(lab):
    origin, proxy = lab.origin(503), lab.proxy(breaker_enabled="off")
    assert [proxy.fetch(origin, headers={"Retryd-Max-Retries": n}).verdict[1] for n in (0, 1, 50)] == [1, 2, 7]
    assert not any(request["Retryd-Max-Retries"] for request in origin.requests)
    late = proxy.fetch(lab.origin(silence), headers={"Retryd-Timeout": "200ms"})
    assert (late.verdict, b"no response within Retryd-Timeout" in late.body) == ((504, 1, "deadline"), True)
    assert proxy.fetch(origin, headers={"Retryd-Timeout": "200"}).status == 400


def test_the_first_matching_route_decides(lab):
    origin = lab.origin(503, name="api.example.test")
    proxy = lab.proxy(f"""
        [route port]
        match = api.example.test:1
        retry.max_retries = 9
        [route narrow]
        match = *.example.test/once/*
        retry.max_retries = 0
        [route wide]
        match = API.example.test:{origin.port}
        retry.max_retries = 1
        """)
    assert [proxy.fetch(origin, path=path).verdict[1] for path in ("/once/x?y", "/other")] == [1, 2]
    assert [record["route"] for record in proxy.records(2)] == ["narrow", "wide"]


def test_the_budget_caps_retries_at_a_share_of_requests(lab):
    origin = lab.origin(503)
    wire = lab.proxy(breaker_enabled="off", retry_budget_reserve=0, retry_base_delay=0).towards(origin)
    reasons = {wire.request().response()["Retryd-Reason"] for _ in range(100)}
    assert reasons == {"budget"} and 110 <= len(origin.requests) <= 120


def test_attempts_that_never_reached_the_upstream_cost_no_budget(lab):
    origin, proxy = lab.origin(down=True), lab.proxy(retry_budget="0%", retry_budget_reserve=0)
    wire = proxy.connect(prefix=origin.url).request()
    eventually(lambda: proxy.metric("retryd_retries_total"))
    origin.start()
    assert wire.response().status == 200
    assert proxy.fetch(lab.origin(503)).verdict == (503, 1, "budget")


def test_another_strategy_keeps_to_its_schedule_for_a_failed_dial_and_needs_no_budget_for_it(lab):
    proxy = lab.proxy(retry_strategy="exponential", retry_budget="0%", retry_budget_reserve=0)
    assert proxy.connect(prefix=lab.origin(down=True).url).request().response().verdict == (502, 4, "exhausted")
    assert [attempt["delay_ms"] for attempt in proxy.records()[0]["attempts"]] == [0, 10, 20, 40]
