from pyx_ops._types import Array

class Sequences:
    lengths: Array
    rows: int
    def __init__(self, lengths: Array) -> None: ...
    def spread(
        self, source: Array, result: Array, indices: Array | None, options: tuple[str, int]
    ) -> bool: ...
    def reduce(
        self,
        source: Array,
        result: Array,
        indices: Array | None,
        options: tuple[str, int, int, float],
    ) -> bool: ...
