# The sum of many narrow rows. Taken WEAVE at a time, they fill vectors in any layout.

from pyx_ops._kernels.lanes cimport floating, prefetch, read_item, widen
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div
from pyx_ops._kernels.sequence_job cimport FEW, MAX_WOVEN, Job
from pyx_ops._kernels.sequence_staging cimport staged_rows
from pyx_ops._kernels.sequence_sums cimport (
    SUM_LANES,
    Sums,
    held,
    load_sums,
    store_sums,
    sum_vectors,
)
from pyx_ops._kernels.streams cimport FAR_BYTES

cdef enum:
    WEAVE = 8
    SWEPT_ITEMS = FEW * WEAVE * MAX_WOVEN  # read a column of vectors at a time, so they must fit L1


cdef inline void add_strands(
    const floating* rows, Py_ssize_t count, Py_ssize_t width, double* strands, bint begins
) noexcept nogil:
    cdef const char* coming = <const char*>rows + FAR_BYTES
    cdef Py_ssize_t row, line, at = 0
    cdef Sums total
    while at < width:
        total, row = held(strands + at, begins), 0
        while row + FEW <= count:
            for line in range(ceil_div(FEW * SUM_LANES * sizeof(floating), CACHE_LINE)):
                prefetch(coming + line * CACHE_LINE)
            total = total + sum_vectors(rows + row * width + at, FEW, width)
            row, coming = row + FEW, coming + FEW * SUM_LANES * sizeof(floating)
        for row in range(row, count):
            total = total + load_sums(rows + row * width + at)
        store_sums(strands + at, total)
        at += SUM_LANES


cdef inline void add_woven(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, double* totals
) noexcept nogil:
    cdef double[WEAVE * MAX_WOVEN] strands
    cdef floating[SWEPT_ITEMS] staged
    cdef const floating* swept
    cdef Py_ssize_t k, some, done = 0, most = MAX_WOVEN // width * FEW * WEAVE
    cdef const double* column
    while done < count:
        swept, some = rows + done * job.row_step, min(count - done, most)
        if job.row_step != width or job.format.swapped:
            swept = staged_rows(job, swept, some, width, &staged[0])
        add_strands(swept, some // WEAVE, WEAVE * width, strands, not done)
        for k in range(some % WEAVE * width):
            strands[k] += widen(read_item(swept + some // WEAVE * WEAVE * width + k, False))
        done += some
    for k in range(width):
        column = strands + k
        totals[k] = ((column[0] + column[4 * width]) + (column[width] + column[5 * width])) + (
            (column[2 * width] + column[6 * width]) + (column[3 * width] + column[7 * width])
        )
