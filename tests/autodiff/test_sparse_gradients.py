"""Tables that are read by sparse lookups. The trained values are MindSpore 2.10's."""

import pytest
from torch.utils._python_dispatch import TorchDispatchMode

import ms2torch as ms
from ms2torch import nn, ops
from tests.support import Call, assert_close, assert_whole, f32, i32, plain


class Total(nn.Cell):
    def __init__(self, size=3, **keywords):
        super().__init__()
        self.rows = nn.EmbeddingLookup(size, 2, "ones", **keywords)

    def construct(self, indices):
        return self.rows(indices).sum()


class Scaled(nn.TrainOneStepCell):
    """A step as 1.x programs write it."""

    halve = ops.MultitypeFuncGraph("halve")
    halve.register("Tensor")(lambda grad: grad / 2)
    halve.register("RowTensor")(lambda g: ms.RowTensor(g.indices, g.values / 2, g.dense_shape))

    def construct(self, indices):
        loss = self.network(indices)
        gradients = self.grad(self.network, self.weights)(indices, ops.ones_like(loss) * 2)
        return ops.depend(loss, self.optimizer(ops.HyperMap()(self.halve, gradients)))


def first_column_after(step, net):
    for row in (0, 1, 1, 1):
        step(i32([row, row]))
    return net.rows.embedding_table.asnumpy()[:, 0]


@pytest.fixture(autouse=True)
def graph_mode():
    ms.set_context(mode=ms.GRAPH_MODE)


@pytest.mark.parametrize(
    "name, settings, lookup, want",
    [
        ("LazyAdam", {}, {}, [0.9, 0.7488, 1]),
        ("LazyAdam", {"weight_decay": 0.5}, {"target": "DEVICE"}, [0.9, 0.749, 1]),
        ("LazyAdam", {}, {"target": "DEVICE", "sparse": False}, [0.7388, 0.7488, 1]),
        ("Adam", {"weight_decay": 0.5}, {}, [0.7388, 0.749, 1]),
        ("FTRL", {"weight_decay": 0.5, "loss_scale": 2.0}, {}, [0.7451, 0.6266, 1]),
    ],
)
def test_rows_that_were_not_read_are_left(name, settings, lookup, want, execution):
    net = Total(**lookup)
    optimizer = getattr(nn, name)(net.trainable_params(), learning_rate=0.1, **settings)
    step = nn.TrainOneStepCell(net, optimizer)
    assert_close(first_column_after(step, net), want, 1e-4)
    if execution == "captured":
        assert_whole(step)


def clipped(net, optimizer):
    gradient = ms.grad(net, None, optimizer.parameters)
    return lambda indices: optimizer(ops.clip_by_global_norm(gradient(indices), 100.0))


def with_loss_scale(net, optimizer):
    return nn.TrainOneStepWithLossScaleCell(net, optimizer, f32(8))


def with_a_break(net, optimizer):
    def loss(indices):
        indices.asnumpy()
        return net(indices)

    gradient = ms.grad(loss, None, optimizer.parameters)
    return lambda indices: optimizer(gradient(indices))


@pytest.mark.parametrize("make_step", [Scaled, clipped, with_loss_scale, with_a_break])
def test_the_rows_reach_the_optimizer(make_step, execution):
    net = Total()
    step = make_step(net, nn.LazyAdam(net.trainable_params(), 0.1))
    assert_close(first_column_after(step, net), [0.9, 0.7488, 1], 1e-4)


def test_the_gradient_is_also_the_dense_one(execution):
    net = Total()
    table = net.rows.embedding_table
    (rows,) = ms.grad(net, None, [table])(i32([2, 7, 2]))
    assert (plain(rows.indices), rows.dense_shape) == ([2, 7, 2], (3, 2))
    assert plain(rows + 1) == [[1, 1], [1, 1], [3, 3]]
    mixed = ms.grad(Call(lambda i: net(i) + net(i[:1]) + table.sum()), None, [table])
    assert plain(mixed(i32([0, 1]))) == ([[3, 3], [2, 2], [1, 1]],)


def test_a_gradient_that_was_written_to_is_dense():
    ms.set_context(mode=ms.PYNATIVE_MODE)
    net = Total()
    (gradient,) = ms.grad(net, None, net.trainable_params())(i32([0]))
    gradient[2] = 1
    nn.LazyAdam(net.trainable_params(), 0.1)((gradient,))
    assert_close(net.rows.embedding_table[:, 0], [0.9, 1, 0.9])


def test_a_step_makes_nothing_of_the_size_of_the_table():
    ms.set_context(mode=ms.PYNATIVE_MODE)
    net, made = Total(1000), []
    step = nn.TrainOneStepCell(net, nn.LazyAdam(net.trainable_params(), weight_decay=0.1))

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if hasattr(result, "numel") and not function._schema.returns[0].alias_info:
                made.append(result.numel())
            return result

    with Watch():
        step(i32([1, 2, 1]))
    assert max(made) == 6
