"""The source that Inductor writes for CUDA. It is not run, so the simulated GPU can show it."""

import re
import runpy

import pytest
import torch
from torch._inductor import compile_fx, exc
from torch._inductor.graph import GraphLowering
from torch.utils import _triton

import ms2torch as ms
from ms2torch.capture.roots import missing
from ms2torch.core import notices
from ms2torch.options import options
from tests import steps
from tests.capture.generated_programs import program
from tests.support import Call, assert_whole, f32, rand


@pytest.fixture(autouse=True)
def no_cache():
    with torch.compiler.config.patch(force_disable_caches=True):
        yield


@pytest.fixture
def source_of(monkeypatch):
    """Runs a function, whose fused graph stops short of being built, and gives its code."""
    lowered = []

    def keep(graph):
        lowered.append((graph.codegen()[0].value, torch._inductor.config.triton.cudagraphs, graph))
        raise RuntimeError("the source is enough")

    monkeypatch.setattr(GraphLowering, "compile_to_module", keep)
    monkeypatch.setattr(_triton, "triton_backend", lambda: None)
    monkeypatch.setattr(_triton, "triton_hash_with_backend", lambda: "none")
    options.update(mode="graph", fuse="always")

    def source(run):
        run()
        assert len(lowered) == 1, notices.take_summary()
        text, source.is_replayed, source.graph = lowered.pop()
        return text

    return source


@pytest.mark.parametrize("name", steps.NETWORKS)
def test_a_training_step_is_triton_alone_with_no_read_by_the_host(source_of, name):
    step, cell = steps.training_step(*steps.NETWORKS[name], scaled=True)
    source = source_of(step)
    assert_whole(cell)
    assert "@triton.jit" in source
    assert not re.search(r"cpp_fused|cpp_pybinding|\.item\(\)|empty_strided_cpu\(|'cpu'", source)


@pytest.mark.parametrize("name", ["Momentum", "SGD", "Adam", "Lamb", "experimental AdamW"])
def test_launches_do_not_grow_with_the_weights(source_of, name):
    def launches(layers):
        weights = steps.dense(layers).trainable_params()
        optimizer, gradients = steps.OPTIMIZERS[name](weights), tuple(w * 1 for w in weights)
        body = source_of(lambda: optimizer(gradients)).partition("def call(")[2]
        return len(re.findall(r"\.run\(|torch\.ops\.|\.copy_\(", body))

    assert 0 < launches(10) <= launches(5) + 1


@pytest.mark.parametrize(
    "divide",
    [
        lambda x: x / 41,
        lambda x: x / ms.Tensor(41.0),
        lambda x: x / ms.ops.full((1,), 41, dtype=ms.int32),
        lambda x: ms.ops.div(x, 41, rounding_mode="trunc"),
        lambda x: x // 41,
    ],
)
def test_division_by_a_number_is_a_division(source_of, divide):
    source = source_of(lambda: Call(divide)(f32([41, 82])))
    assert "div_rn" in source
    assert "0.0243" not in source


def test_only_a_small_step_is_replayed_and_only_when_asked(source_of, monkeypatch):
    given, plain = {}, compile_fx.fx_codegen_and_compile
    monkeypatch.setattr(
        compile_fx, "fx_codegen_and_compile", lambda *a, **k: given.update(k) or plain(*a, **k)
    )
    source_of(steps.optimizer_step("Adam")[0])
    assert not source_of.is_replayed
    options.update(cuda_graphs=True)
    source_of(steps.optimizer_step("Adam")[0])
    assert source_of.is_replayed
    # Inductor declines a graph that writes to an input which it does not know to stay in place.
    written = set(source_of.graph.mutated_input_idxs)
    assert written and written <= set(given["static_input_idxs"])
    source_of(lambda: Call(lambda x: x * 2 + 1)(ms.ops.ones((2048, 1024))))
    assert not source_of.is_replayed


def test_without_triton_a_graph_runs_whole_and_unfused(monkeypatch):
    def lacking(*_):
        raise exc.TritonMissing(None)

    monkeypatch.setattr(GraphLowering, "compile_to_module", lacking)
    monkeypatch.setattr(_triton, "triton_hash_with_backend", lambda: "none")
    monkeypatch.setattr(missing, "compilers", {})
    options.update(mode="graph", fuse="always", api="2.10")
    for _ in range(2):
        cell = Call(lambda x: x * 2 + 1)
        assert cell(f32([1])).tolist() == [3]
        assert_whole(cell)
    assert ["needs Triton" in line for line in notices.take_summary()] == [False, True, False]


@pytest.mark.parametrize(
    "function, kernel",
    [
        (lambda x: ms.ops.searchsorted(x[1:], x), "searchsorted"),
        (lambda x: (x[:, None].long() - ms.ops.arange(4)) % 6, "remainder"),
    ],
)
def test_what_triton_gets_wrong_runs_as_torchs_own_kernel(source_of, function, kernel):
    source = source_of(lambda: Call(function)(f32([0, 1, 2, 5])))
    assert f"torch.ops.aten.{kernel}" in source.partition("def call(")[2]


def test_no_part_of_a_foreach_kernel_reads_what_another_writes(source_of, tmp_path):
    (tmp_path / "program.py").write_text(program(197))
    step = runpy.run_path(str(tmp_path / "program.py"), {"rand": rand})["step"]
    source = source_of(lambda: step(rand(0, 2, 3), rand(2, 2, 3)))
    [(name, names, body)] = re.findall(r"(?s)def (triton_for_\w+)\((.*?)\):(.*?)'''", source)
    [given] = re.findall(rf"{name}\.run\((.*?), stream", source)
    buffers = dict(zip(names.split(", "), given.split(", "), strict=True))
    parts = [re.findall(r"tl\.(load|store)\((\w+)", part) for part in body.split("pid < ")]
    for part in parts:
        written = {buffers[own] for kind, own in part if kind == "store"}
        assert not written & {buffers[own] for x in parts if x is not part for _, own in x}
