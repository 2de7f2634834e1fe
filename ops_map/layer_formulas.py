"""The formulas of the layers that MindSpore composes from several primitives."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arithmetic import maximum
from ops_map.checks import as_int, expect_dtype, expect_rank, expect_same_dtype, normalize_axes
from ops_map.collectives import all_reduce
from ops_map.dtypes import FLOATS, as_tensor
from ops_map.environment import environment
from ops_map.reductions import reduced_axes
from ops_map.registry import operation
from ops_map.segments import unsorted_segment_max, unsorted_segment_sum
from ops_map.signatures import Axes, Index, Int, Operand, Ref
from ops_map.surrogates import at_least_float32


@operation("BiDense")
def bilinear_form(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    expect_same_dtype(x1, weight)
    expect_same_dtype(x2, weight)
    if x1.shape[:-1] != x2.shape[:-1] or x1.shape[-1:] + x2.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"inputs of shapes {tuple(x1.shape)} and {tuple(x2.shape)} do not fit.\n"
            f"They must differ only in their last axes, of sizes {tuple(weight.shape[1:])}."
        )
    return F.bilinear(x1, x2, weight, bias)


@operation("ClipByNorm")
def limit_norm(x: Tensor, clip_norm: Operand, *, axis: Axes) -> Tensor:
    """Half precision gives float32."""
    expect_dtype(x, "x", FLOATS)
    x = at_least_float32(x)
    limit = as_tensor(clip_norm, x.dtype)
    norm = torch.linalg.vector_norm(x, dim=reduced_axes(axis, x), keepdim=True)
    return (x * limit / maximum(norm, limit)).reshape(x.shape)


@operation("Moments")
def mean_and_variance(x: Tensor, *, axis: Axes, keep_dims: bool) -> tuple[Tensor, Tensor]:
    expect_dtype(x, "x", FLOATS)
    variance, mean = torch.var_mean(x, reduced_axes(axis, x), correction=0, keepdim=keep_dims)
    return mean, variance


@operation("ReduceLogSumExp")
def reduce_log_sum_exp(x: Tensor, *, axis: Axes, keep_dims: bool) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.logsumexp(x, reduced_axes(axis, x), keep_dims)


@operation("LGamma")
def log_gamma(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.lgamma(x)


@operation("DiGamma")
def log_gamma_slope(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.digamma(x)


@operation("IGamma")
def lower_incomplete_gamma(a: Tensor, x: Tensor) -> Tensor:
    """Regularised. Differentiating it for `a` raises NotImplementedError."""
    expect_dtype(a, "a", (torch.float32, torch.float64))
    expect_same_dtype(a, x)
    return torch.where(a > 0, torch.igamma(a, x), math.nan)


@operation("LBeta")
def log_beta(x: Tensor, y: Tensor) -> Tensor:
    """The three terms nearly cancel for large inputs, so they are summed in the widest float."""
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, y)
    a, b = x.to(environment.widest_float), y.to(environment.widest_float)
    return (a.lgamma() + b.lgamma() - (a + b).lgamma()).to(x.dtype)


@operation("Tril, Triu")
def keep_triangle(x: Tensor, k: Int, *, upper: bool) -> Tensor:
    """As in 1.x, a vector stands for the square matrix that has it in every row."""
    expect_rank(x, "x", 1, 8)
    matrices = x.expand(len(x), -1) if x.ndim == 1 else x
    return (torch.triu if upper else torch.tril)(matrices, as_int(k, "k"))


@operation("eye", differentiable=False)
def identity_matrices(like: Tensor, *, shape: Sequence[int]) -> Tensor:
    """The `assist` of the Matrix* primitives."""
    if len(shape) < 2:
        raise ValueError(f"an input of shape {tuple(like.shape)} has too few axes.")
    return torch.eye(shape[-2], shape[-1], dtype=like.dtype, device=like.device).expand(shape)


@operation("Roll")
def rotate(x: Tensor, *, shift: Sequence[int], axis: Sequence[int]) -> Tensor:
    return torch.roll(x, shift, [normalize_axes(one, x)[0] for one in axis])


@operation("MultiFieldEmbeddingLookup")
def merge_fields(
    rows: Tensor, weights: Tensor, field_ids: Index, *, field_size: int, operator: str
) -> Tensor:
    """Each field's weighted rows as one. A weight of 0 leaves its row out; no rows give zeros."""
    batch = len(rows)
    firsts = torch.arange(batch, device=rows.device).unsqueeze(1) * field_size
    segments, count = (field_ids + firsts).flatten(), batch * field_size
    weights = weights.reshape(-1, 1)
    weighted = rows.flatten(0, 1) * weights
    total = unsorted_segment_sum(weights.abs(), segments, count)
    if operator == "MAX":
        weighted = torch.where(weights == 0, torch.finfo(weighted.dtype).min, weighted)
        merged = torch.where(total == 0, 0, unsorted_segment_max(weighted, segments, count))
    else:
        merged = unsorted_segment_sum(weighted, segments, count)
    if operator == "MEAN":
        merged = torch.where(total == 0, 0, merged / torch.where(total == 0, 1, total))
    return merged.unflatten(0, (batch, field_size))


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
