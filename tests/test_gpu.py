"""What is particular to the GPU back end. The conformance tests cover its results."""

import os
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import pyx_ops
from benchmarks.suite.workload import arrays_of
from benchmarks.sweep.draws import workload
from pyx_ops import LoDTensor, _cache
from pyx_ops.testing import check_grad, check_output
from tests.arrays import EFFORT, assert_same_bits, random_values
from tests.cuda.device import OnDevice, is_emulated, load_cupy
from tests.needs import need_module

GPU = Path(__file__).parents[1] / "gpu"
MOVING = (
    "crop",
    "crop_backward",
    "max_pool",
    "adaptive_max_pool",
    "max_unpool",
    "sequence_expand_as",
)


@pytest.fixture
def cupy():
    return load_cupy()


@pytest.fixture
def emulator(cupy):
    if not is_emulated():
        pytest.skip("only the stand-in records what the back end does")
    cupy.state.launches.clear()
    cupy.state.waits.clear()
    return cupy.state


@pytest.mark.parametrize("file", sorted(path.name for path in GPU.glob("*.cu")))
def test_nvrtc_compiles_every_instance_without_flushing_subnormals(cupy, file):
    nvrtc, kernels = need_module("cuda.bindings.nvrtc"), import_module("pyx_ops.gpu.kernels")

    def checked(result):
        assert result[0] == nvrtc.nvrtcResult.NVRTC_SUCCESS
        return result[-1]

    def text(size_of, read):
        buffer = b" " * checked(size_of(program))
        checked(read(program, buffer))
        return buffer.decode()

    program = checked(
        nvrtc.nvrtcCreateProgram(kernels.source(file).encode(), file.encode(), 0, [], [])
    )
    instances = [
        instance
        for name, (its_file, _) in kernels.KERNELS.items()
        for instance in kernels.instances(name)
        if its_file == file
    ]
    for instance in instances:
        checked(nvrtc.nvrtcAddNameExpression(program, instance.encode()))
    cupy_appends = "-ftz=true", "-arch=sm_90", "--device-as-default-execution-space"
    options = [*kernels.OPTIONS, *cupy_appends]
    status = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    assert text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog) == "\0"
    checked(status)
    ptx = text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    assert ptx.count(".entry ") == len(instances) and checked(nvrtc.nvrtcGetCUBINSize(program))
    for banned in ".ftz", "atom.", "div.s64", "div.u64", ".local":
        assert banned not in ptx


def test_random_workloads_agree_with_the_cpu(cupy):
    """On a device, they are large enough to fill it."""
    for number in range(60 * EFFORT):
        name, call = workload(0, number, 1e5 if is_emulated() else 1e8)
        on_device = getattr(OnDevice(), call.function)(*call.args, **call.kwargs)
        for ours, expected in zip(arrays_of(on_device), arrays_of(call()), strict=True):
            if call.function == "resize_argmax":  # scores that tie within rounding
                assert np.mean(ours != expected) < 1e-3, name
            elif expected.dtype.kind == "f" and call.function not in MOVING:
                tolerance = 8 * np.finfo(expected.dtype).eps * np.abs(expected).max(initial=0)
                np.testing.assert_allclose(ours, expected, 0, tolerance, err_msg=name, strict=True)
            elif call.function == "resize" and call.kwargs.get("mode") != "nearest":
                limit = max(1, 2.0 ** (8 * expected.itemsize - 50))
                assert (np.maximum(ours, expected) - np.minimum(ours, expected)).max() <= limit, (
                    name
                )
            else:
                assert_same_bits(ours, expected)


def test_mixing_host_and_device_raises(cupy):
    x, indices = np.ones(2), np.array([0, 2])
    with pytest.raises(TypeError, match="indices is a host ndarray"):
        pyx_ops.max_unpool(cupy.asarray(x), indices, 2)
    with pytest.raises(TypeError, match="indices is on a GPU"):
        pyx_ops.max_unpool(x, cupy.asarray(indices), 2)
    with pytest.raises(TypeError, match="out is a host ndarray"):
        pyx_ops.crop(cupy.asarray(x), 2, out=x)
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        pyx_ops.crop(x, 2, out=cupy.asarray(x))


def test_lengths_may_be_on_either_side(cupy):
    x, lengths = np.array([1.0, 2.0]), np.array([2, 1])
    for rows in x, cupy.asarray(x):
        for y in lengths, cupy.asarray(lengths):
            expanded = pyx_ops.sequence_expand_as(rows, y)
            assert type(expanded) is type(rows)
            check_output(expanded, np.array([1.0, 1.0, 2.0]))


def test_a_lod_tensor_keeps_its_data_on_the_device(cupy):
    batch = LoDTensor(cupy.asarray(np.arange(4.0)), [cupy.asarray(np.array([1, 3]))])
    again = LoDTensor.from_sequences(batch)
    expanded = pyx_ops.sequence_expand_as(batch.data[:2], again)
    assert all(isinstance(data, cupy.ndarray) for data in (batch[1], again.data, expanded.data))
    check_output(expanded, LoDTensor([0.0, 1, 1, 1], [[1, 3]]))


