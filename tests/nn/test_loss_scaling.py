"""Training wrappers, loss scales, overflow detection and mixed precision."""

import json

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import amp, nn, ops
from ms2torch.core import notices
from ms2torch.options import options
from tests.recorded import optimizers
from tests.support import Call, assert_close, assert_whole, counting, f32, plain, rand

FINE, HUGE = [[1, 2]], [[1, 3e38]]


def dense():
    return nn.Dense(2, 1, "ones", "zeros")


def values(cell):
    return {p.name: p.tolist() for p in cell.get_parameters()}


def test_loss_scales_match_mindspore():
    recorded = json.loads(optimizers.RECORDING.read_text())["values"]
    assert optimizers.loss_scales(ms) == recorded["loss scales"]


def test_an_overflow_skips_the_update_and_the_step_is_one_graph(execution):
    net, twin = dense(), dense()
    optimizer, unscaled = (nn.Adam(n.trainable_params(), [0.1, 0.2, 0.3]) for n in (net, twin))
    step = nn.TrainOneStepWithLossScaleCell(net, optimizer, nn.DynamicLossScaleUpdateCell(8, 2, 9))
    with counting() as counts:
        found = [plain(step(f32(x))[1:]) for x in (FINE, HUGE, FINE)]
    assert found == [(False, 8), (True, 4), (False, 4)]
    assert counts.graphs == (execution == "captured")
    options.update(mode="pynative")
    for _ in range(2):
        nn.TrainOneStepCell(twin, unscaled)(f32(FINE))
    assert values(optimizer) == values(unscaled)


def test_a_programs_own_optimizer_is_not_run_at_an_overflow(execution):
    calls = []

    class Counting(nn.Optimizer):
        def construct(self, gradients):
            calls.append(gradients[0])

    net = dense()
    step = nn.TrainOneStepWithLossScaleCell(net, Counting(0.1, net.trainable_params()), f32([8]))
    assert [bool(step(f32(x))[1]) for x in (HUGE, FINE)] == [True, False]
    assert plain(calls) == [FINE]


class ClippingStep(nn.TrainOneStepWithLossScaleCell):
    def construct(self, x):
        status, sens = self.start_overflow_check(None, self.scale_sense)
        gradients = self.grad(self.network, self.weights)(x, sens.reshape(1, 1))
        return self.get_overflow_status(status, [ops.clip_by_value(g, -1, 1) for g in gradients])


def test_clipping_does_not_hide_an_overflow():
    ms.set_context(device_target="Ascend")
    net = dense()
    step = ClippingStep(net, nn.SGD(net.trainable_params()), f32(8))
    assert [bool(step(f32(x))) for x in (HUGE, FINE)] == [True, False]


@pytest.mark.parametrize("mode", [ms.GRAPH_MODE, ms.PYNATIVE_MODE])
def test_the_status_primitives_see_gradients_and_dependencies(execution, mode):
    ms.set_context(mode=mode)
    net = dense()
    gradient = ops.GradOperation(get_by_list=True, sens_param=True)(net)

    def statuses(x, sens):
        first, second = ops.NPUAllocFloatStatus()(), ops.NPUAllocFloatStatus()()
        ops.NPUClearFloatStatus()(first)
        gradient(x, sens)
        ops.NPUGetFloatStatus()(first)
        ops.NPUClearFloatStatus()(second)
        second = ops.depend(second, x + x)
        ops.NPUGetFloatStatus()(second)
        return first.sum(), second.sum()

    step = Call(statuses)
    inputs = [(FINE, 8), (FINE, 3e38), (HUGE, 1), (FINE, 8)]
    with counting() as counts:
        found = [plain(step(f32(x), f32([[sens]]))) for x, sens in inputs]
    assert found == [(0, 0), (8, 0), (0, 8), (0, 0)]
    assert counts.graphs == (execution == "captured")


def test_a_status_that_saw_nothing_says_so():
    status = ops.NPUAllocFloatStatus()()
    ops.NPUGetFloatStatus()(status)
    assert "nothing to check" in " ".join(notices.take_summary())


def test_a_scaler_and_all_finite_capture(execution):
    scaler = amp.DynamicLossScaler(4, 2, 1)

    def step(x):
        scaled = scaler.scale((x, [x.half()]))
        scaler.adjust(amp.all_finite(scaled))
        return scaled, scaler.unscale(x)

    cell = Call(step)
    assert plain(cell(f32([8]))) == (([32], [[32]]), [1])
    assert plain(cell(f32([2**14]))) == (([2**17], [[np.inf]]), [2**12])
    if execution == "captured":
        assert_whole(cell)


class Block(nn.Cell):
    """Gives its output, and keeps the dtype that each layer gave."""

    def __init__(self):
        super().__init__()
        self.layers = nn.SequentialCell(nn.Dense(2, 2, "ones", "zeros"), nn.BatchNorm1d(2))
        self.product = ops.MatMul(transpose_b=True)

    def construct(self, x):
        return self.layers(x), self.product(x, x), x + 0


