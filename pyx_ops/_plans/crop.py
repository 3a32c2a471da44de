"""Plans for crop. Its gradient is a crop too: the opposite offset, filled with zeros."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._plans.parts import extents
from pyx_ops._types import DType, Region, Shape


@dataclass(frozen=True, eq=False)
class CropPlan(Key):
    shape: Shape
    dtype: DType
    # On each axis, result items `low` to `high` come from the source, starting at `first`.
    lows: Shape
    highs: Shape
    firsts: Shape
    fill: bytes

    def origin(self, steps: Shape) -> int:
        """Where in a source with these steps result item 0 would come from."""
        return sum((a - b) * step for a, b, step in zip(self.firsts, self.lows, steps, strict=True))

    def reads(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        low, high, first = self.lows[axis], self.highs[axis], self.firsts[axis]
        start, stop = (first + min(max(end, low), high) - low for end in (start, stop))
        return start, stop

    def restricted(self, region: Region) -> "CropPlan":
        read = tuple(self.reads(axis, *ends) for axis, ends in enumerate(region))
        offsets = tuple(
            min(start - low, 0) for (start, _), low in zip(region, self.lows, strict=True)
        )
        return _plan(extents(read), extents(region), offsets, self.dtype, self.fill)


def _plan(
    source_shape: Shape, shape: Shape, offsets: Shape, dtype: DType, fill: bytes | None
) -> CropPlan:
    lows = tuple(max(-offset, 0) for offset in offsets)
    firsts = tuple(max(offset, 0) for offset in offsets)
    highs = tuple(
        min(size, length - offset)
        for length, size, offset in zip(source_shape, shape, offsets, strict=True)
    )
    if any(low >= high for low, high in zip(lows, highs, strict=True)):
        lows = highs = firsts = (0,) * len(shape)
    return CropPlan(shape, dtype, lows, highs, firsts, fill or bytes(dtype.itemsize))


def whole(shape: Shape, dtype: DType) -> CropPlan:
    return _plan(shape, shape, (0,) * len(shape), dtype, None)


@cached
def blank(shape: Shape, dtype: DType) -> CropPlan:
    return _plan(shape, shape, shape, dtype, None)


def _offsets(shape: Shape, window: Shape, axes: Shape, offset: Any, may_leave: bool) -> Shape:
    """Return the offset on every axis, having checked the window from the last axis back."""
    offsets = [0] * len(shape)
    given = dict(zip(axes, arguments.spread(offset, axes, "offset"), strict=True))
    for axis in sorted(axes, reverse=True):
        length, size = shape[axis], window[axis]
        if isinstance(given[axis], str):
            arguments.choice(given[axis], "offset, if not a number,", ("center",))
            start = (length - size) // 2
        else:
            start = arguments.integer(given[axis], f"offset on axis {axis}")
        if not may_leave and not 0 <= start <= length - size:
            along = {len(shape) - 1: " along x", len(shape) - 2: " along y"}.get(axis, "")
            raise ValueError(
                f"the window leaves the input{along}: on axis {axis}, offset {start} and size "
                f"{size} do not fit length {length} (pass fill= to allow this)"
            )
        offsets[axis] = start
    return tuple(offsets)


def _like(shape: Shape, like_shape: Shape, axes: Any, offset: Any) -> tuple[Shape, list[int]]:
    stated = arguments.stated_axes(len(shape), axes, offset=offset)
    axes = stated or arguments.required_axes(len(shape), None, like=like_shape)
    if len(shape) - min(axes) > len(like_shape):
        raise ValueError(
            f"like has shape {like_shape}, too few axes to crop axes {axes} of {shape}"
        )
    if not stated:  # an axis that is empty in both is a batch
        axes = tuple(axis for axis in axes if shape[axis] or like_shape[axis - len(shape)])
    sizes = [like_shape[axis - len(shape)] for axis in axes]
    if any(isinstance(size, float) for size in sizes):  # Dask's unknown length is NaN
        raise ValueError(f"like has shape {like_shape}: call like.compute_chunk_sizes() first")
    return axes, sizes


@cached
def forward(
    shape: Shape,
    dtype: DType,
    size: Any,
    offset: Any,
    like_shape: Shape | None,
    axes: Any,
    fill: bytes | None,
) -> CropPlan:
    dtype = arguments.movable_type(dtype, "x")
    if (size is None) == (like_shape is None):
        raise ValueError("give exactly one of size and like")
    if like_shape is None:
        axes = arguments.required_axes(len(shape), axes, size=size, offset=offset)
    else:
        axes, size = _like(shape, like_shape, axes, offset)
    arguments.require_elements(shape, axes, "x")
    window = arguments.with_lengths(shape, axes, arguments.integers(size, axes, "size", 1))
    offsets = _offsets(shape, window, axes, offset, may_leave=fill is not None)
    return _plan(shape, window, offsets, dtype, fill)


@cached
def backward(
    shape: Shape, dtype: DType, input_shape: Any, offset: Any, axes: Any, fill: Any
) -> CropPlan:
    dtype = arguments.float_type(dtype, "grad")
    if may_leave := fill is not None:
        arguments.fill_item(fill, np.dtype(np.complex128))  # any number: its value has no effect
    stated = arguments.stated_axes(len(shape), axes, offset=offset)
    input_shape = arguments.whole_shape(input_shape, len(shape), "input_shape", "grad")
    if not stated and not isinstance(offset, str) and arguments.integer(offset, "offset"):
        arguments.required_axes(len(shape), axes, offset=offset)
    axes = stated or tuple(axis for axis in range(len(shape)) if shape[axis] or input_shape[axis])
    arguments.require_elements(shape, axes, "grad")
    arguments.require_elements(input_shape, axes, "input_shape")
    expected = arguments.with_lengths(input_shape, axes, [shape[axis] for axis in axes])
    arguments.require_shape(shape, expected, "grad", f"cropping axes {axes} of {input_shape}")
    offsets = _offsets(input_shape, shape, axes, offset, may_leave)
    return _plan(shape, input_shape, tuple(-start for start in offsets), dtype, None)
