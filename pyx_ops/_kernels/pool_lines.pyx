"""Max pooling one axis after another, for large, adaptive and global windows.

A line is a run of the source along the last dim. The outer dims' windows are reduced into one line
of maxima, each with its index. Passes that double each column's reach then reduce a batch of such
lines along their length. Without indices, a task runs bare until it meets NaN or -0.0, the two
values for which it matters which of equals is first.
"""

cimport numpy as cnp
from libc.stdint cimport (
    INT32_MAX,
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from libc.string cimport memcpy

import numpy as np

from pyx_ops._kernels.convert cimport FLOAT64, Format, format_of
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    Lanes,
    Marks,
    gather,
    half,
    item,
    lane_count,
    load,
    lowest,
    prefetch,
    splat,
    store,
)
from pyx_ops._kernels.maxima cimport merge, merge_later
from pyx_ops._kernels.parallel cimport ceil_div, run_tasks
from pyx_ops._kernels.pool_windows cimport (
    MAX_POOL_DIMS,
    Arrays,
    Corner,
    Dim,
    Span,
    arrays_of,
    corner_of,
    dim_of,
    enter_row,
    next_row,
    padded_window,
)
from pyx_ops._kernels.streams cimport FAR_BYTES, NEAR_BYTES, Lookahead, look_ahead

cnp.import_array()

cdef enum:
    GROUP = 8  # taps at a time: each is a stream of its own
    BATCH_COLUMNS = 1024

cdef struct Job

cdef struct Batch:
    const Job* job
    char* values  # a lane for each column
    char* marks
    int32_t* firsts  # for each output, the two columns whose reaches make up its window
    int32_t* lasts
    Py_ssize_t lines
    Py_ssize_t before, real, end, pitch  # the columns of a line: padding, source, padding, slack
    Py_ssize_t outputs  # of a line
    Py_ssize_t lead  # the least bytes to prefetch ahead
    bint bare, spoilt

cdef struct Taps:  # along one dim; the last of a folded window steps back to end with it
    Py_ssize_t count, step, last_step, index_step, last_index_step

cdef struct Typed:
    void (*fill_line)(Batch*, const char* source, Py_ssize_t index, const Taps*) noexcept nogil
    void (*finish)(const Batch*, char* values, Py_ssize_t position) noexcept nogil

cdef struct Job:
    Dim dims[MAX_POOL_DIMS]  # outside the line, in memory order
    int ndim
    int tapped[3]  # the dims that have windows; the last is swept
    Py_ssize_t fold  # neighbours on the last of `dims` that one line takes in
    Dim along
    Py_ssize_t channels, reach, columns, outputs
    Py_ssize_t rows, rows_per_task, pieces, piece_pixels
    const int32_t* column_marks  # each real column's index, counted from the first
    Format format
    Typed typed
    Arrays arrays


cdef void sweep_carefully(
    const Batch* batch, const item* source, Py_ssize_t index, const Taps* taps, Py_ssize_t count,
    Lanes[item]& best, Marks[item]& winner
) noexcept nogil:
    """For NaN, swapped bytes, and the last `count` items of the array."""
    cdef int32_t[MAX_LANES] offsets
    cdef Marks[item] mark
    cdef Py_ssize_t tap
    for tap in range(MAX_LANES):
        offsets[tap] = min(tap, count - 1)
    best = gather(source + taps.last_step, &offsets[0], batch.job.format.swapped)
    winner.fill(index + taps.last_index_step)
    for tap in range(taps.count - 1):
        mark.fill(index + tap * taps.index_step)
        merge[item](
            best, winner, gather(source + tap * taps.step, &offsets[0], batch.job.format.swapped),
            mark
        )


