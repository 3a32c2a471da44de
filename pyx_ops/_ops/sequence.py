"""Expanding rows to the lengths of a batch of sequences, and pooling each sequence to a row."""

from typing import Any, Literal, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from pyx_ops._backends import Backend, dispatch, on_host, operator
from pyx_ops._lod import LoDTensor, last_level, only_level, with_levels
from pyx_ops._ops.pairs import into_pair
from pyx_ops._plans import sequence as plans
from pyx_ops._types import Array, Integers, is_on_gpu


def _rows(value: Any) -> Any:
    return value.data if isinstance(value, LoDTensor) else value


def _measured(
    rows: Any, name: str, lengths: Any, lengths_name: str
) -> tuple[Backend, Array, Any, int, int]:
    backend, rows = dispatch(rows, name)
    # Lengths may be on either side, and only the GPU can use them where they are.
    if type(lengths) is not np.ndarray and not (is_on_gpu(rows) and is_on_gpu(lengths)):
        lengths = on_host(lengths, lengths_name)
    return backend, rows, *backend.measure(lengths, lengths_name)


# The operators themselves, which know no LoDTensor.


@operator
def _sequence_expand_as(x: Any, y: Any, out: Array | None) -> Array:
    backend, x, sequences, count, total = _measured(x, "x", y, "y")
    plan = plans.forward(x.shape, x.dtype, count, total)
    return backend.run_spread(plan, x, sequences, None, out)


@operator
def _sequence_expand_as_backward(grad: Any, y: Any, out: Array | None) -> Array:
    backend, grad, sequences, count, total = _measured(grad, "grad", y, "y")
    plan = plans.backward(grad.shape, grad.dtype, count, total)
    return backend.run_reduce(plan, grad, sequences, out, None)[0]


@operator
def _sequence_pool(
    x: Any, lengths: Any, mode: str, fill: float, return_indices: bool, out: Any
) -> Any:
    backend, x, sequences, count, total = _measured(x, "x", lengths, "lengths")
    plan = plans.pool(x.shape, x.dtype, count, total, mode, fill, return_indices)
    if not return_indices:
        return backend.run_reduce(plan, x, sequences, out, None)[0]
    return into_pair(out, backend.run_reduce, plan, x, sequences)


@operator
def _sequence_pool_backward(
    grad: Any, lengths: Any, mode: str, indices: Any, out: Array | None
) -> Array:
    backend, grad, sequences, count, total = _measured(grad, "grad", lengths, "lengths")
    indices = None if indices is None else backend.as_array(indices, "indices")
    described = None if indices is None else (indices.shape, indices.dtype)
    plan = plans.pool_backward(grad.shape, grad.dtype, count, total, mode, described)
    return backend.run_spread(plan, grad, sequences, indices, out)


@overload
def sequence_expand_as(x: ArrayLike, y: LoDTensor, *, out: Array | None = None) -> LoDTensor: ...
@overload
def sequence_expand_as(x: ArrayLike, y: Integers, *, out: Array | None = None) -> Array: ...
def sequence_expand_as(
    x: ArrayLike, y: LoDTensor | Integers, *, out: Array | None = None
) -> LoDTensor | Array:
    """Repeat row i of `x` as often as sequence i of `y` is long. A length of 0 drops the row.

    Parameters
    ----------
    x : array_like or LoDTensor
        One row for each sequence: bool, integers, floats or complex. Its own structure is ignored.
    y : LoDTensor with one level, or a list of lengths
        Only the lengths are used.
    out : ndarray, optional
        Receives the rows. It is returned, or is the `data` of the LoDTensor that is.

    Returns
    -------
    LoDTensor or ndarray
        With the structure of `y`, if that is a LoDTensor.

    Examples
    --------
    >>> pyx_ops.sequence_expand_as([10, 20, 30], [2, 0, 1])
    array([10, 10, 30])
    >>> pyx_ops.sequence_expand_as([10, 20], pyx_ops.LoDTensor(np.zeros(3), [[1, 2]]))
    LoDTensor(array([10, 20, 20]), lod=[[1, 2]])
    """
    if not isinstance(y, LoDTensor):
        return _sequence_expand_as(_rows(x), y, out)
    return cast(LoDTensor, with_levels(y, None, _sequence_expand_as(_rows(x), only_level(y), out)))


