"""Where the part of a result that one call computes lies in the whole."""

from typing import NamedTuple

from pyx_ops._types import Region, Shape


class Part(NamedTuple):
    firsts: Shape  # its first output on each axis
    lows: Shape  # the first input that it is given

    @classmethod
    def of(cls, region: Region, read: Region) -> "Part":
        return cls(tuple(start for start, _ in region), tuple(low for low, _ in read))


def extents(region: Region) -> Shape:
    return tuple(stop - start for start, stop in region)
