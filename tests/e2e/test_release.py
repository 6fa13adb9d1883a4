"""The portable archive, the scripts of the action and of a release, and builds with other libraries."""
import functools
import http.server
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest
import yaml

from lab.conda import from_conda_forge
from lab.origin import answer
from lab.proxy import BINARY, ROOT

SCRIPTS = ROOT / "scripts"
NAME = f"retryd-0.2.0-linux-{platform.machine()}"


@pytest.fixture
def release(lab):
    """A folder as the workflow publishes it, and the URL of a server that has it."""
    folder = lab.folder / "owner/retryd/releases/download/v0.2.0"
    folder.mkdir(parents=True)
    with tarfile.open(folder / f"{NAME}.tar.gz", "w:gz", compresslevel=0, dereference=True) as archive:
        archive.add(BINARY, f"{NAME}/retryd")
    assert lab.run(SCRIPTS / "release", "v0.2.1", folder).returncode == 1
    assert lab.run(SCRIPTS / "release", "v0.2.0", folder).returncode == 0
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=lab.folder))
    threading.Thread(target=server.serve_forever).start()
    lab.callback(server.server_close)
    lab.callback(server.shutdown)
    return folder, f"http://127.0.0.1:{server.server_port}"


def run_action(lab, server, **inputs):
    """Does what a runner does with action.yml."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    [step] = action["runs"]["steps"]
    context = {f"inputs.{name}": inputs.get(name, about.get("default", "")) for name, about in action["inputs"].items()}
    context |= {"github.action_repository": "owner/retryd", "github.action_ref": "v0.2.0"}
    env = {name: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], value)
           for name, value in step["env"].items()}
    return lab.run("bash", "-ec", step["run"], env={
        **env, "GITHUB_ACTION_PATH": str(ROOT), "GITHUB_SERVER_URL": server, "RUNNER_TEMP": str(lab.folder / "temp"),
        "GITHUB_PATH": str(lab.folder / "path"), "GITHUB_STEP_SUMMARY": str(lab.folder / "summary")})


def test_the_action_installs_once_and_wraps_each_step(lab, release):
    folder, server = release
    origin = lab.origin(503, answer(200, b"rescued"))
    result = run_action(lab, server, run=f"curl -fsS {origin.url}\necho \" 'and' $((1 + 1))\"")
    assert (result.returncode, result.stdout) == (0, "rescued 'and' 2\n"), result.stderr
    assert "1 rescued" in (lab.folder / "summary").read_text()
    shutil.rmtree(folder)
    assert run_action(lab, server, run="(exit 7) | true\necho later", options="--except *\n--intercept").returncode == 7
    assert (lab.folder / "path").read_text() == f"{lab.folder}/temp/retryd\n"


def test_a_damaged_archive_is_not_installed(lab, release):
    folder, server = release
    with (folder / f"{NAME}.tar.gz").open("ab") as archive:
        archive.write(b"\0")
    result = run_action(lab, server, run="touch ran")
    assert (result.returncode, "checksum" in result.stderr) == (1, True)
    assert not (lab.folder / "temp").exists() and not (lab.folder / "ran").exists()


@pytest.mark.long
def test_the_workflows_pass_actionlint(lab):
    tools = from_conda_forge(lab.folder / "tools", "actionlint")
    subprocess.run([tools / "bin/actionlint", *ROOT.glob(".github/workflows/*.yml")], check=True)


@pytest.mark.long
def test_the_portable_binary_rescues_a_download_where_there_is_only_glibc(lab, identity):
    archive = subprocess.check_output([SCRIPTS / "package", "archive"], text=True).strip()
    system = lab.folder / "system"
    shutil.unpack_archive(archive, system)
    assert {"curl", "openssl", "libevent"} <= {path.name for path in (system / NAME / "licences").iterdir()}
    for library in re.findall(r"/\S+", subprocess.check_output(["ldd", system / NAME / "retryd"], text=True)):
        assert re.match(r"lib[cm]\.so|ld-linux", Path(library).name)
        shutil.copy(library, make_parent(system / library[1:]))
    subprocess.run(["go", "build", "-o", system / "fetch", Path(__file__).parent / "programs/fetch.go"], check=True,
                   env={**os.environ, "CGO_ENABLED": "0"})
    (system / "tmp").mkdir()
    for layout in "etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem":
        origin = lab.origin(503, answer(200, b"rescued"), tls=identity.server_context())
        shutil.copy(identity.certificate, make_parent(system / layout))
        result = lab.run("unshare", "--map-root-user", "--root", system, f"/{NAME}/retryd", "run", "--intercept",
                         f"--set=dns.servers={lab.dns.address}", "--", "/fetch", f"https://api.test:{origin.port}/")
        assert (result.stdout, "1 rescued" in result.stderr) == ("rescued", True), result.stderr
        (system / layout).unlink()


def make_parent(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@pytest.mark.long
def test_the_source_compiles_against_musl():
    subprocess.run([SCRIPTS / "check-musl"], check=True)


@pytest.mark.long
def test_the_source_builds_and_works_with_the_libcurl_and_nghttp2_of_ubuntu_22_04(lab):
    old = from_conda_forge(lab.folder / "old", "--no-deps", "libcurl=7.81.0=h494985f_0", "libnghttp2=1.43.0=ha19adfc_1")
    build, env = lab.folder / "build", {**os.environ, "PKG_CONFIG_PATH": str(old / "lib/pkgconfig")}
    subprocess.run(["cmake", "-S", ROOT, "-B", build, "-DCMAKE_BUILD_TYPE=Debug", "-DRETRYD_WERROR=ON"],
                   check=True, env=env)
    subprocess.run(["cmake", "--build", build, "--target", "retryd", "--parallel", "2"], check=True)
    assert subprocess.check_output(["ldd", build / "retryd"], text=True).count(str(old)) == 2
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "not long", "-k", "test_parents or test_grpc",
                    Path(__file__).parent], check=True, env={**os.environ, "RETRYD": str(build / "retryd")})


@pytest.mark.long
def test_parents_work_with_the_newest_libcurl(lab):
    libraries = from_conda_forge(lab.folder / "new", "libcurl>=8.13") / "lib"
    wrapper = lab.scratch("retryd", f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {BINARY} "$@"\n')
    wrapper.chmod(0o755)
    subprocess.run([sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_parents.py")], check=True,
                   env={**os.environ, "RETRYD": str(wrapper)})
