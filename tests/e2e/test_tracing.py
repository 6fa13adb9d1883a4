"""Spans over OTLP."""
import json
from pathlib import Path

import pytest

from lab.origin import reset, silence
from lab.proxy import NODE_MODULES
from lab.wire import eventually

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def spans_at(collector):
    return [span for request in collector.requests
            for span in json.loads(request.body)["resourceSpans"][0]["scopeSpans"][0]["spans"]]


def attributes(span):
    return {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}


@pytest.mark.threads
@pytest.mark.named
def test_a_request_and_its_attempts_are_spans(tls_lab):
    collector, origin = tls_lab.origin(tls=None), tls_lab.origin(reset, 503, 200)
    proxy = tls_lab.proxy(trace_endpoint=collector.url)
    proxy.fetch(origin, path="/a?key=secret", headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    whole, *attempts = eventually(lambda: spans_at(collector))
    assert (whole["traceId"], whole["parentSpanId"], attributes(whole)["url.full"]) == (
        TRACE, PARENT, f"{origin.url}/a?key=REDACTED")
    assert [(span["parentSpanId"], span["status"]["code"], attributes(span).get("http.request.resend_count"),
             attributes(span).get("error.type")) for span in attempts] == [
        (whole["spanId"], 2, None, "connection_reset"), (whole["spanId"], 2, "1", "503"),
        (whole["spanId"], 0, "2", None)]


@pytest.mark.long
@pytest.mark.named
def test_opentelemetry_reads_them(tls_lab):
    collector, origin = tls_lab.origin(tls=None), tls_lab.origin(reset, 503, 200)
    proxy = tls_lab.proxy(trace_endpoint=collector.url)
    proxy.fetch(origin, path="/a?key=secret", headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    assert len(eventually(lambda: spans_at(collector))) == 4
    sent = collector.requests[0].body.decode()
    read = tls_lab.run("node", Path(__file__).parent / "programs/otlp_round_trip.js", input=sent,
                       env={"NODE_PATH": str(NODE_MODULES)})
    assert json.loads(read.stdout) == json.loads(sent)


@pytest.mark.both_ways
@pytest.mark.named
def test_a_server_span_has_the_parts_of_the_url_as_the_log_has_it(lab):
    collector = lab.origin(tls=None)
    proxy = lab.proxy(trace_endpoint=collector.url)
    proxy.fetch(lab.origin(), path="/a/b?key=secret")
    found = attributes(eventually(lambda: spans_at(collector))[0])
    assert [found.get(f"url.{part}") for part in ("scheme", "path", "query")] == [
        "https" if lab.intercepts else "http", "/a/b", "key=REDACTED"]


@pytest.mark.parametrize("status, error", [(404, None), (429, None), (501, "501"), (503, "503")])
def test_a_4xx_is_an_error_of_the_attempt_alone_and_a_5xx_of_both(lab, status, error):
    collector = lab.origin()
    lab.proxy(trace_endpoint=collector.url, retry_max_retries=0).fetch(lab.origin(status))
    assert [(span["status"]["code"], attributes(span).get("error.type"))
            for span in eventually(lambda: spans_at(collector))] == [(2 if error else 0, error), (2, str(status))]


@pytest.mark.parametrize("method, expected", [
    ("PATCH", ("PATCH", "PATCH", None)), ("PURGE", ("HTTP", "_OTHER", "PURGE")), ("get", ("HTTP", "_OTHER", "get"))])
def test_an_unknown_method_names_no_span(lab, method, expected):
    collector = lab.origin()
    lab.proxy(trace_endpoint=collector.url).fetch(lab.origin(), method)
    assert [(span["name"], *map(attributes(span).get, ("http.request.method", "http.request.method_original")))
            for span in eventually(lambda: spans_at(collector))] == [expected] * 2


def test_a_trace_that_is_not_sampled_has_none_and_a_malformed_one_starts_afresh(lab):
    collector, origin = lab.origin(), lab.origin()
    proxy = lab.proxy(trace_endpoint=collector.url)
    for value in f"00-{TRACE}-{PARENT}-00", f"00-{'0' * 32}-{PARENT}-01":
        proxy.fetch(origin, headers={"traceparent": value})
    proxy.stop()
    whole, _ = spans_at(collector)
    assert (whole["parentSpanId"], len(whole["traceId"].lstrip("0")) > 16) == ("", True)


@pytest.mark.parametrize("trouble", [silence, 503])
def test_a_collector_in_trouble_delays_nothing_and_drops_are_counted(lab, trouble):
    origin, proxy = lab.origin(), lab.proxy(trace_endpoint=lab.origin(trouble).url)
    assert {proxy.fetch(origin).verdict for _ in range(3)} == {(200, 1, None)}
    eventually(lambda: proxy.metric("retryd_trace_dropped_spans_total") >= 2)
    eventually(lambda: "spans for trace.endpoint are dropped" in proxy.log)
