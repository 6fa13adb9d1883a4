"""What travels inside CONNECT, and the CA."""
import contextlib
import json
import ssl
import subprocess
import time

import pytest

from lab.identity import Identity
from lab.origin import answer, reset, sequence
from lab.proxy import ROOT
from lab.preload import ShiftedClock
from lab.wire import chunk, eventually


def peer_certificate(wire):
    return ssl.DER_cert_to_PEM_cert(wire.sock.getpeercert(binary_form=True))


def test_cleartext_in_a_tunnel_is_retried_on_the_connection_that_was_dialled(lab):
    origin, proxy = lab.origin(429, 200), lab.proxy("[route named]\nmatch = api.test/a")
    wire = proxy.tunnel(origin.authority)
    wire.host = "api.test"
    assert [wire.request(path="/a").response().verdict for _ in range(2)] == [(200, 2, None), (200, 1, None)]
    assert (origin.requests[0]["Host"], origin.connections, lab.dns.asked) == ("api.test", 1, [])
    assert (proxy.records(2)[1]["route"], proxy.records(2)[1]["upstream"]) == ("named", f"api.test:{origin.port}")


def test_a_request_in_a_tunnel_is_served_though_the_dialled_connection_has_just_died(lab):
    def die_once(wire):
        origin.talk = None
    origin, proxy = lab.origin(talk=die_once), lab.proxy()
    wire = proxy.tunnel(origin.authority)
    eventually(lambda: origin.talk is None)
    time.sleep(0.02)
    assert wire.request().response().verdict == (200, 1, None)


@pytest.mark.parametrize("opening", [b"PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n", b"SSH-2.0-x\r\n", b"PING", b"GET key\r\n",
                                     b"OPTIONS * RTSP/1.0\r\n\r\n", b"CONNECT a:1 HTTP/1.1\r\n\r\n", b"\x16\x01"])
def test_other_protocols_pass_untouched(lab, opening):
    origin = lab.origin(talk=lambda wire: wire.send(wire.read(len(opening))))
    assert lab.proxy().tunnel(origin.authority).send(opening).read() == opening


def test_the_name_comes_from_sni_and_the_address_from_connect(tls_lab):
    lab = tls_lab
    lab.dns.records["api.test"] = 3
    first, proxy = lab.origin(503, answer(200, b"first")), lab.proxy(tls_intercept="api.test")
    second = lab.origin(answer(200, b"second"), ip="127.0.0.2", port=first.port)
    bodies = [proxy.tunnel(origin.authority).start_tls(lab.ca_file, "api.test").request().response().body
              for origin in (first, second, first)]
    assert (bodies, lab.dns.asked) == ([b"first", b"second", b"first"], [])
    assert proxy.records(2)[1]["upstream"] == f"api.test:{first.port}"


