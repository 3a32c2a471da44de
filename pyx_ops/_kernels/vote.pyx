"""Linear resizing that keeps only each output's winner: the best class, or the heaviest label.

Each source row is staged once for the outputs near it, with the winner at each of its samples.
Where all of an output's corners have one winner, so has the output. Only the rest are computed.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs

from pyx_ops._kernels.convert cimport UINT64, format_of, load_run
from pyx_ops._kernels.lanes cimport (
    MAX_DIMS,
    MAX_LANES,
    Lanes,
    Marks,
    lane_count,
    load,
    lowest_bit,
    prefetch_range,
    real,
    splat,
    store,
    write_item,
)
from pyx_ops._kernels.parallel cimport CACHE_LINE, ceil_div, run_tasks
from pyx_ops._kernels.vote_few cimport (
    blend_rows,
    list_pairs,
    padded_outputs,
    resample_class,
    vote_few,
)
from pyx_ops._kernels.vote_job cimport MAX_ROWS, PIECE, Dim, Job, Rows

cnp.import_array()

cdef enum:
    FEW_CLASSES = 7
    HELD_CLASSES = 32


cdef inline int take_lowest(uint64_t* open) noexcept nogil:
    """Undecided items are noted as bits, since a branch for each could not be predicted."""
    cdef int lowest = lowest_bit(open[0])
    open[0] &= open[0] - 1
    return lowest


cdef inline int64_t best_class(const real* scores, Py_ssize_t count) noexcept nogil:
    """As np.argmax. `count` is whole vectors."""
    cdef Lanes[real] value, top = load(scores)
    cdef Marks[real] nans = top.is_nan()
    cdef Py_ssize_t i, first = 0, lanes = lane_count(scores)
    cdef uint64_t found = 0
    for i in range(1, count // lanes):
        value = load(scores + i * lanes)
        top, nans = top.maximum(value), nans | value.is_nan()
    if nans.any():
        while scores[first] == scores[first]:
            first += 1
        return first
    top = top.largest()
    while True:  # 64 classes at a time, since a branch for each vector could not be predicted
        for i in range(min(count - first, 64) // lanes):
            found |= load(scores + first + i * lanes).at_least(top).bits() << i * lanes
        if found:
            return first + lowest_bit(found)
        first += 64


cdef void load_scores(
    const Job* job, const char* source, Py_ssize_t step, Py_ssize_t count, real* target
) noexcept nogil:
    load_run(job.format, source, step, count, target)


cdef void stage_scores(
    const Job* job, const Rows* around, const char* source, int64_t* winners, real* scores
) noexcept nogil:
    cdef Py_ssize_t x, c, k, group, width = job.padded_classes, count = around.high - around.low
    cdef Py_ssize_t step = job.dims[job.ndim - 1].source_step
    # Each class is a stream of its own, and there are too many for the hardware to follow.
    cdef Py_ssize_t ahead = job.dims[job.ndim - 2].source_step
    cdef Py_ssize_t coming_bytes = count * step if step == job.format.size else 0
    cdef real rows[4 * PIECE]
    if job.few_classes:
        for c in range(job.classes):
            prefetch_range(source + c * job.class_step + ahead, coming_bytes)
            load_scores(job, source + c * job.class_step, step, count, &rows[0])
            resample_class(around, &rows[0], scores + c * padded_outputs(around))
        return
    if llabs(job.class_step) < llabs(step):
        for x in range(count):
            load_scores(job, source + x * step, job.class_step, job.classes, scores + x * width)
    else:
        for group in range(ceil_div(job.classes, 4)):
            for k in range(4):
                c = min(4 * group + k, job.classes - 1)
                prefetch_range(source + c * job.class_step + ahead, coming_bytes)
                load_scores(job, source + c * job.class_step, step, count, &rows[k * PIECE])
            for x in range(count):
                for k in range(4):
                    scores[x * width + 4 * group + k] = rows[k * PIECE + x]
    for x in range(count):
        for c in range(job.classes, width):
            scores[x * width + c] = -INFINITY
    for x in range(count):
        c = best_class(scores + x * width, width)
        # Opposite infinities can blend to NaN, so such a sample must agree with no other.
        winners[x] = c if isfinite(scores[x * width + c]) else -1


cdef void find_rows(
    const Job* job, const Py_ssize_t* place, Rows* rows, char* cache
) noexcept nogil:
    """List the source rows around an output row, staging those that the cache lacks."""
    cdef const char* sources[MAX_ROWS]
    cdef Py_ssize_t slots[MAX_ROWS]
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef Py_ssize_t j, first, second, step = dim.source_step, count = rows.high - rows.low
    cdef int number, row
    cdef char* slot
    cdef int64_t* winners
    rows.count, rows.weights[0], rows.nearest = 1, 1, job.source
    sources[0], slots[0] = job.source + rows.low * step, 0
    for number in range(job.ndim - 1):
        dim, j = &job.dims[number], place[number]
        first = second = j
        if dim.first != NULL:
            first, second = dim.first[j], dim.second[j]
        rows.nearest += (dim.nearest[j] if dim.first != NULL else j) * dim.source_step
        for row in range(rows.count):
            if second != first:
                sources[rows.count + row] = sources[row] + second * dim.source_step
                slots[rows.count + row] = slots[row] * dim.slots + (second & (dim.slots - 1))
                rows.weights[rows.count + row] = rows.weights[row] * dim.share[j]
                rows.weights[row] *= 1 - dim.share[j]
            sources[row] += first * dim.source_step
            slots[row] = slots[row] * dim.slots + (first & (dim.slots - 1))
        rows.count <<= second != first
    for row in range(rows.count):
        slot = cache + slots[row] * job.slot_bytes  # its source row, winners, and scores
        rows.winners[row] = winners = <int64_t*>(slot + CACHE_LINE)
        rows.scores[row] = <char*>(rows.winners[row] + job.window)
        if (<const char**>slot)[0] == sources[row]:
            continue
        (<const char**>slot)[0] = sources[row]
        if not job.classes:
            load_run(job.format, sources[row], step, count, winners)
        elif job.in_double:
            stage_scores(job, rows, sources[row], winners, <double*>rows.scores[row])
        else:
            stage_scores(job, rows, sources[row], winners, <float*>rows.scores[row])


cdef inline int64_t heaviest_label(
    const Job* job, const Rows* rows, int count, Py_ssize_t j
) noexcept nogil:
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef Py_ssize_t first = dim.first[j] - rows.low, second = dim.second[j] - rows.low
    cdef double total, near, far, most = 0, share = dim.share[j]
    cdef int64_t label, nearest = 0, best = 0
    cdef uint64_t flip = <uint64_t>(job.format.kind != UINT64) << 63  # to order as unsigned
    cdef double[2] weights
    cdef int corner, row
    for corner in range(2 * count):
        label = rows.winners[corner >> 1][second if corner & 1 else first]
        if corner and label == best:
            continue
        near = far = 0
        for row in range(count):
            weights = [0, rows.weights[row]]
            near += weights[rows.winners[row][first] == label]
            far += weights[rows.winners[row][second] == label]
        total = near + (far - near) * share
        if total > 0.5 + job.tie:
            return label
        if total > most + job.tie:
            best, most = label, total
        elif total >= most - job.tie:
            load_label(job, rows.nearest + dim.nearest[j] * dim.source_step, &nearest)
            if best != nearest and (label == nearest or (label ^ flip) < (best ^ flip)):
                best = label
    return best


cdef void load_label(const Job* job, const char* source, int64_t* label) noexcept nogil:
    load_run(job.format, source, 0, 1, label)


cdef inline void vote_classes(
    const Job* job, const Rows* rows, int count, int64_t* winners, real* columns,
    Py_ssize_t width
) noexcept nogil:
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef const Py_ssize_t* firsts = dim.first + rows.start
    cdef const Py_ssize_t* seconds = dim.second + rows.start
    cdef int64_t[PIECE + 2] padded
    cdef int64_t* agreed = &padded[1]  # each column's winner, or -1
    cdef Py_ssize_t i, j, x, at, block, first, second, low = rows.low
    cdef Py_ssize_t samples = rows.high - low, outputs = rows.stop - rows.start
    cdef Py_ssize_t lanes = lane_count(columns)
    cdef real[HELD_CLASSES] held
    cdef real* mixed = &held[0] if width <= HELD_CLASSES else columns + job.window * width
    cdef Lanes[real] near, far
    cdef int64_t winner, difference
    cdef uint64_t open
    cdef real share
    cdef const real* column
    cdef int row
    for x in range(samples):
        difference = 0
        for row in range(1, count):
            difference |= rows.winners[row][x] ^ rows.winners[0][x]
        agreed[x] = rows.winners[0][x] | -<int64_t>(difference != 0)
    padded[0], agreed[samples] = agreed[0], agreed[samples - 1]
    for block in range(ceil_div(samples, 64)):
        open = 0
        for x in range(min(64 * block + 64, samples) - 1, 64 * block - 1, -1):
            winner = agreed[x]
            open += open + ((winner < 0) | (winner != agreed[x - 1]) | (winner != agreed[x + 1]))
        while open:
            x = 64 * block + take_lowest(&open)
            for i in range(width // lanes):
                at = x * width + i * lanes
                store(columns + at, blend_rows(rows, count, at, columns))
    for block in range(ceil_div(outputs, 64)):
        open = 0
        for j in range(min(64 * block + 64, outputs) - 1, 64 * block - 1, -1):
            winners[j] = winner = agreed[firsts[j] - low]
            open += open + ((winner < 0) | (winner != agreed[seconds[j] - low]))
        while open:
            j = 64 * block + take_lowest(&open)
            first, second = (firsts[j] - low) * width, (seconds[j] - low) * width
            share = dim.share[rows.start + j] + 0.5 * (first == second)  # no weight may be 0
            near, far = splat(<real>(1 - share)), splat(share)
            for i in range(width // lanes):
                column = columns + i * lanes
                store(mixed + i * lanes, load(column + first) * near + load(column + second) * far)
            winners[j] = best_class(mixed, width)


cdef inline void vote_labels(
    const Job* job, const Rows* rows, int count, int64_t* winners
) noexcept nogil:
    """The heaviest corner's label nearly always has a majority, which is quick to see."""
    cdef const Dim* dim = &job.dims[job.ndim - 1]
    cdef const Py_ssize_t* firsts = dim.first + rows.start
    cdef const double* shares = dim.share + rows.start
    # The weight of a column's leading label there, and in the columns after and before it.
    cdef double support[3 * PIECE]
    cdef uint64_t open
    cdef Py_ssize_t outputs = rows.stop - rows.start
    cdef Py_ssize_t j, x, far, block, low = rows.low, samples = rows.high - low
    cdef double own, after, before, weight, majority = 0.5 + job.tie
    cdef int row, heaviest = 0
    for row in range(count):
        heaviest = row if rows.weights[row] > rows.weights[heaviest] else heaviest
    cdef const int64_t* leading = rows.winners[heaviest]
    for x in range(samples):  # a slot has room for a column on either side
        own = after = before = 0
        for row in range(count):
            weight = rows.weights[row]
            own += weight if rows.winners[row][x] == leading[x] else 0
            after += weight if rows.winners[row][x + 1] == leading[x] else 0
            before += weight if rows.winners[row][x - 1] == leading[x] else 0
        support[x], support[PIECE + x], support[2 * PIECE + x] = own, after, before
    for block in range(ceil_div(outputs, 64)):
        open = 0
        for j in range(min(64 * block + 64, outputs) - 1, 64 * block - 1, -1):
            far = shares[j] > 0.5
            x, weight = firsts[j] - low + far, 0.5 - fabs(shares[j] - 0.5)
            own, winners[j] = support[x], leading[x]
            open += open + (own + (support[(1 + far) * PIECE + x] - own) * weight <= majority)
        while open:
            j = 64 * block + take_lowest(&open)
            winners[j] = heaviest_label(job, rows, count, rows.start + j)


