"""2.x's primitives for what earlier releases had only as functions or methods."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, special

from ops_map import picking, statistics
from ops_map.checks import (
    as_int,
    as_ints,
    as_shape,
    checked_indices,
    expect_dtype,
    expect_rank,
    normalize_axes,
    normalize_axis,
)
from ops_map.coordinates import coordinates_of
from ops_map.dtypes import FLOATS, INTEGERS, as_tensor, promote, widen
from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.signatures import Axes, AxisTuple, Index, Int, Ints, Operand, non_negative
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph

Two = tuple[Tensor, Tensor]
Tolerance = Annotated[float, non_negative]
#: The continued fraction needs about the root of the larger parameter.
_BETA_TERMS = 200


def _of_pair(function: Any, x: Operand, y: Operand, allowed: Any = None) -> Tensor:
    x, y = promote(x, y)
    if allowed:
        expect_dtype(x, "x", allowed)
    wide = at_least_float32 if x.is_floating_point() else widen
    return function(wide(x), wide(y)).to(x.dtype)


@primitive("Fmax")
def fmax(x1: Tensor, x2: Tensor) -> Tensor:
    return _of_pair(torch.fmax, x1, x2)


@primitive("Fmin")
def fmin(x1: Tensor, x2: Tensor) -> Tensor:
    return _of_pair(torch.fmin, x1, x2)


@primitive("Gcd", differentiable=False)
def gcd(x1: Tensor, x2: Tensor) -> Tensor:
    return _of_pair(torch.gcd, x1, x2, INTEGERS)


@primitive("Lcm", differentiable=False)
def lcm(x1: Tensor, x2: Tensor) -> Tensor:
    return _of_pair(torch.lcm, x1, x2, INTEGERS)


@primitive("Igamma")
def igamma(a: Tensor, x: Tensor) -> Tensor:
    """torch has no gradient for `a`."""
    return _of_pair(special.gammainc, a, x, FLOATS)


@primitive("Igammac")
def igammac(a: Tensor, x: Tensor) -> Tensor:
    """torch has no gradient for `a`."""
    return _of_pair(special.gammaincc, a, x, FLOATS)


@primitive("Zeta")
def zeta(x: Tensor, q: Tensor) -> Tensor:
    """torch has no gradient for `x`."""
    return _of_pair(special.zeta, x, q, FLOATS)


@primitive("Betainc")
def betainc(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """By a continued fraction, which is exact for parameters up to about 10,000."""
    expect_dtype(x, "x", FLOATS)
    leave_graph()
    p, q, t = [tensor.to(environment.widest_float) for tensor in (a, b, x)]
    mirrored = t > (p + 1) / (p + q + 2)
    p, q, t = torch.where(mirrored, q, p), torch.where(mirrored, p, q), t.where(~mirrored, 1 - t)
    tail = _beta_fraction(p, q, t)
    log = special.xlogy(p, t) + special.xlog1py(q, -t) + (p + q).lgamma() - p.lgamma() - q.lgamma()
    share = log.exp() / p / tail
    return torch.where(mirrored, 1 - share, share).to(x.dtype)


def _beta_fraction(p: Tensor, q: Tensor, t: Tensor) -> Tensor:
    tail = torch.ones_like(t)
    for m in range(_BETA_TERMS, -1, -1):
        tail = 1 - (p + m) * (p + q + m) * t / ((p + 2 * m) * (p + 2 * m + 1)) / tail
        if m:
            tail = 1 + m * (q - m) * t / ((p + 2 * m - 1) * (p + 2 * m)) / tail
    return tail


@primitive("Polygamma")
def polygamma(a: Int, x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.polygamma(as_int(a, "a"), at_least_float32(x)).to(x.dtype)


@primitive("Polar")
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    return torch.polar(abs, angle)


@primitive("Sinc")
def sinc(x: Tensor) -> Tensor:
    return torch.sinc(x)


@primitive("LogicalXor", differentiable=False)
def logical_xor(x: Operand, y: Operand) -> Tensor:
    return torch.logical_xor(as_tensor(x), as_tensor(y))


@primitive("IsClose", differentiable=False)
def is_close(
    x: Tensor, y: Tensor, *, rtol: Tolerance = 1e-5, atol: Tolerance = 1e-8, equal_nan: bool = True
) -> Tensor:
    return torch.isclose(*promote(x, y), rtol, atol, equal_nan)


@primitive("NanToNum")
def nan_to_num(
    x: Tensor, *, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    return torch.nan_to_num(x, nan, posinf, neginf)


@primitive("Tril")
def tril(x: Tensor, *, diagonal: int = 0) -> Tensor:
    return picking.triangle(x, diagonal, upper=False)


@primitive("Triu")
def triu(x: Tensor, *, diagonal: int = 0) -> Tensor:
    return picking.triangle(x, diagonal, upper=True)


@primitive("Roll")
def roll(x: Tensor, *, shift: Axes, axis: Axes) -> Tensor:
    return picking.roll(x, shift, axis)


@primitive("Shift")
def shift(x: Tensor, fill_value: Operand, *, periods: int = 1, axis: int = -1) -> Tensor:
    """Like a roll, but what comes round is replaced."""
    axis = normalize_axis(axis, x)
    sources = torch.arange(x.shape[axis], device=x.device) - periods
    kept = ((sources >= 0) & (sources < x.shape[axis])).reshape((-1,) + (1,) * (x.ndim - axis - 1))
    return torch.where(kept, x.roll(periods, axis), as_tensor(fill_value, x.dtype))


@primitive("Expand", also=("DynamicBroadcastTo",), view=True)
def expand(x: Tensor, shape: Ints) -> Tensor:
    return picking.expand(x, shape)


@primitive("IndexFill")
def index_fill(x: Tensor, dim: Int, index: Index, value: Operand) -> Tensor:
    axis = normalize_axis(dim, x)
    at = checked_indices(index.flatten(), x.shape[axis], negative=True)
    chosen = torch.zeros(x.shape[axis], dtype=torch.bool, device=x.device).index_fill(0, at, True)
    return picking.masked_fill(x, chosen.reshape((-1,) + (1,) * (x.ndim - axis - 1)), value)


@primitive("MaskedScatter")
def masked_scatter(x: Tensor, mask: Index, updates: Tensor) -> Tensor:
    return x.masked_scatter(mask, updates)


@primitive("Cross")
def cross(x1: Tensor, x2: Tensor, *, dim: int = -65530) -> Tensor:
    """By default, along the first axis of size 3."""
    if dim == -65530 and 3 not in x1.shape:
        raise ValueError(f"no axis of shape {tuple(x1.shape)} has the size 3.")
    axis = list(x1.shape).index(3) if dim == -65530 else dim
    return _of_pair(lambda a, b: torch.linalg.cross(a, b, dim=axis), x1, x2)


@primitive("Median")
def median(
    x: Tensor,
    *,
    global_median: bool = False,
    axis: int = 0,
    keep_dims: bool = False,
    ignore_nan: bool = False,
) -> Two:
    """The lower of two middle values, and its index. For a global median the index is 0."""
    if global_median:
        found = x.nanmedian() if ignore_nan else x.median()
        found = found if x.numel() or x.is_floating_point() else x.new_zeros(())
        return found, torch.zeros((), dtype=torch.int64, device=x.device)
    if ignore_nan:
        values, indices = x.nanmedian(normalize_axis(axis, x), keep_dims)
        return values, indices
    return statistics.median(x, axis, keep_dims=keep_dims)


@primitive("ReduceStd")
def reduce_std(
    x: Tensor, *, axis: AxisTuple = (), unbiased: bool = True, keep_dims: bool = False
) -> Two:
    """Also gives the mean."""
    axes = normalize_axes(axis, x) or None
    std, mean = torch.std_mean(
        at_least_float32(x), axes, correction=int(unbiased), keepdim=keep_dims
    )
    return std.to(x.dtype), mean.to(x.dtype)


@primitive("CountNonZero", differentiable=False)
def count_non_zero(x: Tensor, *, dims: int | Sequence[int] | None = None) -> Tensor:
    return (widen(x, modular=True) != 0).sum(normalize_axes(() if dims is None else dims, x))


@primitive("Bucketize", differentiable=False)
def bucketize(x: Tensor, *, boundaries: Sequence[float]) -> Tensor:
    """A value on a boundary falls above it."""
    edges = torch.tensor(boundaries, dtype=torch.float32, device=x.device)
    return torch.bucketize(x.contiguous(), edges, out_int32=True, right=True)


@primitive("UnravelIndex", differentiable=False)
def unravel_index(indices: Index, dims: Ints) -> Tensor:
    expect_rank(indices, "indices", 0, 1)
    shape = as_shape(dims, "dims")
    places = checked_indices(indices.flatten(), torch.Size(shape).numel())
    return coordinates_of(places, shape).T.reshape(-1, *indices.shape).to(indices.dtype)


@primitive("SplitV", view=True)
def split_v(x: Tensor, *, size_splits: Axes, split_dim: int, num_split: int) -> tuple[Tensor, ...]:
    """One size may be -1."""
    sizes, axis = as_ints(size_splits, "size_splits"), normalize_axis(split_dim, x)
    if len(sizes) != num_split:
        raise ValueError(f"'size_splits' must hold {num_split} sizes, but is {sizes}.")
    rest = x.shape[axis] - sum(sizes) - 1
    return picking.split_by_size(x, [rest if size == -1 else size for size in sizes], axis)
