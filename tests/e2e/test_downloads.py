"""A response is whole, or visibly cut."""
import random
import threading

import pytest

from lab.origin import (after, answer, close, download, raw, reset, response_bytes, sequence,
                        silence)
from lab.wire import chunk

pytestmark = pytest.mark.both_ways

BODY = random.Random(1).randbytes(400_000)
CHUNKED_HEAD = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def test_a_cut_small_response_is_retried_unseen(lab):
    origin = lab.origin(sequence(raw(response_bytes(200, b"a" * 999)[:-1]), close), answer(200, b"b"))
    response = lab.proxy().fetch(origin)
    assert (response.verdict, response.body) == ((200, 2, None), b"b")


@pytest.mark.parametrize("method, status, reason", [("POST", 201, "unsafe_method"), ("GET", 404, "permanent_error")])
def test_a_status_that_is_not_retried_arrives_even_if_its_body_is_cut(lab, method, status, reason):
    origin = lab.origin(sequence(raw(response_bytes(status, b"receipt")[:-2]), close))
    response = lab.proxy().fetch(origin, method)
    assert (response.verdict, response.body, response.whole) == ((status, 1, reason), b"recei", False)


def test_a_small_response_that_trickles_is_not_held_for_long(lab):
    seen = threading.Event()
    origin = lab.origin(sequence(raw(response_bytes(200, b"ab")[:-1]), after(seen), raw("b")))
    wire = lab.proxy().towards(origin).request()
    assert (wire.head().status, wire.read(1)) == (200, b"a")
    seen.set()
    assert wire.read(1) == b"b"


def test_a_stream_arrives_live_and_outlasts_the_total_timeout(lab):
    seen = threading.Event()
    origin = lab.origin(sequence(raw(CHUNKED_HEAD), after(seen), after(2.2), raw(chunk(b"late"), chunk(b""))))
    wire = lab.proxy(timeouts_total="2s").towards(origin).request()
    response = wire.head()
    seen.set()
    assert (wire.body(response).body, response.whole) == (b"late", True)


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("start, end", [
    (CHUNKED_HEAD + "2\r\nab\r\n", close), (CHUNKED_HEAD + "2\r\nab\r\n", silence),
    (CHUNKED_HEAD + "2\r\nab\r\nzz\r\n", silence), (CHUNKED_HEAD + "2\r\nabc\r\n0\r\n\r\n", silence),
    (CHUNKED_HEAD + "2\r\nab\r\n0\r\nX-Trailer", close),
    ("HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\nab", close),
    ("HTTP/1.1 200 OK\r\n\r\nab", reset), ("HTTP/1.1 200 OK\r\n\r\nab", silence)])
def test_a_cut_after_commit_shows(lab, version, start, end):
    seen = threading.Event()
    origin = lab.origin(sequence(raw(start[:start.index("ab")]), after(seen),
                                 raw(start[start.index("ab"):]), end))
    proxy = lab.proxy(timeouts_idle="500ms", retry_max_retries=1)
    wire = proxy.towards(origin)
    response = wire.send(f"GET {wire.prefix}/ HTTP/{version}\r\nHost: {wire.host}\r\n\r\n").head()
    seen.set()
    assert not wire.body(response, until_close=True).whole
    assert proxy.records()[0]["outcome"] == "failed"


@pytest.mark.parametrize("head", [
    "SSH-2.0-OpenSSH\r\n\r\n", "HTTP/1.1 20 OK\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length 0\r\n\r\n",
    "220 a greeting with no blank line\r\n",
    "HTTP/1.1 200 OK\r\nA: x\rContent-Length: 9\r\nContent-Length: 0\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "HTTP/1.1 200 OK\r\nContent-Length: 99999999999999999999\r\n\r\n",
    "HTTP/1.0 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
    "HTTP/1.1 102 Busy\r\n\r\n" * 101, "HTTP/1.1 200 OK\r\nX-Big: " + "b" * 70_000 + "\r\n\r\n",
    "HTTP/1.1 200 OK\r\nX-Big: " + "b" * 200_000], ids=range(12))
def test_a_malformed_response_is_not_passed_on_or_retried(lab, head):
    assert lab.proxy().fetch(lab.origin(raw(head))).verdict == (502, 1, "permanent_error")


@pytest.mark.parametrize("options", [{}, {"chunked": True}, {"then": silence}, {"then": reset},
                                     {"headers": {"Content-Encoding": "gzip", "Retry-After": 60}}])
def test_a_download_is_resumed_for_as_long_as_it_makes_progress(lab, options):
    origin = lab.origin(download(BODY, cut_after=70_000, **options))
    proxy = lab.proxy(retry_max_retries=2, timeouts_idle="400ms")
    response = proxy.fetch(origin)
    assert (response.status, response.whole, response.body == BODY) == (200, True, True)
    assert origin.requests[-1]["If-Range"] == '"v1"'
    assert proxy.records()[0]["outcome"] == "recovered"


