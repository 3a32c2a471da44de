"""A back end that returns, in place of each result, the one kernel call that makes it, if any."""

from math import prod
from typing import Any, NamedTuple

from pyx_ops import _kernels
from pyx_ops._cpu import crop, nearest, pool, resize, sequence, unpool, vote
from pyx_ops._cpu.arrays import as_array
from pyx_ops._cpu.sequence import measure
from pyx_ops._kernels.parallel import thread_count
from pyx_ops._plans import layout
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.sequence import INDEX_TYPE, SequencePlan
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._plans.vote import VotePlan
from pyx_ops._shortcuts import Direct
from pyx_ops._types import Array

__all__ = ["as_array", "measure"]


class Rehearsed(NamedTuple):
    array: Array


def run_crop(plan: CropPlan, source: Array, out: None) -> Direct:
    wanted, kernel = crop.prepare(plan, source.shape, source.strides, source.dtype)
    return Direct(kernel.run, wanted)


def run_resize(plan: ResizePlan, source: Array, out: None) -> Direct | None:
    if plan.previous:
        return None
    wanted, kernel = resize.prepare(plan, source.strides, source.dtype, thread_count())
    return kernel and Direct(kernel.run, wanted)


def run_nearest(plan: ResizePlan, source: Array, out: None) -> Direct | None:
    if 0 in plan.shape or nearest.is_long(plan):
        return None
    wanted = layout.like(source.shape, source.strides, source.itemsize, plan.shape, plan.dtype)
    return Direct(nearest.prepare(plan, source.strides, wanted.order).run, wanted)


def run_vote(plan: VotePlan, source: Array, out: None) -> Direct | None:
    if 0 in plan.shape or vote.is_long(plan):
        return None
    wanted = plan.layout(source.shape, source.strides, source.itemsize)
    return Direct(vote.prepare(plan, source.strides, source.dtype, wanted.strides).run, wanted)


def run_pool(plan: PoolPlan, source: Array, *_: None) -> tuple[Direct | None, None]:
    ready = pool.prepare(plan, source.shape, source.strides, source.dtype)
    if not ready.kernel or not ready.in_place:
        return None, None
    return Direct(ready.kernel.run, ready.values, ready.indices), None


def run_unpool(plan: UnpoolPlan, source: Array, indices: Array, out: None) -> Direct | None:
    wanted, dense, walks = unpool.prepare(plan, source.strides, indices.strides, indices.itemsize)
    return Direct(walks[0].run, wanted) if dense and walks else None


def run_spread(
    plan: SequencePlan, source: Array, sequences: Any, indices: Array | None, out: None
) -> Direct | None:
    wanted, width, step = sequence.prepare(plan, source.shape, source.strides)
    if not step or not prod(plan.shape):
        return None
    if indices is not None and not layout.is_dense(
        indices.shape, indices.strides, indices.itemsize, wanted.order
    ):
        return None
    rows = None if wanted.order[0] == 0 else plan.shape[0]  # no stride then depends on it
    kind = _kernels.sequence.Sequences
    return Direct(kind.spread, wanted, None, (plan.mode, width), kind, rows)


def run_reduce(
    plan: SequencePlan, source: Array, sequences: Any, *_: None
) -> tuple[Direct | None, None]:
    wanted, width, step = sequence.prepare(plan, source.shape, source.strides)
    if not step or not prod(plan.shape):
        return None, None
    indices = layout.dense(plan.shape, INDEX_TYPE, wanted.order) if plan.with_indices else None
    kind, options = _kernels.sequence.Sequences, (plan.mode, width, step, plan.fill)
    return Direct(kind.reduce, wanted, indices, options, kind, len(source)), None
