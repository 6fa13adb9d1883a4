"""An answer that comes before the end of its request, and what the client sends next."""
import os
import socket
import threading
import time

import pytest

from lab.origin import after, answer, raw, sequence
from lab.wire import chunk, eventually

SIZE = 3 << 20
CHUNKED_HEAD = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def read_body(request):
    request.wire.body(request)


def late(event):
    """Answers at once, and reads the body only after the event."""
    return sequence(200, after(event), read_body)


def upload(wire, body, chunked, path="/upload"):
    if not chunked:
        return wire.request("POST", path, body=body)
    pieces = (chunk(body[start:start + 50_000]) for start in range(0, len(body), 50_000))
    return wire.request("POST", path, {"Transfer-Encoding": "chunked"}).send(*pieces, "0\r\nX-Sum: 1\r\n\r\n")


def received(origin):
    return [(each.target, each.body) for each in origin.requests]


@pytest.mark.both_ways
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("status", [200, 302, 303])
def test_the_upload_and_the_writes_behind_it_all_arrive(lab, status, chunked):
    body = os.urandom(SIZE)
    origin = lab.origin(sequence(status, read_body), sequence(read_body, 201), reads_body=False)
    wire = upload(lab.proxy().towards(origin), body, chunked).request("POST", "/next", body=b"tea")
    assert [(each.status, each["Connection"]) for each in (wire.response(), wire.response())] == [
        (status, None), (201, None)]
    assert received(origin) == [("/upload", body), ("/next", b"tea")]


@pytest.mark.both_ways
@pytest.mark.parametrize("chunked", [False, True])
def test_a_refused_body_is_skipped_and_none_of_it_is_taken_for_a_request(lab, chunked):
    origin = lab.origin(sequence(404, read_body), sequence(read_body, 201), reads_body=False)
    wire = lab.proxy().towards(origin)
    decoys = (wire.head_bytes("POST", "/decoy", {"Content-Length": 0}) + b"\r\n") * 200_000
    upload(wire, decoys, chunked).request("POST", "/next", body=b"tea")
    assert [wire.response().status, wire.response().status] == [404, 201]
    assert [each.target for each in origin.requests] == ["/upload", "/next"]


@pytest.mark.parametrize("status", [200, 404])
@pytest.mark.parametrize("rest", ["a flaw", "an end"])
def test_a_body_that_goes_wrong_after_the_answer_ends_the_connection(lab, status, rest):
    origin = lab.origin(sequence(status, read_body), reads_body=False)
    wire = lab.proxy().towards(origin).request("POST", headers={"Transfer-Encoding": "chunked"}).send(chunk(b"tea"))
    assert wire.response().status == status
    wire.send("" if rest == "a flaw" else "999\r\n").request("POST", "/decoy", body=b"")
    if rest == "an end":
        wire.sock.shutdown(socket.SHUT_WR)
    assert wire.read() == b"" and len(origin.requests) == 1


def test_so_does_a_refused_body_that_falls_silent(lab):
    wire = lab.proxy().towards(lab.origin(sequence(413, read_body), reads_body=False))
    assert wire.request("POST", headers={"Content-Length": 9}).send("tea").response().status == 413
    assert wire.read() == b""


def test_the_client_is_told_if_the_server_closes(lab):
    origin = lab.origin(sequence(answer(headers={"Connection": "close"}), read_body), reads_body=False)
    wire = lab.proxy().towards(origin).request("POST", headers={"Content-Length": 9}).send("tea")
    assert wire.response()["Connection"] == "close"


@pytest.mark.parametrize("status", [200, 303])
def test_and_if_it_may_never_send_its_body(lab, status):
    wire = lab.proxy().towards(lab.origin(status, reads_body=False))
    wire.request("POST", headers={"Content-Length": 9, "Expect": "100-continue"})
    assert wire.response()["Connection"] == "close"


