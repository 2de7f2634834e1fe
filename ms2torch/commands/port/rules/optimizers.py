"""MindSpore's optimizers, as short subclasses of torch's Optimizer that take the same steps."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.parameters import Parameters, named
from ms2torch.commands.port.rules.stand_ins import environment
from ops_map.generations import is_before
from ops_map.optim.rules import adagrad_floor


def _is_spared(parameter: Any) -> bool:
    name = getattr(parameter, "ms_name", "")
    return "gamma" in name or "beta" in name


class ListedRates(nn.Module):
    """A rate for each step. The last may be read once more, as on Ascend."""

    def __init__(self, rates: Any) -> None:
        super().__init__()
        self.learning_rate = torch.as_tensor(rates, dtype=torch.float32)

    def forward(self, global_step: Any) -> Tensor:
        step = torch.as_tensor(global_step).long()
        return self.learning_rate[step - (step == len(self.learning_rate)).long()]


def _schedule(rate: Any) -> Any:
    """A function of the step, or else a tensor that the program may assign to."""
    if callable(rate):
        return rate
    is_listed = rate.ndim if isinstance(rate, Tensor) else isinstance(rate, Iterable)
    if is_listed:
        return ListedRates(rate if hasattr(rate, "shape") else list(rate))
    return torch.tensor(float(rate))


class Optimizer(torch.optim.Optimizer):
    """It takes a rate for each step, and divides gradients by `loss_scale`. Outside groups, it
    decays no Parameter whose name has gamma or beta in it.

    Call `step()`, or call it with the gradients of `parameters`. A subclass defines `update` for
    one Parameter, or `forward` for all the gradients.
    """

    #: Old releases otherwise count steps only for a schedule.
    counts_steps = False
    state: Any

    def __init__(
        self, learning_rate: Any, parameters: Any, weight_decay: Any = 0.0, loss_scale: float = 1.0
    ) -> None:
        given = list(parameters)
        self.is_group = isinstance(given[0], dict)
        self.is_group_lr = self.is_group and any("lr" in group for group in given)
        rate, groups = _schedule(learning_rate), []
        for group in given if self.is_group else [{"params": given}]:
            if others := group.keys() - {"params", "lr", "weight_decay", "order_params"}:
                raise NotImplementedError(f"{others} was not ported.")
            if "params" in group:
                own = _schedule(group["lr"]) if "lr" in group else rate
                groups.append({**group, "params": list(group["params"]), "lr": own})
        super().__init__(groups, {"weight_decay": weight_decay})
        self._groups = {id(p): group for group in self.param_groups for p in group["params"]}
        orders = [g["order_params"] for g in given if self.is_group and "order_params" in g]
        self.parameters = Parameters(
            orders[0] if orders else (p for g in groups for p in g["params"])
        )
        #: A Parameter's name may grow later, and that of its state does not.
        self._names = {id(p): getattr(p, "ms_name", "") for p in self.parameters}
        self.state["shared"]["global_step"] = torch.zeros(1, dtype=torch.int32)
        self.loss_scale = loss_scale
        self.dynamic_lr = any(callable(group["lr"]) for group in groups)
        self.learning_rate = self._each("lr") if self.is_group_lr else rate
        self.weight_decay = self._each("weight_decay") if self.is_group else weight_decay
        self.decay_flags = tuple(
            bool(decay) if self.is_group else not _is_spared(parameter)
            for parameter, decay in zip(self.parameters, self._each("weight_decay"), strict=True)
        )

    @property
    def global_step(self) -> Tensor:
        return self.state["shared"]["global_step"]

    def get_parameters(self) -> list[Any]:
        """The weights and the state, under the names of MindSpore's checkpoints."""
        found = [named(x, key) for key, x in self.state["shared"].items()]
        for p in self.parameters:
            found += [named(x, f"{key}.{self._names[id(p)]}") for key, x in self.state[p].items()]
        for key, value in vars(self).items():
            if isinstance(value, Parameters):
                found += value
            elif isinstance(value, nn.Parameter):
                found.append(named(value, getattr(value, "ms_name", key)))
        return found

    def _each(self, key: str) -> tuple[Any, ...]:
        return tuple(self._groups[id(parameter)][key] for parameter in self.parameters)

    def _now(self, key: str) -> list[Any]:
        """Each Parameter's setting at this step."""
        found = {id(group[key]): group[key] for group in self.param_groups}
        found = {k: v(self.global_step).reshape(()) if callable(v) else v for k, v in found.items()}
        return [found[id(setting)] for setting in self._each(key)]

    def get_lr(self) -> Any:
        rates = self._now("lr")
        if self.dynamic_lr and is_before("get_lr"):
            self.global_step.add_(1)
        return tuple(rates) if self.is_group_lr else rates[0]

    def get_weight_decay(self) -> Any:
        decays = [decay * self.loss_scale for decay in self._now("weight_decay")]
        return tuple(decays) if self.is_group else decays[0]

    def _decays(self) -> list[Any]:
        pairs = zip(self._now("weight_decay"), self.decay_flags, strict=True)
        return [decay * flag for decay, flag in pairs]

    def decay_weight(self, gradients: Any) -> tuple[Tensor, ...]:
        rows = zip(gradients, self.parameters, self._decays(), strict=True)
        return tuple(g + p.detach() * (decay * self.loss_scale) for g, p, decay in rows)

    def scale_grad(self, gradients: Any) -> tuple[Tensor, ...]:
        return tuple(gradient / self.loss_scale for gradient in gradients)

    def gradients_centralization(self, gradients: Any) -> Any:
        return gradients

    flatten_gradients = gradients_centralization

    def keep(self, **starts: float) -> None:
        """Give each Parameter a tensor of state under each of these names."""
        for p in self.parameters:
            self.state[p] |= {name: torch.full_like(p, start) for name, start in starts.items()}

    def slot(self, parameter: Tensor, name: str) -> Tensor:
        return self.state[parameter][name]

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        raise NotImplementedError

    def forward(self, gradients: Any) -> Any:
        rows = zip(self.parameters, gradients, self._now("lr"), self._decays(), strict=True)
        for parameter, gradient, rate, decay in rows:
            self.update(parameter, gradient / self.loss_scale, rate, decay)
        if self.dynamic_lr or self.counts_steps or not is_before("idle_step"):
            self.global_step.add_(1)
        return (True,) * len(self.parameters)

    @torch.no_grad()
    def __call__(self, *gradients: Any) -> Any:
        return self.forward(*gradients)

    def step(self) -> None:  # type: ignore[override]
        """A Parameter with no gradient is still decayed, and keeps its momentum."""
        self([torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters])

    def train(self, mode: bool = True) -> "Optimizer":
        return self


