"""2.x's normalisations that hand their statistics to a gradient, or to other processes.

`rstd` and `invstd` are 1 / sqrt(variance + epsilon).
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.nn import batch_norm, normalization
from ops_map.nn.batch_norm import Epsilon
from ops_map.nn.normalization import through_statistics
from ops_map.registry import primitive
from ops_map.signatures import DataFormat, Index, Ints, Many, Probability, Ref, Two
from ops_map.surrogates import at_least_float32


def _statistics(x: Tensor, axes: Sequence[int], epsilon: float) -> Two:
    wide = at_least_float32(x.detach())
    variance, mean = torch.var_mean(wide, tuple(axes), correction=0, keepdim=True)
    return mean, torch.rsqrt(variance + epsilon)


def _batch_axes(x: Tensor) -> tuple[int, ...]:
    expect_rank(x, "input", 2, 8)
    return (0, *range(2, x.ndim))


def _per_channel(x: Tensor, vector: Tensor) -> Tensor:
    return vector.reshape((-1,) + (1,) * (x.ndim - 2))


def _affine_gradients(
    dy: Tensor, unit: Tensor, rstd: Tensor, gamma: Tensor, axes: Sequence[int] | None
) -> Many:
    """For x, gamma and beta, where `unit` is x standardised over `axes`, or by constants."""
    wide = at_least_float32(dy)
    d_unit = wide * gamma
    dx = d_unit * rstd if axes is None else through_statistics(d_unit, unit, rstd, axes)
    sums = [part.sum_to_size(gamma.shape).to(gamma.dtype) for part in (wide * unit, wide.clone())]
    return dx.to(dy.dtype), *sums


@primitive("LayerNormExt")
def layer_norm_and_statistics(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Many:
    shape = as_ints(normalized_shape, "normalized_shape")
    result = F.layer_norm(input, shape, weight, bias, eps)
    return result, *_statistics(input, range(-len(shape), 0), eps)


@primitive("LayerNormGradExt", differentiable=False)
def layer_norm_grad_ext(
    dy: Tensor,
    x: Tensor,
    normalized_shape: Ints,
    mean: Tensor,
    variance: Tensor,
    gamma: Tensor,
    beta: Tensor,
    output_mask: Ints = (1, 1, 1),
) -> Many:
    """Despite its name, `variance` is LayerNormExt's rstd."""
    expect_dtype(x, "x", FLOATS)
    axes = range(-len(as_ints(normalized_shape, "normalized_shape")), 0)
    return _affine_gradients(dy, (x - mean) * variance, variance, gamma, axes)


