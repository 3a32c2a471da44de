"""One axis of a resize as a sparse matrix: where each output samples, and with what weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._types import Array, DType


class Grid(NamedTuple):
    """Output j lies at the input coordinate (slope * j + start) / unit, exactly."""

    slope: int
    start: int
    unit: int


ALIGNMENTS: dict[str, Callable[[int, int], Grid]] = {
    "half_pixel": lambda length, size: Grid(2 * length, length - size, 2 * size),
    "corners": lambda length, size: Grid(length - 1, 0, max(size - 1, 1)),
    "asymmetric": lambda length, size: Grid(length, 0, size),
}


class Filter(NamedTuple):
    weight: Callable[[Array], Array]  # of a sample, by its distance
    support: int


FILTERS = {"linear": Filter(lambda distance: 1 - np.abs(distance), 1)}


class Table(NamedTuple):
    """Output j is the sum of weights[t] * input[taps[t]] for t from starts[j] to starts[j + 1].

    Each output's taps ascend, and none has weight zero.
    """

    starts: Array
    taps: Array
    weights: Array

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def _starts(counts: Array) -> Array:
    return np.concatenate(([0], np.cumsum(counts)))


def _forward(
    length: int, grid: Grid, mode: str, dtype: DType, start: int, stop: int
) -> tuple[Array, Array]:
    """Return the taps and weights of some outputs, a row for each, zero weights included."""
    steps = np.arange(stop - start)
    # Whole cells are taken out first, so that no product overflows.
    first_cell, first_rest = divmod(grid.slope * start + grid.start, grid.unit)
    carries, rests = np.divmod(first_rest + grid.slope % grid.unit * steps, grid.unit)
    cells = first_cell + grid.slope // grid.unit * steps + carries
    kernel = FILTERS[mode]
    reach = np.arange(1 - kernel.support, kernel.support + 1)[:, None]
    taps = np.clip(cells + reach, 0, length - 1)
    weights = kernel.weight(reach - rests / grid.unit)
    for tap in range(1, len(reach)):  # the edge sample continues, as one tap
        repeated = taps[tap] == taps[tap - 1]
        weights[tap, repeated] += weights[tap - 1, repeated]
        weights[tap - 1, repeated] = 0
    # The largest weight absorbs the rounding of the rest, so that ones stay ones.
    weights = weights.astype(dtype)
    largest = weights.argmax(axis=0)
    weights[largest, steps] = 0
    weights[largest, steps] = 1 - weights.sum(axis=0)
    return taps.T, weights.T


@cached
def axis_table(
    length: int,
    size: int,
    mode: str,
    align: str,
    transposed: bool,
    dtype: DType,
    start: int,
    stop: int,
) -> Table:
    """Return rows `start` to `stop` of the matrix from `length` to `size`, or of its transpose."""
    grid = ALIGNMENTS[align](length, size)
    if not transposed:
        taps, weights = _forward(length, grid, mode, dtype, start, stop)
        real = weights != 0
        return Table(_starts(real.sum(axis=1)), taps[real], weights[real])

    def outputs_below(coordinate: int) -> int:
        return min(max(-((grid.start - coordinate * grid.unit) // grid.slope), 0), size)

    first = outputs_below(start - FILTERS[mode].support) if start > 0 else 0
    last = outputs_below(stop - 1 + FILTERS[mode].support) if stop < length else size
    taps, weights = _forward(length, grid, mode, dtype, first, last)
    real = (weights != 0) & (start <= taps) & (taps < stop)
    rows = taps[real] - start
    by_row = np.argsort(rows, kind="stable")
    return Table(
        _starts(np.bincount(rows, minlength=stop - start)),
        first + np.nonzero(real)[0][by_row],
        weights[real][by_row],
    )
