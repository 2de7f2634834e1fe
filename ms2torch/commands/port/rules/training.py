"""Losses, training steps and gradients."""

from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.stand_ins import known
from ops_map.generations import is_before


class LossBase(nn.Module):
    def __init__(self, reduction: str | None = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def get_loss(self, x: Tensor, weights: Any = 1.0) -> Tensor:
        loss = x.float() * weights
        if self.reduction in ("mean", "sum"):
            loss = loss.mean() if self.reduction == "mean" else loss.sum()
        return loss.to(x.dtype)


class CrossEntropy(nn.CrossEntropyLoss):
    """It also takes int32 labels."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().forward(logits, labels if labels.is_floating_point() else labels.long())


class WithLoss(nn.Module):
    auto_prefix = False

    def __init__(self, backbone: nn.Module, loss_fn: Any) -> None:
        super().__init__()
        self._backbone, self._loss_fn = backbone, loss_fn

    def forward(self, data: Tensor, label: Tensor) -> Any:
        return self._loss_fn(self._backbone(data), label)


class TrainOneStep(nn.Module):
    auto_prefix = False

    def __init__(self, network: nn.Module, optimizer: Any, sens: float = 1.0) -> None:
        super().__init__()
        self.network, self.optimizer, self.sens = network, optimizer, sens

    def forward(self, *inputs: Any) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.network(*inputs)
        loss.backward(torch.full_like(loss, self.sens))
        self.optimizer.step()
        return loss.detach()


def value_and_grad(
    fn: Any, grad_position: Any = 0, weights: Any = None, has_aux: bool = False
) -> Any:
    def run(*inputs: Any) -> Any:
        is_one = isinstance(grad_position, int)
        places = [grad_position] if is_one else list(grad_position or ())
        args = [
            x.detach().requires_grad_() if i in places and not x.requires_grad else x
            for i, x in enumerate(inputs)
        ]
        with torch.enable_grad():
            value = fn(*args)
            outputs = value if isinstance(value, tuple) else (value,)
            total: Any = sum(output.sum() for output in outputs[: 1 if has_aux else None])
            leaves = [args[i] for i in places] + list(weights or ())
            # A gradient for an input may be differentiated again.
            found = torch.autograd.grad(
                total, leaves, create_graph=bool(places), materialize_grads=True
            )
        for_inputs = found[0] if is_one else found[: len(places)]
        for_weights = found[len(places) :]
        if weights is None:
            return value, for_inputs
        return value, (for_inputs, for_weights) if places else for_weights

    return run


def grad(fn: Any, grad_position: Any = 0, weights: Any = None) -> Any:
    both = value_and_grad(fn, grad_position, weights)
    return lambda *inputs: both(*inputs)[1]


RULES: dict[str, Any] = {
    "nn.LossBase nn.loss.loss._Loss": LossBase,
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
    "nn.SoftmaxCrossEntropyWithLogits": lambda sparse=False, reduction="none": CrossEntropy(
        reduction=reduction
    ),
    "nn.CrossEntropyLoss": lambda weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0: (  # noqa: E501
        CrossEntropy(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            label_smoothing=label_smoothing,
        )
    ),
    "nn.WithLossCell": WithLoss,
    "nn.TrainOneStepCell": TrainOneStep,
    "value_and_grad": value_and_grad,
    "grad": grad,
}
