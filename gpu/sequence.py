"""sequence_expand_as and its gradient on the GPU."""

from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Dim
from pyx_ops._plans.sequence import SequencePlan, checked_lengths, exact_total
from pyx_ops._types import Shape

from . import kernels, walks
from .arrays import (
    delivered,
    empty,
    layout_like,
    misalignment,
    require_device,
    steps,
    target,
    to_host,
)

PART = 256  # as in sequence.cu


class Sequences(NamedTuple):
    ends: Any  # on the host or the device, wherever the lengths were
    has_long: bool


@cached
def _flat_walk(count: int) -> walks.Walk:
    return walks.walk([Dim.whole(count, (1,))])


def measure(lengths: Any, name: str) -> tuple[Sequences, int, int]:
    """Return what `run_sequence` needs to know of the lengths, their number and their sum."""
    lengths = checked_lengths(lengths, name)
    if not isinstance(lengths, cupy.ndarray):
        total, has_long = exact_total(lengths, name), lengths.max(initial=0) >= 2 * PART
        return Sequences(np.cumsum(lengths, dtype=np.int64), has_long), len(lengths), total
    with lengths.device:
        ends, summary = cupy.cumsum(lengths, dtype=np.int64), cupy.zeros(3, np.int64)
        walk = _flat_walk(len(lengths))
        kernels.launch("measure", (walk.index_type,), walk.items, ends, summary, walk.packed)
        total, absurd, has_long = to_host(summary).tolist()
        total = exact_total(to_host(lengths), name) if absurd else total
    return Sequences(ends, bool(has_long)), len(lengths), total


def _dims(shape: Shape, written: Shape, *read: Shape) -> list[Dim]:
    """Walk what is written. Along axis 0, a kernel finds its own way in what is read."""
    return [
        Dim.whole(shape[a], (written[a], *(s[a] if a else 0 for s in read)), -1 if a else 0)
        for a in layout.axis_order(shape, written, 1)
    ]


@cached
def _prepare_repeat(
    plan: SequencePlan, sequences: int, result_steps: Shape, source_steps: Shape, misaligned: Shape
) -> tuple[walks.Walk, str, Any]:
    dims = _dims(plan.shape, result_steps, source_steps)
    dims, items = walks.widened(dims, plan.dtype.itemsize, source_steps[0], *misaligned)
    walk = walks.walk(dims, sequences, walks.reach((sequences, *plan.shape[1:]), source_steps))
    return walk, kernels.word(items * plan.dtype.itemsize), walk.scalar(source_steps[0] // items)


@cached
def _sum_walk(shape: Shape, all_steps: tuple[Shape, ...], largest: int) -> walks.Walk:
    return walks.walk(_dims(shape, *all_steps), largest)


def _repeat(plan: SequencePlan, source: Any, ends: Any, result: Any) -> None:
    walk, word, row_step = _prepare_repeat(
        plan, len(ends), steps(result), steps(source), misalignment(result, source)
    )
    arguments = result, source, row_step, ends, walk.scalar(len(ends)), walk.packed
    kernels.launch("repeat", (word, walk.index_type), walk.items, *arguments)


def _sum(source: Any, ends: Any, has_long: bool, result: Any) -> None:
    slots = len(source) // PART if has_long else 0
    parts = empty(layout_like(source, (slots, *source.shape[1:]), np.dtype(np.float64)))
    largest = max(walks.reach(source.shape, steps(source)), source.size, len(ends))
    name, row_step = kernels.type_name(source.dtype), steps(source)[0]
    walk = _sum_walk(parts.shape, (steps(parts), steps(source)), largest)
    summing = parts, source, walk.scalar(row_step), ends, walk.scalar(len(ends)), walk.packed
    kernels.launch("sum_parts", (name, walk.index_type), walk.items, *summing)
    walk = _sum_walk(result.shape, (steps(result), steps(source), steps(parts)), largest)
    part_step = walk.scalar(steps(parts)[0])
    joining = result, source, walk.scalar(row_step), parts, part_step, ends, walk.packed
    kernels.launch("sum", (name, walk.index_type), walk.items, *joining)


def run_sequence(plan: SequencePlan, source: Any, sequences: Sequences, out: Any) -> Any:
    if isinstance(sequences.ends, cupy.ndarray):
        require_device(sequences.ends, "y", source)
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        if result.size and plan.sums:
            _sum(source, cupy.asarray(sequences.ends), sequences.has_long, result)
        elif result.size:
            _repeat(plan, source, cupy.asarray(sequences.ends), result)
        return delivered(result, out)
