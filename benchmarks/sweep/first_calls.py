"""Time what the first call with new shapes takes beyond a later one, on small random workloads."""

from collections import defaultdict
from statistics import median

from benchmarks.peers.timing import wall_time
from benchmarks.suite.workload import Runner
from benchmarks.sweep.draws import workload
from pyx_ops import _cache

COUNT, MOST_BYTES, ROUNDS = 400, 3e6, 3


def planning_time(runner: Runner) -> float:
    first = []
    for _ in range(ROUNDS):
        _cache.clear()
        first.append(wall_time(runner))
    return min(first) - min(wall_time(runner) for _ in range(ROUNDS))


def main() -> None:
    times = defaultdict(list)
    for number in range(COUNT):
        _, call = workload(0, number, MOST_BYTES)
        times[call.function].append(planning_time(call.bound()))
    print(f"{'':28} median ms  worst ms")
    for function, found in sorted(times.items()):
        print(f"{function:28} {median(found) * 1e3:9.2f} {max(found) * 1e3:9.2f}")


if __name__ == "__main__":
    main()
