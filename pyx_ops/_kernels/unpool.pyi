from collections.abc import Sequence

from pyx_ops._plans.pool import Windows
from pyx_ops._types import Array, Shape

class Unpool:
    def __init__(
        self,
        operation: str,
        axes: Sequence[Shape],
        dims: Sequence[Shape],
        split: tuple[int, Windows, int],
        overlaps: bool,
        trusts_windows: bool,
        checks_windows: bool,
        decoded_axes: int,
        channels: int,
        planes: int,
        pooled_plane: int,
        full_plane: int,
    ) -> None: ...
    def run(
        self, source: Array, result: Array, indices: Array, only_checks: bool = False
    ) -> bool: ...
