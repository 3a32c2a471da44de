# The loops that move one chunk of items to or from their cells. Each returns how many it moved.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyx_ops._kernels.convert cimport FLOAT16, Format, load_run, store_run
from pyx_ops._kernels.lanes cimport (
    prefetch,
    read_as,
    read_item,
    real,
    to_one_half,
    usually,
    write_item,
)
from pyx_ops._kernels.parallel cimport CACHE_LINE
from pyx_ops._kernels.unpool_job cimport (
    ADD,
    CHUNK,
    FETCH,
    LONE,
    PLACE,
    RUNNING,
    TAKE,
    Operation,
    Slab,
)

cdef enum:
    BATCH = 8

cdef struct Moves:
    const int64_t* offsets  # of the cells; each is read once, as another thread may change it
    uint64_t low  # the offset of the slab
    const Py_ssize_t* places  # of their items in the chunk, or NULL if those are adjacent
    Py_ssize_t count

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


cdef inline uint64_t cell_of(Moves moves, Py_ssize_t i) noexcept nogil:
    return read_item(moves.offsets + i, False) - moves.low


cdef inline Py_ssize_t place_of(Moves moves, Py_ssize_t i) noexcept nogil:
    return i if moves.places == NULL else moves.places[i]


cdef inline Moves inside_only(
    Moves moves, uint64_t width, int64_t* offsets, Py_ssize_t* places
) noexcept nogil:
    """Takes no branch, since a window on the slab's edge points to either side by chance."""
    cdef Py_ssize_t i, kept = 0
    cdef uint64_t cell
    for i in range(moves.count):
        cell = cell_of(moves, i)
        offsets[kept], places[kept] = cell, place_of(moves, i)
        kept += cell < width
    return Moves(offsets, 0, places, kept)


cdef inline void move_item(
    Operation operation, item* cell, item* own, int8_t* unclaimed
) noexcept nogil:
    if item is float or item is double:
        write_item(cell, <item>(read_item(cell, False) + read_item(own, False)))
    elif item is Bytes16 or item is Bytes32:
        memcpy(cell, own, sizeof(item))
    elif operation == PLACE:
        memcpy(cell, own, sizeof(item))
    elif operation == FETCH:
        memcpy(own, cell, sizeof(item))
    else:
        write_item(own, <item>(read_item(cell, False) & unclaimed[0]))
        unclaimed[0] = 0


cdef inline Py_ssize_t move_batch(
    Operation operation, const Slab* slab, Moves moves, item* pooled, Py_ssize_t first, int count
) noexcept nogil:
    """Cells are all read ahead: a load may have to wait for the address of every earlier store."""
    cdef uint64_t[BATCH] cells
    cdef Py_ssize_t skipped = 0
    cdef int i
    for i in range(count):
        cells[i] = cell_of(moves, first + i)
    for i in range(count):
        if usually(cells[i] < slab.width):
            move_item(
                operation, <item*>slab.full + cells[i], pooled + place_of(moves, first + i),
                slab.unclaimed + cells[i]
            )
        else:
            skipped += 1
    return skipped


cdef inline Py_ssize_t move_all(
    Operation operation, const Slab* given, Moves moves, item* pooled
) noexcept nogil:
    """Taking goes backwards, so that the item which won a cell comes to it first."""
    cdef Slab slab = given[0]  # a copy, which the stores below cannot alias
    cdef Py_ssize_t i, done = 0, skipped = 0, count = moves.count
    cdef bint takes = operation in (TAKE, FETCH)
    while not takes and done + BATCH <= count:
        skipped += move_batch(operation, &slab, moves, pooled, done, BATCH)
        done += BATCH
    while takes and 4 * slab.pace <= CACHE_LINE and count >= 4:
        slab.coming, count = slab.coming - 4 * slab.pace, count - 4
        prefetch(slab.coming)
        for i in range(count + 3, count - 1, -1):
            skipped += move_batch(operation, &slab, moves, pooled, i, 1)
    for done in range(done, count):
        if takes:
            prefetch(slab.coming - done * slab.pace)
        i = count - 1 - done if takes else done
        skipped += move_batch(operation, &slab, moves, pooled, i, 1)
    return moves.count - skipped


