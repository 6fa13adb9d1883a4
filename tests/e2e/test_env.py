"""`retryd env`, the Markdown summary of `run`, and the warning of a shadowed route."""
import shlex
import shutil
import ssl

import pytest
from markdown_it import MarkdownIt

from lab.origin import answer
from lab.proxy import BINARY


def env_command(proxy, *flags):
    return shlex.join([BINARY, "env", "--admin", f"127.0.0.1:{proxy.admin_port}", *flags])


@pytest.mark.parametrize("shell, apply", [("sh", 'eval "$({})"'), ("fish", "{} --format fish | source")])
def test_a_shell_is_pointed_at_the_daemon_once_and_taken_back(lab, identity, shell, apply):
    origin = lab.origin(503, answer(200, b"rescued\n"), tls=identity.server_context())
    proxy = lab.proxy(tls_intercept="127.*", tls_trust=identity.certificate, tls_ca_dir=lab.scratch("ca"))
    on, off = (apply.format(env_command(proxy, *flags)) for flags in ([], ["--undo"]))
    result = lab.run(shell, "-c", f"env > before; {on}; env > once; {on}; env > twice; curl -fsS {origin.url}; "
                     f"{off}; env > after", env={
                         "http_proxy": "http://o'dd \\ $x@proxy.test", "JAVA_TOOL_OPTIONS": '-Da="b c"',
                         "XDG_DATA_HOME": str(lab.folder / "it's $here")})
    assert (result.stdout, result.stderr) == ("rescued\n", "")
    before, once, twice, after = (set((lab.folder / name).read_text().splitlines())
                                  for name in ("before", "once", "twice", "after"))
    assert before == after and once == twice and f"https_proxy={proxy.url}" in once


def test_dotenv_has_plain_lines_and_no_bundle_without_interception(lab):
    proxy = lab.proxy()
    lines = proxy.command("env", "--format", "dotenv").stdout.splitlines()
    assert f"http_proxy={proxy.url}" in lines and not any("CERT" in line or "UNDO" in line for line in lines)
    assert "unset http_proxy;" in proxy.command("env", "--undo").stdout.splitlines()
    assert proxy.command("env", "--format", "csh").returncode == 2


def test_what_the_user_has_changed_since_is_kept(lab):
    proxy = lab.proxy()
    on, off = (f'eval "$({env_command(proxy, *flags)})"' for flags in ([], ["--undo"]))
    result = lab.run("sh", "-c", f"""{on}; no_proxy=$no_proxy,corp.test; GRADLE_OPTS="-Xmx2g $GRADLE_OPTS"; {on}
        echo $no_proxy; grpc_proxy=mine; {off}; echo "$no_proxy|$GRADLE_OPTS|$grpc_proxy|${{http_proxy-unset}}" """)
    during, after = result.stdout.splitlines()
    assert (during.count("corp.test"), during.count("metadata.google.internal")) == (1, 1)
    assert after == "corp.test|-Xmx2g|mine|unset" and "grpc_proxy has been changed" in result.stderr


def test_dotenv_is_whole_whatever_the_shell_has_already(lab):
    proxy = lab.proxy()
    output = lab.run("sh", "-c", f"{env_command(proxy, '--format', 'dotenv')}; {env_command(proxy, '--undo')}",
                     env={"http_proxy": proxy.url}).stdout
    assert {f"http_proxy={proxy.url}", "unset http_proxy;"} <= set(output.splitlines())


@pytest.mark.parametrize("file, text, command", [
    (".gitconfig", '[http]\n\tsslCAInfo = "~/private ca.pem" ; ours\n', "git ls-remote {}"),
    (".git/config", "[http]\nsslCAInfo={}\n", "git ls-remote {}"),
    (".wgetrc", "ca_certificate = {}\r\n", "wget -O /dev/null {}"),
    pytest.param(".npmrc", "cafile=${{HOME}}/private ca.pem\n", "npm ping --registry {}", marks=pytest.mark.long)])
