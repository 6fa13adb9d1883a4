"""Whose socket is it? Each test runs on a kernel that describes one socket, and on one that can only list them all."""
import contextlib
import ctypes
import errno
import json
import os
import re
import socket
import struct
import subprocess
import sys
import textwrap

import pytest

from lab.capture import NOBODY
from lab.origin import after, sequence, silence
from lab.proxy import BINARY
from lab.wire import eventually

pytestmark = pytest.mark.linux
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")

# It sends a request to the proxy and closes, all while the proxy is stopped. If it `lingers`, the kernel has by then
# forgotten whose socket that was.
LEAVER = """import os, signal, socket, sys, time
proxy, request, lingers = int(sys.argv[1]), sys.argv[2].encode(), sys.argv[3] == "True"
os.kill(proxy, signal.SIGSTOP)
while ") T " not in open(f"/proc/{proxy}/stat").read():
    time.sleep(0.001)
with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[-1]))) as sock:
    sock.sendall(request)
    ends = " 0100007F:%04X 0100007F:%04X 05 " % (sock.getsockname()[1], sock.getpeername()[1])
while lingers and ends not in open("/proc/net/tcp").read():
    time.sleep(0.01)
os.kill(proxy, signal.SIGCONT)
"""
AS_JAVA = "port=${JAVA_TOOL_OPTIONS##*http.proxyPort=}; export http_proxy=http://127.0.0.1:${port%% *}; "


