"""Where the part of a result that one call computes lies in the whole."""

from collections.abc import Callable
from typing import NamedTuple

from pyx_ops._types import Region, Shape

Reads = Callable[[int, int], tuple[int, int]]


class Part(NamedTuple):
    firsts: Shape  # its first output on each axis
    lows: Shape  # the first input that it is given

    def origin(self, axis: int) -> tuple[int, int]:
        return (self.firsts[axis], self.lows[axis]) if self.firsts else (0, 0)

    def reads(self, axis: int, whole: Reads, start: int, stop: int) -> tuple[int, int]:
        """Ask the whole what some outputs read, counting both from this part's own first."""
        first, low = self.origin(axis)
        ends = whole(first + start, first + stop)
        return ends[0] - low, ends[1] - low

    def narrowed(self, region: Region, read: Region) -> "Part":
        """A part of this part."""
        return Part(
            tuple(self.origin(axis)[0] + start for axis, (start, _) in enumerate(region)),
            tuple(self.origin(axis)[1] + low for axis, (low, _) in enumerate(read)),
        )


WHOLE = Part((), ())


def extents(region: Region) -> Shape:
    return tuple(stop - start for start, stop in region)
