# From a row for each sequence to the rows of the sequences.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyx_ops._kernels.convert cimport FLOAT16, FLOAT32, load_items, load_run, store_items
from pyx_ops._kernels.lanes cimport (
    floating,
    half,
    lane_count,
    load,
    prefetch_near,
    read_as,
    read_item,
    store,
    write_item,
)
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.sequence_job cimport BLOCK, CHECK, MEAN, STRIP, Job, Stretch
from pyx_ops._kernels.streams cimport NEAR_BYTES

cdef enum:
    SPLAT_BYTES = 64
    PATTERN_ROWS = 128
    SHORT = 6  # rows in a sequence, on average
    SPILL_BYTES = 128  # the most that is written past a sequence's rows

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Rows:  # to repeat
    const char* first
    Py_ssize_t step
    const char* end  # of what may be read


cdef inline void splat_rows(char* target, Py_ssize_t bytes, word value) noexcept nogil:
    """Fill at least `bytes`, and at least one whole splat."""
    cdef char* end = target + bytes
    cdef size_t i
    while True:
        for i in range(SPLAT_BYTES // sizeof(word)):
            write_item(<word*>target + i, value)
        target += SPLAT_BYTES
        if target >= end:
            return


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


cdef inline void repeat_rows(
    const Job* job, const Stretch* stretch, Rows given, Py_ssize_t copied, bint splats
) noexcept nogil:
    """Repeat rows by copying `copied` bytes for each. What spills over, the next row rewrites."""
    cdef Py_ssize_t size = stretch.width * job.format.size
    cdef Py_ssize_t step = copied if splats else job.width * job.format.size
    cdef Py_ssize_t i, k, rows, quick, row = stretch.row
    cdef const char* source = given.first
    cdef const int64_t* lengths = stretch.lengths
    cdef char* target = stretch.per_row + max(row, stretch.low) * step
    cdef char* limit = stretch.per_row + min(stretch.end, stretch.high) * step
    cdef const char* source_limit = given.end - copied
    cdef Py_ssize_t skipped = max(stretch.low - row, 0)
    for i in range(stretch.count):
        rows, skipped = lengths[i] - skipped, 0
        quick = rows
        if limit - target < rows * step + SPILL_BYTES or source > source_limit:
            rows = min(rows, (limit - target) // step)
            quick = rows - ceil_div(SPILL_BYTES, step) if source <= source_limit else 0
            quick = quick if quick > 0 else -1
        if not splats and rows > PATTERN_ROWS and size == step <= 32:
            repeat_pattern(target, source, size, rows)
            quick = rows
        elif quick < 0:
            pass
        elif not splats and max(copied, step) <= 32:  # in fours, so that few rows take no branch
            k = 0
            while True:
                for _ in range(4):
                    memcpy(target + k * step, source, copied)
                    k += 1
                if k >= quick:
                    break
        elif not splats:
            for k in range(quick):
                memcpy(target + k * step, source, copied)
        elif copied == 1:
            splat_rows(target, quick * step, read_as[uint8_t](source))
        elif copied == 2:
            splat_rows(target, quick * step, read_as[uint16_t](source))
        elif copied == 4:
            splat_rows(target, quick * step, read_as[uint32_t](source))
        else:
            splat_rows(target, quick * step, read_as[uint64_t](source))
        for k in range(max(quick, 0), rows):
            memcpy(target + k * step, source, size)
        target += rows * step
        source += copied if splats else given.step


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


cdef inline void pick_planes(
    const Job* job, const Stretch* stretch, const uint8_t* owners, Py_ssize_t rows, word* target
) noexcept nogil:
    cdef const word* source = <const word*>stretch.per_sequence + stretch.sequence
    cdef Py_ssize_t row, sequences = job.sequences, step = job.rows
    target += max(stretch.row, stretch.low)
    for _ in range(stretch.planes):
        for row in range(rows):
            write_item(target + row, read_item(source + owners[row], False))
        source, target = source + sequences, target + step


cdef inline Py_ssize_t repeat_planes(const Job* job, const Stretch* stretch) noexcept nogil:
    """For columns of short sequences: list the sequence of each row once, and use it for all."""
    cdef uint8_t[SHORT * BLOCK] owners
    cdef Py_ssize_t i, rows = 0, skipped = max(stretch.low - stretch.row, 0)
    for i in range(stretch.count):
        memset(owners + rows, i, stretch.lengths[i])
        rows += stretch.lengths[i]
    rows = min(rows, stretch.high - stretch.row) - skipped
    if job.format.size == 1:
        pick_planes(job, stretch, owners + skipped, rows, <uint8_t*>stretch.per_row)
    elif job.format.size == 2:
        pick_planes(job, stretch, owners + skipped, rows, <uint16_t*>stretch.per_row)
    elif job.format.size == 4:
        pick_planes(job, stretch, owners + skipped, rows, <uint32_t*>stretch.per_row)
    else:
        pick_planes(job, stretch, owners + skipped, rows, <uint64_t*>stretch.per_row)
    return stretch.planes


cdef inline Py_ssize_t repeat_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    """Repeat each row, or for a mean its share."""
    cdef double[STRIP + SPLAT_BYTES] shares
    cdef Py_ssize_t i, size = job.format.size, left = stretch.count
    cdef Stretch some = stretch[0]
    cdef Rows rows
    if job.width == 1 and size <= 8 and stretch.planes > SHORT and job.mode != MEAN:
        if stretch.end - stretch.row <= SHORT * stretch.count:
            return repeat_planes(job, stretch)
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


cdef inline bint route_rows(
    const Job* job, const Stretch* stretch, word* per_row, Py_ssize_t width, Py_ssize_t step
) noexcept nogil:
    cdef int64_t[STRIP] indices
    cdef const int64_t* index = indices
    cdef Py_ssize_t i, k, length, start = stretch.row
    cdef Py_ssize_t low = max(start, stretch.low), index_size = job.index_format.size, loaded = 0
    cdef uint64_t rows = max(min(stretch.end, stretch.high) - low, 0)
    cdef const word* source = <const word*>stretch.per_sequence + stretch.sequence * step
    cdef bint stray = False
    cdef word spare
    if job.mode == CHECK:
        rows = 0
    elif width == step:
        memset(per_row + low * step, 0, rows * step * sizeof(word))
    else:
        for i in range(low, low + <Py_ssize_t>rows):
            memset(per_row + i * step, 0, width * sizeof(word))
    for i in range(stretch.count):
        if not loaded:
            loaded, index = min(stretch.count - i, STRIP // width if width == step else 1), indices
            load_run(
                job.index_format, stretch.indices + (stretch.sequence + i) * step * index_size,
                index_size, loaded * width, &indices[0]
            )
        length = stretch.lengths[i]
        for k in range(width):
            # An empty sequence must have -1, which is then its only place.
            stray |= <uint64_t>index[k] - (start | -(length == 0)) >= <uint64_t>max(length, 1)
            write_item(
                per_row + index[k] * step + k if <uint64_t>index[k] - low < rows else &spare,
                read_item(source + k, False),
            )
        index, source, start, loaded = index + width, source + step, start + length, loaded - 1
    return not stray


cdef inline bint route_sized(const Job* job, const Stretch* stretch, word* per_row) noexcept nogil:
    if job.width == 1:
        return route_rows(job, stretch, per_row, 1, 1)
    return route_rows(job, stretch, per_row, stretch.width, job.width)


cdef inline Py_ssize_t route_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    """Zeros, with each item in the row that its index names."""
    if job.format.size == 2:
        return route_sized(job, stretch, <uint16_t*>stretch.per_row)
    if job.format.size == 4:
        return route_sized(job, stretch, <uint32_t*>stretch.per_row)
    return route_sized(job, stretch, <uint64_t*>stretch.per_row)
