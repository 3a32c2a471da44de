"""Crop on the CPU."""

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._plans import layout
from pyx_ops._plans.crop import CropPlan, whole
from pyx_ops._plans.layout import Dim, Layout, joined
from pyx_ops._types import Array, DType, Shape


def _kernel(plan: CropPlan, strides: Shape, order: Shape, native: bool) -> "_kernels.crop.Crop":
    steps = strides if any(plan.highs) else (0,) * len(order)  # which joins what is all filled
    dims = joined(Dim(plan.shape[a], (steps[a],), plan.lows[a], plan.highs[a]) for a in order)
    fill = plan.fill if native else np.frombuffer(plan.fill, plan.dtype).byteswap().tobytes()
    return _kernels.crop.Crop(dims, plan.origin(strides), fill)


@cached
def prepare(
    plan: CropPlan, shape: Shape, strides: Shape, dtype: DType
) -> tuple[Layout, "_kernels.crop.Crop"]:
    wanted = layout.like(shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    return wanted, _kernel(plan, strides, wanted.order, dtype.isnative)


def run_crop(plan: CropPlan, source: Array, out: Array | None) -> Array:
    wanted, kernel = prepare(plan, source.shape, source.strides, source.dtype)
    result = target(wanted, out, source)
    kernel.run(source, result)
    return delivered(result, out, source)


@cached
def _copier(
    shape: Shape, strides: Shape, dtype: DType, order: Shape
) -> tuple[Layout, "_kernels.crop.Crop | None"]:
    wanted = layout.dense(shape, dtype, order)
    if 0 in shape or wanted.matches(strides):
        return wanted, None
    return wanted, _kernel(whole(shape, dtype), strides, order, True)


def made_dense(array: Array, order: Shape) -> Array:
    """Return `array` if it is dense in `order`, or else a copy that is."""
    wanted, kernel = _copier(array.shape, array.strides, array.dtype, order)
    if kernel is None:
        return array
    copy = target(wanted, None)
    kernel.run(array, copy)
    return copy
