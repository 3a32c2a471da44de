# What the sequence kernel's driver hands to its loops.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from pyx_ops._kernels.convert cimport Format

cdef enum:
    BLOCK = 256  # lengths between two marks, and the most in a stretch
    STRIP = 2048  # items of a wide row that one task takes
    # A sequence of at least two parts is reduced a part at a time, the last taking the remainder.
    # Parts count from its first row, so the bits depend on nothing but the sequence itself.
    PART = 256
    GROUP = 16  # adjacent items at a time
    FEW = 4  # rows at a time
    MAX_WOVEN = 64  # items in a row

cdef enum Mode:
    SUM, MEAN, MAX, CHECK

ctypedef fused word:  # an item that is only moved
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Job

cdef struct Stretch:  # some sequences, of which the first and last may be cut
    const int64_t* lengths
    Py_ssize_t count
    bint has_long
    Py_ssize_t sequence, row  # where the first one starts
    Py_ssize_t end  # where the last one ends
    Py_ssize_t low, high  # the rows that are this task's
    Py_ssize_t width  # in items
    Py_ssize_t planes  # that are left, with this one
    char* per_sequence  # the strip's start in the array with a row per sequence
    char* per_row
    char* indices
    double* parts

# It returns how many planes it did, or 0 for a bad index.
ctypedef Py_ssize_t (*StretchFunction)(const Job* job, const Stretch* stretch) noexcept nogil

ctypedef void (*Adder)(
    const Job* job, const char* rows, Py_ssize_t count, Py_ssize_t width, double* totals
) noexcept nogil

cdef struct Job:
    const char* lengths
    Format length_format
    Py_ssize_t length_step, sequences, blocks
    int64_t* marks  # the row at which each block starts
    int64_t* has_long  # for each block
    StretchFunction function
    StretchFunction on_rows  # what `function` calls, if it only turns columns into rows
    Adder add_any
    void (*stage)(const Job*, const char*, Py_ssize_t, Py_ssize_t, char*) noexcept nogil
    Py_ssize_t least_woven  # rows
    Mode mode
    bint only_long
    double fill
    Format format, index_format  # the size of the latter is 0 without indices
    Py_ssize_t rows, planes, planes_per_task, width, strips, task_steps, stretches
    Py_ssize_t row_step  # in `per_row`: the width, or more where a single plane is reduced
    char* per_sequence
    char* per_row
    char* indices
    const char* per_sequence_end
    const char* per_row_end
    double* parts  # a maximum's row follows `part_count` further on
    Py_ssize_t part_count
