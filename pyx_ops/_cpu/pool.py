"""Max pooling on the CPU."""

from math import prod
from typing import Any, NamedTuple

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, made_dense, target
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.pool import MAX_POOLED_AXES, PoolPlan, Windows
from pyx_ops._types import Array, DType, Shape


class _Prepared(NamedTuple):
    values: Layout
    indices: Layout | None
    source_is_dense: bool
    kernel: "_kernels.pool.Pool | None"  # None for an empty result


def _kernel(plan: PoolPlan, source: Layout) -> "_kernels.pool.Pool":
    axes = tuple(plan.windows)
    groups = list(layout.groups(source.shape, source.order, axes))
    channels = 1 if groups[-1].operated else groups.pop().length
    missing = MAX_POOLED_AXES - len(axes)
    dims = [(1, 1, 1, 1, 0, 1, 0, 0)] * missing
    dim_of = {}
    for axis, length, pooled in groups:
        dim_of[axis] = len(dims)
        windows = plan.windows[axis] if pooled else Windows(length, length, 1, 1, 0, 1)
        index_step = prod(source.shape[inner] for inner in axes if inner > axis) if pooled else 0
        dims.append((*windows, source.strides[axis] // source.dtype.itemsize, index_step))
    pooled_dims = [*range(missing), *(dim_of[axis] for axis in axes)]
    return _kernels.pool.Pool(dims, pooled_dims, channels, source.dtype)


@cached
def _prepare(plan: PoolPlan, shape: Shape, strides: Shape, dtype: DType) -> _Prepared:
    values = layout.like(shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    source = layout.dense(shape, dtype, values.order)
    return _Prepared(
        values,
        None
        if plan.index_dtype is None
        else layout.dense(plan.shape, plan.index_dtype, values.order),
        source.matches(strides),
        None if 0 in shape else _kernel(plan, source),
    )


def run_pool(
    plan: PoolPlan, source: Array, out: Array | None, indices_out: Array | None
) -> tuple[Array, Any]:
    """Return the values, and the indices or None."""
    wanted, wanted_indices, source_is_dense, kernel = _prepare(
        plan, source.shape, source.strides, source.dtype
    )
    values = target(wanted, out, source)
    indices = (
        None if wanted_indices is None else target(wanted_indices, indices_out, source, values)
    )
    if kernel is not None:
        kernel.run(source if source_is_dense else made_dense(source, wanted.order), values, indices)
    return delivered(values, out), None if indices is None else delivered(indices, indices_out)
