# One run of a pass's target, blended from runs of its source, for any types and number of taps.
# It is included, not cimported: inlining these would take four times as long to compile.

from libc.stdint cimport int16_t, uint8_t, uint16_t
from libc.string cimport memset

from pyx_ops._kernels.convert cimport (
    FLOAT16,
    INT16,
    ROUNDED,
    UINT8,
    UINT16,
    Format,
    load_run,
    store_run,
)
from pyx_ops._kernels.lanes cimport (
    Lanes,
    half,
    lane_count,
    prefetch,
    prefetch_range,
    real,
    splat,
    store,
)
from pyx_ops._kernels.resize_job cimport STAGE_ITEMS, Job, Pass
from pyx_ops._kernels.resize_pass cimport list_pair, list_runs, tap_offset
from pyx_ops._kernels.resize_rows cimport (
    BLEND_TAPS,
    MANY_TAPS,
    MANY_VECTORS,
    Ahead,
    Table,
    blend_many_taps,
    blend_taps,
    mix,
    stored,
)


cdef inline bint is_narrow(const Job* job) noexcept nogil:
    """Whether `blend_few` can widen the source as it reads it."""
    return (
        job.source_format.kind in (FLOAT16, UINT8, INT16, UINT16) and not job.source_format.swapped
        and job.dims[job.ndim - 1].source_step == job.source_format.size
    )


cdef void load_source(
    const Job* job, const char* source, Py_ssize_t count, real* target
) noexcept nogil:
    load_run(job.source_format, source, job.dims[job.ndim - 1].source_step, count, target)


cdef void store_result(
    const Job* job, const real* source, Py_ssize_t count, char* target
) noexcept nogil:
    store_run(job.result_format.kind, source, count, target)


cdef void blend_any(
    const stored** runs, const real* weights, int taps, int groups, Py_ssize_t count, real* target,
    Ahead ahead
) noexcept nogil:
    if groups == 2 and taps == 2:
        blend_taps(runs, weights, 2, 2, count, target, ahead)
    elif groups:
        blend_taps(runs, weights, taps, groups, count, target, ahead)
    elif taps == 2:
        blend_taps(runs, weights, 2, 0, count, target, ahead)
    elif taps == 4:
        blend_taps(runs, weights, 4, 0, count, target, ahead)
    elif taps == 3:
        blend_taps(runs, weights, 3, 0, count, target, ahead)
    else:
        blend_taps(runs, weights, 1, 0, count, target, ahead)


cdef void blend_few(
    const Pass* step, const char* source, Py_ssize_t count, real* target, Ahead ahead
) noexcept nogil:
    """Blend up to BLEND_TAPS runs, of the working type or of the one that the pass `widens`."""
    cdef const real* runs[BLEND_TAPS]
    cdef real weights[BLEND_TAPS]
    cdef const Table* table = &step.job.dims[step.axis].table
    cdef Py_ssize_t first = table.starts[step.place]
    cdef int kind = step.job.source_format.kind, groups = 0
    cdef int taps = table.starts[step.place + 1] - first
    cdef const real* own = <const real*>table.weights + first
    if step.next_axis >= 0:
        groups, own = list_pair(step, source, runs, weights), weights
    else:
        list_runs(step, source, first, taps, runs)
    ahead.source = step.ahead.source
    if not step.widens:
        blend_any(runs, own, taps, groups, count, target, ahead)
    elif real is float:
        if kind == FLOAT16:
            blend_any(<const half**>runs, own, taps, groups, count, target, ahead)
        elif kind == UINT8:
            blend_any(<const uint8_t**>runs, own, taps, groups, count, target, ahead)
        elif kind == INT16:
            blend_any(<const int16_t**>runs, own, taps, groups, count, target, ahead)
        else:
            blend_any(<const uint16_t**>runs, own, taps, groups, count, target, ahead)


cdef void blend_staged(
    const Pass* step, const char* source, char* target, real* stage
) noexcept nogil:
    """Blend the current run in pieces, for any types and any number of taps."""
    cdef const real* runs[BLEND_TAPS]
    cdef real weights[BLEND_TAPS]
    cdef const Table* table = &step.job.dims[step.axis].table
    cdef Py_ssize_t source_step = step.source_steps[step.job.ndim - 1]
    cdef Py_ssize_t target_step = step.target_steps[step.job.ndim - 1]
    cdef Py_ssize_t first = table.starts[step.place], end = table.starts[step.place + 1]
    cdef Py_ssize_t tap, count, done = 0, seen = table.index[first - 1] if first else -1
    cdef const char* run
    cdef real* total
    cdef Ahead ahead
    cdef int taps, groups
    while done < step.run:
        count = min(step.run - done, <Py_ssize_t>STAGE_ITEMS)
        total = stage + BLEND_TAPS * STAGE_ITEMS if step.converts_target else <real*>target + done
        ahead = Ahead(0, target + done * target_step - <char*>total)
        if step.widens and end - first <= BLEND_TAPS:
            blend_few(step, source + done * source_step, count, total, ahead)
        elif step.next_axis >= 0:
            taps, groups = end - first, list_pair(step, source + done * source_step, runs, weights)
            for tap in range(taps * groups):
                run = <const char*>runs[tap]
                runs[tap] = staged_run(step, run, count, True, stage + tap * STAGE_ITEMS)
            blend_any(runs, weights, taps, groups, count, total, ahead)
        else:
            taps = 0
            for tap in range(first, end):
                run = source + tap_offset(step, step.axis, tap) + done * source_step
                runs[taps] = staged_run(
                    step, run, count, table.index[tap] > seen, stage + taps * STAGE_ITEMS
                )
                weights[taps] = (<const real*>table.weights)[tap]
                taps += 1
                if taps == BLEND_TAPS or tap + 1 == end:
                    blend_any(runs, weights, taps, 0, count, total, ahead)
                    runs[0], weights[0], taps = total, 1, 1
        if step.converts_target:
            store_result(step.job, total, count, target + done * target_step)
        done += count


