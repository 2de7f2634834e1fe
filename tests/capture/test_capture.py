import operator

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Parameter, Tensor, nn, ops
from ms2torch.capture.programs import RECOMPILE_LIMIT
from ms2torch.core import notices
from ms2torch.options import options
from tests.support import Call, assert_close, assert_whole, counting, f32, i32, plain, rand, run


@pytest.fixture(autouse=True)
def graph_mode(fresh_settings):
    ms.set_context(mode=ms.GRAPH_MODE)
    options.update(strict=True)


def chain(x):
    return (x * 2 + 1).tanh()


def builds_per_call(cell, calls=4):
    found = []
    for _ in range(calls):
        with counting() as counts:
            assert_close(cell(f32([0.5, 1])), np.tanh([2, 3]))
        found.append(counts.builds)
    return found


@pytest.mark.parametrize(
    "mode, override, graphs",
    [(ms.GRAPH_MODE, None, 1), (ms.PYNATIVE_MODE, None, 0), (0, "pynative", 0), (1, "graph", 1)],
)
def test_a_graph_is_captured_only_in_graph_mode(mode, override, graphs):
    ms.set_context(mode=mode)
    options.update(mode=override)
    with counting() as counts:
        builds_per_call(Call(chain), 2)
    assert (counts.graphs, counts.builds) == (graphs, 0)


@pytest.mark.parametrize(
    "settings, override, builds",
    [
        ({}, None, [0, 0, 0, 0]),
        ({"enable_graph_kernel": True}, None, [1, 0, 0, 0]),
        ({"enable_graph_kernel": False}, None, [0, 0, 0, 0]),
        ({"jit_config": {"jit_level": "O1"}}, None, [1, 0, 0, 0]),
        ({"jit_level": "O1"}, None, [1, 0, 0, 0]),
        ({"jit_config": {"jit_level": "O0"}}, None, [0, 0, 0, 0]),
        ({"enable_graph_kernel": False}, "always", [1, 0, 0, 0]),
        ({"enable_graph_kernel": True}, "never", [0, 0, 0, 0]),
        ({"enable_graph_kernel": True, "mode": ms.PYNATIVE_MODE}, "always", [0, 0, 0, 0]),
    ],
)
def test_inductor_builds_exactly_when_fusion_is_on(settings, override, builds):
    ms.set_context(**settings)
    options.update(fuse=override)
    assert builds_per_call(Call(chain)) == builds


def test_jit_captures_in_pynative_mode():
    class Net(nn.Cell):
        @ms.ms_function
        def construct(self, x):
            return chain(x)

    ms.set_context(mode=ms.PYNATIVE_MODE)
    with counting() as counts:
        assert builds_per_call(Net(), 2) == [0, 0]
    assert (counts.graphs, counts.graph_calls) == (1, 2)
    fused = ms.jit(jit_level="O1")(lambda x: chain(x))
    assert builds_per_call(fused, 2) == [1, 0]
    assert_close(ms.grad(fused)(f32([0, 1])), 2 / np.cosh([1, 3]) ** 2)
    assert_close(ms.grad(ms.grad(ms.jit(lambda x: x * x * x, jit_level="O1")))(f32([2])), [12])


def test_the_loop_is_one_fused_graph_with_integer_gradients():
    def loop(x, y, z):
        x = ops.Add()(x, y)
        for _ in range(3):
            z = z + x
        return ops.Mul()(z, y)

    options.update(fuse="always")
    with counting() as counts:
        value, gradients = run(ms.value_and_grad(loop, (0, 1, 2)), i32([2]), i32([5]), i32([4]))
    assert plain((value, gradients)) == ([125], ([15], [40], [5]))
    assert {t.dtype for t in (value, *gradients)} == {ms.int32}
    assert (counts.graphs, counts.builds) == (1, 1)


ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**"]
EXPRESSIONS = [
    *(
        form.format(op)
        for op in [*ARITHMETIC, "<", "<=", ">", ">=", "==", "!="]
        for form in ("a {} b", "a {} 2", "2 {} a", "(a + 1) {} (b + 1)", "2.5 {} (a + 1)")
    ),
    *(form.format(op) for op in "&|^" for form in ("i {} i[0]", "i {} 6", "6 {} (i + 1)")),
    *("a @ b", "(a + 1) @ b", "-a", "+a", "abs(-a)", "~(a > b)", "round(a)", "a + [1, 2]"),
    *("[1, 2] - a", "a == None", "a[0]", "a[::-1, None]", "a[i % 2]", "a[i[0, 0], ...]", "len(a)"),
    *("[row for row in a]", "sum([a, b])", "a.T.sum(0)", "a.dtype == ms.float32", "a.shape[0]"),
    "ms.Tensor([[1.5, 2]]) + ms.Tensor(a, ms.float16)",
]
STATEMENTS = [
    *(f"c = a * 1; c {op}= b" for op in [*ARITHMETIC, "@"]),
    *(f"c = i; c {op}= 5" for op in "&|^"),
    *("c = a; c[0] = 7", "c = a * 1; c[:, 1] += b[0]", "c = a * 1; c[c > 2] = 0"),
]


