import pytest

from lab.lab import Lab


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as made:
        yield made
