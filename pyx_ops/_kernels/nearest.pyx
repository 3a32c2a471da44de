"""Nearest-neighbour resizing, which only moves items."""

cimport numpy as cnp
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from pyx_ops._kernels.copies cimport copy_bytes
from pyx_ops._kernels.lanes cimport MAX_DIMS, SHUFFLES, prefetch, shuffle_bytes, shuffle_words
from pyx_ops._kernels.parallel cimport ceil_div, run_brief_tasks, task_bytes
from pyx_ops._kernels.streams cimport NEAR_BYTES

cnp.import_array()

cdef struct Dim:
    Py_ssize_t size
    Py_ssize_t step  # in the source, in bytes
    const Py_ssize_t* offsets  # if not NULL, in place of j * step

cdef struct Shuffle:  # for sixteen bytes of a row, or eight words
    Py_ssize_t base
    uint8_t selector[16]

cdef struct Job:
    const Dim* dims  # in the result's memory order
    int ndim
    Py_ssize_t item_size, items, task_items
    const Shuffle* shuffles  # if not NULL, for a whole row; the last steps back to end with it
    int reach  # the bytes that each reads: 32 to move bytes, and 64 or 128 to move words
    const char* source
    char* result


cdef inline Py_ssize_t offset_of(const Dim* dim, Py_ssize_t j) noexcept nogil:
    return dim.offsets[j] if dim.offsets != NULL else j * dim.step


cdef inline void pick_items(
    char* target, const char* row, Dim dim, Py_ssize_t start, Py_ssize_t stop, size_t size
) noexcept nogil:
    cdef Py_ssize_t j = start
    cdef int k
    while j + 4 <= stop:
        for k in range(4):
            memcpy(target + (j + k) * size, row + offset_of(&dim, j + k), size)
        j += 4
    for j in range(j, stop):
        memcpy(target + j * size, row + offset_of(&dim, j), size)


cdef void pick_row(
    char* target, const char* row, Dim dim, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t j
    if dim.offsets == NULL and dim.step == size:
        memcpy(target + start * size, row + start * size, (stop - start) * size)
    elif size == 4:
        pick_items(target, row, dim, start, stop, 4)
    elif size == 1:
        pick_items(target, row, dim, start, stop, 1)
    elif size == 2:
        pick_items(target, row, dim, start, stop, 2)
    elif size == 8:
        pick_items(target, row, dim, start, stop, 8)
    elif size == 16:
        pick_items(target, row, dim, start, stop, 16)
    elif size == 3:  # RGB pixels
        pick_items(target, row, dim, start, stop, 3)
    elif size == 12:
        pick_items(target, row, dim, start, stop, 12)
    else:
        for j in range(start, stop):
            copy_bytes(target + j * size, row + offset_of(&dim, j), size, 0)


cdef inline void shuffle_row(
    char* target, const char* row, const Shuffle* shuffle, Py_ssize_t row_bytes, int reach,
    Py_ssize_t ahead
) noexcept nogil:
    cdef Py_ssize_t size = 16 if reach == 32 else 32
    cdef char* last = target + row_bytes - size
    while True:
        prefetch(row + shuffle.base + ahead)
        if reach == 128:
            prefetch(row + shuffle.base + ahead + 64)
        if reach == 32:
            shuffle_bytes(target, row + shuffle.base, shuffle.selector)
        else:
            shuffle_words(target, row + shuffle.base, shuffle.selector, reach // 32)
        if target == last:
            return
        target, shuffle = min(target + size, last), shuffle + 1


cdef Py_ssize_t nearest_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef int dim, last = job.ndim - 1
    cdef Dim inner = job.dims[last]
    cdef Py_ssize_t place[MAX_DIMS]
    cdef Py_ssize_t begin = number * job.task_items, end = min(begin + job.task_items, job.items)
    cdef Py_ssize_t start, stop, rest = begin // inner.size, row = rest * inner.size
    cdef Py_ssize_t row_bytes = inner.size * job.item_size
    cdef Py_ssize_t row_span = max(offset_of(&inner, inner.size - 1) - offset_of(&inner, 0), 1)
    cdef Py_ssize_t near = NEAR_BYTES, ahead = near, rows_ahead = ceil_div(near, row_span)
    cdef const char* source = job.source
    cdef const char* previous = NULL
    cdef char* target
    for dim in range(last - 1, -1, -1):
        place[dim], rest = rest % job.dims[dim].size, rest // job.dims[dim].size
        source += offset_of(&job.dims[dim], place[dim])
    while row < end:
        start, stop = max(begin - row, 0), min(end - row, inner.size)
        target = job.result + row * job.item_size
        if source == previous:
            memcpy(target, target - row_bytes, stop * job.item_size)
        elif job.shuffles != NULL and stop == inner.size:
            if last and place[last - 1] + rows_ahead < job.dims[last - 1].size:
                # Shrinking skips rows, and fetching those would take as long as the rest.
                ahead = offset_of(&job.dims[last - 1], place[last - 1] + rows_ahead)
                ahead = max(ahead - offset_of(&job.dims[last - 1], place[last - 1]), near)
            if job.reach == 32:
                shuffle_row(target, source, job.shuffles, row_bytes, 32, ahead)
            elif job.reach == 64:
                shuffle_row(target, source, job.shuffles, row_bytes, 64, ahead)
            else:
                shuffle_row(target, source, job.shuffles, row_bytes, 128, ahead)
            previous = source
        else:
            pick_row(target, source, inner, start, stop, job.item_size)
            if start == 0:
                previous = source
        row += inner.size
        for dim in range(last - 1, -1, -1):
            source -= offset_of(&job.dims[dim], place[dim])
            place[dim] = place[dim] + 1 if place[dim] + 1 < job.dims[dim].size else 0
            source += offset_of(&job.dims[dim], place[dim])
            if place[dim]:
                break
    return 0


cdef class Nearest:
    """A resize prepared for one layout. `dims` are (size, step, offsets or None).

    `items` may end within the last row, where short rows were folded into longer ones.
    """

    cdef Job job
    cdef Dim dims[MAX_DIMS]
    cdef object held
    cdef readonly Py_ssize_t nbytes

    def __init__(self, dims, Py_ssize_t items, Py_ssize_t item_size, shuffling):
        cdef Job* job = &self.job
        cdef cnp.ndarray shuffles
        shuffles, job.reach = shuffling or (None, 0)
        self.held = dims, shuffles
        job.dims, job.ndim, job.items, job.item_size = self.dims, len(dims), items, item_size
        for number, (size, step, offsets) in enumerate(dims):
            self.dims[number] = Dim(size, step, NULL)
            if offsets is not None:
                self.dims[number].offsets = <Py_ssize_t*>cnp.PyArray_DATA(<cnp.ndarray?>offsets)
                self.nbytes += offsets.nbytes
        job.task_items = ceil_div(task_bytes(<double>job.items * item_size), item_size)
        if shuffles is not None and SHUFFLES:
            job.shuffles = <Shuffle*>cnp.PyArray_DATA(shuffles)
            row = self.dims[job.ndim - 1].size
            job.task_items = ceil_div(job.task_items, row) * row
            self.nbytes += shuffles.nbytes

    def run(self, cnp.ndarray source, cnp.ndarray result):
        cdef Job job = self.job
        job.source, job.result = cnp.PyArray_BYTES(source), cnp.PyArray_BYTES(result)
        run_brief_tasks(nearest_task, &job, ceil_div(job.items, job.task_items))
