"""A repeated small call skips the layers between, and must not be told from the first."""

from unittest import mock

import numpy as np
import pytest

import pyx_ops
from pyx_ops import _cache, _cpu
from tests.arrays import LAYOUTS, assert_same_bits, awkward, random_values
from tests.test_rules import SHAPE, calls

REPEATS = 4
CALLS = calls(pyx_ops, SHAPE) | {
    "pair": lambda x: pyx_ops.max_pool(x, (2, 3), return_indices=True),
    "sequence pair": lambda x: pyx_ops.sequence_pool(
        x, np.array([2, 0, 1]), mode="max", fill=3, return_indices=True
    ),
    "expand": lambda x: pyx_ops.sequence_expand_as(x, np.array([2, 0, 3])),
    "route": lambda x: pyx_ops.sequence_pool_backward(
        x, np.array([1, 1, 2]), mode="max", indices=np.indices(SHAPE)[0]
    ),
    "argmax": lambda x: pyx_ops.resize_argmax(x, (5, 9)),
    "unpool": lambda x: pyx_ops.max_unpool(
        x, indices=np.zeros_like(x, int), kernel_size=(2, 2), size=(8, 12)
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_repeated_call_gives_what_the_first_would(name):
    for seed, layout in enumerate(LAYOUTS):
        given = [
            awkward(np.random.default_rng(seed), random_values(rng, SHAPE, "f4"), layout)
            for rng in np.random.default_rng(seed).spawn(REPEATS)
        ]
        for x, repeated in zip(given, list(map(CALLS[name], given)), strict=True):
            _cache.clear()
            first = CALLS[name](x)
            pairs = zip(repeated, first, strict=True) if "pair" in name else [(repeated, first)]
            for actual, expected in pairs:
                assert_same_bits(actual, expected)
                assert actual.strides == expected.strides and actual.flags.owndata


def test_the_layers_are_skipped():
    x = np.arange(9)
    _cache.clear()
    with mock.patch.object(_cpu, "run_crop", wraps=_cpu.run_crop) as run_crop:
        assert [pyx_ops.crop(x, 2, 3).tolist() for _ in range(9)] == [[3, 4]] * 9
    assert run_crop.call_count == 2


@pytest.mark.parametrize("order", "CF")
def test_lengths_may_change(order):
    x = np.array([[1.0, 2.0], [3.0, 4.0]], order=order)
    for lengths in np.array([[1, 2]] * REPEATS + [[3, 4], [0, 0], [1, 0], [2, 1]]):
        assert_same_bits(pyx_ops.sequence_expand_as(x, lengths), np.repeat(x, lengths, axis=0))
    with pytest.raises(ValueError, match="negative"):
        pyx_ops.sequence_expand_as(x, np.array([-1, 4]))
    for _ in range(REPEATS):
        pyx_ops.sequence_pool(x, np.array([1, 1]))
    with pytest.raises(ValueError, match="needs 3 rows"):
        pyx_ops.sequence_pool(x, np.array([1, 2]))


def test_indices_may_change():
    x = np.ones(2)
    for _ in range(REPEATS):
        pyx_ops.max_unpool(x, np.array([0, 2]), 2, size=4)
    assert pyx_ops.max_unpool(x, np.array([3, 2]), 2, size=4).tolist() == [0, 0, 1, 1]
    with pytest.raises(IndexError):
        pyx_ops.max_unpool(x, np.array([0, 4]), 2, size=4)


def test_out_is_always_filled():
    x = np.array([1, 5, 2, 0])
    for _ in range(REPEATS):
        out = np.zeros(2, int), np.zeros(2, "i4")
        assert pyx_ops.max_pool(x, 2, return_indices=True, out=out) is out
        assert np.array(out).tolist() == [[5, 2], [1, 2]]


def test_options_that_python_holds_equal_are_kept_apart():
    x = np.ones(4)
    for _ in range(REPEATS):
        pyx_ops.crop(x, 1), pyx_ops.crop(x, 5, fill=0.0)
    for size in 1.0, True, np.float64(1):
        with pytest.raises(TypeError):
            pyx_ops.crop(x, size)
    assert np.signbit(pyx_ops.crop(x, 5, fill=-0.0)[-1])


def test_only_the_shape_of_like_counts():
    _cache.clear()
    for number in range(50):
        size = 2 + number % 2
        assert pyx_ops.crop(np.ones(9), like=np.full(size, number)).shape == (size,)
    assert _cache.usage()[0] < 20
