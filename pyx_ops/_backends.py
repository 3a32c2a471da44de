"""The one place where an array's type chooses a back end."""

from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

from numpy import ndarray  # `np.ndarray` is looked up afresh on every call

from pyx_ops import _cpu, _described
from pyx_ops._cpu import direct
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.sequence import SequencePlan
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._plans.vote import VotePlan
from pyx_ops._shortcuts import Direct, Shortcuts
from pyx_ops._types import Array, is_lazy, is_on_gpu, is_tensor

Function = TypeVar("Function", bound=Callable[..., Any])
LAZY_FUNCTIONS = (
    "resize",
    "trilinear_interp",
    "resize_argmax",
    "resize_labels",
    "max_pool",
    "crop",
)


class Backend(Protocol):
    def as_array(self, value: Any, name: str) -> Array: ...
    def measure(self, lengths: Array, name: str) -> tuple[Any, int, int]: ...
    def run_resize(self, plan: ResizePlan, source: Array, out: Array | None) -> Array: ...
    def run_nearest(self, plan: ResizePlan, source: Array, out: Array | None) -> Array: ...
    def run_vote(self, plan: VotePlan, source: Array, out: Array | None) -> Array: ...
    def run_crop(self, plan: CropPlan, source: Array, out: Array | None) -> Array: ...

    def run_pool(
        self, plan: PoolPlan, source: Array, out: Array | None, indices_out: Array | None
    ) -> tuple[Array, Any]: ...

    def run_unpool(
        self, plan: UnpoolPlan, source: Array, indices: Array, out: Array | None
    ) -> Array: ...

    def run_spread(
        self, plan: SequencePlan, source: Array, sequences: Any, indices: Any, out: Array | None
    ) -> Array: ...

    def run_reduce(
        self, plan: SequencePlan, source: Array, sequences: Any, out: Any, indices_out: Any
    ) -> tuple[Array, Any]: ...


@cache
def _loaded(name: str) -> Backend:
    return cast(Backend, import_module(name))


def dispatch(value: Any, name: str) -> tuple[Backend, Array]:
    """Return the back end for a function's main argument, and that argument as its array."""
    if type(value) is ndarray:
        return _cpu, value
    if type(value) is direct.Rehearsed:
        return cast(Backend, direct), value.array
    if isinstance(value, _described.Described):
        return cast(Backend, _described), cast(Array, value)
    if is_lazy(value):
        backend = _loaded("pyx_ops._dask")
    else:
        backend = _loaded("pyx_ops.gpu") if is_on_gpu(value) else _cpu
    return backend, backend.as_array(value, name)


def _rehearse(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Direct | None:
    found = function(direct.Rehearsed(args[0]), *args[1:], **kwargs)
    return cast(Direct | None, found[0] if type(found) is tuple else found)


def operator(function: Function) -> Function:
    """Turn tensors aside before any plan is made, since `torch.compile` cannot trace one."""
    name, code = function.__name__.lstrip("_"), function.__code__
    positional = code.co_varnames[: code.co_argcount]
    on_arrays = Shortcuts(function, positional, partial(_rehearse, function)).call

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) is ndarray:
            return on_arrays(args, kwargs)
        data = args[0] if args else kwargs.get(positional[0])
        if is_tensor(data):
            from pyx_ops.torch.calls import on_tensors

            return on_tensors(name, positional, args, kwargs)
        inner = None if isinstance(data, ndarray) else getattr(data, "data", None)
        if is_tensor(inner) or is_lazy(inner):  # np.asarray would detach it, or compute all of it
            raise TypeError(f"{positional[0]} wraps a tensor or a Dask array: pass its .data")
        if is_lazy(data) and name not in LAZY_FUNCTIONS:
            raise TypeError(
                f"{name} has no Dask form, as {', '.join(LAZY_FUNCTIONS)} have: "
                f"pass {positional[0]}.compute() if it fits in memory"
            )
        return function(*args, **kwargs)

    return cast(Function, call)


def on_host(value: Any, name: str) -> Array:
    if is_tensor(value):
        return cast(Array, value.numpy(force=True))
    if is_on_gpu(value):
        return cast(Array, import_module("pyx_ops.gpu").to_host(value))
    return _cpu.as_array(value, name)
