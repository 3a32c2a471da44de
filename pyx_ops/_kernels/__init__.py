"""Compiled CPU kernels, loaded at the best instruction level that the machine can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pyx_ops._kernels import machine


def available_levels() -> list[str]:
    """The levels that were built and that this CPU can run, lowest first."""
    return [
        level
        for level, runs in machine.levels().items()
        if runs and find_spec(f"{__name__}.crop_{level}")
    ]


def _chosen_level() -> str:
    known = list(machine.levels())
    cap = os.environ.get("PYX_OPS_SIMD") or known[-1]
    if cap not in known:
        raise ValueError(f"PYX_OPS_SIMD must be one of {', '.join(known)}, got {cap!r}")
    return [level for level in available_levels() if level in known[: known.index(cap) + 1]][-1]


LEVEL = _chosen_level()

if TYPE_CHECKING:
    from pyx_ops._kernels import (
        crop,
        nearest,
        pool,
        pool_lines,
        pool_planes,
        pool_tables,
        resize,
        sequence,
        unpool,
        vote,
    )

__all__ = [
    "crop",
    "nearest",
    "pool",
    "pool_lines",
    "pool_planes",
    "pool_tables",
    "resize",
    "sequence",
    "unpool",
    "vote",
]

globals().update({family: import_module(f"{__name__}.{family}_{LEVEL}") for family in __all__})
