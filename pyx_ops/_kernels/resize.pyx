"""Separable resampling from per-axis tables, one cache-sized tile of the result at a time.

A tile takes one pass per resized axis, in the order given. The first pass reads the source, the
last writes the result, and the rest stay in scratch. Types convert only at those two ends. Two
passes of at most two taps may be paired into one, which gives the same bits and skips a buffer.
"""

cimport numpy as cnp
from libc.string cimport memcpy

import numpy as np

from pyx_ops._kernels.convert cimport FLOAT32, FLOAT64, end_of, format_of
from pyx_ops._kernels.lanes cimport MAX_DIMS, MAX_LANES, lane_count, prefetch_range, real, usually
from pyx_ops._kernels.parallel cimport ceil_div, run_tasks
from pyx_ops._kernels.resize_job cimport STAGE_ITEMS, Dim, Gather, Job, Pass, Tile
from pyx_ops._kernels.resize_pack cimport count_blocks, equal_terms, pack_tiles
from pyx_ops._kernels.resize_pass cimport (
    aim_prefetch,
    choose_loop,
    first_offset,
    source_lead,
    source_offset,
)
from pyx_ops._kernels.resize_rows cimport GATHER_ROWS, Cursor, Table, Term, gather_rows
from pyx_ops._kernels.resize_short cimport blend_planes, find_planes

include "resize_blend.pxi"
include "resize_pixels.pxi"

cnp.import_array()

cdef enum:
    CACHED_BYTES = 1 << 20  # a smaller source is likely to be in L2 already


cdef void gather_queued(Pass* step, real* stage) noexcept nogil:
    """Resample the queued rows along their length."""
    cdef const Job* job = step.job
    cdef const Term* terms = step.gather.terms
    cdef const Py_ssize_t* block_terms = step.block_terms
    cdef Py_ssize_t size = step.gather.rows * step.outputs
    cdef Py_ssize_t window = step.gather.rows * step.inputs
    cdef Py_ssize_t window_bytes = window * job.source_format.size
    cdef Py_ssize_t ahead = 0 if step.converts_source else step.ahead.source
    cdef int row, queued, lanes = lane_count(stage)
    cdef bint stages_target = step.converts_target or size < lanes
    cdef const real* rows[GATHER_ROWS]
    cdef real* targets[GATHER_ROWS]
    cdef const real* source
    cdef real* staged
    cdef Cursor coming = Cursor(step.queued_targets[0] + step.ahead.target, 0)
    if step.ahead.target:
        coming.step = GATHER_ROWS * lanes * job.result_format.size
    for row in range(GATHER_ROWS):
        queued = min(row, step.queued - 1)  # a short queue repeats its last row
        source = <const real*>step.queued_sources[queued]
        staged = stage + 2 * queued * job.stage_items
        # A pick reads a whole vector, which must not pass the end of the source.
        if step.converts_source or (
            step.reads_source and <const char*>(source + window + lanes) > job.source_end
        ):
            if row == queued:
                prefetch_range(<const char*>source + step.ahead.source, window_bytes)
                load_source(job, <const char*>source, window, staged)
            source = staged
        rows[row] = source
        staged += job.stage_items
        targets[row] = staged if stages_target else <real*>step.queued_targets[queued]
    if not usually(step.queued > 1):
        gather_rows(terms, block_terms, 0, rows, 1, targets, size, ahead, Cursor(NULL, 0))
    elif step.gather.terms_each == 2:
        gather_rows(terms, block_terms, 2, rows, GATHER_ROWS, targets, size, ahead, coming)
    elif step.gather.terms_each == 4:
        gather_rows(terms, block_terms, 4, rows, GATHER_ROWS, targets, size, ahead, coming)
    else:
        gather_rows(terms, block_terms, 0, rows, GATHER_ROWS, targets, size, ahead, coming)
    for row in range(step.queued if stages_target else 0):
        staged = stage + (2 * row + 1) * job.stage_items
        if step.converts_target:
            store_result(job, staged, size, step.queued_targets[row])
        else:
            memcpy(step.queued_targets[row], staged, size * sizeof(real))
    step.queued = 0


cdef inline void visit(Pass* step, const char* source, char* target, real* stage) noexcept nogil:
    if step.gather == NULL:
        blend(step, source, target, stage)
        return
    cdef Py_ssize_t row = 0, last = step.job.ndim - 1, last_row = step.run - step.gather.rows
    while True:
        step.queued_sources[step.queued] = source + row * step.inputs * step.source_steps[last]
        step.queued_targets[step.queued] = target + row * step.outputs * step.target_steps[last]
        step.queued += 1
        if step.queued == GATHER_ROWS:
            gather_queued(step, stage)
        if row == last_row:
            return
        row = min(row + step.gather.rows, last_row)


cdef void blend_short(
    const Pass* step, const char* source, char* target, real* stage
) noexcept nogil:
    blend_planes(step, source, target, <const real*>step.job.dims[step.axis].table.weights)


