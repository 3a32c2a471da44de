"""Crop on the GPU."""

from typing import Any

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.crop import CropPlan, blank
from pyx_ops._plans.layout import Dim, axis_order
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import delivered, layout_like, misalignment, steps, target


@cached
def _prepare(
    plan: CropPlan, result_steps: Shape, source_steps: Shape, misaligned: Shape
) -> tuple[walks.Walk, tuple[str, ...], Any, Any]:
    origin = plan.origin(source_steps)
    both_steps = list(zip(result_steps, source_steps, strict=True))
    order = axis_order(plan.shape, result_steps, 1)
    dims = [Dim(plan.shape[a], both_steps[a], plan.lows[a], plan.highs[a]) for a in order]
    dims, items = walks.widened(dims, plan.dtype.itemsize, origin, *misaligned)
    walk = walks.walk(dims, abs(origin))
    size = items * plan.dtype.itemsize
    fill = np.frombuffer(plan.fill * items, f"u{size}" if size < 16 else "u8,u8")
    types = kernels.word(size), walk.index_type
    return walk, types, walk.scalar(origin // items), fill[0] if size < 16 else fill.copy()


def _copy(plan: CropPlan, source: Any, result: Any) -> None:
    walk, types, origin, fill = _prepare(
        plan, steps(result), steps(source), misalignment(result, source)
    )
    kernels.launch("crop", types, walk.items, result, source, origin, fill, walk.packed)


def clear(array: Any) -> None:
    _copy(blank(array.shape, array.dtype), array, array)


def run_crop(plan: CropPlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        _copy(plan, source, result)
        return delivered(result, out)
