"""What a listener with a base URL rewrites."""
import pytest

from lab.origin import answer


def through(lab, origin, keys="", host="localhost:9"):
    proxy = lab.proxy(f"[listener api]\nlisten = 127.0.0.1:0\nupstream = {origin.url}/v1\n{keys}")
    return proxy.connect(proxy.listener_port("api"), host=host)


@pytest.mark.both_ways
def test_a_listed_name_is_accepted_and_may_be_kept(lab):
    origin = lab.origin(answer(302, headers={"Location": "https://retryd:9/v1/next"}))
    wire = through(lab, origin, "names = retryd, *.svc\nhost = keep", "retryd:9")
    assert (wire.request().response()["Location"], origin.requests[0]["Host"]) == ("http://retryd:9/next", "retryd:9")
    wire.host = "retryd.test"
    assert wire.request().response().status == 403


def test_links_lead_back_through_the_listener(lab):
    origin = lab.origin()
    origin.rescript(answer(headers={
        "Link": f'<{origin.url}/v1/a?p=2,3>; rel=next; title="<{origin.url}/v1> \\"", </other>, <rel>, <cut',
        "Content-Location": "/v1/a"}))
    response = through(lab, origin).request().response()
    assert (response["Content-Location"], response["Link"]) == ("/a", (
        f'<http://localhost:9/a?p=2,3>; rel=next; title="<{origin.url}/v1> \\"", <{origin.url}/other>, <rel>, <cut'))


def test_cookies_are_fitted_only_on_request(lab):
    fitted = {"a=1; Domain=api.test; Path=/v1/me; Secure; SameSite=None; HttpOnly": "a=1; Path=/me; HttpOnly",
              "b=Path=/v1;path = /v1/": "b=Path=/v1; Path=/", "c=3; Path=/v10": "c=3; Path=/v10",
              "__Host-d=4; Path=/; Secure": "__Host-d=4; Path=/; Secure"}
    origin = lab.origin(answer(headers=[("Set-Cookie", cookie) for cookie in fitted]))
    for keys, wanted in ("", fitted), ("cookies = rewrite", fitted.values()):
        assert through(lab, origin, keys).request().response().values("Set-Cookie") == list(wanted)
