"""Where along an axis each output of a resize lies, in exact arithmetic."""

from collections.abc import Callable
from fractions import Fraction
from math import gcd, isfinite, lcm
from numbers import Rational, Real
from typing import Any, NamedTuple

import numpy as np

from pyx_ops._plans import arguments
from pyx_ops._types import Array, Shape

HALF = Fraction(1, 2)

# The Grid of `size` outputs that cover extent / unit cells, from low / unit on.
ALIGNMENTS: dict[str, Callable[[int, int, int, int], tuple[int, int, int]]] = {
    "half_pixel": lambda size, low, extent, unit: (
        2 * extent,
        (2 * low - unit) * size + extent,
        2 * unit * size,
    ),
    "corners": lambda size, low, extent, unit: (
        (extent - unit, low * (size - 1), unit * (size - 1)) if size > 1 else (0, low, unit)
    ),
    "asymmetric": lambda size, low, extent, unit: (extent, low * size, unit * size),
}


class Grid(NamedTuple):
    """Output j lies at the input coordinate (slope * j + start) / unit."""

    slope: int
    start: int
    unit: int

    def shifted(self, cells: Fraction | int) -> "Grid":
        (slope, start, unit), (shift, parts) = self, cells.as_integer_ratio()
        return _reduced(slope * parts, start * parts + shift * unit, unit * parts)

    def numerators(self, start: int, stop: int, length: int) -> Array:
        """Some outputs' coordinates times `unit`, as Python integers where int64 might overflow."""
        largest = abs(self.slope) * (stop + 2) + abs(self.start) + self.unit * (length + 64)
        outputs = np.asarray(np.arange(start, stop), np.int64 if largest < 2**60 else object)
        return np.asarray(outputs * self.slope + self.start)


IDENTITY = Grid(1, 0, 1)


def _reduced(slope: int, start: int, unit: int) -> Grid:
    common = gcd(slope, start, unit)
    return Grid(slope // common, start // common, unit // common)


def boxes_per_axis(box: Any) -> Any:
    """Return `box` if it has a pair for each axis, and None if it is one pair for all."""
    if arguments.is_per_axis(box) and all(b is None or arguments.is_per_axis(b) for b in box):
        return box
    return None


def _edge(value: Any, axis: int) -> Fraction:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"box on axis {axis} must hold numbers, got {value!r}")
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if not isfinite(value):
        raise ValueError(f"box on axis {axis} must be finite, got {value}")
    return Fraction(float(value))


def _extent(box: Any, length: int, axis: int) -> tuple[int, int, int]:
    """A box's low end and its extent, as numerators, and their denominator."""
    if box is None:
        return 0, length, 1
    if not arguments.is_per_axis(box) or len(box) != 2:
        raise ValueError(f"box on axis {axis} must be a pair (lo, hi), got {box!r}")
    low, high = (_edge(value, axis) for value in box)
    if not -(2**62) < low < high < 2**62:
        raise ValueError(f"box on axis {axis} must have lo < hi, within 2**62; got {tuple(box)}")
    unit = lcm(low.denominator, high.denominator)
    return int(low * unit), int((high - low) * unit), unit


def grids(
    lengths: Shape, sizes: Shape, axes: Shape, align: Any, box: Any
) -> list[tuple[str, Grid]]:
    """Return the alignment and the grid of each of `axes`."""
    aligns = arguments.spread(align, axes, "align")
    boxes = (
        (box,) * len(axes) if boxes_per_axis(box) is None else arguments.spread(box, axes, "box")
    )
    found = []
    for length, size, axis, name, pair in zip(lengths, sizes, axes, aligns, boxes, strict=True):
        extent = _extent(pair, length, axis)
        grid = ALIGNMENTS[arguments.choice(name, "align", ALIGNMENTS)](size, *extent)
        found.append((str(name), _reduced(*grid)))
    return found


def affine(input_size: Any, size: Any, align: Any, box: Any) -> Array:
    given = input_size, size, align, boxes_per_axis(box)
    axes = tuple(range(next((len(v) for v in given if arguments.is_per_axis(v)), 1)))
    lengths = arguments.integers(input_size, axes, "input_size", 1)
    sizes = arguments.integers(size, axes, "size", 1)
    if max(*lengths, *sizes, 0) >= 2**63:
        raise ValueError(f"input_size {lengths} and size {sizes} must fit 64 bits")
    matrix = np.eye(len(axes) + 1)
    for axis, (_, grid) in enumerate(grids(lengths, sizes, axes, align, box)):
        # A lone output at a corner has no spacing. Any will do, but 0 would make this singular.
        matrix[axis, axis] = grid.slope / grid.unit if grid.slope or sizes[axis] > 1 else 1
        matrix[axis, -1] = grid.start / grid.unit
    return matrix
