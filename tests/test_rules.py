"""The rules that hold for every function."""

import numpy as np
import pytest

import pyx_ops
from tests.arrays import LAYOUTS, assert_same_bits, awkward, random_values


def calls(ops, shape):
    """Each function, as a call on one array of `shape` that works on its last two axes."""
    height, width = shape[-2:]
    doubled = (*shape[:-2], 2 * height, 2 * width)
    own_cell = np.broadcast_to(4 * width * np.arange(height)[:, None] + 2 * np.arange(width), shape)
    same_cell = np.broadcast_to(np.arange(height * width).reshape(height, width), shape)
    swap = [0, 2, *[1] * shape[0]][: shape[0]] if shape[0] > 1 else [1] * shape[0]
    return {
        "resize": lambda x, **k: ops.resize(x, (5, 9), **k),
        "nearest": lambda x, **k: ops.resize(x, (5, 9), mode="nearest", **k),
        "spline": lambda x, **k: ops.resize(x, (5, 9), mode="spline", **k),
        "resize_backward": lambda x, **k: ops.resize_backward(x, doubled, axes=(-2, -1), **k),
        "max_pool": lambda x, **k: ops.max_pool(x, (3, 3), 1, 1, **k),
        "max_pool_backward": lambda x, **k: ops.max_pool_backward(
            x, own_cell, doubled, (2, 2), **k
        ),
        "adaptive_max_pool": lambda x, **k: ops.adaptive_max_pool(x, (3, 4), **k),
        "adaptive_max_pool_backward": lambda x, **k: ops.adaptive_max_pool_backward(
            x, own_cell, doubled, (max(height, 1), width), **k
        ),
        "sequence_pool": lambda x, **k: ops.sequence_pool(x, swap, mode="max", **k),
        "sequence_pool_backward": lambda x, **k: ops.sequence_pool_backward(
            x, swap, mode="mean", **k
        ),
        "max_unpool": lambda x, **k: ops.max_unpool(x, own_cell, (2, 2), **k),
        "max_unpool_backward": lambda x, **k: ops.max_unpool_backward(x, same_cell, (1, 1), **k),
        "crop": lambda x, **k: ops.crop(x, (4, 6), -1, fill=0, **k),
        "crop_backward": lambda x, **k: ops.crop_backward(x, doubled, (1, 1), **k),
        "sequence_expand_as": lambda x, **k: ops.sequence_expand_as(x, swap, **k),
        "sequence_expand_as_backward": lambda x, **k: ops.sequence_expand_as_backward(x, swap, **k),
    }


SHAPE = (3, 2, 4, 6)
NAMES = list(calls(None, SHAPE))


@pytest.fixture(params=NAMES)
def call(request, ops):
    return calls(ops, SHAPE)[request.param]


@pytest.fixture
def x():
    return random_values(np.random.default_rng(0), SHAPE, "f4")


def test_anything_array_like_gives_the_result_of_its_clean_copy(call, x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    for given in np.load(tmp_path / "x.npy", mmap_mode="r"), np.broadcast_to(x[:1, :, :1], SHAPE):
        assert_same_bits(call(given), call(np.array(given, order="C")))
    assert_same_bits(call(x.tolist()), call(x.astype(float)))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (0, 2, 3, 1), (2, 0, 3, 1)])
def test_the_result_is_new_native_and_laid_out_like_the_input(call, x, order):
    given = np.array(x.transpose(order), ">f4", order="C").transpose(np.argsort(order))
    y = call(given)
    assert y.dtype.isnative and y.flags.writeable and y.flags.owndata
    assert y.transpose(order).flags.c_contiguous


@pytest.mark.parametrize("layout", LAYOUTS)
def test_out_takes_any_strides_and_is_returned(call, x, layout):
    expected = call(x)
    out = awkward(np.random.default_rng(1), np.full_like(expected, 7), layout)
    assert call(x, out=out) is out
    assert_same_bits(out.astype("f4"), expected)


