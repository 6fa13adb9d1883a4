"""Life under a service manager: readiness, the watchdog, sockets, the journal and stopping."""
import contextlib
import os
import signal
import socket
import subprocess
import threading

import pytest

from lab.origin import after, answer, sequence, silence
from lab.proxy import BINARY
from lab.wire import PATIENCE, Wire, eventually

QUIET = ["--set=admin.listen=off", "--set=proxy.listen=127.0.0.1:0"]


def refuses(port):
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) != 0


def start(lab, *command, **options):
    process = lab.enter_context(subprocess.Popen(list(map(str, command)), env=lab.env, **options))
    lab.callback(process.kill)
    return process


def test_the_manager_hears_of_readiness_life_reloads_and_the_end(lab):
    manager = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(f"\0{lab.folder}")
    manager.settimeout(PATIENCE)

    def hear(word):
        eventually(lambda: word in manager.recv(512).decode().split("\n"))
    proxy = lab.proxy(env={"NOTIFY_SOCKET": f"@{lab.folder}", "WATCHDOG_USEC": "400000"}, proxy_workers=2)
    for word in "READY=1", "WATCHDOG=1", "WATCHDOG=1":
        hear(word)
    proxy.process.send_signal(signal.SIGHUP)
    hear("RELOADING=1")
    hear("READY=1")
    proxy.process.terminate()
    hear("STOPPING=1")


@pytest.mark.threads
def test_a_stop_lets_requests_and_their_retries_finish_and_takes_no_new_client(lab):
    go = threading.Event()
    origin, proxy = lab.origin(200, sequence(after(go), 503), 200), lab.proxy(proxy_drain_timeout="1m")
    idle = proxy.towards(origin)
    idle.request().response()
    busy = proxy.towards(origin).request()
    eventually(lambda: len(origin.requests) == 2)
    proxy.process.terminate()
    eventually(lambda: refuses(proxy.port))
    assert idle.read() == b""
    go.set()
    response = busy.response()
    assert (response.verdict, response["Connection"]) == ((200, 2, None), "close")
    assert proxy.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("drain, signals", [("300ms", [signal.SIGTERM]), ("1m", [signal.SIGINT, signal.SIGINT])])
def test_the_timeout_or_a_second_signal_answers_those_that_still_wait(lab, drain, signals):
    origin, proxy = lab.origin(silence), lab.proxy(proxy_drain_timeout=drain)
    trickle = lab.origin(sequence(lambda request: request.wire.send("HTTP/1.1 200 OK\r\n\r\npart"), silence))
    wire, sent_post = proxy.towards(origin).request(), proxy.towards(origin).request("POST")
    download = proxy.towards(trickle).request()
    head = download.head()
    eventually(lambda: len(origin.requests) == 2)
    for number in signals:
        proxy.process.send_signal(number)
        eventually(lambda: "stopping" in proxy.log)
    assert wire.response().start == "HTTP/1.1 503 Proxy Shutting Down"
    assert sent_post.response().verdict == (502, 1, "unsafe_method")
    assert not download.body(head).whole
    assert proxy.process.wait(PATIENCE) == 0 and "3 connections still open" in proxy.log


def test_systemd_socket_activate_hands_over_the_proxy_the_admin_port_and_a_listener(lab):
    origin = lab.origin(503, 200)
    held = [lab.enter_context(socket.socket()) for _ in range(3)]
    for sock in held:  # bound and not listening, it keeps the port from others and shares it with systemd
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(("127.0.0.1", 0))
    ports = [sock.getsockname()[1] for sock in held]
    process = start(lab, "systemd-socket-activate", *(f"--listen=127.0.0.1:{port}" for port in ports),
                    "--fdname=any:admin:api", BINARY, "--set=retry.base_delay=1ms",
                    "--set=listener api.listen=127.0.0.1:0", f"--set=listener api.upstream={origin.url}")
    eventually(lambda: not refuses(ports[0]))
    for port, target, attempts in zip(ports, [origin.url, "/healthz", "/"], ["2", None, "1"]):
        with contextlib.closing(Wire(socket.create_connection(("127.0.0.1", port)))) as wire:
            response = wire.request("GET", target).response()
            assert (response.status, response["Retryd-Attempts"]) == (200, attempts)
    process.terminate()
    assert process.wait(PATIENCE) == 0


def inheriting(lab, sock, **options):
    """Starts retryd as systemd would, on a socket that the test goes on holding."""
    return start(lab, "bash", "-c", f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{sock.fileno()}', "-", BINARY, *QUIET,
                 "--set=log.access=off", pass_fds=[sock.fileno()], **options)


def test_a_restart_behind_a_held_socket_refuses_no_connection(lab):
    origin, sock, done = lab.origin(), lab.enter_context(socket.create_server(("127.0.0.1", 0))), threading.Event()
    statuses = []

    def keep_asking():
        while not done.is_set():
            with contextlib.closing(Wire(socket.create_connection(sock.getsockname()), origin.url)) as wire:
                statuses.append(wire.request("POST", body=b"x").response().status)
    client = threading.Thread(target=keep_asking)
    client.start()
    for turn in range(3):
        process, before = inheriting(lab, sock), len(statuses)
        eventually(lambda: len(statuses) > before + 5)
        if turn == 2:
            done.set()
            client.join()
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert statuses == [200] * len(origin.requests)


def test_a_socket_of_the_wrong_kind_is_a_configuration_error(lab):
    process = inheriting(lab, lab.enter_context(socket.socket(type=socket.SOCK_DGRAM)), stderr=subprocess.PIPE)
    assert b"does not listen for TCP" in process.stderr.read() and process.wait(PATIENCE) == 2


def test_the_journal_gets_priorities_and_nothing_else_does(lab):
    for is_ours, first in (True, b"<6>retryd "), (False, b"20"):
        reader, writer = os.pipe()
        status = os.fstat(writer)
        lab.env["JOURNAL_STREAM"] = f"{status.st_dev}:{status.st_ino + (not is_ours)}"
        start(lab, BINARY, *QUIET, "--set=limits.max_connections=9", stderr=writer)
        os.close(writer)
        with open(reader, "rb") as journal:
            assert journal.readline().startswith(first)


def test_a_blocked_access_log_drops_counts_and_reports_lines_and_recovers(lab):
    fifo, origin = lab.scratch("fifo"), lab.origin(answer(200, b""))
    os.mkfifo(fifo)
    reader = lab.enter_context(open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0))
    proxy = lab.proxy(log_access=fifo)
    wire, sent = proxy.towards(origin), 0
    while "the access log has dropped lines" not in proxy.log:
        assert wire.request(path="/" + "\xff" * 2000).response().status == 200 and (sent := sent + 1) < 5000
    dropped, lines = proxy.metric("retryd_log_dropped_lines_total"), []
    eventually(lambda: lines.append((reader.read() or b"").count(b"\n")) or sum(lines) + dropped == sent)
    assert dropped > 0


def test_a_full_disk_is_named(lab):
    proxy = lab.proxy(log_access="/dev/full")
    assert proxy.fetch(lab.origin()).status == 200
    eventually(lambda: "dropped lines, 1 this time: No space left on device" in proxy.log)


def test_a_stop_serves_clients_that_the_kernel_had_already_let_in(lab):
    origin, proxy = lab.origin(), lab.proxy(proxy_drain_timeout="1m")
    with proxy.paused():
        proxy.process.terminate()
        wires = [proxy.towards(origin).request() for _ in range(3)]
    assert [wire.response().status for wire in wires] == [200] * 3
