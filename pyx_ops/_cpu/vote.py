"""resize_argmax and resize_labels on the CPU."""

from math import prod

import numpy as np

from pyx_ops import _kernels
from pyx_ops._cache import cached
from pyx_ops._cpu.arrays import delivered, target
from pyx_ops._cpu.segments import SEGMENT_TAPS, in_segments
from pyx_ops._plans.layout import axis_order
from pyx_ops._plans.vote import TIE, Pairs, VotePlan
from pyx_ops._types import Array, DType, Shape

ROW_BYTES = 1 << 16  # of one staged row
BAND_SLOTS = 16  # staged rows of one plane
TASK_OUTPUTS = 1 << 11, 1 << 17  # the least and the most


def _piece(pairs: Pairs, most_samples: int) -> tuple[int, int]:
    """Return the outputs of a row to take at a time, and the most samples that they read."""
    piece = min(len(pairs.first), _kernels.vote.Vote.MAX_PIECE)
    while True:
        starts = np.arange(0, len(pairs.first), piece)
        spans = np.maximum.reduceat(pairs.second, starts) - np.minimum.reduceat(pairs.first, starts)
        if spans.max() < most_samples:
            return piece, int(spans.max()) + 1
        piece = (piece + 1) // 2


@cached
def prepare(plan: VotePlan, strides: Shape, dtype: DType, steps: Shape) -> "_kernels.vote.Vote":
    source_steps = plan.spatial(strides)
    order = list(axis_order(plan.shape, steps, plan.dtype.itemsize))
    resized = [axis for axis in order if axis in plan.axes]
    if plan.classes:  # the order of the blends fixes their rounding, so layout has no say
        resized.sort()
    order = [axis for axis in order if axis not in plan.axes] + resized
    pairs = {axis: plan.pairs(axis) for axis in resized}
    if not resized:
        samples = np.arange(plan.shape[order[-1]])
        pairs[order[-1]] = Pairs(samples, samples, np.zeros(len(samples)), samples)
    slots = dict.fromkeys(resized[:-2], 2) | dict.fromkeys(resized[-2:-1], BAND_SLOTS)
    dims = [
        (plan.shape[a], source_steps[a], steps[a], slots.get(a, 1), pairs.get(a)) for a in order
    ]
    if len(dims) == 1:
        dims.insert(0, (1, 0, 0, 1, None))

    sample_bytes = 8 + plan.classes * plan.work_dtype.itemsize
    most_samples = min(max(ROW_BYTES // sample_bytes, 2), _kernels.vote.Vote.MAX_PIECE)
    piece, window = _piece(pairs[order[-1]], most_samples)
    work = max(piece, window * plan.classes // 8)
    task = int(np.clip(prod(plan.shape) // piece * work // 8, *TASK_OUTPUTS))
    band = max(task // work, 1)
    if len(resized) > 2:  # a band's rows must stay staged from one plane to the next
        slope, _, unit = plan.axes[resized[-2]].grid
        band = min(max((BAND_SLOTS - 2) * unit // max(abs(slope), 1), 1), band)
    band = min(band, dims[-2][0])
    planes = prod(dim[0] for dim in dims[:-2])
    sweeps = -(-planes * band * work // task)
    cut = piece, window, band, max(-(-planes // sweeps), min(planes, BAND_SLOTS))
    class_step = 0 if plan.class_axis is None else strides[plan.class_axis]
    return _kernels.vote.Vote(dims, cut, plan.classes, class_step, dtype, plan.work_dtype, TIE)


def is_long(plan: VotePlan) -> bool:
    return max(plan.shape) > SEGMENT_TAPS


def run_vote(plan: VotePlan, source: Array, out: Array | None) -> Array:
    wanted = plan.layout(source.shape, source.strides, source.itemsize)
    result = target(wanted, out, source, any_strides=True)
    if result.size and is_long(plan):
        in_segments(run_vote, plan, source, result, plan.class_axis)
    elif result.size:
        prepare(plan, source.strides, source.dtype, result.strides).run(source, result)
    return delivered(result, out)
