"""Rows repeated by sequence length, and the rows of each sequence summed.

Work is laid along a path on which each sequence takes a step for each row and one more, and tasks
take equal stretches of it. That is even for any mix of long and empty sequences.
"""

cimport numpy as cnp
from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from pyx_ops._kernels.convert cimport (
    FLOAT16,
    FLOAT32,
    Format,
    format_of,
    load_run,
    store_item,
)
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    Lanes,
    Marks,
    floating,
    half,
    lane_count,
    load,
    load_doubles,
    read_as,
    read_item,
    splat,
    store,
    widen,
    write_item,
)
from pyx_ops._kernels.parallel cimport TASK_BYTES, ceil_div, run_tasks

cnp.import_array()

cdef enum:
    BLOCK = 256  # lengths between two marks
    TASK_BLOCKS = 64
    STRIP = 2048  # items of a wide row that one task takes
    SPLAT_BYTES = 64
    GROUP = 16  # items summed at a time
    # A sequence of at least two parts is summed a part at a time, the last taking the remainder.
    # Parts count from its first row, so the bits depend on nothing but the sequence itself.
    PART = 256

cdef int32_t[MAX_LANES] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Job

cdef struct Stretch:  # up to BLOCK sequences, of which the first and last may be cut
    const int64_t* lengths
    Py_ssize_t count
    Py_ssize_t sequence, row  # where the first one starts
    Py_ssize_t end  # where the last one ends
    Py_ssize_t low, high  # the rows that are this task's
    Py_ssize_t width  # in items
    char* per_sequence  # the strip's start in the array with a row per sequence
    char* per_row
    double* parts

ctypedef void (*StretchFunction)(const Job* job, const Stretch* stretch) noexcept nogil

cdef struct Job:
    const char* lengths
    Format length_format
    Py_ssize_t length_step, sequences, blocks
    int64_t* marks  # the row at which each block starts
    StretchFunction function
    Format format
    Py_ssize_t planes, planes_per_task, width, strips, task_steps, stretches
    char* per_sequence
    char* per_row
    const char* per_sequence_end
    const char* per_row_end
    double* parts


cdef Py_ssize_t load_block(const Job* job, Py_ssize_t block, int64_t* lengths) noexcept nogil:
    cdef Py_ssize_t count = min(job.sequences - block * BLOCK, <Py_ssize_t>BLOCK)
    cdef const char* source = job.lengths + block * BLOCK * job.length_step
    load_run(job.length_format, source, job.length_step, count, lengths)
    return count


cdef Py_ssize_t measure_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    """Store each block's sum, or -1 for a length that no array has. Count long sequences."""
    cdef const Job* job = <const Job*>given
    cdef int64_t[BLOCK] lengths
    cdef Py_ssize_t block, i, has_long = 0
    cdef uint64_t total, bits
    for block in range(number * TASK_BLOCKS, min((number + 1) * TASK_BLOCKS, job.blocks)):
        total = bits = 0
        for i in range(load_block(job, block, lengths)):
            total += lengths[i]
            bits |= lengths[i]
        job.marks[block + 1] = -1 if bits >> 54 else <int64_t>total
        has_long |= bits >= 2 * PART
    return has_long


