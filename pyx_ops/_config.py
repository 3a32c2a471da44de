"""What this installation runs on."""

from importlib import import_module

from pyx_ops import _kernels
from pyx_ops._kernels import parallel

__version__ = "0.1.0"


def _gpus() -> str:
    try:
        runtime = import_module("cupy").cuda.runtime
        devices = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
        return ", ".join(device["name"].decode() for device in devices) or "none"
    except (ImportError, RuntimeError) as error:
        return f"none ({str(error.__cause__ or error).strip().splitlines()[0]})"


def show_config() -> None:
    """Print the version, the instruction level in use, OpenMP, the threads and the GPU.

    Examples
    --------
    >>> pyx_ops.show_config()  # doctest: +ELLIPSIS
    pyx_ops: ...
    instruction level: ...
    OpenMP: ...
    threads: ...
    GPU: ...
    """
    print(f"pyx_ops: {__version__}")
    print(f"instruction level: {_kernels.LEVEL} (of {', '.join(_kernels.available_levels())})")
    print(f"OpenMP: {parallel.OPENMP or 'not built in'}")
    print(f"threads: {parallel.thread_count()}")
    print(f"GPU: {_gpus()}")
