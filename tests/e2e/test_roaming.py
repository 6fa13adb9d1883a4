"""A laptop that sleeps, or moves to another network."""
import sys
import time
from pathlib import Path

import pytest

from lab.preload import ShiftedClock
from lab.proxy import BINARY


@pytest.mark.both_ways
def test_after_sleep_connections_and_names_are_made_afresh_and_a_breaker_probes(lab):
    clock = ShiftedClock(lab, time.CLOCK_BOOTTIME)
    origin, sick = lab.origin(name="api.test"), lab.origin(503, 200)
    proxy = lab.proxy(env=clock.env, breaker_failure_threshold=1, breaker_open_timeout="1h", retry_max_retries=0)
    assert [proxy.fetch(each).status for each in (origin, origin, sick, sick)] == [200, 200, 503, 503]
    connections, questions = origin.connections, len(lab.dns.asked)
    clock.move(600)
    time.sleep(0.11)
    assert [proxy.fetch(each).verdict for each in (origin, sick)] == [(200, 1, None)] * 2
    assert (origin.connections > connections, len(lab.dns.asked) > questions) == (True, True)


def test_a_new_address_of_the_machine_counts_as_a_change_of_network(lab):
    """In a network namespace, where all is loopback."""
    if lab.run("unshare", "-rn", "true").returncode:
        pytest.skip("this system allows no network namespace")
    program = f"""import pathlib, subprocess, time
from lab.lab import Lab
subprocess.run("ip link set lo up".split(), check=True)
with Lab(pathlib.Path({str(lab.folder)!r})) as lab:
    origin, proxy = lab.origin(), lab.proxy()
    for command in "true", "true", "ip address add 192.0.2.1/32 dev lo":
        subprocess.run(command.split(), check=True)
        time.sleep(0.11)
        print(proxy.fetch(origin).status, origin.connections)"""
    result = lab.run("unshare", "-rn", sys.executable, "-B", "-c", program,
                     env={"PYTHONPATH": str(Path(__file__).parent), "RETRYD": BINARY})
    assert result.stdout == "200 1\n200 1\n200 2\n", result.stderr
