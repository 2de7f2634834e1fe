"""Ordinary MindSpore idioms are one graph, and give what they give eagerly."""

import copy
import runpy

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Tensor, nn, ops
from ms2torch.experimental import optim
from ms2torch.experimental.optim import lr_scheduler
from ms2torch.options import options
from tests.support import Call, assert_close, assert_whole, f32, plain, rand, write

OFFSET = 1


@pytest.fixture(autouse=True)
def graph_mode(fresh_settings):
    ms.set_context(mode=ms.GRAPH_MODE)
    options.update(strict=True, fuse="never")


def is_whole(cell):
    return all(root.split_by is None for root in cell._roots_.values())


@ops.constexpr
def ramp(count, dtype, step=1):
    return Tensor(np.arange(count) * step + OFFSET, dtype)


@ops.constexpr
def size_and_half(shape):
    return np.prod(shape), [int(np.ceil(n / 2)) for n in shape]


@ops.constexpr
def noise(count):
    return Tensor(np.random.rand(count), ms.float32)


@ops.constexpr
def positive(count):
    if np.sign(count) < 0:
        raise ValueError("it is negative")
    return count


def test_numpy_inside_constexpr(monkeypatch):
    def body(x):
        size, half = size_and_half(x.shape)
        first = ramp(x.shape[0], x.dtype)
        first[0] += 10
        return x.reshape(size) * first + ramp(3, ms.float32, step=2), half[0]

    cell, x = Call(body), f32([1, 2, 3])
    assert [plain(cell(x)) for _ in range(2)] == [([12, 7, 14], 2)] * 2
    monkeypatch.setitem(globals(), "OFFSET", 0)
    options.update(strict=False)
    assert_whole(cell)
    assert plain(cell(x)) == ([10, 4, 10], 2)


def test_a_constexpr_that_draws_or_raises_is_not_folded():
    cell = Call(lambda x: x + noise(2))
    assert plain(cell(f32([0, 0]))) != plain(cell(f32([0, 0])))
    with pytest.raises(ValueError, match="it is negative"):
        Call(lambda x: x * positive(-1))(f32([1]))


class Scaled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.scale, self.width, self.flag = np.sqrt(4), np.prod([1, 2]), np.all([True])
        self.small, self.tenth = np.uint8(200), np.float32(0.1)

    def construct(self, x):
        y = (x / self.scale).reshape(-1, self.width) if self.flag else x
        rest = ops.leaky_relu(-y, self.scale) + x[: self.width * 1] * (1 / self.scale)
        wide = x.astype(ms.float64) * (self.tenth * self.tenth)
        return rest, wide, self.small // 3, isinstance(self.width, int)


def test_a_numpy_scalar_attribute_keeps_its_type_and_is_never_stale():
    cell, x = Scaled(), f32([2, 4])
    options.update(mode="pynative")
    want = cell(x)
    options.update(mode="graph")
    found = cell(x)
    assert_whole(cell)
    assert plain(found) == plain(want) and type(found[2]) is type(want[2])
    cell.scale = np.float64(1)
    assert plain(cell(x)[0]) == [[0, 0]]
    cell.scale = np.float64(0.5)
    assert plain(cell(x)[0]) == [[2, 4]]


STEP = """
from ms2torch import nn, ops

def make(weight, optimizer):
    class Step(nn.Cell):
        def __init__(self):
            super().__init__()
            self.optimizer = optimizer

        def construct(self, loss, overflow):
            grads = (loss,)
            {}
            return ops.depend(loss, None)

    return Step()
"""
SUCCESS = "if overflow:\n    succ = False\nelse:\n    succ = self.optimizer(grads)\n"


def grouped(weights, rates):
    return ms.experimental.optim.AdamW(weights, rates[0])


class Counting(nn.Adam):
    count = 0

    def construct(self, gradients):
        self.count += 1
        return super().construct(gradients)


@pytest.mark.parametrize(
    "lines, kind, whole",
    [
        ("if not overflow: self.optimizer(grads)", nn.Adam, True),
        ("if not overflow:\n    loss = ops.depend(loss, optimizer(grads))", nn.Adam, True),
        ("if not overflow: self.optimizer(grads)", grouped, True),
        (SUCCESS + "loss = ops.depend(loss, succ)", nn.Adam, True),
        (SUCCESS + "loss = loss * (succ is False)", nn.Adam, False),
        ("if not overflow:\n    self.optimizer(grads)\n    loss = loss * 2", nn.Adam, False),
        ("if not overflow: self.optimizer(grads)", Counting, False),
    ],
)
def test_a_programs_own_step_skips_its_update_on_overflow(tmp_path, lines, kind, whole):
    source = STEP.format(lines.replace("\n", "\n" + " " * 12))
    make = runpy.run_path(write(tmp_path / "step.py", source))["make"]

    def trained(mode):
        options.update(mode=mode)
        weight = ms.Parameter(f32([1, 2]), "weight")
        step = make(weight, kind([weight], [0.1, 0.2, 0.3]))
        given = [(3, False), (np.inf, True), (-1, False)]
        losses = [step(f32([value] * 2), Tensor(flag)) for value, flag in given]
        assert is_whole(step) == whole or mode == "pynative"
        return tuple(losses), tuple(step.get_parameters()), getattr(step.optimizer, "count", 0)

    assert_close(trained("graph"), trained("pynative"))


