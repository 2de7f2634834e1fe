"""Reductions, and the positions of extreme values."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import (
    as_int,
    as_ints,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    normalize_axes,
    normalize_axis,
)
from ops_map.dtypes import FLOATS, NAMES, NUMBERS, REALS, WIDE_UNSIGNED, is_inexact, widen
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.math.unary import at_least_float32
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Int, Ints, PositiveInt

#: The longest float16 scan that is worth one kernel for each term.
_LONGEST_STEPPED = 32


def _plain(name: str) -> str:
    whole = f"x.{name}() if known(axis == () and not keep_dims)"
    return f"{whole} else x.{name}(axis, keepdim=keep_dims)"


def reduced_axes(axis: Ints | None, x: Tensor) -> tuple[int, ...]:
    """No axis means all of them. Only the GPU target lets an axis be named twice."""
    if environment.target == "GPU" and isinstance(axis, (tuple, list)):
        axis = tuple(dict.fromkeys(as_ints(axis, "axis")))
    axes = () if axis is None else normalize_axes(axis, x)
    return axes or tuple(range(max(x.ndim, 1)))


def _expect_elements(x: Tensor, axes: tuple[int, ...]) -> None:
    for axis in axes:
        if x.ndim and x.shape[axis] == 0:
            raise ValueError(f"axis {axis} of an input of shape {tuple(x.shape)} is empty.")


@primitive("ReduceSum", plain="... if skip_mode else " + _plain("sum"), instance="reduce_sum")
def reduce_sum(
    x: Tensor, axis: Ints = (), *, keep_dims: bool = False, skip_mode: bool = False
) -> Tensor:
    """Integers keep their dtype. With `skip_mode`, no axis means no reduction."""
    if skip_mode and not as_ints(axis, "axis"):
        return x.clone()
    return torch.sum(widen(x, modular=True), reduced_axes(axis, x), keep_dims).to(x.dtype)


@primitive("ReduceMean", plain=_plain("mean"), instance="reduce_mean")
def reduce_mean(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    """Integers keep their dtype, rounded towards zero."""
    axes = reduced_axes(axis, x)
    if is_inexact(x.dtype):
        return torch.mean(x, axes, keep_dims)
    _expect_elements(x, axes)
    total = torch.sum(widen(x), axes, keep_dims)
    count = max(x.numel(), 1) // max(total.numel(), 1)
    return torch.div(total, max(count, 1), rounding_mode="trunc").to(x.dtype)


@primitive("ReduceMax", plain=_plain("amax"), instance="reduce_max")
def reduce_max(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    axes = reduced_axes(axis, x)
    _expect_elements(x, axes)
    return torch.amax(widen(x), axes, keep_dims).to(x.dtype)


@primitive("ReduceMin", plain=_plain("amin"), instance="reduce_min")
def reduce_min(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    axes = reduced_axes(axis, x)
    _expect_elements(x, axes)
    return torch.amin(widen(x), axes, keep_dims).to(x.dtype)


@primitive("ReduceProd", instance="reduce_prod")
def reduce_prod(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    """Takes several axes, and integers keep their dtype."""
    product = at_least_float32(widen(x, modular=True))
    axes = reduced_axes(axis, x)
    if len(axes) == 1:
        return torch.prod(product, axes[0], keep_dims).to(x.dtype)
    # One axis after another, an overflow would give the gradient inf / inf.
    product = product.movedim(axes, tuple(range(len(axes)))).flatten(0, len(axes) - 1).prod(0)
    kept = [1 if place in axes else size for place, size in enumerate(x.shape)]
    return (product.reshape(kept) if keep_dims else product).to(x.dtype)


@primitive("ReduceAll", differentiable=False)
def reduce_all(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    return torch.all(x.to(torch.bool), reduced_axes(axis, x), keep_dims)


@primitive("ReduceAny", differentiable=False)
def reduce_any(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    return torch.any(x.to(torch.bool), reduced_axes(axis, x), keep_dims)


def _ordered(x: Tensor, axis: int) -> tuple[Tensor, int]:
    axis = normalize_axis(axis, x)
    _expect_elements(x, (axis,))
    return x.to(torch.uint8) if x.dtype == torch.bool else widen(x), axis


def _index_dtype() -> torch.dtype:
    return torch.int32 if means_old("index_dtype") else torch.int64


def _index_type(name: str, dtype: torch.dtype) -> torch.dtype:
    if dtype not in (torch.int32, torch.int64):
        raise TypeError(f"'{name}' must be Int32 or Int64, not {NAMES[dtype]}.")
    return dtype


IndexType: TypeAlias = Annotated[torch.dtype, _index_type]


@primitive("Argmax", differentiable=False)
def argmax(x: Tensor, *, axis: int = -1, output_type: IndexType = torch.int32) -> Tensor:
    return torch.argmax(*_ordered(x, axis)).to(output_type)


@primitive("Argmin", differentiable=False)
def argmin(x: Tensor, *, axis: int = -1, output_type: IndexType = torch.int32) -> Tensor:
    return torch.argmin(*_ordered(x, axis)).to(output_type)


@primitive("ArgminV2", differentiable=False)
def argmin_v2(x: Tensor, axis: Int = -1) -> Tensor:
    return argmin(x, axis=as_int(axis, "axis"))


@primitive("ArgMaxWithValue")
def arg_max_with_value(
    x: Tensor, *, axis: int = 0, keep_dims: bool = False
) -> tuple[Tensor, Tensor]:
    """The index comes first."""
    values, indices = torch.max(*_ordered(x, axis), keep_dims)
    return indices.to(_index_dtype()), values.to(x.dtype)


@primitive("ArgMinWithValue")
def arg_min_with_value(
    x: Tensor, *, axis: int = 0, keep_dims: bool = False
) -> tuple[Tensor, Tensor]:
    """The index comes first."""
    values, indices = torch.min(*_ordered(x, axis), keep_dims)
    return indices.to(_index_dtype()), values.to(x.dtype)


@primitive("TopK")
def top_k(x: Tensor, k: Int, *, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Indices are int32, and ties go to the lower one, so this is a stable sort.

    Told not to sort, the CPU target keeps the input's order in 1.x, and later if all are taken.
    """
    expect_rank(x, "x", 1, 8)
    k = as_int(k, "k")
    if not 0 <= k <= x.shape[-1]:
        raise ValueError(f"k is {k}, but the last axis has {x.shape[-1]} elements.")
    values, indices = torch.sort(widen(x), dim=-1, descending=True, stable=True)
    values, indices = values[..., :k], indices[..., :k]
    is_unsorted = not sorted and environment.target == "CPU"
    if is_unsorted and (k == x.shape[-1] or means_old("unsorted_top_k")):
        indices, order = torch.sort(indices)
        values = values.gather(-1, order)
    return values.to(x.dtype).contiguous(), indices.to(torch.int32)