def test_a_program_keeps_the_ca_of_its_own_settings_and_no_other_gains_it(lab, identity, file, text, command):
    origin = lab.origin(answer(200, b""), tls=identity.server_context())
    assert lab.run("sh", "-c", "git init && mkdir below").returncode == 0
    (lab.folder / file).write_text(text.format(shutil.copy(identity.certificate, lab.folder / "private ca.pem")))
    script = ["sh", "-c", f"{command.format(origin.url)} >&2; echo $?; curl -s {origin.url}; echo $?"]
    env = {"HOME": str(lab.folder), "npm_config_update_notifier": "false"}
    for layers in range(3):
        wrappers = [BINARY, "run", "--intercept", "--"] * layers
        assert lab.run("env", "-C", "below", *wrappers, *script, env=env).stdout == "0\n60\n"


def test_a_damaged_certificate_is_refused_and_spoils_no_bundle(lab, identity):
    origin = lab.origin(answer(200, b"ok"), tls=identity.server_context())
    der = bytearray(ssl.PEM_cert_to_DER_cert(identity.certificate.read_text()))
    der[8] = 4
    damaged = lab.scratch("damaged.pem", ssl.DER_cert_to_PEM_cert(bytes(der)))
    assert lab.retryd("check", f"--set=tls.trust={damaged}").returncode == 2
    env = {"NODE_EXTRA_CA_CERTS": str(damaged), "CURL_CA_BUNDLE": str(identity.certificate)}
    assert lab.retryd("run", "--intercept", "--", "curl", "-s", origin.url, env=env).stdout == "ok"


@pytest.mark.long
@pytest.mark.parametrize("kind", [
    ["-storetype", "JKS"], ["-storetype", "PKCS12"], ["-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE"]])
def test_java_keeps_the_cas_of_its_own_store(lab, identity, java_classes, kind):
    origin, store = lab.origin(answer(200, b"ok"), tls=identity.server_context()), lab.folder / "lib/security/cacerts"
    store.parent.mkdir(parents=True)
    made = lab.run("keytool", "-importcert", *kind, "-noprompt", "-file", identity.certificate, "-keystore", store,
                   "-storepass", "changeit")
    assert made.returncode == 0
    options = f"-Djavax.net.ssl.trustStore=overridden -Djavax.net.ssl.trustStore='{store}'"
    for env in {"JAVA_HOME": str(lab.folder)}, {"JAVA_TOOL_OPTIONS": options}:
        result = lab.retryd("run", "--intercept", "--", "java", "Fetch", origin.url, env={**java_classes, **env})
        assert result.stdout == "200 2\n", result.stderr


def test_check_and_explain_say_that_a_long_window_is_filled(lab):
    for command in ["check"], ["explain", "GET", "http://api.test/"]:
        assert "with retries for up to 30s" in lab.retryd(*command, "--set=retry.window=30s").stdout
        assert "at most 2 retries" in lab.retryd(*command, "--set=retry.window=30s", "--set=retry.max_retries=2").stdout


def test_without_a_daemon_nothing_is_set(lab):
    result = lab.retryd("env", "--admin", lab.origin(down=True).authority)
    assert (result.returncode, result.stdout) == (1, "") and result.stderr


def test_the_summary_is_appended_and_its_text_stays_text(lab):
    summary, path = lab.scratch("summary.md", "earlier"), "/````/<img/src=x>/[a](b)/*c*"
    result = lab.retryd("run", "--summary", summary, "--", "curl", "-gfsdx", lab.origin(503).url + path)
    tokens = MarkdownIt().parse(summary.read_text())
    assert result.returncode == 22
    assert [token.type for token in tokens if token.content] == ["inline", "inline", "fence"]
    assert tokens[1].content == "earlier" and "1 failed" in tokens[4].content and "<img" in tokens[-1].content
    assert lab.retryd("run", "--summary", lab.folder, "--", "touch", "ran").returncode == 2
    assert not (lab.folder / "ran").exists()


@pytest.mark.parametrize("first, second, is_shadowed", [
    ("api.test/*", "api.test/pay", True), ("*.test", "b.test, api.test:443/pay*", True), ("*", "api.test", True),
    ("api.test/pay", "api.test/*", False), ("api.test:80", "api.test/pay", False),
    ("api.test/p*y", "api.test/p*", False), ("api.test/pay?a=1", "api.test/pay", False)])
def test_check_warns_of_a_route_that_an_earlier_one_shadows(lab, first, second, is_shadowed):
    file = lab.scratch("routes.ini", f"[route one]\nmatch = {first}\n[route two]\nmatch = {second}\n")
    result = lab.retryd("check", "-c", file)
    assert (result.returncode, "[route one] comes first" in result.stdout + result.stderr) == (0, is_shadowed)
