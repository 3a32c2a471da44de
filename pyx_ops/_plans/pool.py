"""Plans for max pooling, and the geometry of windows that unpooling shares."""

import sys
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._plans.parts import extents
from pyx_ops._types import DType, Region, Shape

MAX_POOLED_AXES = 3


class Windows(NamedTuple):
    """One axis: window j of `size` holds j * stride // parts - before + t * dilation, t < kernel.

    Only adaptive windows have a fractional stride. Each ends where the next one's exact start
    rounds up to, so `kernel` is the longest.
    """

    length: int
    size: int
    kernel: int
    stride: int
    before: int
    dilation: int
    parts: int = 1

    @classmethod
    def adaptive(cls, length: int, size: int) -> "Windows":
        stride, parts = (n // gcd(length, size) for n in (length, size))
        return cls(length, size, -(-(stride + parts - 1) // parts), stride, 0, 1, parts)

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def overlap(self) -> int:
        """The most windows that hold one cell."""
        return min(-(-self.span * self.parts // self.stride), self.size)

    @property
    def is_global(self) -> bool:
        return self.size == 1 and self.dilation == 1 and self.kernel - self.before >= self.length

    @property
    def is_adaptive(self) -> bool:
        return self.is_global or self == self.adaptive(self.length, self.size)


class AxisOptions(NamedTuple):
    axis: int
    kernel: int
    stride: int
    dilation: int
    padding: tuple[int, int] | None  # None for "same"

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def size(self, length: int, ceil_mode: bool) -> int:
        """How many windows there are. The length may be one of PyTorch's symbols."""
        if self.padding is None:
            return (length + self.stride - 1) // self.stride
        room = length + sum(self.padding) - self.span
        size = (room + (self.stride - 1) * ceil_mode) // self.stride + 1
        starts_past = ceil_mode and (size - 1) * self.stride >= length + self.padding[0]
        return size - 1 if starts_past else size

    def windows(self, length: int, size: int) -> Windows:
        # "same" puts the odd cell at the end.
        overhang = max((size - 1) * self.stride + self.span - length, 0)
        before = self.padding[0] if self.padding else overhang // 2
        if max(length + before, (size - 1) * self.stride + self.span) > sys.maxsize:
            raise ValueError(f"the windows do not fit 64 bits {self.describe(length)}")
        stride, dilation = self.stride if size > 1 else 1, self.dilation if self.kernel > 1 else 1
        return Windows(length, size, self.kernel, stride, before, dilation)

    def describe(self, length: int) -> str:
        return (
            f"on axis {self.axis} (length {length}, kernel_size {self.kernel}, "
            f"stride {self.stride}, padding {self.padding or 'same'}, dilation {self.dilation})"
        )


AxisWindows = dict[int, Windows]  # by ascending axis


@dataclass(frozen=True, eq=False)
class PoolPlan(Key):
    shape: Shape
    dtype: DType
    index_dtype: DType | None  # None without indices
    windows: AxisWindows
    lengths: Shape  # of the pooled axes that indices count in

    @property
    def cells(self) -> int:
        """No window holds more elements."""
        return prod(min(windows.kernel, windows.length) for windows in self.windows.values())

    def index_step(self, axis: int) -> int:
        return prod(n for inner, n in zip(self.windows, self.lengths, strict=True) if inner > axis)

    def reads(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        """The inputs that some windows of a fixed size need."""
        if (w := self.windows.get(axis)) is None:
            return start, stop
        low, high = start * w.stride - w.before, (stop - 1) * w.stride - w.before + w.span
        nearly_all = low <= 0 and high + w.span > w.length  # rows without gaps need no copy
        return max(low, 0), w.length if nearly_all and stop == w.size else min(high, w.length)

    def restricted(self, region: Region) -> "PoolPlan":
        """Its indices take the whole array's steps, from the first input that it `reads`."""
        windows = {}
        for axis, w in self.windows.items():
            (start, stop), (low, high) = region[axis], self.reads(axis, *region[axis])
            before = low + w.before - start * w.stride
            stride = w.stride if stop - start > 1 else 1
            windows[axis] = Windows(high - low, stop - start, w.kernel, stride, before, w.dilation)
        return replace(self, shape=extents(region), windows=windows)

    def in_two(self, source_shape: Shape) -> tuple["PoolPlan", "PoolPlan"]:
        """Pool the later axes and then the first, so that the same maximum wins a tie."""
        first, *later = self.windows.items()
        between = _pooled_shape(source_shape, dict(later))
        return (
            replace(self, shape=between, windows=dict(later), lengths=self.lengths[1:]),
            replace(self, windows=dict([first]), lengths=self.lengths[:1]),
        )

    def subdivided(self, pieces: dict[int, int]) -> "PoolPlan":
        """Cut each adaptive window on some axes into `pieces` that cover it, to share it out."""
        windows = {
            axis: Windows.adaptive(w.length, w.size * pieces[axis]) if axis in pieces else w
            for axis, w in self.windows.items()
        }
        index_dtype = _index_type(self.index_dtype, prod(self.lengths))
        shape = _pooled_shape(self.shape, windows)
        return replace(self, shape=shape, index_dtype=index_dtype, windows=windows)


def _padding(value: Any, axis: int) -> tuple[int, int] | None:
    if isinstance(value, str):
        return None if arguments.choice(value, "padding", ("valid", "same")) == "same" else (0, 0)
    pair = value if arguments.is_per_axis(value) else (value, value)
    if len(pair) != 2:
        raise ValueError(f"padding on axis {axis} must be a number or (before, after), got {value}")
    before, after = (arguments.integer(cells, f"padding on axis {axis}", 0) for cells in pair)
    return before, after


def _pooled_axes(ndim: int, axes: Any, **options: Any) -> Shape:
    name, value = next(iter(options.items()))
    if value is None:
        raise TypeError(f"{name} must be an integer or one per axis, got None")
    found = arguments.required_axes(ndim, axes, **options)
    if len(found) > MAX_POOLED_AXES:
        raise ValueError(f"pooling takes one to three axes, got {len(found)}: {found}")
    return found


def axis_options(
    ndim: int, axes: Any, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> list[AxisOptions]:
    """Return the options of each pooled axis, in the order that the caller listed them."""
    axes = _pooled_axes(
        ndim, axes, kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation
    )
    kernels = arguments.integers(kernel_size, axes, "kernel_size", 1)
    strides = kernels if stride is None else arguments.integers(stride, axes, "stride", 1)
    dilations = arguments.integers(dilation, axes, "dilation", 1)
    paddings = map(_padding, arguments.spread(padding, axes, "padding"), axes)
    return list(map(AxisOptions, axes, kernels, strides, dilations, paddings))


def _floor_sum(count: int, start: int, step: int, divisor: int) -> int:
    """The sum of (start + j * step) // divisor for j < count, by Euclid's algorithm."""
    total = 0
    while count:
        total += start // divisor * count + step // divisor * count * (count - 1) // 2
        start, step = start % divisor, step % divisor
        count, start = divmod(start + count * step, divisor)
        step, divisor = divisor, step
    return total


def _has_empty_window(windows: Windows) -> bool:
    length, size, _, stride, before, dilation, _ = windows
    if before >= windows.span or (size - 1) * stride - before >= length:
        return True
    # A window that starts in the padding steps right over the input if start % dilation >= length.
    early = min(size, -(-before // stride))
    sums = (_floor_sum(early, shift - before, stride, dilation) for shift in (dilation - length, 0))
    return next(sums) > next(sums)


def _pooled(options: AxisOptions, length: int, ceil_mode: bool) -> Windows:
    size = options.size(length, ceil_mode)
    if size < 1:
        raise ValueError(f"no window fits {options.describe(length)}")
    windows = options.windows(length, size)
    if _has_empty_window(windows):
        raise ValueError(f"a window holds only padding {options.describe(length)}")
    return windows


def _pooled_shape(shape: Shape, windows: AxisWindows) -> Shape:
    return arguments.with_lengths(shape, tuple(windows), [w.size for w in windows.values()])


def geometry(
    shape: Shape, name: str, options: list[AxisOptions], ceil_mode: Any
) -> tuple[Shape, AxisWindows]:
    """Return the pooled shape, and the windows."""
    ceil_mode = arguments.flag(ceil_mode, "ceil_mode")
    arguments.require_elements(shape, tuple(sorted(option.axis for option in options)), name)
    windows = {o.axis: _pooled(o, shape[o.axis], ceil_mode) for o in sorted(options)}
    return _pooled_shape(shape, windows), windows


def adaptive_geometry(shape: Shape, name: str, size: Any, axes: Any) -> tuple[Shape, AxisWindows]:
    axes = _pooled_axes(len(shape), axes, size=size)
    arguments.require_elements(shape, axes, name)
    windows = {}
    for axis, count in sorted(zip(axes, arguments.integers(size, axes, "size", 1), strict=True)):
        if (shape[axis] + 1) * (count + 1) > sys.maxsize:
            raise ValueError(f"size {count} times length {shape[axis]} on axis {axis} overflows")
        windows[axis] = Windows.adaptive(shape[axis], count)
    return _pooled_shape(shape, windows), windows


def fits_int32(cells: int) -> bool:
    return cells <= 2**31


def _index_type(requested: Any, cells: int) -> DType:
    if requested is None:
        return np.dtype(np.int32 if fits_int32(cells) else np.int64)
    dtype: DType = np.dtype(requested)
    if dtype not in (np.int32, np.int64):
        raise TypeError(f"index_dtype must be int32 or int64, got {dtype}")
    if dtype == np.int32 and not fits_int32(cells):
        raise ValueError(f"index_dtype int32 cannot number the {cells} cells of the pooled axes")
    return dtype


def _plan(
    shape: Shape, windows: AxisWindows, dtype: DType, return_indices: Any, index_dtype: Any
) -> PoolPlan:
    lengths = tuple(w.length for w in windows.values())
    index_dtype = _index_type(index_dtype, prod(lengths))
    wanted = arguments.flag(return_indices, "return_indices")
    return PoolPlan(shape, dtype, index_dtype if wanted else None, windows, lengths)


@cached
def forward(
    shape: Shape,
    dtype: DType,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    axes: Any,
    return_indices: Any,
    index_dtype: Any,
) -> PoolPlan:
    dtype = arguments.ordered_type(dtype, "x")
    options = axis_options(len(shape), axes, kernel_size, stride, padding, dilation)
    return _plan(*geometry(shape, "x", options, ceil_mode), dtype, return_indices, index_dtype)


@cached
def adaptive(
    shape: Shape, dtype: DType, size: Any, axes: Any, return_indices: Any, index_dtype: Any
) -> PoolPlan:
    dtype = arguments.ordered_type(dtype, "x")
    return _plan(*adaptive_geometry(shape, "x", size, axes), dtype, return_indices, index_dtype)
