"""Reductions, and the positions of extreme values."""

import torch
from torch import Tensor

from ops_map.checks import as_int, as_ints, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import is_inexact, widen
from ops_map.generations import means_old
from ops_map.registry import primitive
from ops_map.signatures import Int, Ints


def reduced_axes(axis: Ints | None, x: Tensor) -> tuple[int, ...]:
    """No axis means all of them."""
    axes = () if axis is None else normalize_axes(axis, x)
    return axes or tuple(range(max(x.ndim, 1)))


def _expect_elements(x: Tensor, axes: tuple[int, ...]) -> None:
    for axis in axes:
        if x.ndim and x.shape[axis] == 0:
            raise ValueError(f"axis {axis} of an input of shape {tuple(x.shape)} is empty.")


@primitive("ReduceSum")
def reduce_sum(
    x: Tensor, axis: Ints = (), *, keep_dims: bool = False, skip_mode: bool = False
) -> Tensor:
    """Integers keep their dtype. With `skip_mode`, no axis means no reduction."""
    if skip_mode and not as_ints(axis, "axis"):
        return x.clone()
    return torch.sum(widen(x, modular=True), reduced_axes(axis, x), keep_dims).to(x.dtype)


@primitive("ReduceMean")
def reduce_mean(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    """Integers keep their dtype, rounded towards zero."""
    axes = reduced_axes(axis, x)
    if is_inexact(x.dtype):
        return torch.mean(x, axes, keep_dims)
    _expect_elements(x, axes)
    total = torch.sum(widen(x), axes, keep_dims)
    count = max(x.numel(), 1) // max(total.numel(), 1)
    return torch.div(total, max(count, 1), rounding_mode="trunc").to(x.dtype)


@primitive("ReduceMax")
def reduce_max(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    axes = reduced_axes(axis, x)
    _expect_elements(x, axes)
    return torch.amax(widen(x), axes, keep_dims).to(x.dtype)


@primitive("ReduceMin")
def reduce_min(x: Tensor, axis: Ints = (), *, keep_dims: bool = False) -> Tensor:
    axes = reduced_axes(axis, x)
    _expect_elements(x, axes)
    return torch.amin(widen(x), axes, keep_dims).to(x.dtype)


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


@primitive("Argmax", differentiable=False)
def argmax(x: Tensor, *, axis: int = -1, output_type: torch.dtype = torch.int32) -> Tensor:
    return torch.argmax(*_ordered(x, axis)).to(output_type)


@primitive("Argmin", differentiable=False)
def argmin(x: Tensor, *, axis: int = -1, output_type: torch.dtype = torch.int32) -> Tensor:
    return torch.argmin(*_ordered(x, axis)).to(output_type)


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
    """Always sorted, with int32 indices. Ties go to the lower index, so this is a stable sort."""
    expect_rank(x, "x", 1, 8)
    k = as_int(k, "k")
    if not 0 <= k <= x.shape[-1]:
        raise ValueError(f"k is {k}, but the last axis has {x.shape[-1]} elements.")
    values, indices = torch.sort(widen(x), dim=-1, descending=True, stable=True)
    return values[..., :k].to(x.dtype).contiguous(), indices[..., :k].to(torch.int32)
