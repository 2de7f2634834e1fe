"""Losses, optimizers and gradients."""

import itertools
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
    def __init__(self, backbone: nn.Module, loss_fn: Any) -> None:
        super().__init__()
        self._backbone, self._loss_fn = backbone, loss_fn

    def forward(self, data: Tensor, label: Tensor) -> Any:
        return self._loss_fn(self._backbone(data), label)


class TrainOneStep(nn.Module):
    def __init__(self, network: nn.Module, optimizer: Any, sens: float = 1.0) -> None:
        super().__init__()
        self.network, self.optimizer, self.sens = network, optimizer, sens

    def forward(self, *inputs: Any) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.network(*inputs)
        loss.backward(torch.full_like(loss, self.sens))
        self.optimizer.step()
        return loss.detach()


def _is_spared(name: str) -> bool:
    return "gamma" in name or "beta" in name


def decay_groups(params: Any, weight_decay: Any) -> Any:
    """Outside groups, MindSpore does not decay a Parameter whose name has gamma or beta in it."""
    params = list(params)
    if isinstance(params[0], dict):
        groups = [dict(group) for group in params if "order_params" not in group]
        if others := {key for group in groups for key in group} - {"params", "lr", "weight_decay"}:
            raise NotImplementedError(f"{others} was not ported.")
        return groups
    if not weight_decay:
        return params
    # Runs of Parameters, so that their order stays that of their gradients.
    runs = itertools.groupby(params, lambda parameter: _is_spared(parameter.ms_name))
    return [
        {"params": list(run), "weight_decay": 0 if skip else weight_decay} for skip, run in runs
    ]


def _groups(params: Any, weight_decay: Any, loss_scale: Any) -> Any:
    if loss_scale != 1:
        raise NotImplementedError("loss_scale has no translation; use torch.amp.GradScaler")
    return decay_groups(params, weight_decay)


def momentum_optimizer(
    params: Any,
    learning_rate: Any,
    momentum: Any,
    weight_decay: Any = 0.0,
    loss_scale: Any = 1.0,
    use_nesterov: Any = False,
) -> torch.optim.SGD:
    return torch.optim.SGD(
        _groups(params, weight_decay, loss_scale),
        lr=learning_rate,
        momentum=momentum,
        weight_decay=weight_decay,
        nesterov=use_nesterov,
    )


def sgd(
    params: Any,
    learning_rate: Any = 0.1,
    momentum: Any = 0.0,
    dampening: Any = 0.0,
    weight_decay: Any = 0.0,
    nesterov: Any = False,
    loss_scale: Any = 1.0,
) -> torch.optim.SGD:
    return torch.optim.SGD(
        _groups(params, 0 if is_before("sgd_decay") else weight_decay, loss_scale),
        lr=learning_rate,
        momentum=momentum,
        dampening=dampening,
        weight_decay=weight_decay,
        nesterov=nesterov,
    )


def adam(
    params: Any,
    learning_rate: Any = 1e-3,
    beta1: Any = 0.9,
    beta2: Any = 0.999,
    eps: Any = 1e-8,
    *,
    weight_decay: Any = 0.0,
    loss_scale: Any = 1.0,
) -> torch.optim.Adam:
    """Note: torch's Adam adds eps after the bias correction, so the tiniest gradients move more."""
    return torch.optim.Adam(
        _groups(params, weight_decay, loss_scale),
        lr=learning_rate,
        betas=(beta1, beta2),
        eps=eps,
        weight_decay=weight_decay,
    )


class AdamWeightDecay(torch.optim.Optimizer):
    """Unlike torch's AdamW, it has no bias correction."""

    def __init__(
        self,
        params: Any,
        learning_rate: float = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        settings = {"lr": float(learning_rate), "weight_decay": weight_decay}
        super().__init__(decay_groups(params, weight_decay), settings)
        self.defaults.update(betas=(beta1, beta2), eps=eps)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        beta1, beta2 = self.defaults["betas"]
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                mean = self.state[p].setdefault("mean", torch.zeros_like(p))
                square = self.state[p].setdefault("square", torch.zeros_like(p))
                mean.lerp_(p.grad, 1 - beta1)
                square.lerp_(p.grad.square(), 1 - beta2)
                update = mean / (square.sqrt() + self.defaults["eps"])
                p -= group["lr"] * (update + group["weight_decay"] * p)


def optimized(optimizer: Any) -> list[Any]:
    """An optimizer's Parameters, in one order for `value_and_grad` and `apply_gradients`."""
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def apply_gradients(optimizer: Any, gradients: Any) -> None:
    """Gradients know their Parameters, unless the program has made new ones of them."""
    weights = getattr(gradients, "weights", None) or optimized(optimizer)
    for parameter, gradient in zip(weights, gradients, strict=True):
        parameter.grad = gradient
    optimizer.step()


class Gradients(tuple[Tensor, ...]):
    weights: list[Any]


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
        for_weights = Gradients(found[len(places) :])
        for_weights.weights = list(weights or ())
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
    "nn.Momentum": momentum_optimizer,
    "nn.SGD": sgd,
    "nn.Adam": adam,
    "nn.AdamWeightDecay": AdamWeightDecay,
    "value_and_grad": value_and_grad,
    "grad": grad,
}
