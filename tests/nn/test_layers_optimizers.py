"""Optimizers against values recorded from MindSpore 2.10, and what differs in older releases."""

import copy
import inspect
import json
import pickle

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn
from ms2torch.options import options
from ops_map.environment import environment
from tests.recorded import optimizers
from tests.support import Call, assert_close, assert_whole, f32, i32, rand

RECORDED = json.loads(optimizers.RECORDING.read_text())["values"]


def ones(name="weight"):
    return ms.Parameter(f32([1, 1]), name)


def two_parameters():
    return [ms.Parameter(rand(0, *shape), name) for name, shape in optimizers.SHAPES.items()]


@pytest.mark.parametrize("name", optimizers.OPTIMIZERS)
def test_state_matches_mindspore(name):
    _, state = optimizers.trained(ms, name)
    assert sorted(state) == sorted(RECORDED[name])
    for key, want in RECORDED[name].items():
        assert np.shape(state[key]) == np.shape(want)
        np.testing.assert_allclose(state[key], want, rtol=2e-5, atol=2e-6, err_msg=key)


def test_optimizers_capture_in_one_graph():
    names = ["sgd", "adam", "adam weight decay groups", "rms prop", "asgd", "rprop", "ada factor"]
    makers = [optimizers.OPTIMIZERS[name] for name in names]
    makers.append(lambda nn, p: nn.Lamb(p, 0.1))
    makers.append(lambda nn, p: nn.LARS(nn.Momentum(p, [0.1, 0.2], 0.9, 0.1), use_clip=True))

    def stepped(mode):
        options.update(mode=mode, fuse="never", strict=True)
        made = [make(nn, two_parameters()) for make in makers]
        step = Call(lambda *gradients: [optimizer(gradients) for optimizer in made])
        for seed in (2, 3):
            step(rand(seed, 2, 2), rand(seed, 2))
        return step, tuple(p for optimizer in made for p in optimizer.get_parameters())

    step, captured = stepped("graph")
    assert_whole(step)
    assert_close(captured, stepped("pynative")[1])


@pytest.mark.parametrize("name", optimizers.SCHEDULES)
def test_rates_match_mindspore(name):
    for got, want in zip(optimizers.rates(ms, name), RECORDED[name], strict=True):
        assert_close(got, want, 1e-6)


def test_every_schedule_captures():
    options.update(mode="graph", fuse="never", strict=True)
    names = [name for name in optimizers.SCHEDULES if name.endswith("LR")]
    cells = [getattr(nn, name)(*optimizers.SCHEDULES[name][-1]) for name in names]
    every = Call(lambda step: [cell(step) for cell in cells])
    assert_close([rate.tolist() for rate in every(i32(7))], [RECORDED[n][-1][-1] for n in names])
    assert_whole(every)


@pytest.mark.parametrize("target", ["GPU", "Ascend"])
def test_lamb_follows_the_targets_formula(monkeypatch, target):
    monkeypatch.setattr(environment, "target", target)
    w, m, v = np.float64([30, -40]), 0, 0
    weight = ms.Parameter(f32(w), "weight")
    optimizer = nn.Lamb([weight], 0.1, 0.8, 0.9, 0.01, 0.02)
    for step, g in enumerate(np.float64([[1, 2], [-3, 0.5], [0.1, 0.2]]), 1):
        optimizer((f32(g),))
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g * g
        mean, square = m / (1 - 0.8**step), v / (1 - 0.9**step)
        direction = mean / (np.sqrt(square) + 0.01) + 0.02 * w
        ratio = np.linalg.norm(w) / np.linalg.norm(direction)
        assert ratio > 10
        w = w - 0.1 * (ratio if target == "Ascend" else 10) * direction
    assert_close(weight, w)


