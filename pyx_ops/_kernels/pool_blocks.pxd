# The loops over the taps of one vector of outputs.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    SHUFFLES,
    Lanes,
    Marks,
    gather,
    half,
    item,
    lane_count,
    load,
    load_evens,
    lowest,
    pick_of_four,
    pick_of_two,
    prefetch,
    prefetch_range,
    reorder,
    splat,
    store,
    usually,
)
from pyx_ops._kernels.maxima cimport merge_later
from pyx_ops._kernels.parallel cimport CACHE_LINE
from pyx_ops._kernels.pool_job cimport (
    ADJACENT,
    ALTERNATE,
    MAX_MARK,
    SCATTERED,
    Ahead,
    Job,
    Row,
    Spacing,
    Tap,
)
from pyx_ops._kernels.pool_windows cimport Dim


cdef inline Lanes[item] load_tap(
    const Job* job, const item* source, Spacing spacing
) noexcept nogil:
    if spacing == ADJACENT:
        return load(source)
    if spacing == ALTERNATE:
        return load_evens(source)
    if SHUFFLES and job.picked_vectors == 4:
        return pick_of_four(source, &job.selector[0])
    if SHUFFLES and job.picked_vectors == 2:
        return pick_of_two(source, &job.selector[0])
    return gather(source, &job.lane_offsets[0], job.format.swapped)


cdef inline void store_block(
    const Job* job, item* values, char* indices, Lanes[item] best, Marks[item] winner,
    Py_ssize_t index, Spacing spacing, bint with_indices
) noexcept nogil:
    cdef Marks[item] lane_indices
    if spacing == ALTERNATE:
        best, winner = reorder(best), reorder(winner)
    store(values, best)
    if with_indices:
        lane_indices.load(job.lane_indices)
        winner = winner + lane_indices
        if job.arrays.index_size == 4:
            winner.store(<int32_t*>indices, index)
        else:
            winner.store(<int64_t*>indices, index)


cdef inline void fetch(const char* coming, Ahead ahead) noexcept nogil:
    if usually(ahead.planes == 1 and ahead.per_block <= 2 * CACHE_LINE):
        prefetch(coming)
        prefetch(coming + CACHE_LINE)
        return
    for _ in range(ahead.planes):
        prefetch_range(coming, ahead.per_block)
        coming -= ahead.plane_step


cdef inline bint pool_run(
    const Job* job, const Row* row, item* values, Py_ssize_t* pixel, Py_ssize_t* channel,
    Py_ssize_t last_plain, Spacing spacing, bint with_indices, Py_ssize_t tap_count
) noexcept nogil:
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef Py_ssize_t channels = job.channels, lanes = lane_count(values)
    cdef bint deep = spacing != ALTERNATE and channels > lanes
    cdef Py_ssize_t at = channel[0] if deep else pixel[0], step = lanes if deep else job.pixels
    cdef Py_ssize_t last = channels - lanes if deep else last_plain
    cdef Py_ssize_t start = pixel[0] * dim.stride - dim.before
    cdef Py_ssize_t done = pixel[0] * channels + channel[0], position = row.position + done
    cdef Py_ssize_t index = row.index + start * dim.index_step, index_size = job.arrays.index_size
    cdef Py_ssize_t filled = job.filled, source_step = lanes if deep else filled * dim.stride
    cdef Py_ssize_t index_step = 0 if deep else step * dim.stride * dim.index_step
    cdef const item* source = <const item*>row.source + start * channels + channel[0]
    cdef Ahead ahead = job.ahead
    cdef const char* coming = row.coming + done * ahead.per_output
    cdef char* indices = job.arrays.indices
    cdef const Tap* taps = row.taps
    cdef Py_ssize_t tap
    cdef Lanes[item] first, value, best, probe
    cdef Marks[item] winner, place, mark
    cdef bint clean, floats = item is half or item is float or item is double
    while True:
        fetch(coming, ahead)
        best = probe = load_tap(job, source, spacing)
        winner.fill(0)
        if not tap_count & 1:
            value = load_tap(job, source + taps[1].offset, spacing)
            mark.fill(taps[1].index)
            merge_later[item](best, winner, value, mark)
            probe = probe + value if floats else probe  # NaN if any tap is
        tap = 2 - (tap_count & 1)
        while tap < tap_count:  # in pairs, so that each waits only half as often for the last
            first = load_tap(job, source + taps[tap].offset, spacing)
            value = load_tap(job, source + taps[tap + 1].offset, spacing)
            probe = probe + (first + value) if floats else probe
            place.fill(taps[tap].index)
            mark.fill(taps[tap + 1].index)
            if with_indices:
                merge_later[item](best, winner, first, place)
                merge_later[item](best, winner, value, mark)
            else:
                best = best.maximum(first.maximum(value))
            tap += 2
        clean = not probe.is_nan().any()
        store_block(
            job, values + position, indices + position * index_size, best, winner, index, spacing,
            with_indices
        )
        if not usually(clean and at + step <= last):
            if not clean or at == last or not (deep or last + step == row.stop):
                (channel if deep else pixel)[0] = at
                return clean
            # The last block steps back to end with the row.
            filled = (last - at) * (1 if deep else channels)
            source_step = filled * (1 if deep else dim.stride)
            index_step = 0 if deep else (last - at) * dim.stride * dim.index_step
            at = last - step
        at, source, position = at + step, source + source_step, position + filled
        index, coming = index + index_step, coming + ahead.per_block


