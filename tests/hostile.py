"""Call every function with absurd arguments, under a cap on memory and time. See test_hostile."""

import faulthandler
import inspect
import os
import resource
import sys
from fractions import Fraction

import numpy as np

import pyx_ops
from pyx_ops import Layer, LoDTensor
from tests.arrays import EFFORT, pick

SECONDS, SPARE_BYTES = 20, 1 << 30  # for each call
X = np.arange(48.0).reshape(2, 4, 6)
POOLED, MASK = pyx_ops.max_pool(X, (2, 2), return_indices=True)
VALID = {
    "resize": (X, (5, 3)),
    "resize_backward": (X, (2, 3, 7)),
    "resize_argmax": (X, (5, 3)),
    "resize_labels": (MASK, (5, 3)),
    "resize_affine": ((4, 6), (5, 3)),
    "trilinear_interp": (X[None, None], (3, 3, 3)),
    "trilinear_interp_backward": (X[None, None], (1, 1, 3, 3, 3)),
    "max_pool": (X, (2, 2)),
    "max_pool_backward": (POOLED, MASK, X.shape, (2, 2)),
    "max_unpool": (POOLED, MASK, (2, 2)),
    "max_unpool_backward": (X, MASK, (2, 2)),
    "adaptive_max_pool": (X, (3, 4)),
    "adaptive_max_pool_backward": (POOLED, MASK, X.shape, (2, 3)),
    "sequence_expand_as": (X, [3, 1]),
    "sequence_expand_as_backward": (X, [2, 0]),
    "sequence_pool": (X, [2, 0]),
    "sequence_pool_backward": (X, [3, 1]),
    "crop": (X, (3, 3)),
    "crop_backward": (X, (2, 5, 7)),
    "crop_offset": ([], [Layer(3)]),
    "LoDTensor": (X, [[2, 0]]),
}
HUGE = [2**31 - 1, 2**31, 2**32 + 1, 2**40, 2**62, 2**63 - 1, 2**63, 2**64, 10**400]
NUMBERS = [*HUGE, *(-n for n in HUGE), *[0, 1, 2, 3, -1, 7, 1000] * 3, True, np.uint64(2**63)]
REALS = [np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, 0.5, 2.5, 1e18, Fraction(1, 10**30), 1j]
WORDS = ["", "same", "center", "max", "mean", "nearest", "cubic", "spline", "area", "corners", "u1"]
OTHERS = [None, (), [[]], {}, object(), b"ab", float, np.dtype("O"), range(10**18), X, MASK]
EXPECTED = (ValueError, TypeError, IndexError, MemoryError)


def hostile(rng, valid, depth=0):
    kind = rng.integers(8 if depth < 2 else 4)
    if kind < 4:
        return pick(rng, pick(rng, [NUMBERS, NUMBERS, NUMBERS, REALS, WORDS, OTHERS]))
    if isinstance(valid, np.ndarray) and kind < 7:
        dtype = pick(rng, ["?", "i1", "i8", "u8", "f2", "f4", "g", "c8", "S1", "M8[s]", "i4,i4"])
        shape = pick(
            rng, [valid.shape, valid.shape, (), (0,), (1,) * 64, (2, 0, 3), valid.shape[1:]]
        )
        return np.frombuffer(rng.bytes(16 * valid.size + 256), dtype, int(np.prod(shape))).reshape(
            shape
        )
    if isinstance(valid, tuple | list) and valid and kind < 7:
        changed = list(valid)
        changed[rng.integers(len(valid))] = hostile(rng, None, 2)
        return changed
    if rng.random() < 0.1:
        return pick(rng, [[Layer(hostile(rng, None, 2))], LoDTensor(X, [[1], [2]])])
    return tuple(hostile(rng, None, depth + 1) for _ in range(pick(rng, [1, 2, 2, 2, 3])))


def main():
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # which reserves terabytes
        with open("/proc/self/statm") as pages:
            cap = int(pages.read().split()[0]) * resource.getpagesize() + SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    returned = 0
    for seed in range(30_000 * EFFORT):
        rng = np.random.default_rng(seed)
        function = getattr(pyx_ops, name := pick(rng, list(VALID)))
        given = dict(
            zip(
                parameters := list(inspect.signature(function).parameters),
                VALID[name],
                strict=False,
            )
        )
        for _ in range(pick(rng, [1, 1, 2, 3])):
            key = pick(rng, parameters)
            given[key] = hostile(rng, given.get(key))
        print(seed, name, flush=True)
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        try:
            function(**given)
            returned += 1
        except EXPECTED:
            pass
    print(f"{returned} calls returned", file=sys.stderr)


if __name__ == "__main__":
    main()
