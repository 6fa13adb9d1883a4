import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from lab.identity import Identity
from lab.dashboard import Dashboard
from lab.lab import NAMED, Lab
from lab.parents import start_parent
from lab.preload import build_shim

# gRPC's handlers for fork() can deadlock a test that starts a program as another user.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


def pytest_addoption(parser):
    parser.addoption("--workers", default=1, help="proxy.workers, where a test does not choose")
    parser.addoption("--chaos-requests", type=int, default=3000)
    parser.addoption("--chaos-seed", type=int, default=1)


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker
    if not marker("both_ways"):
        return
    ways = ["clear", "intercepted"]
    # Only Proxy.fetch() has a form for HTTP/2. That form is intercepted too, so the other can wait for the long run.
    if "fetch" in metafunc.function.__code__.co_names and not marker("http1"):
        ways = ["clear", pytest.param("intercepted", marks=pytest.mark.long), "http2"]
    if marker("parents") and not marker("direct"):
        later = [] if marker("parents").kwargs.get("always") else pytest.mark.long
        ways += [pytest.param(way, marks=later) for way in ("clear-by-socks", "intercepted-by-parent")]
    metafunc.parametrize("lab", ways, indirect=True)


@contextlib.contextmanager
def open_lab(request, tmp_path, identity, way):
    intercepts = way.startswith(("intercepted", "http2"))
    with Lab(tmp_path, identity, intercepts, request.config.getoption("workers")) as made:
        made.fetches_by_http2 = way == "http2"
        if way == "http2" or request.node.get_closest_marker("translates"):
            made.settings["tls.http2"] = "on"
        if intercepts and request.node.get_closest_marker("named"):
            made.settings["tls.intercept"] = NAMED
        made.no_system_cas = request.getfixturevalue("no_system_cas")
        if "-by-" in way:
            made.settings["parent.url"] = start_parent(made, "socks5h" if way.endswith("socks") else "http")
        yield made


@pytest.fixture(scope="session")
def identity(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("identity"))


@pytest.fixture(scope="session")
def no_system_cas(tmp_path_factory):
    """A daemon with tls.trust reads the system's CAs too, which under ASan is three quarters of a short test's CPU."""
    return build_shim(tmp_path_factory.mktemp("shim"), "no_ca_file")


@pytest.fixture
def lab(request, tmp_path, identity):
    with open_lab(request, tmp_path, identity, getattr(request, "param", "clear")) as made:
        yield made


@pytest.fixture
def tls_lab(request, tmp_path, identity):
    with open_lab(request, tmp_path, identity, "intercepted") as made:
        yield made


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    """The environment in which `java NAME` runs a program from programs/."""
    folder = tmp_path_factory.mktemp("classes")
    path = f"/usr/share/java/okhttp.jar:/usr/share/java/okio.jar:{folder}"
    sources = (Path(__file__).parent / "programs").glob("*.java")
    subprocess.run(["javac", "-cp", path, "-d", folder, *sources], check=True)
    return {"CLASSPATH": path}


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The dashboard's tests share one browser, whose start costs more than they do."""
    with Lab(tmp_path_factory.mktemp("chromium")) as lab:
        yield Dashboard(lab)


@pytest.fixture
def page(chromium, lab):
    chromium.errors()
    yield chromium
    chromium.driver.get("about:blank")
