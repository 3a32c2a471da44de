"""Expanding and pooling sequences on the GPU."""

from math import prod
from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Dim, Layout
from pyx_ops._plans.sequence import (
    INDEX_TYPE,
    MODES,
    SequencePlan,
    checked_lengths,
    exact_total,
    fault,
)

from . import kernels, walks
from .arrays import (
    Strided,
    as_indices,
    delivered,
    empty,
    layout_like,
    require_device,
    strided,
    target,
    to_host,
)
from .crop import clear
from .kernels import Launch

PART, MANY, REPEATED_ITEMS, REDUCED_COLUMNS = 256, 64, 8, 4  # as in sequence.cu
SECTOR = 32  # bytes that memory takes at once
ROWS_PER_LANE = 8
SUM_TYPE = np.dtype(np.float64)


class Sequences(NamedTuple):
    ends: Any  # on the host or the device, wherever the lengths were
    has_long: bool


@cached
def _measuring(count: int) -> Launch:
    return Launch("measure", (), walks.walk([Dim.whole(count, (1,))]))


def measure(lengths: Any, name: str) -> tuple[Sequences, int, int]:
    """Return what the kernels need to know of the lengths, their number and their sum."""
    lengths = checked_lengths(lengths, name)
    if not isinstance(lengths, cupy.ndarray):
        total, has_long = exact_total(lengths, name), bool(lengths.max(initial=0) >= 2 * PART)
        return Sequences(np.cumsum(lengths, dtype=np.int64), has_long), len(lengths), total
    with lengths.device:
        ends = cupy.cumsum(lengths, dtype=np.int64)
        total, absurd, found_long = _measuring(len(lengths)).findings(ends)
        total = exact_total(to_host(lengths), name) if absurd else total
    return Sequences(ends, bool(found_long)), len(lengths), total


def _dims(walked: Strided, *others: Strided) -> list[Dim]:
    """Along axis 0, a kernel finds its own way in the others."""
    by_axis = list(zip(*(array.steps for array in (walked, *others)), strict=True))
    by_axis[0] = by_axis[0][0], *[0] * len(others)
    return [Dim.whole(walked.shape[a], by_axis[a], -1 if a else 0) for a in walked.order]


def _largest(*arrays: Strided) -> int:
    return max(max(array.reach, *array.shape) for array in arrays)


def _walk(walked: Strided, *others: Strided, **sharing: int) -> tuple[walks.Walk, list[Any]]:
    """Return the walk over an array, and the step along axis 0 of each of the others."""
    walk = walks.walk(_dims(walked, *others), _largest(walked, *others), **sharing)
    return walk, [walk.scalar(array.steps[0]) for array in others]


