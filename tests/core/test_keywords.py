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
