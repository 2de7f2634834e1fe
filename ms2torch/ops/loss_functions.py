"""2.x's losses as functions."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.ops import generated as P
from ops_map import activations, functional_layers, margin_losses


def nll_loss(
    inputs: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    return call(
        functional_layers.class_loss,
        inputs,
        target,
        weight,
        ignore_index=ignore_index,
        reduction=reduction,
        smoothing=label_smoothing,
    )


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    log_probs = call(activations.log_softmax, input, axis=0 if input.ndim == 1 else 1)
    if target.dtype not in mstype.float_type:
        return nll_loss(log_probs, target, weight, ignore_index, reduction, label_smoothing)
    return call(
        functional_layers.soft_class_loss,
        log_probs,
        target,
        weight,
        reduction=reduction,
        smoothing=label_smoothing,
    )


def binary_cross_entropy(
    logits: Any, labels: Any, weight: Any = None, reduction: str = "mean"
) -> Any:
    return P.BinaryCrossEntropy(reduction)(logits, labels, weight)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, pos_weight: Any = None, reduction: str = "mean"
) -> Any:
    return P.BCEWithLogitsLoss(reduction)(input, target, weight, pos_weight)


def mse_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    return call(functional_layers.distance_loss, input, target, squared=True, reduction=reduction)


def l1_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    return call(functional_layers.distance_loss, input, target, squared=False, reduction=reduction)


def smooth_l1_loss(input: Any, target: Any, beta: float = 1.0, reduction: str = "none") -> Any:
    return P.SmoothL1Loss(beta, reduction)(input, target)


def kl_div(logits: Any, labels: Any, reduction: str = "mean") -> Any:
    if reduction == "batchmean":
        return P.KLDivLoss("sum")(logits, labels) / logits.shape[0]
    return P.KLDivLoss(reduction)(logits, labels)


def huber_loss(input: Any, target: Any, reduction: str = "mean", delta: float = 1.0) -> Any:
    return call(margin_losses.huber_loss, input, target, delta=delta, reduction=reduction)


def soft_margin_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    return call(margin_losses.soft_margin_loss, input, target, reduction=reduction)


def margin_ranking_loss(
    input1: Any, input2: Any, target: Any, margin: float = 0.0, reduction: str = "mean"
) -> Any:
    loss = margin_losses.margin_ranking_loss
    return call(loss, input1, input2, target, margin=margin, reduction=reduction)


def cosine_embedding_loss(
    input1: Any, input2: Any, target: Any, margin: float = 0.0, reduction: str = "mean"
) -> Any:
    loss = margin_losses.cosine_embedding_loss
    return call(loss, input1, input2, target, margin=margin, reduction=reduction)


def hinge_embedding_loss(
    inputs: Any, targets: Any, margin: float = 1.0, reduction: str = "mean"
) -> Any:
    loss = margin_losses.hinge_embedding_loss
    return call(loss, inputs, targets, margin=margin, reduction=reduction)


def multi_margin_loss(
    input: Any,
    target: Any,
    p: int = 1,
    margin: float = 1,
    weight: Any = None,
    reduction: str = "mean",
) -> Any:
    loss = margin_losses.multi_margin_loss
    return call(loss, input, target, weight, p=p, margin=margin, reduction=reduction)


def multilabel_margin_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    return call(margin_losses.multilabel_margin_loss, input, target, reduction=reduction)


def multilabel_soft_margin_loss(
    input: Any, target: Any, weight: Any = None, reduction: str = "mean"
) -> Any:
    loss = margin_losses.multilabel_soft_margin_loss
    return call(loss, input, target, weight, reduction=reduction)


def triplet_margin_loss(
    anchor: Any,
    positive: Any,
    negative: Any,
    margin: Any = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Any:
    loss = margin_losses.triplet_margin_loss
    settings = {"p": p, "eps": eps, "swap": swap, "reduction": reduction}
    return call(loss, anchor, positive, negative, margin, **settings)


def gaussian_nll_loss(
    x: Any, target: Any, var: Any, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Any:
    loss = margin_losses.gaussian_nll_loss
    return call(loss, x, target, var, full=full, eps=eps, reduction=reduction)


def ctc_loss(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Any:
    each = P.CTCLossV2(blank=blank, reduction="none", zero_infinity=zero_infinity)
    loss, log_alpha = each(log_probs, targets, input_lengths, target_lengths)
    return call(margin_losses.per_label, loss, target_lengths, reduction=reduction), log_alpha


__all__ = [
    name for name, value in list(globals().items()) if getattr(value, "__module__", "") == __name__
]
