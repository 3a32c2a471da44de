"""sequence_expand_as and its gradient on the CPU."""

from math import prod

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, made_dense, target
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.sequence import SequencePlan, checked_lengths, exact_total
from pyx_ops._types import Array, Shape


def measure(lengths: Array, name: str) -> tuple["_kernels.sequence.Sequences", int, int]:
    """Return what `run_sequence` needs to know of the lengths, their number and their sum."""
    lengths = checked_lengths(lengths, name)
    sequences = _kernels.sequence.Sequences(lengths)
    total = sequences.rows if sequences.rows >= 0 else exact_total(lengths, name)
    return sequences, len(lengths), total


@cached
def _prepare(plan: SequencePlan, shape: Shape, strides: Shape) -> tuple[Layout, bool, int]:
    result = layout.like(shape, strides, plan.dtype.itemsize, plan.shape, plan.dtype)
    width = prod(shape[axis] for axis in result.order[result.order.index(0) + 1 :])
    return result, layout.is_dense(shape, strides, plan.dtype.itemsize, result.order), width


def run_sequence(
    plan: SequencePlan, source: Array, sequences: "_kernels.sequence.Sequences", out: Array | None
) -> Array:
    wanted, dense, width = _prepare(plan, source.shape, source.strides)
    result = target(wanted, out, source, sequences.lengths)
    if result.size:
        run = sequences.sum if plan.sums else sequences.repeat
        run(source if dense else made_dense(source, wanted.order), result, width)
    return delivered(result, out, moved_from=None if plan.sums else source)
