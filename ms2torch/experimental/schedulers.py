"""`experimental.optim.lr_scheduler`. The formulas are PyTorch's, so its schedulers do the work."""

from typing import Any

import torch
from torch.optim import lr_scheduler

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.tables import evaluate, rows
from ms2torch.core.tensor import Tensor
from ms2torch.experimental.optimizers import Optimizer
from ms2torch.ops import assign
from ops_map.torch_private import leave_graph

_TABLE = """
    StepLR(step_size, gamma=0.1, last_epoch=-1); ExponentialLR(gamma, last_epoch=-1)
    LinearLR(start_factor=1.0 / 3, end_factor=1.0, total_iters=5, last_epoch=-1)
    PolynomialLR(total_iters=5, power=1.0, last_epoch=-1); LambdaLR(lr_lambda, last_epoch=-1)
    MultiplicativeLR(lr_lambda, last_epoch=-1); MultiStepLR(milestones, gamma=0.1, last_epoch=-1)
    ConstantLR(factor=1.0 / 3, total_iters=5, last_epoch=-1)
    CosineAnnealingLR(T_max, eta_min=0.0, last_epoch=-1)
    CosineAnnealingWarmRestarts(T_0, T_mult=1, eta_min=0, last_epoch=-1)
    CyclicLR(base_lr, max_lr, step_size_up=2000, step_size_down=None, mode="triangular", gamma=1.0,
        scale_fn=None, scale_mode="cycle", last_epoch=-1)
    ReduceLROnPlateau(mode="min", factor=0.1, patience=10, threshold=1e-4, threshold_mode="rel",
        cooldown=0, min_lr=0, eps=1e-8)
    SequentialLR(schedulers, milestones, last_epoch=-1)
"""


class LRScheduler:
    """A program's own subclass defines `get_lr`."""

    def __init__(self, optimizer: Any, last_epoch: int = -1) -> None:
        self._attach(optimizer, last_epoch)
        self.last_epoch = last_epoch
        self.step()

    def _attach(self, optimizer: Any, last_epoch: int) -> None:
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


class _OnTorch(LRScheduler):
    """Drives a stand-in optimizer, which all schedulers of one optimizer share."""

    _name: str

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
        self._through(getattr(lr_scheduler, self._name), optimizer._stand_in, **settings)

    def _through(self, action: Any, *args: Any, **keywords: Any) -> None:
        stand_ins = self.optimizer._stand_in.param_groups
        for stand_in, group in zip(stand_ins, self.optimizer.param_groups, strict=True):
            stand_in["lr"] = float(group["lr"])
        self._native = action(*args, **keywords) or self._native
        self.last_epoch = self._native.last_epoch
        self._apply([stand_in["lr"] for stand_in in stand_ins])

    def get_lr(self) -> Any:
        return self._native.get_lr()

    def step(self, epoch: Any = None, *, metrics: Any = None) -> None:
        leave_graph()
        given = [value for value in (epoch, metrics) if value is not None]
        self._through(self._native.step, *[float(value) for value in given])


def _define() -> list[str]:
    sources = [
        f"class {row.name}(_OnTorch):\n"
        f"    _name = {row.name!r}\n"
        f"    def __init__(self, optimizer, {row.parameters}):\n"
        f"        self._start(optimizer, {', '.join(f'{name}={name}' for name in names)})\n"
        for row in rows(_TABLE)
        for names in [row.names[0] + row.names[1]]
    ]
    evaluate("".join(sources), globals())
    return ["LRScheduler", *[row.name for row in rows(_TABLE)]]


__all__ = _define()
