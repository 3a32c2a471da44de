"""The one place where an array's type chooses a back end."""

from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from pyx_ops import _cpu
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.sequence import SequencePlan
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._plans.vote import VotePlan
from pyx_ops._types import Array, is_on_gpu


class Backend(Protocol):
    def as_array(self, value: Any, name: str) -> Array: ...
    def to_host(self, array: Array) -> Array: ...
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


def dispatch(value: Any, name: str) -> tuple[Backend, Array]:
    """Return the back end for a function's main argument, and that argument as its array."""
    if type(value) is np.ndarray:
        return _cpu, value
    backend = cast(Backend, import_module("pyx_ops.gpu")) if is_on_gpu(value) else _cpu
    return backend, backend.as_array(value, name)


def on_host(value: Any, name: str) -> Array:
    backend, array = dispatch(value, name)
    return backend.to_host(array)
