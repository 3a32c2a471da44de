from unittest import mock

import numpy as np
import pytest

import pyx_ops
from pyx_ops import _cache
from pyx_ops._cpu import resize as cpu_resize
from pyx_ops._cpu import segments
from pyx_ops._plans import resize as plans
from pyx_ops.testing import check_output
from tests import reference_filters
from tests.arrays import (
    FLOATS,
    assert_adjoint,
    assert_rounded,
    assert_same_bits,
    awkward,
    cases,
    movable,
    pick,
    random_values,
    with_specials,
)
from tests.resizings import MODES, random_resizing


@pytest.mark.parametrize(("count", "most_items"), [(250, 1500), (8, 100_000)])
def test_every_filter_matches_its_definition(ops, count, most_items):
    for rng in cases(count):
        case = random_resizing(rng, MODES, most_items)
        x = random_values(rng, case.shape, pick(rng, [*FLOATS, "f4", "u1", "i2", "i4"]))
        scale = 4 * max(np.abs(x.astype(float)).max(), 1)
        if "spline" not in case.options["mode"]:
            x = with_specials(rng, x, pick(rng, [0, 0.01]))
        y = ops.resize(x, case.size, **case.options)
        assert_rounded(y, case.applied(x), scale, "f8" if x.dtype.char in "di" else "f4")
        assert_same_bits(ops.resize(awkward(rng, x), case.size, **case.options), y)

        x, g = random_values(rng, x.shape), random_values(rng, y.shape)
        dx = ops.resize_backward(g, x.shape, **case.options)
        assert_adjoint(x, ops.resize(x, case.size, **case.options), g, dx)
        g = g.astype("f4")
        single = ops.resize_backward(awkward(rng, g), x.shape, **case.options)
        check_output(single, dx.astype("f4"), atol=2e-5 * max(np.abs(dx).max(), 1))


def test_nearest_keeps_the_bits_of_any_type(ops):
    for rng in cases(150):
        case = random_resizing(rng, ["nearest"], pick(rng, [1500, 1500, 100_000]))
        x = expected = with_specials(rng, random_values(rng, case.shape, pick(rng, movable(ops))))
        for axis, matrix in case.matrices().items():
            expected = expected.take(matrix.argmax(axis=1), axis)
        assert_same_bits(ops.resize(awkward(rng, x), case.size, **case.options), expected)


def test_nearest_is_exact(ops):
    for size in 7, 61:
        assert ops.resize([0, 1], size, mode="nearest")[size // 2 - 1 :][:2].tolist() == [0, 1]
    assert ops.resize(np.arange(9), 3, mode="nearest").tolist() == [1, 4, 7]
    assert ops.resize([2**53 + 1, 7], 3, mode="nearest").tolist() == [2**53 + 1, 7, 7]
    signalling = np.uint32([0x7F800001]).view("f4")
    assert ops.resize(signalling, 2, mode="nearest").view("u4").tolist() == [0x7F800001] * 2


@pytest.mark.parametrize("mode", MODES)
def test_a_box_on_whole_samples_is_a_crop_with_continued_edges(ops, mode):
    x = np.array([3.0, 1, 4, 1, 5])
    check_output(
        ops.resize(x, 6, box=(2, 8), mode=mode), np.array([4.0, 1, 5, 5, 5, 5]), atol=1e-12
    )


@pytest.mark.parametrize("mode", MODES)
def test_a_box_may_be_far_larger_than_the_array(ops, mode):
    y = ops.resize([3.0, 1, 4], 2, box=(-1e15, 1e15), mode=mode, antialias=mode != "spline")
    assert (y > 1).all() and (y <= 4 + 1e-12).all()


@pytest.mark.parametrize("mode", ["linear", "cubic", "area"])
def test_long_axes_in_segments(ops, mode):
    x = random_values(np.random.default_rng(0), 400_000)
    options = {"mode": mode, "antialias": True, "box": (-10, 400_020)}
    y = ops.resize(x, 170_000, **options)
    g = y[::-1].copy()
    assert_adjoint(x, y, g, ops.resize_backward(g, x.shape, **options))


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "needs align 'half_pixel'", {"mode": "area", "align": "corners"}),
        (ValueError, "antialias does not apply", {"mode": ("linear", "spline"), "antialias": True}),
        (ValueError, "lo < hi", {"box": (2, 2)}),
        (ValueError, "finite", {"box": (0, np.nan)}),
        (ValueError, "a pair", {"box": (0, 1, 2)}),
        (ValueError, "a pair", {"box": 3}),
        (ValueError, "box has 3 values", {"box": [(0, 1)] * 3}),
        (TypeError, "must hold numbers", {"box": ("0", "1")}),
        (TypeError, "antialias", {"antialias": "yes"}),
    ],
)
def test_bad_options(ops, error, message, options):
    with pytest.raises(error, match=message):
        ops.resize(np.ones((3, 4)), (2, 2), **options)


