"""The back end for Dask arrays: each task runs the whole array's plan on one tile of the result."""

from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from pyx_ops import _cpu
from pyx_ops._dask.graph import tiled
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.vote import VotePlan
from pyx_ops._types import Array, Region


def as_array(value: Any, name: str) -> Any:
    if np.isnan(value.shape).any():
        raise ValueError(f"{name} has chunks of unknown size: call {name}.compute_chunk_sizes()")
    if type(value._meta) is not np.ndarray:
        kind = type(value._meta)
        raise TypeError(f"{name} must have NumPy chunks, got {kind.__module__}.{kind.__name__}")
    return value


def _run_part(run: Any, plan: Any, region: Region, window: Array) -> Any:
    return run(plan.restricted(region), window, None)


def _one_result(name: str, run: Any, plan: Any, source: Any, out: Any, whole: Any = None) -> Any:
    tiles, chunks = tiled(name, partial(_run_part, run, plan), plan, source, (out,), whole)
    return tiles.rechunk(chunks)


def run_resize(plan: ResizePlan, source: Any, out: Any) -> Any:
    return _one_result("resize", _cpu.run_resize, plan, source, out)


def run_nearest(plan: ResizePlan, source: Any, out: Any) -> Any:
    return _one_result("resize", _cpu.run_nearest, plan, source, out)


def run_vote(plan: VotePlan, source: Any, out: Any) -> Any:
    name = "resize_labels" if plan.class_axis is None else "resize_argmax"
    return _one_result(name, _cpu.run_vote, plan, source, out, plan.class_axis)


def run_crop(plan: CropPlan, source: Any, out: Any) -> Any:
    return _one_result("crop", _cpu.run_crop, plan, source, out)


def _pool_part(plan: PoolPlan, region: Region, window: Array) -> Any:
    values, indices = _cpu.run_pool(plan.restricted(region), window, None, None)
    if indices is None:
        return values
    indices += sum(plan.reads(a, *region[a])[0] * plan.index_step(a) for a in plan.windows)
    return values, indices


def run_pool(plan: PoolPlan, source: Any, out: Any, indices_out: Any) -> tuple[Any, Any]:
    tiles, chunks = tiled("max_pool", partial(_pool_part, plan), plan, source, (out, indices_out))
    if plan.index_dtype is None:
        return tiles.rechunk(chunks), None
    values, indices = (
        tiles.map_blocks(getitem, number, meta=np.empty((0,) * tiles.ndim, dtype)).rechunk(chunks)
        for number, dtype in enumerate((plan.dtype, plan.index_dtype))
    )
    return values, indices
