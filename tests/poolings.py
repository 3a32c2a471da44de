"""Random poolings, for the tests of pooling and of unpooling."""

from typing import NamedTuple

import numpy as np

from pyx_ops import _cache
from pyx_ops._cpu import pool as cpu_pool
from pyx_ops._cpu import pool_methods
from tests import reference
from tests.arrays import (
    FLOATS,
    INTEGERS,
    pick,
    random_axes,
    random_shape,
    random_values,
    with_specials,
)

RANKED_METHODS = pool_methods.methods


class Pooling(NamedTuple):
    shape: tuple
    options: dict  # as max_pool takes them
    windows: list  # by ascending axis

    @property
    def valid(self):
        return all(windows and all(windows) for windows in self.windows)

    @property
    def unpool_options(self):
        return {name: self.options[name] for name in ("kernel_size", "stride", "padding", "axes")}


def random_pooling(rng, most_items=3000):
    shape = random_shape(rng, rng.integers(1, 6), most_items)
    axes = random_axes(rng, len(shape), 3)
    ceil_mode = bool(rng.integers(2))
    per_axis = []
    for axis in axes:
        kernel = int(min(pick(rng, [1, 2, 2, 3, 3, rng.integers(1, 12)]), shape[axis] + 1))
        pair = tuple(int(cells) for cells in rng.integers(0, kernel + 1, 2))
        stride = int(pick(rng, [1, 2, 2, kernel, rng.integers(1, 6)]))
        padding = pick(rng, [0, 0, kernel // 2, pair, "same"])
        per_axis.append((kernel, stride, padding, pick(rng, [1, 1, 1, 1, 2, 3])))
    names = ("kernel_size", "stride", "padding", "dilation")
    options = dict(zip(names, zip(*per_axis, strict=True), strict=True))
    windows = [reference.windows(shape[axes[n]], *per_axis[n], ceil_mode) for n in np.argsort(axes)]
    return Pooling(shape, {**options, "axes": axes, "ceil_mode": ceil_mode}, windows)


def valid_pooling(rng, most_items=3000):
    while not (pooling := random_pooling(rng, most_items)).valid:
        pass
    return pooling


def values_to_pool(rng, shape):
    x = random_values(rng, shape, pick(rng, ["?", *INTEGERS, *FLOATS, *FLOATS, "f4", "f4"]))
    x = rng.choice(x.ravel()[:3], x.shape) if rng.random() < 0.3 else x  # ties
    if x.dtype.kind == "f" and rng.random() < 0.15:  # only the first zero's sign is right
        return rng.choice(np.array([0.0, -0.0, -1, -np.inf], x.dtype), shape)
    return with_specials(rng, x, pick(rng, [0, 0, 0.001, 0.02, 1]))


def any_method(rng, monkeypatch):
    """Make the CPU choose among its ways to pool at random, and cut its work finely."""
    _cache.clear()
    monkeypatch.setattr(
        pool_methods, "methods", lambda *a: sorted(RANKED_METHODS(*a), key=lambda _: rng.random())
    )
    monkeypatch.setattr(cpu_pool, "STAGE_CYCLES", pick(rng, [-1e12, 1e12]))
    monkeypatch.setattr(cpu_pool, "STAGED_BYTES", pick(rng, [256, 1 << 21]))
    monkeypatch.setattr(pool_methods, "LINE_COLUMNS", pick(rng, [16, 2048]))
