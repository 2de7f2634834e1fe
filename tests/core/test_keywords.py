"""A keyword is honoured, harmless, or refused by name."""

import pytest

import ms2torch as ms
from ms2torch import nn, ops
from tests.support import Call, f32, plain


@pytest.mark.parametrize(
    "call, harmless",
    [
        (ms.CheckpointConfig, {"incremental": False}),
        (ms.JitConfig, {"task_sink": True, "jit_syntax_level": "LAX"}),
        (lambda **k: ms.Parameter(f32([1]), **k), {"device": "CPU"}),
        (lambda **k: ms.save_checkpoint(nn.Dense(1, 1), "a.ckpt", **k), {"global_step_num": 1}),
        (lambda **k: ms.Profiler(start_profile=False, **k), {"l2_cache": True}),
        (lambda **k: ms.SummaryCollector("logs", **k), {"max_file_size": 9}),
        (lambda **k: ms.Model(nn.ReLU()).build(**k), {"sink_size": 2}),
        (lambda **k: ms.runtime.set_memory(**k), {"max_size": "1GB"}),
        (lambda **k: f32([1]).init_data(**k), {"shape": [1]}),
    ],
)
def test_an_unknown_one_is_named(call, harmless, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call(**harmless)
    with pytest.raises(TypeError, match="colour"):
        call(colour=1)


def test_values_that_mean_nothing_are_refused():
    with pytest.raises(ValueError, match="device"):
        ms.Parameter(f32([1]), device="Mars")
    with pytest.raises(ValueError, match="infer_boost"):
        ms.JitConfig(infer_boost="yes")
    with pytest.raises(NotImplementedError, match="less_bn"):
        nn.ReLU().set_boost("less_bn")


@pytest.mark.parametrize("mode, numbers", [(ms.GRAPH_MODE, (8.0, 6)), (ms.PYNATIVE_MODE, ())])
def test_grad_for_scalar(mode, numbers):
    """As MindSpore 2.0 gives it."""
    ms.set_context(mode=mode, grad_for_scalar=True)
    gradient = ops.GradOperation(get_all=True)(Call(lambda x, a, b: x * a * b))
    assert plain(gradient(f32([2]), 3.0, 4)) == ([12], *numbers)


@pytest.mark.parametrize(
    ("named", "placed"),
    [
        ("x.transpose(dim0=0, dim1=1)", "x.T"),
        ("x.transpose(0, dim1=1)", "x.T"),
        ("x.tile(dims=(2, 1))", "x.tile(2, 1)"),
        ("x.tile(reps=(2, 1))", "x.tile((2, 1))"),
        ("x.view(dtype=ms.int32)", "x.view(ms.int32)"),
        ("x.take(index=at)", "x.ravel()[at]"),
        ("x.select(dim=1, index=0)", "x[:, 0]"),
        ("x.gather(dim=0, index=at[None])", "x.gather_elements(0, at[None])"),
        ("x.gather(input_indices=at, axis=1)", "x[:, at]"),
        ("x.scatter_add(dim=0, index=at[None], src=x)", "x.scatter_add(0, at[None], x)"),
        ("x.split(split_size=1, dim=1)", "x.chunk(2, 1)"),
        ("x.repeat(repeats=(2, 1))", "x.tile(2, 1)"),
        ("x.prod(dim=1, keepdim=True)", "x.prod(1, True)"),
        ("x.count_nonzero(dim=1)", "x.count_nonzero(1)"),
        ("x.argsort(dim=0, descending=True, stable=True)", "x.argsort(0, True)"),
        ("x.sum(dim=1, keepdim=True, dtype=ms.int32)", "x.sum(1, True).int()"),
        ("x.nansum(dim=1, keepdim=True)", "x.nansum(axis=1, keepdims=True)"),
        ("(x * 0).bernoulli(generator=ms.Generator())", "x * 0"),
        ("x.add([1, 2], alpha=2)", "x + f32([2, 4])"),
        ("ms.ops.mean(x=x, axis=1, keep_dims=True)", "x.mean(1, True)"),
        ("ms.ops.logsumexp(x, dim=1, keepdim=True)", "ms.ops.logsumexp(x, 1, True)"),
        ("ms.ops.std(x, axis=1, ddof=1, keepdims=True)", "x.std(1, 1, True)"),
        ("ms.ops.norm(A=x, ord=1, dim=1, keepdim=True, dtype=ms.float64)", "x.sum(1, True)"),
        ("ms.ops.max(x, 1, initial=9, where=x > 0)[0]", "x[0] * 0 + 9"),
        ("ms.ops.Roll(shifts=1, dims=1)(x)", "ms.ops.Roll(shift=1, axis=1)(x)"),
        ("ms.ops.Round()(x / 8, 1)", "(x / 8).round(1)"),
        ("ms.ops.SearchSorted()(-x[0], -x[0], at)", "at"),
        ("ms.mint.cdist(x, x, compute_mode='donot_use_mm_for_euclid_dist')", "ms.ops.cdist(x, x)"),
    ],
)
def test_a_documented_keyword_means_what_its_place_does(named, placed):
    scope = {"ms": ms, "f32": f32, "x": f32([[1, 2], [3, 5]]), "at": ms.Tensor([1, 0])}
    assert plain(eval(named, scope)) == plain(eval(placed, scope))
