# A prepared resize, and one pass over one of its tiles.

from pyx_ops._kernels.convert cimport Format
from pyx_ops._kernels.lanes cimport MAX_DIMS
from pyx_ops._kernels.resize_rows cimport GATHER_ROWS, Ahead, Table, Term

cdef enum:
    STAGE_ITEMS = 512  # converted at a time, so that they stay in L1

cdef struct Tile:
    Py_ssize_t start, stop  # outputs
    Py_ssize_t low, high  # the inputs that they read

cdef struct Dim:
    Table table  # `starts` is NULL on an axis that is gathered, or not resized
    const Py_ssize_t* used  # if not NULL, the table's input i is the source's used[i]
    const Tile* tiles
    Py_ssize_t tile_count, inputs, outputs, most_taps
    Py_ssize_t source_step, result_step

cdef struct Gather:  # a table packed for each tile of its dim, with the dims inside folded in
    Py_ssize_t inner, rows  # `rows` is 0 if there is none
    Py_ssize_t terms_each  # if not 0, every block has so many
    bint is_spaced  # some block has a `spacing`
    const Term* terms
    const Py_ssize_t* block_terms  # where each block's terms start
    const Py_ssize_t* tile_blocks

cdef struct Job:
    const Dim* dims  # in memory order
    int ndim
    const Py_ssize_t* order  # the dim of each pass
    int passes
    int paired  # the pass that blends along the next one's dim too, or -1
    bint prefetches  # the source
    const Gather* gathers  # two for each pass: of one row, and of several short ones
    Format source_format, result_format
    Py_ssize_t stage_items
    Py_ssize_t buffer_items[2]
    const char* source
    const char* source_end
    char* result

cdef struct Pass:
    const Job* job
    const Tile* tiles
    int axis, next_axis  # the latter is -1 unless the pass is paired
    Py_ssize_t place, next_place  # of the current run on those two
    int depth  # dims from here on form one run
    Py_ssize_t run
    int plane_dim  # unless -1, the dims from here to `axis` are `planes` evenly spaced ones
    Py_ssize_t planes
    Ahead ahead
    Py_ssize_t lead  # if not 0, prefetch the run that many positions on
    Py_ssize_t outer_lead  # the bytes to the source of the next innermost loop
    Py_ssize_t counts[MAX_DIMS]
    Py_ssize_t source_steps[MAX_DIMS]
    Py_ssize_t target_steps[MAX_DIMS]
    const Py_ssize_t* picks[MAX_DIMS]
    const Gather* gather  # NULL if the pass blends
    const Py_ssize_t* block_terms
    Py_ssize_t inputs, outputs  # the items of one row of it
    bint reads_source, converts_source, converts_target, widens, has_pixels
    int queued
    const char* queued_sources[GATHER_ROWS]
    char* queued_targets[GATHER_ROWS]
