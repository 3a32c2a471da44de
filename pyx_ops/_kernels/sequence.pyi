from pyx_ops._types import Array

class Sequences:
    lengths: Array
    rows: int
    def __init__(self, lengths: Array) -> None: ...
    def spread(
        self, mode: str, source: Array, result: Array, indices: Array | None, width: int
    ) -> bool: ...
    def reduce(
        self,
        mode: str,
        source: Array,
        result: Array,
        indices: Array | None,
        width: int,
        row_step: int,
        fill: float,
    ) -> bool: ...
