"""Every operator's large case on a GPU. Without a device, asv skips these."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from . import crop, pool, resize, sequence, unpool, vote  # noqa: F401  (they define the subclasses)
from .tracking import Measured, Tracked

SUITES = {suite.__name__: suite for suite in Tracked.__subclasses__()}


class OnDevice(Measured):
    params = (list(SUITES),)
    param_names = ("operator",)

    def setup(self, operator: str) -> None:
        suite = SUITES[operator]
        suite.require_function()
        if not find_spec("cupy") or not find_spec("pyx_ops.gpu"):
            raise NotImplementedError
        cupy = import_module("cupy")
        try:
            device = cupy.cuda.Device()
            device.synchronize()
        except RuntimeError as error:
            raise NotImplementedError from error
        self.call = suite.build(*suite.cases["large"]).moved(cupy.asarray)
        queue = self.call.bound()

        def run() -> Any:
            result = queue()
            device.synchronize()
            return result

        self.run = run
        run()  # compiles