def test_a_source_that_was_edited_since_is_not_believed(tmp_path):
    path = write(tmp_path / "step.py", STEP.format("if overflow: self.optimizer(grads); loss *= 2"))
    weight = ms.Parameter(f32([1]), "weight")
    step = runpy.run_path(path)["make"](weight, nn.SGD([weight], 0.5))
    write(path, STEP.format("if overflow: self.optimizer(grads)"))
    assert plain((step(f32([1]), Tensor(False)), weight)) == ([1], [1])


@pytest.mark.parametrize("kind, fuse", [(nn.GRU, "always"), (nn.RNN, "never")])
def test_a_long_sequence_is_not_unrolled(kind, fuse):
    layer, x = kind(2, 3, 2, batch_first=True, bidirectional=True), rand(0, 2, 200, 2)
    slope = ms.value_and_grad(lambda x: layer(x)[0].sin().mean(), 0, layer.trainable_params())
    options.update(mode="pynative")
    want = slope(x)
    options.update(mode="graph", fuse=fuse, verify_fusion="never")
    cell = Call(slope)
    assert_close(cell(x), want, 1e-5)
    (root,) = cell._roots_.values()
    assert 0 < root.programs[fuse == "always"].operations < 200


@pytest.mark.parametrize("mode", ["pynative", "graph"])
def test_a_numpy_scalar_on_the_left_gives_a_tensor_only_in_a_graph(mode):
    options.update(mode=mode)
    two, x = np.float64(2), f32([1.5])
    assert plain(ms.grad(lambda x: two * x * Tensor(two, ms.float32))(x)) == [4]
    ms.set_context(mode=ms.PYNATIVE_MODE)
    assert type(Call(lambda x: two * x)(x)) is type(two * x) is np.ndarray


@pytest.mark.parametrize(
    "show",
    [
        lambda x: f"{x.sum():.1f}",
        lambda x: f"is {x}",
        lambda x: "is {y}".format(y=x),  # noqa: UP032
        lambda x: "is %s" % x,  # noqa: UP031
        lambda x: f"{[(x,)]} {x.shape}",
        lambda x: f"{ {'y': x}!r}",
    ],
)
def test_a_formatted_tensor_shows_the_value_that_it_had_then(show):
    weight = ms.Parameter(f32([1.5]), "weight")

    def body():
        text = show(weight)
        ops.assign_add(weight, f32([1]))
        return text

    want = show(weight)
    assert Call(body)() == want


def in_sequence(optimizer):
    parts = lr_scheduler.ConstantLR(optimizer, 0.5, 2), lr_scheduler.ExponentialLR(optimizer, 0.9)
    return lr_scheduler.SequentialLR(optimizer, parts, [2])


class Scheduled(nn.Cell):
    def __init__(self, schedule, steps):
        super().__init__()
        self.weights = ms.ParameterTuple([ms.Parameter(f32([1, 2]), name) for name in "ab"])
        groups = [{"params": [self.weights[0]]}, {"params": [self.weights[1]], "lr": 0.5}]
        self.optimizer = optim.SGD(groups, 0.25)
        self.scheduler, self.steps = schedule(self.optimizer), steps

    def construct(self, x):
        for _ in range(self.steps):
            self.scheduler.step()
        self.optimizer((x, x))
        return (*self.scheduler.get_last_lr(), self.weights[0] + self.weights[1])


@pytest.mark.parametrize(
    "schedule, steps, fuse",
    [
        (lambda optimizer: lr_scheduler.StepLR(optimizer, 2, 0.5), 1, "always"),
        (lambda optimizer: lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2, 2), 1, "never"),
        (in_sequence, 1, "never"),
        (lambda optimizer: lr_scheduler.StepLR(optimizer, 3, 0.5), 2, "never"),
    ],
)
def test_a_schedulers_step(schedule, steps, fuse):
    def history():
        cell, x = Scheduled(schedule, steps), f32([1, 3])
        found = [cell(x) for _ in range(3)]
        cell.scheduler.step()
        ops.assign(cell.optimizer.lrs[0], 0.75)
        twin = copy.deepcopy(cell)
        found += [each(x) for each in (cell, cell, twin, cell)]
        return cell, tuple(found)

    options.update(fuse=fuse)
    cell, found = history()
    assert is_whole(cell) == (steps == 1) and cell.scheduler.last_epoch == 6 * steps + 1
    options.update(mode="pynative")
    assert_close(found, history()[1], 1e-6)
