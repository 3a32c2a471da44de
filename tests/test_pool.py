import numpy as np
import pytest

from pyx_ops.testing import check_grad, check_output
from tests import reference
from tests.arrays import (
    FLOATS,
    assert_adjoint,
    assert_same_bits,
    awkward,
    cases,
    pick,
    random_values,
)
from tests.poolings import any_method, random_pooling, valid_pooling, values_to_pool

nan, inf = np.nan, np.inf


@pytest.mark.parametrize(("count", "most_items"), [(500, 2000), (8, 100_000)])
def test_matches_the_reference_in_any_layout_and_type(ops, monkeypatch, count, most_items):
    for rng in cases(count):
        pooling = random_pooling(rng, most_items)
        any_method(rng, monkeypatch)
        x = values_to_pool(rng, pooling.shape)
        if not pooling.valid:
            with pytest.raises(ValueError, match=r"no window fits|only padding"):
                ops.max_pool(x, **pooling.options)
            continue
        values, indices = reference.max_pool(x, pooling.options["axes"], pooling.windows)
        dtype = pick(rng, ["i4", "i8"])
        got = ops.max_pool(
            awkward(rng, x), **pooling.options, return_indices=True, index_dtype=dtype
        )
        assert_same_bits(got[0], values)
        assert_same_bits(got[1], indices.astype(dtype))
        assert_same_bits(ops.max_pool(awkward(rng, x), **pooling.options), values)


@pytest.mark.parametrize(("count", "most_items"), [(250, 2000), (10, 300_000)])
def test_backward_adds_in_row_major_order_in_any_layout(ops, count, most_items):
    for rng in cases(count):
        shape, options, _ = valid_pooling(rng, most_items)
        x = random_values(rng, shape)
        y, indices = ops.max_pool(x, **options, return_indices=True)
        g = random_values(rng, y.shape)
        assert_adjoint(x, y, g, ops.max_pool_backward(g, indices, shape, **options))
        if rng.random() < 0.3:  # any index in range is allowed
            indices = rng.integers(0, indices.max() + 1, y.shape)
        g = g.astype(pick(rng, FLOATS))
        indices = indices.astype(pick(rng, ["i8", "u8", "i4", np.min_scalar_type(indices.max())]))
        dx = ops.max_pool_backward(awkward(rng, g), awkward(rng, indices), shape, **options)
        assert_same_bits(dx, reference.scatter(g, indices, shape, options["axes"], add=True))


def test_the_mask_of_paddles_own_case(ops):
    x = np.float32(
        [
            [0.1, 0.1, 0.5, 0.5, 1.1],
            [0.2, 0.2, 0.6, 0.1, 0.1],
            [0.3, 0.3, 0.7, 0.1, 0.1],
            [0.4, 0.4, 0.8, 0.8, 0.1],
            [1, 2, 3, 0, 9],
        ]
    )
    got = ops.max_pool(x, (3, 3), 2, ceil_mode=True, return_indices=True)
    check_output(got, (np.float32([[0.7, 1.1], [3, 9]]), np.int32([[12, 4], [22, 24]])))
    check_grad(
        lambda x: ops.max_pool(x, (3, 3), 2, ceil_mode=True),
        lambda g: ops.max_pool_backward(g, got[1], x.shape, (3, 3), 2, ceil_mode=True),
        x,
    )


@pytest.mark.parametrize(
    ("x", "arguments", "options", "values", "indices"),
    [
        ([1, nan, nan, 2, -inf, -inf], (2,), {}, [nan, nan, -inf], [1, 2, 4]),
        ([-5, -3, -7], (2,), {"ceil_mode": True}, [-3, -7], [1, 2]),
        ([1, 2, 3, 4, 5], (2, 2, 1), {"ceil_mode": True}, [1, 3, 5], [0, 2, 4]),
        ([9, 1, 2, 3, 4], (3, 1, 1), {"dilation": 2}, [3, 9, 3], [3, 0, 3]),
        ([9, 1, 2, 3, 4], (3, 1, 2), {"dilation": 2}, [9, 3, 9, 3, 4], [0, 3, 0, 3, 4]),
        ([1, 2, 3], (2, 1, "same"), {}, [2, 3, 3], [1, 2, 2]),
        ([1, 2, 3], (2, 1, "valid"), {}, [2, 3], [1, 2]),
        # Time follows the real elements, not the options.
        ([1, 3, 2], (2**61, 2**62, 2**60), {}, [3], [1]),
        ([1, 3, 2], (2, 2**63 - 1), {}, [3], [1]),
        ([1, 3, 2], (2, 1, [(2**60, 0)]), {"dilation": 2**60}, [1, 3, 2], [0, 1, 2]),
        ([1, 3, 2], (2**50, 1, "same"), {}, [3, 3, 3], [1, 1, 1]),
    ],
)
def test_exact_values(ops, x, arguments, options, values, indices):
    got = ops.max_pool(x, *arguments, **options, return_indices=True)
    check_output(got, (np.array(values), np.int32(indices)), atol=0)
    assert_same_bits(ops.max_pool(x, *arguments, **options), np.array(values))
    dx = ops.max_pool_backward(np.ones(len(values)), got[1], (len(x),), *arguments, **options)
    assert_same_bits(dx, np.bincount(indices, minlength=len(x)).astype(float))


