"""On a machine with a device: run the GPU tests there, and then the GPU comparison."""

import os
import subprocess
import sys

for arguments in ["pytest", "-q", "-k", "gpu"], ["benchmarks.peers", "--gpu"]:
    environment = os.environ | {"PYX_OPS_TEST_DEVICE": "1"}  # no falling back to the stand-in
    if status := subprocess.call([sys.executable, "-m", *arguments], env=environment):
        sys.exit(status)
