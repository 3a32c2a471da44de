"""Crop on the CPU."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._kernels.allocate import empty
from pyx_ops._plans import layout
from pyx_ops._plans.crop import CropPlan, whole
from pyx_ops._plans.layout import Dim, Layout, joined
from pyx_ops._types import Array, DType, Shape

Copier = Callable[[Array], Array]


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


def _copy(wanted: Layout, kernel: "_kernels.crop.Crop", array: Array) -> Array:
    copy = empty(wanted)
    kernel.run(array, copy)
    return copy


@cached
def copier_for(shape: Shape, strides: Shape, dtype: DType, order: Shape) -> Copier | None:
    wanted = layout.dense(shape, dtype, order)
    if 0 in shape or wanted.matches(strides):
        return None
    return partial(_copy, wanted, _kernel(whole(shape, dtype), strides, order, True))


def copier(array: Array, order: Shape) -> Copier | None:
    """What makes arrays that lie like this one dense in `order`, or None if they are."""
    return copier_for(array.shape, array.strides, array.dtype, order)


def made_dense(array: Array, order: Shape) -> Array:
    copy = copier(array, order)
    return copy(array) if copy else array
