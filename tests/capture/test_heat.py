"""By default a call runs eagerly until fusing it would have paid."""

import itertools
import time
from types import SimpleNamespace

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn
from ms2torch.capture import clocks, heat, programs, progress
from ms2torch.options import options
from tests.support import Call, counting, f32, plain, python


@pytest.fixture(autouse=True)
def as_a_program_starts(fresh_settings, monkeypatch):
    """Each call takes four seconds on this clock, and building costs nothing."""
    ms.set_context(mode=ms.GRAPH_MODE)
    options.captures_at_once = False
    clock = SimpleNamespace(perf_counter=itertools.count(step=4.0).__next__)
    monkeypatch.setattr(clocks, "time", clock)
    monkeypatch.setattr(programs, "fused", lambda graph, _: graph.forward)


def captures(cell, calls, *inputs):
    """The calls at which a graph was captured."""
    found = []
    for call in range(1, calls + 1):
        with counting() as counts:
            cell(*inputs)
        found += [call] * counts.graphs
    return found


def test_a_call_is_captured_once_when_it_has_used_the_time_of_a_build(monkeypatch):
    monkeypatch.setattr(heat, "time", SimpleNamespace(perf_counter=lambda: 0.0))
    cell = Call(lambda x: x * 2 + 1)
    assert captures(cell, 6, f32([1.5])) == [3]
    assert [list(root.programs) for root in cell._roots_.values()] == [[True]]
    assert captures(cell, 1, f32([[1.5]])) == []


def test_a_call_that_is_all_products_waits_longest(monkeypatch):
    monkeypatch.setattr(heat, "LONGEST_WAIT", 30)
    assert captures(nn.Dense(1, 1), 10, f32([[1.5]])) == [9]


def test_the_meaning_is_a_graphs_before_and_after():
    def write(x):
        x[0] = 7
        return x

    cell, x = Call(write), f32([1, 2])
    assert [plain((cell(x), x)) for _ in range(5)] == [([7, 2], [1, 2])] * 5


def test_training_goes_on_unchanged_through_the_switch():
    def losses():
        ms.set_seed(0)
        net = nn.SequentialCell(nn.BatchNorm1d(2), nn.Dropout(p=0.3))
        optimizer = nn.Adam(net.trainable_params(), 0.1)
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
        x = f32([[1, 2], [4, 3], [0, 9]])
        return [float(step(x, x)) for _ in range(8)]

    with counting() as counts:
        found = losses()
    options.update(mode="pynative")
    assert counts.graphs == 1
    np.testing.assert_allclose(found, losses(), 1e-6)


@pytest.mark.parametrize("asks", ["explain", "save_graphs", "never", "always"])
def test_whatever_asks_about_capture_gets_it_at_once(asks, tmp_path):
    options.update(explain=asks == "explain", fuse=asks if asks in ("never", "always") else None)
    ms.set_context(save_graphs=asks == "save_graphs", save_graphs_path=str(tmp_path))
    assert captures(Call(lambda x: x * 2), 1, f32([1.5])) == [1]


def test_a_short_program_does_not_even_import_dynamo():
    program = """
import sys, ms2torch as ms
ms.set_context(mode=ms.GRAPH_MODE)
net = ms.nn.Dense(1, 1)
ms.nn.TrainOneStepCell(net, ms.nn.SGD(net.trainable_params()))(ms.Tensor([[1.5]]))
print("torch._dynamo" in sys.modules)
"""
    assert python("-c", program).stdout == "False\n"


def test_a_long_wait_says_what_is_being_compiled(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0.01)
    monkeypatch.setattr(programs, "fused", lambda graph, _: time.sleep(0.2) or graph.forward)
    options.update(fuse="always")
    cell = Call(lambda x: x * 2)
    assert [plain(cell(f32([1.5]))) for _ in range(2)] == [[3], [3]]
    first, *_, last = capsys.readouterr().err.splitlines()
    assert first.startswith("ms2torch: compiling Call, ") and "compiling Call took " in last
