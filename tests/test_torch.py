"""Every function on tensors: results, autograd and compilation."""

from fractions import Fraction

import numpy as np
import pytest

import pyx_ops
from pyx_ops import LoDTensor
from pyx_ops.testing import check_grad, check_output
from tests.cuda.device import is_emulated
from tests.needs import need_module
from tests.test_process import run
from tests.test_rules import SHAPE, calls

torch = need_module("torch")
python_dispatch = need_module("torch.utils._python_dispatch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

CALLS = calls(pyx_ops, SHAPE) | {
    "scaled": lambda x: pyx_ops.resize(x, scale=1.5, axes=(3, 1), box=(Fraction(1, 3), 2)),
    "trilinear": lambda x: pyx_ops.trilinear_interp(x[None], (3, 3, 3), data_format="NDHWC"),
    "trilinear_backward": lambda x: pyx_ops.trilinear_interp_backward(x[None], (1, 3, 3, 2, 5)),
    "like": lambda x: pyx_ops.crop(x, like=x[0, 0, 1:, 2:], offset="center"),
    "same": lambda x: pyx_ops.max_pool(x, 2, 1, "same", axes=(3, 0), return_indices=True)[0],
    "mean": lambda x: pyx_ops.sequence_pool(x, [2, 0, 1], mode="mean", fill=-1.5),
    "routed": lambda x: pyx_ops.sequence_pool_backward(
        x[:2, 0, 0, :2], [0, 3], mode="max", indices=[[-1, -1], [2, 0]]
    ),
}
VOTES = {
    "argmax": lambda x: pyx_ops.resize_argmax(x, (5, 9), class_axis=1, dtype=np.int16),
    "labels": lambda x: pyx_ops.resize_labels(x > 0, (5, 9)),
}


@pytest.fixture
def x():
    values = torch.randn(SHAPE, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return values.contiguous(memory_format=torch.channels_last).requires_grad_()


@pytest.mark.parametrize("name", CALLS | VOTES)
def test_results_equal_those_on_arrays(x, name):
    call = (CALLS | VOTES)[name]
    y, expected = call(x), call(x.detach().numpy())
    assert isinstance(y, torch.Tensor) and y.requires_grad == (name in CALLS)
    check_output(y, expected, atol=0, rtol=0)


@pytest.mark.parametrize("name", CALLS)
def test_first_and_second_gradients(x, name):
    assert torch.autograd.gradcheck(CALLS[name], x, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda x: CALLS[name](x) ** 2, x, fast_mode=True)


@pytest.mark.parametrize("name", ["nearest", "crop", "max_unpool", "sequence_expand_as"])
def test_complex_values_that_are_only_moved_have_gradients(x, name):
    assert torch.autograd.gradcheck(lambda x: CALLS[name]((x * (1 + 2j)).conj()), x, fast_mode=True)


class Recorder(python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "pyx_ops":
            self.call = operator, args
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("name", CALLS | VOTES)
def test_opcheck(x, name):
    with Recorder() as recorder:
        (CALLS | VOTES)[name](x)
    operator, (data, *rest) = recorder.call
    torch.library.opcheck(operator, (data.detach().requires_grad_(name in CALLS), *rest))


def network(x, lengths):
    pooled, indices = pyx_ops.max_pool(x, (2, 2), return_indices=True)
    y = pyx_ops.max_unpool(pooled.tanh(), indices, (2, 2), size=x.shape[2:])
    y = pyx_ops.crop(pyx_ops.resize(y, scale=(1.5, 2.0)), like=x, offset=(1, 1))
    y = y + pyx_ops.torch.interpolate(pooled, x.shape[2:], mode="bilinear")
    y = pyx_ops.torch.interpolate(y, scale_factor=1.3, mode="nearest-exact")
    rows = pyx_ops.sequence_expand_as(pyx_ops.adaptive_max_pool(y, (2, 1)), lengths)
    return pyx_ops.sequence_pool(rows.sin(), lengths, mode="mean").square().sum()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiles_as_one_graph(x, backend):
    compiled = torch.compile(network, fullgraph=True, backend=backend)
    for lengths in [2, 0, 1], torch.tensor([1, 3, 2]):
        results = [(y := f(x, lengths), *torch.autograd.grad(y, x)) for f in (compiled, network)]
        torch.testing.assert_close(*results)


def test_one_graph_serves_any_batch_and_size():
    def grown(x, skip):
        return pyx_ops.torch.interpolate(x, skip.shape[2:], mode="bilinear") + skip

    compiled = torch.compile(grown, fullgraph=True, dynamic=True, backend="aot_eager")
    for batch, length, stance in (2, 5, "default"), (7, 9, "fail_on_recompile"):
        x, skip = torch.rand(batch, 3, 4, length), torch.rand(batch, 3, 6, 2 * length + 1)
        with torch.compiler.set_stance(stance):
            y = compiled(x.requires_grad_(), skip)
        expected = grown(x, skip)
        torch.testing.assert_close(y, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(z.square().sum(), x) for z in (y, expected))
        )


def test_memory_is_shared_both_ways(x, monkeypatch):
    seen, run_crop = [], pyx_ops._cpu.run_crop

    def spy(plan, source, out):
        seen.extend((source, run_crop(plan, source, out)))
        return seen[1]

    monkeypatch.setattr(pyx_ops._cpu, "run_crop", spy)
    y = pyx_ops.crop(x[1:], (2, 2))
    assert [array.ctypes.data for array in seen] == [x[1:].data_ptr(), y.data_ptr()]
    assert y.is_contiguous(memory_format=torch.channels_last)


def test_a_lod_tensor_holds_tensors(x):
    batch = LoDTensor.from_sequences([x[:2], x[2:]])
    expanded = pyx_ops.sequence_expand_as(pyx_ops.sequence_pool(batch), batch)
    assert expanded.lod == [[2, 1]]
    assert torch.autograd.grad(expanded.data.sum(), x)[0][:, 0, 0, 0].tolist() == [2, 2, 1]


def test_out_and_types(x):
    out = torch.zeros(3, 2, 2, 3, dtype=x.dtype), torch.zeros(3, 2, 2, 3, dtype=torch.int64)
    got = pyx_ops.max_pool(x, (2, 2), return_indices=True, index_dtype=torch.int64, out=out)
    assert got[0] is out[0] and got[1] is out[1] and out[0].requires_grad
    torch.testing.assert_close(got, torch.nn.functional.max_pool2d(x, 2, return_indices=True))
    assert pyx_ops.resize(x, (2, 2), dtype=torch.float16).dtype == torch.float16
    assert pyx_ops.resize(x[:0], (2, 2)).sum().backward() is None and not x.grad.any()
    check_grad(lambda x: pyx_ops.crop(x, (2, 2)), lambda g: pyx_ops.crop_backward(g, SHAPE), x)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "x has type torch.bfloat16", lambda x: pyx_ops.resize(x.bfloat16(), (2, 2))),
        (TypeError, "bfloat16", lambda x: pyx_ops.resize(x, (2, 2), dtype=torch.bfloat16)),
        (TypeError, "must be an integer, got 2.5", lambda x: pyx_ops.resize(x, (2.5, 2))),
        (TypeError, "unexpected keyword", lambda x: pyx_ops.resize(x, (2, 2), colour=1)),
        (TypeError, "only once", lambda x: pyx_ops.resize(x, (2, 2), size=(2, 2))),
        (TypeError, "out must be a tensor", lambda x: pyx_ops.crop(x, (4, 6), out=np.ones(SHAPE))),
        (ValueError, "out has shape", lambda x: pyx_ops.crop(x, (1, 6), out=x.detach())),
        (ValueError, "pass axes=", lambda x: pyx_ops.resize(x, scale=2)),
        (IndexError, "is 9", lambda x: pyx_ops.max_unpool(x[0, 0, 0, :1], [9], 2, size=2)),
    ],
)
def test_errors(x, error, message, call):
    with pytest.raises(error, match=message):
        call(x)


