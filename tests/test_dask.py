"""Lazy results have the bits of one call in memory, and read no more than they must."""

import math

import numpy as np
import pytest

import pyx_ops
from pyx_ops import LoDTensor
from tests.arrays import FLOATS, assert_same_bits, awkward, cases, pick, random_shape, random_values
from tests.levels import LEVELS, running_on
from tests.needs import need_module
from tests.poolings import valid_pooling, values_to_pool
from tests.resizings import MODES, random_resizing


@pytest.fixture
def da():
    with need_module("dask").config.set(scheduler="synchronous"):
        yield need_module("dask.array")


def chunked(da, rng, x):
    """Uneven chunks, some of one element and some of none."""
    chunks = []
    for length in x.shape:
        cuts = rng.integers(0, length + 1, pick(rng, [0, 1, 2, 12 // x.ndim**2]))
        cuts = range(1, length) if length < 5 and rng.random() < 0.2 else np.sort(cuts)
        chunks.append(tuple(np.diff([0, *cuts, length]).tolist()))
    return da.from_array(awkward(rng, x), tuple(chunks), name=False)


def assert_computes(lazy, expected):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same_bits(lazy.compute(), expected)


def test_resize_in_any_chunks(da):
    for rng in cases(120):
        shape, size, options = random_resizing(rng, pick(rng, [MODES, MODES, ["nearest"]]), 2000)
        x = random_values(rng, shape, pick(rng, [*FLOATS, "i2", "u1"]))
        lazy = pyx_ops.resize(chunked(da, rng, x), size, **options)
        assert_computes(lazy, pyx_ops.resize(x, size, **options))


def test_votes_in_any_chunks(da):
    for rng in cases(50):
        shape, size, options = random_resizing(rng, ["linear", "linear", "nearest"], 800)
        labels = rng.integers(0, 4, shape)
        lazy = pyx_ops.resize_labels(chunked(da, rng, labels), size, **options)
        assert_computes(lazy, pyx_ops.resize_labels(labels, size, **options))
        axis = options["class_axis"] = int(rng.integers(len(shape) + 1))
        options["axes"] = [a + (a >= axis) for a in options["axes"]]
        scores = np.moveaxis(rng.integers(0, 3, (4, *shape)).astype("f4"), 0, axis)  # with ties
        lazy = pyx_ops.resize_argmax(chunked(da, rng, scores), size, **options)
        assert_computes(lazy, pyx_ops.resize_argmax(scores, size, **options))


def test_pooling_gives_the_indices_of_the_whole_array(da):
    for rng in cases(80):
        shape, options, _ = valid_pooling(rng, 2000)
        x = values_to_pool(rng, shape)
        expected = pyx_ops.max_pool(x, **options, return_indices=True)
        lazy = pyx_ops.max_pool(chunked(da, rng, x), **options, return_indices=True)
        assert_computes(lazy[0], expected[0])
        assert_computes(lazy[1], expected[1])
        assert_computes(pyx_ops.max_pool(chunked(da, rng, x), **options), expected[0])


def test_indices_beyond_int32(da):
    x = da.ones((50_000, 50_000), dtype="u1", chunks=1000)
    indices = pyx_ops.max_pool(x, (2, 2), return_indices=True)[1]
    assert indices[-1, -1].compute() == 49_998 * 50_000 + 49_998


def test_crop_in_any_chunks(da):
    for rng in cases(80):
        x = random_values(rng, random_shape(rng, rng.integers(1, 4)), pick(rng, ["c8", "i1", "f4"]))
        size = [int(rng.integers(1, length + 9)) for length in x.shape]
        offset = [int(rng.integers(-8, length + 1)) for length in x.shape]
        lazy = pyx_ops.crop(chunked(da, rng, x), size, offset, fill=3)
        assert_computes(lazy, pyx_ops.crop(x, size, offset, fill=3))


def test_an_empty_batch(da):
    x = da.ones((0, 6, 6), chunks=3)
    assert_computes(pyx_ops.resize(x, (4, 4)), np.ones((0, 4, 4)))
    assert_computes(pyx_ops.max_pool(x, (2, 2)), np.ones((0, 3, 3)))
    assert_computes(pyx_ops.crop(x, (4, 4)), np.ones((0, 4, 4)))


class Recorded:
    shape, dtype, ndim = (400, 400), np.dtype("f4"), 2

    def __init__(self):
        self.reads = []

    def __getitem__(self, key):
        part = np.broadcast_to(np.float32(1), self.shape)[key]
        self.reads += [(key[0].start // 100, key[1].start // 100)] if part.size else []
        return part


@pytest.mark.parametrize(
    ("call", "place", "read"),
    [
        (lambda x: pyx_ops.resize(x, (800, 800)), (0, 0), [(0, 0), (0, 1), (1, 0), (1, 1)]),
        (lambda x: pyx_ops.resize(x, (300, 300)), (-1, -1), [(3, 3)]),
        (lambda x: pyx_ops.resize(x, (799,), align="corners"), (0, 0), [(0, 0), (0, 1)]),
        (lambda x: pyx_ops.max_pool(x, (3, 1), 1, (1, 0)), (100, 0), [(0, 0), (1, 0), (2, 0)]),
        (lambda x: pyx_ops.crop(x, (50, 50), (320, 120)), (0, 0), [(3, 1)]),
        (lambda x: pyx_ops.crop(x, (800, 400), (0, 0), fill=0), (-1, 0), []),
    ],
)
def test_a_chunk_reads_only_its_window_and_only_when_computed(da, call, place, read):
    store = Recorded()
    lazy = call(da.from_array(store, 100, name=False))
    assert store.reads == []
    lazy[place].compute()
    assert sorted(store.reads) == read


@pytest.mark.parametrize("scale", [1 / 64, 1 / 8, 0.3, 1.1, 8])
def test_chunks_stay_a_sensible_size(da, scale):
    y = pyx_ops.resize(da.zeros((512,) * 3, dtype="f4", chunks=256), scale=(scale,) * 3)
    assert min(y.size, 128**3 / 2) <= math.prod(y.chunksize) <= 256**3
    assert all(len(set(lengths[:-1])) <= 1 for lengths in y.chunks)  # as Zarr needs


def test_the_graph_grows_in_step_with_the_chunks(da):
    few, many = (
        len(pyx_ops.resize(da.zeros((n * 10**6, 300), chunks=(10**6, 100)), scale=(1.3, 0.7)).dask)
        for n in (20, 200)
    )
    assert many < 11 * few


def test_names_follow_the_call(da):
    x = da.ones((8, 8), chunks=4)
    calls = [{}, {"align": "corners"}, {"mode": "cubic"}, {"box": (0, 7)}, {"dtype": "f4"}]
    names = [[pyx_ops.resize(x, (5, 5), **options).name for options in calls] for _ in range(2)]
    assert names[0] == names[1] and len(set(names[0])) == len(calls)


def test_tasks_take_one_thread_each(da, monkeypatch):
    seen, run = [], pyx_ops._cpu.run_crop
    monkeypatch.setattr(
        pyx_ops._cpu, "run_crop", lambda *a: seen.append(pyx_ops.get_num_threads()) or run(*a)
    )
    with running_on(LEVELS[-1], threads=4):
        before = pyx_ops.get_num_threads()
        pyx_ops.crop(da.ones(4, chunks=2), 4).compute()
        assert (seen, pyx_ops.get_num_threads()) == ([1, 1], before)


def test_nothing_computes_a_whole_array_silently(da):
    store = Recorded()
    x, whole = da.from_array(store, 100, name=False), np.ones((400, 400), int)
    for call in (
        lambda: pyx_ops.resize_backward(x, (9, 9)),
        lambda: pyx_ops.crop_backward(grad=x, input_shape=(500, 500)),
        lambda: pyx_ops.adaptive_max_pool(x, (1, 1)),
        lambda: pyx_ops.max_unpool(x, whole, (2, 2)),
        lambda: pyx_ops.max_unpool(whole, x.astype(int), (2, 2)),
        lambda: pyx_ops.sequence_pool(x, [400]),
        lambda: pyx_ops.sequence_expand_as(whole, x[0].astype(int)),
        lambda: LoDTensor(x, [[400]]),
    ):
        with pytest.raises(TypeError, match="Dask"):
            call()
    with pytest.raises(TypeError, match="out cannot"):
        pyx_ops.resize(x, (400, 400), out=whole)
    with pytest.raises(TypeError, match="NumPy chunks"):
        pyx_ops.resize(da.ma.masked_less(x, 0), (4, 4))
    with pytest.raises(ValueError, match="unknown size"):
        pyx_ops.resize(x[x > 0], 4)
    with pytest.raises(ValueError, match="one task of this max_pool would hold"):
        pyx_ops.max_pool(da.ones((2048,) * 3, chunks=256), (2048,) * 3)
    with pytest.raises(MemoryError, match="graph"):
        pyx_ops.resize(x, (2**40, 2**40))
    assert pyx_ops.crop(whole, like=x[:3, :3]).shape == (3, 3)
    assert store.reads == []


def test_trilinear_interp_is_lazy(da):
    rng = np.random.default_rng(0)
    x = random_values(rng, (2, 3, 5, 6, 7), "f4")
    lazy = pyx_ops.trilinear_interp(chunked(da, rng, x), (9, 4, 8))
    assert_computes(lazy, pyx_ops.trilinear_interp(x, (9, 4, 8)))


def test_a_reference_of_unknown_length_says_what_to_do(da):
    lazy = da.arange(9)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        pyx_ops.crop(np.ones(9), like=lazy[lazy > 3])
