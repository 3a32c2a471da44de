"""A box of any strided array copied into a dense one, and the rest of that filled."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from pyx_ops._kernels.copies cimport copy_bytes, copy_ends, copy_spaced
from pyx_ops._kernels.lanes cimport MAX_DIMS, MAX_ITEM_BYTES, prefetch
from pyx_ops._kernels.parallel cimport ceil_div, run_brief_tasks, task_bytes

cnp.import_array()

cdef enum:
    PREFETCH_BYTES = 4096
    CACHED_BYTES = 1 << 19  # a smaller window is likely to be in L2 already
    FILL_BYTES = 96
    LONG_RUN_BYTES = 8192
    SHORT_RUN_BYTES = 128
    MAX_RUNS = 128  # in a block
    MAX_BLOCK_BYTES = 1 << 13

cdef struct Dim:
    Py_ssize_t size
    Py_ssize_t low, high  # the part that is copied
    Py_ssize_t step  # in the source, in bytes

cdef struct Run:  # in bytes, from the start of its block
    Py_ssize_t target, source

cdef struct Job:
    const Dim* dims  # in the result's memory order
    int ndim
    Py_ssize_t item_size, items, task_items
    const Run* runs  # unless NULL, the last dim is a block that is filled and then gets these
    Py_ssize_t run_count, run_bytes
    bint has_gaps
    const char* source  # where item 0 would come from
    char* result
    char fill[FILL_BYTES]  # whole items, for a gap too short to be worth a call
    bint fills_bytes  # every byte of `fill` is the same


cdef inline void fill_between(const Job* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t size = job.item_size
    if start >= stop:
        return
    if (stop - start) * size <= FILL_BYTES - MAX_ITEM_BYTES:
        copy_bytes(job.result + start * size, job.fill, (stop - start) * size, 0)
    elif job.fills_bytes:
        memset(job.result + start * size, job.fill[0], (stop - start) * size)
    else:
        copy_spaced(job.result + start * size, job.fill, 0, stop - start, size, 0)


cdef inline void copy_runs(
    const Job* job, char* target, const char* source, Py_ssize_t blocks, Py_ssize_t step,
    size_t end, bint exact=False
) noexcept nogil:
    """A run has from `end` to twice as many bytes, or if `exact` just so many."""
    cdef const Run* runs = job.runs
    cdef Py_ssize_t i, count = job.run_count, bytes = end if exact else job.run_bytes
    cdef Py_ssize_t block_bytes = job.dims[job.ndim - 1].size * job.item_size
    cdef Py_ssize_t ahead = ceil_div(PREFETCH_BYTES, count * max(bytes, 32)) * step
    if count == 1 and end < 32:  # the rows are so short that counting them would show
        target, source = target + runs[0].target, source + runs[0].source
        while blocks >= 4:
            prefetch(source + ahead)
            prefetch(source + ahead + 2 * step)
            for _ in range(4):
                copy_ends(target, source, bytes, end)
                target, source = target + block_bytes, source + step
            blocks -= 4
        target, source = target - runs[0].target, source - runs[0].source
    if exact and job.has_gaps:  # padding reads its source in order, so needs no prefetch
        for _ in range(blocks):
            for i in range(count):
                memcpy(target + runs[i].target, source + runs[i].source, end)
            target, source = target + block_bytes, source + step
        return
    for _ in range(blocks):
        for i in range(count):
            prefetch(source + runs[i].source + ahead)
            if end >= 32:
                prefetch(source + runs[i].source + ahead + bytes - 1)
            copy_ends(target + runs[i].target, source + runs[i].source, bytes, end)
        target, source = target + block_bytes, source + step


cdef void copy_blocks(
    const Job* job, char* target, const char* source, Py_ssize_t blocks, Py_ssize_t step
) noexcept nogil:
    if job.run_bytes == 4:
        copy_runs(job, target, source, blocks, step, 4, True)
    elif job.run_bytes == 2:
        copy_runs(job, target, source, blocks, step, 2, True)
    elif job.run_bytes == 8:
        copy_runs(job, target, source, blocks, step, 8, True)
    elif job.run_bytes > 64:
        copy_runs(job, target, source, blocks, step, 64)
    elif job.run_bytes > 32:
        copy_runs(job, target, source, blocks, step, 32)
    elif job.run_bytes >= 16:
        copy_runs(job, target, source, blocks, step, 16)
    elif job.run_bytes >= 8:
        copy_runs(job, target, source, blocks, step, 8)
    elif job.run_bytes >= 4:
        copy_runs(job, target, source, blocks, step, 4)
    elif job.run_bytes >= 2:
        copy_runs(job, target, source, blocks, step, 2)
    else:
        copy_runs(job, target, source, blocks, step, 1, True)


cdef Py_ssize_t crop_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    """Write one stretch of the result. The fill between two long runs is written as one."""
    cdef const Job* job = <const Job*>given
    cdef int dim, outside = 0, last = job.ndim - 1
    cdef Dim inner = job.dims[last], outer = job.dims[last - 1]
    cdef const char* source
    cdef Py_ssize_t place[MAX_DIMS]
    cdef Py_ssize_t done = number * job.task_items, end = min(done + job.task_items, job.items)
    cdef Py_ssize_t start, stop, first, rows, at, size = job.item_size, offset = 0
    cdef Py_ssize_t plane_items = outer.size * inner.size, rest = done // plane_items
    cdef Py_ssize_t plane = rest * plane_items
    cdef Py_ssize_t ahead = PREFETCH_BYTES, run_bytes = (inner.high - inner.low) * size
    cdef bint whole_rows = not job.has_gaps and inner.step == size
    if job.items * size <= CACHED_BYTES:
        ahead = 0
    elif outer.size > 1 and 0 < run_bytes <= LONG_RUN_BYTES:
        ahead = ceil_div(PREFETCH_BYTES, run_bytes) * outer.step
    for dim in range(last - 2, -1, -1):
        place[dim], rest = rest % job.dims[dim].size, rest // job.dims[dim].size
        offset += place[dim] * job.dims[dim].step
        outside += not job.dims[dim].low <= place[dim] < job.dims[dim].high
    if job.runs != NULL and job.has_gaps:
        fill_between(job, done, end)
    while plane < end:
        first = max((done - plane) // inner.size if done > plane else 0, outer.low)
        rows = outer.high if plane + plane_items <= end else ceil_div(end - plane, inner.size)
        rows = 0 if outside else min(rows, outer.high) - first
        at, source = plane + first * inner.size, job.source + offset + first * outer.step
        if job.runs != NULL:
            copy_blocks(job, job.result + at * size, source, rows, outer.step)
        elif whole_rows and done == at and at + rows * inner.size <= end:
            copy_spaced(job.result + at * size, source, outer.step, rows, run_bytes, ahead)
            done += rows * inner.size
        else:
            for _ in range(rows):
                start, stop = max(at + inner.low, done), min(at + inner.high, end)
                if start < stop:
                    fill_between(job, done, start)
                    copy_spaced(
                        job.result + start * size, source + (start - at) * inner.step, inner.step,
                        stop - start, size, ahead
                    )
                    done = stop
                at, source = at + inner.size, source + outer.step
        plane += plane_items
        for dim in range(last - 2, -1, -1):
            outside += job.dims[dim].low <= place[dim] < job.dims[dim].high
            offset -= place[dim] * job.dims[dim].step
            place[dim] = place[dim] + 1 if place[dim] + 1 < job.dims[dim].size else 0
            offset += place[dim] * job.dims[dim].step
            outside -= job.dims[dim].low <= place[dim] < job.dims[dim].high
            if place[dim]:
                break
    if job.runs == NULL:
        fill_between(job, done, end)
    return 0


cdef class Crop:
    """A crop prepared for one layout.

    `dims` step through the source, and result item 0 lies `origin` bytes into it.
    """

    cdef Job job
    cdef Dim dims[MAX_DIMS]
    cdef Run runs[MAX_RUNS]
    cdef Py_ssize_t origin

    def __init__(self, dims, origin, bytes fill):
        cdef Job* job = &self.job
        self.origin = <Py_ssize_t><size_t>(origin % 2**64)  # wraps only if no result fits memory
        job.dims, job.ndim, job.items = self.dims, len(dims) + 1, 1
        self.dims[0] = Dim(1, 0, 1, 0)  # so that there is always a dim outside the last
        for number, (size, (step,), low, high, _) in enumerate(dims, 1):
            self.dims[number] = Dim(size, low, high, step)
            job.items *= size
            job.has_gaps |= high - low < size
        job.item_size, job.fills_bytes = len(fill), len(set(fill)) == 1
        spanned = max(min(abs(self.dims[job.ndim - 1].step), 16), job.item_size)  # by an item
        job.task_items = task_bytes(<double>job.items * spanned) // spanned
        fill *= FILL_BYTES // job.item_size
        memcpy(job.fill, <const char*>fill, len(fill))
        self.list_runs()
        row = self.dims[job.ndim - 1].size
        if job.runs != NULL or 0 < row <= job.task_items:
            job.task_items = max(job.task_items // row, 1) * row

    cdef void list_runs(self) noexcept:
        """Fold short runs into a block, for as many dims as it can list."""
        cdef Job* job = &self.job
        cdef Dim dim = self.dims[job.ndim - 1]
        cdef Py_ssize_t i, j, copies = dim.high - dim.low, block = job.item_size
        cdef int outside = job.ndim
        self.runs[0], job.run_count, job.run_bytes = Run(0, 0), 1, block
        if not job.items or not copies or dim.size > MAX_BLOCK_BYTES // block:
            return
        if dim.step == block or copies == 1:
            self.runs[0], job.run_bytes = Run(dim.low * block, dim.low * dim.step), copies * block
            outside, block = outside - 1, block * dim.size
        if job.run_bytes > SHORT_RUN_BYTES or (outside == job.ndim and copies > 16):
            return
        while outside > 1:
            dim = self.dims[outside - 1]
            copies = dim.high - dim.low
            if dim.size > MAX_BLOCK_BYTES // block or not 0 < copies <= MAX_RUNS // job.run_count:
                break
            for j in range(copies - 1, -1, -1):
                for i in range(job.run_count):
                    self.runs[j * job.run_count + i] = Run(
                        self.runs[i].target + (dim.low + j) * block,
                        self.runs[i].source + (dim.low + j) * dim.step,
                    )
            job.run_count *= copies
            outside, block = outside - 1, block * dim.size
        block //= job.item_size
        self.dims[outside] = Dim(block, 0, block, job.item_size)
        job.ndim, job.runs = outside + 1, self.runs

    def run(self, cnp.ndarray source, cnp.ndarray result):
        cdef Job job = self.job
        job.source, job.result = cnp.PyArray_BYTES(source) + self.origin, cnp.PyArray_BYTES(result)
        run_brief_tasks(crop_task, &job, ceil_div(job.items, job.task_items))
