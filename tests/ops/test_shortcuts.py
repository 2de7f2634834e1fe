"""Inputs that are large enough for a quicker kernel get the usual values and gradients."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import ms2torch as ms
from ms2torch import nn, ops
from ops_map import shortcuts
from ops_map.linalg.products import dense
from ops_map.optim import tensor_lists
from tests.support import assert_close, rand


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(shortcuts, "_HAS_ONEDNN", torch.backends.mkldnn.is_available())
    monkeypatch.setattr(shortcuts, "_LARGE_PRODUCT", 1)
    monkeypatch.setattr(shortcuts, "_WIDE", 1)


def operands(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(s, generator=generator, device="cpu", requires_grad=True) for s in shapes]


def derivatives(function, inputs):
    y = function(*inputs)
    first = torch.autograd.grad(y.sin().sum(), inputs, create_graph=True)
    return y, first, torch.autograd.grad(sum(g.square().sum() for g in first), inputs)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, w, b: (x[0], w, b),
        lambda x, w, b: (x, w.t(), b.flip(0)),
        lambda x, w, b: (x[0].t(), w, b[:1].expand(4)),
        lambda x, w, b: (x.permute(2, 0, 1), w, b),
        lambda x, w, b: (x[0, :1].expand(3, 4), w[::2], b[::2]),
        lambda x, w, b: (x[:0], w, b),
    ],
)
def test_a_product_and_two_of_its_derivatives(arrange):
    inputs = operands((2, 4, 4), (4, 4), (4,))
    found = derivatives(lambda *given: dense(*arrange(*given)), inputs)
    torch.testing.assert_close(
        found, derivatives(lambda *given: F.linear(*arrange(*given)), inputs)
    )


def test_it_is_taken_and_follows_a_write_to_the_weights():
    x, w = operands((3, 4), (2, 4))
    assert "Linear" in dense(x, w).grad_fn.name() or not shortcuts._HAS_ONEDNN
    w.detach().numpy().fill(1)
    torch.testing.assert_close(dense(x, w)[:, 0], x.sum(1))


def test_transforms_and_autocast_still_see_the_product():
    x, w = (each.detach() for each in operands((3, 4), (2, 4)))
    torch.testing.assert_close(torch.vmap(dense, (0, None))(x[:, None], w)[:, 0], x @ w.T)
    with torch.autograd.forward_ad.dual_level():
        y = dense(torch.autograd.forward_ad.make_dual(x, 2 * x), w)
        torch.testing.assert_close(torch.autograd.forward_ad.unpack_dual(y).tangent, 2 * x @ w.T)
    with torch.autocast("cpu"):
        assert dense(x, w).dtype == torch.bfloat16
    a, b = rand(0, 2, 3), rand(1, 3, 2)
    want = np.einsum("ik,lj->ijkl", np.eye(2), b.asnumpy())
    for jacobian in (ms.jacrev, ms.jacfwd):
        assert_close(jacobian(lambda a: ops.matmul(a, b))(a), want)


@pytest.mark.parametrize("window", [(2, 2, 0, 1, False), (3, 2, 1, 1, True)])
def test_pooling_picks_the_same_cell_among_ties_and_nans(window):
    x = operands((2, 19, 9, 8))[0].detach().round()
    x[0, :, 2:4, 2:4], x[1, :, :4] = torch.nan, -torch.inf
    found = []
    for pool in (shortcuts.max_pool2d, F.max_pool2d):
        y = pool(x.requires_grad_(), *window)
        weights = torch.arange(y.numel(), device="cpu").float().view(y.shape)
        found.append((y, pool(x.detach(), *window), torch.autograd.grad(y, x, weights)))
    torch.testing.assert_close(*found, rtol=0, atol=0, equal_nan=True)


def test_a_large_pool_is_numpys():
    x = rand(0, 1, 16, 64, 64)
    want = x.asnumpy().reshape(1, 16, 32, 2, 32, 2).max((3, 5))
    assert_close(nn.MaxPool2d(2, 2)(x), want)


def test_an_optimizer_updates_each_run_of_weights(monkeypatch):
    monkeypatch.setattr(tensor_lists, "_MOST_CACHED", 4)
    weights = [ms.Parameter(ops.ones(size), f"w{i}") for i, size in enumerate((1, 2, 9, 1, 3))]
    nn.Momentum(weights, 0.5, 0.9)(tuple(w * i for i, w in enumerate(weights)))
    assert [set(w.tolist()) for w in weights] == [{1}, {0.5}, {0}, {-0.5}, {-1}]


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.Conv2d(3, 2, 3, has_bias=True),
        lambda: nn.Conv2dTranspose(3, 2, 3, 2, has_bias=True),
        lambda: ms.mint.nn.Conv2d(3, 2, 3),
        lambda: ms.mint.nn.ConvTranspose2d(3, 2, 3, 2, 1, 1),
        lambda: nn.Dense(5, 2),
    ],
)
def test_float16_is_rounded_once_forward_and_backward(layer):
    net, x = layer(), rand(0, 2, 3, 5, 5).half()
    for weight in net.get_parameters():
        weight.set_dtype(ms.float16)
    found = ms.value_and_grad(net)(x)
    for weight in net.get_parameters():
        weight.set_dtype(ms.float32)
    for got, want in zip(found, ms.value_and_grad(net)(x.float()), strict=True):
        assert got.dtype == ms.float16
        np.testing.assert_allclose(got.asnumpy(), want.asnumpy(), rtol=1e-3, atol=1e-3)
