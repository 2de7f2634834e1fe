"""Normalisation."""

from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, as_tensor
from ops_map.registry import operation, primitive
from ops_map.signatures import DataFormat, Probability, Ref, within
from ops_map.windows import channels_first, restore_format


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
    # F.batch_norm refuses a batch of one value per channel, and MindSpore does not.
    result = torch.batch_norm(ready, scale, bias, mean, variance, True, momentum, epsilon, True)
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
    result = F.batch_norm(ready, mean.detach(), variance.detach(), scale, bias, eps=epsilon)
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
    epsilon: Annotated[float, within(0, 1, ends="(]")] = 1e-5,
    momentum: Probability = 0.1,
    data_format: DataFormat = "NCHW",
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Five results: the output, two of zeros, and the mean and variance that were used.

    MindSpore's kernels disagree with one another about the last four.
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
    else:
        result = normalize_frozen(
            x, scale, bias, mean, variance, epsilon=epsilon, data_format=data_format
        )
        mean, variance = mean.detach().clone(), variance.detach().clone()
    return result, torch.zeros_like(mean), torch.zeros_like(mean), mean, variance
