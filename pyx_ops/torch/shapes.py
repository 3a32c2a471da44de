"""The shapes and layouts of results, for `torch.compile`.

Plans work on example lengths. A length that is only passed on stays symbolic, and one that a plan
computes with becomes a condition of the compiled graph.
"""

from collections.abc import Iterable
from math import prod
from typing import Any

import torch

from pyx_ops._described import Described
from pyx_ops._plans.arguments import required_axes, spread
from pyx_ops._plans.layout import Layout, axis_order
from pyx_ops._plans.pool import axis_options, fits_int32
from pyx_ops._types import Shape
from pyx_ops.torch.options import named_axes, numpy_type

UNKNOWN = 2  # stands for a length that depends on data
POOLING_DEFAULTS = {"axes": None, "kernel_size": None, "stride": None, "padding": 0, "dilation": 1}


def hints(lengths: Iterable[Any]) -> Shape:
    found = (n if isinstance(n, int) else n.node.hint for n in lengths)
    return tuple(UNKNOWN if n is None else int(n) for n in found)


def described(tensor: torch.Tensor, name: str) -> Described:
    dtype = numpy_type(tensor.dtype, name)
    strides = tuple(step * dtype.itemsize for step in hints(tensor.stride()))
    return Described(hints(tensor.shape), strides, dtype)


def symbolic_dims(name: str, data: Any, indices: Any, options: dict[str, Any]) -> dict[int, Any]:
    """The lengths of the result that are not a plan's to give."""
    if name.endswith("_backward"):
        whole = options.get("input_shape", indices.shape if indices is not None else ())
        return dict(enumerate(whole)) if isinstance(whole, tuple) else {}
    shape = list(data.shape)
    if name == "resize_argmax":
        class_axis = options.get("class_axis", 0) % data.ndim
        int(shape.pop(class_axis))  # it sets the result's type
        if options.get("axes") is not None:
            stated = required_axes(data.ndim, options["axes"])
            options = options | {"axes": [axis - (axis > class_axis) for axis in stated]}
    axes = named_axes(name, len(shape), options) or tuple(range(len(shape)))
    size, like, scale = map(options.get, ("size", "like", "scale"))
    dims = {axis: length for axis, length in enumerate(shape) if axis not in axes}
    if options.get("return_indices") and options.get("index_dtype") is None:
        bool(fits_int32(prod(shape[axis] for axis in axes)))
    if name == "max_pool":
        given = (options.get(key, default) for key, default in POOLING_DEFAULTS.items())
        ceil_mode, pooled = bool(options.get("ceil_mode")), axis_options(len(shape), *given)
        return dims | {o.axis: o.size(shape[o.axis], ceil_mode) for o in pooled}
    if name == "resize" and scale is not None:
        factors = dict(zip(axes, spread(scale, axes, "scale"), strict=True))
        if all(factor == int(factor) for factor in factors.values()):
            return dims | {axis: shape[axis] * int(factor) for axis, factor in factors.items()}
    if isinstance(size, tuple) and len(size) == len(axes):
        return dims | dict(zip(axes, size, strict=True))
    whole = like or (size if isinstance(size, tuple) else ())
    if len(whole) >= data.ndim - min(axes):
        return dims | {axis: whole[axis - data.ndim] for axis in axes}
    for axis in axes:
        int(shape[axis])
    return dims


def empty(data: Any, dims: dict[int, Any], wanted: Layout) -> torch.Tensor:
    shape = [dims.get(axis, length) for axis, length in enumerate(wanted.shape)]
    dtype = getattr(torch, wanted.dtype.name)
    return torch.empty_permuted(shape, wanted.order, dtype=dtype, device=data.device)


def of_sequences(name: str, data: Any, sequences: Any, options: dict[str, Any]) -> Any:
    if name in ("sequence_pool", "sequence_expand_as_backward"):
        rows = sequences.shape[0]
    else:
        rows = (
            options["rows"][0] if "rows" in options else torch.library.get_ctx().new_dynamic_size()
        )
    order = axis_order(hints(data.shape), hints(data.stride()), 1)
    values = torch.empty_permuted(
        (rows, *data.shape[1:]), order, dtype=data.dtype, device=data.device
    )
    if options.get("return_indices"):
        return values, torch.empty_like(values, dtype=torch.int64)
    return values
