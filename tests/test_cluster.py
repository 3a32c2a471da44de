"""Zarr to Zarr on worker processes, on this machine's loopback."""

import subprocess
import sys

import numpy as np

import pyx_ops
from tests.arrays import assert_same_bits, random_values
from tests.needs import need_module
from tests.test_docs import ROOT

da, distributed, zarr = map(need_module, ("dask.array", "distributed", "zarr"))


def stored(path, x, chunks):
    zarr.create_array(path, data=x, chunks=chunks)
    return path


def test_every_function(tmp_path):
    x = random_values(np.random.default_rng(0), (30, 41, 52), "f4")
    lazy = da.from_zarr(stored(tmp_path / "x", x, (16, 20, 25)))
    calls = [
        lambda x: pyx_ops.resize(x, (44, 20, 70), mode=("spline", "area", "linear")),
        lambda x: pyx_ops.resize_argmax(x, (60, 70)),
        lambda x: pyx_ops.resize_labels(x > 0, (44, 20, 70)),
        lambda x: pyx_ops.max_pool(x, (3, 3, 3), 2, 1, return_indices=True)[1],
        lambda x: pyx_ops.crop(x, (20, 50, 30), "center", fill=np.nan),
    ]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster):
        for number, call in enumerate(calls):
            call(lazy).to_zarr(tmp_path / str(number))
            assert_same_bits(zarr.open_array(tmp_path / str(number))[...], call(x))


def test_the_pyramid_has_no_seams(tmp_path):
    x = random_values(np.random.default_rng(0), (45, 64, 70), "u2")
    script = ROOT / "examples/pyramid.py"
    given = (
        stored(tmp_path / "x", x, (16, 16, 16)),
        "--output",
        tmp_path / "levels",
        "--levels",
        "2",
    )
    subprocess.run([sys.executable, script, *given], check=True, timeout=120)
    for level in "1", "2":
        size = [(length + 1) // 2 for length in x.shape]
        x = pyx_ops.resize(x, size, box=[(0, 2 * n) for n in size], antialias=True)
        assert_same_bits(zarr.open_array(tmp_path / "levels" / level)[...], x)