@pytest.mark.parametrize("clip, want", [(False, [2.85, 3.8]), (True, [2.7, 3.6])])
def test_lars_takes_over_the_decay_and_the_loss_scale(clip, want):
    weight, bias = ms.Parameter(f32([3, 4]), "weight"), ones("bias")
    inner = nn.Momentum([weight, bias], 0.5, 0.0, weight_decay=1.0, loss_scale=4.0)
    lars = nn.LARS(inner, 0.0, 0.1, clip)
    lars((f32([12, 16]), f32([4, 8])))
    assert_close((weight, bias), (f32(want), f32([0.5, 0])))
    assert lars.parameters_dict()["global_step"].tolist() == [1]


def test_half_precision_state_is_computed_in_float32():
    weight = ms.Parameter(f32([1, 1]).half(), "weight")
    nn.Adam([weight], 0.25)((f32([1e-4, 0]).half(),))
    assert weight.dtype == ms.float16
    assert_close(weight, [0.75, 1], 2e-3)


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_as_the_original_does(twin):
    optimizer, _ = optimizers.trained(ms, "adam weight decay groups")
    both = (optimizer, twin(optimizer))
    for each in both:
        each((rand(0, 2, 2), rand(1, 2)))
    assert_close(*[tuple(each.get_parameters()) for each in both], 0)


def test_a_subclass_keeps_its_arguments_and_reads_the_decay():
    class Decay(nn.Optimizer):
        @nn.optim.optimizer.opt_init_args_register
        def __init__(self, params, learning_rate=0.1, weight_decay=0.0):
            super().__init__(learning_rate, params, weight_decay, loss_scale=2.0)

    schedule = nn.ExponentialDecayLR(0.5, 0.5, 1)
    optimizer = Decay(iter([ones()]), weight_decay=schedule)
    assert (optimizer.init_learning_rate, optimizer.init_args) == (0.1, {"weight_decay": schedule})
    assert optimizer.get_weight_decay().tolist() == [1]
    assert_close(optimizer.scale_grad(optimizer.decay_weight((f32([1, 3]),))), (f32([1, 2]),))


@pytest.mark.parametrize("release, want", [((1, 3), 0.95), ((2, 3), 1.0)])
def test_sgd_decays_gamma_only_in_old_releases(monkeypatch, release, want):
    monkeypatch.setattr(environment, "release", release)
    gamma = ones("gamma")
    nn.SGD([gamma], 0.1, weight_decay=0.5, loss_scale=4.0)((f32([0, 0]),))
    assert_close(gamma, f32([want, want]))


def test_get_lr_counts_the_step_in_old_releases(monkeypatch):
    monkeypatch.setattr(environment, "release", (1, 3))
    weight = ones()
    optimizer = nn.SGD([weight], [0.5, 0.25, 0.125])
    assert optimizer.get_lr() == 0.5
    optimizer((f32([1, 2]),))
    assert_close(weight, f32([0.75, 0.5]))
    assert optimizer.get_lr() == 0.125


def test_adagrad_from_zero_gives_no_nan_on_cpu():
    weight = ones()
    nn.Adagrad([weight], accum=0.0, learning_rate=0.5)((f32([0, 2]),))
    assert_close(weight, f32([1, 0.5]))


def test_ftrl_shrinks_both_signs_toward_zero():
    weight = ms.Parameter(f32([0, 0, 0]), "weight")
    nn.FTRL([weight], 0.0, 1.0, l1=1.0)((f32([4, -4, 0.5]),))
    assert_close(weight, f32([-0.75, 0.75, 0]))


def test_gradient_scale_does_nothing_in_1x_and_is_refused_later(monkeypatch):
    update = ms.ops.ApplyMomentum(gradient_scale=8.0)
    with pytest.raises(NotImplementedError, match="gradient_scale"):
        update(ones(), ones(), 0.5, f32([1, 2]), 0.0)
    monkeypatch.setattr(environment, "release", (1, 3))
    assert_close(update(ones(), ones(), 0.5, f32([1, 2]), 0.0), f32([0.5, 0]))


