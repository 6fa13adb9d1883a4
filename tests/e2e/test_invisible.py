"""Where retryd cannot help, the app and its server meet what they would have met directly."""
import socket
import sys
import threading

import pytest

from lab.http2_client import Http2Client
from lab.origin import answer, close, download, raw, reset, sequence, silence
from lab.proxy import BINARY
from lab.wire import eventually


def hosts_seen(origin):
    return [request.values("Host") for request in origin.requests]


def test_the_apps_host_picks_the_site_and_the_target_picks_the_route(lab):
    origin = lab.origin(503, 200)
    proxy = lab.proxy("[route once]\nmatch = shop.test\nretry.max_retries = 0")
    assert proxy.connect(prefix=origin.url, host="shop.test").request().response().verdict == (200, 2, None)
    assert hosts_seen(origin) == [["shop.test"]] * 2


@pytest.mark.parametrize("host", ["127.0.0.1:{}", "localhost:{}", "10.0.2.2:{}", "retryd:{}", "", "a b", "me:pw@a"])
def test_a_host_that_names_the_proxy_or_nothing_gives_way_to_the_target(lab, host):
    origin, proxy = lab.origin(), lab.proxy()
    assert proxy.connect(prefix=origin.url, host=host.format(proxy.port)).request().response().status == 200
    assert hosts_seen(origin) == [[origin.authority]]


def test_also_where_the_target_has_the_same_port_as_the_proxy(lab):
    proxy = lab.proxy()
    origin = lab.origin(ip="127.0.0.27", port=proxy.port)
    for host in "127.0.0.1", "shop.test":
        proxy.connect(prefix=origin.url, host=f"{host}:{proxy.port}").request().response()
    assert hosts_seen(origin) == [[origin.authority], [f"shop.test:{proxy.port}"]]


def test_the_apps_host_goes_neither_to_a_fallback_nor_with_a_client_certificate(tls_lab):
    lab = tls_lab
    failing, standby, secure = lab.origin(503), lab.origin(), lab.origin()
    proxy = lab.proxy(f"[route a]\nmatch = {failing.authority}\nfallback = {standby.url}\nretry.max_retries = 0\n"
                      f"[route b]\nmatch = {secure.authority}\nclient_cert = {lab.identity.certificate}\n"
                      f"client_key = {lab.identity.key}")
    for origin in failing, secure:
        assert proxy.connect(prefix=origin.url, host="shop.test").request().response().status == 200
    assert [hosts_seen(each) for each in (failing, standby, secure)] == [
        [["shop.test"]], [[standby.authority]], [[secure.authority]]]


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
@pytest.mark.translates
def test_proxy_credentials_in_a_tunnel_are_the_servers_unless_the_connect_had_them(tls_lab, protocol):
    origin = tls_lab.origin()
    wire = tls_lab.proxy().connect(host=origin.authority)
    wire.send(f"CONNECT {origin.authority} HTTP/1.1\r\nProxy-Authorization: Basic b3Vyczo=\r\n\r\n").head()
    wire.start_tls(tls_lab.ca_file, origin.host, [protocol, "http/1.1"])
    client = Http2Client(wire) if protocol == "h2" else wire
    for credentials in "Basic b3Vyczo=", "Bearer theirs":
        client.request(headers={"Proxy-Authorization": credentials}).response()
    assert [request["Proxy-Authorization"] for request in origin.requests] == [None, "Bearer theirs"]


def test_but_never_beside_a_full_url_nor_for_a_fallback(lab):
    origin, standby, headers = lab.origin(503, 200), lab.origin(), {"Proxy-Authorization": "Bearer theirs"}
    proxy = lab.proxy(f"[route a]\nmatch = {origin.authority}\nfallback = {standby.url}\nretry.max_retries = 0")
    wire = proxy.tunnel(origin.authority)
    assert [wire.request(path=path, headers=headers).response().status for path in ("/", origin.url)] == [200, 200]
    assert [each["Proxy-Authorization"] for each in origin.requests + standby.requests] == ["Bearer theirs", None, None]


