import math

import numpy as np
import pytest

from pyx_ops import LoDTensor
from pyx_ops.testing import check_grad, check_output
from tests import reference
from tests.arrays import (
    FLOATS,
    assert_adjoint,
    assert_same_bits,
    awkward,
    cases,
    movable,
    pick,
    random_values,
    with_specials,
)
from tests.batches import random_batch


def test_matches_numpy_repeat_in_any_layout_and_type(ops):
    for rng in cases(250):
        row, lengths = random_batch(rng)
        x = with_specials(rng, random_values(rng, (len(lengths), *row), pick(rng, movable(ops))))
        y = ops.sequence_expand_as(awkward(rng, x), awkward(rng, lengths))
        assert_same_bits(y, np.repeat(x, lengths.astype(int), axis=0))


def test_backward_sums_each_sequence_in_any_layout(ops):
    for rng in cases(150):
        row, lengths = random_batch(rng)
        g = random_values(rng, (int(lengths.sum()), *row), pick(rng, FLOATS))
        dx = ops.sequence_expand_as_backward(g, lengths)
        expected = reference.sequence_sums(g, lengths.astype(int)).astype(g.dtype)
        check_output(dx, expected, atol=1e-11, rtol=np.finfo(g.dtype).eps)
        assert_same_bits(ops.sequence_expand_as_backward(awkward(rng, g), lengths), dx)
        if g.dtype == np.float64:
            x = random_values(rng, dx.shape)
            assert_adjoint(x, ops.sequence_expand_as(x, lengths), g, dx)


@pytest.mark.parametrize(
    ("x_shape", "x_lod", "y_shape", "y_lod"),
    [
        ((3, 1), None, (8, 1), [[1, 3, 4]]),
        ((5, 1), [[2, 3]], (10, 1), [[2, 2, 0, 3, 3]]),
        ((1, 2, 2), [[1]], (2, 2, 2), [[2]]),
    ],
)
def test_paddles_own_cases(ops, x_shape, x_lod, y_shape, y_lod):
    rows = random_values(np.random.default_rng(0), x_shape, "f4")
    x, y = LoDTensor(rows, x_lod) if x_lod else rows, LoDTensor(np.zeros(y_shape), y_lod)
    check_output(ops.sequence_expand_as(x, y), LoDTensor(np.repeat(rows, y_lod[0], 0), y_lod))
    check_grad(
        lambda x: ops.sequence_expand_as(x, y), lambda g: ops.sequence_expand_as_backward(g, y), x
    )


@pytest.mark.parametrize(
    ("lengths", "expected"), [([2, 0, 1], [3, 0, 4]), ([3, 0], [7, 0]), ([0, 0, 3], [0, 0, 7])]
)
def test_an_empty_sequence_gets_zero(ops, lengths, expected):
    assert ops.sequence_expand_as_backward([1.0, 2, 4], lengths).tolist() == expected


def test_no_rows_at_all(ops):
    assert ops.sequence_expand_as(np.ones((0, 3)), []).shape == (0, 3)
    assert ops.sequence_expand_as(np.ones((2, 3)), [0, 0]).shape == (0, 3)
    assert_same_bits(ops.sequence_expand_as_backward(np.ones((0, 3)), [0, 0]), np.zeros((2, 3)))


@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-7), ("f8", 1e-14)])
def test_the_error_of_a_sum_does_not_grow_with_its_length(ops, dtype, rtol):
    g = np.full(1_000_000, 0.1, dtype)
    dx = ops.sequence_expand_as_backward(g, [len(g)])
    check_output(dx, np.array([math.fsum(g)], dtype), atol=0, rtol=rtol)


def test_infinity_survives_a_long_sum(ops):
    g = np.ones(3000)
    g[700] = np.inf
    assert ops.sequence_expand_as_backward(g, [2000, 1000]).tolist() == [np.inf, 1000]


@pytest.mark.parametrize(
    ("error", "message", "lengths"),
    [
        (MemoryError, "allocate", [2**62] * 4),
        (MemoryError, "allocate", np.uint64([2**63, 2**63, 1, 1])),
        (MemoryError, "allocate", [2**50] * 4),
        (ValueError, "negative length -1 at 1", [3, -1, 0, 0]),
        (ValueError, "needs 3 rows", [1, 1, 1]),
        (ValueError, "flat list", [[1, 1, 1, 1]]),
        (TypeError, "y must be integers", [1.0, 1, 1, 1]),
        (ValueError, "one level", LoDTensor(np.ones(4), [[4], [1, 1, 1, 1]])),
    ],
)
def test_bad_lengths(ops, error, message, lengths):
    with pytest.raises(error, match=message):
        ops.sequence_expand_as(np.ones(4), lengths)


def test_a_grad_of_the_wrong_length_raises(ops):
    with pytest.raises(ValueError, match="needs 3 rows"):
        ops.sequence_expand_as_backward(np.ones(4), [1, 2])


def test_out_may_be_the_lengths(ops):
    lengths = np.tile([0, 2], 40_000)
    expected = np.repeat(np.arange(80_000), lengths)
    assert_same_bits(ops.sequence_expand_as(np.arange(80_000), lengths, out=lengths), expected)
