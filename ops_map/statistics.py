"""Norms, ranks and other summaries along axes that no one primitive computes."""

from typing import Any

import torch
from torch import Tensor

from ops_map import arithmetic, reductions
from ops_map.checks import as_int, expect_dtype, normalize_axes, normalize_axis
from ops_map.dtypes import FLOATS, INEXACT, as_tensor, widen
from ops_map.environment import environment
from ops_map.registry import operation
from ops_map.signatures import Index, Int, Ints, Operand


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


@operation("norm")
def norm(x: Tensor, axis: Ints | None, *, order: Any, keep_dims: bool) -> Tensor:
    """A vector norm over one axis, and a matrix norm over two."""
    expect_dtype(x, "x", INEXACT)
    axes = None if axis is None else normalize_axes(axis, x)
    count = x.ndim if axes is None else len(axes)
    if order is None and (axes is None or count <= 2):
        return torch.linalg.vector_norm(x, 2, axes, keep_dims)
    if count not in (1, 2):
        raise ValueError(f"a norm of order {order} is taken over 1 or 2 axes, not {count}.")
    if count == 1 and isinstance(order, str):
        raise TypeError(f"a vector has no norm of order {order!r}.")
    return torch.linalg.norm(x, order, axes, keep_dims)


@operation("norm")
def floored_norm(x: Tensor, axis: Ints, *, p: float, keep_dims: bool, epsilon: float) -> Tensor:
    """1.x's norm: a vector norm over any axes, which is at least `epsilon`."""
    expect_dtype(x, "x", FLOATS)
    axes = reductions.reduced_axes(axis, x)
    return torch.linalg.vector_norm(x, p, axes, keep_dims).clamp(min=epsilon)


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
def median(x: Tensor, axis: Int, *, keep_dims: bool) -> tuple[Tensor, Tensor]:
    """Of an even count, the lower of the middle two."""
    values, indices = torch.median(x, normalize_axis(axis, x), keep_dims)
    return values, indices


@operation("cummax or cummin")
def running_extreme(x: Tensor, axis: Int, *, largest: bool) -> tuple[Tensor, Tensor]:
    """The indices of maxima are int64, and those of minima int32."""
    values, indices = (torch.cummax if largest else torch.cummin)(x, normalize_axis(axis, x))
    return values, indices if largest else indices.to(torch.int32)
