from .tracking import Tracked
from .workload import Call, random_array

Shape = tuple[int, ...]


def _offset(shape: Shape, size: Shape) -> Shape:
    return tuple((a - b) // 2 for a, b in zip(shape[-len(size) :], size, strict=True))


def forward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("crop", (random_array(shape, dtype, layout), size, _offset(shape, size)))


def backward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    grad = random_array((*shape[: -len(size)], *size), dtype, layout)
    return Call("crop_backward", (grad, shape, _offset(shape, size)))


CASES = {
    "small": ((1, 8, 32, 32), (24, 24)),
    "large": ((4, 64, 280, 280), (200, 200)),
    "large float16": ((4, 64, 280, 280), (200, 200), "float16"),
    "large channels-last": ((4, 64, 280, 280), (200, 200), "float32", "last"),
}


class Crop(Tracked):
    function, cases, build = "crop", CASES, staticmethod(forward)


class CropBackward(Tracked):
    function, cases, build = "crop_backward", CASES, staticmethod(backward)
