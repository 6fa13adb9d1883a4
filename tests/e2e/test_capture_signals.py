"""Signals that reach a captured program in its socket calls."""
import ctypes
import errno
import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from lab.capture import PRELUDE, captured, python
from lab.proxy import BINARY
from lab.wire import eventually

pytestmark = pytest.mark.linux


def kernel_knows(seccomp_flag):
    """Asks for a listener on a missing filter. The kernel checks the flags first."""
    seccomp = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
    ctypes.CDLL(None, use_errno=True).syscall(seccomp, 1, 8 | seccomp_flag, None)
    return ctypes.get_errno() == errno.EFAULT


WAIT_KILLABLE_RECV, RESTART_BEFORE_RECV = 32, 64


def under_signals(lab, program):
    """The kernel repeats each call that one of the signals interrupts."""
    return python(lab, textwrap.dedent("""
        def named(numbers):
            print(*{errno.errorcode.get(number, "ok") for number in numbers})
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)""") + textwrap.dedent(program) + textwrap.dedent("""
        signal.setitimer(signal.ITIMER_REAL, 0)"""))


def test_signals_fail_no_connect_and_hide_no_error(lab):
    assert under_signals(lab, """
        server, address, _filler = distant()
        waiting = [socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(300)]
        named(sock.connect_ex(address) for sock in waiting)
        server.close()
        for sock in waiting:
            select.select([], [sock], [])
        named(sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) for sock in waiting * 2)""") == [
        "EINPROGRESS", "ECONNREFUSED"]


def test_a_name_that_is_cut_to_its_buffer_never_overruns_it(lab):
    assert under_signals(lab, f"""
        import ctypes
        sock, libc, seen = socket.create_connection({lab.origin().address}), ctypes.CDLL(None), set()
        for _ in range(10_000):
            name, length = ctypes.create_string_buffer(b"x" * 16, 16), ctypes.c_int(4)
            libc.getpeername(sock.fileno(), name, ctypes.byref(length))
            seen.add((length.value, name.raw[4:].hex(), name.raw[2:4] == sock.getpeername()[1].to_bytes(2)))
        print(*seen.pop(), len(seen))""") == ["16", "78" * 12, "True", "0"]


def test_a_blocking_connect_ends_as_it_would_without_signals(lab):
    assert under_signals(lab, f"""
        named(socket.socket().connect_ex({lab.origin().address}) for _ in range(100))
        (opening, a, _a), (closing, b, _b) = distant(), distant()
        threading.Timer(0.1, opening.accept).start()
        named([socket.socket().connect_ex(a)])
        threading.Timer(0.1, closing.close).start()
        refused = socket.socket()
        named(refused.connect_ex(b) for _ in range(2))""") == ["ok", "ok", "ECONNREFUSED"]


@pytest.mark.parametrize("send", ["os.kill(os.getpid(), signal.SIGUSR1)",
                                  "signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)"])
def test_a_signal_ends_a_slow_blocking_connect_as_it_does_directly(lab, send):
    if not kernel_knows(WAIT_KILLABLE_RECV):
        pytest.skip("before Linux 5.19, the call is repeated even if it has a timeout")
    program = f"""
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        signal.signal(signal.SIGUSR1, lambda *_: None)
        for restarts, has_timeout, is_blocked in (0, 0, 0), (1, 1, 0), (1, 0, 0), (0, 0, 1):
            (server, (ip, port), _filler), sock = distant(), socket.socket()
            signal.siginterrupt(signal.SIGUSR1, not restarts)
            signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1] * is_blocked)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 60 * has_timeout, 0))
            def meddle():
                while sock.getsockname()[1] == 0:
                    select.select([], [], [], 0.01)
                {send}
                ended.wait(0.1 if is_blocked or restarts > has_timeout else 20)
                server.close()
            ended, meddler = threading.Event(), threading.Thread(target=meddle)
            meddler.start()
            libc.connect(sock.fileno(), struct.pack("H", socket.AF_INET) + port.to_bytes(2) + socket.inet_aton(ip), 16)
            print(errno.errorcode[ctypes.get_errno()])
            ended.set()
            meddler.join()"""
    directly = lab.run(sys.executable, "-c", PRELUDE + textwrap.dedent(program)).stdout.split()
    assert python(lab, program) == directly == ["EINTR", "EINTR", "ECONNREFUSED", "ECONNREFUSED"]


