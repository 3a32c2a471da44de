"""The ways to pool an array, and which is the quickest for some windows."""

from collections.abc import Iterator
from functools import partial
from math import ceil, log2, prod
from typing import NamedTuple

from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout, joined
from pyx_ops._plans.pool import MAX_POOLED_AXES, PoolPlan, Windows

TASK_ITEMS = 1 << 14, 1 << 17  # the least and the most
GATHERED_ITEMS = 1 << 12  # in a task
MAX_LANES = 8
LINE_COLUMNS = 1 << 11  # of a piece, unless its windows need more
MAX_COLUMNS = 1 << 16
CACHED_TAPS, MAX_TABLED_TAPS = 1 << 15, 1 << 18  # between these, the data must outweigh a table
MIN_TABLED_PLANES = 4
LARGE_PLANE_VECTORS = 1 << 12
MAX_DIMS = 8  # as in pool_windows.pxd


class Dim(NamedTuple):
    windows: Windows
    step: int  # in the source, in items
    index_step: int  # 0 if it is not pooled
    taps: int  # the most real elements in a window

    @classmethod
    def of(cls, windows: Windows, step: int, index_step: int) -> "Dim":
        taps = min(windows.kernel, (windows.length - 1) // windows.dilation + 1)
        return cls(windows, step, index_step, taps)

    @classmethod
    def plain(cls, length: int, step: int) -> "Dim":
        return cls(Windows(length, length, 1, 1, 0, 1), step, 0, 1)

    def made_global(self, length: int) -> "Dim":
        return Dim.of(Windows.adaptive(length, 1), self.step, self.index_step)

    @property
    def mean_taps(self) -> float:
        """Roughly, if the far end has as much padding as the near one."""
        _, size, _, stride, before, dilation, _ = self.windows
        padded = before / dilation * (before / stride + 1) / size
        return max(min(self.windows.kernel - padded, self.taps), 1, self.taps / 2)

    @property
    def whole_windows(self) -> tuple[int, int]:
        """The first and the last of the evenly spaced windows that meet no padding."""
        length, size, _, stride, before, _, parts = self.windows
        last = min((length + before - self.windows.span) // stride, size - 1)
        return (-(-before // stride), last) if parts == 1 else (0, -1)

    @property
    def fewest_taps(self) -> int:
        """Without dilation, the fewest."""
        length, size, kernel, stride, before, _, parts = self.windows
        last = length + before - (size - 1) * stride
        return -(-stride // parts) if parts > 1 else min(kernel - before, last, kernel, length)


def _load_cost(spread: float, lanes: int) -> float:
    """Of a vector whose items are not adjacent, but lie within `spread`."""
    return 1.5 if spread <= 2 * lanes else 3 if spread <= 4 * lanes else 0.8 * lanes


def _rows_per_task(rows: int, row_items: int) -> int:
    least, most = TASK_ITEMS
    return max(min(max(rows * row_items // 32, least), most) // row_items, 1)


class Blocks(NamedTuple):
    """Each vector of outputs visits all of its taps."""

    dims: list[Dim]  # in memory order
    pooled: list[int]  # three of them, in logical order
    channels: int  # inside the last

    @property
    def least_task(self) -> int:
        """The items that a task must read."""
        return prod(dim.taps for dim in self.dims) * self.channels

    def cost(self, lanes: int, indexed: bool) -> float:
        """Each method estimates its cycles for an output."""
        *outer, row = self.dims
        windows, deep = row.windows, self.channels > lanes  # then it skips all padding
        taps = prod(dim.mean_taps for dim in outer) * (row.mean_taps if deep else row.taps)
        filled = min(max(min(lanes // self.channels, windows.size), 1) * self.channels, lanes)
        if filled == 1 or (windows.parts > 1 and self.channels < lanes):
            return 5 * taps + 60 + 60 / windows.size
        adjacent = windows.stride == 1 or self.channels >= lanes
        spread = (filled - self.channels) * windows.stride + self.channels  # of a vector's items
        load = 1 if adjacent else _load_cost(spread, lanes)
        inside = max(windows.size - 2 * (lanes // self.channels + windows.before), 0) / windows.size
        masking = 3 * (1 - inside) if windows.before and not deep else 0
        tap = load + 0.7 * indexed + masking + 2.5 * (taps > 32) + (taps > 100)
        per_pixel = 80 + 3 * taps if windows.parts > 1 else 60 / windows.size
        return (taps * tap + 3 + 4 * indexed) / filled + per_pixel / self.channels


class Lines(NamedTuple):
    """The outer dims are reduced to a line, and then the line along its length."""

    dims: list[Dim]  # outside the line
    along: Dim
    channels: int
    fold: int = 1  # the line takes in so many neighbours on the last of `dims`

    @property
    def tapped(self) -> list[int]:
        """The three dims that have the windows. The innermost with many taps is last."""
        last = len(self.dims) - 1
        ranked = sorted(
            range(last + 1), key=lambda n: self.dims[n].taps > 1 or (self.fold > 1 and n == last)
        )
        return ranked[-MAX_POOLED_AXES:]

    @property
    def reach(self) -> int:
        windows = self.along.windows
        return self.along.fewest_taps if windows.parts > 1 else windows.kernel

    @property
    def piece_pixels(self) -> int:
        _, size, _, stride, _, _, parts = windows = self.along.windows
        pixels = max(LINE_COLUMNS // self.channels, 4 * windows.span)
        most = max(min((pixels - windows.span) * parts // stride, pixels), 1)
        return -(-size // -(-size // most))

    @property
    def columns(self) -> int:
        windows = self.along.windows
        first_to_last = -(-(self.piece_pixels - 1) * windows.stride // windows.parts)
        return (first_to_last + windows.span) * self.channels

    @property
    def rows(self) -> int:
        return prod(dim.windows.size for dim in self.dims)

    @property
    def taps(self) -> int:
        *outer, inner = (dim.taps for dim in self.dims)
        return prod(outer) * -(-inner // self.fold)

    @property
    def least_task(self) -> int:
        return self.taps * self.columns

    @property
    def rows_per_task(self) -> int:
        return _rows_per_task(self.rows, self.least_task)

    def cost(self, lanes: int, indexed: bool) -> float:
        windows, swept = self.along.windows, self.dims[self.tapped[-1]].taps
        taps, columns, rows = self.taps, self.columns, self.rows
        sweeps = taps / min(ceil(swept / self.fold), 8)
        passes = ceil(log2(self.reach))
        vector = (taps + 5 * sweeps + 5 * passes) * (1.4 if indexed else 0.5)
        vector += 0 if indexed else 0.5 * taps
        line = vector * ceil(columns / lanes) + 15 * sweeps + 50
        adjacent = (windows.stride == 1 and windows.size > lanes) or self.channels >= lanes
        emit = (0.4 if adjacent else 1.5) * (1 + indexed) * (2.5 if windows.parts > 1 else 1)
        laying_out = 6 / min(rows, _rows_per_task(rows, taps * columns))
        return line / (self.piece_pixels * self.channels) + emit + laying_out


class Planes(NamedTuple):
    """Each lane takes a plane of its own: one position on the outermost dim, which is plain."""

    dims: list[Dim]  # of a plane
    pooled: list[int]
    planes: int
    step: int

    @property
    def outputs(self) -> int:
        return prod(dim.windows.size for dim in self.dims)

    @property
    def taps(self) -> int:
        return prod(dim.taps for dim in self.dims)

    @property
    def extent(self) -> int:
        """The items from a plane's first to its last."""
        return 1 + sum((dim.windows.length - 1) * dim.step for dim in self.dims)

    @property
    def least_task(self) -> int:
        return self.taps * MAX_LANES

    @property
    def task(self) -> tuple[int, int]:
        """Its planes, and its outputs in each."""
        vectors = max(GATHERED_ITEMS // self.least_task, 1)
        return MAX_LANES * max(vectors // self.outputs, 1), min(vectors, self.outputs)

    def slowdown(self, lanes: int) -> float:
        """Several planes are read at once, which costs more for large ones and for wide items."""
        large = self.extent > LARGE_PLANE_VECTORS * lanes
        return (1.5 if large else 1) * (1.25 if lanes < MAX_LANES else 1)

    def cost(self, lanes: int, indexed: bool) -> float:
        taps, planes = self.taps, min(self.task[0], self.planes)
        runs = taps / self.dims[self.pooled[-1]].taps
        vector = (1.5 + 0.6 * lanes) * taps + 4 * runs + 15 + lanes * (1 + indexed)
        return self.slowdown(lanes) * (vector * ceil(planes / lanes) + 30) / planes


class Tables(Planes):
    """The same planes, with vectors along each one's outputs and a table of all their taps."""

    def cost(self, lanes: int, indexed: bool) -> float:
        # A vector's items spread over the dims whose ends it crosses, and some cross more.
        load, inside, spread, share = 0.0, 1, 0.0, 1.0
        for windows, step, *_ in reversed(self.dims):
            if windows.size > 1:
                step_over = windows.stride / windows.parts * step
                spread = max(spread, step_over * min(max(lanes / inside, 1), windows.size))
                inside *= windows.size
                crossing = min(lanes / inside, share)
                load += (share - crossing) * _load_cost(spread, lanes)
                share = crossing
        load += share * _load_cost(spread, lanes)
        idle = ceil(self.outputs / lanes) * lanes / self.outputs * (1 + 2 / self.planes)
        streamed = self.outputs * self.taps > CACHED_TAPS
        vector = self.taps * (load + 0.5 * indexed + 0.5 * streamed) + 5 + 3 * indexed
        return self.slowdown(lanes) * (0.75 * vector * idle / lanes + 15 / self.outputs)


Method = Blocks | Lines | Planes


def _pooled_axes(plan: PoolPlan) -> list[int]:
    """Leave out those whose windows are single cells, as in (3, 3, 1), if no index counts them."""
    needed = [
        axis
        for axis, w in plan.windows.items()
        if w != Windows.adaptive(w.length, w.length)
        or (w.length > 1 and plan.index_dtype is not None)
    ]
    return needed or list(plan.windows)


def _blocks(plan: PoolPlan, source: Layout) -> Blocks | None:
    """`source` may have gaps, but not within a row."""
    size = source.dtype.itemsize
    if any(
        n > 1 and (s <= 0 or s % size) for n, s in zip(source.shape, source.strides, strict=True)
    ):
        return None
    pooled = _pooled_axes(plan)
    walk = joined(
        layout.Dim.whole(source.shape[a], (source.strides[a] // size,), a if a in pooled else -1)
        for a in source.order
    )
    channels = walk.pop().size if walk[-1].role < 0 and walk[-1].steps == (1,) else 1
    last = walk[-1]
    if last.role < 0 or (last.size > 1 and last.steps != (channels,)) or len(walk) > MAX_DIMS:
        return None
    dims: list[Dim] = []
    for length, (step,), _, _, axis in [*walk[:-1], last._replace(steps=(channels,))]:
        if axis < 0:
            dims.append(Dim.plain(length, step))
            continue
        dim = Dim.of(plan.windows[axis], step, plan.index_step(axis))
        if dims and dims[-1][1:3] == (length * step, length * dim.index_step):
            outer = dims[-1].windows
            if outer.is_global and dim.windows.is_global:
                dim = dim.made_global(outer.length * length)
                dims.pop()
        dims.append(dim)
    missing = MAX_POOLED_AXES - sum(dim.index_step > 0 for dim in dims)
    # An axis of length 1 ties with the one before it, and has no order to keep.
    pooled_dims = sorted(range(len(dims)), key=lambda n: -dims[n].index_step)
    order = [*range(missing), *(missing + n for n in pooled_dims)][:MAX_POOLED_AXES]
    return Blocks([Dim.plain(1, 0)] * missing + dims, order, channels)


def _lines(given: Blocks) -> Iterator[Lines]:
    dims, _, channels = given
    last, padding = dims[-1], [Dim.plain(1, 0)] * (len(dims) == MAX_POOLED_AXES)
    yield Lines(dims, Dim.plain(channels, 1), 1)
    whole = Lines([*padding, *dims[:-1]], last, channels)
    if last.windows.span <= 2 * last.windows.length + 2 and whole.columns <= MAX_COLUMNS:
        yield whole
    for columns in 4, 8, 16, 64, 256:
        fold = min(columns // channels, last.fewest_taps)
        if fold > 1 and last.windows.dilation == 1:
            yield Lines(dims, last.made_global(fold), channels, fold)


def _planes(given: Blocks) -> Iterator[Planes]:
    dims, pooled, channels = given
    first = next(n for n, dim in enumerate(dims) if n not in pooled or dim.index_step)
    (count, *_), step, *_ = dims[first]
    if first not in pooled and step * MAX_LANES < 2**31:
        inner = [*dims[:first], *dims[first + 1 :], *[Dim.plain(channels, 1)] * (channels > 1)]
        planes = Planes(inner, [n - (n > first) for n in pooled], count, step)
        yield planes
        tables = Tables(*planes)
        most = min(max(count * tables.extent // 8, CACHED_TAPS), MAX_TABLED_TAPS)
        fits = tables.outputs * tables.taps <= most and tables.extent < 2**31
        if fits and channels < MAX_LANES <= tables.outputs and count >= MIN_TABLED_PLANES:
            yield tables


def cycles(plan: PoolPlan, method: Method) -> float:
    lanes = 32 // max(plan.dtype.itemsize, 4)
    return prod(plan.shape) * method.cost(lanes, plan.index_dtype is not None)


def methods(plan: PoolPlan, source: Layout) -> list[Method]:
    """Those that can do a pooling in place, from the quickest. A dense source has at least one."""
    if (first := _blocks(plan, source)) is None:
        return []
    found: list[Method] = [first]
    if prod(plan.lengths) < 2**31:
        found += _lines(first)
        found += _planes(first) if source.dtype.isnative else ()
    return sorted(found, key=partial(cycles, plan))
