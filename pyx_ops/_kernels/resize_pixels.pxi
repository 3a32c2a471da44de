# A row of short runs, such as the pixels of an image with channels last, blended in one loop.
# It leaves prefetching to the hardware, which measured quicker.

from libc.stdint cimport int16_t, uint8_t, uint16_t
from libc.string cimport memset

from pyx_ops._kernels.convert cimport FLOAT16, INT16, UINT8
from pyx_ops._kernels.lanes cimport Lanes, half, lane_count, real, splat, store
from pyx_ops._kernels.resize_job cimport STAGE_ITEMS, Pass
from pyx_ops._kernels.resize_pass cimport tap_offset
from pyx_ops._kernels.resize_rows cimport BLEND_TAPS, GATHER_ROWS, Ahead, Table, mix, stored

cdef enum:
    MAX_PIXEL = 128  # items


cdef inline bint has_pixels(const Pass* step, Py_ssize_t lanes) noexcept nogil:
    cdef int dim = max(step.axis, step.next_axis)
    return (
        step.gather == NULL and step.depth == dim + 1 and lanes <= step.run <= MAX_PIXEL
        and step.job.dims[dim].most_taps <= BLEND_TAPS
        and (step.widens or not step.converts_source)
        and step.target_steps[dim] == step.run * step.target_steps[step.job.ndim - 1]
    )


cdef inline bint find_rows(const Pass* step, const char** rows, real* weights) noexcept nogil:
    """Move to the two rows that a paired pass blends, or return False if there is only one."""
    cdef int tap, dim = min(step.axis, step.next_axis)
    cdef const Table* table = &step.job.dims[dim].table
    cdef const Py_ssize_t* start = table.starts + (
        step.place if dim == step.axis else step.next_place
    )
    if start[1] != start[0] + 2:
        return False
    for tap in range(2):
        rows[tap] += tap_offset(step, dim, start[0] + tap)
        weights[tap] = (<const real*>table.weights)[start[0] + tap]
    return True


cdef inline void blend_pixel(
    const stored** runs, const real* first, const real* second, int groups, Py_ssize_t count,
    real* target
) noexcept nogil:
    """`blend_taps` for two taps on one axis or two, with less to set up."""
    cdef Lanes[real] spread[BLEND_TAPS]
    cdef Py_ssize_t i = 0, lanes = lane_count(target), last = count - lanes
    cdef int tap
    for tap in range(2):
        spread[tap], spread[2 + tap] = splat(<real>first[tap]), splat(<real>second[tap])
    while i < last:
        store(target + i, mix(runs, spread, 2, groups, i, target))
        i += lanes
    store(target + last, mix(runs, spread, 2, groups, last, target))


cdef void blend_uneven_pixel(
    Pass* step, const char* source, Py_ssize_t place, real* target
) noexcept nogil:
    cdef const Py_ssize_t* starts = step.job.dims[step.axis].table.starts
    if step.next_axis > step.axis:
        step.next_place = place
    else:
        step.place = place
    if starts[step.place] < starts[step.place + 1]:
        blend_few(step, source, step.run, target, Ahead(0, 0))
    else:
        memset(target, 0, step.run * sizeof(real))


cdef void blend_typed_pixels(
    Pass* step, const stored* source, Py_ssize_t start, Py_ssize_t stop, real* target
) noexcept nogil:
    cdef int dim = step.depth - 1
    cdef Table table = step.job.dims[dim].table
    cdef const Py_ssize_t* picks = step.picks[dim]
    cdef Py_ssize_t low = step.tiles[dim].low, source_step = step.source_steps[dim]
    cdef Py_ssize_t j, tap, near, far, count = step.run
    cdef const stored* runs[BLEND_TAPS]
    cdef const real* along
    cdef const char* rows[2]
    cdef real[2] across = [0, 0]
    rows[0] = rows[1] = <const char*>source
    cdef bint paired = step.next_axis >= 0, across_first = dim != step.axis
    cdef bint even = not paired or find_rows(step, rows, &across[0])
    for j in range(step.tiles[dim].start + start, step.tiles[dim].start + stop):
        tap = table.starts[j]
        if even and table.starts[j + 1] == tap + 2:
            near, far = table.index[tap] - low, table.index[tap + 1] - low
            if picks != NULL:
                near, far = picks[near], picks[far]
            near, far = near * source_step, far * source_step
            along = <const real*>table.weights + tap
            runs[0], runs[3] = <const stored*>(rows[0] + near), <const stored*>(rows[1] + far)
            runs[1], runs[2] = <const stored*>(rows[0] + far), <const stored*>(rows[1] + near)
            if across_first:
                runs[1], runs[2] = runs[2], runs[1]
                blend_pixel(runs, &across[0], along, 2, count, target)
            elif paired:
                blend_pixel(runs, along, &across[0], 2, count, target)
            else:
                blend_pixel(runs, along, along, 0, count, target)
        else:
            blend_uneven_pixel(step, <const char*>source, j, target)
        target += count


cdef inline void blend_pixels(
    Pass* step, const char* source, char* target, real* stage
) noexcept nogil:
    """A result of another type is staged, and converted many pixels at a time."""
    cdef int dim = step.depth - 1, kind = step.job.source_format.kind
    cdef Py_ssize_t stop, start = 0, count = step.counts[dim]
    cdef Py_ssize_t most = GATHER_ROWS * STAGE_ITEMS // step.run if step.converts_target else count
    cdef real* blended = stage if step.converts_target else <real*>target
    while start < count:
        stop = min(start + most, count)
        if not step.widens:
            blend_typed_pixels(step, <const real*>source, start, stop, blended)
        elif real is float:
            if kind == FLOAT16:
                blend_typed_pixels(step, <const half*>source, start, stop, blended)
            elif kind == UINT8:
                blend_typed_pixels(step, <const uint8_t*>source, start, stop, blended)
            elif kind == INT16:
                blend_typed_pixels(step, <const int16_t*>source, start, stop, blended)
            else:
                blend_typed_pixels(step, <const uint16_t*>source, start, stop, blended)
        if step.converts_target:
            store_result(
                step.job, stage, (stop - start) * step.run, target + start * step.target_steps[dim]
            )
        start = stop
