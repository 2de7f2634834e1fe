"""Elementwise functions of one input."""

from collections.abc import Callable

import torch
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import (
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    WIDE_UNSIGNED,
    as_inexact,
    is_inexact,
    widen,
)
from ops_map.environment import environment
from ops_map.generations import is_before, means_old
from ops_map.registry import operation, primitive


def at_least_float32(x: Tensor) -> Tensor:
    """For work of several steps, which would round at each of them in half precision."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _keeps_integers(x: Tensor) -> bool:
    return x.dtype in INTEGERS and means_old("int_roots")


def _of_reals(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Integers give float32. Before 2.3 the result is rounded towards zero to their dtype."""
    if _keeps_integers(x):
        return function(x.to(environment.widest_float)).to(x.dtype)
    if is_before("int_roots"):
        expect_dtype(x, "x", INEXACT)
    return function(as_inexact(x))


@primitive(
    "Neg",
    plain="-x",
    instance="neg neg_tensor(input)",
    ops="negative",
    method="neg negative",
    ufunc="negative(a)",
    sparse="neg",
)
def neg(x: Tensor) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    return torch.neg(widen(x, modular=True)).to(x.dtype)


@primitive(
    "Abs",
    plain="torch.abs(x)",
    instance="abs absolute(input)",
    method="abs absolute",
    ufunc="absolute abs fabs",
    sparse="abs",
)
def abs_(x: Tensor) -> Tensor:
    return torch.abs(x) if x.dtype.is_signed else x.clone()


@primitive(
    "Square",
    plain="torch.square(x)",
    instance="square(input)",
    method="square",
    ufunc="square",
    sparse="square",
)
def square(x: Tensor) -> Tensor:
    wide = widen(x, modular=True)
    return torch.mul(wide, wide).to(x.dtype)


@primitive(
    "Sqrt",
    plain="torch.sqrt(x)",
    instance="sqrt",
    method="sqrt",
    mint="sqrt",
    ufunc="sqrt",
    sparse="sqrt",
)
def sqrt(x: Tensor) -> Tensor:
    return _of_reals(torch.sqrt, x if _keeps_integers(x) else as_inexact(x))


@primitive("Reciprocal", plain="torch.reciprocal(x)")
def reciprocal(x: Tensor) -> Tensor:
    return _of_reals(torch.reciprocal, x if _keeps_integers(x) else as_inexact(x))


@primitive("Rsqrt", plain="torch.rsqrt(x)", instance="rsqrt(input)", method="rsqrt")
def rsqrt(x: Tensor) -> Tensor:
    return _of_reals(torch.rsqrt, x)


@primitive(
    "Exp",
    plain="torch.exp(x)",
    instance="exp tensor_exp(input)",
    method="exp",
    ufunc="exp",
    sparse="exp",
)
def exp(x: Tensor) -> Tensor:
    return _of_reals(torch.exp, x)


@primitive(
    "Log", plain="torch.log(x)", instance="log(input)", method="log", ufunc="log", sparse="log"
)
def log(x: Tensor) -> Tensor:
    return _of_reals(torch.log, x)


@primitive("Sin", plain="torch.sin(x)", instance="sin(input)", method="sin", sparse="sin")
def sin(x: Tensor) -> Tensor:
    return _of_reals(torch.sin, x)


@primitive("Cos", plain="torch.cos(x)", instance="cos(input)", method="cos", sparse="cos")
def cos(x: Tensor) -> Tensor:
    return _of_reals(torch.cos, x)


@primitive("Tan", instance="tan(input)", method="tan", sparse="tan")
def tan(x: Tensor) -> Tensor:
    return _of_reals(torch.tan, x)


@primitive(
    "Asin", instance="asin(input)", ops="arcsin(x|input)", method="asin arcsin", sparse="asin"
)
def asin(x: Tensor) -> Tensor:
    return _of_reals(torch.asin, x)


@primitive(
    "ACos",
    plain="torch.acos(x)",
    instance="acos(input)",
    ops="arccos",
    method="acos arccos",
    sparse="acos",
)
def acos(x: Tensor) -> Tensor:
    return _of_reals(torch.acos, x)


@primitive("Atan", instance="atan(input)", ops="arctan", method="atan arctan", sparse="atan")
def atan(x: Tensor) -> Tensor:
    return _of_reals(torch.atan, x)


