"""Max pooling of many small planes, from a table of where each vector of outputs finds each tap.

A vector runs on from one row of the result into the next, so short rows fill it. A window with
fewer real elements than the most repeats some, which changes nothing.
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

import numpy as np

from pyx_ops._kernels.convert cimport FLOAT64, Format, format_of
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    SHUFFLES,
    VECTOR_BYTES,
    Lanes,
    Marks,
    gather,
    half,
    item,
    lane_count,
    lowest,
    pick_of_four,
    pick_of_two,
    prefetch,
    set_lane,
    splat,
    store,
)
from pyx_ops._kernels.maxima cimport merge_later, merge_later_or_nan
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div, run_tasks, task_bytes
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
    distance,
    enter_row,
    next_row,
    window_of,
)

cnp.import_array()

cdef enum:
    PLANES = 4  # that share each load from the table

cdef struct Tap:  # of a vector of outputs
    int32_t selector[MAX_LANES]
    int32_t base
    int32_t vectors  # 2 or 4 from `base` hold its items; if 0, `selector` has their offsets

cdef struct Job

ctypedef void (*Planes)(const Job*, const char* source, Py_ssize_t, Py_ssize_t) noexcept nogil

cdef struct Job:
    Tap* table
    int32_t* marks  # the indices of each Tap's items, or NULL
    Py_ssize_t taps, outputs, extent  # of a window, and of a plane's result and source
    Py_ssize_t planes, plane_step, planes_per_task
    Format format
    Planes pool_planes
    Arrays arrays


cdef inline Lanes[item] load_tap(const item* plane, const Tap* tap, int vectors) noexcept nogil:
    if vectors == 2:
        return pick_of_two(plane + tap.base, &tap.selector[0])
    if vectors == 4:
        return pick_of_four(plane + tap.base, &tap.selector[0])
    return gather(plane, &tap.selector[0], False)


cdef inline void take_tap(
    const item** planes, const Tap* tap, int vectors, Marks[item] mark, Lanes[item]* best,
    Marks[item]* winners, Lanes[item]& probe
) noexcept nogil:
    cdef Lanes[item] values[PLANES]
    cdef int plane
    for plane in range(PLANES):
        values[plane] = load_tap(planes[plane], tap, vectors)
        merge_later[item](best[plane], winners[plane], values[plane], mark)
    if item is half or item is float or item is double:
        probe = probe + ((values[0] + values[1]) + (values[2] + values[3]))  # NaN if any is


cdef void pool_carefully(
    const Job* job, const item* plane, Py_ssize_t first, Lanes[item]& best, Marks[item]& winner
) noexcept nogil:
    cdef Marks[item] mark
    cdef const Tap* tap
    cdef Py_ssize_t number
    mark.fill(0)
    for number in range(first, first + job.taps):
        tap = job.table + number
        if job.marks != NULL:
            mark.load(job.marks + number * MAX_LANES)
        if number == first:
            best, winner = load_tap(plane, tap, tap.vectors), mark
        merge_later_or_nan[item](best, winner, load_tap(plane, tap, tap.vectors), mark)


cdef inline void pool_vector(
    const Job* job, const item** planes, const Py_ssize_t* positions, Py_ssize_t first,
    Py_ssize_t start, bint indexed
) noexcept nogil:
    cdef Lanes[item] best[PLANES]
    cdef Marks[item] winners[PLANES]
    cdef Lanes[item] redone, probe = splat(lowest(planes[0]))
    cdef Marks[item] mark, place
    cdef const Tap* tap
    cdef Py_ssize_t number, plane, position
    mark.fill(0)
    if indexed:
        mark.load(job.marks + first * MAX_LANES)
    for plane in range(PLANES):
        best[plane], winners[plane] = probe, mark
    for number in range(first, first + job.taps):
        tap = job.table + number
        if indexed:
            mark.load(job.marks + number * MAX_LANES)
        if SHUFFLES and tap.vectors == 2:
            take_tap[item](planes, tap, 2, mark, best, winners, probe)
        elif SHUFFLES and tap.vectors == 4:
            take_tap[item](planes, tap, 4, mark, best, winners, probe)
        else:
            take_tap[item](planes, tap, 0, mark, best, winners, probe)
    for plane in range(PLANES):
        redone, place, position = best[plane], winners[plane], positions[plane] + start
        if probe.is_nan().any():
            pool_carefully[item](job, planes[plane], first, redone, place)
        store(<item*>job.arrays.values + position, redone)
        if indexed and job.arrays.index_size == 4:
            place.store(<int32_t*>job.arrays.indices + position, 0)
        elif indexed:
            place.store(<int64_t*>job.arrays.indices + position, 0)


cdef void pool_planes(
    const Job* job, const item* source, Py_ssize_t plane, Py_ssize_t count
) noexcept nogil:
    """Up to PLANES of them. The last vector of each steps back to end with it."""
    cdef const item* planes[PLANES]
    cdef Py_ssize_t positions[PLANES]
    cdef Py_ssize_t i, vector, start, lanes = lane_count(source)
    cdef Py_ssize_t vectors = ceil_div(job.outputs, lanes)
    cdef Py_ssize_t lines = ceil_div(job.extent * sizeof(item), vectors * CACHE_LINE)
    cdef const char* coming = <const char*>(source + (plane + PLANES) * job.plane_step)
    for i in range(PLANES):
        planes[i] = source + (plane + min(i, count - 1)) * job.plane_step
        positions[i] = (plane + min(i, count - 1)) * job.outputs
    for vector in range(vectors):
        for _ in range(PLANES * lines if job.plane_step < 2 * job.extent else 0):
            prefetch(coming)
            coming += CACHE_LINE
        start = min(vector * lanes, job.outputs - lanes)
        if job.marks != NULL:
            pool_vector(job, planes, positions, vector * job.taps, start, True)
        else:
            pool_vector(job, planes, positions, vector * job.taps, start, False)


cdef Planes[FLOAT64 + 1] PLANE_FUNCTIONS = [  # by Kind
    <Planes>pool_planes[int8_t],
    <Planes>pool_planes[uint8_t],
    <Planes>pool_planes[int16_t],
    <Planes>pool_planes[uint16_t],
    <Planes>pool_planes[int32_t],
    <Planes>pool_planes[uint32_t],
    <Planes>pool_planes[int64_t],
    <Planes>pool_planes[uint64_t],
    <Planes>pool_planes[half],
    <Planes>pool_planes[float],
    <Planes>pool_planes[double],
]


cdef Py_ssize_t tables_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef Py_ssize_t plane = number * job.planes_per_task
    cdef Py_ssize_t end = min(plane + job.planes_per_task, job.planes)
    while plane < end:
        job.pool_planes(job, job.arrays.source, plane, min(end - plane, <Py_ssize_t>PLANES))
        plane += PLANES
    return 0


cdef void list_window(
    const Job* job, const Window* window, Corner corner, const Py_ssize_t* most, Py_ssize_t at,
    int lane
) noexcept:
    cdef Py_ssize_t a, b, c, i, j, k
    for a in range(most[0]):
        for b in range(most[1]):
            i, j = min(a, window.counts[0] - 1), min(b, window.counts[1] - 1)
            for c in range(most[2]):
                k = min(c, window.counts[2] - 1)
                job.table[at].selector[lane] = corner.offset + distance(window.steps, i, j, k)
                if job.marks != NULL:
                    job.marks[at * MAX_LANES + lane] = (
                        corner.index + distance(window.index_steps, i, j, k)
                    )
                at += 1


cdef void choose_load(Tap* tap, int lanes, Py_ssize_t extent) noexcept:
    """Turn a tap's offsets into a pick, if a few vectors within the plane hold them all."""
    cdef Tap given = tap[0]
    cdef int32_t low = given.selector[0], high = low
    cdef int lane, vectors
    for lane in range(lanes):
        low, high = min(low, given.selector[lane]), max(high, given.selector[lane])
    vectors = 2 if high - low < 2 * lanes else 4
    if SHUFFLES and high - low < vectors * lanes <= extent:
        tap.base, tap.vectors = min(low, extent - vectors * lanes), vectors
        for lane in range(lanes):
            set_lane(tap.selector, lanes, lane, given.selector[lane] - tap.base)


