"""Resize a volume far larger than a cluster's memory, Zarr to Zarr, and again killing a worker."""

import argparse
import os
import signal
import tempfile
import time
from pathlib import Path

import dask.array as da
from distributed import Client, LocalCluster

import pyx_ops

WORKERS = 2


def resized(client: Client, source: Path, target: Path, scale: float, kill_after: float) -> float:
    start = time.perf_counter()
    volume = pyx_ops.resize(da.from_zarr(source), scale=(scale,) * 3)
    writing = client.compute(volume.to_zarr(target, compute=False))
    if kill_after:
        time.sleep(kill_after)
        assert not writing.done(), "the run ended before a worker could be killed"
        os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
    writing.result()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.out_of_core", description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=(2048, 1024, 1024))
    parser.add_argument("--chunk", type=int, default=128)
    parser.add_argument("--scale", type=float, default=0.7)
    parser.add_argument("--megabytes", type=int, default=500, help="each worker's limit")
    options = parser.parse_args()
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=options.megabytes * 10**6,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client, tempfile.TemporaryDirectory() as folder:
        source, calm, killed = (Path(folder, name) for name in ("source", "calm", "killed"))
        noise = da.random.default_rng(0).integers(
            0, 4096, options.shape, "u2", chunks=options.chunk
        )
        noise.to_zarr(source)
        share = noise.nbytes / (WORKERS * options.megabytes * 1e6)
        print(f"{noise.nbytes / 1e9:.1f} GB, {share:.1f} times the workers' total limit")
        before = client.run(os.getpid)
        seconds = resized(client, source, calm, options.scale, 0)
        print(f"resized in {seconds:.0f} s; no worker restarted: {client.run(os.getpid) == before}")
        seconds = resized(client, source, killed, options.scale, seconds / 2)
        same = (da.from_zarr(calm) == da.from_zarr(killed)).all().compute()
        print(f"with a worker killed halfway: {seconds:.0f} s; the same result: {same}")


if __name__ == "__main__":
    main()
