"""The command line and the configuration file."""
import json
import xml.etree.ElementTree as ElementTree

import pytest

from lab.proxy import BINARY, ROOT


def dump(lab, text, *arguments, env=None):
    result = lab.retryd("check", "--dump", "-c", lab.scratch("a.ini", text), *arguments, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("command", [[], ["check"], ["explain"], ["simulate"], ["run"], ["ca"], ["status"],
                                     ["breaker"], ["fault"], ["network"], ["audit"], ["reset"], ["device"]])
def test_every_command_has_help(lab, command):
    result = lab.retryd(*command, "--help")
    assert (result.returncode, result.stdout.split()[:2 + len(command)]) == (0, ["Usage:", "retryd", *command])


def test_a_long_output_that_cannot_be_written_is_a_failure(lab):
    routes = [f"--set=route r{n}.match=h{n}.test" for n in range(100)]
    result = lab.run("sh", "-c", '"$@" >/dev/full', "sh", BINARY, "check", "--dump", *routes)
    assert (result.returncode, "No space left" in result.stderr) == (1, True)


def test_the_version_is_printed(lab):
    assert lab.retryd("--version").stdout.startswith("retryd 0.")


@pytest.mark.parametrize("arguments, message", [
    (["--nope"], "unknown option --nope"), (["chekc"], "unknown command 'chekc'; did you mean check?"),
    (["a.ini"], "name a file with -c"), (["run", "curl", "-sS"], "unknown option -s; put -- before"),
    (["-c"], "-c needs a value"), (["--dump"], "--dump does not apply"),
    (["check", "a.ini"], "name a file with -c"), (["--set", "oops"], "expected section.key=value"),
    (["-c", "missing.ini"], "missing.ini: cannot read it: No such file"),
    (["-c", "."], "Is a directory"), (["explain", "GET"], "needs METHOD URL"),
    (["explain", "GET", "example.test"], "does not start with http://"),
    (["simulate", "--clients", "0"], "from 1 to 100000")])
def test_bad_usage_exits_2_with_the_cause(lab, arguments, message):
    result = lab.retryd(*arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("key", ["proxy.listen", "admin.listen"])
def test_a_taken_port_gives_one_message(lab, key):
    taken = lab.origin().authority
    result = lab.retryd("--set=proxy.listen=127.0.0.1:0", "--set=admin.listen=off", f"--set={key}={taken}")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and f"{taken}: Address already in use" in line and key in line


def test_an_access_log_that_cannot_be_opened_stops_the_start(lab):
    result = lab.retryd("--set=log.access=/nonexistent/a.log")
    assert (result.returncode, "/nonexistent/a.log" in result.stderr) == (1, True)
    assert "warning: /nonexistent: No such file" in lab.retryd("check", "--set=log.access=/nonexistent/a.log").stderr


def test_all_mistakes_come_at_once_each_with_line_and_fix(lab):
    lines = [
        ("max_retries = 1", "needs a [section] above"), ("[retry]", None),
        ("max_retires = 3", "did you mean max_retries?"), ("base_delay = 500", "write 500ms"),
        ("strategy = exponental", "did you mean exponential?"), ("strategy = fixed", "already set at"),
        ("budget = 0.2", "write 20%"), ("statuses = 503, 99", "statuses = 99: expected"),
        ("connect = 1s", "it belongs in [timeouts]"), ("just words", "expected `key = value`"),
        ("hold_packs = maybe", "expected on or off, or auto"),
        ("max_retries = 101", "from 0 to 100"), ("jitter =\u00a0none", "no-break space"),
        ("[braker]", "did you mean [breaker]?"),
        ("[route]", "needs a name"), ("[route a]", "`match` is missing"),
        ("max_retries = 2", "did you mean retry.max_retries?"),
        ("timeouts.client_header = 1s", "a route cannot set it"), ("[route a]", "already defined"),
        ("[route b]", None), ("match = https://x.test", "has no scheme"),
        ("fallback = http://me:pw@x.test", "fallback = ...: a user name"), ("[proxy]", None),
        ("listen = 7387", "write 127.0.0.1:7387"), ("[limits", "] is missing"),
        ("body_memory = 64", "64KiB"), ("[admin]", None), ("listen = 0.0.0.0:1", "loopback")]
    path = lab.scratch("bad.ini", "\n".join(line for line, _ in lines))
    result = lab.retryd("check", "-c", path)
    wanted = [(number, fix) for number, (_, fix) in enumerate(lines, 1) if fix]
    assert result.returncode == 2 and len(result.stderr.splitlines()) == len(wanted), result.stderr
    for message, (number, fix) in zip(result.stderr.splitlines(), wanted):
        assert message.startswith(f"{path}:{number}: ") and fix in message


@pytest.mark.parametrize("typed", [
    "\ufeff[Retry]\r\n  MAX_RETRIES=5 # five\r\n\tStrategy : 'Incremental' ; ok\r\nstatuses = 500 502",
    "[ retry ] ; c\rmax_retries = \"5\"\rstrategy = linear\rstatuses = 502,\rstatuses = 500\r",
    "; " + "long " * 99 + "max_retries = 9\n[retry]\nmax_retries = 5\n[log]\n[retry]\nstrategy = linear\n"
    "statuses = " + "500, " * 99 + "502"], ids=range(3))
def test_a_file_reads_the_same_however_it_was_typed(lab, typed):
    assert dump(lab, typed) == dump(lab, "[retry]\nmax_retries = 5\nstrategy = linear\nstatuses = 500, 502\n")


def test_a_utf_16_file_is_named_as_such(lab):
    assert "UTF-16" in lab.retryd("check", "-c", lab.scratch("a.ini", "[retry]\n".encode("utf-16"))).stderr


def test_the_dump_loads_to_itself(lab):
    first = dump(lab, "[limits]\nspool_dir = '/a b ;c'\nbody_memory = 1.5MB\n[retry]\nbase_delay = 1.25s\n"
                      "hedge_after = p99.9\nstatuses = 5xx\n[breaker]\nopen_timeout = 90s\n"
                      f"[route {'n' * 64}]\nmatch = [0::1]:80/a* *.X.test\ntimeouts.idle = off\n")
    for line in ('spool_dir = "/a b ;c"', "body_memory = 1500KB", "base_delay = 1.25s",
                 "statuses = 500-599", "match = [::1]:80/a*, *.x.test", "timeouts.idle = off"):
        assert line in first.splitlines()
    assert dump(lab, first) == first


@pytest.mark.parametrize("body, fits", [
    ("say \"it's\" ; ok", False), ("'a \"b\"'", False), ("it's ; ok", True),
    ('{"a": "it\'s ; ok"}', True)])
def test_a_dump_is_refused_if_it_would_load_as_something_else(lab, body, fits):
    options = "--set", "fault f.action=status 200", "--set", f"fault f.body={body}"
    result = lab.retryd("check", "--dump", *options)
    if fits:
        again = lab.retryd("check", "--dump", "--json", "-c", lab.scratch("a.ini", result.stdout))
        assert json.loads(again.stdout)["settings"]["fault f"]["body"] == body
    else:
        assert (result.returncode, result.stdout) == (1, "") and "no file can hold body of [fault f]" in result.stderr


def test_set_beats_the_environment_which_beats_the_file(lab):
    text = "[retry]\nmax_retries = 1\nbase_delay = 1ms\nstatuses = 500\nmax_delay = 2s"
    env = {"RETRYD_RETRY_MAX_RETRIES": "2", "RETRYD_RETRY_BASE_DELAY": "2ms",
           "RETRYD_RETRY_STATUSES": "502", "RETRYD_SERVICE_HOST": "10.0.0.1"}
    lines = dump(lab, text, "--set", "retry.max_retries=3", env=env).splitlines()
    assert {"max_retries = 3", "base_delay = 2ms", "statuses = 502", "max_delay = 2s"} <= set(lines)
    result = lab.retryd("check", env={"RETRYD_RETRY_MAX_RETRYS": "2"})
    assert result.returncode == 2 and result.stderr.startswith("RETRYD_RETRY_MAX_RETRYS: ")


def test_the_users_own_file_is_found(lab):
    (lab.folder / "xdg/retryd").mkdir(parents=True)
    (lab.folder / "xdg/retryd/retryd.ini").write_text("[retry]\nmax_retries = 7\n")
    result = lab.retryd("check", "--dump", "--json", env={"XDG_CONFIG_HOME": str(lab.folder / "xdg")})
    assert json.loads(result.stdout)["settings"]["retry"]["max_retries"] == "7"


def test_risky_values_draw_warnings(lab):
    path = lab.scratch("a.ini", "[retry]\nstatuses = 404\nidempotency_key = add\n"
                                "[route a]\nmatch = a.test\nretry.idempotency_key = add")
    report = json.loads(lab.retryd("check", "--json", "-c", path).stdout)
    assert report["ok"] and [note.split(": ")[0] for note in report["warnings"]] == [f"{path}:2", f"{path}:3"]


@pytest.mark.parametrize("path", sorted((ROOT / "conf").rglob("*.ini")), ids=lambda path: path.name)
def test_the_shipped_files_load_without_a_warning(lab, path):
    result = lab.retryd("check", "-c", path)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_shipped_file_shows_the_true_defaults(lab):
    shipped = (ROOT / "conf/retryd.ini").read_text()
    defaults = dump(lab, "").replace("\n; ", "\n")
    assert "\n;max_retries = auto" in shipped
    written_out = shipped.replace("\n; ", "\n# ").replace("\n;", "\n")
    assert dump(lab, written_out).replace("\n; ", "\n") == defaults


def test_explain_names_the_route_the_verdicts_and_the_times(lab):
    path = lab.scratch("a.ini", "[route pay]\nmatch = pay.test/v1/*\nretry.max_retries = 2\n"
                                "retry.strategy = exponential\ntimeouts.response = 10s\n"
                                "retry.any_method_statuses = 429\ntimeouts.connect = 5s")

    def explain(*arguments):
        return json.loads(lab.retryd("explain", "--json", "-c", path, *arguments).stdout)
    post = explain("post", "https://pay.test/v1/charge")
    assert (post["route"], post["upstream"], post["repeatable"]) == ("pay", "pay.test:443", False)
    assert [case["after"] for case in post["cases"] if case["retried"]] == ["no connection", "status 429"]
    keyed = explain("POST", "https://pay.test/v1/charge", "-H", "Idempotency-Key: 1")
    assert keyed["delays"] == [{"min_ms": 500, "max_ms": 1500}, {"min_ms": 1000, "max_ms": 3000}]
    assert keyed["worst_case_ms"] == 3 * 15_000 + 4500
    assert "not retried (unsafe_method)" in lab.retryd("explain", "POST", "http://other.test/").stdout


def test_simulate_is_seeded_and_shows_what_jitter_buys(lab):
    def simulate(*arguments):
        report = json.loads(lab.retryd("simulate", "--json", *arguments).stdout)
        return {row.pop("name"): row for row in report["strategies"]}
    rows = simulate("--svg", "load.svg")
    assert rows == simulate() != simulate("--seed", "2")
    assert rows["exponential"]["success_percent"] < 30 < 95 < rows["your config"]["success_percent"]
    assert rows["exponential"]["peak_per_second"] > 5 * rows["your config"]["peak_per_second"]
    assert simulate("--set", "retry.max_retries=0")["your config"]["calls"] == 1000
    assert "your config" in "".join(ElementTree.parse(lab.folder / "load.svg").getroot().itertext())


def test_explain_says_when_https_is_out_of_reach(lab):
    def explain(host):
        return lab.retryd("explain", "--set=tls.intercept=seen.test", "GET", f"https://{host}/").stdout
    assert "only the connection is retried" in explain("unseen.test") and "note" not in explain("seen.test")


def test_a_setting_that_cannot_reach_the_daemon_draws_a_warning(lab):
    result = lab.proxy().command("reload", "--set=retry.max_retries=9")
    assert result.returncode == 0 and "--set retry.max_retries does not reach the daemon" in result.stderr


@pytest.mark.linux
def test_explore_fails_if_its_report_cannot_be_written(lab):
    explore = BINARY, "explore", "--json", "--fault=status 503", "--", "curl", "-sf", "--retry", "1", lab.origin().url
    assert lab.run(*explore, env={"TMPDIR": str(lab.folder)}).returncode == 0
    result = lab.run("sh", "-c", '"$@" >/dev/full', "sh", *explore, env={"TMPDIR": str(lab.folder)})
    assert (result.returncode > 0, "cannot write the output" in result.stderr) == (True, True)


def test_device_names_a_flaw_of_the_configuration(lab):
    result = lab.retryd("device", "android", "-c", lab.scratch("a.ini", "[retry]\nmax_retries = many\n"))
    assert (result.returncode > 0, "max_retries" in result.stderr, result.stdout) == (True, True, "")
