import numpy as np
import pytest

from pyx_ops.testing import check_grad, check_output
from tests import reference
from tests.arrays import (
    assert_adjoint,
    assert_same_bits,
    awkward,
    cases,
    movable,
    pick,
    random_axes,
    random_shape,
    random_values,
    with_specials,
)


@pytest.mark.parametrize(("count", "most_items"), [(400, 3000), (20, 300_000)])
def test_matches_the_reference_in_any_layout_and_type(ops, count, most_items):
    for rng in cases(count):
        shape = random_shape(rng, rng.integers(1, 6), most_items)
        axes = random_axes(rng, len(shape), 5)
        x = with_specials(rng, random_values(rng, shape, pick(rng, movable(ops))))
        fill = pick(rng, [None, 0, random_values(rng, 1, x.dtype)[0]])
        margin = 0 if fill is None else 2
        window, offsets = list(shape), [0] * len(shape)
        for axis in axes:
            window[axis] = rng.integers(1, shape[axis] + 1 + margin)
            offsets[axis] = rng.integers(-margin, shape[axis] - window[axis] + 1 + margin)
        size = [window[axis] for axis in axes]
        options = {"offset": [offsets[axis] for axis in axes], "axes": axes, "fill": fill}
        y = ops.crop(awkward(rng, x), size, **options)
        assert_same_bits(y, reference.crop(x, window, offsets, fill or 0))

        x, g = random_values(rng, shape), random_values(rng, window)
        options["fill"] = None if fill is None else 0
        dx = ops.crop_backward(awkward(rng, g), shape, **options)
        assert_same_bits(dx, reference.crop(g, shape, np.negative(offsets), 0))
        assert_adjoint(x, ops.crop(x, size, **options), g, dx)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_cntks_own_cases(ops, dtype):
    x, like = np.zeros((10, 10), dtype), np.ones((5, 5), dtype)
    with pytest.raises(ValueError, match=r"along x: on axis 1, offset 6 and size 5 .* length 10"):
        ops.crop(x, like=like, offset=(3, 6))
    with pytest.raises(ValueError, match="along y: on axis 0, offset 7"):
        ops.crop(x, like=like, offset=(7, 3))
    with pytest.raises(ValueError, match="along x"):
        ops.crop(x, like=like, offset=(7, 6))
    assert ops.crop(x, like=like, offset=(3, 3)).shape == (5, 5)

    x, like = np.arange(16, dtype=dtype).reshape(4, 4), np.ones((2, 2), dtype)
    y = ops.crop(x, like=like, offset=(1, 1))
    check_output(y, np.array([[5, 6], [9, 10]], dtype))
    check_output(ops.crop_backward(y, x.shape, (1, 1)), np.pad(y, 1))
    check_grad(
        lambda x: ops.crop(x, like=like, offset=(1, 1)),
        lambda g: ops.crop_backward(g, x.shape, (1, 1)),
        x,
    )
    assert (like == 1).all()


def test_like_gives_only_the_lengths_of_the_cropped_axes(ops):
    x = np.zeros((2, 3, 8, 9))
    assert ops.crop(x, like=np.zeros((5, 4, 6)), offset=(0, 0)).shape == (2, 3, 4, 6)
    assert ops.crop(x, like=np.zeros((5, 4, 6)), axes=2).shape == (2, 3, 4, 9)
    assert ops.crop(x, like=np.zeros((4, 6)), offset="center").shape == (2, 3, 4, 6)
    with pytest.raises(ValueError, match="too few axes"):
        ops.crop(x, like=np.zeros((4, 6)), axes=1)


def test_center_rounds_down(ops):
    assert ops.crop(np.arange(5), 2, "center").tolist() == [1, 2]
    assert ops.crop([1, 2], 5, "center", fill=0).tolist() == [0, 0, 1, 2, 0]
    assert ops.crop_backward([[1.0, 2.0]], (1, 5), "center").tolist() == [[0, 1, 2, 0, 0]]


def test_fill(ops):
    with pytest.raises(ValueError, match="leaves the input"):
        ops.crop(np.arange(5), 4, 3)
    assert ops.crop(np.arange(5), 4, 3, fill=0).tolist() == [3, 4, 0, 0]
    for offset in 2**63 - 1, -(2**63) + 1:
        assert ops.crop(np.arange(5), 2, offset, fill=7).tolist() == [7, 7]
    for fill in 0.0, -0.0, np.nan, -np.inf, 10**20:
        assert_same_bits(ops.crop([1.0], 2, fill=fill), np.array([1.0, fill], float))


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("u1", -1), ("u1", 256), ("i4", 0.5), ("i4", np.nan), ("f2", 1e6), ("f4", 1j)],
)
def test_a_fill_that_the_type_cannot_hold_raises(ops, dtype, fill):
    with pytest.raises(ValueError, match="not a value of type"):
        ops.crop(np.ones(2, dtype), 3, fill=fill)


def test_the_whole_array_is_still_a_copy(ops):
    x = np.ones(3)
    assert not np.shares_memory(ops.crop(x, 3), x)


def test_bad_options(ops):
    x = np.ones((4, 1000))
    with pytest.raises(MemoryError):
        ops.crop(x, (2**53, 1), (1 - 2**53, 0), fill=0)
    x = np.ones((4, 4))
    with pytest.raises(ValueError, match="exactly one"):
        ops.crop(x, (2, 2), like=x)
    with pytest.raises(ValueError, match="pass axes="):
        ops.crop(x, 2)
    with pytest.raises(ValueError, match="'center'"):
        ops.crop(x, (2, 2), "middle")
    with pytest.raises(ValueError, match="pass axes="):
        ops.crop_backward(x, (6, 6), 1)
    with pytest.raises(ValueError, match="grad has shape"):
        ops.crop_backward(x, (6, 6), (1,))
    with pytest.raises(ValueError, match="leaves the input"):
        ops.crop_backward(x, (6, 6), (1, 3))
