"""Draws from the less common distributions, and shuffles."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, special

from ops_map.assertions import assert_async
from ops_map.checks import as_int, as_shape, expect_device, expect_dtype, expect_rank
from ops_map.dtypes import FLOATS, NAMES, as_tensor, widen
from ops_map.environment import current_device, environment
from ops_map.math.special_functions import igamma_grad_a
from ops_map.random.sampling import gamma, multinomial, poisson, uniform
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Int, Ints, NonNegativeInt, Operand, PositiveInt
from ops_map.torch_private import leave_graph

_SEEDED: Any = {"differentiable": False, "seeds": ("seed", "seed2"), "seed_type": NonNegativeInt}


Source = torch.Generator | None


@primitive("RandomShuffle", **_SEEDED)
def random_shuffle(x: Tensor, *, generator: Source = None) -> Tensor:
    if not x.ndim:
        return x.clone()
    order = uniform(x.shape[:1], x.device, generator, environment.widest_float).argsort()
    return widen(x, modular=True)[order].to(x.dtype)


@primitive("Uniform", differentiable=False, seeds=("seed", "offset"))
def uniform_like(
    x: Tensor, *, minval: float = 0.0, maxval: float = 1.0, generator: Source = None
) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    if minval > maxval:
        raise ValueError(f"'minval' is {minval}, which is more than 'maxval'.")
    return uniform(x.shape, x.device, generator, x.dtype) * (maxval - minval) + minval


@primitive("Bernoulli", differentiable=False)
def bernoulli(x: Tensor, p: Operand, *, seed: int = -1, offset: int = 0) -> Tensor:
    """A seed above 0 gives the same draws at each call."""
    chance = as_tensor(p)
    assert_async(((chance >= 0) & (chance <= 1)).all(), "'p' must lie in [0, 1].")
    return (uniform(x.shape, x.device, _seeded(seed, offset, x)) < chance).to(x.dtype)


def _seeded(seed: int, offset: int, like: Tensor) -> Source:
    if seed <= 0:
        return None
    leave_graph()
    return torch.Generator(like.device).manual_seed(hash((seed, offset)) % 2**63)


@primitive("RandpermV2", differentiable=False)
def randperm_v2(
    n: Int, *, seed: Int = 0, offset: Int = 0, dtype: torch.dtype = torch.int64
) -> Tensor:
    """A seed above 0 gives the same order at each call."""
    (count,) = as_shape(as_int(n, "n"), "n")
    exact = 2 / torch.finfo(dtype).eps if dtype.is_floating_point else torch.iinfo(dtype).max
    if count - 1 > exact:
        raise ValueError(f"{NAMES[dtype]} cannot hold every number below {count}.")
    places = torch.arange(count, device=current_device())
    source = _seeded(as_int(seed, "seed"), as_int(offset, "offset"), places)
    return random_shuffle(places, generator=source).to(dtype)


@primitive("LogNormalReverse", differentiable=False)
def log_normal_reverse(x: Tensor, *, mean: float = 1.0, std: float = 2.0) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    draws = torch.randn(x.shape, device=x.device).to(torch.promote_types(x.dtype, torch.float32))
    return (draws * std + mean).exp().to(x.dtype)


@primitive("Cauchy", differentiable=False)
def cauchy(*, size: Axes, median: float = 0.0, sigma: float = 1.0) -> Tensor:
    angles = (uniform(as_shape(size), current_device(), None) - 0.5) * torch.pi
    return median + sigma * angles.tan()


@primitive("NonDeterministicInts", differentiable=False)
def non_deterministic_ints(shape: Ints, *, dtype: torch.dtype = torch.int64) -> Tensor:
    """They follow the program's seed, like any other draws."""
    return torch.randint(-(2**63), 2**63 - 1, as_shape(shape), device=current_device()).to(dtype)


@primitive("ParameterizedTruncatedNormal", **_SEEDED)
def parameterized_truncated_normal(
    shape: Ints, mean: Tensor, stdevs: Tensor, min: Tensor, max: Tensor, *, generator: Source = None
) -> Tensor:
    """Each parameter is one number, or has one for each item along the first axis."""
    sizes, wide = as_shape(shape), environment.widest_float
    centre, scale, *bounds = [
        t.to(wide).reshape((-1,) + (1,) * (len(sizes) - 1)) for t in (mean, stdevs, min, max)
    ]
    assert_async((scale > 0).all() & (min < max).all(), "'stdevs' or the range is not positive.")
    # The lower tail has the finer floats, so a range above the mean is mirrored.
    scale = torch.where(bounds[0] > centre, -scale, scale)
    low, high = [special.erfc((centre - bound) / scale / 2**0.5) / 2 for bound in bounds]
    draws = special.ndtri(torch.lerp(low, high, uniform(sizes, mean.device, generator, wide)))
    return (centre + scale * draws).clamp(*bounds).to(mean.dtype)


@primitive(
    "MultinomialWithReplacement",
    differentiable=False,
    ops="multinomial_with_replacement(x, seed, offset, numsamples, replacement=False)",
)
def multinomial_with_replacement(
    x: Tensor, seed: Int, offset: Int, *, numsamples: PositiveInt, replacement: bool = False
) -> Tensor:
    """A seed above 0 gives the same draws at each call."""
    expect_rank(x, "x", 1, 2)
    source = _seeded(as_int(seed, "seed"), as_int(offset, "offset"), x)
    if replacement:
        return multinomial(x, numsamples, generator=source, dtype=torch.int64)
    return torch.multinomial(x.float(), numsamples, generator=source)


