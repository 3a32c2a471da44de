"""Plans for what moves values through pooling indices: unpooling and both gradients."""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._plans.pool import AxisOptions, AxisWindows, adaptive_geometry, axis_options, geometry
from pyx_ops._types import Array, DType, Shape


@dataclass(frozen=True, eq=False)
class UnpoolPlan(Key):
    # "place" and "add" write pooled values into the full array; "take" reads them from it.
    operation: Literal["place", "add", "take"]
    pooled_shape: Shape
    full_shape: Shape
    dtype: DType
    windows: AxisWindows
    strict: bool  # an index must lie in its own window; otherwise windows only guide the work

    @property
    def shape(self) -> Shape:
        return self.pooled_shape if self.operation == "take" else self.full_shape

    def index_error(self, indices: Array) -> Exception:
        """Describe the first bad index, once a kernel has found that there is one."""
        lengths = tuple(windows.length for windows in self.windows.values())
        wrong = (indices < 0) | (indices >= prod(lengths))
        if self.strict:
            rest, places = indices.astype(np.int64), np.indices(indices.shape, sparse=True)
            for axis, windows in reversed(self.windows.items()):
                rest, coordinate = np.divmod(rest, windows.length)
                within = coordinate - (places[axis] * windows.stride - windows.before)
                wrong |= (within < 0) | (within >= windows.span)
        if not wrong.any():
            return ValueError("the indices changed during the call")
        place = tuple(map(int, np.unravel_index(int(wrong.argmax()), indices.shape)))
        found = f"indices[{', '.join(map(str, place))}] is {indices[place]}"
        if self.strict:
            return ValueError(
                f"{found}, outside its window in a result of lengths {lengths} on axes "
                f"{tuple(self.windows)}: pass size, the shape of the array that was pooled"
            )
        return IndexError(
            f"{found}, out of range for the {prod(lengths)} cells of lengths {lengths} "
            f"on axes {tuple(self.windows)}"
        )


def _check_indices(shape: Shape, dtype: DType, expected: Shape, partner: str) -> None:
    arguments.integer_type(dtype, "indices")
    arguments.require_shape(shape, expected, "indices", partner)


def _windows(options: list[AxisOptions], full_shape: Shape, pooled_shape: Shape) -> AxisWindows:
    return {o.axis: o.windows(full_shape[o.axis], pooled_shape[o.axis]) for o in sorted(options)}


def _default_length(options: AxisOptions, size: int) -> int:
    padding = sum(options.padding) if options.padding else max(options.kernel - options.stride, 0)
    length = (size - 1) * options.stride + options.kernel - padding
    if length < 1:
        raise ValueError(f"padding leaves no result {options.describe(size)}: pass size")
    return length


def _axes_from_size(shape: Shape, size: Any) -> Shape | None:
    """A size as long as the shape may be the whole shape, unless it changes the first axis."""
    axes = arguments.stated_axes(len(shape), None, size=size)
    return None if axes and len(axes) == len(shape) > 1 and size[0] == shape[0] else axes


@cached
def forward(
    shape: Shape,
    dtype: DType,
    index_shape: Shape,
    index_dtype: DType,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    size: Any,
    axes: Any,
) -> UnpoolPlan:
    dtype = arguments.movable_type(dtype, "x")
    _check_indices(index_shape, index_dtype, shape, "x")
    axes = arguments.stated_axes(
        len(shape), axes, kernel_size=kernel_size, stride=stride, padding=padding
    ) or _axes_from_size(shape, size)
    options = axis_options(len(shape), axes, kernel_size, stride, padding, 1)
    arguments.require_elements(shape, axes, "x")
    if size is None:
        lengths = tuple(_default_length(option, shape[option.axis]) for option in options)
    elif arguments.is_per_axis(size) and len(size) == len(shape) > len(axes):
        whole = arguments.whole_shape(size, len(shape), "size", "x")
        lengths = arguments.integers([whole[axis] for axis in axes], axes, "size", 1)
        expected = arguments.with_lengths(shape, axes, lengths)
        arguments.require_shape(whole, expected, "size", f"unpooling axes {axes} of {shape}")
    else:
        lengths = arguments.integers(size, axes, "size", 1)
    full_shape = arguments.with_lengths(shape, axes, lengths)
    windows = _windows(options, full_shape, shape)
    return UnpoolPlan("place", shape, full_shape, dtype, windows, strict=size is None)


@cached
def backward(
    shape: Shape,
    dtype: DType,
    index_shape: Shape,
    index_dtype: DType,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    axes: Any,
) -> UnpoolPlan:
    dtype = arguments.float_type(dtype, "grad")
    options = axis_options(len(index_shape), axes, kernel_size, stride, padding, 1)
    axes = tuple(option.axis for option in options)
    arguments.integer_type(index_dtype, "indices")
    if len(shape) != len(index_shape):
        raise ValueError(f"grad has shape {shape}, but indices are {len(index_shape)}-D")
    expected = arguments.with_lengths(index_shape, axes, [shape[axis] for axis in axes])
    arguments.require_shape(shape, expected, "grad", f"unpooling axes {axes} of {index_shape}")
    arguments.require_elements(shape, axes, "grad")
    arguments.require_elements(index_shape, axes, "indices")
    windows = _windows(options, shape, index_shape)
    return UnpoolPlan("take", index_shape, shape, dtype, windows, strict=False)


def _adding(
    shape: Shape,
    dtype: DType,
    index_shape: Shape,
    index_dtype: DType,
    input_shape: Shape,
    pooling: tuple[Shape, AxisWindows],
) -> UnpoolPlan:
    pooled_shape, windows = pooling
    arguments.require_shape(shape, pooled_shape, "grad", f"pooling {input_shape}")
    _check_indices(index_shape, index_dtype, shape, "grad")
    return UnpoolPlan("add", shape, input_shape, dtype, windows, strict=False)


@cached
def pool_backward(
    shape: Shape,
    dtype: DType,
    index_shape: Shape,
    index_dtype: DType,
    input_shape: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    axes: Any,
) -> UnpoolPlan:
    dtype = arguments.float_type(dtype, "grad")
    options = axis_options(len(shape), axes, kernel_size, stride, padding, dilation)
    input_shape = arguments.whole_shape(input_shape, len(shape), "input_shape", "grad")
    pooling = geometry(input_shape, "input_shape", options, ceil_mode)
    return _adding(shape, dtype, index_shape, index_dtype, input_shape, pooling)


@cached
def adaptive_backward(
    shape: Shape,
    dtype: DType,
    index_shape: Shape,
    index_dtype: DType,
    input_shape: Any,
    size: Any,
    axes: Any,
) -> UnpoolPlan:
    dtype = arguments.float_type(dtype, "grad")
    input_shape = arguments.whole_shape(input_shape, len(shape), "input_shape", "grad")
    pooling = adaptive_geometry(input_shape, "input_shape", size, axes)
    return _adding(shape, dtype, index_shape, index_dtype, input_shape, pooling)
