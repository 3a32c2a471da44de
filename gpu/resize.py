"""Resize and its gradient on the GPU."""

from typing import Any

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import arguments
from pyx_ops._plans.layout import Dim, axis_order
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import delivered, empty, layout_like, steps, target

AXES_PER_LAUNCH = 3
MAX_JOINT_TAPS = 16
MARCH = 16  # outputs per thread
INNERMOST_MARCH = 4  # fewer where they are adjacent, so that a warp's stores stay close


@cached
def _prepare(
    plan: ResizePlan,
    axes: Shape,
    source_shape: Shape,
    result_steps: Shape,
    source_steps: Shape,
    queue: Shape,
) -> walks.WithTables:
    shape = arguments.with_lengths(source_shape, axes, [plan.shape[axis] for axis in axes])
    order = axis_order(shape, result_steps, 1)
    marched = axes[0]
    march = INNERMOST_MARCH if abs(result_steps[marched]) == 1 else MARCH
    dims = {a: Dim.whole(shape[a], (result_steps[a], source_steps[a])) for a in order}
    for role, axis in enumerate(axes):
        dims[axis] = Dim.whole(shape[axis], (result_steps[axis], 0), role)
    dims[marched] = Dim.whole(-(-shape[marched] // march), (result_steps[marched] * march, 0), 0)

    tables = [plan.table(axis, 0, shape[axis]) for axis in axes]
    offsets = [table.taps * source_steps[axis] for axis, table in zip(axes, tables, strict=True)]
    identity = Table.identity(plan.work_dtype)
    missing = AXES_PER_LAUNCH - len(axes)
    tables += [identity] * missing
    offsets += [identity.taps] * missing
    counts = [np.diff(table.starts) for table in tables]
    starts = np.cumsum(np.concatenate([[0], *counts]))
    first_rows = np.cumsum([0, *map(len, counts[:-1])]).tolist()

    source_reach = walks.reach(source_shape, source_steps)
    walk = walks.walk(dims.values(), source_reach, int(starts[-1]), len(starts))
    on_host = (
        starts.astype(walk.index_dtype),
        np.concatenate(offsets).astype(walk.index_dtype),
        np.concatenate([table.weights for table in tables]),
    )
    packed = walks.struct([*first_rows, march, shape[marched], result_steps[marched]])
    return walks.WithTables(walk, tuple(map(cupy.asarray, on_host)), packed)


def _resample(plan: ResizePlan, axes: Shape, source: Any, result: Any) -> None:
    walk, tables, packed_axes = _prepare(
        plan, axes, source.shape, steps(result), steps(source), kernels.queue()
    )
    few = all(plan.passes[axis].most_taps(plan.transposed) <= 2 for axis in axes[1:])
    types = (
        *map(kernels.type_name, (source.dtype, plan.work_dtype)),
        "2" if few else "4",
        walk.index_type,
    )
    launched = result, kernels.kind(result.dtype), source, *tables, packed_axes, walk.packed
    kernels.launch("resize", types, walk.items, *launched)


def _axes_to_launch(plan: ResizePlan, remaining: list[int]) -> Shape:
    """A launch visits every combination of its axes' taps, so wide filters go one at a time."""
    taps = [plan.passes[axis].most_taps(plan.transposed) for axis in remaining[:AXES_PER_LAUNCH]]
    # Sorted by axis, not by memory, so that layout does not change the rounding.
    return tuple(sorted(remaining[: AXES_PER_LAUNCH if max(taps) <= MAX_JOINT_TAPS else 1]))


def run_resize(plan: ResizePlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        if plan.previous:
            source = run_resize(plan.previous, source, None)
        remaining = list(plan.passes) if result.size else []
        while remaining:
            axes = _axes_to_launch(plan, remaining)
            del remaining[: len(axes)]
            shape = arguments.with_lengths(source.shape, axes, [plan.shape[axis] for axis in axes])
            written = empty(layout_like(source, shape, plan.work_dtype)) if remaining else result
            _resample(plan, axes, source, written)
            source = written
        return delivered(result, out)
