from pyx_ops._types import Array

class Nearest:
    nbytes: int
    def __init__(
        self,
        dims: list[tuple[int, int, Array | None]],
        items: int,
        item_size: int,
        shuffling: tuple[Array, int] | None,
    ) -> None: ...
    def run(self, source: Array, result: Array) -> None: ...
