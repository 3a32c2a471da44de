"""Rows spread over sequences, and each sequence reduced to a row.

Work is laid along a path on which each sequence takes a step for each row and one more, and tasks
take equal stretches of it. That is even for any mix of long and empty sequences.
"""

cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint64_t

from pyx_ops._kernels.convert cimport FLOAT16, end_of, format_of, load_run
from pyx_ops._kernels.lanes cimport half
from pyx_ops._kernels.parallel cimport ceil_div, run_brief_tasks, task_bytes
from pyx_ops._kernels.sequence_columns cimport is_worth_turning, reduce_turned, spread_turned
from pyx_ops._kernels.sequence_job cimport (
    BLOCK,
    CHECK,
    MAX,
    MAX_WOVEN,
    MEAN,
    PART,
    STRIP,
    SUM,
    Adder,
    Job,
    Mode,
    Stretch,
    StretchFunction,
)
from pyx_ops._kernels.sequence_reduce cimport add_any, join_parts, reduce_stretch
from pyx_ops._kernels.sequence_route cimport route_stretch
from pyx_ops._kernels.sequence_spread cimport repeat_stretch
from pyx_ops._kernels.sequence_staging cimport stage

cnp.import_array()

cdef enum:
    TASK_BLOCKS = 64
    PLANE_STEPS = 2048
    LEAST_WOVEN = 96

