"""Run each of the five operators, and check its gradient."""

import numpy as np

import pyx_ops
from pyx_ops.testing import check_grad


def show(name, forward, backward, x):
    check_grad(forward, backward, x)
    print(f"{name:19} {x.shape} -> {np.shape(forward(x))}, gradient checked")


rng = np.random.default_rng(0)
volumes = rng.random((1, 2, 6, 8, 8), np.float32)  # batch, channel, depth, height, width
show(
    "trilinear_interp",
    lambda x: pyx_ops.trilinear_interp(x, (12, 16, 16)),
    lambda g: pyx_ops.trilinear_interp_backward(g, volumes.shape),
    volumes,
)

window = (2, 2, 2)
pooled, mask = pyx_ops.max_pool(volumes, window, return_indices=True)
show(
    "max_pool",
    lambda x: pyx_ops.max_pool(x, window),
    lambda g: pyx_ops.max_pool_backward(g, mask, volumes.shape, window),
    volumes,
)
show(
    "max_unpool",
    lambda x: pyx_ops.max_unpool(x, mask, window),
    lambda g: pyx_ops.max_unpool_backward(g, mask, window),
    pooled,
)

sentences = pyx_ops.LoDTensor(np.arange(8), [[1, 3, 4]])
show(
    "sequence_expand_as",
    lambda x: pyx_ops.sequence_expand_as(x, sentences),
    lambda g: pyx_ops.sequence_expand_as_backward(g, sentences),
    rng.random((3, 4)),
)
show(
    "crop",
    lambda x: pyx_ops.crop(x, (4, 4, 4), "center"),
    lambda g: pyx_ops.crop_backward(g, volumes.shape, "center"),
    volumes,
)
