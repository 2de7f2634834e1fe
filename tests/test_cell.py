import copy
import pickle
from collections import OrderedDict

import pytest

import ms2torch as ms
from ms2torch import Parameter, ParameterTuple, nn
from tests.support import f32


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(1, 1, "ones", has_bias=False)
        self.gain = Parameter(f32([2]), name="chosen")

    def construct(self, x):
        return self.fc(x) * self.gain


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.blocks = nn.CellList([Block()])
        self.tail = nn.SequentialCell(OrderedDict(norm=nn.BatchNorm1d(1)))
        self.step = Parameter(0, requires_grad=False)


def test_names_follow_the_attribute_path():
    assert names(Block()) == ["chosen", "fc.weight"]
    norm = ["moving_mean", "moving_variance", "gamma", "beta"]
    assert names(Net()) == [
        "step",
        "blocks.0.gain",
        "blocks.0.fc.weight",
        *(f"tail.norm.{name}" for name in norm),
    ]
    assert names(nn.WithLossCell(Block(), nn.MSELoss())) == ["chosen", "fc.weight"]
    assert [p.name for p in Net().untrainable_params()][:2] == ["step", "tail.norm.moving_mean"]


def test_containers_rename_as_they_change():
    net = Net()
    net.blocks.append(nn.Dense(1, 1, has_bias=False))
    net.blocks.insert(0, nn.ReLU())
    assert names(net.blocks) == ["blocks.1.gain", "blocks.1.fc.weight", "blocks.2.weight"]
    del net.blocks[1]
    assert names(net.blocks) == ["blocks.1.weight"]
    assert len(net.blocks) == 2
    with pytest.raises(IndexError, match="has 2 Cells"):
        net.blocks[2]


def test_a_shared_parameter_is_listed_once():
    block = Block()
    block.again = block.fc
    assert names(block) == ["chosen", "again.weight"]
    with pytest.raises(ValueError, match="named 'w'"):
        ParameterTuple([Parameter(1, "w"), Parameter(2, "w")])


def test_writing_to_cells_replaces_the_child():
    block = Block()
    block._cells["fc"] = nn.Identity()
    assert block(f32([[1, 2]])).tolist() == [[2, 4]]
    del block.fc
    assert not block._cells
    assert not hasattr(block, "fc")


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_assigning_a_tensor_updates_the_parameter(execution, mode):
    class Counter(nn.Cell):
        def __init__(self):
            super().__init__()
            self.count = Parameter(f32([0]))

        def construct(self, x):
            self.count += x
            return self.count * 1

    ms.set_context(mode=mode)
    counter = Counter()
    assert [counter(f32([2])).tolist() for _ in range(3)] == [[2], [4], [6]]
    assert names(counter) == ["count"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_compiled_cell_copies_and_pickles(clone):
    ms.set_context(mode=ms.GRAPH_MODE)
    block = Block()
    block(f32([[1]]))
    twin = clone(block)
    twin.gain.set_data(f32([5]))
    twin._cells["fc"] = nn.Dense(1, 1, 3, has_bias=False)
    assert (block(f32([[1]])).tolist(), twin(f32([[1]])).tolist()) == ([[2]], [[15]])


def test_forgetting_super_init_is_explained():
    class Forgetful(nn.Cell):
        def __init__(self):
            self.fc = nn.ReLU()

    with pytest.raises(AttributeError, match=r"super\(\).__init__"):
        Forgetful()


def test_repr():
    assert repr(nn.SequentialCell(nn.Dense(1, 1), nn.ReLU())) == (
        "SequentialCell(\n  (0): Dense(input_channels=1, output_channels=1, has_bias=True)\n"
        "  (1): ReLU()\n)"
    )
