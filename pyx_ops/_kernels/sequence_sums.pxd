# The sum of some rows, in float64. Masked loads spare short sequences a branch on their length.

from libc.string cimport memset

from pyx_ops._kernels.lanes cimport (
    Lanes,
    Marks,
    floating,
    lane_count,
    load,
    load_doubles,
    prefetch_near,
    read_item,
    splat,
    store,
    widen,
)
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div
from pyx_ops._kernels.sequence_job cimport GROUP, Job
from pyx_ops._kernels.streams cimport NEAR_BYTES, Lookahead, look_ahead

cdef enum:
    FEW = 4  # rows at a time


cdef inline void add_group(
    const floating* items, Py_ssize_t count, int group, double* totals
) noexcept nogil:
    """Add item i of the first `count` to totals[i % 8], however wide a vector is."""
    cdef Marks[double] places, stop
    cdef Lanes[double] values
    cdef int i, lanes = lane_count(totals)
    places.number()
    prefetch_near(<const char*>items + NEAR_BYTES)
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


cdef inline Lanes[double] sum_few(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, bint masked
) noexcept nogil:
    """Of one to FEW rows. If `masked`, it reads all FEW, and takes no branch."""
    cdef Lanes[double] values, total = load_doubles(rows)
    cdef Marks[double] place, stop
    cdef Py_ssize_t row
    stop.fill(count)
    for row in range(1, FEW if masked else count):
        place.fill(row)
        values = load_doubles(rows + row * step)
        total = total + (values.only(place.below(stop)) if masked else values)
    return total


cdef inline void add_columns(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, int columns, double* totals
) noexcept nogil:
    cdef Lanes[double] sums[GROUP]
    cdef int i, lanes = lane_count(totals)
    cdef int vectors = ceil_div(columns, lanes)
    for i in range(vectors):
        sums[i] = splat(<double>0)
    while count > FEW:
        for i in range(ceil_div(FEW * columns * sizeof(floating), CACHE_LINE)):
            prefetch_near(<const char*>rows + NEAR_BYTES + i * CACHE_LINE)
        for i in range(vectors):
            sums[i] = sums[i] + sum_few(rows + i * lanes, FEW, step, False)
        rows, count = rows + FEW * step, count - FEW
    for i in range(ceil_div(FEW * columns * sizeof(floating), CACHE_LINE)):
        prefetch_near(<const char*>rows + NEAR_BYTES + i * CACHE_LINE)
    for i in range(vectors if count else 0):
        sums[i] = sums[i] + sum_few(rows + i * lanes, count, step, True)
    for i in range(vectors):
        store(totals + i * lanes, sums[i])


cdef inline void add_wide(
    const floating* rows, int count, Py_ssize_t step, Py_ssize_t width, double* totals, bint begins
) noexcept nogil:
    cdef Py_ssize_t group, at
    cdef int i, lanes = lane_count(totals)
    cdef Lookahead ahead = look_ahead(count, width, step, GROUP, sizeof(floating), NEAR_BYTES)
    cdef const char* coming
    cdef Lanes[double] total
    for group in range(ceil_div(width, GROUP)):
        coming = <const char*>rows + ahead.distance + group * GROUP * ahead.per_column
        for i in range(GROUP // lanes):
            if i < count:
                prefetch_near(coming + i * ahead.per_row)
                if floating is double:
                    prefetch_near(coming + i * ahead.per_row + CACHE_LINE)
            at = group * GROUP + i * lanes
            total = splat(<double>0) if begins else load(totals + at)
            store(totals + at, total + sum_few(rows + at, count, step, False))


cdef inline Py_ssize_t last_safe_row(const Job* job, const floating* rows) noexcept nogil:
    """`add_rows` reads a little further than its rows, which must end here at the latest."""
    if job.format.swapped:
        return -1
    return (<const floating*>job.per_row_end - rows - GROUP) // job.row_step - FEW


cdef inline void add_rows(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width, int columns,
    bint mostly_few, double* totals
) noexcept nogil:
    """`columns` is the width rounded up to whole vectors, or 0 if it is large.

    Each FEW rows add up before they join the total, so that they need not wait for it. A single
    column has an order of its own. `totals` must have a GROUP to spare.
    """
    cdef Py_ssize_t row
    if columns == 1 and step == 1:
        totals[0] = sum_column(rows, count, mostly_few)
    elif columns == 1 or not (columns or count):
        add_carefully(rows, count, step, width, columns, False, totals)
    elif columns:
        add_columns(rows, count, step, columns, totals)
    else:
        for row in range(count // FEW):
            add_wide(rows + row * FEW * step, FEW, step, width, totals, not row)
        rows += count // FEW * FEW * step
        if count % FEW == 1:
            add_wide(rows, 1, step, width, totals, count < FEW)
        elif count % FEW == 2:
            add_wide(rows, 2, step, width, totals, count < FEW)
        elif count % FEW == 3:
            add_wide(rows, 3, step, width, totals, count < FEW)


cdef inline void add_carefully(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width, int columns,
    bint swapped, double* totals
) noexcept nogil:
    """As `add_rows`, an item at a time."""
    cdef double[8] column = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t first, row, i
    cdef double some
    if columns == 1:
        for row in range(count):
            column[row & 7] += widen(read_item(rows + row * step, swapped))
        totals[0] = folded(column, True)
        return
    memset(totals, 0, width * sizeof(double))
    for first in range(ceil_div(count, FEW)):
        for i in range(width):
            some = 0
            for row in range(first * FEW, min(first * FEW + FEW, count)):
                some += widen(read_item(rows + row * step + i, swapped))
            totals[i] += some
