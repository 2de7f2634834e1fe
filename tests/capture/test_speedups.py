"""Each short cut gives the long way's answer, and follows changes to the weights and the mode."""

import gc
import weakref

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.capture import dynamo_private, inductor_private, rewriting, toolchain_private
from ms2torch.options import options
from tests.support import Call, assert_close, f32, rand, run


@pytest.mark.parametrize("number", [0.1, 3, -1e-30, 1e39, 2**40 + 1, -0.0])
@pytest.mark.parametrize("dtype", [ms.float16, ms.float32, ms.float64])
def test_arithmetic_with_a_number_is_torchs(number, dtype):
    x = rand(0, 5).astype(dtype)
    for name in ("__add__", "__sub__", "__mul__", "__truediv__"):
        want = getattr(ms.to_torch(x).cpu(), name)(number)
        torch.testing.assert_close(
            ms.to_torch(getattr(x, name)(number)).cpu(), want, rtol=0, atol=0
        )


def test_a_number_that_was_first_met_under_vmap_still_works_after():
    assert_close(ms.vmap(lambda x: x * 1.2345)(f32([[1], [2]])), [[1.2345], [2.469]])
    assert_close(ms.grad(lambda x: x * 1.2345)(f32(1)), 1.2345)


@pytest.mark.parametrize("fuse", [None, "never", "always"])
def test_relu_of_nan_is_zero_at_every_size(fuse):
    options.update(mode="graph" if fuse else "pynative", fuse=fuse)
    ms.set_context(device_target="CPU")
    for repeats in (1, 101):
        x = np.tile(np.float32([np.nan, -np.nan, np.inf, -np.inf, 2, -2]), repeats)
        assert run(ops.relu, ms.Tensor(x)).tolist() == [0, 0, np.inf, 0, 2, 0] * repeats


def fused(function, *inputs):
    options.update(mode="graph", fuse="always", strict=True)
    ms.set_context(device_target="CPU")
    return Call(function)(*inputs)


def test_a_fused_relu_reads_its_operand_once():
    graph = make_fx(lambda x: torch.where(x > 0, x, 0))(torch.ones(2)).graph
    rewriting.cpu_passes()[0](graph)
    assert [len(node.users) for node in graph.nodes] == [1, 1, 0]


def test_a_fused_chain_of_relus_keeps_its_value_and_gradient():
    def chain(x):
        for _ in range(6):
            x = ops.relu(x * 2 - 1)
        return x

    x = f32([np.nan, -3, 0.5, 1, 2])
    value, slope = fused(ms.value_and_grad(chain), x)
    assert value.tolist() == [0, 0, 0, 1, 65] and slope.tolist() == [0, 0, 0, 64, 64]


def test_choices_that_only_look_like_relu_keep_their_values():
    def choose(x, y):
        zero = ops.zeros((), ms.float32)
        pairs = (x > 0, x, -zero), (x > 0, x, zero + 1), (x > 1, x, zero), (y > 0, x, zero)
        return ops.stack([ops.where(*each) for each in pairs])

    found = fused(choose, f32([-2, 1]), f32([1, -1]))
    assert found.tolist() == [[0, 1], [1, 1], [0, 0], [-2, 0]] and np.signbit(found.asnumpy()[0, 0])


def test_a_fused_gelu_takes_no_tanh():
    options.update(device="cpu")
    kernels = []
    with inductor_private.collecting_kernels(kernels):
        fused(ms.value_and_grad(nn.GELU()), rand(0, 64))
    assert "exp(" in "".join(kernels) and "tanh(" not in "".join(kernels)


def test_a_fused_gelu_and_its_slope_are_right_to_rounding_and_tanh_keeps_its_small_values():
    x = np.float32([*np.linspace(-12, 12, 4000), 1e-20, -1e-6, 1e4, -1e4, np.nan])
    exact = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    want = torch.nn.functional.gelu(exact, approximate="tanh")
    gelu = nn.GELU()
    value, slope, tanh = fused(lambda x: (gelu(x), ms.grad(gelu)(x), x.tanh()), ms.Tensor(x))
    np.testing.assert_allclose(value.asnumpy() / x, want.detach().numpy() / x, 0, 3e-7)
    np.testing.assert_allclose(slope.asnumpy(), torch.autograd.grad(want.sum(), exact)[0], 0, 3e-6)
    np.testing.assert_allclose(tanh.asnumpy(), np.tanh(x), 3e-7)


class Attending(nn.Cell):
    def __init__(self):
        super().__init__()
        self.project = nn.Dense(256, 256)

    def construct(self, x):
        heads = self.project(x).reshape(4, 64, 4, 64).transpose(2, 0, 1, 3)
        scores = ops.matmul(heads, heads.transpose(0, 1, 3, 2)) / 8.0
        return ops.matmul(ops.softmax(scores), heads)


def test_attention_and_large_products_keep_their_values_and_gradients(monkeypatch):
    graphs, build = [], inductor_private.build_with_inductor
    monkeypatch.setattr(
        inductor_private,
        "build_with_inductor",
        lambda graph, *rest, **named: graphs.append(graph.code) or build(graph, *rest, **named),
    )
    comparison = ms.compare(Attending(), rand(0, 4, 64, 256))
    assert comparison and max(row.error for row in comparison.rows) < 1e-5, comparison
    assert len(graphs) == 2 and all("scaled_dot_product_attention" in code for code in graphs)


