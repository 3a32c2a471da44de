import numpy as np
import pytest

import pyx_ops
from pyx_ops import _cache
from pyx_ops._cpu import resize_tiles
from pyx_ops.testing import check_grad, check_output
from tests import reference
from tests.arrays import (
    FLOATS,
    INTEGERS,
    assert_adjoint,
    assert_rounded,
    assert_same_bits,
    awkward,
    cases,
    guarded,
    pick,
    random_axes,
    random_shape,
    random_values,
    with_specials,
)
from tests.resizings import ALIGNS

nan, inf = np.nan, np.inf


def random_resize(rng, most_items=3000):
    shape = random_shape(rng, rng.integers(1, 6), most_items)
    axes = random_axes(rng, len(shape), 4)
    factors = [pick(rng, [0.1, 0.5, 1, 2, rng.uniform(0.2, 3), 9 / len(axes)]) for _ in axes]
    sizes = tuple(max(round(shape[a] * f), 1) for a, f in zip(axes, factors, strict=True))
    return shape, sizes, axes, tuple(pick(rng, ALIGNS) for _ in axes)


@pytest.mark.parametrize(("count", "most_items"), [(300, 3000), (12, 200_000)])
def test_matches_the_reference_in_any_layout_and_type(ops, count, most_items):
    for rng in cases(count):
        shape, sizes, axes, aligns = random_resize(rng, most_items)
        x = random_values(rng, shape, pick(rng, INTEGERS + 3 * FLOATS))
        scale = max(np.abs(x.astype(float)).max(), 1)
        x = with_specials(rng, x, pick(rng, [0, 0.01]))
        dtype = np.dtype(pick(rng, [x.dtype, pick(rng, INTEGERS + FLOATS)]))
        single = all(t.char in "efbBhH" for t in (x.dtype, dtype))
        options = {"axes": axes, "align": aligns, "dtype": dtype}
        y = ops.resize(x, sizes, **options)
        assert y.dtype == dtype
        assert_rounded(y, reference.resize(x, sizes, axes, aligns), scale, "f4" if single else "f8")
        assert_same_bits(ops.resize(awkward(rng, x), sizes, **options), y)


@pytest.mark.parametrize(("count", "most_items"), [(200, 3000), (10, 200_000)])
def test_backward_matches_the_reference_in_any_layout_and_type(ops, count, most_items):
    for rng in cases(count):
        shape, sizes, axes, aligns = random_resize(rng, most_items)
        grad_shape = [dict(zip(axes, sizes, strict=True)).get(a, n) for a, n in enumerate(shape)]
        grad = random_values(rng, grad_shape, pick(rng, FLOATS))
        scale = reference.resize_backward(np.abs(grad), shape, axes, aligns).max()
        grad = with_specials(rng, grad, pick(rng, [0, 0.01]))
        dx = ops.resize_backward(grad, shape, axes=axes, align=aligns)
        assert dx.dtype == grad.dtype
        exact = reference.resize_backward(grad, shape, axes, aligns)
        assert_rounded(dx, exact, scale, np.promote_types(grad.dtype, "f4"))
        assert_same_bits(
            ops.resize_backward(awkward(rng, grad), shape, axes=axes, align=aligns), dx
        )


def test_backward_is_the_adjoint(ops):
    for rng in cases(60):
        shape, sizes, axes, aligns = random_resize(rng)
        x = random_values(rng, shape)
        y = ops.resize(x, sizes, axes=axes, align=aligns)
        g = random_values(rng, y.shape)
        assert_adjoint(x, y, g, ops.resize_backward(g, shape, align=aligns, axes=axes))


