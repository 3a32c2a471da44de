"""Autograd. With its indices fixed, each function is linear, and its partner is its transpose."""

from functools import cache
from inspect import signature
from typing import Any

import torch

import pyx_ops
from pyx_ops._cache import cached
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


@cached
def _partner(
    name: str, shape: Any, text: str, lengths: Any, on_sequences: bool
) -> tuple[str, Any, dict[str, Any]]:
    """The transpose of a call: its name, its axes, and its options with None for the tensors."""
    options = decoded(text, lengths)
    axes = (0,) if on_sequences else named_axes(name, len(shape), options)
    partner = f"{name}_backward"
    if name.endswith("_backward"):
        partner, axes = name.removesuffix("_backward"), axes or tuple(range(len(shape)))
        options["fill"] = 0 if options.get("fill") is not None or on_sequences else None
        options["size"] = options["out_size"] = tuple(shape[axis] for axis in axes)
    options |= {"axes": axes, "input_shape": shape, lengths_name(name): None}
    if not on_sequences or options.get("mode") == "max":
        options["indices"] = None
    parameters = _parameters(partner)
    return partner, axes, {key: value for key, value in options.items() if key in parameters}


def _transposed(name: str, ctx: Any, grad: Any) -> Any:
    if grad.is_complex():
        return torch.complex(_transposed(name, ctx, grad.real), _transposed(name, ctx, grad.imag))
    indices, sequences = ctx.saved_tensors
    partner, axes, options = _partner(name, ctx.shape, ctx.text, ctx.lengths, sequences is not None)
    if indices is not None and name.endswith("_backward") and partner != "max_unpool":
        return _at_indices(grad, indices, sorted(axes))
    tensors = {"indices": indices, lengths_name(name): sequences}
    options = options | {key: tensor for key, tensor in tensors.items() if key in options}
    if partner in ("sequence_expand_as", "sequence_pool_backward"):
        return _spread(partner, grad, ctx.shape[0], options)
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
        found = _transposed(name, ctx, grad)
    return found, None, None, None, None
