"""A job under `retryd run` that meets an outage, and what it is told."""
import sys
import threading

import pytest

from lab.origin import after, answer, close, download, sequence, silence

CROWD = """import concurrent.futures, sys, urllib.request
def fetch(number):
    try:
        return urllib.request.urlopen(f"{sys.argv[1]}/lib-{number}.tgz").status
    except urllib.error.HTTPError as error:
        return error.code
print(*set(concurrent.futures.ThreadPoolExecutor(int(sys.argv[2])).map(fetch, range(40))))
"""


def run(lab, *command, options=()):
    return lab.retryd("run", "--intercept", *options, "--", *command,
                      env=dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE"], str(lab.identity.certificate)))


def test_a_crowd_waits_behind_a_few_probes_and_is_told_once(tls_lab):
    origin = tls_lab.origin(lambda request: answer(503 if request.time < origin.requests[0].time + 5 else 200)(request))
    result = run(tls_lab, sys.executable, "-c", CROWD, origin.url, 40)
    assert result.stdout == "200\n", result.stderr
    assert len(origin.requests) <= 40 + 10 + 40 + 5 * 4 + 10
    assert result.stderr.count(f"retryd: {origin.authority} is failing (503); waiting for it for up to") == 1


def test_a_job_pays_for_a_lasting_outage_once(tls_lab):
    origin = tls_lab.origin(503)
    result = run(tls_lab, sys.executable, "-c", CROWD, origin.url, 1, options=["--set", "retry.window=1s"])
    paths = [request.target for request in origin.requests]
    assert (result.stdout, "0 rescued by a retry, 40 failed" in result.stderr) == ("503\n", True), result.stderr
    assert paths.count("/lib-0.tgz") > 1 and len(set(paths)) == 40 and len(paths) < 55
    assert "raise retry.window" in result.stderr


def test_another_requests_failure_does_not_spend_the_window_of_a_body_that_flows(tls_lab):
    body = bytes(400_000)
    origin = tls_lab.origin(download(body, cut_after=200_000, then=sequence(after(2.5), close)), 503, download(body))
    script = f"curl -sSo a {origin.url}/a.tgz & until test -s a; do sleep .05; done; curl -sdx {origin.url}; wait $!"
    result = run(tls_lab, "sh", "-c", script, options=["--set", "retry.window=1s"])
    assert result.returncode == 0, result.stderr


@pytest.mark.long
def test_a_tunnel_to_a_server_of_downloads_is_as_patient_as_they_are(tls_lab):
    def go_down(_):
        origin.stop()
        threading.Timer(14, tls_lab.origin(port=origin.port, down=True).start).start()
    origin = tls_lab.origin(sequence(go_down, 200))
    result = run(tls_lab, "sh", "-c", f"curl -sS {origin.url}/a.tgz && curl -sS {origin.url}/b.tgz")
    assert result.stdout == "okok", result.stderr


def test_a_retry_that_ends_in_an_error_is_no_rescue(tls_lab):
    origin = tls_lab.origin(503, 404, 503, 200)
    assert "2 requests, 1 rescued" in run(tls_lab, "curl", "-s", origin.url, origin.url).stderr


def test_the_summary_lists_what_the_app_left_and_what_was_awaited(tls_lab):
    mute, stalled = tls_lab.origin(silence), tls_lab.origin(download(bytes(400_000), cut_after=200_000, then=silence))
    said = run(tls_lab, "curl", "-sZm2", "-oa", mute.url + "/a.whl", "-ob", stalled.url + "/b.whl").stderr
    assert "2 gave up waiting" in said
    assert "/a.whl: the app left while retryd waited for an answer" in said
    assert "/b.whl: 200: the app left while retryd waited for the rest of the body" in said
