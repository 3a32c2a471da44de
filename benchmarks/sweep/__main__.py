"""Time random workloads beside the fastest peer that can do each, and list the worst first."""

import argparse
import re
import warnings
from contextlib import suppress
from importlib import import_module

import numpy as np

from benchmarks.peers import cpu, others
from benchmarks.peers.timing import Result, best_medians, check_agreement, wall_time
from benchmarks.suite.workload import Call, arrays_of
from benchmarks.sweep.draws import workload

TARGET = 2
# Noise can double a time in few rounds, so one on either side of the target is timed afresh.
ROUNDS, SURE_SPEEDUP = (3, 12), 2 * TARGET
OUTCLASSED = 3  # a peer whose first call takes so many times the best's is not timed again
SCIPY_ITEMS = 10**6  # beyond, it is tried only if no other peer can do the work


def measure(name: str, call: Call) -> Result | None:
    """A peer that raises, or that gives another result, cannot do the work."""
    ours, peers, first = arrays_of(call())[0], {}, {}
    for peer, prepare in others.PEERS.items():
        if peer == "SciPy" and peers and ours.size > SCIPY_ITEMS:
            continue
        results = []
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            if runner := prepare(call):
                seconds = wall_time(lambda: results.append(runner()))  # noqa: B023
        try:
            if results:
                check_agreement(call, ours, peer, np.asarray(arrays_of(results.pop())[0]))
                peers[peer], first[peer] = runner, wall_time(runner) if seconds < 0.1 else seconds
        except (AssertionError, ValueError) as difference:
            print(f"not timed, in {name}: {difference}")
    peers = {k: v for k, v in peers.items() if first[k] < OUTCLASSED * min(first.values())}
    if not peers:
        return None
    runners = {"ours": call.bound(), "floor": cpu.floor(call), **peers}
    for rounds in ROUNDS:
        times = best_medians(runners, rounds, round_seconds=0.01)
        result = Result("sweep", name, TARGET, times.pop("ours"), times.pop("floor"), times)
        if result.speedup > SURE_SPEEDUP:
            break
    return result


def line(result: Result) -> str:
    return (
        f"{result.speedup:6.2f}x {result.rival:14} {result.ours * 1e3:9.4f} ms "
        f"{result.ours / result.floor:6.2f} floors  {result.name}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the workloads that match")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--bytes", type=float, default=1e9, help="of the largest array")
    parser.add_argument("--write", action="store_true", help="update the docs' chart and figures")
    options = parser.parse_args()
    results = []
    for number in range(options.count):
        name, call = workload(options.seed, number, options.bytes)
        if re.search(options.pattern, name):
            result = measure(f"#{number} {name}", call)
            print(line(result) if result else f"no peer can do #{number} {name}", flush=True)
            results += [result] if result else []
    results.sort(key=lambda result: result.speedup)
    print("\nThose that reach neither 2x nor 1.25 floors, or lose to their peer, worst first:")
    print(*(line(r) for r in results if not r.holds or r.speedup < 1), sep="\n")
    held, slower = sum(r.holds for r in results), sum(r.speedup < 1 for r in results)
    print(f"\nof {len(results)} workloads, {held} hold and {slower} are slower than their peer")
    if options.write:
        import_module("benchmarks.sweep.report").write(results, options.seed)


if __name__ == "__main__":
    main()
