"""Agreement with PyTorch and SciPy, where the docs say that results are the same."""

import pytest
from scipy import ndimage

import pyx_ops
from pyx_ops.testing import check_output
from tests.arrays import cases, pick, random_values
from tests.needs import need_module


@pytest.fixture
def torch():
    return need_module("torch")


def test_resize_equals_scipy_zoom():
    for rng in cases(40):
        shape, size = rng.integers(2, 14, (2, rng.integers(1, 5)))
        x = random_values(rng, shape)
        for align, grid_mode in ("corners", False), ("half_pixel", True):
            expected = ndimage.zoom(x, size / shape, order=1, mode="nearest", grid_mode=grid_mode)
            check_output(pyx_ops.resize(x, size, align=align), expected, atol=1e-12, rtol=0)


def test_resize_and_its_gradient_equal_interpolate(torch):
    for rng in cases(60):
        ndim, corners = rng.integers(1, 4), bool(rng.integers(2))
        shape, size = rng.integers(1, 14, (2, ndim)).tolist()
        x = torch.tensor(random_values(rng, (2, 3, *shape)), requires_grad=True)
        mode = ["linear", "bilinear", "trilinear"][ndim - 1]
        y = torch.nn.functional.interpolate(x, size, mode=mode, align_corners=corners)
        g = random_values(rng, y.shape)
        y.backward(torch.tensor(g))
        align = "corners" if corners else "half_pixel"
        check_output(pyx_ops.resize(x.detach(), size, align=align), y.detach(), atol=1e-12, rtol=0)
        check_output(pyx_ops.resize_backward(g, x.shape, align=align), x.grad, atol=1e-12, rtol=0)


def test_pooling_unpooling_and_gradient_equal_pytorch(torch):
    for rng in cases(100):
        ndim = rng.integers(1, 4)
        kernel, stride = rng.integers(1, 4, (2, ndim)).tolist()
        window = kernel, stride, [int(rng.integers(k // 2 + 1)) for k in kernel]
        options = {"dilation": pick(rng, [1, 1, 2]), "ceil_mode": bool(rng.integers(2))}
        shape = (2, 3, *rng.integers(5, 20, ndim).tolist())
        x = torch.tensor(random_values(rng, shape), requires_grad=True)
        pool = getattr(torch.nn.functional, f"max_pool{ndim}d")
        y, indices = pool(x, *window, **options, return_indices=True)
        g = random_values(rng, y.shape)
        y.backward(torch.tensor(g))
        got = pyx_ops.max_pool(
            x.detach(), *window, **options, return_indices=True, index_dtype="i8"
        )
        check_output(got, (y.detach(), indices), atol=0, rtol=0)
        dx = pyx_ops.max_pool_backward(g, indices, shape, *window, **options)
        check_output(dx, x.grad, atol=1e-12, rtol=0)
        if options == {"dilation": 1, "ceil_mode": False}:
            unpool = getattr(torch.nn.functional, f"max_unpool{ndim}d")
            expected = unpool(y.detach(), indices, *window, output_size=shape)
            check_output(pyx_ops.max_unpool(*got, *window, size=shape), expected, atol=0, rtol=0)
