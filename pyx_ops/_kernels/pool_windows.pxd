# The windows of a pooling, as in _plans/pool.py, along the dims of an array.

cimport numpy as cnp

from pyx_ops._kernels.convert cimport end_of
from pyx_ops._kernels.parallel cimport ceil_div

cdef enum:
    MAX_POOL_DIMS = 8 + 3  # with those that stand in for missing pooled axes

cdef struct Dim:
    Py_ssize_t length, size, kernel, stride, before, dilation, parts
    Py_ssize_t step  # in the source, in items
    Py_ssize_t index_step

cdef struct Span:  # of a window on one axis
    Py_ssize_t first, count

cdef struct Window:  # along the three pooled axes, in logical order
    Py_ssize_t counts[3]
    Py_ssize_t steps[3]
    Py_ssize_t index_steps[3]

cdef struct Corner:  # a window's first real element
    Py_ssize_t offset, index

cdef struct Arrays:
    const char* source
    const char* source_end
    char* values
    char* indices
    int index_size  # 0 without indices


cdef inline Arrays arrays_of(cnp.ndarray source, cnp.ndarray values, cnp.ndarray indices) noexcept:
    cdef Arrays arrays = Arrays(
        cnp.PyArray_BYTES(source), end_of(source), cnp.PyArray_BYTES(values), NULL, 0
    )
    if indices is not None:
        arrays.indices = cnp.PyArray_BYTES(indices)
        arrays.index_size = cnp.PyArray_ITEMSIZE(indices)
    return arrays


cdef inline Dim dim_of(numbers):
    (length, size, kernel, stride, before, dilation, parts), step, index_step, _ = numbers
    return Dim(length, size, kernel, stride, before, dilation, parts, step, index_step)


cdef inline Span padded_window(const Dim* dim, Py_ssize_t j) noexcept nogil:
    if dim.parts == 1:
        return Span(j * dim.stride - dim.before, dim.kernel)
    cdef Py_ssize_t first = j * dim.stride // dim.parts
    return Span(first, ceil_div((j + 1) * dim.stride, dim.parts) - first)


cdef inline Span window(const Dim* dim, Py_ssize_t j) noexcept nogil:
    """The real elements of window j."""
    cdef Span span = padded_window(dim, j)
    if span.first < 0:
        span.count -= ceil_div(-span.first, dim.dilation)
        span.first = dim.dilation - 1 - (-span.first - 1) % dim.dilation
    if (span.count - 1) * dim.dilation >= dim.length - span.first:
        span.count = ceil_div(dim.length - span.first, dim.dilation)
    return span


cdef inline Window window_of(const Dim* dims, const int* pooled, const Span* spans) noexcept nogil:
    cdef Window taps
    cdef Py_ssize_t gap
    cdef int axis
    for axis in range(3):
        taps.counts[axis] = spans[pooled[axis]].count
        gap = dims[pooled[axis]].dilation if taps.counts[axis] > 1 else 0
        taps.steps[axis] = gap * dims[pooled[axis]].step
        taps.index_steps[axis] = gap * dims[pooled[axis]].index_step
    return taps


cdef inline Py_ssize_t distance(
    const Py_ssize_t* steps, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c
) noexcept nogil:
    return a * steps[0] + b * steps[1] + c * steps[2]


cdef inline Corner corner_of(const Dim* dims, int ndim, const Span* spans) noexcept nogil:
    cdef Corner corner = Corner(0, 0)
    cdef int dim
    for dim in range(ndim):
        corner.offset += spans[dim].first * dims[dim].step
        corner.index += spans[dim].first * dims[dim].index_step
    return corner


cdef inline void enter_row(
    const Dim* dims, int ndim, Py_ssize_t row, Py_ssize_t* place, Span* spans
) noexcept nogil:
    cdef int dim
    for dim in range(ndim - 1, -1, -1):
        place[dim], row = row % dims[dim].size, row // dims[dim].size
        spans[dim] = window(&dims[dim], place[dim])


cdef inline bint next_row(const Dim* dims, int ndim, Py_ssize_t* place, Span* spans) noexcept nogil:
    """Return whether the window's shape changed."""
    cdef Py_ssize_t count
    cdef bint reshaped = False
    cdef int dim
    for dim in range(ndim - 1, -1, -1):
        place[dim] = place[dim] + 1 if place[dim] + 1 < dims[dim].size else 0
        count, spans[dim] = spans[dim].count, window(&dims[dim], place[dim])
        reshaped |= count != spans[dim].count
        if place[dim]:
            break
    return reshaped
