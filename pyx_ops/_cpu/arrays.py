"""NumPy arrays into and out of kernels."""

from typing import Any

import numpy as np

from pyx_ops._kernels.allocate import empty
from pyx_ops._plans.layout import Layout
from pyx_ops._types import Array, is_lazy, is_on_gpu


def as_array(value: Any, name: str) -> Array:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray) and isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be lost: pass {name}.filled()")
    if is_on_gpu(value):
        raise TypeError(f"{name} is on a GPU, but the data is on the host: pass {name}.get()")
    if is_lazy(value):
        raise TypeError(
            f"{name} cannot be a Dask array: pass {name}.compute() if it fits in memory"
        )
    return np.asarray(value)


def target(wanted: Layout, out: Any, *inputs: Any, any_strides: bool = False) -> Array:
    """Return the array for a kernel to write: `out` where that is safe, or else a new one."""
    if out is not None:
        if not isinstance(out, np.ndarray):
            kind = f"{type(out).__module__}.{type(out).__name__}"
            raise TypeError(f"out must be a NumPy array, as the data is on the host; got {kind}")
        wanted.check_out(as_array(out, "out").shape, out.dtype)
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        if (
            (any_strides or wanted.matches(out.strides))
            and out.flags.aligned
            and out.dtype.isnative
            and not any(np.may_share_memory(out, array) for array in inputs)
        ):
            return out
    return empty(wanted)


def delivered(result: Array, out: Array | None, moved_from: Array | None = None) -> Array:
    """Hand over a kernel's result. Bits that were only moved still have their source's order."""
    if moved_from is not None and not moved_from.dtype.isnative:
        result.byteswap(inplace=True)
    if out is None:
        return result
    if result is not out:
        np.copyto(out, result)
    return out
