# From the rows of each sequence to their sum, mean or maximum.

from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from pyx_ops._kernels.convert cimport FLOAT16, FLOAT32, store_item, store_items
from pyx_ops._kernels.copies cimport copy_bytes
from pyx_ops._kernels.lanes cimport (
    floating,
    half,
    lane_count,
    read_as,
    read_item,
    usually,
    widen,
    write_item,
)
from pyx_ops._kernels.maxima cimport beats
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.sequence_job cimport FEW, GROUP, MAX, MEAN, PART, STRIP, Job, Stretch
from pyx_ops._kernels.sequence_maxima cimport find_in_column, find_in_narrow, find_maxima
from pyx_ops._kernels.sequence_staging cimport STAGED_ITEMS, staged_rows
from pyx_ops._kernels.sequence_sums cimport (
    add_rows,
    add_two_rows,
    columns_for,
    last_unstaged_row,
    sum_as_wide,
)
from pyx_ops._kernels.sequence_woven cimport add_woven


cdef inline void add_any(
    const Job* job, const floating* rows, Py_ssize_t count, Py_ssize_t width, double* totals
) noexcept nogil:
    """Sum up to a part's rows, wherever they lie. Loops call it by pointer, and so stay small."""
    cdef floating[STAGED_ITEMS] space
    cdef Py_ssize_t done, some, step = job.row_step
    cdef int columns = columns_for(job, width)
    if count >= job.least_woven and columns != 1:
        if width == 1:
            add_woven(job, rows, count, 1, totals)
        else:
            add_woven(job, rows, count, width, totals)
        return
    if floating is not half:
        if columns == 4 and step == 1 and count >= GROUP * FEW and not job.format.swapped:
            totals[0] = sum_as_wide(rows, count)
            return
    cdef bint stages = count > last_unstaged_row(job, rows, columns)
    cdef const floating* taken = rows
    done, some = 0, FEW if stages and not columns else count
    while True:
        some = min(some, count - done)
        if stages:
            taken = staged_rows(job, rows + done * job.row_step, some, width, &space[0])
            step = width
        if columns == 1:
            add_rows(taken, some, 1, 1, 1, False, True, totals)
        elif columns == 4:
            add_rows(taken, some, step, width, 4, False, True, totals)
        elif columns:
            add_rows(taken, some, step, width, GROUP, False, True, totals)
        else:
            add_rows(taken, some, step, width, 0, False, not done, totals)
        done += some
        if done == count:
            return


cdef inline void reduce_parts(
    const Job* job, const Stretch* stretch, const floating* per_row, floating* space
) noexcept nogil:
    """Of each long sequence, reduce the parts that start in this task's rows."""
    cdef double[STRIP + GROUP] totals
    cdef floating* maxima = <floating*>totals
    cdef Py_ssize_t i, k, first, count, end = stretch.row, width = stretch.width
    cdef const floating* rows
    cdef double* part
    cdef int64_t* winners = NULL
    for i in range(stretch.count if stretch.has_long else 0):
        first, end = end, end + stretch.lengths[i]
        if end - first < 2 * PART:
            continue
        first += ceil_div(max(stretch.low - first, 0), PART) * PART
        while first + PART <= end and first < stretch.high:
            count = PART if first + 2 * PART <= end else end - first
            rows, part = per_row + first * job.row_step, stretch.parts + first // PART * job.width
            if job.mode == MAX:
                if job.index_format.size:
                    winners = <int64_t*>part + job.part_count
                find_maxima(job, rows, count, job.row_step, width, first, space, maxima, winners)
                for k in range(width):
                    part[k] = widen(read_item(maxima + k, False))
            else:
                job.add_any(job, <const char*>rows, count, width, totals)
                copy_bytes(<char*>part, <char*>totals, width * sizeof(double), 0)
            first += PART


cdef inline void maximise_rows(
    const Job* job, const Stretch* stretch, const floating* per_row, Py_ssize_t pitch,
    Py_ssize_t width, floating* space
) noexcept nogil:
    cdef Py_ssize_t i, k, length, row = stretch.row, step = 1 if pitch == 1 else job.width
    cdef floating* target = <floating*>stretch.per_sequence + stretch.sequence * step
    cdef int64_t* winners = NULL
    cdef Py_ssize_t lanes = lane_count(per_row), safe = last_unstaged_row(job, per_row, GROUP)
    # A narrow row's vector spills into the next few of the result, which are written later.
    cdef Py_ssize_t spilling = stretch.count - lanes // 2 if pitch > 1 and job.width <= lanes else 0
    cdef floating fill
    store_item(&fill, job.fill)
    for i in range(stretch.count):
        length = stretch.lengths[i]
        if job.index_format.size:
            winners = <int64_t*>stretch.indices + (stretch.sequence + i) * step
        if length >= 2 * PART or (not i and row < stretch.low):
            pass
        elif pitch == 1 and row + length <= safe and find_in_column(
            per_row + row, length, row, fill, target, winners
        ):
            pass
        elif length and i < spilling and row + length <= safe and find_in_narrow(
            per_row + row * pitch, length, pitch, row, target, winners
        ):
            pass
        elif length:
            find_maxima(
                job, per_row + row * pitch, length, pitch, width, row, space, target, winners
            )
        else:
            for k in range(width):
                write_item(target + k, fill)
                if winners != NULL:
                    write_item(winners + k, <int64_t>-1)
        row, target = row + length, target + step


