"""The kernels that exist, and how they are compiled and launched."""

import threading
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

import cupy
import numpy as np

from pyx_ops._types import DType

from .walks import Walk

OPTIONS = ("--std=c++17",)
THREADS = 256
FINDINGS = 3

KINDS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64")  # enum Kind
INDICES = ("i32", "i64")
WORDS = ("u8", "u16", "u32", "u64", "u128")
FLOATS = KINDS[-3:]
SMALL = (*KINDS[:4], "f16", "f32")
# A source's type, and the working type.
COMPUTED = tuple(f"{kind}, {'f32' if kind in SMALL else 'f64'}" for kind in KINDS)
WIDENED = tuple(f"{kind}, f64" for kind in SMALL)
# Rarer types are resized an axis at a time, with the same bits.
JOINT = tuple(pair for pair in COMPUTED if not pair.startswith(("i8", "u32", "i64", "u64")))
LINES = {2: 2, 3: 1, 4: 1}  # that a thread resizes at once, by the width of their bands
BANDS = tuple(
    f"{taps}, {rows}, {mirrored}, {lines}"
    for taps, lines in LINES.items()
    for rows in (1, taps)
    for mirrored in ("false", "true")
)
BLOCKS = ("2, 2, false", "3, 3, false", "1, 4, false", "1, 4, true")  # rows, columns, joins
AXES = ("3", "8")
COLLECTED = (*(f"{w}, false" for w in WORDS), *(f"{w}, true" for w in WORDS[1:4]))  # or added

# Each kernel's file, and the choices for its template arguments before Index.
KERNELS: dict[str, tuple[str, tuple[tuple[str, ...], ...]]] = {
    "crop": ("crop.cu", (WORDS,)),
    "pool": ("pool.cu", (KINDS, BLOCKS)),
    "unpool": ("unpool.cu", (WORDS, INDICES)),
    "take": ("unpool.cu", (WORDS[1:4], INDICES)),
    "collect": ("unpool.cu", (COLLECTED, INDICES)),
    "list_items": ("unpool.cu", (INDICES,)),
    "unpool_sorted": ("unpool.cu", (WORDS,)),
    "measure": ("sequence.cu", ()),
    "repeat": ("sequence.cu", (WORDS,)),
    "repeat_short": ("sequence.cu", (WORDS,)),
    "share": ("sequence.cu", (FLOATS,)),
    "route": ("sequence.cu", (WORDS[1:4], INDICES)),
    "reduce_parts": ("sequence.cu", (FLOATS,)),
    "reduce": ("sequence.cu", (FLOATS,)),
    "reduce_short": ("sequence.cu", (FLOATS,)),
    "resize_axis": ("resize.cu", ((*COMPUTED, *WIDENED),)),
    "resize": ("resize.cu", (JOINT, BANDS)),
    "nearest": ("nearest.cu", (WORDS,)),
    "vote_labels": ("vote.cu", (WORDS[:4], AXES)),
    "shortlist": ("vote.cu", (COMPUTED,)),
    "vote_classes": ("vote.cu", (COMPUTED, AXES)),
}


def instances(name: str) -> list[str]:
    return [f"{name}<{', '.join(types)}>" for types in product(*KERNELS[name][1], INDICES)]


def type_name(dtype: DType) -> str:
    return "u8" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def computed(source: DType, work: DType) -> str:
    return f"{type_name(source)}, {type_name(work)}"


def kind(dtype: DType) -> np.int32:
    return np.int32(KINDS.index(type_name(dtype)))


def word(size: int) -> str:
    return f"u{8 * size}"


def source(file: str) -> str:
    # Joined, not included: CuPy's cache on disk would not notice a change to the header.
    return "".join((files(__package__) / name).read_text() for name in ("common.cuh", file))


@cache
def _function(instance: str, device: int) -> Any:
    name = instance.partition("<")[0]
    if instance not in instances(name):  # the tests compile those
        raise KeyError(f"{instance} is not declared")
    code = source(KERNELS[name][0])
    module = cupy.RawModule(code=code, options=OPTIONS, name_expressions=[instance])
    return module.get_function(instance)


def queue() -> tuple[int, ...]:
    """Where work is queued. Tables are kept for each, so that no other stream races their upload.

    One handle stands for every thread's own default stream, hence the thread.
    """
    return cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream().ptr, threading.get_ident()


class Launch:
    """A kernel with its last arguments. A call gives the first, and queues it."""

    def __init__(self, name: str, types: tuple[str, ...], walk: Walk, *arguments: Any) -> None:
        self.instance = f"{name}<{', '.join((*types, walk.index_type))}>"
        self.blocks = -(-walk.threads // THREADS)
        self.arguments = *arguments, walk.packed
        self.nbytes = sum(argument.nbytes for argument in self.arguments)

    def __call__(self, *first: Any) -> None:
        if self.blocks:
            function = _function(self.instance, cupy.cuda.runtime.getDevice())
            function((self.blocks,), (THREADS,), (*first, *self.arguments))

    def findings(self, *first: Any) -> list[int]:
        """Run the kernel, and return the numbers, 0 at first, that its next argument points to.

        They are in pinned memory, which every device can write, so nothing is cleared or copied.
        """
        memory = cupy.cuda.alloc_pinned_memory(8 * FINDINGS)
        numbers = np.frombuffer(memory, np.int64, FINDINGS)
        numbers.fill(0)
        try:
            self(*first, np.uintp(memory.ptr))
        finally:  # an interrupt must not free the memory under the kernel
            cupy.cuda.get_current_stream().synchronize()
        return list(numbers.tolist())


class Launches(tuple[Launch, ...]):
    @property
    def nbytes(self) -> int:
        return sum(launch.nbytes for launch in self)
