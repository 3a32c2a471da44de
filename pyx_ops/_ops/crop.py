"""Cropping."""

import numpy as np
from numpy.typing import ArrayLike

from pyx_ops._backends import dispatch, operator
from pyx_ops._lod import LoDTensor
from pyx_ops._plans import crop as plans
from pyx_ops._plans.arguments import fill_item
from pyx_ops._types import Array, Integers, Offset


@operator
def crop(
    x: ArrayLike,
    size: Integers | None = None,
    offset: Offset = 0,
    *,
    like: ArrayLike | None = None,
    axes: Integers | None = None,
    fill: complex | None = None,
    out: Array | None = None,
) -> Array:
    """Return a copy of a window of an array.

    Parameters
    ----------
    x : array_like
        Bool, integers, floats or complex, in any layout.
    size : int or tuple of int, optional
        The window's length on each cropped axis. Give this or `like`.
    offset : int, "center", or one per axis
        Where the window starts, in axis order. ``"center"`` is ``(L - size) // 2``.
    like : array_like, optional
        An array whose lengths on the cropped axes, counted from the end, are the size.
    axes : int or tuple of int, optional
        The cropped axes. By default the last n, where a per-axis argument has n values or else
        `like` has n axes.
    fill : number, optional
        Lets the window leave the input, and fills what lies outside.
    out : ndarray, optional
        Receives the result, and is returned.

    Returns
    -------
    ndarray
        Of the type and layout of `x`.

    Examples
    --------
    >>> pyx_ops.crop(np.arange(16).reshape(4, 4), (2, 2), "center")
    array([[ 5,  6],
           [ 9, 10]])
    >>> pyx_ops.crop(np.arange(5), 4, 3, fill=-1)
    array([ 3,  4, -1, -1])
    """
    backend, x = dispatch(x, "x")
    like = like.data if isinstance(like, LoDTensor) else like
    like_shape = None if like is None else tuple(np.shape(like))
    item = None if fill is None else fill_item(fill, x.dtype)
    plan = plans.forward(x.shape, x.dtype, size, offset, like_shape, axes, item)
    return backend.run_crop(plan, x, out)


@operator
def crop_backward(
    grad: ArrayLike,
    input_shape: Integers,
    offset: Offset = 0,
    *,
    axes: Integers | None = None,
    fill: complex | None = None,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `crop`: zeros, with `grad` in the window.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the result: float16, float32 or float64.
    input_shape : tuple of int
        The whole shape of the input.
    offset, axes, fill, out
        As in `crop`. A single `offset` other than 0 or ``"center"`` needs `axes`.

    Returns
    -------
    ndarray
        Of `input_shape`, laid out like `grad`.

    Examples
    --------
    >>> pyx_ops.crop_backward([1.0, 2.0], (5,), 1)
    array([0., 1., 2., 0., 0.])
    """
    backend, grad = dispatch(grad, "grad")
    plan = plans.backward(grad.shape, grad.dtype, input_shape, offset, axes, fill)
    return backend.run_crop(plan, grad, out)
