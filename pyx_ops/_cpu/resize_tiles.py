"""How a resize's result is cut into tiles whose passes stay in cache."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import Array

SCRATCH_BYTES = 1 << 20
MIN_TILE_BYTES, MAX_TILE_BYTES = 1 << 18, 1 << 22  # read and written
TILES_PER_THREAD = 8
BLOCK = 16  # the last dim is cut between whole vectors
RUN_COST = 200  # of starting a run, in items


@dataclass(frozen=True)
class Dim:
    axis: int
    length: int
    size: int
    source_step: int
    result_step: int
    table: Table | None = None
    used: Array | None = None  # the source positions that the table's taps number
    tiles: Array | None = None  # a row for each: outputs start and stop, inputs low and high


def _cut(dim: Dim, width: int, unit: int) -> Array:
    starts = np.arange(0, max(dim.size - unit + 1, 1), width)
    stops = np.append(starts[1:], dim.size)
    if dim.table is None:
        return np.stack([starts, stops, starts, stops], axis=1)
    firsts, lasts = dim.table.starts[starts], dim.table.starts[stops]
    # A tile that reads nothing still gets one input, so that no buffer is empty.
    lows, highs = np.zeros_like(starts), np.ones_like(starts)
    reads = firsts < lasts
    if reads.any():
        lows[reads] = np.minimum.reduceat(dim.table.taps, firsts[reads])
        highs[reads] = np.maximum.reduceat(dim.table.taps, firsts[reads]) + 1
    return np.stack([starts, stops, lows, highs], axis=1)


def _stages(windows: list[int], widths: list[int], passes: list[int]) -> list[tuple[int, int]]:
    """Return the items and the rows of a tile's source, and of what each pass makes of it."""
    extents = list(windows)
    stages = [(prod(extents), prod(extents[:-1]))]
    for number in passes:
        extents[number] = widths[number]
        stages.append((prod(extents), prod(extents[:-1])))
    return stages


def _buffers(stages: list[tuple[int, int]]) -> tuple[int, int]:
    between = [items for items, _ in stages[1:-1]]
    return max(between[0::2], default=0), max(between[1::2], default=0)


def _widths(dims: list[Dim], passes: list[int], itemsize: int, threads: int) -> list[int]:
    """Halve a tile until it fits, each time on the dim where that repeats the least work."""
    reaches = [
        1 if dim.table is None or not len(dim.table.taps) else int(np.ptp(dim.table.taps)) + 1
        for dim in dims
    ]
    halos = [0 if dim.table is None else int(np.diff(dim.table.starts).max()) for dim in dims]

    def stages_of(widths: list[int]) -> list[tuple[int, int]]:
        windows = [
            width if dim.table is None else min((width - 1) * reach // dim.size + halo, reach)
            for dim, width, reach, halo in zip(dims, widths, reaches, halos, strict=True)
        ]
        return _stages(windows, widths, passes)

    def tile_count(widths: list[int]) -> float:
        return prod(dim.size / width for dim, width in zip(dims, widths, strict=True))

    def cost(widths: list[int]) -> float:
        per_tile = sum(items + RUN_COST * rows for items, rows in stages_of(widths))
        return round(per_tile * tile_count(widths))

    def moved(stages: list[tuple[int, int]]) -> int:
        return (stages[0][0] + stages[-1][0]) * itemsize

    widths = [dim.size for dim in dims]
    share = moved(stages_of(widths)) // (TILES_PER_THREAD * threads)
    limit = min(max(share, MIN_TILE_BYTES), MAX_TILE_BYTES)
    while True:
        stages = stages_of(widths)
        if moved(stages) <= limit and sum(_buffers(stages)) * itemsize <= SCRATCH_BYTES:
            return widths
        halved = []
        for number, width in enumerate(widths):
            unit = BLOCK if number + 1 == len(dims) else 1
            half = -(-width // (2 * unit)) * unit
            if half < width:
                halved.append([*widths[:number], half, *widths[number + 1 :]])
        if not halved:
            return widths
        widths = min(halved, key=cost)


def tile(
    dims: list[Dim], passes: list[int], itemsize: int, threads: int
) -> tuple[list[Dim], tuple[int, int]]:
    """Return the dims with their tiles, and the items in the two buffers that passes write."""
    units = [1] * (len(dims) - 1) + [BLOCK]
    cuts = list(map(_cut, dims, _widths(dims, passes, itemsize, threads), units))
    widths = [int((cut[:, 1] - cut[:, 0]).max()) for cut in cuts]
    windows = [int((cut[:, 3] - cut[:, 2]).max()) for cut in cuts]
    tiled = [replace(dim, tiles=cut) for dim, cut in zip(dims, cuts, strict=True)]
    return tiled, _buffers(_stages(windows, widths, passes))
