"""Resample a NIfTI scan to a voxel spacing, keeping its type and its place in the world."""

import argparse
import time
from pathlib import Path

import nibabel
import numpy as np

import pyx_ops

sample = Path(nibabel.__file__).parent / "tests/data/anatomical.nii"
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", type=Path, default=sample, help="default: nibabel's sample")
parser.add_argument("--spacing", type=float, default=1.0, help="in mm; default: %(default)s")
parser.add_argument("--mode", default="linear", help="as in resize, or labels; default: linear")
parser.add_argument("--output", type=Path, default="resampled.nii.gz", help="default: %(default)s")
options = parser.parse_args()
if options.output.exists():
    parser.error(f"{options.output} exists; choose another with --output")

image = nibabel.load(options.path)
voxels = np.asarray(image.dataobj)  # as stored: any byte order, and usually memory-mapped
# The box makes the spacing exact, although the field of view is no whole number of new voxels.
steps = options.spacing / nibabel.affines.voxel_sizes(image.affine)
size = np.maximum(np.round(voxels.shape[:3] / steps), 1).astype(int)
box = [(0, extent) for extent in size * steps]
start = time.perf_counter()
if options.mode == "labels":
    resampled = pyx_ops.resize_labels(voxels, size, axes=(0, 1, 2), box=box)
else:
    resampled = pyx_ops.resize(voxels, size, axes=(0, 1, 2), box=box, mode=options.mode)
elapsed = time.perf_counter() - start

new_to_old = pyx_ops.resize_affine(voxels.shape[:3], size, box=box)
result = type(image)(resampled, image.affine @ new_to_old, image.header)
result.set_qform(image.get_qform() @ new_to_old, int(image.header["qform_code"]))
result.set_sform(image.get_sform() @ new_to_old, int(image.header["sform_code"]))
result.to_filename(options.output)
print(f"{voxels.shape} {voxels.dtype.name} -> {resampled.shape} in {elapsed * 1e3:.1f} ms")
print(f"wrote {options.output}")
