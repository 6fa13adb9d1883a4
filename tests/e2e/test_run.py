"""`retryd run`, with real programs and an HTTPS origin that fails every first attempt."""
import contextlib
import itertools
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab.conda import from_conda_forge
from lab.origin import answer
from lab.parents import connects
from lab.preload import preload
from lab.proxy import BINARY
from lab.services import OKHTTP, first_try_fails, make_repository


def wrapped(lab, *command, env=None):
    result = lab.retryd("run", "--intercept", "--set=retry.base_delay=10ms", f"--set=dns.servers={lab.dns.address}",
                        "--", *command, env={"SSL_CERT_FILE": str(lab.identity.certificate), **(env or {})})
    assert result.returncode == 0, result.stderr
    assert ", 0 rescued" not in result.stderr and result.stderr.endswith(" rescued by a retry, 0 failed\n")
    return result.stdout


@pytest.mark.parametrize("has_parent", [False, True], ids=["directly", "by a parent with a password"])
@pytest.mark.parametrize("command, output", [
    (["curl", "-fsS"], "fine"), (["wget", "-q", "--tries=1", "-O-"], "fine"),
    ([sys.executable, "-c", "import requests, sys; print(requests.get(sys.argv[1]).text)"], "fine\n"),
    ([sys.executable, "-c", "import urllib.request as u, sys; print(u.urlopen(sys.argv[1]).status)"], "200\n"),
    ([sys.executable, "-c", "import httplib2, sys; print(httplib2.Http().request(sys.argv[1])[0].status)"], "200\n"),
    pytest.param(OKHTTP + ["Fetch"], "200 4\n", marks=pytest.mark.long)],
    ids=["curl", "wget", "requests", "urllib", "httplib2", "okhttp"])
def test_a_client_gets_through(tls_lab, command, output, has_parent, request):
    env = request.getfixturevalue("java_classes") if command[0] == "java" else {}
    if has_parent:
        env = {**env, "https_proxy": f"http://ann:hunter2@{tls_lab.origin(connects, tls=None).authority}"}
    origin = tls_lab.origin(first_try_fails(answer(200, b"fine")), name="api.test")
    assert wrapped(tls_lab, *command, origin.url + "/", env=env) == output
    assert [each["Proxy-Authorization"] for each in origin.requests] == [None, None]


@pytest.mark.parametrize("command", [
    ["curl", "-fsS"], ["wget", "-q", "--tries=1", "-O-"],
    [sys.executable, "-c", "import requests, sys; requests.get(sys.argv[1])"],
    [sys.executable, "-c", "import urllib.request as u, sys; u.urlopen(sys.argv[1])"],
    [sys.executable, "-c", "import httplib2, sys; httplib2.Http().request(sys.argv[1])"]],
    ids=["curl", "wget", "requests", "urllib", "httplib2"])
def test_the_proxys_own_port_is_in_no_proxy_and_the_rest_of_loopback_is_not(lab, command):
    script = 'echo "$http_proxy $no_proxy $NO_PROXY"; "$@" >/dev/null'
    proxy, *lists = wrapped(lab, "sh", "-c", script, "sh", *command, lab.origin(503, 200).url).split()
    assert [proxy.removeprefix("http://") in each.split(",") for each in lists] == [True, True]


@pytest.mark.long
def test_clients_get_through_under_node_24_whether_or_not_they_aim_at_the_proxy_themselves(tls_lab):
    lab, node = tls_lab, from_conda_forge(tls_lab.folder / "conda", "nodejs=24")
    subprocess.run(["npm", "install", "--prefix", node, "--ignore-scripts", "--no-audit", "--no-fund",
                    "axios@1.13.6", "request@2.88.2", "needle@3.3.1"], check=True)
    parent = lab.origin(connects, tls=None)
    for client in "axios", "request", "needle", "fetch", "core":
        for options, env in itertools.product([{"tls": None}, {"tls": None, "name": "api.test"}, {"name": "api.test"}],
                                              [{}, {"https_proxy": f"http://ann:hunter2@{parent.authority}"}]):
            origin = lab.origin(503, answer(200, b"fine"), **options)
            assert wrapped(lab, node / "bin/node", Path(__file__).parent / "programs/node_clients.js", client,
                           origin.url, env={"NODE_PATH": str(node / "node_modules"), **env}).strip() == "fine"


