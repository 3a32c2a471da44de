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


class Walk(NamedTuple):
    items: int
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


class WithTables(NamedTuple):
    walk: Walk
    tables: tuple[Any, ...]  # on the device
    axes: Array  # the struct that says where in them each axis lies

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.tables)


def struct(fields: Iterable[int]) -> Array:
    """CuPy passes an array of one structured item by value."""
    words = np.array([field % 2**64 for field in fields], np.uint64)
    return words.view([("fields", np.uint64, words.shape)])


def divisor(value: int, bits: int) -> Shape:
    shift = (value - 1).bit_length()
    return value, (2**shift - value << bits) // value + 1, shift


def reach(shape: Shape, steps: Shape) -> int:
    """How far from an array's first item any other lies."""
    return sum(length * abs(step) for length, step in zip(shape, steps, strict=True))


def walk(dims: Iterable[Dim], *magnitudes: int) -> Walk:
    """Pack dims, given from the outermost. `magnitudes` bound whatever else must fit an Index."""
    dims = joined(dims)
    if len(dims) > MAX_DIMS:
        raise ValueError(f"the GPU takes at most {MAX_DIMS} separate axes, got {len(dims)}")
    sizes = tuple(dim.size for dim in dims)
    reaches = (reach(sizes, steps) for steps in zip(*(dim.steps for dim in dims), strict=True))
    bits = 32 if max(prod(sizes), *reaches, *magnitudes, 0) < MAX_NARROW else 64
    fields = [prod(sizes), len(dims)]
    for dim in [*reversed(dims), *[Dim(1, (0,), 0, 1)] * MAX_DIMS][:MAX_DIMS]:
        fields += (
            *divisor(dim.size or 1, bits),
            *(*dim.steps, 0, 0, 0)[:4],
            dim.low,
            dim.high,
            dim.role,
        )
    return Walk(prod(sizes), bits, struct(fields))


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
    result: Shape,
    source_shape: Shape,
    source: Shape,
    winners: Shape | None = None,
    largest: int = 0,
) -> tuple[Walk, Array]:
    """Walk a result, and describe its resized `axes`, given each array's steps."""
    if len(axes) > MAX_RESIZED:
        raise ValueError(f"the GPU resizes at most {MAX_RESIZED} axes, got {len(axes)}")
    winners, sizes = winners or source, [shape[axis] for axis in axes]
    positions = {axis: prod(sizes[:number]) for number, axis in enumerate(axes)}
    dims = [
        Dim.whole(
            shape[a],
            (result[a], 0, positions[a], 0) if a in axes else (result[a], source[a], 0, winners[a]),
        )
        for a in axis_order(shape, result, 1)
    ]
    found = walk(dims, reach(source_shape, source), prod(source_shape), 3 * sum(sizes), largest)
    fields = [len(axes)]
    for number, axis in enumerate(axes):
        fields += (
            *divisor(shape[axis], found.bits),
            sum(sizes[:number]),
            source[axis],
            winners[axis],
        )
    return found, struct(fields + [0] * 6 * (MAX_RESIZED - len(axes)))


def pooled_walk(
    windows: dict[int, Windows],
    shape: Shape,
    order: Iterable[int],
    steps: tuple[Shape, Shape, Shape],
    full_shape: Shape,
) -> tuple[Walk, Array]:
    """Walk a pooled `shape`, and describe its windows.

    The last of `steps` is the full array's, which only a kernel can follow along a pooled axis.
    """
    missing = MAX_POOLED_AXES - len(windows)
    roles = {axis: missing + number for number, axis in enumerate(windows)}
    pooled, indices, full = steps
    dims = [
        Dim.whole(shape[a], (pooled[a], indices[a], 0 if a in roles else full[a]), roles.get(a, -1))
        for a in order
    ]
    extents = (
        (w.length + w.before + w.span) * w.parts + w.size * w.stride for w in windows.values()
    )
    found = walk(dims, prod(full_shape), reach(full_shape, full), *extents)
    described = [(Windows(1, 1, 1, 1, 0, 1), (0, 0, 0))] * missing
    described += [(w, (pooled[a], indices[a], full[a])) for a, w in windows.items()]
    fields: list[int] = []
    for w, axis_steps in described:
        for value in w.length, w.stride, w.dilation, w.parts:
            fields += divisor(value, found.bits)
        fields += w.size, w.kernel, w.before, w.span, *axis_steps
    return found, struct(fields)
