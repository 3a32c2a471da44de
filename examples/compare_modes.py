"""Draw each resize mode on a slice of the MNI152 2009 template. Needs matplotlib and nilearn."""

import sys
from importlib.resources import files

import nibabel
import numpy as np
from matplotlib.figure import Figure

import pyx_ops


def coarse_slice(kind):
    path = files("nilearn") / f"datasets/data/mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    detail = nibabel.load(path).get_fdata()[62:134, 120:192, 85].T[::-1]
    return pyx_ops.resize(detail, (24, 24), mode="area")


size = (240, 240)
scan, grey, white = map(coarse_slice, ("t1", "gm", "wm"))
labels = np.argmax([white.max() - grey - white, grey, white], axis=0)
modes = ("nearest", "area", "linear", "cubic", "spline")
pictures = {f'mode="{mode}"': pyx_ops.resize(scan, size, mode=mode) for mode in modes}
pictures["labels, nearest"] = pyx_ops.resize(labels, size, mode="nearest")
pictures["resize_labels"] = pyx_ops.resize_labels(labels, size)
pictures["resize_argmax"] = pyx_ops.resize_argmax([white.max() - grey - white, grey, white], size)

figure = Figure(figsize=(10, 5.4), layout="constrained")
for plot, (title, picture) in zip(figure.subplots(2, 4).flat, pictures.items(), strict=True):
    is_scan = picture.dtype.kind == "f"
    shades = {"cmap": "gray", "vmin": scan.min(), "vmax": scan.max()} if is_scan else {}
    plot.imshow(picture, interpolation="none", **shades)
    plot.set_title(title)
    plot.set_axis_off()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "modes.png", dpi=90)
