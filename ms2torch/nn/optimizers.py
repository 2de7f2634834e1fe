"""Optimizers."""

from collections.abc import Iterable, Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.optimizer_base import NonNegative, Optimizer
from ops_map import optimizer_updates

__all__ = ["Momentum"]


class Momentum(Optimizer):
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any,
        momentum: float,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        momentum = argument(self, "momentum", momentum, NonNegative)
        self.momentum = Parameter(Tensor(momentum, mstype.float32), "momentum")
        self.use_nesterov = argument(self, "use_nesterov", use_nesterov, bool)
        self.params = self.parameters
        self.moments = self.parameters.clone("moments", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        rate = self._begin_step(gradients)
        gradients = self.scale_grad(self.gradients_centralization(self.decay_weight(gradients)))
        batches: Any = [(self.params, self.moments, rate, gradients)]
        if self.is_group_lr:
            rows = zip(self.params, self.moments, rate, gradients, strict=True)
            batches = [((p,), (moment,), r, (gradient,)) for p, moment, r, gradient in rows]
        for batch in batches:
            call(
                optimizer_updates.momentum_step,
                *batch,
                self.momentum,
                use_nesterov=self.use_nesterov,
            )
        return (True,) * self.param_length
