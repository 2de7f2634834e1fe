"""Medians, spreads, running extremes and other summaries along axes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.checks import as_int, checked_indices, expect_dtype, normalize_axes, normalize_axis
from ops_map.dtypes import FLOATS, WIDE_UNSIGNED, as_inexact, as_tensor, widen
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.math import arithmetic, reductions
from ops_map.math.reductions import reduced_axes
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, AxisTuple, Index, Int, Ints, Many, Operand, PositiveInt, Two
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph


@operation("max or min")
def with_initial(
    x: Tensor, initial: Operand | None, where: Index | None, *, largest: bool
) -> Tensor:
    """`initial` takes part in each result, and stands in for what `where` leaves out."""
    if initial is None:
        if where is not None:
            raise ValueError("'where' needs an 'initial', to stand in for what it leaves out.")
        return x
    start = as_tensor(initial, x.dtype)
    if start.ndim:
        raise TypeError(f"'initial' must be one number, but has shape {tuple(start.shape)}.")
    x = (arithmetic.maximum if largest else arithmetic.minimum)(x, start)
    return x if where is None else torch.where(where.bool(), x, start)


@operation("logsumexp")
def log_sum_exp(x: Tensor, axis: Ints, *, keep_dims: bool) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.logsumexp(x, reductions.reduced_axes(axis, x), keep_dims)


@operation("topk")
def top_along(
    x: Tensor, k: Int, axis: Int, *, largest: bool, sorted: bool
) -> tuple[Tensor, Tensor]:
    """TopK, from either end and along any axis."""
    axis, k = normalize_axis(axis, x), as_int(k, "k")
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"k is {k}, but axis {axis} has {x.shape[axis]} elements.")
    values, indices = torch.sort(widen(x), dim=axis, descending=largest, stable=True)
    if not sorted and environment.target == "CPU" and k == x.shape[axis]:
        values, indices = x.clone(), indices.sort(axis).values
    return values.narrow(axis, 0, k).to(x.dtype), indices.narrow(axis, 0, k).to(torch.int32)


@operation("median")
def median_along(x: Tensor, axis: Int, *, keep_dims: bool) -> tuple[Tensor, Tensor]:
    """Of an even count, the lower of the middle two."""
    values, indices = torch.median(x, normalize_axis(axis, x), keep_dims)
    return values, indices


@operation("cummax or cummin")
def running_extreme(x: Tensor, axis: Int, *, largest: bool) -> tuple[Tensor, Tensor]:
    """The indices of maxima are int64, and those of minima int32."""
    values, indices = (torch.cummax if largest else torch.cummin)(widen(x), normalize_axis(axis, x))
    return values.to(x.dtype), indices if largest else indices.to(torch.int32)


@operation("Tensor.var")
def variance(x: Tensor, axis: Ints | None, *, ddof: int, keep_dims: bool) -> Tensor:
    """Divides by n unless told otherwise; torch divides by n - 1."""
    return torch.var(as_inexact(x), reduced_axes(axis, x), correction=ddof, keepdim=keep_dims)


@primitive("Cummax")
def cummax(x: Tensor, *, axis: int) -> tuple[Tensor, Tensor]:
    return running_extreme(x, axis, largest=True)


@primitive("Cummin")
def cummin(x: Tensor, *, axis: int) -> tuple[Tensor, Tensor]:
    return running_extreme(x, axis, largest=False)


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
    return median_along(x, axis, keep_dims=keep_dims)


@primitive("MedianGrad", differentiable=False)
def median_grad(
    y_grad: Tensor,
    x: Tensor,
    y: Tensor,
    indices: Index | None = None,
    *,
    global_median: bool = False,
    axis: int = 0,
    keep_dims: bool = False,
) -> Tensor:
    """The elements that equal a global median share its gradient. Integers give float32."""
    dy = as_inexact(y_grad)
    if global_median or indices is None:
        return (x == y) * dy / (x == y).sum()
    axis = normalize_axis(axis, x)
    kept = (*x.shape[:axis], 1, *x.shape[axis + 1 :]) if x.ndim else ()
    places = checked_indices(indices.reshape(kept), x.shape[axis] if x.ndim else 1)
    return dy.new_zeros(x.shape).scatter(axis, places, dy.reshape(kept))


@primitive("Quantile")
def quantile_by_flags(
    input: Tensor,
    q: Operand,
    *,
    dim: int | None = None,
    keep_dims: bool | None = False,
    ignore_nan: bool | None = False,
) -> Tensor:
    expect_dtype(input, "input", (torch.float32, torch.float64))
    shares = q.detach().to(input.dtype) if isinstance(q, Tensor) else q
    return (nanquantile if ignore_nan else quantile)(input, shares, dim, bool(keep_dims))


def _check_range(*, bins: int, min: float, max: float) -> None:
    if min > max:
        raise ValueError(f"'min' is {min}, which is more than 'max'.")


@primitive("Histogram", differentiable=False, check=_check_range)
def bin_counts(x: Tensor, *, bins: PositiveInt = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """The counts are int32 for int32, and otherwise float32; before 2.4, always int32."""
    return histogram(x, bins, min, max)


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
def count_non_zero(
    x: Tensor, dim: Ints | None = None, *, dims: int | Sequence[int] | None = None
) -> Tensor:
    """Earlier releases take the axes as an attribute."""
    return (widen(x, modular=True) != 0).sum(reduced_axes(dims if dim is None else dim, x))


@primitive("CumulativeLogsumexp")
def cumulative_logsumexp(
    x: Tensor, axis: Int, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """An empty sum gives the dtype's lowest value."""
    axis = normalize_axis(axis, x)
    sums = at_least_float32(x.flip(axis) if reverse else x).logcumsumexp(axis).to(x.dtype)
    if exclusive:
        lowest = torch.full_like(sums.narrow(axis, 0, 1), torch.finfo(x.dtype).min)
        sums = torch.cat((lowest, sums.narrow(axis, 0, x.shape[axis] - 1)), axis)
    return sums.flip(axis) if reverse else sums