def test_backward_does_not_guess_the_axes_of_one_box(ops):
    with pytest.raises(ValueError, match="pass axes="):
        ops.resize_backward(np.ones((3, 4)), (3, 8), box=(1, 2))


def test_the_affine_gives_each_outputs_coordinate():
    for rng in cases(60):
        case = random_resizing(rng, ["linear"], 1500)
        lengths = [case.shape[axis] for axis in case.options["axes"]]
        aligns, boxes = case.options["align"], case.options["box"]
        affine = pyx_ops.resize_affine(lengths, case.size, align=aligns, box=boxes)
        index = rng.integers(0, case.size)
        expected = [
            float(reference_filters.spacing_and_coordinates(*axis)[1][j])
            for j, *axis in zip(index, lengths, case.size, aligns, boxes, strict=True)
        ]
        check_output(affine @ [*index, 1], np.array([*expected, 1]), atol=1e-10)


@pytest.mark.parametrize("align", ["half_pixel", "asymmetric"])
def test_nearest_on_a_long_axis_with_a_short_period(ops, align):
    for rng in cases(12):
        periods, (shift, rows) = pick(rng, [2500, 2503, 4096]), rng.integers(1, 6, 2)
        length, size, low = periods * shift, periods * rows, pick(rng, [0, 0, 3, -2])
        x = random_values(rng, (2, length, pick(rng, [1, 3])), pick(rng, ["u1", "f2", "f4", "i8"]))
        cells = (2 * np.arange(size) + (align == "half_pixel")) * length // (2 * size) + low
        options = {"axes": 1, "mode": "nearest", "align": align, "box": (low, low + length)}
        y = ops.resize(awkward(rng, x), size, **options)
        assert_same_bits(y, x.take(cells, 1, mode="clip"))


def test_segments_and_repeated_tables_change_no_bit(monkeypatch):
    for rng in cases(120):
        shape, size, options = random_resizing(rng, MODES, 6000)
        x, g = (
            random_values(rng, s, "f4")
            for s in (shape, pyx_ops.resize(np.ones(shape), size, **options).shape)
        )
        results = []
        for taps in 1 << 19, pick(rng, [40, 200]):
            monkeypatch.setattr(segments, "SEGMENT_TAPS", taps)
            monkeypatch.setattr(segments, "REPEAT_ROWS", pick(rng, [1, 9]))
            _cache.clear()
            forward = pyx_ops.resize(awkward(rng, x), size, **options)
            results.append((forward, pyx_ops.resize_backward(awkward(rng, g), shape, **options)))
        for pair in zip(*results, strict=True):
            assert_same_bits(*pair)
    _cache.clear()


@pytest.mark.parametrize(
    ("box", "align"),
    [((0.5, 600_002.0), "half_pixel"), ((7.0, 7.5), "half_pixel"), ((7.0, 7.5), "corners")],
)
def test_a_gradient_that_piles_up_on_few_samples_takes_few_segments(box, align):
    x, g = (random_values(np.random.default_rng(n), n) for n in (120_001, 400_001))
    options = {"box": (box,), "align": align}
    with mock.patch.object(cpu_resize, "_segment_kernel", wraps=cpu_resize._segment_kernel) as made:
        made.side_effect = [mock.DEFAULT] * 12  # any more raises, where it would take minutes
        dx = pyx_ops.resize_backward(g, x.shape, **options)
    assert_adjoint(x, pyx_ops.resize(x, g.shape, **options), g, dx)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize(("rows", "length", "size"), [(4099, 4, 8), (3, 160, 41), (2, 21388, 5347)])
def test_nearest_on_very_many_short_rows_or_far_apart_samples(ops, dtype, rows, length, size):
    rng = np.random.default_rng(0)
    x = random_values(rng, (rows, length), dtype)
    cells = (2 * np.arange(size) + 1) * length // (2 * size)
    assert_same_bits(ops.resize(awkward(rng, x, "C"), (size,), mode="nearest"), x[:, cells])


def test_a_long_spline_axis_needs_no_wide_filter_for_each_output(monkeypatch):
    x = random_values(np.random.default_rng(0), 20_011)
    plan = plans.forward(x.shape, x.dtype, 9001, None, None, "spline", "corners", False, None, None)
    assert plan.passes[0].most_taps(False) == 4
    y = pyx_ops.resize(x, 9001, mode="spline")
    monkeypatch.setattr(plans, "MAX_CARDINAL", 10**6)
    _cache.clear()
    check_output(y, pyx_ops.resize(x, 9001, mode="spline"), atol=1e-13, rtol=0)
    _cache.clear()
