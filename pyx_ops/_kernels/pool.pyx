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

from pyx_ops._kernels.convert cimport FLOAT64, format_of
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    VECTOR_BYTES,
    half,
    item,
    lane_count,
    read_item,
    set_lane,
    write_item,
)
from pyx_ops._kernels.maxima cimport beats
from pyx_ops._kernels.parallel cimport ceil_div, run_tasks, task_bytes
from pyx_ops._kernels.pool_blocks cimport pool_carefully, pool_plain
from pyx_ops._kernels.pool_job cimport (
    ADJACENT,
    ALTERNATE,
    MAX_MARK,
    SCATTERED,
    Ahead,
    Job,
    Row,
    RowFunction,
    Spacing,
    Tap,
)
from pyx_ops._kernels.pool_windows cimport (
    MAX_POOL_DIMS,
    Corner,
    Dim,
    Span,
    Window,
    arrays_of,
    corner_of,
    dim_of,
    distance,
    enter_row,
    next_row,
    window,
    window_of,
)

cnp.import_array()

cdef enum:
    MAX_TAPS = 1 << 16
    PREFETCH_BYTES = 4096
    MAX_BLOCK_BYTES = 1024


cdef void pool_pixel(
    const Job* job, const Row* row, Py_ssize_t j, item* values
) noexcept nogil:
    """One pixel, a tap at a time: for any geometry, and where a vector would leave the array."""
    cdef int last = job.ndim - 1
    cdef Span spans[MAX_POOL_DIMS]
    memcpy(spans, row.spans, last * sizeof(Span))
    cdef Span along = window(&job.dims[last], j)
    spans[last] = along
    cdef Window taps = window_of(job.dims, job.pooled, spans)
    cdef Py_ssize_t channel, a, b, c, best_index, position
    cdef const item* source
    cdef item value, best
    for channel in range(job.channels):
        source = <const item*>row.source + along.first * job.channels + channel
        best, best_index = read_item(source, job.format.swapped), 0
        for a in range(taps.counts[0]):
            for b in range(taps.counts[1]):
                for c in range(taps.counts[2]):
                    value = read_item(source + distance(taps.steps, a, b, c), job.format.swapped)
                    if beats(value, best):
                        best, best_index = value, distance(taps.index_steps, a, b, c)
        position = row.position + j * job.channels + channel
        write_item(values + position, best)
        best_index += row.index + along.first * job.dims[last].index_step
        if job.arrays.index_size == 4:
            write_item(<int32_t*>job.arrays.indices + position, <int32_t>best_index)
        elif job.arrays.index_size == 8:
            write_item(<int64_t*>job.arrays.indices + position, <int64_t>best_index)


cdef void keep_real_taps(
    const Job* job, const Row* row, Py_ssize_t start, Py_ssize_t length, Row* edge
) noexcept nogil:
    """Make the row in which the one pixel that starts at `start` reads only from 0 to `length`."""
    cdef Py_ssize_t tap
    cdef Tap real, first = Tap(0, 0, 0)
    edge.taps, edge.tap_count = row.taps + row.tap_count, 0
    for tap in range(row.tap_count):
        real = row.taps[tap]
        if 0 <= start + real.shift < length:
            first = first if edge.tap_count else real
            edge.taps[edge.tap_count] = Tap(real.offset - first.offset, real.index - first.index, 0)
            edge.tap_count += 1
    edge.source, edge.index = row.source + first.offset * job.format.size, row.index + first.index
    edge.position, edge.start, edge.stop = row.position, row.start, row.stop
    edge.coming = row.coming


