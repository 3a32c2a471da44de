"""resize_argmax and resize_labels on the GPU."""

from math import prod
from typing import Any

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import layout
from pyx_ops._plans.vote import MAX_AXES, TIE, VotePlan
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import delivered, empty, steps, target

ALONE, WRITES_WINNERS, READS_WINNERS = map(np.int32, range(3))  # enum Round


@cached
def _prepare(
    plan: VotePlan, resizes: bool, all_steps: tuple[Shape, ...], largest: int, queue: Shape
) -> walks.WithTables:
    shape, axes = (plan.shape, tuple(plan.axes)) if resizes else (plan.source_shape, ())
    result, source, winners = all_steps
    walk, resized = walks.resized_walk(
        shape, axes, result, plan.source_shape, source, winners, largest
    )
    pairs = [plan.pairs(axis) for axis in axes]
    samples = [np.stack([p.first, p.second, p.nearest], axis=1).ravel() for p in pairs]
    share_type = plan.work_dtype if plan.classes else np.float64
    tables = (
        np.concatenate([*samples, [0]]).astype(walk.index_dtype),
        np.concatenate([*(p.share for p in pairs), [0]]).astype(share_type),
    )
    return walks.WithTables(walk, tuple(map(cupy.asarray, tables)), resized)


def _capacity(plan: VotePlan) -> str:
    return str(3 if len(plan.axes) <= 3 else MAX_AXES)


def _vote_labels(plan: VotePlan, source: Any, result: Any) -> None:
    all_steps = steps(result), steps(source), steps(source)
    walk, tables, resized = _prepare(plan, True, all_steps, 0, kernels.queue())
    flip = np.dtype(f"u{source.itemsize}").type(
        (source.dtype.kind == "i") << 8 * source.itemsize - 1
    )
    types = kernels.word(source.itemsize), _capacity(plan), walk.index_type
    arguments = result, source, flip, np.float64(TIE), *tables, resized, walk.packed
    kernels.launch("vote_labels", types, walk.items, *arguments)


def _vote_classes(plan: VotePlan, class_axis: int, source: Any, result: Any) -> None:
    """When growing, first find the winner at each sample: most outputs need nothing else."""
    source_steps = plan.spatial(steps(source))
    order = layout.axis_order(plan.source_shape, source_steps, 1)
    winner_steps = layout.dense_strides(plan.source_shape, order, 1)
    # Both rounds must agree on the type of Index.
    extents = (walks.reach(array.shape, steps(array)) for array in (source, result))
    largest = max(*extents, source.size, result.size, 3 * sum(plan.shape), plan.classes)
    all_steps = steps(result), source_steps, winner_steps
    final = _prepare(plan, True, all_steps, largest, kernels.queue())
    grows = result.size > prod(plan.source_shape)
    held = plan.source_shape if grows else (0,) * len(order)
    winners = empty(layout.dense(held, final.walk.index_dtype, order))
    rounds = [(READS_WINNERS if grows else ALONE, result, final)]
    if grows:
        first = _prepare(plan, False, (winner_steps, *all_steps[1:]), largest, kernels.queue())
        rounds.insert(0, (WRITES_WINNERS, winners, first))
    for number, written, (walk, tables, resized) in rounds:
        types = (
            *map(kernels.type_name, (source.dtype, plan.work_dtype)),
            _capacity(plan),
            walk.index_type,
        )
        scores = source, walk.scalar(plan.classes), walk.scalar(steps(source)[class_axis])
        arguments = written, np.int32(written.itemsize), *scores, number, winners, *tables, resized
        kernels.launch("vote_classes", types, walk.items, *arguments, walk.packed)


def run_vote(plan: VotePlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(plan.layout(source.shape, source.strides, source.itemsize), out, source)
        if result.size and plan.class_axis is None:
            _vote_labels(plan, source, result)
        elif result.size and plan.class_axis is not None:
            _vote_classes(plan, plan.class_axis, source, result)
        return delivered(result, out)
