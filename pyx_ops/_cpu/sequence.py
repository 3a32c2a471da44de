"""Expanding and pooling sequences on the CPU."""

from math import prod
from typing import Any

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.crop import made_dense
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.sequence import INDEX_TYPE, SequencePlan, checked_lengths, exact_total, fault
from pyx_ops._types import Array, Shape

LONG_ROWS = 128  # in the average sequence


def measure(lengths: Array, name: str) -> tuple["_kernels.sequence.Sequences", int, int]:
    """Return what the kernels need to know of the lengths, their number and their sum."""
    lengths = checked_lengths(lengths, name)
    sequences = _kernels.sequence.Sequences(lengths)
    total = sequences.rows if sequences.rows >= 0 else exact_total(lengths, name)
    return sequences, len(lengths), total


@cached
def prepare(plan: SequencePlan, shape: Shape, strides: Shape) -> tuple[Layout, int, int]:
    """Return the result's layout, the items in a row, and the step between rows or 0 to copy."""
    result = layout.like(shape, strides, plan.dtype.itemsize, plan.shape, plan.dtype)
    width = prod(shape[axis] for axis in result.order[result.order.index(0) + 1 :])
    size = plan.dtype.itemsize
    if layout.is_dense(shape, strides, size, result.order):
        return result, width, width
    whole_rows = width == prod(shape[1:]) and layout.is_dense(
        (1, *shape[1:]), strides, size, result.order
    )
    spaced = whole_rows and strides[0] > width * size and strides[0] % size == 0
    # Vectors run along a single column, so it is made dense: by the kernel if its sums are long.
    in_place = width > 1 or (plan.mode != "max" and shape[0] >= LONG_ROWS * plan.shape[0])
    return result, width, strides[0] // size if plan.reduces and spaced and in_place else 0


def run_spread(
    plan: SequencePlan,
    source: Array,
    sequences: "_kernels.sequence.Sequences",
    indices: Array | None,
    out: Array | None,
) -> Array:
    wanted, width, step = prepare(plan, source.shape, source.strides)
    result = target(wanted, out, source, sequences.lengths, indices)
    if result.size or (indices is not None and indices.size):
        rows = source if step else made_dense(source, wanted.order)
        places = None if indices is None else made_dense(indices, wanted.order)
        for mode in ("check", plan.mode) if result is out and places is not None else (plan.mode,):
            if not sequences.spread(rows, result, places, (mode, width)):
                raise fault(indices, sequences.lengths)
    return delivered(result, out, moved_from=None if plan.mode == "mean" else source)


def run_reduce(
    plan: SequencePlan,
    source: Array,
    sequences: "_kernels.sequence.Sequences",
    out: Array | None,
    indices_out: Array | None,
) -> tuple[Array, Any]:
    """Return the values, and the indices or None."""
    wanted, width, step = prepare(plan, source.shape, source.strides)
    values, indices = target(wanted, out, source, sequences.lengths), None
    if plan.with_indices:
        wanted = layout.dense(plan.shape, INDEX_TYPE, wanted.order)
        indices = target(wanted, indices_out, source, sequences.lengths, values)
    if values.size:
        rows = source if step else made_dense(source, wanted.order)
        options = plan.mode, width, step or width, plan.fill
        if not sequences.reduce(rows, values, indices, options):
            raise fault(None, sequences.lengths)
    return delivered(values, out), None if indices is None else delivered(indices, indices_out)