cdef Py_ssize_t path_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef int64_t[BLOCK] lengths
    cdef Py_ssize_t column = number % job.strips * STRIP
    cdef Py_ssize_t start = number // job.strips % job.stretches * job.task_steps
    cdef Py_ssize_t stop = start + job.task_steps
    cdef Py_ssize_t first_plane = number // job.stretches // job.strips * job.planes_per_task
    cdef Py_ssize_t i, count, first, last, row, plane, middle, block = 0, above = job.blocks
    cdef Py_ssize_t rows = job.marks[job.blocks]
    cdef uint64_t total, bits
    cdef Stretch stretch
    stretch.width = min(job.width - column, <Py_ssize_t>STRIP)
    while above - block > 1:
        middle = (block + above) // 2
        if job.marks[middle] + middle * BLOCK <= start:
            block = middle
        else:
            above = middle
    while block < job.blocks and job.marks[block] + block * BLOCK < stop:
        count, total, bits = load_block(job, block, lengths), 0, 0
        for i in range(count):
            total += lengths[i]
            bits |= lengths[i]
        if bits >> 54 or <int64_t>total != job.marks[block + 1] - job.marks[block]:
            return 1  # another thread changed the lengths
        first, row = 0, job.marks[block]
        while row + lengths[first] + block * BLOCK + first < start:
            row += lengths[first]
            first += 1
        stretch.lengths, stretch.sequence, stretch.row = lengths + first, block * BLOCK + first, row
        last, row = count - 1, job.marks[block + 1] - lengths[count - 1]
        while row + block * BLOCK + last >= stop:
            last -= 1
            row -= lengths[last]
        stretch.count, stretch.end = last + 1 - first, row + lengths[last]
        stretch.low, stretch.high = start - stretch.sequence, stop - block * BLOCK - last
        for plane in range(first_plane, min(first_plane + job.planes_per_task, job.planes)):
            i = plane * job.sequences * job.width + column
            stretch.per_sequence = job.per_sequence + i * job.format.size
            stretch.per_row = job.per_row + (plane * rows * job.width + column) * job.format.size
            stretch.parts = job.parts + plane * (rows // PART) * job.width + column
            job.function(job, &stretch)
        block += 1
    return 0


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


cdef inline void repeat_rows(
    const Job* job, const Stretch* stretch, Py_ssize_t copied, bint splats
) noexcept nogil:
    """Repeat rows by copying `copied` bytes for each. What spills over, the next row rewrites."""
    cdef Py_ssize_t size = stretch.width * job.format.size
    cdef Py_ssize_t step = copied if splats else job.width * job.format.size
    cdef Py_ssize_t i, k, rows, row = stretch.row
    cdef const char* source = stretch.per_sequence + stretch.sequence * step
    cdef const int64_t* lengths = stretch.lengths
    cdef char* target = stretch.per_row + max(row, stretch.low) * step
    cdef char* limit = stretch.per_row + min(stretch.end, stretch.high) * step
    cdef const char* source_limit = job.per_sequence_end - copied
    cdef Py_ssize_t skipped = max(stretch.low - row, 0)
    for i in range(stretch.count):
        rows, skipped = lengths[i] - skipped, 0
        if limit - target < rows * step + SPLAT_BYTES or source > source_limit:
            rows = min(rows, (limit - target) // step)
            for k in range(rows):
                memcpy(target + k * step, source, size)
        elif not splats:
            for k in range(rows):
                memcpy(target + k * step, source, copied)
        elif copied == 1:
            splat_rows(target, rows * step, read_as[uint8_t](source))
        elif copied == 2:
            splat_rows(target, rows * step, read_as[uint16_t](source))
        elif copied == 4:
            splat_rows(target, rows * step, read_as[uint32_t](source))
        else:
            splat_rows(target, rows * step, read_as[uint64_t](source))
        target += rows * step
        source += step


cdef void repeat_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    cdef Py_ssize_t size = job.width * job.format.size
    if size == 1:
        repeat_rows(job, stretch, 1, True)
    elif size == 2:
        repeat_rows(job, stretch, 2, True)
    elif size == 4:
        repeat_rows(job, stretch, 4, True)
    elif size == 8:
        repeat_rows(job, stretch, 8, True)
    elif size <= 16:
        repeat_rows(job, stretch, 16, False)
    elif size <= 32:
        repeat_rows(job, stretch, 32, False)
    elif size <= 64:
        repeat_rows(job, stretch, 64, False)
    else:
        repeat_rows(job, stretch, stretch.width * job.format.size, False)


cdef inline double sum_column(
    const Job* job, const floating* rows, Py_ssize_t count, bint swapped
) noexcept nogil:
    """Sum adjacent items a masked group at a time, so that a short sequence takes no branch."""
    cdef double[4] totals = [0, 0, 0, 0]  # item i goes to i % 4, however wide a vector is
    cdef floating[GROUP] spare
    cdef const floating* group
    cdef double* total
    cdef Marks[double] places, stop
    cdef Lanes[double] values
    cdef int i, lanes = lane_count(&totals[0])
    places.load(LANE_NUMBERS)
    while True:
        group = rows
        if swapped or <const char*>(rows + GROUP) > job.per_row_end:
            memset(spare, 0, sizeof(spare))
            for i in range(min(count, <Py_ssize_t>GROUP)):
                spare[i] = read_item(rows + i, swapped)
            group = spare
        for i in range(GROUP // lanes):
            stop.fill(count - i * lanes)
            values = load_doubles(group + i * lanes).only(places.below(stop))
            total = totals + i * lanes % 4
            store(total, load(total) + values)
        rows, count = rows + GROUP, count - GROUP
        if count <= 0:
            return (totals[0] + totals[2]) + (totals[1] + totals[3])


cdef inline void add_columns(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, int columns, double* totals
) noexcept nogil:
    cdef Lanes[double] sums[GROUP]
    cdef int i, lanes = lane_count(totals)
    for i in range(columns // lanes):
        sums[i] = splat(<double>0)
    for _ in range(count):
        for i in range(columns // lanes):
            sums[i] = sums[i] + load_doubles(rows + i * lanes)
        rows += step
    for i in range(columns // lanes):
        store(totals + i * lanes, sums[i])


cdef inline void add_rows(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, int columns,
    double* totals
) noexcept nogil:
    """Sum rows in order. `columns` is the width rounded up to whole vectors, or 0 if large."""
    cdef Py_ssize_t row, i, step = job.width
    cdef bint swapped = job.format.swapped
    if columns == 1:
        totals[0] = sum_column(job, rows, count, swapped)
    elif columns and not swapped and <char*>(rows + count * step + columns) <= job.per_row_end:
        add_columns(rows, count, step, columns, totals)
    else:
        memset(totals, 0, width * sizeof(double))
        for row in range(count):
            for i in range(width):
                totals[i] += widen(read_item(rows + row * step + i, swapped))


cdef inline void sum_rows(
    const Job* job, const Stretch* stretch, floating* per_row, int columns
) noexcept nogil:
    """Sum each short sequence, and each part of a long one, that starts in this task's rows."""
    cdef double[STRIP] totals
    cdef Py_ssize_t i, k, length, first, count, row = stretch.row, step = job.width
    cdef Py_ssize_t width = 1 if columns == 1 else stretch.width
    cdef floating* target = <floating*>stretch.per_sequence + stretch.sequence * step
    for i in range(stretch.count):
        length = stretch.lengths[i]
        if length >= 2 * PART:
            first = row + ceil_div(max(stretch.low - row, 0), PART) * PART
            row += length
            while first + PART <= row and first < stretch.high:
                count = PART if first + 2 * PART <= row else row - first
                add_rows(job, per_row + first * step, count, width, columns, totals)
                memcpy(stretch.parts + first // PART * step, totals, width * sizeof(double))
                first += PART
            continue
        if i or row >= stretch.low:
            add_rows(job, per_row + row * step, length, width, columns, totals)
            for k in range(width):
                store_item(target + i * step + k, totals[k])
        row += length


cdef inline void sum_typed(const Job* job, const Stretch* stretch, floating* rows) noexcept nogil:
    # A single column adds in another order, so it must be one in every layout.
    if job.width == 1 and job.planes == 1:
        sum_rows(job, stretch, rows, 1)
    elif stretch.width <= 4:
        sum_rows(job, stretch, rows, 4)
    elif stretch.width <= 8:
        sum_rows(job, stretch, rows, 8)
    elif stretch.width <= GROUP:
        sum_rows(job, stretch, rows, GROUP)
    else:
        sum_rows(job, stretch, rows, 0)


cdef void sum_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    if job.format.kind == FLOAT16:
        sum_typed(job, stretch, <half*>stretch.per_row)
    elif job.format.kind == FLOAT32:
        sum_typed(job, stretch, <float*>stretch.per_row)
    else:
        sum_typed(job, stretch, <double*>stretch.per_row)


cdef void join_parts(const Job* job, const Stretch* stretch) noexcept nogil:
    """Add up the parts of each long sequence, carrying what each addition rounds off."""
    cdef Py_ssize_t i, k, part, place, row = stretch.row
    cdef double total, lost, value, after
    for i in range(stretch.count):
        if stretch.lengths[i] >= 2 * PART and (i or row >= stretch.low):
            for k in range(stretch.width):
                total = lost = 0
                for part in range(stretch.lengths[i] // PART):
                    value = stretch.parts[(row // PART + part) * job.width + k]
                    after = total + value
                    if fabs(total) < fabs(value):
                        total, value = value, total
                    lost, total = lost + ((total - after) + value), after
                total += lost if isfinite(lost) else 0
                place = (stretch.sequence + i) * job.width + k
                if job.format.kind == FLOAT16:
                    store_item(<half*>stretch.per_sequence + place, total)
                elif job.format.kind == FLOAT32:
                    store_item(<float*>stretch.per_sequence + place, total)
                else:
                    store_item(<double*>stretch.per_sequence + place, total)
        row += stretch.lengths[i]


cdef class Sequences:
    """A 1-D array of lengths, measured. `rows` is their sum, or -1 if one or the sum is absurd."""

    cdef Job job
    cdef readonly cnp.ndarray lengths
    cdef cnp.ndarray marks
    cdef bint has_long
    cdef readonly int64_t rows

    def __init__(self, cnp.ndarray lengths):
        cdef Job* job = &self.job
        job.lengths, job.length_format = cnp.PyArray_BYTES(lengths), format_of(lengths.dtype)
        job.sequences, job.length_step = lengths.shape[0], lengths.strides[0]
        job.blocks = ceil_div(job.sequences, BLOCK)
        cdef cnp.npy_intp block, count = job.blocks + 1
        self.lengths, self.marks = lengths, cnp.PyArray_ZEROS(1, &count, cnp.NPY_INT64, 0)
        job.marks = <int64_t*>cnp.PyArray_DATA(self.marks)
        self.has_long = run_tasks(measure_task, job, ceil_div(job.blocks, TASK_BLOCKS), 0) > 0
        for block in range(1, count):
            if job.marks[block] < 0 or (self.rows + job.marks[block]) >> 62:
                self.rows = -1
                break
            self.rows = job.marks[block] = self.rows + job.marks[block]

    cdef run(
        self, StretchFunction function, cnp.ndarray per_sequence, cnp.ndarray per_row,
        cnp.dtype dtype, Py_ssize_t width, cnp.ndarray parts
    ):
        cdef Job job = self.job
        job.function, job.format, job.width = function, format_of(dtype), width
        job.per_sequence, job.per_row = cnp.PyArray_BYTES(per_sequence), cnp.PyArray_BYTES(per_row)
        job.per_sequence_end = job.per_sequence + cnp.PyArray_NBYTES(per_sequence)
        job.per_row_end = job.per_row + cnp.PyArray_NBYTES(per_row)
        if parts is not None:
            job.parts = <double*>cnp.PyArray_DATA(parts)
        job.planes = cnp.PyArray_SIZE(per_sequence) // (job.sequences * width)
        job.strips = ceil_div(width, STRIP)
        job.task_steps = TASK_BYTES // max(min(width, <Py_ssize_t>STRIP) * job.format.size, 4)
        job.stretches = ceil_div(self.rows + job.sequences, job.task_steps)
        job.planes_per_task = max(job.task_steps // (self.rows + job.sequences), 1)
        cdef Py_ssize_t groups = ceil_div(job.planes, job.planes_per_task)
        if run_tasks(path_task, &job, groups * job.strips * job.stretches, 0):
            raise ValueError("the lengths changed during the call")

    def repeat(self, cnp.ndarray source, cnp.ndarray result, Py_ssize_t width):
        """Both arrays are dense in one order, with `width` items inside each row."""
        self.run(repeat_stretch, source, result, source.dtype, width, None)

    def sum(self, cnp.ndarray source, cnp.ndarray result, Py_ssize_t width):
        if not self.has_long:
            return self.run(sum_stretch, result, source, source.dtype, width, None)
        parts = np.empty(result.size // self.job.sequences * (self.rows // PART))
        self.run(sum_stretch, result, source, source.dtype, width, parts)
        self.run(join_parts, result, source, source.dtype, width, parts)
