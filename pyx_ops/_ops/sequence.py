"""Expanding rows to the lengths of a batch of sequences."""

from collections.abc import Callable
from typing import Any, overload

from numpy.typing import ArrayLike

from pyx_ops._backends import dispatch, on_host
from pyx_ops._lod import LoDTensor, only_level, with_data
from pyx_ops._plans import sequence as plans
from pyx_ops._types import Array, Integers, is_on_gpu


def _run(
    planner: Callable[..., plans.SequencePlan], rows: Any, name: str, y: Any, out: Array | None
) -> Array:
    backend, rows = dispatch(rows.data if isinstance(rows, LoDTensor) else rows, name)
    lengths = only_level(y, "y") if isinstance(y, LoDTensor) else y
    # Lengths may be on either side, and only the GPU can use them where they are.
    lengths = dispatch(lengths, "y")[1] if is_on_gpu(rows) else on_host(lengths, "y")
    sequences, count, total = backend.measure(lengths, "y")
    return backend.run_sequence(planner(rows.shape, rows.dtype, count, total), rows, sequences, out)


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
    rows = _run(plans.forward, x, "x", y, out)
    return with_data(y, rows) if isinstance(y, LoDTensor) else rows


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
    return _run(plans.backward, grad, "grad", y, out)
