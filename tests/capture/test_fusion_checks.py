"""A fused graph is checked against the unfused one, and Inductor's known faults are avoided."""

import re

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.capture import dynamo_private, programs, repairs
from ms2torch.capture.roots import missing
from ms2torch.core import notices
from ms2torch.options import options
from tests.long import fused_sweep, reported_faults
from tests.support import Call, assert_close, cli, counting, f32, i32, plain, python, rand, write


@pytest.fixture(autouse=True)
def fusing_at_once():
    options.update(mode="graph", fuse="always")
    ms.set_context(mode=ms.GRAPH_MODE)


@pytest.fixture
def plant(monkeypatch):
    """Puts a compiler in Inductor's place, whose code is `fault(graph, call, inputs)`."""
    calls = []

    def with_fault(fault):
        def build(graph, _):
            def run(*inputs):
                calls.append(1)
                return fault(graph.forward, len(calls), inputs)

            return run

        monkeypatch.setattr(programs, "fused", build)
        return calls

    return with_fault


def scaled_from(first):
    return lambda graph, call, inputs: [y * (1.02 if call >= first else 1) for y in graph(*inputs)]


def test_a_wrong_graph_is_not_used_again_and_side_effects_happen_once(plant, capsys):
    calls = plant(scaled_from(1))
    cell = Call(lambda x: print("hello") or x * 2)
    assert [plain(cell(f32([1.5]))) for _ in range(3)] == [[3]] * 3
    output = capsys.readouterr()
    assert (len(calls), output.out) == (1, "hello\n" * 3)
    (line,) = output.err.splitlines()
    assert "graph of Call was wrong at call 1" in line and re.search("ms2torch.compare", line)


@pytest.mark.parametrize(
    "mode, wrong, words",
    [
        ("sampled", [5, 6, 7], "at call 8 .*Calls 3 to 7 used it unchecked"),
        ("always", [], "at call 5 .*No earlier call"),
        ("never", [5, 6, 7, 8, 9], "^$"),
    ],
)
def test_which_calls_are_checked(plant, capsys, mode, wrong, words):
    options.update(verify_fusion=mode)
    plant(scaled_from(5))
    cell = Call(lambda x: x * 2)
    assert [call for call in range(1, 10) if plain(cell(f32([1.5]))) != [3]] == wrong
    assert re.search(words, capsys.readouterr().err)


def test_under_strict_it_is_an_error(plant):
    options.update(strict=True)
    plant(scaled_from(1))
    with pytest.raises(notices.SubstitutionError, match="(?s)wrong at call 1.*compare"):
        Call(lambda x: x * 2)(f32([1.5]))


def training_step():
    ms.set_seed(0)
    net = nn.SequentialCell(nn.Dense(4, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.3), nn.Dense(8, 2))
    optimizer = nn.Adam(net.trainable_params())
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()


def trained():
    step = training_step()
    losses = tuple(step(rand(i, 8, 4), rand(i, 8, 2)) for i in range(3))
    return losses, tuple(weight.copy() for weight in step.get_parameters())


def corrupting(graph, _, inputs):
    results = graph(*inputs)
    next(x for x in inputs if x.shape == (2, 8)).mul_(0.99)
    return results


def raising(*_):
    raise RuntimeError("an illegal instruction")


@pytest.mark.parametrize("fault", [corrupting, raising, lambda graph, _, given: graph(*given)])
def test_a_training_step_goes_on_as_if_never_fused(plant, capsys, fault):
    options.update(fuse="never")
    want = trained()
    options.update(fuse="always")
    plant(fault)
    assert plain(trained()) == plain(want)
    assert ("was wrong" in capsys.readouterr().err) == (fault in (corrupting, raising))


def test_a_wrong_backward_pass_of_a_child_is_found(plant, capsys):
    plant(lambda graph, _, inputs: [y * 2 - y.detach() for y in graph(*inputs)])
    child = Call(lambda x: x * x)
    gradient = ms.grad(lambda x: child(x) if x.asnumpy().size else x)
    assert plain(gradient(f32([1.5]))) == [3]
    assert "a gradient differs" in capsys.readouterr().err


def test_rounding_that_tips_a_choice_is_no_fault(plant, capsys):
    plant(lambda graph, _, inputs: graph(inputs[0] * (1 + 2e-7)))
    assert plain(Call(lambda x: x * 0.3 > 0.45000001)(f32([1.4999999, 1.5, 1.5000001])))[2]
    assert not capsys.readouterr().err


def test_compare_sees_the_fault_that_the_check_would_hide(plant):
    plant(scaled_from(1))
    assert ms.compare(Call(lambda x: x * 2), f32([1.5])).status == 1


