"""Activation layers."""

import numpy as np
import pytest
from scipy import special

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.options import options
from tests.ops.cases.nn.activations import fast_gelu, gelu, h_sigmoid
from tests.support import assert_close, f32

X = np.float32([[-200, -2, -0.5], [0.5, 2, 7]])
FORMULAS = {
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "fast_gelu": fast_gelu,
    "gelu": gelu,
    "hsigmoid": h_sigmoid,
    "hswish": lambda x: x * h_sigmoid(x),
    "leakyrelu": lambda x: np.where(x > 0, x, 0.2 * x),
    "logsigmoid": special.log_expit,
    "prelu": lambda x: np.where(x > 0, x, 0.25 * x),
    "relu6": lambda x: np.clip(x, 0, 6),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_by_name(name):
    assert_close(nn.get_activation(name)(f32(X)), FORMULAS[name](X))


def test_arguments():
    assert_close(nn.GELU(approximate=False)(f32(X)), X * special.ndtr(X))
    assert_close(nn.LeakyReLU(3)(f32(X)), np.where(X > 0, X, 3 * X))
    assert_close(nn.PReLU(3, [0.1, 0.2, 0.3])(f32(X)), np.where(X > 0, X, X * [0.1, 0.2, 0.3]))


def test_prelu_parameter_names():
    layer = nn.PReLU()
    assert [p.name for p in nn.SequentialCell([layer]).get_parameters()] == ["0.w"]


def test_training_an_old_prelu_stores_a_negative_slope_as_zero(execution):
    options.update(api="1.3")
    layer = nn.PReLU(2, [-0.5, 0.5]).set_train()
    gradient = ops.GradOperation(get_by_list=True)(layer, ms.ParameterTuple([layer.w]))
    assert gradient(f32([[-2, -4]]))[0].tolist() == [0, -4]
    assert layer.w.tolist() == [0, 0.5]


@pytest.mark.parametrize(
    "make, error",
    [
        (lambda: nn.PReLU(0), ValueError),
        (lambda: nn.PReLU(2, [0.1]), ValueError),
        (lambda: nn.PReLU(1, 1), TypeError),
        (lambda: nn.LeakyReLU("a"), TypeError),
        (lambda: nn.GELU(1), TypeError),
        (lambda: nn.ELU(2.0), ValueError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error):
        make()
