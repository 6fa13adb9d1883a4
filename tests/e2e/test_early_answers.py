"""An answer that comes before the end of its request, and what the client sends next."""
import os
import socket
import threading

import pytest

from lab.origin import after, answer, raw, sequence
from lab.wire import chunk, eventually

SIZE = 3 << 20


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
    body, go = os.urandom(SIZE * 3), threading.Event()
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


def test_a_request_to_the_same_server_keeps_its_place(lab):
    body, go = os.urandom(SIZE), threading.Event()
    origin = lab.origin(late(go), sequence(read_body, 201), reads_body=False)
    wire = upload(lab.proxy().towards(origin), body, False)
    wire.response()
    threading.Timer(0.5, go.set).start()
    assert wire.request("POST", "/next", body=b"tea").response().status == 201
    assert received(origin) == [("/upload", body), ("/next", b"tea")]


def test_a_long_upload_is_still_held_to_the_servers_pace(lab):
    go = threading.Event()
    lab.callback(go.set)
    wire = lab.proxy().towards(lab.origin(late(go), reads_body=False))
    wire.request("POST", headers={"Transfer-Encoding": "chunked"}).response()
    wire.sock.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(80):
            wire.send(chunk(bytes(1 << 20)))


def test_an_answer_that_streams_beside_the_upload_keeps_the_connection(lab):
    head = raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    origin = lab.origin(sequence(head, read_body, raw(chunk(b""))), 201, reads_body=False)
    wire = lab.proxy().towards(origin).request("POST", headers={"Content-Length": 3})
    response = wire.send("t").head()
    assert wire.send("ea").body(response).whole
    assert wire.request().response().status == 201