cdef inline void vote_row(
    const Job* job, const Rows* rows, int count, int64_t* winners, char* spare
) noexcept nogil:
    if not job.classes:
        vote_labels(job, rows, count, winners)
    elif job.few_classes and job.in_double:
        vote_few(rows, count, job.classes, winners, <double*>spare)
    elif job.few_classes:
        vote_few(rows, count, job.classes, winners, <float*>spare)
    elif job.in_double:
        vote_classes(job, rows, count, winners, <double*>spare, job.padded_classes)
    elif count == 4 and job.padded_classes == 16:  # in a volume, so few stay in registers
        vote_classes(job, rows, 4, winners, <float*>spare, 16)
    elif count == 4 and job.padded_classes == 24:
        vote_classes(job, rows, 4, winners, <float*>spare, 24)
    elif count == 4 and job.padded_classes == HELD_CLASSES:
        vote_classes(job, rows, 4, winners, <float*>spare, HELD_CLASSES)
    else:
        vote_classes(job, rows, count, winners, <float*>spare, job.padded_classes)


cdef inline void store_winners(
    const int64_t* winners, Py_ssize_t count, char* target, Py_ssize_t step, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        if size == 1:
            write_item(<uint8_t*>(target + j * step), <uint8_t>winners[j])
        elif size == 2:
            write_item(<uint16_t*>(target + j * step), <uint16_t>winners[j])
        elif size == 4:
            write_item(<uint32_t*>(target + j * step), <uint32_t>winners[j])
        else:
            write_item(<int64_t*>(target + j * step), <int64_t>winners[j])


cdef Py_ssize_t vote_task(const void* given, Py_ssize_t number, char* cache) noexcept nogil:
    cdef const Job* job = <const Job*>given
    cdef int dim, banded = job.ndim - 2
    cdef Dim along = job.dims[job.ndim - 1]
    cdef Py_ssize_t place[MAX_DIMS]
    cdef int64_t[PIECE] winners
    cdef Py_ssize_t j, plane, rest, band = number // job.pieces % job.bands * job.band
    cdef Py_ssize_t first_plane = number // job.pieces // job.bands * job.sweep
    cdef char* spare = cache + job.slots * job.slot_bytes
    cdef char* result
    cdef char* target
    cdef Rows rows
    rows.start = number % job.pieces * job.piece
    rows.stop = min(rows.start + job.piece, along.size)
    rows.low = min(along.first[rows.start], along.first[rows.stop - 1])
    rows.high = max(along.second[rows.start], along.second[rows.stop - 1]) + 1
    cdef Py_ssize_t outputs = rows.stop - rows.start
    if job.few_classes and job.in_double:
        list_pairs(&along, &rows, &rows.near[0], &rows.far[0])
    elif job.few_classes:
        list_pairs(&along, &rows, <float*>rows.near, <float*>rows.far)
    for j in range(job.slots):
        (<const char**>(cache + j * job.slot_bytes))[0] = NULL
    for plane in range(first_plane, min(first_plane + job.sweep, job.planes)):
        result, rest = job.result + rows.start * along.result_step, plane
        for dim in range(banded - 1, -1, -1):
            place[dim], rest = rest % job.dims[dim].size, rest // job.dims[dim].size
            result += place[dim] * job.dims[dim].result_step
        for j in range(band, min(band + job.band, job.dims[banded].size)):
            place[banded], target = j, result + j * job.dims[banded].result_step
            find_rows(job, place, &rows, cache)
            if rows.count == 4:
                vote_row(job, &rows, 4, winners, spare)
            elif rows.count == 2:
                vote_row(job, &rows, 2, winners, spare)
            else:
                vote_row(job, &rows, rows.count, winners, spare)
            if job.result_size == along.result_step == 1:
                store_winners(winners, outputs, target, 1, 1)
            else:
                store_winners(winners, outputs, target, along.result_step, job.result_size)
    return 0


cdef class Vote:
    """A vote prepared for one pair of layouts.

    `dims` are (size, source step, result step, slots, pairs or None), at least two of them. A task
    takes `piece` outputs of the last, which read at most `window` samples, `band` of the one
    before, and `sweep` positions of all the others.
    """

    MAX_PIECE = PIECE

    cdef Job job
    cdef Dim dims[MAX_DIMS]
    cdef object held
    cdef Py_ssize_t tasks, scratch_bytes
    cdef readonly Py_ssize_t nbytes

    def __init__(self, dims, cut, classes, class_step, source_dtype, work_dtype, tie):
        cdef Job* job = &self.job
        cdef Dim* dim
        self.held = dims
        job.dims, job.ndim, job.slots, job.planes = self.dims, len(dims), 1, 1
        for number, (size, source_step, result_step, slots, pairs) in enumerate(dims):
            dim = &self.dims[<int>number]
            dim[0] = Dim(size, source_step, result_step, slots, NULL, NULL, NULL, NULL)
            job.slots *= slots
            job.planes *= size if number < job.ndim - 2 else 1
            if pairs is not None:
                dim.first = <Py_ssize_t*>cnp.PyArray_DATA(pairs.first)
                dim.second = <Py_ssize_t*>cnp.PyArray_DATA(pairs.second)
                dim.share = <double*>cnp.PyArray_DATA(pairs.share)
                dim.nearest = <Py_ssize_t*>cnp.PyArray_DATA(pairs.nearest)
                self.nbytes += 4 * pairs.first.nbytes
        job.piece, window, job.band, job.sweep = cut
        job.pieces = ceil_div(self.dims[job.ndim - 1].size, job.piece)
        job.bands = ceil_div(self.dims[job.ndim - 2].size, job.band)
        self.tasks = job.pieces * job.bands * ceil_div(job.planes, job.sweep)
        job.classes, job.class_step, job.tie = classes, class_step, tie
        job.format, job.in_double = format_of(source_dtype), work_dtype.itemsize == 8
        job.padded_classes = ceil_div(classes, MAX_LANES) * MAX_LANES
        job.window = ceil_div(window + 1, MAX_LANES) * MAX_LANES
        column_bytes = job.padded_classes * work_dtype.itemsize
        job.few_classes = 0 < classes <= FEW_CLASSES
        row_bytes = job.window * column_bytes
        if job.few_classes:
            row_bytes = ceil_div(job.piece, MAX_LANES) * MAX_LANES * classes * work_dtype.itemsize
        job.slot_bytes = CACHE_LINE + job.window * sizeof(int64_t) + row_bytes
        self.scratch_bytes = job.slots * job.slot_bytes + (job.window + 1) * column_bytes

    def run(self, cnp.ndarray source, cnp.ndarray result):
        cdef Job job = self.job
        job.source, job.result = cnp.PyArray_BYTES(source), cnp.PyArray_BYTES(result)
        job.result_size = cnp.PyArray_ITEMSIZE(result)
        run_tasks(vote_task, &job, self.tasks, self.scratch_bytes)
