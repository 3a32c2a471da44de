"""One row on the GPU, timed with CUDA events beside PyTorch, CuPy and a plain copy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupyx.scipy import ndimage

from benchmarks.peers import pytorch
from benchmarks.peers.rows import Row
from benchmarks.peers.timing import Result, best_medians, check_agreement
from benchmarks.suite import crop, pool, resize, sequence, unpool, vote
from benchmarks.suite.workload import Runner, arrays_of

ROUND_SECONDS = 0.01
COPY_SHARE = 0.7  # of the copy bandwidth, at which a row with a target above 1 also holds


def rows() -> Iterator[Row]:
    """Every array is several times a large L2 cache."""
    for group, build in ("resize", resize.forward), ("resize backward", resize.backward):
        for shape, size, layout in (
            ((8, 16, 32, 64, 64), (64, 128, 128), "C"),
            ((8, 16, 32, 64, 64), (64, 128, 128), "last"),
            ((320, 400, 400), (427, 533, 533), "C"),
            ((320, 400, 400), (427, 533, 533), "F"),
            ((512, 512, 512), (256, 192, 192), "C"),
        ):
            yield Row(
                group, f"{shape} to {size} {layout}", partial(build, shape, size, layout=layout), 2
            )
    for group, pooling, target in (
        ("pool with indices", pool.forward, 2),
        ("pool, values only", pool.values, 1),
        ("pool backward", pool.backward, 1),
        ("unpool", unpool.forward, 1),
        ("unpool backward", unpool.backward, 1),
    ):
        for shape, window in (
            ((128, 64, 112, 112), ((3, 3), 2, 1)),
            ((8, 32, 64, 64, 64), ((2, 2, 2), 2, 0)),
        ):
            yield Row(group, f"{shape} {window}", partial(pooling, shape, window), target)
    for group, ragged in ("expand", sequence.forward), ("expand backward", sequence.backward):
        for count, width in (100_000, 128), (10_000_000, 1):
            yield Row(group, f"{count:,} rows of {width}", partial(ragged, count, width), 1)
    for shape, size in ((128, 64, 100, 100), (7, 7)), ((1024, 2048, 7, 7), (1, 1)):
        yield Row("adaptive pool", f"{shape} to {size}", partial(pool.adaptive, shape, size), 1)
    for mode in "mean", "max":
        yield Row("sequence pool", mode, partial(sequence.pool, 100_000, 16, 128, mode), 1)
    yield Row(
        "argmax", "32 smooth classes", partial(vote.argmax, (32, 160, 160, 160), (300, 300, 300)), 5
    )
    for group, build in ("crop", crop.forward), ("crop backward", crop.backward):
        yield Row(group, "32x64x280x280", partial(build, (32, 64, 280, 280), (200, 200)), 1)


def event_time(runner: Runner) -> float:
    """PyTorch and CuPy both queue on the default stream."""
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    runner()
    stop.record()
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop)) / 1e3


def copy_of(traffic: int) -> Runner:
    """It reads half and writes half. `ndarray.copy` would go a byte at a time."""
    source, target = (cupy.zeros(traffic // 2, np.uint8) for _ in range(2))
    return partial(target.data.copy_from_device_async, source.data, source.nbytes)


def uploaded(array: Any) -> Any:
    """`cupy.asarray` would turn channels-last into C order."""
    order = np.argsort(np.negative(array.strides), kind="stable").tolist()
    return cupy.asarray(array.transpose(order)).transpose(np.argsort(order).tolist())


def measure(row: Row, rounds: int) -> Result:
    call = row.build().moved(uploaded)
    x, results = call.args[0], arrays_of(call())
    peers = {"PyTorch": pytorch.prepare(call)}
    if call.function == "resize" and x.ndim == len(call.args[1]):
        zoom = np.divide(call.args[1], x.shape).tolist()
        peers["cupyx"] = lambda: ndimage.zoom(x, zoom, order=1, mode="nearest", grid_mode=True)
    for name, runner in peers.items():
        check_agreement(call, results[0], name, cupy.from_dlpack(arrays_of(runner())[0]))
    read = results if call.function == "crop" else call.inputs
    floor_runner = copy_of(sum(array.nbytes for array in (*read, *results)))
    runners = {"ours": call.bound(), "floor": floor_runner, **peers}
    times = best_medians(runners, rounds, event_time, ROUND_SECONDS)
    ours, floor = times.pop("ours"), times.pop("floor")
    return Result(
        row.group, row.name, row.target, ours, floor, times, (row.target > 1) / COPY_SHARE
    )