PADDLE_CASES = [
    ("f4", (2, 3, 4, 4, 4), {"out_size": (2, 2, 2), "actual_shape": (3, 3, 3)}, (3, 3, 3)),
    ("f4", (2, 1, 7, 8, 9), {"out_size": (1, 1, 1)}, (1, 1, 1)),
    ("f4", (2, 3, 9, 6, 8), {"out_size": (12, 12, 12)}, (12, 12, 12)),
    ("f4", (3, 2, 16, 8, 4), {"out_size": (32, 16, 8)}, (32, 16, 8)),
    ("f4", (4, 1, 7, 8, 9), {"out_size": (1, 1, 1), "actual_shape": (2, 2, 2)}, (2, 2, 2)),
    ("f4", (3, 3, 9, 6, 8), {"out_size": (12, 12, 12), "actual_shape": (11,) * 3}, (11, 11, 11)),
    ("f4", (1, 1, 16, 8, 4), {"out_size": (8, 32, 16), "actual_shape": (17, 9, 5)}, (17, 9, 5)),
    ("f4", (1, 1, 16, 8, 4), {"out_size": (16, 8, 4)}, (16, 8, 4)),
    ("f4", (1, 1, 16, 8, 4), {"out_size": (8, 8, 4)}, (8, 8, 4)),
    ("f4", (3, 2, 16, 8, 4), {"out_size": (64, 32, 16), "actual_shape": (33, 19, 7)}, (33, 19, 7)),
    ("f4", (2, 3, 5, 7, 9), {"scale": 2}, (10, 14, 18)),
    ("f4", (2, 3, 5, 7, 9), {"scale": 1}, (5, 7, 9)),
    ("f4", (2, 3, 5, 7, 9), {"scale": 1.5}, (7, 10, 13)),
    ("f4", (2, 3, 5, 7, 11), {"scale": 0.2}, (1, 1, 2)),
    ("u1", (1, 3, 9, 6, 8), {"out_size": (13, 10, 9)}, (13, 10, 9)),
    ("u1", (2, 3, 16, 8, 4), {"out_size": (13, 7, 2)}, (13, 7, 2)),
    ("u1", (4, 1, 7, 8, 9), {"out_size": (3, 5, 13), "actual_shape": (6, 15, 21)}, (6, 15, 21)),
]
PADDLE_ALIGNS = {
    "corners": {},
    "half_pixel": {"align_corners": False, "align_mode": 0},
    "asymmetric": {"align_corners": False},
}


@pytest.mark.parametrize("align", ALIGNS)
@pytest.mark.parametrize(("dtype", "shape", "sizing", "sizes"), PADDLE_CASES)
def test_trilinear_interp(ops, dtype, shape, sizing, sizes, align):
    x, options = random_values(np.random.default_rng(0), shape, dtype), PADDLE_ALIGNS[align]
    aligns = ["corners" if size == 1 else align for size in sizes]
    expected = reference.resize(x, sizes, (2, 3, 4), aligns).astype(dtype)
    y = ops.trilinear_interp(x, **sizing, **options)
    check_output(y, expected, atol=1 if dtype == "u1" else 1e-5)
    last = ops.trilinear_interp(np.moveaxis(x, 1, -1), **sizing, **options, data_format="NDHWC")
    assert_same_bits(np.moveaxis(last, -1, 1), y)
    if dtype == "f4":
        check_grad(
            lambda x: ops.trilinear_interp(x, **sizing, **options),
            lambda g: ops.trilinear_interp_backward(g, shape, **options),
            x,
        )


@pytest.mark.parametrize(
    ("x", "size", "options", "expected"),
    [
        ([1, 2, nan], 5, {"align": "corners"}, [1, 1.5, 2, nan, nan]),
        ([1, inf, 3], 5, {"align": "corners"}, [1, inf, inf, inf, 3]),
        (np.uint8([0, 1]), 4, {}, np.uint8([0, 0, 1, 1])),
        ([0.0, 10, 20, 30], 1, {}, [15.0]),
        (np.ones(8), 26, {"align": "corners"}, np.ones(26)),
        (np.ones(8, "f4"), 26, {"align": "corners"}, np.ones(26, "f4")),
        ([0, 1, 2, 5], 7, {"align": "corners"}, [0, 0, 1, 2, 2, 4, 5]),
        ([nan, -1e9, 1e9, 2.5], 4, {"dtype": "i1"}, np.int8([0, -128, 127, 2])),
        ([1e30, -1e30], 2, {"dtype": "u8"}, np.uint64([2**64 - 1, 0])),
        ([2**53 + 1, 7], 2, {}, [2**53 + 1, 7]),
    ],
)
def test_exact_values(ops, x, size, options, expected):
    assert_same_bits(ops.resize(x, size, **options), np.asarray(expected))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "f2"])
