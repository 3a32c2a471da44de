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
Region: TypeAlias = tuple[tuple[int, int], ...]  # a start and a stop on each axis

# There is no array of these kinds unless the caller has imported its library.


def is_on_gpu(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_lazy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
