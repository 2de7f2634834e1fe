"""Comparisons, logic, bitwise operations and selection."""

from typing import Annotated

import torch
from torch import Tensor

from ops_map.bit_masks import pack_bits, unpack_bits
from ops_map.checks import expect_dtype, expect_same_dtype, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS, as_tensor, promote, promoting, widen
from ops_map.generations import is_before
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Operand, non_negative

_BITS = (torch.bool, *INTEGERS)


@primitive(
    "Equal",
    differentiable=False,
    plain="x == y",
    instance="equal(input, other)",
    ops="eq",
    method="equal eq",
    ufunc="equal(x1, x2)",
)
@promoting(modular=True, whole_numbers=True)
def equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.eq(x, y)


@primitive(
    "NotEqual",
    differentiable=False,
    plain="x != y",
    instance="not_equal(input, other)",
    ops="ne(input|x, other|y)",
    method="not_equal ne",
    ufunc="not_equal(x1, x2)",
)
@promoting(modular=True, whole_numbers=True)
def not_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.ne(x, y)


@primitive(
    "Less",
    differentiable=False,
    plain="x < y",
    instance="less lt tensor_lt(input, other)",
    method="less lt",
    ufunc="less(x1, x2)",
)
@promoting(whole_numbers=True)
def less(x: Tensor, y: Tensor) -> Tensor:
    return torch.lt(x, y)


@primitive(
    "LessEqual",
    differentiable=False,
    plain="x <= y",
    instance="less_equal le tensor_le(input, other)",
    method="less_equal le",
    ufunc="less_equal(x1, x2)",
)
@promoting(whole_numbers=True)
def less_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.le(x, y)


@primitive(
    "Greater",
    differentiable=False,
    plain="x > y",
    instance="greater gt tensor_gt(input, other)",
    method="greater gt(other|x)",
    ufunc="greater(x1, x2)",
)
@promoting(whole_numbers=True)
def greater(x: Tensor, y: Tensor) -> Tensor:
    return torch.gt(x, y)


@primitive(
    "GreaterEqual",
    differentiable=False,
    plain="x >= y",
    instance="greater_equal ge tensor_ge(input, other)",
    method="greater_equal ge(other|x)",
    ufunc="greater_equal(x1, x2)",
)
@promoting(whole_numbers=True)
def greater_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.ge(x, y)


@primitive(
    "ApproximateEqual",
    differentiable=False,
    ops="approximate_equal(x|input, y|other, tolerance=1e-5)",
    method="approximate_equal(other|y, tolerance=1e-5)",
)
def approximate_equal(x: Tensor, y: Tensor, *, tolerance: float = 1e-5) -> Tensor:
    """The tolerance is absolute and strict, and the inputs do not broadcast."""
    expect_shape(y, "y", x.shape)
    x, y = promote(x, y)
    expect_dtype(x, "x", FLOATS)
    return torch.abs(x - y) < tolerance


@primitive("EqualCount", differentiable=False)
def equal_count(x: Tensor, y: Tensor) -> Tensor:
    """The count has shape (1,) and the dtype of the inputs."""
    expect_shape(y, "y", x.shape)
    expect_same_dtype(x, y)
    return equal(x, y).sum().to(x.dtype).reshape(1)


@primitive(
    "LogicalAnd",
    differentiable=False,
    plain="torch.logical_and(x, y)",
    instance="logical_and(input, other)",
    method="logical_and",
    ufunc="logical_and(x1, x2)",
)
@promoting(number_second=False, modular=True)
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return torch.logical_and(x, y)


@primitive(
    "LogicalOr",
    differentiable=False,
    plain="torch.logical_or(x, y)",
    instance="logical_or(input, other)",
    method="logical_or",
    ufunc="logical_or(x1, x2)",
)
@promoting(number_second=False, modular=True)
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return torch.logical_or(x, y)


@primitive(
    "LogicalNot",
    differentiable=False,
    plain="torch.logical_not(x)",
    instance="logical_not(input)",
    method="logical_not",
    ufunc="logical_not(a)",
)
def logical_not(x: Tensor) -> Tensor:
    """`~x` is this too, so on integers it does not flip bits."""
    return torch.logical_not(x)


