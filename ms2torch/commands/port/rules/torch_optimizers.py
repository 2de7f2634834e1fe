"""`experimental.optim`, whose steps are torch's. Each is also called with its gradients."""

from typing import Any

import torch
from torch import optim

from ms2torch.commands.port.rules.parameters import Parameters, named


class Called:
    param_groups: Any
    state: Any

    @property
    def parameters(self) -> Parameters:
        return Parameters(p for group in self.param_groups for p in group["params"])

    def get_parameters(self) -> list[Any]:
        """The weights and the state, under the names of MindSpore's checkpoints."""
        found = list(self.parameters)
        for p in self.parameters:
            state = {key: x for key, x in self.state[p].items() if torch.is_tensor(x) and x.ndim}
            found += [named(x, f"{key}.{getattr(p, 'ms_name', '')}") for key, x in state.items()]
        return found

    def __call__(self, gradients: Any) -> bool:
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient.detach().to(parameter.dtype)
        super().step()  # type: ignore[misc]
        return True

    def step(self) -> None:
        """A Parameter with no gradient is still decayed, and keeps its momentum."""
        self([torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters])

    def train(self, mode: bool = True) -> "Called":
        return self


class TorchSGD(Called, optim.SGD):  # type: ignore[misc]
    pass


class TorchAdam(Called, optim.Adam):  # type: ignore[misc]
    pass


class TorchAdamW(Called, optim.AdamW):  # type: ignore[misc]
    pass


class TorchAdamax(Called, optim.Adamax):  # type: ignore[misc]
    pass


class TorchRAdam(Called, optim.RAdam):  # type: ignore[misc]
    pass


class TorchNAdam(Called, optim.NAdam):  # type: ignore[misc]
    pass


class TorchAdadelta(Called, optim.Adadelta):  # type: ignore[misc]
    pass


class TorchAdagrad(Called, optim.Adagrad):  # type: ignore[misc]
    pass


class TorchRprop(Called, optim.Rprop):  # type: ignore[misc]
    pass


class TorchRMSprop(Called, optim.RMSprop):  # type: ignore[misc]
    def __init__(self, params: Any, *settings: Any, **named_settings: Any) -> None:
        names = ("lr", "alpha", "eps", "weight_decay", "momentum", "centered", "maximize")
        super().__init__(params, **dict(zip(names, settings, strict=False)), **named_settings)


RULES: dict[str, Any] = {
    "SGD": TorchSGD,
    "Adam": TorchAdam,
    "AdamW": TorchAdamW,
    "Adamax": TorchAdamax,
    "RAdam": TorchRAdam,
    "NAdam": TorchNAdam,
    "Adadelta": TorchAdadelta,
    "Adagrad": TorchAdagrad,
    "Rprop": TorchRprop,
    "RMSprop": TorchRMSprop,
}
