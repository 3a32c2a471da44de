"""Values moved between a pooled array and a full one, at the places that indices name.

Each task owns a slab of the full array and visits the pooled items whose windows reach it,
skipping those that point elsewhere. So no two threads write one cell, and items that share a
cell meet it in the order of the walk. An item that no slab takes shows in the count returned.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from pyx_ops._kernels.convert cimport (
    FLOAT16,
    FLOAT64,
    INT64,
    Format,
    format_of,
    load_run,
    store_run,
)
from pyx_ops._kernels.lanes cimport MAX_ITEM_BYTES, read_as, read_item, real, write_item
from pyx_ops._kernels.parallel cimport TASK_BYTES, ceil_div, run_tasks

cnp.import_array()

cdef enum:
    MAX_DIMS = 6  # three pooled axes, and what lies inside each
    CHUNK = 256  # items located at a time

cdef enum Operation:
    CHECK, PLACE, ADD, TAKE

OPERATIONS = {"check": CHECK, "place": PLACE, "add": ADD, "take": TAKE}

cdef struct Axis:  # a pooled one. Doubles hold any position exactly, and divide in vectors.
    double length, inverse
    double step  # in the full array, in items
    double stride, before, span

cdef struct Dim:  # of the walk over the pooled array
    Py_ssize_t count, step
    Py_ssize_t full_step  # 0 on a pooled axis
    int axis  # -1 on any other

cdef struct Split:  # the outermost pooled axis, which slabs divide
    int dim
    Py_ssize_t size, length, stride, before, span
    Py_ssize_t slab_length

cdef struct Job:
    Axis axes[3]  # in logical order, padded in front
    Dim dims[MAX_DIMS]
    int ndim
    Split split
    int decoded_axes  # if none, an index times `channels` is an offset
    uint64_t cells  # that an index can name
    Py_ssize_t channels, chunk_pixels
    const int64_t* item_channels  # of each item in a chunk
    const double* item_shifts  # of its window along the last dim
    Py_ssize_t planes, planes_per_task, slabs, pooled_plane, full_plane
    Operation operation
    Format format, index_format
    char* pooled
    const char* indices
    char* full

cdef struct Slab:
    const Job* job
    Py_ssize_t first, stop  # the walk's range on the split dim
    uint64_t low, width  # the items owned, within their plane
    char* full  # the first of them
    uint8_t* seen
    double starts[3]  # of the current window
    Py_ssize_t handled


cdef inline double nearest(double value) noexcept nogil:
    return (value + 6755399441055744.0) - 6755399441055744.0  # doubles are 1 apart there


cdef inline void decode(
    const Slab* slab, const int64_t* indices, Py_ssize_t count, int64_t* offsets, int axes
) noexcept nogil:
    """Turn indices into offsets, or -1 outside the plane or the item's window."""
    cdef const Job* job = slab.job
    cdef Axis[3] geometry  # copies, which the stores below cannot alias
    cdef double[3] starts, moves
    cdef const int64_t* channels = job.item_channels
    cdef const double* shifts = job.item_shifts
    cdef double rest, outer, within, offset, two_52 = 4503599627370496.0
    cdef int64_t index, wrong, exponent = read_as[int64_t](&two_52), last_cell = job.cells - 1
    cdef Py_ssize_t i
    cdef int axis
    for axis in range(3):
        geometry[axis], starts[axis] = job.axes[axis], slab.starts[axis]
        moves[axis] = axis == job.dims[job.ndim - 1].axis
    for i in range(count):
        index = read_item(indices + i, False)
        wrong = index | <int64_t>(<uint64_t>last_cell - <uint64_t>index)  # in the sign bit
        index |= exponent  # converts to double without an instruction that AVX2 lacks
        rest, offset = read_as[double](&index) - two_52, two_52
        for axis in range(2, 2 - axes, -1):
            outer = 0
            if axis > 3 - axes:
                outer = nearest((rest + 0.5) * geometry[axis].inverse - 0.5)
                rest -= outer * geometry[axis].length
            offset += rest * geometry[axis].step
            within = rest - starts[axis] - moves[axis] * shifts[i]
            wrong |= read_as[int64_t](&within)
            within = geometry[axis].span - 1 - within
            wrong |= read_as[int64_t](&within)
            rest = outer
        index = (read_as[int64_t](&offset) ^ exponent) + channels[i]
        offsets[i] = -1 if wrong < 0 else index


