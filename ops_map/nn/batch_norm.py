"""Normalisation by the statistics of a batch or an instance, which keeps running averages."""

import math
from typing import Annotated, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.collectives import all_reduce
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, as_tensor
from ops_map.environment import environment
from ops_map.nn.normalization import flat_maps, through_statistics, tracking
from ops_map.registry import operation, primitive
from ops_map.signatures import DataFormat, Many, Probability, Ref, within
from ops_map.surrogates import at_least_float32, with_slope_of
from ops_map.windows import channels_first, restore_format


@primitive("BatchNormGradGrad", differentiable=False)
def batch_norm_grad_grad(
    x: Tensor,
    dy: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    dout_dx: Tensor,
    dout_dscale: Tensor,
    dout_dbias: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: DataFormat = "NCHW",
) -> Many:
    """The gradients for x, dy and scale, of BatchNormGrad's three results."""
    expect_rank(x, "x", 2, 4)
    expect_dtype(x, "x", FLOATS)
    wide, axes = environment.widest_float, (0, *range(2, x.ndim))
    full = [channels_first(t.to(wide), data_format) for t in (x, dy, dout_dx)]
    vectors = (scale, mean, variance, dout_dscale, dout_dbias)
    own = [t.to(wide).reshape((1, -1) + (1,) * (x.ndim - 2)) for t in vectors]

    def gradients(x: Tensor, dy: Tensor, scale: Tensor) -> Many:
        centre, spread = own[1], own[2]
        if is_training:
            centre = with_slope_of(centre, x.mean(axes, True))
            spread = with_slope_of(spread, (x - centre).square().mean(axes, True))
        inverse = (spread + epsilon).rsqrt()
        normal = (x - centre) * inverse
        shared = dy.mean(axes, True) + normal * (dy * normal).mean(axes, True) if is_training else 0
        return scale * inverse * (dy - shared), (dy * normal).sum(axes, True), dy.sum(axes, True)

    dx, ddy, dscale = pullback(gradients, (full[2], own[3], own[4]), full[0], full[1], own[0])
    first = [restore_format(t, data_format).to(x.dtype) for t in (dx, ddy)]
    return *first, dscale.flatten().to(scale.dtype)


@operation("SyncBatchNorm")
def normalize_across_processes(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Ref,
    variance: Ref,
    *,
    epsilon: float,
    momentum: float,
    team: int,
    teams: int,
) -> Tensor:
    """BatchNorm over the batches of the processes in `team`. Every process must call it."""
    expect_dtype(x, "x", FLOATS)
    wide = x.movedim(1, -1).to(torch.promote_types(x.dtype, mean.dtype))

    def team_total(values: Tensor) -> Tensor:
        # Each team adds into its own row, so one reduction over the world serves them all.
        return all_reduce(F.pad(values.unsqueeze(0), (0, 0, team, teams - team - 1)))[team]

    rows = wide.flatten(0, -2)
    sums = team_total(F.pad(rows.sum(0), (0, 1), value=len(rows)))
    count = sums[-1].detach()
    centre = sums[:-1] / count
    spread = team_total((rows - centre).square().sum(0)) / count
    mean.lerp_(centre.detach().to(mean.dtype), momentum)
    unbiased = spread.detach() * count / (count - 1).clamp(min=1)
    variance.lerp_(unbiased.to(mean.dtype), momentum)
    result = (wide - centre) * torch.rsqrt(spread + epsilon) * scale + bias
    return result.movedim(-1, 1).to(x.dtype)


Epsilon: TypeAlias = Annotated[float, within(0, 1, ends="(]")]


def _prepare(x: Tensor, data_format: str, **per_channel: Tensor) -> Tensor:
    """`x` with its channels first, in a dtype that torch accepts beside the parameters'."""
    expect_rank(x, "x", 2, 5)
    expect_dtype(x, "x", FLOATS)
    x = channels_first(x, data_format)
    for name, tensor in per_channel.items():
        expect_shape(tensor, name, (x.shape[1],))
    dtype = per_channel["mean"].dtype
    return x if dtype == torch.float32 and x.dtype != torch.float64 else x.to(dtype)


@operation("BatchNorm")
def normalize_batch(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Ref,
    variance: Ref,
    *,
    epsilon: float,
    momentum: float,
    data_format: str,
) -> Tensor:
    """Normalise by the batch's own statistics, and move `mean` and `variance` towards them."""
    ready = _prepare(x, data_format, scale=scale, bias=bias, mean=mean, variance=variance)
    scale, bias = as_tensor(scale, mean.dtype), as_tensor(bias, mean.dtype)
    if ready.numel() == ready.shape[1]:
        # As in MindSpore, one value per channel has an output, and a variance of NaN.
        twice, rest = torch.cat((ready, ready)), (True, momentum, epsilon, True)
        result = torch.batch_norm(twice, scale, bias, mean, variance.clone(), *rest)[:1]
        variance.fill_(math.nan)
    else:
        rest = (True, momentum, epsilon, True)
        flat = torch.batch_norm(flat_maps(ready, scale), scale, bias, mean, variance, *rest)
        result = flat if flat.ndim == ready.ndim else flat.view(ready.shape)
    return restore_format(as_tensor(result, x.dtype), data_format)


