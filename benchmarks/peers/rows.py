"""The workloads that are compared, and the speed-up over the fastest peer that each must reach."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from benchmarks.suite import crop, pool, resize, sequence, unpool, vote
from benchmarks.suite.workload import Call

Shape = tuple[int, ...]


class Row(NamedTuple):
    group: str
    name: str
    build: Callable[[], Call]
    target: float


def _dims(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _notes(dtype: str, layout: str) -> str:
    notes = {"float32": "", "C": "", "F": " Fortran", "last": " channels-last"}
    return notes.get(dtype, f" {dtype}") + notes[layout]


def described(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> str:
    return f"{_dims(shape)} to {_dims(size)}{_notes(dtype, layout)}"


RESIZES = [  # shape, size, type, layout, and the targets forward and backward
    ((2, 16, 32, 64, 64), (64, 128, 128), "float32", "C", 5, 10),
    ((160, 256, 256), (213, 341, 341), "float32", "C", 4, 10),
    ((160, 256, 256), (213, 341, 341), "uint8", "C", 5, None),
    ((160, 256, 256), (213, 341, 341), "int16", "C", 5, None),
    ((256, 512, 512), (128, 192, 192), "float32", "C", 2, 10),
    ((1, 8, 24, 24, 24), (48, 48, 48), "float32", "C", 8, 10),
    ((2, 16, 32, 64, 64), (64, 128, 128), "float32", "last", 4, 4),
    ((1, 3, 64, 96, 96), (96, 144, 144), "float32", "last", 8, 10),
]
POOLINGS = [  # shape, window, layout, and the target with indices
    ((32, 64, 112, 112), ((3, 3), 2, 1), "C", 8),
    ((8, 64, 224, 224), ((2, 2), 2, 0), "C", 8),
    ((2, 32, 64, 64, 64), ((2, 2, 2), 2, 0), "C", 8),
    ((32, 64, 112, 112), ((3, 3), 2, 1), "last", 2),
]
EXPANSIONS = [(50_000, 128, 2), (200_000, 16, 2), (2_000_000, 1, 4)]
ADAPTIVE_POOLINGS = [
    ((32, 64, 100, 100), (7, 7), "C"),
    ((2, 32, 64, 64, 64), (5, 5, 5), "C"),
    ((32, 256, 28, 28), (10, 10), "last"),
    ((128, 2048, 7, 7), (1, 1), "C"),
    ((128, 2048, 7, 7), (1, 1), "last"),
    ((1, 1, 256, 256, 256), (1, 1, 1), "C"),
]
BATCHES = [  # sequences, the longest, and the width of a row
    (2_000_000, 16, 1),
    (200_000, 16, 16),
    (25_000, 16, 128),
    (10, 4_000_000, 1),
    (10, 40_000, 128),
]


def _adaptive_and_sequence_pooling() -> Iterator[Row]:
    for group, build in (
        ("adaptive pool", pool.adaptive),
        ("adaptive, values", pool.adaptive_values),
        ("adaptive backward", pool.adaptive_backward),
    ):
        for shape, size, layout in ADAPTIVE_POOLINGS:
            name = described(shape, size, layout=layout)
            yield Row(group, name, partial(build, shape, size, layout=layout), 2)
    for group, ragged, modes in (
        ("sequence pool", sequence.pool, ("sum", "mean", "max")),
        ("sequence backward", sequence.pool_backward, ("mean", "max")),  # a sum's is expand
    ):
        for mode, (count, longest, width) in product(modes, BATCHES):
            name = f"{mode}, {count:,} of up to {longest:,} rows of {width}"
            yield Row(group, name, partial(ragged, count, longest, width, mode), 2)


def _volumes_and_images() -> Iterator[Row]:
    scores, volume, image = (
        ((32, 80, 112, 112), (150, 210, 210)),
        (160, 256, 256),
        (1, 3, 1080, 1920),
    )
    for name, call, target in (
        ("argmax of 32 smooth classes", partial(vote.argmax, *scores), 15),
        ("argmax of 32 classes of noise", partial(vote.argmax_of_noise, *scores), 6),
        ("32 labels", partial(vote.labels, *scores), 30),
        ("nearest to 213x341x341", partial(resize.filtered, volume, (213, 341, 341), "nearest"), 2),
        ("spline to 213x341x341", partial(resize.filtered, volume, (213, 341, 341), "spline"), 6),
        ("area to 80x128x128", partial(resize.filtered, volume, (80, 128, 128), "area"), 2),
        ("RGB to 1440x2560", partial(resize.forward, image, (1440, 2560), "float32", "last"), 1.5),
        (
            "RGB to 1440x2560 uint8",
            partial(resize.forward, image, (1440, 2560), "uint8", "last"),
            1,
        ),
        ("antialiased to 405x720", partial(resize.filtered, image, (405, 720), "linear", True), 3),
    ):
        yield Row("volumes, images", name, call, target)


def rows() -> Iterator[Row]:
    for group, build, column in (
        ("resize", resize.forward, 0),
        ("resize backward", resize.backward, 1),
    ):
        for shape, size, dtype, layout, *targets in RESIZES:
            if target := targets[column]:
                name = described(shape, size, dtype, layout)
                yield Row(group, name, partial(build, shape, size, dtype, layout), target)
    for group, pooling, fixed in (
        ("pool with indices", pool.forward, None),
        ("pool, values only", pool.values, 2),
        ("pool backward", pool.backward, 2),
        ("unpool", unpool.forward, 2),
        ("unpool backward", unpool.backward, 1),
    ):
        for shape, window, layout, target in POOLINGS:
            name = f"{_dims(shape)} k{window[0][0]} s{window[1]} p{window[2]}"
            call = partial(pooling, shape, window, layout=layout)
            yield Row(group, name + _notes("float32", layout), call, fixed or target)
    for group, ragged, fixed in (
        ("expand", sequence.forward, 0),
        ("expand backward", sequence.backward, 2),
    ):
        for count, width, target in EXPANSIONS:
            name = f"{count:,} rows of {width}"
            yield Row(group, name, partial(ragged, count, width), fixed or target)
    for group, build in ("crop", crop.forward), ("crop backward", crop.backward):
        yield Row(
            group, "8x64x280x280 to 200x200", partial(build, (8, 64, 280, 280), (200, 200)), 2
        )
    yield from _adaptive_and_sequence_pooling()
    yield from _volumes_and_images()
    small = (1, 4, 8, 8), ((2, 2), 2, 0)
    for name, call, tiny_target in (
        ("resize 2x3x9x6x8 to 12x12x12", partial(resize.forward, (2, 3, 9, 6, 8), (12,) * 3), 1.5),
        ("pool 1x4x8x8 k2", partial(pool.forward, *small), 1),
        ("unpool to 1x4x8x8 k2", partial(unpool.forward, *small), 1),
        ("expand 10 rows of 4", partial(sequence.forward, 10, 4), 1),
    ):
        yield Row("tiny", name, call, tiny_target)
