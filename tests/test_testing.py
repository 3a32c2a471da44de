"""The checks can fail."""

import numpy as np
import pytest

import pyx_ops
from pyx_ops.testing import check_grad, check_output
from tests.arrays import random_values


def resizing(x):
    size = [2 * n + 1 for n in x.shape]
    return lambda x: pyx_ops.resize(x, size), lambda g: pyx_ops.resize_backward(g, x.shape)


def pooling(x):
    _, indices = pyx_ops.max_pool(x, (3, 3), 2, return_indices=True)
    return (
        lambda x: pyx_ops.max_pool(x, (3, 3), 2),
        lambda g: pyx_ops.max_pool_backward(g, indices, x.shape, (3, 3), 2),
    )


def cropping(x):
    """Nearly all of a large array has no gradient, so a sample alone would miss a fault."""
    return (
        lambda x: pyx_ops.crop(x, (2, 2), 1),
        lambda g: pyx_ops.crop_backward(g, x.shape, (1, 1)),
    )


def one_wrong(dx):
    dx.flat[dx.size // 3] += np.abs(dx).max()
    return dx


FAULTS = [np.zeros_like, lambda dx: 1.01 * dx, lambda dx: np.roll(dx, 1), one_wrong]
SCALES = [(1, 1), (1e-12, 1e-12), (1e12, 1e9)]


@pytest.mark.parametrize("operator", [resizing, pooling, cropping])
@pytest.mark.parametrize(
    ("shape", "x_scale", "y_scale"),
    [
        *((shape, *scales) for shape in [(4, 5), (40, 50)] for scales in SCALES),
        ((250, 300), 1, 1),
    ],
)
def test_check_grad_accepts_only_the_true_gradient(operator, shape, x_scale, y_scale):
    x = x_scale * random_values(np.random.default_rng(0), shape)
    forward, backward = operator(x)
    check_grad(lambda x: y_scale * forward(x), lambda g: y_scale * backward(g), x)
    for fault in FAULTS:
        with pytest.raises(AssertionError, match=r"off by a relative .* at \(\d+, \d+\)"):
            check_grad(
                lambda x: y_scale * forward(x), lambda g, f=fault: f(y_scale * backward(g)), x
            )


RANDOM = np.random.default_rng(0).random(50)
WIDE = np.logspace(-4, 4, 20)


@pytest.mark.parametrize(
    ("x", "forward", "backward"),
    [
        (1e-11 * RANDOM, np.exp, lambda g: g),
        (RANDOM + 100, lambda x: (2 * x).astype("f4"), lambda g: 2 * g),
        (WIDE, np.sqrt, lambda g: g / 2 / np.sqrt(WIDE)),
        (RANDOM, lambda x: np.append(x, -np.inf), lambda g: g[:-1]),
    ],
)
def test_check_grad_finds_a_step_that_works(x, forward, backward):
    check_grad(forward, backward, x)
    for fault in FAULTS:
        with pytest.raises(AssertionError, match="off by"):
            check_grad(forward, lambda g, f=fault: f(backward(g)), x)


def test_check_grad_on_what_it_cannot_measure():
    check_grad(lambda x: x**3, np.zeros_like, np.zeros(3))
    with pytest.raises(ValueError, match="rounding hides"):
        check_grad(np.negative, np.zeros_like, RANDOM, delta=1e-20)
    with pytest.raises(TypeError, match="must be real"):
        check_grad(lambda x: 1j * x, np.zeros_like, RANDOM)


def test_check_grad_rejects_a_wrong_shape_and_nan():
    with pytest.raises(AssertionError, match="shape"):
        check_grad(np.negative, lambda g: -g[None], np.ones(3))
    with pytest.raises(AssertionError, match=r"nan at \(0,\)"):
        check_grad(np.negative, lambda g: g * np.nan, np.ones(3))
    with pytest.raises(AssertionError, match="differences nan"):
        check_grad(lambda x: x * np.nan, np.negative, np.ones(3))


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        ([[1.0, 5.0], [1.1, 1.0]], np.ones((2, 2)), r"2 of 4 .* worst is \(0, 1\): got 5.0"),
        (np.ones((1, 3)), np.ones(3), "shape"),
        (np.ones(3, "f4"), np.ones(3), "type"),
        ([np.nan], [1.0], "got nan"),
        ([1.0], [np.inf], "expected inf"),
        ([2**60 + 1], [2**60], "differ"),
        (np.uint8([0]), np.uint8([255]), "differ"),
        (np.int8([-128]), np.int8([127]), "differ"),
        (pyx_ops.LoDTensor([1, 2], [[2]]), pyx_ops.LoDTensor([1, 2], [[1, 1]]), "LoD"),
        ([1, 2], pyx_ops.LoDTensor([1, 2], [[2]]), "LoD"),
        (([1], [2]), ([1], [3]), "differ"),
    ],
)
def test_check_output_rejects(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        check_output(actual, expected)
    check_output(expected, expected)
