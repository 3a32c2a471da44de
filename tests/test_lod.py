import pickle

import numpy as np
import pytest

from pyx_ops import LoDTensor
from pyx_ops.testing import check_output


@pytest.fixture
def nested():
    return LoDTensor(np.arange(8), [[2, 0, 1], [1, 3, 4]])


def test_structure(nested):
    assert len(nested) == 3
    assert nested.lod == [[2, 0, 1], [1, 3, 4]]
    assert nested.offsets == [[0, 2, 2, 3], [0, 1, 4, 8]]
    assert np.asarray(nested) is nested.data
    assert repr(nested) == f"LoDTensor({nested.data!r}, lod=[[2, 0, 1], [1, 3, 4]])"
    check_output(pickle.loads(pickle.dumps(nested)), nested)


def test_indexing_and_iteration(nested):
    assert [[list(rows) for rows in item] for item in nested] == [
        [[0], [1, 2, 3]],
        [],
        [[4, 5, 6, 7]],
    ]
    check_output(nested[-1], LoDTensor(np.arange(4, 8), [[4]]))
    check_output(nested[1:], LoDTensor(np.arange(4, 8), [[0, 1], [4]]))
    assert len(nested[2:1]) == 0
    assert np.shares_memory(nested[0][1], nested.data)
    with pytest.raises(IndexError, match="3 sequences"):
        nested[3]


def test_the_structure_cannot_be_changed():
    lengths = np.array([1, 2])
    batch = LoDTensor(np.arange(3), [lengths])
    lengths[0] = batch.lod[0][0] = batch.offsets[0][1] = 9
    assert (batch.lod, batch.offsets) == ([[1, 2]], [[0, 1, 3]])
    for name in "data", "lod", "offsets":
        with pytest.raises(AttributeError):
            setattr(batch, name, None)


def test_from_offsets_takes_a_slice_of_a_larger_array():
    batch = LoDTensor.from_offsets(np.arange(10), [[1, 3], np.uint32([0, 2, 5, 6, 10])])
    check_output(batch, LoDTensor(np.arange(2, 6), [[2], [3, 1]]))


def test_from_sequences_keeps_the_type_beside_an_empty_list():
    batch = LoDTensor.from_sequences([np.ones((2, 3), "f4"), [], np.ones((1, 3), "f4")])
    check_output(batch, LoDTensor(np.ones((3, 3), "f4"), [[2, 0, 1]]))
    assert len(LoDTensor.from_sequences([])) == 0


@pytest.mark.parametrize(
    ("error", "message", "build", "levels"),
    [
        (ValueError, "sums to 3, but data has length 4", LoDTensor, [[1, 2]]),
        (ValueError, r"but lod\[1\] has length 2", LoDTensor, [[3], [2, 2]]),
        (ValueError, "negative", LoDTensor, [[5, -1]]),
        (ValueError, "sums to 18446744073709551620", LoDTensor, [[2**62] * 4 + [4]]),
        (ValueError, "list of levels", LoDTensor, [1, 3]),
        (ValueError, "list of levels", LoDTensor, []),
        (TypeError, "integers", LoDTensor, [[1.5, 2.5]]),
        (ValueError, "never fall", LoDTensor.from_offsets, [np.uint8([0, 3, 2])]),
        (ValueError, "outside the 4 rows", LoDTensor.from_offsets, [[0, 5]]),
        (ValueError, "outside the 4 rows", LoDTensor.from_offsets, [[-1, 2]]),
    ],
)
def test_a_bad_structure_raises(error, message, build, levels):
    with pytest.raises(error, match=message):
        build(np.ones(4), levels)


def test_joining_sequences_never_drops_their_levels():
    with pytest.raises(TypeError, match="levels would be lost"):
        LoDTensor.from_sequences(LoDTensor(np.arange(8), [[2, 1], [1, 3, 4]]))
