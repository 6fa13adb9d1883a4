"""TLS to upstreams."""
import os
import shutil
import socket
import ssl

import pytest

from lab.identity import Identity
from lab.origin import answer, close, raw, reset, sequence
from lab.preload import preload


def fetch(proxy, origin, *arguments, **options):
    return proxy.connect(prefix=origin.url).request(*arguments, **options).response()


@pytest.mark.parametrize("common_name, names, host, status", [
    ("x", "DNS:*.api.test", "a.api.test", 200), ("x", "DNS:*.api.test", "a.b.api.test", 502),
    ("x", "DNS:*.api.test", "api.test", 502), ("x", "DNS:*.test", "api.test", 502),
    ("x", "DNS:127.0.0.1", "127.0.0.1", 502), ("x", "IP:127.0.0.2", "127.0.0.1", 502),
    ("api.test", None, "api.test", 200), ("127.0.0.1", None, "127.0.0.1", 200),
    ("api.test", "IP:127.0.0.1", "api.test", 502), ("api.test", "DNS:two.test", "api.test", 502)])
def test_the_certificate_must_name_the_host(lab, common_name, names, host, status):
    identity = Identity(lab.folder, common_name, names)
    origin = lab.origin(tls=identity.server_context(), name=host)
    proxy = lab.proxy(tls_trust=identity.certificate)
    assert (fetch(proxy, origin).verdict[:2], len(origin.requests)) == ((status, 1), status == 200)


def test_a_damaged_certificate_does_not_hide_those_after_it(lab, identity):
    bundle = lab.scratch("bundle.pem")
    damaged = "-----BEGIN CERTIFICATE-----\nMII?!\n-----END CERTIFICATE-----\n"
    bundle.write_text(damaged + identity.certificate.read_text())
    assert fetch(lab.proxy(tls_trust=bundle), lab.origin(tls=identity.server_context())).status == 200


def test_an_untrusted_certificate_names_the_cure(lab, identity):
    response = fetch(lab.proxy(), lab.origin(tls=identity.server_context()))
    assert response.verdict == (502, 1, "permanent_error") and b"tls.trust" in response.body


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_sessions_are_resumed_for_their_own_name_only(tls_lab, version):
    context, seen, names = tls_lab.identity.server_context(), [], []
    context.maximum_version, context.sni_callback = version, lambda _, name, __: names.append(name)
    origin = tls_lab.origin(sequence(lambda request: seen.append(request.wire.sock.session_reused),
                                     answer(headers={"Connection": "close"})), tls=context)
    wire = tls_lab.proxy().connect()
    hosts = ["api.test", "two.test", "127.0.0.1"] * 2
    for host in [*hosts, "unnamed.test"]:
        response = wire.request(path=f"https://{host}:{origin.port}/").response()
    assert (seen, response.status) == ([False] * 3 + [True] * 3, 502)
    assert names[:3] == ["api.test", "two.test", None]


def test_sessions_are_kept_for_many_hosts(lab):
    identity, seen = Identity(lab.folder, "x", "DNS:*.api.test"), []
    origin = lab.origin(sequence(lambda request: seen.append(request.wire.sock.session_reused),
                                 answer(headers={"Connection": "close"})), tls=identity.server_context())
    wire = lab.proxy(tls_trust=identity.certificate).connect()
    for number in [*range(50)] * 2:
        wire.request(path=f"https://h{number}.api.test:{origin.port}/").response()
    assert seen == [False] * 50 + [True] * 50


def test_a_connection_serves_only_the_name_and_the_scheme_that_it_was_opened_for(tls_lab):
    origin, wire = tls_lab.origin(), tls_lab.proxy(retry_max_retries=0).connect()
    urls = [f"{start}:{origin.port}/" for start in ("https://api.test", "https://unnamed.test", "http://api.test")]
    assert [wire.request(path=url).response().status for url in urls] == [200, 502, 502]


def drop(request):
    socket.socket.shutdown(request.wire.sock, socket.SHUT_RDWR)


def drop_within_a_record(request):
    socket.socket.send(request.wire.sock, b"\x17\x03\x03\x00\x40half")
    drop(request)


