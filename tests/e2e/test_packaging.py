"""What is installed: units, man pages, completions, the container examples and the Debian package."""
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from lab.proxy import BINARY, ROOT, Proxy

BUILD = Path(BINARY).resolve().parent


def output_of(lab, *command, **options):
    result = lab.run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_silent(lab, *command, **options):
    result = lab.run(*command, **options)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def commands(lab):
    return re.findall(r"^  ([a-z]+)  ", lab.retryd("--help").stdout, re.M)


def flags(lab, *command):
    return re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", lab.retryd(*command, "--help").stdout, re.M)


def documented_sections():
    """Maps a heading such as [retry] or [route NAME] to its keys."""
    parts = re.split(r"^## (\[.*\])$", (ROOT / "docs/configuration.md").read_text(), flags=re.M)[1:]
    return {name: re.findall(r"^\| `(\w+)`", text, re.M) for name, text in zip(parts[::2], parts[1::2])}


def test_the_units_verify(lab):
    assert_silent(lab, "systemd-analyze", "verify", ROOT / "systemd/retryd.service", ROOT / "systemd/retryd.socket")
    assert_silent(lab, "systemd-analyze", "--user", "verify", ROOT / "systemd/user/retryd.service",
                  env={"XDG_RUNTIME_DIR": str(lab.folder)})
    output_of(lab, "systemd-sysusers", "--dry-run", "--root", lab.folder, "-",
              input=(ROOT / "systemd/sysusers.conf").read_text())


def test_the_system_unit_is_rated_2_or_better(lab):
    output_of(lab, "systemd-analyze", "security", "--offline=true", "--threshold=20", ROOT / "systemd/retryd.service")


def test_installing_follows_the_prefix_and_keeps_the_configuration(lab):
    def install(prefix, stage):
        output_of(lab, "cmake", "--install", BUILD, "--prefix", prefix, env={"DESTDIR": str(lab.folder / stage)})

    config = lab.folder / "system/etc/retryd/retryd.ini"
    install("/usr/local", "system")
    assert config.read_text() == (ROOT / "conf/retryd.ini").read_text()
    config.write_text("; mine\n")
    install("/usr/local", "system")
    assert config.read_text() == "; mine\n"

    install("/opt/my tools", "private")
    assert not (lab.folder / "private/etc").exists()
    for manager in "system", "user":
        unit = (lab.folder / f"private/opt/my tools/lib/systemd/{manager}/retryd.service").read_text()
        assert 'ExecStart="/opt/my tools/bin/retryd"\n' in unit
        assert 'ExecReload="/opt/my tools/bin/retryd" check\n' in unit


def rendered(lab, page):
    assert_silent(lab, "groff", "-man", "-Tutf8", "-ww", "-z", BUILD / "man" / page)
    text = output_of(lab, "groff", "-man", "-Tascii", "-P-cbou", BUILD / "man" / page)
    assert not re.search(r"@[A-Z]+@|\]\(", text)
    return text


def test_the_man_page_names_every_command_and_flag(lab):
    page = rendered(lab, "man1/retryd.1")
    options = page[page.index("\nOPTIONS"):page.index("\nSIGNALS")]
    assert "check" in commands(lab) and "--set" in flags(lab)
    for command in commands(lab):
        assert page.count(f"retryd {command} [OPTION]") == 2
        assert set(flags(lab, command)) <= set(re.findall(r"--[a-z-]+", options))


def test_the_file_s_man_page_names_every_key_and_has_a_valid_example(lab):
    page = rendered(lab, "man5/retryd.ini.5")
    assert "max_retries" in documented_sections()["[retry]"]
    for name, keys in documented_sections().items():
        text = re.split(r"\n {0,3}\S", page.split(f"\n   {name}\n")[1])[0]
        assert re.findall(r"^ {4,7}(\w+) =", text, re.M) == keys
    example = page[page.index("[retry]", page.index("\nEXAMPLES")):page.index("\nSEE ALSO")]
    output_of(lab, BINARY, "check", "-c", lab.scratch("example.ini", example))


