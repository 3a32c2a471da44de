"""Values moved between a pooled array and a full one, at the places that indices name.

Each task owns a slab of the full array and visits the pooled items whose windows reach it,
skipping those that point elsewhere. So no two threads write one cell, and items that share a
cell meet it in the order of the walk. An item that no slab takes shows in the count returned.
"""

cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from pyx_ops._kernels.convert cimport FLOAT16, FLOAT64, Format, format_of, load_run, store_run
from pyx_ops._kernels.lanes cimport (
    half,
    prefetch,
    prefetch_range,
    read_item,
    real,
    to_half,
    usually,
    write_item,
)
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div, run_tasks, task_bytes
from pyx_ops._kernels.unpool_job cimport (
    ADD,
    CHECK,
    CHUNK,
    CLEAR,
    MOVE,
    PLACE,
    ROUND,
    TAKE,
    Axis,
    Chunk,
    Dim,
    Job,
    Operation,
    Phase,
    Slab,
    Split,
    collected,
    locate,
)

cnp.import_array()

cdef enum:
    BATCH = 8
    PREFETCH_BYTES = 2048
    LONG_UNIT = 32  # so many adjacent items are worth a visit of their own
    SPARSE_BYTES = 128  # of scratch for each item

cdef struct Bytes16:
    char bytes[16]

cdef struct Bytes32:
    char bytes[32]

ctypedef fused item:  # floats are added; all else only moves
    int8_t
    int16_t
    int32_t
    int64_t
    Bytes16
    Bytes32
    float
    double

OPERATIONS = {"place": PLACE, "add": ADD, "take": TAKE}


cdef inline Py_ssize_t move_batch(
    Operation operation, item* full, uint64_t width, int8_t* unclaimed, const int64_t* offsets,
    uint64_t low, item* pooled, const Py_ssize_t* places, Py_ssize_t first, int count
) noexcept nogil:
    """Return how many items lay outside the slab.

    Cells are all read ahead: a load may have to wait for the address of every earlier store.
    """
    cdef uint64_t[BATCH] cells
    cdef Py_ssize_t skipped = 0
    cdef item* cell
    cdef item* own
    cdef int i
    for i in range(count):
        cells[i] = read_item(offsets + first + i, False) - low
    for i in range(count):
        if not usually(cells[i] < width):
            skipped += 1
            continue
        cell, own = full + cells[i], pooled + (first + i if places == NULL else places[first + i])
        if item is float or item is double:
            write_item(cell, <item>(read_item(cell, False) + read_item(own, False)))
        elif item is Bytes16 or item is Bytes32:
            memcpy(cell, own, sizeof(item))
        elif operation == PLACE:
            memcpy(cell, own, sizeof(item))
        else:
            write_item(own, <item>(read_item(cell, False) & unclaimed[cells[i]]))
            unclaimed[cells[i]] = 0
    return skipped


cdef inline Py_ssize_t move_items(
    Operation operation, Slab* slab, const int64_t* offsets, uint64_t low, item* pooled,
    const Py_ssize_t* places, Py_ssize_t count
) noexcept nogil:
    """Taking goes backwards, so that the item which won a cell comes to it first."""
    cdef item* full = <item*>slab.full
    cdef int8_t* unclaimed = slab.unclaimed
    cdef uint64_t width = slab.width
    cdef Py_ssize_t i, done = 0, skipped = 0, pace = slab.pace
    cdef const char* coming = slab.coming
    slab.coming -= count * pace
    while operation != TAKE and done + BATCH <= count:
        skipped += move_batch(operation, full, width, NULL, offsets, low, pooled, NULL, done, BATCH)
        done += BATCH
    while operation == TAKE and 4 * pace <= CACHE_LINE and count >= 4:
        coming, count = coming - 4 * pace, count - 4
        prefetch(coming)
        for i in range(count + 3, count - 1, -1):
            skipped += move_batch(TAKE, full, width, unclaimed, offsets, low, pooled, places, i, 1)
    for done in range(done, count):
        i = count - 1 - done if operation == TAKE else done
        if operation == TAKE:
            prefetch(coming - done * pace)
        skipped += move_batch(operation, full, width, unclaimed, offsets, low, pooled, places, i, 1)
    return skipped


cdef inline Py_ssize_t add_items(
    Slab* slab, const int64_t* offsets, uint64_t low, real* pooled, Py_ssize_t count
) noexcept nogil:
    cdef Format format = slab.job.format
    cdef real[CHUNK] staged
    if format.size != sizeof(real) or format.swapped:
        load_run(format, <char*>pooled, format.size, count, &staged[0])
        pooled = staged
    return move_items(ADD, slab, offsets, low, pooled, NULL, count)


