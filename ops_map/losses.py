"""Losses."""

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
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Index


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


@primitive("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy_with_logits(
    logits: Tensor, labels: Index, *, is_grad: bool = False
) -> Tensor:
    """The mean loss, or with `is_grad` its gradient. No label is ignored: -100 is an error."""
    expect_rank(logits, "logits", 2)
    expect_dtype(logits, "logits", FLOATS)
    expect_shape(labels, "labels", logits.shape[:1])
    labels = checked_indices(labels, logits.shape[1])
    if not is_grad:
        return F.cross_entropy(logits, labels)
    hits = labels.unsqueeze(1) == torch.arange(logits.shape[1], device=logits.device)
    return (torch.softmax(logits, 1) - hits.to(logits.dtype)) / logits.shape[0]


@primitive("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy_with_logits(logits: Tensor, labels: Tensor) -> Tensor:
    """Not reduced. The labels get no gradient."""
    _expect_alike(logits, labels)
    return F.binary_cross_entropy_with_logits(logits, labels.detach(), reduction="none")
