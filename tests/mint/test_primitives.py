"""The primitives of `mindspore.ops.auto_generate`."""

import json

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.mint.primitives import generated, instances
from tests.recorded.pyboost import RECORDING, signature
from tests.support import Call, assert_close, assert_whole, f32

RECORDED = json.loads(RECORDING.read_text())["values"]
ARRAYS = {
    "x": np.float32([[3, -1, 2], [0, 5, -4]]),
    "v": np.float32([1, 2, 4]),
    "i": np.int64([2, 0, 2]),
    "at": np.int64([[1], [0]]),
}
#: A call, and the same in NumPy.
CALLS = """
StackExt(1)([v, -v]) | np.stack([v, -v], 1)
stack_ext([v, -v], dim=1) | np.stack([v, -v], 1)
stack_ext_impl([v, -v], 1) | np.stack([v, -v], 1)
concat_impl([x, x], 1) | np.hstack([x, x])
SequenceConcat(1)([x, x]) | np.hstack([x, x])
MeanExt()(x, 1, True) | x.mean(1, keepdims=True)
mean_ext_op(x, dim=(0,)) | x.mean(0)
OneHotExt(0)(i, -1, v[1], v[0]) | np.eye(3)[:, i] + 1
OneHotExt()(i, 4, v[1], v[0]) | np.eye(4)[i] + 1
Chunk()(x, 2, 1) | (x[:, :2], x[:, 2:])
Outer()(v, v) | np.outer(v, v)
outer_ext(v, v) | np.outer(v, v)
Muls()(x, 0.5) | x / 2
SplitWithSize()(x, [1, 2], 1) | (x[:, :1], x[:, 1:])
SplitTensor()(v, 2) | (v[:2], v[2:])
TopkExt()(x, 1, 0, False) | (x.min(0)[None], x.argmin(0)[None])
CumsumExt()(x, 1) | x.cumsum(1)
FmodScalar()(x, 3) | np.fmod(x, 3)
RemainderScalarTensor()(7, v) | 7 % v
SortExt()(x, 1, True) | (-np.sort(-x), np.argsort(-x))
IndexSelect()(x, 1, i) | x[:, i]
AddScalar()(x, 2, 3) | x + 6
DivMod()(x, v, "floor") | x // v
Divs()(x, 2) | x / 2
AddcmulExt()(x, v, v, 2) | x + 2 * v * v
Addmm()(x, x[:, :2], x, 2, 3) | 2 * x + 3 * x[:, :2] @ x
Max()(x) | x.max()
MinDim()(x, 1, True) | (x.min(1)[:, None], x.argmin(1)[:, None])
MedianDim()(x) | (np.median(x, 1), np.int64([2, 0]))
Var()(x, 1, 0, True) | x.var(1, keepdims=True)
Norm()(x, 1, 1) | abs(x).sum(1)
LpNormV2()(x * 0, 2, 1, False, 0.5) | np.full(2, 0.5)
Arange()(1, 7, 2) | np.arange(1, 7, 2)
FillScalar()((2,), 3.0) | np.full(2, 3)
AsStrided()(x, (2, 2), (1, 2), 1) | x.ravel()[[[1, 3], [2, 4]]]
SliceExt()(x, -1, 0, 3, 2) | x[:, ::2]
DiagonalView()(x, 1) | x.diagonal(1)
TransposeView()(x, (1, 0)) | x.T
Repeat()(v, (2, 1)) | np.tile(v, (2, 1))
RepeatInterleaveInt()(x, 2, 0) | x.repeat(2, 0)
ConstantPadND()(v, (1, -1), 7) | np.float32([7, 1, 2])
Index()(x, [at, i]) | x[at, i]
IndexFillScalar()(x, 1, i, 9) | np.where([1, 0, 1], 9, x)
EinsumExt()("ij,j", [x, v]) | x @ v
IRFFT()(RFFT()(x), 3) | x
ToOther()(x / 2, i) | np.trunc(x / 2)
InplaceAddExt()(x, v, 2) * x | (x + 2 * v) ** 2
InplaceDivMods()(x, 2, "trunc") + x | np.trunc(x / 2) * 2
InplaceScatterValueReduce()(x, 1, at, 3, "add") * 0 + x | x + 3 * np.eye(3)[[1, 0]]
Conv1DPadding()(x[None], x[None, :, :1], None, 1, "same") | 3 * x[None, :1]
AvgPool2D()(x[None], 2, 1) | x[None, :1, :2] * 0 + [x[:, :2].mean(), x[:, 1:].mean()]
LogSoftmaxExt()(v, 0) | v - np.log(np.exp(v).sum())
Threshold()(x, 1.0, 9.0) | np.where(x > 1, x, 9)
InplaceReLU()(x) + x | 2 * x.clip(0)
MSELossExt()(x, -x, "sum") | (4 * x * x).sum()
InplaceAddr()(x, v[:2], v, 0, 2) * 0 + x | 2 * np.outer(v[:2], v)
"""
#: These read their data.
DYNAMIC = """
Unique2()(i) | np.unique(i, False, True, True)
UniqueDim()(at[[0, 0, 1]], True, True, 0) | (at[::-1], np.int64([1, 1, 0]), np.int64([1, 2]))
InnerUnique()(i) | np.unique(i, False, True)
NonZeroExt()(x) | np.nonzero(x)
InnerNonZero()(x) | np.array(np.nonzero(x))
RepeatInterleaveGrad()(x, i[:2] // 2 + 1, 1) | np.add.reduceat(x, [0, 2], 1)
RepeatInterleaveGrad()(x, i[:1], 0) | x.sum(0, keepdims=True)
"""