cdef void walk(Pass* step, int dim, const char* source, char* target, real* stage) noexcept nogil:
    """Visit every run of the pass's target in memory order."""
    cdef const char* inner = source
    cdef Py_ssize_t i
    if dim == step.plane_dim:
        blend_short(step, source, target, stage)
        return
    if dim + 1 == step.depth and step.has_pixels:
        blend_pixels(step, source, target, stage)
        return
    for i in range(step.counts[dim]):
        if dim == step.axis:
            step.place = step.tiles[dim].start + i
        elif dim == step.next_axis:
            step.next_place = step.tiles[dim].start + i
        else:
            inner = source + source_offset(step, dim, i)
        if dim + 1 < step.depth:
            if step.lead and step.counts[dim] > 1:
                step.outer_lead = first_offset(step, dim, i + 1) - first_offset(step, dim, i)
            walk(step, dim + 1, inner, target, stage)
        else:
            if step.lead:
                step.ahead.source = source_lead(step, dim, i)
            visit(step, inner, target, stage)
        target += step.target_steps[dim]


cdef inline void resize_tile(const Job* job, Py_ssize_t number, real* stage) noexcept nogil:
    cdef Tile tiles[MAX_DIMS]
    cdef Py_ssize_t numbers[MAX_DIMS]
    cdef Pass step
    cdef const char* source = job.source
    cdef char* result = job.result
    cdef char* target
    cdef real* buffers = stage + 2 * GATHER_ROWS * job.stage_items
    cdef int dim, turn = 0, buffer = 0, last = job.ndim - 1
    cdef const Gather* gathers
    cdef int own_kind = FLOAT32 if real is float else FLOAT64
    cdef Py_ssize_t dense_step
    cdef bint writes_result
    for dim in range(last, -1, -1):
        numbers[dim] = number % job.dims[dim].tile_count
        tiles[dim] = job.dims[dim].tiles[numbers[dim]]
        number //= job.dims[dim].tile_count
        step.counts[dim] = tiles[dim].high - tiles[dim].low
        step.source_steps[dim] = job.dims[dim].source_step
        step.picks[dim] = NULL
        if job.dims[dim].used != NULL:
            step.picks[dim] = job.dims[dim].used + tiles[dim].low
        else:
            source += tiles[dim].low * job.dims[dim].source_step
        result += tiles[dim].start * job.dims[dim].result_step
    step.job, step.tiles, step.queued = job, tiles, 0
    while turn < job.passes:
        step.axis, step.reads_source = job.order[turn], turn == 0
        step.next_axis = job.order[turn + 1] if turn == job.paired else -1
        gathers, turn = job.gathers + 2 * turn, turn + 1 + (turn == job.paired)
        for dim in range(job.ndim):
            if dim == step.axis or dim == step.next_axis:
                step.counts[dim] = tiles[dim].stop - tiles[dim].start
        writes_result = turn == job.passes
        step.converts_source = step.reads_source and (
            job.source_format.kind != own_kind
            or job.source_format.swapped
            or step.source_steps[last] != sizeof(real)
        )
        step.widens = real is float and step.reads_source and is_narrow(job)
        step.converts_target = writes_result and job.result_format.kind != own_kind
        target = result if writes_result else <char*>(buffers + buffer * job.buffer_items[0])
        dense_step = sizeof(real)
        for dim in range(last, -1, -1):
            step.target_steps[dim] = job.dims[dim].result_step if writes_result else dense_step
            dense_step *= step.counts[dim]
        choose_loop(&step, gathers, numbers[step.axis])
        aim_prefetch(&step, writes_result)
        find_planes(&step, lane_count(stage))
        step.has_pixels = has_pixels(&step, lane_count(stage))
        if step.depth:
            walk(&step, 0, source, target, stage)
        else:
            visit(&step, source, target, stage)
        if step.queued:
            gather_queued(&step, stage)
        source, buffer = target, 1 - buffer
        for dim in range(job.ndim):
            step.source_steps[dim] = step.target_steps[dim]
            step.picks[dim] = NULL


cdef Py_ssize_t float_task(const void* job, Py_ssize_t number, char* scratch) noexcept nogil:
    resize_tile(<const Job*>job, number, <float*>scratch)
    return 0


cdef Py_ssize_t double_task(const void* job, Py_ssize_t number, char* scratch) noexcept nogil:
    resize_tile(<const Job*>job, number, <double*>scratch)
    return 0


cdef inline Py_ssize_t with_slack(Py_ssize_t items) noexcept:
    """Room for a pick to read past the last item, rounded up to keep buffers aligned."""
    return (ceil_div(items, MAX_LANES) + 1) * MAX_LANES


cdef class Holder:
    cdef list arrays
    cdef readonly Py_ssize_t nbytes

    def __cinit__(self):
        self.arrays = []

    cdef void* hold(self, values, dtype) except NULL:
        cdef cnp.ndarray array = np.ascontiguousarray(values, dtype)
        self.arrays.append(array)
        self.nbytes += array.nbytes
        return cnp.PyArray_DATA(array)


