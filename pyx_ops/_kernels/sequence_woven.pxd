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
    MAX_GAP = 6  # items
    SWEPT_WORDS = FEW * WEAVE * MAX_WOVEN  # read a column of vectors at a time, so they must fit L1


cdef inline void add_strands(
    const floating* rows, Py_ssize_t count, Py_ssize_t width, double* strands, bint begins
) noexcept nogil:
    """`width` is a multiple of WEAVE, so that many columns go at a time."""
    cdef const char* coming = <const char*>rows + FAR_BYTES
    cdef const floating* items
    cdef Py_ssize_t left, at = 0
    cdef Sums totals[WEAVE]
    cdef int i, vectors = WEAVE // SUM_LANES
    while at < width:
        for i in range(vectors):
            totals[i] = held(strands + at + i * SUM_LANES, begins)
        items, left = rows + at, count
        while left >= FEW:
            for i in range(ceil_div(FEW * WEAVE * sizeof(floating), CACHE_LINE)):
                prefetch(coming + i * CACHE_LINE)
            for i in range(vectors):
                totals[i] = totals[i] + sum_vectors(items + i * SUM_LANES, FEW, width)
            items, left = items + FEW * width, left - FEW
            coming += FEW * WEAVE * sizeof(floating)
        while left:
            for i in range(vectors):
                totals[i] = totals[i] + load_sums(items + i * SUM_LANES)
            items, left = items + width, left - 1
        for i in range(vectors):
            store_sums(strands + at + i * SUM_LANES, totals[i])
        at += WEAVE


cdef inline Py_ssize_t woven_pitch(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width
) noexcept nogil:
    """Summing a short gap between rows as well is quicker than closing it."""
    cdef Py_ssize_t step = job.row_step
    if step > min(width + MAX_GAP, <Py_ssize_t>MAX_WOVEN) or job.format.swapped:
        return width
    return step if <const char*>(rows + count * step) <= job.per_row_end else width


cdef inline void add_woven(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, double* totals
) noexcept nogil:
    cdef double[WEAVE * MAX_WOVEN] strands
    cdef double[SWEPT_WORDS] staged
    cdef const floating* swept
    cdef Py_ssize_t pitch = 1 if width == 1 else woven_pitch(job, rows, count, width)
    cdef Py_ssize_t k, some, done = 0
    cdef Py_ssize_t most = sizeof(staged) // (FEW * WEAVE * sizeof(floating)) // pitch * FEW * WEAVE
    cdef const double* column
    while done < count:
        swept, some = rows + done * job.row_step, min(count - done, most)
        if job.row_step != pitch or job.format.swapped:
            swept = staged_rows(job, swept, some, width, <floating*>staged)
        add_strands(swept, some // WEAVE, WEAVE * pitch, strands, not done)
        for k in range(some % WEAVE * pitch):
            strands[k] += widen(read_item(swept + some // WEAVE * WEAVE * pitch + k, False))
        done += some
    for k in range(width):
        column = strands + k
        totals[k] = ((column[0] + column[4 * pitch]) + (column[pitch] + column[5 * pitch])) + (
            (column[2 * pitch] + column[6 * pitch]) + (column[3 * pitch] + column[7 * pitch])
        )
