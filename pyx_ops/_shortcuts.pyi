from collections.abc import Callable
from typing import Any

from pyx_ops._plans.layout import Layout
from pyx_ops._types import Array

class Direct:
    def __init__(
        self,
        run: Callable[..., Any],
        result: Layout,
        indices: Layout | None = None,
        stage: Callable[[Array], Array] | None = None,
        stage_indices: Callable[[Array], Array] | None = None,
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
