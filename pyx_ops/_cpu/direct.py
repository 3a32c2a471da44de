"""A back end that returns, in place of each result, the one kernel call that makes it, if any."""

from functools import partial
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
    stage: crop.Copier | None = None
    if plan.previous:
        stage = partial(resize.run_resize, plan.previous, out=None)
        source = stage(source)
    ready = resize.prepare(plan, source.strides, source.dtype, thread_count())
    stage = stage if ready.in_place else crop.copier(source, ready.result.order)
    return Direct(ready.kernel.run, ready.result, None, stage) if ready.kernel else None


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
    stage = None if ready.in_place else crop.copier(source, ready.values.order)
    return ready.kernel and Direct(ready.kernel.run, ready.values, ready.indices, stage), None


def run_unpool(plan: UnpoolPlan, source: Array, indices: Array, out: None) -> Direct | None:
    wanted, (stage, stage_indices), walks = unpool.prepare(
        plan, source.strides, source.dtype, indices.strides, indices.dtype, thread_count()
    )
    return Direct(walks[0].run, wanted, None, stage, stage_indices) if walks else None


def run_spread(
    plan: SequencePlan, source: Array, sequences: Any, indices: Array | None, out: None
) -> Direct | None:
    if 0 in plan.shape:
        return None
    wanted, width, _ = sequence.prepare(plan, source.shape, source.strides)
    stage = crop.copier(source, wanted.order)
    stage_indices = None if indices is None else crop.copier(indices, wanted.order)
    rows = None if wanted.order[0] == 0 else plan.shape[0]  # no stride then depends on it
    kind = _kernels.sequence.Sequences
    return Direct(kind.spread, wanted, None, stage, stage_indices, (plan.mode, width), kind, rows)


def run_reduce(
    plan: SequencePlan, source: Array, sequences: Any, *_: None
) -> tuple[Direct | None, None]:
    if 0 in plan.shape:
        return None, None
    wanted, width, step = sequence.prepare(plan, source.shape, source.strides)
    stage = None if step else crop.copier(source, wanted.order)
    indices = layout.dense(plan.shape, INDEX_TYPE, wanted.order) if plan.with_indices else None
    kind, options = _kernels.sequence.Sequences, (plan.mode, width, step or width, plan.fill)
    return Direct(kind.reduce, wanted, indices, stage, None, options, kind, len(source)), None