cdef class PoolTables:
    """A pooling prepared for one layout and native type, whose planes have a vector of outputs."""

    cdef Job job
    cdef cnp.ndarray table, marks
    cdef readonly Py_ssize_t nbytes

    def __init__(self, tables, cnp.dtype dtype, bint indexed):
        cdef Job* job = &self.job
        job.format = format_of(dtype)
        job.pool_planes = PLANE_FUNCTIONS[<int>job.format.kind]
        job.planes, job.plane_step = tables.planes, tables.step
        job.taps, job.outputs, job.extent = tables.taps, tables.outputs, tables.extent
        plane_bytes = max(job.extent, job.outputs * job.taps // 2) * job.format.size
        job.planes_per_task = PLANES * max(
            task_bytes(job.planes * plane_bytes) // (PLANES * plane_bytes), 1
        )
        cdef int lanes = VECTOR_BYTES // max(job.format.size, 4)
        count = ceil_div(job.outputs, lanes) * job.taps
        self.table = np.zeros(count * sizeof(Tap), np.uint8)
        self.marks = np.zeros(count * MAX_LANES * indexed, np.int32)
        self.nbytes = self.table.nbytes + self.marks.nbytes
        job.table = <Tap*>cnp.PyArray_DATA(self.table)
        job.marks = <int32_t*>cnp.PyArray_DATA(self.marks) if indexed else NULL
        self.list_taps(tables, lanes)

    cdef list_taps(self, tables, int lanes):
        cdef const Job* job = &self.job
        cdef Dim dims[MAX_POOL_DIMS + 1]
        cdef Span spans[MAX_POOL_DIMS + 1]
        cdef Py_ssize_t place[MAX_POOL_DIMS + 1]
        cdef int lane, ndim = len(tables.dims)
        cdef int[3] pooled = tables.pooled
        cdef Py_ssize_t[3] most = [tables.dims[number].taps for number in tables.pooled]
        cdef Py_ssize_t vector, at
        cdef Corner corner
        cdef Window window
        for number, numbers in enumerate(tables.dims):
            dims[number] = dim_of(numbers)
        for vector in range(ceil_div(job.outputs, lanes)):
            enter_row(dims, ndim, min(vector * lanes, job.outputs - lanes), place, spans)
            for lane in range(lanes):
                corner, window = corner_of(dims, ndim, spans), window_of(dims, pooled, spans)
                list_window(job, &window, corner, most, vector * job.taps, lane)
                next_row(dims, ndim, place, spans)
            for at in range(vector * job.taps, (vector + 1) * job.taps):
                choose_load(job.table + at, lanes, job.extent)

    def run(self, cnp.ndarray source, cnp.ndarray values, cnp.ndarray indices=None):
        cdef Job job = self.job
        job.arrays = arrays_of(source, values, indices)
        run_tasks(tables_task, &job, ceil_div(job.planes, job.planes_per_task), 0)
