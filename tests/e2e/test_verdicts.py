"""Green means tested and red means a bug: `retryd explore` on small apps and their mended twins."""
import json
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from lab.origin import answer
from lab.proxy import BINARY, NODE_MODULES
from lab.wire import eventually

APPS = Path(__file__).parent / "apps"
SHOP = """[fault whole]
match = shop.test/uploads
when_body = report
action = status 200
[fault empty]
match = shop.test/uploads
action = status 400
[fault shop]
action = status 200
"""
STURDY = "curl -fsS --retry 1 --retry-all-errors"
# The language, the flags, and the finding: its call, its place, its fault and its verdict.
MISTAKES = {
    "second_page": ("python", [], ("/books?page", "second", "status 503", "FAILS")),
    "fresh_id": ("python", [], ("/charges", "first", "lose-response", "TWICE")),
    "no_pause": ("python", ["--lasting"], ("/feed", "first", "status 503", "HAMMERS")),
    "statuses_only": ("python", [], ("/stock", "first", "reset", "FAILS")),
    "last_call": ("node", [], ("/parts/{id}", "last", "status 503", "FAILS")),
    "one_operation": ("node", [], ("/rpc accounts.list", "first", "lose-response", "FAILS")),
    "new_key": ("node", [], ("/orders", "first", "lose-response", "TWICE")),
    "impatient": ("node", ["--lasting", "--fault", "status 429"], ("/rates", "first", "status 429", "HAMMERS")),
    "for_ever": ("go", ["--lasting", "--timeout", "3s"], ("/health", "first", "reset", "HANGS, HAMMERS")),
    "starts_over": ("go", [], ("/receipt", "first", "status 503", "TWICE")),
    "any_status": ("go", [], ("/config", "first", "status 503", "FAILS")),
    "spent_body": ("go", [], ("/uploads", "first", "reset", "FAILS")),
}


@pytest.fixture(scope="session")
def go_apps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run(["go", "build", "-o", folder / "apps", APPS / "apps.go"], check=True)
    return folder / "apps"


def explore(lab, *flags, command, status):
    command = ["sh", "-c", command] if isinstance(command, str) else command
    result = lab.retryd("explore", "--json", *flags, "--", *command,
                        env={"TMPDIR": str(lab.folder), "NODE_PATH": str(NODE_MODULES)})
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)["runs"] if result.stdout else result.stderr


@pytest.mark.parametrize("name, times", [
    *(pytest.param(name, 5, marks=pytest.mark.long) for name in MISTAKES), ("fresh_id", 1), ("no_pause", 1)])
def test_each_mistake_is_found_and_nothing_in_its_twin(lab, request, name, times):
    language, flags, finding = MISTAKES[name]
    program = {"python": lambda: [sys.executable, APPS / "apps.py"], "node": lambda: ["node", APPS / "apps.js"],
               "go": lambda: [request.getfixturevalue("go_apps")]}[language]()
    flags = ["-c", lab.scratch("shop.ini", SHOP), *flags]
    for _ in range(times):
        runs = explore(lab, *flags, command=[*program, name], status=1)
        assert finding in [(run["call"].partition(":80")[2], run["position"], run["fault"], run["verdict"])
                           for run in runs]
        assert {run["verdict"] for run in explore(lab, *flags, command=[*program, name, "mended"], status=0)} == {"ok"}


def test_a_row_is_a_kind_of_call_and_its_first_second_and_last_are_struck(lab):
    url = lab.origin().url
    script = (f"curl -s '{url}/a/[1-5]?x=1&y' '{url}/a/1?y&x=2' {url}/a/1; curl -sdx -H 'X-Amz-Target: S.Put' {url};"
              f"curl -sdx -H 'SOAPAction: \"urn:a/Get\"' {url}; true")
    runs = explore(lab, "--fault", "status 503", command=script, status=0)
    assert [(run["call"].partition("/")[2], run["number"], run["struck"]) for run in runs] == [
        *(("a/{id}?x&y", number, True) for number in (1, 2, 6)), ("a/{id}", 1, True),
        (" S.Put", 1, True), (" Get", 1, True)]