cdef inline bint pool_plain(
    const Job* job, const Row* row, item* values, Py_ssize_t* pixel, Py_ssize_t* channel,
    Py_ssize_t last, Spacing spacing, bint with_indices
) noexcept nogil:
    """Do blocks that meet no padding: up to pixel `last`, or else along one pixel's channels.

    Move `pixel` or `channel` to the last block tried, and return False if that may hold a NaN.
    """
    if item is float and spacing != SCATTERED:  # the commonest windows unroll
        if row.tap_count == 4:
            return pool_run(job, row, values, pixel, channel, last, spacing, with_indices, 4)
        if row.tap_count == 8:
            return pool_run(job, row, values, pixel, channel, last, spacing, with_indices, 8)
        if row.tap_count == 9:
            return pool_run(job, row, values, pixel, channel, last, spacing, with_indices, 9)
    return pool_run(job, row, values, pixel, channel, last, spacing, with_indices, row.tap_count)


cdef inline void pool_carefully(
    const Job* job, const Row* row, item* values, Py_ssize_t j, Py_ssize_t channel,
    Spacing spacing, bint with_indices
) noexcept nogil:
    """One block that meets padding or NaN, or that would spill past its row."""
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef Py_ssize_t tap, start = j * dim.stride - dim.before, done = j * job.channels + channel
    cdef Py_ssize_t index_size = job.arrays.index_size
    cdef const item* source = <const item*>row.source + start * job.channels + channel
    cdef item* target = values + row.position + done
    cdef char* indices = job.arrays.indices + (row.position + done) * index_size
    cdef Lanes[item] value, least = splat(lowest(values)), best = least, nan = least
    cdef Marks[item] shifts, winner, nan_winner, mark, inside, takes, nans, low, high
    cdef item[MAX_LANES] spare_values
    cdef int64_t[MAX_LANES] spare_indices
    fetch(row.coming + done * job.ahead.per_output, job.ahead)
    shifts.load(job.lane_shifts)
    if spacing == ALTERNATE:
        shifts = reorder(shifts)
    low.fill(max(-start, 0) - 1)
    high.fill(min(dim.length - start, <Py_ssize_t>MAX_MARK))
    winner.fill(0)
    nan_winner.fill(0)
    # Last tap first, so that the first of equals is taken last. NaNs are kept apart until the
    # end, so that each tap waits for only one operation of the one before.
    for tap in range(row.tap_count - 1, -1, -1):
        if job.pixels == 1 and not 0 <= start + row.taps[tap].shift < dim.length:
            continue
        value = load_tap(job, source + row.taps[tap].offset, spacing)
        mark.fill(row.taps[tap].shift)
        mark = mark + shifts
        inside = low.below(mark) & mark.below(high)
        takes, nans = inside & value.at_least(best), inside & value.is_nan()
        mark.fill(row.taps[tap].index)
        winner = winner.where(takes, mark)
        if item is half or item is float or item is double:
            nan, nan_winner = nan.where(nans, value), nan_winner.where(nans, mark)
            best = least.where(inside.without(nans), value).maximum(best)
        else:
            best = best.where(takes, value)
    best, winner = best.where(nan.is_nan(), nan), winner.where(nan.is_nan(), nan_winner)
    # Unfilled lanes may spill into pixels that a later block writes, but no further.
    cdef bint partial = j + job.stored_pixels > row.stop
    store_block(
        job, &spare_values[0] if partial else target, <char*>spare_indices if partial else indices,
        best, winner, row.index + start * dim.index_step, spacing, with_indices
    )
    if partial:
        memcpy(target, spare_values, job.filled * sizeof(item))
        if with_indices:
            memcpy(indices, spare_indices, job.filled * index_size)
