"""Unpooling, its gradient and pooling's gradient on the GPU."""

from math import prod
from typing import Any

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.layout import Dim, axis_order
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._types import Array, Shape

from . import kernels, walks
from .arrays import delivered, layout_like, require_device, steps, target, to_host
from .crop import clear

OPERATIONS = ("check", "place", "add", "take")  # enum Operation
MAX_RIVALS = 128  # windows that hold one cell; with more, sorting is less work


@cached
def _prepare(
    plan: UnpoolPlan, all_steps: tuple[Shape, Shape, Shape], row_major: bool
) -> tuple[walks.Walk, Array]:
    order = axis_order(plan.pooled_shape, all_steps[0], 1)
    if row_major:
        order = tuple(sorted(order, key=lambda axis: (axis in plan.windows, axis)))
    return walks.pooled_walk(plan.windows, plan.pooled_shape, order, all_steps, plan.full_shape)


def _by_windows(plan: UnpoolPlan, operation: str, pooled: Any, indices: Any, full: Any) -> bool:
    """Return whether every index lay in its window. Reading that waits for the stream."""
    walk, windows = _prepare(plan, (steps(pooled), steps(indices), steps(full)), False)
    faults = cupy.zeros(2, np.int32)
    code, index_kind = np.int32(OPERATIONS.index(operation)), kernels.kind(indices.dtype)
    arguments = code, pooled, indices, index_kind, full, faults, windows, walk.packed
    kernels.launch("unpool", (kernels.word(full.itemsize), walk.index_type), walk.items, *arguments)
    out_of_range, outside_window = to_host(faults)
    if out_of_range or (outside_window and plan.strict):
        raise plan.index_error(to_host(indices))
    return not outside_window


def _by_sorting(plan: UnpoolPlan, pooled: Any, indices: Any, full: Any) -> None:
    walk, windows = _prepare(plan, (steps(pooled), steps(indices), steps(full)), True)
    lists = [cupy.empty(walk.items, np.int64) for _ in range(3)]  # keys, and offsets in each array
    plane = walks.struct(walks.divisor(prod(w.size for w in plan.windows.values()), walk.bits))
    listing = indices, kernels.kind(indices.dtype), *lists, plane, windows, walk.packed
    kernels.launch("list_items", (walk.index_type,), walk.items, *listing)
    order = cupy.argsort(lists[0])  # CuPy's only sort is stable
    flat = walks.walk([Dim.whole(walk.items, (1,))], walks.MAX_NARROW)
    arguments = np.int32(OPERATIONS.index(plan.operation)), pooled, full, order, *lists, flat.packed
    kernels.launch("unpool_sorted", (kernels.word(full.itemsize),), flat.items, *arguments)


def run_unpool(plan: UnpoolPlan, source: Any, indices: Any, out: Any) -> Any:
    require_device(indices, "indices", source)
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source, indices)
        pooled, full = (result, source) if plan.operation == "take" else (source, result)
        rivals = prod(w.overlap for w in plan.windows.values())
        in_windows = rivals <= MAX_RIVALS
        if result is out or not in_windows:
            in_windows &= _by_windows(plan, "check", pooled, indices, full)
        if full is result:
            clear(full)
        # Whatever a failed attempt wrote, sorting writes again.
        if not (in_windows and _by_windows(plan, plan.operation, pooled, indices, full)):
            _by_sorting(plan, pooled, indices, full)
        return delivered(result, out)