def test_ports_and_names_that_change_between_runs_are_folded(lab):
    suite = lab.scratch("suite.py", """import http.server, random, threading, requests
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)
for path in "/one", "/one", "/tmp/" + "".join(random.choices("ghijklmnop", k=9)):
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert requests.get(f"http://127.0.0.1:{server.server_port}{path}").status_code == 404 or path == "/one"
""")
    runs = explore(lab, "--fault", "status 503", command=[sys.executable, suite], status=1)
    assert [(run["call"], run["verdict"]) for run in runs] == [
        ("GET 127.0.0.1:*/one", "ok"), ("GET 127.0.0.1:*/one", "ok"), ("GET 127.0.0.1:*/tmp/*", "FAILS")]
    assert lab.run("sh", "-c", runs[2]["reproduce"]).returncode == 1


@pytest.mark.parametrize("passes", [1, 2])
def test_a_command_that_stops_passing_is_not_blamed_on_a_fault(lab, passes):
    origin = lab.origin(*[201] * passes, 409)
    runs = explore(lab, "--fault", "status 503", command=f"curl -fsS -XPUT {origin.url}", status=2)
    assert runs == [] or "when it runs again" in runs


def test_before_resets_a_server_from_outside_the_proxy(lab):
    def serve(request):
        is_taken = bool(published) and request.method == "PUT"
        published[:] = [1] * (request.method == "PUT")
        answer(409 if is_taken else 200)(request)
    published, origin = [], lab.origin(serve)
    runs = explore(lab, "--fault", "reset", "--before", f"curl -fsS {origin.url}/reset",
                   command=f"{STURDY} -XPUT {origin.url}/v1", status=0)
    assert [(run["endpoint"], run["verdict"]) for run in runs] == [("PUT /v1", "ok")]
    assert "--before fails" in explore(lab, "--before", "false", command="true", status=2)


def test_heartbeats_and_posts_that_read_are_not_twice(lab):
    url = lab.origin().url
    beat = f"curl -sd beat {url}/pulse"
    script = (f"{beat}; {beat}; for path in search shop.Items/GetItem; do"
              f" curl -fsdq {url}/$path || {{ {beat}; curl -fsdq {url}/$path; }}; done")
    assert len(explore(lab, "--fault", "lose-response", command=script, status=0)) == 4


def test_a_write_that_comes_by_the_clock_is_not_twice_in_a_longer_run(lab):
    url = lab.origin().url
    script = f"(while curl -sd beat {url}/pulse; do sleep .6; done) & sleep .2; {STURDY} {url}/data; kill $!"
    runs = explore(lab, "--fault", "status 503", "--match", "*/data", command=script, status=0)
    assert [run["duplicate_writes"] for run in runs] == [0]


def test_a_flow_that_starts_over_under_fresh_ids_is_twice_and_the_write_is_named(lab):
    url = lab.origin().url
    flow = f"for n in 1 2; do curl -sd id=$try$n {url}/charges; done; curl -fs {url}/receipt"
    result = lab.retryd("explore", "--fault", "reset", "--match", "*/receipt", "--", "sh", "-c",
                        f"for try in 1 2; do {flow} && break; done", env={"TMPDIR": str(lab.folder)})
    assert f"a write reached the server twice: POST {url[7:]}/charges" in result.stdout


@pytest.mark.parametrize("key, status", [("", 1), ("-H 'Idempotency-Key: 1'", 0)])
def test_a_write_that_goes_again_to_another_host_is_twice_unless_it_has_its_key(lab, key, status):
    script = f"curl -fsdx {key} {lab.origin().url}/pay || curl -fsdx {key} {lab.origin().url}/pay?again"
    runs = explore(lab, "--fault", "status 503", "--fault", "lose-response", command=script, status=status)
    assert [run["verdict"] for run in runs] == ["ok", "TWICE" if status else "ok"]


