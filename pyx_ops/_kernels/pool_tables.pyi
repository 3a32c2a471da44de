from pyx_ops._cpu.pool_methods import Tables
from pyx_ops._types import Array, DType

class PoolTables:
    nbytes: int
    def __init__(self, tables: Tables, dtype: DType, indexed: bool) -> None: ...
    def run(self, source: Array, values: Array, indices: Array | None = None) -> None: ...