def test_check_grad_runs_where_x_is(cupy):
    def forward(x):
        assert isinstance(x, cupy.ndarray)
        return pyx_ops.resize(x, 7)

    x = cupy.asarray(np.arange(4.0))
    check_grad(forward, lambda g: pyx_ops.resize_backward(g, (4,)), x)
    with pytest.raises(AssertionError, match="off by"):
        check_grad(forward, lambda g: pyx_ops.resize_backward(g, (4,), align="corners"), x)


def test_a_broadcast_out_raises(cupy):
    x = cupy.zeros(8, np.float32)
    with pytest.raises(ValueError, match="out is broadcast"):
        pyx_ops.crop(x, 4, out=cupy.ndarray((4,), np.float32, x.data, (0,)))


def test_the_two_of_a_pair_may_not_overlap(cupy):
    x, memory = cupy.asarray(np.ones(4, "i4")), cupy.zeros(4, "i4")
    with pytest.raises(TypeError, match="two different"):
        pyx_ops.max_pool(x, 2, return_indices=True, out=(memory[:2], memory[1:3]))
    pyx_ops.max_pool(x, 2, return_indices=True, out=(memory[::2], memory[1::2]))
    assert memory.get().tolist() == [1, 0, 1, 2]


def test_a_misaligned_array_raises(cupy):
    memory = cupy.zeros(40, np.uint8)
    with pytest.raises(ValueError, match="aligned"):
        pyx_ops.crop(cupy.ndarray((4,), np.float32, memory.data + 1, (4,)), 2)


def test_only_checks_of_device_indices_and_lengths_wait(cupy, emulator):
    x = cupy.asarray(random_values(np.random.default_rng(0), (6, 40), "f4"))
    values, indices = pyx_ops.max_pool(x, (2, 2), return_indices=True)
    pyx_ops.resize_backward(pyx_ops.resize(x, (9, 9)), x.shape)
    pyx_ops.crop_backward(pyx_ops.crop(x, (2, 2)), x.shape)
    pyx_ops.sequence_expand_as_backward(pyx_ops.sequence_expand_as(x, [2] * 6), [2] * 6)
    assert emulator.waits == []
    pyx_ops.max_unpool(values, indices, (2, 2))
    pyx_ops.sequence_expand_as(x, cupy.asarray([2] * 6))
    assert emulator.waits == ["stream", "stream"]


def test_kernels_depend_on_types_not_shapes(cupy, emulator):
    for length in range(3, 40):
        pyx_ops.resize(cupy.zeros((length, 5), np.float32), (2, length + 3))
    assert set(emulator.launches) == {"resize<f32, f32, 2, 1, false, 2, i32>"}


def test_work_goes_to_the_inputs_device(cupy, emulator):
    here = cupy.asarray(np.ones(4))
    with cupy.cuda.Device(1):
        there, indices = cupy.asarray(np.ones(4)), cupy.asarray(np.arange(4))
    for x in here, there:  # the stand-in refuses to launch with another device's table
        assert pyx_ops.resize(x, 6).device.id == x.device.id
        assert pyx_ops.sequence_expand_as(x, [1, 2, 0, 1]).device.id == x.device.id
    assert pyx_ops.max_unpool(there, indices, 1).device.id == 1
    with pytest.raises(ValueError, match="indices is on GPU 1, but the data on 0"):
        pyx_ops.max_unpool(here, indices, 1)


def test_each_stream_gets_its_own_tables(cupy, emulator, monkeypatch):
    x = cupy.asarray(np.ones(4))
    _cache.clear()
    entries = []
    for stream in 0, 0, 77:
        monkeypatch.setattr(emulator, "stream", stream)
        pyx_ops.resize(x, 6)
        entries.append(_cache.usage()[0])
    assert entries[0] == entries[1] == entries[2] - 1


def test_work_follows_the_current_stream(cupy):
    if is_emulated():
        pytest.skip("needs a device")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(1 << 26, np.float32)
        pyx_ops.resize(x, 5).get()  # compiles
        for _ in range(50):  # work that a launch on another stream would overtake
            x += 1
        assert_same_bits(pyx_ops.resize(x, 5).get(), np.full(5, 50, "f4"))


def test_more_than_2_31_elements(cupy):
    if is_emulated() and not os.environ.get("PYX_OPS_TEST_HUGE"):
        pytest.skip("takes minutes and 7 GB without a device: set PYX_OPS_TEST_HUGE")
    length = 2**31 + 4096
    x = pyx_ops.crop(cupy.asarray(np.uint8([7, 9])), length, 2 - length, fill=1)
    assert x[-3:].get().tolist() == [1, 7, 9]
    values, indices = pyx_ops.max_pool(x, 4096, return_indices=True)
    assert (values[-1:].get().item(), indices[-1:].get().item()) == (9, length - 1)
    assert pyx_ops.max_unpool(values, indices, 4096)[-2:].get().tolist() == [0, 9]
    assert pyx_ops.resize(x, 2, align="corners").get().tolist() == [1, 9]
    assert pyx_ops.sequence_expand_as(x[-2:], [length, 1])[-2:].get().tolist() == [7, 9]


def test_a_whole_crop_is_a_copy(cupy):
    x = cupy.asarray(np.arange(3))
    assert pyx_ops.crop(x, 3).data.ptr != x.data.ptr
