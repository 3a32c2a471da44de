"""Max pooling."""

from typing import Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike

from pyx_ops._backends import dispatch, operator
from pyx_ops._ops.pairs import into_pair
from pyx_ops._plans import pool as plans
from pyx_ops._plans.unpool import adaptive_backward, pool_backward
from pyx_ops._types import Array, Integers, Padding


@overload
def max_pool(
    x: ArrayLike,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    *,
    dilation: Integers = 1,
    ceil_mode: bool = False,
    axes: Integers | None = None,
    return_indices: Literal[False] = False,
    out: Array | None = None,
) -> Array: ...
@overload
def max_pool(
    x: ArrayLike,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    *,
    return_indices: Literal[True],
    index_dtype: DTypeLike | None = None,
    out: tuple[Array, Array] | None = None,
    dilation: Integers = 1,
    ceil_mode: bool = False,
    axes: Integers | None = None,
) -> tuple[Array, Array]: ...
@operator
def max_pool(
    x: ArrayLike,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    *,
    dilation: Integers = 1,
    ceil_mode: bool = False,
    axes: Integers | None = None,
    return_indices: bool = False,
    index_dtype: DTypeLike | None = None,
    out: Any = None,
) -> Array | tuple[Array, Array]:
    """Take the maximum of each window over one to three axes.

    Parameters
    ----------
    x : array_like
        Bool, integers or floats, in any layout.
    kernel_size, stride, dilation : int or tuple of int
        `stride` defaults to `kernel_size`.
    padding : int, "valid", "same", or an int or (before, after) per axis
        Padding never wins. ``"same"`` gives ``ceil(L / stride)`` windows.
    ceil_mode : bool
        Keep a last window that runs past the padding, unless it would start after the input.
    axes : int or tuple of int, optional
        The pooled axes. By default the last n, where a per-axis argument has n values.
    return_indices : bool
        Also return where each maximum lies: its row-major position within the pooled axes of `x`.
        The first maximum wins, and NaN wins over everything.
    index_dtype : {int32, int64}, optional
        By default int32, unless that cannot hold every position.
    out : ndarray, or (values, indices) with `return_indices`, optional
        Receives the result, and is returned.

    Returns
    -------
    values : ndarray
        Of the type and layout of `x`.
    indices : ndarray
        Only with `return_indices`.

    Examples
    --------
    >>> pyx_ops.max_pool([[1, 5, 2, 0], [3, 4, 8, 8]], (2, 2), return_indices=True)
    (array([[5, 8]]), array([[1, 6]], dtype=int32))
    """
    backend, x = dispatch(x, "x")
    plan = plans.forward(
        x.shape,
        x.dtype,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
        axes,
        return_indices,
        index_dtype,
    )
    if not return_indices:
        return backend.run_pool(plan, x, out, None)[0]
    return into_pair(out, backend.run_pool, plan, x)


@operator
def max_pool_backward(
    grad: ArrayLike,
    indices: ArrayLike,
    input_shape: Integers,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    *,
    dilation: Integers = 1,
    ceil_mode: bool = False,
    axes: Integers | None = None,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `max_pool`: each element of `grad` added at its index.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the pooled values: float16, float32 or float64.
    indices : array_like
        From `max_pool`, of any integer type. One out of range raises IndexError.
    input_shape : tuple of int
        The whole shape of the input.
    kernel_size, stride, padding, dilation, ceil_mode, axes, out
        As in `max_pool`.

    Returns
    -------
    ndarray
        Of `input_shape`, laid out like `grad`.

    Examples
    --------
    >>> pyx_ops.max_pool_backward([1.0, 2.0], [1, 1], (3,), 2, 1)
    array([0., 3., 0.])
    """
    backend, grad = dispatch(grad, "grad")
    indices = backend.as_array(indices, "indices")
    plan = pool_backward(
        grad.shape,
        grad.dtype,
        indices.shape,
        indices.dtype,
        input_shape,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
        axes,
    )
    return backend.run_unpool(plan, grad, indices, out)


@overload
def adaptive_max_pool(
    x: ArrayLike,
    size: Integers,
    *,
    axes: Integers | None = None,
    return_indices: Literal[False] = False,
    out: Array | None = None,
) -> Array: ...
@overload
def adaptive_max_pool(
    x: ArrayLike,
    size: Integers,
    *,
    return_indices: Literal[True],
    index_dtype: DTypeLike | None = None,
    out: tuple[Array, Array] | None = None,
    axes: Integers | None = None,
) -> tuple[Array, Array]: ...
@operator
def adaptive_max_pool(
    x: ArrayLike,
    size: Integers,
    *,
    axes: Integers | None = None,
    return_indices: bool = False,
    index_dtype: DTypeLike | None = None,
    out: Any = None,
) -> Array | tuple[Array, Array]:
    """Take the maximum of `size` even windows on each of one to three axes.

    Window j of O on an axis of length L is ``[floor(j L / O), ceil((j + 1) L / O))``.

    Parameters
    ----------
    x : array_like
        Bool, integers or floats, in any layout.
    size : int or tuple of int
        The result's length on each pooled axis. 1 is global pooling.
    axes, return_indices, index_dtype, out
        As in `max_pool`.

    Returns
    -------
    values : ndarray
        Of the type and layout of `x`.
    indices : ndarray
        Only with `return_indices`.

    Examples
    --------
    >>> pyx_ops.adaptive_max_pool([1, 2, 9, 4, 5], 2, return_indices=True)
    (array([9, 9]), array([2, 2], dtype=int32))
    >>> pyx_ops.adaptive_max_pool(np.ones((8, 64, 7, 7)), (1, 1)).shape
    (8, 64, 1, 1)
    """
    backend, x = dispatch(x, "x")
    plan = plans.adaptive(x.shape, x.dtype, size, axes, return_indices, index_dtype)
    if not return_indices:
        return backend.run_pool(plan, x, out, None)[0]
    return into_pair(out, backend.run_pool, plan, x)


@operator
def adaptive_max_pool_backward(
    grad: ArrayLike,
    indices: ArrayLike,
    input_shape: Integers,
    size: Integers,
    *,
    axes: Integers | None = None,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `adaptive_max_pool`: each element of `grad` added at its index.

    Parameters
    ----------
    grad, indices, input_shape
        As in `max_pool_backward`.
    size, axes, out
        As in `adaptive_max_pool`.

    Returns
    -------
    ndarray
        Of `input_shape`, laid out like `grad`.

    Examples
    --------
    >>> pyx_ops.adaptive_max_pool_backward([1.0, 2.0], [2, 2], (5,), 2)
    array([0., 0., 3., 0., 0.])
    """
    backend, grad = dispatch(grad, "grad")
    indices = backend.as_array(indices, "indices")
    plan = adaptive_backward(
        grad.shape, grad.dtype, indices.shape, indices.dtype, input_shape, size, axes
    )
    return backend.run_unpool(plan, grad, indices, out)
