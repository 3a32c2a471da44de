"""Resize and its gradient on the CPU."""

from dataclasses import replace
from itertools import product

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.resize_tiles import Dim, tile
from pyx_ops._kernels.parallel import thread_count
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import Array, DType, Shape

# A table takes ten times the memory of its axis, so a very long axis is done in segments.
SEGMENT_TAPS = 1 << 19
# Up to here, channels are quicker to gather along with their axis than to blend a pixel at a time.
MAX_FOLDED_CHANNELS = 24
MAX_FOLDED_TAPS = 1 << 17
# Below this share of an axis in use, the rest is skipped.
SPARSE = 0.9
SPARSE_ROW = 1 / 200  # the last dim is then done an item at a time, not in vectors


def _merged(
    plan: ResizePlan, strides: Shape, result: Layout, starts: Shape, sizes: Shape
) -> list[Dim]:
    """List the dims in memory order, joining neighbours that are not resized."""
    dims: list[Dim] = []
    for axis in result.order:
        length, step = plan.source_shape[axis], strides[axis]
        dim = Dim(axis, length, length, step, result.strides[axis])
        if axis in plan.passes:
            table = plan.table(axis, starts[axis], starts[axis] + sizes[axis])
            dims.append(replace(dim, size=sizes[axis], table=table))
        elif dims and dims[-1].table is None and dims[-1].source_step == length * step:
            dims[-1] = replace(dim, length=dims[-1].length * length, size=dims[-1].size * length)
        elif length > 1:
            dims.append(dim)
    return dims


def _folded(outer: Dim, table: Table, channels: Dim) -> Dim:
    """Join a resized dim and the channels inside it into one."""
    count = channels.length
    counts = np.repeat(np.diff(table.starts), count)
    starts = np.concatenate(([0], np.cumsum(counts)))
    items = np.repeat(np.arange(len(counts)), counts)
    taps = table.starts[items // count] + np.arange(len(items)) - starts[items]
    return replace(
        channels,
        axis=outer.axis,
        length=outer.length * count,
        size=outer.size * count,
        table=Table(starts, table.taps[taps] * count + items % count, table.weights[taps]),
    )


def _without_unused(dim: Dim, share: float) -> Dim:
    if dim.table is None or not len(dim.table.taps):
        return dim
    span = int(np.ptp(dim.table.taps)) + 1
    if span <= dim.size:
        return dim
    used, taps = np.unique(dim.table.taps, return_inverse=True)
    if len(used) >= share * span:
        return dim
    return replace(dim, table=dim.table._replace(taps=taps), used=used)


@cached
def _kernel(
    plan: ResizePlan,
    strides: Shape,
    dtype: DType,
    threads: int,
    starts: Shape | None,
    sizes: Shape | None,
) -> "_kernels.resize.Resize":
    """Prepare the whole result, or the box that `starts` and `sizes` give."""
    result, _ = _prepare(plan, strides, dtype.itemsize)
    dims = _merged(plan, strides, result, starts or (0,) * len(strides), sizes or plan.shape)
    outer, inner = dims[-2:] if len(dims) > 1 else (dims[0], dims[0])
    if (
        inner.table is None
        and outer.table is not None
        and inner.length <= min(MAX_FOLDED_CHANNELS, MAX_FOLDED_TAPS // (len(outer.table.taps) + 1))
        and outer.source_step == inner.length * inner.source_step
    ):
        dims[-2:] = [_folded(outer, outer.table, inner)]
    dims = list(map(_without_unused, dims, [SPARSE] * (len(dims) - 1) + [SPARSE_ROW]))
    passes = [[dim.axis for dim in dims].index(axis) for axis in plan.passes]
    dims, buffer_items = tile(dims, passes, plan.work_dtype.itemsize, threads)
    return _kernels.resize.Resize(dims, passes, buffer_items, dtype, plan.dtype, plan.work_dtype)


@cached
def _prepare(plan: ResizePlan, strides: Shape, itemsize: int) -> tuple[Layout, Shape]:
    """Return the result's layout, and on each axis how long a segment is."""
    result = layout.like(plan.source_shape, strides, itemsize, plan.shape, plan.dtype)
    segments = list(plan.shape)
    for axis in plan.passes:
        rows = SEGMENT_TAPS // max(plan.passes[axis].most_taps(plan.transposed), 1)
        segments[axis] = min(max(rows, 1), plan.shape[axis])
    return result, tuple(segments)


def run_resize(plan: ResizePlan, source: Array, out: Array | None) -> Array:
    if plan.previous:
        source = run_resize(plan.previous, source, None)
    wanted, segments = _prepare(plan, source.strides, source.itemsize)
    result = target(wanted, out, source)
    if result.size == 0:
        return delivered(result, out)
    threads = thread_count()
    if segments == plan.shape:
        _kernel(plan, source.strides, source.dtype, threads, None, None).run(source, result)
    else:
        for starts in product(*map(range, [0] * result.ndim, plan.shape, segments)):
            part = result[tuple(slice(a, a + n) for a, n in zip(starts, segments, strict=True))]
            _kernel(plan, source.strides, source.dtype, threads, starts, part.shape).run(
                source, part
            )
    return delivered(result, out)
