"""Elementwise arithmetic on two or more inputs."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import (
    as_int,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    expect_tensors,
)
from ops_map.dtypes import (
    FLOATS,
    INEXACT,
    INTEGERS,
    NAMES,
    as_inexact,
    as_tensor,
    is_inexact,
    promote,
    promoting,
    quotient,
    result_dtype,
    true_divisor,
    widen,
)
from ops_map.environment import environment
from ops_map.generations import is_before, means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Int, Number, Operand
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import is_under_transform


def _integer_divisor(y: Tensor) -> Tensor:
    """A fused kernel that divides an integer by zero kills the process, so never let one."""
    assert_async((y != 0).all(), "an integer was divided by zero.")
    return torch.where(y == 0, torch.ones_like(y), y)


def _truncated(x: Tensor, y: Tensor) -> Tensor:
    """Dividing the lowest integer by -1 kills the process too."""
    y = _integer_divisor(y)
    if x.dtype not in (torch.int32, torch.int64):
        return torch.div(x, y, rounding_mode="trunc")
    return torch.where(y == -1, -x, torch.div(x, y.masked_fill(y == -1, 1), rounding_mode="trunc"))


def _divisor(x: Tensor, y: Tensor) -> Tensor:
    return true_divisor(x, y) if is_inexact(x.dtype) else _integer_divisor(y)


@primitive(
    "Add",
    also=("TensorAdd", "AddV2"),
    plain="x + y",
    instance="add tensor_add(input, other)",
    ufunc="add(x1, x2)",
)
@promoting(modular=True)
def add(x: Tensor, y: Tensor) -> Tensor:
    return torch.add(x, y)


@primitive("Sub", plain="x - y", instance="sub tensor_sub(input, other)", ufunc="subtract(x1, x2)")
@promoting(modular=True)
def sub(x: Tensor, y: Tensor) -> Tensor:
    """Unlike in torch, bools may be subtracted."""
    return torch.logical_xor(x, y) if x.dtype == torch.bool else torch.sub(x, y)


@primitive(
    "Mul",
    plain="x * y",
    instance="mul tensor_mul(input, other)",
    ops="multiply",
    method="mul(other|value); multiply(value|other)",
)
@promoting(modular=True, weak_scalars="weak_factor")
def mul(x: Tensor, y: Tensor) -> Tensor:
    return torch.mul(x, y)


@primitive(
    "RealDiv",
    plain="x / y if known(type(x) is float) or known(type(y) is float) else ...",
    instance="tensor_div",
)
@promoting()
def real_div(x: Tensor, y: Tensor) -> Tensor:
    """Integers stay integers, rounded towards zero."""
    if is_inexact(x.dtype):
        return quotient(x, y)
    return _truncated(x, y)


@primitive(
    "Div",
    plain="... if is_before('int_division') and not known(type(y) is float) else x / y",
    ops="true_divide(dividend|input, divisor|other)",
    method="true_divide(other|value)",
)
@promoting(weak_scalars="weak_divisor", whole_numbers="int_division")
def div(x: Tensor, y: Tensor) -> Tensor:
    """Integers give float32, or in older releases integers rounded towards zero."""
    if is_inexact(x.dtype) or means_old("int_division"):
        return real_div(x, y)
    return torch.div(as_inexact(x), as_inexact(y))


@primitive(
    "FloorDiv",
    differentiable=False,
    plain="x // y",
    instance="floordiv tensor_floordiv(input, other); floor_div(x|input, y|other)",
    ops="floor_divide",
    method="floor_divide",
    ufunc="floor_divide(x1, x2)",
)
@promoting()
def floor_div(x: Tensor, y: Tensor) -> Tensor:
    """An infinity gives floor(x / y), where torch gives NaN or -1."""
    y = _divisor(x, y)
    floored = torch.div(x, y, rounding_mode="floor")
    if not x.is_floating_point():
        return floored
    quotient = x / y
    return torch.where(quotient.isinf() | (abs(y) == math.inf), quotient, floored)


@primitive("TruncateDiv", differentiable=False, instance="truncate_div")
@promoting()
def truncate_div(x: Tensor, y: Tensor) -> Tensor:
    if is_inexact(x.dtype):
        return torch.div(x, true_divisor(x, y), rounding_mode="trunc")
    return _truncated(x, y)


@primitive(
    "FloorMod",
    plain="x % y",
    instance="floormod floor_mod tensor_mod",
    ops="remainder(input|x, other|y)",
    method="remainder(other|divisor)",
)
@promoting()
def floor_mod(x: Tensor, y: Tensor) -> Tensor:
    return torch.remainder(x, y if is_inexact(x.dtype) else _integer_divisor(y))


@primitive("Mod", also=("TruncateMod",), instance="truncate_mod", ops="fmod", method="fmod")
@promoting()
def mod(x: Tensor, y: Tensor) -> Tensor:
    return torch.fmod(x, y if is_inexact(x.dtype) else _integer_divisor(y))


@primitive(
    "Pow",
    plain="x ** y",
    instance="pow pows tensor_pow(input, exponent)",
    method="pow(exponent|power)",
    ufunc="power(x1, x2)",
)
@promoting()
def pow_(x: Tensor, y: Tensor) -> Tensor:
    """Before 2.8, a negative base gives the exponent no gradient, where torch gives NaN."""
    is_varied = isinstance(y, Tensor) and (y.requires_grad or is_under_transform())
    if is_varied and x.is_floating_point() and is_before("power_slope"):
        positive = x > 0
        return torch.where(positive, torch.where(positive, x, 1) ** y, x ** y.detach())
    return torch.pow(x, y)


def _first_if(wins: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(wins | torch.isnan(x), x, y)


@primitive(
    "Maximum",
    plain="x.clamp(min=y) if isinstance(y, (int, float)) else ...",
    instance="maximum(input, other)",
    method="maximum",
)
@promoting(number_second=False)
def maximum(x: Tensor, y: Tensor) -> Tensor:
    """A tie shares the gradient. In 1.x it goes to `y`; on Ascend, and on CPU from 1.9, to `x`."""
    if not is_before("ties"):
        return torch.maximum(x, y)
    target = environment.target
    is_first = target == "Ascend" or (target != "GPU" and not is_before("maximum_tie"))
    return _first_if(x >= y if is_first else x > y, x, y)


@primitive(
    "Minimum",
    plain="x.clamp(max=y) if isinstance(y, (int, float)) else ...",
    instance="minimum(input, other)",
    method="minimum",
)
@promoting(number_second=False)
def minimum(x: Tensor, y: Tensor) -> Tensor:
    """A tie shares the gradient. In 1.x it goes to `x`; on GPU, and 1.5 to 1.8's CPU, to `y`."""
    if not is_before("ties"):
        return torch.minimum(x, y)
    target = environment.target
    is_between = is_before("maximum_tie") and not is_before("minimum_tie")
    is_second = target == "GPU" or (target != "Ascend" and is_between)
    return _first_if(x < y if is_second else x <= y, x, y)


