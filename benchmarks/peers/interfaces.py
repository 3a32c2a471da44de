"""Rows that go through PyTorch's autograd or through Dask."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import torch
from dask_image.ndinterp import affine_transform

import pyx_ops
from benchmarks.peers.rows import Row, described
from benchmarks.peers.timing import Result, best_medians, check_agreement
from benchmarks.suite.workload import Call, Runner, random_array

Shape = tuple[int, ...]
CHUNK = 256
DASK_MARGIN = 1.5  # over the call in memory, which is the floor of these rows


def _resize(shape: Shape, size: Shape, layout: str = "C") -> Call:
    return Call("resize", (random_array(shape, layout=layout), size))


def rows() -> Iterator[Row]:
    for shape, size, layout, target in (
        ((2, 16, 32, 64, 64), (64, 128, 128), "C", 5),
        ((1, 1, 160, 256, 256), (213, 341, 341), "C", 5),
        ((2, 16, 32, 64, 64), (64, 128, 128), "last", 2),
        ((1, 8, 24, 24, 24), (48, 48, 48), "C", 5),
        ((2, 3, 9, 6, 8), (12, 12, 12), "C", 1),
    ):
        name = described(shape, size, layout=layout)
        yield Row("autograd", name, partial(_resize, shape, size, layout), target)
    for size in (682, 682, 682), (384, 384, 384), (256, 256, 256):
        shape = (2 * CHUNK,) * 3
        yield Row("dask", described(shape, size), partial(_resize, shape, size), float("inf"))


def _both_ways(call: Call) -> dict[str, Runner]:
    x, size = torch.from_numpy(call.args[0]).requires_grad_(), call.args[1]
    grad = torch.from_numpy(call())

    def run(interpolate: Any) -> Any:
        return torch.autograd.grad(interpolate(x, size, mode="trilinear"), x, grad)[0]

    def on_arrays() -> Any:
        return call(), pyx_ops.resize_backward(grad.numpy(), x.shape)

    ours, theirs = pyx_ops.torch.interpolate, torch.nn.functional.interpolate
    check_agreement(call, run(ours).numpy(), "PyTorch", run(theirs).numpy())
    return {"ours": partial(run, ours), "floor": on_arrays, "PyTorch": partial(run, theirs)}


def _in_chunks(call: Call) -> dict[str, Runner]:
    """Chunks are arrays of their own, as from a store, and the result's stay apart too."""
    x, size = call.args
    lazy = da.from_array(x, CHUNK, name=False).map_blocks(np.array).persist()
    matrix = pyx_ops.resize_affine(x.shape, size)
    options = {"output_shape": size, "output_chunks": (CHUNK,) * 3, "order": 1, "mode": "nearest"}
    np.testing.assert_array_equal(pyx_ops.resize(lazy, size).compute(), call())
    return {
        "ours": lambda: pyx_ops.resize(lazy, size).persist(),
        "floor": call.bound(),
        "dask-image": lambda: affine_transform(lazy, matrix, **options).persist(),
    }


def measure(row: Row, rounds: int) -> Result:
    times = best_medians(
        {"autograd": _both_ways, "dask": _in_chunks}[row.group](row.build()), rounds
    )
    margin = DASK_MARGIN if row.group == "dask" else 0
    return Result(
        row.group, row.name, row.target, times.pop("ours"), times.pop("floor"), times, margin
    )
