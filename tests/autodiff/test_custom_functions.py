"""`_Function`, hooks on saved tensors, and gradients through `_pynative_executor`."""

import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch._c_expression import ParamInfo
from ms2torch.common import _Function
from ms2torch.common.api import _pynative_executor as executor
from ms2torch.core.state import state
from tests.support import f32, plain


class Scaled(_Function):
    @staticmethod
    def forward(ctx, x, k, y):
        ctx.save_for_backward(x, None)
        ctx.mark_non_differentiable(doubled := y * 2)
        return x * k, doubled, x + y

    @staticmethod
    def backward(ctx, first, second, third):
        assert ctx.needs_input_grad == (True, False, True) and ctx.saved_tensors[1] is None
        return first * 7 + second, None, third * 5


class Exp(_Function):
    @staticmethod
    def forward(x, scale=2.0):
        return (x * scale).exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.scale = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.saved_tensors[0] * ctx.scale, None


def test_backward_gives_the_gradient(execution):
    found = ms.grad(lambda x, y: sum(Scaled.apply(x, 3, y)[:2]), (0, 1))(f32([1]), f32([2]))
    assert plain(found) == ([7], [0])
    assert plain(Scaled.apply(f32([1]), 3, f32([1]))) == ([3], [2], [2])


def test_a_second_derivative_goes_through_a_saved_output():
    assert plain(ms.grad(ms.grad(Exp.apply))(f32([0]))) == [4]


def test_saved_tensors_pass_through_their_hooks():
    def product(x, y):
        with ms.saved_tensors_hooks(lambda t: [t + 1], lambda packed: packed[0]):
            return x * y

    assert plain(ms.grad(product, (0, 1))(f32([1]), f32([5]))) == ([6], [2])
    cell = nn.Tanh()
    cell.register_saved_tensors_hooks(lambda t: t * 0, lambda t: t)
    assert plain(ms.grad(cell)(f32([3]))) == [1]


class Weight(ms.Tensor):
    def __init__(self, data, requires_grad=True):
        super().__init__(data)
        self.param_info, self.requires_grad = ParamInfo(), requires_grad


def gradients(function, weights):
    executor.new_graph(function)
    executor.end_graph(function, function())
    return executor.grad(function, ops.GradOperation(False, True), weights, None)


def test_a_tensor_with_a_param_info_is_a_weight():
    start = f32([1, 2])
    weight, frozen, usual = Weight(start), Weight(start, False), ms.Parameter(start)

    def loss():
        return (weight * weight * frozen + usual).sum()

    assert plain(gradients(loss, [weight, frozen, usual])) == ([2, 8], [0, 0], [1, 1])
    ops.assign_add(weight, start)
    assert plain(ms.grad(loss, None, [weight])()) == ([4, 16],)
    assert (plain(start), state.tape) == ([1, 2], None)


def test_a_recording_that_an_error_cut_short_does_not_spoil_the_next():
    weight = Weight(f32([3]))
    with pytest.raises(ZeroDivisionError):
        gradients(lambda: weight * (1 / 0), [weight])
    assert plain(gradients(lambda: weight * weight, [weight])) == ([6],)
    assert not weight._t.requires_grad


def test_a_parameters_info_is_the_parameter():
    weight = ms.Parameter(f32([1, 2]), "w")
    info, earlier = weight.param_info, weight.param_info.clone()
    info.requires_grad, weight.name = False, "v"
    assert (weight.requires_grad, info.name, info.parameter_shape) == (False, "v", [2])
    assert (earlier.requires_grad, earlier.name) == (True, "w")
