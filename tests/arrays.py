"""Seeded cases and awkward arrays, for every test."""

import ctypes
import mmap
import os

import numpy as np

INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = ["f2", "f4", "f8"]
MOVABLE = ["?", *INTEGERS, *FLOATS, "c8", "c16", np.longdouble, np.clongdouble]
LAYOUTS = ["C", "F", "permuted", "sliced", "reversed", "unaligned", "swapped"]

LIBC = ctypes.CDLL(None)

# Multiplies the number of cases in every property test.
EFFORT = int(os.environ.get("PYX_OPS_TEST_EFFORT", "1"))


def cases(count):
    """Yield a generator for each case. pytest shows the last seed printed when one fails."""
    for seed in range(count * EFFORT):
        print(f"\rseed {seed}", end="")
        yield np.random.default_rng(seed)


def movable(ops):
    return getattr(ops, "movable", MOVABLE)


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_shape(rng, ndim, most_items=3000):
    """Mostly short axes, with some that are longer than a vector or a chunk."""
    shape = [int(rng.integers(1, pick(rng, [3, 6, 12, 40, 300]))) for _ in range(ndim)]
    while np.prod(shape) > most_items:
        axis = rng.integers(ndim)
        shape[axis] = (shape[axis] + 1) // 2
    return tuple(shape)


def random_axes(rng, ndim, most):
    count = rng.integers(1, min(ndim, most) + 1)
    return tuple(int(axis) for axis in rng.permutation(ndim)[:count])


def random_values(rng, shape, dtype="f8"):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values > 0 if dtype.kind == "b" else values.astype(dtype)


def with_specials(rng, x, share=0.05):
    if x.dtype.kind == "f":
        tiny = np.finfo(x.dtype).smallest_subnormal
        specials = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, tiny, -tiny], x.dtype)
        return np.where(rng.random(x.shape) < share, rng.choice(specials, x.shape), x)
    return x


def guarded(rng, shape, dtype, order="C"):
    """Zeros that begin or end at a page which kills the process when it is touched."""
    size, page = int(np.prod(shape)) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    memory = mmap.mmap(-1, (size // page + 3) * page)
    start = np.frombuffer(memory, "u1").ctypes.data
    for guard in start, start + len(memory) - page:
        assert LIBC.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(page), 0) == 0
    offset = page if rng.random() < 0.3 else len(memory) - page - size
    return np.ndarray(shape, dtype, memory, offset, order=order)


def awkward(rng, x, layout=None):
    """Return the values of `x`, laid out some other way, and mostly beside a guard page."""
    layout = layout or pick(rng, LAYOUTS)
    if layout in ("C", "F"):
        array = guarded(rng, x.shape, x.dtype, layout)
        array[...] = x
        return array
    order = rng.permutation(x.ndim) if layout == "permuted" or rng.random() < 0.4 else range(x.ndim)
    shape = [x.shape[axis] for axis in order]
    if layout == "sliced":
        steps = rng.integers(1, pick(rng, [2, 3]), x.ndim)
        lengths = [(n - 1) * step + 2 for n, step in zip(shape, steps, strict=True)]
        whole = guarded(rng, np.maximum(lengths, 0), x.dtype)
        array = whole[tuple(slice(1, None, step) for step in steps)]
    elif layout == "unaligned":
        array = np.ndarray(shape, x.dtype, bytearray(x.nbytes + 1), 1)
    else:
        array = guarded(rng, shape, x.dtype.newbyteorder() if layout == "swapped" else x.dtype)
        if layout == "reversed":
            array = np.flip(array, tuple(np.flatnonzero(rng.random(x.ndim) < 0.6)))
    array = array.transpose(np.argsort(order))
    array[...] = x
    return array


def assert_same_bits(actual, expected):
    """Equal, with the signs of zeros too. NaNs match whatever their payload."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    if actual.dtype.kind == "f":
        zeros = actual == 0
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


def assert_adjoint(x, y, g, backward_g):
    """<f(x), g> equals <x, f_backward(g)>."""
    assert abs(np.vdot(y, g) - np.vdot(x, backward_g)) <= 1e-12 * np.abs(y * g).sum()


def assert_rounded(actual, exact, scale, work_dtype):
    """`actual` is `exact` rounded once, give or take the error of the arithmetic."""
    error = 16 * np.finfo(work_dtype).eps * scale
    if actual.dtype.kind == "f":
        with np.errstate(over="ignore"):
            low, high = ((exact + e).astype(actual.dtype) for e in (-error, error))
        assert (((low <= actual) & (actual <= high)) | (np.isnan(actual) & np.isnan(exact))).all()
    else:
        limits = np.iinfo(actual.dtype)
        exact = np.clip(np.nan_to_num(exact), float(limits.min), float(limits.max))
        assert np.abs(actual - exact).max() <= 0.5 + error
