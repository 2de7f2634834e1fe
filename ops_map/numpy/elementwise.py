"""`mindspore.numpy`'s elementwise functions, where they are not simply a primitive."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import as_int, expect_dtype
from ops_map.dtypes import NUMBERS, REALS, as_inexact, as_tensor, is_inexact, promote, widen
from ops_map.generations import means_old
from ops_map.math import arithmetic, comparison, unary
from ops_map.nn import activations
from ops_map.numpy.arrays import ArrayLike, Flag, as_long_array, common, half_or_single
from ops_map.numpy.selecting import where
from ops_map.registry import operation
from ops_map.surrogates import at_least_float32

Kernel = Callable[..., Tensor]


def _as_angle(x: Tensor) -> Tensor:
    """Bools and integers of one byte give float16."""
    return x.to(torch.float16) if x.dtype.itemsize == 1 else as_inexact(x)


@operation("numpy.sin", ufunc="sin")
def sin(x: Tensor) -> Tensor:
    return unary.sin(_as_angle(x))


@operation("numpy.cos", ufunc="cos")
def cos(x: Tensor) -> Tensor:
    return unary.cos(_as_angle(x))


@operation("numpy.tan", ufunc="tan")
def tan(x: Tensor) -> Tensor:
    return unary.tan(_as_angle(x))


@operation("numpy.arcsin", ufunc="arcsin")
def arcsin(x: Tensor) -> Tensor:
    return unary.asin(_as_angle(x))


@operation("numpy.arccos")
def arccos(x: Tensor) -> Tensor:
    return unary.acos(_as_angle(x))


@operation("numpy.arctan", ufunc="arctan")
def arctan(x: Tensor) -> Tensor:
    return unary.atan(_as_angle(x))


@operation("numpy.sinh", ufunc="sinh")
def sinh(x: Tensor) -> Tensor:
    return unary.sinh(_as_angle(x))


@operation("numpy.cosh", ufunc="cosh")
def cosh(x: Tensor) -> Tensor:
    return unary.cosh(_as_angle(x))


@operation("numpy.tanh", ufunc="tanh")
def tanh(x: Tensor) -> Tensor:
    return activations.tanh(_as_angle(x))


@operation("numpy.arcsinh", ufunc="arcsinh")
def arcsinh(x: Tensor) -> Tensor:
    return unary.asinh(_as_angle(x))


@operation("numpy.arccosh", ufunc="arccosh")
def arccosh(x: Tensor) -> Tensor:
    return unary.acosh(_as_angle(x))


@operation("numpy.arctanh", ufunc="arctanh")
def arctanh(x: Tensor) -> Tensor:
    return unary.atanh(_as_angle(x))


@operation("numpy.log2", ufunc="log2")
def log2(x: Tensor) -> Tensor:
    return torch.log2(as_inexact(x))


@operation("numpy.log10", ufunc="log10")
def log10(x: Tensor) -> Tensor:
    return torch.log10(as_inexact(x))


@operation("numpy.deg2rad", ufunc="deg2rad radians")
def deg2rad(x: Tensor) -> Tensor:
    return as_inexact(x) * math.pi / 180


@operation("numpy.rad2deg", ufunc="rad2deg")
def rad2deg(x: Tensor) -> Tensor:
    return as_inexact(x) * 180 / math.pi


@operation("numpy.ceil", differentiable=False, ufunc="ceil")
def ceil(x: Tensor) -> Tensor:
    return torch.ceil(as_inexact(x)).float()


@operation("numpy.trunc", differentiable=False, ufunc="trunc")
def trunc(x: Tensor) -> Tensor:
    return half_or_single(as_inexact(x).trunc())


@operation("numpy.isfinite", differentiable=False, ufunc="isfinite")
def isfinite(x: Tensor) -> Tensor:
    return torch.isfinite(as_inexact(x))


@operation("numpy.isnan", differentiable=False, ufunc="isnan")
def isnan(x: Tensor) -> Tensor:
    return torch.isnan(as_inexact(x))


@operation("numpy.isinf", differentiable=False, ufunc="isinf")
def isinf(x: Tensor) -> Tensor:
    return torch.isinf(as_inexact(x))


@operation("numpy.isposinf", differentiable=False, numpy="isposinf")
def isposinf(x: Tensor) -> Tensor:
    return torch.isposinf(as_inexact(x))


@operation("numpy.isneginf", differentiable=False, numpy="isneginf")
def isneginf(x: Tensor) -> Tensor:
    return torch.isneginf(as_inexact(x))


@operation("numpy.hypot", ufunc="hypot")
def hypot(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.hypot(*[as_inexact(x) for x in promote(x1, x2)])


@operation("numpy.logaddexp", ufunc="logaddexp")
def logaddexp(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.logaddexp(*[as_inexact(x) for x in promote(x1, x2)])


@operation("numpy.logaddexp2", ufunc="logaddexp2")
def logaddexp2(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.logaddexp2(*[as_inexact(x) for x in promote(x1, x2)])


@operation("numpy.float_power", ufunc="float_power")
def float_power(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.pow(*[x.float() for x in promote(x1, x2)])


@operation("numpy.arctan2", ufunc="arctan2")
def arctan2(x1: Tensor, x2: Tensor) -> Tensor:
    return arithmetic.atan2(_as_angle(x1), _as_angle(x2))


@operation("numpy.multiply", ufunc="multiply")
def multiply(x1: Tensor, x2: Tensor) -> Tensor:
    """Unlike for `*`, a 0-d input counts as much as any other."""
    return arithmetic.mul(*promote(x1, x2))


@operation("numpy.divide", ufunc="divide true_divide")
def divide(x1: Tensor, x2: Tensor) -> Tensor:
    """The result is float32 unless an input is float16 or float32, even for float64."""
    quotient = arithmetic.real_div(*[as_inexact(x) for x in promote(x1, x2)])
    has_narrow_float = any(x.dtype in (torch.float16, torch.float32) for x in (x1, x2))
    return quotient if has_narrow_float or quotient.is_complex() else half_or_single(quotient)


@operation("numpy.reciprocal", ufunc="reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return arithmetic.real_div(1, x)


@operation("numpy.exp2", ufunc="exp2")
def exp2(x: Tensor) -> Tensor:
    return torch.exp2(x) if x.is_floating_point() else arithmetic.pow_(2, x)


@operation("numpy.cbrt", ufunc="cbrt")
def cbrt(x: Tensor) -> Tensor:
    x = at_least_float32(as_inexact(x))
    return torch.sign(x) * x.abs().pow(1 / 3)


def _remainder(kernel: Kernel, x1: Tensor, x2: Tensor) -> Tensor:
    """An integer divisor of 0 gives 0, as a divisor of 1 does."""
    x1, x2 = common(x1, x2)
    return kernel(x1, x2 if is_inexact(x2.dtype) else where(x2, x2, torch.ones_like(x2)))


@operation("numpy.remainder", ufunc="remainder mod")
def remainder(x1: Tensor, x2: Tensor) -> Tensor:
    return _remainder(arithmetic.floor_mod, x1, x2)


@operation("numpy.fmod", ufunc="fmod")
def fmod(x1: Tensor, x2: Tensor) -> Tensor:
    return _remainder(arithmetic.mod, x1, x2)


def _of_whole_numbers(kernel: Kernel, x1: Tensor, x2: Tensor) -> Tensor:
    """Floats are taken too, if they are whole."""
    x1, x2 = common(x1, x2)
    whole = [x.to(torch.int64) for x in (x1, x2)]
    if x1.is_floating_point():
        exact = (whole[0] == x1) & (whole[1] == x2)
        assert_async(exact.all(), "gcd and lcm take only whole numbers.")
    return kernel(*whole).to(x1.dtype)


@operation("numpy.gcd", differentiable=False, ufunc="gcd")
def gcd(x1: Tensor, x2: Tensor) -> Tensor:
    return _of_whole_numbers(arithmetic.gcd, x1, x2)


@operation("numpy.lcm", differentiable=False, ufunc="lcm")
def lcm(x1: Tensor, x2: Tensor) -> Tensor:
    return _of_whole_numbers(arithmetic.lcm, x1, x2)


def _extreme(pick: Kernel, x1: Tensor, x2: Tensor, dtype: torch.dtype | None) -> Tensor:
    """By default a 0-d input gives way to the dtype of one that has axes."""
    if dtype is None and (x1.ndim == 0) != (x2.ndim == 0):
        dtype = x1.dtype if x1.ndim else x2.dtype
    return as_tensor(pick(x1, x2), dtype)


@operation("numpy.maximum", numpy="maximum")
def maximum(x1: Tensor, x2: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return _extreme(arithmetic.maximum, x1, x2, dtype)


@operation("numpy.minimum", numpy="minimum")
def minimum(x1: Tensor, x2: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return _extreme(arithmetic.minimum, x1, x2, dtype)


@operation("numpy.clip", numpy="clip")
def clip(
    x: Tensor, xmin: Tensor | None, xmax: Tensor | None, dtype: torch.dtype | None = None
) -> Tensor:
    if xmin is None and xmax is None:
        raise ValueError("at least one of 'xmin' and 'xmax' must be given.")
    x = x if xmin is None else maximum(x, xmin, dtype)
    return x if xmax is None else minimum(x, xmax, dtype)


@operation("numpy.heaviside", ufunc="heaviside")
def heaviside(x1: Tensor, x2: Tensor) -> Tensor:
    x1, x2 = common(x1, x2)
    above = comparison.greater(x1, 0)
    return where(above | comparison.less(x1, 0), above, x2)


@operation("numpy.sign", differentiable=False, ufunc="sign")
def sign(x: Tensor) -> Tensor:
    """NaN stays NaN. MindSpore divides by the magnitude, so integers give what `/` gives."""
    if is_inexact(x.dtype):
        return torch.where(x.isnan(), x, unary.sign(x))
    return unary.sign(x) if means_old("int_division") else unary.sign(x).float()


@operation("numpy.signbit", differentiable=False, numpy="signbit")
def signbit(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """False for -0.0."""
    if dtype not in (None, torch.bool):
        raise TypeError("the result cannot be cast, so 'dtype' must be None or bool_.")
    return comparison.less(x, 0)


@operation("numpy.copysign", ufunc="copysign")
def copysign(x1: Tensor, x2: Tensor) -> Tensor:
    """The result has the dtype of `x1`, and -0.0 counts as positive."""
    expect_dtype(x1, "x1", REALS)
    expect_dtype(x2, "x2", REALS)
    magnitude = unary.abs_(x1)
    return where(signbit(x2), unary.neg(magnitude), magnitude)


@operation("numpy.positive", ufunc="positive")
def positive(a: Tensor) -> Tensor:
    expect_dtype(a, "a", NUMBERS)
    return a.clone()


@operation("numpy.around", differentiable=False, numpy="around round")
def around(a: ArrayLike, decimals: int = 0) -> Tensor:
    a = as_long_array(a)
    if as_int(decimals, "decimals") < 0:
        raise ValueError(f"'decimals' must not be negative, but is {decimals}.")
    if not a.is_floating_point():
        return a.clone()
    return torch.round(at_least_float32(a), decimals=decimals).to(a.dtype)


@operation("numpy.logical_xor", differentiable=False, ufunc="logical_xor")
def logical_xor(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.logical_xor(x1.bool(), x2.bool())


@operation("numpy.isclose", differentiable=False, numpy="isclose")
def isclose(
    a: Tensor, b: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    a, b = common(a, b)
    return torch.isclose(widen(a), widen(b), rtol, atol, equal_nan)


@operation("numpy.array_equal", differentiable=False, numpy="array_equal")
def array_equal(a1: Tensor, a2: Tensor, equal_nan: Flag = False) -> Tensor:
    if a1.shape != a2.shape:
        return as_tensor(False)
    same = comparison.equal(*common(a1, a2))
    return (same | (isnan(a1) & isnan(a2)) if equal_nan else same).all()


@operation("numpy.array_equiv", differentiable=False, numpy="array_equiv")
def array_equiv(a1: Tensor, a2: Tensor) -> Tensor:
    sizes = zip(a1.shape[::-1], a2.shape[::-1], strict=False)
    if any(left != right and left != 1 and right != 1 for left, right in sizes):
        return as_tensor(False)
    return comparison.equal(*common(a1, a2)).all()
