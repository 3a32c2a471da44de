"""The loops over a sparse matrix's short rows, on which NumPy would spend most of its time.

A table is (starts, taps, weights): dense arrays of int64, int64, and float32 or float64.
"""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t

import numpy as np

cnp.import_array()

ctypedef fused real:
    float
    double

cdef enum:
    PLAINLY_SUMMED = 8

cdef struct Rows:  # steps are in items
    const int64_t* taps
    const double* weights
    Py_ssize_t count
    Py_ssize_t tap_steps[2]
    Py_ssize_t weight_steps[2]


cdef double by_halves(const real* items, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t half = count // 2
    return total_of(items, half, step) + total_of(items + half * step, count - half, step)


cdef inline double total_of(const real* items, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Long rows go by halves, which keeps their rounding small."""
    cdef double total = 0
    cdef Py_ssize_t i
    if count > PLAINLY_SUMMED:
        return by_halves(items, count, step)
    for i in range(count):
        total += items[i * step]
    return total


cdef inline void normalise(
    const double* given, Py_ssize_t width, Py_ssize_t step, real* weights
) noexcept nogil:
    """The largest weight absorbs the rounding of the rest, so that ones stay ones."""
    cdef double total = total_of(given, width, step)
    cdef Py_ssize_t i, largest = 0
    cdef real weight, most = 0
    for i in range(width):
        weights[i] = weight = <real>(given[i * step] / total)
        largest, most = largest + (i - largest) * (weight > most), max(most, weight)
    weights[largest] = 0
    weights[largest] = <real>(1 - total_of(weights, width, 1))


cdef inline void append_rows(
    Rows rows, Py_ssize_t width, int64_t* starts, int64_t* taps, real* weights
) noexcept nogil:
    """Each row is normalised before any moves up, so that none waits for the one before."""
    cdef Py_ssize_t i, j, end = starts[0]
    cdef real weight
    cdef real* whole = weights + end
    for j in range(rows.count):
        normalise(
            rows.weights + j * rows.weight_steps[0], width, rows.weight_steps[1], whole + j * width
        )
    for j in range(rows.count):
        for i in range(width):
            weights[end] = weight = whole[j * width + i]
            taps[end] = rows.taps[j * rows.tap_steps[0] + i * rows.tap_steps[1]]
            end += weight != 0
        starts[j + 1] = end


cdef void append_any(
    Rows rows, Py_ssize_t width, int64_t* starts, int64_t* taps, real* weights
) noexcept nogil:
    if width == 2:
        append_rows(rows, 2, starts, taps, weights)
    elif width == 4:
        append_rows(rows, 4, starts, taps, weights)
    else:
        append_rows(rows, width, starts, taps, weights)


def fill(table, Py_ssize_t first, cnp.ndarray taps, cnp.ndarray weights):
    """Write rows from `first` on, each scaled to a sum of 1 and without its zeros.

    `taps` and `weights` are 2-D, of int64 and float64, and the table has room for all of them.
    """
    cdef int64_t* starts = <int64_t*>cnp.PyArray_DATA(table[0]) + first
    cdef int64_t* kept_taps = <int64_t*>cnp.PyArray_DATA(table[1])
    cdef Rows rows
    rows.taps, rows.count = <int64_t*>cnp.PyArray_DATA(taps), taps.shape[0]
    rows.weights = <double*>cnp.PyArray_DATA(weights)
    rows.tap_steps = [taps.strides[0] // 8, taps.strides[1] // 8]
    rows.weight_steps = [weights.strides[0] // 8, weights.strides[1] // 8]
    if table[2].itemsize == 4:
        append_any(rows, taps.shape[1], starts, kept_taps, <float*>cnp.PyArray_DATA(table[2]))
    else:
        append_any(rows, taps.shape[1], starts, kept_taps, <double*>cnp.PyArray_DATA(table[2]))


def transposed(table, int64_t first, int64_t low, int64_t high):
    """Turn columns `low` to `high` into rows, of a table whose own rows count from `first`.

    Return their starts and taps, and where in the table each weight is.
    """
    cdef const int64_t* starts = <const int64_t*>cnp.PyArray_DATA(table[0])
    cdef const int64_t* taps = <const int64_t*>cnp.PyArray_DATA(table[1])
    cdef Py_ssize_t i, j, at
    counts = np.zeros(high - low + 2, np.int64)
    cdef int64_t* ends = <int64_t*>cnp.PyArray_DATA(counts) + 1
    for i in range(len(table[1])):
        if low <= taps[i] < high:
            ends[taps[i] - low + 1] += 1
    for j in range(high - low):
        ends[j + 1] += ends[j]
    found = np.empty(ends[high - low], np.int64), np.empty(ends[high - low], np.int64)
    cdef int64_t* rows = <int64_t*>cnp.PyArray_DATA(found[0])
    cdef int64_t* places = <int64_t*>cnp.PyArray_DATA(found[1])
    for j in range(len(table[0]) - 1):
        for i in range(starts[j], starts[j + 1]):
            if low <= taps[i] < high:
                at = ends[taps[i] - low]
                rows[at], places[at], ends[taps[i] - low] = first + j, i, at + 1
    return counts[:high - low + 1], *found


def row_lengths(table):
    """Return the fewest taps in a row, and the most."""
    cdef const int64_t* starts = <const int64_t*>cnp.PyArray_DATA(table[0])
    cdef int64_t fewest = INT64_MAX, most = 0
    cdef Py_ssize_t j
    for j in range(len(table[0]) - 1):
        fewest, most = min(fewest, starts[j + 1] - starts[j]), max(most, starts[j + 1] - starts[j])
    return fewest, most


def rising_taps(table):
    """Count the taps above all those before them: no more than are distinct, and mostly as many."""
    cdef const int64_t* taps = <const int64_t*>cnp.PyArray_DATA(table[1])
    cdef int64_t highest = -1
    cdef Py_ssize_t i, count = 0
    for i in range(len(table[1])):
        count, highest = count + (taps[i] > highest), max(highest, taps[i])
    return count


def extent(table, Py_ssize_t start, Py_ssize_t stop):
    """Return the lowest tap in some rows and the one after their highest, or else 0 and 1."""
    cdef const int64_t* starts = <const int64_t*>cnp.PyArray_DATA(table[0])
    cdef const int64_t* taps = <const int64_t*>cnp.PyArray_DATA(table[1])
    cdef int64_t low = INT64_MAX, high = 0
    cdef Py_ssize_t i
    for i in range(starts[start], starts[stop]):
        low, high = min(low, taps[i]), max(high, taps[i])
    return min(low, high), high + 1
