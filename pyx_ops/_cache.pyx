"""The one cache of plans and prepared kernels, bounded in entries and in bytes.

It takes no lock, which a fork could leave held: keys hash and compare without running Python
code, so the GIL makes every update atomic.
"""

cimport numpy as cnp

import functools

cnp.import_array()

cdef Py_ssize_t MAX_ENTRIES = 1024
cdef Py_ssize_t MAX_BYTES = 64 << 20
cdef int MAX_NESTING = 4
cdef int MAX_ARRAY_SIZE = 128

cdef dict entries = {}  # key: (value, bytes), oldest first
cdef Py_ssize_t held_bytes = 0
cdef object UNCACHEABLE = object(), TRUE = object(), FALSE = object()


cdef class Key:
    """Base of immutable objects that may stand in a cache key by identity."""


cdef object freeze(value, int depth):
    # Python holds 2, 2.0 and True equal, but only one of them is a size: tag all but int.
    kind = type(value)
    if kind is tuple or kind is list or isinstance(value, tuple):
        return freeze_items(tuple(value), depth + 1) if depth < MAX_NESTING else UNCACHEABLE
    if kind is bool:
        return TRUE if value else FALSE
    if kind is type or isinstance(value, cnp.integer):
        return kind, value
    if kind is float or isinstance(value, cnp.floating):  # -0.0 is not 0.0, and NaN is itself
        return kind, value.hex() if kind is float else value.tobytes()
    if kind is cnp.ndarray and value.size <= MAX_ARRAY_SIZE and value.dtype.kind in "iuf":
        return kind, value.dtype, value.shape, value.tobytes()
    return UNCACHEABLE


cdef inline bint is_plain(value) noexcept:
    return (
        type(value) is int or value is None or type(value) is str or type(value) is bytes
        or isinstance(value, cnp.dtype) or isinstance(value, Key)
    )


cdef object freeze_items(tuple items, int depth):
    """Return `items` itself if it can be a key as it is."""
    cdef list frozen = None
    cdef Py_ssize_t i
    for i in range(len(items)):
        if is_plain(items[i]):
            continue
        item = freeze(items[i], depth)
        if item is UNCACHEABLE:
            return UNCACHEABLE
        if item is not items[i]:
            if frozen is None:
                frozen = list(items)
            frozen[i] = item
    return items if frozen is None else tuple(frozen)


cdef remember(key, value, Py_ssize_t nbytes):
    global held_bytes
    if nbytes > MAX_BYTES or key in entries:
        return
    entries[key] = value, nbytes
    held_bytes += nbytes
    while held_bytes > MAX_BYTES or len(entries) > MAX_ENTRIES:
        evicted = entries.pop(next(iter(entries)))
        held_bytes -= <Py_ssize_t>evicted[1]


cdef class cached:
    """Decorate a pure function of positional arguments. A result's `nbytes` is its cost."""

    cdef object build
    cdef dict __dict__

    def __init__(self, build):
        self.build = build
        functools.update_wrapper(self, build)

    def __call__(self, *arguments):
        frozen = freeze_items(arguments, 0)
        if frozen is UNCACHEABLE:
            return self.build(*arguments)
        key = self.build, frozen
        entry = entries.get(key)
        if entry is not None:
            return (<tuple>entry)[0]
        value = self.build(*arguments)
        remember(key, value, getattr(value, "nbytes", 0))
        return value


def clear():
    global held_bytes
    entries.clear()
    held_bytes = 0


def usage():
    """Return the entries and the bytes held."""
    return len(entries), held_bytes
