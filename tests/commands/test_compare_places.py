"""Where `compare` says that two runs part, and when it says that they do not."""

import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.capture.agreement import Scale, judge
from ms2torch.options import options
from tests.long.planted_faults import PLACEMENTS, Net, is_found, plant, training_step
from tests.support import Call, f32, python, rand


@pytest.fixture(autouse=True)
def capture_alone(fresh_settings):
    options.update(fuse="never")


@pytest.mark.parametrize("architecture, fault, path", PLACEMENTS[::3])
def test_a_planted_fault_is_found_at_its_layer(architecture, fault, path):
    comparison = ms.compare(*training_step(architecture, fault, path))
    assert is_found(comparison, fault, path), comparison
    assert f"First difference: {path} (Faulty)" in str(comparison)
    assert "planted_faults.py" in comparison.first_difference.line


def test_a_fault_is_placed_under_inductor_with_its_primitive_and_a_repro(tmp_path):
    options.update(fuse="always")
    net = Net(nn.Tanh(), nn.Sigmoid(), nn.Tanh())
    plant(net.body[1], "scale")
    comparison = ms.Comparer(repro=tmp_path / "repro")(net, rand(0, 4))
    place = comparison.first_difference
    assert (place.path, place.primitive) == ("body.1", "Mul, which only the compiled side ran")
    assert "y * 1.02" in place.line
    assert [layer.path for layer in comparison.layers if layer.differs][-2:] == ["body.1", "body.2"]
    again = python(tmp_path / "repro/repro.py", cwd=tmp_path)
    assert again.returncode == 1, again.stderr
    assert "First difference: Faulty, forward" in again.stdout


def test_a_primitive_that_gives_another_value_is_named():
    def function(x):
        return ops.exp(x.tanh() * (1.1 if torch.compiler.is_compiling() else 1.0))

    place = ms.compare(Call(function), rand(0, 4)).first_difference
    assert (place.primitive, place.direction) == ("Mul", "forward")
    assert "return ops.exp" in place.line


def test_a_fault_in_the_update_is_placed_in_the_optimizer():
    class Hasty(nn.SGD):
        def construct(self, gradients):
            factor = 2 if torch.compiler.is_compiling() else 1
            return super().construct([gradient * factor for gradient in gradients])

    comparison = ms.compare(*training_step("dense", optimizer=lambda w: Hasty(w, 1e-3)))
    assert comparison.first_difference.path == "optimizer", comparison


def test_cells_are_found_through_a_functions_closure():
    net = Net(nn.Dense(4, 4), nn.Tanh(), nn.Dense(4, 1))
    plant(net.body[1], "gradient")
    gradient = ms.value_and_grad(lambda x: net(x).sum(), None, net.trainable_params())
    assert is_found(ms.compare(gradient, rand(0, 2, 4)), "gradient", "body.1")


def test_adams_steps_on_a_gradient_of_noise_are_no_alarm():
    """A bias before BatchNorm has no gradient, and Adam makes a full step of what rounding left."""
    options.update(fuse="always")
    comparison = ms.compare(*training_step("dense", optimizer=nn.Adam))
    assert comparison, comparison
    assert {row.value for row in comparison.rows if "rounding" in row.note} >= {
        "updated body.0.bias"
    }


@pytest.mark.parametrize("architecture", ["dense", "convolutional"])
def test_a_float16_step_with_dropout_or_batch_norm_is_no_alarm(architecture):
    options.update(fuse="always")
    step, x, labels = training_step(architecture)
    step.network.backbone_network.to_float(ms.float16)
    comparison = ms.compare(step, x, labels)
    assert comparison, comparison


def test_the_referee_tells_rounding_from_a_fault():
    def cancelling(fault):
        def function(x):
            if torch.compiler.is_compiling():
                return (x * 0.1 + 1000 - 1000) * fault
            return (x + 10000 - 10000) * 0.1

        return ms.compare(function, rand(0, 64))

    assert cancelling(1.0).rows[0].note == "rounding moves it as far"
    assert cancelling(1.02).rows[0].verdict == "DIFFERENT"


@pytest.mark.parametrize(
    "second, note",
    [
        (torch.ones(3), "shape (2,) against (3,)"),
        (torch.ones(2).half(), "dtype Float32 against Float16"),
        (torch.tensor([1, torch.nan]), "NaN on one side only, in 1 of 2 elements"),
        (torch.tensor([1, torch.inf]), "infinity on one side only, in 1 of 2 elements"),
    ],
)
def test_kinds_of_difference_are_named(second, note):
    assert judge(torch.ones(2), second) == (False, 1.0, note)
    assert judge(second, second.clone()).same


def test_an_update_is_judged_on_its_own_scale():
    before = torch.ones(4)
    assert not judge(before + 1e-4, before + 5e-5, Scale(0.0, before)).same
    assert judge(before + 1e-4, before + 1e-4 + 1e-7, Scale(0.0, before)).same


def test_another_precision_shows_where_it_overflows():
    net = Net(nn.Tanh(), Call(lambda x: (x * 20).exp()), nn.Sigmoid(), Call(ops.log))
    assert ms.Comparer("float64")(net, f32([0.1, 2]))
    net = Net(nn.Tanh(), Call(lambda x: (x * 20).exp()), Call(ops.log))
    place = ms.Comparer("float16")(net, f32([0.1, 2])).first_difference
    assert (place.path, place.primitive) == ("body.1", "Exp")
    assert "infinity on one side only" in place.what


def test_another_device_is_not_asked_to_repeat_random_draws():
    assert ms.Comparer("cpu")(*training_step("residual")).sides[1] == "cpu"
    assert ms.Comparer("cpu")(*training_step("residual"))
    assert "draws random numbers" in str(ms.Comparer("cpu")(*training_step("dense")))


def test_the_gain_counts_graphs_and_breaks():
    branching = Call(lambda x: x * 2 if x.sum() > 0 else x)
    (gain,) = ms.compare(Net(nn.Dense(4, 4), branching), rand(0, 2, 4)).gains
    assert gain.graphs == 1 and gain.breaks >= 1
    assert min(gain.first, gain.second, gain.compiling) > 0
