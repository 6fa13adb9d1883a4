"""An upload whose app has left, and what `retryd run` waits for once its command has ended."""
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time

import h2.config
import h2.connection
import h2.events
import h2.settings
import pytest

from lab.lab import in_parallel
from lab.origin import after, response_bytes, sequence
from lab.proxy import BINARY
from lab.wire import PATIENCE, eventually

PRELUDE = """import os, signal, socket, sys, time
def dial():
    return socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2].strip("/"))))
def tunnel(address):
    sock = dial()
    sock.sendall(b"CONNECT %s:%d HTTP/1.1\\r\\n\\r\\n" % (address[0].encode(), address[1]))
    assert b" 200 " in sock.recv(999)
    return sock
def post(address, size):
    head = "POST http://%s:%d/ HTTP/1.1\\r\\nHost: shop.test\\r\\nContent-Length: %d\\r\\n\\r\\n" % (*address, size)
    return head.encode() + bytes(size)
def stuff(sock, data):
    sock.settimeout(0.5)
    try:
        sock.sendall(data)
    except TimeoutError:
        pass
"""
# The kernel takes about 400 KB for a server that does not read, so of some of these only the end stays in retryd.
EDGE_SIZES = range(360_000, 480_000, 5_000)


def command(program, timeout, *options):
    return [BINARY, "run", f"--set=proxy.drain_timeout={timeout}", *options, "--", sys.executable, "-c",
            PRELUDE + textwrap.dedent(program)]


@pytest.fixture
def deaf():
    """The address of a server that reads nothing."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()


@pytest.mark.threads
@pytest.mark.parametrize("size", [300_000, 2_000_000])
@pytest.mark.parametrize("way", ["dial()", "tunnel(address)"])
def test_an_upload_reaches_a_server_that_is_slow_to_read(lab, way, size):
    heard = []

    def read_late(wire):
        time.sleep(1.5)
        heard.append(wire.read().count(0))
    origin = lab.origin(talk=read_late)
    result = lab.run(*command(f"""
        address = {origin.address}
        {way}.sendall(post(address, {size}) if {way == "dial()"} else bytes({size}))""", "1m", "--set=proxy.workers=2"))
    assert eventually(lambda: heard) == [size]
    assert "cut" not in result.stderr and "nothing used" not in result.stderr


def read_slowly(wire):
    """Counts the zeros that it is sent, at no more than 600 KB/s."""
    count = 0
    while piece := wire.read(30_000):
        count += piece.count(0)
        time.sleep(0.05)
    return count


@pytest.mark.parametrize("sending", ["dial().sendall(post(address, 3_500_000))",
                                     "tunnel(address).sendall(bytes(3_500_000))"])
def test_an_upload_that_moves_outlasts_drain_timeout(lab, sending):
    heard = []
    origin = lab.origin(talk=lambda wire: heard.append(read_slowly(wire)))
    result = lab.run(*command(f"address = {origin.address}; {sending}", "3s"))
    assert eventually(lambda: heard) == [3_500_000] and "cut" not in result.stderr


@pytest.mark.linux
def test_that_of_a_process_which_lives_on_does_not(lab):
    result = lab.run(*command(f"""
        sock = tunnel({lab.origin(talk=read_slowly).address})
        if os.fork() == 0:
            os.close(1), os.close(2)
            while True:
                sock.sendall(bytes(1 << 20))
        time.sleep(0.3)""", "2s"))
    assert "cut 1 connection" in result.stderr


@pytest.mark.both_ways
@pytest.mark.direct
@pytest.mark.parametrize("answers_first", [False, True])
def test_the_last_piece_of_an_upload_waits_for_the_server_too(lab, answers_first):
    heard, sizes = [], EDGE_SIZES
    each_has_a_connection = threading.Barrier(len(sizes))

    def read_late(wire):
        length = int(wire.head()["Content-Length"])
        each_has_a_connection.wait(PATIENCE)
        if answers_first:
            wire.send(response_bytes())
        time.sleep(2.5)
        heard.append(len(wire.read(length)))
    origin, proxy = lab.origin(talk=read_late), lab.proxy()

    def send(number):
        wire = proxy.towards(origin).request("POST", body=bytes(sizes[number]))
        if answers_first:
            wire.response()
        socket.socket.shutdown(wire.sock, socket.SHUT_WR)
    in_parallel(len(sizes), send)
    eventually(lambda: len(heard) == len(sizes))
    assert sorted(heard) == list(sizes)


@pytest.mark.parametrize("answers_first", [False, True])
def test_so_it_does_over_http2(tls_lab, answers_first):
    heard, gone = [], threading.Barrier(2 * len(EDGE_SIZES))

    def read_late(wire):
        server, size = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False)), 0
        server.initiate_connection()
        server.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 1 << 24})
        server.increment_flow_control_window(1 << 24)
        wire.send(server.data_to_send())
        while data := wire.sock.recv(1024):
            for event in server.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    if answers_first:
                        server.send_headers(event.stream_id, [(":status", "200")], end_stream=True)
                        wire.send(server.data_to_send())
                    gone.wait(PATIENCE)
                    time.sleep(1.5)
                size += len(event.data) if isinstance(event, h2.events.DataReceived) else 0
                if isinstance(event, h2.events.StreamEnded):
                    heard.append(size)
    origins, proxy = [tls_lab.origin(talk=read_late, http2={}) for _ in EDGE_SIZES], tls_lab.proxy()

    def send(number):
        client = proxy.http2(origins[number])
        stream = client.request("POST", body=bytes(EDGE_SIZES[number]))
        if answers_first:
            stream.head()
        socket.socket.shutdown(client.wire.sock, socket.SHUT_WR)
        gone.wait(PATIENCE)
    in_parallel(len(EDGE_SIZES), send)
    eventually(lambda: sorted(heard) == list(EDGE_SIZES))


@pytest.mark.parametrize("size", [450_000, 1_000_000])
def test_run_waits_for_an_upload_that_has_had_its_answer(lab, size):
    heard = []

    def answer_and_read_late(wire):
        wire.head()
        time.sleep(0.2)
        wire.send(response_bytes())
        time.sleep(1.5)
        heard.append(len(wire.read(size)))
    origin = lab.origin(talk=answer_and_read_late)
    lab.run(*command(f"sock = dial(); sock.sendall(post({origin.address}, {size})); sock.recv(999)", "1m"))
    assert eventually(lambda: heard) == [size]


def test_an_upload_that_has_had_its_answer_holds_up_no_request_to_another_server(lab):
    done = threading.Event()
    lab.callback(done.set)

    def answer_and_never_read(wire):
        wire.head()
        time.sleep(0.2)
        wire.send(response_bytes())
        done.wait()
    stuck, other, proxy = lab.origin(talk=answer_and_never_read), lab.origin(), lab.proxy()
    result = lab.run(sys.executable, "-c", f"""import requests
