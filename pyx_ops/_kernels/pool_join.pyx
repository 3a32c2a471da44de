"""The maxima of windows that were cut into pieces, from those of the pieces."""

cimport numpy as cnp
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from libc.string cimport memcmp, memcpy

from pyx_ops._kernels.convert cimport FLOAT64, format_of
from pyx_ops._kernels.lanes cimport half, item
from pyx_ops._kernels.maxima cimport beats
from pyx_ops._kernels.pool_windows cimport Arrays, arrays_of

cnp.import_array()

cdef struct Job:
    Arrays arrays
    const char* places  # the pieces' indices, or NULL
    Py_ssize_t place_size, outputs, pieces, inner


cdef inline int64_t place_of(const Job* job, Py_ssize_t at) noexcept nogil:
    return (<int32_t*>job.places)[at] if job.place_size == 4 else (<int64_t*>job.places)[at]


cdef bint join_typed(const Job* job, const item* pieces) noexcept nogil:
    cdef Py_ssize_t output, best, at, size = job.arrays.index_size
    for output in range(job.outputs):
        best = at = output + output // job.inner * job.inner * (job.pieces - 1)
        for _ in range(1, job.pieces):
            at += job.inner
            if beats(pieces[at], pieces[best]):
                best = at
            elif beats(pieces[best], pieces[at]):
                pass
            elif job.places != NULL:
                best = at if place_of(job, at) < place_of(job, best) else best
            elif memcmp(pieces + at, pieces + best, sizeof(item)):
                return False
        (<item*>job.arrays.values)[output] = pieces[best]
        if size:
            memcpy(job.arrays.indices + output * size, job.places + best * size, size)
    return True


ctypedef bint (*Join)(const Job*, const char*) noexcept nogil

cdef Join[FLOAT64 + 1] JOINS = [  # by Kind
    <Join>join_typed[int8_t],
    <Join>join_typed[uint8_t],
    <Join>join_typed[int16_t],
    <Join>join_typed[uint16_t],
    <Join>join_typed[int32_t],
    <Join>join_typed[uint32_t],
    <Join>join_typed[int64_t],
    <Join>join_typed[uint64_t],
    <Join>join_typed[half],
    <Join>join_typed[float],
    <Join>join_typed[double],
]


def join(
    cnp.ndarray pieces, cnp.ndarray places, cnp.ndarray values, cnp.ndarray indices,
    Py_ssize_t inner
):
    """All are dense in one order, with `inner` items inside the axis that was cut.

    Of equal maxima the lowest index wins. Without `places`, return False where that would show.
    """
    cdef Py_ssize_t outputs = cnp.PyArray_SIZE(values)
    cdef Job job = Job(
        arrays_of(pieces, values, indices), NULL, 0, outputs, cnp.PyArray_SIZE(pieces) // outputs,
        inner
    )
    if places is not None:
        job.places, job.place_size = cnp.PyArray_BYTES(places), cnp.PyArray_ITEMSIZE(places)
    return JOINS[<int>format_of(pieces.descr).kind](&job, job.arrays.source)
