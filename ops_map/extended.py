"""Primitives that 2.x added. Those named `*Ext` take torch's arguments, all as inputs."""

import torch
from torch import Tensor

from ops_map.arithmetic import add, mul, sub
from ops_map.checks import expect_dtype, normalize_axes
from ops_map.dtypes import FLOATS, NAMES, as_tensor, is_inexact, result_dtype
from ops_map.picking import scatter_elements
from ops_map.reductions import reduce_sum
from ops_map.registry import primitive
from ops_map.signatures import AxisTuple, Index, Int, Ints, Number, Operand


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


@primitive("SumExt")
def sum_ext(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    dtype = dtype or (input.dtype if is_inexact(input.dtype) else torch.int64)
    return reduce_sum(input.to(dtype), () if dim is None else dim, keep_dims=keepdim)


@primitive("OnesLikeExt", differentiable=False)
def ones_like_ext(input: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones_like(input, dtype=dtype)


@primitive("ZerosLikeExt", differentiable=False)
def zeros_like_ext(input: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.zeros_like(input, dtype=dtype)


@primitive("LpNorm")
def lp_norm(
    input: Tensor,
    *,
    axis: AxisTuple = (),
    p: int = 2,
    keep_dims: bool = False,
    epsilon: float = 1e-12,
) -> Tensor:
    """The result is at least `epsilon`."""
    expect_dtype(input, "input", FLOATS)
    axes = normalize_axes(axis, input) or None
    return torch.linalg.vector_norm(input, p, axes, keep_dims).clamp(min=epsilon)


@primitive("Scatter", also=("ScatterValue",))
def scatter(input: Tensor, dim: Int, index: Index, src: Operand, reduce: str = "none") -> Tensor:
    return scatter_elements(input, index, src, dim, reduction=reduce)