def bash_offers(lab, line):
    """The line is split as readline does it: at spaces, and round = and :."""
    words = re.findall(r"[=:]|[^\s=:]+|(?<= )$", f"retryd {line}")
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _retryd; echo "${COMPREPLY[@]}"'
    return output_of(lab, "bash", "-uc", script, BUILD / "completions/retryd.bash", *words).split()


COMPLETIONS = {
    "sim": "simulate", "-c a.ini chec": "check", "check --du": "--dump", "check -c only": "only.ini",
    "--set retry.max_retri": "retry.max_retries=", "--set=log.lev": "log.level=", "--set log.level=d": "debug",
    "--set=tls.http2=of": "off", "--set tls.trust=only": "only.ini", "--set log.level=info expla": "explain",
    "ca ex": "export", "ca export --format pk": "pkcs12", "breaker api.test:443 cl": "closed",
    "fault add login first=2 act": "action=", "network sub": "subway", "network 3g si": "side=",
    "run -- systemd-analyz": "systemd-analyze",
}


def test_bash_completes(lab):
    (lab.folder / "only.ini").touch()
    assert {line: set(bash_offers(lab, line)) for line in COMPLETIONS} == {
        line: {word} for line, word in COMPLETIONS.items()}
    assert bash_offers(lab, "") == commands(lab)
    assert bash_offers(lab, "status -") == flags(lab, "status")
    assert bash_offers(lab, "--set log.format=") == ["text", "json"]
    assert bash_offers(lab, "simulate --clients ") == []
    assert bash_offers(lab, "--set ") == [f"{name[1:-1]}.{key}=" for name, keys in documented_sections().items()
                                          for key in keys if " " not in name]


# Completion exists only in the line editor, so this types into a second zsh on a terminal.
ZSH_TYPIST = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D; bindkey -e"
zpty -w shell 'show() { print -r -- "<""<$BUFFER>"">"; BUFFER= }; zle -N show; bindkey "^T" show'
for line in "${@:2}"; do
    zpty -w -n shell "retryd $line"$'\t\C-t'
    zpty -r shell seen '*<<*>>*'
    print -r -- "${${seen##*<<}%%>>*}"
done
zpty -d shell
"""


def test_zsh_completes(lab):
    (lab.folder / "only.ini").touch()
    lines = output_of(lab, "zsh", "-fc", ZSH_TYPIST, "zsh", BUILD / "completions", *COMPLETIONS, env={"TERM": "xterm"})
    assert lines.splitlines() == ["retryd " + re.sub(r"[^ =]*$", word, line, count=1) + " " * (word[-1] != "=")
                                  for line, word in COMPLETIONS.items()]


def image():
    """The Containerfile's environment, entry point and health check."""
    text = (ROOT / "Containerfile").read_text()
    entry, probe = (json.loads(re.search(rf"^{name} .*?(\[.*\])$", text, re.M)[1])
                    for name in ("ENTRYPOINT", "HEALTHCHECK"))
    return dict(re.findall(r"^ENV (\w+)=(\S+)$", text, re.M)), entry, probe


def compose_example():
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    proxy = services["retryd"]
    assert proxy["read_only"] and proxy["healthcheck"]["test"][0] == "CMD"
    return (proxy["environment"], proxy.get("command", []), [proxy["healthcheck"]["test"][1:]],
            [volume.split(":")[1] for volume in proxy["volumes"]], services["app"]["environment"])


def kubernetes_example():
    pod = yaml.safe_load((ROOT / "deploy/kubernetes.yaml").read_text())["spec"]["template"]["spec"]
    proxy = pod["initContainers"][0]
    assert proxy["restartPolicy"] == "Always" and proxy["securityContext"]["readOnlyRootFilesystem"]
    proxy_env, app_env = ({item["name"]: item["value"] for item in container["env"]}
                          for container in (proxy, pod["containers"][0]))
    return (proxy_env, proxy.get("args", []),
            [value["exec"]["command"] for name, value in proxy.items() if name.endswith("Probe")],
            [mount["mountPath"] for mount in proxy["volumeMounts"]], app_env)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return f"127.0.0.1:{sock.getsockname()[1]}"


