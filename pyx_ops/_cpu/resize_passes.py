"""The passes that make one region of a resize, as a kernel for one layout."""

from math import prod
from typing import cast

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cpu.resize_tiles import MAX_FOLDED, RUN_COST, Dim, gathers, pairing, row_dim, tile
from pyx_ops._plans import sparse
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import DType, Region, Shape

SHORT_RUN = 128
# Below this share of an axis in use, the rest is skipped.
SPARSE = 0.9
SPARSE_ROW = 1 / 200  # a row is then done an item at a time, not in vectors


def _merged(plan: ResizePlan, strides: Shape, result: Layout, region: Region) -> list[Dim]:
    """List the dims in memory order, joining neighbours that are not resized."""
    dims: list[Dim] = []
    for axis in result.order:
        length, step = plan.source_shape[axis], strides[axis]
        dim = Dim(axis, length, length, step, result.strides[axis])
        if axis in plan.passes:
            dims.append(dim.with_table(plan.table(axis, *region[axis])))
        elif dims and dims[-1].table is None and dims[-1].source_step == length * step:
            dims[-1] = dim._replace(length=dims[-1].length * length, size=dims[-1].size * length)
        elif length > 1:
            dims.append(dim)
    return dims


def _sparse_share(dims: list[Dim], number: int, passes: list[int]) -> float:
    """Skipping on a dim inside the first pass cuts that pass's runs, so it must save more."""
    if number >= row_dim(dims):
        return SPARSE_ROW
    run = prod(dim.length for dim in dims[number + 1 :])
    if number <= passes[0] or (number in passes[:2] and pairing(dims, passes) == 0):
        return SPARSE
    return min(run / (run + RUN_COST), SPARSE)


def _without_unused(dim: Dim, share: float) -> Dim:
    if dim.table is None or share * dim.span <= max(dim.size, sparse.rising_taps(dim.table)):
        return dim
    used, taps = np.unique(dim.table.taps, return_inverse=True)
    if len(used) >= share * dim.span:
        return dim
    return dim.with_table(dim.table._replace(taps=taps.astype(np.int64)), used)


def _is_linear(dim: Dim) -> bool:
    """Then a row of short runs goes in one loop, which converts them at little cost."""
    return dim.most_taps <= 2


def _converts_last(dims: list[Dim], last: int, dtype: DType, work_dtype: DType) -> bool:
    dim, run = dims[last], prod(dim.size for dim in dims[last + 1 :])
    short = dtype != work_dtype and MAX_FOLDED < run < SHORT_RUN // 2
    return short and (dim.size > dim.length or not _is_linear(dim))


def _converts_first(dims: list[Dim], first: int, dtype: DType, work_dtype: DType) -> bool:
    """A blend converts a run each time that it reads it, which is slow if it is short or spaced."""
    table, run = dims[first].table, prod(dim.length for dim in dims[first + 1 :])
    assert table is not None
    if first >= row_dim(dims) or not len(table.taps):
        return False
    reads = len(table.taps) / dims[first].span  # of each run
    if dims[-1].source_step != dtype.itemsize:
        return reads > 2
    if reads <= 2 and dtype.itemsize <= 2 and _is_linear(dims[first]):
        return False
    return dtype != work_dtype and run < SHORT_RUN * min(reads / 2, 1)


def kernel_for(
    plan: ResizePlan,
    strides: Shape,
    dtype: DType,
    result: Layout,
    threads: int,
    region: Region,
    repeats: Shape,
) -> "_kernels.resize.Resize":
    """Prepare a region of the result. `repeats` is empty, or an axis, its times and its shift."""
    dims = _merged(plan, strides, result, region)
    if repeats:
        axis, times, shift = repeats
        at = [dim.axis for dim in dims].index(axis)
        steps = shift * dims[at].source_step, dims[at].size * dims[at].result_step
        # A tile may read its whole dim, and the last repeat has only this much left.
        last_tap = cast(Table, dims[at].table).taps.max(initial=0)
        dims[at] = dims[at]._replace(length=int(last_tap) + 1)
        dims.insert(at, Dim(-1, times, times, *steps))
    passes = [[dim.axis for dim in dims].index(axis) for axis in plan.passes]
    dims = [_without_unused(dim, _sparse_share(dims, n, passes)) for n, dim in enumerate(dims)]
    first = _converts_first(dims, passes[0], dtype, plan.work_dtype)
    last = _converts_last(dims, passes[-1], plan.dtype, plan.work_dtype)
    if first or last:  # a pass that only converts takes whole tiles as its runs
        dims = [Dim(-1, 1, 1, 0, 0).with_table(Table.identity(plan.work_dtype)), *dims]
        passes = [*[0] * first, *(number + 1 for number in passes), *[0] * last]
    paired = pairing(dims, passes)
    dims, buffer_items = tile(dims, passes, paired, plan.work_dtype.itemsize, threads)
    blended = (paired, paired + 1) if paired >= 0 else ()
    ways = [[] if turn in blended else gathers(dims, passes, turn) for turn in range(len(passes))]
    types = dtype, plan.dtype, plan.work_dtype
    return _kernels.resize.Resize(dims, passes, paired, ways, buffer_items, *types)
