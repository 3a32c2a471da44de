"""Every function as a `torch.library` operator, which runs on memory shared with its tensors."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import torch
from torch._C import _are_functorch_transforms_active
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

import pyx_ops
from pyx_ops.torch import gradients, shapes
from pyx_ops.torch.options import decoded, numpy_type

DIFFERENTIABLE = [
    name + suffix
    for name in pyx_ops.__all__
    for suffix in ("", "_backward")
    if f"{name}_backward" in pyx_ops.__all__
]
PAIRED = ("max_pool", "adaptive_max_pool", "sequence_pool")  # with indices, or an empty tensor
ARGUMENTS = "(Tensor data, Tensor? indices, Tensor? sequences, SymInt[]? lengths, str options)"


def _shared(tensor: torch.Tensor, name: str) -> Any:
    numpy_type(tensor.dtype, name)
    if tensor.is_cpu:
        return tensor.numpy(force=True)
    if not tensor.is_cuda:
        raise TypeError(f"{name} must be on the CPU or a CUDA device, got {tensor.device}")
    return import_module("cupy").from_dlpack(tensor.detach().resolve_conj().resolve_neg())


def _call(
    name: str, array: Callable[[torch.Tensor, str], Any], data: Any, others: Any, options: Any
) -> Any:
    """Run a public function on what `array` makes of each tensor."""
    for key, tensor in zip(("indices", gradients.lengths_name(name)), others, strict=True):
        if tensor is not None:
            options[key] = array(tensor, key)
    if options.get("like") is not None:
        options["like"] = SimpleNamespace(shape=options["like"])
    options.pop("rows", None)
    return getattr(pyx_ops, name)(array(data, "the data"), **options)


def _paired(name: str, result: Any, data: torch.Tensor, tensor: Callable[[Any], Any]) -> Any:
    if name not in PAIRED:
        return tensor(result)
    if type(result) is tuple:
        return tensor(result[0]), tensor(result[1])
    return tensor(result), data.new_empty(0, dtype=torch.int64)


def _run(name: str, data: Any, indices: Any, sequences: Any, lengths: Any, text: str) -> Any:
    call = partial(_call, name, _shared, data, (indices, sequences), decoded(text, lengths))
    if not data.is_cuda:
        return _paired(name, call(), data, torch.from_numpy)
    cuda = import_module("cupy").cuda
    with ExitStack() as entered:
        entered.enter_context(torch.cuda.device(data.device))
        entered.enter_context(cuda.Device(data.device.index))
        entered.enter_context(cuda.Stream.from_external(torch.cuda.current_stream()))
        return _paired(name, call(), data, torch.utils.dlpack.from_dlpack)


def _fake(name: str, data: Any, indices: Any, sequences: Any, lengths: Any, text: str) -> Any:
    options = decoded(text, lengths)
    if sequences is not None:
        return _paired(name, shapes.of_sequences(name, data, sequences, options), data, lambda t: t)
    hinted = decoded(text, None if lengths is None else shapes.hints(lengths))
    result = _call(name, shapes.described, data, (indices, None), hinted)  # checks the options
    dims = shapes.symbolic_dims(name, data, indices, options)
    return _paired(name, result, data, partial(shapes.empty, data, dims))


def _registered(name: str) -> Any:
    qualified = f"pyx_ops::{name}"
    schema = f"{ARGUMENTS} -> {'(Tensor, Tensor)' if name in PAIRED else 'Tensor'}"
    torch.library.define(qualified, schema, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(qualified, "default", partial(_run, name))
    torch.library.register_fake(qualified, partial(_fake, name))
    if name in DIFFERENTIABLE:
        backward = partial(gradients.backward, name)
        torch.library.register_autograd(qualified, backward, setup_context=gradients.remember)
    return getattr(torch.ops.pyx_ops, name).default


OPERATORS = {
    name: _registered(name) for name in (*DIFFERENTIABLE, "resize_argmax", "resize_labels")
}


class _Direct(torch.autograd.Function):
    """An operator without PyTorch's dispatcher, which takes longer than a small call itself."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        output, ctx.operator = _run(inputs[-1], *inputs[:-1]), inputs[-1]
        gradients.remember(ctx, inputs[:-1], output)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return *gradients.backward(ctx.operator, ctx, *grads), None


def apply(name: str, data: torch.Tensor, *rest: Any) -> Any:
    traced = torch.compiler.is_compiling() or is_in_torch_dispatch_mode()
    if traced or type(data) is not torch.Tensor or data.is_meta:
        return OPERATORS[name](data, *rest)
    # The tensors of `torch.func` have no memory of their own, and _Direct refuses them.
    if (data.requires_grad and torch.is_grad_enabled()) or _are_functorch_transforms_active():
        return _Direct.apply(data, *rest, name)  # type: ignore[no-untyped-call]
    return _run(name, data, *rest)
