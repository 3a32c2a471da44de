"""Seeded workloads over every public function."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

import pyx_ops
from benchmarks.suite import vote
from benchmarks.suite.workload import Call, random_array

Shape = tuple[int, ...]

FLOATS = ["float32"] * 4 + ["float64", "float16"]
REALS = [*FLOATS, "uint8", "int16", "uint16", "int32", "int64"]
MOVABLE = [*REALS, "bool", "complex64"]
LAYOUTS = ["C", "C", "C", "last", "last", "F", "sliced"]


class Draw:
    """One workload, of about `items` elements in its larger array."""

    def __init__(self, seed: int, number: int, most_bytes: float) -> None:
        self.rng = np.random.default_rng([seed, number])
        huge = number % 40 == 39
        self.items = most_bytes / 8 if huge else self.between(2e2, min(3e7, most_bytes / 8))
        self.layout = self.pick(LAYOUTS)

    def pick(self, options: Sequence[Any]) -> Any:
        return options[self.rng.integers(len(options))]

    def between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def shape(self, rank: int, items: float, least: int = 2) -> Shape:
        """A batch of planes or volumes: squarish, one huge, or with very short rows."""
        kind = self.pick(["batch", "batch", "few channels", "few channels", "one", "short rows"])
        channels = {"batch": self.pick([8, 16, 24, 64, 256]), "one": 1}.get(
            kind, self.pick(range(1, 6))
        )
        batch = 1 if kind == "one" else self.pick([1, 1, 2, 8, 32])
        weights = [self.between(0.5, 2) for _ in range(rank)]
        side = (items / batch / channels / prod(weights)) ** (1 / rank)
        lengths = [max(round(side * weight), least) for weight in weights]
        if kind == "short rows":
            lengths[-1] = max(self.pick(range(2, 8)), least)
            batch = max(round(items / channels / prod(lengths)), 1)
        return batch, channels, *lengths

    def array(self, shape: Shape, types: Sequence[str]) -> Any:
        return self.arranged(random_array(shape, self.pick(types)))

    def arranged(self, x: Any) -> Any:
        if self.layout == "sliced":
            return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(1, 2)])[..., 1:-2]
        if self.layout == "last" and x.ndim > 2:
            return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)
        return np.array(x, order="F" if self.layout == "F" else "C")

    def resizing(self, rank: int) -> tuple[Shape, Shape]:
        common = self.pick([0.25, 0.5, 2, self.between(0.3, 3), self.between(0.3, 3)])
        scales = [common] * rank
        if (kind := self.pick(["all", "all", "mixed", "one"])) == "mixed":
            scales = [self.between(0.3, 3) for _ in range(rank)]
        elif kind == "one":
            scales = self.rng.permutation([common] + [1] * (rank - 1)).tolist()
        shape = self.shape(rank, self.items / max(prod(scales), 1))
        return shape, tuple(max(round(n * s), 2) for n, s in zip(shape[2:], scales, strict=True))

    def window(self, rank: int) -> tuple[Shape, int, int]:
        kernel = self.pick([2, 2, 3, 3, 3, 4, 5, 7, 9, 16] if rank < 3 else [2, 2, 3, 3, 4, 5])
        stride = self.pick([kernel, kernel, 2, 1, self.pick(range(1, kernel + 1))])
        return (kernel,) * rank, stride, self.pick([0, (kernel - 1) // 2])

    def pooling(self, types: Sequence[str], ranks: Sequence[int] = (2, 2, 3)) -> tuple[Any, Any]:
        window = self.window(rank := self.pick(ranks))
        return self.array(self.shape(rank, self.items, window[0][0]), types), window

    def lengths(self) -> tuple[Any, int]:
        """The lengths of a batch, even or skewed, and the width of its rows."""
        width = self.pick([1, 1, 2, 3, 5, 16, 50, 128, 1000])
        rows = max(self.items / width, 4)
        mean = min(self.pick([2, 8, 8, 50, 2000, rows / 3]), rows / 2)
        count = max(round(rows / mean), 1)
        shares = self.pick([self.rng.random, lambda n: self.rng.pareto(1.1, n)])(count)
        return 1 + (shares / shares.sum() * (rows - count)).astype(np.int64), width


def _resize(draw: Draw) -> Call:
    mode = draw.pick(
        ["linear"] * 6 + ["nearest", "nearest", "cubic", "antialias", "area", "spline"]
    )
    shape, size = draw.resizing(
        2 if mode in ("cubic", "antialias") else draw.pick([1, 2, 2, 3, 3, 3])
    )
    if mode == "area":  # whole factors, for which the peers mean the same
        size = tuple(max(n // 2, 1) for n in shape[2:])
        shape = (*shape[:2], *(2 * n for n in size))
    x = draw.array(shape, FLOATS[:-1] if mode == "spline" else REALS)
    x = x[0, 0] if shape[:2] == (1, 1) or mode == "spline" else x
    options = {"linear": {}, "antialias": {"antialias": True}}.get(mode, {"mode": mode})
    return Call("resize", (x, size), options)


def _resize_backward(draw: Draw) -> Call:
    shape, size = draw.resizing(draw.pick([1, 2, 2, 3, 3, 3]))
    grad = draw.array((*shape[:2], *size), FLOATS)
    return Call("resize_backward", (grad, shape), {"axes": tuple(range(2, len(shape)))})


def _vote(draw: Draw) -> Call:
    classes, rank = draw.pick([2, 3, 5, 14, 32]), draw.pick([2, 3, 3])
    scales = [draw.between(0.7, 2.5) for _ in range(rank)]
    side = (draw.items / classes / max(prod(scales), 1)) ** (1 / rank)
    shape = (classes, *(max(round(side * draw.between(0.7, 1.4)), 2) for _ in scales))
    size = tuple(max(round(n * s), 2) for n, s in zip(shape[1:], scales, strict=True))
    if draw.pick([True, False]):
        labels = vote.labels(shape, size, draw.pick(["uint8", "int16", "int64"])).args[0]
        return Call("resize_labels", (draw.arranged(labels), size))
    scores = draw.pick([vote.argmax, vote.argmax_of_noise])(shape, size).args[0]
    return Call("resize_argmax", (draw.arranged(scores[None].astype(draw.pick(FLOATS)))[0], size))


WITH_INDICES = {"return_indices": True, "index_dtype": "int64"}


def _max_pool(draw: Draw) -> Call:
    x, window = draw.pooling(REALS, (1, 2, 2, 2, 3, 3))
    return Call("max_pool", (x, *window), draw.pick([{}, WITH_INDICES]))


def _through_indices(draw: Draw) -> Call:
    x, window = draw.pooling(FLOATS)
    values, indices = map(draw.arranged, pyx_ops.max_pool(x, *window, **WITH_INDICES))
    return draw.pick(
        [
            Call("max_pool_backward", (values, indices, x.shape, *window)),
            Call("max_unpool", (values, indices, *window), {"size": x.shape[2:]}),
            Call("max_unpool_backward", (x, indices, *window)),
        ]
    )


def _adaptive(draw: Draw) -> Call:
    x = draw.array(draw.shape(draw.pick([2, 2, 3]), draw.items), FLOATS)
    most = draw.pick([1, 1, 2, 7, 32])
    size = tuple(min(most, length) for length in x.shape[2:])
    if draw.pick([True, True, False]):
        return Call("adaptive_max_pool", (x, size), draw.pick([{}, WITH_INDICES]))
    pooled = pyx_ops.adaptive_max_pool(x, size, **WITH_INDICES)
    return Call("adaptive_max_pool_backward", (*pooled, x.shape, size))


def _sequence(draw: Draw) -> Call:
    (lengths, width), mode = draw.lengths(), draw.pick(["sum", "mean", "max"])
    name = draw.pick(["expand_as", "expand_as_backward", "pool", "pool_backward"])
    if name == "expand_as":
        return Call("sequence_expand_as", (draw.array((len(lengths), width), MOVABLE), lengths))
    x = draw.array((int(lengths.sum()), width), FLOATS)
    options = {} if name == "expand_as_backward" else {"mode": mode}
    if name == "pool_backward":
        x, indices = pyx_ops.sequence_pool(x, lengths, mode="max", return_indices=True)
        options |= {"indices": indices} if mode == "max" else {}
    return Call(f"sequence_{name}", (x, lengths), options)


def _crop(draw: Draw) -> Call:
    shape = draw.shape(draw.pick([1, 2, 2, 3]), draw.items)
    size = tuple(max(round(n * draw.rng.uniform(0.4, 1)), 1) for n in shape[2:])
    offset = tuple(int(draw.rng.integers(n - m + 1)) for n, m in zip(shape[2:], size, strict=True))
    if draw.pick([True, False]):
        return Call("crop", (draw.array(shape, MOVABLE), size, offset))
    return Call("crop_backward", (draw.array((*shape[:2], *size), FLOATS), shape, offset))


FAMILIES: list[Callable[[Draw], Call]] = [
    *[_resize] * 4,
    _resize_backward,
    _vote,
    *[_max_pool] * 2,
    *[_through_indices] * 2,
    _adaptive,
    *[_sequence] * 2,
    _crop,
]


def workload(seed: int, number: int, most_bytes: float) -> tuple[str, Call]:
    return drawn(Draw(seed, number, most_bytes))


def drawn(draw: Draw) -> tuple[str, Call]:
    call = draw.pick(FAMILIES)(draw)
    x, *rest = call.args
    if call.function.startswith("sequence"):
        rest = [f"{len(rest[0])} lengths up to {rest[0].max()}"]
    words = [call.function, x.shape, x.dtype, draw.layout, *rest]
    words += [
        "indices" if key == "return_indices" else call.kwargs[key]
        for key in call.kwargs
        if key in ("return_indices", "mode")
    ]
    words += ["antialiased"] * ("antialias" in call.kwargs)
    shown = (word for word in words if not isinstance(word, np.ndarray))
    return " ".join("x".join(map(str, w)) if isinstance(w, tuple) else str(w) for w in shown), call
