"""`retryd env`, the Markdown summary of `run`, and the warning of a shadowed route."""
import shlex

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
