# A prepared pooling of small windows, and one row of its result.

from libc.stdint cimport int32_t

from pyx_ops._kernels.convert cimport Format
from pyx_ops._kernels.lanes cimport MAX_LANES
from pyx_ops._kernels.pool_windows cimport MAX_POOL_DIMS, Arrays, Dim, Span

cdef enum:
    MAX_MARK = 1 << 30  # lanes count in int32

cdef enum Spacing:  # of the items that one vector loads
    ADJACENT, ALTERNATE, SCATTERED

cdef struct Tap:  # relative to a window's first tap
    Py_ssize_t offset
    int32_t index
    int32_t shift  # along the row's axis

# Rows are fetched in the order of memory, not of their use: only that runs at the memory's speed.
cdef struct Ahead:  # in bytes
    Py_ssize_t distance, per_output, per_block
    Py_ssize_t planes, plane_step  # those of a window that the last one lacked

cdef struct Job

cdef struct Row:
    Span spans[MAX_POOL_DIMS]
    const char* source  # at the first real tap of the outer axes
    Py_ssize_t index  # of that tap
    const char* coming  # to prefetch with the first pixel
    Py_ssize_t position  # of the row in the result, in items
    Py_ssize_t start, stop  # the pixels to do
    Tap* taps
    Py_ssize_t tap_count

ctypedef void (*RowFunction)(const Job* job, const Row* row, char* values) noexcept nogil

cdef struct Job:
    Dim dims[MAX_POOL_DIMS]  # in memory order; the last is the row's axis
    int ndim
    int pooled[3]  # the dims of the pooled axes, in logical order
    Py_ssize_t channels
    Format format
    RowFunction pool_row
    Ahead ahead
    bint vectorised
    int pixels, filled  # in one vector: whole pixels, and lanes in use
    int stored_pixels  # that a whole vector reaches into
    Py_ssize_t last_inside  # the last pixel at which a block meets no padding after the input
    int32_t lane_offsets[MAX_LANES]
    int picked_vectors  # 2 or 4 if so many hold all the lanes' items, which `selector` then picks
    int32_t selector[MAX_LANES]
    int32_t lane_shifts[MAX_LANES]
    int32_t lane_indices[MAX_LANES]
    Py_ssize_t rows, rows_per_task
    Py_ssize_t first_whole, last_whole  # the rows of a plane whose windows meet no padding
    Py_ssize_t pieces, piece_pixels  # a long row is cut up, and its last piece takes the rest
    Arrays arrays
