"""Our operations, held against what torch-npu ships. None of this runs on an NPU."""

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch.capture.npu import DECOMPOSITIONS
from ms2torch.commands import listing
from ops_map import assertions
from tests import steps
from tests.ascend import emitting
from tests.ascend.emitting import Kernels, Nodes, as_on_an_npu, torch_npu
from tests.ops.records import FAMILIES, is_primitive
from tests.support import Call, assert_whole, f32, i32

aten = torch.ops.aten
pytestmark = [
    pytest.mark.skipif(
        not torch.__version__.startswith(emitting.release()),
        reason="torch-npu pairs with one torch",
    ),
    # On `meta`, torch writes this loss with other operations. torch-npu has its two kernels.
    pytest.mark.filterwarnings("ignore:aten..nll_loss. an autograd kernel"),
]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_listed_gaps_are_those_of_the_records(family):
    found = {case.name: emitting.gaps_of(case) for case in FAMILIES[family] if is_primitive(case)}
    listed = listing.npu_gaps()
    assert found == {name: listed.get(name, {}) for name in found}, (
        "run: python -m tests.long ascend"
    )


def assert_supported(step, cell):
    with Kernels() as kernels:
        step()
    assert "aten.addmm.default" in kernels.seen
    assert not kernels.seen - torch_npu("kernels")
    nodes = emitting.of_fused_call(step)
    assert_whole(cell)
    assert "aten.addmm.default" in nodes
    assert not nodes - torch_npu("converters")


@pytest.mark.parametrize("name", steps.NETWORKS)
def test_a_loss_scaled_training_step_needs_nothing_more(name):
    with as_on_an_npu():
        assert_supported(*steps.training_step(*steps.NETWORKS[name], scaled=True))


@pytest.mark.parametrize("name", steps.OPTIMIZERS)
def test_an_optimizer_needs_nothing_more(name):
    with as_on_an_npu():
        assert_supported(*steps.optimizer_step(name))


X = torch.tensor([[[0.0, -30.0, 25.0]], [[2.0, np.nan, 0.5]]])
Y = torch.tensor([[[0.0, 1.0, 0.0]], [[3.0, 4.0, 0.25]]])
INPUTS = {
    aten._foreach_copy.default: [([X, Y.half()], [Y, X[0]])],
    aten.all.dim: [(Y, -1), (X, 0, True)],
    aten.all.dims: [(Y, [0, 1]), (Y,), (Y, [], True), (Y, [-1], True)],
    aten.any.dims: [(Y, [0, 1]), (Y,), (Y, [], True), (Y, [-1], True)],
    aten.isnan.default: [(X,)],
    aten.lerp.Tensor: [(X, Y, Y)],
    aten.logical_xor.default: [(X, Y)],
    aten.softplus.default: [(X,), (X, 2.0, 3.0)],
    aten.softplus_backward.default: [(Y, X.nan_to_num(), 2.0, 3.0)],
    aten.squeeze.dims: [(X, [0, -2])],
    aten.sub.Scalar: [(X, 2), (X, 2, 3)],
    aten.unsafe_split.Tensor: [(X, 2, -1)],
    aten.var_mean.correction: [(Y, [0, 2]), (Y,)],
}


@pytest.mark.parametrize("op", DECOMPOSITIONS, ids=str)
def test_a_decomposition_is_right_and_can_be_converted(op):
    assert str(op) not in torch_npu("converters")
    for inputs in INPUTS[op]:
        with Nodes() as nodes:
            got = DECOMPOSITIONS[op](*inputs)
        torch.testing.assert_close(got, op(*inputs), equal_nan=True)
        assert not nodes.seen - torch_npu("converters")


@pytest.mark.parametrize("read", [ms.Tensor.tolist, ms.Tensor.asnumpy, repr])
def test_a_check_that_was_put_off_is_raised_before_anything_is_read(execution, read, monkeypatch):
    gather = Call(lambda x, i: ms.ops.gather(x, i, 0))
    with as_on_an_npu("cpu"):
        monkeypatch.setattr(torch.Tensor, "is_cpu", False)
        results = [gather(f32([1, 2]), i32([index])) for index in (0, 7, 1)]
        assert len(assertions._unread) == 1
        with pytest.raises(RuntimeError, match="(?s)index is out of range.*launch_blocking"):
            read(results[-1])
        assert gather(f32([1, 2]), i32([1])).tolist() == [2]
