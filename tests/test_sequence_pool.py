import numpy as np
import pytest

from pyx_ops import LoDTensor
from pyx_ops.testing import check_grad, check_output
from tests import reference
from tests.arrays import (
    FLOATS,
    LAYOUTS,
    assert_same_bits,
    awkward,
    cases,
    guarded,
    pick,
    random_values,
    with_specials,
)
from tests.batches import random_batch
from tests.poolings import values_to_pool

MODES = ["sum", "mean", "max"]


def test_sums_and_means_in_any_layout(ops):
    for rng in cases(60):
        row, lengths = random_batch(rng)
        x = random_values(rng, (int(lengths.sum()), *row), pick(rng, FLOATS))
        counts = lengths.astype(int).reshape(-1, *[1] * len(row))
        sums = reference.sequence_sums(x, counts.ravel())
        for mode, exact in ("sum", sums), ("mean", sums / np.maximum(counts, 1)):
            y = ops.sequence_pool(awkward(rng, x), lengths, mode=mode, fill=-7)
            expected = np.where(counts, exact, -7).astype(x.dtype)
            check_output(y, expected, atol=1e-11, rtol=np.finfo(x.dtype).eps)
            g = random_values(rng, y.shape, x.dtype)
            shares = (g / np.maximum(counts, 1.0)).astype(g.dtype) if mode == "mean" else g
            dx = ops.sequence_pool_backward(awkward(rng, g), lengths, mode=mode)
            assert_same_bits(dx, np.repeat(shares, counts.ravel(), axis=0))


def test_maxima_and_their_gradient_in_any_layout(ops):
    for rng in cases(120):
        row, lengths = random_batch(rng)
        while (x := values_to_pool(rng, (int(lengths.sum()) + 1, *row))[1:]).dtype.kind != "f":
            pass
        values, indices = reference.sequence_maxima(x, lengths.astype(int), -7)
        got = ops.sequence_pool(awkward(rng, x), lengths, mode="max", fill=-7, return_indices=True)
        assert_same_bits(got[0], values)
        assert_same_bits(got[1], indices)
        assert_same_bits(ops.sequence_pool(awkward(rng, x), lengths, mode="max", fill=-7), values)
        g = random_values(rng, values.shape, x.dtype)
        expected = np.zeros((len(x) + 1, *row), x.dtype)
        np.put_along_axis(expected, indices, g, 0)  # -1 is the spare row
        given = awkward(rng, indices.astype(pick(rng, ["i4", "i8"])))
        dx = ops.sequence_pool_backward(awkward(rng, g), lengths, mode="max", indices=given)
        assert_same_bits(dx, expected[:-1])