def test_a_hello_in_pieces_is_put_together(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(tls_intercept="api.test")
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = ssl.create_default_context(cafile=tls_lab.ca_file).wrap_bio(incoming, outgoing, server_hostname="api.test")
    with contextlib.suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    hello, wire = outgoing.read()[5:], proxy.tunnel(origin.authority)
    records = b"".join(b"\x16\x03\x01" + len(part).to_bytes(2, "big") + part for part in (hello[:2], hello[2:]))
    for piece in records[:1], records[1:60], records[60:]:
        wire.send(piece)
        time.sleep(0.02)
    while not tls.version():
        incoming.write(wire.send(outgoing.read()).reader.read1())
        with contextlib.suppress(ssl.SSLWantReadError):
            tls.do_handshake()
    assert tls.getpeercert()["subjectAltName"] == (("DNS", "api.test"),)


@pytest.mark.parametrize("name, alpn", [("pinned.test", None), ("api.test", ["h2"])])
def test_unlisted_hosts_and_h2_only_clients_meet_the_real_certificate(tls_lab, name, alpn):
    origin, proxy = tls_lab.origin(503), tls_lab.proxy(tls_intercept="api.test")
    response = proxy.tunnel(origin.authority).start_tls(tls_lab.identity.certificate, name, alpn).request().response()
    assert (response.status, response["Retryd-Attempts"]) == (503, None)


@pytest.mark.parametrize("name, trusts", [("api.test", False), ("unnamed.test", True)])
@pytest.mark.named
def test_a_bad_upstream_certificate_is_never_retried_and_gets_no_request(tls_lab, name, trusts):
    origin, proxy = tls_lab.origin(), tls_lab.proxy(**({} if trusts else {"tls_trust": ""}))
    response = proxy.tunnel(origin.authority).start_tls(tls_lab.ca_file, name).request().response()
    assert (response.verdict, origin.requests) == ((502, 1, "permanent_error"), [])
    assert "tls_certificate_error" in response["Proxy-Status"]


@pytest.mark.named
def test_a_client_that_rejects_our_certificate_gets_one_line_with_the_cure(tls_lab):
    origin, proxy = tls_lab.origin(), tls_lab.proxy()
    for _ in range(3):
        with pytest.raises(ssl.SSLCertVerificationError):
            proxy.tunnel(origin.authority).start_tls(tls_lab.identity.certificate, "api.test")
    eventually(lambda: proxy.metric("retryd_client_connections") == 0)
    proxy.stop()
    (line,) = [line for line in proxy.log.splitlines() if "api.test" in line]
    assert "rejected" in line and str(tls_lab.ca_file) in line and "tls.intercept" in line


@pytest.mark.parametrize("name", ["api.test", "127.0.0.1", "a" * 60 + ".long.test"])
@pytest.mark.named
def test_leaves_are_cached_and_pass_strict_verification(tls_lab, name):
    origin, proxy = tls_lab.origin(), tls_lab.proxy()
    first, second = (peer_certificate(proxy.tunnel(origin.authority).start_tls(tls_lab.ca_file, name))
                     for _ in range(2))
    leaf = tls_lab.scratch("leaf.pem", first)
    assert first == second
    tls_lab.run("openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-auth_level", 2,
                "-CAfile", tls_lab.ca_file, leaf, check=True)
    assert tls_lab.run("openssl", "x509", "-in", leaf, "-checkend", 800 * 86400).returncode == 1


def test_the_ca_is_made_once_and_its_key_is_private(lab):
    made = json.loads(lab.retryd("ca", "init", "--json").stdout)
    folder = lab.folder / ".local/share/retryd/ca"
    before = (folder / "ca.pem").read_text()
    assert made["created"] and (folder / "ca.key").stat().st_mode & 0o777 == 0o600
    assert lab.retryd("ca", "init").stdout.startswith("Kept")
    assert lab.retryd("ca", "path").stdout == f"{folder}/ca.pem\n"
    assert lab.retryd("ca", "export").stdout == before


def test_the_ca_is_exported_in_each_form_and_never_with_its_key(lab):
    pem = lab.retryd("ca", "export").stdout
    for form in "der", "pkcs12":
        lab.retryd("ca", "export", "--format", form, "-o", form, check=True)
    assert (lab.folder / "der").read_bytes() == ssl.PEM_cert_to_DER_cert(pem)
    unpacked = lab.run("openssl", "pkcs12", "-in", "pkcs12", "-passin", "pass:", "-noenc").stdout
    assert pem in unpacked and "PRIVATE" not in unpacked
    name = lab.run("openssl", "x509", "-noout", "-subject_hash_old", input=pem).stdout.strip() + ".0"
    assert lab.retryd("ca", "export", "--format", "android").stdout == f"./{name}\n"
    assert (lab.folder / name).read_text() == pem


@pytest.mark.parametrize("damage, cause", [("other key", "does not match"), ("no key", "cannot read"),
                                           ("garbage", "no certificate"), ("expired", "has expired")])
def test_a_damaged_ca_is_a_clear_error_and_is_left_alone(lab, damage, cause):
    lab.retryd("ca", "init", "--set", "tls.ca_dir=ca", check=True)
    certificate, key = lab.folder / "ca/ca.pem", lab.folder / "ca/ca.key"
    if damage == "other key":
        key.write_bytes(lab.identity.key.read_bytes())
    elif damage == "no key":
        key.unlink()
    else:
        expired = lab.run("openssl", "x509", "-in", certificate, "-key", key, "-days", 0).stdout
        certificate.write_text(expired if damage == "expired" else "garbage")
    before = certificate.read_text()
    for command in ["--set=tls.intercept=*"], ["check", "--set=tls.intercept=*"], ["ca", "init"]:
        result = lab.retryd(*command, "--set=tls.ca_dir=ca")
        assert result.returncode and cause in result.stderr and "move the folder away" in result.stderr
    assert certificate.read_text() == before


def test_a_client_certificate_goes_only_where_its_route_says(tls_lab):
    lab, shown = tls_lab, []
    origin = lab.origin(lambda r: (shown.append(bool(r.wire.sock.getpeercert())), answer()(r)),
                        tls=lab.identity.server_context(wants_client=True))
    route = f"[route secure]\nmatch = */secure\nclient_cert = {lab.identity.certificate}\n"
    proxy = lab.proxy(f"{route}client_key = {lab.identity.key}")
    for path in "/secure", "/open", "/secure":
        proxy.fetch(origin, path=path)
    assert shown == [True, False, True]
    assert "no unencrypted private key" in lab.retryd("check", "-c", lab.scratch("a.ini", route)).stderr


def test_an_https_request_never_falls_back_to_cleartext(tls_lab):
    standby = tls_lab.origin(tls=None)
    proxy = tls_lab.proxy(f"[route a]\nmatch = *\nfallback = {standby.url}")
    assert (proxy.fetch(tls_lab.origin(reset)).status, standby.connections) == (502, 0)


def test_http2_upstreams_keep_bodies_trailers_and_visible_cuts(tls_lab):
    lab = tls_lab
    command = ["node", ROOT / "tests/e2e/programs/h2_origin.js", lab.identity.certificate, lab.identity.key]
    server = lab.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    lab.callback(server.kill)
    wire = lab.proxy(tls_http2="on").connect(prefix=f"https://127.0.0.1:{int(server.stdout.readline())}")
    body = bytes(range(256)) * 4000
    sized = wire.request("PUT", "/sized", body=body).response()
    assert (sized.verdict, sized.body == body, sized.trailers) == ((200, 2, None), True, [("x-sum", "1")])
    wire.request("PUT", "/chunked", {"Transfer-Encoding": "chunked"}).send(chunk(b"ab"), chunk(b""))
    assert wire.response().body == b"ab"
    assert not wire.request(path="/cut").response().whole


def test_a_new_connection_to_an_upstream_resumes_its_tls_session(tls_lab):
    resumed = []
    origin = tls_lab.origin(sequence(lambda request: resumed.append(request.wire.sock.session_reused),
                                     answer(headers={"Connection": "close"})))
    proxy = tls_lab.proxy(proxy_workers=1)
    assert [proxy.fetch(origin).status for _ in range(3)] == [200] * 3
    assert resumed == [False, True, True]


def test_resuming_sessions_does_not_outlast_the_certificate(lab):
    """The proxy's wall clock is moved on, so the time that it takes to start plays no part."""
    identity, resumed = Identity(lab.folder), []
    identity.expire_in(600)
    origin = lab.origin(sequence(lambda request: resumed.append(request.wire.sock.session_reused),
                                 answer(headers={"Connection": "close"})), tls=identity.server_context())
    clock = ShiftedClock(lab, time.CLOCK_REALTIME)
    proxy = lab.proxy(env=clock.env, tls_trust=identity.certificate, proxy_workers=1)
    assert ([proxy.fetch(origin).status for _ in range(2)], resumed) == ([200, 200], [False, True])
    clock.move(700)
    assert b"certificate has expired" in proxy.fetch(origin).body
