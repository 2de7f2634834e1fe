"""Elementwise and random primitives whose answer depends on the release, target or seed."""

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import ops
from ms2torch.options import options
from ops_map.environment import environment
from ops_map.registry import PRIMITIVES
from tests.support import f32, i32, plain


def gradients(op, *inputs):
    return plain(ops.GradOperation(get_all=True)(lambda *args: op(*args))(*inputs))


@pytest.mark.parametrize(
    "target, of_maximum, of_minimum", [("CPU", 0, 1), ("GPU", 0, 0), ("Ascend", 1, 1)]
)
def test_one_input_takes_the_gradient_of_a_tie_in_1x(monkeypatch, target, of_maximum, of_minimum):
    options.update(api="1.3")
    monkeypatch.setattr(environment, "target", target)
    assert gradients(ops.Maximum(), f32(1), f32(1)) == (of_maximum, 1 - of_maximum)
    assert gradients(ops.Minimum(), f32(1), f32(1)) == (of_minimum, 1 - of_minimum)
    assert np.isnan(ops.Maximum()(f32([np.nan, 1]), f32([1, np.nan])).asnumpy()).all()


def test_integers_keep_their_dtype_in_1x():
    options.update(api="1.3")
    for op, want in [(ops.Exp(), [2, 54]), (ops.Sqrt(), [1, 2]), (ops.Reciprocal(), [1, 0])]:
        result = op(i32([1, 4]))
        assert (result.tolist(), result.dtype) == (want, ms.int32)


def test_unsorted_top_k_keeps_the_order_on_cpu_in_1x(monkeypatch):
    options.update(api="1.3")
    monkeypatch.setattr(environment, "target", "CPU")
    assert plain(ops.TopK(False)(f32([5, 1, 9, 7]), 3)) == ([5, 9, 7], [0, 2, 3])


def test_unsorted_topk_of_everything_keeps_the_order_on_cpu(monkeypatch):
    monkeypatch.setattr(environment, "target", "CPU")
    x = f32([[5], [1], [9]])
    assert plain(ops.topk(x, 3, 0, sorted=False)) == ([[5], [1], [9]], [[0], [1], [2]])
    assert plain(ops.topk(x, 3, 0)) == ([[9], [5], [1]], [[2], [0], [1]])


def test_filling_gives_the_value_a_gradient_except_in_the_primitive():
    x = f32(np.ones((2, 3)))
    ways = (
        lambda value: ops.full((2, 3), value, dtype=ms.float32),
        lambda value: ops.full_like(x, value),
        lambda value: ops.fill(ms.float32, (2, 3), value),
        x.fill,
        lambda value: ops.Fill()(ms.float32, (2, 3), value),
    )
    assert [float(ms.grad(way)(f32(0.5))) for way in ways] == [6, 6, 6, 6, 0]


def test_add_n_takes_numbers():
    assert ops.AddN()((1.0, 2.0)).tolist() == 3


def test_eps_is_fixed_in_1x():
    options.update(api="1.3")
    assert ops.Eps()(f32([3])).tolist() == [2**-16]


def test_relu6_has_no_slope_at_6_on_gpu(monkeypatch):
    monkeypatch.setattr(environment, "target", "GPU")
    assert gradients(ops.ReLU6(), f32([5, 6])) == ([1, 0],)


def test_gradients_stay_finite_where_the_result_is_forced_to_zero():
    assert gradients(ops.DivNoNan(), f32(2), f32(0)) == (0, 0)
    assert gradients(ops.MulNoNan(), f32(2), f32(0)) == (0, 2)
    assert gradients(ops.Xdivy(), f32(0), f32(0)) == (0, 0)
    assert gradients(ops.Xlogy(), f32(0), f32(0)) == (0, 0)


def test_a_seed_gives_one_stream():
    first, second = ops.Gamma(seed=3), ops.Gamma(seed=3)
    draws = [op((4,), f32(2), f32(1)).tolist() for op in (first, second, first)]
    assert draws[0] == draws[1] != draws[2]


def test_seeded_categorical_draws_follow_the_standard_engine(monkeypatch):
    options.update(api="1.3")
    monkeypatch.setattr(environment, "target", "GPU")
    modulus = 2**31 - 1
    # Every second state supplies the leading digits of one draw.
    want = [11 * pow(16807, 2 * i, modulus) % modulus * 100 // modulus for i in range(1, 8)]
    assert ops.RandomCategorical()(f32(np.zeros((2, 100))), 7, 11).tolist() == [want, want]


def test_unique_candidates_take_as_many_tries_as_drawing_one_at_a_time():
    sampler = ops.UniformCandidateSampler(1, 30, True, 40, seed=1)
    counts = np.array([sampler(i32([[0]]))[1].asnumpy() for _ in range(200)])
    tries = np.log1p(-counts) / np.log1p(-1 / 40)
    assert tries.mean() == pytest.approx(sum(40 / (40 - i) for i in range(30)), abs=2.5)


@pytest.mark.parametrize(
    ("name", "recorded"),
    [
        ("AcoshGrad", 0.1925 + 1.4925j),
        ("AsinhGrad", -0.1388 + 1.7882j),
        ("ReciprocalGrad", 10 + 5j),
        ("InvGrad", 2 - 11j),
        ("RsqrtGrad", 10 - 7.5j),
        ("SqrtGrad", 0.4 + 0.3j),
        ("SigmoidGrad", 10),
        ("TanhGrad", 4 - 12j),
    ],
)
def test_gradient_kernels_conjugate_where_mindspore_does(name, recorded):
    y, dy = torch.tensor([1 + 2j]), torch.tensor([2 - 1j])
    assert PRIMITIVES[name].function(y, dy).item() == pytest.approx(recorded, abs=1e-4)


def test_on_ascend_an_int_among_arrays_is_taken_first(monkeypatch):
    monkeypatch.setattr(environment, "target", "Ascend")
    grid = np.arange(16, dtype="f").reshape(2, 2, 2, 2)
    mask = np.array([[True, False], [True, True]])
    assert plain(f32(grid)[1, ..., None, [1, 0]]) == grid[1][..., None, [1, 0]].tolist()
    assert plain(f32(grid)[ms.Tensor(mask), :, i32(1)]) == grid[..., 1][mask].tolist()

    def written(x, value):
        x[0, :, 1, [1, 0]] = value
        return x * f32(grid)

    value = f32([[1, 2], [3, 4]])
    assert plain(written(f32(grid * 0), value)[0, :, 1]) == [[4, 3], [24, 21]]
    assert plain(ms.grad(written, 1)(f32(grid), value)) == [[3, 2], [7, 6]]


def test_only_the_gpu_target_reduces_along_an_axis_named_twice(monkeypatch):
    with pytest.raises(ValueError, match="twice"):
        ops.ReduceSum()(f32([[1, 2]]), (1, 1))
    monkeypatch.setattr(environment, "target", "GPU")
    assert ops.ReduceSum()(f32([[1, 2]]), (1, 1)).tolist() == [3]
