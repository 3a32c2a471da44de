# The gradient of a maximum: zeros, with each item in the row that its index names.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from pyx_ops._kernels.convert cimport INT64, load_run
from pyx_ops._kernels.lanes cimport prefetch_range, read_item, usually, write_item
from pyx_ops._kernels.sequence_job cimport CHECK, STRIP, Job, Stretch, word
from pyx_ops._kernels.streams cimport FAR_BYTES

cdef enum:
    MIN_PREFETCHED = 8  # items in a row


cdef inline bint route_rows(
    const int64_t* lengths, Py_ssize_t count, uint64_t start, const word* source,
    const int64_t* indices, Py_ssize_t width, Py_ssize_t step, word* per_row, uint64_t low,
    uint64_t rows
) noexcept nogil:
    """Write the `rows` from `low` on. Return False for an index outside its sequence."""
    cdef Py_ssize_t i, k
    cdef uint64_t index, length
    for i in range(count):
        length = lengths[i]
        if width >= MIN_PREFETCHED:
            prefetch_range(<const char*>indices + FAR_BYTES, width * sizeof(int64_t))
            prefetch_range(<const char*>source + FAR_BYTES, width * sizeof(word))
        for k in range(width):
            index = read_item(indices + k, False)
            if not usually(index - start < length):
                if length or <int64_t>index != -1:
                    return False
            elif usually(index - low < rows):
                write_item(per_row + index * step + k, read_item(source + k, False))
        indices, source, start = indices + step, source + step, start + length
    return True


cdef inline Py_ssize_t route_planes(
    const Job* job, const Stretch* stretch, word* per_row, Py_ssize_t width, Py_ssize_t step
) noexcept nogil:
    cdef int64_t[STRIP] staged
    cdef const int64_t* indices
    cdef Py_ssize_t i, plane, first, count, start, place, size = job.index_format.size
    cdef Py_ssize_t low = max(stretch.row, stretch.low)
    cdef Py_ssize_t rows = 0 if job.mode == CHECK else max(min(stretch.end, stretch.high) - low, 0)
    cdef bint in_place = job.index_format.kind == INT64 and not job.index_format.swapped
    cdef bint adjacent = width == step and rows == job.rows
    if adjacent:
        memset(per_row, 0, stretch.planes * rows * step * sizeof(word))
    for plane in range(stretch.planes):
        if width == step and not adjacent:
            memset(per_row + low * step, 0, rows * step * sizeof(word))
        for i in range(low, low + (rows if width != step else 0)):
            memset(per_row + i * step, 0, width * sizeof(word))
        first, start = 0, stretch.row
        while True:
            count = stretch.count - first
            place = (plane * job.sequences + stretch.sequence + first) * step
            indices = <const int64_t*>(stretch.indices + place * size)
            if not in_place:
                count = min(count, STRIP // width if width == step else 1)
                load_run(job.index_format, <const char*>indices, size, count * width, &staged[0])
                indices = staged
            if not route_rows(
                stretch.lengths + first, count, start, <const word*>stretch.per_sequence + place,
                indices, width, step, per_row, low, rows
            ):
                return 0
            if first + count == stretch.count:
                break
            for i in range(first, first + count):
                start += stretch.lengths[i]
            first += count
        per_row += job.rows * step
    return stretch.planes


cdef inline Py_ssize_t route_sized(
    const Job* job, const Stretch* stretch, word* per_row
) noexcept nogil:
    if job.width == 1:
        return route_planes(job, stretch, per_row, 1, 1)
    if job.width == 2:
        return route_planes(job, stretch, per_row, 2, 2)
    if job.width == 3:
        return route_planes(job, stretch, per_row, 3, 3)
    return route_planes(job, stretch, per_row, stretch.width, job.width)


cdef inline Py_ssize_t route_stretch(const Job* job, const Stretch* stretch) noexcept nogil:
    if job.format.size == 2:
        return route_sized(job, stretch, <uint16_t*>stretch.per_row)
    if job.format.size == 4:
        return route_sized(job, stretch, <uint32_t*>stretch.per_row)
    return route_sized(job, stretch, <uint64_t*>stretch.per_row)
