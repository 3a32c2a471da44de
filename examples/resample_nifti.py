"""Resample a NIfTI scan by a factor, keeping its type and its place in the world."""

import argparse
import time
from pathlib import Path

import nibabel
import numpy as np

import pyx_ops

sample = Path(nibabel.__file__).parent / "tests/data/anatomical.nii"
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", type=Path, default=sample, help="default: nibabel's sample")
parser.add_argument("--scale", type=float, default=2.0, help="default: 2")
parser.add_argument("--output", type=Path, default="resampled.nii.gz", help="default: %(default)s")
options = parser.parse_args()
if options.output.exists():
    parser.error(f"{options.output} exists; choose another with --output")

image = nibabel.load(options.path)
voxels = np.asarray(image.dataobj)  # as stored: any byte order, and usually memory-mapped
start = time.perf_counter()
resampled = pyx_ops.resize(voxels, scale=options.scale, axes=(0, 1, 2))
elapsed = time.perf_counter() - start

# New voxel j has its centre at (j + 0.5) * step - 0.5 in old voxels.
steps = np.divide(voxels.shape[:3], resampled.shape[:3])
new_to_old = nibabel.affines.from_matvec(np.diag(steps), (steps - 1) / 2)
result = type(image)(resampled, image.affine @ new_to_old, image.header)
result.set_qform(image.get_qform() @ new_to_old, int(image.header["qform_code"]))
result.set_sform(image.get_sform() @ new_to_old, int(image.header["sform_code"]))
result.to_filename(options.output)
print(f"{voxels.shape} {voxels.dtype.name} -> {resampled.shape} in {elapsed * 1e3:.1f} ms")
print(f"wrote {options.output}")
