"""Nearest-neighbour resizing on the GPU."""

from typing import Any

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import delivered, layout_like, steps, target


@cached
def _prepare(
    plan: ResizePlan, result_steps: Shape, source_steps: Shape, queue: Shape
) -> walks.WithTables:
    axes = tuple(plan.passes)
    walk, resized = walks.resized_walk(
        plan.shape, axes, result_steps, plan.source_shape, source_steps
    )
    offsets = [plan.table(axis, 0, plan.shape[axis]).taps * source_steps[axis] for axis in axes]
    table = np.concatenate([*offsets, [0]]).astype(walk.index_dtype)
    return walks.WithTables(walk, (cupy.asarray(table),), resized)


def run_nearest(plan: ResizePlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        if result.size:
            walk, tables, resized = _prepare(plan, steps(result), steps(source), kernels.queue())
            types = kernels.word(source.itemsize), walk.index_type
            kernels.launch(
                "nearest", types, walk.items, result, source, *tables, resized, walk.packed
            )
        return delivered(result, out)
