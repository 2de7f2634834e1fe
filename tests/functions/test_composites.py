"""Composite functions, and the primitives that have no arithmetic."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import ops
from ms2torch._checkparam import Rel, Validator
from ms2torch.common.api import _executor
from ms2torch.ops.operations.refused import REASONS
from ops_map import PRIMITIVES
from tests.support import Call, assert_close, assert_whole, f32, i32, plain, rand

scale = ops.MultitypeFuncGraph("scale")


@scale.register("Number", "Tensor")
def scale_by_number(factor, x):
    return x * factor


@scale.register("Bool", "Tensor")
def keep_or_negate(keep, x):
    return x if keep else -x


def test_clipping_to_a_tensor_captures_whole_and_takes_one_number(execution):
    ms.set_context(mode=ms.GRAPH_MODE)
    cell = Call(ops.clip_by_norm)
    assert cell(f32([3, 4]), f32(2.5)).tolist() == pytest.approx([1.5, 2])
    if execution == "captured":
        assert_whole(cell)
    with pytest.raises(ValueError, match="'max_norm' must be one number"):
        ops.clip_by_norm(f32([3, 4]), f32([1, 2]))


def test_maps_and_clipping_capture_whole(execution):
    def step(a, b):
        return (
            ops.HyperMap()(ops.partial(scale, 3), (a, [b, (a,)])),
            ops.Map(scale, reverse=True)((False, 2), (a, b)),
            ops.clip_by_global_norm((a, b), 2.5),
            ops.clip_by_value(a, ops.constexpr(lambda n: n / 2)(1), 2),
        )

    ms.set_context(mode=ms.GRAPH_MODE)
    cell = Call(step)
    assert plain(cell(f32([3, 0]), f32([4]))) == (
        ([9, 0], [[12], ([9, 0],)]),
        ([-3, 0], [8]),
        ([1.5, 0], [2]),
        [2, 0.5],
    )
    if execution == "captured":
        assert_whole(cell)
    with pytest.raises(ValueError, match=r"no body for the types \('str', 'Tensor'\)"):
        scale("a", f32(1))


def test_products_and_repeats_follow_numpy():
    x, y = rand(0, 2, 3, 4), rand(1, 2, 4, 3)
    a, b = x.asnumpy(), y.asnumpy()
    assert_close(ops.dot(x, y), a.dot(b))
    assert_close(ops.tensor_dot(x, y, ((1, 2), (2, 1))), np.tensordot(a, b, ((1, 2), (2, 1))))
    assert_close(ops.tensor_dot(x, y, ((1, 2), (1, 2))), a.reshape(2, 12) @ b.reshape(2, 12).T)
    assert_close(ops.batch_dot(x, y), a @ b)
    assert_close(ms.nn.MatMul(True, True)(x, y[0, 0]), b[0, 0] @ a)
    assert_close(ops.batch_dot(x, y, (1, 2)), np.einsum("bij,bki->bjk", a, b))
    assert_close(ops.repeat_elements(x, 2, 1), a.repeat(2, 1))
    assert ops.count_nonzero(i32([[0, 3], [2, 2]]), 1).tolist() == [1, 2]
    with pytest.raises(ValueError, match="do not match"):
        ops.dot(x, x)


def test_gradient_hooks(execution):
    seen = []
    halve, watch = ops.InsertGradientOf(lambda g: g / 2), ops.HookBackward(seen.append)
    assert ms.grad(lambda x: watch(halve(x)) * 6)(f32([1])).tolist() == [3]
    assert plain(seen) == [([6],)]


def test_primitives_on_python_values(capsys):
    assert ops.IsSubClass()(ms.int32, ms.dtype.int_)
    assert not ops.IsSubClass()(ms.uint8, ms.dtype.int_)
    assert ops.IsInstance()(1, ms.int64)
    assert ops.ScalarCast()(2.7, ms.int32) == 2
    ops.Print()("a", i32([1]))
    assert capsys.readouterr().out == "a\nTensor(shape=[1], dtype=Int32, value= [1])\n"
    with pytest.raises(RuntimeError, match=r"\[\[1, 2\]\]"):
        ops.Assert(2)(ms.Tensor(False), [i32([1, 2, 3])])
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        ops.ScalarSummary()("loss", f32([1, 2]))
    with pytest.raises(TypeError, match="gradient 0 is Int32"):
        ops.CheckBprop()((i32(1),), (f32(1),))


def test_a_refused_primitive_gives_the_reason():
    assert not REASONS.keys() & PRIMITIVES.keys()
    with pytest.raises(NotImplementedError, match=r"(?s)ops.Push .*test_composites.*server"):
        ops.Push()()


def test_compiling_changes_no_parameter():
    count = ms.Parameter(f32([0]))
    _executor.compile(Call(lambda x: ops.assign_add(count, x)), f32([1]))
    assert count.tolist() == [0]
    with pytest.raises(ValueError, match="do not broadcast"):
        _executor.compile(Call(ops.add), f32([1, 2]), f32([1, 2, 3]))


def test_validator():
    assert Validator.check_float_range(0.5, 0, 1, Rel.INC_NEITHER, "rate") == 0.5
    with pytest.raises(ValueError, match="Net: 'size' must be > 0"):
        Validator.check_positive_int(0, "size", "Net")
    with pytest.raises(TypeError, match="must be int"):
        Validator.check_positive_int(True)


def test_random_composites():
    ms.set_seed(0)
    normal = ops.normal((9999,), f32(3), f32(2)).asnumpy()
    assert_close([normal.mean(), normal.std()], [3, 2], 0.03)
    assert set(ops.uniform((99,), i32(1), i32(4), dtype=ms.int32).tolist()) == {1, 2, 3}
    assert sorted(ops.multinomial(f32([1, 0, 5, 2]), 3, replacement=False).tolist()) == [0, 2, 3]
    assert ops.sequence_mask(i32([1, 2])).tolist() == [[True, False], [True, True]]

    def two_draws():
        ms.set_seed(0)
        return [ops.uniform((4,), f32(0), f32(1), seed=0).tolist() for _ in range(2)]

    first, second = two_draws()
    assert first != second
    assert two_draws() == [first, second]


@pytest.mark.parametrize("mode, mask", [(0, np.triu(np.ones((3, 3), "u1"), 1)), (2, None)])
def test_flash_attention_with_grouped_heads(mode, mask):
    q, k, v = rand(0, 1, 3, 4), rand(1, 1, 3, 2), rand(2, 1, 3, 2)
    mask = None if mask is None else ms.Tensor(mask)
    got = ops.flash_attention_score(q, k, v, 2, attn_mask=mask, scalar_value=0.5, sparse_mode=mode)
    heads = q.asnumpy()[0].reshape(3, 2, 2).swapaxes(0, 1)
    shares = np.tril(np.exp(heads @ k.asnumpy()[0].T * 0.5))
    wanted = shares / shares.sum(-1, keepdims=True) @ v.asnumpy()[0]
    assert_close(got[0], wanted.swapaxes(0, 1).reshape(3, 4))
