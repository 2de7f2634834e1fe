"""What checking a fused graph asks of the device. The graph itself stands in for Inductor's code,
which the simulated GPU cannot run."""

import gc

import pytest
import torch

import ms2torch as ms
from ms2torch.capture import programs
from ms2torch.options import options
from tests import steps


@pytest.fixture(autouse=True)
def without_late_frees():
    """Autograd's own thread may free one step's gradients during the next measurement."""
    with torch.autograd.set_multithreading_enabled(False):
        yield


@pytest.mark.parametrize("name", steps.NETWORKS)
def test_a_check_takes_little_more_memory_than_a_step(monkeypatch, name):
    monkeypatch.setattr(programs, "fused", lambda graph, _: programs._unfused(graph))
    options.update(mode="graph", fuse="always", strict=True, verify_fusion="never")
    ms.set_context(mode=ms.GRAPH_MODE)
    step, _ = steps.training_step(*steps.NETWORKS[name])
    step()

    def peak(mode):
        options.update(verify_fusion=mode)
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before

    assert 0 < peak("always") < 1.1 * peak("never")