def test_every_operator_captures_with_no_break():
    lines = [f"c = {expression}" for expression in EXPRESSIONS] + STATEMENTS
    body = "".join(f"    {line}; found.append(c)\n" for line in lines)
    scope = {"ms": ms, "__name__": __name__}
    exec(f"def everything(a, b, i):\n    found = []\n{body}    return found", scope)
    inputs = f32([[1.5, 2], [3, 4]]), f32([[2, 2], [0.5, 3]]), i32([[1, 2], [3, 4]])
    cell = Call(scope["everything"])
    with counting() as counts:
        captured = cell(*inputs)
    assert_whole(cell)
    assert counts.graphs == 1
    options.update(mode="pynative")
    for line, got, want in zip(lines, captured, cell(*inputs), strict=True):
        assert plain(got) == plain(want), line


@pytest.mark.parametrize("name", ["add", "sub", "truediv", "floordiv", "mod", "pow", "lt", "ge"])
def test_operators_follow_numpy(name):
    apply, x = getattr(operator, name), np.float32([1.5, 3, 4])
    assert_close(apply(Tensor(x), 3), apply(x, 3))
    assert_close(apply(3, Tensor(x)), apply(3, x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x + 1 if x > y else x - 1,
        lambda x, y: (x and y, x or y, not x, bool(y)),
        lambda x, y: (max(x, y), min([x, y]), sorted([x, y])),
        lambda x, y: (x in [y], x in y.reshape(1), (x,) == (y,), [x] != [y], [y, x].index(x)),
        lambda x, y: (any([x, x]), all([x, y])),
        lambda x, y: ([10, 20, 30][x], [y for _ in range(x)], int(x), float(x), x.item()),
    ],
)
def test_python_that_reads_a_value_sees_each_calls_own(function):
    cell = Call(function)
    for x, y in ((0, 1), (2, 1), (1, 1), (0, 0)):
        assert plain(cell(i32(x), i32(y))) == plain(function(i32(x), i32(y)))


class Block(nn.Cell):
    def __init__(self, branches=False):
        super().__init__()
        self.fc = nn.Dense(4, 4)
        self.norm = nn.BatchNorm1d(4)
        self.branches = branches

    def construct(self, x):
        if self.branches and x.sum() > 0:
            x = x * 3
        return self.norm(self.fc(x)).tanh() + x


def test_a_branch_splits_only_the_cells_round_it():
    def train(mode):
        options.update(mode=mode, fuse="never")
        ms.set_seed(0)
        net = nn.SequentialCell([Block(branches=i == 2) for i in range(5)])
        optimizer = nn.Momentum(net.trainable_params(), 0.05, 0.9)
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
        losses = [step(rand(i, 6, 4) + (-3) ** i, rand(9, 6, 4)) for i in range(3)]
        return net, (*losses, *net.get_parameters())

    with counting() as counts:
        net, captured = train("graph")
    assert_close(captured, train("pynative")[1], 1e-4)
    for i in (0, 1, 3, 4):
        assert_whole(net[i])
    assert_whole(net[2].fc)
    # Plain blocks share their graphs: one for the first, whose input is not taped, and one more.
    assert counts.graphs <= 6


def test_changing_sizes_do_not_recompile_without_end():
    convert, shape_of = ops.GpuConvertToDynamicShape(), ops.DynamicShape()
    cell = Call(lambda x: (shape_of(convert(x)), x.reshape(x.shape[0], -1).mean(1)[::-1]))
    with counting() as counts:
        for n in range(2, 50):
            shape, _ = cell(rand(0, n, n + 1))
            assert shape.tolist() == [n, n + 1]
    assert counts.graphs <= 4
    assert_whole(cell)


def test_each_of_many_cells_is_compiled():
    with counting() as counts:
        results = [Call(lambda x, k=k: x + k)(f32([0])).tolist() for k in range(20)]
    assert results == [[k] for k in range(20)]
    assert counts.graphs == counts.graph_calls == 20


def test_a_gradient_function_made_anew_is_captured_once():
    net = nn.Dense(2, 1)
    options.update(fuse="never")
    with counting() as counts:
        for _ in range(5):
            ms.value_and_grad(lambda x: net(x).sum(), None, net.trainable_params())(f32([[1, 2]]))
    assert (counts.graphs, counts.graph_calls) == (1, 5)


def test_reaching_the_limit_is_a_substitution():
    options.update(fuse="never", strict=False)
    cell = Call(lambda x, text: x + len(text))
    for n in range(RECOMPILE_LIMIT + 3):
        assert cell(f32([0]), "a" * n).tolist() == [n]
    assert f"more than {RECOMPILE_LIMIT} graphs" in "".join(notices.take_summary())


