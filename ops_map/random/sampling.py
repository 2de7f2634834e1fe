"""Random operations. They draw from torch's generator unless the primitive has its own seeds."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.bit_masks import pack_bits, unpack_bits
from ops_map.checks import as_int, as_shape, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS, NAMES, REALS, as_tensor
from ops_map.environment import current_device, environment
from ops_map.generations import is_before
from ops_map.random.engines import scrambled, standard_library_uniform
from ops_map.registry import primitive
from ops_map.signatures import (
    Converter,
    Index,
    Int,
    Ints,
    NonNegativeInt,
    Operand,
    PositiveInt,
    Probability,
    within,
)

KeepProbability: TypeAlias = Annotated[float, within(0, 1, ends="(]")]
_SEEDS = ("seed", "seed2")


def _dtype_among(*allowed: torch.dtype) -> Converter:
    def convert(name: str, dtype: torch.dtype) -> torch.dtype:
        if dtype not in allowed:
            names = ", ".join(NAMES[one] for one in allowed)
            raise TypeError(f"'{name}' must be one of {names}, not {NAMES[dtype]}.")
        return dtype

    return convert


def _source(generator: torch.Generator | None) -> dict[str, Any]:
    """Given `generator=None`, torch picks an overload that fails on sizes that vary in a graph."""
    return {} if generator is None else {"generator": generator}


def uniform(
    shape: Sequence[int],
    device: torch.device,
    generator: torch.Generator | None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Drawn by shape, not like a tensor: fusing may change its layout, and so the draws' order."""
    if generator is None:  # Even generator=None picks an overload that refuses dynamic sizes.
        return torch.rand(shape, dtype=dtype, device=device)
    return torch.rand(shape, dtype=dtype, device=device, **_source(generator))


def _sample_count(count: Int) -> int:
    count = as_int(count, "num_samples")
    if count <= 0:
        raise ValueError(f"'num_samples' must be positive, but is {count}.")
    return count


def _kept(x: Tensor, mask: Tensor, keep_prob: Tensor | float) -> Tensor:
    scaled = x * mask / keep_prob
    # A value that does not fit wraps from int64. From a float, it would be undefined.
    return (scaled.long() if x.dtype in INTEGERS else scaled).to(x.dtype)