@operation("Moments")
def mean_and_variance(x: Tensor, *, axis: Axes, keep_dims: bool) -> tuple[Tensor, Tensor]:
    expect_dtype(x, "x", FLOATS)
    variance, mean = torch.var_mean(x, reduced_axes(axis, x), correction=0, keepdim=keep_dims)
    return mean, variance


@operation("ReduceLogSumExp")
def reduce_log_sum_exp(x: Tensor, *, axis: Axes, keep_dims: bool) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.logsumexp(x, reduced_axes(axis, x), keep_dims)


@operation(
    "cov",
    ops="cov(input, *, correction=1, fweights=None, aweights=None)",
    method="cov(*, correction=1, fweights=None, aweights=None)",
)
def cov(
    input: Tensor,
    correction: int = 1,
    fweights: Index | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    return torch.cov(input, correction=correction, fweights=fweights, aweights=aweights)


@operation("nanmedian", ops="nanmedian", method="nanmedian")
def nanmedian(input: Tensor, axis: int = -1, keepdims: bool = False) -> Tensor | Many:
    return torch.nanmedian(input) if axis is None else torch.nanmedian(input, axis, keepdims)


@operation("nanquantile", ops="nanquantile", method="nanquantile")
def nanquantile(
    input: Tensor, q: Operand, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    return torch.nanquantile(input, q, dim=axis, keepdim=keepdims)  # type: ignore[arg-type]


@operation("quantile", ops="quantile", method="quantile")
def quantile(input: Tensor, q: Operand, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return torch.quantile(input, q, dim=axis, keepdim=keepdims)  # type: ignore[arg-type]


@operation("bincount", integer_gradients=False, mint="bincount")
def bincount(input: Index, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    leave_graph()  # Before torch 2.13 a trace takes the counts for the input's dtype.
    return torch.bincount(input, weights=weights, minlength=minlength)


@operation("cummax", mint="cummax")
def cummax_ext(input: Tensor, dim: int) -> Two:
    return torch.cummax(input, dim)


@operation("cummin", mint="cummin")
def cummin_ext(input: Tensor, dim: int) -> Two:
    return torch.cummin(input, dim)


@operation("histc", integer_gradients=False, hosted=(torch.float16, *WIDE_UNSIGNED), mint="histc")
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    return torch.histc(input, bins=bins, min=min, max=max)


@operation("median", mint="median")
def median_ext(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Many:
    return torch.median(input) if dim is None else torch.median(input, dim, keepdim)


def _dispersion(measure: Any, x: Tensor, dim: Any, correction: int, keepdim: bool) -> Any:
    return measure(x, dim=dim, correction=correction, keepdim=keepdim)


@operation("std", mint="std")
def std(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    correction: int = 1,
    keepdim: bool = False,
) -> Tensor:
    return _dispersion(torch.std, input, dim, correction, keepdim)


@operation("std_mean", mint="std_mean")
def std_mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    correction: int = 1,
    keepdim: bool = False,
) -> Two:
    return _dispersion(torch.std_mean, input, dim, correction, keepdim)


@operation("var", mint="var")
def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    correction: int = 1,
    keepdim: bool = False,
) -> Tensor:
    return _dispersion(torch.var, input, dim, correction, keepdim)


@operation("var_mean", mint="var_mean")
def var_mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    correction: int = 1,
    keepdim: bool = False,
) -> Two:
    return _dispersion(torch.var_mean, input, dim, correction, keepdim)


@operation("bincount", integer_gradients=False, ops="bincount", method="bincount")
def float_bincount(input: Index, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Unlike in torch, the counts are float32."""
    return bincount(input, weights, minlength).float()


@operation("histc", differentiable=False, ops="histc", method="histc")
def histogram(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    counts = torch.histc(input.float(), bins, min, max)
    return counts.int() if input.dtype == torch.int32 or means_old("histc_dtype") else counts
