"""Plans for the resizes that pick a winner for each output: of class scores, or of labels."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._plans.layout import Layout, axis_order, dense
from pyx_ops._plans.parts import WHOLE, Part, extents
from pyx_ops._plans.resize import output_shape, resamplings, work_type
from pyx_ops._plans.resize_tables import Resampling
from pyx_ops._types import Array, DType, Region, Shape

MODES = ("linear", "nearest")
MAX_AXES = 8  # an output has up to 2^8 corners
# Totals of weight that are this close are a tie. Rounding stays far below it.
TIE = 2.0**-44


class Pairs(NamedTuple):
    """For each output on an axis: its two samples, which are the same one if it has only one."""

    first: Array
    second: Array
    share: Array  # of the second
    nearest: Array


@dataclass(frozen=True, eq=False)
class VotePlan(Key):
    """Axes are numbered without the class axis."""

    class_axis: int | None  # None for labels
    classes: int
    source_shape: Shape
    shape: Shape
    dtype: DType
    work_dtype: DType
    axes: dict[int, Resampling]  # ascending
    nearest: dict[int, Resampling]
    part: Part = WHOLE

    def spatial(self, per_axis: Shape) -> Shape:
        return tuple(value for axis, value in enumerate(per_axis) if axis != self.class_axis)

    def layout(self, shape: Shape, strides: Shape, itemsize: int) -> Layout:
        """Lay out the result like a source."""
        return _layout(self, shape, strides, itemsize)

    def pairs(self, axis: int) -> Pairs:
        start, low = self.part.origin(axis)
        rows = False, np.dtype(np.float64), start, start + self.shape[axis]
        table, nearest = self.axes[axis].table(*rows), self.nearest[axis].table(*rows).taps
        firsts, lasts = table.starts[:-1], table.starts[1:] - 1
        share = np.where(firsts < lasts, table.weights[lasts], 0)
        return Pairs(table.taps[firsts] - low, table.taps[lasts] - low, share, nearest - low)

    def reads(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        if axis not in self.axes:
            return start, stop
        return self.part.reads(axis, self.axes[axis].reads, start, stop)

    def restricted(self, region: Region) -> "VotePlan":
        read = tuple(self.reads(axis, *ends) for axis, ends in enumerate(region))
        part = self.part.narrowed(region, read)
        return replace(self, source_shape=extents(read), shape=extents(region), part=part)


@cached
def _layout(plan: VotePlan, shape: Shape, strides: Shape, itemsize: int) -> Layout:
    kept = plan.spatial(tuple(range(len(shape))))
    order = tuple(kept.index(axis) for axis in axis_order(shape, strides, itemsize) if axis in kept)
    return dense(plan.shape, plan.dtype, order)


def _plan(
    shape: Shape, dtype: DType, name: str, size: Any, axes: Any, mode: Any, align: Any, box: Any
) -> VotePlan:
    if size is None:
        raise TypeError("size must be an integer or one per axis, got None")
    axes, new_shape = output_shape(shape, name, size, None, axes, mode, align, box)
    resized = resamplings(shape, new_shape, axes, mode, align, False, box, MODES)
    if len(resized) > MAX_AXES:
        raise ValueError(f"at most {MAX_AXES} axes of {name} can be resized, got {len(resized)}")
    nearest = resamplings(shape, new_shape, axes, "nearest", align, False, box)
    return VotePlan(
        None, 0, shape, new_shape, dtype, work_type(dtype), dict(sorted(resized.items())), nearest
    )


@cached
def labels(
    shape: Shape, dtype: DType, size: Any, axes: Any, mode: Any, align: Any, box: Any
) -> VotePlan:
    return _plan(
        shape, arguments.label_type(dtype, "labels"), "labels", size, axes, mode, align, box
    )


def _class_type(requested: Any, classes: int) -> DType:
    if requested is None:
        return np.min_scalar_type(classes - 1)
    dtype = arguments.label_type(np.dtype(requested), "dtype")
    if classes - 1 > (1 if dtype.kind == "b" else np.iinfo(dtype).max):
        raise ValueError(f"dtype {dtype} cannot number {classes} classes")
    return dtype


@cached
def argmax(
    shape: Shape,
    source_dtype: DType,
    size: Any,
    class_axis: Any,
    axes: Any,
    mode: Any,
    align: Any,
    box: Any,
    dtype: Any,
) -> VotePlan:
    source_dtype = arguments.real_type(source_dtype, "scores")
    class_axis = arguments.integer(class_axis, "class_axis")
    if len(shape) < 2 or not -len(shape) <= class_axis < len(shape):
        raise ValueError(f"scores of shape {shape} need class_axis {class_axis} and another axis")
    class_axis %= len(shape)
    arguments.require_elements(shape, (class_axis,), "scores")
    if axes is not None:
        axes = arguments.required_axes(len(shape), axes)
        if class_axis in axes:
            raise ValueError(f"axes {axes} include the class_axis {class_axis}")
        axes = tuple(axis - (axis > class_axis) for axis in axes)
    spatial = shape[:class_axis] + shape[class_axis + 1 :]
    try:
        plan = _plan(spatial, source_dtype, "scores", size, axes, mode, align, box)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{error} (not counting class_axis {class_axis} of {shape})") from None
    classes = shape[class_axis]
    return replace(plan, class_axis=class_axis, classes=classes, dtype=_class_type(dtype, classes))