@pytest.mark.parametrize("memory", ["64MiB", "1MiB"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_to_another_server_does_not_wait_and_the_upload_goes_on(lab, chunked, memory):
    body, go = os.urandom(SIZE * 3 if chunked else SIZE), threading.Event()
    slow, other = lab.origin(late(go), reads_body=False), lab.origin(201)
    proxy = lab.proxy(limits_memory=memory, limits_body_memory="64KiB", retry_hold_response="64KiB")
    wire = upload(proxy.towards(slow), body, chunked)
    assert wire.response().status == 200
    wire.prefix, wire.host = other.url, other.authority
    assert [wire.request("POST", body=b"tea").response().status for _ in range(2)] == [201, 201]
    assert not slow.requests[0].body
    wire.close()
    go.set()
    assert eventually(lambda: slow.requests[0].body) == body
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)


def test_nor_does_it_if_the_answer_came_when_all_stood_still(lab):
    go = threading.Event()
    lab.callback(go.set)
    slow, other = lab.origin(sequence(after(1.5), late(go)), reads_body=False), lab.origin(201)
    wire = upload(lab.proxy().towards(slow), bytes(2 << 20), False)
    assert wire.response().status == 200
    wire.prefix, wire.host = other.url, other.authority
    assert wire.request().response().status == 201 and not slow.requests[0].body


def test_nor_does_one_that_a_proxy_passes_on(lab):
    go = threading.Event()
    lab.callback(go.set)
    origin = lab.origin(late(go), 201, reads_body=False)
    wire = upload(lab.proxy().towards(origin), bytes(2 << 20), False)
    assert wire.response().status == 200
    assert wire.request("DELETE", headers={"Via": "1.1 child"}).response().status == 201
    assert not origin.requests[0].body


@pytest.mark.linux
@pytest.mark.parametrize("has_parent, size", [(False, 300_000), (True, 2 << 20)])
def test_nor_does_another_client(lab, has_parent, size):
    go, body = threading.Event(), os.urandom(size)
    origin = lab.origin(sequence(after(0.2), late(go)), 201, reads_body=False)
    proxy = lab.proxy(proxy_workers=1, parent_url=lab.proxy().url if has_parent else None)
    assert upload(proxy.towards(origin), body, False).response().status == 200
    time.sleep(0.3)
    assert proxy.fetch(origin, "DELETE").status == 201 and not origin.requests[0].body
    go.set()
    assert eventually(lambda: origin.requests[0].body) == body


def test_an_upload_that_is_left_behind_counts_as_a_connection(lab):
    go = threading.Event()
    origins, proxy = [lab.origin(late(go), reads_body=False) for _ in range(3)], lab.proxy(limits_max_connections=2)
    wire = proxy.connect()
    for origin in origins[:2]:
        wire.prefix, wire.host = origin.url, origin.authority
        upload(wire, bytes(2 << 20), False).response()
    wire.prefix, wire.host = origins[2].url, origins[2].authority
    wire.request()
    time.sleep(0.3)
    assert (proxy.metric("retryd_client_connections"), origins[2].requests) == (2, [])
    go.set()
    assert wire.response().status == 200


def test_one_that_is_then_cut_leaves_nothing_behind(lab):
    go = threading.Event()
    slow, other = lab.origin(late(go), reads_body=False), lab.origin()
    proxy = lab.proxy(f"[fault cut]\nmatch = {slow.authority}\nside = client\naction = cut-upload 1500KiB",
                      rig_enabled="on")
    wire = upload(proxy.towards(slow), bytes(2 << 20), False)
    wire.response()
    wire.prefix, wire.host = other.url, other.authority
    assert wire.request().response().status == 200
    wire.close()
    go.set()
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)


def test_nor_does_a_read_that_only_retryds_lead_has_let_onto_the_connection(lab):
    go = threading.Event()
    lab.callback(go.set)
    origin = lab.origin(late(go), 201, reads_body=False)
    wire = upload(lab.proxy().towards(origin), bytes(12 << 20), True)
    assert [wire.response().status, wire.request().response().status] == [200, 201] and not origin.requests[0].body


