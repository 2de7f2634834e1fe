"""Comparisons, logic, bitwise operations and selection."""

import torch
from torch import Tensor

from ops_map.bit_masks import unpack_bits
from ops_map.checks import expect_dtype, expect_same_dtype, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS, promote, promoting, widen
from ops_map.registry import primitive
from ops_map.signatures import Index, Operand

_BITS = (torch.bool, *INTEGERS)


@primitive("Equal", differentiable=False, plain="x == y")
@promoting(modular=True, whole_numbers=True)
def equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.eq(x, y)


@primitive("NotEqual", differentiable=False, plain="x != y")
@promoting(modular=True, whole_numbers=True)
def not_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.ne(x, y)


@primitive("Less", differentiable=False, plain="x < y")
@promoting(whole_numbers=True)
def less(x: Tensor, y: Tensor) -> Tensor:
    return torch.lt(x, y)


@primitive("LessEqual", differentiable=False, plain="x <= y")
@promoting(whole_numbers=True)
def less_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.le(x, y)


@primitive("Greater", differentiable=False, plain="x > y")
@promoting(whole_numbers=True)
def greater(x: Tensor, y: Tensor) -> Tensor:
    return torch.gt(x, y)


@primitive("GreaterEqual", differentiable=False, plain="x >= y")
@promoting(whole_numbers=True)
def greater_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.ge(x, y)


@primitive("ApproximateEqual", differentiable=False)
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


@primitive("LogicalAnd", differentiable=False, plain="torch.logical_and(x, y)")
@promoting(number_second=False, modular=True)
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return torch.logical_and(x, y)


@primitive("LogicalOr", differentiable=False, plain="torch.logical_or(x, y)")
@promoting(number_second=False, modular=True)
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return torch.logical_or(x, y)


@primitive("LogicalNot", differentiable=False, plain="torch.logical_not(x)")
def logical_not(x: Tensor) -> Tensor:
    """`~x` is this too, so on integers it does not flip bits."""
    return torch.logical_not(x)


@primitive("BitwiseAnd", differentiable=False)
@promoting(modular=True)
def bitwise_and(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", _BITS)
    return torch.bitwise_and(x, y)


@primitive("BitwiseOr", differentiable=False)
@promoting(modular=True)
def bitwise_or(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", _BITS)
    return torch.bitwise_or(x, y)


@primitive("BitwiseXor", differentiable=False)
@promoting(modular=True)
def bitwise_xor(x: Tensor, y: Tensor) -> Tensor:
    expect_dtype(x, "x", _BITS)
    return torch.bitwise_xor(x, y)


@primitive("Invert", differentiable=False)
def invert(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INTEGERS)
    return torch.bitwise_not(widen(x, modular=True)).to(x.dtype)


@primitive("PopulationCount", differentiable=False)
def population_count(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INTEGERS)
    return unpack_bits(x).sum(-1, dtype=torch.uint8)


@primitive("Select", plain="torch.where(condition, x, y)")
def select(condition: Index, x: Operand, y: Operand) -> Tensor:
    expect_dtype(condition, "condition", (torch.bool,))
    return torch.where(condition, *promote(x, y))
