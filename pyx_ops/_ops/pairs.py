"""`out=` for the functions that return values and indices."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyx_ops._types import Array, is_on_gpu, is_tensor


def _has_memory(tensor: Any) -> bool:
    compiling = sys.modules["torch"].compiler.is_compiling()
    return not compiling and tensor.untyped_storage().device.type != "meta"


def _footprint(array: Any) -> Array | None:
    """A NumPy array at the same addresses, which must never be read."""
    if is_on_gpu(array):
        address, strides = array.data.ptr, array.strides
    elif is_tensor(array) and _has_memory(array):
        address, strides = array.data_ptr(), tuple(n * array.itemsize for n in array.stride())
    else:
        return array if isinstance(array, np.ndarray) else None
    described = {"shape": tuple(array.shape), "strides": strides, "typestr": f"V{array.itemsize}"}
    interface = {"data": (address, True), "version": 3, **described}
    return np.asarray(SimpleNamespace(__array_interface__=interface)) if address else None


def _overlap(values: Any, indices: Any) -> bool:
    first, second = _footprint(values), _footprint(indices)
    known = first is not None and second is not None
    return values is indices or (known and np.shares_memory(first, second))


def into_pair(out: Any, run: Callable[..., tuple[Array, Any]], *given: Any) -> tuple[Array, Array]:
    """Call `run(*given, values_out, indices_out)`."""
    if out is None:
        return run(*given, None, None)
    if not isinstance(out, tuple | list) or len(out) != 2 or _overlap(*out):
        raise TypeError("with return_indices, out must be two different arrays: (values, indices)")
    filled = run(*given, *out)
    return out if type(out) is tuple and out[0] is filled[0] and out[1] is filled[1] else filled
