"""`retryd run --capture`."""
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lab.capture import NOBODY, captured, python
from lab.origin import after, answer, sequence
from lab.proxy import BINARY
from lab.services import OKHTTP
from lab.wire import eventually

pytestmark = pytest.mark.linux
SYSTEM_PATH = f"/usr/sbin:/sbin:{os.defpath}"


def go_program(lab):
    lab.run("go", "build", "-o", "fetch", Path(__file__).parent / "programs/fetch.go", check=True,
            env={"CGO_ENABLED": "0", "GOCACHE": str(Path(BINARY).parent / "go-cache")})
    return ["./fetch"]


CLIENTS = {
    "go": go_program,
    "node": lambda _: ["node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log)"],
    "aiohttp": lambda _: [sys.executable, "-c", """import aiohttp, asyncio, sys
async def main():
    async with aiohttp.request("GET", sys.argv[1]) as response:
        print(await response.text())
asyncio.run(main())"""],
    "java": lambda _: [*OKHTTP, "Fetch"],
}


@pytest.mark.parametrize("client", [pytest.param(name, marks=[pytest.mark.long] * (name in ("go", "java")))
                                    for name in CLIENTS])
def test_a_program_that_goes_round_proxies_is_retried_over_https(tls_lab, client, request):
    env = request.getfixturevalue("java_classes") if client == "java" else None
    origin = tls_lab.origin(503, answer(200, b"fine"), name="localhost")
    result = captured(tls_lab, *CLIENTS[client](tls_lab), origin.url + "/", options=["--intercept"], env=env)
    assert result.stdout.strip() == ("200 4" if client == "java" else "fine")
    assert result.stderr.endswith("retryd: 1 request, 1 rescued by a retry, 0 failed\n")


@pytest.mark.parametrize("ip", ["127.0.0.1", "::1"])
def test_threads_of_children_are_taken_and_the_server_sees_no_empty_connection(lab, ip):
    origin = lab.origin(ip=ip)
    assert python(lab, f"""
        import concurrent.futures, http.client
        def fetch(_):
            connection = http.client.HTTPConnection("{ip}", {origin.port})
            connection.request("GET", "/")
            return connection.getresponse().headers["Retryd-Attempts"]
        if os.fork() == 0:
            print(fetch(0), *set(concurrent.futures.ThreadPoolExecutor(8).map(fetch, range(40))))
        else:
            os.wait()""") == ["1", "1"]
    assert len(origin.requests) == 41 >= origin.connections


def test_other_protocols_and_addresses_are_as_they_are_directly(lab):
    assert python(lab, """
        server = socket.create_server(("127.0.0.1", 0))
        for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::ffff:127.0.0.1"):
            client = socket.socket(family)
            client.connect((host, server.getsockname()[1]))
            served, peer = server.accept()
            served.sendall(b"hello")
            print(client.recv(9).decode(), client.getpeername()[:2] == (host, server.getsockname()[1]),
                  client.getsockname()[1] == peer[1])
            client.sendall(b"\\0" * 100_000)
            client.shutdown(socket.SHUT_WR)
            served.sendall(b"%d" % len(served.makefile("rb").read()))
            print(client.recv(9).decode())
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("127.0.0.1", 0))
        udp.connect(udp.getsockname())
        print(udp.recv(udp.send(b"udp")).decode())""") == ["hello", "True", "True", "100000"] * 2 + ["udp"]


def test_connect_ends_as_the_real_one_does(lab):
    assert python(lab, f"""
        def named(number):
            print(errno.errorcode.get(number, "ok"))
        named(socket.socket().connect_ex({lab.origin(down=True).address}))
        (opening, a, _a), (closing, b, _b), (silent, c, _c) = distant(), distant(), distant()
        waiting = [socket.socket() for _ in range(2)]
        for sock, address in zip(waiting, (a, b)):
            sock.setblocking(False)
            named(sock.connect_ex(address))
        named(waiting[0].connect_ex(a))
        hasty = socket.socket()
        hasty.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 50_000))
        named(hasty.connect_ex(c))
        print(select.select([], waiting, [], 0.05)[1])
        opening.accept()
        signal.signal(signal.SIGALRM, lambda *_: closing.close())
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        threading.Timer(0.2, silent.close).start()
        blocked = threading.Thread(target=lambda: waiting.append(socket.socket().connect_ex(c)))
        blocked.start()
        named(socket.socket().connect_ex(b))
        blocked.join()
        named(waiting.pop())
        for sock in waiting:
            select.select([], [sock], [])
            named(sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))""") == [
        "ECONNREFUSED", "EINPROGRESS", "EINPROGRESS", "EINPROGRESS", "EINPROGRESS", "[]", "ECONNREFUSED",
        "ECONNREFUSED", "ok", "ECONNREFUSED"]


@pytest.mark.parametrize("greeting", [b"", b"* OK"])
def test_tls_that_is_not_http_passes_under_interception(tls_lab, greeting):
    origin = tls_lab.origin(talk=lambda wire: wire.send(greeting).send(wire.read(5).upper()))
    assert python(tls_lab, f"""
        context = ssl.create_default_context()
        sock = context.wrap_socket(socket.create_connection({origin.address}), server_hostname="localhost")
        {len(greeting)} and sock.recv(9)
        sock.sendall(b"\\0ping")
        print(sock.recv(9)[1:].decode())""", "--intercept") == ["PING"]


