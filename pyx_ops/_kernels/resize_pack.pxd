# A dim's table packed into the terms that a gather adds up.

from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    lane_count,
    load,
    pick_reach,
    real,
    reorder,
    set_pick,
    store,
    write_item,
)
from pyx_ops._kernels.parallel cimport ceil_div
from pyx_ops._kernels.resize_job cimport Dim, Gather, Tile
from pyx_ops._kernels.resize_rows cimport Table, Term

# Some outputs of a table, for `rows` adjacent rows with `inner` items at each position, as one row.
cdef struct Folding:
    Py_ssize_t start, outputs
    Py_ssize_t low, inputs
    Py_ssize_t inner, rows


cdef inline int spacing_of(
    const Table* table, const Py_ssize_t* tap, const Py_ssize_t* end, const Py_ssize_t* shift,
    Py_ssize_t inner, int lanes
) noexcept nogil:
    """1 or 2 if each lane has the taps of the one before, so many items on. Otherwise 0."""
    cdef Py_ssize_t i, step, spacing = 0
    cdef int lane
    for lane in range(1, lanes):
        if end[lane] - tap[lane] != end[0] - tap[0]:
            return 0
        for i in range(end[0] - tap[0]):
            step = (table.index[tap[lane] + i] - table.index[tap[lane - 1] + i]) * inner
            step += shift[lane] - shift[lane - 1]
            spacing = spacing or step
            if step != spacing or not 1 <= step <= 2:
                return 0
    return spacing


cdef inline Py_ssize_t pack_block(
    const Table* table, const real* weights, Folding row, Py_ssize_t block, Gather* gather,
    Term* terms
) noexcept nogil:
    """Pack a block's taps into terms and return how many. With NULL `terms`, only count."""
    cdef int lane, lanes = lane_count(weights)
    cdef Py_ssize_t size = row.rows * row.outputs * row.inner
    cdef Py_ssize_t first = max(min(block * lanes, size - lanes), 0)  # as `gather_rows` steps
    cdef Py_ssize_t tap[MAX_LANES]
    cdef Py_ssize_t end[MAX_LANES]
    cdef Py_ssize_t shift[MAX_LANES]
    cdef Py_ssize_t item[MAX_LANES]
    cdef Py_ssize_t base, offset, count = 0
    cdef Py_ssize_t channel = first % row.inner, j = first // row.inner % row.outputs
    cdef Py_ssize_t origin = first // row.inner // row.outputs * row.inputs - row.low
    cdef real weight
    for lane in range(lanes):
        item[lane] = 0
        tap[lane], shift[lane] = table.starts[row.start + j], origin * row.inner + channel
        end[lane] = table.starts[row.start + j + 1] if first + lane < size else tap[lane]
        channel = channel + 1 if channel + 1 < row.inner else 0
        j += channel == 0
        if j == row.outputs:
            j, origin = 0, origin + row.inputs
    cdef int spacing = spacing_of(table, tap, end, shift, row.inner, lanes)
    gather.is_spaced |= spacing > 0
    while True:
        base = -1
        for lane in range(lanes):
            if tap[lane] < end[lane]:
                item[lane] = table.index[tap[lane]] * row.inner + shift[lane]
                base = item[lane] if base < 0 else min(base, item[lane])
        if base < 0 and count >= gather.terms_each:
            return count
        for lane in range(lanes):
            offset, weight = 0, -0.0
            if tap[lane] < end[lane] and (spacing or item[lane] - base < pick_reach(weights)):
                offset, weight = item[lane] - base, weights[tap[lane]]
                tap[lane] += 1
            elif count == 0 and tap[lane] == end[lane]:
                weight = 0.0  # an output with no taps is +0.0
            if terms != NULL:
                set_pick(weights, terms[count].selector, lane, offset)
                write_item(<real*>terms[count].weights + lane, weight)
                terms[count].base = max(base, 0)
        if terms != NULL:
            terms[count].spacing = spacing
            if spacing == 2:  # into the order that `load_evens` gives
                store(<real*>terms[count].weights, reorder(load(<real*>terms[count].weights)))
        count += 1


cdef inline Py_ssize_t count_blocks(
    const Dim* dim, const Gather* gather, int lanes, Py_ssize_t* tile_blocks
) noexcept nogil:
    """Set where each tile's blocks start, and return the most items that a tile gathers at once."""
    cdef Py_ssize_t number, most = 0, items = gather.inner * gather.rows
    cdef Tile tile
    for number in range(dim.tile_count):
        tile = dim.tiles[number]
        tile_blocks[number + 1] = tile_blocks[number]
        tile_blocks[number + 1] += ceil_div((tile.stop - tile.start) * items, lanes)
        most = max(most, tile.stop - tile.start, tile.high - tile.low)
    return most * items


cdef inline void pack_tiles(
    const Dim* dim, const real* weights, Gather* gather, Py_ssize_t* block_terms, Term* terms
) noexcept nogil:
    """Set where each block's terms start, and unless `terms` is NULL, those."""
    cdef const Py_ssize_t* blocks = gather.tile_blocks
    cdef Py_ssize_t number, block, done
    cdef Folding row
    cdef Tile tile
    for number in range(dim.tile_count):
        tile = dim.tiles[number]
        row = Folding(
            tile.start, tile.stop - tile.start, tile.low, tile.high - tile.low, gather.inner,
            gather.rows
        )
        for block in range(blocks[number], blocks[number + 1]):
            done = block_terms[block]
            block_terms[block + 1] = done + pack_block(
                &dim.table, weights, row, block - blocks[number], gather,
                terms + done if terms != NULL else terms
            )


cdef inline Py_ssize_t equal_terms(const Py_ssize_t* block_terms, Py_ssize_t blocks) noexcept:
    """How many to give every block, so that the loop has less to look up, or 0 if that is waste."""
    cdef Py_ssize_t block, most = 0
    for block in range(blocks):
        most = max(most, block_terms[block + 1] - block_terms[block])
    return most if most in (2, 4) and 8 * block_terms[blocks] >= 7 * most * blocks else 0
