"""retryd shakes hands with the server before the client, and relays what only the app can judge."""
import ssl
import threading
import time

import pytest

from lab.identity import Identity
from lab.lab import NAMED
from lab.origin import answer
from lab.wire import Wire, eventually


class Handshakes:
    """Stands in for a server's TLS context. Before handshake n it does action n, if there is one."""

    def __init__(self, context, *actions):
        self.context, self.actions, self.count = context, list(actions), 0

    def wrap_socket(self, sock, **options):
        self.count += 1
        if self.actions:
            self.actions.pop(0)()
        return self.context.wrap_socket(sock, **options)


def hang_up():
    raise ConnectionError


def curl(lab, proxy, *arguments):
    """The status, and the attempts if retryd has seen the request."""
    return lab.run("curl", "-so", "/dev/null", "-w", "%{http_code} %header{retryd-attempts}", "-x", proxy.url,
                   *arguments).stdout.strip()


def both_cas(lab):
    return lab.scratch("both.pem", lab.ca_file.read_text() + lab.identity.certificate.read_text())


@pytest.mark.parametrize("patterns", ["*", NAMED])
@pytest.mark.parametrize("server, client, setting, chosen", [
    (["h2", "http/1.1"], ["h2", "http/1.1"], "auto", "h2"), (["h2", "http/1.1"], ["http/1.1"], "auto", "http/1.1"),
    (["http/1.1"], ["h2", "http/1.1"], "auto", "http/1.1"), (None, ["h2", "http/1.1"], "auto", None),
    (["http/1.1"], ["h2", "http/1.1"], "on", "h2")])
def test_the_client_gets_the_protocol_that_the_server_has_chosen(tls_lab, patterns, server, client, setting, chosen):
    origin = tls_lab.origin(talk=lambda wire: wire.read())
    proxy = tls_lab.proxy(tls_intercept=patterns, tls_http2=setting)
    if server:
        origin.tls.set_alpn_protocols(server)
    wire = proxy.tunnel(origin.authority).start_tls(tls_lab.ca_file, origin.host, client)
    assert wire.sock.selected_alpn_protocol() == chosen


def test_the_server_gets_the_clients_name_or_none(tls_lab):
    names, origin, proxy = [], tls_lab.origin(name="localhost"), tls_lab.proxy()
    origin.tls.sni_callback = lambda _sock, name, _context: names.append(name)
    for name in "api.test", None:
        context = ssl.create_default_context(cafile=tls_lab.ca_file)
        context.check_hostname = False
        context.wrap_socket(proxy.tunnel(origin.authority).sock, server_hostname=name).close()
    assert names == ["api.test", None]


def test_a_connect_fails_for_a_dead_host_unless_that_is_named_or_needs_no_server(tls_lab):
    dead = tls_lab.origin(down=True)

    def status(ini="", **settings):
        proxy = tls_lab.proxy(ini, retry_max_retries=0, **settings)
        return proxy.connect().send(f"CONNECT {dead.authority} HTTP/1.1\r\n\r\n").head().status
    assert [status(), status(tls_intercept="*, other.test"), status(tls_intercept="*, 127.*"), status(rig_enabled="on"),
            status(f"[route a]\nmatch = {dead.authority}/a/*\nretry.stale = 1m")] == [502, 502, 200, 200, 200]


def test_a_dial_and_a_handshake_that_fail_at_first_are_retried(tls_lab):
    origin, proxy = tls_lab.origin(down=True), tls_lab.stock_proxy()
    origin.tls = Handshakes(origin.tls, hang_up, hang_up)
    threading.Timer(0.5, origin.start).start()
    assert proxy.fetch(origin).verdict == (200, 1, None)
    eventually(lambda: [record["outcome"] for record in proxy.api("requests")] == ["ok", "recovered", "recovered"])


