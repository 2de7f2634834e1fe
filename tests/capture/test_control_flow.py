"""Branches, loops, recursion and output inside `construct`."""

import dataclasses
import runpy
import sys

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.capture import loops
from ms2torch.options import options
from tests.support import (
    Call,
    assert_close,
    assert_whole,
    counting,
    f32,
    i32,
    plain,
    rand,
    run,
    write,
)


def collatz(n, x):
    while n != 1:
        if n % 2 == 0:
            n = n // 2
            continue
        n = 3 * n + 1
        x = x * 2
        if x > 100 and not n < 0:
            break
    return x


def test_a_loop_on_values_has_the_gradient_of_the_turns_taken(execution):
    step = ms.value_and_grad(Call(collatz), 1)
    assert plain(step(i32(3), f32(1))) == (4, 4)
    assert plain(step(i32(27), f32(1))) == (128, 128)
    assert plain(step(i32(1), f32(5))) == (5, 1)


def test_recursion_goes_deeper_than_our_own_frames_would_allow():
    @ms.jit
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    limit = sys.getrecursionlimit()
    value, gradient = ms.value_and_grad(power)(f32(1), i32(400))
    assert plain((value, gradient)) == (1, 400)
    assert sys.getrecursionlimit() == limit


def test_plain_python_is_captured_whole(execution):
    @dataclasses.dataclass
    class Pair:
        left: ms.Tensor
        scale: int = 3

    def total(first, *rest, by=1, **named):
        return (first + sum(rest) + sum(named.values())) * by

    def function(x):
        items = [x, *[x * k for k in range(2, 4)]]
        items[0:1] = [x + 1]
        table = {f"k{i}": item for i, item in enumerate(items)}
        pair = Pair(table.pop("k2"))
        shift = lambda t: t + pair.left * pair.scale  # noqa: E731
        return total(*map(shift, items[::-1]), by=2, **table), len(table), abs(-x)

    cell = Call(function)
    assert plain(cell(f32(1))) == (76, 2, 1)
    if execution == "captured":
        assert_whole(cell)


@pytest.mark.parametrize("name", ["unregistered", "dataclasses"])
def test_a_file_loaded_by_path_reads_its_own_globals(execution, name, tmp_path):
    source = """
        MISSING = 3
        def scale(x):
            return x * MISSING
        def count(x):
            global MISSING
            MISSING += 1
            return x
        """
    names = runpy.run_path(str(write(tmp_path / "model.py", source)))
    names["scale"].__globals__["__name__"] = name
    scale, count = Call(names["scale"]), Call(names["count"])
    assert plain([scale(f32(2)), count(f32(2)), scale(f32(2))]) == [6, 2, 8]
    if execution == "captured":
        assert_whole(scale)


class Steps(nn.Cell):
    def __init__(self, loop):
        super().__init__()
        self.loop = loop
        self.step = Call(lambda x: x * 0.5 + 1)

    def construct(self, x, count):
        return self.loop(self.step, x, count)


def over_range(step, x, count):
    for _ in range(count):
        x = step(x)
    return x


def on_a_number(step, x, count):
    while count:
        x, count = step(x), count - 1
    return x


def on_a_tensor(step, x, count):
    return on_a_number(step, x, i32(count))