@pytest.mark.parametrize("imports", ["torch, pyx_ops", "pyx_ops, torch"])
def test_either_import_order_and_data_loader_workers(imports):
    script = f"""
        import {imports}
        def load(number):
            x = torch.full((1, 1, 60, 60, 60), float(number), requires_grad=True)
            pyx_ops.torch.interpolate(x, scale_factor=2, mode="trilinear").sum().backward()
            return round(x.grad.mean().item()), pyx_ops.get_num_threads()
        load(0)
        from torch.utils.data import DataLoader
        print(list(DataLoader(range(3), None, collate_fn=load, num_workers=2, timeout=60)))
    """
    assert run(script).stdout == f"{[(8, 1)] * 3}\n"


@pytest.mark.parametrize("name", CALLS)
def test_gpu_tensors_on_a_side_stream(x, name):
    if not torch.cuda.is_available() or is_emulated():
        pytest.skip("needs a device, and CuPy")
    with torch.cuda.stream(torch.cuda.Stream()):
        results = [
            (y := CALLS[name](given), *torch.autograd.grad(y.square().sum(), given))
            for given in (x.cuda(), x)
        ]
        assert results[0][0].is_cuda
        torch.testing.assert_close(*results, check_device=False)


def test_a_fill_is_no_part_of_any_gradient(x):
    assert torch.autograd.gradcheck(lambda g: pyx_ops.crop_backward(g, (2,), fill=5), x[0, 0, 0])


