"""Optimizers that take their step with the runtime's own rule, and LARS."""

from typing import Any

import torch
from torch import Tensor

from ms2torch.commands.port.rules.optimizers import Optimizer
from ops_map.optim import rules, trust_ratios


class ByRule(Optimizer):
    """`rule` takes a weight, its `slots`, its gradient, its rate and then the `settings`."""

    rule: Any
    slots: tuple[str, ...]

    def settings(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        state = [self.slot(parameter, name) for name in self.slots]
        numbers = [torch.as_tensor(x).to(parameter).reshape(()) for x in (rate, *self.settings())]
        type(self).rule(parameter, *state, gradient + decay * parameter, *numbers)


class AdaMax(ByRule):
    rule, slots = rules.ada_max, ("moment1", "moment2")

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = beta1, beta2, eps
        self.state["shared"]["beta1_power"] = torch.ones(1)
        self.keep(moment1=0, moment2=0)

    def forward(self, gradients: Any) -> Any:
        self.state["shared"]["beta1_power"] *= self.beta1
        return super().forward(gradients)

    def settings(self) -> tuple[Any, ...]:
        return self.state["shared"]["beta1_power"], self.beta1, self.beta2, self.eps


class Adadelta(ByRule):
    rule, slots = rules.adadelta, ("accum", "accum_update")

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho, self.epsilon = rho, epsilon
        self.keep(accum=0, accum_update=0)

    def settings(self) -> tuple[Any, ...]:
        return self.rho, self.epsilon


class Rprop(ByRule):
    rule, slots, counts_steps = rules.rprop, ("prev", "step_size"), True

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        etas: Any = (0.5, 1.2),
        step_sizes: Any = (1e-6, 50.0),
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.etas, self.step_sizes = etas, step_sizes
        self.keep(prev=0, step_size=0)

    def settings(self) -> tuple[Any, ...]:
        return *self.etas, *self.step_sizes, self.global_step + 1


def _is_neither_norm_nor_bias(parameter: Any) -> bool:
    return "LayerNorm" not in parameter.ms_name and "bias" not in parameter.ms_name


class LARS(Optimizer):
    """It takes over the weight decay and the loss scale of `optimizer`."""

    def __init__(
        self,
        optimizer: Optimizer,
        epsilon: float = 1e-5,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Any = _is_neither_norm_nor_bias,
    ) -> None:
        super().__init__(0.0, optimizer.parameters, loss_scale=optimizer.loss_scale)
        self.opt, self.state = optimizer, optimizer.state
        self.decay_flags = optimizer.decay_flags
        optimizer.decay_flags, optimizer.loss_scale = (False,) * len(self.parameters), 1.0
        self.lars_flag = [bool(lars_filter(parameter)) for parameter in self.parameters]
        self.lars: Any = {"epsilon": epsilon, "hyperpara": coefficient, "use_clip": use_clip}

    def forward(self, gradients: Any) -> Any:
        adapted = list(self.scale_grad(gradients))
        rates, decays = self.opt._now("lr"), self.opt._now("weight_decay")
        for i, weight in enumerate(self.parameters):
            if self.lars_flag[i]:
                inputs = [weight], [adapted[i]], decays[i] * self.decay_flags[i], rates[i]
                [adapted[i]] = trust_ratios.lars_all(*inputs, **self.lars)
        return self.opt.forward(adapted)


RULES: dict[str, Any] = {
    "AdaMax": AdaMax,
    "Adadelta": Adadelta,
    "Rprop": Rprop,
    "LARS": LARS,
}