@pytest.mark.parametrize(
    "level, rounded",
    [("O0", [0, 0, 0]), ("O1", [1, 1, 0]), ("O2", [1, 1, 1]), ("O3", [1, 1, 1])],
)
def test_a_level_chooses_what_is_rounded(level, rounded):
    net = amp.auto_mixed_precision(Block(), level)
    outputs, exact = net(f32([[1.0001, 1]])), Block()(f32([[1.0001, 1]]))
    assert [y.dtype for y in outputs] == [ms.float32] * 3
    assert [y.tolist() != z.tolist() for y, z in zip(outputs, exact, strict=True)] == rounded
    assert values(net) == values(Block())


def test_a_custom_list_replaces_the_levels():
    x = f32([[1.0001, 1]])
    halved = amp.custom_mixed_precision(Block(), white_list=[ops.MatMul])(x)
    assert plain(halved[:2]) == (Block()(f32([[1, 1]]))[0].tolist(), [[2]])
    kept = amp.custom_mixed_precision(Block(), black_list=[nn.Dense], dtype=ms.bfloat16)
    assert kept._backbone.layers[0]._backbone(x).dtype == ms.float32


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_a_mixed_step_is_one_graph_and_keeps_float32_weights(level):
    def trained(level, mode):
        options.update(mode=mode, fuse="never", strict=True)
        net = nn.SequentialCell(nn.Dense(2, 2, rand(0, 2, 2), "zeros"), nn.BatchNorm1d(2))
        optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
        manager = ms.FixedLossScaleManager(64)
        step = amp.build_train_network(
            net, optimizer, nn.MSELoss(), level, loss_scale_manager=manager
        )
        for _ in range(2):
            assert not step(rand(1, 4, 2), rand(2, 4, 2))[1]
        return step, tuple(net.get_parameters())

    step, mixed = trained(level, "graph")
    assert_whole(step)
    assert {p.dtype for p in mixed} == {ms.float32}
    assert_close(mixed, trained("O0", "pynative")[1], 5e-3)


def test_a_fixed_scale_that_drops_nothing_is_left_to_the_optimizer():
    net = dense()
    optimizer = nn.SGD(net.trainable_params(), 0.5, loss_scale=8.0)
    manager = ms.FixedLossScaleManager(8.0, drop_overflow_update=False)
    assert amp.build_train_network(net, optimizer, loss_scale_manager=manager)(f32(FINE)) == 3
    assert net.weight.tolist() == [[0.5, 0]]


def test_the_plain_wrappers():
    net, x, label = dense(), f32([[1, 2], [3, 4]]), f32([[1], [1]])
    loss, output, given = nn.WithEvalCell(net, nn.L1Loss(), True)(x, label.half())
    assert (plain((loss, output)), given.dtype) == ((4, [[3], [7]]), ms.float32)
    assert plain(nn.WithGradCell(net, nn.L1Loss(), f32(2))(x, label)) == ([[4, 6]], [2])
    assert nn.MicroBatchInterleaved(net)(x).tolist() == [[10]]
    nn.ParameterUpdate(net.bias)(f32([5]))
    assert net.bias.tolist() == [5]


def test_accumulated_gradients_are_averaged():
    weight = ms.Parameter(f32([0]), "weight")
    step = ms.boost.GradientAccumulation(2, nn.SGD([weight], 1.0))
    found = [(step(0, (f32([g]),)), weight.tolist())[1] for g in (1, 3, 5, 7)]
    assert found == [[0], [-2], [-2], [-8]]


@pytest.mark.parametrize(
    "make, error, match",
    [
        (lambda n, o: nn.TrainOneStepWithLossScaleCell(n, o, 8.0), TypeError, "Cell or Tensor"),
        (lambda n, o: nn.TrainOneStepWithLossScaleCell(n, o, f32([1, 2])), ValueError, "shape"),
        (lambda n, o: amp.build_train_network(n, o, level="O4"), ValueError, "O4"),
        (lambda n, o: amp.build_train_network(n, o, scale=2), ValueError, "scale"),
        (lambda n, o: amp.build_train_network(n, o, boost_level="O1"), NotImplementedError, "O1"),
        (lambda n, o: amp.auto_mixed_precision(n, "O2", ms.int8), ValueError, "Float16"),
        (lambda n, o: ms.FixedLossScaleManager(0.5), ValueError, "loss_scale"),
        (lambda n, o: nn.PipelineCell(n, 2)(f32(FINE)), ValueError, "equal parts"),
        (lambda n, o: ops.NPUGetFloatStatus()(f32([0])), ValueError, "shape"),
    ],
)
def test_rejects(make, error, match):
    net = dense()
    with pytest.raises(error, match=match):
        make(net, nn.SGD(net.trainable_params()))
