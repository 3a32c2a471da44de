# Where one pass over a tile finds its runs, and what it prefetches.

from pyx_ops._kernels.lanes cimport real
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.resize_job cimport Dim, Gather, Pass
from pyx_ops._kernels.resize_rows cimport GATHER_ROWS, Table
from pyx_ops._kernels.streams cimport FAR_BYTES, NEAR_BYTES


cdef inline Py_ssize_t source_offset(const Pass* step, int dim, Py_ssize_t i) noexcept nogil:
    return (step.picks[dim][i] if step.picks[dim] != NULL else i) * step.source_steps[dim]


cdef inline Py_ssize_t tap_offset(const Pass* step, int dim, Py_ssize_t tap) noexcept nogil:
    return source_offset(step, dim, step.job.dims[dim].table.index[tap] - step.tiles[dim].low)


cdef inline void list_runs(
    const Pass* step, const char* source, Py_ssize_t first, int taps, const real** runs
) noexcept nogil:
    cdef int tap
    for tap in range(taps):
        runs[tap] = <const real*>(source + tap_offset(step, step.axis, first + tap))


cdef inline int list_pair(
    const Pass* step, const char* source, const real** runs, real* weights
) noexcept nogil:
    """List the runs and weights of a paired pass for `blend_taps`, and return its groups."""
    cdef const Table* table = &step.job.dims[step.axis].table
    cdef const Table* following = &step.job.dims[step.next_axis].table
    cdef Py_ssize_t first = table.starts[step.place], last = table.starts[step.place + 1] - 1
    cdef Py_ssize_t near = following.starts[step.next_place]
    cdef Py_ssize_t far = following.starts[step.next_place + 1] - 1
    cdef Py_ssize_t taps = last + 1 - first, low = tap_offset(step, step.axis, first)
    cdef Py_ssize_t high = tap_offset(step, step.axis, last)
    cdef const char* row = source + tap_offset(step, step.next_axis, near)
    runs[0], runs[1] = <const real*>(row + low), <const real*>(row + high)
    row = source + tap_offset(step, step.next_axis, far)
    runs[taps], runs[taps + 1] = <const real*>(row + low), <const real*>(row + high)
    weights[0], weights[1] = (<const real*>table.weights)[first], (<const real*>table.weights)[last]
    weights[taps] = (<const real*>following.weights)[near]
    weights[taps + 1] = (<const real*>following.weights)[far]
    return far + 1 - near


cdef inline void find_run(
    Pass* step, int inside, int outside, Py_ssize_t inputs, Py_ssize_t outputs
) noexcept nogil:
    """Join the dims from `outside` to `inside` for as long as they are adjacent on both sides."""
    cdef int dim, last = step.job.ndim - 1
    step.depth, step.run = inside, 1
    for dim in range(inside - 1, outside - 1, -1):
        if step.picks[dim] != NULL or step.counts[dim] > 1 and (
            step.source_steps[dim] != step.run * inputs * step.source_steps[last]
            or step.target_steps[dim] != step.run * outputs * step.target_steps[last]
        ):
            return
        step.depth, step.run = dim, step.run * step.counts[dim]


cdef inline void choose_loop(Pass* step, const Gather* gathers, Py_ssize_t tile) noexcept nogil:
    if not gathers.rows:
        step.gather = NULL
        find_run(step, step.job.ndim, max(step.axis, step.next_axis) + 1, 1, 1)
        return
    step.inputs = (step.tiles[step.axis].high - step.tiles[step.axis].low) * gathers.inner
    step.outputs = (step.tiles[step.axis].stop - step.tiles[step.axis].start) * gathers.inner
    find_run(step, step.axis, 0 if gathers[1].rows else step.axis, step.inputs, step.outputs)
    step.gather = gathers + (0 < gathers[1].rows <= step.run)
    step.block_terms = step.gather.block_terms + step.gather.tile_blocks[tile]


cdef inline bint writes_long_stretch(const Pass* step) noexcept nogil:
    cdef Py_ssize_t row_bytes = step.run * step.outputs * step.job.result_format.size
    cdef int dim = step.depth - 1
    return step.target_steps[dim] == row_bytes and step.counts[dim] * row_bytes >= FAR_BYTES


cdef inline void aim_prefetch(Pass* step, bint writes_result) noexcept nogil:
    """A tile's runs are too short and far apart for the hardware to see them coming."""
    cdef int dim = step.depth - 1
    cdef Py_ssize_t run_bytes = step.run * step.job.source_format.size
    step.ahead.target = step.target_steps[dim] if writes_result and dim >= 0 else 0
    if step.gather != NULL and step.ahead.target:
        step.ahead.target = FAR_BYTES if writes_long_stretch(step) else 0
    step.ahead.source = step.lead = step.outer_lead = 0
    if not step.reads_source or not step.job.prefetches:
        return
    if step.gather == NULL:
        step.ahead.source = NEAR_BYTES
        if dim >= 0 and run_bytes <= 2 * NEAR_BYTES:
            step.lead = ceil_div(NEAR_BYTES, run_bytes)
    elif step.run > 1:
        step.ahead.source = NEAR_BYTES
    elif dim > 0 and step.counts[dim] < 4 * GATHER_ROWS:
        step.ahead.source = step.source_steps[dim - 1]
    elif dim >= 0:
        step.ahead.source = 2 * GATHER_ROWS * step.source_steps[dim]


cdef inline Py_ssize_t first_offset(const Pass* step, int dim, Py_ssize_t i) noexcept nogil:
    """Of the first run that position i of the tile reads, or of the last position's."""
    i = min(i, step.counts[dim] - 1)
    if dim != step.axis and dim != step.next_axis:
        return source_offset(step, dim, i)
    cdef const Dim* along = &step.job.dims[dim]
    cdef Py_ssize_t tap = along.table.starts[step.tiles[dim].start + i]
    return tap_offset(step, dim, tap) if tap < along.table.starts[step.tiles[dim].stop] else 0


cdef inline Py_ssize_t source_lead(const Pass* step, int dim, Py_ssize_t i) noexcept nogil:
    """The bytes from the source of position i to that of one a little later in the walk."""
    cdef Py_ssize_t later = i + step.lead, own = first_offset(step, dim, i)
    if later < step.counts[dim]:
        return first_offset(step, dim, later) - own
    return step.outer_lead + first_offset(step, dim, later - step.counts[dim]) - own
