from . import pool
from .pool import Shape, Window
from .tracking import Tracked
from .workload import Call


def forward(shape: Shape, window: Window, dtype: str = "float32", layout: str = "C") -> Call:
    kernel, stride, padding = window
    pooled, indices = pool.forward(shape, window, dtype, layout)()
    default = (pooled.shape[-1] - 1) * stride + kernel[-1] - 2 * padding
    size = None if shape[-len(kernel) :] == (default,) * len(kernel) else shape[-len(kernel) :]
    return Call("max_unpool", (pooled, indices, *window), {"size": size})


def backward(shape: Shape, window: Window, dtype: str = "float32", layout: str = "C") -> Call:
    pooling = pool.forward(shape, window, dtype, layout)
    return Call("max_unpool_backward", (pooling.args[0], pooling()[1], *window))


class MaxUnpool(Tracked):
    function, cases, build = "max_unpool", pool.CASES, staticmethod(forward)


class MaxUnpoolBackward(Tracked):
    function, cases, build = "max_unpool_backward", pool.CASES, staticmethod(backward)