cdef inline Py_ssize_t take_items(
    Slab* slab, const int64_t* offsets, uint64_t low, char* pooled, const Py_ssize_t* places,
    Py_ssize_t count
) noexcept nogil:
    if slab.job.format.size == 4:
        return move_items(TAKE, slab, offsets, low, <int32_t*>pooled, places, count)
    if slab.job.format.size == 8:
        return move_items(TAKE, slab, offsets, low, <int64_t*>pooled, places, count)
    return move_items(TAKE, slab, offsets, low, <int16_t*>pooled, places, count)


cdef void tend_scratch(
    const Slab* slab, const int64_t* offsets, uint64_t low, Py_ssize_t count
) noexcept nogil:
    cdef float* sums = <float*>slab.full
    cdef uint64_t cell
    cdef Py_ssize_t i
    for i in range(count):
        cell = read_item(offsets + i, False) - low
        if cell >= slab.width:
            continue
        if slab.job.operation == TAKE:
            slab.unclaimed[cell] = -1
            prefetch(slab.full + cell * slab.job.format.size)
        elif slab.phase == CLEAR:
            sums[cell] = 0
        else:
            write_item(slab.rounded + cell, to_half(sums[cell]))


cdef void visit(Slab* slab, Py_ssize_t position, Py_ssize_t count, Py_ssize_t base) noexcept nogil:
    cdef const Job* job = slab.job
    cdef int64_t[CHUNK] space
    cdef int64_t[CHUNK] adjacent_indices
    cdef Bytes32[CHUNK] adjacent
    cdef Py_ssize_t i, skipped = 0, size = job.format.size, index_size = job.index_format.size
    cdef const char* indices = job.indices + position * index_size
    cdef const int64_t* offsets = locate(
        slab, collected(job, indices, count, index_size, <char*>adjacent_indices), count, space
    )
    cdef char* pooled = job.pooled + position * size
    cdef uint64_t low = slab.low - base
    cdef Py_ssize_t ahead = -2 * CHUNK if job.operation == TAKE else 2 * CHUNK
    if not job.spaced:
        prefetch_range(indices + ahead * index_size, count * index_size)
        prefetch_range(pooled + ahead * size, count * size)
    if offsets == NULL:
        return
    if slab.phase != MOVE:
        tend_scratch(slab, offsets, low, count)
        return
    if job.operation in (PLACE, ADD):
        pooled = <char*>collected(job, pooled, count, size, <char*>adjacent)
    if job.operation == CHECK:
        for i in range(count):
            skipped += read_item(offsets + i, False) - low >= slab.width
    elif job.operation == ADD and job.format.kind == FLOAT64:
        skipped = add_items(slab, offsets, low, <double*>pooled, count)
    elif job.operation == ADD:
        skipped = add_items(slab, offsets, low, <float*>pooled, count)
    elif job.operation == TAKE and job.spaced:
        skipped = take_items(slab, offsets, low, pooled, job.chunk.places, count)
    elif job.operation == TAKE:
        skipped = take_items(slab, offsets, low, pooled, NULL, count)
    elif size == 4:
        skipped = move_items(PLACE, slab, offsets, low, <int32_t*>pooled, NULL, count)
    elif size == 8:
        skipped = move_items(PLACE, slab, offsets, low, <int64_t*>pooled, NULL, count)
    elif size == 2:
        skipped = move_items(PLACE, slab, offsets, low, <int16_t*>pooled, NULL, count)
    elif size == 1:
        skipped = move_items(PLACE, slab, offsets, low, <int8_t*>pooled, NULL, count)
    elif size == 16:
        skipped = move_items(PLACE, slab, offsets, low, <Bytes16*>pooled, NULL, count)
    elif size == 32:
        skipped = move_items(PLACE, slab, offsets, low, <Bytes32*>pooled, NULL, count)
    slab.handled += count - skipped