cdef inline void sum_rows(
    const Job* job, const Stretch* stretch, const floating* per_row, int columns
) noexcept nogil:
    """Totals wait to be stored together. A long sequence's is 0 until its parts are joined."""
    cdef double[STRIP + GROUP] waiting
    cdef double* totals
    cdef const floating* rows
    cdef Py_ssize_t i, k, length, stop, row = stretch.row, first = 0
    cdef Py_ssize_t pitch = 1 if columns == 1 else job.row_step
    cdef Py_ssize_t width = 1 if columns == 1 else stretch.width
    cdef Py_ssize_t batch = max(STRIP // 2 // job.width, 1)
    cdef Py_ssize_t safe = last_unstaged_row(job, per_row, columns)
    cdef Py_ssize_t least = 2 * PART if columns == 1 else job.least_woven
    cdef floating* target = <floating*>stretch.per_sequence + stretch.sequence * job.width
    cdef const int64_t* lengths = stretch.lengths
    cdef double[2] addends = [-0.0, job.fill]
    cdef double scale, addend
    cdef bint divides = job.mode == MEAN, fills = read_as[int64_t](&job.fill) != 0
    cdef bint mostly_few = stretch.end - row < (FEW - 1) * stretch.count
    cdef Py_ssize_t longest_direct = -1  # it breaks up batches, which narrower rows need
    cdef floating fill
    store_item(&fill, job.fill)
    if (stretch.end - row < 2 * stretch.count or width >= 4 * GROUP) and not job.format.swapped:
        longest_direct = 1 if divides else 2
    if floating is not half and columns == 4 and pitch == 1:
        least = GROUP * FEW  # from which add_any has a quicker way
    if row < stretch.low:  # the task in which a sequence starts stores it
        row, first = row + lengths[0], 1
    while first < stretch.count:
        length = lengths[first]
        if columns in (0, GROUP) and length <= longest_direct:
            rows = per_row + row * pitch
            if length == 2:
                add_two_rows(rows, 2, pitch, width, fill, target + first * job.width)
            elif length:
                add_two_rows(rows, 1, pitch, width, fill, target + first * job.width)
            else:
                add_two_rows(rows, 0, pitch, width, fill, target + first * job.width)
            row, first = row + length, first + 1
            continue
        totals, stop = waiting, min(first + batch, stretch.count)
        for i in range(first, stop):
            length = lengths[i]
            if columns in (0, GROUP) and length <= longest_direct:
                stop = i
                break
            if usually(length < least and row + length <= safe):
                rows = per_row + row * pitch
                add_rows(rows, length, pitch, width, columns, mostly_few, True, totals)
            elif length < 2 * PART:
                job.add_any(job, <const char*>(per_row + row * job.row_step), length, width, totals)
            else:
                memset(totals, 0, width * sizeof(double))
            # With no branch, an empty sequence's 0 turns into -0.0 and then into the fill.
            if divides:
                scale, addend = length - (length == 0), addends[length == 0]
                for k in range(columns or width):
                    totals[k] = totals[k] / scale + addend
            elif fills:
                scale, addend = 1 - 2 * (length == 0), addends[length == 0]
                for k in range(columns or width):
                    totals[k] = totals[k] * scale + addend
            row, totals = row + length, totals + width
        store_items(&waiting[0], (stop - first) * width, target + first * job.width)
        first = stop


cdef inline void reduce_typed(
    const Job* job, const Stretch* stretch, floating* rows
) noexcept nogil:
    cdef floating[STAGED_ITEMS] staged
    cdef floating* space = staged
    cdef int columns = columns_for(job, stretch.width)
    reduce_parts(job, stretch, rows, space)
    if job.mode == MAX and job.row_step == 1:
        maximise_rows(job, stretch, rows, 1, 1, space)
    elif job.mode == MAX:
        maximise_rows(job, stretch, rows, job.row_step, stretch.width, space)
    elif columns == 1:
        sum_rows(job, stretch, rows, 1)
    elif columns == 4:
        sum_rows(job, stretch, rows, 4)
    elif columns == 8:
        sum_rows(job, stretch, rows, 8)
    elif columns:
        sum_rows(job, stretch, rows, GROUP)
    else:
        sum_rows(job, stretch, rows, 0)


cdef inline Py_ssize_t reduce_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    if job.format.kind == FLOAT16:
        reduce_typed(job, stretch, <half*>stretch.per_row)
    elif job.format.kind == FLOAT32:
        reduce_typed(job, stretch, <float*>stretch.per_row)
    else:
        reduce_typed(job, stretch, <double*>stretch.per_row)
    return 1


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


cdef inline Py_ssize_t join_parts(const Job* job, const Stretch* stretch) noexcept nogil:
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
            if job.mode == MAX:
                for part in range(1, length // PART):
                    best = parts + part * step if beats(parts[part * step], best[0]) else best
                value = best[0]
                if job.index_format.size:
                    memcpy(stretch.indices + place * 8, best + job.part_count, 8)
            else:
                value = add_parts(parts, length // PART, step)
                value /= length if job.mode == MEAN else 1
            if job.format.kind == FLOAT16:
                store_item(<half*>stretch.per_sequence + place, value)
            elif job.format.kind == FLOAT32:
                store_item(<float*>stretch.per_sequence + place, value)
            else:
                store_item(<double*>stretch.per_sequence + place, value)
        row += length
    return 1
