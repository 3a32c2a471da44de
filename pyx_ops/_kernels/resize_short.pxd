# A pass whose runs are short blends one output in many planes, and only then the next output.

from pyx_ops._kernels.lanes cimport Lanes, lane_count, real, splat, store
from pyx_ops._kernels.resize_job cimport Dim, Pass
from pyx_ops._kernels.resize_pass cimport list_runs
from pyx_ops._kernels.resize_rows cimport Table, mix_runs

cdef enum:
    MAX_RUN = 128
    MAX_TAPS = 16
    MIN_PLANES = 4  # that are done together, if there are so many
    GROUP_BYTES = 1 << 14  # of those planes, so that they stay in L1


cdef inline void find_planes(Pass* step, Py_ssize_t lanes) noexcept nogil:
    """Join the dims outside the pass's own, if it is such a pass and they are evenly spaced."""
    cdef int dim, inner = step.axis - 1
    cdef const Dim* along = &step.job.dims[step.axis]
    step.plane_dim = -1
    if (
        step.gather != NULL or step.next_axis >= 0 or step.depth != step.axis + 1
        or step.converts_source or step.converts_target
        or not lanes <= step.run <= MAX_RUN or along.most_taps > MAX_TAPS
        or step.ahead.source and along.outputs < along.inputs  # then prefetching counts for more
    ):
        return
    step.planes = 1
    for dim in range(inner, -1, -1):
        if step.picks[dim] != NULL or step.counts[dim] > 1 and (
            step.source_steps[dim] != step.planes * step.source_steps[inner]
            or step.target_steps[dim] != step.planes * step.target_steps[inner]
        ):
            return
        step.planes *= step.counts[dim]
        step.plane_dim = dim


cdef inline void blend_output(
    const Pass* step, const char* source, char* target, Py_ssize_t first, int taps,
    const real* weights, Py_ssize_t planes
) noexcept nogil:
    cdef const real* runs[MAX_TAPS]
    cdef Lanes[real] spread[MAX_TAPS]
    cdef Lanes[real] mixed
    cdef Py_ssize_t source_step = step.source_steps[step.axis - 1]
    cdef Py_ssize_t target_step = step.target_steps[step.axis - 1]
    cdef Py_ssize_t i, lanes = lane_count(weights), last = step.run - lanes
    cdef int tap
    list_runs(step, source, first, taps, runs)
    for tap in range(taps):
        spread[tap] = splat(<real>weights[first + tap])
    for _ in range(planes):
        i = 0
        while True:
            mixed = mix_runs(runs, spread, taps, i, weights) if taps else splat(<real>0)
            store(<real*>target + i, mixed)
            if i == last:
                break
            i = min(i + lanes, last)
        for tap in range(taps):
            runs[tap] = <const real*>(<const char*>runs[tap] + source_step)
        target += target_step


cdef inline void blend_planes(
    const Pass* step, const char* source, char* target, const real* weights
) noexcept nogil:
    cdef const Table* table = &step.job.dims[step.axis].table
    cdef const Py_ssize_t* starts = table.starts + step.tiles[step.axis].start
    cdef Py_ssize_t source_step = step.source_steps[step.axis - 1]
    cdef Py_ssize_t target_step = step.target_steps[step.axis - 1]
    cdef Py_ssize_t most = GROUP_BYTES // (max(source_step, 0) + target_step)
    cdef Py_ssize_t j, taps, planes, left = step.planes
    cdef char* output
    while left:
        planes = min(max(most, <Py_ssize_t>MIN_PLANES), left)
        for j in range(step.counts[step.axis]):
            taps, output = starts[j + 1] - starts[j], target + j * step.target_steps[step.axis]
            if taps == 0:
                blend_output(step, source, output, starts[j], 0, weights, planes)
            elif taps == 1:
                blend_output(step, source, output, starts[j], 1, weights, planes)
            elif taps == 2:
                blend_output(step, source, output, starts[j], 2, weights, planes)
            elif taps == 3:
                blend_output(step, source, output, starts[j], 3, weights, planes)
            elif taps == 4:
                blend_output(step, source, output, starts[j], 4, weights, planes)
            else:
                blend_output(step, source, output, starts[j], taps, weights, planes)
        source, target = source + planes * source_step, target + planes * target_step
        left -= planes
