from collections.abc import Sequence

from pyx_ops._types import Array, DType, Shape

class Pool:
    def __init__(
        self, dims: Sequence[Shape], pooled: list[int], channels: int, dtype: DType
    ) -> None: ...
    def run(self, source: Array, values: Array, indices: Array | None) -> None: ...