@primitive("AddN", also=("AccumulateNV2",), plain="sum(x)", instance="addn; accumulate_n")
def add_n(x: Sequence[Operand]) -> Tensor:
    """The inputs do not broadcast."""
    terms: Any = [as_tensor(term) for term in x] if isinstance(x, (tuple, list)) else x
    expect_tensors(terms, "x")
    total = terms[0].clone() if len(terms) == 1 else terms[0]
    for term in terms[1:]:
        expect_shape(term, "x", total.shape)
        expect_same_dtype(total, term)
        total = add(total, term)
    return total


@primitive("SquaredDifference")
@promoting(modular=True)
def squared_difference(x: Tensor, y: Tensor) -> Tensor:
    difference = sub(x, y)
    return mul(difference, difference)


@primitive("DivNoNan")
@promoting(number_second=False)
def div_no_nan(x: Tensor, y: Tensor) -> Tensor:
    """Zero wherever `y` is zero."""
    return real_div(x.masked_fill(y == 0, 0), y.masked_fill(y == 0, 1))


@primitive("MulNoNan")
@promoting(number_second=False, modular=True)
def mul_no_nan(x: Tensor, y: Tensor) -> Tensor:
    """Zero wherever `y` is zero, even if `x` is NaN or infinite."""
    return mul(x.masked_fill((y == 0) & ~torch.isfinite(x), 0), y)


