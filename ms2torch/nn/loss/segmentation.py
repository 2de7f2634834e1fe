"""Loss layers for classes of very unequal size."""

from typing import Annotated, Any, Literal

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Activation
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import as_activation
from ms2torch.nn.loss.loss import LossBase
from ops_map.nn import margin_losses
from ops_map.signatures import positive

__all__ = ["DiceLoss", "FocalLoss", "MultiClassDiceLoss"]

_Activation = Literal["softmax", "logsoftmax", "relu", "relu6", "tanh", "sigmoid"]


def _weights(owner: Cell, name: str, value: Any, rank: int) -> Any:
    if argument(owner, name, value, Tensor | None) is not None and value.ndim != rank:
        raise located(
            ValueError, f"{owner.cls_name}: '{name}' needs {rank} axes, but is {value.shape}."
        )
    return value


class DiceLoss(LossBase):
    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = argument(self, "smooth", smooth, Annotated[float, positive])

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return call(margin_losses.dice_loss, logits, label, smooth=self.smooth)


class MultiClassDiceLoss(LossBase):
    """An ignored class still counts in the mean. A named softmax is over the last axis."""

    def __init__(
        self,
        weights: Tensor | None = None,
        ignore_indiex: int | None = None,
        activation: Activation = "softmax",
    ) -> None:
        super().__init__()
        self.binarydiceloss = DiceLoss()
        self.weights = _weights(self, "weights", weights, 2)
        self.ignore_indiex = argument(self, "ignore_indiex", ignore_indiex, int | None)
        if isinstance(argument(self, "activation", activation, str | Cell | None), str):
            argument(self, "activation", activation, _Activation)
        self.activation = as_activation(self, activation)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        self._expect_tensors(logits, label)
        if logits.shape != label.shape or label.ndim < 2:
            raise located(
                ValueError,
                f"{self.cls_name} takes two inputs of one shape, with the classes on axis 1, "
                f"not {logits.shape} and {label.shape}.",
            )
        classes = label.shape[1]
        if self.weights is not None and self.weights.shape[0] != classes:
            raise located(
                ValueError, f"{self.cls_name}: 'weights' needs a row for each of {classes} classes."
            )
        if self.activation is not None:
            logits = self.activation(logits)
        total: Any = 0
        for i in range(classes):
            if i != self.ignore_indiex:
                loss = self.binarydiceloss(logits[:, i], label[:, i])
                total = total + (loss if self.weights is None else loss * self.weights[i])
        return total / classes


class FocalLoss(LossBase):
    def __init__(
        self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.gamma = argument(self, "gamma", gamma, float)
        self.weight = _weights(self, "weight", weight, 1)

    @also(predict="logits", target="labels")
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = call(margin_losses.focal_loss, logits, labels, self.weight, gamma=self.gamma)
        return self.get_loss(losses)
