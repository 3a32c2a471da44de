"""The part of CuPy that the package uses, on host memory, with kernels compiled for the CPU.

It is as strict as CuPy where that can hide a fault: arrays do not convert to NumPy by themselves,
new memory holds rubbish, and kernel arguments must have exactly the kernel's types.
"""

import ctypes
import hashlib
import itertools
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np

HERE = Path(__file__).parent
BUILD = HERE / ".kernel_cache"  # shared by all test processes
HEADERS = [HERE / "on_cpu.h", HERE.parents[1] / "pyx_ops/_kernels/items.h"]
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-ffp-contract=off"]
FLAGS += ["-nostdlib"]  # Python has loaded what a kernel needs, and linking it takes long
# A misaligned access is fatal on a GPU, and an overflow means that Index was too narrow.
CHECKS = ["-fsanitize=alignment,signed-integer-overflow", "-fsanitize-undefined-trap-on-error"]

state = SimpleNamespace(device=0, stream=0, launches=[], waits=[])
_turns = itertools.count()


class Device:
    def __init__(self, number=None):
        self.id = state.device if number is None else number

    def __enter__(self):
        self.previous, state.device = state.device, self.id

    def __exit__(self, *_):
        state.device = self.previous


class PinnedMemory(bytearray):
    def __init__(self, size):
        super().__init__(b"\xa5" * size)
        self.ptr = np.frombuffer(self, np.uint8).ctypes.data


cuda = SimpleNamespace(
    Device=Device,
    alloc_pinned_memory=PinnedMemory,
    get_current_stream=lambda: SimpleNamespace(
        ptr=state.stream, synchronize=lambda: state.waits.append("stream")
    ),
    runtime=SimpleNamespace(
        getDevice=lambda: state.device, getDeviceCount=lambda: 0, getDeviceProperties=None
    ),
)


class MemoryPointer:
    def __init__(self, ptr, owner):
        self.ptr, self.owner = ptr, owner

    def __add__(self, offset):
        return MemoryPointer(self.ptr + offset, self.owner)


class ndarray:
    def __init__(self, shape, dtype, memptr, strides):
        owner = memptr.owner._host.reshape(-1)
        self._host = np.ndarray(shape, dtype, owner, memptr.ptr - owner.ctypes.data, strides)
        self._device = memptr.owner._device

    def __getattr__(self, name):
        if name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes"):
            return getattr(self._host, name)
        raise AttributeError(name)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_function__(self, function, types, args, kwargs):
        if function is np.shape:
            return self.shape
        if function is np.concatenate:
            return _wrap(np.concatenate([array._host for array in args[0]]))
        return asarray(*args) if function is np.asarray else NotImplemented

    @property
    def data(self):
        return MemoryPointer(self._host.ctypes.data, self)

    @property
    def device(self):
        return Device(self._device)

    def __len__(self):
        return len(self._host)

    def __getitem__(self, key):
        return _wrap(self._host[key], self._device)

    def transpose(self, axes):
        return _wrap(self._host.transpose(axes), self._device)

    def astype(self, dtype):
        return _wrap(self._host.astype(dtype))

    def get(self):
        state.waits.append("copy")
        return self._host.copy()


def _wrap(host, device=None):
    array = object.__new__(ndarray)
    array._host, array._device = host, state.device if device is None else device
    return array


def empty(shape, dtype):
    host = np.empty(shape, dtype)
    host.reshape(-1).view(np.uint8)[:] = 0xA5
    return _wrap(host)


def zeros(shape, dtype):
    return _wrap(np.zeros(shape, dtype))


def asarray(values):
    if isinstance(values, ndarray):
        return values
    return _wrap(np.array(values, order="F" if np.isfortran(np.asarray(values)) else "C"))


def copyto(target, source):
    np.copyto(target._host, source._host)


def cumsum(array, dtype):
    return _wrap(np.cumsum(array._host, dtype=dtype))


def argsort(array):
    return _wrap(np.argsort(array._host, kind="stable"))


def _argument(value, is_pointer, kind, size):
    """Return the bytes that CuPy would pass, if they are what the kernel takes."""
    if is_pointer and (value is None or type(value) is np.uintp):
        return np.uintp(value or 0).tobytes()
    if is_pointer:
        assert isinstance(value, ndarray), f"expected an array, got {type(value)}"
        assert value.device.id == state.device, "the array is on another device"
        if kind in "uV":  # void, float16, or a word of one or more items
            assert size % value.itemsize == 0
        else:
            assert (value.dtype.kind, value.itemsize) == (kind, size), f"got {value.dtype}"
        return np.uintp(value.data.ptr).tobytes()
    # CuPy would make a Python number 64 bits wide, and takes a struct only as an array.
    assert isinstance(value, np.ndarray if kind == "V" else np.generic), f"got {type(value)}"
    assert (value.size, value.dtype.kind, value.itemsize) == (1, kind, size), f"got {value.dtype}"
    return value.tobytes()


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        self.code, self.expressions = code, name_expressions

    def get_function(self, expression):
        assert expression in self.expressions
        code = f'#include "on_cpu.h"\n{self.code}\nEXPORT({expression})\n'.encode()
        includes = [f"-I{header.parent}" for header in HEADERS]
        command = [os.environ.get("CXX", "c++"), *FLAGS, *CHECKS, *includes, "-xc++", "-"]
        inputs = code, command, [header.read_text() for header in HEADERS]
        path = BUILD / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.so"
        if not path.exists():
            BUILD.mkdir(exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            subprocess.run([*command, "-o", partial], input=code, check=True)
            partial.replace(path)
        library = ctypes.CDLL(str(path))
        described = (ctypes.c_long * 3 * 32)()
        signature = [(a, chr(b), c) for a, b, c in described[: library.parameters(described)]]

        def launch(grid, block, arguments):
            assert 0 < grid[0] < 2**31 and 0 < block[0] <= 1024
            passed = [_argument(a, *p) for a, p in zip(arguments, signature, strict=True)]
            state.launches.append(expression)
            pointers = (ctypes.c_char_p * len(passed))(*passed)
            library.run(pointers, *map(ctypes.c_long, (*grid, *block)), next(_turns) % 3 == 0)

        return launch
