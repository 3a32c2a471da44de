"""PyTorch's `interpolate`, on this package's resize."""

from collections.abc import Callable
from typing import Any, cast

import torch

import pyx_ops
from pyx_ops.torch.nearest import with_pytorchs_rounding
from pyx_ops.torch.options import fixed

# By PyTorch's mode: the mode here, and the numbers of spatial axes that PyTorch allows.
MODES = {
    "nearest": ("nearest", (1, 2, 3)),
    "nearest-exact": ("nearest", (1, 2, 3)),
    "linear": ("linear", (1,)),
    "bilinear": ("linear", (2,)),
    "trilinear": ("linear", (3,)),
    "bicubic": ("cubic", (2,)),
}


def _per_axis(value: Any, count: int, name: str) -> list[Any]:
    if not isinstance(value, tuple | list):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} values for {count} spatial axes")
    return list(value)


def interpolate(
    input: torch.Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> torch.Tensor:
    """Resize a batch as ``torch.nn.functional.interpolate`` does, which documents the parameters.

    The modes are "nearest", "nearest-exact", "linear", "bilinear", "trilinear" and "bicubic".

    Examples
    --------
    >>> x = torch.tensor([[[0.0, 4.0]]])
    >>> pyx_ops.torch.interpolate(x, scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    count, lengths = input.dim() - 2, input.shape[2:]
    if mode not in MODES or count not in MODES[mode][1]:
        raise NotImplementedError(
            f"mode {mode!r} cannot resize a {input.dim()}-D tensor; the modes are {list(MODES)}"
        )
    own_mode = MODES[mode][0]
    if own_mode == "nearest" and align_corners is not None:
        raise ValueError(f"align_corners does not apply to mode {mode!r}")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError(f"antialias needs mode 'bilinear' or 'bicubic', got {mode!r}")
    if antialias and align_corners:
        raise NotImplementedError("antialias with align_corners=True is not supported")
    if (size is None) == (scale_factor is None):
        raise ValueError("give exactly one of size and scale_factor")
    if size is not None and recompute_scale_factor:
        raise ValueError("recompute_scale_factor needs scale_factor, not size")

    factors: list[Any] = [None] * count
    boxes: list[Any] = [None] * count
    if size is not None:
        sizes = _per_axis(size, count, "size")
    else:
        given = [float(f) for f in fixed(_per_axis(scale_factor, count, "scale_factor"))]
        sizes = [
            length * int(f) if f == int(f) else torch.sym_int(length * f)
            for length, f in zip(lengths, given, strict=True)
        ]
        if not recompute_scale_factor and not align_corners:
            factors = given
    for axis, factor in enumerate(factors):
        # PyTorch steps by the factor, not by the lengths, but most modes keep an unchanged axis.
        keeps = (own_mode == "linear" or antialias) and sizes[axis] == lengths[axis]
        if factor is None or factor == int(factor) or sizes[axis] < 1 or keeps:
            continue
        if sizes[axis] / factor != lengths[axis]:
            boxes[axis] = (0, fixed(sizes[axis]) / factor)

    align = "corners" if align_corners else "asymmetric" if mode == "nearest" else "half_pixel"
    if own_mode == "nearest" and all(n > 0 for n in (*lengths, *sizes)):
        input, boxes = with_pytorchs_rounding(input, sizes, factors, boxes, mode, align)
    resize: Callable[..., Any] = pyx_ops.resize
    options = {"mode": own_mode, "align": align, "antialias": bool(antialias), "box": boxes}
    return cast(torch.Tensor, resize(input, sizes, **options))
