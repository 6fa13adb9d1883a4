"""Clones by the real git, from a server whose pack differs each time."""
import itertools
import random

import pytest

from lab.origin import after, answer, close, download, raw, sequence, silence
from lab.services import git_backend, make_repository
from lab.wire import chunk

DATA = random.Random(1).randbytes(600_000).hex().encode()


def serve_packs(lab, *troubles):
    """Pack n goes through troubles[n], which gets its bytes and headers, and returns an action."""
    make_repository(lab, DATA)
    numbers, packs = itertools.count(), []

    def give(status, body, headers):
        if len(body) < 100_000:
            return answer(status, body, headers)
        packs.append(body)
        number = next(numbers)
        lab.run("git", "-C", "served/repo", "config", "pack.compression", number % 2 * 7 + 2, check=True)
        return troubles[number](body, dict(headers)) if number < len(troubles) else answer(status, body, headers)
    return lab.origin(git_backend(lab.folder / "served", lab.env, give)), packs


def stopped(then, size=300_000):
    return lambda body, headers: download(body, None, size, chunked=True, headers=headers, then=then)


def clone(lab, origin, *options, git="git"):
    return lab.retryd("run", "--intercept", *options, "--", "sh", "-c",
                      f"{git} clone --progress {origin.url}/repo && git -C repo fsck && cmp repo/data served/repo/data",
                      env={"GIT_SSL_CAINFO": str(lab.identity.certificate)})


@pytest.mark.parametrize("version", [0, 2])
def test_a_clone_survives_cuts_and_shows_the_servers_progress(tls_lab, version):
    origin, packs = serve_packs(tls_lab, stopped(close), stopped(close))
    result = clone(tls_lab, origin, git=f"git -c protocol.version={version}")
    assert (result.returncode, len(packs), packs[0] != packs[1]) == (0, 3, True), result.stderr
    assert "remote: Total" in result.stderr and "1 rescued" in result.stderr


@pytest.mark.long
def test_a_clone_survives_a_stall(tls_lab):
    origin, packs = serve_packs(tls_lab, stopped(silence))
    assert (clone(tls_lab, origin).returncode, len(packs)) == (0, 2)


@pytest.mark.long
def test_a_pack_that_only_pauses_is_not_dropped_for_a_copy_that_is_behind(tls_lab):
    def pausing(size):
        return lambda body, headers: sequence(
            download(body, None, size, chunked=True, headers=headers, then=after(12)),
            raw(chunk(body[size:]), chunk(b"")))
    origin, packs = serve_packs(tls_lab, pausing(300_000), pausing(200_000))
    result = clone(tls_lab, origin)
    assert (result.returncode, len(packs), "0 rescued" in result.stderr) == (0, 2, True), result.stderr


def test_each_cut_that_is_further_into_the_pack_has_all_retries_again(tls_lab):
    origin, packs = serve_packs(tls_lab, *(stopped(close, size) for size in (100_000, 200_000, 300_000)))
    assert (clone(tls_lab, origin, "--set", "retry.max_retries=1", "--set", "retry.base_delay=10ms").returncode,
            len(packs)) == (0, 4)


def test_the_advice_for_a_cut_pack_mends_it(tls_lab):
    origin, _ = serve_packs(tls_lab, stopped(close), stopped(close), stopped(close))
    failed = clone(tls_lab, origin, "--set", "retry.hold_packs=off")
    assert failed.returncode != 0 and "set retry.hold_packs = on" in failed.stderr
    assert clone(tls_lab, origin, "--set", "retry.hold_packs=on").returncode == 0


def test_a_pack_that_does_not_fit_in_the_spool_streams(tls_lab):
    origin, packs = serve_packs(tls_lab)
    result = clone(tls_lab, origin, "--set", "limits.spool_total=64KiB", "--set", "limits.body_memory=16KiB")
    assert (result.returncode, len(packs)) == (0, 1), result.stderr


@pytest.mark.parametrize("limit, passes", [(20_000, True), (2_000_000, False)])
def test_gits_low_speed_limit_means_what_it_did(tls_lab, limit, passes):
    def slowly(body, headers):
        pieces = [body[at:at + 20_000] for at in range(0, len(body), 20_000)]
        return sequence(download(b"", None, 0, chunked=True, headers=headers, then=raw()),
                        *(sequence(raw(chunk(piece)), after(0.1)) for piece in pieces), raw(chunk(b"")))
    origin, packs = serve_packs(tls_lab, slowly)
    result = clone(tls_lab, origin, git=f"git -c http.lowSpeedLimit={limit} -c http.lowSpeedTime=2")
    assert (result.returncode == 0, len(packs)) == (passes, 1), result.stderr
