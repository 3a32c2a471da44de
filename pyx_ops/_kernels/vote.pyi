from typing import ClassVar

from pyx_ops._plans.vote import Pairs
from pyx_ops._types import Array, DType, Shape

class Vote:
    MAX_PIECE: ClassVar[int]
    nbytes: int
    def __init__(
        self,
        dims: list[tuple[int, int, int, int, Pairs | None]],
        cut: Shape,
        classes: int,
        class_step: int,
        source_dtype: DType,
        work_dtype: DType,
        tie: float,
    ) -> None: ...
    def run(self, source: Array, result: Array) -> None: ...
