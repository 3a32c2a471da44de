from pyx_ops._types import Array

class Nearest:
    nbytes: int
    def __init__(
        self, dims: list[tuple[int, int, Array | None]], item_size: int, shuffles: Array | None
    ) -> None: ...
    def run(self, source: Array, result: Array) -> None: ...