cdef dict MODES = {"sum": SUM, "mean": MEAN, "max": MAX, "check": CHECK}
cdef Adder[3] ADDERS = [<Adder>add_any[half], <Adder>add_any[float], <Adder>add_any[double]]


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
        job.has_long[block] = bits >= 2 * PART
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
    cdef Py_ssize_t done, rows = job.rows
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
        if job.only_long and not job.has_long[block]:
            block += 1
            continue
        count, total, bits = load_block(job, block, lengths), 0, 0
        for i in range(count):
            total += lengths[i]
            bits |= lengths[i]
        if bits >= (<uint64_t>1 << 54 if job.has_long[block] else 2 * PART) or (
            <int64_t>total != job.marks[block + 1] - job.marks[block]
        ):
            return 1  # another thread changed the lengths
        first, row, stretch.has_long = 0, job.marks[block], job.has_long[block]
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
        plane, stretch.planes = first_plane, min(job.planes_per_task, job.planes - first_plane)
        while stretch.planes:
            i = plane * job.sequences * job.width + column
            stretch.per_sequence = job.per_sequence + i * job.format.size
            stretch.per_row = job.per_row + (plane * rows * job.width + column) * job.format.size
            stretch.indices = job.indices + i * job.index_format.size
            stretch.parts = job.parts + plane * (rows // PART) * job.width + column
            done = job.function(job, &stretch)
            if not done:
                return 1
            plane, stretch.planes = plane + done, stretch.planes - done
        block += 1
    return 0


cdef void* zeroed_words(Py_ssize_t count) except NULL:
    cdef void* words = PyMem_Calloc(count, 8)
    if words == NULL:
        raise MemoryError(f"cannot allocate {8 * count} bytes of scratch")
    return words


cdef class Sequences:
    """A 1-D array of lengths, measured. `rows` is their sum, or -1 if one or the sum is absurd.

    The methods take arrays that are dense in one order, with `width` items inside each row. They
    return False if an index lies outside its sequence, or if the lengths have changed.
    """

    cdef Job job
    cdef readonly cnp.ndarray lengths
    cdef bint has_long
    cdef readonly int64_t rows

    def __cinit__(self, cnp.ndarray lengths):
        cdef Job* job = &self.job
        job.lengths, job.length_format = cnp.PyArray_BYTES(lengths), format_of(lengths.descr)
        job.sequences, job.length_step = lengths.shape[0], lengths.strides[0]
        job.blocks = ceil_div(job.sequences, BLOCK)
        cdef Py_ssize_t block, count = job.blocks + 1
        self.lengths, job.marks = lengths, <int64_t*>zeroed_words(2 * count)
        job.has_long = job.marks + count
        self.has_long = run_brief_tasks(measure_task, job, ceil_div(job.blocks, TASK_BLOCKS)) > 0
        for block in range(1, count):
            if job.marks[block] < 0 or (self.rows + job.marks[block]) >> 62:
                self.rows = -1
                break
            self.rows = job.marks[block] = self.rows + job.marks[block]

    def __dealloc__(self):
        PyMem_Free(self.job.marks)

    cdef bint run(
        self, StretchFunction function, Job* job, cnp.ndarray per_sequence, cnp.ndarray per_row,
        cnp.ndarray indices
    ) except -1:
        job.function = job.on_rows = function
        job.per_sequence, job.per_row = cnp.PyArray_BYTES(per_sequence), cnp.PyArray_BYTES(per_row)
        job.per_sequence_end = job.per_sequence + cnp.PyArray_NBYTES(per_sequence)
        job.per_row_end = end_of(per_row)
        if indices is not None:
            job.indices, job.index_format = cnp.PyArray_BYTES(indices), format_of(indices.descr)
        job.planes = cnp.PyArray_SIZE(per_sequence) // (job.sequences * job.width)
        if function == reduce_stretch and is_worth_turning(job):
            job.function = reduce_turned
        elif job.mode == MEAN and is_worth_turning(job):
            job.function = spread_turned
        job.strips = ceil_div(job.width, STRIP)
        cdef Py_ssize_t step_bytes = max(min(job.width, <Py_ssize_t>STRIP) * job.format.size, 4)
        job.task_steps = task_bytes(cnp.PyArray_NBYTES(per_row)) // step_bytes
        job.task_steps *= PART // 8 if job.only_long else 1  # a part is then one item's work
        # A task takes the same stretch of several planes, which share the work on the lengths.
        job.planes_per_task = min(max(job.task_steps // PLANE_STEPS, 1), job.planes)
        if job.task_steps < self.rows + job.sequences:
            job.task_steps //= job.planes_per_task
        else:
            job.planes_per_task = job.task_steps // (self.rows + job.sequences)
        job.stretches = ceil_div(self.rows + job.sequences, job.task_steps)
        cdef Py_ssize_t groups = ceil_div(job.planes, job.planes_per_task)
        return not run_brief_tasks(path_task, job, groups * job.strips * job.stretches)

    cdef Job job_for(self, Mode mode, cnp.ndarray source, Py_ssize_t width) noexcept:
        cdef Job job = self.job
        job.format, job.width, job.row_step = format_of(source.descr), width, width
        job.mode, job.rows = mode, self.rows
        return job

    def spread(self, cnp.ndarray source, cnp.ndarray result, cnp.ndarray indices, tuple options):
        mode, width = options
        cdef Job job = self.job_for(MODES[mode], source, width)
        if indices is None:
            return self.run(repeat_stretch, &job, source, result, None)
        return self.run(route_stretch, &job, source, result, indices)

    def reduce(self, cnp.ndarray source, cnp.ndarray result, cnp.ndarray indices, tuple options):
        mode, width, row_step, fill = options
        cdef Job job = self.job_for(MODES[mode], source, width)
        job.fill, job.row_step, job.stage = fill, row_step, stage
        job.add_any, job.least_woven = ADDERS[<int>job.format.kind - <int>FLOAT16], 2 * PART
        if cnp.PyArray_SIZE(result) <= MAX_WOVEN * job.sequences:
            job.least_woven = LEAST_WOVEN
        if not self.has_long:
            return self.run(reduce_stretch, &job, result, source, indices)
        job.part_count = cnp.PyArray_SIZE(result) // job.sequences * (self.rows // PART)
        job.parts = <double*>zeroed_words(job.part_count << (indices is not None))
        try:
            if not self.run(reduce_stretch, &job, result, source, indices):
                return False
            job.only_long = True
            return self.run(join_parts, &job, result, source, indices)
        finally:
            PyMem_Free(job.parts)
