"""Unpooling, its gradient and pooling's gradient on the GPU."""

from functools import partial
from math import prod
from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans.layout import Dim
from pyx_ops._plans.pool import Windows
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._types import Shape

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
AT_ONCE, MAX_ROUNDS = 4, 4  # a thread does so many planes of a batch, as in unpool.cu, so often
MAX_COLLECTED_CELLS = 16  # for each pooled item; with more, clearing them is less work


class Methods(NamedTuple):
    check: Launch
    by_windows: Launch | None  # it checks too
    scatters: bool  # into an array that must be clear
    listing: Launch
    by_sorting: Launch


def _batched_turns(shape: Shape) -> int:
    return AT_ONCE * walks.turns_for(prod(shape) // AT_ONCE, MAX_ROUNDS)


def _each_holds_a_cell(w: Windows) -> bool:
    return w.before < w.span and (w.size - 1) * w.stride // w.parts - w.before < w.length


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
    scatters = plan.operation != "take"
    batch = max((n for a, n in enumerate(full.shape) if a not in plan.windows), default=1)
    is_dense = prod(full.shape) <= MAX_COLLECTED_CELLS * items
    if batch >= AT_ONCE and not scatters:
        walk, windows = walk_over(pooled.shape, pooled.order, turns=_batched_turns(pooled.shape))
        by_windows = Launch("take", types, walk, windows)
    elif batch >= AT_ONCE and is_dense and all(map(_each_holds_a_cell, plan.windows.values())):
        halved = list(plan.windows)[-2:]
        squares = tuple(-(-n // 2) if a in halved else n for a, n in enumerate(full.shape))
        turns = _batched_turns(squares)
        walk, windows = walk_over(squares, full.order, over_full=True, turns=turns)
        adds = str(plan.operation == "add").lower()
        by_windows, scatters = Launch("collect", (types[0], adds, types[1]), walk, windows), False

    row_major = sorted(pooled.order, key=lambda axis: (axis in plan.windows, axis))
    walk, windows = walk_over(pooled.shape, row_major)
    plane = walks.struct(walks.divisor(prod(w.size for w in plan.windows.values()), walk.bits))
    listing = Launch("list_items", types[1:], walk, plane, windows)
    flat = walks.walk([Dim.whole(items, (1,))])
    by_sorting = Launch("unpool_sorted", types[:1], flat, operation)
    return Methods(
        check, by_windows if rivals <= MAX_RIVALS else None, scatters, listing, by_sorting
    )


def run_unpool(plan: UnpoolPlan, source: Any, given: Any, out: Any) -> Any:
    require_device(given, "indices", source)
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source, given)
        pooled, full = (result, source) if plan.operation == "take" else (source, result)
        arrays = pooled, indices, full = pooled, as_indices(given), full
        methods = _prepare(plan, *map(strided, arrays))
        # A bad index must leave `out` as it is.
        checks_first = result is out or not methods.by_windows
        strays = checks_first and any(methods.check.findings(*arrays))
        if methods.by_windows and not strays:
            if methods.scatters:
                clear(full)
            strays = any(methods.by_windows.findings(*arrays))
        if strays and plan.strict:
            raise plan.index_error(to_host(given))
        if strays or not methods.by_windows:
            lists = [cupy.empty(pooled.size, np.int64) for _ in range(3)]  # keys, and offsets
            if any(methods.listing.findings(indices, *lists)):
                raise plan.index_error(to_host(given))
            if full is result:
                clear(full)
            methods.by_sorting(pooled, full, cupy.argsort(lists[0]), *lists)  # a stable sort
        return delivered(result, out)
