"""Real programs that speak HTTP/2, through a default retryd."""
import base64
import hashlib
import os

import pytest

from lab.browser import Browser
from lab.origin import answer, download, raw, sequence, silence
from lab.services import OKHTTP, first_try_fails


def protocols(proxy, count):
    return {record["protocol"] for record in proxy.records(count)}


def test_curl_uploads_and_resumes(tls_lab):
    lab, data = tls_lab, os.urandom(2 << 20)
    source, sink = lab.origin(download(data, cut_after=1 << 20), http2={}), lab.origin(503, 200)
    proxy = lab.stock_proxy(tls_http2="on")
    curl = ["curl", "-fsS", "-x", proxy.url, "--cacert", lab.ca_file]
    lab.run(*curl, "-o", "copy", source.url, check=True)
    lab.run(*curl, "-T", "copy", sink.url, check=True)
    assert (sink.requests[1].body == data, protocols(proxy, 2)) == (True, {"HTTP/2"})


def test_nghttp_and_h2load_at_a_base_url(tls_lab):
    origin = tls_lab.origin(503, answer(200, b"fine"))
    proxy = tls_lab.stock_proxy(f"[listener api]\nlisten = 127.0.0.1:0\nupstream = {origin.url}")
    url = f"http://127.0.0.1:{proxy.listener_port('api')}/"
    assert tls_lab.run("nghttp", "--continuation", "--padding=200", url).stdout == "fine"
    assert "400 succeeded, 0 failed" in tls_lab.run("h2load", "-n400", "-c2", "-m8", url).stdout


@pytest.mark.long
def test_okhttp_uses_one_connection(tls_lab, java_classes):
    origin, log = tls_lab.origin(first_try_fails(answer(200, b"fine")), name="api.test"), tls_lab.scratch("log")
    result = tls_lab.retryd("run", "--intercept", f"--set=log.access={log}", "--set=log.format=json",
                            "--set=tls.http2=on", f"--set=dns.servers={tls_lab.dns.address}", "--", *OKHTTP, "Fetch",
                            *(f"{origin.url}/{number}" for number in range(3)),
                            env={"SSL_CERT_FILE": str(tls_lab.identity.certificate), **java_classes})
    assert (result.stdout, log.read_text().count('"HTTP/2"'), log.read_text().count("CONNECT")) == ("200 4\n" * 3, 3, 1)


def test_chromium_loads_a_page_and_opens_a_websocket(tls_lab):
    page = b"""<p></p><script>
        Promise.all([...Array(12).keys()].map(n => fetch(n).then(r => r.status))).then(all => {
            new WebSocket(`wss://${location.host}/ws`).onmessage = e => document.body.textContent = all + e.data })
        </script>"""

    def serve(request):
        if not request["Upgrade"]:
            return answer(200, page, {"Content-Type": "text/html"})(request)
        proof = hashlib.sha1(f"{request['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
        sequence(raw("HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: ",
                     base64.b64encode(proof), b"\r\n\r\n\x81\x02hi"), silence)(request)
    origin, proxy = tls_lab.origin(503, serve, name="api.test", http2={}), tls_lab.stock_proxy(tls_intercept="api.test")
    browser = Browser.through(tls_lab, proxy)
    browser.driver.get(origin.url)
    browser.find("body", ",".join(["200"] * 12) + "hi")
    assert {(record["status"], record["protocol"]) for record in proxy.records(14)} - {(101, "HTTP/1.1")} == {
        (200, "HTTP/2")}
