"""tls.http2 = on, with retryd's own client."""
import collections
import itertools
import os
import socket
import time

import pytest

from lab.http2_client import INTERNAL_ERROR, NO_ERROR, REFUSED_STREAM
from lab.lab import in_parallel
from lab.origin import after, answer, close, download, raw, sequence, silence
from lab.wire import chunk, eventually

CHUNKED_HEAD = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def proxy(tls_lab):
    return tls_lab.proxy(tls_http2="on", proxy_workers=1)


def ask(proxy, origin, *arguments, **options):
    return proxy.connect(prefix=origin.url).request(*arguments, **options)


def test_bodies_interim_responses_and_trailers_pass_both_ways(tls_lab, proxy):
    data = os.urandom(3 << 20)
    origin = tls_lab.origin(raw("HTTP/1.1 103 Hint\r\nLink: a\r\n\r\n", CHUNKED_HEAD, chunk(data),
                                "0\r\nX-Sum: 2\r\n\r\n"), http2={})
    wire = ask(proxy, origin, "POST", headers={"Transfer-Encoding": "chunked", "TE": "trailers", "X-Empty": ""})
    response = wire.send(chunk(data), "0\r\nX-Sum: 1\r\n\r\n").response()
    assert (response.body == data, response.trailers, response.interim[0]["Link"]) == (True, [("x-sum", "2")], "a")
    [request] = origin.requests
    assert (request.body == data, request.trailers, request["te"], request["x-empty"]) == (
        True, [("x-sum", "1")], "trailers", "")


def test_requests_share_a_connection_up_to_the_servers_limit(tls_lab, proxy):
    origin = tls_lab.origin(200, sequence(lambda _: eventually(lambda: len(origin.requests) == 13), 200),
                            http2={"max_streams": 4})
    # Requests wait only a second for a connection that is still being made, so the first is made beforehand.
    assert ask(proxy, origin).response().status == 200
    wires = [ask(proxy, origin, "POST", body=b"1") for _ in range(12)]
    assert [wire.response().verdict for wire in wires] == [(200, 1, None)] * 12
    shares = collections.Counter(request.connection for request in origin.requests[1:])
    assert shares[1] == max(shares.values()) == 4


def test_a_client_that_does_not_read_holds_back_only_its_own_stream(tls_lab, proxy):
    origin = tls_lab.origin(answer(200, bytes(32 << 20)), 200, http2={})
    slow = ask(proxy, origin)

    def has_stalled():
        before = origin.body_bytes_sent
        time.sleep(0.3)
        return 0 < before == origin.body_bytes_sent
    eventually(has_stalled)
    assert origin.body_bytes_sent < 8 << 20
    assert (ask(proxy, origin).response().status, origin.connections) == (200, 1)
    assert len(slow.response().body) == 32 << 20


@pytest.mark.parametrize("code, verdict, arrivals", [(REFUSED_STREAM, (200, 3, None), 1),
                                                     (INTERNAL_ERROR, (502, 1, "unsafe_method"), 0),
                                                     (NO_ERROR, (502, 1, "unsafe_method"), 0)])
def test_only_a_refused_stream_lets_a_post_go_again(tls_lab, proxy, code, verdict, arrivals):
    turns, body = itertools.count(), os.urandom(2 << 20)

    def reset_three(front, number):
        return next(turns) < 3 and not front.h2.reset_stream(number, code)
    origin = tls_lab.origin(http2={"greet": reset_three})
    assert ask(proxy, origin, "POST", body=body).response().verdict == verdict
    assert [request.body == body for request in origin.requests] == [True] * arrivals


def test_no_post_is_lost_or_repeated_when_the_server_goes_away_every_five_requests(tls_lab, proxy):
    origin = tls_lab.origin(http2={"greet": lambda front, number: number == 9 and front.go_away(9)})

    def post_some(client):
        wire = proxy.connect(prefix=origin.url)
        return [wire.request("POST", f"/{client}/{turn}", body=b"1").response().status for turn in range(10)]
    assert sum(in_parallel(16, post_some), []) == [200] * 160
    assert len({request.target for request in origin.requests}) == len(origin.requests) == 160


@pytest.mark.parametrize("code", [INTERNAL_ERROR, NO_ERROR, REFUSED_STREAM])
def test_any_reset_within_a_body_is_a_cut(tls_lab, proxy, code):
    origin = tls_lab.origin(sequence(raw(CHUNKED_HEAD, chunk(b"ab")), close), http2={"cut_code": code})
    response = ask(proxy, origin, "POST").response()
    assert (response.body, response.whole, len(origin.requests)) == (b"ab", False, 1)


