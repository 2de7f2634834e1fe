"""Tensor methods and `ops` functions, against results recorded from MindSpore 2.10."""

import inspect
import json

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import Tensor, ops
from ms2torch.options import options
from tests.recorded import functions as recorded
from tests.support import Call, assert_close, assert_whole, f32, i32, plain, rand

RESULTS = json.loads(recorded.RECORDING.read_text())["values"]


def assert_same(got, want, call):
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_same(*pair, call)
    elif isinstance(want, dict):
        assert (got["dtype"], got["shape"]) == (want["dtype"], want["shape"]), call
        np.testing.assert_allclose(got["values"], want["values"], 1e-4, 1e-4, err_msg=call)
    else:
        assert got == want, call


def check(calls):
    cell = Call(recorded.function_of(ms, calls))
    for call, result in zip(calls, cell(*recorded.inputs(ms).values()), strict=True):
        assert_same(recorded.described(result), RESULTS[call], call)
    return cell


@pytest.mark.parametrize("group", recorded.STATIC)
def test_results_are_mindspores_and_capture_whole(execution, group):
    # With PyNative meaning a 0-d index is read back, so that it gives a view.
    calls = [call for call in recorded.calls(recorded.STATIC[group]) if "[i[0]," not in call]
    cell = check(calls)
    if execution == "captured":
        assert_whole(cell)


def test_results_whose_shape_depends_on_the_data():
    check([*recorded.calls(recorded.DYNAMIC), "x[[i[0], 1]]"])


def test_functions_that_mindspore_has_no_cpu_kernel_for():
    x = rand(0, 2, 3)
    a = x.asnumpy()
    assert_close(x.roll(1, 1), np.roll(a, 1, 1))
    assert_close(ops.roll(x, 2), np.roll(a, 2))
    assert_close(x.repeat(2, 1), np.tile(a, (2, 1)))
    assert_close(ops.einsum("ij,kj->ik", x, x), a @ a.T)
    assert_close(x.var(dim=1), a.var(1, ddof=1))
    assert_close(round(x, 1), a.round(1))
    assert_close(ops.layer_norm(x, (3,), eps=0), (a - a.mean(1)[:, None]) / a.std(1)[:, None])
    values, u, v = ops.svd(x)
    assert_close((u * values) @ v.T, a)


def test_forms_from_before_2_0():
    options.update(api="1.10")
    x = f32([[1, 2, 3], [6, 5, 4]])
    assert plain(ops.max(x)) == ([1, 1, 1], [6, 5, 4])
    assert plain(ops.std(x, 1)) == ([1, 1], [2, 5])
    assert ops.norm(x, 0, p=1).tolist() == [7, 7, 7]
    assert [part.shape for part in ops.split(x, 1, 3)] == [(2, 1)] * 3
    assert x.repeat([2, 0], 0).tolist() == [[1, 2, 3]] * 2
    assert ops.pad(x, ((0, 0), (1, 0)))[0].tolist() == [0, 1, 2, 3]
    assert ops.interpolate(x[None], sizes=(5,))[0, 0].tolist() == [1, 1.5, 2, 2.5, 3]
    assert x.clip(xmin=2, xmax=5, dtype=ms.int32).tolist() == [[2, 2, 3], [5, 5, 4]]
    assert (x / 4).sum(dtype=ms.int32).tolist() == 5
    assert plain([x.item(4), x.item((1, 0))]) == [5, 6]
    assert x[0].searchsorted([2, 9], "right").tolist() == [2, 3]
    assert i32([1, 0]).choose([[0.5, 1.5], 7]).tolist() == [7, 1.5]


@pytest.mark.parametrize(
    "call, error, cause",
    [
        (lambda x: x.take(i32([9]), mode="raise"), RuntimeError, "out of range"),
        (lambda x: x.take(i32([0]), mode="skip"), ValueError, "'mode' must be one of"),
        (lambda x: x.max(where=x > 0), ValueError, "needs an 'initial'"),
        (lambda x: x.split([1, 1], 1), ValueError, "do not add up"),
        (lambda x: x.repeat(2), ValueError, "--api"),
        (lambda x: x.item(1.0), TypeError, "must hold ints"),
        (lambda x: x.itemset((0, 0, 0), 1), ValueError, "no index of an element"),
        (lambda x: x.view((2,), (3,)), ValueError, "one tuple"),
        (lambda x: x.uniform_(generator=torch.Generator()), TypeError, "generator"),
        (lambda x: ops.clamp([1], 0), TypeError, "must be a Tensor, not list"),
        (lambda x: ops.arange(0, 3, -1), ValueError, "do not lead"),
        (lambda x: ops.cross_entropy(x, i32([0, 3])), RuntimeError, "out of range"),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=f"(?s){cause}"):
        call(rand(0, 2, 3))


def test_methods_in_place_pass_gradients(execution):
    def scaled(x):
        y = x * 1
        y.mul_(x).add_(1)[0].zero_()
        return y

    assert plain(ms.value_and_grad(scaled)(f32([2, 3]))) == ([0, 10], [0, 6])


def test_random_functions():
    ms.set_seed(0)
    normal, uniform = ops.randn(9999).asnumpy(), ops.rand((9999,), dtype=ms.float16).asnumpy()
    assert_close([normal.std(), uniform.mean(dtype=float)], [1, 0.5], 0.03)
    assert uniform.max() < 1
    assert set(ops.randint(2, 5, (99,)).tolist()) == {2, 3, 4}
    assert sorted(ops.shuffle(Tensor([0, 1, 2, 3])).tolist()) == [0, 1, 2, 3]
    assert set(ops.dropout(ops.ones(99), 0.75, seed=1).tolist()) == {0, 4}


def test_signatures_tell_programs_that_this_is_2x():
    assert "size" in inspect.signature(ms.ops.interpolate).parameters
    assert "split_size_or_sections" in inspect.signature(ms.ops.split).parameters


def test_upsample_repeats_the_nearest_cell():
    assert ms.ops.upsample(f32([[[1, 2]]]), size=4).tolist() == [[[1, 1, 2, 2]]]
