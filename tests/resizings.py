"""Random resizes, for the tests of filters, labels and argmax."""

from typing import NamedTuple

import numpy as np

from tests import reference, reference_filters
from tests.arrays import pick, random_axes, random_shape

MODES = ["linear", "nearest", "cubic", "spline", "area"]
ALIGNS = ["half_pixel", "corners", "asymmetric"]


class Resizing(NamedTuple):
    shape: tuple
    size: tuple
    options: dict

    def matrices(self, dtype=float, **changes):
        options = self.options | changes
        per_axis = (options[name] for name in ("axes", "mode", "align", "box"))
        return {
            axis: reference_filters.matrix(
                self.shape[axis], size, mode, align, options.get("antialias"), box, dtype
            )
            for size, axis, mode, align, box in zip(self.size, *per_axis, strict=True)
        }

    def applied(self, x):
        x = np.asarray(x, np.float64)
        for axis, matrix in self.matrices().items():
            x = reference.apply_matrix(x, matrix, axis)
        return x


def random_box(rng, length):
    whole = tuple(int(edge) for edge in np.sort(rng.permutation(length + 9)[:2]) - 4)
    fractional = tuple(float(edge) for edge in np.sort(rng.uniform(-3, length + 3, 2)))
    return pick(rng, [None, None, None, whole, fractional])


def random_resizing(rng, modes, most_items):
    shape = random_shape(rng, rng.integers(1, 6), most_items)
    axes = random_axes(rng, len(shape), 4)
    size = tuple(
        max(round(shape[a] * pick(rng, [0.2, 0.5, 1, 2, rng.uniform(0.3, 2.5)])), 1) for a in axes
    )
    mode = tuple(pick(rng, modes) for _ in axes)
    options = {
        "axes": axes,
        "mode": mode,
        "align": tuple("half_pixel" if name == "area" else pick(rng, ALIGNS) for name in mode),
        "box": tuple(random_box(rng, shape[axis]) for axis in axes),
    }
    if "cubic" in modes and "spline" not in mode:
        options["antialias"] = bool(rng.integers(2))
    return Resizing(shape, size, options)
