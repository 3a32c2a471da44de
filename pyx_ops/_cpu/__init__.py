"""The back end for NumPy arrays: it fits a plan to a memory layout and runs the kernel."""

from pyx_ops._cpu.arrays import as_array
from pyx_ops._cpu.crop import run_crop
from pyx_ops._cpu.nearest import run_nearest
from pyx_ops._cpu.pool import run_pool
from pyx_ops._cpu.resize import run_resize
from pyx_ops._cpu.sequence import measure, run_reduce, run_spread
from pyx_ops._cpu.unpool import run_unpool
from pyx_ops._cpu.vote import run_vote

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
]
