"""The back end for CuPy arrays. The public functions load it when they are given one."""

from .arrays import as_array, to_host
from .crop import run_crop
from .nearest import run_nearest
from .pool import run_pool
from .resize import run_resize
from .sequence import measure, run_reduce, run_spread
from .unpool import run_unpool
from .vote import run_vote

__all__ = [
    "as_array",
    "measure",
    "run_crop",
    "run_nearest",
    "run_pool",
    "run_reduce",
    "run_resize",
    "run_spread",
    "run_unpool",
    "run_vote",
    "to_host",
]
