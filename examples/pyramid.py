"""Build a multiscale pyramid of a volume on a local Dask cluster, from Zarr to Zarr.

Each level is checked against one call in memory, across the corner where its first chunks meet.
"""

import argparse
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, progress

import pyx_ops

FILTER = {"mode": "linear", "antialias": True}
MARGIN = 8  # of the block that is checked, on each side of the corner


def store(client: Client, array: da.Array, path: Path) -> da.Array:
    print(f"\n{path}: {array.shape} in chunks of {array.chunksize}")
    writing = client.compute(array.to_zarr(str(path), compute=False))
    progress(writing)
    writing.result()
    return da.from_zarr(str(path))


def check_seams(finer: da.Array, level: da.Array) -> None:
    """The block is given a margin of its own, so that its edges do not show."""
    lows = [
        max(min(n, size // 2) - MARGIN, 0)
        for n, size in zip(level.chunksize, level.shape, strict=True)
    ]
    block = finer[tuple(slice(2 * low, 2 * low + 4 * MARGIN) for low in lows)].compute()
    expected = halved(block)[(slice(1, -1),) * 3]
    found = level[tuple(slice(a + 1, a + 1 + n) for a, n in zip(lows, expected.shape, strict=True))]
    np.testing.assert_array_equal(found.compute(), expected)
    print("\nno seams")


def halved(volume):
    """The box keeps voxels exactly twice as wide where a length is odd."""
    size = [(length + 1) // 2 for length in volume.shape]
    return pyx_ops.resize(volume, size, box=[(0, 2 * n) for n in size], **FILTER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="a 3-D Zarr array; by default, noise")
    parser.add_argument("--output", type=Path, default=Path("pyramid"), help="a new folder")
    parser.add_argument("--levels", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", default="1GB", help="the limit of each worker")
    options = parser.parse_args()
    if options.output.exists():
        parser.error(f"{options.output} exists: choose another --output")
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=options.memory,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        if options.source:
            volume = da.from_zarr(str(options.source))
        else:
            noise = da.random.default_rng(0).integers(0, 4096, (300, 400, 400), "u2", chunks=100)
            volume = store(client, noise, options.output / "0")
        for number in range(1, options.levels + 1):
            level = store(client, halved(volume), options.output / str(number))
            check_seams(volume, level)
            volume = level


if __name__ == "__main__":
    main()
