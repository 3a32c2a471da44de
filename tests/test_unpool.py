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
    movable,
    pick,
    random_values,
    with_specials,
)
from tests.poolings import valid_pooling


@pytest.mark.parametrize(("count", "most_items"), [(250, 2000), (10, 300_000)])
def test_matches_the_reference_in_any_layout_and_type(ops, count, most_items):
    for rng in cases(count):
        pooling = valid_pooling(rng, most_items)
        shape, options, axes = pooling.shape, pooling.unpool_options, pooling.options["axes"]
        _, indices = ops.max_pool(random_values(rng, shape), **pooling.options, return_indices=True)
        if rng.random() < 0.3:  # with a size, any index in range is allowed
            indices = rng.integers(0, indices.max() + 1, indices.shape)
        x = with_specials(rng, random_values(rng, indices.shape, pick(rng, movable(ops) + FLOATS)))
        size = shape if len(axes) < len(shape) and rng.random() < 0.5 else [shape[a] for a in axes]
        y = ops.max_unpool(awkward(rng, x), awkward(rng, indices), **options, size=size)
        assert_same_bits(y, reference.scatter(x, indices, shape, axes, add=False))

        g = random_values(rng, shape, pick(rng, FLOATS))
        dx = ops.max_unpool_backward(awkward(rng, g), awkward(rng, indices), **options)
        assert_same_bits(dx, reference.max_unpool_backward(g, indices, axes))
        x, g = random_values(rng, x.shape), random_values(rng, shape)
        y = ops.max_unpool(x, indices, **options, size=size)
        assert_adjoint(x, y, g, ops.max_unpool_backward(g, indices, **options))


def test_without_size_each_index_must_lie_in_its_own_window(ops):
    for rng in cases(200):
        count = rng.integers(1, 4)
        kernel, stride, sizes = rng.integers(1, [[5], [4], [pick(rng, [4, 30])]], (3, count))
        padding = rng.integers(0, (kernel + 1) // 2)
        lengths = (sizes - 1) * stride + kernel - 2 * padding
        shape, axes = (2, *lengths, rng.integers(1, 7)), tuple(range(1, count + 1))
        options = {"kernel_size": kernel, "stride": stride, "padding": padding, "axes": axes}
        x, indices = ops.max_pool(random_values(rng, shape), **options, return_indices=True)
        place = tuple(rng.integers(0, indices.shape))
        indices[place] += pick(rng, [0, 1, -1, lengths[-1], -lengths[-1]])
        inside = 0 <= indices[place] < lengths.prod()
        if inside:
            within = np.unravel_index(indices[place], lengths) - (place[1:-1] * stride - padding)
            inside = ((within >= 0) & (within < kernel)).all()
        if inside:
            y = ops.max_unpool(awkward(rng, x), indices, **options)
            assert_same_bits(y, reference.scatter(x, indices, shape, axes, add=False))
        else:
            named = ", ".join(map(str, place))
            with pytest.raises(ValueError, match=rf"indices\[{named}\] is .* pass size"):
                ops.max_unpool(awkward(rng, x), indices, **options)


def test_one_stray_index_in_a_batch_is_followed(ops):
    for rng in cases(60):
        kernel, stride, sizes = rng.integers(1, [[5], [4], [5]], (3, 2))
        lengths = (sizes - 1) * stride + kernel
        options = {"kernel_size": kernel, "stride": stride}
        g = random_values(rng, (rng.integers(4, 10), *lengths))
        x, indices = ops.max_pool(random_values(rng, g.shape), **options, return_indices=True)
        indices[tuple(rng.integers(0, indices.shape))] = rng.integers(lengths.prod())
        y = ops.max_unpool(x, indices, **options, size=lengths)
        assert_same_bits(y, reference.scatter(x, indices, g.shape, (1, 2), add=False))
        dx = ops.max_unpool_backward(g, indices, **options)
        assert_same_bits(dx, reference.max_unpool_backward(g, indices, (1, 2)))


@pytest.mark.parametrize("duplicates", [0, 1])
def test_the_gradient_of_large_disjoint_windows(ops, duplicates):
    rng = np.random.default_rng(0)
    g = random_values(rng, (3, 80, 96), "f4")
    _, indices = ops.max_pool(random_values(rng, g.shape), (8, 8), return_indices=True)
    indices[1, 4, 5] = indices[1, 4, 5 + duplicates]
    dx = ops.max_unpool_backward(g, indices, (8, 8))
    assert_same_bits(dx, reference.max_unpool_backward(g, indices, (1, 2)))
    assert np.count_nonzero(dx == 0) == duplicates


def test_windows_beyond_32_bits(ops):
    options = {"kernel_size": (2, 2**40), "stride": 2, "padding": [0, (2**40 - 2, 0)]}
    y = ops.max_unpool([[5, 7], [6, 8]], [[1, 7], [8, 10]], **options)
    assert y.tolist() == [[0, 5, 0, 0], [0, 0, 0, 7], [6, 0, 8, 0], [0, 0, 0, 0]]
    with pytest.raises(ValueError, match=r"indices\[0, 0\] is 2"):
        ops.max_unpool([[5, 7], [6, 8]], [[2, 7], [8, 10]], **options)


def test_paddles_own_case(ops):
    full = random_values(np.random.default_rng(0), (6, 4, 5, 5), "f4")
    x, indices = ops.max_pool(full, (3, 3), 2, return_indices=True)
    expected = reference.scatter(x, indices, full.shape, (2, 3), add=False)
    check_output(ops.max_unpool(x, indices, (3, 3), 2), expected)
    check_grad(
        lambda x: ops.max_unpool(x, indices, (3, 3), 2),
        lambda g: ops.max_unpool_backward(g, indices, (3, 3), 2),
        x,
    )


def test_the_last_duplicate_wins_and_alone_gets_gradient(ops):
    assert ops.max_unpool([5, 7], [1, 1], 2, 1, size=3).tolist() == [0, 7, 0]
    assert ops.max_unpool_backward(np.ones(3), [1, 1], 2, 1).tolist() == [0, 1]


def test_an_odd_length_needs_size(ops):
    full = random_values(np.random.default_rng(0), (7, 7))
    x, indices = ops.max_pool(full, (2, 2), return_indices=True)
    with pytest.raises(ValueError, match="pass size"):
        ops.max_unpool(x, indices, (2, 2))
    assert np.array_equal(ops.max_unpool(x, indices, 2, size=(7, 7)).ravel()[indices], x)


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1, -(2**63), 2**62, np.uint64(2**64 - 1)])
@pytest.mark.parametrize("channels", [1, 4])
def test_an_index_out_of_range_raises_and_leaves_out_alone(ops, index, channels):
    indices = np.zeros((2, channels), np.asarray(index).dtype)
    indices[1] = index
    pooled, full = np.full((2, channels), 7.0), np.full((4, channels), 7.0)
    for call, out in (
        (lambda **k: ops.max_unpool(pooled * 2, indices, 2, size=4, axes=0, **k), full),
        (lambda **k: ops.max_pool_backward(pooled, indices, full.shape, 2, axes=0, **k), full),
        (lambda **k: ops.max_unpool_backward(full * 2, indices, 2, axes=0, **k), pooled),
    ):
        for keywords in {}, {"out": out}:
            with pytest.raises(IndexError, match=rf"indices\[1, 0\] is {index}, .* 4 cells"):
                call(**keywords)
        assert (out == 7).all()


