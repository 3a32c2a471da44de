"""Where along an axis each output of a resize lies, in exact arithmetic."""

from collections.abc import Callable
from fractions import Fraction
from math import isfinite, lcm
from numbers import Rational, Real
from typing import Any, NamedTuple

import numpy as np

from pyx_ops._plans import arguments
from pyx_ops._types import Array, Shape

HALF = Fraction(1, 2)

# From the extent that the outputs cover and their number: their spacing, and where the first lies.
ALIGNMENTS: dict[str, Callable[[Fraction, int], tuple[Fraction, Fraction]]] = {
    "half_pixel": lambda extent, size: (extent / size, extent / size / 2 - HALF),
    "corners": lambda extent, size: (
        (extent - 1) / (size - 1) if size > 1 else 0 * extent,
        0 * HALF,
    ),
    "asymmetric": lambda extent, size: (extent / size, 0 * HALF),
}


class Grid(NamedTuple):
    """Output j lies at the input coordinate (slope * j + start) / unit."""

    slope: int
    start: int
    unit: int

    def shifted(self, cells: Fraction | int) -> "Grid":
        return _grid(Fraction(self.slope, self.unit), Fraction(self.start, self.unit) + cells)

    def numerators(self, start: int, stop: int, length: int) -> Array:
        """Some outputs' coordinates times `unit`, as Python integers where int64 might overflow."""
        largest = abs(self.slope) * (stop + 2) + abs(self.start) + self.unit * (length + 64)
        outputs = np.asarray(np.arange(start, stop), np.int64 if largest < 2**60 else object)
        return np.asarray(outputs * self.slope + self.start)


IDENTITY = Grid(1, 0, 1)


def _grid(step: Fraction, first: Fraction) -> Grid:
    unit = lcm(step.denominator, first.denominator)
    return Grid(int(step * unit), int(first * unit), unit)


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


def _extent(box: Any, length: int, axis: int) -> tuple[Fraction, Fraction]:
    if box is None:
        return Fraction(0), Fraction(length)
    if not arguments.is_per_axis(box) or len(box) != 2:
        raise ValueError(f"box on axis {axis} must be a pair (lo, hi), got {box!r}")
    low, high = (_edge(value, axis) for value in box)
    if not -(2**62) < low < high < 2**62:
        raise ValueError(f"box on axis {axis} must have lo < hi, within 2**62; got {tuple(box)}")
    return low, high - low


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
        low, extent = _extent(pair, length, axis)
        step, first = ALIGNMENTS[arguments.choice(name, "align", ALIGNMENTS)](extent, size)
        found.append((str(name), _grid(step, low + first)))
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
