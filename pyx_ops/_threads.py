"""How many threads kernels use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path

from pyx_ops._kernels import parallel
from pyx_ops._plans import arguments

MAX_THREADS = 1024  # OpenMP ends the process if it cannot start a thread
FORKED_WITHOUT_EXEC = 0x40  # in the flags of /proc/self/stat


def set_num_threads(n: int) -> None:
    """Set how many threads every later call may use, from any Python thread.

    Results do not depend on it. Other libraries that use OpenMP are not affected.

    Parameters
    ----------
    n : int
        From 1 to 1024.

    Examples
    --------
    >>> before = pyx_ops.get_num_threads()
    >>> pyx_ops.set_num_threads(1)
    >>> pyx_ops.get_num_threads()
    1
    >>> pyx_ops.set_num_threads(before)
    """
    count = arguments.integer(n, "n", 1)
    if count > MAX_THREADS:
        raise ValueError(f"n must be at most {MAX_THREADS}, got {count}")
    parallel.choose(count)


def get_num_threads() -> int:
    """Return how many threads a call made now may use.

    The default is ``OMP_NUM_THREADS``, or else the CPUs that affinity and the cgroup quota allow.
    In a forked child it is 1. ``threadpoolctl.threadpool_limits`` lowers it.

    Examples
    --------
    >>> pyx_ops.get_num_threads() >= 1
    True
    """
    return parallel.thread_count()


def _cgroup_quotas(root: Path) -> Iterator[int]:
    """Yield the CPUs that this process's cgroup, and each one above it, allows."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(name.lstrip("/"))
        for level in group, *group.parents:
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
                if quota > 0:
                    yield ceil(quota / period)


def default_cap(root: Path = Path("/")) -> int:
    """The most threads to take of those that OpenMP offers, which already follows affinity."""
    if not os.environ.get("OMP_NUM_THREADS"):
        with suppress(OSError):
            return min([MAX_THREADS, *_cgroup_quotas(root)])
    return MAX_THREADS


def _is_forked_child() -> bool:
    with suppress(OSError):
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
        return bool(int(after_name.split()[6]) & FORKED_WITHOUT_EXEC)
    return False


def _enter_forked_child() -> None:
    parallel.set_default(1, True)


os.register_at_fork(after_in_child=_enter_forked_child)
if _is_forked_child():
    _enter_forked_child()
else:
    parallel.set_default(default_cap(), False)