@primitive("Sinh", instance="sinh(input)", method="sinh", sparse="sinh")
def sinh(x: Tensor) -> Tensor:
    return _of_reals(torch.sinh, x)


@primitive("Cosh", instance="cosh(input)", method="cosh", sparse="cosh")
def cosh(x: Tensor) -> Tensor:
    return _of_reals(torch.cosh, x)


@primitive("Asinh", instance="asinh(input)", ops="arcsinh", method="asinh arcsinh", sparse="asinh")
def asinh(x: Tensor) -> Tensor:
    return _of_reals(torch.asinh, x)


@primitive("Acosh", instance="acosh(input)", ops="arccosh", method="acosh arccosh", sparse="acosh")
def acosh(x: Tensor) -> Tensor:
    return _of_reals(torch.acosh, x)


@primitive("Atanh", instance="atanh(input)", ops="arctanh", method="atanh arctanh", sparse="atanh")
def atanh(x: Tensor) -> Tensor:
    return _of_reals(torch.atanh, x)


@primitive(
    "Expm1", instance="expm1 tensor_expm1(input)", method="expm1", ufunc="expm1", sparse="expm1"
)
def expm1(x: Tensor) -> Tensor:
    return _of_reals(torch.expm1, x)


@primitive(
    "Log1p",
    plain="torch.log1p(x)",
    instance="log1p(input)",
    method="log1p",
    ufunc="log1p",
    sparse="log1p",
)
def log1p(x: Tensor) -> Tensor:
    return _of_reals(torch.log1p, x)


@primitive("Erf", plain="torch.erf(x)", instance="erf(input)", method="erf")
def erf(x: Tensor) -> Tensor:
    return _of_reals(torch.erf, x)


@primitive("Erfc", instance="erfc(input)", method="erfc")
def erfc(x: Tensor) -> Tensor:
    return _of_reals(torch.erfc, x)


