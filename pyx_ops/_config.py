"""What this installation runs on."""

from pyx_ops import _kernels
from pyx_ops._kernels import parallel

__version__ = "0.1.0"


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
    print("GPU: not supported")
