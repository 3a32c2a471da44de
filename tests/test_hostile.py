"""Whatever a caller does, a call raises or returns. It never crashes, hangs or fills memory."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest

import pyx_ops
from tests.arrays import guarded
from tests.hostile import VALID
from tests.test_docs import ROOT
from tests.test_process import run

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
can_cap = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="needs a cap")


@on_linux
@can_cap
def test_absurd_arguments():
    untried = {
        "Layer",
        "testing",
        "__version__",
        "get_num_threads",
        "set_num_threads",
        "show_config",
    }
    assert set(VALID) == set(pyx_ops.__all__) - untried
    command = [sys.executable, "-m", "tests.hostile"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout[-80:], done.stderr[-3000:])
    assert int(done.stderr.split()[-3]) > 500  # not all stop at the first check


@on_linux
@can_cap
def test_scratch_that_cannot_be_allocated_is_a_memory_error():
    script = """
        import resource, numpy as np, pyx_ops
        scores = np.broadcast_to(np.float32(0), (1 << 27, 2, 2))
        cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (1 << 28)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        pyx_ops.resize_argmax(scores, (3, 3))
    """
    assert "MemoryError: cannot allocate" in (error := run(script).stderr) and "of scratch" in error


def test_indices_and_lengths_that_another_thread_changes():
    rng = np.random.default_rng(0)
    x = rng.random((4, 300, 400), "f4")
    values, indices = pyx_ops.max_pool(x, (2, 2), return_indices=True, index_dtype="i8")
    rows, lengths = x.reshape(-1, 4), np.full(15_000, 8)
    pooled, winners = pyx_ops.sequence_pool(rows, lengths, mode="max", return_indices=True)
    uneven = np.where(np.arange(len(lengths)) % 128, 0, 1024)  # the same sum in every block
    uneven[-24] = 192
    sound = indices.copy(), lengths.copy(), winners.copy()
    calls = [
        lambda: pyx_ops.max_unpool(values, indices, (2, 2)),
        lambda: pyx_ops.max_unpool_backward(x, indices, (2, 2)),
        lambda: pyx_ops.max_pool_backward(values, indices, x.shape, (2, 2), out=full),
        lambda: pyx_ops.sequence_pool(rows, lengths, mode="max"),
        lambda: pyx_ops.sequence_expand_as(pooled, lengths, out=full.reshape(-1, 4)),
        lambda: pyx_ops.sequence_expand_as_backward(rows, lengths),
        lambda: pyx_ops.sequence_pool_backward(pooled, lengths, mode="max", indices=winners),
    ]
    full, stop = guarded(rng, x.shape, "f4"), threading.Event()
    expected = [call().copy() for call in calls]

    def meddle():
        while not stop.is_set():
            for array, good in zip((indices, lengths, winners), sound, strict=True):
                array[:] = (
                    uneven if array is lengths and rng.random() < 0.7 else rng.choice([-9, 2**40])
                )
                array[:] = good

    (thread := threading.Thread(target=meddle)).start()
    try:
        for call in calls * 60:
            with suppress(ValueError, IndexError, MemoryError):
                call()
    finally:
        stop.set()
        thread.join()
    for call, result in zip(calls, expected, strict=True):
        np.testing.assert_array_equal(call(), result)
