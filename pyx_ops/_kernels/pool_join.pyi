from pyx_ops._types import Array

def join(
    pieces: Array, places: Array | None, values: Array, indices: Array | None, inner: int
) -> bool: ...
