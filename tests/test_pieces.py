"""Large arrays are done in pieces, and those in pieces. With low limits, small ones are too."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import pyx_ops
from pyx_ops import _cache
from pyx_ops._cpu import nearest, pool, resize, resize_passes, resize_tiles, segments, vote
from pyx_ops._plans import resize_tables
from tests.arrays import assert_same_bits, cases, pick, random_values
from tests.needs import need_module
from tests.poolings import any_method, valid_pooling, values_to_pool
from tests.resizings import MODES, random_resizing


@contextmanager
def low_limits(rng, *more):
    limits = [
        ([segments, nearest, vote], "SEGMENT_TAPS", [3, 7, 40]),
        ([segments], "REPEAT_ROWS", [1, 9]),
        ([segments], "MIN_PER_SHARED", [0, 1]),
        ([resize], "SURELY_FITS", [20, 200]),
        ([resize], "WIDE_TAPS", [2]),
        ([resize], "MIN_STAGED", [0]),
        ([resize_tables], "BLOCK_TAPS", [1, 9]),
        ([resize_tiles], "SCRATCH_BYTES", [2048]),
        ([resize_tiles], "MAX_PACKED_TAPS", [10]),
        ([segments, nearest], "LONG_AXIS", [4]),
        ([nearest], "MIN_REPEATED", [2]),
        ([nearest], "MAX_FOLDED", [16]),
        ([vote], "ROW_BYTES", [64]),
        ([pool], "MIN_CELLS", [2]),
        *more,
    ]
    with pytest.MonkeyPatch.context() as patch:
        any_method(rng, patch)
        for modules, name, values in limits:
            value = pick(rng, [*values, *values, getattr(modules[0], name)])
            for module in modules:
                patch.setattr(module, name, value)
        yield
    _cache.clear()


def with_gaps(x):
    wider = np.zeros((*x.shape[:-1], x.shape[-1] + 1), x.dtype)
    wider[..., :-1] = x
    return wider[..., :-1]


def resizing(rng):
    shape, size, options = random_resizing(rng, pick(rng, [MODES, MODES, ["nearest"]]), 600)
    x = random_values(rng, (*shape, 3), pick(rng, ["f4", "f8", "u1"]))
    options["axes"] = [axis % len(shape) for axis in options["axes"]]
    return x, lambda x: pyx_ops.resize(x, size, **options)


def resize_gradient(rng):
    shape, size, options = random_resizing(rng, MODES, 600)
    options["axes"] = [axis % len(shape) for axis in options["axes"]]
    grad = pyx_ops.resize(random_values(rng, (*shape, 3), "f4"), size, **options)
    return grad, lambda grad: pyx_ops.resize_backward(grad, (*shape, 3), **options)


def voting(rng):
    shape, size, options = random_resizing(rng, ["linear", "linear", "nearest"], 600)
    if rng.random() < 0.5:
        return rng.integers(0, 4, shape), lambda x: pyx_ops.resize_labels(x, size, **options)
    options["axes"] = [axis % len(shape) + 1 for axis in options["axes"]]
    scores = random_values(rng, (pick(rng, [3, 9]), *shape), "f4")
    return scores, lambda x: pyx_ops.resize_argmax(x, size, **options)


def pooling(rng):
    shape, options, _ = valid_pooling(rng, 2000)
    return values_to_pool(rng, shape), lambda x: pyx_ops.max_pool(x, **options)


@pytest.mark.parametrize("draw", [resizing, resize_gradient, voting, pooling])
def test_pieces_give_the_bits_of_the_whole(draw):
    for rng in cases(50):
        x, function = draw(rng)
        expected = function(x)
        with low_limits(rng):
            assert_same_bits(function(pick(rng, [x, with_gaps(x), with_gaps(x)])), expected)


@pytest.mark.parametrize("draw", [resizing, voting, pooling])
def test_so_do_the_pieces_of_a_dask_tile(draw):
    da, tiles = need_module("dask.array"), need_module("pyx_ops._dask.tiles")
    for rng in cases(50):
        x, function = draw(rng)
        expected = function(x)
        chunks = [max(-(-length // pick(rng, [1, 2])), 1) for length in x.shape]
        with low_limits(rng, ([tiles], "ROOMY_ITEMS", [50])):
            lazy = function(da.from_array(with_gaps(x), chunks, name=False))
            assert_same_bits(lazy.compute(scheduler="synchronous"), expected)


def test_a_tile_of_one_output_has_the_same_weights():
    da, x = need_module("dask.array"), np.random.default_rng(0).random(7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pyx_ops._dask.tiles.ROOMY_ITEMS", 0)
        lazy = pyx_ops.resize(da.from_array(x, 1), (5,), mode="spline")
    assert_same_bits(lazy.compute(), pyx_ops.resize(x, (5,), mode="spline"))


def test_a_batch_of_large_images_without_their_alpha():
    rgb = np.random.default_rng(0).integers(0, 256, (2, 1700, 1700, 4), "u1")[..., :3]
    expected = pyx_ops.resize(rgb.copy(), (425, 425), axes=(1, 2))
    assert_same_bits(pyx_ops.resize(rgb, (425, 425), axes=(1, 2)), expected)


@pytest.mark.parametrize("shape", [(128, 128, 128), (24, 24, 24, 24)])
def test_tiles_do_not_multiply_the_work_of_a_wide_filter(shape, monkeypatch):
    reads = []

    def counting(*arguments):
        dims, buffers = resize_tiles.tile(*arguments)
        reads.append(np.prod([(dim.tiles[:, 3] - dim.tiles[:, 2]).sum() for dim in dims]))
        return dims, buffers

    monkeypatch.setattr(resize_passes, "tile", counting)
    _cache.clear()
    x = np.ones(shape)
    assert np.allclose(pyx_ops.resize(x, [n // 2 for n in shape], mode="spline"), 1)
    assert x.size <= sum(reads) <= 8 * x.size


def with_peak(function, *args, **options):
    tracemalloc.start()
    try:
        return function(*args, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_gradient_with_gaps_is_not_copied_whole():
    grad = np.ones((3000, 3000, 4), "f2")[..., :3]
    result, peak = with_peak(pyx_ops.resize_backward, grad, (750, 750, 3), axes=(0, 1))
    assert (result == 16).mean() > 0.99 and peak < grad.nbytes / 2


def test_a_first_pass_that_cannot_be_cut_is_not_kept_whole():
    x = np.ones((2, 6000, 6000), "u1")
    result, peak = with_peak(pyx_ops.resize, x, (1, 10, 200), mode="area")
    assert (result == 1).all() and peak < x.nbytes / 2
