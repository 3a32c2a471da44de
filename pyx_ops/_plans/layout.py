"""How arrays lie in memory: the order of their axes, and results laid out to match."""

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import prod
from typing import NamedTuple

from pyx_ops._cache import cached
from pyx_ops._plans.arguments import require_shape
from pyx_ops._types import DType, Shape


class Layout(NamedTuple):
    """A dense array. `order` lists its axes from the outermost in memory."""

    shape: Shape
    dtype: DType
    strides: Shape
    order: Shape

    def matches(self, strides: Shape) -> bool:
        return strides == self.strides or is_dense(
            self.shape, strides, self.dtype.itemsize, self.order
        )

    def check_out(self, shape: Shape, dtype: DType) -> None:
        require_shape(shape, self.shape, "out", "the result")
        if dtype.kind != self.dtype.kind or dtype.itemsize != self.dtype.itemsize:
            raise TypeError(f"out has type {dtype}, but the result needs {self.dtype}")


def dense_strides(shape: Shape, order: Shape, itemsize: int) -> Shape:
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def is_dense(shape: Shape, strides: Shape, itemsize: int, order: Shape) -> bool:
    expected = dense_strides(shape, order, itemsize)
    return all(n == 1 or a == b for n, a, b in zip(shape, strides, expected, strict=True))


def axis_order(shape: Shape, strides: Shape, itemsize: int) -> Shape:
    """The order that NumPy calls "K"."""
    axes = tuple(range(len(shape)))
    for order in axes, axes[::-1]:
        if 0 in shape or is_dense(shape, strides, itemsize, order):
            return order
    return tuple(sorted(axes, key=lambda axis: -abs(strides[axis])))


@cached
def dense(shape: Shape, dtype: DType, order: Shape) -> Layout:
    if prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise MemoryError(f"cannot allocate an array of shape {shape} and type {dtype}")
    return Layout(shape, dtype, dense_strides(shape, order, dtype.itemsize), order)


@cached
def like(shape: Shape, strides: Shape, itemsize: int, new_shape: Shape, dtype: DType) -> Layout:
    """Lay out a result like the array that the first three arguments describe."""
    return dense(new_shape, dtype, axis_order(shape, strides, itemsize))


class Dim(NamedTuple):
    """One axis of a walk over strided arrays, with a step in each."""

    size: int
    steps: Shape
    low: int  # the part that is inside a box
    high: int
    role: int = -1  # a kernel's own number for an axis that it must tell apart

    @property
    def is_moot(self) -> bool:
        return (self.size, self.low, self.high, self.role) == (1, 0, 1, -1)

    @classmethod
    def whole(cls, size: int, steps: Shape, role: int = -1) -> "Dim":
        return cls(size, steps, 0, size, role)


def joined(dims: Iterable[Dim]) -> list[Dim]:
    """Reduce a walk to the fewest dims, from the outermost."""
    *outer, inner = dims
    found = [inner]
    for dim in reversed(outer):
        inner, is_empty = found[0], dim.low == dim.high
        if inner.is_moot:
            found[0] = dim
        elif (
            max(dim.role, inner.role) < 0
            and dim.steps == tuple(inner.size * step for step in inner.steps)
            and (is_empty or (inner.low, inner.high) == (0, inner.size))
        ):
            found[0] = Dim(
                dim.size * inner.size, inner.steps, dim.low * inner.size, dim.high * inner.size
            )
        elif not dim.is_moot:
            found.insert(0, dim)
    return found


class Group(NamedTuple):
    """One operated axis, or a run of other axes that are adjacent in memory."""

    axis: int  # the innermost
    length: int
    operated: bool


def groups(shape: Shape, order: Shape, axes: Shape) -> Iterator[Group]:
    """Reduce a dense array to the fewest dims that keep `axes` apart, from the outermost."""
    kept = [axis for axis in order if axis in axes or shape[axis] != 1]
    for _, members in groupby(kept, lambda axis: axis if axis in axes else None):
        run = list(members)
        yield Group(run[-1], prod(shape[axis] for axis in run), run[-1] in axes)
