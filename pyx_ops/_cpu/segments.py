"""A table takes ten times the memory of its axis, so a very long axis is done in segments."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

from pyx_ops._types import Array, Region

SEGMENT_TAPS = 1 << 19


def pieces(start: int, stop: int, most: int) -> list[tuple[int, int]]:
    return list(pairwise([*range(start, stop, most), stop]))


def slices(region: Region) -> tuple[slice, ...]:
    return tuple(slice(*ends) for ends in region)


def in_segments(
    run: Callable[..., Array],
    plan: Any,
    source: Array,
    result: Array,
    whole_axis: int | None = None,
) -> None:
    """Run a plan of at most two taps for each output on one part of the result at a time."""
    for region in product(*(pieces(0, size, SEGMENT_TAPS) for size in plan.shape)):
        read = list(slices(tuple(plan.reads(axis, *ends) for axis, ends in enumerate(region))))
        if whole_axis is not None:
            read.insert(whole_axis, slice(None))
        run(plan.restricted(region), source[tuple(read)], result[slices(region)])
