"""Through a real Squid, with a password and over TLS too, and through a real SOCKS server."""
import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab.grpc_peers import GrpcServer, call, channel, fail
from lab.origin import answer, close, download, raw, reset, sequence
from lab.wire import eventually

pytestmark = pytest.mark.xdist_group("parents")
LOGIN, PASSWORD = "ann:p%40ss%2541", "p@ss%41"
SQUID = """
http_port 127.0.0.1:{http}
https_port 127.0.0.1:{https} tls-cert={folder}/certificate tls-key={folder}/key
auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/users
acl known proxy_auth REQUIRED
acl banned dstdomain -n banned.test
http_access deny banned
http_access allow known
http_access deny all
hosts_file {folder}/hosts
dns_nameservers 127.0.0.1
visible_hostname squid.test
cache deny all
cache_mem 0
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
"""


def accepts(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture(scope="module")
def parents(identity):
    """The URL of each kind of parent, with {} in place of its credentials."""
    with contextlib.ExitStack() as stack:
        # Squid gives up root, and so cannot read pytest's folders.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        with contextlib.ExitStack() as held:
            ports = {kind: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                     for kind in ("http", "https", "socks5h")}
        hashed = subprocess.run(["openssl", "passwd", "-apr1", PASSWORD], capture_output=True, text=True).stdout
        for name, text in {"users": "ann:" + hashed, "hosts": "127.0.0.1 api.test\n",
                           "certificate": identity.certificate.read_text(), "key": identity.key.read_text(),
                           "squid.conf": SQUID.format(folder=folder, **ports)}.items():
            (folder / name).write_text(text)
        squid = shutil.which("squid", path=os.environ["PATH"] + ":/usr/sbin")
        for command in ([squid, "-N", "-n", f"test{os.getpid()}", "-f", folder / "squid.conf"],
                        ["microsocks", "-i", "127.0.0.1", "-p", str(ports["socks5h"]), "-u", "ann", "-P", PASSWORD]):
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=folder)
            stack.callback(process.wait)
            stack.callback(process.terminate)
        eventually(lambda: all(map(accepts, ports.values())))
        yield {kind: f"{kind}://{{}}@127.0.0.1:{port}" for kind, port in ports.items()}


@pytest.fixture(params=["http", "https", "socks5h"])
def through(request, parents, identity):
    def start(lab, login=LOGIN, **settings):
        return lab.stock_proxy(**{"parent_url": parents[request.param].format(login),
                                  "tls_trust": identity.certificate, **settings})
    return start


@pytest.mark.parametrize("kind", ["lab", "tls_lab"])
def test_requests_are_rescued_and_arrive_whole(request, through, kind):
    lab, body = request.getfixturevalue(kind), os.urandom(3 << 20)
    proxy = through(lab)
    origin = lab.origin(reset, 503, download(body, cut_after=1 << 20), download(body), 503, 201, reset)
    response = proxy.fetch(origin)
    assert (response.status, response.whole, response.body == body) == (200, True, True)
    assert proxy.fetch(origin, "PUT", body=body).verdict == (201, 2, None)
    assert proxy.fetch(origin, "POST", body=b"pay").verdict == (502, 1, "unsafe_method")
    assert [each.body for each in origin.requests[4:]] == [body, body, b"pay"]
    assert not any(each["Proxy-Authorization"] for each in origin.requests)


def test_a_tunnel_is_kept_for_the_next_request(tls_lab, through):
    origin, proxy = tls_lab.origin(), through(tls_lab, proxy_workers=1)
    wire = proxy.towards(origin)
    assert [wire.request().response().status for _ in range(3)] == [200] * 3 and origin.connections == 1


def vanish(request):
    socket.socket.shutdown(request.wire.sock, socket.SHUT_RDWR)


def test_a_tls_cut_shows_and_a_clean_end_does_not(tls_lab, through):
    proxy, start = through(tls_lab), raw("HTTP/1.1 200 OK\r\n\r\nhalf")
    assert [proxy.fetch(tls_lab.origin(sequence(start, end))).whole for end in (vanish, close)] == [False, True]