@primitive("Dropout", seeds=("Seed0", "Seed1"))
def dropout(
    x: Tensor,
    *,
    keep_prob: KeepProbability = 0.5,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """Takes the share to keep, not the share to drop, and also gives the mask."""
    expect_dtype(x, "x", FLOATS)
    mask = (uniform(x.shape, x.device, generator) < keep_prob).to(x.dtype)
    return _kept(x, mask, keep_prob), mask


@primitive("DropoutGrad")
def dropout_grad(dy: Tensor, mask: Index, *, keep_prob: KeepProbability = 0.5) -> Tensor:
    expect_dtype(dy, "dy", FLOATS)
    expect_shape(mask, "mask", dy.shape)
    return _kept(dy, mask, keep_prob)


def _drop_channels(x: Tensor, rank: int, keep_prob: float) -> tuple[Tensor, Tensor]:
    expect_rank(x, "x", rank)
    expect_dtype(x, "x", REALS)
    mask = uniform(x.shape[:2] + (1,) * (rank - 2), x.device, None) < keep_prob
    wide = x if x.is_floating_point() else x.to(environment.widest_float)
    return _kept(wide, mask, keep_prob or 1.0).to(x.dtype), mask.expand(x.shape).contiguous()


@primitive("Dropout2D")
def dropout_2d(x: Tensor, *, keep_prob: Probability = 0.5) -> tuple[Tensor, Tensor]:
    """Takes the share of channels to keep, and also gives a bool mask in the shape of `x`."""
    return _drop_channels(x, 4, keep_prob)


@primitive("Dropout3D")
def dropout_3d(x: Tensor, *, keep_prob: Probability = 0.5) -> tuple[Tensor, Tensor]:
    """Takes the share of channels to keep, and also gives a bool mask in the shape of `x`."""
    return _drop_channels(x, 5, keep_prob)


def _mask_bits(count: int) -> int:
    return count + -count % 128


def _share_to_keep(keep_prob: Tensor | float) -> Tensor:
    share = as_tensor(keep_prob)
    expect_dtype(share, "keep_prob", FLOATS)
    if share.numel() != 1:
        raise ValueError(f"'keep_prob' must be one number, but has shape {tuple(share.shape)}.")
    share = share.detach().reshape(())
    assert_async((share > 0) & (share <= 1), "'keep_prob' must lie in (0, 1].")
    return share


@primitive("DropoutGenMask", differentiable=False, seeds=("Seed0", "Seed1"))
def dropout_gen_mask(
    shape: Ints, keep_prob: Tensor | float, *, generator: torch.Generator | None = None
) -> Tensor:
    """One bit for each element, as uint8, filled up to a multiple of 128 bits."""
    share = _share_to_keep(keep_prob)
    bits = _mask_bits(math.prod(as_shape(shape)))
    return pack_bits(uniform((bits,), share.device, generator) < share)


@primitive("DropoutDoMask")
def dropout_do_mask(
    x: Tensor, mask: Index, keep_prob: Annotated[Tensor | float, "index"]
) -> Tensor:
    """`mask` comes from DropoutGenMask."""
    expect_dtype(x, "x", REALS)
    expect_dtype(mask, "mask", (torch.uint8,))
    expect_shape(mask, "mask", (_mask_bits(x.numel()) // 8,))
    kept = unpack_bits(mask).flatten()[: x.numel()].reshape(x.shape)
    return _kept(x, kept, _share_to_keep(keep_prob))


@primitive("StandardNormal", differentiable=False, seeds=_SEEDS, seed_type=NonNegativeInt)
def standard_normal(shape: Ints, *, generator: torch.Generator | None = None) -> Tensor:
    return torch.randn(
        as_shape(shape), dtype=torch.float32, device=current_device(), **_source(generator)
    )


@primitive("UniformReal", differentiable=False, seeds=_SEEDS, seed_type=NonNegativeInt)
def uniform_real(shape: Ints, *, generator: torch.Generator | None = None) -> Tensor:
    return uniform(as_shape(shape), current_device(), generator)


@primitive("StandardLaplace", differentiable=False, seeds=_SEEDS)
def standard_laplace(shape: Ints, *, generator: torch.Generator | None = None) -> Tensor:
    first, second = torch.log1p(-uniform((2, *as_shape(shape)), current_device(), generator))
    return first - second


@primitive("TruncatedNormal", differentiable=False, seeds=_SEEDS, older_order=("seed", "dtype"))
def truncated_normal(
    shape: Ints,
    *,
    dtype: Annotated[torch.dtype, _dtype_among(*FLOATS)] = torch.float32,
    generator: torch.Generator | None = None,
) -> Tensor:
    """A standard normal cut at -2 and 2. A first argument that is an int is 1.x's `seed`."""
    wide = torch.promote_types(dtype, torch.float32)
    signed = 2 * uniform(as_shape(shape), current_device(), generator, wide) - 1
    draws = math.sqrt(2) * torch.erfinv(signed * math.erf(math.sqrt(2)))
    return draws.clamp(-2, 2).to(dtype)


@primitive("UniformInt", differentiable=False, seeds=_SEEDS, seed_type=NonNegativeInt)
def uniform_int(
    shape: Ints, minval: Operand, maxval: Operand, *, generator: torch.Generator | None = None
) -> Tensor:
    """The bounds are tensors, and the result is int32."""
    low, high = as_tensor(minval), as_tensor(maxval)
    for name, bound in (("minval", low), ("maxval", high)):
        expect_dtype(bound, name, (torch.int32, torch.int64))
        expect_rank(bound, name, 0)
    span = high.to(torch.int64) - low.to(torch.int64)
    fits = (low >= -(2**31)) & (low + span <= 2**31)
    assert_async((span > 0) & fits, "'minval' must be less than 'maxval', and both fit in int32.")
    draws = torch.randint(2**62, as_shape(shape), device=low.device, **_source(generator))
    return (low + draws % span.clamp(min=1)).to(torch.int32)


@primitive("Gamma", differentiable=False, seeds=_SEEDS, seed_type=NonNegativeInt)
def gamma(
    shape: Ints, alpha: Tensor, beta: Tensor, *, generator: torch.Generator | None = None
) -> Tensor:
    """`beta` is the scale, not the rate, and `shape` broadcasts with both parameters."""
    expect_dtype(alpha, "alpha", (torch.float32,))
    expect_dtype(beta, "beta", (torch.float32,))
    assert_async((alpha > 0).all() & (beta > 0).all(), "'alpha' and 'beta' must be positive.")
    size = tuple(torch.broadcast_shapes(as_shape(shape), alpha.shape, beta.shape))
    # torch's public sampler takes no generator. This is Marsaglia and Tsang's method for alpha + 1,
    # whose tries each succeed 19 times in 20, so all of eight fail less than once in 10**10.
    wide = environment.widest_float
    centre = alpha.to(wide) + 2 / 3
    cube = torch.ones(size, dtype=wide, device=alpha.device)
    for _ in range(8):
        normal = torch.randn(size, dtype=wide, device=alpha.device, **_source(generator))
        tried = (1 + normal * torch.rsqrt(9 * centre)) ** 3
        limit = normal * normal / 2 + centre * (1 - tried + torch.log(tried))
        accepted = torch.log(uniform(size, alpha.device, generator, wide)) < limit
        cube = torch.where(accepted, tried, cube)
    lowering = (1 - uniform(size, alpha.device, generator, wide)) ** (1 / alpha.to(wide))
    return (centre * cube * lowering * beta).float().clamp(min=torch.finfo(torch.float32).tiny)


@primitive("Poisson", differentiable=False, seeds=_SEEDS, seed_type=NonNegativeInt)
def poisson(shape: Ints, mean: Tensor, *, generator: torch.Generator | None = None) -> Tensor:
    """`shape` broadcasts with `mean`, and the result is int32."""
    expect_dtype(mean, "mean", (torch.float32,))
    assert_async((mean >= 0).all(), "'mean' must not be negative.")
    size = torch.broadcast_shapes(as_shape(shape), mean.shape)
    rates = mean.detach().to(environment.widest_float).expand(size).contiguous()
    return torch.poisson(rates, generator).to(torch.int32)


@primitive("Multinomial", differentiable=False, seeds=_SEEDS, seed_type=NonNegativeInt)
def multinomial(
    x: Tensor,
    num_samples: Int,
    *,
    generator: torch.Generator | None = None,
    dtype: Annotated[torch.dtype, _dtype_among(torch.int32, torch.int64)] = torch.int32,
) -> Tensor:
    """Always with replacement."""
    expect_rank(x, "x", 1, 2)
    expect_dtype(x, "x", REALS)
    weights = x.detach().to(environment.widest_float)
    draws = uniform((*x.shape[:-1], _sample_count(num_samples)), x.device, generator, weights.dtype)
    return _classes_at(weights, draws).to(dtype)


def _classes_at(weights: Tensor, draws: Tensor) -> Tensor:
    """The class at each of `draws`, from 0 up to 1, along a row's cumulative distribution."""
    if weights.shape[-1] == 0:
        raise ValueError(f"an input of shape {tuple(weights.shape)} has no class to draw.")
    cumulative = weights.cumsum(-1).contiguous()
    total = cumulative[..., -1:]
    usable = (weights >= 0).all() & (total > 0).all() & total.isfinite().all()
    assert_async(usable, "each row needs finite, non-negative weights that are not all zero.")
    places = (draws * total).contiguous()
    return torch.searchsorted(cumulative, places, right=True).clamp(max=weights.shape[-1] - 1)


@primitive(
    "RandomCategorical",
    differentiable=False,
    ops="random_categorical(logits, num_sample, seed=0, dtype=int64)",
    method="random_categorical(num_sample, seed=0, dtype=int64)",
)
def random_categorical(
    logits: Tensor,
    num_sample: Int,
    seed: Int = 0,
    *,
    dtype: Annotated[
        torch.dtype, _dtype_among(torch.int16, torch.int32, torch.int64)
    ] = torch.int64,
    calls: Tensor | None = None,
) -> Tensor:
    """A seed other than 0 gives MindSpore's own draws; before 2.2, the same ones at each call.

    As in MindSpore, all rows share their draws on the CPU target, or before 2.2 on the GPU's.
    """
    expect_rank(logits, "logits", 2)
    expect_dtype(logits, "logits", FLOATS)
    count, seed = _sample_count(num_sample), as_int(seed, "seed")
    weights = torch.softmax(logits.detach().to(environment.widest_float), -1)
    rows = logits.shape[0]
    if seed == 0:
        draws = uniform((rows, count), logits.device, None, weights.dtype)
    else:
        is_old = is_before("seeded_classes")
        rows = 1 if environment.target == ("GPU" if is_old else "CPU") else rows
        seed, progress = (seed, None) if is_old else (scrambled(seed), calls)
        draws = standard_library_uniform(rows * count, seed, logits.device, progress)
        draws = draws.reshape(rows, count)
    return _classes_at(weights, draws).to(dtype)


def _shuffled_first(chosen: Tensor, generator: torch.Generator | None) -> Tensor:
    """Every position in the flat mask `chosen`, with the true ones first and in random order."""
    keys = uniform(chosen.shape, chosen.device, generator, environment.widest_float)
    return torch.argsort(torch.where(chosen, keys, 2.0))


@primitive("Randperm", differentiable=False)
def randperm(
    n: Index,
    *,
    max_length: PositiveInt = 1,
    pad: int = -1,
    dtype: Annotated[torch.dtype, _dtype_among(*REALS)] = torch.int32,
) -> Tensor:
    """`n` is a tensor, and the permutation is filled up to `max_length` with `pad`."""
    expect_dtype(n, "n", (torch.int32, torch.int64))
    expect_shape(n, "n", (1,))
    assert_async(((n >= 0) & (n <= max_length)).all(), "'n' must lie from 0 to 'max_length'.")
    if dtype in INTEGERS and torch.iinfo(dtype).max < max_length - 1:
        assert_async((n - 1 <= torch.iinfo(dtype).max).all(), "'n' is too large for 'dtype'.")
    used = torch.arange(max_length, device=n.device) < n
    return torch.where(used, _shuffled_first(used, None), pad).to(dtype)


@primitive("RandomChoiceWithMask", differentiable=False, seeds=_SEEDS)
def random_choice_with_mask(
    x: Index, *, count: PositiveInt = 256, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    """The coordinates of up to `count` true elements, then zeros, and which rows are the former."""
    expect_dtype(x, "x", (torch.bool,))
    expect_rank(x, "x", 1, 5)
    if count * x.ndim >= 2**31:
        raise RuntimeError(f"{count} rows of {x.ndim} coordinates are more than int32 can count.")
    places = _shuffled_first(x.flatten(), generator)[:count]
    valid = torch.arange(count, device=x.device) < x.sum()
    places = F.pad(places, (0, count - places.shape[0])) * valid
    coordinates = []
    for size in reversed(x.shape):
        coordinates.append(places % max(size, 1))
        places = places // max(size, 1)
    return torch.stack(coordinates[::-1], -1).to(torch.int32), valid
