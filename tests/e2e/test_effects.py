"""What protocols and vendors say of a second copy: appends, preconditions, nonces and harmless POSTs."""
import json

import pytest

from lab.origin import answer, reset
from lab.wire import chunk

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
LFS = {"Content-Type": "application/vnd.git-lfs+json; charset=utf-8"}
UPLOAD_PACK = {"Content-Type": "application/x-git-upload-pack-request"}
HARMLESS = [
    ("/a/b.git/git-upload-pack", UPLOAD_PACK, b"0000"),
    ("/git-upload-pack", {**UPLOAD_PACK, "Content-Encoding": "gzip"}, b"\x1f\x8b"),
    ("/b.git/info/lfs/objects/batch", LFS, b'{"operation": "download", "objects": []}'),
    ("/b.git/info/lfs/objects/batch", LFS, b'{"operation": "upload", "objects": []}'),
    ("/-/npm/v1/security/advisories/bulk", {}, b"{}"),
    ("/mirror/npm/-/npm/v1/security/audits/quick", {}, b"{}"),
    ("/v2/team/app/blobs/uploads/?mount=sha256:00&from=base", {}, b""),
]


def copies(lab, proxy, failure, method, path, headers=None, body=None):
    origin = lab.origin(failure, 200)
    proxy.fetch(origin, method, path, headers, body)
    return len(origin.requests)


@pytest.mark.both_ways
def test_a_put_that_appends_is_a_write_like_a_post(lab):
    proxy, path = lab.stock_proxy(), "/c/log?timeout=5&comp=AppendBlock"
    assert [copies(lab, proxy, failure, "PUT", path, body=b"line") for failure in (reset, 503)] == [1, 1]
    assert copies(lab, proxy, reset, "PUT", path, {"Idempotency-Key": "k"}, b"line") == 2
    assert copies(lab, proxy, reset, "PUT", "/c/log?comp=block", body=b"line") == 2
    assert copies(lab, proxy, reset, "PUT", "/c/log?comp=snapshot") == 1
    assert copies(lab, proxy, reset, "PUT", "/c/log?%63omp=append%62lock", body=b"line") == 1


def test_the_advice_for_a_put_that_appends_works(lab):
    proxy, path = lab.stock_proxy(), "/c/log?comp=appendblock"
    assert copies(lab, proxy, 503, "PUT", path, body=b"line") == 1
    assert "add POST to retry.methods" in proxy.records()[0]["advice"]
    proxy = lab.stock_proxy("[route log]\nmatch = */c/log*\nretry.methods = POST")
    assert copies(lab, proxy, 503, "PUT", path, body=b"line") == 2


@pytest.mark.parametrize("path, headers", [
    ("/", {"If-Match": '"1"'}), ("/", {"X-Goog-If-Generation-Match": "0"}), ("/", {"x-ms-blob-condition-maxsize": "9"}),
    ("/o?name=a&ifGenerationMatch=0", {}), ("/o?ifMetagenerationNotMatch=3", {}), ("/", {"Overwrite": "F"}),
    ("/o?ifSourceGenerationMatch=3", {}), ("/o?x-goog-if-generation-match=0", {}), ("/c/b?comp=lease", {}),
    ("/index/_create/1?refresh=true", {}), ("/index/_doc/1?version=2&version_type=external", {}),
    ("/index/_doc/1?version=2&version_type=external_gt", {}),
    ("/index/_doc/1?if%5Fseq%5Fno=3", {}), ("/", {"If-Schedule-Tag-Match": '"1"'})])
def test_a_conditional_write_is_not_repeated_once_its_answer_is_lost(lab, path, headers):
    proxy = lab.stock_proxy(retry_statuses="500-524")
    for failure in reset, 500, 502, 520, 524, 503, 522:
        assert copies(lab, proxy, failure, "PUT", path, headers, b"x") == (2 if failure in (503, 522) else 1)
    assert copies(lab, proxy, reset, "GET", path, headers) == 2


def test_a_nonce_is_sent_once_wherever_it_stands(tls_lab):
    proxy = tls_lab.stock_proxy()
    for path, headers, body, wanted in [
            ("/", {"Authorization": "EG1-HMAC-SHA256 client_token=a;nonce=n;signature=s"}, None, 1),
            ("/", {"Signature-Input": 'sig=("@path");created=1;nonce="n"'}, None, 1),
            ("/", {"x-acs-signature-nonce": "n"}, None, 1),
            ("/?Action=Get&SignatureNonce=n", {}, None, 1),
            ("/?nonceStr=n", {}, None, 1),
            ("/", {"X-Nonce-Str": "n"}, None, 1),
            ("/", FORM, b"nonce%5Fstr=n", 1),
            ("/", FORM, b"a=" + b"1" * 250_000 + b"&oauth_nonce=n", 1),
            ("/", {"Signature-Input": 'sig=("@path");created=1'}, None, 2),
            ("/?annonce=1&nonce=", {"X-WP-Nonce": "n"}, None, 2),
            ("/", FORM, b"text=oauth_nonce=n", 2),
            ("/", {"Content-Type": "text/plain"}, b"oauth_nonce=n", 2)]:
        assert copies(tls_lab, proxy, 503, "PUT", path, headers, body) == wanted, (path, headers)


