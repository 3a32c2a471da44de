"""A box of any strided array copied into a dense one, and the rest of that filled."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from pyx_ops._kernels.lanes cimport MAX_DIMS, MAX_ITEM_BYTES, prefetch
from pyx_ops._kernels.parallel cimport CACHE_LINE, TASK_BYTES, ceil_div, run_tasks

cnp.import_array()

cdef enum:
    PREFETCH_BYTES = 4096
    FILL_BYTES = 96
    LONG_RUN_BYTES = 8192

cdef struct Dim:
    Py_ssize_t size
    Py_ssize_t low, high  # the part that is copied
    Py_ssize_t step  # in the source, in bytes

cdef struct Job:
    const Dim* dims  # in the result's memory order
    int ndim
    Py_ssize_t item_size, items, task_items
    const char* source  # where item 0 would come from
    char* result
    char fill[FILL_BYTES]  # whole items, for a gap too short to be worth a call
    bint fills_bytes  # every byte of `fill` is the same


cdef inline void copy_items(
    char* target, const char* source, Py_ssize_t step, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(target + i * size, source + i * step, size)


cdef inline void copy_ends(
    char* target, const char* source, size_t bytes, size_t end
) noexcept nogil:
    """Copy from `end` to twice `end` bytes."""
    memcpy(target, source, end)
    memcpy(target + bytes - end, source + bytes - end, end)


cdef inline void copy_bytes(
    char* target, const char* source, size_t bytes, Py_ssize_t ahead
) noexcept nogil:
    """`memcpy` takes long to start, and runs end before the hardware learns to fetch them."""
    cdef size_t done
    prefetch(source + ahead)
    if bytes >= CACHE_LINE:
        memcpy(target, source, CACHE_LINE)
        done = CACHE_LINE - <size_t>target % CACHE_LINE
        while done + CACHE_LINE < bytes:
            prefetch(source + done + ahead)
            memcpy(target + done, source + done, CACHE_LINE)
            done += CACHE_LINE
        prefetch(source + bytes + ahead)
        memcpy(target + bytes - CACHE_LINE, source + bytes - CACHE_LINE, CACHE_LINE)
    elif bytes >= 32:
        copy_ends(target, source, bytes, 32)
    elif bytes >= 16:
        copy_ends(target, source, bytes, 16)
    elif bytes >= 8:
        copy_ends(target, source, bytes, 8)
    elif bytes >= 4:
        copy_ends(target, source, bytes, 4)
    elif bytes >= 2:
        copy_ends(target, source, bytes, 2)
    else:
        target[0] = source[0]


cdef inline void copy_run(
    char* target, const char* source, Py_ssize_t step, Py_ssize_t count, Py_ssize_t size,
    Py_ssize_t ahead
) noexcept nogil:
    if step == size:
        copy_bytes(target, source, count * size, ahead)
    elif size == 4:
        copy_items(target, source, step, count, 4)
    elif size == 8:
        copy_items(target, source, step, count, 8)
    elif size == 2:
        copy_items(target, source, step, count, 2)
    elif size == 1:
        copy_items(target, source, step, count, 1)
    else:
        copy_items(target, source, step, count, size)


cdef inline void fill_between(const Job* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t size = job.item_size
    if start >= stop:
        return
    if (stop - start) * size <= FILL_BYTES - MAX_ITEM_BYTES:
        copy_bytes(job.result + start * size, job.fill, (stop - start) * size, 0)
    elif job.fills_bytes:
        memset(job.result + start * size, job.fill[0], (stop - start) * size)
    else:
        copy_run(job.result + start * size, job.fill, 0, stop - start, size, 0)


cdef Py_ssize_t crop_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    """Write one stretch of the result. The fill between two copied runs is written as one."""
    cdef const Job* job = <const Job*>given
    cdef int dim, outside = 0, last = job.ndim - 1
    cdef Dim inner = job.dims[last]
    cdef const char* source = job.source
    cdef char* result = job.result
    cdef Py_ssize_t place[MAX_DIMS]
    cdef Py_ssize_t done = number * job.task_items, end = min(done + job.task_items, job.items)
    cdef Py_ssize_t start, stop, rest = done // inner.size, row = rest * inner.size, offset = 0
    cdef Py_ssize_t rows, size = job.item_size, outer_step = job.dims[max(last - 1, 0)].step
    cdef Py_ssize_t ahead = PREFETCH_BYTES, run_bytes = (inner.high - inner.low) * size
    if last and 0 < run_bytes <= LONG_RUN_BYTES:
        ahead = ceil_div(PREFETCH_BYTES, run_bytes) * outer_step
    for dim in range(last - 1, -1, -1):
        place[dim], rest = rest % job.dims[dim].size, rest // job.dims[dim].size
        offset += place[dim] * job.dims[dim].step
        outside += not job.dims[dim].low <= place[dim] < job.dims[dim].high
    while row < end:
        rows = 1
        if last and not outside:  # the rest of this plane, but for a row that the task ends in
            rows = job.dims[last - 1].high - place[last - 1]
            if row + rows * inner.size > end:
                rows = max((end - row) // inner.size, 1)
            place[last - 1] += rows - 1
        while True:
            start, stop = max(row + inner.low, done), min(row + inner.high, end)
            if not outside and start < stop:
                fill_between(job, done, start)
                copy_run(
                    result + start * size, source + offset + (start - row) * inner.step,
                    inner.step, stop - start, size, ahead
                )
                done = stop
            if rows == 1:
                break
            rows, row, offset = rows - 1, row + inner.size, offset + outer_step
        row += inner.size
        for dim in range(last - 1, -1, -1):
            outside += job.dims[dim].low <= place[dim] < job.dims[dim].high
            offset -= place[dim] * job.dims[dim].step
            place[dim] = place[dim] + 1 if place[dim] + 1 < job.dims[dim].size else 0
            offset += place[dim] * job.dims[dim].step
            outside -= job.dims[dim].low <= place[dim] < job.dims[dim].high
            if place[dim]:
                break
    fill_between(job, done, end)
    return 0


cdef class Crop:
    """A crop prepared for one layout.

    `dims` step through the source, and result item 0 lies `origin` bytes into it.
    """

    cdef Job job
    cdef Dim dims[MAX_DIMS]
    cdef Py_ssize_t origin

    def __init__(self, dims, origin, bytes fill):
        cdef Job* job = &self.job
        self.origin = <Py_ssize_t><size_t>(origin % 2**64)  # wraps only if no result fits memory
        job.dims, job.ndim, job.items = self.dims, len(dims), 1
        for number, (size, (step,), low, high, _) in enumerate(dims):
            self.dims[number] = Dim(size, low, high, step)
            job.items *= size
        job.item_size, job.fills_bytes = len(fill), len(set(fill)) == 1
        job.task_items = TASK_BYTES // job.item_size
        fill *= FILL_BYTES // job.item_size
        memcpy(job.fill, <const char*>fill, len(fill))

    def run(self, cnp.ndarray source, cnp.ndarray result):
        cdef Job job = self.job
        job.source, job.result = cnp.PyArray_BYTES(source) + self.origin, cnp.PyArray_BYTES(result)
        run_tasks(crop_task, &job, ceil_div(job.items, job.task_items), 0)