@pytest.mark.both_ways
@pytest.mark.direct
@pytest.mark.parametrize("is_whole", [False, True])
@pytest.mark.parametrize("first", ["", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", CHUNKED_HEAD],
                         ids=["unanswered", "answered", "half answered"])
def test_the_server_gets_all_that_a_client_sent_before_it_left(lab, first, is_whole):
    heard = []

    def read_slowly(wire):
        wire.head()
        wire.send(first)
        tail = b""
        count = 0
        while not tail.endswith(b"\r\n0\r\n\r\n") and (piece := wire.reader.read1(50_000)):
            count, tail = count + piece.count(0), tail[-9:] + piece
            time.sleep(0.01)
        heard.append((count, tail.endswith(b"\r\n0\r\n\r\n")))
    wire = lab.proxy().towards(lab.origin(talk=read_slowly))
    wire.request("POST", headers={"Transfer-Encoding": "chunked"}).send(chunk(bytes(10)))
    if first:
        wire.head()
    wire.send(chunk(bytes(2 << 20)), chunk(b"") if is_whole else b"")
    socket.socket.shutdown(wire.sock, socket.SHUT_WR)
    assert eventually(lambda: heard) == [(10 + (2 << 20), is_whole)]


@pytest.mark.parametrize("first", [answer(200, b"thanks"), raw(CHUNKED_HEAD)], ids=["whole", "begun"])
def test_so_it_does_from_an_http2_client(tls_lab, first):
    has_left, body = threading.Event(), os.urandom(600_000)
    origin = tls_lab.origin(sequence(after(has_left), after(0.2), first, after(0.7), read_body), reads_body=False)
    client = tls_lab.proxy(limits_body_memory="1MiB", tls_http2="on").http2(origin)
    client.request("POST", body=body)
    socket.socket.shutdown(client.wire.sock, socket.SHUT_WR)
    has_left.set()
    assert eventually(lambda: origin.requests and origin.requests[0].body) == body


def trickle(request):
    request.wire.send(CHUNKED_HEAD)
    while True:
        request.wire.send(chunk(b"."))
        time.sleep(0.1)


@pytest.mark.parametrize("missing", [0, 1])
def test_but_an_answer_that_streams_on_ends_it(lab, missing):
    proxy = lab.proxy()
    wire = proxy.towards(lab.origin(trickle, reads_body=False))
    wire.request("POST", headers={"Content-Length": 550_000 + missing}).send(bytes(550_000)).head()
    wire.close()
    assert proxy.records()[0]["outcome"] == "cancelled"


def test_over_http2_too(tls_lab):
    proxy = tls_lab.proxy(limits_body_memory="1MiB", tls_http2="on")
    client = proxy.http2(tls_lab.origin(trickle, reads_body=False))
    client.request("POST", body=bytes(600_000)).head()
    socket.socket.shutdown(client.wire.sock, socket.SHUT_WR)
    assert proxy.records()[0]["outcome"] == "cancelled"


@pytest.mark.parametrize("first, missing", [(trickle, 0), (trickle, 1), (None, 1)],
                         ids=["whole", "unfinished", "unanswered"])
def test_and_so_does_a_server_that_takes_no_more_which_is_not_blamed(lab, first, missing):
    done = threading.Event()
    lab.callback(done.set)
    origin = lab.origin(first or (lambda _: done.wait()), reads_body=False)
    proxy = lab.proxy("[timeouts]\nidle = 3s", limits_body_memory="2MiB")
    wire = proxy.towards(origin).request("POST", headers={"Content-Length": (1 << 20) + missing}).send(bytes(1 << 20))
    if first:
        wire.head()
    wire.sock.shutdown(socket.SHUT_WR)
    assert proxy.records()[0]["outcome"] == "cancelled"


def test_a_request_to_the_same_server_keeps_its_place(lab):
    body, go = os.urandom(SIZE), threading.Event()
    origin = lab.origin(late(go), sequence(read_body, 201), reads_body=False)
    wire = upload(lab.proxy().towards(origin), body, False)
    wire.response()
    threading.Timer(0.5, go.set).start()
    assert wire.request("POST", "/next", body=b"tea").response().status == 201
    assert received(origin) == [("/upload", body), ("/next", b"tea")]


@pytest.mark.linux
def test_even_if_another_client_comes_between(lab):
    go = threading.Event()
    origin = lab.origin(sequence(after(0.2), late(go)), 201, reads_body=False)
    proxy = lab.proxy(proxy_workers=1)
    wire, other = proxy.towards(origin), proxy.towards(origin)
    upload(wire, bytes(300_000), False).response()
    answered = time.monotonic()
    other.request(path="/other").response()
    wire.request(path="/next")
    was_soon = time.monotonic() - answered < 0.5  # the connection is kept for a second
    go.set()
    wire.response()
    first, between, last = origin.requests
    assert between.connection != first.connection and (last.connection == first.connection or not was_soon)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_long_upload_is_still_held_to_the_servers_pace(lab, chunked):
    go = threading.Event()
    lab.callback(go.set)
    wire = lab.proxy().towards(lab.origin(late(go), reads_body=False))
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": 80 << 20}
    wire.request("POST", headers=framing).response()
    wire.sock.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(80):
            wire.send(chunk(bytes(1 << 20)) if chunked else bytes(1 << 20))


def test_an_answer_that_streams_beside_the_upload_keeps_the_connection(lab):
    origin = lab.origin(sequence(raw(CHUNKED_HEAD), read_body, raw(chunk(b""))), 201, reads_body=False)
    wire = lab.proxy().towards(origin).request("POST", headers={"Content-Length": 3})
    response = wire.send("t").head()
    assert wire.send("ea").body(response).whole
    assert wire.request().response().status == 201
