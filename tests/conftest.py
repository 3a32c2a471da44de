import pytest

import pyx_ops
from tests.levels import LEVELS, running_on


@pytest.fixture(params=LEVELS)
def ops(request):
    """The operators on each back end. Tests that take this are the conformance tests."""
    with running_on(request.param, threads=2):
        yield pyx_ops