def sequence_expand_as_backward(
    grad: ArrayLike, y: LoDTensor | Integers, *, out: Array | None = None
) -> Array:
    """Return the gradient of `sequence_expand_as`: the sum of each sequence's rows.

    Sums are taken in float64, so their error does not grow with the length.

    Parameters
    ----------
    grad : array_like or LoDTensor
        The gradient with respect to the result: float16, float32 or float64.
    y, out
        As in `sequence_expand_as`.

    Returns
    -------
    ndarray
        One row for each sequence, and 0 for an empty one.

    Examples
    --------
    >>> pyx_ops.sequence_expand_as_backward([1.0, 2.0, 4.0], [2, 0, 1])
    array([3., 0., 4.])
    """
    lengths = only_level(y) if isinstance(y, LoDTensor) else y
    return _sequence_expand_as_backward(_rows(grad), lengths, out)


@overload
def sequence_pool(
    x: ArrayLike,
    lengths: LoDTensor | Integers | None = None,
    *,
    mode: str = "sum",
    fill: float = 0,
    return_indices: Literal[False] = False,
    out: Array | None = None,
) -> Any: ...
@overload
def sequence_pool(
    x: ArrayLike,
    lengths: LoDTensor | Integers | None = None,
    *,
    mode: str,
    return_indices: Literal[True],
    fill: float = 0,
    out: tuple[Array, Array] | None = None,
) -> tuple[Any, Array]: ...
def sequence_pool(
    x: ArrayLike,
    lengths: LoDTensor | Integers | None = None,
    *,
    mode: str = "sum",
    fill: float = 0,
    return_indices: bool = False,
    out: Any = None,
) -> Any:
    """Reduce each sequence to one row.

    Parameters
    ----------
    x : array_like or LoDTensor
        The rows of every sequence: float16, float32 or float64. A LoDTensor's last level is pooled.
    lengths : list of int or LoDTensor, optional
        The length of each sequence, or a last level that has them, unless `x` is a LoDTensor.
    mode : {"sum", "mean", "max"}
        Sums are taken in float64. The first maximum wins, and NaN wins over everything.
    fill : float
        What an empty sequence gives.
    return_indices : bool
        With ``"max"``, also return the row of `x` that each maximum is in, or -1 if there is none.
    out : ndarray, or (values, indices) with `return_indices`, optional
        Receives the rows. It is returned, or is the `data` of the LoDTensor that is.

    Returns
    -------
    values : ndarray or LoDTensor
        A LoDTensor with the outer levels of `x`, if it has any.
    indices : ndarray of int64
        Only with `return_indices`.

    Examples
    --------
    >>> pyx_ops.sequence_pool([1.0, 5.0, 2.0], [2, 0, 1], mode="max", return_indices=True)
    (array([5., 0., 2.]), array([ 1, -1,  2]))
    >>> pyx_ops.sequence_pool(pyx_ops.LoDTensor([1.0, 5.0, 2.0], [[2], [2, 1]]), mode="mean")
    LoDTensor(array([3., 2.]), lod=[[2]])
    """
    if isinstance(x, LoDTensor) == (lengths is not None):
        raise ValueError("give either an array and its lengths, or a LoDTensor alone")
    if not isinstance(x, LoDTensor):
        return _sequence_pool(x, last_level(lengths), mode, fill, return_indices, out)
    pooled = _sequence_pool(x.data, last_level(x), mode, fill, return_indices, out)
    if return_indices:
        return with_levels(x, -1, pooled[0]), pooled[1]
    return with_levels(x, -1, pooled)


def sequence_pool_backward(
    grad: ArrayLike,
    lengths: LoDTensor | Integers,
    *,
    mode: str = "sum",
    indices: ArrayLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `sequence_pool` with respect to the rows.

    Parameters
    ----------
    grad : array_like or LoDTensor
        The gradient with respect to the pooled rows: float16, float32 or float64.
    lengths : list of int, or the LoDTensor that was pooled
    mode, out
        As in `sequence_pool`.
    indices : array_like, optional
        From `sequence_pool`, for ``"max"``. One outside its own sequence raises IndexError.

    Returns
    -------
    ndarray
        One row for each row that was pooled.

    Examples
    --------
    >>> pyx_ops.sequence_pool_backward([6.0, 7.0, 8.0], [2, 0, 1], mode="mean")
    array([3., 3., 8.])
    """
    return _sequence_pool_backward(_rows(grad), last_level(lengths), mode, indices, out)
