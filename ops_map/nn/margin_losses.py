"""Losses that MindSpore composes from several primitives: margins, likelihoods and overlaps."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import (
    as_ints,
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
)
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, INTEGERS, WIDE_UNSIGNED, promote
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Ints, Many, Operand, Reduction, Two
from ops_map.surrogates import at_least_float32


def _reduced(loss: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"'reduction' is 'none', 'mean' or 'sum', not {reduction!r}.")
    if reduction == "none":
        return loss
    wide = at_least_float32(loss)
    return (wide.mean() if reduction == "mean" else wide.sum()).to(loss.dtype)


def _expect_alike(first: Tensor, second: Tensor, name: str) -> None:
    expect_same_dtype(first, second)
    expect_shape(second, name, first.shape)


@operation("huber_loss", ops='huber_loss(input, target, reduction="mean", delta=1.0)')
def huber_loss(x: Tensor, target: Tensor, *, delta: float, reduction: Reduction) -> Tensor:
    """The inputs broadcast."""
    gap = (x - target).abs()
    return _reduced(torch.where(gap < delta, gap * gap / 2, delta * (gap - delta / 2)), reduction)


@operation("soft_margin_loss", ops='soft_margin_loss(input, target, reduction="mean")')
def soft_margin_loss(x: Tensor, target: Tensor, *, reduction: Reduction) -> Tensor:
    _expect_alike(x, target, "target")
    return _reduced(F.softplus(-target * x), reduction)


@operation("margin_ranking_loss")
def margin_ranking_loss(
    first: Tensor, second: Tensor, target: Tensor, *, margin: float, reduction: Reduction
) -> Tensor:
    expect_same_dtype(first, second)
    expect_same_dtype(first, target)
    return _reduced((margin - target * (first - second)).clamp(min=0), reduction)


@operation("cosine_embedding_loss")
def cosine_embedding_loss(
    first: Tensor, second: Tensor, target: Index, *, margin: float, reduction: Reduction
) -> Tensor:
    """No epsilon is added to the lengths, so a row of zeros gives NaN."""
    if not -1 <= margin <= 1:
        raise ValueError(f"'margin' must lie in [-1, 1], but is {margin}.")
    _expect_alike(first, second, "the second input")
    expect_shape(target, "target", first.shape[:1] + first.shape[2:])
    lengths = first.square().sum(1).sqrt() * second.square().sum(1).sqrt()
    cosine = (first * second).sum(1) / lengths
    apart = torch.where(target == -1, (cosine - margin).clamp(min=0), 0)
    return _reduced(torch.where(target == 1, 1 - cosine, apart), reduction)


@operation("hinge_embedding_loss")
def hinge_embedding_loss(
    x: Tensor, target: Index, *, margin: float, reduction: Reduction
) -> Tensor:
    """Only the sign of a target counts, and 0 adds nothing."""
    expect_dtype(x, "inputs", FLOATS)
    expect_shape(target, "targets", x.shape)
    return _reduced((target > 0) * x + (target < 0) * (margin - x).clamp(min=0), reduction)


@operation("multi_margin_loss")
def multi_margin_loss(
    x: Tensor, target: Index, weight: Tensor | None, *, p: int, margin: float, reduction: Reduction
) -> Tensor:
    expect_rank(x, "input", 2)
    expect_shape(target, "target", x.shape[:1])
    if p not in (1, 2):
        raise ValueError(f"'p' must be 1 or 2, not {p!r}.")
    target = checked_indices(target, x.shape[1]).unsqueeze(1)
    margins = margin - x.gather(1, target) + x
    counted = (torch.arange(x.shape[1], device=x.device) != target) & ~(margins <= 0)
    loss = torch.where(counted, margins**p, 0).mean(1)
    if weight is not None:
        expect_shape(weight, "weight", x.shape[1:])
        loss = loss * weight.detach()[target[:, 0]]
    return _reduced(loss, reduction)


def _listed_labels(target: Tensor) -> Many:
    """The labels, which of them come before the first -1, and which classes are not among those."""
    ranks = checked_indices(target.long() + 1, target.shape[-1] + 1)
    listed = (ranks == 0).cumsum(-1) == 0
    labels = torch.where(listed, ranks - 1, 0)
    return labels, listed, torch.zeros_like(labels).scatter_add(-1, labels, listed.long()) == 0


def _label_margins(x: Tensor, target: Tensor) -> Tensor:
    """torch's own form for a compiler counts each label from the first -1 on as class 0."""
    labels, listed, is_other = _listed_labels(target)
    margins = 1 - x.gather(-1, labels)[..., :, None] + x[..., None, :]
    counted = listed[..., :, None] & is_other[..., None, :] & (margins > 0)
    return torch.where(counted, margins, 0).sum((-2, -1)) / x.shape[-1]


