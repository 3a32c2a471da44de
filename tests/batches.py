"""Random batches of sequences."""

import math

import numpy as np

from tests.arrays import pick


def random_batch(rng):
    row = pick(rng, [(), (1,), (2,), (3,), (2, 2), (8,), (16,), (5, 7), (130,), (3, 683)])
    budget = 200_000 // math.prod(row)
    lengths = rng.integers(0, pick(rng, [2, 4, 17, 700]), rng.integers(1, pick(rng, [9, 1500])))
    if rng.random() < 0.3:
        lengths[rng.integers(len(lengths))] = rng.integers(budget)
    lengths = lengths[: max(np.searchsorted(np.cumsum(lengths + 1), budget), 1)]
    lengths = np.minimum(lengths, budget)
    return row, lengths.astype(pick(rng, ["i8", "u8", "i4", np.min_scalar_type(lengths.max())]))
