# A prepared walk over a pooled array, and how its indices become offsets.

from libc.stdint cimport int8_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyx_ops._kernels.convert cimport INT64, Format, load_run
from pyx_ops._kernels.lanes cimport read_item

cdef enum:
    MAX_DIMS = 6  # three pooled axes, and what lies inside each
    CHUNK = 256  # items located at a time

ctypedef fused word:
    uint32_t
    uint64_t

cdef enum Operation:
    CHECK, PLACE, ADD, TAKE
    FETCH  # how a job that is `unique` takes

cdef enum Phase:
    MOVE
    CLEAR  # a sparse job's walk before it takes, to touch only the marks it needs
    LONE  # adding float16 items on trust that no two share a cell
    RUNNING  # adding float16 items, and rounding each cell's sum every time

cdef struct Axis:  # a pooled one
    Py_ssize_t length, stride, before, span
    Py_ssize_t step  # in the full array, in items
    uint32_t multiplier, shift  # n * multiplier >> 31 >> shift is n // length, below 2^31

cdef struct Dim:  # of the walk over the pooled array
    Py_ssize_t count, step
    Py_ssize_t full_step  # 0 on a pooled axis
    int axis  # -1 on any other

cdef struct Split:  # the outermost pooled axis, which slabs divide
    int dim
    Py_ssize_t size, length, stride, parts, before, span
    Py_ssize_t row  # the cells at one position
    Py_ssize_t slab_length
    Py_ssize_t steps  # of the dim for each window: more than one if it joins all the pooled axes
    Py_ssize_t most_windows  # that reach one slab, apart from any that lie beyond the last

cdef struct Chunk:  # where each item lies, counted from the first
    Py_ssize_t places[CHUNK]  # in the pooled array, if the job is `spaced`
    uint32_t channels[CHUNK]
    uint32_t windows[3][CHUNK]  # times the stride, in a narrow job

cdef struct Job:
    Axis axes[3]  # in logical order, padded in front
    Dim dims[MAX_DIMS]
    int ndim
    Split split
    int decoded_axes  # if none, an index times `channels` is an offset
    bint index_is_offset
    bint overlaps, sparse
    bint unique  # each index is checked against a window that overlaps no other
    bint grows  # a slab may be zeroed as the walk goes
    bint spaced  # the items of a chunk are not adjacent
    bint narrow  # every position fits 31 bits
    uint64_t cells  # that an index can name
    Py_ssize_t channels
    Py_ssize_t unit, chunk_units  # the items in one step of the last dim, and steps in a chunk
    const Chunk* chunk
    Py_ssize_t chunk_planes  # more than one if they are small
    Py_ssize_t planes, planes_per_task, slabs, tasks, pooled_plane, full_plane
    Operation operation
    Format format, index_format
    char* pooled
    const char* indices
    char* full

cdef struct Slab:
    const Job* job
    Py_ssize_t first, stop  # the walk's range on the split dim
    uint64_t low, width  # the items owned, within their plane
    char* full  # the first of them
    int8_t* unclaimed  # all ones for each cell until an item takes it
    Py_ssize_t starts[3]  # of the current window
    const char* coming  # prefetched next when taking, and moved down by `pace` for each item
    Py_ssize_t pace
    Py_ssize_t handled, clashed
    bint at_edge  # much of the last chunk lay outside
    Phase phase
    float* sums  # of the cells that are not zero, while RUNNING


