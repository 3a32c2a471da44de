"""Crop on the CPU."""

from math import prod

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._plans import layout
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.layout import Layout
from pyx_ops._types import Array, Shape


def _dims(plan: CropPlan, strides: Shape, order: Shape) -> list[Shape]:
    """Return (size, low, high, step) in memory order, joining axes where the inner is whole."""
    if not any(plan.highs):  # nothing is copied
        return [(prod(plan.shape), 0, 0, 0)]
    dims: list[Shape] = []
    for axis in reversed(order):
        size, low, high, step = plan.shape[axis], plan.lows[axis], plan.highs[axis], strides[axis]
        if size == 1:
            continue
        inner_size, inner_low, inner_high, inner_step = dims[0] if dims else (0, 1, 0, 0)
        if (inner_low, inner_high, inner_size * inner_step) == (0, inner_size, step):
            dims[0] = size * inner_size, low * inner_size, high * inner_size, inner_step
        else:
            dims.insert(0, (size, low, high, step))
    return dims or [(1, 0, 1, 0)]


@cached
def _prepare(
    plan: CropPlan, shape: Shape, strides: Shape, native: bool
) -> tuple[Layout, "_kernels.crop.Crop"]:
    itemsize = plan.dtype.itemsize
    result = layout.like(shape, strides, itemsize, plan.shape, plan.dtype)
    origin = sum((a - b) * step for a, b, step in zip(plan.firsts, plan.lows, strides, strict=True))
    fill = plan.fill if native else np.frombuffer(plan.fill, plan.dtype).byteswap().tobytes()
    return result, _kernels.crop.Crop(_dims(plan, strides, result.order), origin, fill)


def run_crop(plan: CropPlan, source: Array, out: Array | None) -> Array:
    wanted, kernel = _prepare(plan, source.shape, source.strides, source.dtype.isnative)
    result = target(wanted, out, source)
    kernel.run(source, result)
    return delivered(result, out, moved_from=source)
