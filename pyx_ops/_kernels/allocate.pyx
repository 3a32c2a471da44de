"""A new array with given strides, in a fifth of the time that `np.ndarray` takes."""

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF

from pyx_ops._kernels.lanes cimport MAX_DIMS

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, PyObject*
    )


cpdef empty(layout, Py_ssize_t rows=-1):
    """`rows`, if given, is the length of axis 0, which must be outermost."""
    cdef cnp.npy_intp[MAX_DIMS] lengths, steps
    cdef tuple shape = (<tuple>layout)[0], strides = (<tuple>layout)[2]
    cdef cnp.dtype dtype = (<tuple>layout)[1]
    cdef int axis, ndim = min(len(shape), MAX_DIMS)
    for axis in range(ndim):
        lengths[axis], steps[axis] = shape[axis], strides[axis]
    if rows >= 0:
        lengths[0] = rows
    Py_INCREF(dtype)  # NumPy takes this reference
    return PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, lengths, steps, NULL, 0, NULL)
