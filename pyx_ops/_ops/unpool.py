"""Max unpooling."""

from numpy.typing import ArrayLike

from pyx_ops._backends import dispatch, operator
from pyx_ops._plans import unpool as plans
from pyx_ops._types import Array, Integers, Padding


@operator
def max_unpool(
    x: ArrayLike,
    indices: ArrayLike,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    *,
    size: Integers | None = None,
    axes: Integers | None = None,
    out: Array | None = None,
) -> Array:
    """Write each pooled value back at its index, in an array of zeros.

    Parameters
    ----------
    x : array_like
        Pooled values: bool, integers, floats or complex.
    indices : array_like
        From `max_pool`, of any integer type. Of duplicates, the last in row-major order wins.
    kernel_size, stride, padding, axes
        As in `max_pool`.
    size : tuple of int, optional
        The result's lengths on the pooled axes, or its whole shape; an index out of range then
        raises IndexError. By default ``(L - 1) * stride + kernel_size - before - after``, and an
        index outside its own window raises ValueError: the input of the pooling was longer.
    out : ndarray, optional
        Receives the result, and is returned.

    Returns
    -------
    ndarray
        Of the type and layout of `x`.

    Examples
    --------
    >>> pyx_ops.max_unpool([[5, 8]], [[1, 6]], (2, 2))
    array([[0, 5, 0, 0],
           [0, 0, 8, 0]])
    """
    backend, x = dispatch(x, "x")
    indices = backend.as_array(indices, "indices")
    plan = plans.forward(
        x.shape, x.dtype, indices.shape, indices.dtype, kernel_size, stride, padding, size, axes
    )
    return backend.run_unpool(plan, x, indices, out)


@operator
def max_unpool_backward(
    grad: ArrayLike,
    indices: ArrayLike,
    kernel_size: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    *,
    axes: Integers | None = None,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `max_unpool`. Of duplicate indices, only the last gets any.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the result: float16, float32 or float64.
    indices, kernel_size, stride, padding, axes, out
        As in `max_unpool`.

    Returns
    -------
    ndarray
        Of the shape of `indices`, laid out like `grad`.

    Examples
    --------
    >>> pyx_ops.max_unpool_backward([1.0, 2.0, 3.0], [1, 1], 2, 1)
    array([0., 2.])
    """
    backend, grad = dispatch(grad, "grad")
    indices = backend.as_array(indices, "indices")
    plan = plans.backward(
        grad.shape, grad.dtype, indices.shape, indices.dtype, kernel_size, stride, padding, axes
    )
    return backend.run_unpool(plan, grad, indices, out)