cdef void walk(Slab* slab, int number, Py_ssize_t position, Py_ssize_t base) noexcept nogil:
    cdef const Job* job = slab.job
    cdef Dim dim = job.dims[number]
    cdef bint innermost = number + 1 == job.ndim
    cdef Py_ssize_t first = slab.first if number == job.split.dim else 0
    cdef Py_ssize_t stop = slab.stop if number == job.split.dim else dim.count
    cdef Py_ssize_t turn, j, chunk, channel, count, jump = job.chunk_units if innermost else 1
    cdef Py_ssize_t turns = 1 if first < stop <= first + jump else ceil_div(stop - first, jump)
    for turn in range(turns):
        j = first + jump * (turns - 1 - turn if job.operation == TAKE else turn)
        if dim.axis >= 0:
            slab.starts[dim.axis] = j * job.axes[dim.axis].stride - job.axes[dim.axis].before
        if not innermost:
            walk(slab, number + 1, position + j * dim.step, base + j * dim.full_step)
        elif job.unit <= CHUNK:
            visit(slab, position + j * dim.step, min(jump, stop - j) * job.unit, base)
        else:
            for chunk in range(ceil_div(job.channels, CHUNK)):
                channel = chunk * CHUNK
                count = min(job.channels - channel, <Py_ssize_t>CHUNK)
                visit(slab, position + j * dim.step + channel, count, base + channel)


