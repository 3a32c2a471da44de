"""Max pooling of small windows.

A row of the result is the innermost pooled axis with the channels inside it. Vector lanes run
along that row, and taps are visited in row-major order of the logical axes, so the same element
wins a tie whatever the layout.
"""

cimport numpy as cnp
from libc.stdint cimport (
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

from pyx_ops._kernels.convert cimport FLOAT64, Format, end_of, format_of
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    VECTOR_BYTES,
    Lanes,
    Marks,
    gather,
    half,
    item,
    lane_count,
    load,
    load_evens,
    lowest,
    prefetch_range,
    read_item,
    reorder,
    splat,
    store,
    write_item,
)
from pyx_ops._kernels.maxima cimport beats
from pyx_ops._kernels.parallel cimport TASK_BYTES, ceil_div, run_tasks
from pyx_ops._kernels.pool_windows cimport (
    MAX_POOL_DIMS,
    Dim,
    Span,
    dim_of,
    enter_row,
    next_row,
    window,
)

cnp.import_array()

cdef enum:
    MAX_TAPS = 1 << 16
    MAX_MARK = 1 << 30  # lanes count in int32
    PREFETCH_BYTES = 2048
    MAX_BLOCK_BYTES = 1024

cdef enum Spacing:  # of the items that one vector loads
    ADJACENT, ALTERNATE, SCATTERED

cdef struct Tap:  # relative to a window's first tap
    Py_ssize_t offset
    int32_t index
    int32_t shift  # along the row's axis

# Rows are fetched in the order of memory, not of their use: only that runs at the memory's speed.
cdef struct Ahead:  # in bytes
    Py_ssize_t distance, per_output, per_block
    Py_ssize_t planes, plane_step  # those of a window that the last one lacked

cdef struct Job

cdef struct Row:
    Span spans[MAX_POOL_DIMS]
    const char* source  # at the first real tap of the outer axes
    Py_ssize_t index  # of that tap
    Py_ssize_t position  # of the row in the result, in items
    Py_ssize_t start, stop  # the pixels to do
    Tap* taps
    Py_ssize_t tap_count

ctypedef void (*RowFunction)(const Job* job, const Row* row, char* values) noexcept nogil

cdef struct Job:
    Dim dims[MAX_POOL_DIMS]  # in memory order; the last is the row's axis
    int ndim
    int pooled[3]  # the dims of the pooled axes, in logical order
    Py_ssize_t channels
    Format format
    RowFunction pool_row
    Ahead ahead
    bint vectorised
    int pixels, filled  # in one vector: whole pixels, and lanes in use
    int32_t lane_offsets[MAX_LANES]
    int32_t lane_shifts[MAX_LANES]
    int32_t lane_indices[MAX_LANES]
    Py_ssize_t rows, rows_per_task
    Py_ssize_t pieces, piece_pixels  # a long row is cut up, and its last piece takes the rest
    const char* source
    const char* source_end
    char* values
    char* indices
    int index_size  # 0 without indices


cdef void pool_pixel(
    const Job* job, const Row* row, Py_ssize_t j, item* values
) noexcept nogil:
    """One pixel, a tap at a time: for any geometry, and where a vector would leave the array."""
    cdef int axis, last = job.ndim - 1
    cdef Span along = window(&job.dims[last], j)
    cdef Py_ssize_t counts[3]
    cdef Py_ssize_t steps[3]
    cdef Py_ssize_t index_steps[3]
    cdef Py_ssize_t channel, a, b, c, best_index, gap, position
    cdef const Dim* dim
    cdef const item* source
    cdef item value, best
    for axis in range(3):
        dim = &job.dims[job.pooled[axis]]
        counts[axis] = (along if job.pooled[axis] == last else row.spans[job.pooled[axis]]).count
        gap = dim.dilation if counts[axis] > 1 else 0
        steps[axis], index_steps[axis] = gap * dim.step, gap * dim.index_step
    for channel in range(job.channels):
        source = <const item*>row.source + along.first * job.channels + channel
        best, best_index = read_item(source, job.format.swapped), 0
        for a in range(counts[0]):
            for b in range(counts[1]):
                for c in range(counts[2]):
                    value = read_item(
                        source + a * steps[0] + b * steps[1] + c * steps[2], job.format.swapped
                    )
                    if beats(value, best):
                        best = value
                        best_index = a * index_steps[0] + b * index_steps[1] + c * index_steps[2]
        position = row.position + j * job.channels + channel
        write_item(values + position, best)
        best_index += row.index + along.first * job.dims[last].index_step
        if job.index_size == 4:
            write_item(<int32_t*>job.indices + position, <int32_t>best_index)
        elif job.index_size == 8:
            write_item(<int64_t*>job.indices + position, <int64_t>best_index)


