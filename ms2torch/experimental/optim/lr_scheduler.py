"""`experimental.optim.lr_scheduler`. The formulas are PyTorch's, so its schedulers do the work."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.optim import lr_scheduler

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.experimental.optim import next_rates
from ms2torch.experimental.optim.optimizer import Optimizer
from ms2torch.ops import assign
from ops_map.torch_private import is_exporting, leave_graph

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip

Factor = Callable[[int], float]


class LRScheduler:
    """A program's own subclass defines `get_lr`."""

    def __init__(self, optimizer: Any, last_epoch: int = -1) -> None:
        self._attach(optimizer, last_epoch)
        self.last_epoch = last_epoch
        self.step()

    def _attach(self, optimizer: Cell, last_epoch: int) -> None:
        if not isinstance(optimizer, Optimizer):
            raise located(TypeError, f"{type(optimizer).__name__} is no experimental Optimizer.")
        for group in optimizer.param_groups:
            if last_epoch == -1:
                group.setdefault("initial_lr", float(group["lr"]))
            elif "initial_lr" not in group:
                raise located(KeyError, "to resume, each of the param_groups needs 'initial_lr'.")
        self.optimizer: Any = optimizer
        self.groups_num = len(optimizer.param_groups)
        self.base_lrs = [float(group["initial_lr"]) for group in optimizer.param_groups]
        self._last_lr = optimizer.lrs

    def _apply(self, rates: Any) -> None:
        for group, held, rate in zip(
            self.optimizer.param_groups, self._last_lr, rates, strict=True
        ):
            assign(held, Tensor(float(rate), mstype.float32))
            group["lr"] = held

    def get_lr(self) -> Any:
        raise located(NotImplementedError, f"{type(self).__name__} defines no get_lr.")

    def get_last_lr(self) -> list[Any]:
        return [rate.value() for rate in self._last_lr]

    def step(self, epoch: Any = None) -> None:
        leave_graph()
        self.last_epoch = self.last_epoch + 1 if epoch is None else int(epoch)
        self._apply(self.get_lr())


def _twin(native: Any) -> Any:
    """A copy of torch's scheduler that can step without it."""
    twin = copy.copy(native)
    if isinstance(twin, lr_scheduler.SequentialLR):
        twin._schedulers = [_twin(each) for each in twin._schedulers]
    return twin


class _OnTorch(LRScheduler):
    """Drives a stand-in optimizer, which all schedulers of one optimizer share."""

    _name: str

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _number=next_rates.numbered(self))

    @property
    def last_epoch(self) -> int:
        leave_graph()
        return self._native.last_epoch

    @last_epoch.setter
    def last_epoch(self, epoch: int) -> None:
        leave_graph()
        if hasattr(self, "_native"):  # A subclass may set it before `__init__` does.
            self._native.last_epoch = int(epoch)

    def _start(self, optimizer: Any, **settings: Any) -> None:
        self._attach(optimizer, settings.get("last_epoch", -1))
        if not hasattr(optimizer, "_stand_in"):
            groups = [{"params": [torch.zeros(())], "initial_lr": lr} for lr in self.base_lrs]
            optimizer._stand_in = torch.optim.SGD(groups)
            optimizer._stand_in._opt_called = True
        if "schedulers" in settings:
            settings["schedulers"] = [each._native for each in settings["schedulers"]]
        if self._name == "CyclicLR":
            settings["cycle_momentum"] = False
            for group in optimizer._stand_in.param_groups if settings["last_epoch"] == -1 else ():
                del group["initial_lr"]
        self._native: Any = None
        self._number = next_rates.numbered(self)
        self._through(getattr(lr_scheduler, self._name), optimizer._stand_in, **settings)

    def _through(self, action: Any, *args: Any, **keywords: Any) -> None:
        stand_ins = self._starting_from([group["lr"] for group in self.optimizer.param_groups])
        self._native = action(*args, **keywords) or self._native
        self._apply([stand_in["lr"] for stand_in in stand_ins])

    def _starting_from(self, rates: Sequence[Any]) -> list[dict[str, Any]]:
        stand_ins = self.optimizer._stand_in.param_groups
        for stand_in, rate in zip(stand_ins, rates, strict=True):
            stand_in["lr"] = float(rate)
        return stand_ins

    def _rates_after(self, rates: Sequence[float]) -> list[float]:
        stand_ins = self._starting_from(rates)
        _twin(self._native).step()
        return [float(stand_in["lr"]) for stand_in in stand_ins]

    def _move_on(self, rates: Sequence[float]) -> None:
        self._starting_from(rates)
        self._native.step()

    def _can_step_in_graph(self) -> bool:
        """Looking ahead sees no earlier step in this graph, nor a number put in a rate's place."""
        groups = self.optimizer.param_groups
        if next_rates.has_step_of(self.optimizer):
            return False
        return all(group["lr"] is rate for group, rate in zip(groups, self._last_lr, strict=True))

    def get_lr(self) -> Any:
        leave_graph()
        return self._native.get_lr()

    def step(self, epoch: Any = None, *, metrics: Any = None) -> None:
        given = [value for value in (epoch, metrics) if value is not None]
        is_traced = torch.compiler.is_dynamo_compiling() and not is_exporting()
        if is_traced and not given and self._can_step_in_graph():
            next_rates.step_in_graph(self._number, self.optimizer)
            return
        leave_graph()
        self._through(self._native.step, *[float(value) for value in given])


