"""Primitives that keep something between calls, and those that take arguments in two orders."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import ops
from ops_map.environment import environment
from tests.support import Call, assert_close, f32, i32, plain

GRID = f32([0]), f32([15])


def test_quant_delay_passes_values_and_gradients_through_at_first(execution):
    quantize = ops.FakeQuantPerLayer(num_bits=4, quant_delay=2)
    step = Call(ops.value_and_grad(lambda x: quantize(x, *GRID)))
    x = f32([1.25, 20])
    early, late = ([1.25, 20], [1, 1]), ([1, 15], [1, 0])
    assert [plain(step(x)) for _ in range(4)] == [early, early, late, late]


def test_quant_delay_holds_only_in_training_and_for_gradient_primitives():
    x = f32([1.25, 20])
    assert plain(ops.FakeQuantPerLayer(4, quant_delay=2, training=False)(x, *GRID)) == [1, 15]
    backward = ops.FakeLearnedScaleQuantPerLayerGrad(quant_delay=1)
    inputs = f32([2, 3]), x, f32([10]), f32([7])
    assert plain(backward(*inputs)) == ([2, 3], [0])
    assert plain(backward(*inputs)) == plain(ops.FakeLearnedScaleQuantPerLayerGrad()(*inputs))


def test_stacks_are_last_in_first_out(execution):
    make, push, destroy = ops.StackInit(3), ops.StackPush(3), ops.StackDestroy(3)
    pop_pair, pop_int = ops.StackPop(3, (2,)), ops.StackPop(3, (1,), ms.int32)

    def swap(x, y):
        make()
        push(x)
        push(y)
        popped = pop_int(), pop_pair()
        destroy()
        return popped

    assert plain(Call(swap)(f32([1, 2]), i32([3]))) == ([3], [1, 2])


def test_a_stack_refuses_what_it_does_not_hold():
    with pytest.raises(RuntimeError, match="no stack 4"):
        ops.StackPop(4)()
    ops.StackInit(4)()
    with pytest.raises(RuntimeError, match="empty"):
        ops.StackPop(4)()
    ops.StackPush(4)(f32([1, 2]))
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        ops.StackPop(4)()
    ops.StackDestroy(4)()


def test_inplace_assign_gives_its_third_input():
    variable = ms.Parameter(f32([1]))
    assert plain((ops.InplaceAssign()(variable, f32([2]), f32([3])), variable)) == ([3], [2])


def langevin_noise(seed, steps):
    count = 500
    state = ms.Parameter(ops.MDIterationSetupRandState(count, seed)())
    step = ops.MDIterationLeapFrogLiujian(count, 0.5, 1.0, 0.0)
    vel, acc, noise, crd = (ms.Parameter(f32(np.zeros((count, 3)))) for _ in range(4))
    twos, drawn = f32(np.full(count, 2)), []
    for _ in range(steps):
        moved = step(twos, twos, vel, crd, f32(np.ones((count, 3))), acc, state, noise)
        assert (acc.asnumpy() == 2).all()
        assert_close(vel, 2 * noise)
        assert_close(moved, 1 + noise + (drawn[-1] if drawn else 0))
        drawn.append(noise.asnumpy().copy())
    return np.array(drawn)


def test_langevin_noise_is_normal_fresh_and_seeded():
    drawn = langevin_noise(seed=7, steps=2)
    assert abs(drawn.mean()) < 0.1 and abs(drawn.std() - 1) < 0.1
    assert abs((drawn[0] * drawn[1]).mean()) < 0.1
    assert (langevin_noise(seed=7, steps=1)[0] == drawn[0]).all()
    assert (langevin_noise(seed=8, steps=1)[0] != drawn[0]).any()


def test_positional_arguments_in_either_order():
    for op in (
        ops.TruncatedNormal(5, ms.float16),
        ops.TruncatedNormal(5, dtype=ms.float16),
        ops.TruncatedNormal(ms.float16, 5),
    ):
        assert (op.seed, op.dtype) == (5, ms.float16)
    assert ops.MaxPool3D(2, 1, "valid", "NCDHW").attrs == ops.MaxPool3D(2, 1, "valid", 0).attrs


def test_negative_seeds_are_refused_where_mindspore_refuses_them():
    with pytest.raises(ValueError, match=r"StandardNormal: 'seed2'.*-1"):
        ops.StandardNormal(1, -1)
    assert ops.TruncatedNormal(seed=-1)((2,)).shape == (2,)


def test_short_float16_scans_round_after_each_term(monkeypatch):
    """The first two results were recorded from MindSpore 2.10 on CPU."""
    terms = ms.Tensor([2048, 1, 1], ms.float16)
    monkeypatch.setattr(environment, "target", "CPU")
    assert plain(ops.CumSum()(terms, 0)) == [2048] * 3
    assert plain(ops.CumProd()(ms.Tensor([300, 300, 0.001], ms.float16), 0))[2] == np.inf
    assert plain(ops.CumSum()(ms.Tensor([2048] + [1] * 40, ms.float16), 0))[-1] == 2088
