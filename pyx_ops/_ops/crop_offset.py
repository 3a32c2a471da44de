"""The offset that lines up two branches of a network."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pyx_ops._plans.crop_offset import offset
from pyx_ops._types import Integers, Shape


class Layer(NamedTuple):
    """The geometry of a convolution or a pooling, for `crop_offset`.

    Parameters
    ----------
    kernel_size, stride, padding, dilation : int or tuple of int
        For every axis, or for each. `padding` is the padding before the input.
    transposed : bool
        Whether it is a transposed convolution, which upsamples.

    Examples
    --------
    >>> pyx_ops.Layer(4, stride=2, transposed=True)
    Layer(kernel_size=4, stride=2, padding=0, dilation=1, transposed=True)
    """

    kernel_size: Integers
    stride: Integers = 1
    padding: Integers = 0
    dilation: Integers = 1
    transposed: bool = False


Layer.__module__ = "pyx_ops"  # pickles name the public place


def _layers(path: Any, name: str) -> list[Layer]:
    layers = list(path) if isinstance(path, Iterable) else [path]
    if not isinstance(path, Iterable) or not all(isinstance(layer, Layer) for layer in layers):
        raise TypeError(f"{name} must be a list of Layer, got {path!r}")
    return layers


def crop_offset(path: Iterable[Layer], reference_path: Iterable[Layer]) -> int | Shape:
    """Return the `offset` at which `crop` lines one branch of a network up with another.

    Parameters
    ----------
    path, reference_path : list of Layer
        The layers from a common ancestor to the array that is cropped, and to its reference.

    Returns
    -------
    int or tuple of int
        A tuple if any layer has per-axis values. A fractional offset is rounded down.

    Raises
    ------
    ValueError
        If the branches' strides differ, or the reference starts before the other branch.

    Examples
    --------
    U-Net's top skip connection, beside a level below it:

    >>> conv, pool = pyx_ops.Layer(3), pyx_ops.Layer(2, 2)
    >>> pyx_ops.crop_offset([], [pool, conv, conv, pyx_ops.Layer(2, 2, transposed=True)])
    4
    """
    return offset(_layers(path, "path"), _layers(reference_path, "reference_path"))