class StepLR(_OnTorch):
    _name = "StepLR"

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self._start(optimizer, step_size=step_size, gamma=gamma, last_epoch=last_epoch)


class ExponentialLR(_OnTorch):
    _name = "ExponentialLR"

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self._start(optimizer, gamma=gamma, last_epoch=last_epoch)


class LinearLR(_OnTorch):
    _name = "LinearLR"

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._start(
            optimizer,
            start_factor=start_factor,
            end_factor=end_factor,
            total_iters=total_iters,
            last_epoch=last_epoch,
        )


class PolynomialLR(_OnTorch):
    _name = "PolynomialLR"

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self._start(optimizer, total_iters=total_iters, power=power, last_epoch=last_epoch)


class LambdaLR(_OnTorch):
    _name = "LambdaLR"

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self._start(optimizer, lr_lambda=lr_lambda, last_epoch=last_epoch)


class MultiplicativeLR(_OnTorch):
    _name = "MultiplicativeLR"

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self._start(optimizer, lr_lambda=lr_lambda, last_epoch=last_epoch)


class MultiStepLR(_OnTorch):
    _name = "MultiStepLR"

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self._start(optimizer, milestones=milestones, gamma=gamma, last_epoch=last_epoch)


class ConstantLR(_OnTorch):
    _name = "ConstantLR"

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1.0 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._start(optimizer, factor=factor, total_iters=total_iters, last_epoch=last_epoch)


class CosineAnnealingLR(_OnTorch):
    _name = "CosineAnnealingLR"

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._start(optimizer, T_max=T_max, eta_min=eta_min, last_epoch=last_epoch)


class CosineAnnealingWarmRestarts(_OnTorch):
    _name = "CosineAnnealingWarmRestarts"

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
    ) -> None:
        self._start(optimizer, T_0=T_0, T_mult=T_mult, eta_min=eta_min, last_epoch=last_epoch)


class CyclicLR(_OnTorch):
    _name = "CyclicLR"

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        self._start(
            optimizer,
            base_lr=base_lr,
            max_lr=max_lr,
            step_size_up=step_size_up,
            step_size_down=step_size_down,
            mode=mode,
            gamma=gamma,
            scale_fn=scale_fn,
            scale_mode=scale_mode,
            last_epoch=last_epoch,
        )

    def scale_fn(self, x: float) -> float:
        return self._native.scale_fn(x)


class ReduceLROnPlateau(_OnTorch):
    _name = "ReduceLROnPlateau"

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 0.0001,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-08,
    ) -> None:
        self._start(
            optimizer,
            mode=mode,
            factor=factor,
            patience=patience,
            threshold=threshold,
            threshold_mode=threshold_mode,
            cooldown=cooldown,
            min_lr=min_lr,
            eps=eps,
        )

    @property
    def in_cooldown(self) -> bool:
        return self._native.in_cooldown


class SequentialLR(_OnTorch):
    _name = "SequentialLR"

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._start(optimizer, schedulers=schedulers, milestones=milestones, last_epoch=last_epoch)
