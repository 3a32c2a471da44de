"""Max pooling on the GPU."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.layout import axis_order, dense
from pyx_ops._plans.pool import PoolPlan, Windows
from pyx_ops._types import Array, Shape

from . import kernels, walks
from .arrays import delivered, empty, layout_like, steps, target

# A thread takes a whole window, so a few large ones are cut into pieces, and those are joined.
ENOUGH_THREADS = 1 << 17
PIECE_CELLS = 64
PIECE_INDEX = np.dtype(np.int64)


@cached
def _prepare(
    plan: PoolPlan, shape: Shape, all_steps: tuple[Shape, Shape, Shape]
) -> tuple[walks.Walk, Array, Any, Any]:
    order = axis_order(plan.shape, all_steps[0], 1)
    bits = np.dtype(f"u{plan.dtype.itemsize}")
    sign = 1 << 8 * bits.itemsize - 1 if plan.dtype.kind in "if" else 0
    infinity = np.array(np.inf if plan.dtype.kind == "f" else 0, plan.dtype).view(bits)[()]
    walk, windows = walks.pooled_walk(plan.windows, plan.shape, order, all_steps, shape)
    return walk, windows, bits.type(sign), infinity


@cached
def _rounds(plan: PoolPlan, order: Shape) -> list[PoolPlan]:
    """Cut the innermost axes first, so that neighbouring threads read neighbouring memory."""
    wanted = min(ENOUGH_THREADS // max(prod(plan.shape), 1), plan.cells // PIECE_CELLS)
    pieces = {}
    for axis in reversed(order):
        if (windows := plan.windows.get(axis)) and windows.is_adaptive:
            pieces[axis] = max(min(wanted, windows.length // windows.size), 1)
            wanted //= pieces[axis]
    if prod(pieces.values()) == 1:
        return [plan]
    first = replace(plan.subdivided(pieces), index_dtype=PIECE_INDEX)
    joins = {a: Windows.adaptive(first.shape[a], w.size) for a, w in plan.windows.items()}
    return [first, *_rounds(replace(plan, windows=joins), order)]


def run_pool(plan: PoolPlan, source: Any, out: Any, indices_out: Any) -> tuple[Any, Any]:
    with source.device:
        wanted = layout_like(source, plan.shape, plan.dtype)
        values = indices = target(wanted, out, source)
        if plan.index_dtype is not None:
            like = dense(plan.shape, plan.index_dtype, wanted.order)
            indices = target(like, indices_out, source, values)
        read = [source]
        for step in (rounds := _rounds(plan, wanted.order)):
            written = [values, indices]
            if step is not rounds[-1]:
                dtypes = step.dtype, PIECE_INDEX
                written = [empty(dense(step.shape, dtype, wanted.order)) for dtype in dtypes]
            all_steps = steps(written[0]), steps(written[1]), steps(read[0])
            walk, windows, sign, infinity = _prepare(step, read[0].shape, all_steps)
            index_size = np.int32(0 if written[1] is values else written[1].itemsize)
            name = "pool" if step is rounds[0] else "join_pieces"
            types = kernels.word(source.itemsize), walk.index_type
            arguments = *written, index_size, *read, sign, infinity, windows, walk.packed
            kernels.launch(name, types, walk.items, *arguments)
            read = written
        return delivered(values, out), delivered(indices, indices_out) if index_size else None