def test_short_fortran_columns_give_the_bits_of_rows(ops):
    for rng in cases(60):
        lengths = rng.integers(0, pick(rng, [2, 4, 12, 40]), rng.integers(1, pick(rng, [4, 20])))
        lengths[len(lengths) // 3 : -len(lengths) // 3] *= rng.integers(2)  # a run of empty ones
        shape = int(lengths.sum()), pick(rng, [7, 32, 33, 70])
        x = with_specials(rng, random_values(rng, shape, pick(rng, FLOATS)))
        columns = np.asfortranarray(x).astype(x.dtype.newbyteorder(pick(rng, "==S")))
        for mode in MODES:
            y = ops.sequence_pool(x, lengths, mode=mode, fill=-7)
            assert_same_bits(ops.sequence_pool(columns, lengths, mode=mode, fill=-7), y)
        found = ops.sequence_pool(columns, lengths, mode="max", return_indices=True)[1]
        assert_same_bits(found, reference.sequence_maxima(x, lengths, -7)[1])
        shares = ops.sequence_pool_backward(np.asfortranarray(y), lengths, mode="mean")
        assert_same_bits(shares, ops.sequence_pool_backward(y, lengths, mode="mean"))
        items = random_values(rng, y.shape, pick(rng, ["u1", "i2", "f4", "i8"]))
        repeated = ops.sequence_expand_as(np.asfortranarray(items), lengths)
        assert_same_bits(repeated, np.repeat(items, lengths, axis=0))


@pytest.mark.parametrize("mode", MODES)
def test_the_gradient(ops, mode):
    x, lengths = random_values(np.random.default_rng(0), (8, 3)), [3, 0, 1, 4]
    indices = ops.sequence_pool(x, lengths, mode="max", return_indices=True)[1]
    options = {"indices": indices} if mode == "max" else {}
    check_grad(
        lambda x: ops.sequence_pool(x, lengths, mode=mode),
        lambda g: ops.sequence_pool_backward(g, lengths, mode=mode, **options),
        x,
    )


def test_outer_levels_stay(ops):
    rows = np.arange(6.0)
    check_output(ops.sequence_pool(LoDTensor(rows, [[2, 4]])), np.array([1.0, 14]))
    batch = LoDTensor(rows, [[1, 1], [1, 2], [2, 0, 4]])
    pooled = LoDTensor([1.0, 0, 5], [[1, 1], [1, 2]])
    check_output(ops.sequence_pool(batch, mode="max"), pooled)
    got = ops.sequence_pool(batch, mode="max", return_indices=True)
    check_output(got, (pooled, np.array([1, -1, 5])))
    check_output(ops.sequence_pool_backward(pooled, batch), np.array([1.0, 1, 5, 5, 5, 5]))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fill", [0.0, -0.0, np.nan, -np.inf])
def test_an_empty_sequence_gives_fill(ops, mode, fill):
    y = ops.sequence_pool(np.ones((0, 3), "f4"), [0, 0], mode=mode, fill=fill)
    assert_same_bits(y, np.full((2, 3), fill, "f4"))


@pytest.mark.parametrize("mode", ["sum", "mean"])
@pytest.mark.parametrize("fill", [0.0, -0.0, 3.5, np.nan, -np.inf])
def test_fill_reaches_no_other_sequence(ops, mode, fill):
    for width in (1, 2, 3, 5, 8, 16, 40):
        x = np.repeat([[2.0], [-np.inf], [6.0], [6.0]], width, axis=1)
        expected = np.array([fill, 2, fill, -np.inf, 12 if mode == "sum" else 6, fill])
        y = ops.sequence_pool(x, [0, 1, 0, 1, 2, 0], mode=mode, fill=fill)
        assert_same_bits(y, np.repeat(expected[:, None], width, axis=1))


def test_a_mean_that_underflows_keeps_its_sign(ops):
    for width in (1, 2, 3, 5, 8, 16, 40):
        x = np.repeat([[-5e-324], [0.0], [0.0]], width, axis=1)
        assert_same_bits(ops.sequence_pool(x, [3], mode="mean"), np.full((1, width), -0.0))


@pytest.mark.parametrize(("dtype", "bits"), [("f2", 0x7C01), ("f4", 0x7F800001)])
def test_a_maximum_keeps_the_bits_of_a_nan(ops, dtype, bits):
    words = np.array([0, bits, 0], dtype.replace("f", "u"))
    assert ops.sequence_pool(words.view(dtype), [3], mode="max").view(words.dtype) == bits


def test_pooling_fills_a_pair(ops):
    out = np.zeros((2, 2), order="F"), np.zeros((2, 2), "i8")
    got = ops.sequence_pool(np.eye(3, 2), [2, 1], mode="max", return_indices=True, out=out)
    assert got[0] is out[0] and got[1] is out[1]
    check_output(out, (np.array([[1.0, 1], [0, 0]]), np.array([[0, 1], [2, 2]])))


@pytest.mark.parametrize(
    ("error", "message", "x", "options"),
    [
        (TypeError, "x must be float", [1, 2], {}),
        (ValueError, "needs 2 rows", [1.0], {}),
        (ValueError, "mode must be one of", [1.0, 2], {"mode": "min"}),
        (ValueError, "needs mode 'max'", [1.0, 2], {"return_indices": True}),
        (ValueError, "fill 1000000.0", np.ones(2, "f2"), {"fill": 1e6}),
        (TypeError, "fill must be", [1.0, 2], {"fill": None}),
        (ValueError, "give either", [1.0, 2], {"lengths": None}),
        (ValueError, "give either", LoDTensor([1.0, 2], [[2]]), {}),
    ],
)
def test_bad_options(ops, error, message, x, options):
    with pytest.raises(error, match=message):
        ops.sequence_pool(x, **{"lengths": [2]} | options)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (IndexError, r"\[0\] is 2, but its sequence has the rows 0 to 1", {"indices": [2, -1, 2]}),
        (IndexError, r"\[2\] is -1", {"indices": [0, -1, -1]}),
        (IndexError, r"\[2\] is 4294967298", {"indices": [0, -1, 2**32 + 2]}),
        (IndexError, "is empty", {"indices": [0, 2, 2]}),
        (ValueError, "indices has shape", {"indices": [0, 2]}),
        (TypeError, "indices must be integers", {"indices": [0.0, -1, 2]}),
        (ValueError, "needs the indices", {}),
        (ValueError, "takes no indices", {"mode": "sum", "indices": [0, -1, 2]}),
    ],
)
def test_bad_indices_leave_out_alone(ops, error, message, options):
    out = np.full(3, 7.0)
    with pytest.raises(error, match=message):
        ops.sequence_pool_backward(np.ones(3), [2, 0, 1], out=out, **{"mode": "max"} | options)
    assert (out == 7).all()