@primitive("RandomGamma", **_SEEDED)
def random_gamma(shape: Ints, alpha: Tensor, *, generator: Source = None) -> Tensor:
    """The axes of `alpha` follow those of `shape`."""
    sizes, rates = as_shape(shape) + alpha.shape, alpha.float()
    return gamma(sizes, rates, rates.new_ones(()), generator=generator).to(alpha.dtype)


@primitive("RandomPoisson", **_SEEDED)
def random_poisson(
    shape: Ints, rate: Tensor, *, generator: Source = None, dtype: torch.dtype = torch.int64
) -> Tensor:
    """The axes of `rate` follow those of `shape`."""
    return poisson(as_shape(shape) + rate.shape, rate.float(), generator=generator).to(dtype)


@primitive("RandomGammaGrad", differentiable=False)
def random_gamma_grad(alpha: Tensor, sample: Tensor) -> Tensor:
    """How a draw moves with `alpha` at a fixed quantile, by a central difference in float64."""
    expect_dtype(alpha, "alpha", FLOATS)
    a, x = alpha.to(environment.widest_float), sample.to(environment.widest_float)
    density = (special.xlogy(a - 1, x) - x - a.lgamma()).exp()
    slope = -igamma_grad_a(a, x) / density
    return torch.where(x == 0, 0, slope).to(alpha.dtype)


@operation("dropout1d", ops="dropout1d")
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    return F.dropout1d(input, p=p, training=training)


@operation("dropout2d", ops="dropout2d(input|x, p=0.5, training=True)")
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    return F.dropout2d(input, p=p, training=training)


@operation("dropout3d", ops="dropout3d(input|x, p=0.5, training=True)")
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    return F.dropout3d(input, p=p, training=training)


@operation("bernoulli", differentiable=False, mint="bernoulli")
def bernoulli_ext(input: Tensor, *, generator: torch.Generator | None = None) -> Tensor:
    """torch's own draws other numbers in float64 once it is fused."""
    expect_dtype(input, "input", FLOATS)
    assert_async(((input >= 0) & (input <= 1)).all(), "'input' must lie in [0, 1].")
    dtype = torch.promote_types(input.dtype, torch.float32)
    return (uniform(input.shape, input.device, generator, dtype) < input).to(input.dtype)


@operation("multinomial", differentiable=False, mint="multinomial")
def multinomial_ext(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: torch.Generator | None = None,
) -> Tensor:
    return torch.multinomial(input, num_samples, replacement=replacement, generator=generator)


@operation("rand_like", differentiable=False, mint="rand_like")
def rand_like(
    input: Tensor, *, dtype: torch.dtype | None = None, device: str | None = None
) -> Tensor:
    expect_device(device)
    return torch.rand_like(input, dtype=dtype)


@operation("randn_like", differentiable=False, mint="randn_like")
def randn_like(
    input: Tensor, *, dtype: torch.dtype | None = None, device: str | None = None
) -> Tensor:
    expect_device(device)
    return torch.randn_like(input, dtype=dtype)


@operation("randperm", differentiable=False, mint="randperm")
def randperm(
    n: int, *, generator: torch.Generator | None = None, dtype: torch.dtype = torch.int64
) -> Tensor:
    return torch.randperm(n, generator=generator, dtype=dtype, device=current_device())


@operation(
    "rand", differentiable=False, mint="rand(*size, generator=None, dtype=None, device=None)"
)
def rand(
    size: Sequence[Any],
    *,
    generator: torch.Generator | None,
    dtype: torch.dtype | None,
    device: str | None,
) -> Tensor:
    expect_device(device)
    return torch.rand(_sizes(size), generator=generator, dtype=dtype, device=current_device())


@operation(
    "randn", differentiable=False, mint="randn(*size, generator=None, dtype=None, device=None)"
)
def randn(
    size: Sequence[Any],
    *,
    generator: torch.Generator | None,
    dtype: torch.dtype | None,
    device: str | None,
) -> Tensor:
    expect_device(device)
    return torch.randn(_sizes(size), generator=generator, dtype=dtype, device=current_device())


def _sizes(given: Sequence[Any]) -> tuple[int, ...]:
    """One by one, or as one sequence."""
    return as_shape(given[0] if len(given) == 1 else given, "size")


@operation("randint", differentiable=False)
def randint(
    low: int,
    high: int,
    size: Sequence[int],
    generator: torch.Generator | None,
    dtype: torch.dtype | None,
    device: str | None,
) -> Tensor:
    expect_device(device)
    return torch.randint(low, high, size, generator=generator, dtype=dtype, device=current_device())


@operation("normal")
def normal(mean: Operand, std: Operand, generator: torch.Generator | None) -> Tensor:
    return torch.normal(mean, std, generator=generator)  # type: ignore[arg-type]


@operation("dropout")
def dropout(input: Tensor, p: float, training: bool) -> Tensor:
    return F.dropout(input, p, training)
