"""Cells as torch Modules, and Modules as Cells."""

import copy
import pickle
from collections import OrderedDict, namedtuple

import pytest
import torch

import ms2torch as ms
from ms2torch import Parameter, nn, ops
from tests.support import assert_close, assert_whole, f32, rand, run


class Net(nn.Cell):
    """Has statistics, dropout, a tied weight, a constant, and an operator that Dynamo misses."""

    def __init__(self, p=0.0):
        super().__init__()
        self.first = nn.Dense(3, 3)
        self.norm = nn.BatchNorm1d(3)
        self.drop = nn.Dropout(p=p)
        self.last = nn.Dense(3, 3)
        self.last.weight = self.first.weight
        self.mix = rand(5, 3, 3)

    def construct(self, x):
        return self.last(self.drop(self.norm(self.first(x)))) @ self.mix + ops.ones(3, x.dtype)


def batch():
    return ms.to_torch(rand(0, 4, 3))


def train(module, parameters):
    optimizer = torch.optim.SGD(parameters, 0.1)
    for _ in range(2):
        optimizer.zero_grad()
        module(batch()).square().mean().backward()
        optimizer.step()


def train_cell(cell):
    loss = nn.WithLossCell(cell, lambda y, _: (y * y).mean())
    step = nn.TrainOneStepCell(loss, nn.SGD(cell.trainable_params(), 0.1)).set_train()
    for _ in range(2):
        step(rand(0, 4, 3), f32(0))
    return step


def assert_same_weights(cell, other):
    for pair in zip(cell.get_parameters(), other.get_parameters(), strict=True):
        assert_close(*pair)


def assert_shared(module, cell):
    weights = module.state_dict()
    for name, parameter in cell.parameters_and_names():
        assert ms.to_torch(parameter).data_ptr() == weights[name].data_ptr()


def test_tensors_cross_with_no_copy_in_their_containers():
    x = torch.ones(2)
    pair = namedtuple("Pair", "a b")
    ours = ms.from_torch(OrderedDict(k=pair(x, [x, 3]), top=x.max(0)))
    assert isinstance(ours["k"].b[0], ms.Tensor)
    assert isinstance(ours["top"].indices, ms.Tensor)
    back = ms.to_torch(ours)
    assert (type(back), back["k"].a is x, back["k"].b[1]) == (OrderedDict, True, 3)
    with pytest.raises(TypeError, match="not torch.Tensor"):
        ms.to_torch(x)
    with pytest.raises(TypeError, match="sparse"):
        ms.from_torch(x.to_sparse())


def test_torch_functions_run_inside_a_gradient(execution):
    slope = ms.grad(lambda x: ms.from_torch(torch.square(ms.to_torch(x))))
    assert run(slope, f32([3])).tolist() == [6]


@pytest.mark.parametrize("compiled, mode", [(False, ms.PYNATIVE_MODE), (True, ms.GRAPH_MODE)])
def test_torch_trains_a_cell_as_mindspore_does(compiled, mode):
    cell = Net()
    twin = copy.deepcopy(cell)
    train_cell(twin)
    ms.set_context(mode=mode)
    module = ms.to_torch(cell).train()
    run = torch.compile(module, backend="aot_eager", fullgraph=True) if compiled else module
    train(run, module.parameters())
    assert_same_weights(cell, twin)
    assert_shared(module, cell)
    assert not any(ms.to_torch(p).requires_grad for p in cell.get_parameters())


def test_the_module_mirrors_the_cell():
    cell = Net(0.5)
    cell.type = Parameter(f32([1]))
    cell.all = ms.ParameterTuple(cell.first.trainable_params())
    module = ms.to_torch(cell)
    assert module.first.weight is module.last.weight
    assert module.type_.tolist() == [1]
    assert len(list(module.parameters())) == len(cell.trainable_params())
    assert list(dict(module.named_buffers())) == ["norm.moving_mean", "norm.moving_variance"]
    assert not module.training
    assert torch.equal(module(batch()), module(batch()))
    module.train().norm.eval()
    assert (cell.drop.training, cell.norm.training, module.drop.training) == (True, False, True)
    assert not torch.equal(module(batch()), module(batch()))
    assert ms.from_torch(module) is cell
    cell.last = nn.Dense(3, 3)
    with pytest.raises(RuntimeError, match="changed since to_torch"):
        module(batch())


