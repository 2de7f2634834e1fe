"""`nn.dynamic_lr`: lists with a learning rate for each step, which changes once an epoch."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.nn.learning_rate_schedule import (
    NonNegativeFloat,
    PositiveFloat,
    expect_rate_range,
    float_only,
)
from ops_map.signatures import PositiveInt, within

__all__ = [
    "cosine_decay_lr",
    "exponential_decay_lr",
    "inverse_decay_lr",
    "natural_exp_decay_lr",
    "piecewise_constant_lr",
    "polynomial_decay_lr",
    "warmup_lr",
]

_Finite = Annotated[float, float_only, within(ends="()")]


def _by_epoch(
    owner: str, total_step: int, step_per_epoch: int, rate: Callable[[int], float]
) -> list[float]:
    argument(owner, "total_step", total_step, PositiveInt)
    argument(owner, "step_per_epoch", step_per_epoch, PositiveInt)
    return [rate(step // step_per_epoch) for step in range(total_step)]


def _periods(
    owner: str, learning_rate: float, decay_rate: float, decay_epoch: int, is_stair: bool
) -> Callable[[int], float]:
    """Check a decay's arguments, and give the number of its periods that lie before an epoch."""
    argument(owner, "learning_rate", learning_rate, PositiveFloat)
    argument(owner, "decay_rate", decay_rate, PositiveFloat)
    argument(owner, "decay_epoch", decay_epoch, PositiveInt)
    argument(owner, "is_stair", is_stair, bool)
    return lambda epoch: epoch // decay_epoch if is_stair else epoch / decay_epoch


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """Each rate holds up to its milestone, which is a number of steps."""
    owner = "piecewise_constant_lr"
    argument(owner, "milestone", milestone, tuple | list)
    argument(owner, "learning_rates", learning_rates, tuple | list)
    if len(milestone) != len(learning_rates):
        raise located(
            ValueError,
            f"{owner} needs a rate for each milestone, "
            f"but has {len(learning_rates)} for {len(milestone)}.",
        )
    rates: list[float] = []
    for end, rate in zip(milestone, learning_rates, strict=True):
        argument(owner, "milestone", end, PositiveInt)
        argument(owner, "learning_rates", rate, _Finite)
        if end < len(rates):
            raise located(ValueError, f"{owner}: 'milestone' must ascend, but is {milestone}.")
        rates += [rate] * (end - len(rates))
    return rates


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    owner = "exponential_decay_lr"
    periods = _periods(owner, learning_rate, decay_rate, decay_epoch, is_stair)
    return _by_epoch(
        owner, total_step, step_per_epoch, lambda e: learning_rate * decay_rate ** periods(e)
    )


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """The decay is by the epoch: `decay_epoch` only sets the width of a stair."""
    owner = "natural_exp_decay_lr"
    periods = _periods(owner, learning_rate, decay_rate, decay_epoch, is_stair)

    def rate(epoch: int) -> float:
        elapsed = periods(epoch) * decay_epoch if is_stair else epoch
        return learning_rate * math.e ** (-decay_rate * elapsed)

    return _by_epoch(owner, total_step, step_per_epoch, rate)


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    owner = "inverse_decay_lr"
    periods = _periods(owner, learning_rate, decay_rate, decay_epoch, is_stair)
    return _by_epoch(
        owner, total_step, step_per_epoch, lambda e: learning_rate / (1 + decay_rate * periods(e))
    )


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    owner = "cosine_decay_lr"
    expect_rate_range(owner, min_lr, max_lr)
    argument(owner, "decay_epoch", decay_epoch, PositiveInt)

    def rate(epoch: int) -> float:
        angle = math.pi * min(epoch, decay_epoch) / decay_epoch
        return min_lr + (max_lr - min_lr) / 2 * (1 + math.cos(angle))

    return _by_epoch(owner, total_step, step_per_epoch, rate)


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    owner = "polynomial_decay_lr"
    argument(owner, "learning_rate", learning_rate, PositiveFloat)
    argument(owner, "end_learning_rate", end_learning_rate, NonNegativeFloat)
    argument(owner, "power", power, PositiveFloat)
    argument(owner, "decay_epoch", decay_epoch, PositiveInt)
    argument(owner, "update_decay_epoch", update_decay_epoch, bool)

    def rate(epoch: int) -> float:
        rounds = max(math.ceil(epoch / decay_epoch), 1) if update_decay_epoch else 1
        left = 1 - min(epoch / (decay_epoch * rounds), 1)
        return (learning_rate - end_learning_rate) * left**power + end_learning_rate

    return _by_epoch(owner, total_step, step_per_epoch, rate)


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    owner = "warmup_lr"
    argument(owner, "learning_rate", learning_rate, NonNegativeFloat)
    argument(owner, "warmup_epoch", warmup_epoch, PositiveInt)

    def rate(epoch: int) -> float:
        return learning_rate * min(epoch, warmup_epoch) / warmup_epoch

    return _by_epoch(owner, total_step, step_per_epoch, rate)