cdef inline Py_ssize_t move_items(
    Operation operation, const Slab* slab, Moves moves, item* pooled
) noexcept nogil:
    if moves.places != NULL:
        return move_all(operation, slab, moves, pooled)
    return move_all(operation, slab, Moves(moves.offsets, moves.low, NULL, moves.count), pooled)


cdef inline Py_ssize_t add_lone_halves(
    Slab* slab, Moves moves, float* sums, Py_ssize_t count
) noexcept nogil:
    """Write each as its cell's whole sum, and note in `clashed` if the cell was not zero."""
    cdef uint16_t[CHUNK] rounded
    cdef uint16_t* full = <uint16_t*>slab.full
    cdef Py_ssize_t i, moved = 0, clashed = 0
    cdef uint64_t cell, width = slab.width
    for i in range(count):
        sums[i] += 0  # as a sum does, this turns -0.0 into 0.0
    store_run(FLOAT16, sums, count, <char*>rounded)
    for i in range(moves.count):
        cell = cell_of(moves, i)
        if usually(cell < width):
            clashed, moved = clashed | full[cell], moved + 1
            full[cell] = rounded[place_of(moves, i)]
    slab.clashed |= clashed
    return moved


cdef inline Py_ssize_t add_running_halves(
    const Slab* slab, Moves moves, const float* items
) noexcept nogil:
    """A sum of halves rounds to zero only if it is zero, so the scratch needs no clearing."""
    cdef uint16_t* full = <uint16_t*>slab.full
    cdef float* sums = slab.sums
    cdef float total
    cdef Py_ssize_t i, moved = 0
    cdef uint64_t cell, width = slab.width
    cdef uint32_t bits
    for i in range(moves.count):
        cell = cell_of(moves, i)
        if usually(cell < width):
            bits = read_as[uint32_t](sums + cell) & -<uint32_t>(full[cell] != 0)
            sums[cell] = total = read_as[float](&bits) + items[place_of(moves, i)]
            full[cell], moved = to_one_half(total).bits, moved + 1
    return moved


cdef inline Py_ssize_t add_items(
    Slab* slab, Moves moves, real* pooled, Py_ssize_t count
) noexcept nogil:
    cdef Format format = slab.job.format
    cdef real[CHUNK] staged
    if format.size != sizeof(real) or format.swapped:
        load_run(format, <char*>pooled, format.size, count, &staged[0])
        pooled = staged
    if real is float:
        if slab.phase == LONE:
            return add_lone_halves(slab, moves, pooled, count)
        if slab.phase == RUNNING:
            return add_running_halves(slab, moves, pooled)
    return move_items(ADD, slab, moves, pooled)


cdef inline Py_ssize_t move_sized(
    Operation operation, const Slab* slab, Moves moves, char* pooled
) noexcept nogil:
    cdef Py_ssize_t size = slab.job.format.size
    if size == 4:
        return move_items(operation, slab, moves, <int32_t*>pooled)
    if size == 8:
        return move_items(operation, slab, moves, <int64_t*>pooled)
    if size == 2 or operation != PLACE:
        return move_items(operation, slab, moves, <int16_t*>pooled)
    if size == 1:
        return move_items(PLACE, slab, moves, <int8_t*>pooled)
    if size == 16:
        return move_all(PLACE, slab, moves, <Bytes16*>pooled)
    return move_all(PLACE, slab, moves, <Bytes32*>pooled)


cdef inline void clear_marks(const Slab* slab, Moves moves) noexcept nogil:
    cdef Slab own = slab[0]  # a copy, which the stores below cannot alias
    cdef uint64_t cell
    cdef Py_ssize_t i, size = own.job.format.size
    for i in range(moves.count):
        cell = cell_of(moves, i)
        if cell < own.width:
            own.unclaimed[cell] = -1
            prefetch(own.full + cell * size)
