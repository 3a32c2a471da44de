"""Values moved between a pooled array and a full one, at the places that indices name.

Each task owns a slab of the full array and visits the pooled items whose windows reach it,
skipping those that point elsewhere. So no two threads write one cell, and items that share a
cell meet it in the order of the walk. An item that no slab takes shows in the count returned.
"""

cimport numpy as cnp
from libc.stdint cimport int8_t, int64_t
from libc.string cimport memset

from pyx_ops._kernels.convert cimport FLOAT16, FLOAT64, format_of, store_run
from pyx_ops._kernels.lanes cimport prefetch_range
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div, run_tasks, task_bytes
from pyx_ops._kernels.unpool_job cimport (
    ADD,
    CHECK,
    CHUNK,
    CLEAR,
    FETCH,
    LONE,
    MOVE,
    PLACE,
    RUNNING,
    TAKE,
    Axis,
    Chunk,
    Dim,
    Job,
    Phase,
    Slab,
    Split,
    collected,
    locate,
)
from pyx_ops._kernels.unpool_moves cimport (
    Bytes32,
    Moves,
    add_items,
    clear_marks,
    inside_only,
    move_sized,
)

cnp.import_array()

cdef enum:
    ZEROED_BYTES = 1 << 16  # at a time, just ahead of the walk
    PREFETCH_BYTES = 2048
    LONG_UNIT = 32  # so many adjacent items are worth a visit of their own
    # With so many cells for each item, it is quicker to touch only the scratch that is used.
    SPARSE_MARKS = 128
    SPARSE_SUMS = 10

OPERATIONS = {"place": PLACE, "add": ADD, "take": TAKE}


cdef void visit(Slab* slab, Py_ssize_t position, Py_ssize_t count, Py_ssize_t base) noexcept nogil:
    cdef const Job* job = slab.job
    cdef int64_t[CHUNK] space, adjacent_indices
    cdef Py_ssize_t[CHUNK] places
    cdef Bytes32[CHUNK] adjacent
    cdef Py_ssize_t size = job.format.size, index_size = job.index_format.size
    cdef const char* indices = job.indices + position * index_size
    cdef const int64_t* offsets = locate(
        slab, collected(job, indices, count, index_size, <char*>adjacent_indices), count, space
    )
    cdef char* pooled = job.pooled + position * size
    cdef Py_ssize_t moved, ahead = -2 * CHUNK if job.operation == TAKE else 2 * CHUNK
    cdef Moves moves = Moves(offsets, slab.low - base, NULL, count)
    if not job.spaced:
        prefetch_range(indices + ahead * index_size, count * index_size)
        prefetch_range(pooled + ahead * size, count * size)
    elif job.operation == TAKE:
        moves.places = &job.chunk.places[0]
    if offsets == NULL:
        return
    if slab.at_edge or job.operation == CHECK:
        moves = inside_only(moves, slab.width, space, places)
    if slab.phase == CLEAR:
        clear_marks(slab, moves)
        return
    if job.operation in (PLACE, ADD):
        pooled = <char*>collected(job, pooled, count, size, <char*>adjacent)
    if job.operation == CHECK:
        moved = moves.count
    elif job.operation == TAKE:
        if job.unique:
            moved = move_sized(FETCH, slab, moves, pooled)
        else:
            moved = move_sized(TAKE, slab, moves, pooled)
        slab.coming -= count * slab.pace
    elif job.operation == PLACE:
        moved = move_sized(PLACE, slab, moves, pooled)
    elif job.format.kind == FLOAT64:
        moved = add_items(slab, moves, <double*>pooled, count)
    else:
        moved = add_items(slab, moves, <float*>pooled, count)
    slab.handled, slab.at_edge = slab.handled + moved, 5 * moved < 4 * count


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
    cdef const Job* job = slab.job
    cdef Dim folded = job.dims[job.split.dim]
    cdef Py_ssize_t window, position = first * job.pooled_plane
    slab.phase = phase
    if job.chunk_planes > 1:
        visit(slab, position, count * job.pooled_plane, 0)
        return
    if job.split.dim >= job.ndim:  # a chunk always takes as many windows, some of them in vain
        window = min(slab.first, folded.count - job.split.most_windows)
        position += window * folded.step
        slab.starts[folded.axis] = window * job.axes[folded.axis].stride
        slab.starts[folded.axis] -= job.axes[folded.axis].before
    walk(slab, 0, position, 0)


