"""Export class probabilities as a label map on a finer grid, beside resizing and then argmax."""

import argparse
import time
import tracemalloc
from importlib.resources import files
from pathlib import Path

import nibabel
import numpy as np

import pyx_ops


def tissue_probabilities():
    """Background, grey and white matter of the MNI152 2009 template, from nilearn's own data."""
    folder = files("nilearn") / "datasets/data"
    images = [
        nibabel.load(folder / f"mni_icbm152_{tissue}_tal_nlin_sym_09a_converted.nii.gz")
        for tissue in ("gm", "wm")
    ]
    grey, white = (image.get_fdata(dtype=np.float32) for image in images)
    return np.stack([grey.max() - grey - white, grey, white], axis=-1), images[0].affine


def measured(name, work):
    tracemalloc.start()
    start = time.perf_counter()
    result = work()
    elapsed, (_, peak) = time.perf_counter() - start, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print(f"{name:20} {elapsed * 1e3:7.0f} ms {peak / 1e6:7.0f} MB at peak")
    return result


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", type=Path, help="a 4-D NIfTI file, with the classes last")
parser.add_argument("--scale", type=float, default=1.5, help="default: %(default)s")
parser.add_argument("--output", type=Path, default="labels.nii.gz", help="default: %(default)s")
options = parser.parse_args()
if options.output.exists():
    parser.error(f"{options.output} exists; choose another with --output")

if options.path:
    image = nibabel.load(options.path)
    scores, affine = np.asarray(image.dataobj), image.affine
else:
    scores, affine = tissue_probabilities()
size = [round(length * options.scale) for length in scores.shape[:3]]
print(f"{scores.shape[3]} classes, {scores.shape[:3]} -> {tuple(size)}")

labels = measured("resize_argmax", lambda: pyx_ops.resize_argmax(scores, size, class_axis=3))
nibabel.Nifti1Image(labels, affine @ pyx_ops.resize_affine(scores.shape[:3], size)).to_filename(
    options.output
)
print(f"wrote {options.output}")

slowly = measured(
    "resize, then argmax",
    lambda: pyx_ops.resize(scores, size, axes=(0, 1, 2), dtype="f4").argmax(3),
)
print(f"{np.count_nonzero(labels != slowly)} of {labels.size} voxels differ")
