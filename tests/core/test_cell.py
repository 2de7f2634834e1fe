import copy
import pickle
from collections import OrderedDict

import pytest

import ms2torch as ms
from ms2torch import Parameter, ParameterTuple, nn
from ms2torch.options import options
from tests.support import Call, assert_whole, f32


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


class Mixed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(2, 2)
        self.norm = nn.BatchNorm1d(2)
        self.constant = f32([1, 2])

    def construct(self, x):
        return x, self.norm(self.fc(x)), x * self.constant, x.astype(ms.float32) * 2


@pytest.mark.parametrize(
    ("api", "mode", "sizes"),
    [("2.10", 1, [4, 2, 2, 2]), ("2.10", 0, [2, 2, 2, 4]), ("1.3", 0, [2, 2, 2, 4])],
)
def test_to_float_casts_what_is_read_and_keeps_the_parameters(execution, api, mode, sizes):
    options.update(api=api)
    ms.set_context(mode=mode)
    net = Mixed().to_float(ms.float16).set_train()
    step = ms.value_and_grad(net, 0, net.trainable_params())
    outputs, (dx, dw) = step(f32([[1, 2], [3, 5]]))
    assert [output.itemsize for output in outputs] == sizes
    assert {t.dtype for t in (dx, *dw, *net.get_parameters())} == {ms.float32}
    assert net.norm.moving_variance.tolist() != [1, 1]
    if execution == "captured":
        assert_whole(net)


def test_an_error_ends_the_precision():
    net = Mixed().to_float(ms.float16)
    with pytest.raises(ValueError, match="3"):
        net(f32([[1, 2, 3]]))
    assert (net.fc.weight * 1).dtype == ms.float32
    with pytest.raises(ValueError, match="int32"):
        net.to_float(ms.int32)


def test_forward_hooks_change_values_until_removed(execution):
    block = Block()
    before = block.fc.register_forward_pre_hook(lambda cell, inputs: inputs[0] + 1)
    after = block.register_forward_hook(lambda cell, inputs, output: output * 10)
    assert block(f32([[1]])).tolist() == [[40]]
    before.remove()
    after.remove()
    assert block(f32([[1]])).tolist() == [[2]]


def test_state_dict_round_trip():
    block, other = Block(), Block()
    for cell in (block, other):
        cell.register_buffer("seen", f32([0]))
        cell.register_buffer("cache", f32([0]), persistent=False)
    block.seen = f32([7])
    assert list(block.state_dict()) == ["gain", "seen", "fc.weight"]
    assert other.load_state_dict(block.state_dict()) == ([], [])
    assert other.seen.tolist() == [7]
    assert other.load_state_dict({"fc.x": f32([1])}, strict=False).unexpected_keys == ["fc.x"]
    with pytest.raises(RuntimeError, match=r"'gain' has shape \(2,\)"):
        other.load_state_dict({"gain": f32([1, 2])}, strict=False)


def test_a_pickle_from_before_buffers_loads():
    saved = Block().__getstate__()
    del saved["_buffers"]
    block = Block.__new__(Block)
    block.__setstate__(saved)
    block.note = 1
    assert block(f32([[1]])).tolist() == [[2]]


def test_compile_and_run_has_graph_meaning():
    options.update(mode="pynative")
    peak = Call(lambda x: x.max(0))
    assert peak.compile_and_run(f32([1, 5])).tolist() == 5
    with pytest.raises(TypeError, match="missing"):
        Block().compile()


def test_walking_the_tree():
    net, seen = Net(), []
    net.apply(lambda cell: seen.append(cell.cls_name))
    assert seen == ["Dense", "Block", "CellList", "BatchNorm1d", "SequentialCell", "Net"]
    net.update_cell_prefix()
    net.generate_scope()
    fc = net.get_sub_cell("blocks.0.fc")
    assert fc.param_prefix == "blocks.0.fc"
    assert fc.get_scope() == "Default/blocks-CellList/0-Block/fc-Dense"
    fc.weight.name = "step"
    with pytest.raises(ValueError, match="both named 'step'"):
        net.check_names()


def test_a_subclass_may_use_common_private_names(execution):
    class Block(nn.Cell):
        def __init__(self):
            super().__init__()
            self._identity, self._fuse, self._precision, self._start = nn.Identity(), 1, 2, 3

        def _forward(self, x):
            return self._identity(x) + self._fuse

        def construct(self, x):
            return self._forward(x) * self._precision + self._start

    assert Block()(f32([1])).tolist() == [7]


def test_an_appended_cell_gets_mindspores_names():
    def block():
        return nn.SequentialCell(OrderedDict(inner=nn.SequentialCell(nn.PReLU())))

    chain = nn.SequentialCell(block())
    chain.append(block())
    assert [p.name for p in chain.get_parameters()] == ["0.inner.0.w", "0.inner.1.inner.0.w"]
