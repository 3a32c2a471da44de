"""Time pyx_ops beside other libraries and the memory floor. Run it on an idle machine."""

import argparse
import re
from importlib import import_module

import torch

import pyx_ops
from benchmarks.peers.timing import Result, resize_speedup


def describe(result: Result) -> str:
    peers = ", ".join(f"{name} {seconds * 1e3:.3g}" for name, seconds in result.peers.items())
    return (
        f"{result.group:17} {result.name:44} {result.ours * 1e3:8.3g} {result.floor * 1e3:8.3g} "
        f"{result.ours / result.floor:7.2f} {result.speedup:8.2f} {result.target:6g}  "
        f"{'holds ' if result.holds else 'MISSES'}  {peers}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the rows that match")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=pyx_ops.get_num_threads())
    parser.add_argument("--write", action="store_true", help="update the docs' chart and figures")
    parser.add_argument("--gpu", action="store_true", help="compare on the current CUDA device")
    options = parser.parse_args()
    if options.write and (options.pattern or options.gpu):
        parser.error("--write needs every row, on the CPU")
    # Each device has peers that the other's machine may lack.
    names = ["gpu"] if options.gpu else ["cpu", "interfaces"]
    tables = [import_module(f"benchmarks.peers.{name}") for name in names]
    pyx_ops.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    pyx_ops.show_config()
    print(f"\n{'':62}  ours ms floor ms x floor speed-up target          peers, ms")
    results = []
    for table in tables:
        for row in table.rows():
            if re.search(options.pattern, f"{row.group} {row.name}"):
                results.append(table.measure(row, options.rounds))
                print(describe(results[-1]), flush=True)
    print(f"\n{sum(result.holds for result in results)} of {len(results)} rows hold")
    if any(result.group == "resize" for result in results):
        print(f"resize: {resize_speedup(results):.1f}x the fastest peer, as a geometric mean")
    if options.write:
        import_module("benchmarks.peers.report").write(results)


if __name__ == "__main__":
    main()
