"""`out=` for the functions that return values and indices."""

from collections.abc import Callable
from typing import Any

from pyx_ops._types import Array


def into_pair(out: Any, run: Callable[..., tuple[Array, Any]], *given: Any) -> tuple[Array, Array]:
    """Call `run(*given, values_out, indices_out)`."""
    if out is None:
        return run(*given, None, None)
    if not isinstance(out, tuple | list) or len(out) != 2 or out[0] is out[1]:
        raise TypeError("with return_indices, out must be two different arrays: (values, indices)")
    filled = run(*given, *out)
    return out if type(out) is tuple and out[0] is filled[0] and out[1] is filled[1] else filled
