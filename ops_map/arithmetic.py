"""Elementwise arithmetic on two or more inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.checks import expect_same_dtype, expect_shape, expect_tensors
from ops_map.dtypes import as_inexact, is_inexact, promoting
from ops_map.generations import means_old
from ops_map.registry import primitive
from ops_map.torch_private import assert_async


def _integer_divisor(y: Tensor) -> Tensor:
    """A fused kernel that divides an integer by zero kills the process, so never let one."""
    assert_async((y != 0).all(), "an integer was divided by zero.")
    return torch.where(y == 0, torch.ones_like(y), y)


@primitive("Add", also=("TensorAdd",))
@promoting(modular=True)
def add(x: Tensor, y: Tensor) -> Tensor:
    return torch.add(x, y)


@primitive("Sub")
@promoting(modular=True)
def sub(x: Tensor, y: Tensor) -> Tensor:
    """Unlike in torch, bools may be subtracted."""
    return torch.logical_xor(x, y) if x.dtype == torch.bool else torch.sub(x, y)


@primitive("Mul")
@promoting(modular=True)
def mul(x: Tensor, y: Tensor) -> Tensor:
    return torch.mul(x, y)


@primitive("RealDiv")
@promoting()
def real_div(x: Tensor, y: Tensor) -> Tensor:
    """Integers stay integers, rounded towards zero."""
    if is_inexact(x.dtype):
        return torch.div(x, y)
    return torch.div(x, _integer_divisor(y), rounding_mode="trunc")


@primitive("Div")
@promoting()
def div(x: Tensor, y: Tensor) -> Tensor:
    """Integers give float32, or in older releases integers rounded towards zero."""
    if is_inexact(x.dtype) or means_old("int_division"):
        return real_div(x, y)
    return torch.div(as_inexact(x), as_inexact(y))


@primitive("FloorDiv", differentiable=False)
@promoting()
def floor_div(x: Tensor, y: Tensor) -> Tensor:
    y = y if is_inexact(x.dtype) else _integer_divisor(y)
    return torch.div(x, y, rounding_mode="floor")


@primitive("TruncateDiv", differentiable=False)
@promoting()
def truncate_div(x: Tensor, y: Tensor) -> Tensor:
    y = y if is_inexact(x.dtype) else _integer_divisor(y)
    return torch.div(x, y, rounding_mode="trunc")


@primitive("FloorMod")
@promoting()
def floor_mod(x: Tensor, y: Tensor) -> Tensor:
    return torch.remainder(x, y if is_inexact(x.dtype) else _integer_divisor(y))


@primitive("Mod", also=("TruncateMod",))
@promoting()
def mod(x: Tensor, y: Tensor) -> Tensor:
    return torch.fmod(x, y if is_inexact(x.dtype) else _integer_divisor(y))


@primitive("Pow")
@promoting()
def pow_(x: Tensor, y: Tensor) -> Tensor:
    return torch.pow(x, y)


@primitive("Maximum")
@promoting(number_second=False)
def maximum(x: Tensor, y: Tensor) -> Tensor:
    return torch.maximum(x, y)


@primitive("Minimum")
@promoting(number_second=False)
def minimum(x: Tensor, y: Tensor) -> Tensor:
    return torch.minimum(x, y)


@primitive("AddN")
def add_n(x: Sequence[Tensor]) -> Tensor:
    """The inputs do not broadcast."""
    expect_tensors(x, "x")
    total = x[0].clone() if len(x) == 1 else x[0]
    for term in x[1:]:
        expect_shape(term, "x", total.shape)
        expect_same_dtype(total, term)
        total = add(total, term)
    return total
