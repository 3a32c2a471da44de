# Prefetching for a loop that takes a vector from each of several rows in turn.

cdef enum:
    NEAR_BYTES = 4096
    FAR_BYTES = 8192

cdef struct Lookahead:  # in bytes
    Py_ssize_t distance
    Py_ssize_t per_column, per_row


cdef inline Lookahead look_ahead(
    Py_ssize_t rows, Py_ssize_t width, Py_ssize_t step, Py_ssize_t lanes, Py_ssize_t size,
    Py_ssize_t least
) noexcept nogil:
    """Fetch the next rows in the order of memory if they are adjacent, which is twice as fast."""
    cdef Py_ssize_t distance = max(least, rows * step * size)
    if step > 2 * width + lanes:
        return Lookahead(distance, size, step * size)
    return Lookahead(distance, rows * size, lanes * size)