class Module(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        return self.call(x)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pyx_ops.max_pool(x, (3, 2), 2, "same"),
        lambda x: pyx_ops.adaptive_max_pool(x, (1, 1)),
        lambda x: pyx_ops.resize(x, scale=(2, 3)),
        lambda x: pyx_ops.torch.interpolate(x, scale_factor=2),
        lambda x: pyx_ops.resize_argmax(x, (5, 5), class_axis=1) * x.sum(),
    ],
)
def test_an_exported_graph_serves_any_size_and_has_gradients(call):
    dims = {"x": dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)}
    exported = torch.export.export(Module(call), (torch.rand(2, 3, 6, 8),), dynamic_shapes=dims)
    x = torch.rand(5, 3, 11, 7, requires_grad=True)
    results = [(y := f(x), *torch.autograd.grad(y.sum(), x)) for f in (exported.module(), call)]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("size", [(7, 5), (41, 47)])
def test_nearest_interpolation_exports_with_pytorchs_rounding(size):
    x, module = torch.rand(2, 3, 14, 2), Module(lambda x: pyx_ops.torch.interpolate(x, size))
    exported = torch.export.export(module, (x,)).module()
    assert torch.equal(exported(x), torch.nn.functional.interpolate(x, size))


def test_what_would_be_silently_wrong_raises(x):
    def tangent(x):
        return torch.func.jvp(CALLS["resize"], (x,), (x,))[1]

    for call in tangent, torch.compile(tangent, backend="aot_eager"):
        with pytest.raises(NotImplementedError, match="forward-mode"):
            call(x.detach())
    with pytest.raises(NotImplementedError, match="trace"):
        torch.jit.trace(CALLS["resize"], x)
    with pytest.raises(TypeError, match=r"pass its \.data"):
        pyx_ops.crop(LoDTensor(x, [[3]]), (2, 2))
    with pytest.raises(TypeError, match="two different"):
        pyx_ops.max_pool(x.int(), (1, 1), return_indices=True, out=[x.int()] * 2)


def test_the_two_of_a_pair_may_not_overlap():
    x, memory = torch.ones(4), torch.zeros(4, dtype=torch.int32)
    values = memory.view(torch.float32)
    with pytest.raises(TypeError, match="two different"):
        pyx_ops.max_pool(x, 2, return_indices=True, out=(values[:2], memory[1:3]))
    assert not memory.any()
    pyx_ops.max_pool(x, 2, return_indices=True, out=(values[::2], memory[1::2]))
    assert values[::2].tolist() == [1, 1] and memory[1::2].tolist() == [0, 2]


def test_lengths_may_be_any_array(x):
    assert pyx_ops.sequence_expand_as(x, np.array([2, 0, 1], ">i4")[::-1]).shape == x.shape


def test_a_pair_without_memory_can_be_traced():
    def pool(x, *out):
        return pyx_ops.max_pool(x, (2,), return_indices=True, out=out)

    x, out = torch.rand(4, 8), (torch.empty(4, 4), torch.empty(4, 4, dtype=torch.int32))
    tracing = need_module("torch.fx.experimental.proxy_tensor")
    tracing.make_fx(pool, tracing_mode="symbolic")(x, *out)(x, *out)
    assert torch.equal(out[0], x.view(4, 4, 2).amax(2))


@pytest.mark.parametrize("transform", ["vmap", "functionalize", "grad"])
def test_the_func_transforms_raise_and_read_no_stray_memory(transform):
    with pytest.raises(RuntimeError, match="functorch transforms"):
        getattr(torch.func, transform)(lambda x: pyx_ops.resize(x + 1, 7).sum())(torch.ones(2, 5))
