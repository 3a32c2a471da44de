"""The kinds of argument that many functions take."""

import sys
from collections.abc import Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]
Scales: TypeAlias = SupportsFloat | Sequence[SupportsFloat] | Array
Box: TypeAlias = Sequence[SupportsFloat] | Sequence[Sequence[SupportsFloat] | None] | Array
Names: TypeAlias = str | Sequence[str]
Padding: TypeAlias = Literal["valid", "same"] | Integers | Sequence[Integers]
Offset: TypeAlias = Literal["center"] | Integers | Sequence[SupportsIndex | Literal["center"]]


def is_on_gpu(value: object) -> bool:
    """Whether `value` is a CuPy array. There is none unless the caller has imported CuPy."""
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))