def test_a_lod_tensor_as_lengths_gives_its_structure_and_not_its_values(ops):
    lengths = LoDTensor(np.ones(3, int), [[3]])
    assert ops.sequence_pool(np.array([1.0, 2.0, 3.0]), lengths).tolist() == [6]


@pytest.mark.parametrize("width", [1, 2, 5, 16, 17, 64, 65, 130])
def test_a_sum_has_the_same_bits_in_any_layout_and_place(ops, width):
    for rng in cases(3):
        lengths = rng.permutation([3, 5, 95, 96, 131, 511, 512, 1300, 20_000 // width])
        x = random_values(rng, (lengths.sum(), width), pick(rng, ["f4", "f8"]))
        x *= 2.0 ** rng.integers(-20, 20, x.shape)
        sums = ops.sequence_pool(x, lengths)
        for layout in LAYOUTS:
            assert_same_bits(ops.sequence_pool(awkward(rng, x, layout), lengths), sums)
        for rows, own in zip(np.split(x, np.cumsum(lengths)[:-1]), sums, strict=True):
            assert_same_bits(ops.sequence_pool(rows.copy(), [len(rows)])[0], own)
        assert_same_bits(ops.sequence_pool(x, [*lengths, *[0] * 1000])[: len(lengths)], sums)


@pytest.mark.parametrize("width", [1, 2, 3, 7, 58, 60])
@pytest.mark.parametrize("gap", [1, 4, 6, 7])
def test_the_gaps_between_rows_do_not_reach_a_sum(ops, width, gap):
    for rng in cases(3):
        lengths = rng.permutation([0, 3, 97, 128, 300, 1100])
        x = random_values(rng, (lengths.sum(), width), pick(rng, FLOATS))
        memory = guarded(rng, x.size + (len(x) - 1) * gap, x.dtype)
        memory[...] = np.nan
        spaced = np.ndarray(x.shape, x.dtype, memory, 0, ((width + gap) * x.itemsize, x.itemsize))
        spaced[...] = x
        assert_same_bits(ops.sequence_pool(spaced, lengths), ops.sequence_pool(x, lengths))


@pytest.mark.parametrize("length", [3, 7, 1999, 2047, 8195])
def test_every_float16_share_of_a_mean_is_rounded_once(ops, length):
    halves = np.arange(0x7C00, dtype="u2").view("f2")[:: 1 + length // 300]
    g = np.stack([halves, halves])
    dx = ops.sequence_pool_backward(g, [length, 1], mode="mean")
    assert_same_bits(dx[length - 1], (halves.astype("f8") / length).astype("f2"))