def test_bad_shapes(ops):
    x, indices = np.ones((3, 2, 2)), np.zeros((3, 2, 2), int)
    with pytest.raises(ValueError, match="size has shape"):
        ops.max_unpool(x, indices, (2, 2), size=(4, 4, 4))
    with pytest.raises(ValueError, match="pass axes="):  # a whole shape names no axes
        ops.max_unpool(x, indices, 2, size=(3, 4, 4))
    with pytest.raises(ValueError, match="indices has shape"):
        ops.max_unpool(x, indices[0], (2, 2))
    with pytest.raises(ValueError, match="padding leaves no result"):
        ops.max_unpool(x, indices, (2, 2), padding=2)
    with pytest.raises(ValueError, match="grad has shape"):
        ops.max_unpool_backward(np.ones((2, 4, 4)), indices, (2, 2))
    with pytest.raises(MemoryError):
        ops.max_unpool(x, indices, (2, 2), size=(2**40, 2**40))


def test_few_windows_in_each_of_many_large_planes(ops):
    x = random_values(np.random.default_rng(0), (101, 100, 100))
    values, indices = ops.max_pool(x, (10, 10), return_indices=True)
    expected = np.zeros((101, 100 * 100))
    np.put_along_axis(expected, indices.reshape(101, -1), values.reshape(101, -1), 1)
    assert_same_bits(ops.max_unpool(values, indices, (10, 10)), expected.reshape(x.shape))


def test_windows_beyond_a_short_size_in_a_permuted_layout(ops):
    def permuted(array):
        return np.ascontiguousarray(array.swapaxes(2, 3)).swapaxes(2, 3)

    x = np.arange(1.0, 22 * 64 * 4 + 1).reshape(22, 64, 2, 2)
    planes = np.minimum(np.arange(22), 19).reshape(-1, 1, 1, 1)
    indices = planes * 9 + np.array([[0, 1], [3, 4]]) + np.zeros(x.shape, int)
    options = {"kernel_size": (1, 2, 2), "stride": 1, "axes": (0, 2, 3)}
    y = ops.max_unpool(x, indices, size=(20, 3, 3), **options)
    assert_same_bits(ops.max_unpool(permuted(x), permuted(indices), size=(20, 3, 3), **options), y)
    assert_same_bits(
        ops.max_unpool_backward(permuted(y), permuted(indices), **options),
        ops.max_unpool_backward(y, indices, **options),
    )