cdef class Resize(Holder):
    """A resize prepared for one layout and pair of types.

    `dims` are in memory order, `order` names the dim of each pass, and `buffer_items` are the
    sizes of the two buffers that passes write in turn. `gathers` lists, for each pass, the
    (inner, rows) of up to two ways to gather.
    """

    ROWS_GATHERED = GATHER_ROWS

    cdef Job job
    cdef bint in_double
    cdef Py_ssize_t tasks, scratch_bytes

    def __init__(
        self, dims, order, paired, gathers, buffer_items, source_dtype, result_dtype, work_dtype
    ):
        cdef Gather* gather
        cdef Job* job = &self.job
        cdef Dim* dim = NULL
        cdef Py_ssize_t tile
        cdef Holder owner, packed = Holder()  # a table is of no more use once it is packed
        self.in_double = work_dtype.itemsize == 8
        job.ndim, job.passes, job.paired = len(dims), len(order), paired
        job.dims = <Dim*>self.hold(np.zeros(job.ndim * sizeof(Dim), np.uint8), np.uint8)
        job.order = <Py_ssize_t*>self.hold(order, np.intp)
        job.source_format, job.result_format = format_of(source_dtype), format_of(result_dtype)
        self.tasks = 1
        for number, given in enumerate(dims):
            dim = <Dim*>job.dims + <int>number
            dim.source_step, dim.result_step = given.source_step, given.result_step
            dim.tiles, dim.tile_count = <Tile*>self.hold(given.tiles, np.intp), len(given.tiles)
            dim.inputs, dim.outputs = 0, given.size
            for tile in range(dim.tile_count):
                dim.inputs = max(dim.inputs, dim.tiles[tile].high)
            if given.table is not None:
                owner = packed if gathers[order.index(number)] else self
                dim.table.starts = <Py_ssize_t*>owner.hold(given.table.starts, np.intp)
                dim.table.index = <Py_ssize_t*>owner.hold(given.table.taps, np.intp)
                dim.table.weights = owner.hold(given.table.weights, work_dtype)
                dim.most_taps = given.most_taps
            if given.used is not None:
                dim.used = <Py_ssize_t*>self.hold(given.used, np.intp)
            self.tasks *= dim.tile_count
        job.stage_items = STAGE_ITEMS
        job.gathers = <Gather*>self.hold(np.zeros(2 * job.passes * sizeof(Gather), "u1"), "u1")
        for turn, foldings in enumerate(gathers):
            for number, (inner, rows) in enumerate(foldings):
                gather = <Gather*>job.gathers + <int>(2 * turn + number)
                gather.inner, gather.rows, dim = inner, rows, <Dim*>job.dims + job.order[turn]
                if self.in_double:
                    pack(self, dim, <const double*>dim.table.weights, gather)
                else:
                    pack(self, dim, <const float*>dim.table.weights, gather)
            if foldings:
                dim.table = Table(NULL, NULL, NULL)
        job.buffer_items[0] = with_slack(buffer_items[0])
        job.buffer_items[1] = with_slack(buffer_items[1])
        self.scratch_bytes = work_dtype.itemsize * (
            2 * GATHER_ROWS * job.stage_items + job.buffer_items[0] + job.buffer_items[1]
        )

    def run(self, cnp.ndarray source, cnp.ndarray result):
        cdef Job job = self.job
        job.source, job.result = cnp.PyArray_BYTES(source), cnp.PyArray_BYTES(result)
        job.source_end = end_of(source)
        job.prefetches = cnp.PyArray_NBYTES(source) > CACHED_BYTES
        run_tasks(double_task if self.in_double else float_task, &job, self.tasks,
                  self.scratch_bytes)


cdef pack(Resize owner, const Dim* dim, const real* weights, Gather* gather):
    """Pack a dim's table into terms, and make room to stage its rows."""
    cdef Py_ssize_t* blocks = <Py_ssize_t*>owner.hold(np.zeros(dim.tile_count + 1), np.intp)
    cdef Py_ssize_t items = count_blocks(dim, gather, lane_count(weights), blocks)
    cdef Py_ssize_t count = blocks[dim.tile_count]
    cdef Py_ssize_t* starts = <Py_ssize_t*>owner.hold(np.zeros(count + 1, np.intp), np.intp)
    owner.job.stage_items = max(owner.job.stage_items, with_slack(items))
    gather.tile_blocks, gather.block_terms = blocks, starts
    pack_tiles(dim, weights, gather, starts, <Term*>NULL)
    gather.terms_each = 0 if gather.is_spaced else equal_terms(starts, count)
    total = gather.terms_each * count or starts[count]
    gather.terms = <Term*>owner.hold(np.zeros((total + 1) * sizeof(Term), "u1"), "u1")
    pack_tiles(dim, weights, gather, starts, <Term*>gather.terms)
