"""`mindspore.numpy`'s reductions and running totals."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ops_map.checks import normalize_axes, normalize_axis
from ops_map.dtypes import as_inexact, as_tensor, is_inexact
from ops_map.generations import is_before, means_old
from ops_map.math import arithmetic, reductions
from ops_map.math.reductions import reduce_max, reduce_mean, reduce_min, reduce_sum, reduced_axes
from ops_map.math.statistics import variance
from ops_map.math.unary import abs_
from ops_map.numpy.arranging import flat_or_axis
from ops_map.numpy.arrays import ArrayLike, Flag, as_array, as_long_array, promote_types
from ops_map.numpy.creation import diagonal
from ops_map.numpy.selecting import where as select
from ops_map.registry import operation
from ops_map.signatures import Int, Ints, Operand, converter
from ops_map.surrogates import at_least_float32

Kernel = Callable[..., Tensor]
_flag = converter(Flag)


def _reduce(kernel: Kernel, a: Tensor, axis: Ints | None, keepdims: Flag = False) -> Tensor:
    return kernel(a, () if axis is None else axis, keep_dims=bool(_flag("keepdims", keepdims)))


def _scalar(initial: Operand, dtype: torch.dtype) -> Tensor:
    value = as_array(initial, dtype)
    if value.ndim:
        raise TypeError(f"'initial' must be a scalar, but has shape {tuple(value.shape)}.")
    return value


def _total_dtype(own: torch.dtype) -> torch.dtype:
    if is_inexact(own) or own == torch.int64:
        return own
    if not means_old("int_sum"):
        return torch.int64
    return torch.int32 if own == torch.bool and not means_old("bool_sum") else own


@operation("numpy.sum", numpy="sum")
def sum_(
    a: Tensor,
    axis: Ints | None = None,
    dtype: torch.dtype | None = None,
    keepdims: Flag = False,
    initial: Operand | None = None,
) -> Tensor:
    """The terms are converted to `dtype`; in older releases only their sum was."""
    dtype = dtype or _total_dtype(a.dtype)
    work = promote_types(a.dtype, dtype) if is_before("int_sum") else dtype
    total = _reduce(reduce_sum, a.to(work), axis, keepdims)
    if initial is not None:
        total = arithmetic.add(total, _scalar(initial, work))
    return total.to(dtype)


@operation("numpy.trace", numpy="trace")
def trace(
    a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: torch.dtype | None = None
) -> Tensor:
    own = torch.bool if a.dtype == torch.bool else None
    return sum_(diagonal(a, offset, axis1, axis2), -1, dtype or own)


@operation("numpy.mean", numpy="mean")
def mean(
    a: Tensor, axis: Ints | None = None, keepdims: Flag = False, dtype: torch.dtype | None = None
) -> Tensor:
    """The mean of integers is an integer, and `dtype` converts only the result."""
    return as_tensor(_reduce(reduce_mean, a, axis, keepdims), dtype)


@operation("numpy.average", numpy="average")
def average(
    x: Tensor, axis: Ints | None = None, weights: Tensor | None = None, returned: Flag = False
) -> Tensor | tuple[Tensor, Tensor]:
    if weights is None:
        result = mean(x, axis)
        count = math.prod([x.shape[i] for i in reduced_axes(axis, x)]) if x.ndim else 1
        return (result, torch.full_like(result, count)) if returned else result
    if weights.shape != x.shape:
        if weights.ndim != 1 or not isinstance(axis, int):
            raise TypeError(
                f"weights of shape {tuple(weights.shape)} do not fit the shape {tuple(x.shape)}.\n"
                "Pass a weight for each element, or a vector and the one axis that it runs along."
            )
        weights = weights.reshape((-1,) + (1,) * (x.ndim - 1 - normalize_axis(axis, x)))
    weighted = arithmetic.mul(x, weights)
    total = _reduce(reduce_sum, weights.expand(weighted.shape), axis)
    result = arithmetic.real_div(_reduce(reduce_sum, weighted, axis), total)
    return (result, total) if returned else result


@operation("numpy.var", numpy="var")
def var(x: Tensor, axis: Ints | None = None, ddof: Flag = 0, keepdims: Flag = False) -> Tensor:
    return variance(x, axis, ddof=int(_flag("ddof", ddof)), keep_dims=bool(keepdims))


@operation("numpy.std", numpy="std")
def std(x: Tensor, axis: Ints | None = None, ddof: Flag = 0, keepdims: Flag = False) -> Tensor:
    return torch.sqrt(var(x, axis, ddof, keepdims))


def _extreme(
    largest: bool,
    a: Tensor,
    axis: Ints | None,
    keepdims: Flag,
    initial: Operand | None,
    where: Operand,
) -> Tensor:
    kernel, pick = (reduce_max, arithmetic.maximum) if largest else (reduce_min, arithmetic.minimum)
    if initial is None:
        if where is not True:
            raise ValueError("'where' needs an 'initial', to stand for what it leaves out.")
        return _reduce(kernel, a, axis, keepdims)
    start = _scalar(initial, a.dtype)
    if a.numel() == 0:
        return arithmetic.add(_reduce(reduce_sum, a, axis, keepdims), start)
    return pick(_reduce(kernel, select(as_array(where), a, start), axis, keepdims), start)


@operation("numpy.amax", numpy="amax max")
def amax(
    a: Tensor,
    axis: Ints | None = None,
    keepdims: Flag = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    return _extreme(True, a, axis, keepdims, initial, where)


@operation("numpy.amin", numpy="amin min")
def amin(
    a: Tensor,
    axis: Ints | None = None,
    keepdims: Flag = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> Tensor:
    return _extreme(False, a, axis, keepdims, initial, where)


@operation("numpy.ptp", numpy="ptp")
def ptp(x: Tensor, axis: Ints | None = None, keepdims: Flag = False) -> Tensor:
    return arithmetic.sub(amax(x, axis, keepdims), amin(x, axis, keepdims))


@operation("numpy.argmax", differentiable=False, numpy="argmax")
def argmax(a: Tensor, axis: Int | None = None) -> Tensor:
    a, axis = flat_or_axis(a, axis)
    dtype = torch.int32 if means_old("argmax_dtype") else torch.int64
    return reductions.argmax(a, axis=axis, output_type=dtype)


@operation("numpy.argmin", differentiable=False, numpy="argmin")
def argmin(a: Tensor, axis: Int | None = None) -> Tensor:
    a, axis = flat_or_axis(a, axis)
    return reductions.argmin(a, axis=axis)


@operation("numpy.count_nonzero", differentiable=False, numpy="count_nonzero")
def count_nonzero(x: Tensor, axis: Ints | None = None, keepdims: Flag = False) -> Tensor:
    return _reduce(reduce_sum, x.bool().int(), axis, keepdims)


@operation("numpy.sometrue", differentiable=False, numpy="sometrue")
def sometrue(a: Tensor, axis: Ints | None = None, keepdims: Flag = False) -> Tensor:
    return _reduce(reductions.reduce_any, a, axis, keepdims)


def _nan_as(a: Tensor, value: float) -> Tensor:
    return torch.where(a.isnan(), as_array(value, a.dtype), a) if is_inexact(a.dtype) else a


@operation("numpy.nansum", numpy="nansum")
def nansum(
    a: Tensor, axis: Ints | None = None, dtype: torch.dtype | None = None, keepdims: Flag = False
) -> Tensor:
    return as_tensor(_reduce(reduce_sum, _nan_as(a, 0.0), axis, keepdims), dtype)


@operation("numpy.nanmax", numpy="nanmax")
def nanmax(
    a: Tensor, axis: Ints | None = None, dtype: torch.dtype | None = None, keepdims: Flag = False
) -> Tensor:
    """Where there are only NaNs, the result is -2**63, as MindSpore documents."""
    return as_tensor(_reduce(reduce_max, _nan_as(a, -(2.0**63)), axis, keepdims), dtype)


@operation("numpy.nanmin", numpy="nanmin")
def nanmin(
    a: Tensor, axis: Ints | None = None, dtype: torch.dtype | None = None, keepdims: Flag = False
) -> Tensor:
    """Where there are only NaNs, the result is 2**63, as MindSpore documents."""
    return as_tensor(_reduce(reduce_min, _nan_as(a, 2.0**63), axis, keepdims), dtype)


@operation("numpy.nanmean", numpy="nanmean")
def nanmean(
    a: Tensor, axis: Ints | None = None, dtype: torch.dtype | None = None, keepdims: Flag = False
) -> Tensor:
    a = at_least_float32(as_inexact(a))
    return as_tensor(torch.nanmean(a, reduced_axes(axis, a), bool(keepdims)), dtype)


@operation("numpy.nanvar", numpy="nanvar")
def nanvar(
    a: Tensor,
    axis: Ints | None = None,
    dtype: torch.dtype | None = None,
    ddof: float = 0,
    keepdims: Flag = False,
) -> Tensor:
    a = at_least_float32(as_inexact(a))
    deviations = (a - nanmean(a, axis, keepdims=True)).masked_fill(a.isnan(), 0)
    freedom = (count_nonzero(~a.isnan(), axis, keepdims) - ddof).clamp(min=0)
    spread = _reduce(reduce_sum, deviations.square(), axis, keepdims) / freedom
    return spread.to(dtype or torch.float32)


@operation("numpy.nanstd", numpy="nanstd")
def nanstd(
    a: Tensor,
    axis: Ints | None = None,
    dtype: torch.dtype | None = None,
    ddof: float = 0,
    keepdims: Flag = False,
) -> Tensor:
    work = torch.float64 if dtype == torch.float64 else torch.float32
    return nanvar(a, axis, work, ddof, keepdims).sqrt().to(dtype or torch.float32)


def _is_short_integer(a: Tensor) -> bool:
    return not is_inexact(a.dtype) and a.dtype.itemsize < 4


@operation("numpy.cumsum", numpy="cumsum")
def cumsum(a: Tensor, axis: Int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    """Short integers give int32, and `dtype` converts only the result."""
    terms = a.int() if _is_short_integer(a) else a
    return as_tensor(reductions.cum_sum(*flat_or_axis(terms, axis)), dtype)


@operation("numpy.nancumsum", numpy="nancumsum")
def nancumsum(a: Tensor, axis: Int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    return cumsum(_nan_as(a, 0.0), axis, dtype)


@operation("numpy.cumprod", numpy="cumprod")
def cumprod(a: ArrayLike, axis: Int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    """Like `cumsum`, but short unsigned integers give uint32."""
    a = as_long_array(a)
    if _is_short_integer(a):
        a = a.to(torch.uint32 if a.dtype in (torch.uint8, torch.uint16) else torch.int32)
    factors = at_least_float32(a) if a.is_floating_point() else a
    return reductions.cum_prod(*flat_or_axis(factors, axis)).to(dtype or a.dtype)


def _vector_norm(x: Tensor, order: float | str | None, axis: int, keepdims: Flag) -> Tensor:
    if isinstance(order, str):
        raise ValueError(f"the order {order!r} is no norm of vectors.\nPass a number or None.")
    if order in (math.inf, -math.inf):
        return (amax if order == math.inf else amin)(abs_(x), axis, keepdims)
    wide = at_least_float32(as_inexact(x))
    return torch.linalg.vector_norm(wide, 2 if order is None else order, axis, bool(keepdims))


def _matrix_norm(
    x: Tensor, order: float | str | None, axes: tuple[int, ...], keepdims: Flag
) -> Tensor:
    if order not in (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"the order {order!r} is no norm of matrices.")
    wide = at_least_float32(as_inexact(x))
    result = torch.linalg.matrix_norm(wide, order or "fro", axes, bool(keepdims))
    keeps_dtype = x.is_floating_point() or order in (1, -1, math.inf, -math.inf)
    return result.to(x.dtype) if keeps_dtype and not x.is_complex() else result


@operation("numpy.norm", numpy="norm")
def norm(
    x: Tensor, ord: float | str | None = None, axis: Ints | None = None, keepdims: Flag = False
) -> Tensor:
    if axis is None and ord is None:
        length = _vector_norm(x.flatten(), 2, 0, False)
        return length.reshape((1,) * x.ndim) if keepdims else length
    axes = tuple(range(x.ndim)) if axis is None else normalize_axes(axis, x)
    if len(axes) not in (1, 2):
        raise ValueError(f"a norm is taken over one axis or two, not over {axes}.")
    if len(axes) == 1:
        return _vector_norm(x, ord, axes[0], keepdims)
    return _matrix_norm(x, ord, axes, keepdims)
