"""The tasks that bring each tile of a result the window of the source that it reads."""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from dask.array.core import Array as LazyArray
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from pyx_ops._cpu.arrays import as_array
from pyx_ops._dask.tiles import Chunks, cut
from pyx_ops._kernels.allocate import empty
from pyx_ops._kernels.parallel import work_alone
from pyx_ops._plans import layout
from pyx_ops._types import Array, DType, Region, Shape

Slices = tuple[slice, ...]

MAX_WINDOW_CHUNKS, SMALL_WINDOW = 27, 1 << 26  # a window may exceed one of these, but not both
HALO_SHARE = 1 / 8  # a smaller piece is cut off in a task of its own, so its chunk need not travel


class Piece(NamedTuple):
    """On one axis, what a window takes from one chunk."""

    chunk: int
    taken: slice
    placed: slice
    share: float


def _pieces(edges: list[int], low: int, high: int) -> list[Piece]:
    found = []
    for chunk in range(bisect_right(edges, low) - 1, bisect_right(edges, high - 1)):
        origin, end = edges[chunk : chunk + 2]
        if (start := max(origin, low)) < (stop := min(end, high)):
            taken, placed = slice(start - origin, stop - origin), slice(start - low, stop - low)
            found.append(Piece(chunk, taken, placed, (stop - start) / (end - origin)))
    return found


def _cut_off(taken: Slices, chunk: Any) -> Array:
    return as_array(chunk, "each chunk")[taken].copy(order="K")


def _window(shape: Shape, dtype: DType, places: list[Slices], pieces: list[Array]) -> Array:
    if len(pieces) == 1:
        return pieces[0].astype(dtype, copy=False)
    model = max(pieces, key=np.size) if pieces else np.empty(shape, dtype)
    window = empty(layout.like(model.shape, model.strides, model.itemsize, shape, dtype))
    for placed, piece in zip(places, pieces, strict=True):
        window[placed] = piece
    return window


def _compute(
    run: Callable[[Array], Any],
    shape: Shape,
    dtype: DType,
    takes: list[Any],
    places: list[Slices],
    *chunks: Any,
) -> Any:
    pieces = [as_array(c, "each chunk")[taken] for c, taken in zip(chunks, takes, strict=True)]
    work_alone(True)  # the scheduler already runs a task on every core
    try:
        return run(_window(shape, dtype, places, pieces))
    finally:
        work_alone(False)


def tiled(
    name: str,
    run: Callable[[Region, Array], Any],
    plan: Any,
    source: Any,
    outs: tuple[Any, ...],
    whole_axis: int | None = None,
) -> tuple[Any, Chunks]:
    """Return the lazy array of `run` on each tile, and the chunks to join those into.

    The source may have a `whole_axis`, which the result lacks and every tile reads all of.
    """
    if any(out is not None for out in outs):
        raise TypeError("out cannot take a lazy result: use its store or to_zarr method")
    edges = [[0, *accumulate(lengths)] for lengths in source.chunks]
    axes = [axis for axis in range(source.ndim) if axis != whole_axis]
    depth = 1 if whole_axis is None else source.shape[whole_axis]
    tiles, chunks = cut(plan.shape, tuple(source.chunks[a] for a in axes), plan.reads, depth)

    ends = [list(pairwise([0, *accumulate(lengths)])) for lengths in tiles]
    reads = [[plan.reads(a, *pair) for pair in pairs] for a, pairs in enumerate(ends)]
    window = prod(max(high - low for low, high in pairs) for pairs in reads)
    if window > max(MAX_WINDOW_CHUNKS * prod(source.chunksize[a] for a in axes), SMALL_WINDOW):
        raise ValueError(
            f"one task of this {name} would hold {window:,} elements, from many chunks of "
            f"{source.chunksize}: shrink in several steps, or rechunk to about that size"
        )
    pieces = [
        [_pieces(edges[a], *pair) for pair in pairs] for a, pairs in zip(axes, reads, strict=True)
    ]
    name = f"{name}-{tokenize(name, plan, source)}"
    tasks: dict[Any, Any] = {}
    for place in product(*map(range, map(len, tiles))):
        along = [pieces[axis][number] for axis, number in enumerate(place)]
        shape = [reads[axis][n][1] - reads[axis][n][0] for axis, n in enumerate(place)]
        if whole_axis is not None:
            along.insert(whole_axis, _pieces(edges[whole_axis], 0, depth))
            shape.insert(whole_axis, depth)
        keys, takes, places = [], [], []
        for number, parts in enumerate(product(*along)):
            chunk, taken, placed, shares = zip(*parts, strict=True)
            key = (source.name, *chunk)
            if prod(shares) < HALO_SHARE:
                tasks[f"halo-{name}", *place, number] = partial(_cut_off, taken), key
                key, taken = (f"halo-{name}", *place, number), (...,)
            keys.append(key)
            takes.append(taken)
            places.append(placed)
        region = tuple(ends[axis][number] for axis, number in enumerate(place))
        compute = partial(_compute, partial(run, region), tuple(shape), source.dtype, takes, places)
        tasks[name, *place] = compute, *keys
    graph = HighLevelGraph.from_collections(name, tasks, [source])
    meta = np.empty((0,) * len(tiles), plan.dtype)
    return LazyArray(graph, name, tiles, meta=meta), chunks
