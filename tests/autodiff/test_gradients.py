"""Expected values that are not plain calculus were recorded from MindSpore 2.10."""

import pytest
import torch

import ms2torch as ms
from ms2torch import Parameter, ParameterTuple, nn, ops
from ms2torch.core.state import state
from ms2torch.ops import GradOperation
from ms2torch.options import options
from tests.support import Call, assert_close, assert_whole, f32, i32, plain, run


@pytest.fixture(autouse=True, params=[ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def mode(request, fresh_settings, execution):
    ms.set_context(mode=request.param)
    return request.param


def whole(function, *args):
    """The result as plain lists. Where it was captured, it was one graph."""
    cell = Call(function)
    result = cell(*args)
    if options.mode == "graph":
        assert_whole(cell)
    return plain(result)


class Scale(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(f32([2, 3]))
        self.idle = Parameter(f32([1]))

    def construct(self, x, y):
        return self.w * x * y


X, Y = [1, 4], [5, 6]
DX, DY, DW = [10, 18], [2, 12], ([5, 24], [0])


def test_forms_of_grad_operation():
    net = Scale()
    weights = ParameterTuple(net.trainable_params())

    def all_forms(x, y):
        return (
            GradOperation()(net)(x, y),
            GradOperation(get_all=True)(net)(x, y),
            GradOperation(get_by_list=True)(net, weights)(x, y),
            GradOperation(get_all=True, get_by_list=True)(net, weights)(x, y),
            GradOperation(sens_param=True)(net)(x, y, x),
            GradOperation(get_all=True)(lambda k, v: k * v)(3, x),
        )

    want = (DX, (DX, DY), DW, ((DX, DY), DW), [10, 72], ([3, 3],))
    assert whole(all_forms, f32(X), f32(Y)) == want


def test_forms_of_grad_and_value_and_grad():
    net = Scale()
    weights = net.trainable_params()

    def with_aux(x):
        return (x * x).sum(), x * 5

    def all_forms(x, y):
        return (
            ms.grad(net, (1, 0))(x, y),
            ms.grad(net, None, weights)(x, y),
            ms.grad(net, 1, net.w, return_ids=True)(x, y),
            ms.grad(with_aux, has_aux=True)(x),
            ms.value_and_grad(with_aux, has_aux=True)(x),
            ms.grad(with_aux)(x),
            ms.grad(lambda v: v * ops.stop_gradient(v))(x),
        )

    assert whole(all_forms, f32(X), f32(Y)) == (
        (DY, DX),
        DW,
        ((1, DY), ("w", DW[0])),
        ([2, 8], ([5, 20],)),
        ((17, [5, 20]), [2, 8]),
        [7, 13],
        X,
    )


def test_a_frozen_weight_gets_zeros_only_in_pynative_mode(mode):
    net = Scale()
    net.w.requires_grad = False
    want = DW[0] if mode == ms.GRAPH_MODE else [0, 0]
    assert ms.grad(net, None, net.w)(f32(X), f32(Y)).tolist() == want


def loop(x, y, z):
    x = x + y
    for _ in range(3):
        z = z + x
    return z * y


def test_integer_gradients():
    inputs = i32([2]), i32([5]), i32([4])
    assert whole(loop, *inputs) == [125]
    gradients = GradOperation(get_all=True)(loop)(*inputs)
    assert plain(gradients) == ([15], [40], [5])
    assert {gradient.dtype for gradient in gradients} == {ms.int32}


@pytest.mark.parametrize(
    "function, x, want",
    [
        (lambda x: x * 3.5, i32([1]), [3]),
        (lambda x: x.astype(ms.float32) * 0.5 + x.astype(ms.float32) * 2.5, i32([1]), [3]),
        (lambda x: x // 2 + x, i32([7]), [1]),
        (lambda x: ops.gather(f32([1, 2]), x, 0), i32([1]), [0]),
        (lambda x: ops.concat([x * 2, x])[1:].sum(), i32([1, 2]), [1, 3]),
        (lambda x: x.astype(ms.int32) * 3.5, f32([0.5]), [3]),
        (ms.grad(lambda x: x * x * x), i32([2]), [12]),
    ],
)
def test_how_gradients_pass_through_integers(function, x, want):
    assert whole(ms.grad(function), x) == want


def test_an_integer_keeps_its_exact_value():
    value, _ = whole(ms.value_and_grad(lambda x: x + 1), ms.Tensor([2**62]))
    assert value == [2**62 + 1]


def test_second_order():
    cube = Call(lambda x: x * x * x)
    assert whole(ms.grad(ms.grad(cube)), f32([2, 3])) == [12, 18]


def test_assign_under_a_gradient():
    w = Parameter(f32([2, 3]))
    storage = w._t

    def function(x):
        y = x * w
        ops.assign(w, f32([10, 20]))
        return y * w

    assert whole(ms.grad(function, 0, w), f32([1, 4])) == ([20, 60], [12, 92])
    assert w._t is storage
    assert w.tolist() == [10, 20]


def test_a_write_under_a_gradient_may_change_the_shape():
    w = Parameter(f32([2, 3]))
    ms.grad(lambda x: (ops.DynamicAssign()(w, x), x))(f32([7]))
    assert w.tolist() == [7]


def test_writes_to_inputs_and_intermediates():
    def function(x, value):
        y = x * x
        z = y * y
        y[0] = value * 2
        x[1] = 0
        return z + y + x

    x = f32([1, 2])
    assert whole(ms.grad(function, (0, 1)), x, f32(5)) == ([5, 36], 2)
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [ms.float32, ms.int32], ids=str)
def test_a_write_into_a_constant_has_a_gradient(dtype):
    def function(value):
        y = ops.zeros((2,), dtype)
        y[0] = value * 3
        return y

    assert whole(ms.grad(function), ms.Tensor(5, dtype)) == 3


def test_views_and_their_base_see_each_others_writes_only_in_pynative_mode(mode):
    def function(x):
        base = x * 1
        first, flat = base[0], base.reshape(4)
        first[0] = x[1, 1] * 10
        base[0, 1] = 7
        return flat * 1

    value, gradient = whole(ms.value_and_grad(function), f32([[1, 2], [3, 4]]))
    if mode == ms.PYNATIVE_MODE:
        assert (value, gradient) == ([40, 7, 3, 4], [[0, 0], [1, 11]])
    else:
        assert (value, gradient) == ([1, 2, 3, 4], [[1, 1], [1, 1]])


@pytest.mark.parametrize(
    ("write", "expected"), [(ops.assign_add, [7, 10]), (ops.assign_sub, [-5, -6])]
)
def test_an_added_value_has_a_gradient_through_the_result(mode, write, expected):
    w = Parameter(f32([1, 2]))
    gradient = ms.grad(lambda x: write(w, x) * x, 0, w)
    assert plain(run(gradient, f32([3, 4]))) == (expected, [3, 4])
    assert not w._t.requires_grad


def test_a_closure_over_the_input_is_a_constant():
    x = f32([3, 4])
    assert whole(ms.grad(lambda given: given * x), x) == [3, 4]


def test_no_tape_outlives_the_gradient():
    class Keeps(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = Parameter(f32([2]))
            self.seen = [None]

        def construct(self, x):
            self.seen[0] = x
            self.last = x * self.w
            return self.last

    net = Keeps()
    for _ in range(2):
        value, gradients = run(ms.value_and_grad(net, 0, net.w), f32([3]))
    assert plain(gradients) == ([2], [3])
    for tensor in (value, *gradients, net.seen[0], net.last, net.w, net(f32([1]))):
        assert not tensor._t.requires_grad


def test_an_exception_leaves_nothing_behind():
    w = Parameter(f32([1]))
    storage = w._t

    def fails(x):
        ops.assign_add(w, x)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        ms.grad(fails, 0, w)(f32([2]))
    assert (state.tape, state.inline, state.graph_meaning) == (None, False, False)
    assert w._t is storage
    assert w.tolist() == [3]


def test_a_gradient_works_under_no_grad():
    with torch.no_grad():
        assert ms.grad(lambda x: x * x)(f32([3])).tolist() == [6]


def test_bad_sens_and_positions():
    doubled = GradOperation(sens_param=True)(lambda x: x * 2)
    with pytest.raises(ValueError, match=r"'sens' has shape \(1,\)"):
        doubled(f32([1, 2]), f32([1]))
    with pytest.raises(TypeError, match="'sens' is Int32"):
        doubled(f32([1]), i32([1]))
    is_graph = ms.get_context("mode") == ms.GRAPH_MODE
    with pytest.raises(IndexError if is_graph else RuntimeError, match="there are 1 inputs"):
        ms.grad(ops.exp, 1)(f32([1]))
    with pytest.raises(ValueError, match="two or more"):
        ms.grad(ops.exp, has_aux=True)(f32([1]))


def test_a_cells_own_bprop_is_used():
    class Custom(nn.Cell):
        def construct(self, x, y):
            return x * y

        def bprop(self, x, y, out, dout):
            return dout * 3 + out, x - y

    custom = Custom()
    gradients = ms.grad(lambda x, y: custom(x * 2, y), (0, 1))(f32([1]), f32([5]))
    assert_close(gradients, ([26], [-3]))


def test_a_sens_of_one_element_fits_any_output_of_one():
    assert GradOperation(sens_param=True)(lambda x: x * 2)(f32([1]), f32(3)).tolist() == [6]


def test_second_derivative_of_a_bessel_function(execution):
    """Bessel's equation gives J0'' = J1 / x - J0."""
    x = f32([0.5, 2])
    want = ms.ops.bessel_j1(x) / x - ms.ops.bessel_j0(x)
    assert_close(ms.grad(ms.grad(ms.ops.bessel_j0))(x), want)


def test_no_positions_are_refused():
    with pytest.raises(RuntimeError, match="'grad_position' is empty"):
        ms.grad(lambda x: x, ())
