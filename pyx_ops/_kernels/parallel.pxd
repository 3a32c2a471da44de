# One piece of a job. It returns a count, and run_tasks returns the sum of the counts.
ctypedef Py_ssize_t (*Task)(const void* job, Py_ssize_t number, char* scratch) noexcept nogil

cdef enum:
    CACHE_LINE = 64

cpdef int thread_count() noexcept
cdef Py_ssize_t run_tasks(
    Task task, const void* job, Py_ssize_t tasks, Py_ssize_t scratch_bytes, bint are_long=*
) except -1


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return count // step + (count % step > 0)


cdef inline Py_ssize_t run_brief_tasks(Task task, const void* job, Py_ssize_t tasks) except -1:
    """For tasks of `task_bytes`, of which one alone is too short to give up the GIL for."""
    return task(job, 0, NULL) if tasks == 1 else run_tasks(task, job, tasks, 0)


cdef inline Py_ssize_t task_bytes(double job_bytes) noexcept nogil:
    """What a task should move: enough to be worth starting, and still well within L2."""
    return <Py_ssize_t>min(max(job_bytes / 32, 1 << 16), 1 << 18)
