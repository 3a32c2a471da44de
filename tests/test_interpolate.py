"""`pyx_ops.torch.interpolate` against the function that it stands in for."""

import doctest
import inspect

import numpy as np
import pytest

import pyx_ops
from tests.arrays import cases, pick
from tests.needs import need_module
from tests.test_docs import check

torch = need_module("torch")
theirs, ours = torch.nn.functional.interpolate, pyx_ops.torch.interpolate
RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


def test_the_signature_and_the_docstring():
    own, other = (
        [(p.name, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (ours, theirs)
    )
    assert own == other
    check(doctest.DocTestFinder().find(ours, globs={"torch": torch, "pyx_ops": pyx_ops}))


@pytest.mark.parametrize("mode", [*RANKS, "nearest", "nearest-exact"])
def test_same_results(mode):
    for rng in cases(300):
        rank = RANKS.get(mode) or pick(rng, [1, 2, 3])
        lengths = rng.integers(4, 60 // rank, rank).tolist()
        x = torch.from_numpy(rng.random((2, pick(rng, [1, 3, 5]), *lengths))).to(
            pick(rng, [torch.float32, torch.float64])
        )
        x = x.movedim(1, -1).contiguous().movedim(-1, 1) if rng.random() < 0.4 else x
        options = {"mode": mode}
        if rng.random() < 0.5:
            options["size"] = rng.integers(1, 90 // rank, rank).tolist()
        else:
            factors = rng.choice(
                [0.3, 0.5, 1, 1.05, 1.1, 1.5, 2, 2.02, 3, rng.uniform(0.3, 3)], rank
            )
            options["scale_factor"] = pick(rng, [float(factors[0]), tuple(factors.tolist())])
            options["recompute_scale_factor"] = pick(rng, [None, False, True])
        if mode in RANKS:
            options["align_corners"] = pick(rng, [None, False, True])
            options["antialias"] = rank == 2 and not options["align_corners"] and rng.random() < 0.4
        if options.get("antialias") and ours(x, **options).shape[-1] == 1:
            continue  # PyTorch gives every row of a one-column result the first row's weights
        atol = 0 if mode not in RANKS else 1e-12 if x.dtype == torch.float64 else 2e-5
        torch.testing.assert_close(ours(x, **options), theirs(x, **options), atol=atol, rtol=0)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_follows_pytorchs_rounding(mode):
    for length, size in np.ndindex(30, 60):
        x = torch.arange(length + 1.0).expand(1, 2, 3, -1)
        assert torch.equal(ours(x, (4, size + 1), mode=mode), theirs(x, (4, size + 1), mode=mode))


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (NotImplementedError, {"size": 2, "mode": "area"}),
        (NotImplementedError, {"size": 2, "mode": "trilinear"}),
        (
            NotImplementedError,
            {"size": 2, "mode": "bicubic", "antialias": True, "align_corners": True},
        ),
        (ValueError, {}),
        (ValueError, {"size": 2, "scale_factor": 2}),
        (ValueError, {"size": (2, 2, 2)}),
        (ValueError, {"size": 2, "align_corners": False}),
        (ValueError, {"size": 2, "antialias": True}),
        (ValueError, {"size": 2, "recompute_scale_factor": True}),
        (ValueError, {"scale_factor": 0.1}),
    ],
)
def test_what_it_cannot_do_raises(error, options):
    with pytest.raises(error):
        ours(torch.ones(1, 1, 4, 4), **options)


def losses_of_a_decoder(interpolate):
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(
        torch.nn.Conv3d(a, b, 3, padding=1) for a, b in ((4, 6), (6, 3), (3, 1))
    )
    code, wanted = torch.randn(2, 4, 3, 4, 3), torch.rand(2, 1, 10, 13, 11)
    optimiser, losses = torch.optim.SGD(layers.parameters(), 0.1), []
    for _ in range(20):
        y = interpolate(layers[0](code).tanh(), scale_factor=2, mode="trilinear")
        y = interpolate(layers[1](y).tanh(), wanted.shape[2:], mode="trilinear", align_corners=True)
        loss = (layers[2](y) - wanted).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def test_a_decoder_trains_to_the_same_losses():
    losses = losses_of_a_decoder(ours)
    np.testing.assert_allclose(losses, losses_of_a_decoder(theirs), rtol=1e-5)
    assert losses[-1] < losses[0] / 2


def test_nearest_keeps_channels_last_and_takes_meta_tensors():
    x = torch.rand(1, 4, 26, 26).contiguous(memory_format=torch.channels_last)
    assert ours(x, 22).stride() == theirs(x, 22).stride()
    assert ours(x.to("meta"), 22).shape == (1, 4, 22, 22)
