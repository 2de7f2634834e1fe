"""2.x's elementwise primitives: special functions, and the parts of complex numbers."""

import math
from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor, special

from ops_map import pointwise, rectifiers
from ops_map.assertions import assert_async
from ops_map.checks import expect_dtype, expect_same_dtype
from ops_map.dtypes import FLOATS, INTEGERS, promote
from ops_map.registry import primitive
from ops_map.signatures import Operand, PositiveInt, non_negative
from ops_map.surrogates import at_least_float32

Function = Callable[[Tensor], Tensor]


def _of_floats(function: Function, x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return function(at_least_float32(x)).to(x.dtype)


def _with_slope(function: Function, slope: Function, x: Tensor) -> Tensor:
    """For the Bessel functions that torch cannot differentiate. It gives the first order only."""

    def sloped(wide: Tensor) -> Tensor:
        fixed = wide.detach()
        return function(fixed) + slope(fixed).nan_to_num(0, 0, 0) * (wide - fixed).nan_to_num(0)

    return _of_floats(sloped, x)


@primitive("BesselI0")
def bessel_i0(x: Tensor) -> Tensor:
    return _of_floats(special.i0, x)


@primitive("BesselI1")
def bessel_i1(x: Tensor) -> Tensor:
    return _of_floats(special.i1, x)


@primitive("BesselJ0")
def bessel_j0(x: Tensor) -> Tensor:
    return _with_slope(special.bessel_j0, lambda x: -special.bessel_j1(x), x)


@primitive("BesselJ1")
def bessel_j1(x: Tensor) -> Tensor:
    def slope(x: Tensor) -> Tensor:
        return torch.where(x == 0, 0.5, special.bessel_j0(x) - special.bessel_j1(x) / x)

    return _with_slope(special.bessel_j1, slope, x)


@primitive("BesselY0")
def bessel_y0(x: Tensor) -> Tensor:
    return _with_slope(special.bessel_y0, lambda x: -special.bessel_y1(x), x)


@primitive("BesselY1")
def bessel_y1(x: Tensor) -> Tensor:
    y0, y1 = special.bessel_y0, special.bessel_y1
    return _with_slope(y1, lambda x: y0(x) - y1(x) / x, x)


@primitive("BesselK0")
def bessel_k0(x: Tensor) -> Tensor:
    return _with_slope(special.modified_bessel_k0, lambda x: -special.modified_bessel_k1(x), x)


@primitive("BesselK1")
def bessel_k1(x: Tensor) -> Tensor:
    k0, k1 = special.modified_bessel_k0, special.modified_bessel_k1
    return _with_slope(k1, lambda x: -k0(x) - k1(x) / x, x)


@primitive("BesselK0e")
def bessel_k0e(x: Tensor) -> Tensor:
    k0, k1 = special.scaled_modified_bessel_k0, special.scaled_modified_bessel_k1
    return _with_slope(k0, lambda x: k0(x) - k1(x), x)


@primitive("BesselK1e")
def bessel_k1e(x: Tensor) -> Tensor:
    k0, k1 = special.scaled_modified_bessel_k0, special.scaled_modified_bessel_k1
    return _with_slope(k1, lambda x: k1(x) * (1 - 1 / x) - k0(x), x)


@primitive("Erfinv")
def erfinv(x: Tensor) -> Tensor:
    return pointwise.of_floats(x, name="erfinv")


@primitive("Lgamma")
def lgamma(x: Tensor) -> Tensor:
    return pointwise.of_floats(x, name="lgamma")


@primitive("Digamma")
def digamma(x: Tensor) -> Tensor:
    return pointwise.of_floats(x, name="digamma")


@primitive("Mvlgamma")
def mvlgamma(x: Tensor, *, p: PositiveInt) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    halves = torch.arange(p, device=x.device, dtype=x.dtype) / 2
    return torch.lgamma(x.unsqueeze(-1) - halves).sum(-1) + p * (p - 1) * math.log(math.pi) / 4


@primitive("Trunc", differentiable=False)
def trunc(x: Tensor) -> Tensor:
    return x.clone() if x.dtype in INTEGERS else torch.trunc(x)


@primitive("Hypot")
def hypot(x: Tensor, y: Tensor) -> Tensor:
    return pointwise.of_pair(x, y, name="hypot")


@primitive("Heaviside", differentiable=False)
def heaviside(x: Tensor, values: Tensor) -> Tensor:
    return torch.heaviside(*promote(x, values))


@primitive("NextAfter", differentiable=False)
def next_after(x: Tensor, y: Tensor) -> Tensor:
    return torch.nextafter(*promote(x, y))


@primitive("LeftShift", differentiable=False)
def left_shift(x: Tensor, y: Tensor) -> Tensor:
    return pointwise.of_pair(x, y, name="bitwise_left_shift")


@primitive("RightShift", differentiable=False)
def right_shift(x: Tensor, y: Tensor) -> Tensor:
    return pointwise.of_pair(x, y, name="bitwise_right_shift")


@primitive("Lerp")
def lerp(start: Tensor, end: Tensor, weight: Operand) -> Tensor:
    return pointwise.lerp(start, end, weight)


@primitive("CeLU")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return rectifiers.celu(x, alpha=alpha)


@primitive("SoftShrink")
def soft_shrink(x: Tensor, *, lambd: Annotated[float, non_negative] = 0.5) -> Tensor:
    return rectifiers.soft_shrink(x, lambd=lambd)


@primitive("HShrink")
def hard_shrink(x: Tensor, *, lambd: float = 0.5) -> Tensor:
    return rectifiers.hard_shrink(x, lambd=lambd)


@primitive("SoftShrinkGrad")
def soft_shrink_grad(dy: Tensor, x: Tensor, *, lambd: float = 0.5) -> Tensor:
    return torch.where(x.abs() > lambd, dy, 0)


@primitive("CheckNumerics")
def check_numerics(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    assert_async(x.isfinite().all(), "the input holds NaN or infinity.")
    return x.clone()


@primitive("Complex")
def complex_(real: Tensor, imag: Tensor) -> Tensor:
    expect_dtype(real, "real", (torch.float32, torch.float64))
    expect_same_dtype(real, imag)
    return torch.complex(real, imag)


@primitive("Real")
def real(x: Tensor) -> Tensor:
    return x.real.clone()


@primitive("Imag")
def imag(x: Tensor) -> Tensor:
    """Real numbers give zeros; torch refuses them."""
    return x.imag.clone() if x.is_complex() else torch.zeros_like(x)


@primitive("Angle")
def angle(x: Tensor) -> Tensor:
    return torch.angle(x)


@primitive("ComplexAbs")
def complex_abs(x: Tensor) -> Tensor:
    return torch.abs(x)