session = requests.Session()
print(session.post("{stuck.url}", bytes(450_000)).text, session.get("{other.url}").text)""",
                     env={"http_proxy": proxy.url})
    assert result.stdout == "ok ok\n", result.stderr


@pytest.mark.parametrize("sending", ["dial(), post(address, 64 << 20)", "tunnel(address), bytes(64 << 20)"])
def test_the_summary_counts_an_upload_that_could_not_be_finished(lab, deaf, sending):
    result = lab.run(*command(f"address = {deaf}; stuff({sending})", "1s"))
    assert "cut 1 connection" in result.stderr and "nothing used" not in result.stderr


@pytest.mark.parametrize("step", [
    "dial().sendall(post(address, 3)); time.sleep(0.02)",
    "kept.sendall(post(address, 3)); assert kept.recv(999)",
    "assert not kept.recv(1); break"], ids=["leaves each write", "keeps a connection busy", "idles"])
def test_a_process_that_outlives_the_command_is_not_waited_for(lab, step):
    origin = lab.origin(sequence(after(0.1), 200))
    result = lab.run(*command(f"""
        address, kept = {origin.address}, dial()
        if os.fork() == 0:
            os.close(1), os.close(2)
            while True:
                {step}
        time.sleep(0.3)""", "1h"))
    assert result.returncode == 0


@pytest.mark.parametrize("opening", ["kept = tunnel(address)", "kept = dial(); kept.send(post(address, 9999)[:200])"])
def test_the_summary_counts_what_such_a_process_had_under_way(lab, opening):
    origin = lab.origin(talk=lambda wire: wire.read())
    step = "kept.sendall(bytes(8)); time.sleep(0.002)" if "tunnel" in opening else "kept.recv(1); break"
    result = lab.run(*command(f"""
        address = {origin.address}
        {opening}
        if os.fork() == 0:
            os.close(1), os.close(2)
            while True:
                {step}
        time.sleep(0.3)""", "1h"))
    assert "cut 1 connection" in result.stderr


def test_a_request_behind_an_upload_that_stands_still_adds_no_wait(lab):
    done = threading.Event()
    lab.callback(done.set)
    origin = lab.origin(sequence(200, lambda _: done.wait()), reads_body=False)
    result = lab.run(*command(f"""
        sock = dial()
        sock.sendall(post({origin.address}, 1 << 20))
        sock.recv(999)
        sock.sendall(post({origin.address}, 3))""", "1s"))
    assert "cut 1 connection" in result.stderr and "still delivering" not in result.stderr


def test_after_a_signal_that_the_command_fails_on_there_is_no_long_wait(lab, deaf):
    result = lab.run(*command(f"""
        stuff(dial(), post({deaf}, 64 << 20))
        signal.signal(signal.SIGTERM, lambda *_: os._exit(3))
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(60)""", "1h"))
    assert result.returncode == 3 and "cut 1 connection" in result.stderr


def test_after_ctrl_c_there_is_no_long_wait(lab, deaf):
    result = lab.run(*command(f"""
        stuff(dial(), post({deaf}, 64 << 20))
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)""", "1h"))
    assert result.returncode == -signal.SIGINT and "cut 1 connection" in result.stderr


def test_a_signal_ends_the_wait(lab, deaf):
    with subprocess.Popen(command(f"stuff(dial(), post({deaf}, 64 << 20)); print(os.getpid()); sys.exit(7)", "1h"),
                          env=lab.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lab.callback(process.kill)
        child = process.stdout.readline().strip()
        eventually(lambda: lab.run("kill", "-0", child).returncode != 0)
        process.terminate()
        assert "cut 1 connection" in process.communicate(timeout=PATIENCE)[1] and process.returncode == 7
