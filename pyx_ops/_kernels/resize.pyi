from typing import ClassVar

from pyx_ops._cpu.resize_tiles import Dim
from pyx_ops._types import Array, DType

class Resize:
    ROWS_GATHERED: ClassVar[int]
    nbytes: int
    def __init__(
        self,
        dims: list[Dim],
        order: list[int],
        paired: int,
        gathers: list[list[tuple[int, int]]],
        buffer_items: tuple[int, int],
        source_dtype: DType,
        result_dtype: DType,
        work_dtype: DType,
    ) -> None: ...
    def run(self, source: Array, result: Array) -> None: ...
