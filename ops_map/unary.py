"""Elementwise functions of one input."""

from collections.abc import Callable

import torch
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS, INEXACT, INTEGERS, NUMBERS, as_inexact, widen
from ops_map.environment import environment
from ops_map.generations import is_before, means_old
from ops_map.registry import primitive


def at_least_float32(x: Tensor) -> Tensor:
    """For work of several steps, which would round at each of them in half precision."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _keeps_integers(x: Tensor) -> bool:
    return x.dtype in INTEGERS and means_old("int_roots")


def _of_reals(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Before 2.3 integers are taken too, and the result is rounded towards zero to their dtype."""
    if _keeps_integers(x):
        return function(x.to(environment.widest_float)).to(x.dtype)
    expect_dtype(x, "x", INEXACT)
    return function(x)


@primitive("Neg", plain="-x")
def neg(x: Tensor) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    return torch.neg(widen(x, modular=True)).to(x.dtype)


@primitive("Abs", plain="torch.abs(x)")
def abs_(x: Tensor) -> Tensor:
    return torch.abs(x) if x.dtype.is_signed else x.clone()


@primitive("Square", plain="torch.square(x)")
def square(x: Tensor) -> Tensor:
    wide = widen(x, modular=True)
    return torch.mul(wide, wide).to(x.dtype)


@primitive("Sqrt", plain="torch.sqrt(x)")
def sqrt(x: Tensor) -> Tensor:
    return _of_reals(torch.sqrt, x if _keeps_integers(x) else as_inexact(x))


@primitive("Reciprocal", plain="torch.reciprocal(x)")
def reciprocal(x: Tensor) -> Tensor:
    return _of_reals(torch.reciprocal, x if _keeps_integers(x) else as_inexact(x))


@primitive("Rsqrt", plain="torch.rsqrt(x)")
def rsqrt(x: Tensor) -> Tensor:
    return _of_reals(torch.rsqrt, x)


@primitive("Exp", plain="torch.exp(x)")
def exp(x: Tensor) -> Tensor:
    return _of_reals(torch.exp, x)


@primitive("Log", plain="torch.log(x)")
def log(x: Tensor) -> Tensor:
    return _of_reals(torch.log, x)


@primitive("Sin", plain="torch.sin(x)")
def sin(x: Tensor) -> Tensor:
    return _of_reals(torch.sin, x)


@primitive("Cos", plain="torch.cos(x)")
def cos(x: Tensor) -> Tensor:
    return _of_reals(torch.cos, x)


@primitive("Tan")
def tan(x: Tensor) -> Tensor:
    return _of_reals(torch.tan, x)


@primitive("Asin")
def asin(x: Tensor) -> Tensor:
    return _of_reals(torch.asin, x)


@primitive("ACos", plain="torch.acos(x)")
def acos(x: Tensor) -> Tensor:
    return _of_reals(torch.acos, x)


@primitive("Atan")
def atan(x: Tensor) -> Tensor:
    return _of_reals(torch.atan, x)


@primitive("Sinh")
def sinh(x: Tensor) -> Tensor:
    return _of_reals(torch.sinh, x)


@primitive("Cosh")
def cosh(x: Tensor) -> Tensor:
    return _of_reals(torch.cosh, x)


@primitive("Asinh")
def asinh(x: Tensor) -> Tensor:
    return _of_reals(torch.asinh, x)


@primitive("Acosh")
def acosh(x: Tensor) -> Tensor:
    return _of_reals(torch.acosh, x)


@primitive("Atanh")
def atanh(x: Tensor) -> Tensor:
    return _of_reals(torch.atanh, x)


@primitive("Expm1")
def expm1(x: Tensor) -> Tensor:
    return _of_reals(torch.expm1, x)


@primitive("Log1p", plain="torch.log1p(x)")
def log1p(x: Tensor) -> Tensor:
    return _of_reals(torch.log1p, x)


@primitive("Erf", plain="torch.erf(x)")
def erf(x: Tensor) -> Tensor:
    return _of_reals(torch.erf, x)


@primitive("Erfc")
def erfc(x: Tensor) -> Tensor:
    return _of_reals(torch.erfc, x)


@primitive("Floor", differentiable=False, plain="torch.floor(x)")
def floor(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.floor(x)


@primitive("Round", differentiable=False, plain="torch.round(x)")
def round_(x: Tensor) -> Tensor:
    return torch.round(x) if x.is_floating_point() else x.clone()


@primitive("Rint", differentiable=False)
def rint(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return round_(x)


@primitive("Ceil", differentiable=False, plain="torch.ceil(x)")
def ceil(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.ceil(x)


@primitive("Sign", differentiable=False, plain="torch.sign(x)")
def sign(x: Tensor) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    return torch.sgn(x) if x.dtype.is_signed else x.to(torch.bool).to(x.dtype)


@primitive("Inv")
def inv(x: Tensor) -> Tensor:
    """Integers keep their dtype, rounded towards zero, and the inverse of integer 0 is 0."""
    expect_dtype(x, "x", NUMBERS)
    if x.dtype in INTEGERS:
        wide = widen(x)
        return (wide * (wide.abs() == 1)).to(x.dtype)
    return reciprocal(x)


@primitive("BesselI0e")
def bessel_i0e(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.special.i0e(at_least_float32(x)).to(x.dtype)


@primitive("BesselI1e")
def bessel_i1e(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.special.i1e(at_least_float32(x)).to(x.dtype)


@primitive("Eps", differentiable=False)
def eps(x: Tensor) -> Tensor:
    """Machine epsilon in the shape of `x`. Before 2.2 it is 2**-14 for float16, else 2**-16."""
    expect_dtype(x, "x", FLOATS)
    if is_before("eps"):
        return torch.full_like(x, 2.0**-14 if x.dtype == torch.float16 else 2.0**-16)
    return torch.full_like(x, torch.finfo(x.dtype).eps)


@primitive("Conj")
def conj(x: Tensor) -> Tensor:
    """A new tensor, where torch gives a view."""
    return torch.complex(x.real, -x.imag) if x.is_complex() else x.clone()
