"""`retryd explore`, on the manual's example and on commands that misbehave."""
import json
import shlex
import sys
import xml.etree.ElementTree as ElementTree

import pytest

from lab.proxy import BINARY, ROOT
from lab.services import OKHTTP

EXAMPLE = ROOT / "docs/example"


def explore(lab, *flags, command, status=1, **env):
    result = lab.retryd("explore", "--json", *flags, "--", *command, env={"TMPDIR": str(lab.folder), **env})
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)["runs"] if result.stdout else result.stderr


def findings(runs):
    return {(run["endpoint"], run["fault"], run["passed"], run["duplicate_writes"])
            for run in runs if run["duplicate_writes"] or not run["passed"]}


def test_under_nohup_a_hang_up_does_not_end_it(lab):
    command = f"kill -HUP $PPID; curl -sf --retry 3 --retry-all-errors --retry-delay 0 {lab.origin().url}"
    result = lab.run("nohup", BINARY, "explore", "--fault", "status 503", "--", "sh", "-c", command,
                     env={"TMPDIR": str(lab.folder)})
    assert result.returncode == 0, result.stderr


def test_each_planted_mistake_is_found_and_can_be_reproduced(lab):
    origin = lab.origin()
    runs = explore(lab, "--junit", "out.xml", command=[sys.executable, EXAMPLE / "shop.py", origin.url])
    assert (len(runs), findings(runs)) == (12, {
        *(("GET /catalog", fault, False, 0) for fault in ("status 503", "reset", "lose-response")),
        *(("GET /items/{id}", fault, False, 0) for fault in ("reset", "lose-response")),
        ("POST /orders", "lose-response", True, 1)})
    suite = next(ElementTree.parse(lab.folder / "out.xml").getroot().iter("testsuite"))
    assert (suite.get("tests"), suite.get("failures")) == ("12", "8")
    assert "HTTP Error 503" in lab.run("sh", "-c", runs[0]["reproduce"]).stderr
    origin.requests.clear()
    assert lab.run("sh", "-c", runs[-1]["reproduce"]).returncode == 0
    assert [request.method for request in origin.requests].count("POST") == 2


def test_nothing_is_found_in_the_mended_twin(lab):
    runs = explore(lab, "-c", EXAMPLE / "shop.ini", status=0,
                   command=[sys.executable, EXAMPLE / "shop_mended.py", "http://shop.test"])
    assert [run["struck"] for run in runs] == [True] * 12


def test_the_manual_shows_the_grid_that_is_printed(lab):
    result = lab.retryd("explore", "-c", EXAMPLE / "shop.ini", "--", sys.executable, EXAMPLE / "shop.py",
                        "http://shop.test", env={"TMPDIR": str(lab.folder)})
    assert result.stdout.split("\n\n")[0] in (ROOT / "docs/explore.md").read_text()
    assert "writes really happen" in result.stderr and "[12/12]" in result.stderr and "Traceback" not in result.stdout


def test_https_is_explored_and_filters_narrow_it(tls_lab):
    origin = tls_lab.origin()
    runs = explore(tls_lab, "--intercept", f"--set=tls.trust={tls_lab.identity.certificate}", "--skip", "*/b",
                   "--fault", "status 500",
                   command=["curl", "-sf", "--fail-early", origin.url + "/a", origin.url + "/b"])
    assert findings(runs) == {("GET /a", "status 500", False, 0)} and len(runs) == 1


@pytest.mark.long
def test_okhttp_with_a_key_survives(lab, java_classes):
    runs = explore(lab, "--fault", "status 503", status=0, **java_classes,
                   command=[*OKHTTP, "-Dhttp.nonProxyHosts=", "CarefulPost", lab.origin().url])
    assert [run["struck"] for run in runs] == [True]