@pytest.mark.parametrize(
    ("error", "message", "shape", "options"),
    [
        (
            ValueError,
            "only padding",
            1,
            {"kernel_size": 2, "stride": 1, "padding": 1, "dilation": 2},
        ),
        (ValueError, "only padding", 4, {"kernel_size": 2, "padding": 2**61}),
        (
            ValueError,
            "only padding",
            3,
            {"kernel_size": 2, "stride": 1, "padding": 4, "dilation": 4},
        ),
        (ValueError, "no window fits on axis 0", 4, {"kernel_size": 5}),
        (ValueError, "64 bits", 4, {"kernel_size": 2**70, "padding": "same"}),
        (ValueError, "stride on axis 0 must be at least 1", 4, {"kernel_size": 2, "stride": 0}),
        (ValueError, "padding on axis 0", 4, {"kernel_size": 2, "padding": -1}),
        (ValueError, "padding must be", 4, {"kernel_size": 2, "padding": "full"}),
        (ValueError, "pass axes=", (4, 4), {"kernel_size": 2}),
        (ValueError, "one to three", (2, 2, 2, 2), {"kernel_size": (1, 1, 1, 1)}),
        (TypeError, "index_dtype", 4, {"kernel_size": 2, "index_dtype": "i2"}),
        (TypeError, "ceil_mode", 4, {"kernel_size": 2, "ceil_mode": "no"}),
        (TypeError, "kernel_size", (4, 4), {"kernel_size": None}),
        (ValueError, "int32 cannot", (0, 2**31 + 1), {"kernel_size": [2], "index_dtype": "i4"}),
    ],
)
def test_bad_options(ops, error, message, shape, options):
    with pytest.raises(error, match=message):
        ops.max_pool(np.ones(shape, "u1"), **options)


@pytest.mark.parametrize(("length", "dtype"), [(2**31, "i4"), (2**31 + 1, "i8")])
def test_indices_widen_only_when_they_must(ops, length, dtype):
    assert ops.max_pool(np.ones((0, length), "u1"), [2], return_indices=True)[1].dtype == dtype


def test_backward_checks_its_arrays(ops):
    with pytest.raises(ValueError, match="indices has shape"):
        ops.max_pool_backward(np.ones((2, 3)), np.zeros((3, 2), int), (4, 6), (2, 2))
    with pytest.raises(ValueError, match="grad has shape"):
        ops.max_pool_backward(np.ones((2, 3)), np.zeros((2, 3), int), (4, 8), (2, 2))
    with pytest.raises(TypeError, match="indices must be integers"):
        ops.max_pool_backward(np.ones(2), np.zeros(2), (4,), 2)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (9, 2)])
def test_backward_takes_an_index_far_from_its_window(ops, dtype, kernel, stride):
    x = random_values(np.random.default_rng(0), (60, 5000), dtype)
    g, indices = ops.max_pool(x, (kernel, kernel), stride, return_indices=True)
    indices[0, 0], indices[3, 7], g[5, 5] = indices[14, 9], indices[3, 8], -0.0
    expected = np.zeros(x.size, "f4")
    np.add.at(expected, indices.ravel(), g.ravel().astype("f4"))
    dx = ops.max_pool_backward(g, indices, x.shape, (kernel, kernel), stride)
    assert_same_bits(dx, expected.astype(dtype).reshape(x.shape))


@pytest.mark.parametrize("stride", [2, 40])
@pytest.mark.parametrize(
    ("terms", "total"),
    [([1, -1, 2**-24], 2**-24), ([2048, 1, 1], 2050), ([60000, 60000, -60000], 60000)],
)
def test_float16_sums_pass_through_zero_ties_and_overflow(ops, stride, terms, total):
    cell, length = 2 * stride, 5 * stride
    dx = ops.max_pool_backward(np.float16(terms), [cell] * 3, (length,), 3 * stride, stride)
    assert_same_bits(dx, np.float16(np.arange(length) == cell) * np.float16(total))