def test_git_clones_with_no_configuration(tls_lab):
    origin = tls_lab.origin(first_try_fails(make_repository(tls_lab)), name="api.test")
    wrapped(tls_lab, "git", "clone", "-q", origin.url + "/repo")
    assert (tls_lab.folder / "repo/hello.txt").read_text() == "hello\n"


@pytest.mark.long
def test_npm_reads_a_registry(tls_lab):
    package = {"name": "demo", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"version": "1.2.3"}}}
    origin = tls_lab.origin(first_try_fails(answer(200, json.dumps(package).encode())), name="api.test")
    assert wrapped(tls_lab, "npm", "view", "demo", "version", "--fetch-retries=0", "--no-update-notifier",
                   "--registry", origin.url) == "1.2.3\n"


def test_apt_downloads(tls_lab):
    origin = tls_lab.origin(first_try_fails(answer(200, b"package")), name="api.test")
    wrapped(tls_lab, "/usr/lib/apt/apt-helper", "-o", "Acquire::Retries=0", "-o", "Acquire::https::Proxy=",
            "download-file", origin.url + "/a", "a")
    assert (tls_lab.folder / "a").read_text() == "package"


def test_the_environment_extends_what_was_there_and_its_files_are_removed(lab):
    before = {"no_proxy": ".corp.test", "JAVA_TOOL_OPTIONS": "-Xss1m", "WGETRC": str(lab.scratch("rc", "quiet = on")),
              "REQUESTS_CA_BUNDLE": str(lab.identity.certificate)}
    script = 'echo "$no_proxy"; echo "$JAVA_TOOL_OPTIONS"; echo "$SSL_CERT_FILE"; cat "$WGETRC" "$REQUESTS_CA_BUNDLE"'
    result = lab.retryd("run", "--intercept", "--", "sh", "-c", script, env=before)
    no_proxy, java, bundle, wgetrc = result.stdout.splitlines()[:4]
    assert no_proxy.startswith(".corp.test,169.254.169.254,") and wgetrc == "quiet = on"
    assert java.startswith("-Xss1m ") and "nonProxyHosts=*.corp.test|corp.test|169.254.169.254|" in java
    assert lab.identity.certificate.read_text() in result.stdout and result.stdout.count("BEGIN CERT") > 10
    assert not Path(bundle).parent.exists()
    assert result.stderr.startswith("retryd: nothing used the proxy") and result.stderr.count("\n") == 1


def test_a_proxy_that_was_set_becomes_the_parent_of_its_scheme(tls_lab):
    lab = tls_lab
    plain, secure = lab.origin(503, answer(200, b"parent "), tls=None), lab.origin(connects, tls=None)
    far, near = lab.origin(answer(200, b"far "), name="api.test"), lab.origin(answer(200, b"near "), tls=None)
    env = {"http_proxy": f"me:p%40ss@{plain.authority}", "HTTPS_PROXY": secure.url, "no_proxy": ".two.test,10.0.0.0/9"}
    script = f"curl -s http://a.test/ {far.url} {near.url}; curl -s --noproxy '' http://two.test:{near.port}"
    assert wrapped(lab, "sh", "-c", script, env=env) == "parent far near near "
    assert (plain.requests[1]["Proxy-Authorization"], len(secure.requests)) == ("Basic bWU6cEBzcw==", 1)


@pytest.mark.parametrize("setting", ["parent.url=", "proxy.listen={}"])
def test_but_not_if_a_parent_is_written_or_it_is_retryds_own_port(lab, setting):
    outer, origin = lab.origin(), lab.origin(name="api.test")
    lab.retryd("run", "--set", setting.format(outer.authority), f"--set=dns.servers={lab.dns.address}", "--",
               "curl", origin.url, env={"http_proxy": outer.url})
    assert (len(outer.requests), len(origin.requests)) == (0, 1)


def test_a_configuration_from_a_pipe_is_not_taken_for_an_empty_one(lab):
    result = lab.retryd("run", "-c", "/dev/stdin", "--", "curl", "-sw", "%{http_code}", "-o", "/dev/null",
                        lab.origin(200).url, input="[proxy]\ndeny_targets = loopback\n")
    assert result.stdout == "403"


