"""The filters of a resize: which samples each output takes, and their weights.

A filter is given coordinates as exact numerators over a grid's unit, so a weight that should be
zero is. It returns a row of ascending taps for each output, and their weights in any scale.
"""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from pyx_ops._plans.resize_grids import Grid
from pyx_ops._types import Array

Weight = Callable[[Array], Array]  # of a sample, by its absolute distance

SPLINE_POLE = sqrt(3) - 2
# By the size of the working type: how many samples away the prefilter falls below its rounding.
PREFILTER_REACH = {4: 12, 8: 28}


class Filter(NamedTuple):
    rows: Callable[[Array, Grid, int, int], tuple[Array, Array]]
    support: int
    stretches: bool = False  # with the spacing of the outputs

    def reach(self, grid: Grid) -> int:
        """No tap lies further from its output's coordinate."""
        stretched = -(-self.support * abs(grid.slope) // grid.unit) if self.stretches else 0
        return max(self.support, stretched)


def _tent(distance: Array) -> Array:
    return np.asarray(np.maximum(1 - distance, 0))


def _keys(a: float, x: Array) -> Array:
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4)
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _b_spline(x: Array) -> Array:
    far, near = np.maximum(2 - x, 0), np.maximum(1 - x, 0)
    return np.asarray(far * far * far - 4 * near * near * near)


def _prefilter(reach: int, distance: Array) -> Array:
    """Turns samples into the coefficients of the B-spline through them."""
    powers = np.append(SPLINE_POLE ** np.arange(reach + 1), 0)
    return np.asarray(powers[np.where(distance <= reach, distance, -1).astype(int)])


def _cardinal(reach: int, distance: Array) -> Array:
    """The prefilter and the B-spline in one."""
    knots = np.floor(distance)[..., None] + np.arange(-1, 3)
    return np.asarray(
        (_prefilter(reach, abs(knots)) * _b_spline(abs(distance[..., None] - knots))).sum(axis=-1)
    )


def _inside(cells: Array, last: int) -> Array:
    return np.asarray(np.minimum(np.maximum(cells, 0), last), np.int64)


def _floor(places: Array, grid: Grid, length: int, reach: int) -> tuple[Array, Array]:
    return _inside(places // grid.unit, length - 1)[:, None], np.ones((len(places), 1))


def _continued(
    weight: Weight, places: Array, grid: Grid, length: int, reach: int
) -> tuple[Array, Array]:
    """Beyond the edge, the edge sample continues."""
    around = np.arange(1 - reach, reach + 1)[:, None].astype(places.dtype)
    cells = places // grid.unit
    distances = abs(around * grid.unit - (places - cells * grid.unit)) / grid.unit
    taps, weights = _inside(cells + around, length - 1), weight(np.asarray(distances, float))
    reaches_edge = taps[0].min() == 0 or taps[-1].max() == length - 1
    for tap in range(1, len(around) * reaches_edge):
        repeated = taps[tap] == taps[tap - 1]
        weights[tap, repeated] += weights[tap - 1, repeated]
        weights[tap - 1, repeated] = 0
    return taps.T, weights.T


def _window(doubled: Array, grid: Grid, length: int, reach: int) -> tuple[Array, Array]:
    """The samples within reach of some doubled numerators, and their distances in that scale."""
    width = min(2 * reach, length)
    firsts = _inside(doubled // (2 * grid.unit) + 1 - reach, length - width)
    # NumPy is slow along a short axis.
    taps = np.add(firsts[:, None], np.arange(width), order="F" if len(firsts) > width else "C")
    return taps, np.asarray(taps, doubled.dtype) * (2 * grid.unit) - doubled[:, None]


def _stretched(
    weight: Weight, places: Array, grid: Grid, length: int, reach: int
) -> tuple[Array, Array]:
    """Taps beyond the edge are dropped."""
    held = np.clip(2 * places, -grid.unit, (2 * length - 1) * grid.unit)
    taps, distances = _window(held, grid, length, reach)
    return taps, weight(np.asarray(abs(distances) / (2 * max(abs(grid.slope), grid.unit)), float))


def _area(places: Array, grid: Grid, length: int, reach: int) -> tuple[Array, Array]:
    taps, distances = _window(2 * places, grid, length, reach)
    lows = np.clip(distances - grid.unit, -grid.slope, grid.slope)
    highs = np.clip(distances + grid.unit, -grid.slope, grid.slope)
    lows[taps == 0], highs[taps == length - 1] = -grid.slope, grid.slope
    return taps, np.asarray((highs - lows) / grid.slope, float)


FILTERS = {
    "linear": Filter(partial(_continued, _tent), 1),
    "nearest": Filter(_floor, 1),
    "cubic": Filter(partial(_continued, partial(_keys, -0.75)), 2),
    "spline": Filter(partial(_continued, _b_spline), 2),
    "area": Filter(_area, 1, stretches=True),
    "antialiased linear": Filter(partial(_stretched, _tent), 1, stretches=True),
    "antialiased cubic": Filter(partial(_stretched, partial(_keys, -0.5)), 2, stretches=True),
    **{
        f"prefilter {reach}": Filter(partial(_continued, partial(_prefilter, reach)), reach + 1)
        for reach in PREFILTER_REACH.values()
    },
    **{
        f"cardinal {reach}": Filter(partial(_continued, partial(_cardinal, reach)), reach + 2)
        for reach in PREFILTER_REACH.values()
    },
}
