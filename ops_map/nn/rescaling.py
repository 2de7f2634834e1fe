"""Sums of squares, and normalisation by them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape, normalize_axes
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, NonNegativeInt, whole
from ops_map.surrogates import at_least_float32, with_slope_of


def _one_axis(name: str, value: Any) -> tuple[int, ...]:
    axes = (value,) if isinstance(value, int) else whole(name, value)
    if len(axes) != 1:
        raise TypeError(f"'{name}' must name exactly one axis, but is {value!r}.")
    return axes


OneAxis: TypeAlias = Annotated[int | Sequence[int], _one_axis]


@operation("Norm")
def euclidean_norm(x: Tensor, *, axis: Axes, keep_dims: bool) -> Tensor:
    """No axis means every axis. The slope at the origin is 0, where MindSpore's is NaN."""
    expect_dtype(x, "x", FLOATS)
    return torch.linalg.vector_norm(x, dim=normalize_axes(axis, x) or None, keepdim=keep_dims)


@primitive("L2Normalize")
def l2_normalize(x: Tensor, *, axis: OneAxis = 0, epsilon: float = 1e-4) -> Tensor:
    """`epsilon` bounds the sum of squares, as documented. MindSpore's GPU kernel bounds the norm.

    Below that bound the gradient is still L2NormalizeGrad's, which is not the true slope.
    """
    expect_dtype(x, "x", FLOATS)
    wide = at_least_float32(x)
    squares = wide.square().sum(normalize_axes(axis, x), keepdim=True)
    y = wide / squares.clamp(min=epsilon).sqrt()
    # The Jacobian is symmetric, so applying the pullback to x gives a line with that Jacobian.
    line = l2_normalize_grad(wide.detach(), y.detach(), wide, axis=axis, epsilon=epsilon)
    return torch.where(squares < epsilon, with_slope_of(y, line), y).to(x.dtype)


@primitive("L2NormalizeGrad")
def l2_normalize_grad(
    x: Tensor, y: Tensor, dy: Tensor, *, axis: OneAxis = 0, epsilon: float = 1e-4
) -> Tensor:
    """Here `epsilon` bounds the norm."""
    expect_dtype(x, "x", FLOATS)
    expect_shape(y, "y", x.shape)
    expect_shape(dy, "dy", x.shape)
    along, dy = normalize_axes(axis, x), at_least_float32(dy)
    norm = torch.linalg.vector_norm(at_least_float32(x), dim=along, keepdim=True)
    return ((dy - y * (y * dy).sum(along, keepdim=True)) / norm.clamp(min=epsilon)).to(x.dtype)


@primitive(
    "LRN",
    ops='lrn(x, depth_radius=5, bias=1.0, alpha=1.0, beta=0.5, norm_region="ACROSS_CHANNELS")',
)
def lrn(
    x: Tensor,
    *,
    depth_radius: NonNegativeInt = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: Literal["ACROSS_CHANNELS"] = "ACROSS_CHANNELS",
) -> Tensor:
    """`alpha` scales the window's sum of squares; in torch it scales their mean."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", FLOATS)
    size = 2 * depth_radius + 1
    return F.local_response_norm(at_least_float32(x), size, alpha * size, beta, bias).to(x.dtype)


@primitive("LRNGrad")
def lrn_grad(
    dy: Tensor,
    x: Tensor,
    y: Tensor,
    *,
    depth_radius: NonNegativeInt = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Tensor:
    """`y` is recomputed from `x`."""
    expect_shape(dy, "dy", x.shape)
    expect_shape(y, "y", x.shape)
    return pullback(
        lambda x: lrn(x, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta), dy, x
    )[0]