@operation("BatchNorm")
def normalize_frozen(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    data_format: str,
) -> Tensor:
    ready = _prepare(x, data_format, scale=scale, bias=bias, mean=mean, variance=variance)
    scale, bias = as_tensor(scale, mean.dtype), as_tensor(bias, mean.dtype)
    statistics = mean.detach(), variance.detach()
    flat = F.batch_norm(flat_maps(ready, scale), *statistics, scale, bias, eps=epsilon)
    result = flat if flat.ndim == ready.ndim else flat.view(ready.shape)
    return restore_format(as_tensor(result, x.dtype), data_format)


@primitive("BatchNorm")
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Ref,
    variance: Ref,
    *,
    is_training: bool = False,
    epsilon: Epsilon = 1e-5,
    momentum: Probability = 0.1,
    data_format: DataFormat = "NCHW",
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Five results: the output, two of zeros, and the mean and variance that were used.

    MindSpore's kernels disagree with one another about the last four. In training on the GPU
    target, the last is 1 / sqrt(variance + epsilon), and BatchNormGrad expects that.
    """
    if is_training:
        result = normalize_batch(
            x,
            scale,
            bias,
            mean,
            variance,
            epsilon=epsilon,
            momentum=momentum,
            data_format=data_format,
        )
        batch = channels_first(x.detach(), data_format).to(mean.dtype)
        variance, mean = torch.var_mean(batch, (0, *range(2, x.ndim)), correction=0)
        if environment.target == "GPU":
            variance = torch.rsqrt(variance + epsilon)
    else:
        result = normalize_frozen(
            x, scale, bias, mean, variance, epsilon=epsilon, data_format=data_format
        )
        mean, variance = mean.detach().clone(), variance.detach().clone()
    return result, torch.zeros_like(mean), torch.zeros_like(mean), mean, variance


def _by_channel(x: Tensor, data_format: str, **vectors: Tensor) -> list[Tensor]:
    """`x` with its channels first, then `vectors` shaped to broadcast with it, all widened."""
    expect_rank(x, "x", 2, 5)
    expect_dtype(x, "x", FLOATS)
    x = channels_first(x, data_format)
    for name, vector in vectors.items():
        expect_shape(vector, name, (x.shape[1],))
    shape = (1, x.shape[1]) + (1,) * (x.ndim - 2)
    return [at_least_float32(t) for t in (x, *[v.reshape(shape) for v in vectors.values()])]


def _batch_axes(x: Tensor) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


def _batch_gradients(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    inverse_std: Tensor,
    is_training: bool,
    data_format: str,
) -> tuple[Tensor, Tensor, Tensor]:
    expect_shape(dy, "dy", x.shape)
    wide, gain, mean, inverse_std = _by_channel(
        x, data_format, scale=scale, saved_mean=mean.detach(), saved_variance=inverse_std.detach()
    )
    dy, axes = at_least_float32(channels_first(dy, data_format)), _batch_axes(x)
    if is_training:
        mean, inverse_std = tracking(wide, mean, inverse_std, axes)
    unit = (wide - mean) * inverse_std
    dx = through_statistics(dy, unit, inverse_std, axes) if is_training else dy * inverse_std
    return (
        restore_format((dx * gain).to(x.dtype), data_format),
        (dy * unit).sum(axes).to(scale.dtype),
        dy.sum(axes).to(scale.dtype),
    )


@primitive("BatchNormGrad")
def batch_norm_grad(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    reserve: Tensor | None = None,
    *,
    is_training: bool = False,
    epsilon: Epsilon = 1e-5,
    data_format: DataFormat = "NCHW",
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients for x, scale and bias. `reserve` is cuDNN's scratch space."""
    spread = at_least_float32(saved_variance)
    inverted = is_training and environment.target == "GPU"
    inverse_std = spread if inverted else torch.rsqrt(spread + epsilon)
    return _batch_gradients(dy, x, scale, saved_mean, inverse_std, is_training, data_format)


@primitive("BNTrainingReduce", differentiable=False)
def bn_training_reduce(x: Tensor, *, data_format: DataFormat = "NCHW") -> tuple[Tensor, Tensor]:
    """Each channel's sum, and its sum of squares."""
    expect_rank(x, "x", 4)
    (wide,) = _by_channel(x, data_format)
    return wide.sum(_batch_axes(x)).to(x.dtype), wide.square().sum(_batch_axes(x)).to(x.dtype)


