"""Every operator on more than 2^31 elements. Set PYX_OPS_TEST_HUGE; it takes 14 GB."""

import os

import numpy as np
import pytest

import pyx_ops

pytestmark = pytest.mark.skipif(not os.environ.get("PYX_OPS_TEST_HUGE"), reason="opt-in")
SHAPE = (2050, 1024, 1024)
CELLS = 2050 * 1024 * 1024


@pytest.fixture
def x():
    """Ones, but for the last block of 2x2x2."""
    x = np.ones(SHAPE, "f2")
    x[-2:, -2:, -2:] = 3
    return x


def corner(array):
    return array[(-1,) * array.ndim].item()


@pytest.mark.parametrize("mode", ["linear", "nearest", "area"])
def test_resize(x, mode):
    half = pyx_ops.resize(x, scale=(0.5,) * 3, mode=mode)
    assert (corner(half), half[-1, -1, -2], half[0, 0, 0]) == (3, 1, 1)
    assert corner(pyx_ops.resize(half, SHAPE, mode=mode)) == 3
    assert corner(pyx_ops.resize_backward(half, SHAPE, mode=mode)) == (
        3 if mode == "nearest" else 3 / 8
    )
    assert corner(pyx_ops.resize_backward(x, half.shape, mode=mode)) > 8


def test_votes(x):
    assert corner(pyx_ops.resize_labels(x.view("i2"), (1025, 512, 512))) == corner(x.view("i2"))
    assert corner(pyx_ops.resize_argmax(x.reshape(2, 1025, 1024, 1024), (1025, 512, 512))) == 1
    labels = pyx_ops.resize_labels(np.uint8([[[0]], [[9]]]), SHAPE)
    assert (labels[0, 0, 0], corner(labels)) == (0, 9)


def test_pooling_and_unpooling(x):
    first = np.ravel_multi_index((2048, 1022, 1022), SHAPE)
    values, indices = pyx_ops.max_pool(x, (2, 2, 2), return_indices=True)
    assert (corner(values), corner(indices), indices.dtype) == (3, first, "i8")
    assert pyx_ops.max_unpool(values, indices, (2, 2, 2)).ravel()[first : first + 2].tolist() == [
        3,
        0,
    ]
    assert pyx_ops.max_pool_backward(values, indices, SHAPE, (2, 2, 2)).ravel()[first] == 3
    assert corner(pyx_ops.max_unpool_backward(x, indices, (2, 2, 2))) == 3
    values, indices = pyx_ops.adaptive_max_pool(x, (3, 1, 1), return_indices=True)
    assert (values.ravel().tolist(), corner(indices)) == ([1, 1, 3], first)
    assert pyx_ops.adaptive_max_pool_backward(values, indices, SHAPE, (3, 1, 1)).ravel()[first] == 3
    assert corner(pyx_ops.adaptive_max_pool(x, (1, 1))) == 3


def test_sequences(x):
    rows, lengths = x.ravel(), [CELLS - 2, 2]
    assert pyx_ops.sequence_pool(rows, lengths, mode="mean").tolist() == [1, 3]
    assert corner(pyx_ops.sequence_expand_as_backward(x, [1] * 2048 + [2])) == 6
    values, indices = pyx_ops.sequence_pool(rows, lengths, mode="max", return_indices=True)
    assert indices.tolist() == [np.ravel_multi_index((2048, 1022, 1022), SHAPE), CELLS - 2]
    routed = pyx_ops.sequence_pool_backward(values, lengths, mode="max", indices=indices, out=rows)
    assert routed[-3:].tolist() == [0, 3, 0]
    assert pyx_ops.sequence_expand_as(np.uint8([4, 5]), lengths)[-3:].tolist() == [4, 5, 5]


def test_crop(x):
    assert pyx_ops.crop(x, SHAPE, 1, fill=7)[-2, -2, -3:].tolist() == [3, 3, 7]
    assert corner(pyx_ops.crop_backward(x[-2:], SHAPE, (2048, 0, 0))) == 3
