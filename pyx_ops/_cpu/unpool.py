"""Unpooling, its gradient and pooling's gradient on the CPU."""

from math import ceil, prod
from typing import NamedTuple

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.crop import Copier, copier_for
from pyx_ops._kernels.parallel import bytes_per_task, thread_count
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.pool import MAX_POOLED_AXES, Windows
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._types import Array, DType, Shape

MIN_WINDOWS_PER_OVERLAP = 8  # a window that two slabs share is visited twice
CELLS_PER_VISIT = 64  # that take as long to zero
TASKS_PER_THREAD = 8
MARKED_CELLS = 48  # for each item; with more, checking its window is less work than marking cells


def _slab_length(
    split: Windows, planes: int, row_bytes: int, cells_per_item: float, threads: int, grows: bool
) -> int:
    """As short as a task, unless the windows that slabs share would be too much work.

    A slab that `grows` is zeroed as the walk goes, so it need not fit a cache.
    """
    stride = -(-split.stride // split.parts)
    shared = split.overlap - 1 + (split.before % stride > 0)
    least = min(MIN_WINDOWS_PER_OVERLAP * shared or 1, split.size) * stride
    least = min(least, ceil(CELLS_PER_VISIT * (shared + 1) / cells_per_item))
    most = bytes_per_task(planes * split.length * row_bytes)  # so it is zeroed and written in L2
    tasks = -(-split.length // max(most // row_bytes, 1))
    cheap = split.length // least
    if shared and grows:
        cheap = min(cheap, -(-TASKS_PER_THREAD * threads // planes))
    to_fill_threads = min(threads // planes, split.size // (shared + 1))
    slabs = min(tasks, max(cheap, to_fill_threads, 1))
    rows = -(-split.length // (slabs + slabs % 2 * (planes == 1 < slabs)))
    return min(-(-rows // stride) * stride if rows > stride else rows, split.length)


def _walk(
    plan: UnpoolPlan, order: Shape, trusts_windows: bool, threads: int
) -> "_kernels.unpool.Unpool":
    """Prepare a walk. One that trusts windows may miss an index that lies outside its own."""
    axes, takes = tuple(plan.windows), plan.operation == "take"
    full_steps = layout.dense_strides(plan.full_shape, order, 1)
    steps = layout.dense_strides(plan.pooled_shape, order, 1)
    groups = list(layout.groups(plan.pooled_shape, order, axes))
    planes = 1 if groups[0].operated else groups.pop(0).length
    row_major = [group.axis for group in groups if group.operated] == list(axes)
    outermost = groups[0].axis
    split = plan.windows[outermost]
    overlaps = any(windows.overlap > 1 for windows in plan.windows.values())

    # Items that share a cell must meet it in row-major order.
    reorders = not row_major and (overlaps or not trusts_windows)
    channels = 1 if groups[-1].operated else groups.pop().length
    if reorders:
        groups.sort(key=lambda group: (group.operated, group.axis))
    cells_per_item = full_steps[outermost] / steps[outermost]
    is_sparse = cells_per_item * split.length / split.size > MARKED_CELLS
    checks = plan.strict or (
        trusts_windows and not overlaps and (not row_major or (is_sparse and takes))
    )
    direct = row_major and len(groups) == len(axes) and not checks
    missing = MAX_POOLED_AXES - len(axes)
    if direct:
        dims = [(prod(plan.pooled_shape[axis] for axis in axes), channels, 0, missing)]
    else:
        dims = [
            (plan.pooled_shape[axis], steps[axis], 0, missing + axes.index(axis))
            if pooled
            else (length, steps[axis], full_steps[axis], -1)
            for axis, length, pooled in groups
        ]

    split_dim = 0 if direct else [group.axis for group in groups].index(outermost)
    row_bytes = full_steps[outermost] * plan.dtype.itemsize
    adds_halves = plan.operation == "add" and plan.dtype.itemsize == 2
    if adds_halves and overlaps:
        row_bytes *= 3  # with its float32 sums
    slab = split.length
    if trusts_windows:
        grows = not (split_dim or takes or adds_halves)
        slab = _slab_length(split, planes, row_bytes, cells_per_item, threads, grows)
    geometry = [
        (
            w.length,
            full_steps[axis],
            *((w.stride, w.before, w.span) if checks else (0, 0, w.length)),
        )
        for axis, w in plan.windows.items()
    ]
    return _kernels.unpool.Unpool(
        plan.operation,
        [(1, 0, 0, 0, 1)] * missing + geometry,
        dims,
        (split_dim, split, slab),
        overlaps,
        trusts_windows,
        checks,
        0 if direct else max(len(axes), 2),
        channels,
        planes,
        split.size * steps[outermost],
        split.length * full_steps[outermost],
    )


class _Prepared(NamedTuple):
    result: Layout
    copiers: list[Copier | None]  # for the source and the indices, unless they are dense
    walks: "list[_kernels.unpool.Unpool]"  # to try in turn


@cached
def prepare(
    plan: UnpoolPlan,
    strides: Shape,
    dtype: DType,
    index_strides: Shape,
    index_dtype: DType,
    threads: int,
) -> _Prepared:
    shape = plan.full_shape if plan.operation == "take" else plan.pooled_shape
    result = layout.like(shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    inputs = (shape, strides, dtype), (plan.pooled_shape, index_strides, index_dtype)
    copiers = [copier_for(*described, result.order) for described in inputs]
    trusts = [] if 0 in shape else [True] if plan.strict else [True, False]
    walks = [_walk(plan, result.order, trust, threads) for trust in trusts]
    return _Prepared(result, copiers, walks)


def run_unpool(plan: UnpoolPlan, source: Array, indices: Array, out: Array | None) -> Array:
    wanted, (copy, copy_indices), walks = prepare(
        plan, source.strides, source.dtype, indices.strides, indices.dtype, thread_count()
    )
    result = target(wanted, out, source, indices)
    if not walks:
        return delivered(result, out)
    source = copy(source) if copy else source
    indices = copy_indices(indices) if copy_indices else indices
    for walk in walks:
        if result is out and not walk.run(source, result, indices, only_checks=True):
            continue
        if walk.run(source, result, indices):
            return delivered(result, out, moved_from=None if plan.operation == "add" else source)
    raise plan.index_error(indices)
