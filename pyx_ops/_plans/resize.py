"""Plans for resize and for PaddlePaddle's trilinear operator, forward and backward."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Integral, Real
from typing import Any, cast

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._plans.parts import WHOLE, Part, extents
from pyx_ops._plans.resize_filters import FILTERS, PREFILTER_REACH
from pyx_ops._plans.resize_grids import HALF, IDENTITY, Grid, boxes_per_axis, grids
from pyx_ops._plans.resize_tables import Resampling, Table
from pyx_ops._types import DType, Region, Shape

MODES = tuple(name for name in FILTERS if " " not in name)  # the rest are variants
PADDLE_AXES = {"NCDHW": (2, 3, 4), "NDHWC": (1, 2, 3)}
MAX_FLOAT32_TAPS = 128  # a longer sum would lose accuracy
MAX_CARDINAL = 4096  # outputs: each has its own weights, where a prefilter's all have the same

Axes = dict[int, Resampling]


@dataclass(frozen=True, eq=False)
class ResizePlan(Key):
    source_shape: Shape
    shape: Shape
    dtype: DType
    work_dtype: DType
    transposed: bool
    moves: bool  # every output is one sample, bit for bit
    # By axis, in the order of the passes. That order fixes the rounding, so layout has no say.
    passes: Axes
    previous: "ResizePlan | None"  # the stage whose result is this one's source
    part: Part = WHOLE

    def table(self, axis: int, start: int, stop: int) -> Table:
        first, low = self.part.origin(axis)
        table = self.passes[axis].table(
            self.transposed, self.work_dtype, first + start, first + stop
        )
        return table._replace(taps=table.taps - low) if low else table

    def _own_reads(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        if (resampling := self.passes.get(axis)) is None:
            return start, stop
        whole = resampling.readers if self.transposed else resampling.reads
        low, high = self.part.reads(axis, whole, start, stop)
        low = min(low, self.source_shape[axis] - 1)  # even if a gradient reads nothing
        return low, max(high, low + 1)

    def reads(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        """The inputs that some outputs need."""
        own = self._own_reads(axis, start, stop)
        return self.previous.reads(axis, *own) if self.previous else own

    def restricted(self, region: Region) -> "ResizePlan":
        """The plan for part of the result, from just what it `reads`, with the same bits."""
        read = tuple(self._own_reads(axis, *ends) for axis, ends in enumerate(region))
        return replace(
            self,
            source_shape=extents(read),
            shape=extents(region),
            previous=self.previous and self.previous.restricted(read),
            part=self.part.narrowed(region, read),
        )

    def in_two(self) -> tuple["ResizePlan", "ResizePlan"]:
        """The first pass, and then the others, with the same bits."""
        (axis, first), *later = self.passes.items()
        between = arguments.with_lengths(self.source_shape, (axis,), [self.shape[axis]])
        return (
            replace(self, shape=between, dtype=self.work_dtype, passes={axis: first}),
            replace(self, source_shape=between, passes=dict(later), previous=None),
        )


def resamplings(
    input_shape: Shape,
    output_shape: Shape,
    axes: Shape,
    mode: Any,
    align: Any,
    antialias: Any,
    box: Any,
    modes: Collection[str] = MODES,
) -> Axes:
    """Return how each of `axes` is resampled, leaving out those that stay as they are."""
    lengths, sizes = (tuple(shape[axis] for axis in axes) for shape in (input_shape, output_shape))
    antialias = arguments.flag(antialias, "antialias")
    names = [arguments.choice(name, "mode", modes) for name in arguments.spread(mode, axes, "mode")]
    found = {}
    for axis, name, length, size, (alignment, grid) in zip(
        axes, names, lengths, sizes, grids(lengths, sizes, axes, align, box), strict=True
    ):
        if name == "area" and alignment != "half_pixel":
            raise ValueError(
                f"mode 'area' on axis {axis} needs align 'half_pixel', got {alignment!r}"
            )
        if name == "spline" and antialias:
            raise ValueError(f"antialias does not apply to mode 'spline', on axis {axis}")
        if length == size and grid in (IDENTITY, Grid(0, 0, 1) if size == 1 else None):
            continue
        if name == "nearest" and alignment != "asymmetric":
            grid = grid.shifted(HALF)
        name = f"antialiased {name}" if antialias and name in ("linear", "cubic") else name
        found[axis] = Resampling(length, size, name, grid)
    return found


def work_type(*dtypes: DType) -> DType:
    single = all(dtype.itemsize <= (4 if dtype.kind == "f" else 2) for dtype in dtypes)
    return np.dtype(np.float32 if single else np.float64)


def _with_prefilters(resized: Axes, work_dtype: DType) -> list[Axes]:
    """Put a stage in front for each spline axis that grows or is long, to find its coefficients."""
    reach, stages, last = PREFILTER_REACH[work_dtype.itemsize], [], dict(resized)
    for axis, given in sorted(resized.items()):
        if given.filter == "spline" and given.size <= min(given.length, MAX_CARDINAL):
            last[axis] = replace(given, filter=f"cardinal {reach}")
        elif given.filter == "spline":
            slope, start, unit = given.grid
            ends = start, start + slope * (given.size - 1)
            margin = 2 + (0 if -unit <= min(ends) and max(ends) < given.length * unit else reach)
            padded, grid = given.length + 2 * margin, IDENTITY.shifted(-margin)
            stages.append({axis: Resampling(given.length, padded, f"prefilter {reach}", grid)})
            last[axis] = replace(given, length=padded, grid=given.grid.shifted(margin))
    if len(stages) > 1:  # one plane's worth of two passes stays in cache
        stages[-2:] = [stages[-2] | stages[-1]]
    return [*stages, last]


def _stages(
    shape: Shape, resized: Axes, source_dtype: DType, dtype: DType, transposed: bool
) -> ResizePlan:
    moves = source_dtype == dtype and all(
        axis.filter == "nearest" and not transposed for axis in resized.values()
    )
    if not resized and not moves:  # an identity pass converts the type
        resized = {0: Resampling(shape[0], shape[0], "nearest", IDENTITY)}
    long_sums = any(axis.most_taps(transposed) > MAX_FLOAT32_TAPS for axis in resized.values())
    work_dtype = np.dtype(np.float64) if long_sums else work_type(source_dtype, dtype)
    plan = None
    for stage in _with_prefilters(resized, work_dtype)[:: -1 if transposed else 1]:
        lengths = [axis.length if transposed else axis.size for axis in stage.values()]
        source_shape, shape = shape, arguments.with_lengths(shape, tuple(stage), lengths)
        # Shrink first and grow last, to keep intermediates small. The last axis, which is the
        # costly one in C order, gets its turn when they are smallest.
        shrinking = sorted(axis for axis in stage if shape[axis] < source_shape[axis])
        growing = sorted(stage.keys() - shrinking, reverse=True)
        passes = {axis: stage[axis] for axis in shrinking + growing}
        plan = ResizePlan(
            source_shape, shape, work_dtype, work_dtype, transposed, moves, passes, plan
        )
    return replace(cast(ResizePlan, plan), dtype=dtype)


def _scaled(shape: Shape, axes: Shape, scale: Any, rounding: Callable[[float], int]) -> Shape:
    sizes = []
    for axis, factor in zip(axes, arguments.spread(scale, axes, "scale"), strict=True):
        factor = factor[()] if isinstance(factor, np.ndarray) else factor
        if isinstance(factor, bool) or not isinstance(factor, Real):
            raise TypeError(f"scale on axis {axis} must be a number, got {factor!r}")
        huge = isinstance(factor, Integral) and int(factor).bit_length() > 1000  # for a float
        exact = shape[axis] * ((-1e300 if factor < 0 else 1e300) if huge else float(factor))
        if not isfinite(exact) or rounding(exact) < 1:
            raise ValueError(
                f"scale {factor} on axis {axis} turns length {shape[axis]} into {exact}; "
                "the result needs a finite length of at least 1"
            )
        sizes.append(rounding(exact))
    return tuple(sizes)


def output_shape(
    shape: Shape, name: str, size: Any, scale: Any, axes: Any, mode: Any, align: Any, box: Any
) -> tuple[Shape, Shape]:
    """Return the resized axes, and the result's shape."""
    if (size is None) == (scale is None):
        raise ValueError("give exactly one of size and scale")
    axes = arguments.required_axes(
        len(shape), axes, size=size, scale=scale, mode=mode, align=align, box=boxes_per_axis(box)
    )
    arguments.require_elements(shape, axes, name)
    if size is None:
        size = _scaled(shape, axes, scale, round)
    return axes, arguments.with_lengths(shape, axes, arguments.integers(size, axes, "size", 1))


