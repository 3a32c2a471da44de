"""Names for the kinds of argument that many functions take."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]
Scales: TypeAlias = SupportsFloat | Sequence[SupportsFloat] | Array
Names: TypeAlias = str | Sequence[str]
Padding: TypeAlias = Literal["valid", "same"] | Integers | Sequence[Integers]
Offset: TypeAlias = Literal["center"] | Integers | Sequence[SupportsIndex | Literal["center"]]
