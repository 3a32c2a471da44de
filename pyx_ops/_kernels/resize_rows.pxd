# The two inner loops of a resize. Both add a table row's products in the table's order, so an
# axis gives the same bits whichever of them it meets.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

from pyx_ops._kernels.lanes cimport (
    VECTOR_BYTES,
    Lanes,
    Marks,
    half,
    lane_count,
    load,
    load_evens,
    load_for,
    pick,
    prefetch,
    read_item,
    real,
    reorder,
    splat,
    store,
    widen,
    write_item,
)

cdef enum:
    BLEND_TAPS = 4  # runs blended in one sweep
    MANY_TAPS = 64
    MANY_VECTORS = 8
    GATHER_ROWS = 4  # rows that share each load of a Term

# What a blend reads: the working type, or a common one that it widens to float as it loads.
ctypedef fused stored:
    float
    double
    half
    uint8_t
    int16_t
    uint16_t

# Output j is the sum of weights[t] * input[index[t]] for t from starts[j] to starts[j + 1].
cdef struct Table:
    const Py_ssize_t* starts
    const Py_ssize_t* index
    const void* weights

# One product for each lane of a block of adjacent outputs, all picked from near `base`.
# An idle lane is masked to 0 and weighs -0.0: adding that changes no bit of any sum.
cdef struct Term:
    int32_t selector[VECTOR_BYTES >> 2]
    char weights[VECTOR_BYTES]
    Py_ssize_t base
    int spacing  # unless 0, lane k takes item k * spacing, in every term of the block

cdef struct Ahead:  # bytes to what will soon be read and written, or 0 not to prefetch it
    Py_ssize_t source, target

cdef struct Cursor:  # what will be written next, and how far that moves with each block
    const char* place
    Py_ssize_t step


cdef inline Lanes[real] mix_runs(
    const stored** runs, const Lanes[real]* weights, int taps, Py_ssize_t i, const real* like
) noexcept nogil:
    cdef Lanes[real] total = load_for(runs[0] + i, like) * <Lanes[real]>weights[0]
    cdef int tap
    for tap in range(1, taps):
        total = total + load_for(runs[tap] + i, like) * <Lanes[real]>weights[tap]
    return total


cdef inline Lanes[real] mix(
    const stored** runs, const Lanes[real]* weights, int taps, int groups, Py_ssize_t i,
    const real* like
) noexcept nogil:
    cdef Lanes[real] far, total = mix_runs(runs, weights, taps, i, like)
    if groups:
        total = total * <Lanes[real]>weights[taps]
    if groups == 2:
        far = mix_runs(runs + taps, weights, taps, i, like)
        total = total + far * <Lanes[real]>weights[taps + 1]
    return total


cdef inline real mix_item(
    const stored** runs, const real* weights, int taps, Py_ssize_t i
) noexcept nogil:
    cdef real total = <real>widen(read_item(runs[0] + i, False)) * weights[0]
    cdef int tap
    for tap in range(1, taps):
        total = total + <real>widen(read_item(runs[tap] + i, False)) * weights[tap]
    return total


cdef inline void blend_taps(
    const stored** given, const real* weights, int taps, int groups, Py_ssize_t count,
    real* target, Ahead ahead
) noexcept nogil:
    """Set target[:count] to the weighted sum of `taps` runs. `target` may be the first run.

    With one or two `groups` of such runs, their sums are blended in turn by the next weights.
    """
    cdef int tap, lanes = lane_count(target), run_count = taps * max(groups, 1)
    cdef Lanes[real] spread[BLEND_TAPS]
    cdef Lanes[real] head, tail
    cdef real total
    cdef Py_ssize_t i
    cdef const stored* runs[BLEND_TAPS]  # copies, which the stores below cannot alias
    for tap in range(run_count):
        runs[tap] = given[tap]
    if count < lanes:
        for i in range(count):
            total = mix_item(runs, weights, taps, i)
            if groups:
                total = total * weights[taps]
            if groups == 2:
                total = total + mix_item(runs + taps, weights, taps, i) * weights[taps + 1]
            write_item(target + i, total)
        return
    for tap in range(taps + groups):
        spread[tap] = splat(<real>weights[tap])
    for tap in range(run_count if ahead.source else 0):
        prefetch(<const char*>(runs[tap] + count - lanes) + ahead.source)
    # The two ends overlap the aligned middle, so they are read before it is written.
    head = mix(runs, spread, taps, groups, 0, target)
    tail = mix(runs, spread, taps, groups, count - lanes, target)
    i = lanes - <size_t>target % VECTOR_BYTES // sizeof(real)
    while i < count - 2 * lanes:
        prefetch(<char*>(target + i) + ahead.target)
        for tap in range(run_count if ahead.source else 0):
            prefetch(<const char*>(runs[tap] + i) + ahead.source)
        store(target + i, mix(runs, spread, taps, groups, i, target))
        store(target + i + lanes, mix(runs, spread, taps, groups, i + lanes, target))
        i += 2 * lanes
    if i < count - lanes:
        store(target + i, mix(runs, spread, taps, groups, i, target))
    store(target, head)
    store(target + count - lanes, tail)


