"""Finding and replacing NaN and infinities."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import expect_dtype, expect_tensors
from ops_map.dtypes import FLOATS, widen
from ops_map.registry import operation, primitive


@primitive("FloatStatus", differentiable=False)
def float_status(x: Tensor) -> Tensor:
    """One float32: 1 if any element is NaN or infinite, else 0."""
    expect_dtype(x, "x", FLOATS)
    return torch.logical_not(torch.isfinite(x).all()).to(torch.float32).reshape(1)


@primitive(
    "IsNan",
    differentiable=False,
    plain="torch.isnan(x)",
    instance="isnan(input)",
    method="isnan",
    mint="isnan(tensor|input)",
    sparse="isnan",
)
def is_nan(x: Tensor) -> Tensor:
    return torch.isnan(widen(x, modular=True))


@primitive("IsInf", differentiable=False, instance="isinf(input)", method="isinf", sparse="isinf")
def is_inf(x: Tensor) -> Tensor:
    return torch.isinf(widen(x, modular=True))


@primitive(
    "IsFinite",
    differentiable=False,
    plain="torch.isfinite(x)",
    instance="isfinite(input)",
    method="isfinite",
    sparse="isfinite",
)
def is_finite(x: Tensor) -> Tensor:
    return torch.isfinite(widen(x, modular=True))


@primitive("NanToNum")
def nan_to_num(
    x: Tensor, *, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    return torch.nan_to_num(x, nan, posinf, neginf)


@primitive("AllFinite", differentiable=False)
def all_finite(tensors: Sequence[Tensor]) -> Tensor:
    """Despite the name, it is true when some element is NaN or infinite."""
    expect_tensors(tensors, "tensors")
    return ~torch.stack([x.isfinite().all() for x in tensors]).all()


@primitive("CheckNumerics")
def check_numerics(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    assert_async(x.isfinite().all(), "the input holds NaN or infinity.")
    return x.clone()


@operation("isneginf", differentiable=False, ops="isneginf", method="isneginf", mint="isneginf")
def isneginf(input: Tensor) -> Tensor:
    return torch.isneginf(input)


@operation("isposinf", differentiable=False, ops="isposinf", method="isposinf")
def isposinf(input: Tensor) -> Tensor:
    return torch.isposinf(input)


@operation("nan_to_num", mint="nan_to_num")
def nan_to_num_ext(
    input: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    return torch.nan_to_num(input, nan=nan, posinf=posinf, neginf=neginf)
