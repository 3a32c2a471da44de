# With few classes, blending them all along a row is quicker than finding the undecided outputs.

from libc.stdint cimport int32_t, int64_t

from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    Lanes,
    Marks,
    gather,
    lane_count,
    load,
    lowest,
    real,
    splat,
    store,
    write_item,
)
from pyx_ops._kernels.maxima cimport merge_later_or_nan
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.vote_job cimport Dim, Rows


cdef inline Py_ssize_t padded_outputs(const Rows* rows) noexcept nogil:
    return ceil_div(rows.stop - rows.start, MAX_LANES) * MAX_LANES


cdef inline void list_pairs(const Dim* along, Rows* rows, real* near, real* far) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef real share
    for i in range(padded_outputs(rows)):
        j = min(rows.start + i, rows.stop - 1)
        rows.firsts[i], rows.seconds[i] = along.first[j] - rows.low, along.second[j] - rows.low
        share = along.share[j]
        write_item(near + i, <real>(1 - share))
        write_item(far + i, share)


cdef inline Lanes[real] weighted(
    const real* samples, const int32_t* places, const real* weights
) noexcept nogil:
    """A sample of weight zero has no effect, even if it is infinite."""
    return gather(samples, places, False).only(load(weights).nonzero()) * load(weights)


cdef inline void resample_class(const Rows* rows, const real* samples, real* target) noexcept nogil:
    cdef Py_ssize_t i, block, lanes = lane_count(target)
    for block in range(padded_outputs(rows) // lanes):
        i = block * lanes
        store(
            target + i,
            weighted(samples, &rows.firsts[i], <const real*>rows.near + i)
            + weighted(samples, &rows.seconds[i], <const real*>rows.far + i),
        )


cdef inline Lanes[real] blend_rows(
    const Rows* rows, int count, Py_ssize_t at, const real* typed
) noexcept nogil:
    cdef Lanes[real] total = load(<real*>rows.scores[0] + at) * splat(<real>rows.weights[0])
    cdef int row
    for row in range(1, count):
        total = total + load(<real*>rows.scores[row] + at) * splat(<real>rows.weights[row])
    return total


cdef inline void vote_few(
    const Rows* rows, int count, Py_ssize_t classes, int64_t* winners, const real* typed
) noexcept nogil:
    cdef Py_ssize_t c, block, lanes = lane_count(typed), width = padded_outputs(rows)
    cdef Lanes[real] best
    cdef Marks[real] winner, mark
    for block in range(width // lanes):
        best = splat(lowest(typed))
        winner.fill(0)
        for c in range(classes):
            mark.fill(c)
            merge_later_or_nan[real](
                best, winner, blend_rows(rows, count, c * width + block * lanes, typed), mark
            )
        winner.store(winners + block * lanes, 0)
