import subprocess
from pathlib import Path

import pytest

from lab.identity import Identity
from lab.lab import Lab

# The other files test what lies above the transport, and run on libcurl's only in the long form.
TRANSPORT_TESTS = {"test_bodies", "test_forwarding", "test_safety", "test_untidy", "test_upgrades"}


def pytest_addoption(parser):
    parser.addoption("--transport", default="auto", help="proxy.transport, where a test does not choose")
    parser.addoption("--workers", default=1, help="proxy.workers, where a test does not choose")
    parser.addoption("--chaos-requests", type=int, default=3000)
    parser.addoption("--chaos-seed", type=int, default=1)


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker
    if marker("both_ways"):
        # Only Proxy.fetch() has a form for HTTP/2.
        suits_http2 = "fetch" in metafunc.function.__code__.co_names and not marker("http1")
        tests_transport = metafunc.module.__name__ in TRANSPORT_TESTS
        curl = pytest.param("curl", marks=[] if tests_transport else pytest.mark.long)
        metafunc.parametrize("lab", ["native", curl, "intercepted"] + ["http2"] * suits_http2, indirect=True)


def make_lab(request, tmp_path, identity, way):
    transport = {"native": "auto", "curl": "curl"}.get(way, request.config.getoption("transport"))
    made = Lab(tmp_path, identity, way in ("intercepted", "http2"), transport, request.config.getoption("workers"))
    made.fetches_by_http2 = way == "http2"
    return made


@pytest.fixture(scope="session")
def identity(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("identity"))


@pytest.fixture
def lab(request, tmp_path, identity):
    with make_lab(request, tmp_path, identity, getattr(request, "param", None)) as made:
        yield made


@pytest.fixture
def tls_lab(request, tmp_path, identity):
    with make_lab(request, tmp_path, identity, "intercepted") as made:
        yield made


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    """The environment in which `java NAME` runs a program from programs/."""
    folder = tmp_path_factory.mktemp("classes")
    path = f"/usr/share/java/okhttp.jar:/usr/share/java/okio.jar:{folder}"
    sources = (Path(__file__).parent / "programs").glob("*.java")
    subprocess.run(["javac", "-cp", path, "-d", folder, *sources], check=True)
    return {"CLASSPATH": path}