@pytest.mark.parametrize("first, later", [(6.5, 6.5), (60, 0)], ids=["slow", "stuck"])
def test_a_slow_handshake_is_raced_and_not_ended(tls_lab, first, later):
    origin, is_over = tls_lab.origin(), threading.Event()
    tls_lab.callback(is_over.set)
    origin.tls = Handshakes(origin.tls, lambda: is_over.wait(first), lambda: is_over.wait(later))
    assert (tls_lab.stock_proxy().fetch(origin).verdict, origin.tls.count) == ((200, 1, None), 2)


def test_an_untrusted_server_is_left_to_the_app_and_the_log_says_so(tls_lab):
    lab, origin, proxy = tls_lab, tls_lab.origin(), tls_lab.proxy(tls_trust=None)
    assert [curl(lab, proxy, *options, origin.url) for options in (
        ["-k"], ["--cacert", lab.identity.certificate], ["--cacert", lab.ca_file])] == ["200", "200", "000"]
    assert (len(origin.requests), proxy.log.count(f"{origin.authority} is relayed untouched")) == (2, 1)
    eventually(lambda: origin.ended == 5)  # since each greeting has finished its handshake
    assert "self-signed" in proxy.api("requests")[0]["detail"]


def test_a_handshake_that_was_finished_in_vain_leaves_no_session_to_resume(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(tls_trust=None, proxy_workers=1)
    assert [curl(tls_lab, proxy, "-k", origin.url) for _ in range(2)] == ["200", "200"]
    assert proxy.connect(prefix=origin.url).request().response().verdict == (502, 1, "permanent_error")


def test_a_server_that_speaks_no_tls_or_another_protocol_is_relayed(tls_lab):
    proxy, plain = tls_lab.proxy(), tls_lab.origin(tls=None, talk=lambda wire: wire.send("220 ", wire.read(1), "\r\n"))
    with pytest.raises(ssl.SSLError, match="WRONG_VERSION_NUMBER"):
        proxy.tunnel(plain.authority).start_tls(tls_lab.ca_file, "localhost")
    other = tls_lab.origin()
    other.tls.set_alpn_protocols(["mqtt"])
    wire = proxy.tunnel(other.authority).start_tls(tls_lab.identity.certificate, "localhost", ["mqtt", "http/1.1"])
    assert wire.sock.selected_alpn_protocol() == "mqtt"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_the_apps_own_client_certificate_is_used(tls_lab, version):
    lab, seen = tls_lab, []
    context = lab.identity.server_context(wants_client=True)
    context.maximum_version = version
    origin = lab.origin(lambda request: seen.append(bool(request.wire.sock.getpeercert())) or answer()(request),
                        tls=context)
    options = "-k", "--cert", lab.identity.certificate, "--key", lab.identity.key, origin.url
    assert [curl(lab, lab.proxy(tls_intercept=patterns), *options) for patterns in ("*", NAMED)] == ["200", "200 1"]
    assert seen == [True, False]


def test_if_the_server_asks_only_later_that_request_fails_and_the_next_connection_is_relayed(tls_lab):
    def asks(request):
        request.wire.sock.verify_client_post_handshake()
        request.wire.send("HTTP/1.1 100 Continue\r\n\r\n")
        time.sleep(0.2)
        answer()(request)
    lab, context = tls_lab, tls_lab.identity.server_context(wants_client=True)
    context.post_handshake_auth = True
    origin, proxy = lab.origin(asks, tls=context), lab.proxy()
    response = proxy.fetch(origin)
    assert (response.verdict, response["Connection"]) == ((502, 1, "permanent_error"), "close")
    assert curl(lab, proxy, "-k", "--cert", lab.identity.certificate, "--key", lab.identity.key, origin.url) == "200"


def test_a_client_that_rejects_our_ca_is_relayed_from_then_on_and_others_are_not(tls_lab):
    lab, origin, proxy = tls_lab, tls_lab.origin(), tls_lab.proxy()
    pinning = "--cacert", lab.identity.certificate, origin.url
    assert curl(lab, proxy, *pinning) == "000"
    eventually(lambda: "a client has rejected retryd's CA" in proxy.log)
    assert (curl(lab, proxy, *pinning), proxy.fetch(origin).verdict) == ("200", (200, 1, None))
    proxy.reload()
    assert curl(lab, proxy, "--cacert", both_cas(lab), origin.url) == "200 1"


def test_a_bad_certificate_on_a_redial_fails_the_request(tls_lab, tmp_path_factory):
    def turn_bad(request):
        origin.tls = Identity(tmp_path_factory.mktemp("stranger")).server_context()
        request.wire.reset()
    origin = tls_lab.origin(turn_bad, 200)
    response = tls_lab.proxy().fetch(origin)
    assert (response.status, len(origin.requests)) == (502, 1) and "tls_certificate_error" in response["Proxy-Status"]


def test_a_server_that_speaks_first_is_heard(tls_lab):
    origin = tls_lab.origin(talk=lambda wire: wire.send("* OK").send(wire.read(4)))
    wire = tls_lab.proxy().towards(origin)
    assert (wire.read(4), wire.send("a b\n").read(4)) == (b"* OK", b"a b\n")


def without_alpn(lab, proxy, origin):
    context = ssl.create_default_context(cafile=lab.ca_file)
    return Wire(context.wrap_socket(proxy.tunnel(origin.authority).sock, server_hostname=origin.host),
                host=origin.authority)


@pytest.mark.parametrize("first", [b"\x10\x0c\0\4MQTT", b"PING\r\n", b"HELLO", b"*1\r\n$4\r\nPING\r\n"])
def test_tls_that_names_no_protocol_may_carry_any(tls_lab, first):
    origin = tls_lab.origin(talk=lambda wire: wire.send(wire.read(len(first))).send(wire.read(3)))
    wire = without_alpn(tls_lab, tls_lab.proxy(), origin)
    assert (wire.send(first).read(len(first)), wire.send("bye").read(), origin.connections) == (first, b"bye", 1)


@pytest.mark.parametrize("lead, is_absolute, cut", [
    (b"", False, 1), (b"", False, 6), (b"", False, 999), (b"\r\n", False, 999), (b"", True, 999)])
def test_http_in_it_is_retried_however_it_is_written(tls_lab, lead, is_absolute, cut):
    origin, proxy = tls_lab.origin(503, 200), tls_lab.proxy()
    wire = without_alpn(tls_lab, proxy, origin)
    request = lead + wire.head_bytes("GET", origin.url * is_absolute + "/tea", None) + b"\r\n"
    wire.send(request[:cut])
    time.sleep(0.02)
    assert wire.send(request[cut:]).response().verdict == (200, 2, None)
    assert [record["method"] for record in proxy.records()] == ["GET"]


@pytest.mark.parametrize("ini", ["[fault stub]\nmatch = 127.0.0.1/a\naction = status 200", "[rig]\nreplay = {}"])
def test_a_server_for_which_the_rig_stands_in_is_never_greeted(tls_lab, ini):
    origin, empty = tls_lab.origin(), tls_lab.scratch("empty.har", '{"log": {"entries": []}}')
    proxy = tls_lab.proxy(ini.format(empty), rig_enabled="on", tls_trust=None)
    assert (proxy.fetch(origin, path="/a").status, origin.connections) == (200 if "stub" in ini else 502, 0)


def test_a_stale_answer_serves_though_the_outage_changes_the_clients_protocol(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(retry_stale="1h", retry_max_retries=0)
    assert curl(tls_lab, proxy, "--cacert", tls_lab.ca_file, origin.url) == "200 1"
    origin.stop()
    assert curl(tls_lab, proxy, "--cacert", tls_lab.ca_file, origin.url) == "200 1"
    assert [record["protocol"] for record in proxy.records(2)] == ["HTTP/1.1", "HTTP/2"]