@cached
def forward(
    shape: Shape,
    source_dtype: DType,
    size: Any,
    scale: Any,
    axes: Any,
    mode: Any,
    align: Any,
    antialias: Any,
    box: Any,
    dtype: Any,
) -> ResizePlan:
    source_dtype = arguments.movable_type(source_dtype, "x")
    dtype = source_dtype if dtype is None else arguments.movable_type(np.dtype(dtype), "dtype")
    axes, new_shape = output_shape(shape, "x", size, scale, axes, mode, align, box)
    resized = resamplings(shape, new_shape, axes, mode, align, antialias, box)
    if dtype != source_dtype or set(arguments.spread(mode, axes, "mode")) != {"nearest"}:
        arguments.real_type(source_dtype, "x")
        arguments.real_type(dtype, "dtype")
    return _stages(shape, resized, source_dtype, dtype, transposed=False)


@cached
def backward(
    shape: Shape,
    dtype: DType,
    input_shape: Any,
    axes: Any,
    mode: Any,
    align: Any,
    antialias: Any,
    box: Any,
) -> ResizePlan:
    dtype = arguments.float_type(dtype, "grad")
    axes = arguments.stated_axes(len(shape), axes, mode=mode, align=align, box=boxes_per_axis(box))
    input_shape = arguments.whole_shape(input_shape, len(shape), "input_shape", "grad")
    if axes is None:
        resamplings((1,), (1,), (0,), mode, align, antialias, None)  # even if no axis differs
        if box is not None:  # it also resamples an axis whose length stays
            raise ValueError(f"box={box!r} does not say which axes are meant: pass axes=")
        axes = tuple(axis for axis, length in enumerate(shape) if length != input_shape[axis])
    arguments.require_elements(shape, axes, "grad")
    arguments.require_elements(input_shape, axes, "input_shape")
    expected = arguments.with_lengths(input_shape, axes, [shape[axis] for axis in axes])
    arguments.require_shape(shape, expected, "grad", f"resizing axes {axes} of {input_shape}")
    resized = resamplings(input_shape, shape, axes, mode, align, antialias, box)
    return _stages(shape, resized, dtype, dtype, transposed=True)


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
    return forward(shape, dtype, sizes, None, axes, "linear", aligns, False, None, None)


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
    return backward(shape, dtype, input_shape, axes, "linear", aligns, False, None)
