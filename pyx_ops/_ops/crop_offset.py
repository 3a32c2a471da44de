"""The offset that lines up two branches of a network."""

from collections.abc import Iterable
from fractions import Fraction
from math import floor
from typing import Any, NamedTuple

from pyx_ops._plans import arguments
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
LEAST = {"kernel_size": 1, "stride": 1, "padding": 0, "dilation": 1}


def _layers(path: Any, name: str) -> list[Layer]:
    layers = list(path) if isinstance(path, Iterable) else [path]
    if not isinstance(path, Iterable) or not all(isinstance(layer, Layer) for layer in layers):
        raise TypeError(f"{name} must be a list of Layer, got {path!r}")
    return layers


def _to_ancestor(layers: list[Layer], name: str, axes: Shape) -> list[tuple[Fraction, Fraction]]:
    """On each axis, where a cell lies in the common ancestor: at step * cell + start."""
    maps = [(Fraction(1), Fraction(0))] * len(axes)
    for number, layer in enumerate(layers):
        transposed = arguments.flag(layer.transposed, f"{name}[{number}].transposed")
        per_axis = (
            arguments.integers(getattr(layer, field), axes, f"{name}[{number}].{field}", least)
            for field, least in LEAST.items()
        )
        for axis, (kernel, stride, padding, dilation) in enumerate(zip(*per_axis, strict=True)):
            (step, start), centre = maps[axis], Fraction(dilation * (kernel - 1), 2) - padding
            if transposed:
                maps[axis] = step / stride, start - step / stride * centre
            else:
                maps[axis] = step * stride, start + step * centre
    return maps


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
    own, reference = _layers(path, "path"), _layers(reference_path, "reference_path")
    values: list[Any] = [value for layer in own + reference for value in layer]
    counts = [len(value) for value in values if arguments.is_per_axis(value)]
    axes = tuple(range(max([1, *counts])))
    maps = _to_ancestor(own, "path", axes), _to_ancestor(reference, "reference_path", axes)
    offsets = []
    for axis, (step, start), (reference_step, reference_start) in zip(axes, *maps, strict=True):
        where = f" on axis {axis}" if counts else ""
        if step != reference_step:
            coarser = "path" if step > reference_step else "reference_path"
            raise ValueError(
                f"the strides differ{where}: path has {step} and reference_path {reference_step}, "
                f"so {coarser} is {max(step / reference_step, reference_step / step)} times coarser"
            )
        offsets.append(floor((reference_start - start) / step))
        if offsets[-1] < 0:
            raise ValueError(
                f"the offset would be {offsets[-1]}{where}: path starts "
                f"{(start - reference_start) / step} cells after reference_path. Pad path more, "
                "or crop the other branch"
            )
    return tuple(offsets) if counts else offsets[0]