def without_tcp_diag():
    """Popen's options for a seccomp filter that refuses the kernel's sock_diag, as gVisor does."""
    LOAD, UNLESS, RETURN, SYS_socket = 0x20, 0x15, 0x06, {"x86_64": 41, "aarch64": 198}[os.uname().machine]
    steps = [(LOAD, 0, 0), (UNLESS, 5, SYS_socket), (LOAD, 0, 16), (UNLESS, 3, socket.AF_NETLINK), (LOAD, 0, 32),
             (UNLESS, 1, 4), (RETURN, 0, 0x50000 | errno.EPROTONOSUPPORT), (RETURN, 0, 0x7fff0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HxBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl

    def install():
        assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
    return {"preexec_fn": install}


@pytest.fixture(params=["describes", "lists"])
def kernel(request):
    return without_tcp_diag() if request.param == "lists" else {}


@contextlib.contextmanager
def job(kernel, script, retryd_as=(), script_as=()):
    """Runs a shell script under `retryd run`, and yields the process and the proxy's URL."""
    with open(BINARY, "rb") as binary, subprocess.Popen(
            [*retryd_as, f"/proc/self/fd/{binary.fileno()}", "run", "--", *script_as, "sh", "-c",
             f"echo $http_proxy; {script}"], cwd="/", env={"PATH": os.defpath}, pass_fds=[binary.fileno()],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **kernel) as process:
        yield process, process.stdout.readline().strip()


def leave(lab, kernel, request, *options, lingers=True):
    return lab.retryd("run", *options, "--", "sh", "-c", f'exec "$0" -c "$1" $PPID "$2" {lingers}', sys.executable,
                      LEAVER, request, **kernel)


def post(url, method="POST"):
    return f"{method} {url} HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 3\r\n\r\ntea"


@as_root
@pytest.mark.parametrize("family, host", [("AF_INET", "127.0.0.1"), ("AF_INET6", "::ffff:127.0.0.1")])
def test_other_users_are_kept_off_the_port(lab, kernel, family, host):
    origin = lab.origin()
    with job(kernel, "cat", retryd_as=NOBODY) as (_, url):
        ask = ["/usr/bin/python3", "-c", textwrap.dedent(f"""
            import socket
            sock = socket.socket(socket.{family})
            sock.connect(("{host}", {url.split(":")[2].strip("/")}))
            sock.sendall(b"GET {origin.url}/ HTTP/1.0\\r\\n\\r\\n")
            print(sock.makefile().read())""")]
        assert "another user's command" in lab.run("setpriv", "--reuid=65533", *ask).stdout
        assert origin.requests == []
        assert [lab.run(*user, *ask).stdout.split()[-1] for user in (NOBODY, [])] == ["ok", "ok"]


@as_root
@pytest.mark.threads
def test_another_user_gets_in_only_as_a_descendant_of_the_command(lab, kernel):
    origin = lab.origin()
    script = f'read go; curl -qsZ --parallel-immediate --noproxy "" "{origin.url}/[1-30]"'
    with job(kernel, script, script_as=NOBODY) as (process, url):
        assert "another user's command" in lab.run(*NOBODY, "curl", "-qsx", url, origin.url).stdout
        assert (process.communicate("\n")[0], process.returncode) == ("ok" * 30, 0)
    assert [request["CDN-Loop"] is not None for request in origin.requests] == [True] * 30


@as_root
def test_nobody_gets_in_where_the_kernel_neither_describes_nor_lists(lab):
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc/$$/net && exec "$@"', "sh"]
    if lab.run(*hiding, "true").returncode:
        pytest.skip("it takes a mount namespace to hide the list")
    origin = lab.origin()
    result = lab.run(*hiding, BINARY, "run", "--", "curl", "-qs", origin.url, **without_tcp_diag())
    assert "cannot tell which user connects" in result.stdout and "tcp_diag" in result.stderr
    assert origin.requests == []


@as_root
@pytest.mark.threads
@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_recorded_contents_and_body_files_are_for_our_own_user(lab, kernel, host):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on", rig_record="on", admin_listen=f"{host}:0", popen=kernel)
    proxy.fetch(origin, "POST", body=b"tea")
    [record] = proxy.records(1)
    stub = json.dumps({"name": "jam", "action": "status 200", "body_file": str(lab.scratch("body", "jam"))})

    def gets(user):
        def ask(path, *options):
            return json.loads(lab.run("curl", "-sqg", *options, f"{host}:{proxy.admin_port}/api/v1/{path}",
                                      user=user).stdout)
        return ["error" not in ask("har"), "error" not in ask("requests?body=tea"), ask("requests?q=tea") != [],
                "entry" in ask(f"requests/{record['id']}"), "error" not in ask("faults", "--json", stub)]
    assert (gets("nobody"), gets("root")) == ([False] * 5, [True] * 5)


@pytest.mark.parametrize("way", [[], ["--capture"]])
@pytest.mark.parametrize("bind, host", [("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "localhost"), ("::1", "[::1]"),
                                        ("::", "127.0.0.1")])
def test_a_server_that_the_command_has_only_just_started_is_its_own(lab, kernel, way, bind, host):
    neighbour = lab.origin(*[503, 200] * 3)
    result = lab.retryd("run", *way, "--", sys.executable, "-c", textwrap.dedent(f"""
        import requests, socket, threading
        def refuse_once(server):
            with server, server.accept()[0] as sock:
                sock.recv(9999)
                sock.sendall(b"HTTP/1.1 503 No\\r\\nContent-Length: 0\\r\\n\\r\\n")
        session = requests.Session()
        for _ in range(3):
            print(session.get("{neighbour.url}").status_code)
            server = socket.create_server(("{bind}", 0), family=socket.getaddrinfo("{bind}", 0)[0][0],
                                          dualstack_ipv6="{bind}" == "::")
            url = f"http://{host}:{{server.getsockname()[1]}}/"
            threading.Thread(target=refuse_once, args=[server]).start()
            answer = session.get(url)
            print(answer.status_code, answer.headers.get("Retryd-Attempts", 1))"""), **kernel)
    assert result.stdout.split() == ["200", "503", "1"] * 3, result.stderr


@pytest.mark.parametrize("lingers", [False, True])
def test_a_write_arrives_though_the_command_has_ended_before_it_is_looked_at(lab, kernel, lingers):
    origin = lab.origin()
    result = leave(lab, kernel, post(origin.url + "/"), lingers=lingers)
    assert "another user" not in result.stderr
    assert [request.body for request in eventually(lambda: origin.requests)] == [b"tea"]


@as_root
def test_so_do_those_of_a_descendant_that_is_another_user(lab, kernel):
    origin = lab.origin()
    result = lab.retryd("run", "--", *NOBODY, "/usr/bin/python3", "-c", f"""
import os, socket, time
for pause in range(20):
    with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2].strip("/")))) as sock:
        sock.sendall({post(origin.url + "/").encode()})
        time.sleep(pause ** 2 / 10_000)""", **kernel)
    assert "another user" not in result.stderr
    eventually(lambda: len(origin.requests) == 20)


def test_the_summary_counts_a_write_that_could_not_be_sent_in_time(lab, kernel):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server, socket.create_connection(server.getsockname()):
        result = leave(lab, kernel, post("http://%s:%d/" % server.getsockname()), "--set=proxy.drain_timeout=1s")
    assert "cut 1 connection" in result.stderr and "nothing used" not in result.stderr


@pytest.mark.parametrize("loan", ["parent", "client_cert", "fallback", "tunnel", "admin port", "second request"])
def test_a_sender_that_the_kernel_has_forgotten_borrows_nothing(lab, kernel, loan):
    origin = lab.origin()
    request = {"tunnel": "CONNECT %s:%d HTTP/1.1\r\nHost: shop.test\r\n\r\n" % origin.address + post("/"),
               "admin port": post(origin.url + "/api/v1/faults"),
               "second request": post(origin.url + "/", "HEAD")}.get(loan, post(origin.url + "/"))
    ini = {"parent": "[parent]\nurl = http://ann:hunter2@%s:%d" % origin.address,
           "client_cert": f"[route r]\nmatch = *\nclient_cert = {lab.identity.certificate}\n"
                          f"client_key = {lab.identity.key}",
           "fallback": f"[route r]\nmatch = *\nfallback = {origin.url}"}.get(loan, "")
    result = leave(lab, kernel, request, "-c", lab.scratch("retryd.ini", ini))
    assert "Have the app wait for the answer" in result.stderr and origin.requests == []


@pytest.mark.parametrize("shows", ["the run's password", "another"])
def test_a_write_that_is_not_waited_for_goes_through_the_parent_of_the_environment(lab, kernel, shows):
    parent = lab.origin()
    result = lab.retryd("run", "--", sys.executable, "-c", f"""import contextlib, os, requests, signal, time
print(proxy := os.environ["http_proxy"])
if {shows == "another"}:
    proxy = proxy[:proxy.index("@") - 1] + "x" + proxy[proxy.index("@"):]
os.kill(os.getppid(), signal.SIGSTOP)
while ") T " not in open(f"/proc/{{os.getppid()}}/stat").read():
    time.sleep(0.001)
with contextlib.suppress(requests.ReadTimeout):
    requests.post("http://shop.test/", "tea", timeout=(60, 0.01), proxies={{"http": proxy}})
while " 0100007F:%04X 05 " % int(proxy.split(":")[-1]) not in open("/proc/net/tcp").read():
    time.sleep(0.01)
os.kill(os.getppid(), signal.SIGCONT)""", env={"http_proxy": f"http://ann:hunter2@{parent.authority}"}, **kernel)
    password = re.fullmatch(r"http://retryd-run:(\w{32})@127.0.0.1:\d+\n", result.stdout)[1]
    assert password not in result.stderr
    if shows == "another":
        assert "Have the app wait for the answer" in result.stderr and parent.requests == []
    else:
        assert [(request.body, request.values("Proxy-Authorization"))
                for request in eventually(lambda: parent.requests)] == [(b"tea", ["Basic YW5uOmh1bnRlcjI="])]


@pytest.mark.parametrize("case, goes_to", [("forgotten", "origin"), ("known", "parent"), ("configured parent", None),
                                           ("Java has a proxy", None)])
def test_java_shows_no_password_so_its_write_goes_as_it_would_without_us(lab, kernel, case, goes_to):
    servers = {"parent": lab.origin(), "origin": lab.origin(name="api.test")}
    url, request = "http://ann:hunter2@" + servers["parent"].authority, post(servers["origin"].url + "/")
    client = 'curl -d tea "$3"' if case == "known" else 'exec "$0" -c "$1" $PPID "$2" True'
    java_options = "-Dhttp.proxyHost=proxy.test" if case == "Java has a proxy" else "-Dhttp.nonProxyHosts=a.test"
    result = lab.retryd("run", f"--set=dns.servers={lab.dns.address}",
                        *[f"--set=parent.url={url}"] * (case == "configured parent"), "--", "sh", "-c",
                        AS_JAVA + client, sys.executable, LEAVER, request, servers["origin"].url,
                        env={"http_proxy": url, "JAVA_TOOL_OPTIONS": java_options}, **kernel)
    assert ("Have the app wait for the answer" in result.stderr) == (not goes_to)
    assert {name: len(server.requests) for name, server in servers.items()} == {
        name: int(name == goes_to) for name in servers}


def test_javas_port_is_not_captured(lab):
    parent = lab.origin()
    result = lab.retryd("run", "--capture", "--", "sh", "-c", AS_JAVA + "curl -s http://shop.test/",
                        env={"http_proxy": "http://ann:hunter2@" + parent.authority})
    assert result.stdout == "ok" and "retryd: 1 request," in result.stderr


def test_the_summary_counts_a_write_that_has_left_just_before_the_end(lab, kernel):
    origin = lab.origin(silence)
    assert "retryd: 1 request," in leave(lab, kernel, post(origin.url + "/")).stderr


def test_a_half_closed_captured_connection_is_answered(lab, kernel):
    origin = lab.origin(sequence(after(0.1), 200))
    relayed = lab.origin(talk=lambda wire: wire.send(wire.read()[1:]))
    result = lab.retryd("run", "--capture", "--", sys.executable, "-c", f"""
import socket
for address, words in ({origin.address}, b"GET / HTTP/1.0\\r\\n\\r\\n"), ({relayed.address}, b"\\0echo"):
    sock = socket.create_connection(address)
    sock.sendall(words)
    sock.shutdown(socket.SHUT_WR)
    print(sock.recv(12).decode())""", **kernel)
    assert result.stdout.splitlines() == ["HTTP/1.1 200", "echo"], result.stderr