def test_a_subclass_maps_a_primitive_over_its_parameters(execution):
    class Descent(nn.Optimizer):
        def construct(self, gradients):
            def update(parameter, gradient):
                return ms.ops.ApplyGradientDescent()(parameter, self.get_lr(), gradient)

            return self.hyper_map_reverse(update, self.parameters, gradients)

    first, second = ones("first"), ones("second")
    Descent(0.5, [first, second])((f32([1, 2]), f32([3, 4])))
    assert_close((first, second), (f32([0.5, 0]), f32([-0.5, -1])))


def test_a_groups_rate_can_be_changed():
    first, second = ones("first"), ones("second")
    optimizer = nn.SGD([{"params": [first], "lr": 0.1}, {"params": [second]}], 0.25)
    optimizer.get_lr_parameter(first).set_data(f32(0.5))
    optimizer((f32([1, 1]), f32([1, 1])))
    assert_close((first, second), (f32([0.5, 0.5]), f32([0.75, 0.75])))


@pytest.mark.parametrize(
    "make, error, match",
    [
        (lambda p: nn.SGD(p, nesterov=True), ValueError, "momentum"),
        (lambda p: nn.Adam(p, beta1=1.0), ValueError, "beta1"),
        (lambda p: nn.Adam(p, use_amsgrad=True, use_lazy=True), ValueError, "only one"),
        (lambda p: nn.AdamWeightDecay(p, eps=1), TypeError, "eps"),
        (lambda p: nn.FTRL(p, learning_rate=[0.1]), ValueError, "fixed"),
        (lambda p: nn.RMSProp(p, decay=-0.1), ValueError, "decay"),
        (lambda p: nn.Adam(p)((f32([1]),)), ValueError, "gradient"),
        (lambda p: nn.Adam(p)(f32([1, 1])), RuntimeError, "tuple of gradients"),
        (lambda p: nn.Adam(p[0]), TypeError, "list of Parameters"),
        (lambda p: nn.SGD([{"params": p, "lr": [0.1]}], [0.1, 0.2]), ValueError, "one length"),
        (lambda p: nn.SGD(p, weight_decay=nn.WarmUpLR(0.1, 2)), TypeError, "not a Cell"),
        (lambda p: nn.Rprop(p, etas=(0.5, 1.0)), ValueError, "etas"),
        (lambda p: nn.AdaFactor(p, 0.1), ValueError, "relative_step"),
        (lambda p: nn.thor(p), NotImplementedError, "thor"),
        (lambda p: nn.CosineDecayLR(0.2, 0.1, 3), ValueError, "min_lr"),
        (lambda p: nn.piecewise_constant_lr([3, 2], [0.1, 0.2]), ValueError, "ascend"),
        (lambda p: nn.warmup_lr(1, 4, 1, 2), TypeError, "learning_rate"),
        (lambda p: setattr(nn.Adam(p), "target", "TPU"), ValueError, "target"),
    ],
)
def test_rejects(make, error, match):
    with pytest.raises(error, match=match):
        make([ones()])


def test_only_the_class_shows_an_optimizers_options():
    assert [*inspect.signature(nn.Adam.__init__).parameters] == ["self", "args", "kwargs"]
    assert "beta1" in inspect.signature(nn.Adam).parameters
    assert "beta1" in inspect.signature(nn.AdamWeightDecay.__init__).parameters


def test_on_ascend_the_rate_after_the_last_step_can_be_logged():
    ms.set_context(device_target="Ascend")
    rates = nn.SGD([ms.Parameter(ms.Tensor([1.0]))], [0.5, 0.25]).learning_rate
    assert [float(rates(ms.Tensor(step, ms.int32))) for step in range(3)] == [0.5, 0.25, 0.25]
    with pytest.raises(RuntimeError, match="out of range"):
        rates(ms.Tensor(3, ms.int32)).asnumpy()
