"""Results done a segment at a time, to bound the memory of tables and of temporary arrays."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from typing import Any

from pyx_ops._cache import cached
from pyx_ops._plans.arguments import with_lengths
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.resize_tables import Repeat
from pyx_ops._types import Array, Region, Shape

SEGMENT_TAPS = 1 << 19
REPEAT_ROWS = 1024
LONG_AXIS = 1 << 17  # beyond it a table leaves the cache, so one that repeats is quicker
MIN_PER_SHARED = 8


def _pieces(start: int, stop: int, most: int) -> list[tuple[int, int]]:
    return list(pairwise([*range(start, stop, most), stop]))


def slices(region: Region) -> tuple[slice, ...]:
    return tuple(slice(*ends) for ends in region)


def piece_of(shape: Shape, order: Shape, pieces: int, shared: dict[int, int]) -> Shape | None:
    """The lengths of one of some dense pieces of a result, or None if it stays whole.

    `shared` says by axis how many outputs' inputs two neighbouring pieces both read.
    """
    axis = next((a for a in order if shape[a] > 1), order[0])
    length = max(-(-shape[axis] // max(pieces, 1)), MIN_PER_SHARED * shared.get(axis, 0), 1)
    return with_lengths(shape, (axis,), [length]) if length < shape[axis] else None


@cached
def _parts(plan: Any, most: Shape) -> list[tuple[Any, Region, Region]]:
    """Cached, so that each part's plan finds its kernel again."""
    regions = list(product(*map(partial(_pieces, 0), plan.shape, most)))
    reads = [tuple(plan.reads(a, *ends) for a, ends in enumerate(region)) for region in regions]
    return list(zip(map(plan.restricted, regions), regions, reads, strict=True))


def in_segments(
    run: Callable[..., object],
    plan: Any,
    source: Array,
    result: Array,
    whole_axis: int | None = None,
    most: Shape | None = None,
) -> None:
    """Run a plan on one part of the result at a time, of at `most` some lengths."""
    for part, region, inputs in _parts(plan, most or (SEGMENT_TAPS,) * result.ndim):
        read = list(slices(inputs))
        if whole_axis is not None:
            read.insert(whole_axis, slice(None))
        run(part, source[tuple(read)], result[slices(region)])


def _repeat(plan: ResizePlan, axis: int, most_rows: int) -> Repeat | None:
    """The stretch of a long axis for which one small table serves, again and again."""
    repeat = plan.passes[axis].repeat(plan.transposed, min(REPEAT_ROWS, most_rows))
    offset = plan.part.origin(axis)[0]
    first = max(repeat.first - offset, 0)
    stop = min(repeat.first - offset + repeat.times * repeat.rows, plan.shape[axis])
    times = (stop - first) // repeat.rows
    useful = times > 1 and repeat.rows <= 2 * most_rows
    return repeat._replace(first=first, times=times) if useful else None


def _cut(start: int, stop: int, rows: int, busy: tuple[int, int]) -> list[tuple[int, int]]:
    """Outside the `busy` rows, which are all that have taps, segments may be long."""
    low, high = (min(max(end, start), stop) for end in busy)
    idle = _pieces(start, low, SEGMENT_TAPS), _pieces(high, stop, SEGMENT_TAPS)
    return [*idle[0], *_pieces(low, high, rows), *idle[1]]


def resize_segments(plan: ResizePlan) -> Iterator[tuple[Region, Shape]]:
    """Yield regions that cover the result, each with any axis, times and shift to repeat by."""
    cuts = [[(0, size)] for size in plan.shape]
    repeated: tuple[int, Repeat] | None = None
    for axis, resampling in plan.passes.items():
        size = plan.shape[axis]
        rows = max(SEGMENT_TAPS // max(resampling.most_taps(plan.transposed, edges=False), 1), 1)
        if size <= min(rows, LONG_AXIS):
            continue
        busy, offset = (0, size), plan.part.origin(axis)[0]
        if plan.transposed:
            low, high = resampling.reads(0, resampling.size)
            busy = low - offset, high - offset
        cuts[axis] = _cut(0, size, rows, busy)
        if not repeated and (repeat := _repeat(plan, axis, rows)):
            repeated, start = (axis, repeat), repeat.first
            rest = _cut(start + repeat.times * repeat.rows, size, rows, busy)
            cuts[axis] = [*_cut(0, start, rows, busy), (start, start + repeat.rows), *rest]
    for region in product(*cuts):
        if repeated and region[repeated[0]][0] == repeated[1].first:
            yield region, (repeated[0], repeated[1].times, repeated[1].shift)
        else:
            yield region, ()
