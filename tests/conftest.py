from importlib import import_module

import pytest

import pyx_ops
from pyx_ops import _cache
from tests.cuda.device import OnDevice, load_cupy
from tests.levels import LEVELS, running_on


@pytest.fixture(params=[*LEVELS, "gpu32", "gpu64"])
def ops(request, monkeypatch):
    """The operators on each back end. Tests that take this are the conformance tests."""
    if request.param in LEVELS:
        with running_on(request.param, threads=2):
            yield pyx_ops
        return
    load_cupy()
    if request.param == "gpu64":  # small arrays go the way of those with over 2^31 elements
        monkeypatch.setattr(import_module("pyx_ops.gpu.walks"), "MAX_NARROW", 0)
        monkeypatch.setattr(import_module("pyx_ops.gpu.walks"), "ENOUGH_THREADS", 4)
    _cache.clear()
    yield OnDevice()
    _cache.clear()
