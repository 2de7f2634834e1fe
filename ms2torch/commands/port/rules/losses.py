"""Losses."""

from typing import Any

from torch import Tensor, nn

from ms2torch.commands.port.rules.stand_ins import known
from ops_map.generations import is_before


class CrossEntropy(nn.CrossEntropyLoss):
    """It also takes int32 labels."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().forward(logits, labels if labels.is_floating_point() else labels.long())


RULES: dict[str, Any] = {
    "nn.MSELoss": lambda reduction="mean": nn.MSELoss(reduction=reduction),
    "nn.L1Loss": lambda reduction="mean": nn.L1Loss(reduction=reduction),
    "nn.SmoothL1Loss": lambda beta=1.0, reduction="none": nn.SmoothL1Loss(
        reduction=reduction, beta=beta
    ),
    "nn.BCELoss": lambda weight=None, reduction=None: nn.BCELoss(
        weight=weight,
        reduction=("none" if is_before("bce_reduction") else "mean")
        if known(reduction is None)
        else reduction,
    ),
    "nn.BCEWithLogitsLoss": lambda reduction="mean", weight=None, pos_weight=None: (
        nn.BCEWithLogitsLoss(weight=weight, reduction=reduction, pos_weight=pos_weight)
    ),
    "nn.SoftmaxCrossEntropyWithLogits": lambda sparse=False, reduction="none": (
        CrossEntropy() if known(sparse) and known(reduction == "mean") else ...
    ),
    "nn.CrossEntropyLoss": lambda weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0: (  # noqa: E501
        CrossEntropy(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            label_smoothing=label_smoothing,
        )
    ),
}