@pytest.mark.parametrize("example", [compose_example, kubernetes_example])
def test_a_container_example_works_outside_a_container(lab, example):
    image_env, entry, image_probe = image()
    own_env, arguments, probes, mounts, app_env = example()
    assert entry == ["retryd"] and image_env["TMPDIR"] in mounts
    env = {**{name: str(lab.folder) for name in image_env}, **own_env,
           "PATH": f"{BUILD}:{lab.env['PATH']}", "XDG_CONFIG_HOME": str(lab.folder)}
    (lab.folder / "retryd").mkdir()
    shutil.copy(ROOT / "conf/retryd.ini", lab.folder / "retryd")

    settings = output_of(lab, BINARY, "check", "--dump", *arguments, env=env)
    port = re.search(r"^\[proxy\]\n(?:.+\n)*?listen = \S+:(\d+)", settings, re.M)[1]
    assert app_env["http_proxy"].endswith(f":{port}") and "169.254.169.254" in app_env["no_proxy"]
    arguments = [argument.replace("0.0.0.0:9001", "127.0.0.1:0") for argument in arguments]

    env.update(RETRYD_PROXY_LISTEN="127.0.0.1:0", RETRYD_ADMIN_LISTEN=free_address(),
               RETRYD_DNS_SERVERS=lab.dns.address)
    assert lab.run(*image_probe, env=env).returncode == 1
    proxy = Proxy(lab, arguments, env)
    lab.callback(proxy.stop)
    proxy.wait_until_ready()
    for probe in image_probe, *probes:
        output_of(lab, *probe, env=env)
    # Too large for memory, so it is the spool that repeats it.
    response = proxy.fetch(lab.origin(503, 200), "PUT", body=bytes(1 << 20))
    assert (response.status, response["Retryd-Attempts"]) == (200, "2")


def build_package(lab):
    """As scripts/package does, but quicker: with Ninja, and optimized only as far as FORTIFY needs."""
    build = lab.folder / "build"
    for command in (["cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release",
                     "-DCMAKE_C_FLAGS_RELEASE=-Og -pipe", "-DCMAKE_INSTALL_PREFIX=/usr", "-DRETRYD_WERROR=ON",
                     "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF"],
                    ["cmake", "--build", build, "--parallel", str(os.cpu_count()), "--target", "package"]):
        subprocess.run(command, env=lab.env, check=True, timeout=900, umask=0o077)
    package = shutil.move(next(build.glob("retryd_*.deb")), lab.folder)
    shutil.rmtree(build)
    return package


@pytest.mark.long
def test_the_debian_package(lab):
    """One test, because each worker that shared the checks would build the package again."""
    package = build_package(lab)
    output_of(lab, "lintian", "--fail-on", "error", package)
    assert output_of(lab, "dpkg-deb", "--info", package, "conffiles") == "/etc/retryd/retryd.ini\n"
    depends = output_of(lab, "dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("ca-certificates", "libcurl4", "libevent", "libssl3"))

    tree = lab.folder / "tree"
    output_of(lab, "dpkg-deb", "--extract", package, tree)
    for path in ("lib/systemd/system/retryd.socket", "lib/systemd/user/retryd.service", "lib/sysusers.d/retryd.conf",
                 "share/man/man1/retryd.1.gz", "share/man/man5/retryd.ini.5.gz",
                 "share/bash-completion/completions/retryd", "share/zsh/vendor-completions/_retryd"):
        assert (tree / "usr" / path).is_file()
    assert "\nExecStart=/usr/bin/retryd\n" in (tree / "usr/lib/systemd/system/retryd.service").read_text()

    program = tree / "usr/bin/retryd"
    elf = output_of(lab, "readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program)
    for mark in "Flags: NOW PIE", "GNU_RELRO", "__stack_chk_fail", "printf_chk":
        assert mark in elf

    proxy = lab.proxy((tree / "etc/retryd/retryd.ini").read_text(), popen={"executable": program})
    response = proxy.fetch(lab.origin(503, 200))
    assert (response.status, response["Retryd-Attempts"]) == (200, "2")
    assert b"<title>retryd" in proxy.admin("/").body
