import numpy as np
import pytest

from pyx_ops import _cache
from pyx_ops._cpu import pool as cpu_pool
from pyx_ops.testing import check_grad
from tests import reference
from tests.arrays import (
    FLOATS,
    assert_adjoint,
    assert_same_bits,
    awkward,
    cases,
    guarded,
    pick,
    random_axes,
    random_shape,
    random_values,
)
from tests.poolings import any_method, values_to_pool


def random_case(rng, most_items):
    shape = random_shape(rng, rng.integers(1, 6), most_items)
    axes = random_axes(rng, len(shape), 3)
    whole = rng.random() < 0.3
    size = [1 if whole else pick(rng, [1, 2, 3, 7, rng.integers(1, shape[a] + 3)]) for a in axes]
    windows = [reference.adaptive_windows(shape[axes[n]], size[n]) for n in np.argsort(axes)]
    return shape, size, axes, windows


@pytest.mark.parametrize(("count", "most_items"), [(300, 1500), (20, 60_000)])
def test_matches_the_reference_in_any_layout_and_type(ops, monkeypatch, count, most_items):
    for rng in cases(count):
        shape, size, axes, windows = random_case(rng, most_items)
        any_method(rng, monkeypatch)
        monkeypatch.setattr(cpu_pool, "MAX_TASK_BYTES", pick(rng, [64, 1 << 21]))
        x = values_to_pool(rng, shape)
        values, indices = reference.max_pool(x, axes, windows)
        dtype = pick(rng, ["i4", "i8"])
        got = ops.adaptive_max_pool(
            awkward(rng, x), size, axes=axes, return_indices=True, index_dtype=dtype
        )
        assert_same_bits(got[0], values)
        assert_same_bits(got[1], indices.astype(dtype))
        assert_same_bits(ops.adaptive_max_pool(awkward(rng, x), size, axes=axes), values)
    _cache.clear()


def test_uneven_windows_with_channels_last(ops, monkeypatch):
    for rng in cases(60):
        lengths = rng.integers(2, 12, rng.integers(1, 4)).tolist()
        size, axes = [pick(rng, [3, 5, 7]) for _ in lengths], range(1, len(lengths) + 1)
        any_method(rng, monkeypatch)
        x = values_to_pool(rng, (2, *lengths, pick(rng, [4, 8, 9, 35])))
        windows = list(map(reference.adaptive_windows, lengths, size))
        values, indices = reference.max_pool(x, list(axes), windows)
        placed = guarded(rng, x.shape, x.dtype.newbyteorder(pick(rng, "==>")))
        placed[...] = x
        got = ops.adaptive_max_pool(placed, size, axes=list(axes), return_indices=True)
        assert_same_bits(got[0], values)
        np.testing.assert_array_equal(got[1], indices)
    _cache.clear()


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_first_maximum_of_one_huge_window_wins(ops, order):
    x = np.zeros((130, 120, 110), "f4", order)
    x[[5, 6, 129], [119, 0, 0], [109, 0, 0]] = 1
    values, indices = ops.adaptive_max_pool(x, (1, 1, 1), return_indices=True)
    assert (values.item(), indices.item()) == (1, x.argmax())
    x[100, 3, 100] = x[101, 0, 0] = np.nan
    assert ops.adaptive_max_pool(x, (1, 1, 1), return_indices=True)[1].item() == x.argmax()


@pytest.mark.parametrize(("count", "most_items"), [(150, 1500), (12, 400_000)])
def test_backward_adds_in_row_major_order_in_any_layout(ops, count, most_items):
    for rng in cases(count):
        shape, size, axes, _ = random_case(rng, most_items)
        x = random_values(rng, shape)
        y, indices = ops.adaptive_max_pool(x, size, axes=axes, return_indices=True)
        g = random_values(rng, y.shape)
        assert_adjoint(x, y, g, ops.adaptive_max_pool_backward(g, indices, shape, size, axes=axes))
        if rng.random() < 0.3:  # any index in range is allowed
            indices = rng.integers(0, indices.max() + 1, y.shape)
        g = g.astype(pick(rng, FLOATS))
        given = awkward(rng, g), awkward(rng, indices)
        dx = ops.adaptive_max_pool_backward(*given, shape, size, axes=axes)
        assert_same_bits(dx, reference.scatter(g, indices, shape, axes, add=True))


def test_the_gradient(ops):
    x = random_values(np.random.default_rng(0), (2, 7, 5))
    indices = ops.adaptive_max_pool(x, (3, 2), return_indices=True)[1]
    check_grad(
        lambda x: ops.adaptive_max_pool(x, (3, 2)),
        lambda g: ops.adaptive_max_pool_backward(g, indices, x.shape, (3, 2)),
        x,
    )


@pytest.mark.parametrize(
    ("error", "message", "shape", "size"),
    [
        (ValueError, "size on axis 0 must be at least 1", 4, 0),
        (ValueError, "pass axes=", (4, 4), 1),
        (ValueError, "one to three", (2, 2, 2, 2), (1, 1, 1, 1)),
        (ValueError, "overflows", 4, 2**62),
        (MemoryError, "allocate", 4, 2**55),
        (TypeError, "size must be", 4, None),
        (TypeError, "size on axis 0", 4, 2.5),
    ],
)
def test_bad_options(ops, error, message, shape, size):
    with pytest.raises(error, match=message):
        ops.adaptive_max_pool(np.ones(shape), size)


def test_backward_checks_its_arrays(ops):
    with pytest.raises(ValueError, match="grad has shape"):
        ops.adaptive_max_pool_backward(np.ones(3), np.zeros(3, int), (5,), 2)
    for index in -1, 5, 2**32 + 1:  # among planes so small that several are done at once
        with pytest.raises(IndexError, match=r"indices\[1, 0\]"):
            ops.adaptive_max_pool_backward(np.ones((3, 1)), [[0], [index], [0]], (3, 5), [1])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_the_first_zero_of_one_huge_window_gives_its_sign(ops, order, zero):
    x = np.full((600, 700), -1, "f4", order)
    x[5, 690], x[590, 3] = zero, -zero
    assert_same_bits(ops.adaptive_max_pool(x, (1, 1)), np.float32([[zero]]))
