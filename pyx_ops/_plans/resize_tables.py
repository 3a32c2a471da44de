"""One axis of a resize as a sparse matrix."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.resize_filters import FILTERS
from pyx_ops._plans.resize_grids import Grid
from pyx_ops._types import Array, DType

MAX_CACHED_ROWS = 1 << 14  # a longer table would push out the kernel that is made from it


class Table(NamedTuple):
    """Output j is the sum of weights[t] * input[taps[t]] for t from starts[j] to starts[j + 1].

    Each output's taps ascend, and none has weight zero.
    """

    starts: Array
    taps: Array
    weights: Array

    @classmethod
    def identity(cls, dtype: DType) -> "Table":
        return cls(np.arange(2), np.zeros(1, np.int64), np.ones(1, dtype))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


class Repeat(NamedTuple):
    """From `first` on, a table's rows come again every `rows` rows, `shift` inputs further on."""

    first: int
    rows: int
    shift: int
    times: int


@dataclass(frozen=True)
class Resampling:
    length: int
    size: int
    filter: str
    grid: Grid

    @property
    def reach(self) -> int:
        return FILTERS[self.filter].reach(self.grid)

    def most_taps(self, transposed: bool, edges: bool = True) -> int:
        """Roughly the longest row of the table. A transpose's `edges` take all that lies beyond."""
        taps = min(2 * self.reach, self.length)
        if not transposed:
            return taps
        slope, start, unit = self.grid
        if slope <= 0:
            return self.size
        outside = max(-start // slope, self.size - (self.length * unit - start) // slope, 0)
        return min(-(-taps * unit // slope) + outside * edges, self.size)

    def table(self, transposed: bool, dtype: DType, start: int, stop: int) -> Table:
        """Return some rows of the matrix from `length` to `size`, or of its transpose."""
        build = _cached_table if stop - start <= MAX_CACHED_ROWS else _table
        return build(
            self.length, self.size, self.filter, *self.grid, transposed, dtype, start, stop
        )

    def rows(self, dtype: DType, start: int, stop: int) -> tuple[Array, Array]:
        """Return the taps and weights of some outputs, a row for each, zero weights included."""
        places = self.grid.numerators(start, stop, self.length)
        taps, weights = FILTERS[self.filter].rows(places, self.grid, self.length, self.reach)
        if taps.shape[1] == 1:
            return taps, np.ones(taps.shape, dtype)
        weights = (weights / _totals(weights)[:, None]).astype(dtype)
        # The largest weight absorbs the rounding of the rest, so that ones stay ones.
        largest = np.arange(len(weights)), weights.argmax(axis=1)
        weights[largest] = 0
        weights[largest] = 1 - _totals(weights)
        return taps, weights

    def reads(self, start: int, stop: int) -> tuple[int, int]:
        """Return a range of inputs that holds all those which some outputs read."""
        return _reads(self.length, self.size, self.filter, *self.grid, start, stop)

    def repeat(self, transposed: bool, least_rows: int) -> Repeat:
        """Away from the edges, weights have the period of the grid. It may fit no times."""
        slope, _, unit = self.grid
        first, stop = self.readers(0, 1)[1], self.readers(self.length - 1, self.length)[0]
        if slope <= 0 or first >= stop:
            return Repeat(0, 1, 0, 0)
        shift, rows = Fraction(slope, unit).as_integer_ratio()
        if transposed:
            first = self.reads(first, first + 1)[1] + 2 * self.reach
            stop, rows, shift = self.reads(stop - 1, stop)[0] - 2 * self.reach, shift, rows
        periods = -(-least_rows // rows)
        return Repeat(
            first, periods * rows, periods * shift, max(stop - first, 0) // (periods * rows)
        )

    def readers(self, start: int, stop: int) -> tuple[int, int]:
        """Return a range of outputs that holds all those which read some inputs."""
        slope, origin, unit = self.grid
        if slope <= 0:
            return 0, self.size

        def outputs_below(coordinate: int) -> int:
            return min(max(-((origin - coordinate * unit) // slope), 0), self.size)

        low, high = start - self.reach, stop + self.reach
        first = outputs_below(low) if low > 0 else 0
        return first, outputs_below(high) if high < self.length else self.size


@cached
def _reads(
    length: int, size: int, filter_name: str, slope: int, origin: int, unit: int, *ends: int
) -> tuple[int, int]:
    axis = Resampling(length, size, filter_name, Grid(slope, origin, unit))
    rows = [axis.rows(np.dtype(np.float64), j, j + 1) for j in (ends[0], ends[1] - 1)]
    # A wider filter has zeros within it, so the next output may read what this one skips.
    wide = FILTERS[filter_name].support > 1
    taps = np.concatenate([taps[(weights != 0) | wide] for taps, weights in rows])
    return int(taps.min()), int(taps.max()) + 1


def _totals(weights: Array) -> Array:
    """Of each row. NumPy's order of addition follows the layout, which a single row lacks."""
    if weights.shape[1] <= 4:  # quicker by columns
        return np.asarray(sum(weights.T, np.zeros(len(weights))))
    return np.asarray(np.ascontiguousarray(weights, np.float64).sum(axis=1))


def _starts(counts: Array) -> Array:
    return np.concatenate(([0], np.cumsum(counts)))


def _table(
    length: int,
    size: int,
    filter_name: str,
    slope: int,
    origin: int,
    unit: int,
    transposed: bool,
    dtype: DType,
    start: int,
    stop: int,
) -> Table:
    axis = Resampling(length, size, filter_name, Grid(slope, origin, unit))
    if not transposed:
        taps, weights = axis.rows(dtype, start, stop)
        if weights.all():
            return Table(np.arange(len(taps) + 1) * taps.shape[1], taps.ravel(), weights.ravel())
        real = weights != 0
        return Table(_starts(real.sum(axis=1)), taps[real], weights[real])
    first, last = axis.readers(start, stop)
    taps, weights = axis.rows(dtype, first, last)
    real = (weights != 0) & (start <= taps) & (taps < stop)
    rows = taps[real] - start
    by_row = np.argsort(rows, kind="stable")
    return Table(
        _starts(np.bincount(rows, minlength=stop - start)),
        first + np.nonzero(real)[0][by_row],
        weights[real][by_row],
    )


_cached_table = cached(_table)