@primitive("BNTrainingUpdate", differentiable=False)
def bn_training_update(
    x: Tensor,
    total: Tensor,
    square_sum: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Ref,
    variance: Ref,
    *,
    isRef: bool = True,
    epsilon: Epsilon = 1e-5,
    factor: Probability = 0.1,
    data_format: DataFormat = "NCHW",
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The output, the moved mean and variance, and the batch's. `isRef` moves them in place."""
    expect_rank(x, "x", 4)
    expect_shape(square_sum, "square_sum", total.shape)
    _prepare(x, data_format, sum=total, mean=mean, variance=variance)
    count = x.numel() // total.numel()
    centre = total.to(mean.dtype) / count
    spread = square_sum.to(mean.dtype) / count - centre.square()
    result = normalize_frozen(
        x, scale, offset, centre, spread, epsilon=epsilon, data_format=data_format
    )
    new_mean = torch.lerp(mean, centre, factor)
    new_variance = torch.lerp(variance, spread * (count / max(count - 1, 1)), factor)
    if isRef:
        mean.copy_(new_mean)
        variance.copy_(new_variance)
    return result, new_mean, new_variance, centre, spread


@primitive("BNTrainingUpdateGrad", differentiable=False)
def bn_training_update_grad(
    grads: Tensor,
    x: Tensor,
    batch_mean: Tensor,
    batch_variance: Tensor,
    *,
    epsilon: float = 0.0001,
    data_format: DataFormat = "NCHW",
) -> tuple[Tensor, Tensor]:
    """The gradients for scale and offset."""
    scale, inverse_std = torch.ones_like(batch_mean), torch.rsqrt(batch_variance + epsilon)
    return _batch_gradients(grads, x, scale, batch_mean, inverse_std, False, data_format)[1:]


@primitive("BNTrainingReduceGrad", differentiable=False)
def bn_training_reduce_grad(
    grads: Tensor,
    x: Tensor,
    diff_scale: Tensor,
    diff_offset: Tensor,
    scale: Tensor,
    batch_mean: Tensor,
    batch_variance: Tensor,
    *,
    epsilon: float = 0.0001,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """The gradient for x, from sums that the caller may have gathered over several devices."""
    expect_shape(grads, "grads", x.shape)
    wide, diff_scale, diff_offset, scale, mean, variance = _by_channel(
        x,
        data_format,
        diff_scale=diff_scale,
        diff_offset=diff_offset,
        scale=scale,
        batch_mean=batch_mean,
        batch_variance=batch_variance,
    )
    inverse_std = torch.rsqrt(variance + epsilon)
    shared = (diff_offset + (wide - mean) * inverse_std * diff_scale) / (x.numel() // mean.numel())
    dx = (channels_first(grads, data_format) - shared) * scale * inverse_std
    return restore_format(dx.to(grads.dtype), data_format)


def _instances_as_channels(x: Tensor) -> Tensor:
    return x.reshape(1, x.shape[0] * x.shape[1], math.prod(x.shape[2:]))


@primitive("InstanceNorm")
def instance_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Ref,
    variance: Ref,
    *,
    epsilon: Epsilon = 1e-5,
    momentum: Probability = 0.1,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, then the mean and 1 / sqrt(variance + epsilon) of each of the N * C instances.

    The moving statistics are updated as documented. MindSpore's kernel loses that update.
    """
    expect_rank(x, "x", 3, 5)
    _prepare(x, "NCHW", gamma=gamma, beta=beta, mean=mean, variance=variance)
    rows, batch = _instances_as_channels(x), x.shape[0]
    gamma, beta, means, variances = [t.repeat(batch) for t in (gamma, beta, mean, variance)]
    result = normalize_batch(
        rows, gamma, beta, means, variances, epsilon=epsilon, momentum=momentum, data_format="NCHW"
    )
    mean.copy_(means.reshape(batch, -1).mean(0))
    variance.copy_(variances.reshape(batch, -1).mean(0))
    spread, centre = torch.var_mean(rows.detach().to(mean.dtype), (0, 2), correction=0)
    return result.reshape(x.shape), centre, torch.rsqrt(spread + epsilon)


@primitive("InstanceNormGrad")
def instance_norm_grad(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    *,
    epsilon: float = 0.0,
    momentum: float = 0.1,
) -> tuple[Tensor, Tensor, Tensor]:
    """The saved statistics are InstanceNorm's, so they already hold its epsilon."""
    expect_rank(x, "x", 3, 5)
    expect_shape(dy, "dy", x.shape)
    expect_shape(gamma, "gamma", x.shape[1:2])
    rows = _instances_as_channels(x)
    dx, d_gamma, d_beta = _batch_gradients(
        dy.reshape(rows.shape), rows, gamma.repeat(len(x)), saved_mean, saved_variance, True, "NCHW"
    )
    pairs = x.shape[:2]
    return dx.reshape(x.shape), d_gamma.reshape(pairs).sum(0), d_beta.reshape(pairs).sum(0)
