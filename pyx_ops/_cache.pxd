cimport numpy as cnp
from libc.stdint cimport uint64_t

cdef enum:
    MAX_KEY_BYTES = 8192

cdef struct Spelling:  # of a key
    Py_ssize_t size
    char text[MAX_KEY_BYTES]

cdef class Key:
    pass

cdef bint spell_number(Spelling* key, char tag, uint64_t number) noexcept
cdef bint spell_bytes(Spelling* key, char tag, const void* start, Py_ssize_t size) noexcept
cdef bint spell_type(Spelling* key, cnp.dtype dtype) noexcept
cdef bint spell(Spelling* key, value, list owners) except -1
cdef recall(const Spelling* spelling, default)
cdef remember(const Spelling* spelling, value, owners)
