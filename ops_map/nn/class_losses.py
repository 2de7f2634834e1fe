"""The losses that `ops` has as functions alone: over classes, and of a difference."""

import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.registry import operation
from ops_map.signatures import Index, one_of


def _reduced(losses: Tensor, count: Tensor | int, reduction: str) -> Tensor:
    reduction = one_of("none", "mean", "sum")("reduction", reduction)
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / count


def _class_weights(log_probs: Tensor, weight: Tensor | None) -> tuple[Tensor, int]:
    """The weighted log-probabilities, and the axis of the classes."""
    expect_dtype(log_probs, "input", FLOATS)
    expect_rank(log_probs, "input", 1, 8)
    axis = min(log_probs.ndim - 1, 1)
    if weight is None:
        return log_probs, axis
    expect_shape(weight, "weight", log_probs.shape[axis : axis + 1])
    return log_probs * weight.reshape((-1,) + (1,) * (log_probs.ndim - axis - 1)), axis


@operation(
    "nll_loss",
    ops='nll_loss(inputs, target, weight=None, ignore_index=-100, reduction="mean", '
    "label_smoothing=0.0)",
)
def class_loss(
    log_probs: Tensor,
    target: Index,
    weight: Tensor | None,
    *,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    """The mean divides by the weights of the targets that count."""
    weighted, axis = _class_weights(log_probs, weight)
    expect_dtype(target, "target", INTEGERS)
    target = target.squeeze(axis) if target.ndim == weighted.ndim else target
    expect_shape(target, "target", weighted.shape[:axis] + weighted.shape[axis + 1 :])
    counts = target != ignore_index
    classes = checked_indices(target * counts, weighted.shape[axis])
    losses = -weighted.gather(axis, classes.unsqueeze(axis)).squeeze(axis)
    if smoothing:
        losses = (1 - smoothing) * losses - smoothing * weighted.mean(axis)
    shares = counts if weight is None else weight.take(classes) * counts
    return _reduced(losses.masked_fill(~counts, 0), shares.sum(), reduction)


@operation("cross_entropy")
def soft_class_loss(
    log_probs: Tensor, target: Tensor, weight: Tensor | None, *, reduction: str, smoothing: float
) -> Tensor:
    """The target is a probability for each class."""
    weighted, axis = _class_weights(log_probs, weight)
    expect_shape(target, "target", weighted.shape)
    target = target * (1 - smoothing) + smoothing / weighted.shape[axis]
    losses = -(weighted * target).sum(axis)
    return _reduced(losses, losses.numel(), reduction)


@operation("mse_loss or l1_loss")
def distance_loss(x: Tensor, target: Tensor, *, squared: bool, reduction: str) -> Tensor:
    gap = x - target
    if squared and not gap.is_floating_point():
        gap = gap.float()
    losses = gap * gap if squared else gap.abs()
    return _reduced(losses, losses.numel(), reduction)


@operation("binary_cross_entropy", mint_nn="binary_cross_entropy")
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    weight = None if weight is None else weight.to(input.dtype)  # Fused, it would promote.
    return F.binary_cross_entropy(input, target, weight=weight, reduction=reduction)


@operation("binary_cross_entropy_with_logits", mint_nn="binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    return F.binary_cross_entropy_with_logits(
        input, target, weight=weight, reduction=reduction, pos_weight=pos_weight
    )


@operation("kl_div", mint_nn="kl_div")
def kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    return F.kl_div(input, target, reduction=reduction, log_target=log_target)


@operation("mse_loss", mint_nn="mse_loss")
def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return F.mse_loss(input, target, reduction=reduction)


@operation("l1_loss", mint_nn="l1_loss")
def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return F.l1_loss(input, target, reduction=reduction)


@operation("smooth_l1_loss", mint_nn="smooth_l1_loss")
def smooth_l1_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    return F.smooth_l1_loss(input, target, reduction=reduction, beta=beta)