class _Scan(NamedTuple):
    whole: Callable[[Tensor, int], Tensor]
    step: Callable[[Tensor, Tensor], Tensor]
    identity: int


def _scanned(scan: _Scan, terms: Tensor, axis: int) -> Tensor:
    """MindSpore's CPU and GPU kernels keep the running value in float16. No torch kernel does."""
    is_short_half = terms.dtype == torch.float16 and 0 < terms.shape[axis] <= _LONGEST_STEPPED
    if not is_short_half or environment.target == "Ascend":
        return scan.whole(at_least_float32(terms), axis)
    running = [terms.select(axis, 0)]
    for term in terms.unbind(axis)[1:]:
        running.append(scan.step(running[-1], term))
    return torch.stack(running, axis)


def _scan(scan: _Scan, x: Tensor, axis: Int, exclusive: bool, reverse: bool) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    axis = normalize_axis(axis, x)
    terms = torch.atleast_1d(widen(x, modular=True))
    if reverse:
        terms = terms.flip(axis)
    if exclusive and terms.shape[axis]:
        first = torch.full_like(terms.narrow(axis, 0, 1), scan.identity)
        terms = torch.cat([first, terms.narrow(axis, 0, terms.shape[axis] - 1)], axis)
    running = _scanned(scan, terms, axis)
    return (running.flip(axis) if reverse else running).to(x.dtype).reshape(x.shape)


