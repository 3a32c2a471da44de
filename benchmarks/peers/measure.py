"""Timing one row beside its peers and the memory floor."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.peers import others, pytorch
from benchmarks.peers.rows import Row
from benchmarks.suite.workload import Call, arrays_of

Runner = Callable[[], Any]

FLOOR_MARGIN = 1.25
ROUND_SECONDS = 0.15
SETTLE_SECONDS = 0.03  # for the last library's threads to stop spinning


class Result(NamedTuple):
    group: str
    name: str
    target: float
    ours: float
    floor: float
    peers: dict[str, float]

    @property
    def rival(self) -> str:
        """The fastest peer. Tiny calls other than resize answer to PyTorch alone."""
        if self.group == "tiny" and not self.name.startswith("resize"):
            return "PyTorch"
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def speedup(self) -> float:
        return self.peers[self.rival] / self.ours

    @property
    def holds(self) -> bool:
        at_floor = self.group != "tiny" and self.ours <= FLOOR_MARGIN * self.floor
        return self.speedup >= self.target or at_floor


def _words(array: Any) -> Any:
    flat = array.ravel(order="K").view(np.uint8)
    return torch.from_numpy(flat[: len(flat) // 4 * 4].view(np.float32))


def floor(call: Call) -> Runner:
    """Read the inputs once and fill fresh results, on all threads. A crop reads only its window."""
    results = arrays_of(call())
    sizes = [result.nbytes for result in results]
    read = [result.copy() for result in results] if call.function == "crop" else call.inputs
    inputs = [_words(array).view(torch.int32) for array in read]

    def run() -> Any:
        for words in inputs:
            words.max()
        return [_words(np.empty(size, np.uint8)).fill_(1) for size in sizes]

    return run


def check_agreement(call: Call, peer: str, theirs: Any) -> None:
    ours, theirs = arrays_of(call())[0], np.asarray(arrays_of(theirs)[0])
    differences = np.abs(ours - theirs.reshape(ours.shape).astype(np.float32))
    if call.function == "max_unpool_backward":  # PyTorch gives gradient to duplicates too
        differences = differences[ours != 0]
    # Peers keep coordinates in float32, and some truncate integers.
    limit = 2e-4 * float(np.abs(ours).max()) + (ours.dtype.kind != "f")
    if not differences.max() <= limit:
        raise AssertionError(f"{peer} differs from {call.function} by {differences.max()}")


def wall_time(runner: Runner) -> float:
    start = time.perf_counter()
    runner()
    return time.perf_counter() - start


def best_medians(
    runners: dict[str, Runner], rounds: int, timer: Callable[[Runner], float] = wall_time
) -> dict[str, float]:
    best = dict.fromkeys(runners, np.inf)
    for _ in range(rounds):
        for name, runner in runners.items():
            time.sleep(SETTLE_SECONDS)
            times = [timer(runner)]
            spent = times[0]
            while spent < ROUND_SECONDS:
                times.append(timer(runner))
                spent += times[-1]
            best[name] = min(best[name], median(times))
    return best


def measure(row: Row, rounds: int) -> Result:
    call = row.build()
    prepared = {name: peer(call) for name, peer in others.PEERS.items()}
    peers = {"PyTorch": pytorch.prepare(call)} | {k: v for k, v in prepared.items() if v}
    for name, runner in peers.items():
        check_agreement(call, name, runner())
    times = best_medians({"ours": call.bound(), "floor": floor(call), **peers}, rounds)
    return Result(row.group, row.name, row.target, times.pop("ours"), times.pop("floor"), times)
