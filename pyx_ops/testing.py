"""Checks for an operator's output and gradient, for this package's operators and for yours."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyx_ops._backends import dispatch, on_host
from pyx_ops._lod import LoDTensor, with_data
from pyx_ops._types import Array, Shape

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
    if isinstance(actual, tuple) and isinstance(expected, tuple):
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


def _suspects(
    slope: Callable[[Any, Any], float], claimed: Array, rng: np.random.Generator
) -> Array:
    """Choose the elements to check: all of a small array, and the likeliest of a large one."""
    if claimed.size <= _MAX_EXHAUSTIVE:
        return np.arange(claimed.size)
    signs = rng.choice([-1.0, 1.0], claimed.size)

    def error(start: int, stop: int) -> float:
        part = slice(start, stop)
        return slope(part, signs[part]) - float(claimed[part] @ signs[part])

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
    return np.unique([start, *largest, *rng.integers(claimed.size, size=_SAMPLES)])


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
        The step. By default a millionth of the range of `x`.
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
    point = np.array(_values(x), np.float64, order="C")
    if not np.isfinite(point).all():
        raise ValueError("x must be finite")
    if delta is None:
        spread = max(1e-6 * np.ptp(point), 1e-8 * np.abs(point).max()) if point.size else 0
        delta = float(spread) or 1e-6
    if not delta > 0:
        raise ValueError(f"delta must be positive, got {delta}")

    like_x = partial(np.asarray, like=dispatch(x.data if isinstance(x, LoDTensor) else x, "x")[1])

    def evaluate(part: Any, change: Any) -> Array:
        moved = point.copy()
        moved.reshape(-1)[part] += change
        given = with_data(x, like_x(moved)) if isinstance(x, LoDTensor) else like_x(moved)
        return _values(forward(given)).astype(np.float64)

    rng = np.random.default_rng(seed)
    g = rng.standard_normal(evaluate(slice(0), 0).shape)
    claimed = _values(backward(like_x(g.copy()))).astype(np.float64)
    if claimed.shape != point.shape:
        raise AssertionError(f"backward gave shape {claimed.shape}, but x has shape {point.shape}")
    claimed = claimed.ravel()
    if not np.isfinite(claimed).all():
        worst = int(np.isfinite(claimed).argmin())
        raise AssertionError(f"backward gave {claimed[worst]} at {_place(worst, point.shape)}")

    def slope(part: Any, direction: Any, step: float = delta) -> float:
        # Subtracting before the sum cancels the untouched outputs exactly.
        change = evaluate(part, step * direction) - evaluate(part, -step * direction)
        return float(np.vdot(change, g)) / (2 * step)

    suspects = _suspects(slope, claimed, rng)
    measured = np.array([slope(element, 1) for element in suspects])
    floor = max(1e-3 * np.abs(measured).max(initial=0), np.finfo(float).tiny)

    def error(element: int, value: float) -> float:
        return float(abs(claimed[element] - value) / max(abs(claimed[element]), abs(value), floor))

    errors = np.array(list(map(error, suspects, measured)))
    for rank in np.argsort(-np.nan_to_num(errors, nan=np.inf)):
        if errors[rank] <= max_relative_error:
            return
        # The step may have crossed a kink, such as a near tie between two maxima.
        element = suspects[rank]
        if not error(element, slope(element, 1, delta / 100)) <= max_relative_error:
            raise AssertionError(
                f"the gradient is off by a relative {errors[rank]:.2g} at "
                f"{_place(element, point.shape)}: backward gave {claimed[element]:.6g}, "
                f"central differences {measured[rank]:.6g}"
            )
