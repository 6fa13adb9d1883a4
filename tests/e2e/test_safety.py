"""A request that may have been acted on is repeated only when that is known to be safe."""
import contextlib
import uuid

import pytest

from lab.lab import in_parallel
from lab.origin import after, answer, close, raw, reset, response_bytes, sequence, silence
from lab.wire import chunk, eventually

pytestmark = [pytest.mark.both_ways, pytest.mark.parents]


@pytest.mark.parametrize("body", [None, b"amount=1"])
@pytest.mark.parametrize("failure, status", [(503, 503), (reset, 502), (close, 502), (silence, 504)])
def test_a_post_on_a_reused_connection_is_sent_once(lab, failure, status, body):
    origin, proxy = lab.origin(200, failure, 200), lab.proxy(timeouts_response="700ms")
    proxy.fetch(origin)
    assert proxy.fetch(origin, "POST", body=body).verdict == (status, 1, "unsafe_method")
    assert [request.method for request in origin.requests] == ["GET", "POST"]


@pytest.mark.parents(always=True)
def test_a_post_is_sent_once_even_with_a_pool_of_dying_connections(lab):
    origin, proxy = lab.origin(sequence(lambda _: eventually(lambda: len(origin.requests) >= 5), 200)), lab.proxy()
    in_parallel(5, lambda _: proxy.fetch(origin))
    origin.rescript(close)
    assert proxy.fetch(origin, "POST").status == 502
    assert len(origin.requests) == 6


def test_a_post_that_cannot_have_been_sent_is_retried(lab):
    origin, proxy = lab.origin(down=True), lab.proxy()
    wire = proxy.connect(prefix=origin.url).request("POST", body=b"x=1")
    eventually(lambda: proxy.metric("retryd_retries_total"))
    origin.start()
    assert wire.response().status == 200
    assert [request.body for request in origin.requests] == [b"x=1"]


@pytest.mark.parametrize("death", [close, reset])
def test_a_repeatable_request_that_meets_a_dead_connection_goes_again_for_free(lab, death):
    origin, proxy = lab.origin(200, death, 200), lab.proxy(retry_max_retries=0, proxy_workers=1)
    wire = proxy.towards(origin)
    wire.request().response()
    assert wire.request("PUT", body=b"again").response().verdict == (200, 1, None)
    assert [(r.connection, r.body) for r in origin.requests[1:]] == [(1, b"again"), (2, b"again")]


@pytest.mark.parametrize("headers, policy, attempts", [
    ({"Idempotency-Key": "k"}, "honor", 2), ({"X-Idempotency-Key": "k"}, "honor", 2),
    ({"Idempotency-Key": ""}, "honor", 1), ({"Idempotency-Key": "k"}, "ignore", 1),
    ({"Idempotency-Key": "k", "Connection": "Idempotency-Key"}, "honor", 1)])
@pytest.mark.http1
def test_a_key_makes_a_post_repeatable(lab, headers, policy, attempts):
    origin = lab.origin(503, 200)
    lab.proxy(retry_idempotency_key=policy).fetch(origin, "POST", headers=headers, body=b"pay")
    assert [request.body for request in origin.requests] == [b"pay"] * attempts


def test_a_conflict_is_retried_only_for_a_repeated_keyed_request(lab):
    proxy, key = lab.proxy(), {"Idempotency-Key": "k"}
    assert proxy.fetch(lab.origin(reset, 409, 200), "POST", headers=key).verdict == (200, 3, None)
    assert proxy.fetch(lab.origin(409, 200), "POST", headers=key).verdict == (409, 1, None)
    assert proxy.fetch(lab.origin(reset, 409, 200), "PUT").verdict == (409, 2, None)


@pytest.mark.parametrize("failure, verdict", [
    (reset, (502, 1, "unsafe_method")), (504, (504, 1, "unsafe_method")), (503, (200, 2, None))])
def test_a_conditional_write_whose_answer_was_lost_is_not_repeated(lab, failure, verdict):
    origin = lab.origin(failure, 200)
    assert lab.proxy().fetch(origin, "PUT", headers={"If-Match": '"1"'}, body=b"x").verdict == verdict


