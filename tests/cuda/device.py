"""The public functions on the GPU, called with and returning host arrays."""

import inspect
import os
import sys
from functools import cache, partial
from importlib import import_module

import numpy as np
from numpy.lib.array_utils import byte_bounds

import pyx_ops
from pyx_ops import LoDTensor
from tests.arrays import MOVABLE

DATA_PARAMETERS = ("x", "scores", "labels", "grad", "indices", "like", "out")
LENGTHS = ("y", "lengths")
OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation


def exact_allocation(cuda, size):
    """CuPy's pool would hide an overrun from compute-sanitizer. This fails as the pool does."""
    try:
        return cuda.MemoryPointer(cuda.Memory(size), 0)
    except cuda.runtime.CUDARuntimeError as error:
        if error.status != OUT_OF_MEMORY:
            raise
        raise cuda.memory.OutOfMemoryError(size, 0) from error


@cache
def load_cupy():
    """The real CuPy if there is a device, or else the stand-in."""
    try:
        cupy = import_module("cupy")
        cupy.cuda.Device().synchronize()
        cupy.cuda.set_allocator(partial(exact_allocation, cupy.cuda))
    except (ImportError, RuntimeError):
        if os.environ.get("PYX_OPS_TEST_DEVICE"):
            raise
        cupy = sys.modules["cupy"] = import_module("tests.cuda.fake_cupy")
    return cupy


def is_emulated():
    return load_cupy().__name__ != "cupy"


def downloaded(array):
    """Keep the order of the axes in memory, which `get` does not."""
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return np.array(array.transpose(order).get().transpose(np.argsort(order)), order="K")


class Transfer:
    """One call's arrays. Views keep their strides, and views of one buffer still overlap."""

    def __init__(self):
        self.buffers, self.outs = {}, []

    def uploaded(self, value):
        if isinstance(value, LoDTensor):
            return LoDTensor(self.uploaded(value.data), value.lod)
        array = np.asarray(value)
        if isinstance(value, np.ma.MaskedArray) or array.dtype.kind not in "biufc":
            return value  # which the GPU cannot hold
        if not (array.dtype.isnative and array.flags.aligned) or array.size == 0:
            array = np.array(array, array.dtype.newbyteorder("="), order="K")
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        low, high = byte_bounds(owner)
        if array.size == 0 or high - low != owner.nbytes:
            return load_cupy().asarray(array)
        if id(owner) not in self.buffers:
            memory = load_cupy().asarray(np.asarray(owner).ravel("K").view(np.uint8))
            self.buffers[id(owner)] = owner, memory
        pointer = self.buffers[id(owner)][1].data + (array.ctypes.data - low)
        return load_cupy().ndarray(array.shape, array.dtype, pointer, array.strides)

    def as_out(self, value):
        if isinstance(value, tuple):
            return tuple(map(self.as_out, value))
        if type(value) is not np.ndarray:
            return value
        self.outs.append((value, self.uploaded(value)))
        return self.outs[-1][1]

    def result(self, value):
        if isinstance(value, tuple):
            return tuple(map(self.result, value))
        if isinstance(value, LoDTensor):
            return LoDTensor(self.result(value.data), value.lod)
        assert isinstance(value, load_cupy().ndarray)
        hosts = [host for host, on_device in self.outs if on_device is value]
        return hosts[0] if hosts else downloaded(value)


def _call(function, *args, **kwargs):
    transfer, bound = Transfer(), inspect.signature(function).bind(*args, **kwargs)
    for name, value in bound.arguments.items():
        if name == "out":
            bound.arguments[name] = transfer.as_out(value)
        # Lengths may be on either side: lists stay on the host.
        elif name in DATA_PARAMETERS or (name in LENGTHS and not isinstance(value, list)):
            bound.arguments[name] = transfer.uploaded(value)
    try:
        return transfer.result(function(*bound.args, **bound.kwargs))
    finally:
        for host, on_device in transfer.outs:
            host[...] = on_device.get()


class OnDevice:
    movable = MOVABLE[:-2]  # CuPy has no long double

    def __getattr__(self, name):
        return partial(_call, getattr(pyx_ops, name))
