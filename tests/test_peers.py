"""Agreement with other libraries, where the docs say that results are the same."""

import cv2
import numpy as np
import pytest
from PIL import Image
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


def test_spline_equals_scipy_zoom():
    for rng in cases(40):
        shape, size = rng.integers(2, 14, (2, rng.integers(1, 4)))
        x = random_values(rng, shape)
        for align, grid_mode in ("corners", False), ("half_pixel", True):
            expected = ndimage.zoom(x, size / shape, order=3, mode="nearest", grid_mode=grid_mode)
            check_output(
                pyx_ops.resize(x, size, mode="spline", align=align), expected, atol=1e-9, rtol=0
            )


def test_filters_equal_opencv():
    for rng in cases(40):
        shape, size = rng.integers(2, 30, (2, 2))
        x = random_values(rng, (*shape, 3), "f4")
        for mode, flag in (
            ("linear", cv2.INTER_LINEAR),
            ("cubic", cv2.INTER_CUBIC),
            ("area", cv2.INTER_AREA),
        ):
            size = np.minimum(size, shape) if mode == "area" else size
            expected = cv2.resize(x, size[::-1].tolist(), interpolation=flag)
            check_output(pyx_ops.resize(x, size, axes=(0, 1), mode=mode), expected, atol=3e-5)


def test_antialiasing_equals_pillow():
    for rng in cases(40):
        shape, size = rng.integers(2, 40, (2, 2))
        x = random_values(rng, shape, "f4")
        box = [sorted(rng.permutation(4 * length + 1)[:2] / 4) for length in shape]
        for mode, flag in ("linear", Image.BILINEAR), ("cubic", Image.BICUBIC):
            expected = Image.fromarray(x).resize(
                size[::-1].tolist(), flag, np.transpose(box[::-1]).ravel().tolist()
            )
            check_output(
                pyx_ops.resize(x, size, mode=mode, antialias=True, box=box), np.asarray(expected)
            )


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"mode": "bicubic"}, {"mode": "cubic"}),
        ({"mode": "bicubic", "align_corners": True}, {"mode": "cubic", "align": "corners"}),
        ({"mode": "bicubic", "antialias": True}, {"mode": "cubic", "antialias": True}),
        ({"mode": "bilinear", "antialias": True}, {"antialias": True}),
        ({"mode": "nearest-exact"}, {"mode": "nearest"}),
        ({"mode": "nearest"}, {"mode": "nearest", "align": "asymmetric"}),
    ],
)
def test_filters_equal_interpolate(torch, theirs, ours):
    for rng in cases(30):
        # With these sizes no coordinate is a tie that PyTorch's rounding could break either way.
        shape, size = (
            (2 * rng.integers(1, 15, 2) + 1).tolist(),
            (2 ** rng.integers(1, 6, 2)).tolist(),
        )
        x = random_values(rng, (2, 3, *shape))
        expected = torch.nn.functional.interpolate(torch.tensor(x), size, **theirs)
        check_output(pyx_ops.resize(x, size, **ours), expected, atol=1e-12, rtol=0)


def test_a_box_gives_pytorchs_scale_factor(torch):
    x = random_values(np.random.default_rng(0), (1, 1, 11))
    expected = torch.nn.functional.interpolate(torch.tensor(x), scale_factor=1.7, mode="linear")
    check_output(pyx_ops.resize(x, [18], box=(0, 18 / 1.7)), expected, atol=1e-12, rtol=0)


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