cdef inline void pool_blocks(
    const Job* job, const Row* row, item* values, Spacing spacing, bint with_indices
) noexcept nogil:
    """A row in blocks of one vector: whole pixels, or part of one pixel's channels."""
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef Py_ssize_t channels = job.channels, lanes = lane_count(values), pixels = job.pixels
    cdef Py_ssize_t loaded = lanes << spacing
    if spacing == SCATTERED:
        loaded = max(job.lane_offsets[lanes - 1] + 1, job.picked_vectors * lanes)
    cdef Py_ssize_t last_pixel = row.stop - pixels, last_channel = max(channels - lanes, 0)
    cdef const item* first = <const item*>row.source
    # Where a block may start, in items from the first.
    cdef Py_ssize_t lowest_safe = <const item*>job.arrays.source - first
    cdef Py_ssize_t highest_safe = <const item*>job.arrays.source_end - first - (
        row.taps[row.tap_count - 1].offset + loaded + last_channel
    )
    # The last pixel at which a block needs no care.
    cdef Py_ssize_t last_plain = min(job.last_inside, row.stop - job.stored_pixels)
    if highest_safe < (last_plain * dim.stride - dim.before) * channels:
        last_plain = (highest_safe // channels + dim.before) // dim.stride
    cdef Py_ssize_t start, pixel, channel = 0, j = row.start
    cdef const Row* taken
    cdef Row edge
    while True:
        start = j * dim.stride - dim.before
        taken = row if 0 <= start and j <= last_plain else <const Row*>NULL
        if taken == NULL and channels > lanes:
            if not channel:
                keep_real_taps(job, row, start, dim.length, &edge)
            taken = &edge
        if channels < lanes and not lowest_safe <= start * channels <= highest_safe:
            for pixel in range(pixels):
                pool_pixel(job, row, j + pixel, values)
        elif taken == NULL or not pool_plain(
            job, taken, values, &j, &channel, last_plain, spacing, with_indices
        ):
            pool_carefully(job, row, values, j, channel, spacing, with_indices)
        if channel < last_channel:
            channel = min(channel + lanes, last_channel)
        elif j == last_pixel:
            return
        else:
            j, channel = min(j + pixels, last_pixel), 0


cdef inline void pool_spaced(
    const Job* job, const Row* row, item* values, Spacing spacing
) noexcept nogil:
    if job.arrays.index_size:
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


cdef void pool_adaptively(const Job* job, const Row* row) noexcept nogil:
    """Adaptive windows differ in length, so each pixel is a row of its own."""
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef Py_ssize_t j
    cdef Span span
    cdef Row pixel
    for j in range(row.start, row.stop):
        span = window(dim, j)
        keep_real_taps(job, row, 0, span.count, &pixel)
        pixel.source += span.first * job.channels * job.format.size
        pixel.index += span.first * dim.index_step
        pixel.coming += j * job.channels * job.ahead.per_output
        pixel.position, pixel.start, pixel.stop = row.position + j * job.channels, 0, 1
        job.pool_row(job, &pixel, job.arrays.values)


cdef Py_ssize_t pool_task(const void* given, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef int last = job.ndim - 1
    cdef Py_ssize_t place[MAX_POOL_DIMS]
    cdef Py_ssize_t piece = number % job.pieces, first = number // job.pieces * job.rows_per_task
    cdef Py_ssize_t size = job.dims[last].size
    cdef Corner corner
    cdef bint reshaped = True
    cdef Row row
    row.taps, row.start = <Tap*>scratch, piece * job.piece_pixels
    row.stop = size if piece + 1 == job.pieces else row.start + job.piece_pixels
    enter_row(job.dims, last, first, place, row.spans)
    cdef const Dim* outer = &job.dims[last - 1]
    cdef Py_ssize_t left = min(job.rows_per_task, job.rows - first), same
    row.position = first * size * job.channels
    while left:
        if reshaped and job.vectorised:
            list_taps(job, &row)
        corner = corner_of(job.dims, last, row.spans)
        row.source, row.index = job.arrays.source + corner.offset * job.format.size, corner.index
        same = 1  # rows whose windows are all whole
        if job.first_whole <= place[last - 1] < job.last_whole:
            same = min(job.last_whole + 1 - place[last - 1], left)
        place[last - 1], left = place[last - 1] + same - 1, left - same
        while True:
            row.coming = row.source + job.ahead.distance
            if job.vectorised and job.dims[last].parts > 1:
                pool_adaptively(job, &row)
            else:
                job.pool_row(job, &row, job.arrays.values)
            row.position, same = row.position + size * job.channels, same - 1
            if not same:
                break
            row.source += outer.stride * outer.step * job.format.size
            row.index += outer.stride * outer.index_step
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
            windows, _, index_step, real_taps = numbers
            length, size, kernel, stride, before, dilation, parts = windows
            job.dims[number] = dim_of(numbers)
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
            and (parts == 1 or channels >= lanes)
            and kernel <= 2 * real_taps + 2  # mostly padding: the scalar loop skips it
            and taps * kernel <= MAX_TAPS
            and furthest_index + reach * max(index_step, MAX_LANES) < MAX_MARK
        )
        if job.vectorised:
            self.scratch_bytes = 2 * taps * kernel * sizeof(Tap)  # for a row, and for its edge
            job.stored_pixels = ceil_div(lanes, channels)
            job.last_inside = (length - 1 - reach + before) // stride if parts == 1 else 0
            for lane in range(lanes):
                pixel, channel = divmod(min(lane, job.filled - 1), channels)
                job.lane_offsets[lane] = pixel * stride * channels + channel
                set_lane(job.selector, lanes, lane, job.lane_offsets[lane] % (4 * lanes))
                job.lane_shifts[lane] = pixel * stride
                job.lane_indices[lane] = pixel * stride * index_step
            if job.lane_offsets[lanes - 1] < 4 * lanes and not job.format.swapped:
                job.picked_vectors = 2 if job.lane_offsets[lanes - 1] < 2 * lanes else 4
            self.aim(*dims[job.ndim - 3 :])

        job.first_whole, job.last_whole = dims[job.ndim - 2].whole_windows
        pixel_bytes = pixel_items * job.format.size
        task_pixels = max(task_bytes(pixel_bytes * size * job.rows) // pixel_bytes, job.pixels)
        job.piece_pixels, job.pieces = task_pixels, max(size // task_pixels, 1)
        job.rows_per_task = max(task_pixels // size, 1)
        self.tasks = ceil_div(job.rows, job.rows_per_task) * job.pieces

    def aim(self, planes, rows, along):
        """Set what to prefetch, from the three innermost dims."""
        cdef Job* job = &self.job
        size, plane_taps, row_taps = job.format.size, planes.taps, rows.taps
        along_step, row_step = (dim.windows.stride / dim.windows.parts for dim in (along, rows))
        per_output = round(along_step * min(row_step, row_taps) * size)
        last_tap = (plane_taps - 1) * planes.step + (row_taps - 1) * rows.step
        if per_output * job.filled <= MAX_BLOCK_BYTES:
            job.ahead = Ahead(
                last_tap * size + PREFETCH_BYTES, per_output, per_output * job.filled,
                min(planes.windows.stride, plane_taps), planes.step * size
            )

    def run(self, cnp.ndarray source, cnp.ndarray values, cnp.ndarray indices=None):
        cdef Job job = self.job
        job.arrays = arrays_of(source, values, indices)
        run_tasks(pool_task, &job, self.tasks, self.scratch_bytes)
