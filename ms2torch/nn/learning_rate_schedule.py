"""Learning rates that are computed from the global step, inside the training step."""

import math
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functional as F
from ops_map.signatures import PositiveInt, non_negative, positive

__all__ = [
    "CosineDecayLR",
    "ExponentialDecayLR",
    "InverseDecayLR",
    "LearningRateSchedule",
    "NaturalExpDecayLR",
    "PolynomialDecayLR",
    "WarmUpLR",
]


def float_only(name: str, value: Operand) -> Any:
    if not isinstance(value, float):
        raise TypeError(f"'{name}' must be float, not {type(value).__name__} {value!r}.")
    return value


PositiveFloat = Annotated[float, float_only, positive]
NonNegativeFloat = Annotated[float, float_only, non_negative]


def expect_rate_range(owner: object, min_lr: float, max_lr: float) -> None:
    argument(owner, "min_lr", min_lr, NonNegativeFloat)
    argument(owner, "max_lr", max_lr, PositiveFloat)
    if min_lr >= max_lr:
        raise located(ValueError, f"'min_lr' must be below 'max_lr', but {min_lr} >= {max_lr}.")


def _as_float(global_step: Tensor) -> Tensor:
    return F.cast(global_step, mstype.float32)


class LearningRateSchedule(Cell):
    """Subclasses map the global step to a learning rate in `construct`."""

    def construct(self, global_step: Tensor) -> Any:
        raise located(
            NotImplementedError,
            f"{self.cls_name} gives no learning rate.\nDefine construct(self, global_step).",
        )


class _DecayLR(LearningRateSchedule):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__()
        self.decay_steps = argument(self, "decay_steps", decay_steps, PositiveInt)
        self.learning_rate = argument(self, "learning_rate", learning_rate, PositiveFloat)
        self.decay_rate = argument(self, "decay_rate", decay_rate, PositiveFloat)
        self.is_stair = argument(self, "is_stair", is_stair, bool)

    def _periods(self, global_step: Tensor) -> Tensor:
        # A GPU multiplies by the reciprocal, and would round a whole period down.
        if self.is_stair:
            return F.floor_div(_as_float(global_step), self.decay_steps)
        return _as_float(global_step) / self.decay_steps


class ExponentialDecayLR(_DecayLR):
    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * F.pow(self.decay_rate, self._periods(global_step))


class NaturalExpDecayLR(_DecayLR):
    """The decay is by the step: `decay_steps` only sets the width of a stair."""

    def construct(self, global_step: Tensor) -> Tensor:
        steps = _as_float(global_step)
        if self.is_stair:
            steps = self._periods(global_step) * self.decay_steps
        return self.learning_rate * F.exp(-self.decay_rate * steps)


class InverseDecayLR(_DecayLR):
    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate / (1 + self.decay_rate * self._periods(global_step))


class CosineDecayLR(LearningRateSchedule):
    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        expect_rate_range(self, min_lr, max_lr)
        self.min_lr, self.max_lr = min_lr, max_lr
        self.decay_steps = argument(self, "decay_steps", decay_steps, PositiveInt)
        self.delta = (max_lr - min_lr) / 2

    def construct(self, global_step: Tensor) -> Tensor:
        done = F.minimum(_as_float(global_step), self.decay_steps) / self.decay_steps
        return self.min_lr + self.delta * (1 + F.cos(math.pi * done))


class PolynomialDecayLR(LearningRateSchedule):
    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        self.start_learning_rate = argument(self, "learning_rate", learning_rate, PositiveFloat)
        self.end_learning_rate = argument(
            self, "end_learning_rate", end_learning_rate, NonNegativeFloat
        )
        self.diff_learning_rate = learning_rate - end_learning_rate
        self.decay_steps = argument(self, "decay_steps", decay_steps, PositiveInt)
        self.update_decay_steps = argument(self, "update_decay_steps", update_decay_steps, bool)
        self.power = argument(self, "power", power, PositiveFloat)

    def construct(self, global_step: Tensor) -> Tensor:
        step, span = _as_float(global_step), self.decay_steps
        if self.update_decay_steps:
            span = span * F.maximum(-F.floor_div(-step, span), 1)
        left = F.maximum(span - step, 0) / span
        return self.diff_learning_rate * F.pow(left, self.power) + self.end_learning_rate


class WarmUpLR(LearningRateSchedule):
    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = argument(self, "learning_rate", learning_rate, NonNegativeFloat)
        self.warmup_steps = argument(self, "warmup_steps", warmup_steps, PositiveInt)

    def construct(self, global_step: Tensor) -> Tensor:
        done = F.minimum(_as_float(global_step), self.warmup_steps) / self.warmup_steps
        return self.learning_rate * done
