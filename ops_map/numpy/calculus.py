"""`mindspore.numpy`'s differences, integrals and interpolation of sampled values."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_shape,
    expect_rank,
    expect_shape,
    normalize_axes,
    normalize_axis,
)
from ops_map.dtypes import INTEGERS, as_inexact, widen
from ops_map.numpy.arranging import concatenate
from ops_map.numpy.arrays import ArrayLike, as_array, half_or_single
from ops_map.numpy.selecting import searchsorted
from ops_map.registry import operation
from ops_map.signatures import Int, Ints
from ops_map.surrogates import at_least_float32


@operation("numpy.diff", numpy="diff")
def diff(
    a: Tensor,
    n: Int = 1,
    axis: Int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    expect_rank(a, "a", 1, 8)
    axis, (order,) = normalize_axis(axis, a), as_shape(as_int(n, "n"), "n")
    if order == 0:
        return a.clone()
    layer = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    parts = [
        x if x.ndim == a.ndim else x.expand(layer) for x in (prepend, a, append) if x is not None
    ]
    joined = concatenate(parts, axis)
    return torch.diff(widen(joined, modular=True), order, axis).to(joined.dtype)


@operation("numpy.ediff1d", numpy="ediff1d")
def ediff1d(ary: Tensor, to_end: Tensor | None = None, to_begin: Tensor | None = None) -> Tensor:
    parts = (to_begin, diff(ary.flatten()), to_end)
    return torch.cat([part.flatten().to(ary.dtype) for part in parts if part is not None])


@operation("numpy.gradient")
def gradient(
    f: Tensor, varargs: Sequence[Tensor], axis: Ints | None, edge_order: int
) -> tuple[Tensor, ...]:
    """Unlike in NumPy, the spacings and the results follow the axes in rising order."""
    f = at_least_float32(as_inexact(f))
    axes = list(range(f.ndim)) if axis is None else sorted(normalize_axes(axis, f))
    spacings = list(varargs) or [f.new_ones(())]
    spacings = spacings * len(axes) if len(spacings) == 1 else spacings
    if len(spacings) != len(axes):
        raise TypeError(f"{len(spacings)} spacings were given for {len(axes)} axes.")
    if edge_order not in (1, 2) or any(f.shape[i] <= edge_order for i in axes):
        raise ValueError(
            f"'edge_order' must be 1 or 2, and less than the size of each axis, "
            f"but is {edge_order} for the axes {axes} of shape {tuple(f.shape)}."
        )
    if any(spacing.ndim for spacing in spacings):
        raise NotImplementedError("uneven spacing is not supported, as in MindSpore.")
    pairs = zip(axes, spacings, strict=True)
    return tuple([torch.gradient(f, dim=i, edge_order=edge_order)[0] / h for i, h in pairs])


@operation("numpy.trapz", numpy="trapz")
def trapz(y: Tensor, x: Tensor | None = None, dx: ArrayLike = 1.0, axis: Int = -1) -> Tensor:
    y, axis = half_or_single(y), normalize_axis(axis, y)
    if x is not None:
        return torch.trapezoid(y, x if x.dtype in INTEGERS else x.to(y.dtype), dim=axis).to(y.dtype)
    rows = y.movedim(axis, -1)
    return ((rows[..., 1:] + rows[..., :-1]) * as_array(dx, y.dtype) / 2).sum(-1)


@operation("numpy.unwrap", numpy="unwrap")
def unwrap(p: Tensor, discont: float = math.pi, axis: Int = -1) -> Tensor:
    p, axis = at_least_float32(as_inexact(p)), normalize_axis(axis, p)
    steps = diff(p.detach(), 1, axis, prepend=p.detach().narrow(axis, 0, min(p.shape[axis], 1)))
    wrapped = torch.remainder(steps + math.pi, 2 * math.pi) - math.pi
    wrapped = wrapped.masked_fill((wrapped == -math.pi) & (steps > 0), math.pi)
    return p + (wrapped - steps).masked_fill(steps.abs() < max(discont, math.pi), 0).cumsum(axis)


@operation("numpy.interp", numpy="interp")
def interp(
    x: Tensor, xp: Tensor, fp: Tensor, left: Tensor | None = None, right: Tensor | None = None
) -> Tensor:
    expect_rank(xp, "xp", 1)
    expect_shape(fp, "fp", xp.shape)
    if xp.shape[0] == 0:
        raise ValueError("'xp' must hold at least one point.")
    x = at_least_float32(as_inexact(x))
    xp, fp = xp.to(x.dtype), fp.to(x.dtype)
    upper = searchsorted(xp, x).long().clamp(max=xp.shape[0] - 1)
    lower = (upper - 1).clamp(min=0)
    start, span = xp.take(lower), xp.take(upper) - xp.take(lower)
    inside = torch.where(x < xp[0], xp[0], torch.where(x > xp[-1], xp[-1], x))
    shares = (inside - start) / span.masked_fill(span == 0, 1)
    result = torch.lerp(fp.take(lower), fp.take(upper), shares)
    result = torch.where(x < xp[0], fp[0] if left is None else left.to(x.dtype), result)
    return torch.where(x > xp[-1], fp[-1] if right is None else right.to(x.dtype), result)
