"""Max pooling on the CPU."""

from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu import pool_methods
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.crop import made_dense
from pyx_ops._cpu.segments import in_segments, piece_of
from pyx_ops._kernels.pool_join import join
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._types import Array, DType, Shape

# A task takes whole windows, so they are cut up if that would leave too few or too large tasks.
FEWEST_TASKS = 8
MIN_TASK_BYTES, MAX_TASK_BYTES = 1 << 18, 1 << 21
STAGE_CYCLES, CYCLES_PER_BYTE = 100_000, 0.4  # that a second stage adds, mostly in fresh pages
STAGED_BYTES = 1 << 19  # between two stages
MAX_ROOM = 12  # times that, for windows that stage so many times quicker
MIN_CELLS = 256  # in a piece of a window


class _Cut(NamedTuple):
    plans: list[PoolPlan]  # for the pieces, to try in turn: indices are slower, but break ties
    inner: int  # items of the result inside the axis that is cut


class _Prepared(NamedTuple):
    values: Layout
    indices: Layout | None
    in_place: bool
    kernel: Any  # None if the result is empty, or is made in one of the ways below
    cut: _Cut | None = None
    piece: Shape | None = None  # of the result that is pooled at a time, in two stages

    @property
    def nbytes(self) -> int:
        return getattr(self.kernel, "nbytes", 0)


def _cut(plan: PoolPlan, source: Layout, method: pool_methods.Method) -> _Cut | None:
    """Cut the windows on the outermost axis that has long ones."""
    size = source.dtype.itemsize
    most = min(max(prod(source.shape) * size // FEWEST_TASKS, MIN_TASK_BYTES), MAX_TASK_BYTES)
    wanted = min(method.least_task * size // most, plan.cells // MIN_CELLS)
    for place, axis in enumerate(source.order):
        if (windows := plan.windows.get(axis)) and windows.is_adaptive:
            pieces = min(wanted, windows.length // windows.size // 2)
            if pieces > 1:
                indexed = plan.subdivided({axis: pieces})
                bare = [replace(indexed, index_dtype=None)] * (plan.index_dtype is None)
                inner = prod(plan.shape[a] for a in source.order[place + 1 :])
                return _Cut([*bare, indexed], inner)
    return None


_in_two = cached(PoolPlan.in_two)


def _staged(
    plan: PoolPlan, source: Layout, method: pool_methods.Method
) -> tuple[float, tuple[PoolPlan, PoolPlan] | None]:
    """The fewest cycles, and two stages if those take them: overlapping windows then share work."""
    whole = pool_methods.cycles(plan, method)
    first, *later = plan.windows.values()
    shares = later and first.overlap > 1 and all(w.parts == 1 for w in (first, *later))
    if plan.index_dtype is not None or not shares or whole < STAGE_CYCLES:
        return whole, None
    stages = _in_two(plan, source.shape)
    between = layout.dense(stages[0].shape, plan.dtype, source.order)
    staged = STAGE_CYCLES + prod(between.shape) * plan.dtype.itemsize * CYCLES_PER_BYTE
    for stage, given in zip(stages, (source, between), strict=True):
        ways = pool_methods.methods(stage, given)
        staged += _staged(stage, given, ways[0])[0] if ways else whole
    return (staged, stages) if staged < whole else (whole, None)


def _kernel(method: pool_methods.Method, dtype: DType, indexed: bool) -> Any:
    if isinstance(method, pool_methods.Blocks):
        return _kernels.pool.Pool(*method, dtype)
    if isinstance(method, pool_methods.Lines):
        return _kernels.pool_lines.PoolLines(method, dtype)
    if isinstance(method, pool_methods.Tables):
        return _kernels.pool_tables.PoolTables(method, dtype, indexed)
    return _kernels.pool_planes.PoolPlanes(method, dtype)


@cached
def prepare(plan: PoolPlan, shape: Shape, strides: Shape, dtype: DType) -> _Prepared:
    values = layout.like(shape, strides, dtype.itemsize, plan.shape, plan.dtype)
    indices = (
        None
        if plan.index_dtype is None
        else layout.dense(plan.shape, plan.index_dtype, values.order)
    )
    if 0 in shape:
        return _Prepared(values, indices, True, None)
    source = Layout(shape, dtype, strides, values.order)
    in_place = pool_methods.methods(plan, source)
    source = source if in_place else layout.dense(shape, dtype, values.order)
    method = (in_place or pool_methods.methods(plan, source))[0]
    if cut := _cut(plan, source, method):
        return _Prepared(values, indices, True, None, cut)
    cycles, stages = _staged(plan, source, method)
    if stages:
        between = prod(stages[0].shape) * dtype.itemsize
        shared = {axis: windows.overlap - 1 for axis, windows in plan.windows.items()}
        piece = piece_of(plan.shape, values.order, -(-between // STAGED_BYTES), shared)
        outputs, piece = prod(plan.shape), piece or plan.shape
        room = STAGED_BYTES * min(max(pool_methods.cycles(plan, method) / cycles, 2), MAX_ROOM)
        if between * prod(piece) // outputs <= max(room, outputs * dtype.itemsize // 4):
            return _Prepared(values, indices, True, None, None, piece)
    kernel = _kernel(method, dtype, indices is not None)
    return _Prepared(values, indices, bool(in_place), kernel)


def _join(cut: _Cut, source: Array, values: Array, indices: Array | None) -> None:
    for plan in cut.plans:
        pieces, places = run_pool(plan, source, None, None)
        if join(pieces, places, values, indices, cut.inner):
            return


def _run_stages(plan: PoolPlan, source: Array, out: Array) -> None:
    first, second = _in_two(plan, source.shape)
    run_pool(second, run_pool(first, source, None, None)[0], out, None)


def run_pool(
    plan: PoolPlan, source: Array, out: Array | None, indices_out: Array | None
) -> tuple[Array, Any]:
    """Return the values, and the indices or None."""
    wanted, wanted_indices, in_place, kernel, cut, piece = prepare(
        plan, source.shape, source.strides, source.dtype
    )
    values = target(wanted, out, source)
    indices = (
        None if wanted_indices is None else target(wanted_indices, indices_out, source, values)
    )
    if cut is not None:
        _join(cut, source, values, indices)
    elif piece is not None:
        in_segments(_run_stages, plan, source, values, most=piece)
    elif kernel is not None:
        kernel.run(source if in_place else made_dense(source, wanted.order), values, indices)
    return delivered(values, out), None if indices is None else delivered(indices, indices_out)
