"""Unpooling, its gradient and pooling's gradient on the GPU."""

from functools import partial
from math import prod
from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.layout import Dim
from pyx_ops._plans.unpool import UnpoolPlan

from . import kernels, walks
from .arrays import (
    Strided,
    as_indices,
    delivered,
    layout_like,
    require_device,
    strided,
    target,
    to_host,
)
from .crop import clear
from .kernels import Launch

OPERATIONS = ("check", "place", "add", "take")  # enum Operation
MAX_RIVALS = 128  # windows that hold one cell; with more, sorting is less work
MAX_TURNS = 8
AT_ONCE, MAX_ROUNDS = 4, 4  # a thread collects so many planes, as in unpool.cu, so many times
MAX_COLLECTED_CELLS = 16  # for each pooled item; with more, clearing them is less work


class Methods(NamedTuple):
    check: Launch
    by_windows: Launch | None  # it checks too
    collect: Launch | None
    listing: Launch
    by_sorting: Launch


@cached
def _prepare(plan: UnpoolPlan, pooled: Strided, indices: Strided, full: Strided) -> Methods:
    arrays, items = (pooled, indices, full), prod(pooled.shape)
    steps, largest = tuple(a.steps for a in arrays), max(a.reach for a in arrays)
    walk_over = partial(walks.pooled_walk, plan.windows, steps=steps, largest=largest)
    types = kernels.word(plan.dtype.itemsize), kernels.type_name(indices.dtype)
    operation = np.int32(OPERATIONS.index(plan.operation))
    rivals = prod(w.overlap for w in plan.windows.values())

    walk, windows = walk_over(pooled.shape, pooled.order, turns=walks.turns_for(items, MAX_TURNS))
    check, by_windows = (
        Launch("unpool", types, walk, code, np.int32(rivals > 1), windows)
        for code in (np.int32(OPERATIONS.index("check")), operation)
    )

    collect = None
    batch = max((n for a, n in enumerate(full.shape) if a not in plan.windows), default=1)
    is_dense = prod(full.shape) <= MAX_COLLECTED_CELLS * items
    if plan.operation != "take" and is_dense and batch >= AT_ONCE:
        halved = list(plan.windows)[-2:]
        squares = tuple(-(-n // 2) if a in halved else n for a, n in enumerate(full.shape))
        turns = AT_ONCE * walks.turns_for(prod(squares) // AT_ONCE, MAX_ROUNDS)
        walk, windows = walk_over(squares, full.order, over_full=True, turns=turns)
        adds = str(plan.operation == "add").lower()
        collect = Launch("collect", (types[0], adds, types[1]), walk, windows)

    row_major = sorted(pooled.order, key=lambda axis: (axis in plan.windows, axis))
    walk, windows = walk_over(pooled.shape, row_major)
    plane = walks.struct(walks.divisor(prod(w.size for w in plan.windows.values()), walk.bits))
    listing = Launch("list_items", types[1:], walk, plane, windows)
    flat = walks.walk([Dim.whole(items, (1,))])
    by_sorting = Launch("unpool_sorted", types[:1], flat, operation)
    few = rivals <= MAX_RIVALS
    return Methods(
        check, by_windows if few else None, collect if few else None, listing, by_sorting
    )


def _in_windows(plan: UnpoolPlan, faults: Any, given: Any) -> bool:
    """Return whether every index lay in its window. Reading that waits for the stream."""
    out_of_range, outside_window = to_host(faults)
    if out_of_range or (outside_window and plan.strict):
        raise plan.index_error(to_host(given))
    return not outside_window


def run_unpool(plan: UnpoolPlan, source: Any, given: Any, out: Any) -> Any:
    require_device(given, "indices", source)
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source, given)
        pooled, full = (result, source) if plan.operation == "take" else (source, result)
        arrays = pooled, indices, full = pooled, as_indices(given), full
        methods, faults = _prepare(plan, *map(strided, arrays)), cupy.zeros(2, np.int32)
        if result is out or methods.collect or not methods.by_windows:
            methods.check(*arrays, faults)
        if result is out:  # which a bad index must leave as it is
            _in_windows(plan, faults, given)
        if methods.collect:
            methods.collect(*arrays)
        elif methods.by_windows:
            if full is result:
                clear(full)
            methods.by_windows(*arrays, faults)
        if not (_in_windows(plan, faults, given) and methods.by_windows):
            if full is result:
                clear(full)
            lists = [cupy.empty(pooled.size, np.int64) for _ in range(3)]  # keys, and offsets
            methods.listing(indices, *lists)
            methods.by_sorting(pooled, full, cupy.argsort(lists[0]), *lists)  # a stable sort
        return delivered(result, out)
