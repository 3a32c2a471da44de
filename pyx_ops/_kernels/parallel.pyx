"""The OpenMP loop that runs every kernel's tasks, and how many threads it takes."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pyport cimport PY_SSIZE_T_MAX
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec

cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define OPENMP_DATE _OPENMP
    #else
    #define OPENMP_DATE 0
    #define omp_get_max_threads() 1
    #endif
    static thread_local bool alone = false;
    static thread_local int64_t crowded_until = 0;
    """
    bint alone
    int64_t crowded_until
    int __ATOMIC_RELAXED
    Py_ssize_t __atomic_fetch_add(Py_ssize_t*, Py_ssize_t, int)
    int OPENMP_DATE
    int omp_get_max_threads()

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t*, const void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

cdef enum:
    # Waking a thread costs about as much as one task.
    MIN_TASKS_PER_THREAD = 2
    # See run_threaded. Times are in nanoseconds.
    MIN_STALL = 1_000_000
    MAX_STALL = 20_000_000
    STALLS_OF_CAUTION = 16
    HEAD_START = 2_000_000

cdef struct Share:  # of the tasks: its owner takes them from the front, and helpers from the back
    Py_ssize_t front, back, left
    char padding[CACHE_LINE]

cdef struct Region:
    Task task
    const void* job
    Py_ssize_t tasks
    char* scratch
    Py_ssize_t scratch_bytes
    Share* shares
    int threads
    Py_ssize_t total
    Py_ssize_t done  # tasks, before the others are shared out
    int64_t busy  # the time that all threads spent on their shares

OPENMP = OPENMP_DATE

cdef int default_cap = 1
cdef int chosen = 0
cdef bint forked = False
cdef int openmp_at_import = omp_get_max_threads()
cdef int openmp_when_chosen = openmp_at_import


def set_default(int cap, bint in_forked_child):
    """Forget any chosen count, and follow OpenMP's own up to `cap`."""
    global default_cap, chosen, forked
    default_cap, chosen, forked = cap, 0, in_forked_child


def choose(int count):
    # Not omp_set_num_threads: that binds one calling thread only, and would also change
    # PyTorch, which shares the runtime.
    global chosen, openmp_when_chosen
    chosen, openmp_when_chosen = count, omp_get_max_threads()


def work_alone(bint wanted):
    """Keep the calling thread's kernels on that thread, or let them spread again."""
    global alone
    alone = wanted


def bytes_per_task(double job_bytes):
    return task_bytes(job_bytes)


cpdef int thread_count() noexcept:
    if alone:
        return 1
    cdef int openmp = omp_get_max_threads()
    if not chosen or not OPENMP_DATE:
        return min(openmp, default_cap)
    if openmp != openmp_at_import and openmp != openmp_when_chosen:
        return min(openmp, chosen)  # a limit from threadpoolctl is in force
    return chosen


cdef int64_t now(int clock=CLOCK_MONOTONIC) noexcept nogil:
    cdef timespec time
    clock_gettime(clock, &time)
    return <int64_t>time.tv_sec * 1_000_000_000 + time.tv_nsec


cdef void run_serial(Region* region, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(region.done, stop):
        region.total += region.task(region.job, number, region.scratch)
    region.done = stop


cdef Py_ssize_t run_share(const Region* region, int own) noexcept nogil:
    """Work through one share of the tasks, and then help with the others.

    A thread that keeps to the same part of an array finds it in its own cache the next time, and
    seldom faults on the same fresh page as another.
    """
    cdef char* scratch = region.scratch + own * region.scratch_bytes
    cdef Py_ssize_t number, total = 0
    cdef Share* share
    cdef int turn
    for turn in range(region.threads):
        share = region.shares + (own + turn) % region.threads
        while __atomic_fetch_add(&share.left, -1, __ATOMIC_RELAXED) > 0:
            if turn:
                number = __atomic_fetch_add(&share.back, -1, __ATOMIC_RELAXED)
            else:
                number, share.front = share.front, share.front + 1
            total += region.task(region.job, number, scratch)
    return total


cdef void* run_parallel(void* argument) noexcept nogil:
    cdef Region* region = <Region*>argument
    cdef Py_ssize_t tasks = region.tasks - region.done, total = 0
    cdef Py_ssize_t each = tasks // region.threads, spare = tasks % region.threads
    cdef int64_t start, busy = 0
    cdef Share* share
    cdef int own
    for own in range(region.threads):
        share = region.shares + own
        share.front, share.left = region.done + own * each + min(own, spare), each + (own < spare)
        share.back = share.front + share.left - 1
    for own in prange(region.threads, schedule="static", num_threads=region.threads):
        start = now()
        total += run_share(region, own)
        busy += now() - start
    region.total, region.busy = region.total + total, busy
    return NULL


cdef void run_team(Region* region) noexcept nogil:
    cdef pthread_t starter
    if not forked:
        run_parallel(region)
    # The thread that survives a fork would wait for ever for its parent's team in libgomp.
    # A fresh thread gets a team of its own.
    elif pthread_create(&starter, NULL, run_parallel, region) == 0:
        pthread_join(starter, NULL)
    else:
        run_serial(region, region.tasks)


cdef void run_threaded(Region* region) noexcept nogil:
    """OpenMP waits for all of its threads, and on a crowded machine one waits for a core.

    So for a while after a team took longer than one thread would have, the caller starts each job
    alone, and shares out only what is left of a long one.
    """
    global crowded_until
    cdef int64_t stall, worked, start = now()
    if start < crowded_until:
        worked = now(CLOCK_THREAD_CPUTIME_ID)  # a slow clock, but it stops while others run
        while region.done < region.tasks and (
            now() < start + HEAD_START or now(CLOCK_THREAD_CPUTIME_ID) < worked + HEAD_START
        ):
            run_serial(region, region.done + 1)
        if region.done == region.tasks:
            return
        start = now()
    run_team(region)
    stall = now() - start - region.busy
    if stall > MIN_STALL:
        crowded_until = now() + STALLS_OF_CAUTION * min(stall, <int64_t>MAX_STALL)


cdef Py_ssize_t run_tasks(
    Task task, const void* job, Py_ssize_t tasks, Py_ssize_t scratch_bytes, bint are_long=False
) except -1:
    """Run every task without the GIL, giving each thread `scratch_bytes` of its own.

    Tasks that `are_long` are each worth a thread.
    """
    cdef Region region = Region(task, job, tasks, NULL, 0, NULL, 1, 0, 0, 0)
    cdef char* block = NULL
    cdef Py_ssize_t worthwhile = tasks if are_long else tasks // MIN_TASKS_PER_THREAD
    if worthwhile > 1:
        region.threads = min(thread_count(), worthwhile)
    if scratch_bytes or region.threads > 1:
        if 0 <= scratch_bytes < PY_SSIZE_T_MAX // region.threads - 4 * CACHE_LINE:
            region.scratch_bytes = ceil_div(scratch_bytes, CACHE_LINE) * CACHE_LINE
            block = <char*>PyMem_RawMalloc(
                region.threads * (region.scratch_bytes + sizeof(Share)) + CACHE_LINE
            )
        if block == NULL:
            raise MemoryError(
                f"cannot allocate {scratch_bytes} bytes of scratch for {region.threads} threads"
            )
        region.scratch = block + (-<size_t>block) % CACHE_LINE
        region.shares = <Share*>(region.scratch + region.threads * region.scratch_bytes)
    with nogil:
        if region.threads == 1:
            run_serial(&region, tasks)
        else:
            run_threaded(&region)
    PyMem_RawFree(block)
    return region.total