@primitive("LayerNormV3")
def layer_norm_v3(
    input_x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> Many:
    """LayerNorm, with the rstd in place of the variance."""
    axes = {"begin_norm_axis": begin_norm_axis, "begin_params_axis": begin_params_axis}
    result, mean, variance = normalization.layer_norm(input_x, gamma, beta, epsilon=epsilon, **axes)
    return result, mean, torch.rsqrt(variance + epsilon)


@primitive("LayerNormGradV3", differentiable=False)
def layer_norm_grad_v3(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
) -> Many:
    """`variance` is LayerNormV3's rstd."""
    expect_dtype(x, "x", FLOATS)
    axes = range(begin_norm_axis % x.ndim, x.ndim)
    return _affine_gradients(dy, (x - mean) * variance, variance, gamma, axes)


@primitive("GroupNorm")
def group_norm_and_statistics(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Many:
    result = normalization.group_norm_ext(input, num_groups, weight, bias, eps)
    found = _statistics(input.reshape(len(input), num_groups, -1), (2,), eps)
    return result, *[part[..., 0].to(input.dtype) for part in found]


@primitive("GroupNormGrad", differentiable=False)
def group_norm_grad(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    gamma_opt: Tensor,
    num_groups: int,
    dx_is_require: bool = True,
    dgamma_is_require: bool = True,
    dbeta_is_require: bool = True,
) -> Many:
    """All three gradients, whichever are asked for."""
    expect_dtype(x, "x", FLOATS)
    shape = (len(x), num_groups, x.shape[1] // num_groups, -1)
    mean, rstd = [at_least_float32(part)[..., None, None] for part in (mean, rstd)]
    unit, gamma = (x.reshape(shape) - mean) * rstd, gamma_opt.reshape(num_groups, -1, 1)
    dx, *rest = _affine_gradients(dy.reshape(shape), unit, rstd, gamma, (2, 3))
    return dx.reshape(x.shape), *[part.flatten() for part in rest]


@primitive("BatchNormStats", differentiable=False, ops="batch_norm_stats(input, eps)")
def batch_norm_stats(input: Tensor, eps: float) -> Two:
    mean, invstd = _statistics(input, _batch_axes(input), eps)
    return mean.flatten(), invstd.flatten()


@primitive(
    "BatchNormElemt",
    ops="batch_norm_elemt(input, weight=None, bias=None, mean=None, invstd=None, eps=1e-05)",
)
def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    invstd: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`invstd` already holds the epsilon."""
    if mean is None or invstd is None:
        raise ValueError("'mean' and 'invstd' must both be given.")
    result = (input - _per_channel(input, mean)) * _per_channel(input, invstd)
    result = result if weight is None else result * _per_channel(input, weight)
    return (result if bias is None else result + _per_channel(input, bias)).to(input.dtype)


@primitive(
    "BatchNormGatherStatsWithCounts",
    differentiable=False,
    ops="batch_norm_gather_stats_with_counts(input, mean, invstd, running_mean=None, "
    "running_var=None, momentum=0.1, eps=1e-05, counts=None)",
)
def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Ref = None,  # type: ignore[assignment]
    running_var: Ref = None,  # type: ignore[assignment]
    momentum: float = 0.1,
    eps: float = 1e-5,
    counts: Index | None = None,
) -> Two:
    """Pools the statistics of several batches, which have a row each."""
    if counts is None:
        raise ValueError("'counts' must give the size of each batch.")
    total = counts.sum()
    shares = (counts / total).reshape(-1, 1).to(mean.dtype)
    centre = (mean * shares).sum(0)
    spread = ((invstd**-2 - eps + (mean - centre) ** 2) * shares).sum(0)
    for running, value in ((running_mean, centre), (running_var, spread * total / (total - 1))):
        if running is not None:
            running.lerp_(value.to(running.dtype), momentum)
    return centre, torch.rsqrt(spread + eps)


@primitive("BatchNormReduceGrad", differentiable=False)
def batch_norm_reduce_grad(
    dout: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> Many:
    """The sums of dy and of dy * (x - mean), and the gradients for the weight and the bias."""
    expect_dtype(input, "input", FLOATS)
    axes, dy = _batch_axes(input), at_least_float32(dout)
    plain, centred = dy.sum(axes), (dy * (input - _per_channel(input, mean))).sum(axes)
    return plain, centred, (centred * invstd).to(weight.dtype), plain.to(weight.dtype, copy=True)


@primitive("BatchNormElemtGrad", differentiable=False)
def batch_norm_elemt_grad(
    dout: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor,
    sumd_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Index,
) -> Tensor:
    expect_dtype(input, "input", FLOATS)
    vectors = (mean, sumd_dy / count.sum(), sum_dy_xmu * invstd**2 / count.sum(), invstd * weight)
    centre, shift, stretch, gain = [_per_channel(input, vector) for vector in vectors]
    return ((dout - shift - (input - centre) * stretch) * gain).to(input.dtype)


@primitive("BatchNormExt")
def batch_norm_ext(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Ref = None,  # type: ignore[assignment]
    runnning_var: Ref = None,  # type: ignore[assignment]
    training: bool = False,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Many:
    """Also gives the mean and the rstd that were used. The misspelling is MindSpore's."""
    result = F.batch_norm(
        normalization.flat_maps(input, weight),
        *(running_mean, runnning_var, weight, bias, training, momentum, epsilon),
    ).view(input.shape)
    if training:
        return result, *batch_norm_stats(input, epsilon)
    return result, running_mean.clone(), torch.rsqrt(runnning_var + epsilon)


@primitive("BatchNormGradExt", differentiable=False)
def batch_norm_grad_ext(
    dout: Tensor,
    input: Tensor,
    weight: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    saved_mean: Tensor | None = None,
    saved_rstd: Tensor | None = None,
    output_mask: Ints = (1, 1, 1),
    *,
    training: bool = False,
    eps: float = 1e-5,
) -> Many:
    expect_dtype(input, "input", FLOATS)
    mean, spread = (saved_mean, saved_rstd) if training else (running_mean, running_var)
    if mean is None or spread is None:
        raise ValueError(f"the {'saved' if training else 'running'} statistics must be given.")
    rstd = spread if training else torch.rsqrt(spread + eps)
    mean, rstd, gamma = [_per_channel(input, vector) for vector in (mean, rstd, weight)]
    axes = _batch_axes(input) if training else None
    dx, *rest = _affine_gradients(dout, (input - mean) * rstd, rstd, gamma, axes)
    return dx, *[part.flatten() for part in rest]


@primitive("BatchNormWithActivation", also=("BatchNormWithAddAndActivation",))
def batch_norm_with_activation(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Ref,
    var: Ref,
    z: Tensor | None = None,
    *,
    is_training: bool = False,
    epsilon: Epsilon = 1e-5,
    momentum: Probability = 0.1,
    data_format: DataFormat = "NCHW",
) -> Many:
    """BatchNorm, then `z` is added if there is one, and then ReLU.

    An infinite scale makes its channel NaN. Otherwise the order of a kernel's terms would choose
    between NaN and an infinity, which ReLU may turn into 0.
    """
    result, *rest = batch_norm.batch_norm(
        *(x, scale.masked_fill(scale.isinf(), torch.nan), bias, mean, var),
        is_training=is_training,
        epsilon=epsilon,
        momentum=momentum,
        data_format=data_format,
    )
    return torch.relu(result if z is None else result + z), *rest


@primitive(
    "BatchNormGradWithActivation", also=("BatchNormGradWithAddAndActivation",), differentiable=False
)
def batch_norm_grad_with_activation(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    reserve: Tensor,
    bias: Tensor,
    y: Tensor,
    *,
    is_training: bool = False,
    epsilon: Epsilon = 1e-5,
    data_format: DataFormat = "NCHW",
) -> Many:
    return batch_norm.batch_norm_grad(
        *(dy * (y > 0), x, scale, saved_mean, saved_variance),
        is_training=is_training,
        epsilon=epsilon,
        data_format=data_format,
    )


def _expect_instances(x: Tensor, **parameters: Tensor) -> None:
    """A fifth axis holds more channels."""
    expect_rank(x, "x", 4, 5)
    expect_dtype(x, "x", FLOATS)
    for name, tensor in parameters.items():
        expect_shape(tensor, name, (*x.shape[:2], 1, 1, *x.shape[4:]))


@primitive("InstanceNormV2")
def instance_norm_v2(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Ref,
    variance: Ref,
    *,
    is_training: bool = True,
    momentum: Probability = 0.1,
    epsilon: Probability = 1e-5,
) -> Many:
    """Each item has parameters of its own. Also gives the mean and the rstd, or in inference 0."""
    _expect_instances(x, gamma=gamma, beta=beta, mean=mean, variance=variance)
    if not is_training:
        result = (x - mean) * torch.rsqrt(variance + epsilon) * gamma + beta
        return result.to(x.dtype), torch.zeros_like(mean), torch.zeros_like(mean)
    spread, centre = torch.var_mean(at_least_float32(x), (2, 3), correction=0, keepdim=True)
    rstd, count = torch.rsqrt(spread + epsilon), x.shape[2] * x.shape[3]
    mean.lerp_(centre.detach().to(mean.dtype), momentum)
    variance.lerp_((spread.detach() * count / max(count - 1, 1)).to(mean.dtype), momentum)
    return ((x - centre) * rstd * gamma + beta).to(x.dtype), centre.detach(), rstd.detach()


@primitive("InstanceNormV2Grad", differentiable=False)
def instance_norm_v2_grad(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    mean: Tensor,
    variance: Tensor,
    save_mean: Tensor,
    save_variance: Tensor,
    *,
    is_training: bool = True,
    epsilon: Probability = 1e-5,
) -> Many:
    _expect_instances(x, gamma=gamma, mean=mean, variance=variance)
    if is_training:
        return _affine_gradients(dy, (x - save_mean) * save_variance, save_variance, gamma, (2, 3))
    rstd = torch.rsqrt(variance + epsilon)
    return _affine_gradients(dy, (x - mean) * rstd, rstd, gamma, None)