cdef inline Lanes[item] load_tap(
    const item* source, Spacing spacing, const int32_t* offsets, bint swapped
) noexcept nogil:
    if spacing == ADJACENT:
        return load(source)
    if spacing == ALTERNATE:
        return load_evens(source)
    return gather(source, offsets, swapped)


cdef inline void pool_blocks(
    const Job* job, const Row* row, item* values, Spacing spacing, bint with_indices
) noexcept nogil:
    """A row in blocks of one vector: whole pixels, or part of one pixel's channels."""
    cdef Dim dim = job.dims[job.ndim - 1]
    cdef const Tap* taps = row.taps
    cdef Py_ssize_t tap, tap_count = row.tap_count, channels = job.channels
    cdef int pixel, lanes = lane_count(values), index_size = job.index_size
    cdef int pixels = job.pixels, filled = job.filled
    cdef bint swapped = spacing == SCATTERED and job.format.swapped
    cdef const int32_t* offsets = &job.lane_offsets[0]
    cdef Lanes[item] value, best, probe
    cdef Marks[item] shifts, lane_indices, winner, mark, takes, low, high
    cdef item spare_values[MAX_LANES]
    cdef int64_t spare_indices[MAX_LANES]
    shifts.load(job.lane_shifts)
    lane_indices.load(job.lane_indices)
    if spacing == ALTERNATE:
        shifts = reorder(shifts)

    cdef Py_ssize_t loaded = offsets[lanes - 1] + 1 if spacing == SCATTERED else lanes << spacing
    cdef Py_ssize_t last_tap = taps[tap_count - 1].offset
    cdef const item* first_safe = <const item*>job.source
    cdef const item* last_safe = <const item*>job.source_end - last_tap - loaded
    cdef Py_ssize_t last_inside = (
        dim.length - 1 - (pixels - 1) * dim.stride - (dim.kernel - 1) * dim.dilation
    )
    cdef Py_ssize_t last_pixel = row.stop - pixels, last_channel = max(channels - lanes, 0)
    cdef Py_ssize_t start, channel, position, index, j = row.start
    cdef const item* source
    cdef const char* coming
    cdef Ahead ahead = job.ahead
    cdef char* indices
    cdef bint careful, partial
    while True:
        start = j * dim.stride - dim.before
        channel = 0
        while True:
            source = <const item*>row.source + start * channels + channel
            if source < first_safe or source + last_channel - channel > last_safe:
                for pixel in range(pixels):
                    pool_pixel(job, row, j + pixel, values)
                break

            coming = row.source + ahead.distance + (j * channels + channel) * ahead.per_output
            for _ in range(ahead.planes):
                prefetch_range(coming, ahead.per_block)
                coming -= ahead.plane_step
            careful = start < 0 or start > last_inside
            if not careful:
                best = probe = load_tap(source, spacing, offsets, swapped)
                winner.fill(0)
                for tap in range(1, tap_count):
                    value = load_tap(source + taps[tap].offset, spacing, offsets, swapped)
                    if with_indices:
                        mark.fill(taps[tap].index)
                        winner = winner.where(value.above(best), mark)
                    best = best.maximum(value)
                    if item is half or item is float or item is double:
                        probe = probe + value  # NaN if any tap is
                careful = probe.is_nan().any()
            if careful:
                # Last tap first, so that the first of equals or of NaNs is taken last.
                low.fill(max(-start, 0) - 1)
                high.fill(min(dim.length - start, <Py_ssize_t>MAX_MARK))
                best = splat(lowest(values))
                winner.fill(0)
                for tap in range(tap_count - 1, -1, -1):
                    value = load_tap(source + taps[tap].offset, spacing, offsets, swapped)
                    mark.fill(taps[tap].shift)
                    mark = mark + shifts
                    takes = (value.at_least(best) | value.is_nan()) & (
                        low.below(mark) & mark.below(high)
                    )
                    best = best.where(takes, value)
                    if with_indices:
                        mark.fill(taps[tap].index)
                        winner = winner.where(takes, mark)
            if spacing == ALTERNATE:
                best, winner = reorder(best), reorder(winner)

            # Unfilled lanes may spill into pixels that a later block writes, but no further.
            position = row.position + j * channels + channel
            partial = filled < lanes and (row.stop - j) * channels < lanes
            store(&spare_values[0] if partial else values + position, best)
            if with_indices:
                winner, index = winner + lane_indices, row.index + start * dim.index_step
                indices = <char*>spare_indices if partial else job.indices + position * index_size
                if index_size == 4:
                    winner.store(<int32_t*>indices, index)
                else:
                    winner.store(<int64_t*>indices, index)
            if partial:
                memcpy(values + position, spare_values, filled * sizeof(item))
                if with_indices:
                    memcpy(job.indices + position * index_size, spare_indices, filled * index_size)
            if channel == last_channel:
                break
            channel = min(channel + lanes, last_channel)
        if j == last_pixel:
            return
        j = min(j + pixels, last_pixel)


