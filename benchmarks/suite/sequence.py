from typing import Any

import numpy as np

from .tracking import Tracked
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


CASES = {
    "small": (100, 16),
    "large": (80_000, 16),
    "large float16": (80_000, 16, "float16"),
    "large Fortran": (80_000, 16, "float32", "F"),
}


class ExpandAs(Tracked):
    function, cases, build = "sequence_expand_as", CASES, staticmethod(forward)


class ExpandAsBackward(Tracked):
    function, cases, build = "sequence_expand_as_backward", CASES, staticmethod(backward)
