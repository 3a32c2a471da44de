"""Max pooling on the CPU."""

from typing import Any, NamedTuple

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu import pool_methods
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.crop import made_dense
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._types import Array, DType, Shape

# A task takes whole windows, so one that would read more than this is cut up.
MAX_TASK_BYTES = 1 << 21
MIN_CELLS = 256  # in a piece of a window


class _Prepared(NamedTuple):
    values: Layout
    indices: Layout | None
    in_place: bool
    kernel: Any  # None if the result is empty or subdivided
    subdivided: PoolPlan | None

    @property
    def nbytes(self) -> int:
        return getattr(self.kernel, "nbytes", 0)


def _subdivided(plan: PoolPlan, source: Layout, method: pool_methods.Method) -> PoolPlan | None:
    """Cut the windows on the outermost axis that has long ones."""
    tasks = method.least_task * source.dtype.itemsize // MAX_TASK_BYTES
    wanted = min(tasks, plan.cells // MIN_CELLS)
    for axis in source.order:
        if (windows := plan.windows.get(axis)) and windows.is_adaptive:
            pieces = min(wanted, windows.length // windows.size // 2)
            if pieces > 1:
                return plan.subdivided({axis: pieces})
    return None


def _kernel(method: pool_methods.Method, dtype: DType) -> Any:
    if isinstance(method, pool_methods.Blocks):
        return _kernels.pool.Pool(*method, dtype)
    if isinstance(method, pool_methods.Lines):
        return _kernels.pool_lines.PoolLines(method, dtype)
    return _kernels.pool_planes.PoolPlanes(method, dtype)


@cached
def prepare(plan: PoolPlan, shape: Shape, strides: Shape, dtype: DType) -> _Prepared:
    values = layout.like(shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    indices = (
        None
        if plan.index_dtype is None
        else layout.dense(plan.shape, plan.index_dtype, values.order)
    )
    if 0 in shape:
        return _Prepared(values, indices, True, None, None)
    source = Layout(shape, dtype, strides, values.order)
    in_place = pool_methods.methods(plan, source)
    method = (in_place or pool_methods.methods(plan, layout.dense(shape, dtype, values.order)))[0]
    if subdivided := _subdivided(plan, source, method):
        return _Prepared(values, indices, True, None, subdivided)
    return _Prepared(values, indices, bool(in_place), _kernel(method, dtype), None)


def _join(pieces: Array, places: Array, values: Array, indices: Array | None) -> None:
    """Of each window's pieces, take the maximum with the lowest index."""
    axis = next(a for a, length in enumerate(values.shape) if length != pieces.shape[a])
    shape = (*values.shape[: axis + 1], -1, *values.shape[axis + 1 :])
    pieces, places, axis = pieces.reshape(shape), places.reshape(shape), axis + 1
    with np.errstate(invalid="ignore"):
        tied = (pieces == pieces.max(axis, keepdims=True)) | (pieces != pieces)
    first = np.where(tied, places.astype(np.int64), np.iinfo(np.int64).max).argmin(
        axis, keepdims=True
    )
    values[...] = np.take_along_axis(pieces, first, axis).squeeze(axis)
    if indices is not None:
        indices[...] = np.take_along_axis(places, first, axis).squeeze(axis)


def run_pool(
    plan: PoolPlan, source: Array, out: Array | None, indices_out: Array | None
) -> tuple[Array, Any]:
    """Return the values, and the indices or None."""
    wanted, wanted_indices, in_place, kernel, subdivided = prepare(
        plan, source.shape, source.strides, source.dtype
    )
    values = target(wanted, out, source)
    indices = (
        None if wanted_indices is None else target(wanted_indices, indices_out, source, values)
    )
    if subdivided is not None:
        _join(*run_pool(subdivided, source, None, None), values, indices)
    elif kernel is not None:
        kernel.run(source if in_place else made_dense(source, wanted.order), values, indices)
    return delivered(values, out), None if indices is None else delivered(indices, indices_out)
