"""Drawing the negative classes of a sampled loss."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.environment import environment
from ops_map.random.sampling import uniform
from ops_map.registry import primitive
from ops_map.signatures import Index, NonNegativeInt, PositiveInt
from ops_map.torch_private import leave_graph

_CLASSES = (torch.int32, torch.int64)


def _check_enough_classes(num_sampled: int, unique: bool, range_max: int, **_: Any) -> None:
    if unique and num_sampled > range_max:
        raise ValueError(
            f"{num_sampled} unique classes cannot be drawn from range_max={range_max}.\n"
            "Lower num_sampled, or pass unique=False."
        )


def _expect_classes(true_classes: Tensor, num_true: int) -> None:
    expect_dtype(true_classes, "true_classes", _CLASSES)
    expect_rank(true_classes, "true_classes", 2)
    expect_shape(true_classes, "true_classes", (true_classes.shape[0], num_true))


def _draw_unique(
    chances: Tensor, barred: Tensor | None, count: int, generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """The first `count` different classes that repeated draws give, and how many draws that took.

    Each class arrives as a Poisson process at the rate of its chance. That orders the classes as
    drawing one at a time does, and makes the number of rejected draws Poisson too, with no loop.
    """
    waits = -torch.log1p(-uniform(chances.shape, chances.device, generator, chances.dtype))
    arrivals = waits / chances
    if barred is not None:
        arrivals = arrivals.masked_fill(barred, math.inf)
    times, classes = torch.topk(arrivals, count, largest=False)
    rejected = (chances[classes] * (times[-1] - times)).sum()
    if barred is not None:
        rejected = rejected + (chances * barred).sum() * times[-1]
    return classes, count + torch.poisson(rejected, generator)


def _sample_candidates(
    chance: Callable[[Tensor], Tensor],
    quantile: Callable[[Tensor], Tensor],
    true_classes: Tensor,
    count: int,
    unique: bool,
    range_max: int,
    generator: torch.Generator | None,
    barred: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    wide, device = environment.widest_float, true_classes.device
    if range_max - 1 > torch.iinfo(true_classes.dtype).max:
        raise ValueError(f"range_max={range_max} does not fit the dtype of 'true_classes'.")
    if unique:
        chances = chance(torch.arange(range_max, dtype=wide, device=device))
        sampled, tries = _draw_unique(chances, barred, count, generator)
    else:
        sampled = (
            quantile(uniform((count,), device, generator, wide)).long().clamp(0, range_max - 1)
        )
        tries = torch.full((), count, dtype=wide, device=device)

    def expected_count(classes: Tensor) -> Tensor:
        once = chance(classes.to(wide))
        at_least_once = -torch.expm1(tries * torch.log1p(-once))
        return torch.where(tries == count, once * count, at_least_once).float()

    return sampled.to(true_classes.dtype), expected_count(true_classes), expected_count(sampled)


@primitive(
    "UniformCandidateSampler",
    differentiable=False,
    seeds=("seed",),
    seed_type=NonNegativeInt,
    check=_check_enough_classes,
)
def uniform_candidate_sampler(
    true_classes: Index,
    *,
    num_true: PositiveInt,
    num_sampled: PositiveInt,
    unique: bool,
    range_max: PositiveInt,
    generator: torch.Generator | None = None,
    remove_accidental_hits: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """As in MindSpore, hits are removed only with `unique`, and if enough classes must remain."""
    _expect_classes(true_classes, num_true)
    barred = None
    if remove_accidental_hits and unique and num_sampled + true_classes.numel() <= range_max:
        inside = (true_classes >= 0) & (true_classes < range_max)
        places = torch.where(inside, true_classes.long(), range_max).flatten()
        nothing = torch.zeros(range_max + 1, dtype=torch.bool, device=places.device)
        barred = nothing.index_fill(0, places, True)[:-1]
    return _sample_candidates(
        lambda classes: torch.full_like(classes, 1 / range_max),
        lambda draws: draws * range_max,
        true_classes,
        num_sampled,
        unique,
        range_max,
        generator,
        barred,
    )


@primitive(
    "LogUniformCandidateSampler",
    differentiable=False,
    seeds=("seed",),
    seed_type=NonNegativeInt,
    check=_check_enough_classes,
)
def log_uniform_candidate_sampler(
    true_classes: Index,
    *,
    num_true: PositiveInt = 1,
    num_sampled: PositiveInt = 5,
    unique: bool = True,
    range_max: PositiveInt = 5,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Class k has the chance log((k + 2) / (k + 1)) / log(range_max + 1)."""
    _expect_classes(true_classes, num_true)
    span = math.log1p(range_max)
    return _sample_candidates(
        lambda classes: torch.log1p(1 / (classes + 1)) / span,
        lambda draws: torch.expm1(draws * span),
        true_classes,
        num_sampled,
        unique,
        range_max,
        generator,
    )


@primitive("ComputeAccidentalHits", differentiable=False)
def compute_accidental_hits(
    true_classes: Index, sampled_candidates: Index, *, num_true: PositiveInt = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """For each true class that was sampled: its row, its place in the sample, and a weight."""
    _expect_classes(true_classes, num_true)
    expect_dtype(sampled_candidates, "sampled_candidates", _CLASSES)
    expect_rank(sampled_candidates, "sampled_candidates", 1)
    leave_graph()
    hits = torch.nonzero(true_classes.unsqueeze(-1) == sampled_candidates).to(true_classes.dtype)
    rows, places = hits[:, 0].clone(), hits[:, 2].clone()
    return rows, places, torch.full_like(rows, torch.finfo(torch.float32).min, dtype=torch.float32)