@pytest.mark.parametrize("assign", [False, True])
def test_weights_loaded_on_either_side_reach_the_other(assign):
    cell, other, third = Net(), Net(), Net()
    module = ms.to_torch(cell)
    module.load_state_dict(ms.to_torch(other).state_dict(), assign=assign)
    assert_same_weights(cell, other)
    earlier = cell.first.bias.value()
    ms.load_param_into_net(cell, third.parameters_dict())
    assert_close(earlier, other.first.bias)
    assert module.first.bias.tolist() == third.first.bias.tolist()
    assert_close(ms.from_torch(module(batch())), third(rand(0, 4, 3)))
    assert_shared(module, cell)


def test_conversions_keep_the_weights_shared():
    cell = Net()
    module = ms.to_torch(cell).double()
    assert (cell.norm.moving_mean.dtype, cell.mix.dtype) == (ms.float64, ms.float64)
    assert module(batch().double()).dtype == torch.float64
    assert_shared(module, cell)
    assert module.to("meta")(batch().double().to("meta")).is_meta
    assert not ms.to_torch(ops.ones(1, ms.float32)).is_meta


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_share_their_own_weights(duplicate):
    module, cell = ms.to_torch(Net()), ms.from_torch(torch_net())
    before = module(batch()).tolist(), cell(rand(0, 4, 3)).tolist()
    module_copy, cell_copy = duplicate(module), duplicate(cell)
    train(module_copy.train(), module_copy.parameters())
    train_cell(cell_copy)
    assert_shared(module_copy, ms.from_torch(module_copy))
    assert_shared(cell_copy.module, cell_copy)
    assert (module(batch()).tolist(), cell(rand(0, 4, 3)).tolist()) == before


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_has_the_weights_as_inputs(strict):
    module = ms.to_torch(Net(0.5)).train()
    twin = copy.deepcopy(module)
    sizes = [({0: torch.export.Dim.DYNAMIC},)]
    program = torch.export.export(module, (batch(),), dynamic_shapes=sizes, strict=strict)
    assert not module.norm.moving_mean.any()
    outputs = []
    for each in (program.module(), twin):
        torch.manual_seed(0)
        outputs.append(ms.from_torch(each(batch()[:3])))
    assert_close(*outputs)
    assert torch.allclose(program.state_dict["norm.moving_mean"], twin.norm.moving_mean)
    assert twin.norm.moving_mean.any()
    assert_shared(module, ms.from_torch(module))


def test_bprop_and_buffers_act_as_in_mindspore():
    class Reverse(nn.Cell):
        def construct(self, x):
            return x * 1

        def bprop(self, x, out, dout):
            return (-dout,)

    class Counting(nn.Cell):
        def __init__(self):
            super().__init__()
            self.reverse = Reverse()
            self.register_buffer("calls", f32([0]))

        def construct(self, x):
            self.calls = self.calls + 1
            return self.reverse(x) + ops.stop_gradient(x)

    module, x = ms.to_torch(Counting()), batch().requires_grad_()
    (module(x) + module(x)).sum().backward()
    assert (x.grad == -2).all()
    assert module.calls.tolist() == ms.from_torch(module).calls.tolist() == [2]


class Ticking(torch.nn.Linear):
    def __init__(self):
        super().__init__(3, 3)
        self.register_buffer("ticks", torch.zeros(1))

    def forward(self, x):
        if self.training:
            self.ticks = self.ticks + 1
        return super().forward(x)


def torch_net():
    module = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), Ticking())
    module[2].weight = module[0].weight
    return module.to(batch().device).eval()


def test_mindspore_trains_a_module_as_torch_does(execution):
    module = torch_net()
    twin = copy.deepcopy(module).train()
    train(twin, twin.parameters())
    cell = ms.from_torch(module)
    assert not cell.training
    step = train_cell(cell)
    assert module.training
    torch.testing.assert_close(module.state_dict(), twin.state_dict())
    if execution == "captured":
        assert_whole(step)
    assert ms.to_torch(cell) is module
    assert not ms.to_torch(cell(rand(0, 4, 3))).requires_grad


def test_a_checkpoint_reaches_a_wrapped_module(tmp_path):
    source, module = torch_net(), torch_net()
    ms.save_checkpoint(ms.from_torch(source), tmp_path / "net.ckpt")
    ms.load_checkpoint(tmp_path / "net.ckpt", ms.from_torch(module))
    torch.testing.assert_close(module.state_dict(), source.state_dict())


def test_a_module_inside_a_cell_inside_a_module():
    inner = torch_net()
    twin = copy.deepcopy(inner).train()
    outer = ms.to_torch(nn.SequentialCell(ms.from_torch(inner))).train()
    train(outer, outer.parameters())
    train(twin, twin.parameters())
    assert list(outer.state_dict()) == [f"0.{name}" for name in twin.state_dict()]
    torch.testing.assert_close(inner.state_dict(), twin.state_dict())