cdef inline bint decode(
    const Slab* slab, const int64_t* indices, Py_ssize_t count, int64_t* offsets, int axes,
    word wrong
) noexcept nogil:
    """Return whether every index lies in its window. Unless NULL, `offsets` get where."""
    cdef const Job* job = slab.job
    cdef Axis[3] geometry  # copies, which the stores below cannot alias
    cdef word[3] starts
    cdef word rest, outer, offset, within, cells = job.cells
    cdef const Chunk* chunk = job.chunk
    cdef uint64_t index, high = 0
    cdef Py_ssize_t i
    cdef int axis
    for axis in range(3):
        geometry[axis], starts[axis] = job.axes[axis], slab.starts[axis]
    for i in range(count):
        index = read_item(indices + i, False)
        rest, offset = <word>index, chunk.channels[i]
        high |= index
        wrong |= rest >= cells
        for axis in range(2, 2 - axes, -1):
            if axis == 3 - axes:
                outer = 0
            elif word is uint32_t:
                outer = <word>(<uint64_t>(2 * rest) * geometry[axis].multiplier >> 32)
                outer >>= geometry[axis].shift
            else:
                outer = rest // geometry[axis].length
            rest -= outer * <word>geometry[axis].length
            offset += rest * <word>geometry[axis].step
            within = rest - starts[axis] - chunk.windows[axis][i] * (
                <word>(1 if word is uint32_t else geometry[axis].stride)
            )
            wrong |= within >= <word>geometry[axis].span
            rest = outer
        if offsets != NULL:
            offsets[i] = offset
    return not wrong and <word>high == high


cdef inline bint scale(
    const Job* job, const int64_t* indices, Py_ssize_t count, int64_t* offsets, word channels
) noexcept nogil:
    """Return whether every index is in range. AVX2 has no 64-bit multiply, hence `word`."""
    cdef const uint32_t* item_channels = &job.chunk.channels[0]
    cdef uint64_t index, signs = 0, last_cell = job.cells - 1
    cdef Py_ssize_t i
    for i in range(count):
        index = read_item(indices + i, False)
        offsets[i] = <word>(<word>index * channels + item_channels[i])
        signs |= index | (last_cell - index)
    return not signs >> 63


cdef inline void collect_sized(
    const Py_ssize_t* places, const char* first, Py_ssize_t count, size_t size, char* space
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(space + i * size, first + places[i] * size, size)


cdef inline const char* collected(
    const Job* job, const char* first, Py_ssize_t count, size_t size, char* space
) noexcept nogil:
    """A chunk's items, side by side."""
    if not job.spaced:
        return first
    if size == 8:
        collect_sized(job.chunk.places, first, count, 8, space)
    elif size == 4:
        collect_sized(job.chunk.places, first, count, 4, space)
    elif size == 2:
        collect_sized(job.chunk.places, first, count, 2, space)
    else:
        collect_sized(job.chunk.places, first, count, size, space)
    return space


cdef inline const int64_t* locate(
    const Slab* slab, const char* given, Py_ssize_t count, int64_t* offsets
) noexcept nogil:
    """Return where in their plane `count` items go, or NULL for a bad index among them."""
    cdef const Job* job = slab.job
    cdef Format format = job.index_format
    cdef const int64_t* indices = <const int64_t*>given
    cdef bint valid
    if format.kind != INT64 or format.swapped:
        load_run(format, given, format.size, count, offsets)
        indices = offsets
    if job.index_is_offset and not job.decoded_axes:
        return indices
    if not job.decoded_axes and job.narrow:
        valid = scale(job, indices, count, offsets, <uint32_t>job.channels)
    elif not job.decoded_axes:
        valid = scale(job, indices, count, offsets, <uint64_t>job.channels)
    elif not job.narrow:
        valid = decode(slab, indices, count, offsets, 3, <uint64_t>0)
    elif job.index_is_offset and job.decoded_axes == 3:
        valid, offsets = decode(slab, indices, count, NULL, 3, <uint32_t>0), <int64_t*>indices
    elif job.index_is_offset:
        valid, offsets = decode(slab, indices, count, NULL, 2, <uint32_t>0), <int64_t*>indices
    elif job.decoded_axes == 3:
        valid = decode(slab, indices, count, offsets, 3, <uint32_t>0)
    else:
        valid = decode(slab, indices, count, offsets, 2, <uint32_t>0)
    return offsets if valid else <int64_t*>NULL
