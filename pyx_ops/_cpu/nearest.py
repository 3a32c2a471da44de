"""Nearest-neighbour resizing on the CPU."""

from fractions import Fraction
from math import prod

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.segments import SEGMENT_TAPS, in_segments
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Dim, joined
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._types import Array, Shape

MAX_PIXEL_BYTES = 1024  # adjacent channels up to this size move as one item
SHORT_ROW_BYTES = 128  # a shorter row is folded into the dim outside it
MIN_SHUFFLED = 24  # items of a row that is quicker to shuffle alone than to fold and pick
LONG_AXIS = 2048
MIN_REPEATED = 128  # outputs of a table that serves a long axis again and again
MAX_FOLDED = 1 << 14
GROUP = 128  # rows that are folded, of too many to fold them all
MAX_SHUFFLED_BYTES = 1 << 16  # of a row
SHUFFLE = np.dtype([("base", np.intp), ("selector", np.uint8, 16)])

Described = tuple[int, int, Array | None]


def _offsets(dim: Described) -> Array:
    count, step, offsets = dim
    return np.arange(count) * step if offsets is None else offsets


def _period(plan: ResizePlan, axis: int) -> tuple[int, int]:
    """The outputs for which one table serves, again and again, and the inputs that they pass."""
    size, resampling = plan.shape[axis], plan.passes[axis]
    slope, start, unit = resampling.grid
    clamped = start < 0 or start + slope * (resampling.size - 1) >= resampling.length * unit
    shift, rows = Fraction(slope, unit).as_integer_ratio()
    if size <= LONG_AXIS or slope <= 0 or clamped or size % rows:
        return size, 0
    periods = max(n for n in range(1, LONG_AXIS // rows + 2) if size // rows % n == 0)
    too_short = periods * rows < MIN_REPEATED and size <= SEGMENT_TAPS
    return (size, 0) if too_short else (periods * rows, periods * shift)


def _shuffles(row: Described, size: int) -> tuple[Array, int] | None:
    """Take each block of a row from some bytes of its source, if they all lie so close."""
    count, _, offsets = row
    unit, units, reaches = (1, 16, [32]) if size % 4 else (4, 8, [64, 128])
    if offsets is None or size >= 16 or not unit * units <= count * size <= MAX_SHUFFLED_BYTES:
        return None
    sources = np.add.outer(offsets, np.arange(0, size, unit)).ravel()
    starts = np.minimum(np.arange(0, len(sources), units), len(sources) - units)
    blocks = sources[np.add.outer(starts, np.arange(units))]
    for reach in reaches:
        bases = np.minimum(blocks.min(axis=1), sources.max() + unit - reach)
        places, misaligned = np.divmod(blocks - bases[:, None], unit)
        if bases.min() >= sources.min() and places.max() < reach // unit and not misaligned.any():
            shuffles = np.zeros(len(bases), SHUFFLE)
            shuffles["base"], shuffles["selector"][:, :units] = bases, places
            return shuffles, reach
    return None


@cached
def prepare(plan: ResizePlan, strides: Shape, order: Shape) -> "_kernels.nearest.Nearest":
    size = plan.dtype.itemsize
    dims = joined(
        Dim.whole(plan.shape[a], (strides[a],), a if a in plan.passes else -1) for a in order
    )
    inner = dims[-1]
    if (
        len(dims) > 1
        and inner.role < 0
        and inner.steps == (size,)
        and inner.size * size <= MAX_PIXEL_BYTES
    ):
        size *= dims.pop().size
    described: list[Described] = []
    for count, (step,), _, _, axis in dims:
        rows, shift = _period(plan, axis) if axis >= 0 else (count, 0)
        described += [(count // rows, shift * step, None)] * (rows < count)
        described.append((rows, step, plan.table(axis, 0, rows).taps * step if axis >= 0 else None))
    items, shuffles = prod(count for count, _, _ in described), _shuffles(described[-1], size)
    while len(described) > 1 and described[-1][0] * size < SHORT_ROW_BYTES:
        count, step, offsets = described[-2]
        if count * described[-1][0] > MAX_FOLDED:
            if len(described) > 2 or offsets is not None:
                break
            described[:1] = [(-(-count // GROUP), GROUP * step, None), (GROUP, step, None)]
        outer, row = map(_offsets, described[-2:])
        folded = len(outer) * len(row), 0, np.add.outer(outer, row).ravel()
        folded_shuffles = _shuffles(folded, size)
        if shuffles is not None and folded_shuffles is None and len(row) >= MIN_SHUFFLED:
            break
        described[-2:], shuffles = [folded], folded_shuffles
    return _kernels.nearest.Nearest(described, items, size, shuffles)


@cached
def is_long(plan: ResizePlan) -> bool:
    return any(_period(plan, axis)[0] > SEGMENT_TAPS for axis in plan.passes)


def run_nearest(plan: ResizePlan, source: Array, out: Array | None) -> Array:
    wanted = layout.like(source.shape, source.strides, source.itemsize, plan.shape, plan.dtype)
    result = target(wanted, out, source)
    if result.size and is_long(plan):
        in_segments(run_nearest, plan, source, result)
        return delivered(result, out)
    if result.size:
        prepare(plan, source.strides, wanted.order).run(source, result)
    return delivered(result, out, moved_from=source)