def test_a_form_streams_and_its_nonce_is_seen_between_pieces(lab):
    def answers_at_the_end(request):
        request.wire.send("HTTP/1.1 100 Continue\r\n\r\n").body(request)
        answer(503)(request)
    origin = lab.origin(answers_at_the_end, reads_body=False)
    wire = lab.stock_proxy().towards(origin).request("PUT", "/", {**FORM, "Transfer-Encoding": "chunked"})
    assert wire.send(chunk(b"oauth_no")).head().status == 100
    assert wire.send(chunk(b"nce=n"), chunk(b"")).response().verdict == (503, 1, "unsafe_method")


def test_posts_that_their_protocol_makes_harmless_are_repeated_unless_told(tls_lab):
    for setting, wanted in (None, 2), ("graphql", 2), ("none", 1):
        proxy = tls_lab.stock_proxy(retry_safe_posts=setting)
        assert [copies(tls_lab, proxy, reset, "POST", *post) for post in HARMLESS] == [wanted] * len(HARMLESS)


def test_a_post_that_only_resembles_one_is_a_write(lab):
    proxy = lab.stock_proxy()
    for post in [("/b.git/git-receive-pack", {"Content-Type": "application/x-git-receive-pack-request"}, b"0000"),
                 ("/b.git/git-upload-pack", {"Content-Type": "application/json"}, b"{}"),
                 ("/pay", UPLOAD_PACK, b"0000"), ("/pay?next=/git-upload-pack", UPLOAD_PACK, b"0000"),
                 ("/objects/batch", {"Content-Type": "application/json"}, b'{"operation": "download"}'),
                 ("/-/npm/v1/security/audits/new", {}, b"{}"), ("/v2/app/blobs/uploads/?digest=a", {}, b"blob")]:
        assert copies(lab, proxy, reset, "POST", *post) == 1, post


def test_the_audit_goes_by_the_same_tables(lab):
    def findings(method, *request):
        origin = lab.origin(reset, 200)
        proxy.api("reset", "POST", {"retries": False})
        assert [proxy.fetch(origin, method, *request).status for _ in range(2)] == [502, 200]
        return "unsafe_retry" in json.dumps(proxy.api("audit")["findings"])
    proxy = lab.stock_proxy(rig_enabled="on")
    assert not any(findings("POST", *post) for post in HARMLESS)
    assert findings("PUT", "/log?comp=appendblock", {}, b"line") and findings("POST", "/pay", {}, b"x" * 9000)


@pytest.mark.parametrize("via", ["auto", "on"])
def test_services_may_share_the_proxy_but_a_loop_ends_at_its_tenth_pass(lab, via):
    def passing_on(to, change=lambda status: status):
        return lambda request: answer(change(proxy.fetch(to(), headers=request.headers[1:]).status))(request)
    proxy, last = lab.stock_proxy(proxy_via=via), lab.origin(503, 200)
    assert proxy.fetch(lab.origin(passing_on(lambda: last))).status == 200
    ring = lab.origin(passing_on(lambda: ring))
    assert (proxy.fetch(ring).status, len(ring.requests)) == (508, 9)


@pytest.mark.parametrize("via", ["auto", "on"])
@pytest.mark.parametrize("order", [iter, reversed])
def test_a_loop_ends_though_the_service_keeps_one_line_of_each_header(lab, via, order):
    def pass_on(request):
        answer(proxy.fetch(ring, headers=dict(order(request.headers[1:]))).status)(request)
    proxy, ring = lab.stock_proxy(proxy_via=via), lab.origin(*[pass_on] * 12, 200)
    assert (proxy.fetch(ring).status, len(ring.requests)) == (508, 9)


def test_from_its_third_pass_a_request_gets_one_attempt_and_no_copy(lab):
    origin, standby = lab.origin(200, 503), lab.origin()
    proxy = lab.stock_proxy(f"[route all]\nmatch = *\nfallback = {standby.url}\nretry.hedge_after = 1ms")
    proxy.fetch(origin, "PUT")
    mark = origin.requests[0]["CDN-Loop"]
    assert proxy.fetch(origin, headers={"CDN-Loop": f"{mark}, other, {mark}"}).verdict == (503, 1, "exhausted")
    assert (len(origin.requests), standby.requests) == (2, [])
