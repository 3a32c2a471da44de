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
    name = {"linear": LINEAR[len(size)], "nearest": "nearest-exact", "cubic": "bicubic"}.get(
        mode, mode
    )
    x, run = (
        _batched(x, len(size)),
        partial(functional.interpolate, size=size, mode=name, antialias=antialias),
    )
    if x.is_floating_point() or (x.dtype == torch.uint8 and len(size) == 2):
        return lambda: run(x)
    return lambda: run(x.float()).round_().to(x.dtype)


def resize_argmax(scores: Any, size: Any) -> Runner:
    return lambda: functional.interpolate(scores[None], size, mode=LINEAR[len(size)]).argmax(1)


def resize_labels(labels: Any, size: Any) -> Runner:
    classes = torch.arange(int(labels.max()) + 1, device=labels.device).view(-1, *[1] * len(size))
    return lambda: resize_argmax((labels == classes).float(), size)()


def resize_backward(grad: Any, shape: Any, axes: Any) -> Runner:
    grad, shape = _batched(grad, len(axes)), (1, 1, *shape)[-len(axes) - 2 :]
    kernel = getattr(torch.ops.aten, f"upsample_{LINEAR[len(axes)]}{len(axes)}d_backward")
    return lambda: kernel(grad, grad.shape[2:], shape, False)


def max_pool(x: Any, kernel: Any, *window: int, return_indices: bool = False, **_: Any) -> Runner:
    pool = getattr(functional, f"max_pool{len(kernel)}d")
    return lambda: pool(x, kernel, *window, return_indices=return_indices)


def _input_for(grad: Any, shape: Any) -> Any:
    last = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
    layout = last if grad.stride(1) < grad.stride(-1) else torch.contiguous_format
    return torch.empty(shape, dtype=grad.dtype, device=grad.device, memory_format=layout)


def max_pool_backward(grad: Any, indices: Any, shape: Any, *window: Any) -> Runner:
    x = _input_for(grad, shape)
    kernel = getattr(torch.ops.aten, f"max_pool{len(window[0])}d_with_indices_backward")
    options = (*_window(*window), [1] * len(window[0]), False)
    return lambda: kernel(grad, x, *options, indices)


def adaptive_max_pool(x: Any, size: Any, return_indices: bool = False, **_: Any) -> Runner:
    pool, x = getattr(functional, f"adaptive_max_pool{len(size)}d"), _batched(x, len(size))
    return lambda: pool(x, size, return_indices=return_indices)


def adaptive_max_pool_backward(grad: Any, indices: Any, shape: Any, size: Any) -> Runner:
    kernel = getattr(torch.ops.aten, f"adaptive_max_pool{len(size)}d_backward")
    x = _input_for(grad, shape)
    return lambda: kernel(grad, x, indices)


def max_unpool(x: Any, indices: Any, kernel: Any, *window: int, size: Any) -> Runner:
    unpool = getattr(functional, f"max_unpool{len(kernel)}d")
    return lambda: unpool(x, indices, kernel, *window, output_size=size)


def max_unpool_backward(grad: Any, indices: Any, *window: Any) -> Runner:
    x = torch.zeros_like(indices, dtype=grad.dtype, requires_grad=True)
    y = max_unpool(x, indices, *window, size=grad.shape[2:])()
    return lambda: torch.autograd.grad(y, x, grad, retain_graph=True)[0]


def sequence_expand_as(x: Any, lengths: Any) -> Runner:
    return lambda: torch.repeat_interleave(x, lengths, dim=0)


def sequence_pool(x: Any, lengths: Any, mode: str = "sum") -> Runner:
    rows, starts = torch.arange(len(x), device=x.device), lengths.cumsum(0) - lengths
    return lambda: functional.embedding_bag(rows, x, starts, mode=mode)


sequence_expand_as_backward = sequence_pool


def sequence_pool_backward(grad: Any, lengths: Any, mode: str, indices: Any = None) -> Runner:
    """These plain forms are quicker than autograd through `segment_reduce` or `embedding_bag`."""
    shape = int(lengths.sum()), *grad.shape[1:]
    if mode == "max":
        return lambda: grad.new_zeros(shape).scatter_(0, indices, grad)
    repeat = partial(torch.repeat_interleave, repeats=lengths, dim=0, output_size=shape[0])
    return lambda: repeat(grad / lengths[:, None] if mode == "mean" else grad)


def segment_reduce(call: Call) -> Runner | None:
    if call.function != "sequence_pool":
        return None
    x, lengths = call.moved(torch.from_dlpack).args
    return lambda: torch.segment_reduce(x, call.kwargs["mode"], lengths=lengths, unsafe=True)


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
    call = call.moved(torch.from_dlpack)
    return function(*call.args, **call.kwargs) if function else None
