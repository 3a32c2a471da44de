"""A workload is one call of a public function on seeded random data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

import pyx_ops

Runner = Callable[[], Any]


@dataclass
class Call:
    function: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)

    def __call__(self) -> Any:
        return self.bound()()

    def bound(self) -> Runner:
        return partial(getattr(pyx_ops, self.function), *self.args, **self.kwargs)

    def moved(self, move: Callable[[Any], Any]) -> "Call":
        """The same call on each array's copy, such as on a GPU."""
        args = tuple(move(value) if hasattr(value, "nbytes") else value for value in self.args)
        kwargs = {k: move(v) if hasattr(v, "nbytes") else v for k, v in self.kwargs.items()}
        return Call(self.function, args, kwargs)

    @property
    def inputs(self) -> list[Any]:
        return [value for value in (*self.args, *self.kwargs.values()) if hasattr(value, "nbytes")]


def arrays_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def random_array(shape: tuple[int, ...], dtype: str = "float32", layout: str = "C") -> Any:
    """`layout` is "C", "F", or "last" for axis 1 innermost in memory."""
    axes = list(range(len(shape)))
    order = {"C": axes, "F": axes[::-1], "last": [0, *axes[2:], 1]}[layout]
    stored = [shape[axis] for axis in order]
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind in "fc":
        values = rng.random(stored, np.float32).astype(dtype, copy=False)
    elif dtype == "bool":
        values = rng.integers(0, 2, stored, bool)
    else:
        values = rng.integers(0, np.iinfo(dtype).max, stored, dtype)
    return values.transpose(np.argsort(order))