def test_a_running_daemon_is_driven_and_left_as_it_was(lab):
    origin, proxy = lab.origin(503, 200), lab.proxy(rig_enabled="on")
    proxy.api("faults", "POST", {"name": "stub", "match": "stub.test", "action": "status 200"}, 201)
    runs = explore(lab, "--admin", f"127.0.0.1:{proxy.admin_port}", "--max-runs", "2",
                   command=["curl", "-sfx", proxy.url, "http://stub.test/a"])
    assert findings(runs) == {("GET /a", "status 503", False, 0), ("GET /a", "reset", False, 0)}
    assert [fault["name"] for fault in proxy.api("faults")] == ["stub"]
    assert proxy.fetch(origin).verdict[:2] == (200, 2)


def test_a_recording_is_explored_with_no_server(lab):
    origin, proxy = lab.origin(), lab.proxy(rig_enabled="on", rig_record="on")
    proxy.fetch(origin, "POST", "/orders", body=b"x")
    proxy.records()
    har = lab.scratch("shop.har", proxy.command("har").stdout)
    origin.stop()
    runs = explore(lab, f"--set=rig.replay={har}",
                   command=["curl", "-sf", "--retry", "1", "--retry-all-errors", "-dx", origin.url + "/orders"])
    assert findings(runs) == {("POST /orders", "lose-response", True, 1)}


def test_a_failure_that_does_not_come_again_is_not_blamed_on_the_fault(lab):
    script = f"curl -s {lab.origin().url}; echo >> count; test $(wc -l < count) != 3"
    [run] = explore(lab, "--fault", "reset", command=["sh", "-c", script], status=0)
    assert (run["passed"], run["flaky"]) == (True, True)


def test_a_run_that_hangs_is_ended(lab):
    script = f"curl -sf {lab.origin().url} || sleep 60"
    [run] = explore(lab, "--fault", "reset", "--timeout", "3s", command=["sh", "-c", script])
    assert run["timed_out"]


@pytest.mark.parametrize("flags, command, message", [
    ([], "sh -c 'echo broken; exit 3'", "broken\nretryd: the command fails with no fault"),
    ([], "true", "sent no request"), (["--fault", "explode"], "true", "--fault: "),
    ([], f"{BINARY}-missing", "No such file")])
def test_it_says_why_it_cannot_begin(lab, flags, command, message):
    assert message in explore(lab, *flags, command=shlex.split(command), status=2)


def test_each_graphql_operation_is_struck_by_itself(lab):
    url = lab.origin().url
    script = (f"""curl -sd '{{"query": "query A {{a}}"}}' {url}; curl -s {url}?operationName=B; """
              f"""curl -sfd '{{"query": "mutation {{c}}"}}' {url}""")
    runs = explore(lab, "--fault", "status 503", command=["sh", "-c", script])
    assert [(run["operation"], run["struck"], run["passed"]) for run in runs] == [
        ("A", True, True), ("B", True, True), ("c", True, False)]


def test_a_reproduction_goes_before_the_stubs_and_leaves_a_daemon_clean(lab):
    stub = "[fault stub]\nside = client\naction = status 200"
    proxy = lab.proxy(stub, rig_enabled="on")
    for flags in ["-c", lab.scratch("a.ini", stub)], ["--admin", f"127.0.0.1:{proxy.admin_port}"]:
        [run] = explore(lab, *flags, "--fault", "reset", command=["curl", "-sf", "http://shop.test/a"])
        assert lab.run("sh", "-c", run["reproduce"]).returncode > 0
    assert [fault["name"] for fault in proxy.api("faults")] == ["stub"]


def test_a_write_that_is_doubled_anyway_is_not_blamed_on_a_fault(lab):
    script = f"curl -sdx {lab.origin(500).url}/'{{a,a}}'; curl -sdx {lab.origin().url}; true"
    runs = explore(lab, "--fault", "reset", command=["sh", "-c", script], status=0)
    assert [run["duplicate_writes"] for run in runs] == [0, 0, 0]


def test_it_has_proved_nothing_if_no_fault_strikes(lab):
    script = f"echo -n x/ >> path; curl -s {lab.origin().url}/$(cat path)"
    explore(lab, "--junit", "out.xml", command=["sh", "-c", script], status=2)
    assert (lab.folder / "out.xml").read_text().count("<skipped ") == 6