class Momentum(Optimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        momentum: Any,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum, self.use_nesterov = torch.tensor(float(momentum)), use_nesterov
        self.keep(moments=0)

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        gradient = gradient + decay * parameter
        velocity = self.slot(parameter, "moments").mul_(self.momentum).add_(gradient)
        parameter -= rate * (gradient + velocity * self.momentum if self.use_nesterov else velocity)


class SGD(Optimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        momentum: Any = 0.0,
        dampening: float = 0.0,
        weight_decay: Any = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = torch.tensor(float(momentum))
        self.dampening, self.nesterov = dampening, nesterov
        self.keep(accum=0, stat=1)
        if is_before("sgd_decay"):
            self.decay_flags = (True,) * len(self.parameters)

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        gradient = gradient + decay * parameter
        if self.momentum:
            share = torch.where(self.slot(parameter, "stat") > 0, 1, 1 - self.dampening)
            self.slot(parameter, "stat").zero_()
            velocity = self.slot(parameter, "accum").mul_(self.momentum).add_(gradient * share)
            gradient = gradient + velocity * self.momentum if self.nesterov else velocity
        parameter -= rate * gradient


class Adam(Optimizer):
    """Unlike torch's, it adds `eps` before the bias correction."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps, self.use_nesterov = beta1, beta2, eps, use_nesterov
        self.state["shared"] |= {"beta1_power": torch.ones(()), "beta2_power": torch.ones(())}
        self.keep(moment1=0, moment2=0)

    def forward(self, gradients: Any) -> Any:
        self.state["shared"]["beta1_power"] *= self.beta1
        self.state["shared"]["beta2_power"] *= self.beta2
        return super().forward(gradients)

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        gradient, shared = gradient + decay * parameter, self.state["shared"]
        mean = self.slot(parameter, "moment1").lerp_(gradient, 1 - self.beta1)
        square = self.slot(parameter, "moment2").lerp_(gradient * gradient, 1 - self.beta2)
        mean = mean.lerp(gradient, 1 - self.beta1) if self.use_nesterov else mean
        rate = rate * (1 - shared["beta2_power"]).sqrt() / (1 - shared["beta1_power"])
        parameter -= rate * mean / (square.sqrt() + self.eps)


class AdamWeightDecay(Optimizer):
    """Unlike torch's AdamW, it has no bias correction."""

    slots = ("adam_m", "adam_v")

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = beta1, beta2, eps
        self.keep(**dict.fromkeys(self.slots, 0))

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        mean = self.slot(parameter, "adam_m").lerp_(gradient, 1 - self.beta1)
        square = self.slot(parameter, "adam_v").lerp_(gradient * gradient, 1 - self.beta2)
        parameter -= rate * (mean / (square.sqrt() + self.eps) + decay * parameter)


class Lamb(AdamWeightDecay):
    slots, counts_steps = ("lamb_m", "lamb_v"), True

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        step = self.global_step[0] + 1 + (self.dynamic_lr and is_before("lamb_step"))
        mean = self.slot(parameter, "lamb_m").lerp_(gradient, 1 - self.beta1)
        square = self.slot(parameter, "lamb_v").lerp_(gradient * gradient, 1 - self.beta2)
        mean, square = mean / (1 - self.beta1**step), square / (1 - self.beta2**step)
        direction, size = mean / (square.sqrt() + self.eps) + decay * parameter, parameter.norm()
        if environment.target == "Ascend":
            ratio = torch.where((size > 0) & (direction.norm() > 0), size / direction.norm(), 1)
        else:
            own = self._groups[id(parameter)]["weight_decay"] if is_before("lamb_step") else decay
            slope = (mean * (square + self.eps).rsqrt() + own * parameter).norm()
            ratio = torch.where((size > 0) & (gradient.norm() > 0), size / slope, 1).clamp(0, 10)
        parameter -= ratio * rate * direction


class RMSProp(Optimizer):
    """Unlike in torch's, the mean square starts at 1, and `epsilon` is under the root."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay, self.momentum, self.epsilon, self.centered = decay, momentum, epsilon, centered
        self.keep(mean_square=1, moment=0, **{"mean_grad": 0} if centered else {})

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        gradient = gradient + decay * parameter
        spread = self.slot(parameter, "mean_square").lerp_(gradient * gradient, 1 - self.decay)
        if self.centered:
            spread = spread - self.slot(parameter, "mean_grad").lerp_(gradient, 1 - self.decay) ** 2
        moment = self.slot(parameter, "moment").mul_(self.momentum)
        parameter -= moment.add_(gradient * rate / (spread + self.epsilon).sqrt())


class Adagrad(Optimizer):
    def __init__(
        self,
        params: Any,
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.update_slots = update_slots
        self.keep(accum=accum)

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        gradient = gradient + decay * parameter
        total = self.slot(parameter, "accum")
        total += gradient * gradient * self.update_slots
        parameter -= rate * gradient / (total + adagrad_floor()).sqrt()


class FTRL(Optimizer):
    def __init__(
        self,
        params: Any,
        initial_accum: float = 0.1,
        learning_rate: float = 0.001,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.lr_power, self.l1, self.l2 = lr_power, l1, l2
        self.keep(moments=initial_accum, linear=0)
        self.decay_flags = (True,) * len(self.parameters)

    def update(self, parameter: Tensor, gradient: Tensor, rate: Any, decay: Any) -> None:
        gradient = gradient + decay * parameter
        total, linear = self.slot(parameter, "moments"), self.slot(parameter, "linear")
        before, after = total**-self.lr_power, total.add_(gradient * gradient) ** -self.lr_power
        linear += gradient - (after - before) / rate * parameter
        solved = (linear.sign() * self.l1 - linear) / (after / rate + 2 * self.l2)
        parameter.copy_(torch.where(linear.abs() > self.l1, solved, 0))


RULES: dict[str, Any] = {
    "nn.Optimizer": Optimizer,
    "nn.Momentum": Momentum,
    "nn.SGD": SGD,
    "nn.Adam": Adam,
    "nn.AdamWeightDecay": AdamWeightDecay,
    "nn.Lamb": Lamb,
    "nn.RMSProp": RMSProp,
    "nn.Adagrad": Adagrad,
    "nn.FTRL": FTRL,
}
