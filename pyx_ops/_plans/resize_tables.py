"""One axis of a resize as a sparse matrix."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import sparse
from pyx_ops._plans.resize_filters import FILTERS
from pyx_ops._plans.resize_grids import Grid
from pyx_ops._types import Array, DType

MAX_CACHED_ROWS = 1 << 14  # a longer table would push out the kernel that is made from it
BLOCK_TAPS = 1 << 14  # weighed at a time, so that a filter's temporary arrays stay in cache


class Table(NamedTuple):
    """Output j is the sum of weights[t] * input[taps[t]] for t from starts[j] to starts[j + 1].

    Each output's taps ascend, and none has weight zero.
    """

    starts: Array
    taps: Array
    weights: Array

    @classmethod
    def identity(cls, dtype: DType) -> "Table":
        return cls(np.arange(2, dtype=np.int64), np.zeros(1, np.int64), np.ones(1, dtype))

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

    def rows(self, start: int, stop: int) -> tuple[Array, Array]:
        """Return the taps of some outputs, a row for each, and their weights in any scale."""
        places = self.grid.numerators(start, stop, self.length)
        taps, weights = FILTERS[self.filter].rows(places, self.grid, self.length, self.reach)
        return taps, np.asarray(weights, np.float64) if taps.shape[1] > 1 else np.ones(taps.shape)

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
    rows = [axis.rows(j, j + 1) for j in (ends[0], ends[1] - 1)]
    # A wider filter has zeros within it, so the next output may read what this one skips.
    wide = FILTERS[filter_name].support > 1
    taps = np.concatenate([taps[(weights != 0) | wide] for taps, weights in rows])
    return int(taps.min()), int(taps.max()) + 1


def _forward(axis: Resampling, dtype: DType, start: int, stop: int) -> Table:
    width = max(axis.most_taps(transposed=False), 2 * FILTERS[axis.filter].support)  # at most
    room = (stop - start) * width
    starts = np.zeros(stop - start + 1, np.int64)
    table = Table(starts, np.empty(room, np.int64), np.empty(room, dtype))
    block = max(BLOCK_TAPS // width, 1)
    for first in range(start, stop, block):
        sparse.fill(table, first - start, *axis.rows(first, min(first + block, stop)))
    for array in table[1:]:
        array.resize(starts[-1], refcheck=False)
    return table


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
        return _forward(axis, dtype, start, stop)
    first, last = axis.readers(start, stop)
    table = _forward(axis, dtype, first, last)
    starts, taps, places = sparse.transposed(table, first, start, stop)
    return Table(starts, taps, table.weights[places])


_cached_table = cached(_table)