def test_ctrl_z_stops_a_command_that_is_in_a_slow_connect(lab):
    program = PRELUDE + textwrap.dedent("""
        (server, address, _filler), sock = distant(), socket.socket()
        def meddle():
            while sock.getsockname()[1] == 0:
                select.select([], [], [], 0.01)
            print(os.getpid(), flush=True)
            input()
            server.accept()
        threading.Thread(target=meddle).start()
        print(sock.connect_ex(address))""")
    with subprocess.Popen([BINARY, "run", "--capture", "--own-servers", "--", sys.executable, "-c", program],
                          env=lab.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          process_group=0) as process:
        statuses = [Path(f"/proc/{pid}/status") for pid in (process.pid, int(process.stdout.readline()))]
        try:
            os.killpg(process.pid, signal.SIGTSTP)
            eventually(lambda: all("(stopped)" in status.read_text() for status in statuses))
        finally:
            os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("\n")[0] == "0\n"


def test_a_signal_for_one_thread_leaves_the_connects_of_the_others_alone(lab):
    assert python(lab, """
        server, address, _filler = distant()
        socks, errors = [socket.socket() for _ in range(21)], []
        def meddle():
            while not all(sock.getsockname()[1] for sock in socks):
                select.select([], [], [], 0.01)
            os.kill(os.getpid(), signal.SIGUSR1)
        threads = [threading.Thread(target=lambda s=sock: errors.append(s.connect_ex(address))) for sock in socks[1:]]
        signal.signal(signal.SIGUSR1, lambda *_: server.close())
        for thread in *threads, threading.Thread(target=meddle):
            thread.start()
        errors.append(socks[0].connect_ex(address))
        for thread in threads:
            thread.join()
        print(*map(errno.errorcode.get, errors))""") == ["ECONNREFUSED"] * 21


@pytest.mark.parametrize("family, kind, is_bound", [
    ("AF_INET", "SOCK_STREAM", False), ("AF_INET", "SOCK_STREAM", True), ("AF_INET", "SOCK_DGRAM", False),
    ("AF_UNIX", "SOCK_STREAM", False), ("AF_UNIX", "SOCK_DGRAM", False)])
def test_a_connect_that_is_interrupted_before_it_is_seen_never_passes_for_a_success(lab, family, kind, is_bound):
    """retryd is stopped meanwhile. The connect() is the command's first call that is trapped."""
    server = socket.socket(getattr(socket, family), getattr(socket, kind))
    server.bind(("127.0.0.1", 0) if family == "AF_INET" else "")
    if kind == "SOCK_STREAM":
        server.listen()
    result = captured(lab, sys.executable, "-c", f"""import os, signal, socket, threading, time
retryd, sock = os.getppid(), socket.socket(socket.{family}, socket.{kind})
{is_bound} and sock.bind(("127.0.0.1", 0))
def is_stopped(thread):
    return "(stopped)" in open(f"/proc/{{retryd}}/task/{{thread}}/status").read()
def meddle():
    while f" {{sock.fileno():#x}} " not in open(f"/proc/self/task/{{os.getpid()}}/syscall").read()[:9]:
        time.sleep(0.01)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
    os.read(woken, 1)
    os.kill(retryd, signal.SIGCONT)
woken, waking = os.pipe2(os.O_NONBLOCK)
os.set_blocking(woken, True)
signal.set_wakeup_fd(waking)
signal.signal(signal.SIGUSR1, lambda *_: None)
os.kill(retryd, signal.SIGSTOP)
while not all(map(is_stopped, os.listdir(f"/proc/{{retryd}}/task"))):
    time.sleep(0.01)
threading.Thread(target=meddle).start()
try:
    sock.connect({server.getsockname()!r})
    print(sock.getpeername() and "connected")
except OSError as error:
    print(type(error).__name__)
print(socket.socket().getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))""")
    server.close()
    assert (result.stdout.split(), "a signal seems to have ended" in result.stderr) == (
        (["connected", "0"], False) if kernel_knows(RESTART_BEFORE_RECV) else (["ConnectionAbortedError", "0"], True))


def test_an_unused_socket_has_no_error(lab):
    assert python(lab, "print(socket.socket().getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))") == ["0"]


def test_children_that_end_fail_no_connect_in_silence(lab):
    """Python's handlers lack SA_RESTART, and a child gets the CPU just when its parent is trapped."""
    origin = lab.origin()
    outcomes = python(lab, f"""
        import http.client, subprocess
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for count in range(300):
            count % 3 or subprocess.Popen(["true"])
            connection = http.client.HTTPConnection(*{origin.address}, timeout=(None, 30)[count % 2])
            try:
                connection.connect()
            except ConnectionAbortedError:
                print("aborted")
                continue
            connection.request("POST", "/")
            print(connection.getresponse().status)""")
    assert set(outcomes) <= ({"200"} if kernel_knows(RESTART_BEFORE_RECV) else {"200", "aborted"})
    assert outcomes.count("200") == len(origin.requests) > 0
