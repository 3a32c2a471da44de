"""What asv measures of every operator: time, throughput and peak memory."""

import timeit
from abc import ABC, abstractmethod
from collections.abc import Callable
from statistics import median
from typing import Any

import pyx_ops

from .workload import Call, Runner, arrays_of

THREADS = [1, 2]
SAMPLE_SECONDS = 0.02
SAMPLES = 9


def _measure(version: str, **attributes: Any) -> Callable[[Any], Any]:
    """Raise `version` when a change makes old results incomparable: asv then drops them."""

    def described(method: Any) -> Any:
        vars(method).update(attributes, version=version)
        return method

    return described


class Measured(ABC):
    call: Call
    run: Runner

    @abstractmethod
    def setup(self, *parameters: Any) -> None: ...

    @_measure("1", rounds=2, repeat=5, sample_time=SAMPLE_SECONDS, warmup_time=0.05)
    def time_call(self, *_: Any) -> None:
        self.run()

    @_measure("1", unit="GB/s")
    def track_throughput(self, *_: Any) -> float:
        """The bytes of the inputs and results, over the median time."""
        moved = sum(array.nbytes for array in (*self.call.inputs, *arrays_of(self.run())))
        number = int(SAMPLE_SECONDS / timeit.timeit(self.run, number=1)) + 1
        seconds = median(timeit.repeat(self.run, number=number, repeat=SAMPLES)) / number
        return float(moved / seconds / 1e9)


class Tracked(Measured):
    """A subclass names a public function, and gives the arguments of `build` for each case."""

    function: str
    cases: dict[str, tuple[Any, ...]]
    param_names = ("case", "threads")

    @staticmethod
    @abstractmethod
    def build(*arguments: Any) -> Call: ...

    def __init_subclass__(cls) -> None:
        cls.params = (list(cls.cases), THREADS)  # type: ignore[attr-defined]

    @classmethod
    def require_function(cls) -> None:
        if not hasattr(pyx_ops, cls.function):
            raise NotImplementedError  # asv skips the benchmark on this older commit

    def setup(self, case: str, threads: int) -> None:
        self.require_function()
        pyx_ops.set_num_threads(threads)
        self.call = self.build(*self.cases[case])
        self.run = self.call.bound()

    @_measure("1")
    def peakmem_call(self, *_: Any) -> None:
        self.run()