def test_a_range_that_the_client_asked_for_is_resumed_within_it(lab):
    origin = lab.origin(download(BODY, cut_after=100_000))
    response = lab.proxy().fetch(origin, headers={"Range": "bytes=1000-150999"})
    assert (response.status, response.body == BODY[1000:151_000]) == (206, True)
    assert origin.requests[1].values("Range") == ["bytes=101000-150999"]


@pytest.mark.parametrize("headers, wanted", [(None, BODY), ({"Range": "bytes=5-200004"}, BODY[5:200_005])],
                         ids=["whole", "range"])
def test_an_upstream_that_ignores_range_has_the_delivered_part_skipped(lab, headers, wanted):
    origin = lab.origin(download(BODY, cut_after=100_000), download(BODY, ranges=False))
    wire = lab.proxy().towards(origin)
    assert wire.request(headers=headers).response().body == wanted
    assert wire.request().response().body == BODY


def test_a_chunked_body_cut_after_its_last_byte_is_confirmed_and_finished(lab):
    origin = lab.origin(download(BODY, cut_after=len(BODY), chunked=True), download(BODY))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == BODY) == (True, True)


def test_a_whole_copy_that_ends_before_the_cut_does_not_pass_for_the_end(lab):
    origin = lab.origin(download(BODY, cut_after=200_000, chunked=True),
                        download(BODY[:100_000], chunked=True, ranges=False))
    response = lab.proxy().fetch(origin)
    assert (response.whole, BODY.startswith(response.body)) == (False, True)


def partial(content_range, body, **headers):
    return answer(206, body, {"ETag": '"v1"', "Content-Range": f"bytes {content_range}", **headers})


def test_a_server_that_refuses_ranges_is_asked_for_the_whole(lab):
    origin = lab.origin(download(BODY, cut_after=100_000), 416, download(BODY))
    assert (lab.proxy().fetch(origin).body == BODY, origin.requests[2]["Range"]) == (True, None)


def test_a_rest_that_comes_in_pieces_is_asked_for_again(lab):
    origin = lab.origin(download(BODY, cut_after=100_000),
                        partial("100000-199999/400000", BODY[100_000:200_000]), download(BODY))
    assert lab.proxy().fetch(origin).body == BODY


@pytest.mark.parametrize("second", [
    download(bytes(400_000), etag='"v2"'), download(bytes(400_000), etag='W/"v1"', ranges=False),
    download(bytes(400_000), etag=None), download(bytes(400_001)),
    download(bytes(400_000), headers={"Content-Encoding": "br"}),
    partial("99999-399999/400000", bytes(300_001)), partial("100001-399999/400000", bytes(299_999)),
    partial("100000-399999/400000", bytes(299_000)), answer(404, bytes(300_000)),
    answer(503, bytes(300_000))], ids=range(10))
def test_a_rest_that_does_not_fit_is_never_joined(lab, second):
    response = lab.proxy().fetch(lab.origin(download(BODY, cut_after=100_000), second))
    assert (response.whole, response.body == BODY[:100_000]) == (False, True)


@pytest.mark.parametrize("method, etag, resume", [
    ("GET", None, "off"), ("GET", '"v1"', "off"), ("POST", '"v1"', "on")])
def test_what_cannot_be_resumed_is_not_asked_for_again(lab, method, etag, resume):
    origin = lab.origin(download(BODY, etag, cut_after=100_000))
    assert not lab.proxy(retry_resume=resume).fetch(origin, method).whole
    assert len(origin.requests) == 1


def test_resumes_without_progress_run_out(lab):
    origin = lab.origin(download(BODY, cut_after=100_000), download(BODY, cut_after=0))
    proxy = lab.proxy()
    assert not proxy.fetch(origin).whole
    assert (len(origin.requests), proxy.records()[0]["reason"]) == (7, "exhausted")


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in (1, 2))])
def test_random_cuts_and_versions_give_one_version_whole_or_a_visible_cut(lab, seed):
    dice = random.Random(seed)
    versions = [dice.randbytes(size) for size in (90_000, 90_000, 120_000, 30_000)]
    current = [0]

    def serve(request):
        if dice.random() < 0.15:
            current[0] = dice.randrange(len(versions))
        body = versions[current[0]]
        cut_after = dice.choice([None, dice.randrange(len(body) + 1), dice.randrange(len(body) + 1)])
        download(body, f'"{current[0]}"', cut_after, ranges=dice.random() < 0.7,
                 chunked=dice.random() < 0.4, then=dice.choice([close, close, reset]))(request)

    origin, wholes = lab.origin(serve), []
    proxy = lab.proxy(retry_max_delay="1ms", retry_max_retries=3, retry_budget="off", breaker_enabled="off")
    for _ in range(60):
        response = proxy.fetch(origin)
        if response.status == 200:
            version = versions[int(response["ETag"].strip('"'))]
            assert response.body == (version if response.whole else version[:len(response.body)])
            wholes.append(response.whole)
    assert wholes.count(True) > 30 and False in wholes
    assert proxy.metric("retryd_resumes_total") > 10


OLD, NOW = "Mon, 01 Jan 2024 00:00:00 GMT", "Mon, 01 Jan 2024 00:01:00 GMT"


