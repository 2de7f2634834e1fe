"""Normalisation over groups of channels, and over the last axes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype, expect_rank, expect_shape, normalize_axis
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints
from ops_map.surrogates import at_least_float32, with_slope_of
from ops_map.torch_private import is_exporting


def tracking(
    x: Tensor, mean: Tensor, inverse_std: Tensor, axes: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Saved statistics of `x` over `axes`, tied to `x` again so that second derivatives hold."""
    mean = with_slope_of(mean, x.mean(tuple(axes), keepdim=True))
    variance = (x - mean).square().mean(tuple(axes), keepdim=True)
    inverse_std = inverse_std.detach()
    return mean, inverse_std * torch.rsqrt(1 + (variance - variance.detach()) * inverse_std**2)


def through_statistics(
    d_unit: Tensor, unit: Tensor, inverse_std: Tensor, axes: Sequence[int]
) -> Tensor:
    """The gradient for x, given that for `unit`, which is x standardised over `axes`."""
    shift = d_unit.mean(tuple(axes), keepdim=True)
    stretch = (d_unit * unit).mean(tuple(axes), keepdim=True)
    return (d_unit - shift - unit * stretch) * inverse_std


@operation("GroupNorm")
def group_norm(x: Tensor, gamma: Tensor, beta: Tensor, *, groups: int, epsilon: float) -> Tensor:
    """The result has the wider of the input's and the parameters' dtypes."""
    expect_rank(x, "x", 2, 8)
    expect_dtype(x, "x", FLOATS)
    if x.shape[1] != len(gamma):
        raise ValueError(f"'x' must have {len(gamma)} channels, but has shape {tuple(x.shape)}.")
    dtype = torch.promote_types(x.dtype, gamma.dtype)
    # F.group_norm refuses a single value per group, and MindSpore does not.
    flat = flat_maps(x.to(dtype), gamma)
    result = torch.group_norm(flat, groups, gamma.to(dtype), beta.to(dtype), epsilon)
    return result if flat.ndim == x.ndim else result.view(x.shape)


def _layer_axes(
    x: Tensor, begin_norm_axis: int, begin_params_axis: int, **parameters: Tensor
) -> tuple[int, ...]:
    """The axes that are normalised, once the inputs are checked."""
    expect_rank(x, "x", 1, 8)
    expect_dtype(x, "x", FLOATS)
    for name, tensor in parameters.items():
        expect_shape(tensor, name, x.shape[normalize_axis(begin_params_axis, x) :])
    return tuple(range(normalize_axis(begin_norm_axis, x), x.ndim))


@operation("LayerNorm")
def normalize_layer(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    begin_norm_axis: int,
    begin_params_axis: int,
    epsilon: float,
) -> Tensor:
    """Unlike in torch, the parameters need not span the same axes as the statistics."""
    axes = _layer_axes(x, begin_norm_axis, begin_params_axis, gamma=gamma, beta=beta)
    shape = x.shape[axes[0] :]
    if gamma.ndim == len(axes) and x.dtype == gamma.dtype == beta.dtype:
        return F.layer_norm(x, shape, gamma, beta, epsilon)
    return (F.layer_norm(at_least_float32(x), shape, eps=epsilon) * gamma + beta).to(x.dtype)


@primitive("LayerNorm")
def layer_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, the mean and the variance. The last two pass no gradient.

    `epsilon` is used as documented. MindSpore 1.3's CPU and GPU kernels ignore it.
    """
    result = normalize_layer(
        x,
        gamma,
        beta,
        begin_norm_axis=begin_norm_axis,
        begin_params_axis=begin_params_axis,
        epsilon=epsilon,
    )
    axes = _layer_axes(x, begin_norm_axis, begin_params_axis)
    variance, mean = torch.var_mean(at_least_float32(x.detach()), axes, correction=0, keepdim=True)
    return result, mean, variance


@primitive("LayerNormGrad")
def layer_norm_grad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-12,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients for x, gamma and beta. MindSpore sets `epsilon` only by `add_prim_attr`."""
    axes = _layer_axes(x, begin_norm_axis, begin_params_axis, gamma=gamma)
    expect_shape(dy, "dy", x.shape)
    kept = (*x.shape[: axes[0]], *[1] * len(axes))
    wide, dy = at_least_float32(x), at_least_float32(dy)
    inverse_std = torch.rsqrt(at_least_float32(variance).reshape(kept) + epsilon)
    mean, inverse_std = tracking(wide, mean.reshape(kept), inverse_std, axes)
    unit = (wide - mean) * inverse_std
    return (
        through_statistics(dy * gamma, unit, inverse_std, axes).to(x.dtype),
        (dy * unit).reshape(-1, *gamma.shape).sum(0).to(gamma.dtype),
        dy.reshape(-1, *gamma.shape).sum(0).to(gamma.dtype),
    )


@primitive("LayerNormGradGrad", differentiable=False)
def layer_norm_grad_grad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    grad_dx: Tensor,
    grad_dg: Tensor,
    grad_db: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
) -> tuple[Tensor, ...]:
    """LayerNormGrad's gradients for x, dy and gamma."""
    expect_shape(grad_dx, "grad_dx", x.shape)

    def first(x: Tensor, dy: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return layer_norm_grad(
            x,
            dy,
            variance,
            mean,
            gamma,
            begin_norm_axis=begin_norm_axis,
            begin_params_axis=begin_params_axis,
        )

    seeds = (grad_dx, grad_dg.reshape(gamma.shape), grad_db.reshape(gamma.shape))
    return pullback(first, seeds, x, dy, gamma)


@operation(
    "layer_norm",
    ops="layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
    mint_nn="layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
)
def layer_norm_ext(
    x: Tensor, shape: Ints, weight: Tensor | None, bias: Tensor | None, *, eps: float
) -> Tensor:
    return F.layer_norm(x, as_ints(shape, "normalized_shape"), weight, bias, eps)


def flat_maps(x: Tensor, weight: Tensor | None) -> Tensor:
    """`x` as torch's CPU kernels normalise it rightly under a gradient. With an axis of size 1,
    they mistake the layout of an image or of its gradient; with three axes they cannot."""
    is_taped = x.requires_grad or (weight is not None and weight.requires_grad)
    # The simulated GPU computes with those kernels too, and cuDNN's have not been tried.
    is_ambiguous = (x.is_cpu or x.is_cuda) and x.ndim > 3 and not is_exporting()
    is_ambiguous = is_ambiguous and any(size == 1 for size in x.shape)
    return x.flatten(2) if is_taped and is_ambiguous else x


@operation("group_norm", ops="group_norm", mint_nn="group_norm")
def group_norm_ext(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    if weight is None and bias is not None:  # torch then fails in the gradient.
        weight = torch.ones_like(bias)
    return F.group_norm(flat_maps(input, weight), num_groups, weight, bias, eps).view(input.shape)