cdef const int64_t* locate(
    const Slab* slab, Py_ssize_t position, Py_ssize_t step, Py_ssize_t count, int64_t* offsets
) noexcept nogil:
    """Return where in their plane `count` items go, using `offsets` if it is needed."""
    cdef const Job* job = slab.job
    cdef Format format = job.index_format
    cdef const int64_t* indices = <const int64_t*>(job.indices + position * format.size)
    cdef const int64_t* item_channels = job.item_channels
    cdef uint64_t index, cells = job.cells, channels = job.channels
    cdef Py_ssize_t i
    if format.kind != INT64 or format.swapped or step != 1:
        load_run(format, <const char*>indices, step * format.size, count, offsets)
        indices = offsets
    if job.decoded_axes == 3:
        decode(slab, indices, count, offsets, 3)
    elif job.decoded_axes:
        decode(slab, indices, count, offsets, 2)
    elif channels > 1:
        for i in range(count):
            index = read_item(indices + i, False)
            offsets[i] = (index * channels + item_channels[i]) | -<uint64_t>(index >= cells)
    else:
        return indices
    return offsets


cdef inline Py_ssize_t move_items(
    const Slab* slab, const int64_t* offsets, uint64_t low, char* pooled, Py_ssize_t step,
    Py_ssize_t count, size_t size
) noexcept nogil:
    cdef char[MAX_ITEM_BYTES] zero
    cdef char* full = slab.full
    cdef uint8_t* seen = slab.seen
    cdef uint64_t cell, width = slab.width
    cdef Py_ssize_t i, skipped = 0
    if slab.job.operation == PLACE:
        for i in range(count):
            cell = read_item(offsets + i, False) - low
            if cell < width:
                memcpy(full + cell * size, pooled + i * step * size, size)
            else:
                skipped += 1
        return skipped
    memset(zero, 0, size)
    for i in range(count - 1, -1, -1):  # backwards, so the item that won a cell comes first
        cell = read_item(offsets + i, False) - low
        if cell < width:
            memcpy(pooled + i * step * size, &zero[0] if seen[cell] else full + cell * size, size)
            seen[cell] = True
        else:
            skipped += 1
    return skipped


cdef inline Py_ssize_t add_items(
    const Slab* slab, const int64_t* offsets, uint64_t low, const char* pooled, Py_ssize_t step,
    Py_ssize_t count, real* full
) noexcept nogil:
    cdef Format format = slab.job.format
    cdef real[CHUNK] staged
    cdef const real* values = <const real*>pooled
    cdef uint64_t cell, width = slab.width
    cdef Py_ssize_t i, skipped = 0
    if format.size != sizeof(real) or format.swapped or step != 1:
        load_run(format, pooled, step * format.size, count, &staged[0])
        values = staged
    for i in range(count):
        cell = read_item(offsets + i, False) - low
        if cell < width:
            write_item(full + cell, read_item(full + cell, False) + read_item(values + i, False))
        else:
            skipped += 1
    return skipped


cdef void visit(
    Slab* slab, Py_ssize_t position, Py_ssize_t step, Py_ssize_t count, Py_ssize_t base
) noexcept nogil:
    cdef const Job* job = slab.job
    cdef int64_t[CHUNK] space
    cdef const int64_t* offsets = locate(slab, position, step, count, space)
    cdef Py_ssize_t i, skipped = 0, size = job.format.size
    cdef char* pooled = job.pooled + position * size
    cdef uint64_t low = slab.low - base
    if job.operation == CHECK:
        for i in range(count):
            skipped += read_item(offsets + i, False) - low >= slab.width
    elif job.operation == ADD and job.format.kind == FLOAT64:
        skipped = add_items(slab, offsets, low, pooled, step, count, <double*>slab.full)
    elif job.operation == ADD:
        skipped = add_items(slab, offsets, low, pooled, step, count, <float*>slab.full)
    elif size == 4:
        skipped = move_items(slab, offsets, low, pooled, step, count, 4)
    elif size == 8:
        skipped = move_items(slab, offsets, low, pooled, step, count, 8)
    elif size == 2:
        skipped = move_items(slab, offsets, low, pooled, step, count, 2)
    elif size == 1:
        skipped = move_items(slab, offsets, low, pooled, step, count, 1)
    else:
        skipped = move_items(slab, offsets, low, pooled, step, count, size)
    slab.handled += count - skipped


cdef void walk(Slab* slab, int number, Py_ssize_t position, Py_ssize_t base) noexcept nogil:
    cdef const Job* job = slab.job
    cdef Dim dim = job.dims[number]
    cdef bint innermost = number + 1 == job.ndim
    cdef Py_ssize_t first = slab.first if number == job.split.dim else 0
    cdef Py_ssize_t stop = slab.stop if number == job.split.dim else dim.count
    cdef Py_ssize_t turn, j, chunk, channel, count, jump = job.chunk_pixels if innermost else 1
    cdef Py_ssize_t turns = 1 if first < stop <= first + jump else ceil_div(stop - first, jump)
    for turn in range(turns):
        j = first + jump * (turns - 1 - turn if job.operation == TAKE else turn)
        if dim.axis >= 0:
            slab.starts[dim.axis] = j * job.axes[dim.axis].stride - job.axes[dim.axis].before
        if not innermost:
            walk(slab, number + 1, position + j * dim.step, base + j * dim.full_step)
        elif job.channels <= CHUNK:
            count = min(jump, stop - j) * job.channels
            visit(slab, position + j * dim.step, dim.step if job.channels == 1 else 1, count, base)
        else:
            for chunk in range(ceil_div(job.channels, CHUNK)):
                channel = chunk * CHUNK
                count = min(job.channels - channel, <Py_ssize_t>CHUNK)
                visit(slab, position + j * dim.step + channel, 1, count, base + channel)