def nested(step, x, count):
    for _ in range(count // 10):
        x = over_range(step, x, 10)
    return x


@pytest.mark.parametrize("loop", [over_range, on_a_number, on_a_tensor, nested])
def test_a_long_loop_takes_no_more_graphs_than_a_short_one(loop, monkeypatch):
    monkeypatch.setattr(loops, "MOST_OPERATIONS", 100)
    options.update(mode="graph", fuse="never", strict=True)
    short, long = Steps(loop), type("Long", (Steps,), {})(loop)
    long.step = type("Step", (Call,), {})(long.step.function)
    with counting() as few:
        assert_close(short(f32(0), 10), 2 - 2**-9)
    with counting() as many:
        assert_close(long(f32(0), 1000), 2)
    assert many.graphs <= max(few.graphs, 1)
    assert long._roots_["construct"].split_by is not None
    if loop is not on_a_tensor:
        assert_whole(short)


def test_a_loop_over_many_weights_is_not_too_long(monkeypatch):
    monkeypatch.setattr(loops, "MOST_OPERATIONS", 10)
    options.update(mode="graph", fuse="never")
    cell = Call(lambda items: [-item for item in items])
    assert plain(cell([f32(1)] * 70)) == [-1] * 70
    assert_whole(cell)


def test_the_cells_round_a_branch_are_not_traced_again():
    options.update(mode="graph", fuse="never")
    inner = type("Branch", (Call,), {})(lambda x: x if x > 0 else -x)
    middle = nn.SequentialCell([inner])
    assert plain(nn.SequentialCell([middle])(f32(-2))) == 2
    for cell in (inner, middle):
        assert cell._roots_["construct"].split_by.words == "a branch on a Tensor's value"
    assert not any(program.seconds for program in inner._roots_["construct"].programs.values())


def test_only_children_that_are_built_alike_share_graphs():
    class Block(nn.SequentialCell):
        pass

    def block(width, out):
        return Block([nn.Dense(width, out), nn.Tanh()])

    options.update(mode="graph", fuse="never")
    blocks = [block(3, 5), block(5, 5), block(5, 5), block(5, 7)]
    net = nn.SequentialCell([Call(lambda x: x if x.sum() != 0 else -x), *blocks])
    want = rand(0, 2, 3).asnumpy()
    for dense, _ in blocks:
        want = np.tanh(want @ dense.weight.asnumpy().T + dense.bias.asnumpy())
    assert_close(net(rand(0, 2, 3)), want)
    programs = [each._roots_["construct"].programs[False] for each in blocks]
    assert programs[1] is programs[2]
    assert [(program.graphs, program.recompiles) for program in programs] == [(1, [])] * 4


def test_a_tiny_child_runs_eagerly_unless_its_input_is_large():
    class Child(nn.Cell):
        def construct(self, x):
            return ops.tanh(x) * 2

    options.update(mode="graph", fuse="never")
    child = Child()
    cell = Call(lambda x: child(x) if x.sum() != 0 else x)
    cell(rand(0, 4))
    for size, calls in ((4, 0), (5000, 1)):
        with counting() as counts:
            assert_close(cell(rand(0, size)), np.tanh(rand(0, size).asnumpy()) * 2)
        assert counts.graph_calls == calls


def test_print_shows_the_values_of_its_moment_and_needs_no_break(execution, capsys):
    weight = ms.Parameter(f32([1, 2]))

    def function(x):
        print("before", x, x.shape, sep="|")
        x[0] = 7
        ops.assign_add(weight, x)
        print(x, weight * 1)
        return x * weight

    cell = Call(function)
    ms.grad(cell)(f32([3, 4]))
    ms.grad(cell)(f32([5, 6]))
    assert capsys.readouterr().out.splitlines() == [
        "before|[3. 4.]|(2,)",
        "[7. 4.] [8. 6.]",
        "before|[5. 6.]|(2,)",
        "[7. 6.] [15. 12.]",
    ]
    if execution == "captured":
        assert_whole(cell)


def test_the_print_primitive_writes_as_in_a_graph_and_needs_no_break(execution, capsys):
    ms.set_context(mode=ms.GRAPH_MODE)
    weight = ms.Parameter(ms.Tensor([1, 20]))

    def function(x):
        ops.Print()("x:", x, weight)
        return ops.assign_add(weight, weight)

    cell = Call(function)
    cell(f32(3))
    assert capsys.readouterr().out.splitlines() == [
        "x:",
        "Tensor(shape=[], dtype=Float32, value=3)",
        "Tensor(shape=[2], dtype=Int64, value=[ 1 20])",
    ]
    if execution == "captured":
        assert_whole(cell)


def test_print_of_an_object_shows_it_before_later_changes(execution, capsys):
    def function(x):
        seen = {1}
        print(seen)
        seen.add(2)
        return x + len(seen)

    assert plain(run(function, f32(0))) == 2
    assert capsys.readouterr().out == "{1}\n"


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda x: (x, x)[2], IndexError),
        (lambda x: x[5], IndexError),
        (lambda x: collatz(x), TypeError),
        (lambda x: x if x else -x, ValueError),
        (lambda x: ops.gather(x, i32([9]), 0), (IndexError, RuntimeError)),
    ],
)
def test_a_fault_inside_a_training_step_leaves_it_usable(execution, fault, error, request):
    if isinstance(error, tuple) and request.config.getoption("--device") != "cpu":
        pytest.skip("a failed check on the data ends an accelerator's context")
    ms.set_context(mode=ms.GRAPH_MODE)
    weight = ms.Parameter(f32([1, 2]), name="w")
    net = Call(lambda x, fails: (fault(x * weight) if fails else x * weight).sum())
    step = nn.TrainOneStepCell(net, nn.SGD([weight], 0.5))
    with pytest.raises(error):
        step(f32([2, 2]), True)
    assert plain(weight) == [1, 2]
    assert not (weight * 2)._t.requires_grad
    assert plain((step(f32([2, 2]), False), weight)) == (6, [0, 1])


def test_a_value_that_misfits_a_mask_is_a_value_error(execution):
    def fill(x):
        x[x > 0] = x[:2]
        return x

    with pytest.raises(ValueError):
        run(fill, f32([1, 2, 3]))


def test_a_recursion_that_makes_cells_is_not_traced_at_every_level(monkeypatch):
    monkeypatch.setattr("ms2torch.capture.roots.DEEPEST_TRACE", 2)
    options.update(mode="graph", fuse="never")
    made = []

    class Deeper(nn.Cell):
        def construct(self, x):
            if x > 0:
                made.append(Deeper())
                return made[-1](x - 1) + 2
            return x

    assert Deeper()(f32(9)).tolist() == 18
    assert [bool(cell._roots_) for cell in made] == [True] * 2 + [False] * 7
