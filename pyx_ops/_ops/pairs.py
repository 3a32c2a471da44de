"""`out=` for the functions that return values and indices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyx_ops._types import Array


def _overlap(values: Any, indices: Any) -> bool:
    on_host = isinstance(values, np.ndarray) and isinstance(indices, np.ndarray)
    return values is indices or (on_host and np.shares_memory(values, indices))


def into_pair(out: Any, run: Callable[..., tuple[Array, Any]], *given: Any) -> tuple[Array, Array]:
    """Call `run(*given, values_out, indices_out)`."""
    if out is None:
        return run(*given, None, None)
    if not isinstance(out, tuple | list) or len(out) != 2 or _overlap(*out):
        raise TypeError("with return_indices, out must be two different arrays: (values, indices)")
    filled = run(*given, *out)
    return out if type(out) is tuple and out[0] is filled[0] and out[1] is filled[1] else filled
