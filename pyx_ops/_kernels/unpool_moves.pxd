# The loops that move one chunk of items to or from their cells. Each counts those that it skips.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy

from pyx_ops._kernels.convert cimport FLOAT16, Format, load_run, store_run
from pyx_ops._kernels.lanes cimport prefetch, read_item, real, usually, write_item
from pyx_ops._kernels.parallel cimport CACHE_LINE
from pyx_ops._kernels.unpool_job cimport ADD, CHUNK, PLACE, TAKE, Operation, Slab

cdef enum:
    BATCH = 8

cdef struct Bytes16:
    char bytes[16]

cdef struct Bytes32:
    char bytes[32]

ctypedef fused item:  # floats are added; all else only moves
    int8_t
    int16_t
    int32_t
    int64_t
    Bytes16
    Bytes32
    float
    double


cdef inline Py_ssize_t move_batch(
    Operation operation, item* full, uint64_t width, int8_t* unclaimed, const int64_t* offsets,
    uint64_t low, item* pooled, const Py_ssize_t* places, Py_ssize_t first, int count
) noexcept nogil:
    """Cells are all read ahead: a load may have to wait for the address of every earlier store."""
    cdef uint64_t[BATCH] cells
    cdef Py_ssize_t skipped = 0
    cdef item* cell
    cdef item* own
    cdef int i
    for i in range(count):
        cells[i] = read_item(offsets + first + i, False) - low
    for i in range(count):
        if not usually(cells[i] < width):
            skipped += 1
            continue
        cell, own = full + cells[i], pooled + (first + i if places == NULL else places[first + i])
        if item is float or item is double:
            write_item(cell, <item>(read_item(cell, False) + read_item(own, False)))
        elif item is Bytes16 or item is Bytes32:
            memcpy(cell, own, sizeof(item))
        elif operation == PLACE:
            memcpy(cell, own, sizeof(item))
        else:
            write_item(own, <item>(read_item(cell, False) & unclaimed[cells[i]]))
            unclaimed[cells[i]] = 0
    return skipped


cdef inline Py_ssize_t move_items(
    Operation operation, Slab* slab, const int64_t* offsets, uint64_t low, item* pooled,
    const Py_ssize_t* places, Py_ssize_t count
) noexcept nogil:
    """Taking goes backwards, so that the item which won a cell comes to it first."""
    cdef item* full = <item*>slab.full
    cdef int8_t* unclaimed = slab.unclaimed
    cdef uint64_t width = slab.width
    cdef Py_ssize_t i, done = 0, skipped = 0, pace = slab.pace
    cdef const char* coming = slab.coming
    slab.coming -= count * pace
    while operation != TAKE and done + BATCH <= count:
        skipped += move_batch(operation, full, width, NULL, offsets, low, pooled, NULL, done, BATCH)
        done += BATCH
    while operation == TAKE and 4 * pace <= CACHE_LINE and count >= 4:
        coming, count = coming - 4 * pace, count - 4
        prefetch(coming)
        for i in range(count + 3, count - 1, -1):
            skipped += move_batch(TAKE, full, width, unclaimed, offsets, low, pooled, places, i, 1)
    for done in range(done, count):
        i = count - 1 - done if operation == TAKE else done
        if operation == TAKE:
            prefetch(coming - done * pace)
        skipped += move_batch(operation, full, width, unclaimed, offsets, low, pooled, places, i, 1)
    return skipped


cdef inline Py_ssize_t add_items(
    Slab* slab, const int64_t* offsets, uint64_t low, real* pooled, Py_ssize_t count
) noexcept nogil:
    cdef Format format = slab.job.format
    cdef real[CHUNK] staged
    if format.size != sizeof(real) or format.swapped:
        load_run(format, <char*>pooled, format.size, count, &staged[0])
        pooled = staged
    return move_items(ADD, slab, offsets, low, pooled, NULL, count)


cdef inline Py_ssize_t take_items(
    Slab* slab, const int64_t* offsets, uint64_t low, char* pooled, const Py_ssize_t* places,
    Py_ssize_t count
) noexcept nogil:
    if slab.job.format.size == 4:
        return move_items(TAKE, slab, offsets, low, <int32_t*>pooled, places, count)
    if slab.job.format.size == 8:
        return move_items(TAKE, slab, offsets, low, <int64_t*>pooled, places, count)
    return move_items(TAKE, slab, offsets, low, <int16_t*>pooled, places, count)


cdef inline Py_ssize_t add_lone_halves(
    Slab* slab, const int64_t* offsets, uint64_t low, const char* pooled, Py_ssize_t count
) noexcept nogil:
    """Write each as its cell's whole sum, and note in `clashed` if the cell was not zero."""
    cdef float[CHUNK] sums
    cdef uint16_t[CHUNK] rounded
    cdef uint16_t* full = <uint16_t*>slab.full
    cdef uint64_t cell, width = slab.width
    cdef Py_ssize_t i, skipped = 0, clashed = 0
    load_run(slab.job.format, pooled, 2, count, &sums[0])
    for i in range(count):
        sums[i] += 0  # as a sum does, this turns -0.0 into 0.0
    store_run(FLOAT16, &sums[0], count, <char*>rounded)
    for i in range(count):
        cell = read_item(offsets + i, False) - low
        if usually(cell < width):
            clashed, full[cell] = clashed | full[cell], rounded[i]
        else:
            skipped += 1
    slab.clashed |= clashed
    return skipped
