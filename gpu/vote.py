"""resize_argmax and resize_labels on the GPU."""

from math import prod
from typing import Any, cast

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import layout
from pyx_ops._plans.vote import MAX_AXES, TIE, VotePlan
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import Strided, delivered, strided, target
from .kernels import Launch, Launches

FEW_AXES = 3  # for which the kernels keep every corner in registers
LIST_BITS = 32


def _tables(plan: VotePlan, walk: walks.Walk) -> tuple[Any, Any]:
    pairs = [plan.pairs(axis) for axis in plan.axes]
    samples = [np.stack([p.first, p.second, p.nearest], axis=1).ravel() for p in pairs]
    share_type = plan.work_dtype if plan.classes else np.float64
    return (
        cupy.asarray(np.concatenate([*samples, [0]]).astype(walk.index_dtype)),
        cupy.asarray(np.concatenate([*(p.share for p in pairs), [0]]).astype(share_type)),
    )


def _capacity(plan: VotePlan) -> str:
    return str(FEW_AXES if len(plan.axes) <= FEW_AXES else MAX_AXES)


@cached
def _for_labels(plan: VotePlan, result: Strided, source: Strided, queue: Shape) -> Launch:
    steps, size = (result.steps, source.steps, source.steps), source.dtype.itemsize
    walk, resized = walks.resized_walk(plan.shape, tuple(plan.axes), steps, source.reach)
    flip = np.dtype(f"u{size}").type((source.dtype.kind == "i") << 8 * size - 1)
    types = kernels.word(size), _capacity(plan)
    return Launch("vote_labels", types, walk, flip, np.float64(TIE), *_tables(plan, walk), resized)


@cached
def _for_classes(plan: VotePlan, result: Strided, source: Strided, queue: Shape) -> Launches:
    """The vote, and what makes its shortlists if they are worth while."""
    axes, cells, source_steps = (
        tuple(plan.axes),
        prod(plan.source_shape),
        plan.spatial(source.steps),
    )
    order = layout.axis_order(plan.source_shape, source_steps, 1)
    list_steps = layout.dense_strides(plan.source_shape, order, 1)
    largest = max(source.reach, prod(source.shape))
    computed = kernels.computed(source.dtype, plan.work_dtype)
    classes = plan.classes, source.steps[cast(int, plan.class_axis)], cells

    steps = result.steps, source_steps, list_steps
    walk, resized = walks.resized_walk(plan.shape, axes, steps, largest)
    arguments = np.int32(plan.dtype.itemsize), *map(walk.scalar, classes), *_tables(plan, walk)
    vote = Launch("vote_classes", (computed, _capacity(plan)), walk, *arguments, resized)
    if prod(plan.shape) <= cells or len(axes) > FEW_AXES:
        return Launches([vote])
    walk, resized = walks.resized_walk(plan.source_shape, axes, (list_steps, *steps[1:]), largest)
    return Launches(
        [vote, Launch("shortlist", (computed,), walk, *map(walk.scalar, classes), resized)]
    )


def run_vote(plan: VotePlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(plan.layout(source.shape, source.strides, source.itemsize), out, source)
        key = plan, strided(result), strided(source), kernels.queue()
        if result.size and plan.class_axis is None:
            _for_labels(*key)(result, source)
        elif result.size:
            (vote, *shortlist), lists = _for_classes(*key), None
            if shortlist:
                lists = cupy.empty((-(-plan.classes // LIST_BITS), *plan.source_shape), np.uint32)
                shortlist[0](lists, source)
            vote(result, source, lists)
        return delivered(result, out)
