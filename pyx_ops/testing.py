"""Checks for an operator's output and gradient, for this package's operators and for yours."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from pyx_ops._backends import dispatch, on_host
from pyx_ops._lod import LoDTensor, with_levels
from pyx_ops._types import Array, Shape, is_tensor

__all__ = ["check_grad", "check_output"]

_MAX_EXHAUSTIVE = 1024  # elements; each costs two calls of the operator
_SAMPLES = 24


def _values(value: Any) -> Array:
    return on_host(value.data if isinstance(value, LoDTensor) else value, "each result")


def _place(flat: int, shape: Shape) -> Shape:
    return tuple(map(int, np.unravel_index(flat, shape)))


def _excess(actual: Array, expected: Array, atol: float, rtol: float) -> Array:
    """How far beyond its tolerance each element is."""
    if actual.dtype.kind in "biu":
        # In uint64, where the difference of any two integers is exact.
        high, low = np.maximum(actual, expected), np.minimum(actual, expected)
        return np.asarray((high.astype(np.uint64) - low.astype(np.uint64)) - float(atol))
    wide = np.promote_types(actual.dtype, np.float64)
    actual, expected = actual.astype(wide), expected.astype(wide)
    with np.errstate(all="ignore"):
        excess = np.abs(actual - expected) - (atol + rtol * np.abs(expected))
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(excess), np.inf, excess))


def check_output(actual: Any, expected: Any, *, atol: float = 1e-5, rtol: float = 1e-5) -> None:
    """Compare shape, type, LoD and values, without broadcasting.

    Parameters
    ----------
    actual, expected : array_like, LoDTensor, or tuples of them
    atol, rtol : float
        An element may be off by ``atol + rtol * abs(expected)``, or an integer by `atol` alone.
        NaN matches only NaN.

    Raises
    ------
    AssertionError
        Naming the worst element.

    Examples
    --------
    >>> pyx_ops.testing.check_output(np.array([1.0, 2.5]), np.array([1.0, 2.0]))
    Traceback (most recent call last):
    AssertionError: 1 of 2 elements differ; the worst is (1,): got 2.5, expected 2.0
    """
    if isinstance(actual, tuple) and isinstance(expected, tuple | list):
        if len(actual) != len(expected):
            raise AssertionError(f"got {len(actual)} results, expected {len(expected)}")
        for pair in zip(actual, expected, strict=True):
            check_output(*pair, atol=atol, rtol=rtol)
        return
    lods = [value.lod if isinstance(value, LoDTensor) else None for value in (actual, expected)]
    actual, expected = _values(actual), _values(expected)
    for name, got, wanted in (
        ("LoD", *lods),
        ("shape", actual.shape, expected.shape),
        ("type", actual.dtype.name, expected.dtype.name),
    ):
        if got != wanted:
            raise AssertionError(f"got {name} {got}, expected {wanted}")
    excess = _excess(actual.ravel(), expected.ravel(), atol, rtol)
    if wrong := np.count_nonzero(excess > 0):
        place = _place(int(excess.argmax()), actual.shape)
        raise AssertionError(
            f"{wrong} of {actual.size} elements differ; the worst is {place}: "
            f"got {actual[place]}, expected {expected[place]}"
        )


def _real(value: Any, name: str) -> Array:
    array = _values(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be real, got {array.dtype}")
    return array


class _Differences:
    """Central differences of an operator at one point, under a random gradient."""

    def __init__(self, forward: Callable[[Any], Any], x: Any, rng: np.random.Generator) -> None:
        self.forward, self.x, self.rng = forward, x, rng
        rows = x.data if isinstance(x, LoDTensor) else x
        self.like_x: Callable[[Array], Any] = (
            cast(Any, rows).double().new_tensor
            if is_tensor(rows)
            else partial(np.asarray, like=dispatch(rows, "x")[1])
        )
        self.point = np.array(_real(x, "x"), np.float64, order="C")
        if not np.isfinite(self.point).all():
            raise ValueError("x must be finite")
        centre = self._evaluate(slice(0), 0)
        if centre.dtype.kind != "f":
            raise TypeError(f"forward must return floats, got {centre.dtype}")
        self.g = rng.standard_normal(centre.shape)
        self.signs = rng.choice([-1.0, 1.0], self.point.size)
        self.eps = float(np.finfo(centre.dtype).eps)
        self.roundings = self.eps * np.abs(np.where(np.isfinite(centre), centre, 0), dtype=float)

    def _evaluate(self, part: Any, change: Any) -> Array:
        moved = self.point.copy()
        moved.reshape(-1)[part] += change
        given = self.like_x(moved)
        result = self.forward(
            with_levels(self.x, None, given) if isinstance(self.x, LoDTensor) else given
        )
        return _real(result, "forward's result").copy()

    def _change(self, part: Any, step: Any) -> Array:
        with np.errstate(all="ignore"):
            above, below = self._evaluate(part, step), self._evaluate(part, -step)
            return np.where(above == below, 0, above.astype(np.float64) - below)

    def slope(self, part: Any, step: float, direction: Any = 1) -> tuple[float, float]:
        """Return the slope, and how much of it may be rounding."""
        change = self._change(part, step * direction)
        rounding = np.linalg.norm((self.roundings * self.g)[change != 0])
        return float(np.vdot(change, self.g)) / (2 * step), float(rounding) / step

    def resolves(self, step: float, margin: float) -> bool:
        """Whether a step changes the result by `margin` times its rounding."""
        change = np.abs(self._change(slice(None), step * self.signs))
        return bool((change > margin * self.roundings.max(initial=0)).any())

    def step(self, delta: float | None) -> float:
        if delta is not None and not delta > 0:
            raise ValueError(f"delta must be positive, got {delta}")
        spread = max(np.ptp(self.point), 1e-2 * np.abs(self.point).max()) if self.point.size else 0
        first = delta or 1e-6 * float(spread) or 1e-6
        margin = 1e3 if delta else min(16 / self.eps**0.5, 0.1 / self.eps)
        steps = (first * 10.0**power for power in range(30))
        enough = next((step for step in steps if self.resolves(step, margin)), first)  # or constant
        if delta and enough != delta:
            raise ValueError(f"rounding hides a delta of {delta}; it needs to be about {enough:g}")
        return enough


def _suspects(differences: _Differences, step: float, claimed: Array) -> Array:
    """Choose the elements to check: all of a small array, and the likeliest of a large one."""
    if claimed.size <= _MAX_EXHAUSTIVE:
        return np.arange(claimed.size)

    def error(start: int, stop: int) -> float:
        part, signs = slice(start, stop), differences.signs[start:stop]
        return differences.slope(part, step, signs)[0] - float(claimed[part] @ signs)

    # Bisect towards the larger error along a random direction. That finds even one wrong element.
    start, stop = 0, claimed.size
    whole = error(start, stop)
    while stop - start > 1:
        middle = (start + stop) // 2
        left = error(start, middle)
        if abs(left) >= abs(whole - left):
            stop, whole = middle, left
        else:
            start, whole = middle, whole - left
    largest = np.argpartition(np.abs(claimed), -_SAMPLES)[-_SAMPLES:]
    return np.unique([start, *largest, *differences.rng.integers(claimed.size, size=_SAMPLES)])


def check_grad(
    forward: Callable[[Any], Any],
    backward: Callable[[Array], Any],
    x: Any,
    *,
    delta: float | None = None,
    max_relative_error: float = 1e-3,
    seed: int = 0,
) -> None:
    """Compare ``backward(g)`` with central differences of `forward`, under a random ``g``.

    Up to 1024 elements are all checked. In a larger array the check takes a sample, and the
    element that a search along a random direction finds to be most wrong.

    Parameters
    ----------
    forward : callable
        Takes an array like `x`, in float64, and returns an array or LoDTensor.
    backward : callable
        Takes the gradient of that result, and returns the gradient of `x`.
    x : array_like or LoDTensor
        Where to check. `forward` must be differentiable there: for a maximum, avoid ties.
    delta : float, optional
        The step. By default a millionth of the range of `x`, or more if rounding would hide that.
    max_relative_error : float
        Relative to the element's gradient, or to a thousandth of the largest if that is more.
        There is no absolute floor, so the scale of the gradient makes no difference.
    seed : int

    Raises
    ------
    AssertionError
        Naming the worst element.

    Examples
    --------
    >>> x = np.array([1.0, 2.0, 3.0])
    >>> pyx_ops.testing.check_grad(np.square, lambda g: 2 * x * g, x)
    >>> pyx_ops.testing.check_grad(np.square, lambda g: 2.02 * x * g, x)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: the gradient is off by a relative 0.0099 at ...
    """
    differences = _Differences(forward, x, np.random.default_rng(seed))
    step, shape = differences.step(delta), differences.point.shape
    claimed = _real(backward(differences.like_x(differences.g.copy())), "backward's result")
    if claimed.shape != shape:
        raise AssertionError(f"backward gave shape {claimed.shape}, but x has shape {shape}")
    claimed = claimed.astype(np.float64).ravel()
    if not np.isfinite(claimed).all():
        worst = int(np.isfinite(claimed).argmin())
        raise AssertionError(f"backward gave {claimed[worst]} at {_place(worst, shape)}")

    suspects = _suspects(differences, step, claimed)
    measured = np.array([differences.slope(element, step) for element in suspects]).reshape(-1, 2)
    largest = np.abs(measured[np.isfinite(measured[:, 0]), 0]).max(initial=0)
    floor = max(1e-3 * largest, np.finfo(float).tiny)

    def error(element: int, value: float, rounding: float) -> float:
        gap = abs(claimed[element] - value) - rounding
        return float(gap / max(abs(claimed[element]), abs(value), floor))

    errors = np.array(list(map(error, suspects, *measured.T)))
    # A step may cross a kink, such as a near tie between two maxima, or leave the domain.
    smaller = [s for s in (step / 1e2, step / 1e4) if differences.resolves(s, 1e4)]
    for rank in np.argsort(-np.nan_to_num(errors, nan=np.inf)):
        element = suspects[rank]
        if errors[rank] <= max_relative_error:
            return
        if not any(
            error(element, *differences.slope(element, s)) <= max_relative_error for s in smaller
        ):
            raise AssertionError(
                f"the gradient is off by a relative {errors[rank]:.2g} at "
                f"{_place(element, shape)}: backward gave {claimed[element]:.6g}, "
                f"central differences {measured[rank, 0]:.6g}"
            )
