"""Nearest-neighbour resizing on the CPU."""

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.segments import SEGMENT_TAPS, in_segments
from pyx_ops._plans import layout
from pyx_ops._plans.layout import Dim, joined
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._types import Array, Shape

MAX_PIXEL_BYTES = 1024  # adjacent channels up to this size move as one item


@cached
def prepare(plan: ResizePlan, strides: Shape, order: Shape) -> "_kernels.nearest.Nearest":
    size = plan.dtype.itemsize
    dims = joined(
        Dim.whole(plan.shape[a], (strides[a],), a if a in plan.passes else -1) for a in order
    )
    inner = dims[-1]
    if (
        len(dims) > 1
        and inner.role < 0
        and inner.steps == (size,)
        and inner.size * size <= MAX_PIXEL_BYTES
    ):
        size *= dims.pop().size
    described = [
        (count, step, plan.table(axis, 0, count).taps * step if axis >= 0 else None)
        for count, (step,), _, _, axis in dims
    ]
    return _kernels.nearest.Nearest(described, size)


def is_long(plan: ResizePlan) -> bool:
    return any(plan.shape[axis] > SEGMENT_TAPS for axis in plan.passes)


def run_nearest(plan: ResizePlan, source: Array, out: Array | None) -> Array:
    wanted = layout.like(source.shape, source.strides, source.itemsize, plan.shape, plan.dtype)
    result = target(wanted, out, source)
    if result.size and is_long(plan):
        in_segments(run_nearest, plan, source, result)
        return delivered(result, out)
    if result.size:
        prepare(plan, source.strides, wanted.order).run(source, result)
    return delivered(result, out, moved_from=source)