cdef inline void pool_spaced(
    const Job* job, const Row* row, item* values, Spacing spacing
) noexcept nogil:
    if job.index_size:
        pool_blocks(job, row, values, spacing, True)
    else:
        pool_blocks(job, row, values, spacing, False)


cdef void pool_row(const Job* job, const Row* row, item* values) noexcept nogil:
    cdef Py_ssize_t j, stride = job.dims[job.ndim - 1].stride
    if not job.vectorised:
        for j in range(row.start, row.stop):
            pool_pixel(job, row, j, values)
    elif not job.format.swapped and (stride == 1 or job.channels >= lane_count(values)):
        pool_spaced(job, row, values, ADJACENT)
    elif not job.format.swapped and stride == 2 and job.channels == 1:
        pool_spaced(job, row, values, ALTERNATE)
    else:
        pool_spaced(job, row, values, SCATTERED)


cdef RowFunction[FLOAT64 + 1] ROW_FUNCTIONS = [  # by Kind
    <RowFunction>pool_row[int8_t],
    <RowFunction>pool_row[uint8_t],
    <RowFunction>pool_row[int16_t],
    <RowFunction>pool_row[uint16_t],
    <RowFunction>pool_row[int32_t],
    <RowFunction>pool_row[uint32_t],
    <RowFunction>pool_row[int64_t],
    <RowFunction>pool_row[uint64_t],
    <RowFunction>pool_row[half],
    <RowFunction>pool_row[float],
    <RowFunction>pool_row[double],
]


cdef void list_taps(const Job* job, Row* row) noexcept nogil:
    """List the real taps of the outer axes, each with every tap along the row."""
    cdef Py_ssize_t tap, reach, listed = 1, count, last = job.ndim - 1
    cdef const Dim* dim
    cdef int axis
    row.taps[0] = Tap(0, 0, 0)
    for axis in range(2, -1, -1):
        dim = &job.dims[job.pooled[axis]]
        count = dim.kernel if job.pooled[axis] == last else row.spans[job.pooled[axis]].count
        reach = dim.dilation if count > 1 else 0
        for tap in range(listed, listed * count):
            row.taps[tap] = row.taps[tap - listed]
            row.taps[tap].offset += reach * dim.step
            row.taps[tap].index += reach * dim.index_step
            row.taps[tap].shift += reach if job.pooled[axis] == last else 0
        listed *= count
    row.tap_count = listed