def test_an_added_key_is_new_for_each_request_and_never_replaces_the_clients(lab):
    origin, proxy = lab.origin(503, 200), lab.proxy(retry_idempotency_key="add")
    for method, headers in ("POST", None), ("POST", None), ("POST", {"Idempotency-Key": "own"}), ("GET", None):
        assert proxy.fetch(origin, method, headers=headers).status == 200
    first, repeat, second, own, read = (r.values("Idempotency-Key") for r in origin.requests)
    assert first == repeat != second and uuid.UUID(first[0]).version == 4
    assert (own, read) == (["own"], [])


def test_any_method_statuses_are_retried_for_a_post(lab):
    proxy = lab.proxy(retry_any_method_statuses="425, 429")
    assert proxy.fetch(lab.origin(429, 425, 200), "POST", body=b"1").verdict == (200, 3, None)
    assert proxy.fetch(lab.origin(429, 503), "POST", body=b"1").verdict == (503, 2, "unsafe_method")


def test_an_old_refusal_is_not_passed_off_as_the_answer_to_a_post_that_got_through(lab):
    proxy = lab.proxy(retry_any_method_statuses="429")
    assert proxy.fetch(lab.origin(429, reset), "POST", body=b"1").verdict == (502, 2, "unsafe_method")
    conditional = proxy.fetch(lab.origin(429, reset, 429, reset), "PUT", headers={"If-Match": '"1"'})
    assert conditional.verdict == (502, 2, "unsafe_method")


@pytest.mark.parametrize("framing, start", [({"Content-Length": 10}, b"half"),
                                            ({"Transfer-Encoding": "chunked"}, chunk(b"half"))])
@pytest.mark.parents(always=True)
def test_an_aborted_upload_is_never_completed(lab, framing, start):
    def read_it(request):
        request.wire.body(request)
        request.read = True
    origin = lab.origin(read_it, reads_body=False)
    wire = lab.proxy().towards(origin).request("PUT", headers=framing).send(start)
    request = eventually(lambda: origin.requests)[0]
    wire.close()
    eventually(lambda: hasattr(request, "read"))
    assert not request.whole and len(origin.requests) == 1


@pytest.mark.direct
def test_stray_bytes_on_a_kept_connection_never_become_the_next_response(lab):
    origin, proxy = lab.origin(), lab.proxy()
    first = proxy.towards(origin)  # It stays open, since a tunnel's upstream connection ends with it.
    first.request().response()
    origin.requests[0].wire.send(response_bytes(200, b"stray"))
    assert proxy.fetch(origin).body == b"ok"
    assert origin.requests[1].connection == 2
    with contextlib.suppress(OSError):  # The tunnel may have been closed.
        assert b"stray" not in first.request(headers={"Connection": "close"}).read()


def test_nor_do_stray_bytes_that_share_a_write_with_the_end_of_a_body(lab):
    mine, stray = response_bytes(200, bytes(300)), response_bytes(200, b"stray")
    origin, proxy = lab.origin(sequence(raw(mine[:-100]), after(0.1), raw(mine[-100:], stray)), 200), lab.proxy()
    wire = proxy.towards(origin)
    assert [wire.request().response().body for _ in range(2)] == [bytes(300), b"ok"]


def test_a_connection_that_carried_a_malformed_response_is_not_used_again(lab):
    origin = lab.origin(raw("HTTP/1.1 200 OK\r\nContent Length: 1\r\nContent-Length: 0\r\n\r\n"), 200)
    proxy = lab.proxy()
    assert [proxy.fetch(origin).status for _ in range(2)] == [502, 200]
    assert origin.connections == 2


@pytest.mark.parametrize("scheme", ["NTLM", "Negotiate"])
def test_a_connection_that_authenticated_serves_no_other_client(lab, scheme):
    origin, proxy = lab.origin(answer(401), 200), lab.proxy()
    owner = proxy.towards(origin)
    for _ in range(2):
        owner.request(headers={"Authorization": f"{scheme} AAAA"}).response()
    proxy.fetch(origin)
    owner.request().response()
    assert [request.connection for request in origin.requests] == [1, 1, 2, 1]
