"""Crop on the GPU."""

from typing import Any

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.crop import CropPlan, blank
from pyx_ops._plans.layout import Dim

from . import kernels, walks
from .arrays import Strided, delivered, layout_like, strided, target
from .kernels import Launch

TURNS = 8  # as in crop.cu


@cached
def _prepare(plan: CropPlan, result: Strided, source: Strided) -> Launch:
    origin, itemsize = plan.origin(source.steps), plan.dtype.itemsize
    steps = list(zip(result.steps, source.steps, strict=True))
    dims = [Dim(plan.shape[a], steps[a], plan.lows[a], plan.highs[a]) for a in result.order]
    dims, items = walks.widened(dims, itemsize, origin, result.misalignment, source.misalignment)
    walk, size = walks.walk(dims, abs(origin), turns=TURNS), items * itemsize
    fill = np.frombuffer(plan.fill * items, f"u{size}" if size < 16 else "V16")
    arguments = walk.scalar(origin // items), fill[0] if size < 16 else fill.copy()
    return Launch("crop", (kernels.word(size),), walk, *arguments)


def _copy(plan: CropPlan, source: Any, result: Any) -> None:
    _prepare(plan, strided(result), strided(source))(result, source)


def clear(array: Any) -> None:
    _copy(blank(array.shape, array.dtype), array, array)


def run_crop(plan: CropPlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        _copy(plan, source, result)
        return delivered(result, out)