@pytest.mark.parametrize("is_full_url, passed", [(False, "Bearer theirs"), (True, None)])
def test_a_resume_treats_them_as_the_first_attempt_did(lab, is_full_url, passed):
    body = bytes(3 << 20)
    origin = lab.origin(200, download(body, cut_after=2 << 20), download(body))
    wire = lab.proxy().tunnel(origin.authority)
    wire.request().response()
    wire.request(path=origin.url * is_full_url + "/", headers={"Proxy-Authorization": "Bearer theirs"}).response()
    assert [(each["Proxy-Authorization"], bool(each["Range"])) for each in origin.requests[1:]] == [
        (passed, False), (passed, True)]


def test_the_hints_of_only_one_attempt_are_passed_on(lab):
    def hints(*links):
        return raw(*(f"HTTP/1.1 103 Early Hints\r\nLink: {link}\r\n\r\n" for link in links))
    origin = lab.origin(503, sequence(hints("a", "b"), reset), sequence(hints("c"), answer()))
    response = lab.proxy().fetch(origin)
    assert (response.verdict, [each["Link"] for each in response.interim]) == ((200, 3, None), ["a", "b"])


class HeldHandshake:
    """Stands in for a server's TLS context. It refuses a tunnel's greeting, so that the request itself has to dial.
    Later handshakes wait until they are let go."""

    def __init__(self, context):
        self.context, self.has_begun, self.may_go_on = context, threading.Event(), threading.Event()
        self.has_refused = False

    def wrap_socket(self, sock, **options):
        if not self.has_refused:
            self.has_refused = True
            raise ConnectionError
        self.has_begun.set()
        self.may_go_on.wait(60)
        return self.context.wrap_socket(sock, **options)


def leave_during_the_dial(lab, client_speaks, method, body, resets=False, **options):
    """Returns the origin, once the request has its record."""
    origin, proxy = lab.origin(silence, **options), lab.proxy(proxy_workers=1, timeouts_connect="1m")
    held = origin.tls = HeldHandshake(origin.tls)
    client = proxy.http2(origin) if client_speaks == "h2" else proxy.towards(origin)
    stream = client.request(method, body=body)
    assert held.has_begun.wait(60)
    if resets:
        stream.reset()
    socket.socket.shutdown((client.wire if client_speaks == "h2" else client).sock, socket.SHUT_WR)
    # The one worker has seen the client leave by the time that it has served a later one.
    assert proxy.fetch(lab.origin()).status == 200
    held.may_go_on.set()
    assert sorted(record["outcome"] for record in proxy.records(2)) == ["cancelled", "ok"]
    return origin


@pytest.mark.parametrize("client_speaks, http2", [("http/1.1", None), ("h2", None), ("h2", {})])
@pytest.mark.parametrize("method, body", [("POST", b"event"), ("DELETE", None)])
@pytest.mark.named
def test_a_whole_write_arrives_though_the_app_leaves_during_the_dial(tls_lab, client_speaks, http2, method, body):
    origin = leave_during_the_dial(tls_lab, client_speaks, method, body, http2=http2)
    assert [(each.method, each.body) for each in eventually(lambda: origin.requests)] == [(method, body or b"")]


@pytest.mark.parametrize("client_speaks, method, body, resets", [
    ("http/1.1", "GET", None, False), ("h2", "GET", None, False), ("h2", "POST", b"event", True)])
@pytest.mark.named
def test_leaving_cancels_a_read_or_a_reset_stream(tls_lab, client_speaks, method, body, resets):
    assert leave_during_the_dial(tls_lab, client_speaks, method, body, resets).requests == []


