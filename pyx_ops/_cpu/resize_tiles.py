"""How a resize's result is cut into tiles whose passes stay in cache."""

from itertools import pairwise
from math import gcd, prod
from operator import attrgetter, truediv
from typing import NamedTuple, cast

import numpy as np

from pyx_ops import _kernels
from pyx_ops._plans import sparse
from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import Array, Shape

SCRATCH_BYTES, MAX_SCRATCH_BYTES = 1 << 19, 1 << 24  # the latter where tiles overlap widely
MAX_REPEATED = 1.3, 1.6  # the growth in work that a halving is worth; more if it feeds a thread
NEARLY_FREE = 1.02  # such a halving is taken with no look at the dims inside
MIN_TILE_BYTES, MAX_TILE_BYTES = 1 << 18, 1 << 22  # read and written
TILES_PER_THREAD = 8
BLOCK = 16  # a row is cut between whole vectors
RUN_COST = 200  # of starting a run, in items
JUMP_COST = 500  # of reading on at another place in the source
# Up to here, items are quicker to gather along with the dim outside them than to blend as a run.
MAX_FOLDED = 24
MAX_PACKED_TAPS = 1 << 21  # packing can take a whole Term for a tap
# If the second pass shrinks, grows by up to a half, or grows more: it repeats the first as often.
MIN_PAIRED_RUN = 64, 256, 1024
MIN_PIXEL_BYTES = 64  # shorter runs than the above are paired too, a row of them at a time
MIN_PIXELS = 32, 8  # in such a row, and in one that is at least halved
SHORT_ROW = 48  # shorter ones are gathered several at a time


class Dim(NamedTuple):
    axis: int
    length: int
    size: int
    source_step: int
    result_step: int
    table: Table | None = None
    used: Array | None = None  # the source positions that the table's taps number
    tiles: Array | None = None  # a row for each: outputs start and stop, inputs low and high
    fewest_taps: int = 0  # of an output
    most_taps: int = 0
    span: int = 1  # from the lowest tap to the highest

    def with_table(self, table: Table, used: Array | None = None) -> "Dim":
        size = len(table.starts) - 1
        low, high = sparse.extent(table, 0, size)
        kept = self.axis, self.length, size, self.source_step, self.result_step
        return Dim(*kept, table, used, None, *sparse.row_lengths(table), high - low)


def row_dim(dims: list[Dim]) -> int:
    """The dim that rows run along. Those inside it are short, and are never cut."""
    row = len(dims) - 1
    while (
        row
        and max(prod(d.size for d in dims[row:]), prod(d.length for d in dims[row:])) <= MAX_FOLDED
    ):
        row -= 1
    return row


