"""Other ways in and out: listeners, parent proxies and aliases."""
import base64

import pytest

from lab.origin import answer, raw
from lab.parents import connects, socks5


def base_url_listener(lab, origin):
    proxy = lab.proxy(f"[listener api]\nlisten = 127.0.0.1:0\nupstream = {origin.url}/v1/\n"
                      "[route users]\nmatch = */v1/users")
    port = proxy.listener_port("api")
    return proxy, proxy.connect(port, host=f"localhost:{port}")


def test_a_base_url_leads_a_plain_client_to_an_https_api(tls_lab):
    origin = tls_lab.origin(503, 200, name="api.test")
    proxy, wire = base_url_listener(tls_lab, origin)
    assert wire.request(path="/users?id=1").response().verdict == (200, 2, None)
    assert (origin.requests[1].target, origin.requests[1]["Host"]) == ("/v1/users?id=1", origin.authority)
    assert proxy.records()[0]["route"] == "users"


def test_redirects_lead_back_through_the_listener_or_else_to_the_real_place(lab):
    origin = lab.origin(lambda request: answer(302, b"", {"Location": request["X-To"]})(request))
    _, wire = base_url_listener(lab, origin)
    here = f"http://{wire.host}"
    for given, wanted in [
            (f"{origin.url}/v1/a?b", f"{here}/a?b"), (f"{origin.url}/v1", f"{here}/"), ("/v1/a", "/a"),
            (f"//{origin.authority}/v1?q", f"{here}/?q"), ("/v1//x.test", f"{here}//x.test"),
            ("/v10", f"{origin.url}/v10"), ("next", "next"), ("https://x.test/v1/a", "https://x.test/v1/a")]:
        assert wire.request(headers={"X-To": given}).response()["Location"] == wanted


def test_a_listener_refuses_a_foreign_host_and_is_still_a_proxy(lab):
    origin, other = lab.origin(), lab.origin(201)
    proxy, wire = base_url_listener(lab, origin)
    wire.host = "rebound.test"
    assert (wire.request().response().status, origin.requests) == (403, [])
    assert wire.request(path=other.url).response().status == 201
    assert proxy.connect(prefix=f"http://127.0.0.1:{proxy.listener_port('api')}").request().response().status == 403


def test_an_http_parent_gets_the_target_whole_with_its_credentials(lab):
    parent = lab.origin(503, 200)
    proxy = lab.proxy(parent_url=f"http://me:p%40ss@{parent.authority}", log_level="debug")
    wire = proxy.connect(prefix="http://far.test")
    assert wire.request(path="/a/../b", headers={"Proxy-Authorization": "ours"}).response().verdict == (200, 2, None)
    assert [request.target for request in parent.requests] == ["http://far.test/a/../b"] * 2
    assert parent.requests[0].values("Proxy-Authorization") == ["Basic " + base64.b64encode(b"me:p@ss").decode()]
    assert lab.dns.asked == [] and "p%40ss" not in proxy.log


@pytest.mark.parametrize("kind", ["http", "https", "socks5h"])
def test_tunnels_requests_and_upgrades_all_go_through_the_parent(tls_lab, kind):
    lab, asked = tls_lab, []
    parent = lab.origin(connects, talk=socks5(asked) if kind == "socks5h" else None,
                        **({} if kind == "https" else {"tls": None}))
    proxy = lab.proxy(parent_url=f"{kind}://me:pw@localhost:{parent.port}")
    greeter = lab.origin(name="api.test", tls=None, talk=lambda wire: wire.send("hi ").send(wire.read(2)))
    wire = proxy.tunnel(greeter.authority)
    assert (wire.read(3), wire.send("yo").read(2)) == (b"hi ", b"yo")

    origin = lab.origin(429, 200, raw("HTTP/1.1 101 Go\r\nUpgrade: x\r\n\r\n!"), name="api.test")
    wire = proxy.towards(origin)
    response = wire.request().response()
    assert (response.verdict, response["X-Parent"], origin.requests[0]["Proxy-Authorization"]) == (
        (200, 2, None), None, None)
    assert (wire.request(headers={"Connection": "upgrade", "Upgrade": "x"}).response().status, wire.read(1)) == (
        101, b"!")
    assert (parent.connections, lab.dns.asked) == (2, [])
    assert set(asked) == ({(b"me", b"pw", b"api.test")} if kind == "socks5h" else set())


@pytest.mark.parametrize("status, verdict", [
    (407, (502, 1, "permanent_error")), (403, (502, 1, "permanent_error")), (503, (502, 1, "exhausted"))])
def test_a_parents_refusal_is_explained(lab, status, verdict):
    proxy = lab.proxy(parent_url=lab.origin(status).url, retry_max_retries=0)
    response = proxy.connect().send("CONNECT far.test:443 HTTP/1.1\r\n\r\n").response()
    assert response.verdict == verdict and "Parent Proxy" in response.start
    assert proxy.connect(prefix="http://far.test").request().response().status == (502 if status == 407 else status)


def test_a_parent_that_cannot_connect_yet_is_asked_again(lab):
    proxy = lab.proxy(parent_url=lab.origin(503, 503, connects).url)
    assert proxy.tunnel(lab.origin().authority).request().response().status == 200


def test_a_dead_parent_is_named(lab):
    proxy = lab.proxy(parent_url=lab.origin(down=True).url, retry_max_retries=0)
    assert b"parent.url" in proxy.connect(prefix="http://far.test").request().response().body


def test_bypassed_and_aliased_hosts_are_dialled_directly(lab):
    parent, origin = lab.origin(), lab.origin()
    proxy = lab.proxy(parent_url=parent.url, parent_bypass="*.near.test", proxy_workers=1,
                      dns_hosts="API.test=127.0.0.1, 127.0.0.9=127.0.0.1")
    for host in "a.near.test", "api.test", "127.0.0.9":
        proxy.connect(prefix=f"http://{host}:{origin.port}", host=host).request().response()
        proxy.tunnel(f"{host}:{origin.port}").request().response()
    assert [request["Host"].split(":")[0] for request in origin.requests[::2]] == [
        "a.near.test", "api.test", "127.0.0.9"]
    assert (len(origin.requests), parent.connections, lab.dns.asked) == (6, 0, ["a.near.test"])


def test_the_parents_password_is_in_no_dump_or_message(lab):
    dump = lab.retryd("check", "--dump", "--set", "parent.url=http://me:s3cret@p.test:3128").stdout
    assert "url = http://me:REDACTED@p.test:3128" in dump
    assert "placeholder" in lab.retryd("check", "-c", lab.scratch("a.ini", dump)).stderr
    result = lab.retryd("check", "--set", "parent.url=socks4://me:s3cret@p.test")
    assert result.returncode == 2 and "s3cret" not in result.stderr
