"""Shapes, strides and windows, packed as the structs of common.cuh."""

from collections.abc import Iterable
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from pyx_ops._plans.layout import Dim, axis_order, joined
from pyx_ops._plans.pool import MAX_POOLED_AXES, Windows
from pyx_ops._types import Array, DType, Shape

MAX_DIMS, MAX_RESIZED = 32, 24
MAX_NARROW = 2**30  # so that the sum of two positions still fits int
WIDEST_WORD = 16
WARP = 32
ENOUGH_THREADS = 1 << 19  # to fill a large GPU twice
TURNED = 3  # a role


class Walk(NamedTuple):
    threads: int
    bits: int  # of an Index
    packed: Array

    @property
    def index_type(self) -> str:
        return f"i{self.bits}"

    @property
    def index_dtype(self) -> DType:
        return np.dtype(f"i{self.bits // 8}")

    def scalar(self, value: int) -> Any:
        return self.index_dtype.type(value)


def struct(fields: Iterable[int], room: int = 0) -> Array:
    """CuPy passes an array of one item by value, and sooner if that has no named fields.

    `room` fields of zero follow.
    """
    given = [field % 2**64 for field in fields]
    words = np.zeros(len(given) + room, np.uint64)
    words[: len(given)] = given
    return words.view(f"V{words.nbytes}")


def divisor(value: int, bits: int) -> Shape:
    shift = (value - 1).bit_length()
    return value, (2**shift - value << bits) // value + 1, shift


def reach(shape: Shape, steps: Shape) -> int:
    """How far from an array's first item any other lies."""
    return sum(length * abs(step) for length, step in zip(shape, steps, strict=True))


def _four(steps: Iterable[int]) -> Shape:
    return (*steps, 0, 0, 0)[:4]


def _in_turns(dims: list[Dim], turns: int) -> tuple[list[Dim], Shape]:
    """Fold the dim that is to be TURNED, or else the outermost long one that has no role.

    Return the fields of Walk::Turns too.
    """
    free = [dim for dim in dims if dim.role == TURNED] or [dim for dim in dims if dim.role < 0]
    if turns == 1 or not free:
        return dims, (1, 1, 0, 1, *_four([0]))
    folded = max(free, key=lambda dim: min(dim.size, turns))
    stride = -(-folded.size // turns)
    dims = [Dim.whole(stride, dim.steps, TURNED) if dim is folded else dim for dim in dims]
    steps = (stride * step * (stride < folded.size) for step in folded.steps)
    return dims, (folded.size, stride, folded.low, folded.high, *_four(steps))


def turns_for(items: int, most: int) -> int:
    """As many as leave enough threads."""
    return max(min(items // ENOUGH_THREADS, most), 1)


def lanes_for(items: int) -> int:
    """The smallest team that has a thread for each."""
    return min(1 << (max(items, 1) - 1).bit_length(), WARP)


def walk(dims: Iterable[Dim], *magnitudes: int, turns: int = 1, lanes: int = 1) -> Walk:
    """Pack dims, given from the outermost. `magnitudes` bound whatever else must fit an Index."""
    dims = joined(dims)
    if len(dims) > MAX_DIMS:
        raise ValueError(f"the GPU takes at most {MAX_DIMS} separate axes, got {len(dims)}")
    sizes = tuple(dim.size for dim in dims)
    reaches = (reach(sizes, steps) for steps in zip(*(dim.steps for dim in dims), strict=True))
    bits = 32 if max(prod(sizes) * lanes, *reaches, *magnitudes, 0) < MAX_NARROW else 64
    dims, folding = _in_turns(dims, turns)
    items = prod(dim.size for dim in dims)
    fields = [items, len(dims), *folding]
    for dim in reversed(dims):
        fields += *divisor(dim.size or 1, bits), *_four(dim.steps), dim.low, dim.high, dim.role
    return Walk(items * lanes, bits, struct(fields, 10 * (MAX_DIMS - len(dims))))


def widened(dims: Iterable[Dim], itemsize: int, *aligned: int) -> tuple[list[Dim], int]:
    """Join adjacent items into the widest words that also divide each of `aligned`, in items.

    Return the dims in words, and the items in a word.
    """
    *outer, inner = joined(dims)
    if inner.role >= 0 or set(inner.steps) != {1}:
        return [*outer, inner], 1
    steps = (step for dim in outer for step in dim.steps)
    items = gcd(WIDEST_WORD // itemsize, inner.size, inner.low, inner.high, *steps, *aligned)
    outer = [dim._replace(steps=tuple(step // items for step in dim.steps)) for dim in outer]
    inner = Dim(inner.size // items, inner.steps, inner.low // items, inner.high // items)
    return [*outer, inner], items


def resized_walk(
    shape: Shape,
    axes: Shape,
    steps: tuple[Shape, ...],
    largest: int,
    turned: int = -1,
    turns: int = 1,
) -> tuple[Walk, Array]:
    """Walk a result, and describe its resized `axes`, but for one that is `turned`.

    `steps` are of the result, the source, and an array that has an item for each of the source's.
    """
    if len(axes) > MAX_RESIZED:
        raise ValueError(f"the GPU resizes at most {MAX_RESIZED} axes, got {len(axes)}")
    (result, source, like_source), sizes = steps, [shape[axis] for axis in axes]
    positions = {axis: prod(sizes[:number]) for number, axis in enumerate(axes)}
    dims = [
        Dim.whole(shape[a], (result[a], 0, positions.get(a, 0), 0), TURNED if a == turned else -1)
        if a in (*axes, turned)
        else Dim.whole(shape[a], (result[a], source[a], 0, like_source[a]))
        for a in axis_order(shape, result, 1)
    ]
    found = walk(dims, 3 * sum(sizes), largest, turns=turns)
    fields = [len(axes)]
    for number, axis in enumerate(axes):
        first_row = sum(sizes[:number])
        fields += *divisor(shape[axis], found.bits), first_row, source[axis], like_source[axis]
    return found, struct(fields, 6 * (MAX_RESIZED - len(axes)))


def pooled_walk(
    windows: dict[int, Windows],
    shape: Shape,
    order: Iterable[int],
    steps: tuple[Shape, ...],
    largest: int,
    over_full: bool = False,
    **sharing: int,
) -> tuple[Walk, Array]:
    """Walk the pooled array, or else the full one, and describe the windows.

    `steps` are of the pooled array, its indices and the full one. Along a pooled axis, a kernel
    finds its own way in the full array, and in the others unless they are walked.
    """
    missing = MAX_POOLED_AXES - len(windows)
    roles = {axis: missing + number for number, axis in enumerate(windows)}
    by_axis = list(zip(*steps, strict=True))
    walked = [(0, 0, 0) if over_full else (*s[:2], 0) for s in by_axis]
    dims = [
        Dim.whole(shape[a], walked[a], roles[a]) if a in roles else Dim.whole(shape[a], by_axis[a])
        for a in order
    ]
    extents = (
        (w.length + w.before + w.span) * w.parts + w.size * w.stride for w in windows.values()
    )
    found = walk(dims, largest, prod(w.length for w in windows.values()), *extents, **sharing)
    described = [(Windows(1, 1, 1, 1, 0, 1), (0, 0, 0))] * missing
    fields: list[int] = []
    for w, axis_steps in [*described, *((w, by_axis[a]) for a, w in windows.items())]:
        for value in w.length, w.stride, w.dilation, w.parts:
            fields += divisor(value, found.bits)
        fields += w.size, w.kernel, w.before, w.span, *axis_steps
    return found, struct(fields)
