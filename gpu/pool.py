"""Max pooling on the GPU."""

from typing import Any

import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.layout import axis_order
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._types import Array, Shape

from . import kernels, walks
from .arrays import delivered, layout_like, steps, target


@cached
def _prepare(
    plan: PoolPlan, shape: Shape, all_steps: tuple[Shape, Shape, Shape]
) -> tuple[walks.Walk, Array, Any, Any]:
    order = axis_order(plan.shape, all_steps[0], 1)
    bits = np.dtype(f"u{plan.dtype.itemsize}")
    sign = 1 << 8 * bits.itemsize - 1 if plan.dtype.kind in "if" else 0
    infinity = np.array(np.inf if plan.dtype.kind == "f" else 0, plan.dtype).view(bits)[()]
    walk, windows = walks.pooled_walk(plan.windows, plan.shape, order, all_steps, shape)
    return walk, windows, bits.type(sign), infinity


def run_pool(plan: PoolPlan, source: Any, out: Any, indices_out: Any) -> tuple[Any, Any]:
    with source.device:
        values = indices = target(layout_like(source, plan.shape, plan.dtype), out, source)
        if plan.index_dtype is not None:
            wanted = layout_like(source, plan.shape, plan.index_dtype)
            indices = target(wanted, indices_out, source, values)
        all_steps = steps(values), steps(indices), steps(source)
        walk, windows, sign, infinity = _prepare(plan, source.shape, all_steps)
        index_size = np.int32(0 if indices is values else indices.itemsize)
        types = kernels.word(source.itemsize), walk.index_type
        arguments = values, indices, index_size, source, sign, infinity, windows, walk.packed
        kernels.launch("pool", types, walk.items, *arguments)
        return delivered(values, out), delivered(indices, indices_out) if index_size else None