cdef inline void sweep(
    Batch* batch, const item* source, Py_ssize_t index, Taps taps, bint begins, bint bare
) noexcept nogil:
    """Take up to GROUP runs of the source into the batch's next line."""
    cdef Py_ssize_t column = 0, lanes = lane_count(source), real = batch.real
    cdef Py_ssize_t start = batch.lines * batch.pitch + batch.before
    cdef Lookahead ahead = look_ahead(taps.count, real, taps.step, lanes, sizeof(item), batch.lead)
    cdef const char* coming
    cdef bint floats = item is half or item is float or item is double
    cdef bint unsafe = batch.job.format.swapped or (
        real < lanes
        and <const char*>(source + taps.last_step + lanes) > batch.job.arrays.source_end
    )
    cdef char* values = batch.values
    cdef char* marks = batch.marks
    cdef const int32_t* column_marks = batch.job.column_marks
    cdef const item* run
    cdef Lanes[item] value, best, held, redone, probe, signs = splat(lowest(source))
    cdef Marks[item] mark, winner, place, first, step, last, spoilt
    first.fill(index)
    step.fill(taps.index_step)
    last.fill(index + taps.last_index_step)
    spoilt.fill(0)
    if bare and unsafe:
        batch.spoilt = True
        return
    while True:
        if not unsafe:
            run = source + column
            coming = <const char*>source + ahead.distance + column * ahead.per_column
            prefetch(coming)
            best = probe = load(source + column + taps.last_step)
            signs, winner, mark = signs.least_bits(best), last, first
            if taps.count > 1:
                held = best
                best = load(run)
                winner = first
                if floats:
                    probe, signs = probe + best, signs.least_bits(best)  # NaN if any tap is
                for _ in range(2, taps.count):
                    run += taps.step
                    coming += ahead.per_row
                    mark = mark + step
                    prefetch(coming)
                    value = load(run)
                    merge_later[item](best, winner, value, mark)
                    if floats:
                        probe, signs = probe + value, signs.least_bits(value)
                prefetch(coming + ahead.per_row)
                merge_later[item](best, winner, held, last)
        if bare:
            spoilt = spoilt | probe.is_nan()
            if not begins:
                value.reload(values, start + column)
                best = best.maximum(value)
        else:
            if unsafe or probe.is_nan().any():
                sweep_carefully[item](
                    batch, source + column, index, &taps, real - column, redone, place
                )
                best, winner = redone, place
            mark.load(column_marks + column)
            winner = winner + mark
            if not begins:
                value.reload(values, start + column)
                mark.reload(marks, start + column)
                merge[item](best, winner, value, mark)
            winner.spill(marks, start + column)
        best.spill(values, start + column)
        if column + lanes >= real:
            break
        column = min(column + lanes, real - lanes)
    if bare and floats:
        batch.spoilt |= (spoilt | signs.is_negative_zero()).any()


