"""CONNECT: a retried dial, then bytes both ways."""
import contextlib
import os
import socket
import threading
import time

import pytest

from lab.wire import Wire, eventually


def echo(wire):
    while data := wire.reader.read1(1 << 16):
        wire.send(data)
    wire.send("bye")


def test_the_dial_is_retried(lab):
    origin, proxy = lab.origin(down=True, talk=lambda wire: wire.send("220 hello\r\n")), lab.proxy()
    wire = proxy.connect().send(f"CONNECT {origin.authority} HTTP/1.0\r\n\r\n")
    eventually(lambda: proxy.metric("retryd_retries_total"))
    origin.start()
    assert wire.read() == b"HTTP/1.1 200 Connection established\r\n\r\n220 hello\r\n"
    assert proxy.records()[0]["outcome"] == "recovered"


def test_a_failed_dial_is_explained_and_counts_for_the_breaker(lab):
    origin, proxy = lab.origin(down=True), lab.proxy(breaker_open_timeout="1m", retry_max_retries=0)
    starts = [proxy.connect().send(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\n").response().start
              for _ in range(4)]
    assert starts == ["HTTP/1.1 502 Connection Refused"] * 3 + ["HTTP/1.1 503 Circuit Breaker Open"]


def test_bytes_sent_ahead_of_the_answer_are_not_lost(lab):
    wire = lab.proxy().connect().send(f"CONNECT {lab.origin(talk=echo).authority} HTTP/1.1\r\n\r\n\0early")
    assert (wire.head().status, wire.read(6)) == (200, b"\0early")


def test_much_data_passes_both_ways_and_a_half_close_is_relayed(lab):
    data = b"\0" + os.urandom(16 << 20)
    wire = lab.proxy().tunnel(lab.origin(talk=echo).authority)
    threading.Thread(target=lambda: wire.send(data).sock.shutdown(socket.SHUT_WR)).start()
    assert wire.read() == data + b"bye"


def test_the_upstream_can_half_close_too(lab):
    heard = []

    def finish_first(wire):
        wire.sock.shutdown(socket.SHUT_WR)
        heard.append(wire.read())
    wire = lab.proxy().tunnel(lab.origin(talk=finish_first).authority)
    assert wire.read() == b""
    wire.send("\0still here").close()
    assert eventually(lambda: heard) == [b"\0still here"]


def test_a_reset_is_passed_on_as_a_reset(lab):
    wire = lab.proxy().tunnel(lab.origin(talk=lambda wire: (wire.read(1), wire.reset())).authority)
    with pytest.raises(ConnectionResetError):
        wire.send("\0").read()


@pytest.mark.linux
@pytest.mark.parametrize("direction, pause", [(1, 0.05), (-1, 1.5)], ids=["up", "down"])
def test_a_reset_does_not_overtake_the_bytes_before_it(lab, direction, pause):
    with socket.create_server(("127.0.0.1", 0)) as server:
        near = lab.proxy().tunnel(f"127.0.0.1:{server.getsockname()[1]}").send("\0")
        far = lab.enter_context(contextlib.closing(Wire(server.accept()[0])))
    far.read(1)
    sender, receiver = [near, far][::direction]
    eventually(sender.send(bytes(250_000)).has_sent_all)
    sender.reset()
    time.sleep(pause)
    assert len(receiver.read(250_000)) == 250_000
    with pytest.raises(ConnectionResetError):
        receiver.read()


def test_a_client_that_only_sends_meets_its_servers_reset(lab):
    def send_and_reset(wire):
        wire.read(1)
        wire.send(bytes(250_000))
        time.sleep(0.2)
        wire.reset()
    wire = lab.proxy().tunnel(lab.origin(talk=send_and_reset).authority)
    with pytest.raises(ConnectionError):
        wire.send(bytes(64 << 20))


def test_a_reset_ends_a_tunnel_whose_other_side_takes_nothing(lab):
    done = threading.Event()
    lab.callback(done.set)
    proxy = lab.proxy()
    wire = proxy.tunnel(lab.origin(talk=lambda _: done.wait()).authority)
    wire.sock.settimeout(0.3)
    with pytest.raises(TimeoutError):
        wire.send(bytes(64 << 20))
    wire.reset()
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)


def test_an_idle_tunnel_ends_only_if_configured(lab):
    proxy = lab.proxy(timeouts_tunnel_idle="200ms")
    with pytest.raises(ConnectionResetError):
        proxy.tunnel(lab.origin(talk=echo).authority).read()
    wire = lab.proxy(timeouts_idle="50ms", timeouts_total="1s").tunnel(lab.origin(talk=echo).authority)
    threading.Event().wait(1.2)
    assert wire.send("\0").read(1) == b"\0"


def both_ends(lab, proxy):
    server = lab.enter_context(socket.create_server(("127.0.0.1", 0)))
    near = proxy.tunnel(f"127.0.0.1:{server.getsockname()[1]}")
    far = lab.enter_context(contextlib.closing(Wire(server.accept()[0])))
    assert far.send("hi") and near.read(2) == b"hi"
    return near, far


def test_a_tunnel_that_is_full_both_ways_ends_when_both_sides_reset(lab):
    proxy = lab.proxy()
    ends = both_ends(lab, proxy)
    for wire in ends * 4:
        wire.sock.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                wire.sock.send(bytes(1 << 16))
        time.sleep(0.02)
    for wire in ends:
        wire.reset()
        time.sleep(0.1)
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)


def test_an_urgent_byte_neither_stalls_nor_ends_a_tunnel(lab):
    near, far = both_ends(lab, lab.proxy())
    far.send("before").sock.send(b"!", socket.MSG_OOB)
    far.send("after").close()
    assert near.read() == b"beforeafter"


def test_it_arrives_as_one(lab):
    near, far = both_ends(lab, lab.proxy())
    far.sock.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)
    near.sock.send(b"\0ABOR\r\n", socket.MSG_OOB)
    assert far.read(7) == b"\0ABOR\r\n"


def test_one_among_the_first_bytes_stalls_nothing_while_the_other_side_speaks(lab):
    proxy, server = lab.proxy(), lab.enter_context(socket.create_server(("127.0.0.1", 0)))
    near = proxy.tunnel(f"127.0.0.1:{server.getsockname()[1]}")
    far = lab.enter_context(contextlib.closing(Wire(server.accept()[0])))
    with proxy.paused():
        near.send("\0bc").sock.send(b"!", socket.MSG_OOB)
        near.send("def"), far.send("hi")
    assert far.read(6) == b"\0bcdef"
