"""Plans for resize and for PaddlePaddle's trilinear operator, forward and backward."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._plans.resize_tables import ALIGNMENTS, FILTERS, Table, axis_table
from pyx_ops._types import DType, Shape

# A gradient that sums more samples than this on an axis would lose accuracy in float32.
MAX_FLOAT32_GROWTH = 64

PADDLE_AXES = {"NCDHW": (2, 3, 4), "NDHWC": (1, 2, 3)}


class Resampling(NamedTuple):
    length: int
    size: int
    mode: str
    align: str


@dataclass(frozen=True, eq=False)
class ResizePlan(Key):
    source_shape: Shape
    shape: Shape
    dtype: DType
    work_dtype: DType
    transposed: bool
    # By axis, in the order of the passes. That order fixes the rounding, so layout has no say.
    passes: dict[int, Resampling]

    def table(self, axis: int, start: int, stop: int) -> Table:
        return axis_table(*self.passes[axis], self.transposed, self.work_dtype, start, stop)


def _plan(
    input_shape: Shape,
    output_shape: Shape,
    axes: Shape,
    mode: Any,
    align: Any,
    source_dtype: DType,
    dtype: DType,
    transposed: bool,
) -> ResizePlan:
    modes = [arguments.choice(m, "mode", FILTERS) for m in arguments.spread(mode, axes, "mode")]
    aligns = [
        arguments.choice(a, "align", ALIGNMENTS) for a in arguments.spread(align, axes, "align")
    ]
    resized = {
        axis: Resampling(input_shape[axis], output_shape[axis], *options)
        for axis, *options in zip(axes, modes, aligns, strict=True)
        if input_shape[axis] != output_shape[axis]
    }
    source_shape, shape = (output_shape, input_shape) if transposed else (input_shape, output_shape)
    # Shrink first and grow last, to keep intermediates small. The last axis, which is the
    # costly one in C order, gets its turn when they are smallest.
    shrinking = sorted(axis for axis in resized if shape[axis] < source_shape[axis])
    growing = sorted(resized.keys() - shrinking, reverse=True)
    passes = {axis: resized[axis] for axis in shrinking + growing}
    if not passes and source_dtype != dtype:  # an identity pass converts the type
        passes = {0: Resampling(shape[0], shape[0], "linear", "asymmetric")}
    single = all(t.itemsize <= (4 if t.kind == "f" else 2) for t in (source_dtype, dtype))
    if transposed and any(p.size > MAX_FLOAT32_GROWTH * p.length for p in passes.values()):
        single = False
    work_dtype = np.dtype(np.float32 if single else np.float64)
    return ResizePlan(source_shape, shape, dtype, work_dtype, transposed, passes)


def _scaled(shape: Shape, axes: Shape, scale: Any, rounding: Callable[[float], int]) -> Shape:
    sizes = []
    for axis, factor in zip(axes, arguments.spread(scale, axes, "scale"), strict=True):
        factor = factor[()] if isinstance(factor, np.ndarray) else factor
        if isinstance(factor, bool) or not isinstance(factor, Real):
            raise TypeError(f"scale on axis {axis} must be a number, got {factor!r}")
        exact = shape[axis] * float(factor)
        if not isfinite(exact) or rounding(exact) < 1:
            raise ValueError(
                f"scale {factor} on axis {axis} turns length {shape[axis]} into {exact}; "
                "the result needs a finite length of at least 1"
            )
        sizes.append(rounding(exact))
    return tuple(sizes)


@cached
def forward(
    shape: Shape,
    source_dtype: DType,
    size: Any,
    scale: Any,
    axes: Any,
    mode: Any,
    align: Any,
    dtype: Any,
) -> ResizePlan:
    source_dtype = arguments.real_type(source_dtype, "x")
    dtype = source_dtype if dtype is None else arguments.real_type(np.dtype(dtype), "dtype")
    if (size is None) == (scale is None):
        raise ValueError("give exactly one of size and scale")
    axes = arguments.required_axes(len(shape), axes, size=size, scale=scale, mode=mode, align=align)
    arguments.require_elements(shape, axes, "x")
    if size is None:
        size = _scaled(shape, axes, scale, round)
    output_shape = arguments.with_lengths(shape, axes, arguments.integers(size, axes, "size", 1))
    return _plan(shape, output_shape, axes, mode, align, source_dtype, dtype, transposed=False)


@cached
def backward(
    shape: Shape, dtype: DType, input_shape: Any, axes: Any, mode: Any, align: Any
) -> ResizePlan:
    dtype = arguments.gradient_type(dtype)
    axes = arguments.stated_axes(len(shape), axes, mode=mode, align=align)
    input_shape = arguments.whole_shape(input_shape, len(shape), "input_shape", "grad")
    if axes is None:
        arguments.choice(mode, "mode", FILTERS)
        arguments.choice(align, "align", ALIGNMENTS)
        axes = tuple(axis for axis, length in enumerate(shape) if length != input_shape[axis])
    arguments.require_elements(shape, axes, "grad")
    arguments.require_elements(input_shape, axes, "input_shape")
    expected = arguments.with_lengths(input_shape, axes, [shape[axis] for axis in axes])
    arguments.require_shape(shape, expected, "grad", f"resizing axes {axes} of {input_shape}")
    return _plan(input_shape, shape, axes, mode, align, dtype, dtype, transposed=True)


def _paddle_axes(shape: Shape, name: str, data_format: Any) -> Shape:
    axes = PADDLE_AXES[arguments.choice(data_format, "data_format", PADDLE_AXES)]
    if len(shape) != 5:
        raise ValueError(f"{name} must be 5-D ({data_format}), got shape {shape}")
    return axes


def _paddle_aligns(sizes: Shape, align_corners: Any, align_mode: Any) -> tuple[str, ...]:
    if arguments.integer(align_mode, "align_mode") not in (0, 1):
        raise ValueError(f"align_mode must be 0 or 1, got {align_mode}")
    align = "asymmetric" if align_mode else "half_pixel"
    corners = arguments.flag(align_corners, "align_corners")
    return tuple("corners" if corners or size == 1 else align for size in sizes)


@cached
def trilinear_forward(
    shape: Shape,
    dtype: DType,
    out_size: Any,
    scale: Any,
    actual_shape: Any,
    align_corners: Any,
    align_mode: Any,
    data_format: Any,
) -> ResizePlan:
    axes = _paddle_axes(shape, "x", data_format)
    if actual_shape is not None:
        sizes = arguments.integers(actual_shape, axes, "actual_shape", 1)
    elif out_size is not None:
        sizes = arguments.integers(out_size, axes, "out_size", 1)
    elif scale is not None:
        sizes = _scaled(shape, axes, scale, int)
    else:
        raise ValueError("give out_size, scale or actual_shape")
    aligns = _paddle_aligns(sizes, align_corners, align_mode)
    return forward(shape, dtype, sizes, None, axes, "linear", aligns, None)


@cached
def trilinear_backward(
    shape: Shape,
    dtype: DType,
    input_shape: Any,
    align_corners: Any,
    align_mode: Any,
    data_format: Any,
) -> ResizePlan:
    axes = _paddle_axes(shape, "grad", data_format)
    aligns = _paddle_aligns(tuple(shape[axis] for axis in axes), align_corners, align_mode)
    return backward(shape, dtype, input_shape, axes, "linear", aligns)
