"""Resizing, and PaddlePaddle's trilinear operator on top of it."""

from numpy.typing import ArrayLike, DTypeLike

from pyx_ops._backends import Backend, dispatch, operator
from pyx_ops._plans import resize as plans
from pyx_ops._plans.resize_grids import affine
from pyx_ops._types import Array, Box, Integers, Names, Scales


def _run(backend: Backend, plan: plans.ResizePlan, array: Array, out: Array | None) -> Array:
    return (backend.run_nearest if plan.moves else backend.run_resize)(plan, array, out)


@operator
def resize(
    x: ArrayLike,
    size: Integers | None = None,
    *,
    scale: Scales | None = None,
    axes: Integers | None = None,
    mode: Names = "linear",
    align: Names = "half_pixel",
    antialias: bool = False,
    box: Box | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Resample an array along any number of axes. Three axes are trilinear interpolation.

    Parameters
    ----------
    x : array_like
        Integers or floats, in any layout. ``"nearest"`` also takes bool and complex.
    size : int or tuple of int, optional
        The new length O of each resized axis. Give this or `scale`.
    scale : float or tuple of float, optional
        Sets ``O = round(L * scale)`` for an axis of length L. The grid always follows from L and O.
    axes : int or tuple of int, optional
        The resized axes. By default the last n, where a per-axis argument has n values.
    mode : {"linear", "nearest", "cubic", "spline", "area"}, or one per axis
        Cubic is Keys' kernel, spline the interpolating cubic B-spline, and area the mean over each
        output's cell. Beyond the edge, the edge sample continues.
    align : {"half_pixel", "corners", "asymmetric"}, or one per axis
        Output j samples at ``(j + 0.5) L / O - 0.5``, ``j (L - 1) / (O - 1)`` or ``j L / O``.
    antialias : bool
        Widen linear and cubic filters where they shrink, as Pillow does.
    box : (lo, hi), or one per axis, optional
        The part of the input that the result covers, where ``(0, L)`` is the whole axis. It may be
        fractional, or reach outside.
    dtype : dtype, optional
        The result's type, by default that of `x`. Integers are rounded once, to nearest with ties
        to even, and saturate; NaN becomes 0.
    out : ndarray, optional
        Receives the result, and is returned.

    Returns
    -------
    ndarray
        Laid out like `x`.

    Examples
    --------
    >>> pyx_ops.resize([0.0, 4.0], 4)
    array([0., 1., 3., 4.])
    >>> pyx_ops.resize(np.ones((2, 10, 12, 14), np.int16), scale=1.5, axes=(1, 2, 3)).shape
    (2, 15, 18, 21)
    """
    backend, x = dispatch(x, "x")
    plan = plans.forward(x.shape, x.dtype, size, scale, axes, mode, align, antialias, box, dtype)
    return _run(backend, plan, x, out)


@operator
def resize_backward(
    grad: ArrayLike,
    input_shape: Integers,
    *,
    axes: Integers | None = None,
    mode: Names = "linear",
    align: Names = "half_pixel",
    antialias: bool = False,
    box: Box | None = None,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `resize` with respect to its input.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the result: float16, float32 or float64.
    input_shape : tuple of int
        The whole shape of the input.
    axes, mode, align, antialias, box, out
        As in `resize`. If nothing names the axes, they are those whose lengths differ.

    Returns
    -------
    ndarray
        Of `input_shape`, laid out like `grad`.

    Examples
    --------
    >>> pyx_ops.resize_backward([1.0, 1.0, 0.0, 0.0], (2,))
    array([1.75, 0.25])
    """
    backend, grad = dispatch(grad, "grad")
    plan = plans.backward(grad.shape, grad.dtype, input_shape, axes, mode, align, antialias, box)
    return _run(backend, plan, grad, out)


def resize_affine(
    input_size: Integers, size: Integers, *, align: Names = "half_pixel", box: Box | None = None
) -> Array:
    """Return the matrix that maps an index in the result of `resize` to one in its input.

    A NIfTI image's new affine is ``image.affine @ resize_affine(old_shape, new_shape)``.

    Parameters
    ----------
    input_size, size : tuple of int
        The lengths of the n resized axes, before and after.
    align, box
        As in `resize`.

    Returns
    -------
    ndarray
        (n + 1) by (n + 1), for homogeneous coordinates.

    Examples
    --------
    >>> pyx_ops.resize_affine((4,), (8,))
    array([[ 0.5 , -0.25],
           [ 0.  ,  1.  ]])
    """
    return affine(input_size, size, align, box)


@operator
def trilinear_interp(
    x: ArrayLike,
    out_size: Integers | None = None,
    *,
    scale: Scales | None = None,
    actual_shape: Integers | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
    out: Array | None = None,
) -> Array:
    """Resize a batch of volumes with the options and defaults of PaddlePaddle's operator.

    Parameters
    ----------
    x : array_like
        5-D, as `data_format` says.
    out_size, actual_shape : tuple of int, optional
        The new depth, height and width. `actual_shape` wins over `out_size`, and that over `scale`.
    scale : float or tuple of float, optional
        Sets ``O = int(L * scale)``.
    align_corners : bool
        True is ``align="corners"`` of `resize`. An axis with O = 1 always takes sample 0.
    align_mode : {0, 1}
        Without `align_corners`, 0 is ``"half_pixel"`` and 1 is ``"asymmetric"``.
    data_format : {"NCDHW", "NDHWC"}
    out : ndarray, optional
        Receives the result, and is returned.

    Returns
    -------
    ndarray
        Of the type and layout of `x`.

    Examples
    --------
    >>> pyx_ops.trilinear_interp([[[[[0.0, 3.0]]]]], (1, 1, 4))
    array([[[[[0., 1., 2., 3.]]]]])
    """
    backend, x = dispatch(x, "x")
    plan = plans.trilinear_forward(
        x.shape, x.dtype, out_size, scale, actual_shape, align_corners, align_mode, data_format
    )
    return _run(backend, plan, x, out)


@operator
def trilinear_interp_backward(
    grad: ArrayLike,
    input_shape: Integers,
    *,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
    out: Array | None = None,
) -> Array:
    """Return the gradient of `trilinear_interp` with respect to its input.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the result: float16, float32 or float64.
    input_shape : tuple of int
        The five lengths of the input.
    align_corners, align_mode, data_format, out
        As in `trilinear_interp`.

    Returns
    -------
    ndarray
        Of `input_shape`, laid out like `grad`.

    Examples
    --------
    >>> pyx_ops.trilinear_interp_backward(np.ones((1, 1, 1, 1, 3)), (1, 1, 1, 1, 2))
    array([[[[[1.5, 1.5]]]]])
    """
    backend, grad = dispatch(grad, "grad")
    plan = plans.trilinear_backward(
        grad.shape, grad.dtype, input_shape, align_corners, align_mode, data_format
    )
    return _run(backend, plan, grad, out)
