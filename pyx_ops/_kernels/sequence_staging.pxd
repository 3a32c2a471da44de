# A copy of rows that vectors cannot read where they are.

from libc.string cimport memcpy

from pyx_ops._kernels.lanes cimport floating, read_item
from pyx_ops._kernels.sequence_job cimport FEW, GROUP, PART, Job

cdef enum:
    STAGED_ITEMS = (2 * PART + FEW + 1) * GROUP  # the narrow rows of a part, or a few wide ones


cdef inline floating* staged_rows(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, floating* space
) noexcept nogil:
    """Make rows adjacent and native, in STAGED_ITEMS of `space`."""
    cdef Py_ssize_t row, k
    if job.row_step == width and not job.format.swapped:
        memcpy(space, rows, count * width * sizeof(floating))
        return space
    for row in range(count):
        for k in range(width):
            space[row * width + k] = read_item(rows + row * job.row_step + k, job.format.swapped)
    return space