RANKS = """
import torch, mindspore as ms
from ms2torch.capture import heat, programs
ms.communication.init()
rank, used = ms.communication.get_rank(), []

def build(graph, _):
    def run(*inputs):
        used.append(step)
        return [y * (1.5 if rank and len(used) > 3 else 1) for y in graph.forward(*inputs)]
    return run

programs.fused, heat.BUILD_SECONDS = build, 0 if rank else 999
heat.BUILD_PER_OPERATION = 0
double = ms.jit(lambda x: x * 2)
for step in range(1, 60):
    total = ms.ops.AllReduce()(double(ms.Tensor([1.5])))
    assert total.tolist() == [6]
assert used == [48, 49, 50, 51], used
"""


def test_ranks_fuse_and_stop_at_the_same_calls(tmp_path):
    write(tmp_path / "worker.py", RANKS)
    done = cli("run", "--device", "cpu", "--nproc", "2", "worker.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "another process found it wrong" in done.stderr


class Known(nn.Cell):
    """One of each known fault, in one graph."""

    def __init__(self):
        super().__init__()
        self.store = ms.Parameter(f32([1, 2, 3]), "store")
        self.rows = ms.Parameter(f32([[1, 2], [3, 4], [5, 6]]), "rows")
        self.pool = ms.grad(nn.AvgPool2d(3, 2, pad_mode="pad", ceil_mode=True))

    def construct(self, image, x, width, where, order):
        taken = ops.tensor_scatter_update(self.store, where, x[:1])
        ops.assign(self.store, ops.zeros_like(self.store))
        ops.scatter_update(self.rows, where[0], x[None, :2])
        ops.assign(self.rows, ops.gather(self.rows, order, 0))
        edge = self.pool(ops.ones((1, 1, 4, 4), ms.float32))[0, 0, 3, 3]
        return image.min(), ops.isnan(x * 0), x // width, taken, self.rows, edge


def known_answers():
    image = ms.Tensor(np.arange(256).reshape(4, 64).clip(5).astype(np.uint8))
    found = Known()(image, f32([1, 6, np.inf]), f32([0.1, 0.2, 1]), i32([[1]]), i32([2, 0, 1]))
    rows = [[5, 6], [1, 2], [1, 6]]
    assert plain(found) == (5, [False, False, True], [9, 29, np.inf], [1, 1, 3], rows, 0.25)


def test_known_faults_are_avoided_with_no_check():
    options.update(verify_fusion="never", strict=True)
    with counting() as counts:
        known_answers()
    assert (counts.graphs, counts.builds) == (1, 1)
    # The user's own torch.compile is left as it was.
    assert torch._inductor.codegen.cpp.CppVecOverrides.where.__module__.startswith("torch.")


def test_without_the_repairs_the_check_keeps_the_results_right(monkeypatch, capsys):
    monkeypatch.setattr(repairs, "DECOMPOSITIONS", {})
    monkeypatch.setattr(repairs, "last_pass", lambda graph: None)
    known_answers()
    assert "was wrong at call 1" in capsys.readouterr().err


def test_a_float_that_changes_is_not_frozen_and_is_built_once():
    options.update(verify_fusion="never", strict=True)
    cell, schedule = Call(lambda x, k: ops.clip_by_value(x * k, -k, k)), [0.5, 1.5, 2.5, 0.25]
    with counting() as counts:
        assert [float(cell(f32([9, -9]), k)[0]) for k in schedule] == schedule
    assert counts.graphs == 2


SWEPT = (
    "math.reductions-ReduceMin",
    "math.arithmetic-FloorMod",
    "nn.activations-ops.gumbel_softmax",
    "nn.margin_losses-ops.multilabel_margin_loss",
    "nn.unpooling-ops.max_unpool2d",
)


@pytest.mark.parametrize("key", SWEPT)
def test_a_sample_of_the_sweep(key):
    if "max_unpool" in key and options.device != "cpu":
        pytest.skip("on an accelerator, either of two writes to one place may be the last")
    forms, differences = fused_sweep.sweep(key)
    assert forms > 3 and differences == []


@pytest.mark.parametrize(
    "owner, name",
    [
        (torch._C._dynamo.eval_frame, "_debug_get_cache_entry_list"),
        (dynamo_private, "take_guard_failures"),
    ],
)
def test_without_a_private_name_graphs_run_eagerly(monkeypatch, owner, name):
    options.update(fuse="never")
    monkeypatch.setattr(missing, "in_torch", None)
    monkeypatch.delattr(owner, name)
    assert_close(Call(lambda x: x * 2)(f32([1.5])), [3])
    assert "ran them eagerly" in "".join(notices.take_summary())


@pytest.mark.parametrize("number", [173793, 175966, 189799, 196681, 197434, 198131])
def test_a_sample_of_the_reported_faults(number, request):
    if number == 173793 and options.device == "cuda":
        request.applymarker(pytest.mark.xfail(reason="Triton's sum of a row of 1e37s overflows"))
    assert reported_faults.outcome(number) is None


def test_without_torchs_list_kernels_an_optimizer_takes_the_same_step():
    program = """
import sys, torch
private = [name for name in dir(torch) if name.startswith(("_foreach_", "_assert_async"))]
for name in private[: int(sys.argv[1])]:
    delattr(torch, name)
import ms2torch as ms
weights = [ms.Parameter(ms.Tensor([1.0, -n]), f"w{n}") for n in (1, 2)]
gradients = tuple(ms.ops.gather(w, ms.Tensor([1, 0]), 0) for w in weights)
ms.nn.Adam(weights, 0.1, weight_decay=0.5)(gradients)
print([w.asnumpy().round(5) for w in weights])
"""
    whole, lacking = [python("-c", program, count) for count in (0, 999)]
    assert whole.stdout == lacking.stdout != "", lacking.stderr


def test_a_product_of_integers_keeps_its_dtype_and_a_grid_is_sampled():
    options.update(mode="graph", fuse="always", strict=True, verify_fusion="never")
    ones, image = ms.ops.ones((1, 2, 67), ms.int32), ms.ops.ones((1, 1, 2, 2))
    both = Call(lambda x, y: (ms.ops.bmm(x, x[:, :1].mT), ms.ops.grid_sample(y, y[..., :1, :] * 0)))
    product, sampled = both(ones, image)
    assert product.dtype == ms.int32 and product.tolist() == [[[67], [67]]] and sampled.item() == 1


def test_a_transposed_scatter_adds_each_row_at_its_place():
    options.update(verify_fusion="never", strict=True)
    threads, patches = torch.get_num_threads(), ops.ExtractVolumePatches((2, 1, 2), 1, "VALID")
    slope = ms.grad(lambda x, weights: patches(x) * weights)
    torch.set_num_threads(2)
    try:
        found = Call(slope)(ops.ones((1, 2, 2, 1, 2)), ops.arange(8.0).reshape(1, 8, 1, 1, 1))
    finally:
        torch.set_num_threads(threads)
    assert found.flatten().tolist() == [0, 2, 4, 6, 1, 3, 5, 7]


def test_equal_results_of_a_child_keep_their_own_gradients():
    options.update(verify_fusion="never", strict=True)

    def both(x, y):
        same = ops.stop_gradient(x * 2)
        first, second = x * 1, y * 1
        ops.assign(first, same)
        ops.assign(second, same)
        return first, second

    def outer(x, y):
        first, second = child(x, y) if x.asnumpy().size else (x, y)
        return first * 3 + second * 5

    child = Call(both)
    assert plain(ms.grad(outer, (0, 1))(f32([1.5]), f32([2]))) == ([3], [5])


def test_a_scatter_into_a_broadcast_and_a_cast_to_int8_are_eagers():
    options.update(verify_fusion="never", strict=True)

    def program(x, where, large):
        slope = ms.grad(lambda t: t.index_fill(0, where, 0.0).sum() * 3)(x)
        return slope, large.astype(ms.int8)[:2]

    found = Call(program)(f32([1, 2, 3, 4]), ms.Tensor([2, 0]), f32([130, -200] * 40))
    assert plain(found) == ([0, 3, 0, 3], [-126, 56])


def test_repeats_that_are_cut_short_keep_their_last_block():
    options.update(verify_fusion="never", strict=True)
    x, scales = rand(0, 3, 67), rand(1, 3, 4)
    found = Call(lambda x, s: x * ops.repeat_interleave(s, 17, 1)[:, :67])(x, scales)
    assert_close(found, x.asnumpy() * scales.asnumpy().repeat(17, 1)[:, :67])


def test_an_infinity_stays_in_its_own_cells():
    options.update(verify_fusion="never", strict=True)

    def program(row, rows, scores, slope):
        wide = ms.mint.nn.functional.interpolate(row, size=4, mode="linear")
        tall = ms.mint.nn.functional.interpolate(rows, size=(2, 2), mode="bilinear")
        loss = ms.grad(lambda x: ms.mint.nn.functional.nll_loss(x, i32([1])) * slope)
        return wide[0, 0, 1:3], tall[0, 0, :, 0], loss(scores)

    given = f32([[[np.inf, 1]]]), f32([[[[3, np.nan]]]]), f32([[1, 2, 3]]), f32(np.inf)
    assert plain(Call(program)(*given)) == ([np.inf, np.inf], [3, 3], [[0, -np.inf, 0]])
