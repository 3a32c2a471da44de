from typing import Any

import numpy as np

from .tracking import Tracked
from .workload import Call, random_array

Shape = tuple[int, ...]
REGION = 12  # samples across a region of one class, roughly


def _smooth_scores(shape: Shape) -> Any:
    """Coarse noise, interpolated, so that each class wins in blobs. Classes come first."""
    scores = random_array((shape[0], *(length // REGION + 2 for length in shape[1:])))
    for axis, length in enumerate(shape[1:], 1):
        cells, shares = np.divmod(np.arange(length) / REGION, 1)
        shares = shares.astype(np.float32).reshape(-1, *[1] * (len(shape) - axis - 1))
        near, far = (scores.take(cells.astype(int) + step, axis) for step in (0, 1))
        scores = near + shares * (far - near)
    return scores


def argmax(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("resize_argmax", (_smooth_scores(shape).astype(dtype, order=layout), size))


def argmax_of_noise(shape: Shape, size: Shape) -> Call:
    return Call("resize_argmax", (random_array(shape), size))


def labels(shape: Shape, size: Shape, dtype: str = "uint8", layout: str = "C") -> Call:
    winners = _smooth_scores(shape).argmax(axis=0)
    return Call("resize_labels", (winners.astype(dtype, order=layout), size))


def _cases(other_type: str) -> dict[str, tuple[Any, ...]]:
    large = (16, 64, 96, 96), (120, 180, 180)
    return {
        "small": ((4, 12, 12, 12), (20, 20, 20)),
        "large": large,
        f"large {other_type}": (*large, other_type),
    }


class Argmax(Tracked):
    function, cases, build = "resize_argmax", _cases("float16"), staticmethod(argmax)


class Labels(Tracked):
    function, cases, build = "resize_labels", _cases("int32"), staticmethod(labels)