cdef inline void pad(
    const Batch* batch, const item* source, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Marks[item] never
    never.fill(INT32_MAX)
    while start < stop:
        splat(lowest(source)).spill(batch.values, batch.lines * batch.pitch + start)
        never.spill(batch.marks, batch.lines * batch.pitch + start)
        start += lane_count(source)


cdef void fill_line(
    Batch* batch, const item* source, Py_ssize_t index, const Taps* taps
) noexcept nogil:
    cdef Py_ssize_t a, b, c, offset, mark, done, rest
    cdef bint begins = True
    cdef Taps group = taps[2]
    batch.lead = FAR_BYTES if taps[0].count * taps[1].count == 1 else NEAR_BYTES
    pad(batch, source, 0, batch.before)
    for a in range(taps[0].count):
        for b in range(taps[1].count):
            for c in range((taps[2].count + GROUP - 1) // GROUP):
                done = min(c * GROUP * group.step, taps[2].last_step)
                rest = min(c * GROUP * group.index_step, taps[2].last_index_step)
                offset = a * taps[0].step + b * taps[1].step + done
                mark = index + a * taps[0].index_step + b * taps[1].index_step + rest
                group.count = min(taps[2].count - c * GROUP, <Py_ssize_t>GROUP)
                group.last_step = min((GROUP - 1) * group.step, taps[2].last_step - done)
                group.last_index_step = min(
                    (GROUP - 1) * group.index_step, taps[2].last_index_step - rest
                )
                if batch.bare:
                    sweep(batch, source + offset, mark, group, begins, True)
                else:
                    sweep(batch, source + offset, mark, group, begins, False)
                begins = False
    pad(batch, source, batch.before + batch.real, batch.end)


cdef inline void finish_as(
    const Batch* batch, item* result, Py_ssize_t position, bint bare
) noexcept nogil:
    cdef const Job* job = batch.job
    cdef char* values = batch.values
    cdef char* marks = batch.marks
    cdef Py_ssize_t i, shift, reach = 1, lanes = lane_count(result), size = job.arrays.index_size
    cdef Py_ssize_t columns = batch.lines * batch.pitch, outputs = batch.lines * batch.outputs
    cdef bint uneven = job.along.parts > 1
    cdef const int32_t* firsts = batch.firsts
    cdef Lanes[item] value, best
    cdef Marks[item] mark, winner
    cdef item spare_values[MAX_LANES]
    cdef int64_t spare_indices[MAX_LANES]
    cdef char* indices
    while reach < job.reach:
        shift = min(reach, job.reach - reach)
        reach, shift, i = reach + shift, shift * job.along.dilation * job.channels, 0
        while i < columns - shift:
            best.reload(values, i)
            value.reload(values, i + shift)
            if bare:
                best = best.maximum(value)
            else:
                winner.reload(marks, i)
                mark.reload(marks, i + shift)
                merge[item](best, winner, value, mark)
                winner.spill(marks, i)
            best.spill(values, i)
            i += lanes
    i = 0
    while True:
        if not uneven and firsts[i + lanes - 1] - firsts[i] == lanes - 1 and outputs >= lanes:
            best.reload(values, firsts[i])
            winner.reload(marks, firsts[i])
        else:
            best.regather(values, firsts + i)
            winner.regather(marks, firsts + i)
        if uneven:
            value.regather(values, batch.lasts + i)
            if bare:
                best = best.maximum(value)
            else:
                mark.regather(marks, batch.lasts + i)
                merge[item](best, winner, value, mark)
        store(result + position + i if outputs >= lanes else &spare_values[0], best)
        if not bare and size:
            indices = job.arrays.indices + (position + i) * size
            if outputs < lanes:
                indices = <char*>spare_indices
            if size == 4:
                winner.store(<int32_t*>indices, 0)
            else:
                winner.store(<int64_t*>indices, 0)
        if i + lanes >= outputs:
            break
        i = min(i + lanes, outputs - lanes)
    if outputs < lanes:
        memcpy(result + position, spare_values, outputs * sizeof(item))
        if size:
            memcpy(job.arrays.indices + position * size, spare_indices, outputs * size)


cdef void finish(const Batch* batch, item* result, Py_ssize_t position) noexcept nogil:
    """Reduce the batch's lines along their length, and write their outputs from `position`."""
    if batch.bare:
        finish_as(batch, result, position, True)
    else:
        finish_as(batch, result, position, False)


ctypedef void (*Fill)(Batch*, const char*, Py_ssize_t, const Taps*) noexcept nogil
ctypedef void (*Finish)(const Batch*, char*, Py_ssize_t) noexcept nogil

cdef Typed[FLOAT64 + 1] TYPED = [  # by Kind
    Typed(<Fill>fill_line[int8_t], <Finish>finish[int8_t]),
    Typed(<Fill>fill_line[uint8_t], <Finish>finish[uint8_t]),
    Typed(<Fill>fill_line[int16_t], <Finish>finish[int16_t]),
    Typed(<Fill>fill_line[uint16_t], <Finish>finish[uint16_t]),
    Typed(<Fill>fill_line[int32_t], <Finish>finish[int32_t]),
    Typed(<Fill>fill_line[uint32_t], <Finish>finish[uint32_t]),
    Typed(<Fill>fill_line[int64_t], <Finish>finish[int64_t]),
    Typed(<Fill>fill_line[uint64_t], <Finish>finish[uint64_t]),
    Typed(<Fill>fill_line[half], <Finish>finish[half]),
    Typed(<Fill>fill_line[float], <Finish>finish[float]),
    Typed(<Fill>fill_line[double], <Finish>finish[double]),
]


cdef Py_ssize_t lay_out(
    Batch* batch, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t rows
) noexcept nogil:
    """Set up for the pixels from `start` to `stop`. Return how many lines a batch takes."""
    cdef const Job* job = batch.job
    cdef const Dim* along = &job.along
    cdef Span span = padded_window(along, stop - 1)
    cdef Py_ssize_t low = padded_window(along, start).first, channels = job.channels
    cdef Py_ssize_t high = span.first + (span.count - 1) * along.dilation + 1
    cdef Py_ssize_t i = 0, j, channel, lines = 1
    batch.end = (high - low) * channels
    batch.pitch = ceil_div(batch.end, MAX_LANES) * MAX_LANES
    batch.before, batch.outputs = max(-low, 0) * channels, (stop - start) * channels
    batch.real = min(high, along.length) * channels - max(low, 0) * channels
    if job.pieces == 1:
        lines = max(min(BATCH_COLUMNS // max(batch.pitch, batch.outputs), rows), 1)
    for j in range(start, stop):
        span = padded_window(along, j)
        for channel in range(channels):
            batch.firsts[i] = (span.first - low) * channels + channel
            batch.lasts[i] = batch.firsts[i] + (span.count - job.reach) * channels
            i += 1
    for i in range(batch.outputs, lines * batch.outputs):
        batch.firsts[i] = batch.firsts[i - batch.outputs] + batch.pitch
        batch.lasts[i] = batch.lasts[i - batch.outputs] + batch.pitch
    for i in range(lines * batch.outputs, MAX_LANES):
        batch.firsts[i] = batch.lasts[i] = 0
    return lines


cdef inline void list_taps(const Job* job, const Span* spans, Taps* taps) noexcept nogil:
    cdef const Dim* dim
    cdef Py_ssize_t count, gap, last
    cdef int axis
    for axis in range(3):
        dim = &job.dims[job.tapped[axis]]
        count = spans[job.tapped[axis]].count
        gap = dim.dilation if count > 1 else 0
        last = (count - 1) * gap
        if axis == 2 and job.fold > 1:
            count, gap, last = ceil_div(count, job.fold), job.fold, count - job.fold
        taps[axis] = Taps(
            count, gap * dim.step, last * dim.step, gap * dim.index_step, last * dim.index_step
        )


cdef Py_ssize_t lines_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef Py_ssize_t first = number // job.pieces * job.rows_per_task
    cdef Py_ssize_t end = min(first + job.rows_per_task, job.rows)
    cdef Py_ssize_t start = number % job.pieces * job.piece_pixels
    cdef Py_ssize_t low = max(padded_window(&job.along, start).first, 0)
    cdef Py_ssize_t offset, index, row = first
    cdef Py_ssize_t place[MAX_POOL_DIMS]
    cdef Span spans[MAX_POOL_DIMS]
    cdef Taps taps[3]
    cdef bint reshaped = True
    cdef Corner corner
    cdef Batch batch
    batch.job, batch.lines, batch.spoilt = job, 0, False
    batch.bare = not job.arrays.index_size
    batch.values, batch.marks = scratch, scratch + 8 * job.columns
    batch.firsts = <int32_t*>(scratch + 16 * job.columns)
    batch.lasts = batch.firsts + job.outputs
    cdef Py_ssize_t lines = lay_out(
        &batch, start, min(start + job.piece_pixels, job.along.size), end - first
    )
    enter_row(job.dims, job.ndim, row, place, spans)
    while row < end:
        if reshaped:
            list_taps(job, spans, taps)
        corner = corner_of(job.dims, job.ndim, spans)
        offset = corner.offset + low * job.channels
        index = corner.index + low * job.along.index_step
        job.typed.fill_line(&batch, job.arrays.source + offset * job.format.size, index, taps)
        if batch.spoilt:
            row, batch.lines, batch.bare, batch.spoilt = row - batch.lines, 0, False, False
            enter_row(job.dims, job.ndim, row, place, spans)
            reshaped = True
            continue
        row, batch.lines = row + 1, batch.lines + 1
        if batch.lines == lines or row == end:
            offset = (row - batch.lines) * job.along.size + start
            job.typed.finish(&batch, job.arrays.values, offset * job.channels)
            batch.lines = 0
        reshaped = next_row(job.dims, job.ndim, place, spans)
    return 0


cdef class PoolLines:
    """A pooling prepared for one layout and type, whose indices fit int32."""

    cdef Job job
    cdef cnp.ndarray column_marks
    cdef readonly Py_ssize_t nbytes

    def __init__(self, lines, cnp.dtype dtype):
        cdef Job* job = &self.job
        job.ndim, job.tapped, job.rows = len(lines.dims), lines.tapped, lines.rows
        for number, numbers in enumerate(lines.dims):
            job.dims[number] = dim_of(numbers)
        job.along, job.channels = dim_of(lines.along), lines.channels
        job.fold, job.reach = lines.fold, lines.reach
        job.piece_pixels, job.rows_per_task = lines.piece_pixels, lines.rows_per_task
        job.pieces = ceil_div(job.along.size, job.piece_pixels)
        job.format = format_of(dtype)
        job.typed = TYPED[<int>job.format.kind]
        job.columns = (max(lines.columns, BATCH_COLUMNS) // MAX_LANES + 3) * MAX_LANES
        job.outputs = max(job.piece_pixels * job.channels, <Py_ssize_t>BATCH_COLUMNS)
        pixels = np.arange(lines.columns + MAX_LANES) // job.channels
        self.column_marks = (pixels * job.along.index_step).astype(np.int32)
        job.column_marks = <int32_t*>cnp.PyArray_DATA(self.column_marks)
        self.nbytes = self.column_marks.nbytes

    def run(self, cnp.ndarray source, cnp.ndarray values, cnp.ndarray indices=None):
        cdef Job job = self.job
        job.arrays = arrays_of(source, values, indices)
        cdef Py_ssize_t tasks = ceil_div(job.rows, job.rows_per_task) * job.pieces
        run_tasks(lines_task, &job, tasks, 16 * job.columns + 8 * job.outputs)
