"""Comparisons, logic, bitwise operations and selection."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import INTEGERS, promote, promoting
from ops_map.registry import primitive
from ops_map.signatures import Index, Operand

_BITS = (torch.bool, *INTEGERS)


@primitive("Equal", differentiable=False)
@promoting(modular=True)
def equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.eq(x, y)


@primitive("NotEqual", differentiable=False)
@promoting(modular=True)
def not_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.ne(x, y)


@primitive("Less", differentiable=False)
@promoting()
def less(x: Tensor, y: Tensor) -> Tensor:
    return torch.lt(x, y)


@primitive("LessEqual", differentiable=False)
@promoting()
def less_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.le(x, y)


@primitive("Greater", differentiable=False)
@promoting()
def greater(x: Tensor, y: Tensor) -> Tensor:
    return torch.gt(x, y)


@primitive("GreaterEqual", differentiable=False)
@promoting()
def greater_equal(x: Tensor, y: Tensor) -> Tensor:
    return torch.ge(x, y)


@primitive("LogicalAnd", differentiable=False)
@promoting(number_second=False, modular=True)
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return torch.logical_and(x, y)


@primitive("LogicalOr", differentiable=False)
@promoting(number_second=False, modular=True)
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return torch.logical_or(x, y)


@primitive("LogicalNot", differentiable=False)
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


@primitive("Select")
def select(condition: Index, x: Operand, y: Operand) -> Tensor:
    expect_dtype(condition, "condition", (torch.bool,))
    return torch.where(condition, *promote(x, y))
