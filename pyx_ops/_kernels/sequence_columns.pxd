# In Fortran order each plane is one column. Short ones are done several at a time.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from pyx_ops._kernels.lanes cimport SHUFFLES, read_item, shuffle_bytes, write_item
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.sequence_job cimport BLOCK, GROUP, Job, Stretch, word

cdef enum:
    MIN_COLUMNS = 7
    LISTED_ROWS = 6 * BLOCK
    SEQUENCE_BYTES = 48  # that are picked in the time that a sequence takes to start
    COLUMN_BYTES = 512  # and a column
    PICKED = 16  # bytes that a shuffle writes
    REACH = 32  # and reads
    TURNED_COLUMNS = 32
    TURNED_STEPS = 48  # rows plus sequences
    TURNED_ITEMS = TURNED_COLUMNS * TURNED_STEPS + 6 * GROUP  # with what vectors read beyond

cdef struct Shuffle:
    uint8_t selector[PICKED]
    Py_ssize_t source, target  # in items


cdef inline bint has_short_columns(const Job* job, const Stretch* stretch) noexcept nogil:
    cdef Py_ssize_t rows = stretch.end - stretch.row, size = job.format.size
    return (
        job.width == 1 and size <= 8 and stretch.planes >= MIN_COLUMNS and rows <= LISTED_ROWS
        and rows * (size if SHUFFLES else 8) <= SEQUENCE_BYTES * stretch.count + COLUMN_BYTES
    )


cdef inline Py_ssize_t list_shuffles(
    const uint8_t* owners, Py_ssize_t rows, Shuffle* shuffles, word unit
) noexcept nogil:
    """Return how many make up a column, or 0 if empty sequences put an item out of reach."""
    cdef Py_ssize_t i, k, first, size = sizeof(word), items = PICKED // size
    cdef uint64_t ones = 0x0101010101010101, ramp = 0x0706050403020100, place
    if not SHUFFLES or rows < items:
        return 0
    for i in range(ceil_div(rows, items)):
        first = min(i * items, rows - items)
        if (owners[first + items - 1] - owners[first] + 1) * size > REACH:
            return 0
        shuffles[i].source, shuffles[i].target = owners[first], first
        for k in range(items):
            place = (owners[first + k] - owners[first]) * size
            write_item(<word*>shuffles[i].selector + k, <word>(place * ones + ramp))
    return ceil_div(rows, items)


cdef inline void pick_columns(
    const Job* job, const Stretch* stretch, const uint8_t* owners, Py_ssize_t rows, word* target
) noexcept nogil:
    cdef Shuffle[LISTED_ROWS >> 1] shuffles
    cdef const word* source = <const word*>stretch.per_sequence + stretch.sequence
    cdef const char* last_safe = job.per_sequence_end - stretch.count * sizeof(word) - REACH
    cdef Py_ssize_t i, sequences = job.sequences, step = job.rows
    cdef Py_ssize_t count = list_shuffles(owners, rows, shuffles, <word>0)
    target += max(stretch.row, stretch.low)
    for _ in range(stretch.planes):
        if count and <const char*>source <= last_safe:
            for i in range(count):
                shuffle_bytes(
                    <char*>(target + shuffles[i].target),
                    <const char*>(source + shuffles[i].source), shuffles[i].selector
                )
        else:
            for i in range(rows):
                write_item(target + i, read_item(source + owners[i], False))
        source, target = source + sequences, target + step


cdef inline Py_ssize_t repeat_columns(const Job* job, const Stretch* stretch) noexcept nogil:
    """List the sequence of each row once, and use that for all the planes."""
    cdef uint8_t[LISTED_ROWS] owners
    cdef Py_ssize_t i, rows = 0, skipped = max(stretch.low - stretch.row, 0)
    for i in range(stretch.count):
        memset(owners + rows, i, stretch.lengths[i])
        rows += stretch.lengths[i]
    rows = min(rows, stretch.high - stretch.row) - skipped
    if job.format.size == 1:
        pick_columns(job, stretch, owners + skipped, rows, <uint8_t*>stretch.per_row)
    elif job.format.size == 2:
        pick_columns(job, stretch, owners + skipped, rows, <uint16_t*>stretch.per_row)
    elif job.format.size == 4:
        pick_columns(job, stretch, owners + skipped, rows, <uint32_t*>stretch.per_row)
    else:
        pick_columns(job, stretch, owners + skipped, rows, <uint64_t*>stretch.per_row)
    return stretch.planes


cdef inline void turn_items(
    word* turned, word* columns, Py_ssize_t rows, Py_ssize_t width, bint back
) noexcept nogil:
    cdef Py_ssize_t row, k
    for row in range(rows):
        for k in range(width):
            if back:
                write_item(columns + k * rows + row, turned[row * width + k])
            else:
                turned[row * width + k] = read_item(columns + k * rows + row, False)


cdef inline void turn(
    char* turned, char* columns, Py_ssize_t rows, Py_ssize_t width, Py_ssize_t size, bint back
) noexcept nogil:
    if size == 2:
        turn_items(<uint16_t*>turned, <uint16_t*>columns, rows, width, back)
    elif size == 4:
        turn_items(<uint32_t*>turned, <uint32_t*>columns, rows, width, back)
    elif size == 8:
        turn_items(<uint64_t*>turned, <uint64_t*>columns, rows, width, back)


cdef inline bint is_worth_turning(const Job* job) noexcept nogil:
    return (
        job.width == 1 and job.planes >= MIN_COLUMNS and job.rows + job.sequences <= TURNED_STEPS
    )


cdef inline Py_ssize_t run_turned(
    const Job* job, const Stretch* stretch, bint reduces
) noexcept nogil:
    """Do some whole columns of floats as one plane of wide rows, which gives the same bits."""
    cdef int64_t[TURNED_ITEMS] per_row, per_sequence, indices
    cdef Py_ssize_t size = job.format.size, width = min(stretch.planes, <Py_ssize_t>TURNED_COLUMNS)
    cdef Job wide = job[0]
    cdef Stretch rows = stretch[0]
    wide.width = wide.row_step = rows.width = width
    rows.per_row, wide.per_row_end = <char*>per_row, <char*>per_row + sizeof(per_row)
    rows.per_sequence = <char*>per_sequence
    wide.per_sequence_end = <char*>per_sequence + sizeof(per_sequence)
    rows.indices, rows.planes = <char*>indices, 1
    if reduces:
        turn(rows.per_row, stretch.per_row, job.rows, width, size, False)
    else:
        turn(rows.per_sequence, stretch.per_sequence, job.sequences, width, size, False)
    job.on_rows(&wide, &rows)
    if reduces:
        turn(rows.per_sequence, stretch.per_sequence, job.sequences, width, size, True)
        turn(rows.indices, stretch.indices, job.sequences, width, job.index_format.size, True)
    else:
        turn(rows.per_row, stretch.per_row, job.rows, width, size, True)
    return width


cdef inline Py_ssize_t reduce_turned(const Job* job, const Stretch* stretch) noexcept nogil:
    return run_turned(job, stretch, True)


cdef inline Py_ssize_t spread_turned(const Job* job, const Stretch* stretch) noexcept nogil:
    return run_turned(job, stretch, False)
