from pyx_ops._cpu.pool_methods import Lines
from pyx_ops._types import Array, DType

class PoolLines:
    nbytes: int
    def __init__(self, lines: Lines, dtype: DType) -> None: ...
    def run(self, source: Array, values: Array, indices: Array | None = None) -> None: ...
