"""Judging two trials of a call, with a referee for the errors that may be rounding."""

import math
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ms2torch.autodiff.transforms import GradientFunction
from ms2torch.capture.agreement import TOLERANCE, Judgement, Scale, judge, noise_floor
from ms2torch.capture.rounding import FURTHEST, MARGIN
from ms2torch.commands.compare.findings import Element
from ms2torch.commands.compare.sides import Call, Side, Trial
from ms2torch.commands.compare.snapshots import Snapshot
from ms2torch.commands.compare.subjects import AllGradients, distinct
from ops_map.environment import environment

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
        if errors and (referee.nudge or statistics.median_low(errors.values()) <= FURTHEST):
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


def worst_elements(first: Any, second: Any, count: int = 5) -> list[Element]:
    if not isinstance(first, Tensor) or getattr(second, "shape", None) != first.shape:
        return []
    wide = torch.complex128 if first.is_complex() or second.is_complex() else torch.float64
    a, b = (tensor.cpu().to(wide).flatten() for tensor in (first, second))
    gaps = (a - b).abs().nan_to_num(math.inf).masked_fill((a == b) | (a.isnan() & b.isnan()), 0)
    places = [i for i in gaps.topk(min(count, len(gaps))).indices.tolist() if gaps[i]]
    return [
        Element(list(map(int, np.unravel_index(i, first.shape))), f"{a[i]:.8g}", f"{b[i]:.8g}")
        for i in places
    ]
