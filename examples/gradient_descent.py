"""The operators composed as in a network, and trained with NumPy alone.

A learnt map of features is pooled, unpooled, resized and cropped, and each of its rows is then
repeated for every step of one sequence. The loss compares those steps with a target.
"""

import numpy as np

import pyx_ops
from pyx_ops.testing import check_grad

WINDOW, GROWN, CROPPED = (2, 2), (12, 15), (4, 10)
rng = np.random.default_rng(0)
target = pyx_ops.LoDTensor.from_sequences(
    np.linspace(0, number, CROPPED[1]) + 0.01 * rng.random((length, 1))
    for number, length in enumerate([3, 0, 5, 2])
)


def loss_and_gradient(features):
    pooled, mask = pyx_ops.max_pool(features, WINDOW, return_indices=True)
    unpooled = pyx_ops.max_unpool(pooled, mask, WINDOW)
    grown = pyx_ops.resize(features + unpooled, GROWN)  # with a skip connection
    cropped = pyx_ops.crop(grown, CROPPED, "center")
    error = pyx_ops.sequence_expand_as(cropped, target).data - target.data

    grad = pyx_ops.sequence_expand_as_backward(2 * error / error.size, target)
    grad = pyx_ops.crop_backward(grad, GROWN, "center")
    skipped = pyx_ops.resize_backward(grad, features.shape)
    grad = pyx_ops.max_unpool_backward(skipped, mask, WINDOW)
    grad = pyx_ops.max_pool_backward(grad, mask, features.shape, WINDOW)
    return np.mean(error**2), skipped + grad


features = rng.standard_normal((8, 10))
check_grad(
    lambda x: loss_and_gradient(x)[0], lambda g: g * loss_and_gradient(features)[1], features
)
print("gradient checked")
for step in range(41):
    loss, gradient = loss_and_gradient(features)
    features -= gradient
    if step % 10 == 0:
        print(f"step {step:2}: loss {loss:.4f}")
