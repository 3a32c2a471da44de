# From the rows of each sequence to their sum, mean or maximum.

from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from pyx_ops._kernels.convert cimport FLOAT16, FLOAT32, store_item
from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    Lanes,
    Marks,
    floating,
    half,
    lane_count,
    load,
    load_doubles,
    lowest,
    lowest_bit,
    prefetch,
    read_item,
    splat,
    store,
    widen,
    write_item,
)
from pyx_ops._kernels.maxima cimport beats, merge_later
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.sequence_job cimport PART, STRIP, Job, Stretch
from pyx_ops._kernels.streams cimport NEAR_BYTES, Lookahead, look_ahead

cdef enum:
    GROUP = 16  # items of one column at a time
    SWEEP = 8  # wide rows at a time: each is a stream of its own
    MAXIMA = -1  # in place of a number of columns to sum


cdef inline double sum_column(
    const Job* job, const floating* rows, Py_ssize_t count, bint swapped
) noexcept nogil:
    """Sum adjacent items a masked group at a time, so that a short sequence takes no branch."""
    # Item i goes to i % 8, however wide a vector is.
    cdef double[8] totals = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef floating[GROUP] spare
    cdef const floating* group
    cdef Py_ssize_t step = job.row_step
    cdef double* total
    cdef Marks[double] places, stop
    cdef Lanes[double] values
    cdef int i, lanes = lane_count(&totals[0])
    places.number()
    while True:
        group = rows
        prefetch(<const char*>rows + NEAR_BYTES)
        if swapped or step != 1 or <const char*>(rows + GROUP) > job.per_row_end:
            memset(spare, 0, sizeof(spare))
            for i in range(min(count, <Py_ssize_t>GROUP)):
                spare[i] = read_item(rows + i * step, swapped)
            group = spare
        for i in range(GROUP // lanes):
            stop.fill(count - i * lanes)
            values = load_doubles(group + i * lanes).only(places.below(stop))
            total = totals + i * lanes % 8
            store(total, load(total) + values)
        rows, count = rows + GROUP * step, count - GROUP
        if count <= 0:
            for i in range(4):
                totals[i] += totals[i + 4]
            return (totals[0] + totals[2]) + (totals[1] + totals[3])


cdef inline void add_columns(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, int columns, double* totals
) noexcept nogil:
    cdef Lanes[double] sums[GROUP]
    cdef int i, lanes = lane_count(totals)
    cdef int vectors = ceil_div(columns, lanes)
    for i in range(vectors):
        sums[i] = splat(<double>0)
    for _ in range(count):
        prefetch(<const char*>rows + NEAR_BYTES)
        for i in range(vectors):
            sums[i] = sums[i] + load_doubles(rows + i * lanes)
        rows += step
    for i in range(vectors):
        store(totals + i * lanes, sums[i])


cdef inline void add_row(
    const floating* row, Py_ssize_t width, double* totals, bint begins
) noexcept nogil:
    cdef Py_ssize_t group, at
    cdef int i, lanes = lane_count(totals)
    for group in range(ceil_div(width, GROUP)):
        prefetch(<const char*>(row + group * GROUP) + NEAR_BYTES)
        for i in range(GROUP // lanes):
            at = group * GROUP + i * lanes
            store(
                totals + at,
                (splat(<double>0) if begins else load(totals + at)) + load_doubles(row + at),
            )


cdef inline void add_rows(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, int columns,
    double* totals
) noexcept nogil:
    """Sum rows in order. `columns` is the width rounded up to whole vectors, or 0 if large."""
    cdef Py_ssize_t row, i, step = job.row_step
    cdef bint swapped = job.format.swapped
    cdef bint whole = not swapped and <char*>(rows + count * step + GROUP) <= job.per_row_end
    if columns == 1:
        totals[0] = sum_column(job, rows, count, swapped)
    elif columns and whole:
        add_columns(rows, count, step, columns, totals)
    elif whole and count:
        add_row(rows, width, totals, True)
        for row in range(1, count):
            add_row(rows + row * step, width, totals, False)
    else:
        memset(totals, 0, width * sizeof(double))
        for row in range(count):
            for i in range(width):
                totals[i] += widen(read_item(rows + row * step + i, swapped))


cdef inline Py_ssize_t find_in_column(const floating* rows, Py_ssize_t count) noexcept nogil:
    """Where the first maximum is, or -1 if there may be a NaN. It reads whole groups."""
    cdef Py_ssize_t i, done = 0, lanes = lane_count(rows), found = 0
    cdef Lanes[floating] value, most, probe, top = splat(lowest(rows)), least = top
    cdef Marks[floating] places, stop, nans
    places.number()
    nans.fill(0)
    while done + GROUP < count:
        prefetch(<const char*>(rows + done) + NEAR_BYTES)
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
        return -1
    top, done = top.largest(), 0
    while done < count:
        for i in range(GROUP // lanes):
            found |= load(rows + done + i * lanes).at_least(top).bits() << i * lanes
        if found:
            return min(done + lowest_bit(found), count - 1)
        done += GROUP
    return 0


cdef inline bint find_in_rows(
    const floating* rows, Py_ssize_t count, Py_ssize_t step, Py_ssize_t width, int64_t base,
    floating* values, int64_t* winners
) noexcept nogil:
    """Return False if there may be a NaN. It reads and writes at least a vector of each row."""
    cdef double[2 * STRIP] held
    cdef char* held_values = <char*>held
    cdef char* held_marks = <char*>&held[STRIP]
    cdef Py_ssize_t row, stop, some, column, first = 0, lanes = lane_count(rows)
    cdef Lookahead ahead
    cdef const char* coming
    cdef Lanes[floating] value, best, probe
    cdef Marks[floating] mark, winner, nans
    nans.fill(0)
    while first < count:
        stop, column = min(first + SWEEP, count) if width > lanes else count, 0
        some = min(stop - first, <Py_ssize_t>SWEEP)
        ahead = look_ahead(some, width, step, lanes, sizeof(floating))
        while True:
            best = probe = splat(lowest(rows))
            winner.fill(0)
            if first:
                best.reload(held_values, column)
                winner.reload(held_marks, column)
            coming = <const char*>(rows + first * step) + ahead.distance + column * ahead.per_column
            for row in range(first, stop):
                prefetch(coming)
                coming += ahead.per_row
                value = load(rows + row * step + column)
                mark.fill(row)
                merge_later[floating](best, winner, value, mark)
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
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, int64_t base,
    floating* values, int64_t* winners
) noexcept nogil:
    """Write each column's maximum, and unless `winners` is NULL its row, counted from `base`."""
    cdef Py_ssize_t k, row, best = -1, step = job.row_step
    cdef bint swapped = job.format.swapped, narrow = width < lane_count(rows)
    cdef floating[MAX_LANES] spare_values
    cdef int64_t[MAX_LANES] spare_winners
    if not swapped and <const char*>(rows + count * step + GROUP) <= job.per_row_end:
        if step == 1:
            best = find_in_column(rows, count)
        elif find_in_rows(
            rows, count, step, width, base, &spare_values[0] if narrow else values,
            &spare_winners[0] if narrow else winners
        ):
            for k in range(width if narrow else 0):
                write_item(values + k, spare_values[k])
                if winners != NULL:
                    write_item(winners + k, spare_winners[k])
            return
    for k in range(width):
        if k or best < 0:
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


cdef inline void reduce_rows(
    const Job* job, const Stretch* stretch, floating* per_row, int columns
) noexcept nogil:
    """Reduce each short sequence, and each part of a long one, that starts in this task's rows."""
    cdef double[STRIP] totals
    cdef floating* maxima = <floating*>totals
    cdef Py_ssize_t i, k, length, first, count, row = stretch.row, step = job.width
    cdef Py_ssize_t width = 1 if columns == 1 else stretch.width
    cdef Py_ssize_t pitch = job.row_step
    cdef floating* target = <floating*>stretch.per_sequence + stretch.sequence * step
    cdef int64_t* winners = NULL
    cdef double* part
    cdef double fill = job.fill
    cdef bint divides = job.divides
    for i in range(stretch.count):
        length = stretch.lengths[i]
        if columns == MAXIMA and job.index_format.size:
            winners = <int64_t*>stretch.indices + (stretch.sequence + i) * step
        if length >= 2 * PART:
            first = row + ceil_div(max(stretch.low - row, 0), PART) * PART
            while first + PART <= row + length and first < stretch.high:
                count = PART if first + 2 * PART <= row + length else row + length - first
                part = stretch.parts + first // PART * step
                if columns == MAXIMA:
                    winners = <int64_t*>part + job.part_count
                    find_maxima(job, per_row + first * pitch, count, width, first, maxima, winners)
                    for k in range(width):
                        part[k] = widen(read_item(maxima + k, False))
                else:
                    add_rows(job, per_row + first * pitch, count, width, columns, totals)
                    memcpy(part, totals, width * sizeof(double))
                first += PART
            winners = NULL
        elif not i and row < stretch.low:
            pass
        elif columns == MAXIMA and length:
            find_maxima(job, per_row + row * pitch, length, width, row, target, winners)
        elif columns == MAXIMA:
            for k in range(width):
                store_item(target + k, fill)
                if winners != NULL:
                    write_item(winners + k, <int64_t>-1)
        else:
            add_rows(job, per_row + row * pitch, length, width, columns, totals)
            if divides:
                for k in range(width):
                    totals[k] /= length
            for k in range(width):
                store_item(target + k, totals[k] if length else fill)
        row, target = row + length, target + step


cdef inline void reduce_typed(
    const Job* job, const Stretch* stretch, floating* rows
) noexcept nogil:
    if job.maximises:
        reduce_rows(job, stretch, rows, MAXIMA)
    # A single column adds in another order, so it must be one in every layout.
    elif job.width == 1 and job.planes == 1:
        reduce_rows(job, stretch, rows, 1)
    elif stretch.width <= 4:
        reduce_rows(job, stretch, rows, 4)
    elif stretch.width <= 8:
        reduce_rows(job, stretch, rows, 8)
    elif stretch.width <= GROUP:
        reduce_rows(job, stretch, rows, GROUP)
    else:
        reduce_rows(job, stretch, rows, 0)


cdef inline bint reduce_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    if job.format.kind == FLOAT16:
        reduce_typed(job, stretch, <half*>stretch.per_row)
    elif job.format.kind == FLOAT32:
        reduce_typed(job, stretch, <float*>stretch.per_row)
    else:
        reduce_typed(job, stretch, <double*>stretch.per_row)
    return True


cdef inline double add_parts(const double* parts, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Carry what each addition rounds off."""
    cdef double value, after, total = 0, lost = 0
    cdef Py_ssize_t part
    for part in range(count):
        value = parts[part * step]
        after = total + value
        if fabs(total) < fabs(value):
            total, value = value, total
        lost, total = lost + ((total - after) + value), after
    return total + (lost if isfinite(lost) else 0)


cdef inline bint join_parts(const Job* job, const Stretch* stretch) noexcept nogil:
    """Finish each long sequence that starts in this task's rows."""
    cdef Py_ssize_t i, k, part, place, length, row = stretch.row, step = job.width
    cdef const double* parts
    cdef const double* best
    cdef double value
    for i in range(stretch.count):
        length = stretch.lengths[i]
        for k in range(stretch.width if length >= 2 * PART and (i or row >= stretch.low) else 0):
            best = parts = stretch.parts + row // PART * step + k
            place = (stretch.sequence + i) * step + k
            if job.maximises:
                for part in range(1, length // PART):
                    best = parts + part * step if beats(parts[part * step], best[0]) else best
                value = best[0]
                if job.index_format.size:
                    memcpy(stretch.indices + place * 8, best + job.part_count, 8)
            else:
                value = add_parts(parts, length // PART, step) / (length if job.divides else 1)
            if job.format.kind == FLOAT16:
                store_item(<half*>stretch.per_sequence + place, value)
            elif job.format.kind == FLOAT32:
                store_item(<float*>stretch.per_sequence + place, value)
            else:
                store_item(<double*>stretch.per_sequence + place, value)
        row += length
    return True
