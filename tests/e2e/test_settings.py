"""Writing one key switches no other off, and a dump behaves as its file does."""
import json

import pytest

from lab.origin import answer, reset

FILES = ["", "[retry]\nmax_retries = 8", "[retry]\nmax_retries = 8\nstrategy = auto", "[retry]\nbase_delay = 5s",
         "[route all]\nmatch = *\nretry.max_retries = 4", "[retry]\nstrategy = linear\nsafe_posts = none, graphql"]


def dump_of(lab, text):
    return lab.scratch("dump.ini", lab.retryd("check", "--dump", "-c", lab.scratch("a.ini", text)).stdout)


@pytest.mark.parametrize("text", FILES)
def test_a_dump_is_explained_as_its_file_is(lab, text):
    files = lab.scratch("a.ini", text), dump_of(lab, text)
    for more in [], ["--set", "retry.max_retries=5"]:
        first, second = (json.loads(lab.retryd("explain", "--json", "-c", file, *more, "GET", "http://a.test/").stdout)
                         for file in files)
        assert first == second


def test_under_run_a_dump_keeps_the_parent_the_quiet_and_the_temporary_ca(lab):
    parent = lab.origin(answer(200, b"by the parent"))
    result = lab.retryd("run", "--intercept", "-c", dump_of(lab, ""), "--", "curl", "-s", "http://a.test/",
                        env={"http_proxy": parent.url})
    assert (result.stdout, result.stderr.count("\n")) == ("by the parent", 1)
    assert not list(lab.folder.rglob("ca.key"))


def test_under_run_a_dump_lets_the_app_meet_a_network_failure(lab):
    result = lab.retryd("run", "-c", dump_of(lab, ""), "--", "curl", "-sdx", lab.origin(reset).url)
    assert result.returncode == 56


@pytest.mark.parametrize("statuses, is_listed", [("auto", True), ("503", False)])
def test_a_403_is_explained_as_retried_only_where_a_429_is(lab, statuses, is_listed):
    explained = lab.retryd("explain", f"--set=retry.statuses={statuses}", "GET", "http://a.test/").stdout
    assert ("403, rate limit" in explained) == is_listed


def test_a_parent_for_one_scheme_leaves_the_other_to_the_environment(lab):
    parent = lab.origin(answer(200, b"by the parent"))
    result = lab.retryd("run", "--set", f"parent.https_url={lab.origin().url}", "--", "curl", "-s", "http://a.test/",
                        env={"http_proxy": parent.url})
    assert result.stdout == "by the parent"


def test_a_written_count_keeps_the_quick_retry_and_the_bridge_over_a_restart(lab):
    proxy = lab.stock_proxy(retry_max_retries=8)
    assert proxy.fetch(lab.origin(503, 200)).verdict == (200, 2, None)
    assert proxy.records()[0]["attempts"][1]["delay_ms"] < 40
    explained = json.loads(lab.retryd("explain", "--json", "--set=retry.max_retries=8", "GET", "http://a.test/").stdout)
    assert explained["cases"][0]["redials_for_ms"] >= sum(delay["max_ms"] for delay in explained["delays"]) > 100_000