cdef inline const real* staged_run(
    const Pass* step, const char* run, Py_ssize_t count, bint fresh, real* space
) noexcept nogil:
    if fresh and step.ahead.source:
        prefetch_range(run + step.ahead.source, count * step.job.source_format.size)
    if not step.converts_source:
        return <const real*>run
    load_source(step.job, run, count, space)
    return space


cdef void blend_many(
    const Pass* step, const char* source, Py_ssize_t first, int taps, real* target
) noexcept nogil:
    cdef const real* runs[MANY_TAPS]
    cdef const real* weights = <const real*>step.job.dims[step.axis].table.weights + first
    list_runs(step, source, first, taps, runs)
    if step.run >= 4 * MANY_VECTORS * lane_count(target):
        blend_many_taps(runs, weights, taps, step.run, target, MANY_VECTORS)
    elif step.run >= 4 * lane_count(target):
        blend_many_taps(runs, weights, taps, step.run, target, 4)
    else:
        blend_many_taps(runs, weights, taps, step.run, target, 2)


cdef inline void convert_sums(
    const Pass* step, const real** listed, const real* weights, int taps, int groups, char* target
) noexcept nogil:
    cdef const real* runs[BLEND_TAPS]  # copies, which the stores below cannot alias
    cdef Lanes[real] spread[BLEND_TAPS]
    cdef real[ROUNDED] sums
    cdef Format format = step.job.result_format
    cdef Py_ssize_t k, i = 0, last = step.run - ROUNDED, lanes = lane_count(weights)
    cdef Py_ssize_t ahead = step.ahead.target
    for k in range(taps + groups):
        runs[k], spread[k] = listed[k], splat(<real>weights[k])
    while True:
        prefetch(target + i * format.size + ahead)
        for k in range(ROUNDED // lanes):
            store(&sums[k * lanes], mix(runs, spread, taps, groups, i + k * lanes, weights))
        store_run(format.kind, &sums[0], ROUNDED, target + i * format.size)
        if i == last:
            return
        i = min(i + ROUNDED, last)


cdef void blend_and_convert(
    const Pass* step, const char* source, Py_ssize_t first, int taps, char* target, real* stage
) noexcept nogil:
    """The commonest sums go from registers to a result of another type. The rest are staged."""
    cdef const real* runs[BLEND_TAPS]
    cdef real weights[BLEND_TAPS]
    cdef const real* own = <const real*>step.job.dims[step.axis].table.weights + first
    cdef bint paired = step.next_axis >= 0
    if paired and taps == 2 and list_pair(step, source, runs, weights) == 2:
        convert_sums(step, runs, weights, 2, 2, target)
    elif not paired and taps == 2:
        list_runs(step, source, first, 2, runs)
        convert_sums(step, runs, own, 2, 0, target)
    elif taps == 4:
        list_runs(step, source, first, 4, runs)
        convert_sums(step, runs, own, 4, 0, target)
    else:
        blend_staged(step, source, target, stage)


cdef inline void blend(
    const Pass* step, const char* source, char* target, real* stage
) noexcept nogil:
    cdef const real* runs[BLEND_TAPS]
    cdef const Table* table = &step.job.dims[step.axis].table
    cdef Py_ssize_t first = table.starts[step.place]
    cdef Py_ssize_t taps = table.starts[step.place + 1] - first
    cdef const real* own = <const real*>table.weights + first
    if taps == 0:
        memset(target, 0, step.run * step.target_steps[step.job.ndim - 1])
    elif step.widens and taps <= BLEND_TAPS and not step.converts_target:
        blend_few(step, source, step.run, <real*>target, step.ahead)
    elif step.converts_target and step.run >= ROUNDED and not step.reads_source:
        blend_and_convert(step, source, first, taps, target, stage)
    elif step.converts_source or step.converts_target or taps > BLEND_TAPS and (
        taps > MANY_TAPS or step.run < 2 * lane_count(stage)
        or step.ahead.source and taps <= 3 * BLEND_TAPS  # then prefetching counts for more
    ):
        blend_staged(step, source, target, stage)
    elif taps > BLEND_TAPS:
        blend_many(step, source, first, taps, <real*>target)
    elif step.next_axis >= 0 or step.ahead.source or taps & 1:
        blend_few(step, source, step.run, <real*>target, step.ahead)
    elif taps == 2:  # the commonest, whose runs may be too short to be worth a call
        list_runs(step, source, first, 2, runs)
        blend_taps(runs, own, 2, 0, step.run, <real*>target, Ahead(0, step.ahead.target))
    else:
        list_runs(step, source, first, 4, runs)
        blend_taps(runs, own, 4, 0, step.run, <real*>target, Ahead(0, step.ahead.target))