def test_plain_http_in_a_tunnel_shows_whether_the_parent_cut_it(lab, identity):
    def tunnel_that(end):
        return sequence(raw("HTTP/1.1 200 Connected\r\n\r\n"), lambda request: request.wire.head(),
                        raw("HTTP/1.1 200 OK\r\n\r\nhalf"), end)
    parents = [lab.origin(tunnel_that(end), tls=identity.server_context()) for end in (vanish, close)]
    proxies = [lab.stock_proxy(parent_url=parent.url, tls_trust=identity.certificate) for parent in parents]
    assert [proxy.tunnel("api.test:80").request("POST").response().whole for proxy in proxies] == [False, True]


@pytest.mark.parametrize("through", ["https"], indirect=True)
def test_squid_ends_such_a_tunnel_cleanly(lab, through):
    origin = lab.origin(sequence(raw("HTTP/1.1 200 OK\r\n\r\nall"), close))
    response = through(lab).tunnel(origin.authority).request().response()
    assert (response.body, response.whole) == (b"all", True)


def test_an_untidy_response_is_tidied(tls_lab, through):
    origin = tls_lab.origin(raw("\r\nHTTP/1.1 200 OK\r\nno colon\r\nA: b\0c\r\nContent-Length: 2\r\n\r\nok"))
    response = through(tls_lab).fetch(origin)
    assert (response.status, response["A"], response.body) == (200, "b c", b"ok")


@pytest.mark.parametrize("kind", ["lab", "tls_lab"])
def test_grpc_passes_and_is_retried(request, through, kind):
    lab, data = request.getfixturevalue(kind), os.urandom(1 << 20)
    server = GrpcServer(lab, fail(), lambda _: None)
    proxy = through(lab, tls_intercept_grpc="on", retry_grpc_codes="unavailable")
    assert call(channel(lab, server.authority, proxy.url, lab.ca_file if lab.intercepts else None), data=data) == data


def test_a_relayed_tunnel_lets_the_server_speak_first(lab, through):
    def greet_and_echo(wire):
        wire.send("220 hello\r\n").send(wire.read(300_000))
    data = os.urandom(300_000)
    wire = through(lab).tunnel(lab.origin(talk=greet_and_echo).authority)
    assert wire.line() == "220 hello" and wire.send(data).read(len(data)) == data


def test_an_upgrade_passes(lab, through):
    switch = answer(101, b"", {"Upgrade": "echo", "Connection": "Upgrade"})
    origin = lab.origin(sequence(switch, lambda request: request.wire.send(request.wire.read(4))))
    wire = through(lab).towards(origin).request(headers={"Upgrade": "echo", "Connection": "Upgrade"})
    assert wire.response().status == 101 and wire.send("ping").read(4) == b"ping"


@pytest.mark.parametrize("kind", ["lab", "tls_lab"])
@pytest.mark.named
def test_a_wrong_password_is_named_and_not_retried(request, through, kind):
    lab = request.getfixturevalue(kind)
    proxy = through(lab, "ann:not-this-one")
    response = proxy.fetch(lab.origin())
    assert response.verdict == (502, 1, "permanent_error") and b"other credentials" in response.body
    assert "not-this-one" not in proxy.log


@pytest.mark.parametrize("through", ["http", "https"], indirect=True)
@pytest.mark.named
def test_the_parent_resolves_names_and_its_refusal_is_final(tls_lab, through):
    proxy = through(tls_lab)
    assert proxy.fetch(tls_lab.origin(name="api.test")).status == 200
    assert proxy.fetch(tls_lab.origin(name="banned.test")).verdict == (502, 1, "permanent_error")
    assert not tls_lab.dns.asked


@pytest.mark.parametrize("through", ["https"], indirect=True)
@pytest.mark.parametrize("kind", ["lab", "tls_lab"])
@pytest.mark.named
def test_a_parent_that_is_not_trusted_gets_nothing(request, through, kind):
    lab = request.getfixturevalue(kind)
    origin = lab.origin()
    response = through(lab, tls_trust=None).fetch(origin)
    assert response.verdict == (502, 1, "permanent_error") and b"tls.trust" in response.body
    assert origin.connections == 0


def test_a_retired_key_loads_with_a_warning(lab):
    proxy = lab.stock_proxy("[proxy]\ntransport = curl")
    assert proxy.fetch(lab.origin(503, 200)).verdict == (200, 2, None) and "transport: it is retired" in proxy.log
    assert "transport" not in lab.retryd("check", "--dump", "-c", proxy.config).stdout
