from .tracking import Tracked
from .workload import Call, random_array

Shape = tuple[int, ...]


def forward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("resize", (random_array(shape, dtype, layout), size))


def backward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    grad = random_array((*shape[: -len(size)], *size), dtype, layout)
    return Call("resize_backward", (grad, shape), {"axes": tuple(range(-len(size), 0))})


def filtered(shape: Shape, size: Shape, mode: str, antialias: bool = False) -> Call:
    return Call("resize", (random_array(shape), size), {"mode": mode, "antialias": antialias})


CASES = {
    "small": ((1, 2, 12, 12, 12), (20, 20, 20)),
    "large": ((1, 4, 64, 96, 96), (96, 160, 160)),
    "large float16": ((1, 4, 64, 96, 96), (96, 160, 160), "float16"),
    "large channels-last": ((1, 4, 64, 96, 96), (96, 160, 160), "float32", "last"),
}


class Trilinear(Tracked):
    function, cases, build = "resize", CASES, staticmethod(forward)


class TrilinearBackward(Tracked):
    function, cases, build = "resize_backward", CASES, staticmethod(backward)


class Filters(Tracked):
    # `resize` is older than these modes, which came with `resize_affine`.
    function, build = "resize_affine", staticmethod(filtered)
    cases = {  # noqa: RUF012
        "small": ((12, 12, 12), (20, 20, 20), "cubic"),
        "large": ((96, 160, 160), (128, 213, 213), "cubic"),
        "nearest": ((96, 160, 160), (128, 213, 213), "nearest"),
        "spline": ((96, 160, 160), (128, 213, 213), "spline"),
        "area": ((160, 256, 256), (80, 128, 128), "area"),
        "antialiased": ((160, 256, 256), (60, 96, 96), "linear", True),
    }