def test_new_attributes_weights_and_flags_are_seen():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.k = 1.0
            self.w = Parameter(f32([1, 1]))

        def construct(self, x):
            return x * self.k * self.w + self.training

    options.update(fuse="always")
    net, x = Net(), f32([1, 2])
    found = [net(x).tolist()]
    for k in (2.0, 3.5):
        net.k = k
        found.append(net(x).tolist())
    net.w.set_data(f32([2, 0]))
    found.append(net.set_train()(x).tolist())
    assert found == [[1, 2], [2, 4], [3.5, 7], [8, 1]]


def test_numpy_in_construct_runs_on_every_call():
    cell = Call(lambda x: x + float(np.random.rand()))
    assert len({float(cell(f32(0))) for _ in range(3)}) == 3


@pytest.mark.parametrize("fuse", ["never", "always"])
def test_a_users_exception_comes_out_as_itself(fuse):
    class Mine(Exception):
        pass

    def function(x):
        if x.ndim == 2:
            raise Mine("no matrices")
        return chain(x)

    options.update(fuse=fuse)
    cell = Call(function)
    with pytest.raises(Mine, match="no matrices") as caught:
        cell(f32([[1]]))
    assert caught.value.__context__ is None
    builds_per_call(cell, 1)
    assert_whole(cell)


def test_a_wrong_shape_gives_the_users_line():
    def add(x, y):
        return x + y

    with pytest.raises(ValueError) as caught:
        run(add, rand(0, 2, 3), rand(0, 4))
    cause, line, way_out = str(caught.value).splitlines()
    assert cause == "Add: the shapes (2, 3) and (4,) do not broadcast."
    assert line.endswith("in add: return x + y")
    assert "reshape" in way_out


@pytest.mark.parametrize("fuse", ["never", "always"])
def test_a_bad_index_or_divisor_is_an_error_inside_a_graph(fuse, request):
    if request.config.getoption("--device") != "cpu":
        pytest.skip("a failed check on the data ends an accelerator's context")
    options.update(fuse=fuse)
    cell = Call(lambda x, i: (ops.gather(x, i, 0) + 1, 6 // i))
    assert plain(cell(f32([1, 2]), i32([1] * 9999)))[1][0] == 6
    with pytest.raises(RuntimeError, match="out of range"):
        cell(f32([1, 2]), i32([2] * 9999))
    with pytest.raises(RuntimeError, match="divided by zero"):
        cell(f32([1, 2]), i32([0] * 9999))


def test_no_torch_setting_is_left_changed():
    import torch._dynamo
    import torch._inductor.config

    def settings():
        configs = torch._dynamo.config, torch._inductor.config
        return [c.get_config_copy() for c in configs], torch.is_grad_enabled()

    before = settings()
    options.update(fuse="always")
    ms.grad(chain)(f32([1, 2]))
    assert settings() == before


def test_fused_attention_keeps_an_unusual_permutation():
    def attend(q, k, v):
        scores = ops.BatchMatMul()(q, k.transpose(0, 2, 3, 1)) * 0.5
        return ops.BatchMatMul()(nn.Softmax()(scores), v)

    inputs = [rand(seed, 1, 4, 4, 8) for seed in range(3)]
    eager = attend(*inputs)
    options.update(mode="graph", fuse="always", strict=True)
    assert_close(Call(attend)(*inputs), eager)


def test_a_fused_scatter_returns_a_copy_and_half_products_are_not_rounded():
    options.update(mode="graph", fuse="always", strict=True)
    total = ms.Parameter(f32([[0, 0], [0, 0]]))
    row, column = ms.Tensor([[[3, 3]]], ms.float16), ms.Tensor([[[683, 1], [-682, 1]]], ms.float16)
    cell = Call(lambda at, x: (ops.ScatterAdd()(total, at, x), ops.BatchMatMul()(row, column)))
    results = [cell(i32([1]), f32([[1, 2]])) for _ in range(2)]
    assert [r[0].tolist() for r in results] == [[[0, 0], [1, 2]], [[0, 0], [2, 4]]]
    assert results[0][1].tolist() == [[[3, 6]]]


def test_a_chain_of_doublings_fuses():
    def grow(x):
        for _ in range(40):
            x = x + x
        return x * x

    options.update(mode="graph", fuse="always", strict=True)
    assert Call(ms.grad(grow))(f32([2**-40])).tolist() == [2**41]
    assert Call(ms.grad(grow))(ms.Tensor([0])).tolist() == [0]


@pytest.mark.parametrize("fuse", ["never", "always"])
def test_a_recomputed_dropout_has_one_mask_for_its_result_and_its_gradient(fuse):
    class Dropping(nn.Cell):
        def construct(self, x):
            return ops.dropout(x * x, 0.5) * x

    inner = Dropping()
    inner.recompute()
    options.update(mode="graph", fuse=fuse, strict=True)
    value, gradient = ms.value_and_grad(nn.SequentialCell(inner, nn.Identity()))(ops.ones(64))
    assert 0 < value.sum() < 128 and gradient.tolist() == (value * 3).tolist()
