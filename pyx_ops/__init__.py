"""Fast, exact spatial and sequence operators for NumPy arrays, each with its gradient."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

if find_spec("pyx_ops._cache") is None:
    raise ImportError(
        f"pyx_ops was imported from its source tree, {__path__[0]}, where it is not compiled. "
        "Start Python in another directory to use the installed package, or run "
        "`pip install -e .` to compile this one."
    )

from pyx_ops import testing
from pyx_ops._config import __version__, show_config
from pyx_ops._lod import LoDTensor
from pyx_ops._ops.crop import crop, crop_backward
from pyx_ops._ops.crop_offset import Layer, crop_offset
from pyx_ops._ops.pool import (
    adaptive_max_pool,
    adaptive_max_pool_backward,
    max_pool,
    max_pool_backward,
)
from pyx_ops._ops.resize import (
    resize,
    resize_affine,
    resize_backward,
    trilinear_interp,
    trilinear_interp_backward,
)
from pyx_ops._ops.sequence import (
    sequence_expand_as,
    sequence_expand_as_backward,
    sequence_pool,
    sequence_pool_backward,
)
from pyx_ops._ops.unpool import max_unpool, max_unpool_backward
from pyx_ops._ops.vote import resize_argmax, resize_labels
from pyx_ops._threads import get_num_threads, set_num_threads

__all__ = [
    "Layer",
    "LoDTensor",
    "__version__",
    "adaptive_max_pool",
    "adaptive_max_pool_backward",
    "crop",
    "crop_backward",
    "crop_offset",
    "get_num_threads",
    "max_pool",
    "max_pool_backward",
    "max_unpool",
    "max_unpool_backward",
    "resize",
    "resize_affine",
    "resize_argmax",
    "resize_backward",
    "resize_labels",
    "sequence_expand_as",
    "sequence_expand_as_backward",
    "sequence_pool",
    "sequence_pool_backward",
    "set_num_threads",
    "show_config",
    "testing",
    "trilinear_interp",
    "trilinear_interp_backward",
]


def __getattr__(name: str) -> ModuleType:
    if name != "torch":
        raise AttributeError(f"module 'pyx_ops' has no attribute {name!r}")
    return import_module("pyx_ops.torch")
