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
    (length, size, kernel, stride, before, dilation, parts), step, index_step = numbers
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
