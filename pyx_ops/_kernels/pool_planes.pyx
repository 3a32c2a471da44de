"""Max pooling of many planes whose rows are too short to fill a vector.

Each lane takes a plane of its own, so all share one window, of any geometry.
"""

cimport numpy as cnp
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

from pyx_ops._kernels.convert cimport FLOAT64, Format, format_of
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    Lanes,
    Marks,
    gather,
    half,
    item,
    lane_count,
    lowest,
    splat,
    store,
    write_item,
)
from pyx_ops._kernels.maxima cimport merge_later_or_nan
from pyx_ops._kernels.parallel cimport ceil_div, run_tasks
from pyx_ops._kernels.pool_windows cimport (
    MAX_POOL_DIMS,
    Arrays,
    Corner,
    Dim,
    Span,
    Window,
    arrays_of,
    corner_of,
    dim_of,
    enter_row,
    next_row,
    window_of,
)

cnp.import_array()

cdef struct Job

ctypedef void (*WindowFunction)(
    const Job*, const Window*, const char* source, Py_ssize_t index, Py_ssize_t position,
    Py_ssize_t planes
) noexcept nogil

cdef struct Job:
    Dim dims[MAX_POOL_DIMS + 1]  # of one plane, in memory order
    int ndim
    int pooled[3]
    Py_ssize_t planes, plane_step, planes_per_task
    Py_ssize_t outputs, outputs_per_task, pieces  # of one plane
    Format format
    WindowFunction pool_window
    Arrays arrays


cdef inline void pool_lanes(
    const Job* job, const Window* window, const item* source, Py_ssize_t index, Py_ssize_t position,
    Py_ssize_t filled
) noexcept nogil:
    cdef int32_t[MAX_LANES] offsets
    cdef item[MAX_LANES] values
    cdef int32_t[MAX_LANES] indices
    cdef Lanes[item] best = splat(lowest(source))
    cdef Marks[item] mark, step, winner
    cdef const item* run
    cdef Py_ssize_t a, b, c, outputs = job.outputs
    cdef Arrays arrays = job.arrays
    cdef int lane
    for lane in range(lane_count(source)):
        offsets[lane] = min(lane, filled - 1) * job.plane_step
    winner.fill(0)
    step.fill(window.index_steps[2])
    for a in range(window.counts[0]):
        for b in range(window.counts[1]):
            run = source + a * window.steps[0] + b * window.steps[1]
            mark.fill(a * window.index_steps[0] + b * window.index_steps[1])
            for c in range(window.counts[2]):
                merge_later_or_nan[item](
                    best, winner, gather(run + c * window.steps[2], &offsets[0], False), mark
                )
                mark = mark + step
    store(&values[0], best)
    winner.store(&indices[0], index)
    for lane in range(filled):
        write_item(<item*>arrays.values + position + lane * outputs, values[lane])
    for lane in range(filled if arrays.index_size == 4 else 0):
        write_item(<int32_t*>arrays.indices + position + lane * outputs, indices[lane])
    for lane in range(filled if arrays.index_size == 8 else 0):
        write_item(<int64_t*>arrays.indices + position + lane * outputs, <int64_t>indices[lane])


cdef void pool_window(
    const Job* job, const Window* window, const item* source, Py_ssize_t index, Py_ssize_t position,
    Py_ssize_t planes
) noexcept nogil:
    cdef Py_ssize_t done = 0, lanes = lane_count(source)
    if planes < lanes:
        pool_lanes(job, window, source, index, position, planes)
        return
    while True:
        pool_lanes(
            job, window, source + done * job.plane_step, index, position + done * job.outputs, lanes
        )
        if done + lanes == planes:
            return
        done = min(done + lanes, planes - lanes)


cdef WindowFunction[FLOAT64 + 1] WINDOW_FUNCTIONS = [  # by Kind
    <WindowFunction>pool_window[int8_t],
    <WindowFunction>pool_window[uint8_t],
    <WindowFunction>pool_window[int16_t],
    <WindowFunction>pool_window[uint16_t],
    <WindowFunction>pool_window[int32_t],
    <WindowFunction>pool_window[uint32_t],
    <WindowFunction>pool_window[int64_t],
    <WindowFunction>pool_window[uint64_t],
    <WindowFunction>pool_window[half],
    <WindowFunction>pool_window[float],
    <WindowFunction>pool_window[double],
]


cdef Py_ssize_t planes_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef Py_ssize_t plane = number // job.pieces * job.planes_per_task
    cdef Py_ssize_t planes = min(job.planes_per_task, job.planes - plane)
    cdef Py_ssize_t output, first = number % job.pieces * job.outputs_per_task
    cdef Py_ssize_t place[MAX_POOL_DIMS + 1]
    cdef Span spans[MAX_POOL_DIMS + 1]
    cdef Window window
    cdef bint reshaped = True
    cdef Corner corner
    enter_row(job.dims, job.ndim, first, place, spans)
    for output in range(first, min(first + job.outputs_per_task, job.outputs)):
        if reshaped:
            window = window_of(job.dims, job.pooled, spans)
        corner = corner_of(job.dims, job.ndim, spans)
        corner.offset += plane * job.plane_step
        job.pool_window(
            job, &window, job.arrays.source + corner.offset * job.format.size, corner.index,
            plane * job.outputs + output, planes
        )
        reshaped = next_row(job.dims, job.ndim, place, spans)
    return 0


cdef class PoolPlanes:
    """A pooling prepared for one layout and native type, whose indices and lanes fit int32."""

    cdef Job job

    def __init__(self, planes, cnp.dtype dtype):
        cdef Job* job = &self.job
        job.ndim, job.pooled, job.outputs = len(planes.dims), planes.pooled, planes.outputs
        for number, numbers in enumerate(planes.dims):
            job.dims[number] = dim_of(numbers)
        job.planes, job.plane_step = planes.planes, planes.step
        job.planes_per_task, job.outputs_per_task = planes.task
        job.pieces = ceil_div(job.outputs, job.outputs_per_task)
        job.format = format_of(dtype)
        job.pool_window = WINDOW_FUNCTIONS[<int>job.format.kind]

    def run(self, cnp.ndarray source, cnp.ndarray values, cnp.ndarray indices=None):
        cdef Job job = self.job
        job.arrays = arrays_of(source, values, indices)
        run_tasks(planes_task, &job, ceil_div(job.planes, job.planes_per_task) * job.pieces, 0)
