"""Resize and its gradient on the GPU."""

from collections.abc import Iterator
from math import prod
from typing import Any

import cupy
import numpy as np

from pyx_ops._cache import cached
from pyx_ops._plans import arguments, layout
from pyx_ops._plans.layout import Dim, Layout
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.resize_tables import Table
from pyx_ops._types import Array, DType, Shape

from . import kernels, walks
from .arrays import Strided, delivered, empty, layout_like, target
from .kernels import Launch
from .walks import WARP

JOINT_AXES = 3
MAX_BAND = max(kernels.LINES)
MAX_MARCH = 32
TURNS = 4  # as in resize.cu


class Passes(list[tuple[Launch, Layout]]):
    """Each launch, and the layout of what it writes."""

    @property
    def nbytes(self) -> int:
        return sum(launch.nbytes for launch, _ in self)


def _dims(result: Strided, source: Strided, axes: Shape) -> dict[int, Dim]:
    """The roles count `axes`, along which a kernel finds its own way in the source."""
    return {
        a: Dim.whole(result.shape[a], (result.steps[a], 0), axes.index(a))
        if a in axes
        else Dim.whole(result.shape[a], (result.steps[a], source.steps[a]))
        for a in result.order
    }


def _one_axis(axis: int, table: Table, result: Strided, source: Strided) -> Launch:
    counts, starts, taps, weights = np.diff(table.starts), table.starts[:-1], *table[1:]
    gap = 1
    if abs(result.steps[axis]) < WARP and counts.max() * len(counts) <= 2 * len(taps):
        # Neighbouring threads have different outputs: put their taps side by side.
        gap, places = len(counts), (starts + np.arange(counts.max())[:, None]).ravel()
        starts, taps, weights = np.arange(gap), *(a.take(places, mode="clip") for a in table[1:])
    largest = source.reach, len(taps) + 2 * len(counts)
    walk = walks.walk(_dims(result, source, (axis,)).values(), *largest, turns=TURNS)
    indices = starts, starts + counts * gap, taps * source.steps[axis]
    tables = map(cupy.asarray, [*(a.astype(walk.index_dtype) for a in indices), weights])
    types = (kernels.computed(source.dtype, weights.dtype),)
    return Launch("resize_axis", types, walk, kernels.kind(result.dtype), *tables, walk.scalar(gap))


def _extents(table: Table) -> tuple[Array, Array]:
    """Each output's first input and the one after its last, which are equal if it has none."""
    starts, stops = table.starts[:-1], table.starts[1:]
    taps = np.append(table.taps, 0)
    return taps[starts] * (starts < stops), (taps[stops - 1] + 1) * (starts < stops)


def _banded(table: Table, width: int) -> tuple[Array, Array]:
    """Return the first input of each output's band, and the weights in it."""
    lows, highs = _extents(table)
    reached = np.maximum.accumulate(highs)  # a band that steps back must read its planes again
    fits = (lows == highs) | (reached - width <= lows)
    firsts = np.maximum(np.where(fits, reached, highs) - width, 0)
    weights = np.zeros((len(firsts), width), table.weights.dtype)
    outputs = np.repeat(np.arange(len(firsts)), np.diff(table.starts))
    weights[outputs, table.taps - firsts[outputs]] = table.weights
    return firsts, weights


def _band_width(table: Table) -> int:
    lows, highs = _extents(table)
    return int((highs - lows).max())


def _jointly(tables: dict[int, Table], result: Strided, source: Strided) -> Launch:
    """`tables` are by descending axis."""
    axes = sorted(tables)
    if mirrored := abs(result.steps[axes[0]]) < abs(result.steps[axes[-1]]):
        axes.reverse()
    width = max(2, *map(_band_width, tables.values()))
    firsts, weights = map(
        np.concatenate, zip(*(_banded(tables[a], width) for a in axes), strict=True)
    )
    planes, *across = axes
    dims = _dims(result, source, (across[0] if len(across) > 1 else -1, across[-1]))
    size = dims.pop(planes).size
    threads = size * (prod(dim.size for dim in dims.values()) + WARP)  # at most
    walk = walks.walk(dims.values(), result.reach, source.reach, weights.size, threads)

    lines = kernels.LINES[width]
    lanes = -(-walk.threads // lines)
    lanes += -lanes % WARP if lanes > WARP * WARP else 0  # so that a warp's stores are aligned
    legs = max(-(-size // MAX_MARCH), min(-(-walks.ENOUGH_THREADS // lanes), -(-size // width)))
    first_rows = np.cumsum([0, *(result.shape[a] for a in axes[:-1])]).tolist()
    described = [
        (row, source.shape[a] - 1, source.steps[a]) for row, a in zip(first_rows, axes, strict=True)
    ]
    described[1:1] = [(0, 0, 0)] * (JOINT_AXES - len(axes))
    marching = *walks.divisor(lanes, walk.bits), -(-size // legs), size, result.steps[planes]
    banded = walks.struct([*sum(described, ()), *marching])
    band = f"{width}, {width if len(across) > 1 else 1}, {str(mirrored).lower()}, {lines}"
    types = kernels.computed(source.dtype, weights.dtype), band
    on_device = map(cupy.asarray, (firsts.astype(walk.index_dtype), weights))
    marchers = walk._replace(threads=lanes * legs)
    return Launch("resize", types, marchers, kernels.kind(result.dtype), *on_device, banded)


def _groups(plan: ResizePlan, dtype: DType) -> Iterator[dict[int, Table]]:
    """The tables of each launch. The order of the axes fixes the rounding, so layout has no say."""
    axes = list(plan.passes)
    if all(p.most_taps(plan.transposed) <= MAX_BAND for p in plan.passes.values()):
        axes.sort(reverse=True)
    group: dict[int, Table] = {}
    for axis in axes:
        table = plan.table(axis, 0, plan.shape[axis])
        if group and not (
            len(group) < JOINT_AXES
            and axis < min(group)
            and max(map(_band_width, (table, *group.values()))) <= MAX_BAND
            and kernels.computed(dtype, plan.work_dtype) in kernels.JOINT
        ):
            yield group
            group, dtype = {}, plan.work_dtype
        group[axis] = table
    yield group


@cached
def _prepare(plan: ResizePlan, dtype: DType, strides: Shape, final: Shape, queue: Shape) -> Passes:
    passes, source = Passes(), Strided(plan.source_shape, dtype, strides)
    groups = list(_groups(plan, dtype))
    for group in groups:
        shape = arguments.with_lengths(source.shape, tuple(group), [plan.shape[a] for a in group])
        between = layout.like(
            source.shape, source.strides, source.dtype.itemsize, shape, plan.work_dtype
        )
        result = Strided(shape, *((plan.dtype, final) if group is groups[-1] else between[1:3]))
        if len(group) > 1:
            passes.append((_jointly(group, result, source), between))
        else:
            passes.append((_one_axis(*group.popitem(), result, source), between))
        source = result
    return passes


def run_resize(plan: ResizePlan, source: Any, out: Any) -> Any:
    with source.device:
        result = target(layout_like(source, plan.shape, plan.dtype), out, source)
        if result.size:
            if plan.previous:
                source = run_resize(plan.previous, source, None)
            passes = _prepare(plan, source.dtype, source.strides, result.strides, kernels.queue())
            for launch, between in passes:
                written = result if launch is passes[-1][0] else empty(between)
                launch(written, source)
                source = written
        return delivered(result, out)
