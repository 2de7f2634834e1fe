"""Folding batch normalization into a convolution's weights, for quantization-aware training.

From step `freeze_bn` on, the running statistics stand in for the batch's. They get no gradient.
The primitives that end in D are Ascend's, which have no step and so never freeze.
"""

from typing import Annotated

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import INTEGERS
from ops_map.environment import environment
from ops_map.quantization.fake_quantization import (
    Two,
    along,
    channel_sums,
    widened,
    with_gradient_of,
)
from ops_map.registry import primitive
from ops_map.signatures import Index, Probability, Ref, positive

Epsilon = Annotated[float, positive]
Tensors = tuple[Tensor, ...]


def _channels(x: Tensor, **named: Tensor) -> list[Tensor]:
    expect_rank(x, "x", 2, 8)
    return [along(values, name, x, 1) for name, values in named.items()]


def _is_live(global_step: Tensor, freeze_bn: int, is_training: bool = True) -> Tensor:
    expect_dtype(global_step, "global_step", INTEGERS)
    expect_shape(global_step, "global_step", (1,))
    return (global_step < freeze_bn) & is_training


def _count(x: Tensor) -> int:
    return x.numel() // x.shape[1]


def _moved(old: Two, batch: Two, count: int, momentum: float) -> Two:
    """The running mean and variance after a batch. The variance that is kept is unbiased."""
    unbiased = batch[1] * (count / max(count - 1, 1))
    mean, variance = (
        momentum * widened(before) + (1 - momentum) * now.detach()
        for before, now in zip(old, (batch[0], unbiased), strict=True)
    )
    return mean, variance


