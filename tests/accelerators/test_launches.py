"""What a step costs in launches and waits, and the switches of its kernels."""

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core.hardware import launching
from ms2torch.options import options
from tests import steps
from tests.support import Call, f32, i32, rand


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16], ids=str)
@pytest.mark.parametrize("name", steps.OPTIMIZERS)
def test_launches_do_not_grow_with_the_weights(cost, name, dtype):
    def spent(layers):
        weights = steps.dense(layers).to(dtype).trainable_params()
        optimizer, gradients = steps.OPTIMIZERS[name](weights), tuple(w * 1 for w in weights)
        return cost(lambda: optimizer(gradients))

    few, many = spent(3), spent(12)
    assert many["launches"] == few["launches"] < 150
    assert many["syncs"] == many["h2d"] == 0


@pytest.mark.parametrize("name", [*steps.NETWORKS, "Lamb", "LARS", "experimental AdamW"])
def test_a_loss_scaled_step_never_waits(cost, execution, name):
    if name in steps.NETWORKS:
        step, _ = steps.training_step(*steps.NETWORKS[name], scaled=True)
    else:
        step, _ = steps.optimizer_step(name, scaled=True)
    spent = cost(step)
    assert spent["syncs"] == spent["d2h"] == 0


@pytest.mark.parametrize("name", ["Adam", "Lamb", "experimental AdamW"])
def test_an_overflow_changes_no_weight_and_no_state(name):
    step, cell = steps.optimizer_step(name, scaled=True)
    step()
    optimizer = cell.optimizer
    state = [*optimizer.get_parameters(), *optimizer.parameters, *getattr(optimizer, "exp_avg", ())]
    before = [value.tolist() for value in state]
    assert cell(rand(0, 4, 16) * np.inf, i32([0, 1, 2, 3]))[1]
    assert [value.tolist() for value in state] == before


def test_constants_are_made_with_no_wait(cost, execution):
    x = rand(0, 3)
    cell = Call(lambda: x[[0, 2]] * ms.Tensor([1.0, 2.0]) * ms.Tensor(3) * ops.dyn_shape(x))
    assert cost(cell)["syncs"] == 0


def test_division_by_a_number_is_exact(execution):
    def quotients(x):
        return x / 41, ops.div(x, 41, rounding_mode="trunc"), x // 41, ms.numpy.divide(x, 41)

    for dtype in (ms.float32, ms.float64):
        assert [q.tolist() for q in Call(quotients)(ms.Tensor([41], dtype))] == [[1]] * 4


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint16", "uint32", "uint64"])
def test_integers_give_what_they_give_on_a_cpu(execution, dtype):
    def results(x):
        found = [ops.matmul(x, x), ops.einsum("ij,kj", x, x), ops.dense(x, x), ops.roll(x, 1, 0)]
        signed = [ops.inner, lambda x, _: ops.matrix_power(x, 3)] * (dtype[0] == "i")
        return [*found, ops.kron(x, x), ops.msort(x), *[f(x, x) for f in signed]]

    array = np.random.RandomState(0).randint(0, 2**63, (3, 3)).astype(dtype)
    got = [x.tolist() for x in Call(results)(ms.Tensor(array))]
    options.update(device="cpu")
    assert got == [x.tolist() for x in results(ms.Tensor(array))]


def _switches():
    backends = torch.backends
    found = backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32
    return *found, torch.are_deterministic_algorithms_enabled()


def test_switches_hold_in_our_calls_and_nowhere_else(monkeypatch):
    before, seen, plain = _switches(), [], torch.matmul
    monkeypatch.setattr(torch, "matmul", lambda *given: seen.append(_switches()) or plain(*given))
    ms.set_context(gpu_config={"conv_allow_tf32": False})
    ms.device_context.gpu.op_precision.matmul_allow_tf32(True)
    ms.set_deterministic(True)
    x = rand(0, 2, 2)
    ms.grad(lambda x: ops.matmul(x, x))(x)
    ops.matmul(x, x)
    assert seen == [(False, True, True)] * 2
    assert _switches() == before


def test_compare_runs_without_tf32_and_says_so():
    seen = set()
    ms.device_context.gpu.op_precision.matmul_allow_tf32(True)
    cell = nn.Dense(2, 2)
    cell.register_forward_hook(lambda *_: seen.add(_switches()[:2]))
    found = ms.Comparer("float64")(cell, rand(0, 1, 2))
    assert found and str(found).endswith("values, with TF32 off.")
    assert seen == {(False, False)}
    assert not launching.switches.forbids_tf32


def test_launch_blocking_raises_at_the_line_and_keeps_the_device(execution):
    ms.runtime.launch_blocking()
    gather = Call(lambda x, i: ops.gather(x, i, 0))
    with pytest.raises(RuntimeError, match="(?s)index is out of range.*test_launches.py"):
        gather(f32([1, 2]), i32([7]))
    assert gather(f32([1, 2]), i32([1])).tolist() == [2]


@pytest.mark.parametrize("sinks", [False, True])
def test_model_sends_batches_ahead_and_never_waits(cost, sinks):
    import standin

    rows = np.ones((12, 16), "f")
    rows[4:6] = np.inf
    data = ms.dataset.NumpySlicesDataset((rows, np.zeros(12, "i")), shuffle=False).batch(2)
    network, manager, seen = steps.dense(), ms.DynamicLossScaleManager(8.0), []
    optimizer = nn.Adam(network.trainable_params())
    model = ms.Model(network, nn.CrossEntropyLoss(), optimizer, loss_scale_manager=manager)
    counting = ms.LambdaCallback(on_train_step_end=lambda _: seen.append(standin.counts()))
    model.train(1, data, [counting], dataset_sink_mode=sinks)
    assert [count["h2d"] - seen[0]["h2d"] for count in seen] == [0, 2, 4, 6, 8, 8]
    assert seen[-1]["syncs"] == seen[0]["syncs"]
    assert (manager.loss_scale, manager.cur_iter) == (4, 7)