cdef Py_ssize_t pool_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef int dim, last = job.ndim - 1
    cdef Py_ssize_t place[MAX_POOL_DIMS]
    cdef Py_ssize_t piece = number % job.pieces, first = number // job.pieces * job.rows_per_task
    cdef Py_ssize_t offset, size = job.dims[last].size
    cdef bint reshaped = True
    cdef Row row
    row.taps, row.start = <Tap*>scratch, piece * job.piece_pixels
    row.stop = size if piece + 1 == job.pieces else row.start + job.piece_pixels
    enter_row(job.dims, last, first, place, row.spans)
    for number in range(first, min(first + job.rows_per_task, job.rows)):
        if reshaped and job.vectorised:
            list_taps(job, &row)
        offset = row.index = 0
        for dim in range(last):
            offset += row.spans[dim].first * job.dims[dim].step
            row.index += row.spans[dim].first * job.dims[dim].index_step
        row.source = job.source + offset * job.format.size
        row.position = number * size * job.channels
        job.pool_row(job, &row, job.values)
        reshaped = next_row(job.dims, last, place, row.spans)
    return 0


cdef class Pool:
    """A pooling prepared for one layout and type, from the fields of a `Blocks`."""

    cdef Job job
    cdef Py_ssize_t tasks, scratch_bytes

    def __init__(self, dims, pooled, Py_ssize_t channels, cnp.dtype dtype):
        cdef Job* job = &self.job
        job.ndim, job.pooled, job.channels = len(dims), pooled, channels
        job.format = format_of(dtype)
        job.pool_row = ROW_FUNCTIONS[<int>job.format.kind]
        job.rows = 1
        # Python integers, which cannot overflow: a window may be far larger than the array.
        taps, furthest_index, pixel_items = 1, 0, int(channels)
        for number, numbers in enumerate(dims):
            (length, size, kernel, stride, _, dilation, parts), _, index_step = numbers
            job.dims[number] = dim_of(numbers)
            real_taps = min(kernel, (length - 1) // dilation + 1)
            pixel_items *= real_taps
            if number + 1 < job.ndim:
                job.rows *= size
                taps *= real_taps
                furthest_index += (real_taps - 1) * dilation * index_step

        cdef int lane, lanes = VECTOR_BYTES // max(job.format.size, 4)
        job.pixels = max(min(lanes // channels, size), 1)
        job.filled = min(job.pixels * channels, lanes)
        reach = (kernel - 1) * dilation + (job.pixels - 1) * stride
        job.vectorised = (
            job.filled > 1
            and parts == 1
            and kernel <= 2 * real_taps + 2  # mostly padding: the scalar loop skips it
            and taps * kernel <= MAX_TAPS
            and furthest_index + reach * max(index_step, MAX_LANES) < MAX_MARK
        )
        if job.vectorised:
            self.scratch_bytes = taps * kernel * sizeof(Tap)
            for lane in range(lanes):
                pixel, channel = divmod(min(lane, job.filled - 1), channels)
                job.lane_offsets[lane] = pixel * stride * channels + channel
                job.lane_shifts[lane] = pixel * stride
                job.lane_indices[lane] = pixel * stride * index_step
            self.aim(*dims[job.ndim - 3 :])

        task_pixels = max(TASK_BYTES // (pixel_items * job.format.size), job.pixels)
        job.piece_pixels, job.pieces = task_pixels, max(size // task_pixels, 1)
        job.rows_per_task = max(task_pixels // size, 1)
        self.tasks = ceil_div(job.rows, job.rows_per_task) * job.pieces

    def aim(self, planes, rows, along):
        """Set what to prefetch, from the three innermost dims."""
        cdef Job* job = &self.job
        size, plane_taps, row_taps = job.format.size, planes.taps, rows.taps
        per_output = along.windows.stride * min(rows.windows.stride, row_taps) * size
        distance = (plane_taps - 1) * planes.step + (row_taps - 1) * rows.step
        if per_output * job.filled <= MAX_BLOCK_BYTES:
            job.ahead = Ahead(
                distance * size + PREFETCH_BYTES, per_output, per_output * job.filled,
                min(planes.windows.stride, plane_taps), planes.step * size
            )

    def run(self, cnp.ndarray source, cnp.ndarray values, cnp.ndarray indices=None):
        cdef Job job = self.job
        job.source, job.values = cnp.PyArray_BYTES(source), cnp.PyArray_BYTES(values)
        job.source_end = end_of(source)
        if indices is not None:
            job.indices, job.index_size = cnp.PyArray_BYTES(indices), cnp.PyArray_ITEMSIZE(indices)
        run_tasks(pool_task, &job, self.tasks, self.scratch_bytes)
