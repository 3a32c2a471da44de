"""The one cache of plans and prepared kernels, bounded in entries and in bytes.

It takes no lock, which a fork could leave held: keys are bytes, which hash and compare without
running Python code, so the GIL makes every update atomic.
"""

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_1BYTE_KIND, PyUnicode_DATA, PyUnicode_KIND
from libc.string cimport memcmp, memcpy

import functools

cnp.import_array()

cdef Py_ssize_t MAX_ENTRIES = 4096  # about a thousand shapes, and 10 MB of small plans
cdef Py_ssize_t MAX_BYTES = 64 << 20
cdef int MAX_NESTING = 5
cdef int MAX_ARRAY_SIZE = 128

cdef dict entries = {}  # by key, oldest first
cdef list recent = [None] * 256  # some of them, which are found without making a key
cdef Py_ssize_t held_bytes = 0
cdef object MISSING = object()


cdef class Key:
    """Base of immutable objects that may stand in a cache key by identity."""


cdef class Entry:
    cdef bytes key
    cdef object value, owners
    cdef Py_ssize_t nbytes


cdef bint spell_number(Spelling* key, char tag, uint64_t number) noexcept:
    """Seven bits to a byte, since short keys hash sooner. Return whether there was room."""
    if key.size + 11 > MAX_KEY_BYTES:
        return False
    cdef char* text = key.text + key.size
    text[0] = tag
    while True:
        text += 1
        text[0] = <char>(number & 127 | (number > 127) << 7)
        number >>= 7
        if not number:
            key.size = text + 1 - key.text
            return True


cdef bint spell_bytes(Spelling* key, char tag, const void* start, Py_ssize_t size) noexcept:
    if not spell_number(key, tag, size) or key.size + size > MAX_KEY_BYTES:
        return False
    if size:
        memcpy(key.text + key.size, start, size)
    key.size += size
    return True


cdef bint spell_type(Spelling* key, cnp.dtype dtype) noexcept:
    cdef int number = dtype.type_num
    return cnp.PyTypeNum_ISNUMBER(number) and spell_number(key, dtype.byteorder, number)


cdef bint spell_nested(Spelling* key, value, list owners, int depth) except -1:
    cdef int overflow = 0
    cdef double real
    kind = type(value)
    if kind is int:
        number = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow:
            return spell_number(key, c"i", number)
        return spell_number(key, c"I", 0) and spell_nested(key, hex(value), owners, depth)
    if value is None or kind is bool:
        return spell_number(key, c"n" if value is None else c"b", value is True)
    if kind is str:
        return PyUnicode_KIND(value) == PyUnicode_1BYTE_KIND and spell_bytes(
            key, c"s", PyUnicode_DATA(value), len(<str>value)
        )
    if kind is list or isinstance(value, tuple):
        items = <tuple>value if kind is tuple else tuple(value)
        if depth == MAX_NESTING or not spell_number(key, c"(", len(items)):
            return False
        for item in items:
            if not spell_nested(key, item, owners, depth + 1):
                return False
        return True
    if isinstance(value, cnp.dtype):
        return spell_type(key, value)
    if isinstance(value, Key) or kind is type:
        if owners is not None:
            owners.append(value)
        return spell_number(key, c"@", <size_t><void*>value)
    if kind is float:
        real = PyFloat_AS_DOUBLE(value)
        return spell_bytes(key, c"f", &real, sizeof(real))
    if kind is bytes:
        return spell_bytes(key, c"y", <const char*>value, len(<bytes>value))
    if isinstance(value, cnp.number) or (kind is cnp.ndarray and value.size <= MAX_ARRAY_SIZE):
        return spell_number(key, c"a", kind is cnp.ndarray) and spell_nested(
            key, (value.dtype, value.shape, value.tobytes()), owners, 0
        )
    return False


cdef bint spell(Spelling* key, value, list owners) except -1:
    """Append `value` to a key, if it can stand in one. Unlike in Python, 2 is not 2.0.

    `owners`, unless None, collects what the key names by address, which its entry must keep alive.
    """
    return spell_nested(key, value, owners, 0)


cdef Py_ssize_t slot_of(const char* text, Py_ssize_t size) noexcept:
    cdef uint64_t word, mixed = size
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, text + size - 8 * (i + 1), 8)
        mixed = (mixed ^ word) * 0x9E3779B97F4A7C15ULL
    return mixed >> 56


cdef recall(const Spelling* spelling, default):
    cdef Py_ssize_t slot = slot_of(spelling.text, spelling.size)
    cdef Entry entry = <Entry>recent[slot]
    if entry is None or len(entry.key) != spelling.size or memcmp(
        <const char*>entry.key, spelling.text, spelling.size
    ):
        entry = entries.get(spelling.text[:spelling.size])
        if entry is None:
            return default
        recent[slot] = entry
    return entry.value


cdef forget(bytes key):
    """Return the entry, so that no destructor runs before the update is whole."""
    global held_bytes
    cdef Entry entry = entries.pop(key, None)
    if entry is not None:
        held_bytes -= entry.nbytes
        recent[slot_of(key, len(key))] = None
    return entry


cdef remember(const Spelling* spelling, value, owners):
    """A value's `nbytes` is its cost."""
    global held_bytes
    cdef Entry entry = Entry.__new__(Entry)
    entry.key, entry.value, entry.owners = spelling.text[:spelling.size], value, owners
    entry.nbytes = getattr(value, "nbytes", 0)
    if entry.nbytes > MAX_BYTES:
        return
    evicted = []
    evicted.append(forget(entry.key))
    entries[entry.key] = entry
    held_bytes += entry.nbytes
    while held_bytes > MAX_BYTES or len(entries) > MAX_ENTRIES:
        evicted.append(forget(next(iter(entries))))


cdef class cached(Key):
    """Decorate a pure function of positional arguments."""

    cdef object build
    cdef dict __dict__

    def __init__(self, build):
        self.build = build
        functools.update_wrapper(self, build)

    def __call__(self, *arguments):
        cdef Spelling spelling
        cdef list owners = []
        spelling.size = 0
        if not spell(&spelling, self, owners) or not spell(&spelling, arguments, owners):
            return self.build(*arguments)
        value = recall(&spelling, MISSING)
        if value is MISSING:
            value = self.build(*arguments)
            remember(&spelling, value, owners)
        return value


def clear():
    for key in list(entries):
        forget(key)


def usage():
    """Return the entries and the bytes held."""
    return len(entries), held_bytes
