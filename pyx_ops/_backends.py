"""The one place where an array's type chooses a back end."""

from typing import Any, Protocol

from pyx_ops import _cpu
from pyx_ops._plans.crop import CropPlan
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._plans.resize import ResizePlan
from pyx_ops._plans.sequence import SequencePlan
from pyx_ops._plans.unpool import UnpoolPlan
from pyx_ops._types import Array


class Backend(Protocol):
    def as_array(self, value: Any, name: str) -> Array: ...
    def measure(self, lengths: Any, name: str) -> tuple[Any, int, int]: ...
    def run_resize(self, plan: ResizePlan, source: Array, out: Array | None) -> Array: ...
    def run_crop(self, plan: CropPlan, source: Array, out: Array | None) -> Array: ...

    def run_pool(
        self, plan: PoolPlan, source: Array, out: Array | None, indices_out: Array | None
    ) -> tuple[Array, Any]: ...

    def run_unpool(
        self, plan: UnpoolPlan, source: Array, indices: Array, out: Array | None
    ) -> Array: ...

    def run_sequence(
        self, plan: SequencePlan, source: Array, sequences: Any, out: Array | None
    ) -> Array: ...


def dispatch(value: Any, name: str) -> tuple[Backend, Array]:
    """Return the back end for a function's main argument, and that argument as its array."""
    return _cpu, _cpu.as_array(value, name)
