"""Losses."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.hints import Ints, Operand
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.function.generated import nll_loss
from ops_map.nn import activations, class_losses, margin_losses

__all__ = [
    "cosine_embedding_loss", "cross_entropy", "ctc_loss", "gaussian_nll_loss",
    "hinge_embedding_loss", "kl_div", "l1_loss", "margin_ranking_loss", "mse_loss",
    "multi_margin_loss", "multilabel_soft_margin_loss", "triplet_margin_loss",
]  # fmt: skip


@also(inputs="input")
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    log_probs = call(activations.log_softmax, input, axis=0 if input.ndim == 1 else 1)
    if target.dtype not in mstype.float_type:
        return nll_loss(log_probs, target, weight, ignore_index, reduction, label_smoothing)
    return call(
        class_losses.soft_class_loss,
        log_probs,
        target,
        weight,
        reduction=reduction,
        smoothing=label_smoothing,
    )


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return call(class_losses.distance_loss, input, target, squared=True, reduction=reduction)


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return call(class_losses.distance_loss, input, target, squared=False, reduction=reduction)


def kl_div(logits: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
    if reduction == "batchmean":
        return P.KLDivLoss("sum")(logits, labels) / logits.shape[0]
    return P.KLDivLoss(reduction)(logits, labels)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    loss = margin_losses.margin_ranking_loss
    return call(loss, input1, input2, target, margin=margin, reduction=reduction)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    loss = margin_losses.cosine_embedding_loss
    return call(loss, input1, input2, target, margin=margin, reduction=reduction)


def hinge_embedding_loss(
    inputs: Tensor, targets: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    loss = margin_losses.hinge_embedding_loss
    return call(loss, inputs, targets, margin=margin, reduction=reduction)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    loss = margin_losses.multi_margin_loss
    return call(loss, input, target, weight, p=p, margin=margin, reduction=reduction)


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Operand | None = None, reduction: str = "mean"
) -> Tensor:
    loss = margin_losses.multilabel_soft_margin_loss
    return call(loss, input, target, weight, reduction=reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Operand = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    loss = margin_losses.triplet_margin_loss
    settings = {"p": p, "eps": eps, "swap": swap, "reduction": reduction}
    return call(loss, anchor, positive, negative, margin, **settings)


def gaussian_nll_loss(
    x: Tensor,
    target: Tensor,
    var: Tensor,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    loss = margin_losses.gaussian_nll_loss
    return call(loss, x, target, var, full=full, eps=eps, reduction=reduction)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Ints,
    target_lengths: Ints,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Any:
    each = P.CTCLossV2(blank=blank, reduction="none", zero_infinity=zero_infinity)
    loss, log_alpha = each(log_probs, targets, input_lengths, target_lengths)
    return call(margin_losses.per_label, loss, target_lengths, reduction=reduction), log_alpha