def both_sides(row):
    ours, numpys = row.split(" | ")
    function = eval(f"lambda {', '.join(ARRAYS)}: {ours}", vars(generated) | vars(instances))
    return function, eval(numpys, {"np": np, **ARRAYS})


def tensors():
    return [ms.Tensor(array) for array in ARRAYS.values()]


@pytest.mark.parametrize("row", (CALLS + DYNAMIC.lstrip()).strip().splitlines())
def test_a_primitive_gives_what_numpy_does(row):
    function, want = both_sides(row)
    assert_close(function(*tensors()), want)


def test_the_classes_have_mindspores_signatures():
    known = [name for name in generated.__all__ if name in RECORDED]
    assert len(known) > 0.95 * len(generated.__all__)
    ours = {name: signature(getattr(generated, name)) for name in known}
    assert ours == {name: RECORDED[name][:2] for name in known}


def test_each_class_has_its_instance_under_mindspores_name():
    classes = {*vars(ms.ops), *generated.__all__} - {"Any"}
    wanted = {row[2] for name, row in RECORDED.items() if row[2] and name in classes}
    assert sorted(wanted - set(instances.__all__)) == []


def test_they_are_captured_with_their_gradients():
    ms.set_context(mode=ms.GRAPH_MODE)
    stack = generated.StackExt(1).shard(((1,), (1,)))

    def loss(v):
        top, _ = instances.topk_ext_op(stack([v, instances.muls(v, 3)]), 1)
        return generated.MeanExt()(instances.concat_impl([top, top], 0))

    cell = Call(ms.grad(loss))
    assert_close(cell(f32([1, -1])), [1.5, 0.5])
    assert_whole(cell)


@pytest.mark.parametrize(
    "draw",
    [
        "RandExt()((9,), *at)",
        "Randn()((9,), *at)",
        "RandInt()(0, 99, (9,), *at)",
        "RandLikeExt()(x, *at)",
        "RandnLike()(x, *at)",
        "RandIntLike()(x, 0, 99, *at)",
        "RandpermExt()(9, *at)",
        "BernoulliExt()(x, *at)",
        "MultinomialExt()(x, 9, True, *at)",
        "UniformExt()(x, 1, 2, *at)",
        "NormalTensorFloat()(x, 2.0, *at)",
        "NormalFloatFloat()(0.0, 2.0, (9,), *at)",
        "InplaceBernoulliScalar()(x, 0.5, *at)",
        "InplaceExponential()(x, 2.0, *at)",
        "InplaceNormal()(x, 0, 1, *at)",
        "InplaceRandom()(x, 0, 99, *at)",
        "InplaceUniform()(x, 0, 1, *at)",
    ],
)
def test_a_seed_and_an_offset_decide_the_draws(draw):
    def at(*pair):
        given = {"x": f32([0.5] * 40), "at": [ms.Tensor(number) for number in pair]}
        return eval(draw, vars(generated) | given).tolist()

    assert at(1, 0) == at(1, 0) != at(1, 4)
    assert at(1, 0) != at(2, 0)


def test_the_in_place_functions_change_their_input():
    x = f32([[0.0]])
    ms.ops.inplace_sigmoid(x)
    ms.mint.addr_(x, f32([2]), f32([3]), 4, 10)
    assert x.tolist() == [[62]]
    assert ms.mint.cdist_(x, x * 0).tolist() == [[62]]
