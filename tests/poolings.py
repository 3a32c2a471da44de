"""Random poolings, for the tests of pooling and of unpooling."""

from typing import NamedTuple

import numpy as np

from tests import reference
from tests.arrays import pick, random_axes, random_shape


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
