"""An HTTP/2 client's upload through a parent, where the tunnel is opened first and the stream then reads the body."""
import os

from lab.parents import connects
from lab.wire import eventually


def test_a_body_that_is_on_disk_before_the_tunnel_opens_is_sent(tls_lab):
    def connects_late(request):
        eventually(lambda: proxy.metric("retryd_spool_bytes") > 0)
        connects(request)
    origin, parent = tls_lab.origin(http2={}, name="api.test"), tls_lab.origin(connects_late, tls=None)
    # A fault for the host keeps the greeting from the server, so the request is the first to dial.
    fault = "[rig]\nenabled = on\n[fault other]\nmatch = api.test/other\naction = reset"
    proxy, body = tls_lab.proxy(fault, parent_url=parent.url), os.urandom(400_000)
    assert proxy.http2(origin).request("PUT", body=body).response().verdict == (200, 1, None)
    assert origin.requests[0].body == body
