"""Slow, obvious definitions of each operator, sharing nothing with the package."""

from fractions import Fraction
from itertools import product
from math import floor

import numpy as np

from tests.reference_filters import matrix as filter_matrix


def apply_matrix(x, matrix, axis):
    """A sample of weight zero has no effect, even if it is NaN."""
    x = np.moveaxis(x, axis, -1)
    with np.errstate(invalid="ignore"):
        rows = [(x[..., row != 0] * row[row != 0]).sum(axis=-1) for row in matrix]
    return np.stack(rows, axis=axis)


def resize(x, sizes, axes, aligns):
    """In float64, unrounded."""
    x = np.asarray(x, np.float64)
    for size, axis, align in zip(sizes, axes, aligns, strict=True):
        x = apply_matrix(x, filter_matrix(x.shape[axis], size, align=align), axis)
    return x


def resize_backward(grad, input_shape, axes, aligns):
    grad = np.asarray(grad, np.float64)
    for axis, align in zip(axes, aligns, strict=True):
        grad = apply_matrix(
            grad, filter_matrix(input_shape[axis], grad.shape[axis], align=align).T, axis
        )
    return grad


def windows(length, kernel, stride, padding, dilation, ceil_mode):
    """The real positions in each window of one axis."""
    span = dilation * (kernel - 1) + 1
    if padding == "same":
        count = -(-length // stride)
        before = max((count - 1) * stride + span - length, 0) // 2
    else:
        before, after = (padding, padding) if isinstance(padding, int) else padding
        room = Fraction(length + before + after - span, stride)
        count = (-floor(-room) if ceil_mode else floor(room)) + 1
        if ceil_mode and (count - 1) * stride >= length + before:
            count -= 1
    starts = [j * stride - before for j in range(count)]
    return [
        [p for p in range(start, start + span, dilation) if 0 <= p < length] for start in starts
    ]


def adaptive_windows(length, size):
    return [range(j * length // size, -(-(j + 1) * length // size)) for j in range(size)]


def _flattened(x, axes):
    """View as (others, cells of `axes`), and give the function that restores such a view."""
    axes = sorted(axis % x.ndim for axis in axes)
    last = list(range(x.ndim - len(axes), x.ndim))
    moved = np.moveaxis(x, axes, last)
    others, lengths = moved.shape[: last[0]], moved.shape[last[0] :]

    def restore(flat, new_lengths):
        return np.moveaxis(flat.reshape(*others, *new_lengths), last, axes)

    return moved.reshape(int(np.prod(others)), int(np.prod(lengths))), lengths, restore


def max_pool(x, axes, axis_windows):
    """`axis_windows` are in ascending order of axis."""
    flat, lengths, restore = _flattened(x, axes)
    columns = []
    for window in product(*axis_windows):
        cells = np.ravel_multi_index(np.ix_(*window), lengths).ravel()
        columns.append(cells[flat[:, cells].argmax(axis=1)])
    indices = np.stack(columns, axis=1)
    sizes = [len(windows) for windows in axis_windows]
    values = np.take_along_axis(flat, indices, axis=1)
    return restore(values, sizes), restore(indices, sizes).astype(np.int32)


def scatter(x, indices, shape, axes, add):
    flat, _, restore = _flattened(x, axes)
    cells = _flattened(indices, axes)[0]
    lengths = [shape[axis] for axis in sorted(axis % x.ndim for axis in axes)]
    total = np.promote_types(x.dtype, np.float32) if add else x.dtype
    full, rows = np.zeros((len(flat), int(np.prod(lengths))), total), np.arange(len(flat))
    for column in range(flat.shape[1]):
        if add:
            full[rows, cells[:, column]] += flat[:, column]
        else:
            full[rows, cells[:, column]] = flat[:, column]
    return restore(full.astype(x.dtype), lengths)


def max_unpool_backward(grad, indices, axes):
    cells, sizes, restore = _flattened(indices, axes)
    flat, rows = _flattened(grad, axes)[0].copy(), np.arange(len(cells))
    result = np.zeros(cells.shape, grad.dtype)
    for column in reversed(range(cells.shape[1])):
        result[:, column] = flat[rows, cells[:, column]]
        flat[rows, cells[:, column]] = 0
    return restore(result, sizes)


def sequence_sums(grad, lengths):
    """In long double, unrounded."""
    pieces = np.split(grad.astype(np.longdouble), np.cumsum(lengths))[: len(lengths)]
    return np.array([piece.sum(axis=0) for piece in pieces]).reshape(len(lengths), *grad.shape[1:])


def sequence_maxima(x, lengths, fill):
    values = np.full((len(lengths), *x.shape[1:]), fill, x.dtype)
    indices = np.full(values.shape, -1)
    ends = np.cumsum(lengths)
    for number in np.flatnonzero(lengths):
        start = ends[number] - lengths[number]
        rows = start + x[start : ends[number]].argmax(axis=0, keepdims=True)
        values[number], indices[number] = np.take_along_axis(x, rows, 0)[0], rows[0]
    return values, indices


def crop(x, shape, offsets, fill):
    result = np.full(shape, fill, x.dtype)
    places = [np.arange(size) + offset for size, offset in zip(shape, offsets, strict=True)]
    inside = [(p >= 0) & (p < length) for p, length in zip(places, x.shape, strict=True)]
    result[np.ix_(*inside)] = x[np.ix_(*(p[i] for p, i in zip(places, inside, strict=True)))]
    return result
