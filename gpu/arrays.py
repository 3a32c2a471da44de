"""CuPy arrays into and out of kernels."""

from math import gcd
from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._types import Array, DType, Shape

from .walks import WIDEST_WORD, reach

INDEX_TYPES = np.dtype(np.int32), np.dtype(np.int64)


def as_array(value: Any, name: str) -> Any:
    if not isinstance(value, cupy.ndarray):
        raise TypeError(
            f"{name} is a host {type(value).__name__}, but the data is on a GPU: "
            f"pass cupy.asarray({name})"
        )
    # A misaligned access would end the CUDA context.
    if not value.dtype.isnative or gcd(value.data.ptr, *value.strides) % value.itemsize:
        raise ValueError(f"{name} must be aligned and in native byte order on a GPU")
    return value


def to_host(array: Any) -> Array:
    return np.asarray(array.get())


def require_device(array: Any, name: str, data: Any) -> None:
    if array.device.id != data.device.id:
        raise ValueError(f"{name} is on GPU {array.device.id}, but the data on {data.device.id}")


class Strided(NamedTuple):
    """All that preparing a launch may know of an array."""

    shape: Shape
    dtype: DType
    strides: Shape
    misalignment: int = 0  # in items, past a whole word

    @property
    def steps(self) -> Shape:
        return tuple(stride // self.dtype.itemsize for stride in self.strides)

    @property
    def order(self) -> Shape:
        return layout.axis_order(self.shape, self.strides, self.dtype.itemsize)

    @property
    def reach(self) -> int:
        return reach(self.shape, self.steps)


def strided(array: Any) -> Strided:
    misalignment = array.data.ptr % WIDEST_WORD // array.itemsize
    return Strided(array.shape, array.dtype, array.strides, misalignment)


def as_indices(indices: Any) -> Any:
    """In a type that kernels read. What is too large for int64 turns negative, so stays wrong."""
    return indices if indices.dtype in INDEX_TYPES else indices.astype(np.int64)


def layout_like(array: Any, shape: Shape, dtype: DType) -> Layout:
    return layout.like(array.shape, array.strides, array.itemsize, shape, dtype)


def empty(wanted: Layout) -> Any:
    array = cupy.empty(wanted.shape, wanted.dtype)
    if array.strides == wanted.strides or not array.size:
        return array
    return cupy.ndarray(wanted.shape, wanted.dtype, array.data, wanted.strides)


def _bounds(array: Any) -> tuple[int, int]:
    # cupy.may_share_memory misses views of one buffer that were imported separately.
    ends = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    low = array.data.ptr + sum(min(end, 0) for end in ends)
    return low, low + sum(map(abs, ends)) + array.itemsize


def target(wanted: Layout, out: Any, *inputs: Any) -> Any:
    """Return the array for a kernel to write: `out`, unless it may overlap an input."""
    if out is not None:
        wanted.check_out(as_array(out, "out").shape, out.dtype)
        require_device(out, "out", inputs[0])
        if out.size and any(
            n > 1 and not step for n, step in zip(out.shape, out.strides, strict=True)
        ):
            raise ValueError(
                "out is broadcast, so its items share memory"
            )  # CuPy leaves it writable
        low, high = _bounds(out)
        if not any(start < high and low < stop for start, stop in map(_bounds, inputs)):
            return out
    return empty(wanted)


def delivered(result: Any, out: Any) -> Any:
    if out is not None and result is not out:
        cupy.copyto(out, result)
    return result if out is None else out
