"""An app behind a default retryd fares no worse than it does directly. `scripts/bench direct` is the long form."""
import json
import sys
from pathlib import Path

import pytest

from comparison import scripts
from comparison.play import compare
from comparison.scenes import SCENES
from lab.proxy import BINARY


@pytest.mark.parametrize("lab", ["clear", "intercepted"], indirect=True)
@pytest.mark.parametrize("scene", SCENES)
def test_retryd_gives_no_fewer_good_answers(lab, scene):
    score = compare(lab, scene, seed=1, is_long=False)
    assert score.proxied >= score.direct > 0


@pytest.mark.parametrize("lab, way", [
    ("clear", "proxy"), ("clear", "connect"), ("intercepted", "connect"),
    *(pytest.param(kind, "capture", marks=pytest.mark.linux) for kind in ("clear", "intercepted"))], indirect=["lab"])
def test_where_no_retry_can_help_both_ends_see_the_same(lab, way):
    def play(*wrapper):
        origin = lab.origin(scripts.serve)
        result = lab.run(*wrapper, sys.executable, "-Bm", "comparison.scripts", way, origin.url, 1, 120, check=True,
                         env={"PYTHONPATH": str(Path(__file__).parent), "SSL_CERT_FILE": str(lab.identity.certificate)})
        by_connection = {}
        for request in origin.requests:
            by_connection.setdefault(request.connection, []).append(
                (request.start, scripts.without_ours(request)[1:], request.body))
        return json.loads(result.stdout), sorted(by_connection.values())
    # With the breaker on, the scripts' many failures would be taken for an outage.
    wrapper = BINARY, "run", "--intercept", "--set=breaker.enabled=off", *["--capture"] * (way == "capture"), "--"
    (direct, asked_directly), (wrapped, asked) = play(), play(*wrapper)
    for seed, (one, other) in enumerate(zip(direct, wrapped), 1):
        assert other == one, seed
    assert (asked, len(wrapped)) == (asked_directly, 120)