@primitive("CumSum")
def cum_sum(x: Tensor, axis: Int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Integers keep their dtype. With `exclusive`, an element is left out of its own sum.

    Up to 32 terms of float16 are rounded after each, as in MindSpore. More, or any for the Ascend
    target, are summed in float32 and rounded once.
    """
    return _scan(_Scan(torch.cumsum, torch.add, 0), x, axis, exclusive, reverse)


@primitive("CumProd")
def cum_prod(x: Tensor, axis: Int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Like CumSum. The gradient is also right where `x` is 0; MindSpore divides by `x`."""
    return _scan(_Scan(torch.cumprod, torch.mul, 1), x, axis, exclusive, reverse)


@primitive("SquareSumAll")
def square_sum_all(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, y)
    expect_shape(y, "y", x.shape)
    first, second = [at_least_float32(v).square().sum().to(x.dtype) for v in (x, y)]
    return first, second


@primitive("Centralization")
def centralization(x: Tensor, axis: Ints = ()) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return x - reduce_mean(x, axis, keep_dims=True)


@primitive("ConfusionMulGrad", hosted=WIDE_UNSIGNED)
def confusion_mul_grad(
    x: Tensor, dy: Tensor, y: Tensor, *, axis: Axes = (), keep_dims: bool = False
) -> tuple[Tensor, Tensor]:
    """Both gradients of a product, one of whose factors was broadcast along `axis`."""
    expect_same_dtype(x, dy)
    expect_same_dtype(y, dy)
    return x * dy, reduce_sum(y * dy, axis, keep_dims=keep_dims)


@primitive("HistogramFixedWidth", differentiable=False)
def histogram_fixed_width(
    x: Tensor, range: Tensor, *, nbins: PositiveInt, dtype: Literal["int32", "int64"] = "int32"
) -> Tensor:
    """Values outside the range count in the end bins. MindSpore gives int32 for either `dtype`."""
    expect_dtype(x, "x", REALS)
    expect_dtype(range, "range", REALS)
    expect_shape(range, "range", (2,))
    low, high = range.to(environment.widest_float).unbind()
    assert_async(low < high, "'range' must hold a lower and then a higher bound.")
    places = (x.flatten().to(low.dtype) - low) * nbins / (high - low)
    bins = places.nan_to_num(0).clamp(0, nbins - 1).to(torch.int64)
    counts = torch.zeros(nbins, dtype=torch.int32, device=x.device)
    return counts.index_add(0, bins, torch.ones_like(bins, dtype=torch.int32))


@primitive("SumExt")
def sum_ext(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    dtype = dtype or (input.dtype if is_inexact(input.dtype) else torch.int64)
    return reduce_sum(input.to(dtype), () if dim is None else dim, keep_dims=keepdim)


@operation(
    "diff",
    ops="diff(x, n=1, axis=-1, prepend=None, append=None)",
    method="diff(n=1, axis=-1, prepend=None, append=None)",
    mint="diff",
)
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    return torch.diff(input, n=n, dim=dim, prepend=prepend, append=append)


@operation("logcumsumexp", ops="logcumsumexp", method="logcumsumexp")
def logcumsumexp(input: Tensor, axis: int) -> Tensor:
    return torch.logcumsumexp(input, axis)


@operation("nanmean", ops="nanmean", method="nanmean")
def nanmean(
    input: Tensor,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    axes: Any = axis
    return torch.nanmean(input, dim=axes, keepdim=keepdims, dtype=dtype)


@operation("amax", mint="amax")
def amax(input: Tensor, dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor:
    axes: Any = dim
    return torch.amax(input, dim=axes, keepdim=keepdim)


@operation("amin", mint="amin")
def amin(input: Tensor, dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor:
    axes: Any = dim
    return torch.amin(input, dim=axes, keepdim=keepdim)


@operation("argmax", differentiable=False, mint="argmax")
def argmax_ext(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return torch.argmax(input, dim=dim, keepdim=keepdim)


@operation("argmin", differentiable=False, mint="argmin")
def argmin_ext(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return torch.argmin(input, dim=dim, keepdim=keepdim)


@operation("cumprod", mint="cumprod")
def cumprod(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    return torch.cumprod(input, dim, dtype=dtype)


@operation("cumsum", mint="cumsum")
def cumsum(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    return torch.cumsum(input, dim, dtype=dtype)


@operation("logsumexp", mint="logsumexp")
def logsumexp(input: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    axes: Any = dim
    return torch.logsumexp(input, axes, keepdim=keepdim)


@operation("count_nonzero", differentiable=False, mint="count_nonzero")
def count_nonzero(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    axes: Any = dim
    return torch.count_nonzero(input, dim=axes)


@operation(
    "nansum",
    ops="nansum",
    method="nansum(dim|axis=None, keepdim|keepdims=False, dtype=None)",
    mint="nansum(input, dim=None, keepdim=False, *, dtype=None)",
)
def nansum(
    input: Tensor,
    axis: Ints | None = None,
    keepdims: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Unlike in torch, integers keep their dtype, and it is the sum that is converted."""
    terms = input.long() if input.dtype == torch.bool else input
    terms = terms.masked_fill(terms.isnan(), 0) if is_inexact(terms.dtype) else terms
    total = reduce_sum(terms, () if axis is None else axis, keep_dims=keepdims)
    return total if dtype is None else total.to(dtype)


@operation("trapz", ops="trapz(y, x=None, *, dx=1.0, dim=-1)")
def trapezoid(y: Tensor, x: Tensor | None, *, dx: float, dim: int) -> Tensor:
    return torch.trapezoid(y, dx=dx, dim=dim) if x is None else torch.trapezoid(y, x, dim=dim)