@primitive("BatchNormFold")
def batch_norm_fold(
    x: Tensor,
    mean: Ref,
    variance: Ref,
    global_step: Index,
    *,
    momentum: Probability = 0.9,
    epsilon: Epsilon = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensors:
    """The batch's mean and deviation (0 and 1 once frozen), then the running ones as they were."""
    _channels(x, mean=mean, variance=variance)
    live = _is_live(global_step, freeze_bn, is_training)
    spread, centre = torch.var_mean(widened(x), (0, *range(2, x.ndim)), correction=0)
    results = (
        torch.where(live, centre, 0),
        torch.where(live, (spread + epsilon).sqrt(), 1),
        mean.clone(),
        (widened(variance) + epsilon).sqrt(),
    )
    new_mean, new_variance = _moved((mean, variance), (centre, spread), _count(x), momentum)
    mean.copy_(torch.where(live, new_mean, mean))
    variance.copy_(torch.where(live, new_variance, variance))
    return tuple([result.to(x.dtype) for result in results])


@primitive("BatchNormFoldD")
def batch_norm_fold_d(
    x: Tensor,
    x_sum: Tensor,
    x_square_sum: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    momentum: Probability = 0.9,
    epsilon: Epsilon = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensors:
    """Gives x, BatchNormFold's results, and the new running statistics, which it does not write.

    The statistics come from the sums, but their gradient goes to x. The copy of x passes none.
    """
    total = _channels(x, x_sum=x_sum, x_square_sum=x_square_sum, mean=mean, variance=variance)[0]
    count, old = _count(x), (mean.detach(), variance.detach())
    centre = widened(x_sum).detach() / count
    spread = widened(x_square_sum).detach() / count - centre * centre
    deviations = widened(x) - centre.reshape(total.shape)
    batch_mean = with_gradient_of(centre, channel_sums(deviations, 1) / count)
    batch_variance = with_gradient_of(spread, channel_sums(deviations * deviations, 1) / count)
    results = (
        x.detach().clone(),
        batch_mean,
        (batch_variance + epsilon).sqrt(),
        old[0].clone(),
        (widened(old[1]) + epsilon).sqrt(),
        *_moved(old, (centre, spread), count, momentum),
    )
    return tuple([result.to(x.dtype) for result in results])


@primitive("BatchNormFoldGradD")
def batch_norm_fold_grad_d(
    d_batch_mean: Tensor,
    d_batch_std: Tensor,
    x: Tensor,
    batch_mean: Tensor,
    batch_std: Tensor,
    *,
    epsilon: Epsilon = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensor:
    """Uses the statistics that it is given, which hold `epsilon` already."""
    d_mean, d_std = _channels(x, d_batch_mean=d_batch_mean, d_batch_std=d_batch_std)
    mean, std = _channels(x, batch_mean=batch_mean, batch_std=batch_std)
    return ((d_mean + d_std * (widened(x) - mean) / std) / _count(x)).to(x.dtype)


@primitive("BatchNormFoldGrad")
def batch_norm_fold_grad(
    d_batch_mean: Tensor,
    d_batch_std: Tensor,
    x: Tensor,
    batch_mean: Tensor,
    batch_std: Tensor,
    global_step: Index,
    *,
    epsilon: Epsilon = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensor:
    """Uses the statistics that it is given, which hold `epsilon` already."""
    dx = batch_norm_fold_grad_d(d_batch_mean, d_batch_std, x, batch_mean, batch_std)
    return torch.where(_is_live(global_step, freeze_bn, is_training), dx, 0)


@primitive("CorrectionMul")
def correction_mul(
    x: Tensor, batch_std: Tensor, running_std: Tensor, *, channel_axis: int = 0
) -> Tensor:
    above = along(batch_std, "batch_std", x, channel_axis)
    below = along(running_std, "running_std", x, channel_axis).detach()
    return (widened(x) * above / below).to(x.dtype)


@primitive("CorrectionMulGrad", differentiable=False)
def correction_mul_grad(
    dout: Tensor, x: Tensor, batch_std: Tensor, running_std: Tensor, *, channel_axis: int = 0
) -> Two:
    """On the Ascend target the second result is not summed: CorrectionMulGradReduce does that."""
    expect_shape(dout, "dout", x.shape)
    dx = correction_mul(dout, batch_std, running_std, channel_axis=channel_axis)
    terms = widened(dout) * x / along(running_std, "running_std", x, channel_axis)
    if environment.target != "Ascend":
        terms = channel_sums(terms, channel_axis)
    return dx, terms.to(x.dtype)


@primitive("CorrectionMulGradReduce")
def correction_mul_grad_reduce(mul_dx: Tensor, *, channel_axis: int = 0) -> Tensor:
    return channel_sums(mul_dx, channel_axis)


@primitive("BatchNormFold2D")
def batch_norm_fold2_d(
    x: Tensor,
    beta: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    *,
    freeze_bn: int = 0,
) -> Tensor:
    beta, gamma, running = _channels(x, beta=beta, gamma=gamma, running_std=running_std)
    std, mean = _channels(x, batch_std=batch_std, batch_mean=batch_mean)
    return (widened(x) * (running.detach() / std) + (beta - gamma * mean / std)).to(x.dtype)


@primitive("BatchNormFold2")
def batch_norm_fold2(
    x: Tensor,
    beta: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    running_mean: Tensor,
    global_step: Index,
    *,
    freeze_bn: int = 0,
) -> Tensor:
    _channels(
        x,
        batch_std=batch_std,
        batch_mean=batch_mean,
        running_std=running_std,
        running_mean=running_mean,
    )
    live = _is_live(global_step, freeze_bn)
    std = torch.where(live, batch_std, running_std.detach())
    mean = torch.where(live, batch_mean, running_mean.detach())
    return batch_norm_fold2_d(x, beta, gamma, std, mean, running_std)


@primitive("BatchNormFold2Grad", differentiable=False)
def batch_norm_fold2_grad(
    dout: Tensor,
    x: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    running_mean: Tensor,
    global_step: Index,
    *,
    freeze_bn: int = 0,
) -> Tensors:
    """The gradients of batch_std, batch_mean, beta, gamma and x."""

    def forward(std: Tensor, mean: Tensor, beta: Tensor, gamma: Tensor, x: Tensor) -> Tensor:
        fixed = (running_std, running_mean, global_step)
        return batch_norm_fold2(x, beta, gamma, std, mean, *fixed, freeze_bn=freeze_bn)

    expect_shape(dout, "dout", x.shape)
    inputs = (batch_std, batch_mean, torch.zeros_like(gamma), gamma, x)
    return pullback(forward, dout.to(x.dtype), *inputs)


@primitive("BatchNormFold2GradReduce")
def batch_norm_fold2_grad_reduce(dout: Tensor, x: Tensor, *, freeze_bn: bool | int = False) -> Two:
    """Each channel's sum of `dout`, and of `dout` times x."""
    expect_shape(dout, "dout", x.shape)
    return channel_sums(dout, 1), channel_sums(widened(dout) * x, 1).to(x.dtype)


@primitive("BatchNormFold2GradD", differentiable=False)
def batch_norm_fold2_grad_d(
    dout: Tensor,
    dout_reduce: Tensor,
    dout_x_reduce: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    *,
    freeze_bn: bool | int = False,
) -> Tensors:
    """The gradients of batch_std, batch_mean, gamma and x, from BatchNormFold2GradReduce's sums."""
    _channels(
        dout,
        dout_reduce=dout_reduce,
        dout_x_reduce=dout_x_reduce,
        gamma=gamma,
        batch_mean=batch_mean,
    )
    dx = correction_mul(dout, running_std, batch_std, channel_axis=1)
    shift = -widened(dout_reduce) / batch_std
    d_std = (
        -(shift * gamma * batch_mean + widened(dout_x_reduce) * running_std / batch_std) / batch_std
    )
    return tuple(
        [result.to(dout.dtype) for result in (d_std, shift * gamma, shift * batch_mean, dx)]
    )
