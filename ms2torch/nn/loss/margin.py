"""Loss layers that keep scores or embeddings a margin apart."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from ms2torch.core.arguments import argument
from ms2torch.core.hints import Operand
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.nn.loss.loss import LossBase
from ms2torch.ops import functional as F
from ops_map.signatures import within

__all__ = [
    "CosineEmbeddingLoss",
    "HingeEmbeddingLoss",
    "MarginRankingLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "MultilabelMarginLoss",
    "SoftMarginLoss",
    "TripletMarginLoss",
    "TripletMarginWithDistanceLoss",
]


class SoftMarginLoss(LossBase):
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.soft_margin_loss(logits, labels, self.reduction)


class MarginRankingLoss(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = argument(self, "margin", margin, float)

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        loss = F.margin_ranking_loss
        return loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = argument(self, "margin", margin, Annotated[float, within(-1, 1)])

    @also(x1="logits_x1", x2="logits_x2", y="labels")
    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        loss = F.cosine_embedding_loss
        return loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class HingeEmbeddingLoss(LossBase):
    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = argument(self, "margin", margin, float)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MultiMarginLoss(LossBase):
    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.p = argument(self, "p", p, Literal[1, 2])
        self.margin = argument(self, "margin", margin, float)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = weight if self.weight is None else self.weight
        settings = (self.p, self.margin, weight, self.reduction)
        return F.multi_margin_loss(x, target, *settings)


class MultilabelMarginLoss(LossBase):
    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_margin_loss(x, target, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class TripletMarginLoss(LossBase):
    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: Operand = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = p, swap, eps, margin
        self._has_own_margin = bool(margin != 1.0)

    def construct(
        self, x: Tensor, positive: Tensor, negative: Tensor, margin: Operand = 1.0
    ) -> Tensor:
        margin = self.margin if self._has_own_margin else margin
        settings = (margin, self.p, self.eps, self.swap, self.reduction)
        return F.triplet_margin_loss(x, positive, negative, *settings)


def _euclidean(first: Any, second: Any) -> Tensor:
    return (first - second).norm(dim=1)


class TripletMarginWithDistanceLoss(LossBase):
    def __init__(
        self,
        distance_function: Callable[[Any, Any], Any] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.distance_function = distance_function or _euclidean
        self.swap = argument(self, "swap", swap, bool)
        self.margin = argument(self, "margin", margin, float)

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        self._expect_tensors(x, positive, negative)
        near, far = self.distance_function(x, positive), self.distance_function(x, negative)
        if self.swap:
            far = F.minimum(far, self.distance_function(positive, negative))
        return self.get_loss(F.maximum(near - far + self.margin, 0))
