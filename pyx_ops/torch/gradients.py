"""Autograd. With its indices fixed, each function is linear, and its partner is its transpose."""

from functools import cache
from inspect import signature
from typing import Any

import torch

import pyx_ops
from pyx_ops.torch.options import decoded, encoded, named_axes
from pyx_ops.torch.shapes import hints


def lengths_name(name: str) -> str:
    return "y" if "expand" in name else "lengths"


def remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    data, indices, sequences, ctx.lengths, ctx.text = inputs
    ctx.shape = tuple(data.shape)
    ctx.set_materialize_grads(False)  # indices need no zeros
    ctx.save_for_backward(output[1] if isinstance(output, tuple) else indices, sequences)


@cache
def _parameters(name: str) -> frozenset[str]:
    return frozenset(signature(getattr(pyx_ops, name)).parameters)


def _at_indices(grad: torch.Tensor, indices: torch.Tensor, axes: list[int]) -> torch.Tensor:
    """Pooling with its winners fixed."""
    last = list(range(-len(axes), 0))
    grad, places = grad.movedim(axes, last), indices.movedim(axes, last)
    flat = places.flatten(last[0]).long()
    taken = grad.flatten(last[0]).gather(-1, flat.clamp(min=0)).where(flat >= 0, 0)
    return taken.reshape(places.shape).movedim(last, axes)


def _transposed(name: str, grad: Any, shape: Any, indices: Any, sequences: Any, given: Any) -> Any:
    if grad.is_complex():
        parts = (
            _transposed(name, g, shape, indices, sequences, given) for g in (grad.real, grad.imag)
        )
        return torch.complex(*parts)
    options = dict(given)
    axes = (0,) if sequences is not None else named_axes(name, len(shape), options)
    if name.endswith("_backward"):
        partner, axes = name.removesuffix("_backward"), axes or tuple(range(len(shape)))
        if indices is not None and partner != "max_unpool":
            return _at_indices(grad, indices, sorted(axes))
        options["fill"] = 0 if options.get("fill") is not None or sequences is not None else None
        options["size"] = options["out_size"] = tuple(shape[axis] for axis in axes)
    else:
        partner = f"{name}_backward"
    if sequences is not None and options.get("mode") != "max":
        indices = None
    options |= {
        "axes": axes,
        "input_shape": shape,
        "indices": indices,
        lengths_name(name): sequences,
    }
    options = {key: value for key, value in options.items() if key in _parameters(partner)}
    if partner in ("sequence_expand_as", "sequence_pool_backward"):
        return _spread(partner, grad, shape[0], options)
    return getattr(pyx_ops, partner)(grad, **options)


def _spread(name: str, grad: torch.Tensor, rows: Any, options: dict[str, Any]) -> Any:
    """Here the number of rows is known, where a public call could only read it from a tensor."""
    indices, sequences = options.pop("indices", None), options.pop(lengths_name(name))
    text = encoded(options | {"lengths_of": "rows"})
    return getattr(torch.ops.pyx_ops, name)(grad, indices, sequences, [rows], text)


def backward(name: str, ctx: Any, grad: Any, *_: Any) -> tuple[Any, ...]:
    if grad is None:
        found = None
    elif 0 in hints(grad.shape):
        found = grad.new_zeros(ctx.shape)
    else:
        options = decoded(ctx.text, ctx.lengths)
        indices, sequences = ctx.saved_tensors
        found = _transposed(name, grad, ctx.shape, indices, sequences, options)
    return found, None, None, None, None
