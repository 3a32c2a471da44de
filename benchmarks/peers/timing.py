"""Timing runners side by side, and judging the result."""

import time
from collections.abc import Callable
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np

from benchmarks.suite.workload import Call, Runner

ROUND_SECONDS = 0.15
PATIENCE_SECONDS = 2  # a slower call is timed once
SETTLE_SECONDS = 0.03  # for the last library's threads to stop spinning


class Result(NamedTuple):
    group: str
    name: str
    target: float
    ours: float
    floor: float
    peers: dict[str, float]
    floor_margin: float = 1.25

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
        at_floor = self.group != "tiny" and self.ours <= self.floor_margin * self.floor
        return self.speedup >= self.target or at_floor


def resize_speedup(results: list[Result]) -> float:
    return geometric_mean(result.speedup for result in results if result.group == "resize")


def check_agreement(call: Call, ours: Any, peer: str, theirs: Any) -> None:
    function, mode = call.function, call.kwargs.get("mode")
    wide = np.complex64 if ours.dtype.kind == "c" else np.float32
    differences = np.abs(ours.astype(wide) - theirs.reshape(ours.shape).astype(wide))
    if function == "max_unpool_backward":  # PyTorch gives gradient to duplicates too
        differences = differences[ours != 0] if ours.any() else differences
    if mode == "spline" and peer == "volresample":  # it reflects at the edges
        differences = differences[(slice(12, -12),) * ours.ndim]
    if mode == "nearest" or function in (
        "resize_argmax",
        "resize_labels",
    ):  # peers break ties otherwise
        differences = np.quantile(differences, 0.97) * 10
    # Peers keep coordinates in float32, and some truncate integers.
    limit = (2e-2 if ours.dtype == np.float16 else 2e-4) * float(np.abs(ours).max()) + (
        ours.dtype.kind != "f"
    )
    if not (differences <= limit).all():
        raise AssertionError(f"{peer} differs from {function} by {differences.max()}")


def wall_time(runner: Runner) -> float:
    start = time.perf_counter()
    runner()
    return time.perf_counter() - start


def best_medians(
    runners: dict[str, Runner],
    rounds: int,
    timer: Callable[[Runner], float] = wall_time,
    round_seconds: float = ROUND_SECONDS,
) -> dict[str, float]:
    best = dict.fromkeys(runners, np.inf)
    for _ in range(rounds):
        for name, runner in runners.items():
            if PATIENCE_SECONDS < best[name] < np.inf:
                continue
            time.sleep(min(SETTLE_SECONDS, round_seconds))
            times = [timer(runner)]
            spent = times[0]
            while spent < round_seconds:
                times.append(timer(runner))
                spent += times[-1]
            best[name] = min(best[name], median(times))
    return best
