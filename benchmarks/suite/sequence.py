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


def pool(
    sequences: int, longest: int, width: int, mode: str, dtype: str = "float32", layout: str = "C"
) -> Call:
    """No sequence is empty, which `reduceat` could not do."""
    lengths = np.random.default_rng(0).integers(1, longest + 1, sequences)
    x = random_array((int(lengths.sum()), width), dtype, layout)
    return Call("sequence_pool", (x, lengths), {"mode": mode})


def pool_backward(*case: Any) -> Call:
    pooling = pool(*case)
    options = dict(pooling.kwargs)
    if options["mode"] == "max":
        options["indices"] = pooling.bound()(return_indices=True)[1]
    return Call("sequence_pool_backward", (pooling(), pooling.args[1]), options)


POOL_CASES = {
    "small": (100, 16, 16, "max"),
    "large": (80_000, 16, 16, "max"),
    "large mean": (80_000, 16, 16, "mean"),
    "long and narrow": (10, 2_000_000, 1, "max"),
}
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


class SequencePool(Tracked):
    function, cases, build = "sequence_pool", POOL_CASES, staticmethod(pool)


class SequencePoolBackward(Tracked):
    function, cases, build = "sequence_pool_backward", POOL_CASES, staticmethod(pool_backward)
