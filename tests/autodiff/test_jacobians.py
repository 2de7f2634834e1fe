"""Forward mode, pullbacks and whole Jacobians, against calculus."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Parameter, nn, ops
from tests.support import Call, assert_close, assert_whole, f32, run

X, Y, V = np.array([1.0, 2.0, 3.0]), np.array([0.5, -1.0, 2.0]), np.array([1.0, 10.0, 100.0])


def pair(x, y):
    return x * x * y, (x + y * y).sum()


def test_jvp(execution):
    net = Call(lambda x, y, v: ms.jvp(pair, (x, y), (v, 2 * v)))
    values, tangents = net(f32(X), f32(Y), f32(V))
    assert_close(values, (X * X * Y, (X + Y * Y).sum()))
    assert_close(tangents, (2 * X * Y * V + 2 * X * X * V, (V + 4 * Y * V).sum()))
    if execution == "captured":
        assert_whole(net)


def test_vjp(execution):
    def pulled(x, y, v):
        (_, total), pullback = ms.vjp(pair, x, y)
        return pullback(v, ops.ones_like(total))

    assert_close(run(pulled, f32(X), f32(Y), f32(V)), (2 * X * Y * V + 1, X * X * V + 2 * Y))


def test_a_pullback_can_be_called_twice_and_later(execution):
    value, pullback = ms.vjp(Call(lambda x: x**3), f32(X))
    assert_close(value, X**3)
    for v in (V, Y):
        assert_close(pullback(f32(v)), (3 * X * X * v,))


@pytest.mark.parametrize("jacobian", [ms.jacfwd, ms.jacrev])
def test_a_jacobian_has_the_outputs_axes_and_then_the_inputs(jacobian, execution):
    found = jacobian(lambda x, y: x[:2] * (x * y).sum(), grad_position=(0, 1))(f32(X), f32(Y))
    by_x = np.eye(2, 3) * (X @ Y) + np.outer(X[:2], Y)
    assert_close(found, (by_x, np.outer(X[:2], X)))


@pytest.mark.parametrize("jacobian", [ms.jacfwd, ms.jacrev])
def test_a_hessian(jacobian, execution):
    found = jacobian(ms.grad(lambda x: (x**3).sum() + x[0] * x[1]))(f32(X))
    assert_close(found, np.diag(6 * X) + np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]]))


def test_the_gradient_of_a_jvp_reaches_the_weights(execution):
    class Slope(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = Parameter(f32(Y))

        def construct(self, x, v):
            return ms.jvp(lambda x: self.weight * x * x, x, v)[1].sum()

    net = Slope()
    assert_close(ms.grad(net, None, net.trainable_params())(f32(X), f32(V)), (2 * X * V,))


def test_higher_derivatives_in_taylor_mode(execution):
    value, third = ops.derivative(Call(ops.sin), f32(X), 3)
    assert_close((value, third), (np.sin(X), -np.cos(X)))
    _, series = ops.jet(Call(ops.exp), f32(Y), f32([np.ones(3), np.zeros(3)]))
    assert_close(series, [np.exp(Y), np.exp(Y)])
