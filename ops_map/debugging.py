"""Checks for overflow."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS, widen
from ops_map.registry import primitive


@primitive("FloatStatus", differentiable=False)
def float_status(x: Tensor) -> Tensor:
    """One float32: 1 if any element is NaN or infinite, else 0."""
    expect_dtype(x, "x", FLOATS)
    return torch.logical_not(torch.isfinite(x).all()).to(torch.float32).reshape(1)


@primitive("IsNan", differentiable=False, plain="torch.isnan(x)")
def is_nan(x: Tensor) -> Tensor:
    return torch.isnan(widen(x, modular=True))


@primitive("IsInf", differentiable=False)
def is_inf(x: Tensor) -> Tensor:
    return torch.isinf(widen(x, modular=True))


@primitive("IsFinite", differentiable=False, plain="torch.isfinite(x)")
def is_finite(x: Tensor) -> Tensor:
    return torch.isfinite(widen(x, modular=True))
