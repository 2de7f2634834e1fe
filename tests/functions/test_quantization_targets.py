"""Quantization primitives whose kernels differ by device target."""

import pytest

from ms2torch import ops
from ops_map.environment import environment
from tests.support import assert_close, f32


@pytest.mark.parametrize("target, end", [("Ascend", 2.0), ("GPU", 4.0)])
def test_which_range_the_decay_weighs(monkeypatch, target, end):
    monkeypatch.setattr(environment, "target", target)
    update = ops.MinMaxUpdatePerLayer(ema=True, ema_decay=0.75)
    assert_close(update(f32([-5, 5]), f32([-1]), f32([1])), (f32([-end]), f32([end])))


def test_ascend_leaves_the_corrections_gradient_unsummed(monkeypatch):
    inputs = f32([[1, 2]]), f32([[3, 4]]), f32([5]), f32([2])
    assert_close(ops.CorrectionMulGrad()(*inputs)[1], f32([5.5]))
    monkeypatch.setattr(environment, "target", "Ascend")
    assert_close(ops.CorrectionMulGrad()(*inputs)[1], f32([[1.5, 4]]))
