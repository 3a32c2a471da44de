"""Where two branches of a network lie in their common ancestor, in exact fractions."""

from fractions import Fraction
from math import floor
from typing import Any

from pyx_ops._plans import arguments
from pyx_ops._types import Shape

LEAST = {"kernel_size": 1, "stride": 1, "padding": 0, "dilation": 1}


def _to_ancestor(layers: list[Any], name: str, axes: Shape) -> list[tuple[Fraction, Fraction]]:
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


def offset(own: list[Any], reference: list[Any]) -> int | Shape:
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