cdef void walk_planes(Slab* slab, Phase phase, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    slab.phase = phase
    if slab.job.chunk_planes > 1:
        visit(slab, first * slab.job.pooled_plane, count * slab.job.pooled_plane, 0)
    else:
        walk(slab, 0, first * slab.job.pooled_plane, 0)


cdef inline Py_ssize_t first_window(const Split* split, Py_ssize_t start) noexcept nogil:
    return ceil_div(start * split.parts, split.stride)


cdef Py_ssize_t slab_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef Split split = job.split
    if job.operation == TAKE:  # one stream from the end, which prefetching can follow
        number = job.tasks - 1 - number
    cdef Py_ssize_t turn, plane, first_plane = number // job.slabs * job.planes_per_task
    cdef Py_ssize_t planes = min(job.planes_per_task, job.planes - first_plane)
    cdef Py_ssize_t low = number % job.slabs * split.slab_length
    cdef Py_ssize_t high = min(low + split.slab_length, split.length)
    cdef Py_ssize_t first = 0, stop = split.size, size = job.format.size
    cdef bint sums_in_scratch = job.operation == ADD and job.format.kind == FLOAT16
    cdef char* full
    cdef Slab slab
    if low > 0:
        first = min(first_window(&split, max(low + split.before - split.span + 1, 0)), stop)
    if high < split.length:
        stop = min(first_window(&split, high + split.before), stop)
    slab.job, slab.handled, slab.unclaimed = job, 0, <int8_t*>scratch
    slab.starts = [-job.axes[0].before, -job.axes[1].before, -job.axes[2].before]
    slab.first = first * (job.dims[split.dim].count // split.size)
    slab.stop = stop * (job.dims[split.dim].count // split.size)
    slab.low = low * (job.full_plane // split.length)
    cdef Py_ssize_t count, width = (high - low) * (job.full_plane // split.length)
    slab.pace = job.full_plane // job.pooled_plane * size
    slab.pace = slab.pace if slab.pace <= CACHE_LINE else 0  # beyond, most lines are not needed
    cdef Py_ssize_t lead = min(split.span, split.length) * (job.full_plane // split.length) * size
    lead += PREFETCH_BYTES
    for turn in range(ceil_div(planes, job.chunk_planes)):
        plane = turn * job.chunk_planes
        count = min(job.chunk_planes, planes - plane)
        plane = first_plane + (planes - plane - count if job.operation == TAKE else plane)
        slab.width = count * width
        full = job.full + (plane * job.full_plane + slab.low) * size
        slab.full, slab.rounded = scratch if sums_in_scratch else full, <half*>full
        slab.coming = full + slab.width * size - lead
        if job.sparse and (sums_in_scratch or job.operation == TAKE):
            walk_planes(&slab, CLEAR, plane, count)
        elif job.operation == TAKE:
            memset(slab.unclaimed, -1, slab.width)
        elif sums_in_scratch:
            memset(scratch, 0, slab.width * sizeof(float))
        if job.operation in (PLACE, ADD) and (job.sparse or not sums_in_scratch):
            memset(full, 0, slab.width * size)
        walk_planes(&slab, MOVE, plane, count)
        if sums_in_scratch and job.sparse:
            walk_planes(&slab, ROUND, plane, count)
        elif sums_in_scratch:
            store_run(FLOAT16, <const float*>scratch, slab.width, full)
    return slab.handled


cdef class Unpool:
    """A walk over a pooled array, prepared for one dense layout.

    `axes` are three (length, step, stride, before, span), `dims` are (count, step, full step, axis)
    and `split` has the fields of its struct.
    """

    cdef Job job
    cdef Chunk chunk

    def __init__(
        self, operation, axes, dims, split, decoded_axes, channels, planes, pooled_plane, full_plane
    ):
        cdef Job* job = &self.job
        cdef Py_ssize_t i
        job.operation = OPERATIONS[operation]
        job.cells, job.ndim, job.decoded_axes, job.channels = 1, len(dims), decoded_axes, channels
        job.narrow = job.index_is_offset = True
        for i, (length, step, stride, before, span) in reversed(list(enumerate(axes))):
            job.index_is_offset &= length == 1 or step == job.cells
            shift = min((length - 1).bit_length(), 31)
            multiplier = -(-(1 << 31 + shift) // length)
            job.axes[i] = Axis(length, stride, before, span, step, multiplier, shift)
            job.narrow &= max(full_plane, before + span + stride * pooled_plane) < 1 << 31
            job.cells *= length
        job.index_is_offset &= job.cells == full_plane
        for i, (count, step, full_step, axis) in enumerate(dims):
            job.dims[i] = Dim(count, step, full_step, axis)
        dim, size, length, stride, parts, before, span, slab_length = split
        job.split = Split(dim, size, length, stride, parts, before, span, slab_length)
        job.planes, job.pooled_plane, job.full_plane = planes, pooled_plane, full_plane
        job.sparse = full_plane * (1 if job.operation == TAKE else 4) >= SPARSE_BYTES * pooled_plane
        job.slabs = ceil_div(length, slab_length)
        plane_bytes = 4 * full_plane + 12 * pooled_plane
        job.planes_per_task = max(task_bytes(planes * plane_bytes) // plane_bytes, 1)
        job.tasks = ceil_div(job.planes, job.planes_per_task) * job.slabs
        self.shape_chunk()

    cdef void shape_chunk(self) noexcept:
        """Fold short rows into the dim outside them, so that chunks stay long."""
        cdef Job* job = &self.job
        cdef Dim dim
        cdef Py_ssize_t i, stride
        cdef bint folds = True
        job.chunk, job.unit = &self.chunk, job.channels
        for i in range(CHUNK):
            self.chunk.channels[i] = i % job.channels
        while folds:
            dim = job.dims[job.ndim - 1]
            folds = (
                job.ndim - 1 > job.split.dim
                and job.dims[job.ndim - 2].axis >= 0
                and dim.step == job.unit
                and job.dims[job.ndim - 2].step == dim.count * dim.step <= CHUNK
            )
            stride = job.axes[dim.axis].stride if job.narrow else 1
            for i in range(CHUNK):
                self.chunk.windows[dim.axis][i] = i // job.unit % dim.count * stride
            if folds:
                job.ndim, job.unit = job.ndim - 1, job.unit * dim.count
        job.spaced = job.unit != dim.step and job.unit < LONG_UNIT and dim.count > 1
        job.chunk_units = max(CHUNK // job.unit, 1) if job.spaced or job.unit == dim.step else 1
        for i in range(CHUNK if job.spaced else 0):
            self.chunk.places[i] = i // job.unit % dim.count * dim.step + i % job.unit
        job.chunk_planes = 1
        if job.ndim == job.slabs == 1 and job.narrow and job.unit == dim.step:
            job.chunk_planes = max(min(CHUNK // job.pooled_plane, job.planes_per_task), 1)
        if job.chunk_planes > 1:
            job.index_is_offset = False
            for i in range(CHUNK):
                self.chunk.channels[i] += i // job.pooled_plane * job.full_plane

    def run(self, cnp.ndarray source, cnp.ndarray result, cnp.ndarray indices, only_checks=False):
        """Return whether every item found its cell."""
        cdef Job job = self.job
        job.operation = CHECK if only_checks else job.operation
        job.format, job.index_format = format_of(source.descr), format_of(indices.descr)
        job.pooled = cnp.PyArray_BYTES(result if job.operation == TAKE else source)
        job.full = cnp.PyArray_BYTES(source if job.operation == TAKE else result)
        job.indices = cnp.PyArray_BYTES(indices)
        cdef Py_ssize_t scratch_bytes = 0
        cdef Py_ssize_t slab_items = job.full_plane // job.split.length * job.split.slab_length
        slab_items *= job.chunk_planes
        if job.operation == TAKE:
            scratch_bytes = slab_items
        elif job.operation == ADD and job.format.kind == FLOAT16:
            scratch_bytes = slab_items * sizeof(float)
        handled = run_tasks(slab_task, &job, job.tasks, scratch_bytes)
        return handled == job.planes * job.pooled_plane
