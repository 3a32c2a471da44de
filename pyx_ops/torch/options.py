"""A call's options in the form that an operator's schema can hold.

The options take too many forms for typed arguments, and plans check them anyway. So they travel as
JSON, but for one tuple of lengths, which may stay symbolic under `torch.compile`.
"""

import json
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from pyx_ops._cache import cached
from pyx_ops._plans import arguments
from pyx_ops._plans.resize import PADDLE_AXES
from pyx_ops._plans.resize_grids import boxes_per_axis
from pyx_ops._types import DType, Shape

NUMPY_TYPES: dict[torch.dtype, DType] = {
    getattr(torch, np.dtype(code).name): np.dtype(code) for code in "?bBhHiIlLefdFD"
}
AXIS_NAMING = ("kernel_size", "stride", "padding", "dilation", "size", "scale", "offset", "mode")


def numpy_type(dtype: torch.dtype, name: str) -> DType:
    if dtype not in NUMPY_TYPES:
        raise TypeError(f"{name} has type {dtype}, which is not supported: use torch.float32")
    return NUMPY_TYPES[dtype]


def _plain(value: Any) -> Any:
    if isinstance(value, torch.SymInt | torch.SymFloat):
        return guard_scalar(value)
    if isinstance(value, torch.dtype):
        return numpy_type(value, "the result").name
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, Fraction):
        return {"fraction": value.as_integer_ratio()}
    if isinstance(value, range):
        return list(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"an option must be made of numbers and strings, got {value!r}")
    return value.tolist()


def _rich(fields: dict[str, Any]) -> Any:
    if "complex" in fields:
        return complex(*fields["complex"])
    return Fraction(*fields["fraction"]) if "fraction" in fields else fields


_ENCODER = json.JSONEncoder(default=_plain, check_circular=False)


def fixed(value: Any) -> Any:
    """Make a compiled graph depend on the value of each symbolic number."""
    if isinstance(value, tuple | list):
        return [fixed(item) for item in value]
    if isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
        return guard_scalar(value)
    return value


@cached
def _encoded(items: tuple[tuple[str, Any], ...]) -> str:
    return _ENCODER.encode(dict(items))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def encoded(options: dict[str, Any]) -> str:
    return _encoded(tuple(options.items()))


@lru_cache(1024)
def _decoded(text: str) -> dict[str, Any]:
    return dict(json.loads(text, object_hook=_rich))


def decoded(text: str, lengths: Sequence[Any] | None) -> dict[str, Any]:
    """The JSON names, as "lengths_of", the option that `lengths` are."""
    options = dict(_decoded(text))
    if lengths is not None:
        options[options.pop("lengths_of")] = tuple(lengths)
    return options


def named_axes(name: str, ndim: int, options: dict[str, Any]) -> Shape | None:
    """The axes that a call works on, if its options say."""
    if name.startswith("trilinear"):
        return PADDLE_AXES[options.get("data_format", "NCDHW")]
    naming = {key: options.get(key) for key in (*AXIS_NAMING, "align", "like")}
    box = boxes_per_axis(options.get("box"))
    return arguments.stated_axes(ndim, options.get("axes"), **naming, box=box)
