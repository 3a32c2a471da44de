"""Max pooling on the GPU."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.layout import dense
from pyx_ops._plans.pool import PoolPlan, Windows
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import Strided, delivered, empty, layout_like, strided, target
from .kernels import Launch

MAX_TURNS = 8
COLUMNS = 4  # that a thread reads at once in a wide window
PIECE_CELLS = 64
PIECE_INDEX = np.dtype(np.int64)


def _lanes(plan: PoolPlan, order: Shape) -> int:
    """Where neighbouring windows lie far apart in memory, a team reads each one's rows."""
    axis, windows = max(plan.windows.items())
    lengths = dict(enumerate(plan.shape)) | {a: w.length for a, w in plan.windows.items()}
    is_innermost = all(lengths[a] == 1 for a in order[order.index(axis) + 1 :])
    apart = windows.length if windows.size == 1 else windows.stride // windows.parts
    columns = min(windows.kernel, windows.length, 2 * apart)
    return walks.lanes_for(-(-columns // COLUMNS)) if is_innermost else 1


@cached
def _prepare(
    plan: PoolPlan, joins: bool, values: Strided, indices: Strided, source: Strided
) -> Launch:
    widest = max(min(w.kernel, w.length) for w in list(plan.windows.values())[-2:])
    side = 0 if joins or widest > 3 else max(widest, 2)
    block = f"{side or 1}, {side or COLUMNS}, {str(joins).lower()}"
    lanes = 1 if side else _lanes(plan, source.order)
    turns = walks.turns_for(prod(plan.shape), MAX_TURNS) if lanes == 1 else 1
    steps, largest = (values.steps, indices.steps, source.steps), source.reach
    walk, windows = walks.pooled_walk(
        plan.windows, plan.shape, values.order, steps, largest, turns=turns, lanes=lanes
    )
    index_size = np.int32(0 if plan.index_dtype is None else plan.index_dtype.itemsize)
    types = kernels.type_name(plan.dtype), block
    return Launch("pool", types, walk, index_size, np.int32(lanes), windows)


@cached
def _rounds(plan: PoolPlan, order: Shape) -> list[PoolPlan]:
    """A few large windows would leave the GPU idle, so they are cut up and the pieces joined."""
    lanes = _lanes(plan, order)
    threads = max(prod(plan.shape), 1) * lanes
    wanted = min(walks.ENOUGH_THREADS // threads, plan.cells // (PIECE_CELLS * lanes))
    pieces = {}
    for axis, windows in plan.windows.items():
        if windows.is_adaptive:
            pieces[axis] = max(min(wanted, windows.length // windows.size), 1)
            wanted //= pieces[axis]
    if prod(pieces.values()) == 1:
        return [plan]
    first = replace(plan.subdivided(pieces), index_dtype=PIECE_INDEX)
    joins = {a: Windows.adaptive(first.shape[a], plan.shape[a]) for a in pieces if pieces[a] > 1}
    return [first, *_rounds(replace(plan, windows=joins), order)]


def run_pool(plan: PoolPlan, source: Any, out: Any, indices_out: Any) -> tuple[Any, Any]:
    with source.device:
        wanted = layout_like(source, plan.shape, plan.dtype)
        values = indices = target(wanted, out, source)
        if plan.index_dtype is not None:
            like = dense(plan.shape, plan.index_dtype, wanted.order)
            indices = target(like, indices_out, source, values)
        places = None
        for step in (rounds := _rounds(plan, wanted.order)):
            written = [values, indices]
            if step is not rounds[-1]:
                dtypes = step.dtype, PIECE_INDEX
                written = [empty(dense(step.shape, dtype, wanted.order)) for dtype in dtypes]
            launch = _prepare(step, places is not None, *map(strided, (*written, source)))
            launch(*written, source, places)
            source, places = written
        return delivered(values, out), None if indices is values else delivered(
            indices, indices_out
        )