def test_what_a_program_writes_last_arrives(lab):
    heard = []
    sink = lab.origin(talk=lambda wire: heard.append(len(wire.read())))
    origin = lab.origin(sequence(after(0.1), 200))
    assert python(lab, f"""
        waits = socket.create_connection({origin.address})
        waits.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        waits.shutdown(socket.SHUT_WR)
        print(waits.recv(12).decode())
        socket.create_connection({origin.address}).sendall(b"POST / HTTP/1.0\\r\\nContent-Length: 2\\r\\n\\r\\nhi")
        socket.create_connection({sink.address}).sendall(bytes(8 << 20))
        os._exit(sys.stdout.flush() or 0)""") == ["HTTP/1.1", "200"]
    assert eventually(lambda: heard) == [8 << 20] and eventually(lambda: origin.requests[1:])[0].body == b"hi"


def test_a_process_that_outlives_the_command_goes_on_directly(lab):
    origin = lab.origin()
    os.mkfifo(lab.folder / "go")
    captured(lab, "sh", "-c", f"(cat go; curl -s {origin.url}) >/dev/null 2>&1 &")
    (lab.folder / "go").write_text("")
    assert eventually(lambda: origin.requests)[0]["CDN-Loop"] is None


def test_a_blocking_connect_that_outlives_the_command_goes_on_directly(lab):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server, socket.create_connection(server.getsockname()):
        python(lab, f"""
            sock = socket.socket()
            if os.fork() == 0:
                os.closerange(0, 3)
                sock.connect({server.getsockname()})
                sock.sendall(b"hello")
                os._exit(0)
            while sock.getsockname()[1] == 0:
                select.select([], [], [], 0.01)""")
        server.settimeout(30)
        with server.accept()[0], server.accept()[0] as served:
            assert served.recv(5) == b"hello"


def test_where_capture_is_forbidden_the_command_is_not_started(lab):
    result = lab.retryd("run", "--capture", "--", BINARY, "run", "--capture", "--", "touch", "ran")
    assert (result.returncode, "run it outside" in result.stderr, (lab.folder / "ran").exists()) == (1, True, False)


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")
def test_it_needs_no_root_and_other_users_are_kept_off_the_port(lab):
    origin = lab.origin(503, 200)
    with open(BINARY, "rb") as binary, subprocess.Popen(
            [*NOBODY, f"/proc/self/fd/{binary.fileno()}", "run", "--capture", "--", "sh", "-c",
             f"curl -s {origin.url}; echo; echo $http_proxy; cat"], cwd="/", env={"PATH": os.defpath},
            pass_fds=[binary.fileno()], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ok\n"
        ask = ["curl", "-sx", process.stdout.readline().strip(), origin.url]
        assert "another user's command" in lab.run("setpriv", "--reuid=65533", *ask).stdout
        assert lab.run(*NOBODY, *ask).stdout == "ok"


@pytest.mark.parametrize("greeting", [b"CONNECT /_goRPC_ HTTP/1.0\r\n\r\n", b"GET / HTTP/1.0\n\n"])
def test_what_only_begins_like_http_is_relayed(lab, greeting):
    origin = lab.origin(talk=lambda wire: wire.send(wire.read(len(greeting))))
    script = (f"import socket; s = socket.create_connection({origin.address}); s.sendall({greeting!r});"
              f"assert s.recv(99) == {greeting!r}")
    assert lab.retryd("run", "--capture", "--", sys.executable, "-c", script).returncode == 0


def test_the_summary_counts_a_connection_that_had_to_be_cut(lab):
    origin = lab.origin(talk=lambda wire: wire.read())
    script = (f"import os, socket; s = socket.create_connection({origin.address}); s.sendall(b'\\0')\n"
              "if not os.fork(): s.recv(1)")
    assert "cut 1 connection" in lab.retryd("run", "--capture", "--", sys.executable, "-c", script).stderr


@pytest.mark.parametrize("survives", [False, True])
def test_the_summary_counts_a_non_blocking_connect_of_a_process_that_outlives_the_command(lab, survives):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server, socket.create_connection(server.getsockname()):
        result = captured(lab, sys.executable, "-c", f"""import os, select, socket
sock = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
sock.connect_ex({server.getsockname()})
if {survives} and os.fork() == 0:
    select.select([], [sock], [], 30)""")
    assert ("cut 1 connection" in result.stderr) == survives


def test_a_refusal_arrives_though_loopback_delivers_late(lab):
    """A loaded kernel does that. Here a rate limit does, in a network of its own."""
    slow_loopback = "ip link set lo up && tc qdisc add dev lo root tbf rate 32kbit burst 100 limit 10000"
    if lab.run("unshare", "-rn", "sh", "-c", slow_loopback, env={"PATH": SYSTEM_PATH}).returncode:
        pytest.skip("this system gives no network of our own, or no rate limit in it")
    result = lab.run("unshare", "-rn", "sh", "-c", f'{slow_loopback} && exec "$@"', "-", BINARY, "run", "--capture",
                     "--", sys.executable, "-c", """import socket
closed = socket.socket()
closed.bind(("127.0.0.1", 0))
for timeout in 20, None, 20:
    try:
        socket.create_connection(closed.getsockname(), timeout)
    except OSError as error:
        print(type(error).__name__)""", env={"PATH": SYSTEM_PATH})
    assert result.stdout.split() == ["ConnectionRefusedError"] * 3, result.stderr
