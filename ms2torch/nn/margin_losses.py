"""Loss layers that keep scores or embeddings a margin apart."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from ms2torch.core.arguments import argument
from ms2torch.nn.losses import LossBase
from ms2torch.ops import functions as F
from ms2torch.ops import loss_functions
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
    def construct(self, logits: Any, labels: Any) -> Any:
        return loss_functions.soft_margin_loss(logits, labels, self.reduction)


class MarginRankingLoss(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = argument(self, "margin", margin, float)

    def construct(self, input1: Any, input2: Any, target: Any) -> Any:
        loss = loss_functions.margin_ranking_loss
        return loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = argument(self, "margin", margin, Annotated[float, within(-1, 1)])

    def construct(self, logits_x1: Any, logits_x2: Any, labels: Any) -> Any:
        loss = loss_functions.cosine_embedding_loss
        return loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class HingeEmbeddingLoss(LossBase):
    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = argument(self, "margin", margin, float)

    def construct(self, logits: Any, labels: Any) -> Any:
        return loss_functions.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MultiMarginLoss(LossBase):
    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Any = None
    ) -> None:
        super().__init__(reduction)
        self.p = argument(self, "p", p, Literal[1, 2])
        self.margin = argument(self, "margin", margin, float)
        self.weight = weight

    def construct(self, x: Any, target: Any, weight: Any = None) -> Any:
        weight = weight if self.weight is None else self.weight
        settings = (self.p, self.margin, weight, self.reduction)
        return loss_functions.multi_margin_loss(x, target, *settings)


class MultilabelMarginLoss(LossBase):
    def construct(self, x: Any, target: Any) -> Any:
        return loss_functions.multilabel_margin_loss(x, target, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    def __init__(self, weight: Any = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Any, target: Any) -> Any:
        return loss_functions.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class TripletMarginLoss(LossBase):
    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: Any = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = p, swap, eps, margin
        self._has_own_margin = bool(margin != 1.0)

    def construct(self, x: Any, positive: Any, negative: Any, margin: Any = 1.0) -> Any:
        margin = self.margin if self._has_own_margin else margin
        settings = (margin, self.p, self.eps, self.swap, self.reduction)
        return loss_functions.triplet_margin_loss(x, positive, negative, *settings)


def _euclidean(first: Any, second: Any) -> Any:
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

    def construct(self, x: Any, positive: Any, negative: Any) -> Any:
        self._expect_tensors(x, positive, negative)
        near, far = self.distance_function(x, positive), self.distance_function(x, negative)
        if self.swap:
            far = F.minimum(far, self.distance_function(positive, negative))
        return self.get_loss(F.maximum(near - far + self.margin, 0))
