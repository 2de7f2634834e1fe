"""Making complex numbers, and taking their parts."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_same_dtype
from ops_map.registry import operation, primitive


@primitive("Polar", ops="polar", mint="polar")
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    return torch.polar(abs, angle)


@primitive("Complex")
def complex_(real: Tensor, imag: Tensor) -> Tensor:
    expect_dtype(real, "real", (torch.float32, torch.float64))
    expect_same_dtype(real, imag)
    return torch.complex(real, imag)


@primitive("Real")
def real(x: Tensor) -> Tensor:
    return x.real.clone()


@primitive("Imag", ops="imag", method="imag()")
def imag(x: Tensor) -> Tensor:
    """Real numbers give zeros; torch refuses them."""
    return x.imag.clone() if x.is_complex() else torch.zeros_like(x)


@primitive("Angle", ops="angle", method="angle")
def angle(x: Tensor) -> Tensor:
    return torch.angle(x)


@primitive("ComplexAbs")
def complex_abs(x: Tensor) -> Tensor:
    return torch.abs(x)


@operation("isreal", differentiable=False, ops="isreal(input|x)", method="isreal")
def isreal(input: Tensor) -> Tensor:
    return torch.isreal(input)


@operation("adjoint", view=True, ops="adjoint(x)", method="adjoint()")
def adjoint(x: Tensor) -> Tensor:
    return torch.adjoint(x).resolve_conj()


@operation("real", view=True, ops="real", method="real", mint="real")
def real_ext(input: Tensor) -> Tensor:
    return torch.real(input)


@operation("view_as_real", view=True, ops="view_as_real")
def view_as_real(input: Tensor) -> Tensor:
    return torch.view_as_real(input.resolve_conj())
