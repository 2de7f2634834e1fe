"""Layers and optimizers against values recorded from MindSpore 2.10, and LeNet end to end."""

import json

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn
from ms2torch.options import options
from tests.recorded import layers
from tests.support import assert_close, assert_whole, counting, rand

RECORDED = json.loads(layers.RECORDING.read_text())["values"]


@pytest.mark.parametrize("name", layers.programs(ms))
def test_matches_mindspore(name, execution):
    got = layers.flattened(layers.programs(ms)[name]())
    for (dtype, shape, values), want in zip(got, RECORDED[name], strict=True):
        assert [dtype, shape] == want[:2]
        assert_close(values, want[2], 5e-5)


def train(make_net, shape, steps, **execution):
    options.update(strict=True, **execution)
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    net = make_net()
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer).set_train()
    labels = ms.Tensor(np.arange(shape[0]) % 4, ms.int32)
    losses = [step(rand(i % 2, *shape), labels) for i in range(steps)]
    return step, (*losses, *step.get_parameters())


def lenet():
    layers = [nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()]
    layers += [nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)]
    return nn.SequentialCell(layers)


def with_state_and_chance():
    layers = [nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Dropout(0.7), nn.Flatten()]
    return nn.SequentialCell([*layers, nn.Dropout(p=0.2), nn.Dense(144, 4)])


@pytest.mark.parametrize(
    "make_net, shape", [(lenet, (8, 1, 32, 32)), (with_state_and_chance, (8, 1, 6, 6))]
)
def test_a_training_step_is_one_graph_and_20_steps_agree(make_net, shape):
    _, eager = train(make_net, shape, 20, mode="pynative")
    with counting() as counts:
        step, fused = train(make_net, shape, 20, mode="graph", fuse="always")
    assert_whole(step)
    assert (counts.graphs, counts.builds, counts.graph_calls) == (1, 1, 20)
    assert_close(fused, eager, 1e-4)
    assert eager[18] < eager[0]


def test_a_primitives_own_seeds_repeat(execution):
    def draws(seed):
        dropout = ms.ops.Dropout(0.5, Seed0=seed)
        return [ms.jit(dropout)(rand(0, 64))[1].tolist() for _ in range(2)]

    first = draws(3)
    assert first == draws(3) != draws(4)
    assert first[0] != first[1]


@pytest.mark.parametrize("width, centred", [(16, True), (15, False)])
def test_gradient_centralisation_needs_a_multiple_of_16(width, centred):
    weight = ms.Parameter(np.zeros((2, width), np.float32), "weight")
    gradient = rand(0, 2, width).asnumpy()
    nn.Momentum([{"params": [weight], "grad_centralization": True}], 1, 0)([ms.Tensor(gradient)])
    assert_close(weight, gradient.mean(1, keepdims=True) * centred - gradient)


def test_bad_layer_input_names_the_cause():
    with pytest.raises(ValueError, match=r"(?s)\(2, 3\) does not fit in_channels=2.*test_training"):
        nn.Dense(2, 3)(rand(0, 2, 3))
    with pytest.raises(TypeError, match="Float64 and Float32"):
        nn.Dense(2, 3)(ms.Tensor(np.ones((1, 2))))
    with pytest.raises(ValueError, match="pad_mode='pad'"):
        nn.Conv2d(1, 1, 3, padding=1)
    with pytest.raises(ValueError, match="no Parameters"):
        nn.Momentum([], 0.1, 0.9)