@pytest.mark.parametrize("ending, strict_client, lax_client", [(close, True, True), (drop, False, True),
                                                               (drop_within_a_record, False, False)])
def test_a_body_that_ends_with_the_connection_ends_as_it_would_directly(tls_lab, ending, strict_client, lax_client):
    origin = tls_lab.origin(sequence(raw("HTTP/1.1 200 OK\r\n\r\nsome"), ending))
    proxy = tls_lab.proxy()
    assert (proxy.fetch(origin).whole, fetch(proxy, origin).whole) == (strict_client, lax_client)


def test_an_answer_that_was_set_aside_keeps_its_abrupt_end(tls_lab):
    origin = tls_lab.origin(sequence(raw("HTTP/1.1 503 No\r\n\r\nsome"), drop), reset)
    response = tls_lab.proxy(retry_max_retries=1).fetch(origin)
    assert (response.status, response.body, response.whole) == (503, b"some", False)


def test_a_client_certificate_on_a_slow_disk_holds_up_nobody_else(tls_lab):
    pem = tls_lab.identity.certificate.read_bytes()
    path, origin, other = tls_lab.scratch("slow.pem", pem), tls_lab.origin(), tls_lab.origin(tls=None)
    route = f"[route r]\nmatch = {origin.authority}\nclient_cert = {path}\nclient_key = {tls_lab.identity.key}"
    proxy = tls_lab.proxy(route, proxy_workers=1)
    path.unlink()
    os.mkfifo(path)
    waiting = proxy.connect(prefix=origin.url).request()
    with path.open("wb") as disk:  # opens once retryd reads
        assert proxy.fetch(other).status == 200
        disk.write(pem)
    assert waiting.response().status == 200


def test_an_early_answer_to_a_large_upload_always_arrives(tls_lab):
    origin = tls_lab.origin(sequence(answer(401, b"who?", {"Connection": "close"}), drop), reads_body=False)
    proxy = tls_lab.proxy()
    assert {fetch(proxy, origin, "POST", body=bytes(4 << 20)).body for _ in range(40)} == {b"who?"}


def hashed_folder(lab):
    folder = lab.scratch("certs")
    folder.mkdir()
    shutil.copy(lab.identity.certificate, folder)
    lab.run("openssl", "rehash", folder, check=True)
    return folder


@pytest.mark.parametrize("place", ["BUILT_IN_FILE", "BUILT_IN_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_where_libcurl_names_no_ca_file_openssls_defaults_are_trusted(lab, place):
    env = {**preload(lab, "no_ca_file"),
           place: str(lab.identity.certificate if place.endswith("FILE") else hashed_folder(lab))}
    known, other = lab.origin(tls=lab.identity.server_context()), Identity(lab.folder, "other")
    stranger, proxy = lab.origin(tls=other.server_context()), lab.proxy(env=env)
    assert (fetch(proxy, known).status, fetch(proxy, stranger).status) == (200, 502)
    proxy = lab.proxy(env=env, tls_trust=other.certificate)
    assert (fetch(proxy, known).status, fetch(proxy, stranger).status) == (200, 200)
    result = lab.retryd("run", "--intercept", "--", "sh", "-c", f'curl -s {known.url}; cat "$SSL_CERT_FILE"', env=env)
    assert result.stdout.startswith("ok") and lab.identity.certificate.read_text() in result.stdout


def test_the_bundle_that_run_gives_its_command_does_not_become_its_own(lab):
    env = preload(lab, "no_ca_file")
    lab.proxy(tls_intercept="*", tls_ca_dir=lab.ca_file.parent).stop()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    lab.run("openssl", "req", "-x509", "-key", lab.identity.key, "-subj", "/CN=127.0.0.1", "-CA", lab.ca_file,
            "-CAkey", lab.ca_file.with_suffix(".key"), "-out", "leaf.pem", check=True)
    context.load_cert_chain(lab.folder / "leaf.pem", lab.identity.key)
    result = lab.retryd("run", "--intercept", f"--set=tls.ca_dir={lab.ca_file.parent}", "--",
                        "curl", "-s", lab.origin(tls=context).url, env=env)
    assert "retryd does not trust it" in result.stderr
