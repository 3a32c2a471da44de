from .tracking import Tracked
from .workload import Call, random_array

Shape = tuple[int, ...]
Window = tuple[Shape, int, int]  # kernel_size, stride, padding


def values(shape: Shape, window: Window, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("max_pool", (random_array(shape, dtype, layout), *window))


def forward(shape: Shape, window: Window, dtype: str = "float32", layout: str = "C") -> Call:
    options = {"return_indices": True, "index_dtype": "int64"}  # as the peers write
    return Call("max_pool", values(shape, window, dtype, layout).args, options)


def backward(shape: Shape, window: Window, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("max_pool_backward", (*forward(shape, window, dtype, layout)(), shape, *window))


def adaptive(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    options = {"return_indices": True, "index_dtype": "int64"}
    return Call("adaptive_max_pool", (random_array(shape, dtype, layout), size), options)


def adaptive_values(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("adaptive_max_pool", adaptive(shape, size, dtype, layout).args)


def adaptive_backward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call(
        "adaptive_max_pool_backward", (*adaptive(shape, size, dtype, layout)(), shape, size)
    )


ADAPTIVE_CASES = {
    "small": ((1, 8, 32, 32), (5, 5)),
    "large": ((12, 64, 112, 112), (10, 10)),
    "global": ((64, 2048, 7, 7), (1, 1)),
    "global channels-last": ((64, 2048, 7, 7), (1, 1), "float32", "last"),
}
CASES = {
    "small": ((1, 8, 32, 32), ((3, 3), 2, 1)),
    "large": ((12, 64, 112, 112), ((3, 3), 2, 1)),
    "large float16": ((12, 64, 112, 112), ((3, 3), 2, 1), "float16"),
    "large channels-last": ((12, 64, 112, 112), ((3, 3), 2, 1), "float32", "last"),
}


class MaxPool(Tracked):
    function, cases, build = "max_pool", CASES, staticmethod(forward)


class MaxPoolValuesOnly(Tracked):
    function, cases, build = "max_pool", CASES, staticmethod(values)


class MaxPoolBackward(Tracked):
    function, cases, build = "max_pool_backward", CASES, staticmethod(backward)


class AdaptiveMaxPool(Tracked):
    function, cases, build = "adaptive_max_pool", ADAPTIVE_CASES, staticmethod(adaptive)


class AdaptiveMaxPoolBackward(Tracked):
    function, cases = "adaptive_max_pool_backward", ADAPTIVE_CASES
    build = staticmethod(adaptive_backward)
