"""Measures retryd beside other proxies, on loopback, and prints Markdown."""
import argparse
import os
import signal
import sys
from pathlib import Path

from . import chart, http2, overload, proxies, report, resilience, scaling, speed
from .process import Failure
from .stage import LOAD_CORES, Stage

SCENARIOS = {**speed.SCENARIOS, **http2.SCENARIOS, **scaling.SCENARIOS, **resilience.SCENARIOS, **overload.SCENARIOS}


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options():
    listing = "\n".join(f"  {name:20} {title}" for name, (title, _) in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"scenarios:\n{listing}\n\n`scripts/bench engine [NAME]...` measures the engine and the test rig.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the scenarios to run (default: all)")
    parser.add_argument("--rounds", type=positive, default=5, metavar="N", help="runs for each row (default: 5)")
    parser.add_argument("--seconds", type=positive, default=2, metavar="S", help="the length of each (default: 2)")
    parser.add_argument("--only", type=lambda text: text.lower().split(","), default=list(proxies.COMMANDS),
                        metavar="PROXY,...", help=f"some of {', '.join(proxies.COMMANDS)}")
    parser.add_argument("--baseline", metavar="BINARY", help="another build of retryd, to measure beside this one")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="write a chart of small, crowd and large")
    options = parser.parse_intermixed_args()
    for given, known in (options.names, SCENARIOS), (options.only, proxies.COMMANDS):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is none of {', '.join(known)}")
    options.names = [name for name in options.names or SCENARIOS
                     if "retryd" in options.only or name not in {**scaling.SCENARIOS, **overload.SCENARIOS}]
    if options.svg and not {"small", "crowd", "large"} & set(options.names):
        parser.error("--svg needs small, crowd or large")
    if not LOAD_CORES:
        parser.error("two cores are needed: one for the proxy, and one for the load")
    return options


def main():
    options, results = parse_options(), {}
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    os.sched_setaffinity(0, LOAD_CORES)
    print(report.machine(options), flush=True)
    for name in options.names:
        title, measure = SCENARIOS[name]
        print(f"\n### {title} (`{name}`)\n", flush=True)
        try:
            with Stage(options) as stage:
                results[name] = measure(stage)
        except Failure as failure:
            sys.exit(f"FAILED in {name}: {failure}")
        print(results[name].text, flush=True)
    if any(result.targets for result in results.values()):
        print(f"\n### Targets\n\n{report.targets(results)}")
    if options.svg:
        panels = {SCENARIOS[name][0]: result.charted for name, result in results.items() if name in speed.CASES}
        options.svg.write_text(chart.svg(panels), encoding="utf-8")


main()
