import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from tests.support import Call, cli, f32, rand, write


def verdicts(comparison):
    return {row.value: row.verdict for row in comparison.rows}


def network():
    layers = nn.Dense(4, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.8), nn.Dense(4, 2)
    return nn.SequentialCell(*layers).set_train()


def test_agreement_covers_outputs_gradients_and_state_and_changes_nothing():
    ms.set_seed(0)
    net = network()
    before = [p.tolist() for p in net.get_parameters()], torch.get_rng_state().tolist()
    comparison = ms.compare(net, rand(0, 8, 4))
    assert comparison, comparison
    wanted = {"output", "gradient of input 0", "gradient of 0.bias", "updated 1.moving_mean"}
    assert wanted <= verdicts(comparison).keys()
    assert ([p.tolist() for p in net.get_parameters()], torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize(
    "fault, output, gradient",
    [
        (lambda y: y * 1.02, "DIFFERENT", "DIFFERENT"),
        (lambda y: y / 2 + ops.stop_gradient(y / 2), "same", "DIFFERENT"),
        (lambda y: y + float("nan"), "DIFFERENT", "same"),
        (lambda y: y.astype(ms.float64), "DIFFERENT", "same"),
    ],
)
def test_a_fault_that_only_the_compiled_side_has_is_found(fault, output, gradient):
    def small(x):
        y = x.tanh() * 1e-5
        return fault(y) if torch.compiler.is_compiling() else y

    comparison = ms.compare(Call(small), rand(0, 5))
    assert verdicts(comparison) == {"output": output, "gradient of input 0": gradient}
    assert (comparison.status, bool(comparison)) == (1, False)


def test_what_was_not_compiled_is_not_agreement():
    comparison = ms.compare(lambda x: x + 1 if x > 0 else x, f32(1))
    assert comparison.status == 2
    assert "Nothing was compared: no call was compiled." in str(comparison)


SCRIPT = """
    import sys, torch, mindspore as ms
    from mindspore import nn

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.fc, self.drop, self.calls = nn.Dense(2, 2), nn.Dropout(0.9), []

        def construct(self, x):
            self.calls.append(0)
            wrong = "wrong" in sys.argv and torch.compiler.is_compiling()
            return self.drop(self.fc(x)) * (1.1 if wrong else 1)

    ms.set_seed(0)
    net = Net()
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
    x = ms.Tensor([[1, 2], [3, 4]], ms.float32)
    print([float(step(x, x)) for _ in range(2)], len(net.calls))
    """


def test_a_script_goes_on_as_if_it_ran_once(tmp_path):
    script = write(tmp_path / "train.py", SCRIPT)
    same = cli("compare", script)
    assert same.returncode == 0, same.stdout + same.stderr
    assert same.stdout.startswith(cli("run", script).stdout)
    assert "updated moments.fc.weight" in same.stdout
    different = cli("compare", script, "wrong")
    assert different.returncode == 1
    assert "DIFFERENT" in different.stdout


@pytest.mark.parametrize(
    "source, reason",
    [("print(1)", "no Cell or gradient function was called"), ("1 / 0", "failed with status 1")],
)
def test_status_2(tmp_path, source, reason):
    done = cli("compare", write(tmp_path / "a.py", source))
    assert done.returncode == 2
    assert reason in done.stdout
