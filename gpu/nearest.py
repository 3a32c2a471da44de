"""Nearest-neighbour resizing on the GPU."""

from typing import Any

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import Strided, delivered, layout_like, strided, target
from .kernels import Launch

TURNS = 8  # as in nearest.cu


@cached
def _prepare(plan: ResizePlan, result: Strided, source: Strided, queue: Shape) -> Launch:
    turned, *axes = [axis for axis in result.order if axis in plan.passes] or [-1]
    steps, turns = (result.steps, source.steps, source.steps), TURNS if plan.passes else 1
    walk, resized = walks.resized_walk(plan.shape, tuple(axes), steps, source.reach, turned, turns)

    def offsets(*axes: int) -> Any:
        tables = [plan.table(a, 0, plan.shape[a]).taps * source.steps[a] for a in axes if a >= 0]
        return cupy.asarray(np.concatenate([*tables, [0]]).astype(walk.index_dtype))

    types = (kernels.word(source.dtype.itemsize),)
    return Launch("nearest", types, walk, offsets(turned), offsets(*axes), resized)


def run_nearest(plan: ResizePlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        if result.size:
            _prepare(plan, strided(result), strided(source), kernels.queue())(result, source)
        return delivered(result, out)
