"""How a lazy result is cut: into tiles to compute, and into chunks of one or more tiles."""

from collections.abc import Callable
from math import prod

from pyx_ops._types import Shape

Chunks = tuple[Shape, ...]
Reads = Callable[[int, int, int], tuple[int, int]]

ROOMY_ITEMS = 1 << 23  # a tile may have as many, even if the source's chunks have fewer
ENOUGH_ITEMS = 1 << 21  # joining larger tiles would cost a copy, and save nothing
MAX_TILES = 1 << 24  # the graph takes kilobytes for each
WINDOW_ROOM = 2  # tiles that one tile's input may be as large as


def _regular(size: int, width: int) -> Shape:
    return (width,) * (size // width) + (size % width,) * (size % width > 0) or (0,)


def cut(shape: Shape, given: Chunks, reads: Reads, depth: int) -> tuple[Chunks, Chunks]:
    """Return the tiles and the chunks, for a source that has `depth` items at each position.

    A tile covers about one chunk of the source, unless that would make it or its input too large.
    Tiles that are smaller than the source's chunks, and small in any case, are then joined.
    """
    widest = [max(*lengths, 1) for lengths in given]
    spans = [reads(axis, 0, size) if size else (0, 0) for axis, size in enumerate(shape)]
    changed = [a for a, size in enumerate(shape) if not spans[a] == (0, size) == (0, sum(given[a]))]
    steps = [max(high - low, 1) / max(n, 1) for (low, high), n in zip(spans, shape, strict=True)]
    widths = list(widest)
    for axis in changed:
        widths[axis] = max(min(round(widest[axis] / steps[axis]), shape[axis]), 1)

    room = max(prod(widest), ROOMY_ITEMS)
    while prod(widths) * max(depth * prod(steps) / WINDOW_ROOM, 1) > room:
        longest = max(changed, key=widths.__getitem__, default=None)
        if longest is None or widths[longest] == 1:
            break
        widths[longest] = -(-widths[longest] // 2)
    if prod(-(-shape[axis] // widths[axis]) for axis in changed) > MAX_TILES:
        raise MemoryError(
            f"cannot allocate the graph for shape {shape} in chunks of {tuple(widths)}"
        )

    joined, least = list(widths), min(prod(widest), ENOUGH_ITEMS)
    while 2 * prod(joined) <= least and (short := [a for a in changed if joined[a] < shape[a]]):
        joined[min(short, key=lambda axis: joined[axis] / widest[axis])] *= 2
    kept = [tuple(filter(None, lengths)) or (0,) for lengths in given]
    tiles, chunks = (
        tuple(_regular(n, lengths[a]) if a in changed else kept[a] for a, n in enumerate(shape))
        for lengths in (widths, joined)
    )
    return tiles, chunks