@operation("multilabel_margin_loss", ops='multilabel_margin_loss(input, target, reduction="mean")')
def multilabel_margin_loss(x: Tensor, target: Index, *, reduction: Reduction) -> Tensor:
    expect_dtype(target, "target", INTEGERS)
    expect_shape(target, "target", x.shape)
    expect_rank(x, "input", 1, 2)
    if torch.compiler.is_compiling() or not (x.is_cpu or x.is_cuda):
        return _reduced(_label_margins(x, target), reduction)
    return _reduced(F.multilabel_margin_loss(x, target.long(), reduction="none"), reduction)


@operation("multilabel_soft_margin_loss")
def multilabel_soft_margin_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, *, reduction: Reduction
) -> Tensor:
    expect_rank(x, "input", 2)
    expect_shape(target, "target", x.shape)
    return _reduced(F.multilabel_soft_margin_loss(x, target, weight, reduction="none"), reduction)


@operation("triplet_margin_loss")
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Operand,
    *,
    p: int,
    eps: float,
    swap: bool,
    reduction: Reduction,
) -> Tensor:
    """Distances are taken along axis 1, where torch takes the last."""
    expect_rank(anchor, "anchor", 2, 8)

    def distance(first: Tensor, second: Tensor) -> Tensor:
        return torch.linalg.vector_norm(first - second + eps, p, 1)

    far = distance(anchor, negative)
    if swap:
        far = torch.minimum(far, distance(positive, negative))
    return _reduced((distance(anchor, positive) - far + margin).clamp(min=0), reduction)


@operation("gaussian_nll_loss")
def gaussian_nll_loss(
    x: Tensor, target: Tensor, var: Tensor, *, full: bool, eps: float, reduction: Reduction
) -> Tensor:
    """A variance below `eps` gets no gradient, where torch passes one."""
    var = var.unsqueeze(-1) if var.shape == x.shape[:-1] else var
    if var.shape != x.shape:
        expect_shape(var, "var", (*x.shape[:-1], 1))
    var = var.clamp(min=eps)
    loss = (var.log() + (x - target).square() / var) / 2
    return _reduced(loss + math.log(2 * math.pi) / 2 if full else loss, reduction)


@operation("PoissonNLLLoss")
def poisson_nll_loss(
    x: Tensor, target: Tensor, *, log_input: bool, full: bool, eps: float
) -> Tensor:
    """torch's gradient for a target of 0 is NaN when `full`."""
    target = target.to(x.dtype)
    loss = F.poisson_nll_loss(x, target, log_input, False, eps=eps, reduction="none")
    if not full:
        return loss
    safe = target.clamp(min=1)
    stirling = safe * safe.log() - safe + 0.5 * torch.log(2 * torch.pi * safe)
    return loss + torch.where(target > 1, stirling, 0)


@operation("ctc_loss")
def per_label(loss: Tensor, lengths: Ints, *, reduction: Reduction) -> Tensor:
    """Reduce the losses of sequences. For the mean, each is first divided by its length."""
    if reduction == "mean":
        if not isinstance(lengths, Tensor):
            lengths = torch.tensor(as_ints(lengths, "target_lengths"), device=loss.device)
        loss = loss / lengths.clamp(min=1)
    return _reduced(loss, reduction)


@operation("DiceLoss")
def dice_loss(x: Tensor, labels: Tensor, *, smooth: float) -> Tensor:
    expect_shape(labels, "labels", x.shape)
    return 1 - 2 * (x * labels).sum() / (x.square().sum() + labels.square().sum() + smooth)


