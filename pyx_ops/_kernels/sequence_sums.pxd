# The sum of some rows, in float64. Masked loads spare short sequences a branch on their length.

from libc.string cimport memset

from pyx_ops._kernels.lanes cimport (
    Lanes,
    Marks,
    floating,
    half,
    lane_count,
    load,
    load_doubles,
    prefetch,
    prefetch_near,
    prefetch_range,
    read_item,
    splat,
    store,
    widen,
)
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div
from pyx_ops._kernels.sequence_job cimport FEW, GROUP, Job
from pyx_ops._kernels.streams cimport FAR_BYTES, NEAR_BYTES, Lookahead, look_ahead

cdef extern from "sums.h" nogil:
    cppclass Sums:
        Sums operator+(Sums)

    const int SUM_LANES
    Sums zero_sums()
    Sums load_sums(const half* items)
    Sums load_sums(const float* items)
    Sums load_sums(const double* items)
    V load_like[V, T](V like, const T* items)
    V only_below[V](V sums, Py_ssize_t row, Py_ssize_t count)
    void store_sums[V](double* totals, V sums)

ctypedef Lanes[double] Doubles

ctypedef fused vector:
    Sums
    Doubles


cdef inline void add_group(
    const floating* items, Py_ssize_t count, int group, double* totals
) noexcept nogil:
    """Add item i of the first `count` to totals[i % 8], however wide a vector is."""
    cdef Marks[double] places, stop
    cdef Lanes[double] values
    cdef int i, lanes = lane_count(totals)
    places.number()
    prefetch(<const char*>items + FAR_BYTES)
    for i in range(group // lanes):
        stop.fill(count - i * lanes)
        values = load_doubles(items + i * lanes).only(places.below(stop))
        store(totals + i * lanes % 8, load(totals + i * lanes % 8) + values)


cdef inline double folded(double* totals, bint both_halves) noexcept nogil:
    cdef int i
    for i in range(4 if both_halves else 0):
        totals[i] += totals[i + 4]
    return (totals[0] + totals[2]) + (totals[1] + totals[3])


cdef inline double sum_column(
    const floating* rows, Py_ssize_t count, bint mostly_few
) noexcept nogil:
    cdef double[8] totals = [0, 0, 0, 0, 0, 0, 0, 0]
    if mostly_few and count <= FEW:
        add_group(rows, count, FEW, totals)
        return folded(totals, False)
    while count > GROUP:
        add_group(rows, GROUP, GROUP, totals)
        rows, count = rows + GROUP, count - GROUP
    add_group(rows, count, GROUP, totals)
    return folded(totals, True)


cdef inline vector sum_few(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, bint masked, vector like
) noexcept nogil:
    """Of one to FEW rows. If `masked`, of none too: it then reads all FEW, and takes no branch."""
    cdef vector values, total = load_like(like, rows)
    cdef Py_ssize_t row
    if masked:
        total = only_below(total, 0, count)
    for row in range(1, FEW if masked else count):
        values = load_like(like, rows + row * step)
        total = total + (only_below(values, row, count) if masked else values)
    return total


cdef inline void add_columns(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, int columns, double* totals,
    vector zero
) noexcept nogil:
    cdef vector sums[GROUP]
    cdef int i, lanes = sizeof(vector) // sizeof(double)
    cdef int vectors = ceil_div(columns, lanes)
    for i in range(vectors):
        sums[i] = zero
    while count > FEW:
        for i in range(ceil_div(FEW * columns * sizeof(floating), CACHE_LINE)):
            prefetch(<const char*>rows + FAR_BYTES + i * CACHE_LINE)
        for i in range(vectors):
            sums[i] = sums[i] + sum_few(rows + i * lanes, FEW, step, False, zero)
        rows, count = rows + FEW * step, count - FEW
    for i in range(ceil_div(FEW * columns * sizeof(floating), CACHE_LINE)):
        prefetch(<const char*>rows + FAR_BYTES + i * CACHE_LINE)
    for i in range(vectors):
        sums[i] = sums[i] + sum_few(rows + i * lanes, count, step, True, zero)
    for i in range(vectors):
        store_sums(totals + i * lanes, sums[i])


cdef inline double sum_as_wide(const floating* rows, Py_ssize_t count) noexcept nogil:
    """One column in Fortran order, with the bits of wide rows. Each lane adds FEW rows."""
    cdef double[GROUP] sums
    cdef double few, total = 0
    cdef Py_ssize_t i, row, first = 0
    while first + GROUP * FEW <= count:
        prefetch_range(<const char*>(rows + first) + FAR_BYTES, GROUP * FEW * sizeof(floating))
        for i in range(GROUP):
            few = widen(read_item(rows + first + i * FEW, False))
            for row in range(1, FEW):
                few += widen(read_item(rows + first + i * FEW + row, False))
            sums[i] = few
        for i in range(GROUP):
            total += sums[i]
        first += GROUP * FEW
    while first < count:
        few = 0
        for row in range(first, min(first + FEW, count)):
            few += widen(read_item(rows + row, False))
        total, first = total + few, first + FEW
    return total


cdef inline Sums held(const double* totals, bint begins) noexcept nogil:
    return zero_sums() if begins else load_sums(totals)


cdef inline Sums sum_vectors(const floating* rows, int count, Py_ssize_t step) noexcept nogil:
    return sum_few[floating, Sums](rows, count, step, False, zero_sums())


cdef inline void add_half_group(
    const floating* rows, int count, Py_ssize_t step, double* totals, bint begins,
    const char* coming, Py_ssize_t per_row, int which
) noexcept nogil:
    """Prefetches among the loads measured quicker than in a burst."""
    cdef int i, at
    for i in range(which * FEW // 2, min((which + 1) * FEW // 2, count)):
        prefetch_near(coming + i * per_row)
        if floating is double:
            prefetch_near(coming + i * per_row + CACHE_LINE)
    for i in range(GROUP // 2 // SUM_LANES):
        at = which * GROUP // 2 + i * SUM_LANES
        store_sums(totals + at, held(totals + at, begins) + sum_vectors(rows + at, count, step))


cdef inline void add_wide(
    const floating* rows, int count, Py_ssize_t step, Py_ssize_t width, double* totals, bint begins
) noexcept nogil:
    """The last vector steps back to end with the row, so its totals are read first."""
    cdef Py_ssize_t at = 0, last = width - SUM_LANES
    cdef Lookahead ahead = look_ahead(count, width, step, GROUP, sizeof(floating), NEAR_BYTES)
    cdef const char* coming = <const char*>rows + ahead.distance
    cdef Sums tail = held(totals + last, begins)
    cdef int row
    while at + GROUP <= width:
        add_half_group(rows + at, count, step, totals + at, begins, coming, ahead.per_row, 0)
        add_half_group(rows + at, count, step, totals + at, begins, coming, ahead.per_row, 1)
        at, coming = at + GROUP, coming + GROUP * ahead.per_column
    if at == width:
        return
    for row in range(count):
        prefetch_near(coming + row * ahead.per_row)
    while at < last:
        store_sums(totals + at, held(totals + at, begins) + sum_vectors(rows + at, count, step))
        at += SUM_LANES
    store_sums(totals + last, tail + sum_vectors(rows + last, count, step))


cdef inline void add_rows(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width, int columns,
    bint mostly_few, bint begins, double* totals
) noexcept nogil:
    """`columns` is the width rounded up to whole vectors, or 0 if it is large.

    Each FEW rows add up before they join the total, so that they need not wait for it. A single
    column has an order of its own. `totals` must have a GROUP to spare, and only wide rows can
    continue them.
    """
    if columns == 1:
        totals[0] = sum_column(rows, count, mostly_few)
        return
    if columns >= SUM_LANES:
        add_columns[floating, Sums](rows, count, step, columns, totals, zero_sums())
        return
    if columns:
        add_columns[floating, Doubles](rows, count, step, columns, totals, splat(<double>0))
        return
    while count >= FEW:
        add_wide(rows, FEW, step, width, totals, begins)
        rows, count, begins = rows + FEW * step, count - FEW, False
    if count == 3:
        add_wide(rows, 3, step, width, totals, begins)
    elif count == 2:
        add_wide(rows, 2, step, width, totals, begins)
    elif count == 1:
        add_wide(rows, 1, step, width, totals, begins)
    elif begins:
        memset(totals, 0, width * sizeof(double))


cdef inline void add_two_rows(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width, floating fill,
    floating* target
) noexcept nogil:
    """Store the sum of up to two rows that fill a vector. It rounds as it would in float64."""
    cdef Py_ssize_t at = 0, lanes = lane_count(rows)
    cdef floating nothing
    memset(&nothing, 0, sizeof(floating))
    cdef Lanes[floating] total, filled = splat(fill), zero = splat(nothing)
    cdef const char* coming = <const char*>rows + NEAR_BYTES
    while at < width:
        at = min(at, width - lanes)
        total = filled
        if count:
            prefetch_near(coming + at * count * sizeof(floating))
            total = zero + load(rows + at)
        if count == 2:
            total = total + load(rows + step + at)
        store(target + at, total)
        at += lanes


cdef inline int columns_for(const Job* job, Py_ssize_t width) noexcept nogil:
    if job.width == 1 and job.planes == 1:  # it adds in another order, so only in every layout
        return 1
    return 4 if width <= 4 else 8 if width <= 8 else GROUP if width <= GROUP else 0


cdef inline Py_ssize_t last_unstaged_row(
    const Job* job, const floating* rows, int columns
) noexcept nogil:
    """Vectors read a little further than narrow rows, which must end here at the latest."""
    if job.format.swapped or (columns == 1 and job.row_step != 1):
        return -1
    if not columns:
        return job.rows
    return (<const floating*>job.per_row_end - rows - GROUP) // job.row_step - FEW
