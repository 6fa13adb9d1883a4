import subprocess
from pathlib import Path

import pytest

from lab.identity import Identity
from lab.lab import Lab


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_ways"):
        metafunc.parametrize("lab", ["clear", "intercepted"], indirect=True)


@pytest.fixture(scope="session")
def identity(tmp_path_factory):
    return Identity(tmp_path_factory.mktemp("identity"))


@pytest.fixture
def lab(request, tmp_path, identity):
    with Lab(tmp_path, identity, getattr(request, "param", None) == "intercepted") as made:
        yield made


@pytest.fixture
def tls_lab(tmp_path, identity):
    with Lab(tmp_path, identity, intercepts=True) as made:
        yield made


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    """The environment in which `java NAME` runs a program from programs/."""
    folder = tmp_path_factory.mktemp("classes")
    path = f"/usr/share/java/okhttp.jar:/usr/share/java/okio.jar:{folder}"
    sources = (Path(__file__).parent / "programs").glob("*.java")
    subprocess.run(["javac", "-cp", path, "-d", folder, *sources], check=True)
    return {"CLASSPATH": path}
