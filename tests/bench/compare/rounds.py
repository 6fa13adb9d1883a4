"""Interleaved rounds, so that a change in the machine's speed falls on every proxy alike."""
import contextlib
import operator
import signal
import statistics
import sys
import time
from dataclasses import dataclass, field

from .process import Failure, require
from .proxies import is_rival

WARM_UP_SECONDS = 0.2
TURNS, TURN_SECONDS = 50, 0.08


@dataclass
class Run:
    cpu_us: float  # for each unit of work: a request, or a GiB through tunnels
    rate: float
    busy_percent: float
    peak_mib: float
    p50_ms: float = None
    p99_ms: float = None

    @property
    def cpu_seconds(self):
        return self.cpu_us / 1e6


class Window:
    """What a process uses from now until close(), under a load that is already steady. count() gives its work."""

    def __init__(self, process, count):
        self.process, self.count = process, count
        self.work, self.cpu, self.began = count(), process.cpu_seconds(), time.monotonic()

    def age(self):
        return time.monotonic() - self.began

    def close(self):
        work, cpu, seconds = self.count() - self.work, self.process.cpu_seconds() - self.cpu, self.age()
        require(work, "it stalled")
        return Run(1e6 * cpu / work, work / seconds, 100 * cpu / seconds, self.process.peak_kib() / 1024)


@dataclass
class Series:
    """The runs of one row of a table, or why it has none."""
    runs: list = field(default_factory=list)
    turns: list = field(default_factory=list)  # runs that are too short to show more than the CPU
    failure: str = None

    def values(self, figure):
        return [getattr(run, figure) for run in (figure == "cpu_us" and self.turns or self.runs)]

    def median(self, figure):
        return statistics.median(self.values(figure))

    @contextlib.contextmanager
    def noting_failure(self, name):
        """A rival's failure becomes its result. One of retryd's ends the benchmark."""
        try:
            yield
        except (Failure, OSError, EOFError) as error:
            if not is_rival(name):
                raise Failure(f"{name}: {error}") from error
            print(f"{name} did not finish: {error}", file=sys.stderr)
            self.runs, self.turns, self.failure = [], [], str(error)


def in_rotation(table, count):
    for number in range(count):
        yield from (name for name in (reversed(table) if number % 2 else table) if table[name].failure is None)


def take_turns(stage, table, loads):
    """The machine's speed shifts within a round. So all loads stay connected, and each is let run for an instant."""
    drivers = {}
    for name in in_rotation(table, 1):
        with table[name].noting_failure(name):
            drivers[name] = loads[name].start(stage)
            drivers[name].send(signal.SIGSTOP)
            loads[name].proxy.process.settle()
    for name in in_rotation(table, TURNS):
        with table[name].noting_failure(name):
            window = Window(loads[name].proxy.process, loads[name].origin.requests_seen)
            drivers[name].send(signal.SIGCONT)
            time.sleep(TURN_SECONDS)
            drivers[name].send(signal.SIGSTOP)
            window.process.settle()
            table[name].turns.append(window.close())
    for driver in drivers.values():
        driver.stop()


def interleave(stage, names, make_load, with_turns=True):
    """Returns a Series for each name. make_load(name) starts its proxy, which stays up through all rounds."""
    table, loads = {name: Series() for name in names}, {}
    for name in names:
        with table[name].noting_failure(name):
            loads[name] = make_load(name)
    for name in in_rotation(table, stage.rounds):
        with table[name].noting_failure(name):
            table[name].runs.append(loads[name].run(stage))
    if with_turns:
        take_turns(stage, table, loads)
    return table


def ratio(table, figure, name, *others):
    """Over the best of the others, as the median of each round's or turn's ratio; None unless all were measured."""
    if not all(each in table and table[each].runs for each in (name, *others)):
        return None
    return max(statistics.median(map(operator.truediv, table[name].values(figure), table[other].values(figure)))
               for other in others)