def test_the_summary_names_what_failed_and_why(lab):
    url = lab.origin(503).url
    summary = lab.retryd("run", "--", "curl", "-sd", "x", f"{url}/pay?key=secret", f"{url}/pay").stderr
    assert f"2 failed\n  POST {url}/pay?key=REDACTED and 1 like it: 503 (unsafe_method: the upstream may" in summary


@pytest.mark.parametrize("options", [
    ["-tls1_2", "-cipher", "ECDHE-RSA-AES128-GCM-SHA256"], ["-tls1_2", "-cipher", "AES128-SHA"],
    ["-sigalgs", "rsa_pss_rsae_sha256"]])
def test_a_client_that_takes_only_rsa_gets_an_rsa_certificate(tls_lab, options):
    origin, proxy = tls_lab.origin(name="api.test"), tls_lab.proxy()
    result = tls_lab.run("openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile", tls_lab.ca_file, "-proxy",
                         f"127.0.0.1:{proxy.port}", "-connect", origin.authority, *options,
                         input="GET / HTTP/1.0\r\n\r\n")
    assert result.stdout.endswith("\nok") and proxy.fetch(origin).status == 200, result.stderr


def test_without_intercept_https_is_only_tunnelled_and_the_summary_says_so(tls_lab):
    result = tls_lab.retryd("run", "--", "curl", "-fs", "--cacert", tls_lab.identity.certificate,
                            tls_lab.origin(503).url)
    assert result.returncode == 22 and "1 HTTPS tunnel passed unseen" in result.stderr


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -PIPE $$"], 141), (["sh", "-c", "exit 130"], 130),
    (["no-such-program"], 127), (["/"], 126)])
def test_the_exit_status_passes_through(lab, command, status):
    assert lab.retryd("run", "--", *command).returncode == status


def test_signals_and_the_terminal_pass_through(lab):
    master, terminal = pty.openpty()
    script = 'trap "exit 9" TERM; test -t 0 && echo ready; while :; do sleep 0.05; done'
    with subprocess.Popen([BINARY, "run", "--", "sh", "-c", script], env=lab.env, stdin=terminal,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 9
    os.close(master), os.close(terminal)


SIGNAL_COUNTER = """import os, signal, sys
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
exec(sys.argv[1])
print("ready")
while caught := signal.sigtimedwait(wanted, 60):
    print(signal.Signals(caught.si_signo).name)
    if caught.si_signo == signal.SIGTERM:
        break"""


@contextlib.contextmanager
def on_a_terminal(lab, first="", is_controlling=True):
    """Gives `run`, whose command names each signal that it gets, and the keyboard."""
    master, terminal = pty.openpty()
    command = ["setsid", *["--ctty"] * is_controlling, BINARY, "run", "--",
               sys.executable, "-uc", SIGNAL_COUNTER, first]
    with open(master, "wb", 0) as keyboard, subprocess.Popen(
            command, env={**lab.env, **preload(lab, "named_sender")}, stdin=terminal, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, text=True) as process:
        os.close(terminal)
        try:
            assert process.stdout.readline() == "ready\n"
            yield process, keyboard
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        assert process.stdout.read() == "SIGTERM\n"


@pytest.mark.parametrize("key, name", [(b"\x03", "SIGINT\n"), (b"\x1c", "SIGQUIT\n")], ids=["interrupt", "quit"])
def test_a_key_signals_the_command_once(lab, key, name):
    with on_a_terminal(lab) as (process, keyboard):
        # Until the command has taken the first, a second signal would merge with it.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        keyboard.write(key)
        assert process.stdout.readline() == name


def test_a_key_signals_a_command_that_has_left_the_process_group(lab):
    with on_a_terminal(lab, "os.setpgid(0, 0)") as (process, keyboard):
        keyboard.write(b"\x03")
        assert process.stdout.readline() == "SIGINT\n"


def test_a_hang_up_reaches_the_command_when_run_leads_the_session(lab):
    with on_a_terminal(lab) as (process, keyboard):
        keyboard.close()
        assert process.stdout.readline() == "SIGHUP\n"


def test_an_interrupt_that_no_key_can_have_sent_is_passed_on(lab):
    with on_a_terminal(lab, is_controlling=False) as (process, _):
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "SIGINT\n"
