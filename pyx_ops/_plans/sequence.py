"""Plans for sequence_expand_as, and the rules for sequence lengths."""

from dataclasses import dataclass

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._types import Array, DType, Shape


@dataclass(frozen=True, eq=False)
class SequencePlan(Key):
    sums: bool  # the rows of each sequence; otherwise one row is repeated for each
    shape: Shape
    dtype: DType


def checked_lengths(lengths: Array, name: str) -> Array:
    """Check all but the values, which a back end reads as it adds them up."""
    if lengths.ndim != 1:
        raise ValueError(f"{name} must be a flat list of integers, got shape {lengths.shape}")
    if lengths.dtype.kind not in "iu":
        if lengths.size == 0:  # NumPy makes an empty list float
            return lengths.astype(np.int64)
        arguments.integer_type(lengths.dtype, name)
    return lengths


def exact_total(lengths: Array, name: str) -> int:
    """Add up lengths that may be negative, which is an error, or overflow."""
    if lengths.size and lengths.min() < 0:
        place = int((lengths < 0).argmax())
        raise ValueError(f"{name} holds the negative length {lengths[place]} at {place}")
    if lengths.size and int(lengths.max()) * lengths.size >= 2**63:
        return int(sum(lengths.tolist()))
    return int(lengths.sum(dtype=np.int64))


def _require_rows(shape: Shape, rows: int, name: str, reason: str) -> None:
    if shape[:1] != (rows,):
        raise ValueError(f"{name} has shape {shape}, but needs {rows} rows on axis 0: {reason}")


@cached
def forward(shape: Shape, dtype: DType, sequences: int, rows: int) -> SequencePlan:
    _require_rows(shape, sequences, "x", "one for each sequence of y")
    return SequencePlan(False, (rows, *shape[1:]), arguments.movable_type(dtype, "x"))


@cached
def backward(shape: Shape, dtype: DType, sequences: int, rows: int) -> SequencePlan:
    _require_rows(shape, rows, "grad", "the sum of the lengths of y")
    return SequencePlan(True, (sequences, *shape[1:]), arguments.gradient_type(dtype))
