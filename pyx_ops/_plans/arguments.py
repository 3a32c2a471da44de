"""The rules that every function's arguments share: integers, per-axis values, axes and types."""

import operator
import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from pyx_ops._types import DType, Shape


def integer(value: Any, name: str, minimum: int = -sys.maxsize) -> int:
    value = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if isinstance(value, bool | np.bool_ | np.ndarray) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = operator.index(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    return number


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(value: Any, name: str, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, known))}, got {value!r}")
    return str(value)


def is_per_axis(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def spread(value: Any, axes: Shape, name: str) -> tuple[Any, ...]:
    """Return one value for each of `axes`."""
    if not is_per_axis(value):
        return (value,) * len(axes)
    if len(value) != len(axes):
        raise ValueError(f"{name} has {len(value)} values for the {len(axes)} axes {axes}")
    return tuple(value)


def integers(value: Any, axes: Shape, name: str, minimum: int) -> Shape:
    return tuple(
        integer(number, f"{name} on axis {axis}", minimum)
        for axis, number in zip(axes, spread(value, axes, name), strict=True)
    )


def whole_shape(value: Any, ndim: int, name: str, of: str) -> Shape:
    if (len(value) if is_per_axis(value) else 1) != ndim:
        raise ValueError(f"{name} must be a whole shape, with the {ndim} axes of {of}; got {value}")
    return integers(value, tuple(range(ndim)), name, 0)


def stated_axes(ndim: int, axes: Any, **options: Any) -> Shape | None:
    """Return the axes that `axes` or the first per-axis option names, if any does."""
    if ndim == 0:
        raise ValueError("the array must have at least one axis, got a 0-D array")
    if axes is None:
        for name, value in options.items():
            if is_per_axis(value):
                if not 0 < len(value) <= ndim:
                    raise ValueError(f"{name} has {len(value)} values for a {ndim}-D array")
                return tuple(range(ndim - len(value), ndim))
        return (0,) if ndim == 1 else None
    listed = axes if is_per_axis(axes) else (axes,)
    if not 0 < len(listed) <= ndim:
        raise ValueError(f"axes has {len(listed)} values for a {ndim}-D array")
    numbers = [integer(axis, "each of axes") for axis in listed]
    for axis in numbers:
        if not -ndim <= axis < ndim:
            raise ValueError(f"axes holds {axis}, which a {ndim}-D array does not have")
    found = tuple(axis % ndim for axis in numbers)
    if len(set(found)) < len(found):
        raise ValueError(f"axes names an axis twice: {tuple(numbers)}")
    return found


def required_axes(ndim: int, axes: Any, **options: Any) -> Shape:
    found = stated_axes(ndim, axes, **options)
    if found is None:
        name, value = next((name, value) for name, value in options.items() if value is not None)
        raise ValueError(
            f"{name}={value!r} does not say which axes of a {ndim}-D array are meant: pass axes=, "
            f"or one value per axis, such as {name}=({value!r}, {value!r}) for the last two"
        )
    return found


def with_lengths(shape: Shape, axes: Shape, lengths: Sequence[int]) -> Shape:
    changed = dict(zip(axes, lengths, strict=True))
    return tuple(changed.get(axis, length) for axis, length in enumerate(shape))


def require_elements(shape: Shape, axes: Shape, name: str) -> None:
    for axis in axes:
        if shape[axis] == 0:
            raise ValueError(f"{name} has length 0 on axis {axis}; only other axes may be empty")


def require_shape(shape: Shape, expected: Shape, name: str, reason: str) -> None:
    if shape != expected:
        raise ValueError(f"{name} has shape {shape}, but {reason} needs {expected}")


def _checked_type(dtype: DType, name: str, kinds: str, largest: int, allowed: str) -> DType:
    if dtype.kind not in kinds or dtype.itemsize > largest:
        raise TypeError(f"{name} must be {allowed}, got {dtype}")
    return dtype.newbyteorder("=")


def movable_type(dtype: DType, name: str) -> DType:
    return _checked_type(dtype, name, "biufc", 32, "bool, integer, float or complex")


def ordered_type(dtype: DType, name: str) -> DType:
    return _checked_type(dtype, name, "biuf", 8, "bool, integer, float16, float32 or float64")


def real_type(dtype: DType, name: str) -> DType:
    return _checked_type(dtype, name, "iuf", 8, "integer, float16, float32 or float64")


def float_type(dtype: DType, name: str) -> DType:
    return _checked_type(dtype, name, "f", 8, "float16, float32 or float64")


def integer_type(dtype: DType, name: str) -> DType:
    return _checked_type(dtype, name, "iu", 8, "integers")


def label_type(dtype: DType, name: str) -> DType:
    return _checked_type(dtype, name, "biu", 8, "bool or integer")


def fill_item(fill: Any, dtype: DType) -> bytes:
    """Return `fill` as one item of the result. Floats may round; nothing else may change."""
    dtype, value = movable_type(dtype, "x"), np.asarray(fill)
    if type(fill) is int and 2**63 < abs(fill) < 1e308 and value.dtype.hasobject:
        value = np.asarray(float(fill))
    if value.ndim or value.dtype.kind not in "biufc":
        raise TypeError(f"fill must be one number, got {fill!r}")
    with np.errstate(all="ignore"):
        item = (value if dtype.kind == "c" else value.real).astype(dtype)
    if dtype.kind in "fc":
        fits = np.isfinite(item) == np.isfinite(value) and (dtype.kind == "c" or not value.imag)
    else:
        fits = item.item() == value.item()
    if not fits:
        raise ValueError(f"fill {fill!r} is not a value of type {dtype}")
    return item.tobytes()
