"""One row on the CPU, beside its peers and the memory floor."""

from typing import Any

import numpy as np
import torch

from benchmarks.peers import others
from benchmarks.peers.rows import Row, rows
from benchmarks.peers.timing import Result, best_medians, check_agreement
from benchmarks.suite.workload import Call, Runner, arrays_of

__all__ = ["measure", "rows"]

ONE_THREAD_WORDS = 1 << 15


def _words(array: Any) -> Any:
    flat = array.ravel(order="K").view(np.uint8)
    return flat[: len(flat) // 4 * 4].view(np.int32)


def floor(call: Call) -> Runner:
    """Read the inputs once and fill fresh results, on all threads. A crop reads only its window."""
    results = arrays_of(call())
    sizes = [-(-result.nbytes // 4) for result in results]
    read = [result.copy() for result in results] if call.function == "crop" else call.inputs
    inputs = [words for words in map(_words, read) if len(words)]
    if max(*sizes, *map(len, inputs)) < ONE_THREAD_WORDS:  # NumPy takes less time to start
        return lambda: ([words.argmax() for words in inputs], [np.ones(n, "i4") for n in sizes])
    tensors = list(map(torch.from_numpy, inputs))

    def run() -> Any:
        for words in tensors:
            words.max()
        return [torch.from_numpy(np.empty(size, np.float32)).fill_(1) for size in sizes]

    return run


def measure(row: Row, rounds: int) -> Result:
    call = row.build()
    peers = {name: runner for name, peer in others.PEERS.items() if (runner := peer(call))}
    for name, runner in peers.items():
        check_agreement(call, arrays_of(call())[0], name, np.asarray(arrays_of(runner())[0]))
    if call.kwargs.get("return_indices") and not (call()[1] == peers["PyTorch"]()[1].numpy()).all():
        raise AssertionError(f"PyTorch's indices differ in {row.name}")
    times = best_medians({"ours": call.bound(), "floor": floor(call), **peers}, rounds)
    return Result(row.group, row.name, row.target, times.pop("ours"), times.pop("floor"), times)