@pytest.mark.named
def test_and_a_write_that_is_not_whole(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(timeouts_connect="1m")
    held = origin.tls = HeldHandshake(origin.tls)
    wire = proxy.towards(origin).request("PUT", headers={"Content-Length": 9}).send("tea")
    assert held.has_begun.wait(60)
    socket.socket.shutdown(wire.sock, socket.SHUT_WR)
    assert proxy.records()[0]["outcome"] == "cancelled" and origin.requests == []
    held.may_go_on.set()


@pytest.mark.parametrize("ending", [close, answer(413)])
@pytest.mark.named
def test_such_a_write_ends_when_the_server_will_not_take_it(tls_lab, ending):
    origin, proxy = tls_lab.origin(ending, reads_body=False), tls_lab.proxy(timeouts_connect="1m")
    held = origin.tls = HeldHandshake(origin.tls)
    client = proxy.http2(origin)
    client.request("PUT", body=bytes(8 << 20))
    assert held.has_begun.wait(60)
    socket.socket.shutdown(client.wire.sock, socket.SHUT_WR)
    eventually(lambda: proxy.metric("retryd_spool_bytes") > 7 << 20)
    held.may_go_on.set()
    eventually(lambda: proxy.metric("retryd_active_requests") == proxy.metric("retryd_spool_bytes") == 0)


@pytest.mark.parametrize("size", [10_000, 100_000])
@pytest.mark.parametrize("ini", ["", "[retry]\nsafe_posts = graphql"])
def test_a_write_arrives_though_the_app_closes_right_behind_it(lab, size, ini):
    origin, proxy, body = lab.origin(), lab.proxy(ini), b'{"a": "%s"}' % (b"x" * size)
    for _ in range(5):
        proxy.towards(origin).request("POST", headers={"Content-Type": "application/json"}, body=body).close()
    eventually(lambda: [each.body for each in origin.requests] == [body] * 5)


def test_run_waits_for_a_write_that_its_command_has_left(tls_lab):
    origin, gone = tls_lab.origin(), tls_lab.scratch("gone")
    held = origin.tls = HeldHandshake(origin.tls)

    def let_go_after_the_command():
        eventually(gone.exists)
        threading.Timer(1, held.may_go_on.set).start()
    threading.Thread(target=let_go_after_the_command).start()
    script = f"import requests\ntry: requests.post('{origin.url}', 'event', timeout=(60, 1))\n" \
             f"finally: open('{gone}', 'w')"
    tls_lab.retryd("run", "--set=tls.intercept=127.0.0.1", "--", sys.executable, "-c", script,
                   env={"SSL_CERT_FILE": str(tls_lab.identity.certificate)})
    assert [each.body for each in eventually(lambda: origin.requests)] == [b"event"]


def test_leaving_cancels_a_write_that_has_had_to_wait(lab):
    origin, proxy = lab.origin(down=True), lab.stock_proxy()
    wire = proxy.towards(origin).request("POST", body=b"pay")
    wire.sock.shutdown(socket.SHUT_WR)
    assert proxy.records()[0]["outcome"] == "cancelled"
    assert proxy.fetch(origin.start()).status == 200 and [each.method for each in origin.requests] == ["GET"]


@pytest.mark.parametrize("patterns", ["*, !{}", "!{}, *", "127.*, localhost, !{}"])
def test_an_exception_is_not_intercepted(tls_lab, patterns):
    bank, other = tls_lab.origin(503, 200), tls_lab.origin(503, 200)
    proxy = tls_lab.proxy(tls_intercept=patterns.format(bank.authority))
    wire = proxy.tunnel(bank.authority).start_tls(tls_lab.identity.certificate, "localhost")
    assert (wire.request().response().status, proxy.fetch(other).status) == (503, 200)


def test_run_keeps_the_exceptions_of_the_configuration(tls_lab):
    bank, other = tls_lab.origin(503, 200), tls_lab.origin(503, 200)
    config = tls_lab.scratch("retryd.ini", f"[tls]\nintercept = !{bank.authority}")
    assert f"intercept = !{bank.authority}" in tls_lab.retryd("check", "--dump", "-c", config).stdout
    result = tls_lab.run(BINARY, "run", "-c", config, "--intercept", "--", "curl", "-s", "-w", " %{http_code} ",
                         bank.url, other.url, env={"SSL_CERT_FILE": str(tls_lab.identity.certificate)})
    assert result.stdout.split()[1::2] == ["503", "200"]
