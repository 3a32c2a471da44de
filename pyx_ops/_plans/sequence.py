"""Plans for expanding and pooling sequences, and the rules for sequence lengths."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyx_ops._cache import Key, cached
from pyx_ops._plans import arguments
from pyx_ops._types import Array, DType, Shape

MODES = ("sum", "mean", "max")
INDEX_TYPE = np.dtype(np.int64)


@dataclass(frozen=True, eq=False)
class SequencePlan(Key):
    """Expanding is the gradient of a sum, so every operation is a pooling or its transpose."""

    reduces: bool
    mode: str
    shape: Shape
    dtype: DType
    fill: float = 0.0  # for an empty sequence
    with_indices: bool = False  # as a result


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
    return SequencePlan(False, "sum", (rows, *shape[1:]), arguments.movable_type(dtype, "x"))


@cached
def backward(shape: Shape, dtype: DType, sequences: int, rows: int) -> SequencePlan:
    _require_rows(shape, rows, "grad", "the sum of the lengths of y")
    return SequencePlan(True, "sum", (sequences, *shape[1:]), arguments.float_type(dtype, "grad"))


@cached
def pool(
    shape: Shape,
    dtype: DType,
    sequences: int,
    rows: int,
    mode: Any,
    fill: Any,
    return_indices: Any,
) -> SequencePlan:
    dtype, mode = arguments.float_type(dtype, "x"), arguments.choice(mode, "mode", MODES)
    _require_rows(shape, rows, "x", "the sum of the lengths")
    if (wanted := arguments.flag(return_indices, "return_indices")) and mode != "max":
        raise ValueError(f"return_indices needs mode 'max', got {mode!r}")
    fill = float(np.frombuffer(arguments.fill_item(fill, dtype), dtype)[0])
    return SequencePlan(True, mode, (sequences, *shape[1:]), dtype, fill, wanted)


@cached
def pool_backward(
    shape: Shape,
    dtype: DType,
    sequences: int,
    rows: int,
    mode: Any,
    indices: tuple[Shape, DType] | None,
) -> SequencePlan:
    dtype, mode = arguments.float_type(dtype, "grad"), arguments.choice(mode, "mode", MODES)
    _require_rows(shape, sequences, "grad", "one for each sequence")
    if (indices is None) == (mode == "max"):
        raise ValueError(f"mode {mode!r} {'takes no' if indices else 'needs the'} indices")
    if indices:
        arguments.integer_type(indices[1], "indices")
        arguments.require_shape(indices[0], shape, "indices", "grad")
    return SequencePlan(False, mode, (rows, *shape[1:]), dtype)


def fault(indices: Array | None, lengths: Array) -> Exception:
    """Describe what a kernel could not go on with."""
    if indices is not None:
        lengths = lengths.astype(np.int64).reshape(-1, *[1] * (indices.ndim - 1))
        ends = np.cumsum(lengths, axis=0)
        wrong = np.where(lengths, (indices < ends - lengths) | (indices >= ends), indices != -1)
        if wrong.any():
            place = tuple(map(int, np.argwhere(wrong)[0]))
            end, length = ends[place[0]].item(), lengths[place[0]].item()
            own = f"has the rows {end - length} to {end - 1}" if length else "is empty and takes -1"
            return IndexError(
                f"indices[{', '.join(map(str, place))}] is {indices[place]}, but its sequence {own}"
            )
    return ValueError("the lengths or indices changed during the call")
