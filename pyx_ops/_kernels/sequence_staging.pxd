# A copy of rows that vectors cannot read where they are.

from pyx_ops._kernels.copies cimport copy_spaced
from pyx_ops._kernels.lanes cimport floating, half, read_item
from pyx_ops._kernels.sequence_job cimport FEW, GROUP, PART, Job

cdef enum:
    STAGED_ITEMS = (2 * PART + FEW + 1) * GROUP  # the narrow rows of a part, or a few wide ones


cdef inline void swap_items(floating* items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        items[i] = read_item(items + i, True)


cdef inline void stage(
    const Job* job, const char* rows, Py_ssize_t count, Py_ssize_t width, char* space
) noexcept nogil:
    cdef Py_ssize_t size = job.format.size
    if count:
        copy_spaced(space, rows, job.row_step * size, count, width * size, 0)
    if job.format.swapped and size == 2:
        swap_items(<half*>space, count * width)
    elif job.format.swapped and size == 4:
        swap_items(<float*>space, count * width)
    elif job.format.swapped:
        swap_items(<double*>space, count * width)


cdef inline floating* staged_rows(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, floating* space
) noexcept nogil:
    """Make rows adjacent and native. One copy of the loops, called by pointer, serves all."""
    job.stage(job, <const char*>rows, count, width, <char*>space)
    return space