@primitive(
    "Floor",
    differentiable=False,
    plain="torch.floor(x)",
    instance="floor(input)",
    method="floor",
    ufunc="floor",
    sparse="floor",
)
def floor(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.floor(x)


@primitive(
    "Round", differentiable=False, plain="... if decimals else torch.round(x)", sparse="round(x)"
)
def round_(x: Tensor, decimals: int = 0) -> Tensor:
    if decimals:
        expect_dtype(x, "x", FLOATS)
        return torch.round(x, decimals=decimals)
    return torch.round(x) if x.is_floating_point() else x.clone()


@primitive("Rint", differentiable=False, ufunc="rint")
def rint(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return round_(x)


@primitive(
    "Ceil",
    differentiable=False,
    plain="torch.ceil(x)",
    instance="ceil(input)",
    method="ceil",
    sparse="ceil",
)
def ceil(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.ceil(x)


@primitive(
    "Sign",
    differentiable=False,
    plain="torch.sign(x)",
    instance="sign(input)",
    ops="sgn",
    method="sign sgn",
)
def sign(x: Tensor) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    return torch.sgn(x) if x.dtype.is_signed else x.to(torch.bool).to(x.dtype)


@primitive("Inv", ops="inv(x|input)", method="inv", sparse="inv")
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


@primitive("Eps", differentiable=False, instance="eps")
def eps(x: Tensor) -> Tensor:
    """Machine epsilon in the shape of `x`. Before 2.2 it is 2**-14 for float16, else 2**-16."""
    expect_dtype(x, "x", FLOATS)
    if is_before("eps"):
        return torch.full_like(x, 2.0**-14 if x.dtype == torch.float16 else 2.0**-16)
    return torch.full_like(x, torch.finfo(x.dtype).eps)


@primitive("Conj", ops="conj", method="conj")
def conj(x: Tensor) -> Tensor:
    """A new tensor, where torch gives a view."""
    return torch.complex(x.real, -x.imag) if x.is_complex() else x.clone()


@primitive(
    "Trunc", differentiable=False, ops="trunc(input|input_x)", method="trunc", mint="fix trunc"
)
def trunc(x: Tensor) -> Tensor:
    return x.clone() if x.dtype in INTEGERS else torch.trunc(as_inexact(x))


@operation(
    "reciprocal",
    plain="torch.reciprocal(x)",
    ops="reciprocal(input|x)",
    method="reciprocal",
    mint="reciprocal",
)
def promoting_reciprocal(x: Tensor) -> Tensor:
    """Unlike the primitive, this gives floats for integers from 2.0."""
    is_kept = is_inexact(x.dtype) or means_old("int_reciprocal")
    return reciprocal(x if is_kept else x.float())


@operation("deg2rad", ops="deg2rad(x|input)", method="deg2rad")
def deg2rad(x: Tensor) -> Tensor:
    return torch.deg2rad(as_inexact(x))


@operation("exp2", ops="exp2(input|x)", method="exp2", mint="exp2")
def exp2(x: Tensor) -> Tensor:
    return torch.exp2(as_inexact(x))


@operation("frac", ops="frac(x|input)", method="frac", mint="frac")
def frac(x: Tensor) -> Tensor:
    return torch.zeros_like(x) if x.dtype in INTEGERS else torch.frac(as_inexact(x))


@operation("log10", ops="log10(input|x)", method="log10", mint="log10")
def log10(x: Tensor) -> Tensor:
    return torch.log10(as_inexact(x))


@operation("log2", ops="log2(input|x)", method="log2", mint="log2")
def log2(x: Tensor) -> Tensor:
    return torch.log2(as_inexact(x))


@operation("rad2deg", ops="rad2deg(x|input)", method="rad2deg")
def rad2deg(x: Tensor) -> Tensor:
    return torch.rad2deg(as_inexact(x))


@operation("positive", ops="positive", method="positive")
def positive(input: Tensor) -> Tensor:
    return torch.positive(input).clone()


@operation("signbit", hosted=WIDE_UNSIGNED, differentiable=False, ops="signbit", method="signbit")
def signbit(input: Tensor) -> Tensor:
    return torch.signbit(input)


@operation("acos", mint="acos arccos")
def acos_ext(input: Tensor) -> Tensor:
    return torch.acos(input)


@operation("acosh", mint="acosh arccosh")
def acosh_ext(input: Tensor) -> Tensor:
    return torch.acosh(input)


@operation("asin", mint="asin; arcsin(x)")
def asin_ext(input: Tensor) -> Tensor:
    return torch.asin(input)


@operation("asinh", mint="asinh arcsinh")
def asinh_ext(input: Tensor) -> Tensor:
    return torch.asinh(input)


@operation("atan", mint="atan arctan")
def atan_ext(input: Tensor) -> Tensor:
    return torch.atan(input)


@operation("atanh", mint="atanh arctanh")
def atanh_ext(input: Tensor) -> Tensor:
    return torch.atanh(input)


@operation("ceil", mint="ceil")
def ceil_ext(input: Tensor) -> Tensor:
    return torch.ceil(input)


@operation("cos", mint="cos")
def cos_ext(input: Tensor) -> Tensor:
    return torch.cos(input)


@operation("cosh", mint="cosh")
def cosh_ext(input: Tensor) -> Tensor:
    return torch.cosh(input)


@operation("erf", mint="erf")
def erf_ext(input: Tensor) -> Tensor:
    return torch.erf(input)


@operation("erfc", mint="erfc")
def erfc_ext(input: Tensor) -> Tensor:
    return torch.erfc(input)


@operation("exp", mint="exp")
def exp_ext(input: Tensor) -> Tensor:
    return torch.exp(input)


@operation("expm1", mint="expm1")
def expm1_ext(input: Tensor) -> Tensor:
    return torch.expm1(input)


@operation("floor", mint="floor")
def floor_ext(input: Tensor) -> Tensor:
    return torch.floor(input)


@operation("log", mint="log")
def log_ext(input: Tensor) -> Tensor:
    return torch.log(input)


@operation("log1p", mint="log1p")
def log1p_ext(input: Tensor) -> Tensor:
    return torch.log1p(input)


@operation("rsqrt", mint="rsqrt")
def rsqrt_ext(input: Tensor) -> Tensor:
    return torch.rsqrt(input)


@operation("sign", mint="sign")
def sign_ext(input: Tensor) -> Tensor:
    return torch.sign(input)


@operation("sin", mint="sin")
def sin_ext(input: Tensor) -> Tensor:
    return torch.sin(input)


@operation("sinh", mint="sinh")
def sinh_ext(input: Tensor) -> Tensor:
    return torch.sinh(input)


@operation("tan", mint="tan")
def tan_ext(input: Tensor) -> Tensor:
    return torch.tan(input)


@operation("round", mint="round")
def round_ext(input: Tensor, *, decimals: int = 0) -> Tensor:
    return torch.round(input, decimals=decimals)
