"""`compare --against numeric` finds a wrong gradient that eager and fused share."""

import pytest

import ms2torch as ms
from ms2torch import nn, ops
from tests.long import planted_faults
from tests.support import Call, cli, rand, write

PATHS = {
    "dense": "body.3",
    "convolutional": "body.4",
    "residual": "body.0.norm",
    "attention": "body.1.key",
}


def numeric(*call):
    return ms.Comparer("numeric")(*call)


def with_a_steeper_gradient(cell):
    class Faulty(type(cell)):
        def construct(self, x):
            y = super().construct(x)
            return ms.core.wrapping.wrap(y._t * 1.02 - 0.02 * y._t.detach())

    cell.__class__ = Faulty


@pytest.mark.parametrize("architecture", PATHS)
def test_a_step_is_quiet_until_a_fault_is_planted(architecture):
    step, *inputs = planted_faults.training_step(architecture)
    assert numeric(step, *inputs).status == 0
    with_a_steeper_gradient(dict(step.network._backbone.cells_and_names())[PATHS[architecture]])
    comparison = numeric(step, *inputs)
    assert comparison.status == 1
    assert comparison.first_difference.path == PATHS[architecture]


class Cube(nn.Cell):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def construct(self, x):
        return x**3

    def bprop(self, x, out, dout):
        return (dout * self.factor * x * x,)


@pytest.mark.parametrize("factor, status", [(3, 0), (2, 1)])
def test_a_bprop_in_a_call_that_takes_no_gradient(factor, status):
    comparison = numeric(nn.SequentialCell(nn.Dense(3, 3), Cube(factor), nn.Tanh()), rand(0, 4, 3))
    assert comparison.status == status
    assert not status or comparison.first_difference.kind == "Cube"


def held_back(x):
    with ms._no_grad():
        scale = x.exp()
    return x * ops.stop_gradient(x.sin()) * scale + ops.relu(x * 0) + x.floor()


def test_what_the_program_holds_back_is_no_fault():
    assert numeric(Call(held_back), rand(0, 9)).status == 0


def test_a_program_that_fails_is_reported_with_its_steps_and_its_error(tmp_path):
    program = """
        import mindspore as ms
        ms.nn.Dense(2, 2)(ms.ops.ones((3, 2)))
        raise KeyError("no such epoch")
        """
    done = cli("compare", "--against", "numeric", write(tmp_path / "a.py", program))
    assert done.returncode == 2
    assert "agree on all 1 values" in done.stdout and "KeyError: 'no such epoch'" in done.stdout