cdef Py_ssize_t slab_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef Split split = job.split
    cdef Py_ssize_t plane, first_plane = number // job.slabs * job.planes_per_task
    cdef Py_ssize_t low = number % job.slabs * split.slab_length
    cdef Py_ssize_t high = min(low + split.slab_length, split.length)
    cdef Py_ssize_t first = 0, stop = split.size, size = job.format.size
    cdef bint sums_in_scratch = job.operation == ADD and job.format.kind == FLOAT16
    cdef char* full
    cdef Slab slab
    if low > 0:
        first = min(ceil_div(max(low + split.before - split.span + 1, 0), split.stride), stop)
    if high < split.length:
        stop = min(ceil_div(high + split.before, split.stride), stop)
    slab.job, slab.handled, slab.seen, slab.starts = job, 0, <uint8_t*>scratch, [0, 0, 0]
    slab.first = first * (job.dims[split.dim].count // split.size)
    slab.stop = stop * (job.dims[split.dim].count // split.size)
    slab.low = low * (job.full_plane // split.length)
    slab.width = (high - low) * (job.full_plane // split.length)
    for plane in range(first_plane, min(first_plane + job.planes_per_task, job.planes)):
        full = job.full + (plane * job.full_plane + slab.low) * size
        slab.full = scratch if sums_in_scratch else full
        if job.operation == TAKE:
            memset(slab.seen, False, slab.width)
        elif job.operation != CHECK:
            memset(slab.full, 0, slab.width * (sizeof(float) if sums_in_scratch else size))
        walk(&slab, 0, plane * job.pooled_plane, 0)
        if sums_in_scratch:
            store_run(FLOAT16, <const float*>scratch, slab.width, full)
    return slab.handled


cdef class Unpool:
    """A walk over a pooled array, prepared for one dense layout.

    `axes` are three (length, step, stride, before, span), `dims` are (count, step, full step, axis)
    and `split` is (dim, size, length, stride, before, span, slab length), as in the structs above.
    """

    cdef Job job
    cdef int64_t item_channels[CHUNK]
    cdef double item_shifts[CHUNK]

    def __init__(self, axes, dims, split, decoded_axes, channels, planes, pooled_plane, full_plane):
        cdef Job* job = &self.job
        cdef Py_ssize_t i
        job.cells, job.ndim, job.decoded_axes, job.channels = 1, len(dims), decoded_axes, channels
        for i, (length, step, stride, before, span) in enumerate(axes):
            job.axes[i] = Axis(length, 1.0 / length, step, stride, before, span)
            job.cells *= length
        for i, (count, step, full_step, axis) in enumerate(dims):
            job.dims[i] = Dim(count, step, full_step, axis)
        dim, size, length, stride, before, span, slab_length = split
        job.split = Split(dim, size, length, stride, before, span, slab_length)
        job.planes, job.pooled_plane, job.full_plane = planes, pooled_plane, full_plane
        job.slabs = ceil_div(length, slab_length)
        job.planes_per_task = max(TASK_BYTES // 4 // max(job.full_plane, job.pooled_plane), 1)
        job.chunk_pixels = max(CHUNK // job.channels, 1)
        for i in range(CHUNK):
            self.item_channels[i] = i % job.channels
            self.item_shifts[i] = i // job.channels * job.axes[job.dims[job.ndim - 1].axis].stride
        job.item_channels, job.item_shifts = self.item_channels, self.item_shifts

    def run(self, operation, cnp.ndarray source, cnp.ndarray indices, cnp.ndarray result):
        """Return whether every item found its cell."""
        cdef Job job = self.job
        job.operation = OPERATIONS[operation]
        job.format, job.index_format = format_of(source.dtype), format_of(indices.dtype)
        job.pooled = cnp.PyArray_BYTES(result if job.operation == TAKE else source)
        job.full = cnp.PyArray_BYTES(source if job.operation == TAKE else result)
        job.indices = cnp.PyArray_BYTES(indices)
        cdef Py_ssize_t scratch_bytes = 0
        cdef Py_ssize_t slab_items = job.full_plane // job.split.length * job.split.slab_length
        if job.operation == TAKE:
            scratch_bytes = slab_items
        elif job.operation == ADD and job.format.kind == FLOAT16:
            scratch_bytes = slab_items * sizeof(float)
        cdef Py_ssize_t tasks = ceil_div(job.planes, job.planes_per_task) * job.slabs
        return run_tasks(slab_task, &job, tasks, scratch_bytes) == job.planes * job.pooled_plane