@cached
def _repeating(result: Strided, source: Strided, has_long: bool) -> Launch:
    itemsize, width = result.dtype.itemsize, prod(result.shape[1:])
    is_wide = result.order[0] == 0 and width * itemsize >= SECTOR
    is_short = is_wide and not has_long and prod(source.shape) >= walks.ENOUGH_THREADS // 8
    walked, other = (source, result) if is_short else (result, source)
    aligned = other.steps[0], result.misalignment, source.misalignment
    dims, items = walks.widened(_dims(walked, other), itemsize, *aligned)
    walk, types = walks.walk(dims, _largest(result, source)), (kernels.word(items * itemsize),)
    row_step = walk.scalar(other.steps[0] // items)
    if is_short:
        return Launch("repeat_short", types, walk, row_step)
    fewer = walk._replace(threads=-(-walk.threads // REPEATED_ITEMS))
    return Launch("repeat", types, fewer, row_step, walk.scalar(source.shape[0]))


@cached
def _sharing(shares: Strided, source: Strided) -> Launch:
    walk, steps = _walk(shares, source)
    return Launch("share", (kernels.type_name(source.dtype),), walk, *steps)


@cached
def _routing(result: Strided, source: Strided, indices: Strided) -> Launch:
    walk, steps = _walk(source, result, indices)
    types = kernels.word(source.dtype.itemsize), kernels.type_name(indices.dtype)
    return Launch("route", types, walk, *steps)


def _route(result: Any, source: Any, given: Any, ends: Any, writes: bool) -> None:
    """Checking the indices waits for the stream."""
    arrays = result, source, as_indices(given)
    if any(_routing(*map(strided, arrays)).findings(*arrays, ends, np.int32(writes))):
        raise fault(to_host(given), np.diff(to_host(ends), prepend=0))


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
                _route(result, source, indices, ends, writes=False)
            clear(result)
            _route(result, source, indices, ends, writes=True)
        elif (result := target(wanted, out, source)).size:
            if plan.mode == "mean":
                shares = empty(layout_like(source, source.shape, source.dtype))
                _sharing(strided(shares), strided(source))(shares, source, ends)
                source = shares
            _repeating(strided(result), strided(source), sequences.has_long)(result, source, ends)
        return delivered(result, out)


@cached
def _reducing(
    plan: SequencePlan, has_long: bool, values: Strided, indices: Strided, source: Strided
) -> tuple[Layout, Launch, Launch]:
    """The layout of the long sequences' parts, what reduces those, and then every sequence."""
    rows, sequences = source.shape[0], plan.shape[0]
    length, width = rows // max(sequences, 1), prod(plan.shape[1:])
    strands = walks.WARP // walks.lanes_for(width)  # narrow rows, side by side, fill a warp
    lanes = min(walks.lanes_for(length // ROWS_PER_LANE), strands) if length >= MANY // 2 else 1
    if length >= 2 * PART:
        lanes = walks.lanes_for(length // PART // ROWS_PER_LANE)
    kept = layout.dense((rows // PART * has_long, *plan.shape[1:]), SUM_TYPE, source.order)
    parts, types = Strided(*kept[:3]), (kernels.type_name(plan.dtype),)
    mode = np.int32(MODES.index(plan.mode))

    walk, steps = _walk(parts, source, lanes=strands)
    arguments = mode, np.int32(strands), *steps, walk.scalar(sequences)
    first = Launch("reduce_parts", types, walk, *arguments)
    walk, steps = _walk(values, source, parts, indices, lanes=lanes)
    arguments = mode, np.int32(lanes), np.int32(strands), np.float64(plan.fill), *steps
    return kept, first, Launch("reduce", types, walk, *arguments)


@cached
def _reducing_short(
    plan: SequencePlan, values: Strided, indices: Strided, source: Strided
) -> Launch | None:
    """Only for rows too wide to be summed in strands, so that the bits are the same."""
    is_wide = walks.lanes_for(prod(plan.shape[1:])) == walks.WARP
    if not is_wide or prod(plan.shape) < walks.ENOUGH_THREADS:
        return None
    walk, steps = _walk(values, source, indices, turns=REDUCED_COLUMNS)
    arguments = np.int32(MODES.index(plan.mode)), np.float64(plan.fill), *steps
    return Launch("reduce_short", (kernels.type_name(plan.dtype),), walk, *arguments)


def run_reduce(
    plan: SequencePlan, source: Any, sequences: Sequences, out: Any, indices_out: Any
) -> tuple[Any, Any]:
    with source.device:
        ends, wanted = _ends(sequences, source), layout_like(source, plan.shape, plan.dtype)
        values = target(wanted, out, source)
        indices = parts = part_rows = None
        if plan.with_indices:
            like = layout.dense(plan.shape, INDEX_TYPE, wanted.order)
            indices = target(like, indices_out, source, values)
        arrays = list(map(strided, (values, values if indices is None else indices, source)))
        if not sequences.has_long and (reduce_short := _reducing_short(plan, *arrays)):
            reduce_short(values, indices, source, ends)
            return delivered(values, out), delivered(indices, indices_out)
        kept, reduce_parts, reduce = _reducing(plan, sequences.has_long, *arrays)
        if sequences.has_long:
            parts = empty(kept)
            part_rows = empty(kept._replace(dtype=INDEX_TYPE)) if plan.mode == "max" else None
            reduce_parts(parts, part_rows, source, ends)
        reduce(values, indices, source, parts, part_rows, ends)
        return delivered(values, out), delivered(indices, indices_out)
