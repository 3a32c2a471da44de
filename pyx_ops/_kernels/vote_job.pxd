# A prepared vote, and the source rows that one row of its outputs reads.

from libc.stdint cimport int32_t, int64_t

from pyx_ops._kernels.convert cimport Format
from pyx_ops._kernels.lanes cimport MAX_LANES

cdef enum:
    MAX_ROWS = 128  # around one row of outputs
    PIECE = 512  # the most outputs, and the most samples, of a row at a time

cdef struct Dim:
    Py_ssize_t size, source_step, result_step
    Py_ssize_t slots  # source positions that can be staged at once
    const Py_ssize_t* first  # NULL on an axis that is not resized
    const Py_ssize_t* second
    const double* share
    const Py_ssize_t* nearest

cdef struct Job:
    const Dim* dims  # the last runs along a row, and a task takes a band of the one before
    int ndim
    Py_ssize_t classes, padded_classes, class_step  # no classes for labels
    Format format
    Py_ssize_t result_size
    bint in_double, few_classes
    double tie
    Py_ssize_t piece, pieces, band, bands, sweep, planes
    Py_ssize_t window, slots, slot_bytes
    const char* source
    char* result

cdef struct Rows:  # the staged source rows around one row of outputs
    int count
    double weights[MAX_ROWS]
    const int64_t* winners[MAX_ROWS]
    const char* scores[MAX_ROWS]  # with the classes innermost, unless there are few
    const char* nearest  # the source row
    Py_ssize_t start, stop, low, high  # outputs, and the samples that they read
    # With few classes, the two samples of each output and their weights, in the working type.
    int32_t firsts[PIECE + MAX_LANES]
    int32_t seconds[PIECE + MAX_LANES]
    double near[PIECE + MAX_LANES]
    double far[PIECE + MAX_LANES]