def test_a_lost_connection_counts_once_for_the_breaker(tls_lab, proxy):
    seen = []

    def hang_up_on_the_fifth(front, number):
        seen.append(number)
        return front.number == 1 and (number < 9 or not front.sock.shutdown(socket.SHUT_RDWR))
    origin = tls_lab.origin(http2={"greet": hang_up_on_the_fifth})
    wires = [ask(proxy, origin, "POST")]
    eventually(lambda: seen)  # or after a slow handshake the others would have dialled too
    wires += [ask(proxy, origin, "POST", f"/{name}") for name in "bcde"]
    assert {wire.response().status for wire in wires} == {502}
    assert ask(proxy, origin).response().verdict == (200, 1, None)


def test_a_cut_download_is_resumed(tls_lab, proxy):
    body = os.urandom(400_000)
    assert ask(proxy, tls_lab.origin(download(body, cut_after=150_000), http2={})).response().body == body


def test_a_client_that_leaves_resets_its_stream_and_no_other_inherits_the_silent_connection(tls_lab, proxy):
    origin = tls_lab.origin(silence, 200, http2={})
    wire = ask(proxy, origin)
    eventually(lambda: origin.requests)
    wire.close()
    eventually(lambda: origin.requests[0].abandoned)
    assert (ask(proxy, origin).response().status, origin.connections) == (200, 2)


@pytest.mark.long
def test_pings_move_what_is_safe_to_repeat_off_a_dead_connection_and_end_nothing_else(tls_lab, proxy):
    def freeze_the_first(front, _):
        return front.number == 1 and time.sleep(23)
    dead, busy = (tls_lab.origin(http2={"greet": freeze_the_first}) for _ in range(2))
    quiet = tls_lab.origin(sequence(after(11), after(12), 200), http2={})
    wires = [ask(proxy, dead), ask(proxy, busy, "POST"), ask(proxy, quiet)]
    for wire in wires:
        wire.sock.settimeout(40)
    assert [wire.response().verdict for wire in wires] == [(200, 2, None), (200, 1, None), (200, 1, None)]
    assert quiet.pings == 1


def respond_with(fields, *pieces):
    def greet(front, number):
        front.h2.config.validate_outbound_headers = front.h2.config.normalize_outbound_headers = False
        front.h2.send_headers(number, [(":status", "200"), *fields])
        for piece in pieces:
            front.sock.sendall(front.h2.data_to_send())
            time.sleep(0.1)
            front.h2.send_data(number, piece)
        front.h2.end_stream(number)
        return True
    return {"greet": greet}


@pytest.mark.parametrize("pieces", [[b"", b"more"], [b"ok", b"more"], [b"o", b"k", b"more"]])
def test_a_body_that_runs_past_its_length_does_not_look_whole(tls_lab, proxy, pieces):
    length = str(len(b"".join(pieces[:-1])))
    response = ask(proxy, tls_lab.origin(http2=respond_with([("content-length", length)], *pieces)), "POST").response()
    assert response.status == 502 or not response.whole


def test_space_around_a_value_is_trimmed(tls_lab, proxy):
    assert ask(proxy, tls_lab.origin(http2=respond_with([("x-a", " b ")]))).response()["x-a"] == "b"


@pytest.mark.parametrize("code, words", [(INTERNAL_ERROR, b"INTERNAL_ERROR"), (13, b"requires HTTP/1.1")])
def test_a_reset_is_explained(tls_lab, proxy, code, words):
    origin = tls_lab.origin(http2={"greet": lambda front, number: not front.h2.reset_stream(number, code)})
    assert words in ask(proxy, origin, "POST").response().body


def test_a_server_without_http2_gets_http1(tls_lab, proxy):
    origin = tls_lab.origin()
    assert set(in_parallel(8, lambda _: ask(proxy, origin).response().status)) == {200}


def test_a_connection_on_which_http2_was_not_offered_is_not_taken_by_an_http2_client(tls_lab):
    origin, proxy = tls_lab.origin(http2={}), tls_lab.proxy(proxy_workers=1)
    assert (proxy.fetch(origin).status, proxy.http2(origin).request().response().status) == (200, 200)
    assert [request.connection for request in origin.requests] == [1, 2]


def test_an_empty_authority_gives_way_to_host_or_to_the_target(tls_lab, proxy):
    origin = tls_lab.origin(http2={})
    client = proxy.http2(origin)
    client.wire.host = ""
    assert [client.request(headers=headers).response().status for headers in ({"host": "api.test"}, {})] == [200, 200]
    assert [request["Host"] for request in origin.requests] == ["api.test", origin.authority]
