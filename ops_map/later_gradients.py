"""The `*Grad` primitives that 2.x added, and the losses and distances that they belong to."""

from collections.abc import Sequence
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import composed, margin_losses
from ops_map.checks import as_int, as_shape, checked_indices, expect_dtype, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, WIDE_UNSIGNED, promote, widen
from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.segments import unsorted_segment_sum
from ops_map.signatures import DataFormat, Index, Int, Ints, Operand, Reduction, within
from ops_map.surrogates import at_least_float32, with_slope_of
from ops_map.windows import channels_first, restore_format

Many = tuple[Tensor, ...]
Order = Annotated[float, within(0)]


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


def _choosing(takes_first: Tensor, x1: Tensor, x2: Tensor, dx1: Tensor, dx2: Tensor) -> Many:
    chosen = torch.where(takes_first, widen(dx1), widen(dx2)).to(dx1.dtype)
    return torch.zeros_like(x1), torch.zeros_like(x2), chosen


@primitive("MinimumGradGrad", differentiable=False, hosted=WIDE_UNSIGNED)
def minimum_grad_grad(x1: Tensor, x2: Tensor, dx1: Tensor, dx2: Tensor) -> Many:
    return _choosing(widen(x1) <= widen(x2), x1, x2, dx1, dx2)


@primitive("MaximumGradGrad", differentiable=False, hosted=WIDE_UNSIGNED)
def maximum_grad_grad(
    x1: Tensor, x2: Tensor, dx1: Tensor, dx2: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> Many:
    return _choosing(widen(x1) >= widen(x2), x1, x2, dx1 * grad_x, dx2 * grad_y)


@primitive("Logit")
def logit(x: Tensor, *, eps: float = -1.0) -> Tensor:
    """A negative `eps` clamps nothing."""
    expect_dtype(x, "x", FLOATS)
    return torch.logit(at_least_float32(x), None if eps < 0 else eps).to(x.dtype)


@primitive("LogitGrad", differentiable=False)
def logit_grad(dy: Tensor, x: Tensor, *, eps: float = -1.0) -> Tensor:
    return pullback(lambda x: logit(x, eps=eps), dy, x)[0]


@primitive("Pdist")
def pdist(x: Tensor, *, p: Order = 2.0) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_dtype(x, "x", FLOATS)
    matrices = at_least_float32(x).reshape(-1, *x.shape[-2:])
    found = torch.stack([F.pdist(matrix.contiguous(), p) for matrix in matrices.unbind()])
    return found.reshape(*x.shape[:-2], -1).to(x.dtype)


@primitive("PdistGrad", differentiable=False)
def pdist_grad(dy: Tensor, x: Tensor, y: Tensor, *, p: Order = 2.0) -> Tensor:
    """It computes the distances again, and so does not read `y`."""
    return pullback(lambda x: pdist(x, p=p), dy, x)[0]


@primitive("TraceGrad")
def trace_grad(dy: Tensor, x_shape: Ints) -> Tensor:
    rows, columns = as_shape(x_shape, "x_shape")
    diagonal = torch.eye(rows, columns, dtype=torch.bool, device=dy.device)
    return (diagonal * widen(dy, modular=True).reshape(())).to(dy.dtype)


@primitive("EinsumGrad", differentiable=False)
def einsum_grad(x: Sequence[Tensor], dy: Tensor | Sequence[Tensor], *, equation: str) -> Many:
    dy = dy if isinstance(dy, Tensor) else dy[0]
    return pullback(lambda *given: composed.einsum(given, equation=equation), dy, *x)


@primitive("SoftMarginLoss")
def soft_margin_loss(logits: Tensor, labels: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    return margin_losses.soft_margin_loss(*promote(logits, labels), reduction=reduction)


@primitive("SoftMarginLossGrad", differentiable=False)
def soft_margin_loss_grad(
    logits: Tensor, labels: Tensor, dy: Tensor, *, reduction: Reduction = "mean"
) -> Tensor:
    count = logits.numel() if reduction == "mean" else 1
    return -labels * torch.sigmoid(-labels * logits) * dy / count


@primitive("TripletMarginLoss")
def triplet_margin_loss(
    x: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Operand,
    *,
    p: int = 2,
    swap: bool = False,
    eps: float = 1e-6,
    reduction: Reduction = "mean",
) -> Tensor:
    """The result is float32, unless the inputs are float16."""
    wide = [t if t.is_complex() else t.float() for t in (x, positive, negative)]
    loss = margin_losses.triplet_margin_loss(
        wide[0], wide[1], wide[2], margin, p=p, eps=eps, swap=swap, reduction=reduction
    )
    return loss.to(x.dtype if x.dtype == torch.float16 else torch.float32)


@primitive("SparseSegmentSumGrad")
def sparse_segment_sum_grad(
    grad: Tensor, indices: Index, segment_ids: Index, output_dim0: Int
) -> Tensor:
    rows = grad.index_select(0, checked_indices(segment_ids, len(grad)))
    return unsorted_segment_sum(rows, indices, as_int(output_dim0, "output_dim0"))


@primitive("SparseSegmentSqrtNGrad")
def sparse_segment_sqrt_n_grad(
    grad: Tensor, indices: Index, segment_ids: Index, output_dim0: Int
) -> Tensor:
    counts = unsorted_segment_sum(grad.new_ones(segment_ids.shape), segment_ids, len(grad))
    scaled = grad / counts.clamp(min=1).sqrt().reshape((-1,) + (1,) * (grad.ndim - 1))
    return sparse_segment_sum_grad(scaled, indices, segment_ids, output_dim0)
