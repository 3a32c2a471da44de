"""Resize and its gradient on the CPU."""

from dataclasses import replace
from math import prod
from typing import NamedTuple, cast

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.crop import made_dense
from pyx_ops._cpu.resize_tiles import MAX_FOLDED, RUN_COST, Dim, gathers, pairing, row_dim, tile
from pyx_ops._cpu.segments import in_segments, piece_of, resize_segments, slices
from pyx_ops._kernels.parallel import thread_count
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import Array, DType, Region, Shape

SHORT_RUN = 128
SURELY_FITS = 1 << 22  # items
WIDE_TAPS, MIN_STAGED = 20, 1 << 19  # the latter in items
MAX_COPIED = 64  # results' worth of a source that is quicker to read once it is dense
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
            start, stop = region[axis]
            dims.append(replace(dim, size=stop - start, table=plan.table(axis, start, stop)))
        elif dims and dims[-1].table is None and dims[-1].source_step == length * step:
            dims[-1] = replace(dim, length=dims[-1].length * length, size=dims[-1].size * length)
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
    if dim.table is None or not len(dim.table.taps):
        return dim
    span = int(np.ptp(dim.table.taps)) + 1
    if share * span <= dim.size:
        return dim
    used, taps = np.unique(dim.table.taps, return_inverse=True)
    if len(used) >= share * span:
        return dim
    return replace(dim, table=dim.table._replace(taps=taps), used=used)


def _converts_first(dims: list[Dim], first: int, dtype: DType, work_dtype: DType) -> bool:
    """A blend converts a run each time that it reads it, which is slow if it is short or spaced."""
    table, run = dims[first].table, prod(dim.length for dim in dims[first + 1 :])
    assert table is not None
    if first >= row_dim(dims) or not len(table.taps):
        return False
    reads = len(table.taps) / (int(np.ptp(table.taps)) + 1)  # of each run
    if dims[-1].source_step != dtype.itemsize:
        return reads > 2
    return dtype != work_dtype and run < SHORT_RUN * min(reads / 2, 1)


def _kernel(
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
        dims[at] = replace(dims[at], length=int(last_tap) + 1)
        dims.insert(at, Dim(-1, times, times, *steps))
    passes = [[dim.axis for dim in dims].index(axis) for axis in plan.passes]
    dims = [_without_unused(dim, _sparse_share(dims, n, passes)) for n, dim in enumerate(dims)]
    first = _converts_first(dims, passes[0], dtype, plan.work_dtype)
    last_run = prod(dim.size for dim in dims[passes[-1] + 1 :])
    last = plan.dtype != plan.work_dtype and MAX_FOLDED < last_run < SHORT_RUN // 2
    if first or last:  # a pass that only converts takes whole tiles as its runs
        dims = [Dim(-1, 1, 1, 0, 0, Table.identity(plan.work_dtype)), *dims]
        passes = [*[0] * first, *(number + 1 for number in passes), *[0] * last]
    paired = pairing(dims, passes)
    dims, buffer_items = tile(dims, passes, paired, plan.work_dtype.itemsize, threads)
    blended = (paired, paired + 1) if paired >= 0 else ()
    ways = [[] if turn in blended else gathers(dims, passes, turn) for turn in range(len(passes))]
    types = dtype, plan.dtype, plan.work_dtype
    return _kernels.resize.Resize(dims, passes, paired, ways, buffer_items, *types)


_segment_kernel = cached(_kernel)


def _has_short_rows(plan: ResizePlan, strides: Shape, order: Shape) -> bool:
    """Whether gaps leave only a few items together, as in `rgba[..., :3]`, and many are read."""
    dims = layout.joined(layout.Dim.whole(plan.source_shape[a], (strides[a],)) for a in order)
    read = prod(plan.source_shape) <= max(MAX_COPIED * prod(plan.shape), SURELY_FITS)
    return read and len(dims) > 1 and dims[-1].size <= MAX_FOLDED


def _piece(plan: ResizePlan, order: Shape, pieces: int, free_axis: int = -1) -> Shape | None:
    """Cutting `free_axis` repeats no work."""
    taps = _taps(plan) | {free_axis: 0}
    shared = {a: -(-taps[a] * plan.shape[a] // plan.source_shape[a]) for a in plan.passes}
    return piece_of(plan.shape, order, pieces, shared)


def _taps(plan: ResizePlan) -> dict[int, int]:
    return {a: given.most_taps(plan.transposed, edges=False) for a, given in plan.passes.items()}


def _overlaps_widely(plan: ResizePlan) -> bool:
    """Whether tiles would repeat the first pass many times over, for the later ones' taps."""
    wide = [taps >= WIDE_TAPS for taps in _taps(plan).values()]
    return sum(wide[1:]) > 1 and not plan.previous and prod(plan.source_shape) > MIN_STAGED


_in_two = cached(ResizePlan.in_two)


class _Prepared(NamedTuple):
    result: Layout
    in_place: bool
    kernel: "_kernels.resize.Resize | None" = None  # for a small result
    piece: Shape | None = None  # of the result at a time, to keep temporary arrays small
    staged: bool = False  # the first pass writes an array of its own

    @property
    def nbytes(self) -> int:
        return self.kernel.nbytes if self.kernel else 0


@cached
def prepare(plan: ResizePlan, strides: Shape, dtype: DType, threads: int) -> _Prepared:
    result = layout.like(plan.source_shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    if 0 in plan.shape:
        return _Prepared(result, True)
    if _overlaps_widely(plan):
        pieces = -(-prod(_in_two(plan)[0].shape) // SURELY_FITS)
        piece = _piece(plan, result.order, pieces, next(iter(plan.passes)))
        return _Prepared(result, True, None, piece, staged=True)
    in_place = not _has_short_rows(plan, strides, result.order)
    if not in_place:
        if piece := _piece(plan, result.order, prod(plan.source_shape) // SURELY_FITS):
            return _Prepared(result, in_place, None, piece)
        strides = layout.dense_strides(plan.source_shape, result.order, dtype.itemsize)
    # A result that may be too large to allocate must fail before its tables are built.
    if prod(plan.shape) <= SURELY_FITS:
        (region, repeats), *others = resize_segments(plan)
        if not others and not repeats:
            kernel = _kernel(plan, strides, dtype, result, threads, region, ())
            return _Prepared(result, in_place, kernel)
    return _Prepared(result, in_place)


def run_resize(plan: ResizePlan, source: Array, out: Array | None) -> Array:
    if plan.previous:
        source = run_resize(plan.previous, source, None)
    threads = thread_count()
    wanted, in_place, kernel, piece, staged = prepare(plan, source.strides, source.dtype, threads)
    result = target(wanted, out, source)
    if piece:
        in_segments(run_resize, plan, source, result, most=piece)
        return delivered(result, out)
    source = source if in_place else made_dense(source, wanted.order)
    if staged:
        first, rest = _in_two(plan)
        run_resize(rest, run_resize(first, source, None), result)
    elif kernel:
        kernel.run(source, result)
    elif result.size:
        given = plan, source.strides, source.dtype, wanted, threads
        for region, repeats in resize_segments(plan):
            _segment_kernel(*given, region, repeats).run(source, result[slices(region)])
    return delivered(result, out)
