"""Optimizers against values recorded from MindSpore 2.10, and what differs in older releases."""

import json

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn
from ops_map.environment import environment
from tests.recorded import optimizers
from tests.support import assert_close, assert_whole, f32

RECORDED = json.loads(optimizers.RECORDING.read_text())["values"]


def ones(name="weight"):
    return ms.Parameter(f32([1, 1]), name)


@pytest.mark.parametrize("name", optimizers.OPTIMIZERS)
def test_state_matches_mindspore(name, execution):
    optimizer, state = optimizers.trained(ms, name)
    assert sorted(state) == sorted(RECORDED[name])
    for key, want in RECORDED[name].items():
        assert np.shape(state[key]) == np.shape(want)
        np.testing.assert_allclose(state[key], want, rtol=2e-5, atol=2e-6, err_msg=key)
    if execution == "captured":
        assert_whole(optimizer)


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
        (lambda p: setattr(nn.Adam(p), "target", "TPU"), ValueError, "target"),
    ],
)
def test_rejects(make, error, match):
    with pytest.raises(error, match=match):
        make([ones()])
