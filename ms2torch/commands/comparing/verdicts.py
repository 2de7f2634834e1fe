"""Judging two trials of a call, with a referee for the errors that may be rounding."""

from typing import Any, NamedTuple

import torch

from ms2torch.autodiff.transforms import GradientFunction
from ms2torch.commands.comparing.agreement import TOLERANCE, Judgement, Scale, judge, noise_floor
from ms2torch.commands.comparing.sides import Call, Side, Trial
from ms2torch.commands.comparing.snapshots import Snapshot
from ms2torch.commands.comparing.subjects import AllGradients, distinct
from ops_map.environment import environment

#: An error is rounding when it is at most this many times what rounding is seen to do.
MARGIN = 4
#: Further than this from float64, a value has not just been rounded: the draws were others, say.
_FURTHEST = 0.05
NUDGED = (Side("nudged up", nudge=1), Side("nudged down", nudge=-1))


class Value(NamedTuple):
    name: str
    #: A result's name, or a Parameter's id.
    key: str | int
    scale: Scale

    def of(self, trial: Trial) -> Any:
        if isinstance(self.key, str):
            return trial.outputs.get(self.key, "absent")
        return trial.updated.get(self.key, self.scale.before)


def values_of(call: Call, first: Trial, second: Trial, start: Snapshot, side: Side) -> list[Value]:
    """All that either trial returned or changed."""
    are_gradients = isinstance(call.target, (GradientFunction, AllGradients))
    floor = noise_floor(list(first.outputs.values())) if are_gradients else None
    found = [
        Value(name, name, Scale(floor, None, side.precision))
        for name in first.outputs | second.outputs
    ]
    keys = sorted(first.updated | second.updated, key=lambda key: start.parameter(key)[0].name)
    names = distinct([f"updated {start.parameter(key)[0].name}" for key in keys])
    for name, key in zip(names, keys, strict=True):
        found.append(Value(name, key, Scale(0.0, start.parameter(key)[1], side.precision)))
    return found


def is_doubtful(judgement: Judgement) -> bool:
    return not judgement.same and not judgement.note


def rounding(call: Call, first: Trial, start: Snapshot, values: list[Value]) -> dict[str, float]:
    """How far rounding moves each value: the first side's distance from float64, or from itself
    when its floats start a little off. One of the two nudges tips any value that is on a kink."""
    referees = list(NUDGED)
    if environment.widest_float == torch.float64:
        referees.append(Side("float64", precision=torch.float64))
    floats = [value for value in values if getattr(value.of(first), "dtype", None) in TOLERANCE]
    found = dict.fromkeys([value.name for value in floats], 0.0)
    for referee in referees:
        try:
            trial = referee.attempt(call, start)
        except Exception:  # A program may insist on its own dtypes, and then has no such referee.
            continue
        for value in floats:
            scale = value.scale._replace(precision=value.scale.precision or value.of(first).dtype)
            _, error, note = judge(value.of(first), value.of(trial), scale)
            if not note and (referee.nudge or error <= _FURTHEST):
                found[value.name] = max(found[value.name], error)
    return found


def allowance(side: Side, dtype: torch.dtype) -> float:
    """How many times the first side's rounding the second side's may be."""
    coarser = TOLERANCE[side.precision or dtype] / TOLERANCE[dtype]
    return MARGIN * max(coarser, 1.0)
