"""From a call of a public function to its registered operator. `torch.compile` traces this."""

from typing import Any

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from pyx_ops._lod import LoDTensor
from pyx_ops._ops.pairs import into_pair
from pyx_ops.torch import operators
from pyx_ops.torch.options import encoded, fixed, numpy_type

SYMBOLIC_SIZES = (
    "resize",
    "resize_argmax",
    "resize_labels",
    "adaptive_max_pool",
    "max_unpool",
    "crop",
)


def _tensor(value: Any, device: Any) -> Any:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, np.ndarray) and not torch.compiler.is_compiling():
        value = np.array(value, value.dtype.newbyteorder("="), order="C")
    return torch.tensor(value, device=device)


def _is_shape(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(
        isinstance(n, (int, torch.SymInt)) and not isinstance(n, bool) for n in value
    )


def _take_lengths(name: str, options: dict[str, Any]) -> Any:
    like = options.get("like")
    if like is not None:
        like = like.data if isinstance(like, LoDTensor) else like
        options["like"] = tuple((like if hasattr(like, "shape") else torch.tensor(like)).shape)
    for key in ("input_shape", "like", "size") if name in SYMBOLIC_SIZES else ("input_shape",):
        if _is_shape(options.get(key)):
            options["lengths_of"] = key
            return options.pop(key)
    return None


def _delivered(result: torch.Tensor, out: Any) -> Any:
    if not isinstance(out, torch.Tensor) or out.dtype != result.dtype:
        got = out.dtype if isinstance(out, torch.Tensor) else type(out)
        raise TypeError(f"out must be a tensor of type {result.dtype}, got {got}")
    if out.shape != result.shape or out.device != result.device:
        raise ValueError(
            f"out has shape {tuple(out.shape)} on {out.device}, "
            f"but the result needs {tuple(result.shape)} on {result.device}"
        )
    return out


def _filled(results: Any, values_out: Any, indices_out: Any) -> Any:
    values, indices = _delivered(results[0], values_out), _delivered(results[1], indices_out)
    return values.copy_(results[0]), indices.copy_(results[1])


def on_tensors(
    name: str, positional: tuple[str, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    options = {**dict(zip(positional, args)), **kwargs}  # noqa: B905
    if len(options) != len(args) + len(kwargs):
        raise TypeError(f"{name}() takes {', '.join(positional)} by position, and each only once")
    data, out = options.pop(positional[0]), options.pop("out", None)
    numpy_type(data.dtype, positional[0])
    # PyTorch itself would quietly drop the tangent, and freeze traced sizes.
    if unpack_dual(data).tangent is not None:
        raise NotImplementedError(f"{name} has no forward-mode derivative")
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        raise NotImplementedError(f"torch.jit.trace cannot record {name}: use torch.export")
    indices = _tensor(options.pop("indices", None), data.device)
    given = options.pop("y" if "y" in options else "lengths", None)
    lengths = _take_lengths(name, options)
    if isinstance(given, tuple | list) and _is_shape(given):  # known without reading a tensor
        options["lengths_of"], lengths = "rows", [max(sum(given), 0)]

    wants_indices = options.get("return_indices", False)
    pools = name in operators.PAIRED
    if pools and not wants_indices and options.get("mode", "max") == "max":
        learns = data.requires_grad and torch.is_grad_enabled()
        options["return_indices"] = learns or torch.compiler.is_exporting()
        if name != "sequence_pool" and torch.compiler.is_compiling():
            options["index_dtype"] = "int64"  # holds any length that a graph may meet
    if torch.compiler.is_compiling():
        options = {key: fixed(value) for key, value in options.items()}
    result = operators.apply(name, data, indices, _tensor(given, "cpu"), lengths, encoded(options))
    if not wants_indices:
        result = result[0] if pools else result
        return result if out is None else _delivered(result, out).copy_(result)
    if out is None:
        return result
    return into_pair(out, _filled, result)
