from collections.abc import Callable
from typing import Any

from pyx_ops._plans.layout import Layout

class Direct:
    def __init__(
        self,
        run: Callable[..., Any],
        result: Layout,
        indices: Layout | None = None,
        options: tuple[Any, ...] = (),
        measure: Callable[..., Any] | None = None,
        rows: int | None = None,
    ) -> None: ...

class Shortcuts:
    def __init__(
        self,
        function: Callable[..., Any],
        positional: tuple[str, ...],
        rehearse: Callable[[tuple[Any, ...], dict[str, Any]], Direct | None],
    ) -> None: ...
    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
