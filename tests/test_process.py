"""Threads, forks, memory and the environment."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import pyx_ops
from pyx_ops import _cache, _threads
from pyx_ops._kernels import parallel
from tests.arrays import assert_same_bits, random_values
from tests.levels import LEVELS, running_on
from tests.needs import need_module

needs_openmp = pytest.mark.skipif(not parallel.OPENMP, reason="a serial build")


def run(script, **environment):
    command = [sys.executable, "-c", dedent(script)]
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "PYX_OPS_"))}
    return subprocess.run(
        command, env=inherited | environment, capture_output=True, text=True, timeout=120
    )


FORK = """
    import multiprocessing, numpy as np
    def work(threads):
        import pyx_ops
        default = pyx_ops.get_num_threads()
        pyx_ops.set_num_threads(threads)
        return default, float(pyx_ops.resize(np.ones((80, 80, 80)), (99, 99, 99)).mean())
    {before}
    for threads in 1, 2:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(work, [threads]).get(60))
"""


def test_a_forked_child_does_not_hang():
    assert run(FORK.format(before="work(2)")).stdout == "(1, 1.0)\n" * 2


def test_nor_does_one_that_imports_after_pytorch_ran_threads():
    need_module("torch")
    before = "import torch; torch.set_num_threads(2); torch.ones(4_000_000).exp()"
    assert run(FORK.format(before=before)).stdout == "(1, 1.0)\n" * 2


@needs_openmp
def test_the_default_follows_the_environment_and_affinity():
    show = "import pyx_ops; print(pyx_ops.get_num_threads())"
    assert run(show, OMP_NUM_THREADS="7").stdout == "7\n"
    if hasattr(os, "sched_setaffinity"):
        pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        assert run(pin + show).stdout == "1\n"


@pytest.mark.parametrize(
    ("cgroup", "files", "cap"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, _threads.MAX_THREADS),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
    ],
)
def test_the_default_follows_the_cgroup_quota(tmp_path, monkeypatch, cgroup, files, cap):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    files = {"proc/self/cgroup": cgroup} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _threads.default_cap(tmp_path) == cap


@needs_openmp
def test_set_num_threads_holds_in_every_thread_and_threadpoolctl_limits_it():
    with running_on(LEVELS[-1], threads=5), ThreadPoolExecutor(1) as pool:
        assert pool.submit(pyx_ops.get_num_threads).result() == 5
        with threadpool_limits(1):
            assert pyx_ops.get_num_threads() == 1
        assert pyx_ops.get_num_threads() == 5


@pytest.mark.parametrize(("error", "n"), [(ValueError, 0), (ValueError, 10**6), (TypeError, 2.0)])
def test_a_bad_thread_count_raises(error, n):
    with pytest.raises(error, match="n must be"):
        pyx_ops.set_num_threads(n)


def test_many_python_threads_at_once():
    x = random_values(np.random.default_rng(0), (50, 60, 70), "f4")
    sizes = [(60 + n % 5, 70, 80) for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for size, y in zip(sizes, pool.map(lambda s: pyx_ops.resize(x, s), sizes), strict=True):
            assert_same_bits(y, pyx_ops.resize(x, size))


def test_the_instruction_level_can_be_capped():
    show = "import pyx_ops; pyx_ops.show_config()"
    assert "instruction level: baseline" in run(show, PYX_OPS_SIMD="baseline").stdout
    assert f"instruction level: {LEVELS[-1]}" in run(show, PYX_OPS_SIMD="avx512").stdout
    assert "PYX_OPS_SIMD must be one of" in run(show, PYX_OPS_SIMD="fast").stderr


def test_importing_loads_no_optional_library():
    script = "import sys, pyx_ops; print({'cupy', 'torch', 'dask', 'scipy'} & set(sys.modules))"
    assert run(script).stdout == "set()\n"


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), (">i2", "F"), (">f2", "C")])
def test_a_dense_array_costs_its_result_and_a_little_scratch(dtype, order):
    x = np.ones((200, 190, 180), dtype, order)
    values, indices = pyx_ops.max_pool(x, (2, 2, 2), return_indices=True)
    calls = [
        lambda: pyx_ops.resize(x, (220, 100, 250)),
        lambda: pyx_ops.max_pool(x, (3, 3, 3), 2),
        lambda: pyx_ops.max_unpool(values, indices, (2, 2, 2)),
        lambda: pyx_ops.crop(x, (150, 150, 150)),
        lambda: pyx_ops.sequence_expand_as(x, [1] * 200),
    ]
    if x.dtype.kind == "f":
        calls += [
            lambda: pyx_ops.resize_backward(x, (90, 90, 300)),
            lambda: pyx_ops.max_pool_backward(values, indices, x.shape, (2, 2, 2)),
            lambda: pyx_ops.max_unpool_backward(x, indices, (2, 2, 2)),
            lambda: pyx_ops.sequence_expand_as_backward(x, [2] * 100),
        ]
    with running_on(LEVELS[-1], threads=2):
        for call in calls:
            tracemalloc.start()
            result = call()
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            assert result.nbytes <= peak < result.nbytes + 1_500_000


def test_the_cache_is_bounded():
    for size in range(1, 2500):
        pyx_ops.crop([1], size, fill=0)
    for size in range(200_000, 200_012):
        pyx_ops.resize([1.0, 2.0], size)
    entries, nbytes = _cache.usage()
    assert entries <= 4096 and 2**24 < nbytes <= 2**26


def test_a_data_set_of_many_shapes_is_planned_once(monkeypatch):
    images = [np.ones((10 + n % 25, 10 + n // 25), "u1") for n in range(500)]
    _cache.clear()
    for image in images:
        pyx_ops.resize(image, (8, 8))
    monkeypatch.delattr("pyx_ops._cpu.resize.kernel_for")
    assert all((pyx_ops.resize(image, (8, 8)) == 1).all() for image in images)


def test_forking_while_another_thread_computes():
    script = """
        import os, signal, threading, numpy as np, pyx_ops
        x, stop = np.ones((90, 90, 90)), threading.Event()
        def compute():
            while not stop.is_set():
                pyx_ops.resize(x, np.random.default_rng().integers(80, 120, 3))
        threading.Thread(target=compute).start()
        statuses = []
        for threads in [1, 2] * 15:
            if (child := os.fork()) == 0:
                signal.alarm(30)
                pyx_ops.set_num_threads(threads)
                os._exit(int(pyx_ops.resize(x, (99, 99, 99)).mean()) - 1)
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
        print(set(statuses))
    """
    assert run(script).stdout == "{0}\n"


def test_far_more_threads_than_cores():
    x = random_values(np.random.default_rng(0), (150, 150, 150), "f4")
    expected = pyx_ops.max_pool(pyx_ops.resize(x, (200, 200, 200)), (3, 3, 3), 2)
    with running_on(LEVELS[-1], threads=200):
        assert_same_bits(
            pyx_ops.max_pool(pyx_ops.resize(x, (200, 200, 200)), (3, 3, 3), 2), expected
        )


def test_threads_that_must_share_a_core_do_each_task():
    """The team stalls, so later jobs start on one thread, and the long ones end on both."""
    script = """
        import os, numpy as np, pyx_ops
        pyx_ops.set_num_threads(2)
        volumes = [np.random.default_rng(0).random((n, 100, 100)) for n in (4, 400)]
        pooled = [pyx_ops.max_pool(x, (2, 2), return_indices=True) for x in volumes]
        expected = [pyx_ops.max_unpool(*pair, (2, 2)) for pair in pooled]
        core = min(os.sched_getaffinity(0))
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), [core])
        print(all(
            np.array_equal(pyx_ops.max_unpool(*pair, (2, 2), out=np.full_like(y, -1)), y)
            for pair, y in [*zip(pooled, expected)] * 10
        ))
    """
    assert run(script).stdout == "True\n"


@pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""), reason="it holds on to freed memory"
)
def test_a_hundred_thousand_calls_with_changing_shapes_take_no_more_memory():
    script = """
        import resource, sys, numpy as np, pyx_ops
        def calls(first, last):
            for n in range(first, last):
                x = np.ones((2 + n % 97, 2 + n // 97 % 89), "f4")
                values, indices = pyx_ops.max_pool(x, (2, 2), return_indices=True)
                pyx_ops.max_unpool(values, indices, (2, 2), size=x.shape)
                pyx_ops.adaptive_max_pool(x, (1, 2))
                pyx_ops.resize(x, (5, 7 + n % 5))
                pyx_ops.resize_argmax(x, [9])
                for _ in range(7):
                    pyx_ops.crop(x, (2, 2))
                    pyx_ops.sequence_expand_as(x, [1] * len(x))
                    pyx_ops.sequence_pool(x, [len(x)], mode="max")
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, sys.getallocatedblocks()
        warm, later = calls(0, 1000), calls(1000, 4900)
        print(later[0] / warm[0], later[1] / warm[1])
    """
    growth = [float(ratio) for ratio in run(script).stdout.split()]
    assert len(growth) == 2 and max(growth) < 1.05


@pytest.mark.parametrize(
    "call",
    [
        lambda x, size: pyx_ops.resize(x.astype(">i2"), size, mode="nearest"),
        lambda x, size: pyx_ops.resize_labels(x, size),
        lambda x, size: pyx_ops.resize_argmax(np.eye(3)[x], size, class_axis=1),
    ],
)
def test_one_very_long_axis_needs_no_table_as_long(call):
    x, size = np.uint8([2, 0, 1]), 6_000_000
    _cache.clear()
    tracemalloc.start()
    y = call(x, size)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (y == np.repeat(x, size // 3)).all() and peak < 200e6
