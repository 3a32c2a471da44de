"""Resize and its gradient on the CPU."""

from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.resize_tiles import Dim, gathers, row_dim, tile
from pyx_ops._kernels.parallel import thread_count
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._types import Array, DType, Shape

# A table takes ten times the memory of its axis, so a very long axis is done in segments.
SEGMENT_TAPS = 1 << 19
SURELY_FITS = 1 << 22  # items
# Below this share of an axis in use, the rest is skipped.
SPARSE = 0.9
SPARSE_ROW = 1 / 200  # a row is then done an item at a time, not in vectors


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


def _kernel(
    plan: ResizePlan,
    strides: Shape,
    dtype: DType,
    threads: int,
    starts: Shape,
    sizes: Shape,
) -> "_kernels.resize.Resize":
    """Prepare the box of the result that `starts` and `sizes` give."""
    result = layout.like(plan.source_shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    dims = _merged(plan, strides, result, starts, sizes)
    row = row_dim(dims)
    dims = [_without_unused(dim, SPARSE if n < row else SPARSE_ROW) for n, dim in enumerate(dims)]
    passes = [[dim.axis for dim in dims].index(axis) for axis in plan.passes]
    dims, buffer_items = tile(dims, passes, plan.work_dtype.itemsize, threads)
    ways = [gathers(dims, passes, turn) for turn in range(len(passes))]
    types = dtype, plan.dtype, plan.work_dtype
    return _kernels.resize.Resize(dims, passes, ways, buffer_items, *types)


_segment_kernel = cached(_kernel)


class _Prepared(NamedTuple):
    result: Layout
    segments: Shape  # how long one is on each axis
    kernel: "_kernels.resize.Resize | None"  # for a small result

    @property
    def nbytes(self) -> int:
        return self.kernel.nbytes if self.kernel else 0


@cached
def _prepare(plan: ResizePlan, strides: Shape, dtype: DType, threads: int) -> _Prepared:
    result = layout.like(plan.source_shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    segments = list(plan.shape)
    for axis in plan.passes:
        rows = SEGMENT_TAPS // max(plan.passes[axis].most_taps(plan.transposed), 1)
        segments[axis] = min(max(rows, 1), plan.shape[axis])
    # A result that may be too large to allocate must fail before its tables are built.
    if tuple(segments) != plan.shape or not 0 < prod(plan.shape) <= SURELY_FITS:
        return _Prepared(result, tuple(segments), None)
    origin = (0,) * len(strides)
    return _Prepared(result, plan.shape, _kernel(plan, strides, dtype, threads, origin, plan.shape))


def run_resize(plan: ResizePlan, source: Array, out: Array | None) -> Array:
    if plan.previous:
        source = run_resize(plan.previous, source, None)
    given = plan, source.strides, source.dtype, thread_count()
    wanted, segments, kernel = _prepare(*given)
    result = target(wanted, out, source)
    if kernel:
        kernel.run(source, result)
    elif result.size:
        for starts in product(*map(range, [0] * result.ndim, plan.shape, segments)):
            part = result[tuple(slice(a, a + n) for a, n in zip(starts, segments, strict=True))]
            _segment_kernel(*given, starts, part.shape).run(source, part)
    return delivered(result, out)
