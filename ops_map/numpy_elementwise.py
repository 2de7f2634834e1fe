"""`mindspore.numpy`'s elementwise functions, where they are not simply a primitive."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ops_map import activations, arithmetic, comparison, unary
from ops_map.assertions import assert_async
from ops_map.checks import as_int, expect_dtype
from ops_map.dtypes import NUMBERS, REALS, as_inexact, as_tensor, is_inexact, promote, widen
from ops_map.generations import means_old
from ops_map.numpy_arrays import ArrayLike, Flag, as_long_array, common, half_or_single
from ops_map.numpy_selecting import where
from ops_map.registry import operation
from ops_map.surrogates import at_least_float32

Kernel = Callable[..., Tensor]


def _of_one(name: str, kernel: Kernel, prepare: Kernel, *, differentiable: bool = True) -> Kernel:
    @operation(f"numpy.{name}", differentiable=differentiable)
    def function(x: Tensor) -> Tensor:
        return kernel(prepare(x))

    return function


def _of_two(name: str, kernel: Kernel, prepare: Kernel) -> Kernel:
    @operation(f"numpy.{name}")
    def function(x1: Tensor, x2: Tensor) -> Tensor:
        return kernel(*[prepare(x) for x in promote(x1, x2)])

    return function


def _as_angle(x: Tensor) -> Tensor:
    """Bools and integers of one byte give float16."""
    return x.to(torch.float16) if x.dtype.itemsize == 1 else as_inexact(x)


sin = _of_one("sin", unary.sin, _as_angle)
cos = _of_one("cos", unary.cos, _as_angle)
tan = _of_one("tan", unary.tan, _as_angle)
arcsin = _of_one("arcsin", unary.asin, _as_angle)
arccos = _of_one("arccos", unary.acos, _as_angle)
arctan = _of_one("arctan", unary.atan, _as_angle)
sinh = _of_one("sinh", unary.sinh, _as_angle)
cosh = _of_one("cosh", unary.cosh, _as_angle)
tanh = _of_one("tanh", activations.tanh, _as_angle)
arcsinh = _of_one("arcsinh", unary.asinh, _as_angle)
arccosh = _of_one("arccosh", unary.acosh, _as_angle)
arctanh = _of_one("arctanh", unary.atanh, _as_angle)
log2 = _of_one("log2", torch.log2, as_inexact)
log10 = _of_one("log10", torch.log10, as_inexact)
deg2rad = _of_one("deg2rad", lambda x: x * math.pi / 180, as_inexact)
rad2deg = _of_one("rad2deg", lambda x: x * 180 / math.pi, as_inexact)
ceil = _of_one("ceil", lambda x: torch.ceil(x).float(), as_inexact, differentiable=False)
trunc = _of_one("trunc", lambda x: half_or_single(x.trunc()), as_inexact, differentiable=False)
isfinite = _of_one("isfinite", torch.isfinite, as_inexact, differentiable=False)
isnan = _of_one("isnan", torch.isnan, as_inexact, differentiable=False)
isinf = _of_one("isinf", torch.isinf, as_inexact, differentiable=False)
isposinf = _of_one("isposinf", torch.isposinf, as_inexact, differentiable=False)
isneginf = _of_one("isneginf", torch.isneginf, as_inexact, differentiable=False)

hypot = _of_two("hypot", torch.hypot, as_inexact)
logaddexp = _of_two("logaddexp", torch.logaddexp, as_inexact)
logaddexp2 = _of_two("logaddexp2", torch.logaddexp2, as_inexact)
float_power = _of_two("float_power", torch.pow, Tensor.float)


@operation("numpy.arctan2")
def arctan2(x1: Tensor, x2: Tensor) -> Tensor:
    return arithmetic.atan2(_as_angle(x1), _as_angle(x2))


@operation("numpy.multiply")
def multiply(x1: Tensor, x2: Tensor) -> Tensor:
    """Unlike for `*`, a 0-d input counts as much as any other."""
    return arithmetic.mul(*promote(x1, x2))


@operation("numpy.divide")
def divide(x1: Tensor, x2: Tensor) -> Tensor:
    """The result is float32 unless an input is float16 or float32, even for float64."""
    quotient = arithmetic.real_div(*[as_inexact(x) for x in promote(x1, x2)])
    has_narrow_float = any(x.dtype in (torch.float16, torch.float32) for x in (x1, x2))
    return quotient if has_narrow_float or quotient.is_complex() else half_or_single(quotient)


@operation("numpy.reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return arithmetic.real_div(1, x)


@operation("numpy.exp2")
def exp2(x: Tensor) -> Tensor:
    return torch.exp2(x) if x.is_floating_point() else arithmetic.pow_(2, x)


@operation("numpy.cbrt")
def cbrt(x: Tensor) -> Tensor:
    x = at_least_float32(as_inexact(x))
    return torch.sign(x) * x.abs().pow(1 / 3)


def _remainder(kernel: Kernel, x1: Tensor, x2: Tensor) -> Tensor:
    """An integer divisor of 0 gives 0, as a divisor of 1 does."""
    x1, x2 = common(x1, x2)
    return kernel(x1, x2 if is_inexact(x2.dtype) else where(x2, x2, torch.ones_like(x2)))


@operation("numpy.remainder")
def remainder(x1: Tensor, x2: Tensor) -> Tensor:
    return _remainder(arithmetic.floor_mod, x1, x2)


@operation("numpy.fmod")
def fmod(x1: Tensor, x2: Tensor) -> Tensor:
    return _remainder(arithmetic.mod, x1, x2)


def _of_whole_numbers(name: str, kernel: Kernel) -> Kernel:
    @operation(f"numpy.{name}", differentiable=False)
    def function(x1: Tensor, x2: Tensor) -> Tensor:
        """Floats are taken too, if they are whole."""
        x1, x2 = common(x1, x2)
        whole = [x.to(torch.int64) for x in (x1, x2)]
        if x1.is_floating_point():
            exact = (whole[0] == x1) & (whole[1] == x2)
            assert_async(exact.all(), "gcd and lcm take only whole numbers.")
        return kernel(*whole).to(x1.dtype)

    return function


gcd = _of_whole_numbers("gcd", torch.gcd)
lcm = _of_whole_numbers("lcm", torch.lcm)


def _extreme(pick: Kernel, x1: Tensor, x2: Tensor, dtype: torch.dtype | None) -> Tensor:
    """By default a 0-d input gives way to the dtype of one that has axes."""
    if dtype is None and (x1.ndim == 0) != (x2.ndim == 0):
        dtype = x1.dtype if x1.ndim else x2.dtype
    return as_tensor(pick(x1, x2), dtype)


@operation("numpy.maximum")
def maximum(x1: Tensor, x2: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return _extreme(arithmetic.maximum, x1, x2, dtype)


@operation("numpy.minimum")
def minimum(x1: Tensor, x2: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return _extreme(arithmetic.minimum, x1, x2, dtype)


@operation("numpy.clip")
def clip(
    x: Tensor, xmin: Tensor | None, xmax: Tensor | None, dtype: torch.dtype | None = None
) -> Tensor:
    if xmin is None and xmax is None:
        raise ValueError("at least one of 'xmin' and 'xmax' must be given.")
    x = x if xmin is None else maximum(x, xmin, dtype)
    return x if xmax is None else minimum(x, xmax, dtype)


@operation("numpy.heaviside")
def heaviside(x1: Tensor, x2: Tensor) -> Tensor:
    x1, x2 = common(x1, x2)
    above = comparison.greater(x1, 0)
    return where(above | comparison.less(x1, 0), above, x2)


@operation("numpy.sign", differentiable=False)
def sign(x: Tensor) -> Tensor:
    """NaN stays NaN. MindSpore divides by the magnitude, so integers give what `/` gives."""
    if is_inexact(x.dtype):
        return torch.where(x.isnan(), x, unary.sign(x))
    return unary.sign(x) if means_old("int_division") else unary.sign(x).float()


@operation("numpy.signbit", differentiable=False)
def signbit(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """False for -0.0."""
    if dtype not in (None, torch.bool):
        raise TypeError("the result cannot be cast, so 'dtype' must be None or bool_.")
    return comparison.less(x, 0)


@operation("numpy.copysign")
def copysign(x1: Tensor, x2: Tensor) -> Tensor:
    """The result has the dtype of `x1`, and -0.0 counts as positive."""
    expect_dtype(x1, "x1", REALS)
    expect_dtype(x2, "x2", REALS)
    magnitude = unary.abs_(x1)
    return where(signbit(x2), unary.neg(magnitude), magnitude)


@operation("numpy.positive")
def positive(a: Tensor) -> Tensor:
    expect_dtype(a, "a", NUMBERS)
    return a.clone()


@operation("numpy.around", differentiable=False)
def around(a: ArrayLike, decimals: int = 0) -> Tensor:
    a = as_long_array(a)
    if as_int(decimals, "decimals") < 0:
        raise ValueError(f"'decimals' must not be negative, but is {decimals}.")
    if not a.is_floating_point():
        return a.clone()
    return torch.round(at_least_float32(a), decimals=decimals).to(a.dtype)


@operation("numpy.logical_xor", differentiable=False)
def logical_xor(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.logical_xor(x1.bool(), x2.bool())


@operation("numpy.isclose", differentiable=False)
def isclose(
    a: Tensor, b: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    a, b = common(a, b)
    return torch.isclose(widen(a), widen(b), rtol, atol, equal_nan)


@operation("numpy.array_equal", differentiable=False)
def array_equal(a1: Tensor, a2: Tensor, equal_nan: Flag = False) -> Tensor:
    if a1.shape != a2.shape:
        return as_tensor(False)
    same = comparison.equal(*common(a1, a2))
    return (same | (isnan(a1) & isnan(a2)) if equal_nan else same).all()


@operation("numpy.array_equiv", differentiable=False)
def array_equiv(a1: Tensor, a2: Tensor) -> Tensor:
    sizes = zip(a1.shape[::-1], a2.shape[::-1], strict=False)
    if any(left != right and left != 1 and right != 1 for left, right in sizes):
        return as_tensor(False)
    return comparison.equal(*common(a1, a2)).all()