def test_attention_keeps_its_second_derivative():
    def attend(x):
        return ops.matmul(ops.softmax(ops.matmul(x, x.transpose(0, 1, 3, 2))), x).square().sum()

    second = Call(ms.grad(lambda x: ms.grad(attend)(x).square().sum()))
    options.update(strict=True)
    assert ms.compare(second, rand(0, 1, 1, 2, 2))


def test_a_fused_network_follows_its_weights_and_its_mode():
    def network():
        layers = nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Dense(256, 256)
        return nn.SequentialCell(*layers).set_train(False)

    def agree():
        options.update(mode="graph")
        fused = net(x)
        options.update(mode="pynative")
        assert_close(fused, net(x), 1e-4)
        return fused.asnumpy()

    options.update(fuse="always", strict=True)
    net, x = network(), rand(0, 256, 4, 8, 8)
    changes = [
        lambda: net[0].weight.set_data(rand(1, 4, 4, 3, 3)),
        lambda: ms.load_param_into_net(net, network().parameters_dict()),
        lambda: net.set_train(),
    ]
    if options.device == "cpu":  # Only there does an array share a weight's memory.
        changes.insert(2, lambda: net[3].weight.asnumpy().fill(0.01))
    for change in changes:
        before = agree()
        change()
        assert not np.allclose(agree(), before)


def test_batch_norm_of_one_value_per_channel_is_captured(execution):
    layer = nn.BatchNorm2d(2).set_train()
    assert_close(layer(f32([3, 4]).reshape(1, 2, 1, 1)).flatten(), [0, 0], 1e-4)
    assert_close(layer.moving_mean, [0.3, 0.4])
    assert np.isnan(layer.moving_variance.asnumpy()).all()
    dx, (_, d_beta) = ms.grad(layer, 0, layer.trainable_params())(rand(0, 1, 2, 1, 1))
    assert_close(dx.flatten(), [0, 0], 1e-3)
    assert_close(d_beta, [1, 1])


def test_an_lstm_is_fused_as_one_kernel_under_a_gradient():
    """Unrolled, its 300 steps would take a quarter of an hour to build."""
    options.update(strict=True)
    steps = 300 if torch.__version__ >= "2.13" else 3  # Earlier releases do unroll.
    comparison = ms.compare(nn.LSTM(4, 4, 2), rand(0, steps, 2, 4))
    assert comparison and "gradient of input 0" in [row.value for row in comparison.rows], (
        comparison
    )


def test_a_fused_lstm_takes_the_gradient_of_a_transposed_input():
    layer = nn.LSTM(4, 4, batch_first=True)
    gradient = ms.grad(lambda x: layer(x)[0].square().mean(1), None, layer.trainable_params())
    x = rand(0, 3, 2, 4)
    want = gradient(x)
    options.update(verify_fusion="never")
    for got, wanted in zip(fused(gradient, x), want, strict=True):
        assert_close(got, wanted, 1e-5)


@pytest.mark.parametrize("ending", ["an object dies", "Dynamo is reset"])
def test_the_last_graph_is_forgotten_when_dynamo_drops_it(ending):
    """A new object can take the address of a dead one, and would pass its guard."""

    def scale(x, kind):
        return x * kind.factor

    kinds = [type("Kind", (), {"factor": 2})]
    x, shortcut = torch.ones(2), dynamo_private.Shortcut(scale)
    torch.compile(scale, backend="eager")(x, kinds[0])
    assert shortcut.find({"x": x, "kind": kinds[0]})(x, kinds[0]).tolist() == [2, 2]
    guards = shortcut._last[0]
    if ending == "an object dies":
        kinds[0] = type("Kind", (), {"factor": 2})
        gc.collect()
    else:
        torch._dynamo.reset_code(scale.__code__)
    assert guards.cache_entry is None
    assert shortcut.find({"x": x, "kind": kinds[0]}) is None


@pytest.mark.parametrize("most_bytes", [1, 10**6])
def test_kernels_that_are_compiled_together_stay_apart(monkeypatch, most_bytes):
    def apart(x):
        for step in (ops.sin, ops.exp, ops.sin, ops.tanh):
            x = step(x).sort()[0].cumprod(0)
        return x * most_bytes

    monkeypatch.setattr(toolchain_private, "_LIBRARY_BYTES", most_bytes)
    x = rand(0, 40)
    want = apart(x)
    options.update(verify_fusion="never")
    assert_close(fused(apart, x), want)


def test_a_step_frees_its_gradients_without_the_garbage_collector():
    net = nn.SequentialCell(nn.Dense(2, 2), nn.BatchNorm1d(2)).set_train()
    optimizer = nn.Adam(net.trainable_params())
    gc.disable()
    try:
        gradients = ms.grad(net, None, optimizer.parameters)(rand(0, 3, 2))
        optimizer(gradients)
        first = weakref.ref(gradients[0])
        del gradients
        assert first() is None
    finally:
        gc.enable()
