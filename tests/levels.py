"""Switching the instruction level and the thread count within one process."""

from contextlib import contextmanager
from importlib import import_module
from unittest import mock

import pyx_ops
from pyx_ops import _cache, _kernels

LEVELS = _kernels.available_levels()


@contextmanager
def running_on(level, threads):
    modules = {name: import_module(f"pyx_ops._kernels.{name}_{level}") for name in _kernels.__all__}
    before = pyx_ops.get_num_threads()
    pyx_ops.set_num_threads(threads)
    _cache.clear()
    try:
        with mock.patch.multiple(_kernels, **modules):
            yield
    finally:
        _cache.clear()
        pyx_ops.set_num_threads(before)
