"""Expanding and pooling sequences on the GPU."""

from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Dim
from pyx_ops._plans.sequence import (
    INDEX_TYPE,
    MODES,
    SequencePlan,
    checked_lengths,
    exact_total,
    fault,
)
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
from .crop import clear

PART = 256  # as in sequence.cu


class Sequences(NamedTuple):
    ends: Any  # on the host or the device, wherever the lengths were
    has_long: bool


@cached
def _flat_walk(count: int) -> walks.Walk:
    return walks.walk([Dim.whole(count, (1,))])


def measure(lengths: Any, name: str) -> tuple[Sequences, int, int]:
    """Return what the kernels need to know of the lengths, their number and their sum."""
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
def _cached_walk(shape: Shape, all_steps: tuple[Shape, ...], largest: int) -> walks.Walk:
    return walks.walk(_dims(shape, *all_steps), largest)


def _walk(walked: Any, *others: Any) -> tuple[walks.Walk, list[Any]]:
    """Return the walk over an array, and the step along axis 0 of each of the others."""
    largest = max(max(walks.reach(a.shape, steps(a)), *a.shape) for a in (walked, *others))
    walk = _cached_walk(walked.shape, tuple(map(steps, (walked, *others))), largest)
    return walk, [walk.scalar(steps(array)[0]) for array in others]


def _repeat(plan: SequencePlan, source: Any, ends: Any, result: Any) -> None:
    walk, word, row_step = _prepare_repeat(
        plan, len(ends), steps(result), steps(source), misalignment(result, source)
    )
    arguments = result, source, row_step, ends, walk.scalar(len(ends)), walk.packed
    kernels.launch("repeat", (word, walk.index_type), walk.items, *arguments)


def _shares(source: Any, ends: Any) -> Any:
    shares = empty(layout_like(source, source.shape, source.dtype))
    walk, (row_step,) = _walk(shares, source)
    types = kernels.type_name(source.dtype), walk.index_type
    kernels.launch("share", types, walk.items, shares, source, row_step, ends, walk.packed)
    return shares


def _route(source: Any, indices: Any, ends: Any, result: Any, writes: bool) -> None:
    """Checking the indices waits for the stream."""
    walk, (row_step, index_step) = _walk(source, result, indices)
    strays, types = cupy.zeros(1, np.int32), (kernels.word(source.itemsize), walk.index_type)
    arguments = result, row_step, source, indices, index_step, kernels.kind(indices.dtype), ends
    kernels.launch("route", types, walk.items, *arguments, np.int32(writes), strays, walk.packed)
    if to_host(strays)[0]:
        raise fault(to_host(indices), np.diff(to_host(ends), prepend=0))


def _ends(sequences: Sequences, source: Any) -> Any:
    if isinstance(sequences.ends, cupy.ndarray):
        require_device(sequences.ends, "the array of lengths", source)
    return cupy.asarray(sequences.ends)


def run_spread(
    plan: SequencePlan, source: Any, sequences: Sequences, indices: Any, out: Any
) -> Any:
    with source.device:
        ends, wanted = _ends(sequences, source), layout_like(source, plan.shape, plan.dtype)
        if indices is not None:
            require_device(indices, "indices", source)
            if (result := target(wanted, out, source, indices)) is out:
                _route(source, indices, ends, result, writes=False)
            clear(result)
            _route(source, indices, ends, result, writes=True)
        elif (result := target(wanted, out, source)).size:
            _repeat(plan, _shares(source, ends) if plan.mode == "mean" else source, ends, result)
        return delivered(result, out)


def run_reduce(
    plan: SequencePlan, source: Any, sequences: Sequences, out: Any, indices_out: Any
) -> tuple[Any, Any]:
    with source.device:
        ends, wanted = _ends(sequences, source), layout_like(source, plan.shape, plan.dtype)
        values = target(wanted, out, source)
        index_shape = plan.shape if plan.with_indices else (0,) * source.ndim
        indices = target(
            layout.dense(index_shape, INDEX_TYPE, wanted.order), indices_out, source, values
        )
        shape = len(source) // PART if sequences.has_long else 0, *source.shape[1:]
        parts = empty(layout.dense(shape, np.dtype(np.float64), wanted.order))
        rows = empty(layout.dense(shape, INDEX_TYPE, wanted.order)) if plan.mode == "max" else ends
        mode, name = np.int32(MODES.index(plan.mode)), kernels.type_name(source.dtype)

        walk, (row_step,) = _walk(parts, source)
        first = mode, parts, rows, source, row_step, ends, walk.scalar(len(ends)), walk.packed
        kernels.launch("reduce_parts", (name, walk.index_type), walk.items, *first)
        walk, (row_step, part_step, index_step) = _walk(values, source, parts, indices)
        written = values, indices, index_step, np.int32(plan.with_indices)
        read = source, row_step, parts, rows, part_step, np.float64(plan.fill), ends, walk.packed
        kernels.launch("reduce", (name, walk.index_type), walk.items, mode, *written, *read)
        return delivered(values, out), delivered(
            indices, indices_out
        ) if plan.with_indices else None
