"""`mutable`, gradients for containers, `jit_class`, `switch_layer` and Tensor hooks.

The expected values are MindSpore 2.10's.
"""

import pytest

import ms2torch as ms
from ms2torch import ops
from tests.support import Call, f32, i32, plain, run


@pytest.fixture
def graph(execution):
    ms.set_context(mode=ms.GRAPH_MODE)


def product(pair):
    return pair[0] * pair[1]


CONTAINERS = {
    "tuple": (lambda a, b: (a, b), ([3, 4], [1, 2])),
    "list": (lambda a, b: [a, b], [[3, 4], [1, 2]]),
    "dict": (lambda a, b: {0: a, 1: b}, {0: [3, 4], 1: [1, 2]}),
    "number": (lambda a, b: (a, 3.0), ([3, 3], 0)),
}


def values(found):
    return {k: plain(v) for k, v in found.items()} if isinstance(found, dict) else plain(found)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_mutable_container_has_a_gradient(graph, kind):
    pack, want = CONTAINERS[kind]
    gradient = ms.grad(Call(product))
    assert gradient(pack(f32([1, 2]), f32([3, 4]))) == ()
    assert values(gradient(ms.mutable(pack(f32([1, 2]), f32([3, 4]))))) == want


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_container_made_in_a_graph_has_a_gradient(graph, kind):
    pack, want = CONTAINERS[kind]
    found = run(lambda a, b: ms.grad(product)(pack(a, b)), f32([1, 2]), f32([3, 4]))
    assert values(found) == want


def test_a_plain_container_stays_constant_inside_a_graph(graph):
    outer = Call(lambda pair: ms.grad(product)(pair))
    assert outer((f32([1, 2]), f32([3, 4]))) == ()
    assert plain(outer(ms.mutable((f32([1, 2]), f32([3, 4]))))) == ([3, 4], [1, 2])


def test_a_nested_container_takes_its_place_among_all_gradients(graph):
    net = Call(lambda p, y: product(p[0]) * p[1] * y)
    given = ms.mutable(((f32([1, 2]), f32([3, 4])), f32([5, 6])))
    found = ops.GradOperation(get_all=True)(net)(given, f32([2, 2]))
    assert plain(found) == ((([30, 48], [10, 24]), [6, 16]), [15, 48])


def test_a_mutable_container_has_no_gradient_in_pynative_mode(execution):
    assert ms.grad(Call(product))(ms.mutable((f32([1]), f32([3])))) == ()


@pytest.mark.parametrize(("index", "factor"), [(0, 2), (2, 5), (-1, 5)])
def test_switch_layer_picks_by_a_tensor(graph, index, factor):
    layers = tuple(Call(lambda x, k=k: x * k) for k in (2, 3, 5))
    net = Call(lambda i, x: ops.functional.switch_layer(i, layers)(x))
    assert plain(net(i32(index), f32([1, 2]))) == [factor, 2 * factor]
    assert plain(ms.grad(net, 1)(i32(index), f32([1, 2]))) == [factor, factor]
    with pytest.raises(IndexError):
        net(i32(3), f32([1, 2]))


def test_a_jit_class_has_its_methods_in_a_graph(graph):
    @ms.jit_class
    class Line:
        def __init__(self, slope):
            self.slope = slope

        def at(self, x):
            return x * self.slope + 1

    net = Call(Line(3.0).at)
    assert plain((net(f32([1, 2])), ms.grad(net)(f32([1, 2])))) == ([4, 7], [3, 3])


def test_a_hook_changes_a_gradient_until_it_is_removed():
    x, gradient = f32([1, 2]), ms.grad(lambda t: (t * t).sum())
    handle = x.register_hook(lambda g: g * 10)
    assert plain(gradient(x)) == [20, 40]
    handle.remove()
    assert plain(gradient(x)) == [2, 4]


def test_hooks_work_on_results_and_parameters():
    weight = ms.Parameter(f32([1, 2]), name="weight")
    weight.register_hook(lambda g: g * 10)
    assert plain(ms.grad(lambda t: (t * weight).sum(), None, weight)(f32([3, 4]))) == [30, 40]

    def hooked(x):
        y = x * 2
        y.register_hook(lambda g: g * 10)
        return (y * y).sum()

    assert plain(ms.grad(hooked)(f32([1, 2]))) == [80, 160]


def test_functions_that_differ_only_in_a_default_do_not_share_a_graph(graph):
    net = Call(None)
    for k in (2, 3, 0.5, 1.5):
        net.function = lambda x, k=k: x * k
        assert plain(net(f32([1]))) == [k]
