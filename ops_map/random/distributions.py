"""Probability distributions: torch's, with what MindSpore adds or answers otherwise.

A value outside the support has probability 0 here, where torch raises or extends the formula.
`icdf` turns uniform draws into a sample.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributions as D
import torch.nn.functional as F
from torch import Tensor

from ops_map.registry import operation
from ops_map.torch_private import look_up_divergences

Normal, Cauchy, Laplace, StudentT = D.Normal, D.Cauchy, D.Laplace, D.StudentT


class Bernoulli(D.Bernoulli):
    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype)

    def cdf(self, value: Tensor) -> Tensor:
        return torch.where(value < 0, 0, torch.where(value < 1, 1 - self.probs, 1))

    def icdf(self, value: Tensor) -> Tensor:
        return value < self.probs


class Beta(D.Beta):
    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return torch.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), math.nan)


class Categorical(D.Categorical):
    def _classes(self) -> Tensor:
        return torch.arange(self.probs.shape[-1], device=self.probs.device)

    @property
    def mean(self) -> Tensor:
        return (self._classes() * self.probs).sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        return (self._classes() ** 2 * self.probs).sum(-1, keepdim=True) - self.mean**2

    def log_prob(self, value: Tensor) -> Tensor:
        """A fraction is cut off, and a class that does not exist gives NaN."""
        hits = value.trunc().unsqueeze(-1) == self._classes()
        return torch.where(hits.any(-1), (hits * self.probs).sum(-1).log(), math.nan)

    def cdf(self, value: Tensor) -> Tensor:
        return ((value.trunc().unsqueeze(-1) >= self._classes()) * self.probs).sum(-1)

    def icdf(self, value: Tensor) -> Tensor:
        return (value.unsqueeze(-1) > self.probs.cumsum(-1)[..., :-1]).sum(-1)


class Exponential(D.Exponential):
    def log_prob(self, value: Tensor) -> Tensor:
        return torch.where(value < 0, -math.inf, super().log_prob(value))

    def cdf(self, value: Tensor) -> Tensor:
        return -torch.expm1(self.log_survival(value))

    def log_survival(self, value: Tensor) -> Tensor:
        return -self.rate * value.clamp(min=0)


class Gamma(D.Gamma):
    @property
    def mode(self) -> Tensor:
        return torch.where(self.concentration > 1, (self.concentration - 1) / self.rate, math.nan)


class Geometric(D.Geometric):
    def log_prob(self, value: Tensor) -> Tensor:
        failures = value.floor() * torch.log1p(-self.probs)
        return torch.where(value < 0, -math.inf, failures + self.probs.log())

    def cdf(self, value: Tensor) -> Tensor:
        return torch.where(value < 0, 0, 1 - (1 - self.probs) ** (value.floor() + 1))

    def icdf(self, value: Tensor) -> Tensor:
        return (torch.log1p(-value) / torch.log1p(-self.probs)).floor()


class Gumbel(D.Gumbel):
    def cdf(self, value: Tensor) -> Tensor:
        return torch.exp(-torch.exp((self.loc - value) / self.scale))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * torch.log(-value.log())


class HalfNormal(D.Normal):
    """MindSpore's starts at `loc`; only its density is defined."""

    def log_prob(self, value: Tensor) -> Tensor:
        return torch.where(value < 0, -math.inf, super().log_prob(value) + math.log(2))


class Logistic:
    def __init__(self, loc: Tensor, scale: Tensor, validate_args: bool) -> None:
        self.loc, self.scale = loc, scale
        self.mean = self.mode = loc
        self.variance = (scale * math.pi) ** 2 / 3

    def entropy(self) -> Tensor:
        return self.scale.log() + 2

    def log_prob(self, value: Tensor) -> Tensor:
        return self.log_cdf(value) + self.log_survival(value) - self.scale.log()

    def log_cdf(self, value: Tensor) -> Tensor:
        return F.logsigmoid((value - self.loc) / self.scale)

    def log_survival(self, value: Tensor) -> Tensor:
        return F.logsigmoid((self.loc - value) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * value.logit()


class LogNormal(D.LogNormal):
    def cdf(self, value: Tensor) -> Tensor:
        return torch.where(value > 0, self.base_dist.cdf(value.log()), 0)


class Poisson(D.Poisson):
    def log_prob(self, value: Tensor) -> Tensor:
        return torch.where(value < 0, -math.inf, super().log_prob(value.clamp(min=0)))

    def cdf(self, value: Tensor) -> Tensor:
        return torch.where(value < 0, 0, torch.special.gammaincc(1 + value.clamp(min=0), self.rate))


class Uniform(D.Uniform):
    def log_prob(self, value: Tensor) -> Tensor:
        """The upper end belongs to the support."""
        inside = (value >= self.low) & (value <= self.high)
        return torch.where(inside, -torch.log(self.high - self.low), -math.inf)


look_up_divergences(
    [x for x in globals().values() if isinstance(x, type) and issubclass(x, D.Distribution)]
)


@operation("Distribution")
def measure(
    parameters: Sequence[Tensor], value: Tensor | None, *, family: type, quantity: str
) -> Tensor:
    """A property of a distribution, its entropy, or a function of it at `value`."""
    found: Any = getattr(family(*parameters, validate_args=False), quantity)
    if value is not None:
        return found(value)
    return found() if quantity == "entropy" else found.clone()


@operation("Distribution")
def divergence(own: Sequence[Tensor], other: Sequence[Tensor], *, family: type) -> Tensor:
    first, second = family(*own, validate_args=False), family(*other, validate_args=False)
    return D.kl_divergence(first, second)
