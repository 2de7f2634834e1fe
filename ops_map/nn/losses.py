"""Losses."""

from typing import Annotated, Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import (
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
)
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.environment import environment
from ops_map.generations import is_before, means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Reduction, Two, positive
from ops_map.surrogates import at_least_float32

Beta: TypeAlias = Annotated[float, positive]
BatchReduction: TypeAlias = Literal["none", "mean", "sum", "batchmean"]


def _expect_alike(logits: Tensor, labels: Tensor) -> None:
    expect_dtype(logits, "logits", FLOATS)
    expect_same_dtype(logits, labels)
    expect_shape(labels, "labels", logits.shape)


@primitive("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy_with_logits(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Gives each row's loss, and softmax - labels.

    That second result is the gradient even where a row of labels does not sum to 1. The labels
    get no gradient.
    """
    expect_rank(logits, "logits", 2)
    _expect_alike(logits, labels)
    labels = labels.detach()
    log_chances = torch.log_softmax(logits, 1)
    # A class masked with -inf adds nothing when its label is 0.
    loss = -torch.where(labels == 0, 0, labels * log_chances).sum(1)
    total = torch.logsumexp(logits, 1)
    loss = loss + (1 - labels.sum(1)) * (total - total.detach())
    return loss, torch.exp(log_chances).detach() - labels


def _through_one_hot(logits: Tensor, labels: Tensor, is_grad: bool) -> Tensor:
    """Both inputs may end in axes of size 1."""
    expect_rank(logits, "logits", 2, 4)
    expect_dtype(labels, "labels", INTEGERS)
    batch, classes = logits.shape[:2]
    expect_shape(logits, "logits", (batch, classes, *[1] * (logits.ndim - 2)))
    expect_shape(labels, "labels", (batch, *[1] * (labels.ndim - 1)))
    hits = labels.long().reshape(batch, 1) == torch.arange(classes, device=logits.device)
    loss, slope = softmax_cross_entropy_with_logits(logits.flatten(1), hits.to(logits.dtype))
    return (slope / batch).reshape(logits.shape) if is_grad else loss.mean()


@primitive("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy_with_logits(
    logits: Tensor, labels: Index, *, is_grad: bool = False
) -> Tensor:
    """The mean loss, or with `is_grad` its gradient. No label is ignored: -100 is an error.

    Ascend builds this from OneHot, so there a label out of range is a row of zeros.
    """
    expect_dtype(logits, "logits", FLOATS)
    if environment.target == "Ascend":
        return _through_one_hot(logits, labels, is_grad)
    expect_rank(logits, "logits", 2)
    expect_shape(labels, "labels", logits.shape[:1])
    labels = checked_indices(labels, logits.shape[1])
    if not is_grad:
        return F.cross_entropy(logits, labels)
    hits = labels.unsqueeze(1) == torch.arange(logits.shape[1], device=logits.device)
    return (torch.softmax(logits, 1) - hits.to(logits.dtype)) / logits.shape[0]


@primitive("SparseSoftmaxCrossEntropyWithLogitsV2")
def sparse_softmax_cross_entropy_with_logits_v2(logits: Tensor, labels: Index) -> Two:
    """Each row's loss, and its gradient."""
    expect_rank(logits, "logits", 2)
    expect_shape(labels, "labels", logits.shape[:1])
    classes = torch.arange(logits.shape[1], device=logits.device)
    hits = checked_indices(labels, logits.shape[1]).unsqueeze(1) == classes
    return softmax_cross_entropy_with_logits(logits, hits.to(logits.dtype))


@primitive("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy_with_logits(logits: Tensor, labels: Tensor) -> Tensor:
    """Not reduced. The labels get no gradient."""
    _expect_alike(logits, labels)
    return F.binary_cross_entropy_with_logits(logits, labels.detach(), reduction="none")


@primitive("SigmoidCrossEntropyWithLogitsGrad")
def sigmoid_cross_entropy_with_logits_grad(logits: Tensor, labels: Tensor, dy: Tensor) -> Tensor:
    _expect_alike(logits, labels)
    expect_shape(dy, "dy", logits.shape)
    return (torch.sigmoid(logits) - labels) * dy


def _reduce(loss: Tensor, reduction: str) -> Tensor:
    if reduction == "batchmean":
        return loss.sum() / (loss.shape[0] if loss.ndim else 1)
    if reduction == "none":
        return loss
    return loss.mean() if reduction == "mean" else loss.sum()


def _as_seed(dy: Tensor, shape: tuple[int, ...], reduction: str) -> Tensor:
    """`dy` for a loss that has `shape` until it is reduced."""
    if reduction != "none" and dy.numel() == 1:
        return dy.reshape(())
    expect_shape(dy, "dy", shape if reduction == "none" else ())
    return dy


def _expect_broadcasts(weight: Tensor, name: str, logits: Tensor) -> None:
    expect_dtype(weight, name, FLOATS)
    pairs = zip(weight.shape[::-1], logits.shape[::-1], strict=False)
    if weight.ndim > logits.ndim or any(own != 1 and own != size for own, size in pairs):
        raise ValueError(
            f"'{name}' has shape {tuple(weight.shape)}, "
            f"which does not broadcast to the logits' {tuple(logits.shape)}."
        )


@primitive(
    "BinaryCrossEntropy", ops='binary_cross_entropy(logits, labels, weight=None, reduction="mean")'
)
def binary_cross_entropy(
    logits: Tensor, labels: Tensor, weight: Tensor | None = None, *, reduction: Reduction = "mean"
) -> Tensor:
    """1e-12 is added inside each logarithm, where torch clamps the logarithm at -100."""
    _expect_alike(logits, labels)
    y = labels.detach() if is_before("bce_labels") else labels
    # A prediction that is certain and right has no slope.
    x = torch.where((logits == y) & (y * (1 - y) == 0), logits.detach(), logits)
    yes, no = [torch.log(at_least_float32(p) + 1e-12).to(x.dtype) for p in (x, 1 - x)]
    loss = -(y * yes + (1 - y) * no)
    if weight is not None:
        expect_same_dtype(logits, weight)
        _expect_broadcasts(weight, "weight", logits)
        loss = loss * weight.detach()
    return _reduce(loss, reduction)


@primitive("BinaryCrossEntropyGrad", differentiable=False)
def binary_cross_entropy_grad(
    logits: Tensor,
    labels: Tensor,
    dy: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
) -> Tensor:
    dy = _as_seed(dy, logits.shape, reduction)
    return pullback(
        lambda x: binary_cross_entropy(x, labels, weight, reduction=reduction), dy, logits
    )[0]


@primitive(
    "BCEWithLogitsLoss",
    ops="binary_cross_entropy_with_logits(input|logits, target|labels|label, weight=None, "
    'pos_weight=None, reduction="mean")',
)
def bce_with_logits_loss(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
) -> Tensor:
    """The inputs' dtypes may differ. The result has the logits' or the labels', if wider."""
    expect_dtype(logits, "logits", FLOATS)
    expect_dtype(labels, "labels", FLOATS)
    expect_shape(labels, "labels", logits.shape)
    dtype = torch.promote_types(logits.dtype, labels.dtype)
    x = at_least_float32(logits.to(dtype))
    y = labels.to(x.dtype)
    positives = -y * F.logsigmoid(x)
    if pos_weight is not None:
        _expect_broadcasts(pos_weight, "pos_weight", logits)
        positives = positives * pos_weight.detach()
    loss = positives - (1 - y) * F.logsigmoid(-x)
    if weight is not None:
        _expect_broadcasts(weight, "weight", logits)
        loss = loss * weight.detach()
    return _reduce(loss, reduction).to(dtype)


@primitive("KLDivLoss")
def kl_div_loss(logits: Tensor, labels: Tensor, *, reduction: BatchReduction = "mean") -> Tensor:
    """A label of 0 or less gives 0. Before 1.8 it counts as 1e-6 inside the logarithm."""
    _expect_alike(logits, labels)
    x, y = at_least_float32(logits), at_least_float32(labels)
    if not is_before("kl_div_labels"):
        y = y.detach()
        terms = torch.where(y > 0, y * (y.log() - x.detach()), 0)
        # The slope is -y whatever the label's sign.
        slope = -y * (x - x.detach()).nan_to_num(0)
        return _reduce(terms + slope, reduction).to(logits.dtype)
    # The slope of y * log(y) keeps its + 1 below the bound.
    entropy = y * y.clamp(min=1e-6).log() + torch.where(y < 1e-6, y - y.detach(), 0)
    return _reduce(entropy - y * x, reduction).to(logits.dtype)


@primitive("KLDivLossGrad", differentiable=False)
def kl_div_loss_grad(
    first: Tensor, second: Tensor, third: Tensor, *, reduction: BatchReduction = "mean"
) -> Tensor | tuple[Tensor, ...]:
    """(dy, logits, labels) give the logits' gradient. Before 1.8 (logits, labels, dy) give both."""
    is_old = means_old("kl_div_grad")
    logits, labels, dy = (first, second, third) if is_old else (second, third, first)
    dy = _as_seed(dy, logits.shape, reduction)
    both = pullback(lambda x, y: kl_div_loss(x, y, reduction=reduction), dy, logits, labels)
    return both if is_old else both[0]


@primitive(
    "SmoothL1Loss",
    ops='smooth_l1_loss(input|logits, target|labels|label, beta=1.0, reduction="none")',
)
def smooth_l1_loss(
    logits: Tensor, labels: Tensor, *, beta: Beta = 1.0, reduction: Reduction = "none"
) -> Tensor:
    _expect_alike(logits, labels)
    return _reduce(F.smooth_l1_loss(logits, labels, reduction="none", beta=beta), reduction)


@primitive("SmoothL1LossGrad")
def smooth_l1_loss_grad(
    logits: Tensor, labels: Tensor, dy: Tensor, *, beta: Beta = 1.0, reduction: Reduction = "none"
) -> Tensor:
    dy = _as_seed(dy, logits.shape, reduction)
    return pullback(
        lambda x: smooth_l1_loss(x, labels, beta=beta, reduction=reduction), dy, logits
    )[0]


@primitive("L2Loss")
def l2_loss(x: Tensor) -> Tensor:
    """Half the sum of squares."""
    expect_dtype(x, "x", FLOATS)
    return (at_least_float32(x).square().sum() / 2).to(x.dtype)


def _weighted_picks(
    logits: Tensor, labels: Tensor, weight: Tensor, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """Each row's negative log likelihood times its weight, and that weight."""
    expect_rank(logits, "logits", 1, 2)
    expect_dtype(logits, "logits", FLOATS)
    expect_dtype(labels, "labels", INTEGERS)
    expect_dtype(weight, "weight", FLOATS)
    rows = at_least_float32(logits if logits.ndim == 2 else logits.unsqueeze(0))
    expect_shape(labels, "labels", rows.shape[:1])
    expect_shape(weight, "weight", rows.shape[1:])
    counted = labels.long() != ignore_index
    labels = checked_indices(torch.where(counted, labels.long(), 0), rows.shape[1])
    shares = torch.where(counted, at_least_float32(weight.detach())[labels], 0)
    picked = rows.gather(1, labels.unsqueeze(1)).squeeze(1)
    return torch.where(counted, -picked, 0) * shares, shares


@primitive("NLLLoss")
def nll_loss(
    logits: Tensor,
    labels: Index,
    weight: Tensor,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> tuple[Tensor, Tensor]:
    """The loss and the labels' total weight, which torch leaves at 0 when nothing is reduced."""
    losses, shares = _weighted_picks(logits, labels, weight, ignore_index)
    loss = losses.sum() / shares.sum() if reduction == "mean" else _reduce(losses, reduction)
    return loss.to(logits.dtype), shares.sum().to(weight.dtype)


@primitive("NLLLossGrad", differentiable=False)
def nll_loss_grad(
    logits: Tensor,
    dy: Tensor,
    labels: Index,
    weight: Tensor,
    total_weight: Tensor,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> Tensor:
    seed = at_least_float32(_as_seed(dy, labels.shape, reduction))
    if reduction == "mean":
        seed = seed / total_weight.reshape(())
    return pullback(
        lambda x: _weighted_picks(x, labels, weight, ignore_index)[0],
        seed.expand(labels.shape),
        logits,
    )[0]


@operation("SampledSoftmaxLoss")
def sampled_softmax_loss(
    weights: Tensor,
    biases: Tensor,
    labels: Index,
    inputs: Tensor,
    sampled: Index,
    true_expected_count: Tensor,
    sampled_expected_count: Tensor,
) -> Tensor:
    """Each row's cross entropy over its own `labels` and the `sampled` classes."""
    expect_rank(weights, "weights", 2)
    expect_shape(biases, "biases", weights.shape[:1])
    expect_shape(inputs, "logits", (labels.shape[0], weights.shape[1]))
    expect_rank(sampled, "sampled_candidates", 1)
    labels, sampled = checked_indices(labels, len(weights)), checked_indices(sampled, len(weights))
    true = (inputs.unsqueeze(1) * weights[labels]).sum(2) + biases[labels]
    others = inputs @ weights[sampled].T + biases[sampled]
    logits = torch.cat([true - true_expected_count.log(), others - sampled_expected_count.log()], 1)
    chances = torch.softmax(at_least_float32(logits), 1)[:, : labels.shape[1]]
    return -torch.log(chances + 1e-20).mean(1).to(inputs.dtype)
