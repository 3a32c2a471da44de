"""The kernels that exist, and how they are compiled and launched."""

import threading
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any, NamedTuple

import cupy
import numpy as np

from pyx_ops._types import DType

OPTIONS = ("--std=c++17",)
THREADS = 256

KINDS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64")  # enum Kind
INDICES = ("i32", "i64")
WORDS = ("u8", "u16", "u32", "u64", "u128")
FLOATS = KINDS[-3:]
TAPS = ("2", "4")
AXES = ("3", "8")


class Kernel(NamedTuple):
    file: str
    items_per_thread: int
    instances: frozenset[tuple[str, ...]]  # its template arguments


def _kernel(file: str, items_per_thread: int, *choices: tuple[str, ...]) -> Kernel:
    return Kernel(file, items_per_thread, frozenset(product(*choices)))


def _computing(
    file: str, items_per_thread: int, sizes: tuple[str, ...], any_in_f64: bool
) -> Kernel:
    """A kernel whose template takes a source type, a working type, one of `sizes`, and Index."""
    small = (*KINDS[:4], "f16", "f32")
    pairs = [(kind, "f32") for kind in small]
    pairs += [(kind, "f64") for kind in KINDS if any_in_f64 or kind not in small]
    rest = list(product(sizes, INDICES))
    return Kernel(file, items_per_thread, frozenset(a + b for a, b in product(pairs, rest)))


KERNELS = {
    "crop": _kernel("crop.cu", 4, WORDS, INDICES),
    "pool": _kernel("pool.cu", 2, WORDS[:4], INDICES),
    "join_pieces": _kernel("pool.cu", 2, WORDS[:4], INDICES),
    "unpool": _kernel("unpool.cu", 2, WORDS, INDICES),
    "list_items": _kernel("unpool.cu", 2, INDICES),
    "unpool_sorted": _kernel("unpool.cu", 2, WORDS),
    "measure": _kernel("sequence.cu", 4, INDICES),
    "repeat": _kernel("sequence.cu", 8, WORDS, INDICES),
    "share": _kernel("sequence.cu", 2, FLOATS, INDICES),
    "route": _kernel("sequence.cu", 2, WORDS[1:4], INDICES),
    "reduce_parts": _kernel("sequence.cu", 1, FLOATS, INDICES),
    "reduce": _kernel("sequence.cu", 2, FLOATS, INDICES),
    "resize": _computing("resize.cu", 1, TAPS, any_in_f64=True),
    "nearest": _kernel("nearest.cu", 4, WORDS, INDICES),
    "vote_labels": _kernel("vote.cu", 2, WORDS[:4], AXES, INDICES),
    "vote_classes": _computing("vote.cu", 2, AXES, any_in_f64=False),
}


def type_name(dtype: DType) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


def kind(dtype: DType) -> np.int32:
    return np.int32(KINDS.index(type_name(dtype)))


def word(size: int) -> str:
    return f"u{8 * size}"


def source(file: str) -> str:
    # Joined, not included: CuPy's cache on disk would not notice a change to the header.
    return "".join((files(__package__) / name).read_text() for name in ("common.cuh", file))


def expression(name: str, types: tuple[str, ...]) -> str:
    if types not in KERNELS[name].instances:
        raise KeyError(f"{name} is not declared for {types}")
    return f"{name}<{', '.join(types)}>"


@cache
def _function(name: str, types: tuple[str, ...], device: int) -> Any:
    instance = expression(name, types)
    code = source(KERNELS[name].file)
    module = cupy.RawModule(code=code, options=OPTIONS, name_expressions=[instance])
    return module.get_function(instance)


def queue() -> tuple[int, ...]:
    """Where work is queued. Tables are kept for each, so that no other stream races their upload.

    One handle stands for every thread's own default stream, hence the thread.
    """
    return cupy.cuda.Device().id, cupy.cuda.get_current_stream().ptr, threading.get_ident()


def launch(name: str, types: tuple[str, ...], items: int, *arguments: Any) -> None:
    """Queue a kernel on the current device and stream."""
    if items:
        blocks = -(-items // (THREADS * KERNELS[name].items_per_thread))
        _function(name, types, cupy.cuda.Device().id)((blocks,), (THREADS,), arguments)
