"""Crop on the CPU."""

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._plans import layout
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.layout import Dim, Layout, joined
from pyx_ops._types import Array, Shape


@cached
def _prepare(
    plan: CropPlan, shape: Shape, strides: Shape, native: bool
) -> tuple[Layout, "_kernels.crop.Crop"]:
    itemsize = plan.dtype.itemsize
    result = layout.like(shape, strides, itemsize, plan.shape, plan.dtype)
    steps = strides if any(plan.highs) else (0,) * len(shape)  # which joins what is all filled
    dims = joined(
        Dim(plan.shape[a], (steps[a],), plan.lows[a], plan.highs[a]) for a in result.order
    )
    fill = plan.fill if native else np.frombuffer(plan.fill, plan.dtype).byteswap().tobytes()
    return result, _kernels.crop.Crop(dims, plan.origin(strides), fill)


def run_crop(plan: CropPlan, source: Array, out: Array | None) -> Array:
    wanted, kernel = _prepare(plan, source.shape, source.strides, source.dtype.isnative)
    result = target(wanted, out, source)
    kernel.run(source, result)
    return delivered(result, out, moved_from=source)
