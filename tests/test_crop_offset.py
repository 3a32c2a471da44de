import numpy as np
import pytest

import pyx_ops
from pyx_ops import Layer, crop_offset

CONV, POOL = Layer(3, padding=1), Layer(2, 2)


def up(factor):
    return Layer(2 * factor, factor, transposed=True)


def test_fcn_8s_gives_its_published_offsets():
    pool3 = [Layer(3, padding=100), CONV, POOL, CONV, CONV, POOL, *[CONV] * 3, POOL]
    pool4 = [*pool3, *[CONV] * 3, POOL]
    upscore2 = [*pool4, *[CONV] * 3, POOL, Layer(7), Layer(1), Layer(1), up(2)]
    assert crop_offset(pool4, upscore2) == 5
    assert crop_offset(pool3, [*upscore2, up(2)]) == 9
    assert crop_offset([*upscore2, up(2), up(8)], []) == 31


def test_u_nets_two_top_levels():
    def level(below):
        return [POOL, Layer(3), Layer(3), *below, Layer(2, 2, transposed=True)]

    assert crop_offset([], level([])) == 4
    assert crop_offset([], level([*level([]), Layer(3), Layer(3)])) == 16


def test_the_crop_lines_a_marker_up():
    x = np.zeros((30, 30))
    x[14, 16] = 1
    reference = pyx_ops.max_pool(x, (5, 3), 1, dilation=(1, 4))
    offset = crop_offset([], [Layer((5, 3), dilation=[1, 4])])
    assert offset == (2, 4)
    cropped = pyx_ops.crop(x, like=reference, offset=offset)
    assert np.argwhere(cropped)[0].tolist() == np.argwhere(reference).mean(axis=0).tolist()


def test_even_kernels_add_up_before_rounding():
    assert [crop_offset([], [Layer(2)] * count) for count in range(5)] == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("error", "message", "path", "reference"),
    [
        (ValueError, "reference_path is 3/2 times coarser", [POOL], [Layer(3, 3)]),
        (ValueError, "on axis 1: path has 2 .* so path is 2 times", [Layer(1, (1, 2))], []),
        (ValueError, "would be -2: path starts 2 cells after", [Layer(5)], []),
        (ValueError, r"path\[1\].stride on axis 0 must be at least 1", [CONV, Layer(1, 0)], []),
        (ValueError, "has 2 values for the 3 axes", [Layer((1, 1))], [Layer((1, 1, 1))]),
        (TypeError, "kernel_size on axis 0 must be an integer", [Layer(2.5)], []),
        (TypeError, "reference_path must be a list of Layer", [], CONV),
        (TypeError, "path must be a list of Layer", None, []),
    ],
)
def test_errors_say_which_branch_and_by_how_much(error, message, path, reference):
    with pytest.raises(error, match=message):
        crop_offset(path, reference)