def test_a_constant_stays_constant(ops, dtype):
    top = (np.finfo if dtype == "f2" else np.iinfo)(dtype).max
    y = ops.resize(np.full((5, 7, 9), top, dtype), (11, 3, 20))
    assert_same_bits(y, np.full((11, 3, 20), top, dtype))


@pytest.mark.parametrize(("length", "size"), [(200_001, 300_000), (700_001, 400_000)])
def test_a_long_axis_keeps_exact_coordinates(ops, length, size):
    x = (np.arange(length) % 2).astype("f4")
    places = (np.arange(size) + 0.5) * length / size - 0.5
    y = ops.resize(x, size)
    assert np.abs(y - np.interp(places, np.arange(length), x)).max() < 1e-6
    x, g = random_values(np.random.default_rng(0), length), y.astype(float)
    assert_adjoint(x, ops.resize(x, size), g, ops.resize_backward(g, x.shape))


def test_a_gradient_of_very_many_samples_stays_accurate(ops):
    dx = ops.resize_backward(np.full(2_000_000, 0.1, "f4"), (2,))
    check_output(dx, np.full(2, 1e5, "f4"), rtol=1e-6)


@pytest.mark.parametrize("shape", [(2**61,), (2**40, 2)])
def test_work_follows_the_samples_used(ops, shape):
    y = ops.resize(np.broadcast_to(np.uint8(9), shape), 7, axes=0, align="corners")
    assert_same_bits(y, np.full((7, *shape[1:]), 9, "u1"))


def test_a_few_samples_of_long_rows(ops):
    x = random_values(np.random.default_rng(0), (5, 9000), "i2")
    for size in (3, 7), (9, 7):
        exact = reference.resize(x, size, (0, 1), ["half_pixel"] * 2)
        assert_rounded(ops.resize(x, size), exact, 2**15, "f4")


def test_scale_rounds_but_paddle_truncates(ops):
    assert ops.resize(np.ones(49), scale=64 / 49).shape == (64,)
    assert ops.resize(np.ones((3, 5)), scale=(1.9, np.float32(0.5))).shape == (6, 2)
    assert ops.trilinear_interp(np.ones((1, 1, 3, 3, 3)), scale=1.9).shape == (1, 1, 5, 5, 5)


def test_paddle_takes_sample_0_for_a_length_of_1(ops):
    x = np.reshape([0.0, 10, 20, 30], (1, 1, 1, 1, 4))
    assert ops.trilinear_interp(x, (1, 1, 1), align_corners=False, align_mode=0).item() == 0


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "pass axes=", {"scale": 2}),
        (ValueError, "exactly one", {}),
        (ValueError, "exactly one", {"size": (2, 2), "scale": 2}),
        (TypeError, "size on axis 2 must be an integer", {"size": (2, 2.5)}),
        (TypeError, "must be an integer", {"size": (2, 2.0)}),
        (TypeError, "must be an integer", {"size": (2, True)}),
        (ValueError, "size on axis 1 must be at least 1, got 0", {"size": (0, 2)}),
        (ValueError, "4 values for a 3-D", {"size": (2, 2, 2, 2)}),
        (ValueError, "2 values for the 1 axes", {"size": (2, 2), "axes": 0}),
        (ValueError, "twice", {"size": 2, "axes": (2, -1)}),
        (ValueError, "does not have", {"size": 2, "axes": 3}),
        (ValueError, "scale", {"scale": (nan, 1)}),
        (ValueError, "scale", {"scale": (0.01, 1)}),
        (TypeError, "scale", {"scale": ("2", 1)}),
        (MemoryError, "allocate", {"scale": (10**400, 1)}),
        (TypeError, "size on axis 2 must be an integer", {"size": np.array(2.5), "axes": 2}),
        (ValueError, "mode must be", {"size": (2, 2), "mode": "lanczos"}),
        (ValueError, "align must be", {"size": (2, 2), "align": True}),
        (TypeError, "dtype must be", {"size": (2, 2), "dtype": complex}),
        (MemoryError, "allocate", {"size": (2**40, 2**40)}),
        (MemoryError, "allocate", {"size": (2**25, 2**25)}),
        (MemoryError, "allocate", {"scale": (1e30, 1)}),
    ],
)
def test_bad_options(ops, error, message, options):
    ops.resize(np.ones((3, 4, 5)), (2, 2))  # a cached plan must not excuse a bad twin
    with pytest.raises(error, match=message):
        ops.resize(np.ones((3, 4, 5)), **options)


