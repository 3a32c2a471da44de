from typing import Any

import numpy as np

from .workload import Call, random_array


def _lengths(sequences: int) -> Any:
    return np.random.default_rng(0).integers(0, 17, sequences)


def forward(sequences: int, width: int, dtype: str = "float32", layout: str = "C") -> Call:
    x = random_array((sequences, width), dtype, layout)
    return Call("sequence_expand_as", (x, _lengths(sequences)))


def backward(sequences: int, width: int, dtype: str = "float32", layout: str = "C") -> Call:
    lengths = _lengths(sequences)
    grad = random_array((int(lengths.sum()), width), dtype, layout)
    return Call("sequence_expand_as_backward", (grad, lengths))