def _units(dims: list[Dim], row: int) -> list[int]:
    inner = [dim.size for dim in dims[row + 1 :]]
    return [*[1] * row, BLOCK // gcd(BLOCK, prod(inner)), *inner]


def _cut(dim: Dim, width: int, unit: int, spare: int) -> list[Shape]:
    """A whole dim reads up to `spare` inputs that it does not need, so that its rows join up."""
    outputs = list(pairwise([*range(0, max(dim.size - unit + 1, 1), width), dim.size]))
    if dim.table is None:
        inputs = outputs
    elif len(outputs) == 1 and dim.used is None and dim.length - dim.span <= spare:
        inputs = [(0, dim.length)]
    else:  # a tile that reads nothing still gets one input, so that no buffer is empty
        inputs = [sparse.extent(dim.table, *ends) for ends in outputs]
    return [own + read for own, read in zip(outputs, inputs, strict=True)]


def pairing(dims: list[Dim], passes: list[int]) -> int:
    """The pass to do along with the next, or -1. That skips the largest stage that it can."""
    extents, best, most = [dim.length for dim in dims], -1, 0
    for turn, pair in enumerate(pairwise(passes)):
        extents[pair[0]] = dims[pair[0]].size
        both = [dims[number] for number in pair]
        tables = [cast(Table, dim.table) for dim in both]
        growth = (both[1].size > both[1].length) + (both[1].size > 1.5 * both[1].length)
        row, run = dims[max(pair)], prod(extents[max(pair) + 1 :])
        pays = run >= MIN_PAIRED_RUN[growth] or (
            not growth
            and run * tables[0].weights.itemsize >= MIN_PIXEL_BYTES
            and row.length >= MIN_PIXELS[row.length >= 2 * row.size]
            and all(len(t.taps) > 1.5 * dim.size for t, dim in zip(tables, both, strict=True))
        )
        is_linear = all(dim.fewest_taps >= 1 and dim.most_taps <= 2 for dim in both)
        if pays and is_linear and prod(extents) > most:
            best, most = turn, prod(extents)
    return best


def _stages(
    windows: list[int], widths: list[int], passes: list[int], paired: int, row: int
) -> list[tuple[int, int]]:
    """Return the items and the rows of a tile's source, and of what each pass makes of it."""
    extents = list(windows)
    stages = [(prod(extents), prod(extents[:row]))]
    for turn, number in enumerate(passes):
        extents[number] = widths[number]
        if turn != paired:
            stages.append((prod(extents), prod(extents[:row])))
    return stages


def _buffers(stages: list[tuple[int, int]]) -> tuple[int, int]:
    between = [items for items, _ in stages[1:-1]]
    return max(between[0::2], default=0), max(between[1::2], default=0)


def _window(dim: Dim, width: int) -> int:
    """The inputs of `width` outputs: at least their share, or a cut would seem a gain."""
    if dim.table is None:
        return width
    spread = (width - 1) * dim.span // dim.size + dim.most_taps
    return min(max(spread, -(-width * dim.span // dim.size)), dim.span)


class _Tiling(NamedTuple):
    cost: int
    tiles: float
    widths: list[int]
    stages: list[tuple[int, int]]


def _widths(
    dims: list[Dim], passes: list[int], paired: int, itemsize: int, threads: int
) -> list[int]:
    """Halve a tile until it fits, each time on the dim where that repeats the least work."""
    row = row_dim(dims)
    units, sizes = _units(dims, row), [dim.size for dim in dims]

    def tiling(widths: list[int]) -> _Tiling:
        windows = list(map(_window, dims, widths))
        stages = _stages(windows, widths, passes, paired, row)
        items, rows = map(sum, zip(*stages, strict=True))
        per_tile, tiles = items + RUN_COST * rows, prod(map(truediv, sizes, widths))
        cut = max((n for n, width in enumerate(widths) if width < sizes[n]), default=0)
        per_tile += JUMP_COST * prod(windows[:cut])
        if dims[row].table is not None:  # a gather takes about as long for fewer rows
            per_tile *= -(-_kernels.resize.Resize.ROWS_GATHERED // prod(widths[:row]))
        return _Tiling(round(per_tile * tiles), tiles, widths, stages)

    def moved(stages: list[tuple[int, int]]) -> int:
        return (stages[0][0] + stages[-1][0]) * itemsize

    cost, tiles, widths, stages = tiling(sizes)
    limit = min(max(moved(stages) // (TILES_PER_THREAD * threads), MIN_TILE_BYTES), MAX_TILE_BYTES)
    while True:
        scratch = sum(_buffers(stages)) * itemsize
        if moved(stages) <= limit and scratch <= SCRATCH_BYTES:
            return widths
        halved = []
        for number, (width, unit) in enumerate(zip(widths, units, strict=True)):
            half = -(-width // (2 * unit)) * unit
            if half < width:
                halved.append(tiling([*widths[:number], half, *widths[number + 1 :]]))
                if halved[-1].cost <= NEARLY_FREE * cost:
                    break
        if not halved:
            return widths
        best = min(halved, key=attrgetter("cost"))
        idle_threads = threads > 1 and tiles < 2 * threads
        if scratch <= MAX_SCRATCH_BYTES and best.cost > MAX_REPEATED[idle_threads] * cost:
            return widths
        cost, tiles, widths, stages = best


def tile(
    dims: list[Dim], passes: list[int], paired: int, itemsize: int, threads: int
) -> tuple[list[Dim], tuple[int, int]]:
    """Return the dims with their tiles, and the items in the two buffers that passes write."""
    spares = [RUN_COST // 8 // prod(d.length for d in dims[n + 1 :]) for n in range(len(dims))]
    widths = _widths(dims, passes, paired, itemsize, threads)
    cuts = list(map(_cut, dims, widths, _units(dims, row_dim(dims)), spares))
    widths = [max(stop - start for start, stop, _, _ in cut) for cut in cuts]
    windows = [max(high - low for _, _, low, high in cut) for cut in cuts]
    tiled = [dim._replace(tiles=np.array(cut)) for dim, cut in zip(dims, cuts, strict=True)]
    return tiled, _buffers(_stages(windows, widths, passes, paired, 0))


def gathers(dims: list[Dim], passes: list[int], turn: int) -> list[tuple[int, int]]:
    """The ways for a pass to gather: the items inside its dim, and the rows to take at a time."""
    inner, step = 1, dims[-1].source_step
    for number in range(len(dims) - 1, passes[turn] - 1, -1):
        dim = dims[number]
        assert dim.tiles is not None
        if turn == 0 and (dim.used is not None or dim.source_step != inner * step):
            return []
        if turn + 1 == len(passes) and dim.result_step != inner * dims[-1].result_step:
            return []  # a segment's rows have gaps between them
        start, stop, low, high = dim.tiles[0].tolist()
        if number > passes[turn]:
            inner *= stop - start if number in passes[:turn] else high - low
            if inner > MAX_FOLDED or len(dim.tiles) > 1:
                return []
    assert dim.table is not None and dim.tiles is not None
    if len(dim.table.taps) * inner > MAX_PACKED_TAPS:
        return []
    outputs, inputs = (stop - start) * inner, (high - low) * inner
    if len(dim.tiles) > 1 or outputs >= SHORT_ROW or inputs >= 8 * SHORT_ROW:
        return [(inner, 1)]
    return [(inner, 1), (inner, 8 if outputs >= 8 else 16)]
