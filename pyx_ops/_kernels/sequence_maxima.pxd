# The maximum of some rows, and the row that it is in.

from libc.stdint cimport int64_t
from libc.string cimport memset

from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    Lanes,
    Marks,
    floating,
    lane_count,
    load,
    lowest,
    lowest_bit,
    prefetch,
    prefetch_near,
    read_item,
    splat,
    store,
    write_item,
)
from pyx_ops._kernels.maxima cimport beats, merge_later
from pyx_ops._kernels.sequence_job cimport GROUP, STRIP, Job
from pyx_ops._kernels.sequence_staging cimport staged_rows
from pyx_ops._kernels.streams cimport FAR_BYTES, NEAR_BYTES, Lookahead, look_ahead

cdef enum:
    SWEEP = 8  # wide rows at a time: each is a stream of its own


cdef inline bint find_in_column(
    const floating* rows, Py_ssize_t count, int64_t base, floating fill, floating* values,
    int64_t* winners
) noexcept nogil:
    """As `find_in_rows`, but it reads whole groups and writes one item.

    With no rows that is `fill`, which takes no branch.
    """
    cdef floating[MAX_LANES] tops
    cdef floating[2] choices
    cdef Py_ssize_t is_empty = count == 0
    cdef Py_ssize_t i, done = 0, lanes = lane_count(rows), found = 0
    cdef Lanes[floating] value, most, probe, top = splat(lowest(rows)), least = top
    cdef Marks[floating] places, stop, nans
    places.number()
    nans.fill(0)
    while done + GROUP < count:
        prefetch_near(<const char*>(rows + done) + NEAR_BYTES)
        most = probe = load(rows + done)
        for i in range(1, GROUP // lanes):
            value = load(rows + done + i * lanes)
            most, probe = most.maximum(value), probe + value
        top, nans, done = top.maximum(most), nans | probe.is_nan(), done + GROUP
    for i in range(GROUP // lanes):
        stop.fill(count - done - i * lanes)
        value = least.where(places.below(stop), load(rows + done + i * lanes))
        top, nans = top.maximum(value), nans | value.is_nan()
    if nans.any():
        return False
    top, done = top.largest(), 0
    if winners == NULL and top.nonzero().any():  # only zeros differ and yet are equal
        store(&tops[0], top)
        choices[0] = tops[0]
    else:
        while not found and done < count + is_empty:
            for i in range(GROUP // lanes):
                found |= load(rows + done + i * lanes).at_least(top).bits() << i * lanes
            done += GROUP
        done = min(done - GROUP + lowest_bit(found | 1 << GROUP), count - 1 + is_empty)
        choices[0] = read_item(rows + done, False)
        if winners != NULL:
            write_item(winners, <int64_t>((base + done) | -is_empty))
    choices[1] = fill
    write_item(values, choices[is_empty])
    return True


cdef inline bint find_in_narrow(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, int64_t base, floating* values,
    int64_t* winners
) noexcept nogil:
    """As `find_in_rows`, for rows within one vector. It reads and writes whole vectors."""
    cdef Lanes[floating] value, other, best = load(rows), probe = best
    cdef Marks[floating] mark, one, winner
    cdef Py_ssize_t row
    winner.fill(0)
    one.fill(1)
    mark = one
    prefetch(<const char*>rows + FAR_BYTES)
    for row in range(1, count, 2):  # a last odd row is taken twice
        prefetch(<const char*>(rows + row * step) + FAR_BYTES)
        value, other = load(rows + row * step), load(rows + min(row + 1, count - 1) * step)
        probe = probe + (value + other)
        if winners == NULL:
            best = best.maximum(value.maximum(other))
        else:
            merge_later[floating](best, winner, value, mark)
            merge_later[floating](best, winner, other, mark + one)
            mark = mark + one + one
    store(values, best)
    if winners != NULL:
        winner.store(winners, base)
    return not probe.is_nan().any()


cdef inline bint find_in_rows(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width, int64_t base,
    floating* values, int64_t* winners
) noexcept nogil:
    """Return False if there may be a NaN. Rows must fill a vector."""
    cdef double[2 * STRIP] held
    cdef char* held_values = <char*>held
    cdef char* held_marks = <char*>&held[STRIP]
    cdef Py_ssize_t row, stop, some, column, first = 0, lanes = lane_count(rows)
    cdef Py_ssize_t sweep = SWEEP if width > 2 * lanes else 8 * SWEEP
    cdef Lookahead ahead
    cdef const char* coming
    cdef Lanes[floating] value, best
    cdef Marks[floating] mark, one, winner, nans
    nans.fill(0)
    one.fill(1)
    while first < count:
        stop, column = min(first + sweep, count), 0
        some = min(stop - first, sweep)
        ahead = look_ahead(some, width, step, lanes, sizeof(floating), FAR_BYTES)
        while True:
            best = splat(lowest(rows))
            winner.fill(0)
            if first:
                best.reload(held_values, column)
                winner.reload(held_marks, column)
            coming = <const char*>(rows + first * step) + ahead.distance + column * ahead.per_column
            mark.fill(first)
            for row in range(first, stop):
                prefetch(coming)
                coming += ahead.per_row
                value = load(rows + row * step + column)
                if winners == NULL:
                    best = best.maximum(value)
                else:
                    merge_later[floating](best, winner, value, mark)
                    mark = mark + one
                nans = nans | value.is_nan()
            if stop < count:
                best.spill(held_values, column)
                winner.spill(held_marks, column)
            else:
                store(values + column, best)
                if winners != NULL:
                    winner.store(winners + column, base)
            if column + lanes >= width:
                break
            column = min(column + lanes, width - lanes)
        first = stop
    return not nans.any()


cdef inline void find_maxima(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width,
    int64_t base, floating* space, floating* values, int64_t* winners
) noexcept nogil:
    """Write each column's maximum, and unless `winners` is NULL its row, counted from `base`."""
    cdef Py_ssize_t k, row, best
    cdef bint swapped = job.format.swapped, narrow = width < lane_count(rows)
    cdef bint at_end = <const char*>(rows + count * step + GROUP) > job.per_row_end
    cdef floating[MAX_LANES] spare_values
    cdef int64_t[MAX_LANES] spare_winners
    if narrow and (swapped or at_end):
        rows, step, swapped = staged_rows(job, rows, count, width, space), width, False
        memset(space + count * width, 0, GROUP * sizeof(floating))
    if not swapped:
        if step == 1:
            if find_in_column(rows, count, base, lowest(rows), values, winners):
                return
        elif not narrow:
            if find_in_rows(rows, count, step, width, base, values, winners):
                return
        elif find_in_narrow(
            rows, count, step, base, &spare_values[0],
            &spare_winners[0] if winners != NULL else winners
        ):
            for k in range(width):
                write_item(values + k, spare_values[k])
                if winners != NULL:
                    write_item(winners + k, spare_winners[k])
            return
    for k in range(width):
        best = 0
        for row in range(1, count):
            if beats(
                read_item(rows + row * step + k, swapped),
                read_item(rows + best * step + k, swapped),
            ):
                best = row
        write_item(values + k, read_item(rows + best * step + k, swapped))
        if winners != NULL:
            write_item(winners + k, <int64_t>(base + best))
