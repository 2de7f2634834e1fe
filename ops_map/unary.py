"""Elementwise functions of one input."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS, INEXACT, NUMBERS, as_inexact, widen
from ops_map.registry import primitive


@primitive("Neg")
def neg(x: Tensor) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    return torch.neg(widen(x, modular=True)).to(x.dtype)


@primitive("Abs")
def abs_(x: Tensor) -> Tensor:
    return torch.abs(x) if x.dtype.is_signed else x.clone()


@primitive("Square")
def square(x: Tensor) -> Tensor:
    wide = widen(x, modular=True)
    return torch.mul(wide, wide).to(x.dtype)


@primitive("Sqrt")
def sqrt(x: Tensor) -> Tensor:
    return torch.sqrt(as_inexact(x))


@primitive("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return torch.reciprocal(as_inexact(x))


@primitive("Rsqrt")
def rsqrt(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.rsqrt(x)


@primitive("Exp")
def exp(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.exp(x)


@primitive("Log")
def log(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.log(x)


@primitive("Sin")
def sin(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.sin(x)


@primitive("Cos")
def cos(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.cos(x)


@primitive("Floor", differentiable=False)
def floor(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.floor(x)


@primitive("Round", differentiable=False)
def round_(x: Tensor) -> Tensor:
    return torch.round(x) if x.is_floating_point() else x.clone()