def test_bad_arrays(ops):
    with pytest.raises(TypeError, match="x must be integer"):
        ops.resize([True, False], 3)
    with pytest.raises(TypeError, match="grad must be float"):
        ops.resize_backward([1, 2], (3,))
    with pytest.raises(ValueError, match="grad has shape"):
        ops.resize_backward(np.ones((2, 4)), (3, 3), axes=1)
    with pytest.raises(ValueError, match="whole shape"):
        ops.resize_backward(np.ones((2, 4)), (3,))
    with pytest.raises(ValueError, match="5-D"):
        ops.trilinear_interp(np.ones((2, 4, 4, 4)), (3, 3, 3))
    with pytest.raises(ValueError, match="grad has shape"):
        ops.trilinear_interp_backward(np.ones((2, 1, 4, 4, 4)), (1, 1, 3, 3, 3))


def test_paired_passes_change_no_bit(monkeypatch):
    for rng in cases(25):
        shape = rng.integers(2, 30), rng.integers(2, 30), pick(rng, [25, 70, 1100])
        x = with_specials(rng, random_values(rng, shape, pick(rng, [*FLOATS, "i2"])), 0.01)
        x, size = awkward(rng, x), (*rng.integers(1, 40, 2), pick(rng, [shape[2], 90]))
        results = []
        for least in 1, 10**9:
            monkeypatch.setattr(resize_tiles, "MIN_PAIRED_RUN", (least,) * 3)
            _cache.clear()
            results.append(pyx_ops.resize(x, size))
        assert_same_bits(*results)
    _cache.clear()


@pytest.mark.parametrize("mode", ["linear", "cubic", "area", "spline"])
def test_halving_a_row_gives_the_bits_of_halving_a_column(ops, mode):
    for rng in cases(10):
        rows, size = pick(rng, [1, 5, 30]), int(rng.integers(4, 70))
        x = guarded(rng, (rows, 2 * size), pick(rng, FLOATS))
        x[...] = with_specials(rng, random_values(rng, x.shape, x.dtype), 0.01)
        columns = np.tile(x.T, 30).copy()
        expected = ops.resize(columns, [size], axes=[0], mode=mode)[:, :rows].T
        np.testing.assert_array_equal(ops.resize(x, [size], mode=mode), expected)
        expected = ops.resize_backward(columns, (size, 30 * rows), mode=mode)[:, :rows].T
        np.testing.assert_array_equal(ops.resize_backward(x, (rows, size), mode=mode), expected)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "f2", "i4"])
def test_a_narrow_result_is_the_wide_one_rounded(ops, dtype):
    wide = "f8" if dtype == "i4" else "f4"
    for rng in cases(12):
        shape = rng.integers(2, 9), rng.integers(2, 9), pick(rng, [20, 31, 250])
        size = [int(length * pick(rng, [1.3, 1.5, 2.2])) + 1 for length in shape]
        x = with_specials(rng, random_values(rng, shape, wide) * pick(rng, [100, 50_000]), 0.01)
        mode = pick(rng, ["linear", "linear", "cubic"])
        expected = ops.resize(x, size, mode=mode)
        if dtype != "f2":
            limits = np.iinfo(dtype)
            expected = np.nan_to_num(expected).round().clip(limits.min, limits.max)
        with np.errstate(over="ignore"):
            expected = expected.astype(dtype)
        np.testing.assert_array_equal(ops.resize(x, size, mode=mode, dtype=dtype), expected)


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_wide_integers_round_to_even_and_saturate(ops, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = [np.nan, np.inf, -np.inf, 2.5, 3.5, -0.5, -1.5, high + 1.0, low, 1e30, -1e30]
    expected = [0, high, low, 2, 4, 0, -2, high, low, high, low]
    assert ops.resize(np.array(x), 11, dtype=dtype).tolist() == expected