cdef inline Py_ssize_t windows_before(const Split* split, Py_ssize_t cell) noexcept nogil:
    """How many start before a cell, in steps of the split dim."""
    cdef Py_ssize_t start = max(cell + split.before, 0)
    return min(ceil_div(start * split.parts, split.stride), split.size) * split.steps


cdef void zero_and_walk(Slab* slab, Phase phase, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """A thick slab grows just ahead of the walk, so that its zeros are still in the cache."""
    cdef const Job* job = slab.job
    cdef const Split* split = &job.split
    cdef Py_ssize_t size = job.format.size, row = split.row
    cdef Py_ssize_t zeroed = 0, width = slab.width, begin = slab.first, end = slab.stop
    cdef Py_ssize_t rows = 0
    while job.grows and (width - zeroed) * size > ZEROED_BYTES:
        rows += max(ZEROED_BYTES // (row * size), 1)
        if rows + split.span >= width // row:
            break
        slab.width = (rows + split.span) * row
        slab.stop = windows_before(split, slab.low // row + rows)
        memset(slab.full + zeroed * size, 0, (slab.width - zeroed) * size)
        walk_planes(slab, phase, first, count)
        zeroed, slab.first = slab.width, slab.stop
    slab.width, slab.stop = width, end
    memset(slab.full + zeroed * size, 0, (width - zeroed) * size)
    walk_planes(slab, phase, first, count)
    slab.first = begin


cdef void add_halves(Slab* slab, Py_ssize_t plane, Py_ssize_t count, char* scratch) noexcept nogil:
    """Sums are in float32, which they need only if two items share a cell."""
    cdef Py_ssize_t handled = slab.handled
    cdef char* result = slab.full
    if not slab.job.overlaps:
        slab.clashed = 0
        zero_and_walk(slab, LONE, plane, count)
        if not slab.clashed:
            return
    slab.handled = handled
    if slab.job.sparse:
        slab.sums = <float*>scratch
        zero_and_walk(slab, RUNNING, plane, count)
    else:
        slab.full = scratch
        memset(scratch, 0, slab.width * sizeof(float))
        walk_planes(slab, MOVE, plane, count)
        store_run(FLOAT16, <const float*>scratch, slab.width, result)


cdef Py_ssize_t slab_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef const Split* split = &job.split
    if job.operation == TAKE:  # one stream from the end, which prefetching can follow
        number = job.tasks - 1 - number
    cdef Py_ssize_t turn, plane, count, first_plane = number // job.slabs * job.planes_per_task
    cdef Py_ssize_t planes = min(job.planes_per_task, job.planes - first_plane)
    cdef Py_ssize_t low = number % job.slabs * split.slab_length
    cdef Py_ssize_t high = min(low + split.slab_length, split.length)
    cdef Py_ssize_t size = job.format.size, row = split.row
    cdef Py_ssize_t lead = min(split.span, split.length) * row * size + PREFETCH_BYTES
    cdef bint marks = job.operation == TAKE and not job.unique
    cdef Slab slab
    slab.job, slab.handled, slab.unclaimed, slab.low = job, 0, <int8_t*>scratch, low * row
    slab.at_edge = False
    slab.starts = [-job.axes[0].before, -job.axes[1].before, -job.axes[2].before]
    slab.first = windows_before(split, low - split.span + 1) if low else 0
    slab.stop = windows_before(split, high) if high < split.length else split.size * split.steps
    slab.pace = job.full_plane // job.pooled_plane * size
    slab.pace = slab.pace if slab.pace <= CACHE_LINE else 0  # beyond, most lines are not needed
    for turn in range(ceil_div(planes, job.chunk_planes)):
        plane = turn * job.chunk_planes
        count = min(job.chunk_planes, planes - plane)
        plane = first_plane + (planes - plane - count if job.operation == TAKE else plane)
        slab.width = count * (high - low) * row
        slab.full = job.full + (plane * job.full_plane + slab.low) * size
        slab.coming = slab.full + slab.width * size - lead
        if job.operation == ADD and job.format.kind == FLOAT16:
            add_halves(&slab, plane, count, scratch)
        elif job.operation in (PLACE, ADD):
            zero_and_walk(&slab, MOVE, plane, count)
        else:
            if marks and job.sparse:
                walk_planes(&slab, CLEAR, plane, count)
            elif marks:
                memset(slab.unclaimed, -1, slab.width)
            walk_planes(&slab, MOVE, plane, count)
    return slab.handled


cdef class Unpool:
    """A walk over a pooled array, prepared for one dense layout.

    `axes` are three (length, step, stride, before, span), `dims` are (count, step, full step, axis)
    and `split` is the dim that slabs divide, its Windows and their length.
    """

    cdef Job job
    cdef Chunk chunk
    cdef bint has_long_tasks

    def __init__(
        self, operation, axes, dims, split, overlaps, trusts_windows, checks_windows, decoded_axes,
        channels, planes, pooled_plane, full_plane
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
        dim, windows, slab_length = split
        length, size, _, stride, before, _, parts = windows
        crossing = -(-(slab_length + windows.span - 1) * parts // stride)
        job.split = Split(
            dim, size, length, stride, parts, before, windows.span, full_plane // length,
            slab_length, dims[dim][0] // size, min(crossing, size) if slab_length < length else size
        )
        job.overlaps, job.grows = overlaps, trusts_windows and dim == 0
        job.unique = checks_windows and not overlaps
        job.planes, job.pooled_plane, job.full_plane = planes, pooled_plane, full_plane
        cells = full_plane // pooled_plane
        job.sparse = cells >= (SPARSE_MARKS if job.operation == TAKE else SPARSE_SUMS)
        job.slabs = ceil_div(length, slab_length)
        plane_bytes = 4 * full_plane + 12 * pooled_plane
        job.planes_per_task = max(task_bytes(planes * plane_bytes) // plane_bytes, 1)
        job.tasks = ceil_div(job.planes, job.planes_per_task) * job.slabs
        self.has_long_tasks = planes * plane_bytes >= 2 * job.tasks * task_bytes(0)
        self.shape_chunk()

    cdef void shape_chunk(self) noexcept:
        """Fold short rows into the dim outside them, so that chunks stay long."""
        cdef Job* job = &self.job
        cdef Dim dim
        cdef Py_ssize_t i, step, stride, count
        cdef bint folds = True, joins = True
        job.chunk, job.unit = &self.chunk, job.channels
        for i in range(CHUNK):
            self.chunk.channels[i] = self.chunk.places[i] = i % job.channels
        while folds:
            dim = job.dims[job.ndim - 1]
            count = job.split.most_windows if 0 < job.split.dim == job.ndim - 1 else dim.count
            joins = job.spaced or job.unit < LONG_UNIT or dim.step == job.unit
            folds = joins and job.ndim > 1 and job.dims[job.ndim - 2].axis >= 0
            folds = folds and count <= CHUNK // job.unit
            count = count if folds else dim.count
            job.spaced |= joins and dim.step != job.unit and count > 1
            stride = job.axes[dim.axis].stride if job.narrow else 1
            for i in range(CHUNK):
                step = i // job.unit % count
                self.chunk.windows[dim.axis][i] = step * stride
                self.chunk.places[i] += step * dim.step
            if folds:
                job.ndim, job.unit = job.ndim - 1, job.unit * count
        job.chunk_units = max(CHUNK // job.unit, 1) if joins else 1
        job.chunk_planes = 1
        if job.ndim == job.slabs == 1 and job.narrow and job.unit == dim.step and not job.spaced:
            job.chunk_planes = max(min(CHUNK // job.pooled_plane, job.planes_per_task), 1)
        if job.chunk_planes > 1:
            job.index_is_offset = job.grows = False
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
        cdef Py_ssize_t slab_items = job.split.row * job.split.slab_length
        slab_items *= job.chunk_planes
        if job.operation == TAKE and not job.unique:
            scratch_bytes = slab_items
        elif job.operation == ADD and job.format.kind == FLOAT16:
            scratch_bytes = slab_items * sizeof(float)
        handled = run_tasks(slab_task, &job, job.tasks, scratch_bytes, self.has_long_tasks)
        return handled == job.planes * job.pooled_plane