cdef inline void blend_many_taps(
    const real** runs, const real* weights, int taps, Py_ssize_t count, real* target, int vectors
) noexcept nogil:
    """As `blend_taps`, keeping so many vectors of sums in registers. `count` must fill them."""
    cdef Lanes[real] totals[MANY_VECTORS]
    cdef Lanes[real] weight
    cdef int tap, k, lanes = lane_count(target)
    cdef Py_ssize_t i = 0, last = count - vectors * lanes
    while True:
        for k in range(vectors):
            totals[k] = splat(<real>-0.0)
        for tap in range(taps):
            weight = splat(<real>weights[tap])
            for k in range(vectors):
                totals[k] = totals[k] + load(runs[tap] + i + k * lanes) * weight
        for k in range(vectors):
            store(target + i + k * lanes, totals[k])
        if i == last:
            return
        i = min(i + vectors * lanes, last)


cdef inline void add_term(
    const Term* term, const real** rows, int count, Lanes[real]* totals, bint first, int spacing
) noexcept nogil:
    cdef Lanes[real] product, weights = load(<const real*>term.weights)
    cdef Marks[real] active = weights.nonzero()
    cdef int row
    for row in range(count):
        if spacing == 1:
            product = load(rows[row] + term.base) * weights
        elif spacing == 2:
            product = load_evens(rows[row] + term.base) * weights
        else:
            product = pick(rows[row] + term.base, term.selector).only(active) * weights
        totals[row] = product if first else totals[row] + product


cdef inline void gather_block(
    const Term* term, const Term* end, const real** rows, int count, real** targets,
    Py_ssize_t start, int spacing
) noexcept nogil:
    """Write one block of outputs at `start` in each of `count` rows."""
    cdef Lanes[real] totals[GATHER_ROWS]
    cdef int row
    if term == end:
        for row in range(count):
            totals[row] = splat(<real>0)
    else:
        add_term(term, rows, count, totals, True, spacing)
        term += 1
        while term != end:
            add_term(term, rows, count, totals, False, spacing)
            term += 1
    for row in range(count):
        store(targets[row] + start, reorder(totals[row]) if spacing == 2 else totals[row])


cdef inline void gather_rows(
    const Term* terms, const Py_ssize_t* block_terms, int terms_each, const real** rows, int count,
    real** targets, Py_ssize_t size, Py_ssize_t ahead, Cursor coming
) noexcept nogil:
    """Write `size` outputs in each of `count` rows, or a vector if that is more.

    The last block steps back to end with the row. With `terms_each`, none has a `spacing`.
    """
    cdef const Term* term = terms + block_terms[0]
    cdef const Term* end
    cdef int row, lanes = lane_count(rows[0])
    cdef Py_ssize_t start = 0, last = max(size - lanes, 0)
    while True:
        block_terms += 1
        end = term + terms_each if terms_each else terms + block_terms[0]
        for row in range(count if ahead else 0):
            prefetch(<const char*>(rows[row] + term.base) + ahead)
        if coming.step:
            prefetch(coming.place)
            prefetch(coming.place + coming.step // 2)
            coming.place += coming.step
        if terms_each or not term.spacing:
            gather_block(term, end, rows, count, targets, start, 0)
        elif term.spacing == 1:
            gather_block(term, end, rows, count, targets, start, 1)
        else:
            gather_block(term, end, rows, count, targets, start, 2)
        if start == last:
            return
        term, start = end, min(start + lanes, last)
