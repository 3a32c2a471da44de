import tracemalloc

import numpy as np
import pytest

import pyx_ops
from tests.arrays import (
    FLOATS,
    INTEGERS,
    assert_same_bits,
    awkward,
    cases,
    pick,
    random_values,
    with_specials,
)
from tests.levels import LEVELS, running_on
from tests.resizings import random_resizing

MODES = ["linear", "linear", "linear", "nearest"]


def blocky(rng, values, shape):
    """Regions of one value, as in a segmentation, or else noise."""
    block = pick(rng, [1, 3])
    coarse = rng.integers(0, len(values), [-(-n // block) for n in shape])
    return values[coarse[np.ix_(*(np.arange(n) // block for n in shape))]]


def reference_labels(case, labels):
    """In exact fractions for a small array."""
    exact = labels.size < 60
    values, nearest, totals = np.unique(labels), labels, []
    for axis, matrix in case.matrices(mode=["nearest"] * len(case.size)).items():
        nearest = nearest.take(matrix.argmax(axis=1), axis)
    matrices = case.matrices(object if exact else np.longdouble)
    for value in values:
        total = (labels == value).astype(int)
        for axis, matrix in matrices.items():
            total = np.moveaxis(np.moveaxis(total, axis, -1) @ matrix.T, -1, axis)
        totals.append(total)
    tied = np.array(totals) >= np.max(totals, axis=0) - (0 if exact else 1e-14)
    nearest_is_tied = np.take_along_axis(tied, np.searchsorted(values, nearest)[None], 0)[0]
    return np.where(nearest_is_tied, nearest, values[tied.argmax(axis=0)])


@pytest.mark.parametrize(("count", "most_items"), [(250, 800), (6, 60_000)])
def test_labels_match_their_definition(ops, count, most_items):
    for rng in cases(count):
        case = random_resizing(rng, MODES, most_items)
        values = random_values(rng, pick(rng, [2, 3, 7]), pick(rng, ["?", *INTEGERS]))
        labels = blocky(rng, values, case.shape)
        y = ops.resize_labels(awkward(rng, labels), case.size, **case.options)
        assert_same_bits(y, reference_labels(case, labels))


def test_a_tie_without_the_nearest_label_goes_to_the_lowest(ops):
    for dtype, low, high in ("i1", -5, 3), ("u8", 3, 2**64 - 1):
        labels = np.array([high, low, low, high, high, low, 1, 0], dtype).reshape(2, 2, 2)
        assert ops.resize_labels(labels, (1, 1, 1)).item() == low


@pytest.mark.parametrize(("count", "most_items"), [(200, 600), (6, 20_000)])
def test_argmax_is_resize_then_argmax(ops, count, most_items):
    for rng in cases(count):
        case = random_resizing(rng, MODES, most_items)
        classes = pick(rng, [1, 2, 3, 7, 8, 13, 20, 32, 70])
        profiles = random_values(rng, (9, classes), pick(rng, [*FLOATS, *FLOATS, *INTEGERS]))
        scale = np.abs(profiles.astype(float)).max()
        last = with_specials(rng, blocky(rng, profiles, case.shape), pick(rng, [0, 0, 0.01]))
        resized = case.applied(last)
        class_axis = rng.integers(last.ndim)
        scores = np.moveaxis(last, -1, class_axis).copy()
        axes = [axis + (axis >= class_axis) for axis in case.options["axes"]]
        options = case.options | {"axes": axes, "class_axis": class_axis}
        y = ops.resize_argmax(scores, case.size, **options)
        assert (y.shape, y.dtype) == (resized.shape[:-1], "u1")
        chosen, top = np.take_along_axis(resized, y[..., None], -1)[..., 0], resized.max(axis=-1)
        rounding = 1e-6 if last.dtype.char in "efbBhH" else 1e-14
        assert np.where(
            np.isfinite(top), chosen >= top - rounding * scale, y == resized.argmax(-1)
        ).all()
        assert_same_bits(ops.resize_argmax(awkward(rng, scores), case.size, **options), y)


def test_the_first_of_equal_classes_wins(ops):
    scores = np.zeros((80, 3, 4), "f4")
    scores[[66, 70], 1:] = 1
    assert np.unique(ops.resize_argmax(scores, (7, 7))).tolist() == [0, 66]


def test_axes_and_type_of_argmax(ops):
    scores = np.zeros((2, 3, 4, 300), "f2")
    scores[..., 299] = 1
    assert_same_bits(
        ops.resize_argmax(scores, (5, 6), class_axis=-1), np.full((2, 5, 6), 299, "u2")
    )
    assert ops.resize_argmax(scores, (5, 6), class_axis=1, dtype="i8").dtype == "i8"
    assert ops.resize_argmax(scores[:0], (5, 6), class_axis=1).shape == (0, 5, 6)
    for error, message, options in (
        (ValueError, "cannot number 300 classes", {"class_axis": 3, "dtype": "u1"}),
        (TypeError, "dtype must be", {"dtype": "f4"}),
        (ValueError, "include the class_axis", {"axes": (0, 1)}),
        (ValueError, "class_axis 4", {"class_axis": 4}),
        (ValueError, "mode must be", {"mode": "cubic"}),
    ):
        with pytest.raises(error, match=message):
            ops.resize_argmax(scores, (5, 6), **options)
    with pytest.raises(TypeError, match="labels must be"):
        ops.resize_labels(scores, (5, 6))


def test_out_may_be_a_box_in_a_larger_volume(ops):
    scores = random_values(np.random.default_rng(0), (4, 5, 6, 7), "f4")
    volume = np.full((12, 13, 14), 9, "u1")
    ops.resize_argmax(scores, (8, 9, 10), out=volume[2:10, 2:11, 2:12])
    assert_same_bits(volume, np.pad(ops.resize_argmax(scores, (8, 9, 10)), 2, constant_values=9))


def test_argmax_never_holds_the_resized_scores():
    scores = np.zeros((100, 96, 96, 96), "f2")
    volume = np.ones((302, 302, 302), "u1")
    with running_on(LEVELS[-1], threads=2):
        tracemalloc.start()
        pyx_ops.resize_argmax(scores, (300, 300, 300), out=volume[1:-1, 1:-1, 1:-1])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 5e6 and np.count_nonzero(volume) == 302**3 - 300**3


@pytest.mark.parametrize("classes", [2, 9])
def test_nearest_argmax_rounds_nothing(ops, classes):
    scores = np.zeros((classes, 1))
    scores[1] = 5e-324
    assert ops.resize_argmax(scores, (2,), mode="nearest").tolist() == [1, 1]