def dated(body=BODY, modified=OLD, **options):
    return download(body, etag=None, headers={"Last-Modified": modified, "Date": NOW, **options.pop("headers", {})},
                    **options)


@pytest.mark.parametrize("validator, serve", [("v1", download(BODY, etag="v1", cut_after=150_000)),
                                              (OLD, dated(cut_after=150_000))])
def test_a_download_resumes_by_an_unquoted_etag_or_an_old_date(lab, validator, serve):
    origin = lab.origin(serve)
    assert lab.proxy().fetch(origin).body == BODY
    assert [request["If-Range"] for request in origin.requests] == [None, validator, validator]


@pytest.mark.parametrize("options", [
    {"modified": "Mon, 01 Jan 2024 00:00:01 GMT"}, {"headers": {"ETag": 'W/"1"'}},
    {"headers": {"Content-Encoding": "gzip"}}, {"chunked": True}], ids=range(4))
def test_a_date_that_proves_too_little_joins_nothing(lab, options):
    origin = lab.origin(dated(cut_after=150_000, **options), dated(BODY[::-1], **options))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == BODY[:150_000], origin.requests[1]["Range"]) == (False, True, None)


@pytest.mark.parametrize("second, ranges, whole", [
    (BODY, False, True), (BODY[::-1], True, False), (b"x" + BODY[1:], False, False)], ids=range(3))
def test_the_same_date_joins_only_the_same_bytes(lab, second, ranges, whole):
    origin = lab.origin(dated(cut_after=150_000), dated(second, ranges=ranges))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == BODY[:None if whole else 150_000]) == (whole, True)


def test_a_body_with_another_date_is_not_joined(lab):
    origin = lab.origin(dated(cut_after=150_000), dated(BODY[::-1], modified="Sun, 31 Dec 2023 00:00:00 GMT"))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == BODY[:150_000], len(origin.requests)) == (False, True, 2)


@pytest.mark.parametrize("etag, chunked", [(None, False), (None, True), ('W/"1"', False)])
def test_a_body_with_no_strong_validator_goes_on_from_a_copy_that_starts_the_same(lab, etag, chunked):
    origin = lab.origin(*(download(BODY, etag, cut, chunked=chunked) for cut in (150_000, 70_000, 300_001, None)))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == BODY) == (True, True)
    assert [request["Range"] for request in origin.requests] == [None] * 4


@pytest.mark.parametrize("second", [
    download(b"x" + BODY[1:], None), download(BODY[:149_999] + b"x" + BODY[150_000:], None),
    download(BODY + b"x", None), download(BODY, 'W/"1"'), download(BODY, None, headers={"Content-Type": "a/b"}),
    download(BODY, None, headers={"Digest": "md5=1"}), download(BODY, None, chunked=True), answer(203, BODY)],
    ids=range(8))
def test_a_copy_that_differs_in_one_byte_or_in_its_head_is_not_joined(lab, second):
    origin = lab.origin(download(BODY, None, 150_000), second)
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == BODY[:150_000], len(origin.requests)) == (False, True, 2)


def test_another_version_is_dropped_long_before_the_place_of_the_cut(lab):
    origin = lab.origin(download(BODY, None, 300_000), download(BODY[::-1], None, 5000, then=silence))
    proxy = lab.proxy()
    assert not proxy.fetch(origin).whole
    assert (len(origin.requests), proxy.records()[0]["detail"]) == (2, "a new copy did not start the same")


@pytest.mark.parametrize("kind, first, pause, requests", [
    ("text/event-stream", b"", 0, 2), ("text/event-stream", b"one", 0, 1), ("text/plain", b"one", 1.3, 1)])
def test_a_live_stream_goes_again_only_if_none_of_it_had_come(lab, kind, first, pause, requests):
    options = {"etag": None, "chunked": True, "headers": {"Content-Type": kind}}
    origin = lab.origin(download(first, cut_after=len(first), then=sequence(after(pause), close), **options),
                        download(b"one, two", **options))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body, len(origin.requests)) == (not first, first or b"one, two", requests)


def test_a_download_resumes_by_date_only_from_the_same_address(lab):
    first = lab.origin(sequence(dated(cut_after=150_000)), 503, name="api.test", ip="127.0.0.2")
    other = lab.origin(dated(BODY[::-1]), ip="127.0.0.3", port=first.port)
    response = lab.proxy(dns_hosts="api.test=127.0.0.2, api.test=127.0.0.3").fetch(first)
    assert (response.whole, len(first.requests), other.requests) == (False, 7, [])


@pytest.mark.parametrize("rest, whole", [(BODY, True), (BODY[::-1], False)], ids=["same", "other"])
def test_a_range_without_its_encoding_joins_only_if_an_overlap_matches(lab, rest, whole):
    origin = lab.origin(download(BODY, cut_after=150_000, headers={"Content-Encoding": "gzip"}), download(rest))
    response = lab.proxy().fetch(origin)
    assert (response.whole, response.body == (BODY if whole else BODY[:150_000])) == (whole, True)
    assert origin.requests[-1]["Range"] == "bytes=149488-"
