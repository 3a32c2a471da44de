"""Resize and its gradient on the CPU: whole, in pieces or in stages."""

from math import prod
from typing import NamedTuple

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.crop import made_dense
from pyx_ops._cpu.resize_passes import kernel_for
from pyx_ops._cpu.resize_tiles import MAX_FOLDED
from pyx_ops._cpu.segments import in_segments, piece_of, resize_segments, slices
from pyx_ops._kernels.parallel import thread_count
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._types import Array, DType, Shape

SURELY_FITS = 1 << 22  # items
WIDE_TAPS = 20
MIN_STAGED, MAX_STAGED = 1 << 19, 1 << 24  # items
MAX_COPIED = 64  # results' worth of a source that is quicker to read once it is dense


_segment_kernel = cached(kernel_for)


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
        between = prod(_in_two(plan)[0].shape)
        piece = _piece(plan, result.order, -(-between // SURELY_FITS), next(iter(plan.passes)))
        if piece or between <= max(MAX_STAGED, prod(plan.shape)):
            return _Prepared(result, True, None, piece, staged=not piece)
    in_place = not _has_short_rows(plan, strides, result.order)
    if not in_place:
        if piece := _piece(plan, result.order, prod(plan.source_shape) // SURELY_FITS):
            return _Prepared(result, in_place, None, piece)
        strides = layout.dense_strides(plan.source_shape, result.order, dtype.itemsize)
    # A result that may be too large to allocate must fail before its tables are built.
    if prod(plan.shape) <= SURELY_FITS:
        (region, repeats), *others = resize_segments(plan)
        if not others and not repeats:
            kernel = kernel_for(plan, strides, dtype, result, threads, region, ())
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
