"""Elementwise arithmetic on two or more inputs."""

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
    as_inexact,
    as_tensor,
    is_inexact,
    promote,
    promoting,
    quotient,
    true_divisor,
)
from ops_map.environment import environment
from ops_map.generations import is_before, means_old
from ops_map.registry import primitive
from ops_map.signatures import Int, Operand


def _integer_divisor(y: Tensor) -> Tensor:
    """A fused kernel that divides an integer by zero kills the process, so never let one."""
    assert_async((y != 0).all(), "an integer was divided by zero.")
    return torch.where(y == 0, torch.ones_like(y), y)


def _divisor(x: Tensor, y: Tensor) -> Tensor:
    return true_divisor(x, y) if is_inexact(x.dtype) else _integer_divisor(y)


@primitive("Add", also=("TensorAdd", "AddV2"), plain="x + y")
@promoting(modular=True)
def add(x: Tensor, y: Tensor) -> Tensor:
    return torch.add(x, y)


@primitive("Sub", plain="x - y")
@promoting(modular=True)
def sub(x: Tensor, y: Tensor) -> Tensor:
    """Unlike in torch, bools may be subtracted."""
    return torch.logical_xor(x, y) if x.dtype == torch.bool else torch.sub(x, y)


@primitive("Mul", plain="x * y")
@promoting(modular=True, weak_scalars="weak_factor")
def mul(x: Tensor, y: Tensor) -> Tensor:
    return torch.mul(x, y)


@primitive("RealDiv", plain="x / y if known(type(x) is float) or known(type(y) is float) else ...")
@promoting()
def real_div(x: Tensor, y: Tensor) -> Tensor:
    """Integers stay integers, rounded towards zero."""
    if is_inexact(x.dtype):
        return quotient(x, y)
    return torch.div(x, _integer_divisor(y), rounding_mode="trunc")


@primitive(
    "Div", plain="... if is_before('int_division') and not known(type(y) is float) else x / y"
)
@promoting(weak_scalars="weak_divisor", whole_numbers="int_division")
def div(x: Tensor, y: Tensor) -> Tensor:
    """Integers give float32, or in older releases integers rounded towards zero."""
    if is_inexact(x.dtype) or means_old("int_division"):
        return real_div(x, y)
    return torch.div(as_inexact(x), as_inexact(y))


@primitive("FloorDiv", differentiable=False, plain="x // y")
@promoting()
def floor_div(x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, _divisor(x, y), rounding_mode="floor")


@primitive("TruncateDiv", differentiable=False)
@promoting()
def truncate_div(x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, _divisor(x, y), rounding_mode="trunc")


@primitive("FloorMod", plain="x % y")
@promoting()
def floor_mod(x: Tensor, y: Tensor) -> Tensor:
    return torch.remainder(x, y if is_inexact(x.dtype) else _integer_divisor(y))


@primitive("Mod", also=("TruncateMod",))
@promoting()
def mod(x: Tensor, y: Tensor) -> Tensor:
    return torch.fmod(x, y if is_inexact(x.dtype) else _integer_divisor(y))


@primitive("Pow", plain="x ** y")
@promoting()
def pow_(x: Tensor, y: Tensor) -> Tensor:
    return torch.pow(x, y)


def _first_if(wins: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(wins | torch.isnan(x), x, y)


@primitive("Maximum", plain="x.clamp(min=y) if isinstance(y, (int, float)) else ...")
@promoting(number_second=False)
def maximum(x: Tensor, y: Tensor) -> Tensor:
    """A tie shares the gradient. In 1.x it goes to `y`, or on Ascend to `x`."""
    if not is_before("ties"):
        return torch.maximum(x, y)
    return _first_if(x >= y if environment.target == "Ascend" else x > y, x, y)


@primitive("Minimum", plain="x.clamp(max=y) if isinstance(y, (int, float)) else ...")
@promoting(number_second=False)
def minimum(x: Tensor, y: Tensor) -> Tensor:
    """A tie shares the gradient. In 1.x it goes to `x`, or on GPU to `y`."""
    if not is_before("ties"):
        return torch.minimum(x, y)
    return _first_if(x < y if environment.target == "GPU" else x <= y, x, y)


@primitive("AddN", also=("AccumulateNV2",), plain="sum(x)")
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


@primitive("Xdivy")
@promoting(number_second=False)
def xdivy(x: Tensor, y: Tensor) -> Tensor:
    """Zero, with no gradient, wherever `x` is zero."""
    expect_dtype(x, "x", INEXACT)
    return torch.div(x.masked_fill(x == 0, 0), y.masked_fill(x == 0, 1))


@primitive("Xlogy")
@promoting(number_second=False)
def xlogy(x: Tensor, y: Tensor) -> Tensor:
    """Zero wherever `x` is zero, as documented, even if `y` is NaN; before 2.6, no gradient."""
    expect_dtype(x, "x", FLOATS)
    unused = x == 0 if is_before("xlogy") else (x == 0) & ~(y > 0)
    return torch.xlogy(x, y.masked_fill(unused, 1))


@primitive("Atan2")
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