def test_another_write_to_the_same_path_elsewhere_is_not_twice(lab):
    script = f"curl -fsd order {lab.origin().url}/events || curl -fsd crash {lab.origin().url}/events"
    explore(lab, "--fault", "lose-response", command=script, status=0)


@pytest.mark.parametrize("second_key, verdict", [(1, "ok"), (2, "TWICE")])
def test_a_key_that_always_goes_to_two_hosts_hides_no_repeat(lab, second_key, verdict):
    first, second = (f"curl -fsdx {lab.origin().url}/pay -H Idempotency-Key:" for _ in range(2))
    script = f"{first}1 || {first}1; {second}1 || {second}{second_key}"
    runs = explore(lab, "--fault", "status 503", "--fault", "lose-response", command=script, status=second_key - 1)
    assert [run["verdict"] for run in runs] == ["ok", "ok", "ok", verdict]


def test_https_that_only_a_fault_brings_about_gives_no_verdict(lab, identity):
    script = f"curl -fs {lab.origin().url} || curl -ks {lab.origin(tls=identity.server_context()).url}"
    explore(lab, "--fault", "reset", command=script, status=2)


def test_many_retries_under_fresh_names_are_seen_among_many_calls(lab):
    send = f"curl -fsd note=$name$try {lab.origin().url}/notes"
    tries = " ".join("abcdefghijklmn")
    script = f"for name in a b c d; do for try in {tries}; do {send} && continue 2; done; exit; done"
    assert explore(lab, "--lasting", "--fault", "status 503", command=script, status=1)[-1]["verdict"] == "HAMMERS"


@pytest.mark.parametrize("runs_with_call, status", [(1, 0), (2, 2)])
def test_a_usual_call_that_no_fault_reaches_gives_no_verdict(lab, runs_with_call, status):
    url = lab.origin().url
    script = f"echo >> runs; curl -s {url}/a; test $(wc -l < runs) -gt {runs_with_call} || curl -s {url}/b/c; true"
    runs = explore(lab, "--fault", "reset", command=script, status=status)
    assert [run["verdict"] for run in runs] == ["ok", "not reached"]


@pytest.mark.parametrize("flags, status", [
    ([], 2), (["--intercept"], 2), (["--match", "*"], 2), (["--except", "127.0.0.2"], 0)])
def test_https_that_passes_unseen_gives_no_verdict(lab, identity, flags, status):
    sealed = lab.origin(tls=identity.server_context(), ip="127.0.0.2")
    explore(lab, "--fault", "reset", *flags, command=f"curl -ks {sealed.url}; curl -s {lab.origin().url}; true",
            status=status)


def test_what_a_run_leaves_behind_does_not_reach_the_next(lab):
    script = f"flock -n lock true || exit; flock lock sleep 60 & curl -s {lab.origin().url}; true"
    assert len(explore(lab, command=script, status=0)) == 3


def test_a_changing_name_hides_no_other_row_and_accepts_no_other_finding(lab):
    url, flags = lab.origin().url, ["--fault", "reset"]
    script = f"echo -n x >> name; curl -s {url}/a; curl -s {url}/b; curl -fs {url}/$(cat name) && curl -s {url}/c"
    script += f" && curl -fs {url}/orders; ok=$?; curl -s {url}/d; exit $ok"
    runs = explore(lab, *flags, command=script, status=1)
    assert ("GET /orders", "FAILS") in [(run["endpoint"], run["verdict"]) for run in runs]
    known = lab.scratch("known.json", json.dumps({"runs": [{**run, "verdict": "FAILS"} for run in runs]}))
    explore(lab, *flags, "--accept", known, command=f"curl -fs {url}/payments", status=1)


