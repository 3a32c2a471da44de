"""Each resize filter as a dense matrix, from its definition, in exact fractions where it can be."""

from fractions import Fraction
from math import floor

import numpy as np

HALF = Fraction(1, 2)


def spacing_and_coordinates(length, size, align, box):
    low, high = map(Fraction, box or (0, length))
    if align == "corners":
        step = (high - low - 1) / (size - 1) if size > 1 else 0
        return step, [low + j * step for j in range(size)]
    step, shift = (high - low) / size, HALF if align == "half_pixel" else 0
    return step, [low + (j + shift) * step - shift for j in range(size)]


def tent(x):
    return max(1 - abs(x), 0)


def keys(x, a):
    x = abs(x)
    if x <= 1:
        return (a + 2) * x**3 - (a + 3) * x**2 + 1
    return a * x**3 - 5 * a * x**2 + 8 * a * x - 4 * a if x < 2 else 0


def b_spline(x):
    x = abs(x)
    return Fraction(2, 3) - x**2 + x**3 / 2 if x < 1 else max(2 - x, 0) ** 3 / 6


def _row(place, step, length, mode, align, antialias):
    """Weights by sample, which may lie beyond the edges."""
    if mode == "nearest":
        return {floor(place + (0 if align == "asymmetric" else HALF)): 1}
    if mode == "area":
        low, high = place + HALF - step / 2, place + HALF + step / 2
        return {
            i: (min(high, i + 1) - max(low, i)) / step for i in range(floor(low), floor(high) + 1)
        }
    a = Fraction(-1, 2) if antialias else Fraction(-3, 4)
    kernel = tent if mode == "linear" else lambda x: keys(x, a)
    if not antialias:
        return {i: kernel(i - place) for i in range(floor(place) - 1, floor(place) + 3)}
    place, stretch = min(max(place, -HALF), length - HALF), max(abs(step), 1)
    near = range(max(floor(place - 2 * stretch), 0), min(floor(place + 2 * stretch) + 1, length))
    weights = {i: kernel((i - place) / stretch) for i in near}
    return {i: weight / sum(weights.values()) for i, weight in weights.items()}


def _spline_matrix(length, places):
    """Solve for the spline through the samples, continued far enough to stand for infinity."""
    margin = 40 + floor(max(0, -min(places), max(places) - length))
    knots = np.arange(-margin, length + margin)
    through = (4 * np.eye(len(knots)) + np.eye(len(knots), k=1) + np.eye(len(knots), k=-1)) / 6
    coefficients = np.linalg.solve(through, np.eye(length)[np.clip(knots, 0, length - 1)])
    rows = [[(i, b_spline(i - p)) for i in range(floor(p) - 1, floor(p) + 3)] for p in places]
    return np.array([sum(float(w) * coefficients[i + margin] for i, w in row) for row in rows])


def matrix(length, size, mode="linear", align="half_pixel", antialias=False, box=None, dtype=float):
    step, places = spacing_and_coordinates(length, size, align, box)
    if mode == "spline":
        return _spline_matrix(length, places)
    exact = np.zeros((size, length), dtype)
    for j, place in enumerate(places):
        weights = {}
        for i, weight in _row(place, step, length, mode, align, antialias).items():
            edge = min(max(i, 0), length - 1)
            weights[edge] = weights.get(edge, 0) + weight
        exact[j, list(weights)] = list(weights.values())
    return exact
