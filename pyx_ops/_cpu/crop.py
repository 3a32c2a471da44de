"""Crop on the CPU."""

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._plans import layout
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.layout import Dim, joined
from pyx_ops._types import Array, Shape


@cached
def _kernel(plan: CropPlan, strides: Shape, order: Shape, native: bool) -> "_kernels.crop.Crop":
    steps = strides if any(plan.highs) else (0,) * len(order)  # which joins what is all filled
    dims = joined(Dim(plan.shape[a], (steps[a],), plan.lows[a], plan.highs[a]) for a in order)
    fill = plan.fill if native else np.frombuffer(plan.fill, plan.dtype).byteswap().tobytes()
    return _kernels.crop.Crop(dims, plan.origin(strides), fill)


def run_crop(plan: CropPlan, source: Array, out: Array | None) -> Array:
    wanted = layout.like(source.shape, source.strides, source.itemsize, plan.shape, plan.dtype)
    result = target(wanted, out, source)
    _kernel(plan, source.strides, wanted.order, source.dtype.isnative).run(source, result)
    return delivered(result, out, moved_from=source)
