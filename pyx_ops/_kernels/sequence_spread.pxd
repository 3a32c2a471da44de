# From a row for each sequence to the rows of the sequences.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyx_ops._kernels.convert cimport FLOAT16, FLOAT32, load_items, store_items
from pyx_ops._kernels.copies cimport copy_bytes
from pyx_ops._kernels.lanes cimport (
    copy_fixed,
    floating,
    half,
    lane_count,
    load,
    prefetch_near,
    read_as,
    store,
    usually,
    write_item,
)
from pyx_ops._kernels.sequence_columns cimport has_short_columns, repeat_columns
from pyx_ops._kernels.sequence_job cimport MEAN, STRIP, Job, Stretch, word
from pyx_ops._kernels.streams cimport NEAR_BYTES

cdef enum:
    SPLAT_BYTES = 64
    PATTERN_ROWS = 128
    SPILL_BYTES = 128  # the most that is written past a sequence's rows

cdef struct Rows:  # to repeat
    const char* first
    Py_ssize_t step
    const char* end  # of what may be read


cdef inline void splat_rows(char* target, Py_ssize_t bytes, word value) noexcept nogil:
    """Fill at least `bytes`, and at least one whole splat."""
    cdef Py_ssize_t done = SPLAT_BYTES
    cdef size_t i
    for i in range(SPLAT_BYTES // sizeof(word)):
        write_item(<word*>target + i, value)
    while not usually(done >= bytes):
        for i in range(SPLAT_BYTES // sizeof(word)):
            write_item(<word*>(target + done) + i, value)
        done += SPLAT_BYTES


cdef inline void repeat_pattern(
    char* target, const char* row, Py_ssize_t size, Py_ssize_t count
) noexcept nogil:
    """Fill a long run of short rows by doubling what is there, up to a block that stays in L1."""
    cdef Py_ssize_t some, done = size, block = size, total = size * count
    memcpy(target, row, size)
    while done < total:
        some = min(block, total - done)
        memcpy(target + done, target, some)
        done += some
        block = done if done <= 4096 else block


cdef inline void spill_rows(
    char* target, const char* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t copied,
    bint splats
) noexcept nogil:
    """Repeat a row by copying `copied` bytes each time, and write up to SPILL_BYTES too many."""
    cdef char[32] held  # which the stores below cannot alias
    cdef Py_ssize_t k
    if splats and copied == 1:
        splat_rows(target, rows * step, read_as[uint8_t](source))
    elif splats and copied == 2:
        splat_rows(target, rows * step, read_as[uint16_t](source))
    elif splats and copied == 4:
        splat_rows(target, rows * step, read_as[uint32_t](source))
    elif splats:
        splat_rows(target, rows * step, read_as[uint64_t](source))
    elif copied in (64, 128):
        for k in range(rows):
            copy_fixed(target + k * step, source, 64 if copied == 64 else 128)
    elif copied in (16, 32) and step <= 32:  # in fours, so that few rows take no branch
        copy_fixed(held, source, copied)
        while True:
            for k in range(4):
                copy_fixed(target + k * step, held, copied)
            target, rows = target + 4 * step, rows - 4
            if rows <= 0:
                return
    else:
        for k in range(rows):
            copy_bytes(target + k * step, source, copied, 0)


cdef inline void splat_exactly(
    char* target, const char* source, Py_ssize_t bytes, Py_ssize_t size
) noexcept nogil:
    cdef char[SPLAT_BYTES] splat
    spill_rows(splat, source, 1, size, size, True)
    while bytes > SPLAT_BYTES:
        copy_fixed(target, splat, SPLAT_BYTES)
        target, bytes = target + SPLAT_BYTES, bytes - SPLAT_BYTES
    if bytes:
        copy_bytes(target, splat, bytes, 0)


cdef inline void repeat_exactly(
    char* target, const char* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t k
    if rows > 2 and size == step <= 64:
        repeat_pattern(target, source, size, rows)
        return
    for k in range(rows):
        copy_bytes(target + k * step, source, size, 0)


cdef inline void repeat_rows(
    const Job* job, const Stretch* stretch, Rows given, Py_ssize_t copied, bint splats
) noexcept nogil:
    """What spills past a sequence, the next one rewrites. The last few have no room for that."""
    cdef Py_ssize_t size = stretch.width * job.format.size
    cdef Py_ssize_t step = copied if splats else job.width * job.format.size
    cdef Py_ssize_t source_step = copied if splats else given.step
    cdef const char* source = given.first
    cdef const int64_t* length = stretch.lengths
    cdef const int64_t* end = length + stretch.count
    cdef const char* source_limit = given.end - copied
    cdef char* target = stretch.per_row + max(stretch.row, stretch.low) * step
    cdef char* limit = stretch.per_row + min(stretch.end, stretch.high) * step
    cdef Py_ssize_t rows = length[0] - max(stretch.low - stretch.row, 0)
    while True:
        if usually(
            target + rows * step <= limit - (SPLAT_BYTES if splats else SPILL_BYTES)
            and (splats or (source <= source_limit and (rows <= PATTERN_ROWS or copied > 32)))
        ):
            spill_rows(target, source, rows, step, copied, splats)
        else:
            rows = min(rows, (limit - target) // step)
            if splats:
                splat_exactly(target, source, rows * step, step)
            else:
                repeat_exactly(target, source, rows, step, size)
        target, source, length = target + rows * step, source + source_step, length + 1
        if length == end:
            return
        rows = length[0]


cdef inline void repeat_sized(const Job* job, const Stretch* stretch, Rows given) noexcept nogil:
    cdef Py_ssize_t size = job.width * job.format.size
    if size == 1:
        repeat_rows(job, stretch, given, 1, True)
    elif size == 2:
        repeat_rows(job, stretch, given, 2, True)
    elif size == 4:
        repeat_rows(job, stretch, given, 4, True)
    elif size == 8:
        repeat_rows(job, stretch, given, 8, True)
    elif size <= 16:
        repeat_rows(job, stretch, given, 16, False)
    elif size <= 32:
        repeat_rows(job, stretch, given, 32, False)
    elif size <= 64:
        repeat_rows(job, stretch, given, 64, False)
    elif size <= 128:
        repeat_rows(job, stretch, given, 128, False)
    else:
        repeat_rows(job, stretch, given, stretch.width * job.format.size, False)


cdef inline void divide_rows(
    const Job* job, const Stretch* stretch, const floating* rows, floating* shares
) noexcept nogil:
    """The rows are adjacent, or there is one. `shares` has a vector to spare."""
    cdef double[STRIP] values
    cdef Py_ssize_t i, k, width = stretch.width, count = stretch.count, lanes = lane_count(rows)
    cdef const int64_t* lengths = stretch.lengths
    cdef int64_t bits = 0
    for i in range(count):
        bits |= lengths[i]
    # With lengths this short, dividing in float32 rounds just as dividing in float64 does.
    cdef bint small = bits < 1 << (11 if sizeof(floating) == 2 else 24)
    cdef bint safe = <const char*>(rows + count * width + lanes) <= job.per_sequence_end
    if width > 1 and small and safe and not job.format.swapped:
        for i in range(count):
            k = 0
            while k < width:
                prefetch_near(<const char*>(rows + k) + NEAR_BYTES)
                store(shares + k, load(rows + k).divided(lengths[i]))
                k += lanes
            rows, shares = rows + width, shares + width
        return
    load_items(rows, sizeof(floating), job.format.swapped, count * width, &values[0])
    if width == 1:
        for i in range(count):
            values[i] /= lengths[i]
    else:
        for i in range(count):
            for k in range(width):
                values[i * width + k] /= lengths[i]
    store_items(&values[0], count * width, shares)


cdef inline Py_ssize_t repeat_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    """Repeat each row, or for a mean its share."""
    cdef double[STRIP + SPLAT_BYTES] shares
    cdef Py_ssize_t i, size = job.format.size, left = stretch.count
    cdef Stretch some = stretch[0]
    cdef Rows rows
    if job.mode != MEAN and has_short_columns(job, stretch):
        return repeat_columns(job, stretch)
    while left:
        rows = Rows(
            some.per_sequence + some.sequence * job.width * size, job.width * size,
            job.per_sequence_end
        )
        if job.mode == MEAN:
            some.count, some.end = min(left, max(STRIP // job.width, 1)), some.row
            for i in range(some.count):
                some.end += some.lengths[i]
            if job.format.kind == FLOAT16:
                divide_rows(job, &some, <const half*>rows.first, <half*>shares)
            elif job.format.kind == FLOAT32:
                divide_rows(job, &some, <const float*>rows.first, <float*>shares)
            else:
                divide_rows(job, &some, <const double*>rows.first, &shares[0])
            rows = Rows(<char*>shares, some.width * size, <char*>shares + sizeof(shares))
        repeat_sized(job, &some, rows)
        some.lengths, some.sequence = some.lengths + some.count, some.sequence + some.count
        some.row, left = some.end, left - some.count
    return 1
