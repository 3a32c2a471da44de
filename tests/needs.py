"""Tools that some tests need and that a contributor may lack."""

import os
from importlib import import_module
from importlib.util import find_spec

import pytest


def need(found, what):
    if not found and os.environ.get("PYX_OPS_TEST_ALL"):
        pytest.fail(f"needs {what}")
    if not found:
        pytest.skip(f"needs {what}", allow_module_level=True)
    return found


def need_module(name):
    need(find_spec(name.partition(".")[0]), name)
    return import_module(name)
