"""A small call that repeats an earlier one goes straight to its kernel.

The layers between take several microseconds, which is longer than such a kernel does.
"""

cimport numpy as cnp

from pyx_ops._cache cimport (
    Key,
    Spelling,
    recall,
    remember,
    spell,
    spell_bytes,
    spell_number,
    spell_type,
)
from pyx_ops._kernels.allocate cimport empty
from pyx_ops._kernels.parallel cimport thread_count

cnp.import_array()

cdef enum:
    MAX_ITEMS = 1 << 20  # with more, the kernel's time is all that shows

cdef enum Role:
    OPTION, SOURCE, LENGTHS, INDICES, LIKE, OUT

cdef dict ROLES = {"y": LENGTHS, "lengths": LENGTHS, "indices": INDICES, "like": LIKE, "out": OUT}
cdef object NEW = object(), SEEN = object()


cdef class Direct:
    """A prepared kernel, called as `run([sequences], source, result, [indices], [options])`.

    It returns False if it cannot do the call. `indices` is the layout of a second result.
    `stage` makes the kernel's source from the caller's, and `stage_indices` likewise.
    Sequences come from `measure(lengths)` and have `rows` in all; None lets that set the length
    of the result.
    """

    cdef object run, result, indices, stage, stage_indices, measure, rows
    cdef tuple options
    cdef readonly Py_ssize_t nbytes

    def __init__(
        self, run, result, indices=None, stage=None, stage_indices=None, options=(), measure=None,
        rows=None
    ):
        self.run, self.result, self.indices = run, result, indices
        self.stage, self.stage_indices = stage, stage_indices
        self.options, self.measure, self.rows = options, measure, rows
        self.nbytes = getattr(getattr(run, "__self__", None), "nbytes", 0)

    cdef call(self, source, lengths, indices):
        cdef Py_ssize_t rows = -1
        if self.measure is not None:
            lengths = self.measure(lengths)
            rows = lengths.rows
            if not 0 < rows <= MAX_ITEMS or (self.rows is not None and rows != self.rows):
                return None
        if self.stage is not None:
            source = self.stage(source)
        if self.stage_indices is not None:
            indices = self.stage_indices(indices)
        result = empty(self.result, rows if self.rows is None else -1)
        if self.indices is not None:
            indices = empty(self.indices)
        if self.measure is not None:
            done = self.run(lengths, source, result, indices, self.options)
        elif indices is None:
            done = self.run(source, result)
        else:
            done = self.run(source, result, indices)
        if done is False:
            return None
        return result if self.indices is None else (result, indices)


cdef bint spell_argument(Spelling* key, value, Role role, list owners) except -1:
    if role == OPTION or value is None:
        return spell(key, value, owners)
    if role == OUT or type(value) is not cnp.ndarray:
        return False
    cdef cnp.ndarray array = <cnp.ndarray>value
    if role != LIKE and (cnp.PyArray_SIZE(array) > MAX_ITEMS or cnp.PyArray_ISBYTESWAPPED(array)):
        return False
    return (
        spell_bytes(key, c"[", array.shape, array.ndim * sizeof(cnp.npy_intp))
        and spell_bytes(key, c"]", array.strides, array.ndim * sizeof(cnp.npy_intp))
        and spell_type(key, array.descr)
    )


cdef class Shortcuts(Key):
    """Call a function whose first argument is a NumPy array, with a tuple and a dict of them.

    `rehearse(args, kwargs)` returns the Direct for a call that has just succeeded, or None.
    """

    cdef object function, rehearse
    cdef bytes roles

    def __init__(self, function, positional, rehearse):
        self.function, self.rehearse = function, rehearse
        self.roles = bytes([SOURCE, *[ROLES.get(name, OPTION) for name in positional[1:]]])

    cdef bint spell_call(self, Spelling* key, tuple args, dict kwargs, list owners) except -1:
        cdef Py_ssize_t number
        cdef Role role
        key.size = 0
        if len(args) > len(self.roles) or not spell(key, self, owners):
            return False
        spell_number(key, c"t", thread_count())
        for number in range(len(args)):
            role = <Role>(<const char*>self.roles)[number]
            if not spell_argument(key, args[number], role, owners):
                return False
        if kwargs:
            for name, value in kwargs.items():
                if not spell(key, name, None):
                    return False
                if not spell_argument(key, value, ROLES.get(name, OPTION), owners):
                    return False
        return True

    cdef given(self, Role role, tuple args, default):
        cdef Py_ssize_t number
        for number in range(1, len(args)):
            if (<const char*>self.roles)[number] == role:
                return args[number]
        return default

    def call(self, tuple args, dict kwargs):
        cdef Spelling key
        if not self.spell_call(&key, args, kwargs, None):
            return self.function(*args, **kwargs)
        direct = recall(&key, NEW)
        if type(direct) is Direct:
            indices = self.given(INDICES, args, kwargs.get("indices") if kwargs else None)
            result = (<Direct>direct).call(args[0], self.given(LENGTHS, args, None), indices)
            if result is not None:
                return result
        elif direct is NEW or direct is SEEN:
            owners = []
            known = self.spell_call(&key, args, kwargs, owners)
            result = self.function(*args, **kwargs)
            if known:  # a rehearsal is wasted on shapes that never come again
                remember(&key, SEEN if direct is NEW else self.rehearse(args, kwargs), owners)
            return result
        return self.function(*args, **kwargs)
