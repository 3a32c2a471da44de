"""Arrays large enough for many tasks give the same bits on every level and thread count."""

from functools import partial
from itertools import product

import numpy as np
import pytest

import pyx_ops
from tests.arrays import assert_same_bits, awkward, cases, pick, random_values, with_specials
from tests.levels import LEVELS, running_on


def results(ops, x, lengths):
    spatial = (1, 2, 3)
    pooling = {"kernel_size": 3, "stride": 2, "padding": 1, "axes": spatial}
    values, indices = ops.max_pool(x, **pooling, return_indices=True)
    yield from (values, indices)
    yield from ops.adaptive_max_pool(x, (3, 1, 7), return_indices=True)
    yield ops.resize(x, (67, 31, 90), axes=spatial)
    yield ops.resize(x, (67, 31, 90), axes=spatial, mode=("spline", "area", "nearest"))
    yield ops.resize(x, (67, 31, 90), axes=spatial, mode="nearest")
    yield ops.resize_argmax(x, (3, 70, 90), class_axis=1)
    yield ops.resize_labels(indices % 3, (67, 31, 90))
    yield ops.max_unpool(values, indices, **pooling, size=x.shape)
    yield ops.crop(x, (40, 70, 50), (1, -3, 2), axes=spatial, fill=1)
    yield ops.sequence_expand_as(x.ravel()[: len(lengths)], lengths)
    if x.dtype.kind == "f":
        for mode in "mean", "max":
            yield ops.sequence_pool(x.ravel()[: lengths.sum()], lengths, mode=mode)
        yield ops.resize_backward(x, (2, 20, 77, 25))
        yield ops.max_pool_backward(values, indices, x.shape, **pooling)
        yield ops.max_unpool_backward(x, indices, **pooling)
        yield ops.sequence_expand_as_backward(x.ravel()[: lengths.sum()], lengths)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i4"])
def test_same_bits(dtype):
    for rng in cases(2):
        x = random_values(rng, (2, 70, 60, 61), dtype)
        x = awkward(rng, x, pick(rng, ["C", "F", "permuted"]))
        lengths = rng.permutation([*rng.integers(0, 17, 20_000), 100_000, 70_001])
        seen = set()
        for level in LEVELS:
            for threads in 1, 2, 5:
                with running_on(level, threads):
                    seen.add(tuple(y.tobytes() for y in results(pyx_ops, x, lengths)))
        assert len(seen) == 1


def test_layout_changes_no_bit(ops):
    rng = np.random.default_rng(0)
    x, lengths = random_values(rng, (2, 26, 21, 33), "f4"), rng.integers(0, 600, 40)
    expected = list(results(ops, x, lengths))
    for layout in "F", "permuted", "reversed":
        for y, same in zip(results(ops, awkward(rng, x, layout), lengths), expected, strict=True):
            assert_same_bits(y, same)


def test_every_float16_converts_as_numpy_does(ops):
    halves = np.arange(2**16, dtype="u2").view("f2")
    np.testing.assert_array_equal(ops.resize(halves, 2**16, dtype="f4"), halves.astype("f4"))
    finite = np.sort(halves[np.isfinite(halves)]).astype("f8")
    ties = np.append((finite[1:] + finite[:-1]) / 2, 65520)
    for dtype in "f4", "f8":
        x = ties.astype(dtype)
        x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(ops.resize(x, len(x), dtype="f2"), x.astype("f2"))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i2", "u2"])
def test_rows_of_pixels_give_the_bits_of_planes(ops, dtype):
    for rng in cases(12):
        shape = 2, *rng.integers(1, [12, 70]), pick(rng, [8, 16, 27, 64, 128, 129])
        scales = [pick(rng, [0.25, 1 / 3, 0.5, 0.8, 1, 1.5]) for _ in range(2)]
        size = [max(round(n * scale), 1) for n, scale in zip(shape[1:3], scales, strict=True)]
        x = with_specials(rng, random_values(rng, shape, dtype), 0.01)
        options = {"axes": (1, 2), "align": pick(rng, ["half_pixel", "corners"])}
        options["mode"] = pick(rng, ["linear", "linear", "cubic"])
        calls = [partial(ops.resize, size=size, **options)]
        if x.dtype.kind == "f":
            calls.append(partial(ops.resize_backward, input_shape=(2, *size, shape[3]), **options))
        planes = np.moveaxis(np.moveaxis(x, 3, 1).copy(), 1, 3)
        mirrored = x.transpose(0, 2, 1, 3).copy().transpose(0, 2, 1, 3)
        for call, pixels in product(calls, (awkward(rng, x, "C"), mirrored)):
            assert_same_bits(call(pixels), call(planes))


def test_int64_converts_with_one_rounding(ops):
    rng = np.random.default_rng(0)
    edges = [sign * 2**n + d for n in range(63) for sign in (-1, 1) for d in (-1, 0, 1)]
    whole = random_values(rng, 4000, "i8") >> rng.integers(0, 64, 4000)
    whole = np.concatenate([edges, [-(2**63), 2**63 - 1], whole])
    assert_same_bits(ops.resize(whole, len(whole), dtype="f8"), whole.astype("f8"))
    x = np.concatenate([[1e300, -1e300, 1.5 * 2**63, 1e-20], whole, whole + 0.5, whole / 1024])
    x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])
    expected = [min(max(round(value), -(2**63)), 2**63 - 1) for value in x.tolist()]
    assert ops.resize(x, len(x), dtype="i8").tolist() == expected
    specials = np.tile([np.nan, np.inf, -np.inf], 4)
    assert ops.resize(specials, 12, dtype="i8").tolist() == [0, 2**63 - 1, -(2**63)] * 4
