"""The comparison with other libraries: `python -m benchmarks.peers --help`."""

import os

# PyTorch reads this as it loads. Without it, page faults hide the speed of its kernels.
os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
