"""A block that a deep network repeats is built once."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn
from ms2torch.capture import clocks, explaining, programs
from ms2torch.capture.blocks import Blocks
from ms2torch.options import options
from tests.support import assert_close, counting, rand


@pytest.fixture(autouse=True)
def fusing(fresh_settings):
    ms.set_context(mode=ms.GRAPH_MODE)
    options.update(fuse="always", strict=True)


@pytest.fixture
def unbuilt(monkeypatch):
    monkeypatch.setattr(programs, "fused", lambda graph, _: graph.forward)


class Block(nn.Cell):
    def __init__(self, scale=0.5):
        super().__init__()
        self.body = nn.SequentialCell(nn.Dense(4, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.2))
        self.scale = scale

    def construct(self, x, which=0):
        return x + self.body(x) * (self.scale, *range(9))[which]


def network(blocks=8, block=Block):
    ms.set_seed(0)
    return nn.SequentialCell(nn.Dense(4, 4), *[block() for _ in range(blocks)]).set_train()


def as_cell(net):
    optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)


def as_function(net):
    optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
    gradient = ms.value_and_grad(
        lambda x, y: (net(x) - y).square().mean(), None, net.trainable_params()
    )

    @ms.jit
    def step(x, y):
        loss, gradients = gradient(x, y)
        optimizer(gradients)
        return loss

    return step


def trained(net, make_step, steps=3):
    step = make_step(net)
    losses = [step(rand(0, 6, 4), rand(1, 6, 4)).asnumpy() for _ in range(steps)]
    return np.concatenate([losses, *[p.asnumpy().ravel() for p in net.get_parameters()]])


def assert_trains_as_eager(make_net, make_step=as_cell, steps=3):
    with counting() as counts:
        found = trained(make_net(), make_step, steps)
    options.update(mode="pynative")
    assert_close(found, trained(make_net(), make_step, steps), 1e-4)
    return counts


def test_eight_blocks_train_through_one_graph():
    counts = assert_trains_as_eager(network)
    assert (counts.graphs, counts.graph_calls) == (1, 24)


def test_the_blocks_of_a_jit_function_are_found(unbuilt):
    counts = assert_trains_as_eager(network, as_function)
    assert (counts.graphs, counts.graph_calls) == (1, 24)


def test_recomputed_blocks_keep_their_draws_and_statistics(unbuilt):
    def recomputed():
        block = Block()
        block.recompute()
        return block

    assert_trains_as_eager(lambda: network(block=recomputed))


def test_they_are_fused_once_hot(unbuilt, monkeypatch):
    options.fuse, options.captures_at_once = None, False
    clock = SimpleNamespace(perf_counter=itertools.count(step=200.0).__next__)
    monkeypatch.setattr(clocks, "time", clock)
    counts = assert_trains_as_eager(network)
    assert (counts.graphs, counts.graph_calls) == (1, 8)


def test_each_block_uses_its_own_settings_and_weights_as_they_change(unbuilt):
    net, x = network().set_train(False), rand(0, 6, 4)
    net(x)
    net[3].scale = 2.0
    net[5].body[0].weight.set_data(rand(2, 4, 4))
    found = net(x)
    options.update(mode="pynative")
    assert_close(found, net(x))


def test_blocks_that_need_a_graph_each_give_way_to_one_whole_graph(unbuilt):
    class Numbered(nn.Cell):
        def __init__(self):
            super().__init__()
            self.blocks = nn.CellList([Block() for _ in range(8)])

        def construct(self, x):
            for i, block in enumerate(self.blocks):
                x = block(x, i)
            return x

    net, x = Numbered(), rand(0, 6, 4)
    first, _ = net(x), net(x)
    with counting() as counts:
        assert_close(net(x), first)
    assert (counts.graphs, counts.graph_calls) == (0, 1)


def test_few_small_or_unlike_blocks_stay_in_one_graph():
    scales = itertools.count(0.5)
    assert not Blocks(network(7)).group_of
    assert not Blocks(network(20, lambda: nn.Dense(4, 4))).group_of
    assert not Blocks(network(8, lambda: Block(next(scales)))).group_of


def test_explain_says_so(unbuilt):
    options.update(explain=True)
    explaining.take_rows()
    network()(rand(0, 6, 4))
    root, block = explaining.take_rows()
    options.update(explain=False)
    assert "block by block" in root[-1] and block[:3] == ["Block", "1", "yes"]
