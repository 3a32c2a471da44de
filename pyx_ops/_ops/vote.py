"""Resizing class scores and label maps."""

from numpy.typing import ArrayLike, DTypeLike

from pyx_ops._backends import dispatch, operator
from pyx_ops._plans import vote as plans
from pyx_ops._types import Array, Box, Integers, Names


@operator
def resize_argmax(
    scores: ArrayLike,
    size: Integers,
    *,
    class_axis: int = 0,
    axes: Integers | None = None,
    mode: Names = "linear",
    align: Names = "half_pixel",
    box: Box | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Resize class scores and take the best class, without ever holding the resized scores.

    This is `resize` in floating point followed by ``np.argmax``, except where the top two scores
    differ only by rounding.

    Parameters
    ----------
    scores : array_like
        Integers or floats, in any layout.
    size : int or tuple of int
        The new length of each resized axis.
    class_axis : int
    axes : int or tuple of int, optional
        The resized axes of `scores`. By default the last n other than `class_axis`.
    mode : {"linear", "nearest"}, or one per axis
    align, box
        As in `resize`.
    dtype : dtype, optional
        By default the smallest unsigned type that holds every class.
    out : ndarray, optional
        Receives the result, and is returned. It may be a box inside a larger label volume.

    Returns
    -------
    ndarray
        Without the class axis, and otherwise laid out like `scores`.

    Examples
    --------
    >>> pyx_ops.resize_argmax([[0.9, 0.0], [0.7, 0.7], [0.0, 0.9]], 6)
    array([0, 0, 1, 1, 2, 2], dtype=uint8)
    """
    backend, scores = dispatch(scores, "scores")
    plan = plans.argmax(scores.shape, scores.dtype, size, class_axis, axes, mode, align, box, dtype)
    return backend.run_vote(plan, scores, out)


@operator
def resize_labels(
    labels: ArrayLike,
    size: Integers,
    *,
    axes: Integers | None = None,
    mode: Names = "linear",
    align: Names = "half_pixel",
    box: Box | None = None,
    out: Array | None = None,
) -> Array:
    """Resize a label map with smooth boundaries, and without inventing labels.

    Each output takes the label with the largest total weight among its samples. On a tie it takes
    the nearest sample's label if that is among the tied, and otherwise the lowest.

    Parameters
    ----------
    labels : array_like
        Bool or integers, in any layout. How many different ones there are does not matter.
    mode : {"linear", "nearest"}, or one per axis
    size, axes, align, box, out
        As in `resize`.

    Returns
    -------
    ndarray
        Of the type and layout of `labels`.

    Examples
    --------
    >>> pyx_ops.resize_labels([[7, 1], [1, 1]], (4, 6))
    array([[7, 7, 7, 1, 1, 1],
           [7, 7, 7, 1, 1, 1],
           [1, 1, 1, 1, 1, 1],
           [1, 1, 1, 1, 1, 1]])
    """
    backend, labels = dispatch(labels, "labels")
    plan = plans.labels(labels.shape, labels.dtype, size, axes, mode, align, box)
    return backend.run_vote(plan, labels, out)