@pytest.mark.parametrize("shift", [0, 5])
def test_out_may_overlap_the_input(call, x, shift):
    expected = call(x)
    memory = np.zeros(x.size + expected.size + shift, "f4")
    given = memory[: x.size].reshape(x.shape)
    given[...] = x
    out = memory[shift : shift + expected.size].reshape(expected.shape)
    assert_same_bits(call(given, out=out), expected)


def test_a_wrong_out_raises_and_is_left_alone(call, x):
    shape = call(x).shape
    for error, out in (
        (ValueError, np.ones((1, *shape), "f4")),
        (TypeError, np.ones(shape)),
        (TypeError, np.ones(shape).tolist()),
        (TypeError, np.ma.ones(shape, "f4")),
    ):
        with pytest.raises(error, match="out"):
            call(x, out=out)
        assert np.all(np.equal(out, 1))


def test_a_read_only_out_raises(x):
    for call in calls(pyx_ops, SHAPE).values():
        with pytest.raises(ValueError, match="read-only"):
            call(x, out=np.broadcast_to(call(x), call(x).shape))


def test_masked_and_object_arrays_raise(call, x):
    for given in np.ma.array(x), x.astype(object), x.astype(str):
        with pytest.raises(TypeError):
            call(given)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(0, 1, 4, 4), (1, 0, 4, 4)])
def test_an_empty_batch_gives_an_empty_result(ops, name, shape):
    y = calls(ops, shape)[name](np.ones(shape, "f4"))
    assert (y.shape[:2], y.dtype) == (shape[:2], "f4")


@pytest.mark.parametrize("name", [name for name in NAMES if "sequence" not in name])
def test_an_empty_operated_axis_raises(ops, name):
    with pytest.raises(ValueError, match="length 0 on axis 2"):
        calls(ops, (1, 1, 0, 4))[name](np.ones((1, 1, 0, 4)))


def test_any_kind_of_integers_will_do(ops, x):
    expected = ops.resize(x, (3, 5), axes=(1, 3))
    for size in [3, 5], np.uint8([3, 5]), (np.int64(3), np.array(5)), range(3, 6, 2):
        assert_same_bits(ops.resize(x, size, axes=np.array([-3, -1])), expected)
    assert_same_bits(ops.resize(x, (5, 3), axes=[3, 1]), expected)


def test_pooling_fills_a_pair_or_neither(ops, x):
    values, indices = ops.max_pool(x, (2, 2), return_indices=True)
    out = np.zeros_like(values), np.zeros_like(indices, order="F")
    for wrong in out[0], (out[0], out[1].astype("i8")):
        with pytest.raises(TypeError, match="out"):
            ops.max_pool(x, (2, 2), return_indices=True, out=wrong)
    assert not out[0].any()
    got = ops.max_pool(x, (2, 2), return_indices=True, out=out)
    assert got[0] is out[0] and got[1] is out[1]
    assert_same_bits(out[0], values)
    assert_same_bits(out[1], indices)


def test_subnormals_are_not_flushed(ops):
    tiny = np.float32(1e-40)
    assert tiny * np.float32(1) > 0
    assert ops.resize(np.float32([0, 4 * tiny]), 4)[1] == tiny


def test_the_two_of_a_pair_may_not_overlap():
    memory = np.zeros(4, "i4")
    with pytest.raises(TypeError, match="two different"):
        pyx_ops.max_pool(memory + 1, 2, return_indices=True, out=(memory[:2], memory[1:3]))
    pyx_ops.max_pool(memory + 1, 2, return_indices=True, out=(memory[::2], memory[1::2]))
    assert memory.tolist() == [1, 0, 1, 2]


def test_a_gradient_refuses_the_options_that_its_function_does(ops, x):
    with pytest.raises(ValueError, match="half_pixel"):
        ops.resize_backward(x, SHAPE, mode="area", align="corners")
    with pytest.raises(TypeError, match="fill"):
        ops.crop_backward(x, SHAPE, fill="x")