@primitive("Xdivy", ops="xdivy(x|input, y|other)", method="xdivy(y|other)")
@promoting(number_second=False)
def xdivy(x: Tensor, y: Tensor) -> Tensor:
    """Zero, with no gradient, wherever `x` is zero."""
    expect_dtype(x, "x", INEXACT)
    return torch.div(x.masked_fill(x == 0, 0), y.masked_fill(x == 0, 1))


@primitive("Xlogy", ops="xlogy(input|x, other|y)", method="xlogy(other|y)")
@promoting(number_second=False)
def xlogy(x: Tensor, y: Tensor) -> Tensor:
    """Zero wherever `x` is zero, as documented, even if `y` is NaN; before 2.6, no gradient."""
    expect_dtype(x, "x", INEXACT)
    if x.is_complex():
        return x * y.masked_fill(x == 0, 1).log()
    unused = x == 0 if is_before("xlogy") else (x == 0) & ~(y > 0)
    return torch.xlogy(x, y.masked_fill(unused, 1))


@primitive("Atan2", instance="atan2(input, other)", ops="arctan2", method="atan2 arctan2(other|y)")
@promoting(number_second=False)
def atan2(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.atan2(x, y)


@primitive("LinSpace", differentiable=False)
def lin_space(start: Operand, stop: Operand, num: Int) -> Tensor:
    start, stop = promote(start, stop)
    expect_dtype(start, "start", FLOATS)
    expect_rank(start, "start", 0)
    expect_rank(stop, "stop", 0)
    num = as_int(num, "num")
    if num <= 0:
        raise ValueError(f"'num' must be positive, but is {num}.")
    wide = environment.widest_float
    shares = torch.arange(num, dtype=wide, device=start.device) / max(num - 1, 1)
    return torch.lerp(start.to(wide), stop.to(wide), shares).to(start.dtype)


def _scaled(input: Operand, other: Operand, alpha: Number) -> Tensor:
    dtype = result_dtype(input, other)
    if isinstance(alpha, float) and not is_inexact(dtype):
        raise ValueError(f"'alpha' must be an int for inputs of {NAMES[dtype]}, not {alpha}.")
    other = as_tensor(other, dtype)
    return other if alpha == 1 else mul(other, alpha)


@primitive("AddExt")
def add_ext(input: Operand, other: Operand, alpha: Number = 1) -> Tensor:
    return add(input, _scaled(input, other, alpha))


@primitive("SubExt")
def sub_ext(input: Operand, other: Operand, alpha: Number = 1) -> Tensor:
    return sub(input, _scaled(input, other, alpha))


@primitive("Addcdiv")
def addcdiv(x: Tensor, x1: Tensor, x2: Tensor, value: Tensor) -> Tensor:
    return add(x, real_div(mul(value, x1), x2))


@primitive("Addcmul")
def addcmul(x: Tensor, x1: Tensor, x2: Tensor, value: Tensor) -> Tensor:
    return add(x, mul(mul(value, x1), x2))


def of_widened(function: Any, x: Operand, y: Operand, allowed: Any = None) -> Tensor:
    x, y = promote(x, y)
    if allowed:
        expect_dtype(x, "x", allowed)
    wide = at_least_float32 if x.is_floating_point() else widen
    return function(wide(x), wide(y)).to(x.dtype)


@primitive("Fmax", ops="fmax(input, other)", method="fmax(other)")
def fmax(x1: Operand, x2: Operand) -> Tensor:
    return of_widened(torch.fmax, x1, x2)


@primitive("Fmin", ops="fmin(input, other)", method="fmin(other)")
def fmin(x1: Operand, x2: Operand) -> Tensor:
    return of_widened(torch.fmin, x1, x2)


@primitive(
    "Gcd",
    differentiable=False,
    ops="gcd(input, other)",
    method="gcd(other)",
    mint="gcd(input, other)",
)
def gcd(x1: Tensor, x2: Tensor) -> Tensor:
    return of_widened(torch.gcd, x1, x2, INTEGERS)


@primitive("Lcm", differentiable=False, ops="lcm(input, other)", method="lcm(other)")
def lcm(x1: Tensor, x2: Tensor) -> Tensor:
    """torch's ends the process when it divides the lowest integer by -1."""
    return of_widened(lambda a, b: (a // a.gcd(b).abs().clamp(min=1) * b).abs(), x1, x2, INTEGERS)


@primitive("Hypot", ops="hypot", method="hypot")
def hypot(x: Operand, y: Operand) -> Tensor:
    return torch.hypot(*promote(x, y))


@primitive("Heaviside", differentiable=False)
def heaviside(x: Tensor, values: Tensor) -> Tensor:
    return torch.heaviside(*promote(x, values))


@primitive("NextAfter", ops="nextafter", method="nextafter(other)")
def next_after(x: Tensor, y: Tensor) -> Tensor:
    """The whole gradient goes to `x`."""
    x, y = promote(x, y)
    return torch.nextafter(x.detach(), y.detach()) - torch.where(x.isfinite(), x.detach() - x, 0)


@primitive("Lerp")
def lerp(start: Tensor, end: Tensor, weight: Operand) -> Tensor:
    expect_dtype(start, "start", FLOATS)
    return torch.lerp(start, as_tensor(end, start.dtype), as_tensor(weight, start.dtype))


DIVISIONS = {None: div, "floor": floor_div, "trunc": truncate_div}


@operation("ldexp", ops="ldexp(x, other)", method="ldexp(other)")
def ldexp(x: Operand, exponent: Operand) -> Tensor:
    """torch's gradient is 0 for a negative integer exponent."""
    return mul(x, pow_(2.0, exponent))


@operation("copysign", ops="copysign(x|input, other)", method="copysign")
def copysign(x: Operand, y: Operand) -> Tensor:
    return torch.copysign(*promote(x, y))


@operation("logaddexp", ops="logaddexp(input|x1, other|x2)", method="logaddexp")
def logaddexp(x: Operand, y: Operand) -> Tensor:
    return torch.logaddexp(*promote(x, y))


@operation(
    "float_power", ops="float_power", method="float_power(other|exponent)", mint="float_power"
)
def float_power(input: Operand, exponent: Operand) -> Tensor:
    return torch.float_power(input, exponent)  # type: ignore[arg-type]


@operation("heaviside", integer_gradients=False, ops="heaviside", method="heaviside")
def heaviside_ext(input: Tensor, values: Tensor) -> Tensor:
    return torch.heaviside(input, values)


@operation(
    "logaddexp2", ops="logaddexp2(input|x1, other|x2)", method="logaddexp2", mint="logaddexp2"
)
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    return torch.logaddexp2(input, other)


@operation("addcdiv", mint="addcdiv")
def addcdiv_ext(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    return torch.addcdiv(input, tensor1, tensor2, value=value)


@operation("atan2", mint="atan2 arctan2")
def atan2_ext(input: Tensor, other: Tensor) -> Tensor:
    return torch.atan2(input, other)


@operation("lerp", mint="lerp")
def lerp_ext(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    return torch.lerp(input, end, weight)


@operation("logaddexp", mint="logaddexp")
def logaddexp_ext(input: Tensor, other: Tensor) -> Tensor:
    return torch.logaddexp(input, other)


@operation("xlogy", mint="xlogy")
def xlogy_ext(input: Operand, other: Operand) -> Tensor:
    return torch.xlogy(input, other)  # type: ignore[arg-type]


@operation("addcmul", mint="addcmul")
def addcmul_ext(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    return torch.addcmul(input, tensor1, tensor2, value=value)