@primitive(
    "BitwiseAnd",
    differentiable=False,
    instance="bitwise_and(input, other)",
    method="bitwise_and(other|x)",
    ufunc="bitwise_and(x1, x2)",
)
@promoting(modular=True)
def bitwise_and(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", _BITS)
    return torch.bitwise_and(x, y)


@primitive(
    "BitwiseOr",
    differentiable=False,
    instance="bitwise_or(input, other)",
    method="bitwise_or(other|x)",
    ufunc="bitwise_or(x1, x2)",
)
@promoting(modular=True)
def bitwise_or(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", _BITS)
    return torch.bitwise_or(x, y)


@primitive(
    "BitwiseXor",
    differentiable=False,
    instance="bitwise_xor(input, other)",
    method="bitwise_xor(other|x)",
    ufunc="bitwise_xor(x1, x2)",
)
@promoting(modular=True)
def bitwise_xor(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", _BITS)
    return torch.bitwise_xor(x, y)


@primitive(
    "Invert", differentiable=False, instance="invert", method="invert", ufunc="invert bitwise_not"
)
def invert(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INTEGERS)
    return torch.bitwise_not(widen(x, modular=True)).to(x.dtype)


@primitive("CompareAndBitpack", differentiable=False)
def compare_and_bitpack(x: Tensor, threshold: Tensor) -> Tensor:
    """The highest bit comes first; for bools it comes last, and they are not compared."""
    expect_same_dtype(x, threshold)
    expect_shape(threshold, "threshold", ())
    if not x.ndim or x.shape[-1] % 8:
        raise ValueError(f"the last axis of shape {tuple(x.shape)} is no multiple of 8.")
    if x.dtype == torch.bool:
        return pack_bits(x)
    return pack_bits((x > threshold).flip(-1)).flip(-1)


@primitive("PopulationCount", differentiable=False, instance="population_count(input_x)")
def population_count(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INTEGERS)
    return unpack_bits(x).sum(-1, dtype=torch.uint8)


@primitive(
    "Select",
    plain="torch.where(condition, x, y)",
    instance="select(condition|cond, input, other)",
    ops="where(condition, input|x, other|y)",
)
def select(condition: Index, x: Operand, y: Operand) -> Tensor:
    expect_dtype(condition, "condition", (torch.bool,))
    return torch.where(condition, *promote(x, y))


Tolerance = Annotated[float, non_negative]


@primitive(
    "LogicalXor", differentiable=False, ops="logical_xor", method="logical_xor", mint="logical_xor"
)
def logical_xor(x: Operand, y: Operand) -> Tensor:
    return torch.logical_xor(as_tensor(x), as_tensor(y))


@primitive("IsClose", differentiable=False)
def is_close(
    x: Tensor,
    y: Tensor,
    *,
    rtol: Tolerance = 1e-5,
    atol: Tolerance = 1e-8,
    equal_nan: bool | None = None,
) -> Tensor:
    """By default NaN equals NaN before 2.5."""
    nans = is_before("close_nans") if equal_nan is None else equal_nan
    return torch.isclose(*promote(x, y), rtol, atol, nans)


@primitive("LeftShift", differentiable=False, ops="bitwise_left_shift", method="bitwise_left_shift")
def left_shift(x: Operand, y: Operand) -> Tensor:
    return torch.bitwise_left_shift(*promote(x, y))


@primitive(
    "RightShift", differentiable=False, ops="bitwise_right_shift", method="bitwise_right_shift"
)
def right_shift(x: Operand, y: Operand) -> Tensor:
    return torch.bitwise_right_shift(*promote(x, y))


@operation(
    "bitwise_not", differentiable=False, ops="bitwise_not", method="bitwise_not", mint="bitwise_not"
)
def bitwise_not(input: Tensor) -> Tensor:
    return torch.bitwise_not(input)


@operation("is_nonzero", differentiable=False, ops="is_nonzero")
def is_nonzero(input: Tensor) -> bool:
    return torch.is_nonzero(input)


@operation("allclose", differentiable=False, mint="allclose")
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    return torch.allclose(input, other, rtol=rtol, atol=atol, equal_nan=equal_nan)


@operation("isclose", differentiable=False, mint="isclose")
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    return torch.isclose(input, other, rtol=rtol, atol=atol, equal_nan=equal_nan)


@operation("equal", differentiable=False, mint="equal")
def equal_ext(input: Tensor, other: Tensor) -> bool:
    return torch.equal(input, other)
