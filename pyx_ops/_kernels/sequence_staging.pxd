# A copy of rows that vectors cannot read where they are.

from pyx_ops._kernels.copies cimport copy_spaced
from pyx_ops._kernels.lanes cimport floating, read_item
from pyx_ops._kernels.sequence_job cimport FEW, GROUP, PART, Job

cdef enum:
    STAGED_ITEMS = (2 * PART + FEW + 1) * GROUP  # the narrow rows of a part, or a few wide ones


cdef inline floating* staged_rows(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, floating* space
) noexcept nogil:
    """Make rows adjacent and native, in STAGED_ITEMS of `space`."""
    cdef Py_ssize_t i, size = sizeof(floating)
    if count:
        copy_spaced(<char*>space, <const char*>rows, job.row_step * size, count, width * size, 0)
    for i in range(count * width if job.format.swapped else 0):
        space[i] = read_item(space + i, True)
    return space
