"""Each function in PyTorch, on the CPU or on CUDA. Whatever can be prepared ahead is not timed."""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from benchmarks.suite.workload import Call, Runner

LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def _batched(x: Any, spatial: int) -> Any:
    return x[(None,) * (spatial + 2 - x.ndim)]


def _window(kernel: Any, stride: int, padding: int) -> tuple[list[int], ...]:
    return list(kernel), [stride] * len(kernel), [padding] * len(kernel)


def resize(x: Any, size: Any, mode: str = "linear", antialias: bool = False) -> Runner | None:
    if mode == "spline":
        return None
    name = {"linear": LINEAR[len(size)], "nearest": "nearest-exact"}.get(mode, mode)
    x, run = (
        _batched(x, len(size)),
        partial(functional.interpolate, size=size, mode=name, antialias=antialias),
    )
    if x.is_floating_point() or (x.dtype == torch.uint8 and len(size) == 2):
        return lambda: run(x)
    return lambda: run(x.float()).round_().to(x.dtype)


def resize_argmax(scores: Any, size: Any) -> Runner:
    return lambda: functional.interpolate(scores[None], size, mode=LINEAR[len(size)]).argmax(1)


def resize_backward(grad: Any, shape: Any, axes: Any) -> Runner:
    grad, shape = _batched(grad, len(axes)), (1, 1, *shape)[-len(axes) - 2 :]
    kernel = getattr(torch.ops.aten, f"upsample_{LINEAR[len(axes)]}{len(axes)}d_backward")
    return lambda: kernel(grad, grad.shape[2:], shape, False)


def max_pool(x: Any, kernel: Any, *window: int, return_indices: bool = False, **_: Any) -> Runner:
    pool = getattr(functional, f"max_pool{len(kernel)}d")
    return lambda: pool(x, kernel, *window, return_indices=return_indices)


def max_pool_backward(grad: Any, indices: Any, shape: Any, *window: Any) -> Runner:
    last = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
    layout = torch.contiguous_format if grad.is_contiguous() else last
    x = torch.empty(shape, dtype=grad.dtype, device=grad.device, memory_format=layout)
    kernel = getattr(torch.ops.aten, f"max_pool{len(window[0])}d_with_indices_backward")
    options = (*_window(*window), [1] * len(window[0]), False)
    return lambda: kernel(grad, x, *options, indices)


def max_unpool(x: Any, indices: Any, kernel: Any, *window: int, size: Any) -> Runner:
    unpool = getattr(functional, f"max_unpool{len(kernel)}d")
    return lambda: unpool(x, indices, kernel, *window, output_size=size)


def max_unpool_backward(grad: Any, indices: Any, *window: Any) -> Runner:
    x = torch.zeros_like(indices, dtype=grad.dtype, requires_grad=True)
    y = max_unpool(x, indices, *window, size=grad.shape[2:])()
    return lambda: torch.autograd.grad(y, x, grad, retain_graph=True)[0]


def sequence_expand_as(x: Any, lengths: Any) -> Runner:
    return lambda: torch.repeat_interleave(x, lengths, dim=0)


def sequence_expand_as_backward(grad: Any, lengths: Any) -> Runner:
    rows, starts = torch.arange(len(grad), device=grad.device), lengths.cumsum(0) - lengths
    return lambda: functional.embedding_bag(rows, grad, starts, mode="sum")


def crop(x: Any, size: Any, offset: Any) -> Runner:
    window = (..., *(slice(a, a + n) for a, n in zip(offset, size, strict=True)))
    return lambda: x[window].clone()


def crop_backward(grad: Any, shape: Any, offset: Any) -> Runner:
    pads = []
    for axis in range(-1, -len(offset) - 1, -1):
        pads += [offset[axis], shape[axis] - grad.shape[axis] - offset[axis]]
    return lambda: functional.pad(grad, pads)


def prepare(call: Call) -> Runner | None:
    function = globals().get(call.function)
    return function(*call.moved(torch.from_dlpack).args, **call.kwargs) if function else None
