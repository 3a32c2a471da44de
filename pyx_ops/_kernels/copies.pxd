# Copies of runs of bytes that are too short to be worth a call.

from libc.string cimport memcpy

from pyx_ops._kernels.lanes cimport copy_fixed, prefetch
from pyx_ops._kernels.parallel cimport CACHE_LINE


cdef inline void copy_ends(
    char* target, const char* source, size_t bytes, size_t end
) noexcept nogil:
    """Copy from `end` to twice `end` bytes."""
    copy_fixed(target, source, end)
    copy_fixed(target + bytes - end, source + bytes - end, end)


cdef inline void copy_bytes(
    char* target, const char* source, size_t bytes, Py_ssize_t ahead
) noexcept nogil:
    """`memcpy` takes long to start, and runs end before the hardware learns to fetch them."""
    cdef size_t done
    if ahead:
        prefetch(source + ahead)
    if bytes >= CACHE_LINE:
        copy_fixed(target, source, CACHE_LINE)
        done = CACHE_LINE - <size_t>target % CACHE_LINE
        while done + CACHE_LINE < bytes:
            if ahead:
                prefetch(source + done + ahead)
            copy_fixed(target + done, source + done, CACHE_LINE)
            done += CACHE_LINE
        if ahead:
            prefetch(source + bytes + ahead)
        copy_fixed(target + bytes - CACHE_LINE, source + bytes - CACHE_LINE, CACHE_LINE)
    elif bytes >= 32:
        copy_ends(target, source, bytes, 32)
    elif bytes >= 16:
        copy_ends(target, source, bytes, 16)
    elif bytes >= 8:
        copy_ends(target, source, bytes, 8)
    elif bytes >= 4:
        copy_ends(target, source, bytes, 4)
    elif bytes >= 2:
        copy_ends(target, source, bytes, 2)
    else:
        target[0] = source[0]


cdef inline void copy_each(
    char* target, const char* source, Py_ssize_t step, Py_ssize_t count, size_t size
) noexcept nogil:
    cdef Py_ssize_t i
    while count >= 4:
        for i in range(4):
            memcpy(target + i * size, source + i * step, size)
        target, source, count = target + 4 * size, source + 4 * step, count - 4
    for i in range(count):
        memcpy(target + i * size, source + i * step, size)


cdef inline void copy_spaced(
    char* target, const char* source, Py_ssize_t step, Py_ssize_t count, size_t size,
    Py_ssize_t ahead
) noexcept nogil:
    """Put `count` pieces that lie `step` apart side by side."""
    if step == <Py_ssize_t>size:
        copy_bytes(target, source, count * size, ahead)
    elif size == 4:
        copy_each(target, source, step, count, 4)
    elif size == 8:
        copy_each(target, source, step, count, 8)
    elif size == 2:
        copy_each(target, source, step, count, 2)
    elif size == 1:
        copy_each(target, source, step, count, 1)
    elif 8 < size <= 16:
        for _ in range(count):
            copy_ends(target, source, size, 8)
            target, source = target + size, source + step
    else:
        for _ in range(count):
            copy_bytes(target, source, size, ahead)
            target, source = target + size, source + step
