"""Threads that share a Cell, and interruptions, lose nothing."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ms2torch as ms
from ms2torch import nn
from tests.support import assert_close, f32, plain, rand


@pytest.fixture(autouse=True)
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def network():
    return nn.SequentialCell(nn.Dense(4, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Dense(4, 2))


def training_step(net):
    optimizer = nn.Adam(net.trainable_params())
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()


def in_a_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result(60)


def assert_untaped(net):
    assert not any(parameter._t.requires_grad for parameter in net.get_parameters())


@pytest.mark.parametrize("recomputed", [False, True])
def test_each_thread_gets_its_own_gradient(recomputed):
    net = network().set_train()
    if recomputed:
        net.recompute()
    gradient = ms.grad(lambda x: (net(x) ** 2).sum(), None, net.trainable_params())
    inputs = [rand(seed, 8, 4) for seed in range(4)]
    wanted = [gradient(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert_close(tuple(pool.map(gradient, inputs * 20)), tuple(wanted * 20))
    assert_untaped(net)


def test_a_graph_and_an_eager_gradient_share_a_cell():
    net, x = network(), rand(0, 8, 4)
    eager = ms.grad(lambda x: net(x).sum(), None, net.trainable_params())
    compiled, want = ms.jit(eager), eager(x)
    compiled(x)
    with ThreadPoolExecutor(2) as pool:
        assert_close(tuple(pool.map(lambda f: f(x), [eager, compiled] * 40)), (want,) * 80)
    assert_untaped(net)


def test_threads_train_one_network():
    net, x, y = network(), rand(0, 8, 4), rand(1, 8, 2)
    step = training_step(net)
    with ThreadPoolExecutor(3) as pool:
        losses = list(pool.map(lambda _: float(step(x, y)), range(90)))
    assert losses[-1] < losses[0]
    assert_untaped(net)


def test_threads_that_share_nothing_do_not_wait():
    first, second = [nn.Dense(2, 1, has_bias=False) for _ in range(2)]
    inner = ms.grad(second, None, second.trainable_params())

    def loss(x):
        assert plain(in_a_thread(inner, f32([[3, 4]]))) == ([[3, 4]],)
        return first(x)

    assert plain(ms.grad(loss, None, first.trainable_params())(f32([[1, 2]]))) == ([[1, 2]],)


@pytest.mark.parametrize("method", ["set_data", "assign_value"])
def test_what_another_thread_loads_is_kept(method):
    weight = ms.Parameter(f32([1, 1]))

    def loss(x):
        before = weight * x
        in_a_thread(getattr(weight, method), f32([5, 5]))
        return before + weight * weight

    assert plain(ms.grad(loss, None, [weight])(f32([1, 2]))) == ([11, 12],)
    assert plain(weight) == [5, 5]
    assert not weight._t.requires_grad


def test_threads_that_wait_for_each_other_are_told():
    weights, both = [ms.Parameter(f32([1]), name) for name in "ab"], threading.Barrier(2)

    def gradient(own):
        def loss(x):
            both.wait(60)
            ms.ops.assign(weights[1 - own], x)
            return weights[own] * x

        return ms.grad(loss, None, [weights[own]])(f32([2]))

    with ThreadPoolExecutor(2) as pool:
        errors = [job.exception(60) for job in [pool.submit(gradient, own) for own in (0, 1)]]
    assert sorted("each needs a Parameter" in str(error) for error in errors) == [False, True]


def test_ctrl_c_at_any_call_leaves_a_network_that_trains():
    """Python looks for signals when a function starts, and when one written in C returns."""
    net, x, y = network(), rand(0, 8, 4), rand(1, 8, 2)
    step, left = training_step(net), 0

    def press(frame, event, _):
        nonlocal left
        left -= event in ("call", "c_return")
        if not left:
            raise KeyboardInterrupt

    first = float(step(x, y))
    for moment in range(1, 10**6, 3):
        left = moment
        try:
            sys.setprofile(press)
            step(x, y)
            sys.setprofile(None)
        except KeyboardInterrupt:
            before = plain(net[0].weight)
            step(x, y)
            assert plain(net[0].weight) != before
            assert_untaped(net)
        if left > 0:
            break
    assert moment > 500
    assert float(step(x, y)) < first
