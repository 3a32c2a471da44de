"""The samples that PyTorch's nearest modes take.

It rounds coordinates to floats, so for about one pair of lengths in a hundred it takes the
neighbour of the exact sample. How it rounds depends on the kernel that it chooses by rank, layout,
type and device. So each geometry is tried once, on a few lines that hold their own positions.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import _disable_current_modes

import pyx_ops
from pyx_ops.torch.options import fixed

MAX_EXACT = 2**24  # in float32
EXACT_FACTORS = (1.0, 2.0, 4.0, 8.0)  # these need no trial, so a compiled graph serves any size
# Beyond these, more channels or a longer second axis choose no other kernel.
MANY_CHANNELS, LARGE_IMAGE = 4, 129


class _Trial(NamedTuple):
    axis: int
    length: int
    factor: float | None
    extent: float | None
    channels: int
    channels_last: bool
    double: bool
    device: str
    mode: str
    align: str


@lru_cache(256)
def _tried(trial: _Trial, sizes: tuple[int, ...]) -> tuple[int, ...] | None:
    axis, length, factor = trial[:3]
    cells = torch.arange(
        length, dtype=torch.float64 if trial.double else torch.float32, device="cpu"
    )
    shape = [length if a == axis else 2 for a in range(len(sizes))]
    lines = cells.view(-1, *[1] * (len(sizes) - 1 - axis)).expand(1, trial.channels, *shape)
    order = -1 if trial.channels_last else 1
    lines = lines.movedim(1, order).contiguous().movedim(order, 1).to(trial.device)
    other = min(sizes[1 - axis], LARGE_IMAGE) if len(sizes) == 2 else 1
    wanted: list[Any] = [other if factor is None else other / 2] * len(sizes)
    wanted[axis] = sizes[axis] if factor is None else factor
    given: dict[str, Any] = {"size" if factor is None else "scale_factor": wanted}
    taken = torch.nn.functional.interpolate(lines, mode=trial.mode, **given)
    theirs = taken.movedim(axis + 2, -1).flatten(0, -2)[0].numpy(force=True)
    box = None if trial.extent is None else (0, trial.extent)
    exact = pyx_ops.resize(cells.numpy(), sizes[axis], mode="nearest", align=trial.align, box=box)
    return None if (theirs == exact).all() else tuple(map(int, theirs))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _inexact_samples(trial: list[Any], sizes: list[int]) -> tuple[int, ...] | None:
    with _disable_current_modes():  # under which torch.export would make the trial's tensors fake
        return _tried(_Trial(*trial), tuple(sizes)) if trial[1] <= MAX_EXACT else None


def with_pytorchs_rounding(
    x: torch.Tensor, sizes: list[Any], factors: list[Any], boxes: list[Any], mode: str, align: str
) -> tuple[torch.Tensor, list[Any]]:
    """Resize the axes on which PyTorch is not exact, and return the boxes that are left."""
    channels_last = bool(x.movedim(1, -1).is_contiguous())
    kernel = (
        MANY_CHANNELS if x.shape[1] >= MANY_CHANNELS else 1,
        channels_last,
        x.dtype == torch.float64,
        "cpu" if x.is_meta else str(x.device),
    )
    left = list(boxes)
    for axis, (factor, box) in enumerate(zip(factors, boxes, strict=True)):
        if factor in EXACT_FACTORS and box is None:
            continue
        trial = [axis, fixed(x.shape[axis + 2]), factor, box and box[1], *kernel, mode, align]
        samples = _inexact_samples(trial, fixed(sizes))
        if samples is not None:
            order, left[axis] = -1 if channels_last else 1, None
            taps = torch.tensor(samples, device=x.device)
            x = (
                x.movedim(1, order)
                .index_select(axis + (1 if channels_last else 2), taps)
                .movedim(order, 1)
            )
    return x, left
