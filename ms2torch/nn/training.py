"""Cells that wrap a network for training."""

from typing import Any

from ms2torch.autodiff import GradOperation
from ms2torch.autodiff.engine import differentiate
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.ops import functions as F

__all__ = ["TrainOneStepCell", "WithLossCell"]


class WithLossCell(Cell):
    def __init__(self, backbone: Cell, loss_fn: Any) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone
        self._loss_fn = loss_fn

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        return self._backbone


def _unreduced(gradients: Any) -> Any:
    return gradients


class TrainOneStepCell(Cell):
    """Gives the loss from before the update."""

    def __init__(
        self, network: Cell, optimizer: Any, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        if sens == 0:
            raise located(ValueError, "TrainOneStepCell: 'sens' cannot be 0.")
        self.network = network.set_grad()
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.sens = 1.0 if sens is None else sens
        self.return_grad = return_grad
        # Subclasses that write their own construct use these.
        self.grad = GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = GradOperation(get_by_list=True)
        self.reducer_flag = False
        self.grad_reducer = _unreduced

    def construct(self, *inputs: Any) -> Any:
        found = differentiate(self.network, inputs, {}, (), self.weights, self.sens)
        gradients = self.grad_reducer(found.weights)
        loss = F.depend(found.output, self.optimizer(gradients))
        if self.return_grad:
            return loss, {w.name: g for w, g in zip(self.weights, gradients, strict=True)}
        return loss