def test_bounded_retries_of_a_poll_are_not_endless(lab):
    tries = f"for pause in 0.01 0.04 0.12 0; do curl -fs {lab.origin().url} && break; sleep $pause; done"
    explore(lab, "--lasting", "--fault", "status 503", "--max-runs", 1, status=2,
            command=f"for poll in 1 2 3 4; do {tries}; done")


def test_no_secret_of_the_command_reaches_a_report(lab):
    command = ["curl", "-vf", "-u", "ann:hunter2pass", "-H", "X-Api-Key: hunter2", "-d", "password=hunter2",
               lab.origin().url]
    runs = explore(lab, "--fault", "reset", "--junit", "out.xml", command=command, status=1)
    text = json.dumps(runs) + (lab.folder / "out.xml").read_text()
    assert ("hunter2" in text, "YW5uOmh1bnRlcjJwYXNz" in text, "Authorization" in text) == (False, False, True)


def test_junit_has_the_output_and_what_was_left_out(lab):
    url = lab.origin().url
    script = f"echo 'said <this> password=hunter2'; curl -s {url}/a {url}/a {url}/b; true"
    runs = explore(lab, "--fault", "reset", "--max-runs", 2, "--junit", "out.xml", command=script, status=2)
    cases = list(ElementTree.parse(lab.folder / "out.xml").iter("testcase"))
    assert [run["endpoint"] for run in runs] == ["GET /a", "GET /b"]
    assert [case.find("skipped") is not None for case in cases] == [False, True, False]
    assert "said <this> password=REDACTED" in cases[0].find("system-out").text


def test_an_accepted_finding_passes_on_another_port_and_a_worse_one_does_not(lab):
    def pay():
        return f"curl -fsdx {lab.origin().url}/pay"
    flags = ["--fault", "lose-response"]
    known = lab.scratch("known.json", json.dumps({"runs": explore(lab, *flags, command=pay(), status=1)}))
    [run] = explore(lab, *flags, "--accept", known, command=pay(), status=0)
    assert (run["verdict"], run["accepted"]) == ("FAILS", True)
    twice = pay()
    explore(lab, *flags, "--accept", known, command=f"{twice} || {twice}", status=1)
    assert "not a report" in explore(lab, "--accept", lab.scratch("a.json", "{}"), command="true", status=2)


def test_jobs_run_at_once_and_each_meets_only_its_own_fault(lab):
    url = lab.origin().url
    script = (f"touch running.$$; sleep .3; ls running.* | wc -l >> crowds; rm running.$$;"
              f"curl -s {url}/a; curl -fs {url}/b && curl -s {url}/c; test $? != 22")
    runs = explore(lab, "--jobs", 2, "--fault", "status 503", command=script, status=1)
    assert [run["verdict"] for run in runs] == ["ok", "FAILS", "ok"]
    assert max((lab.folder / "crowds").read_text().split()) == "2"


def test_a_resend_by_the_client_library_is_pointed_out(lab):
    result = lab.retryd("explore", "--", "sh", "-c", f"curl -sA okhttp/4.12 {lab.origin().url}; true")
    assert result.stdout.split("\n")[1].split()[2:] == ["ok", "ok*", "ok*"] and "proves little" in result.stdout


def test_a_signal_ends_every_run(lab):
    script = f"curl -fs {lab.origin().url} || {{ trap '' TERM; echo $$ >> pids; exec sleep 60; }}"
    process = subprocess.Popen([BINARY, "explore", "--jobs=2", "--", "sh", "-c", script], cwd=lab.folder,
                               env={**lab.env, "TMPDIR": str(lab.folder)})
    eventually(lambda: (lab.folder / "pids").exists() and len((lab.folder / "pids").read_text().split()) == 2)
    process.terminate()
    assert process.wait(30) == 143
    assert all(lab.run("sh", "-c", f"kill -0 {pid}").returncode for pid in (lab.folder / "pids").read_text().split())
