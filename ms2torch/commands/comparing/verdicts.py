"""Judging two trials of a call, with a referee for the errors that may be rounding."""

import statistics
from collections.abc import Iterator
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
#: If most values are further than this from float64, that run was another: its draws, say.
_FURTHEST = 0.05
#: The larger pair is for a kink that the smaller one happened to leave alone.
NUDGED = tuple(Side(f"nudged by {units}", nudge=units) for units in (16, -16, 256, -256))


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


def rounding(
    call: Call, first: Trial, start: Snapshot, values: list[Value]
) -> Iterator[dict[str, float]]:
    """How far rounding moves each value, by one referee after another: the first side's distance
    from itself when its floats start a little off, and then from float64, which costs the most.

    One of two opposite nudges tips any value that is on a kink.
    """
    referees = list(NUDGED)
    if environment.widest_float == torch.float64:
        referees.append(Side("float64", precision=torch.float64))
    floats = [value for value in values if getattr(value.of(first), "dtype", None) in TOLERANCE]
    for referee in referees:
        errors = _distances(referee, call, first, start, floats)
        if errors and (referee.nudge or statistics.median_low(errors.values()) <= _FURTHEST):
            yield errors


def _distances(
    referee: Side, call: Call, first: Trial, start: Snapshot, values: list[Value]
) -> dict[str, float]:
    try:
        trial = referee.attempt(call, start)
    except Exception:  # A program may insist on its own dtypes, and then has no such referee.
        return {}
    found = {}
    for value in values:
        scale = value.scale._replace(precision=value.scale.precision or value.of(first).dtype)
        _, error, note = judge(value.of(first), value.of(trial), scale)
        if not note:
            found[value.name] = error
    return found


def allowance(side: Side, dtype: torch.dtype) -> float:
    """How many times the first side's rounding the second side's may be."""
    coarser = TOLERANCE[side.precision or dtype] / TOLERANCE[dtype]
    return MARGIN * max(coarser, 1.0)
