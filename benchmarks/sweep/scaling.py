"""Draw each workload at the usual size and at ten times that: do time and memory keep in step?"""

import argparse
import tracemalloc

import numpy as np

from benchmarks.peers.timing import best_medians
from benchmarks.suite.workload import Call, arrays_of
from benchmarks.sweep.draws import Draw, drawn


def cost(call: Call) -> tuple[float, float]:
    """Return the seconds, and the peak bytes beyond the result, for each byte read or written."""
    tracemalloc.start()
    results = arrays_of(call())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    written = sum(result.nbytes for result in results)
    del results
    moved = written + sum(array.nbytes for array in call.inputs)
    return best_medians({"ours": call.bound()}, 3)["ours"] / moved, (peak - written) / moved


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep.scaling", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--items", type=float, default=2e7, help="the usual size")
    options = parser.parse_args()
    print("time per byte, large over usual; scratch per byte, usual and large")
    ratios = []
    for number in range(options.count):
        costs = []
        for items in options.items, 10 * options.items:
            draw = Draw(options.seed, number, 8 * items)
            draw.items = items
            name, call = drawn(draw)
            costs.append(cost(call))
        (usual, usual_scratch), (large, large_scratch) = costs
        ratios.append(large / usual)
        print(f"{ratios[-1]:5.2f} {usual_scratch:6.2f} {large_scratch:6.2f}  {name}", flush=True)
    print(f"\ntime per byte: median {np.median(ratios):.2f}, at most {max(ratios):.2f}")


if __name__ == "__main__":
    main()