@operation("FocalLoss")
def focal_loss(x: Tensor, labels: Tensor, weight: Tensor | None, *, gamma: float) -> Tensor:
    """Each sample's loss if axis 1 of `labels` holds its class, else one for each class too."""
    expect_rank(x, "logits", 2, 4)
    expect_rank(labels, "labels", x.ndim)
    classes = x.shape[1]
    if classes == 1 or labels.shape[1] not in (1, classes):
        raise ValueError(
            f"logits of shape {tuple(x.shape)} do not go with labels of {tuple(labels.shape)}.\n"
            "On axis 1 the logits need two classes or more, and the labels as many or one."
        )
    expect_shape(labels, "labels", (len(x), labels.shape[1], *x.shape[2:]))
    logs = torch.log_softmax(x.reshape(len(x), classes, -1), 1)
    labels = labels.reshape(len(labels), labels.shape[1], -1)
    losses = -((1 - logs.exp()) ** gamma) * logs
    if weight is not None:
        expect_shape(weight, "weight", (classes,))
        losses = losses * weight.unsqueeze(1)
    if labels.shape[1] == classes:
        return (losses * labels).mean(2)
    return losses.gather(1, checked_indices(labels.long(), classes)).mean((1, 2))


@primitive("SoftMarginLoss")
def promoted_soft_margin_loss(
    logits: Tensor, labels: Tensor, *, reduction: Reduction = "mean"
) -> Tensor:
    return soft_margin_loss(*promote(logits, labels), reduction=reduction)


@primitive("SoftMarginLossGrad", differentiable=False)
def soft_margin_loss_grad(
    logits: Tensor, labels: Tensor, dy: Tensor, *, reduction: Reduction = "mean"
) -> Tensor:
    count = logits.numel() if reduction == "mean" else 1
    return -labels * torch.sigmoid(-labels * logits) * dy / count


@primitive("MultiMarginLoss")
def weighted_multi_margin_loss(
    x: Tensor,
    target: Index,
    weight: Tensor | None = None,
    *,
    p: Literal[1, 2] = 1,
    margin: float = 1.0,
    reduction: Reduction = "mean",
) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    wide, weight = at_least_float32(x), None if weight is None else at_least_float32(weight)
    loss = multi_margin_loss(wide, target, weight, p=p, margin=margin, reduction=reduction)
    return loss.to(x.dtype)


@primitive("MultiMarginLossGrad", differentiable=False)
def multi_margin_loss_grad(
    y_grad: Tensor,
    x: Tensor,
    target: Index,
    weight: Tensor | None = None,
    *,
    p: Literal[1, 2] = 1,
    margin: float = 1.0,
    reduction: Reduction = "mean",
) -> Tensor:
    def loss(x: Tensor) -> Tensor:
        return weighted_multi_margin_loss(
            x, target, weight, p=p, margin=margin, reduction=reduction
        )

    return pullback(loss, y_grad.reshape(len(x) if reduction == "none" else ()), x)[0]


@primitive("MultilabelMarginLoss")
def multilabel_margin_loss_and_labels(
    x: Tensor, target: Index, *, reduction: Reduction = "mean"
) -> Two:
    """Also gives, for each class, whether it is among the targets."""
    expect_dtype(x, "x", FLOATS)
    loss = multilabel_margin_loss(at_least_float32(x), target, reduction=reduction)
    return loss.to(x.dtype), (~_listed_labels(target)[2]).to(torch.int32)


@primitive("MultilabelMarginLossGrad", differentiable=False)
def multilabel_margin_loss_grad(
    y_grad: Tensor, x: Tensor, target: Index, is_target: Index, *, reduction: Reduction = "mean"
) -> Tensor:
    return pullback(lambda x: _reduced(_label_margins(x, target), reduction), y_grad, x)[0]


@primitive("TripletMarginLoss")
def float_triplet_margin_loss(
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
    loss = triplet_margin_loss(
        wide[0], wide[1], wide[2], margin, p=p, eps=eps, swap=swap, reduction=reduction
    )
    return loss.to(x.dtype if x.dtype == torch.float16 else torch.float32)


@operation("cosine_embedding_loss", hosted=WIDE_UNSIGNED, mint_nn="cosine_embedding_loss")
def cosine_embedding_loss_ext(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    return F.cosine_embedding_loss(input1, input2, target, margin=margin, reduction=reduction)


@operation("soft_margin_loss", mint_nn="soft_margin_loss")
def soft_margin_loss_ext(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return F.soft_margin_loss(input, target, reduction=reduction)
