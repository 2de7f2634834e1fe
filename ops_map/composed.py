"""The arithmetic of MindSpore's composite functions."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.arithmetic import maximum, minimum, mul
from ops_map.assertions import assert_async
from ops_map.checks import (
    as_int,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_tensors,
    normalize_axes,
    normalize_axis,
    read,
)
from ops_map.dtypes import FLOATS, NUMBERS, as_inexact, as_tensor, is_inexact, promote_all
from ops_map.environment import current_device, environment
from ops_map.generations import is_before, means_old
from ops_map.integer_products import einsum_terms, multilinear
from ops_map.reductions import reduced_axes
from ops_map.registry import operation
from ops_map.signatures import Int, Ints, Operand


@operation("clip_by_value")
def clip_by_value(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    """Where the bounds cross, the upper one wins; in older releases the lower one did."""
    if low is None and high is None:
        raise ValueError("at least one of the two bounds must be given.")
    crossed = isinstance(low, (int, float)) and isinstance(high, (int, float)) and low > high
    old = means_old("crossed_bounds") if crossed else is_before("crossed_bounds")
    steps = [(maximum, low), (minimum, high)]
    result = x
    for step, bound in steps[::-1] if old else steps:
        if bound is not None:
            result = step(result, bound if old else as_tensor(bound, x.dtype))
    if result.shape != x.shape:
        raise ValueError(f"the bounds would broadcast {tuple(x.shape)} to {tuple(result.shape)}.")
    return result


@operation("clip_by_global_norm")
def clip_by_global_norm(tensors: Sequence[Tensor], clip_norm: Operand) -> tuple[Tensor, ...]:
    expect_tensors(tensors, "x")
    if isinstance(clip_norm, (int, float)) and clip_norm <= 0:
        raise ValueError(f"'clip_norm' must be above 0, but is {clip_norm}.")
    limit = as_tensor(clip_norm, torch.float32).reshape(())
    norm = torch.stack([t.float().square().sum() for t in tensors]).sum().sqrt()
    scale = limit / norm.clamp(min=limit)
    return tuple([(t * scale).to(t.dtype) for t in tensors])


@operation("clip_by_norm")
def clip_by_norm(
    tensors: Sequence[Tensor], max_norm: Operand, *, norm_type: float, finite_only: bool
) -> tuple[Tensor, ...]:
    expect_tensors(tensors, "x")
    norms = [torch.linalg.vector_norm(t.float(), norm_type) for t in tensors]
    norm = torch.linalg.vector_norm(torch.stack(norms), norm_type)
    if finite_only:
        assert_async(norm.isfinite(), "the total norm is not finite, so nothing can be clipped.")
    if isinstance(max_norm, Tensor) and max_norm.numel() != 1:
        raise ValueError(f"'max_norm' must be one number, but has shape {tuple(max_norm.shape)}.")
    scale = (max_norm / (norm + 1e-6)).clamp(max=1)
    return tuple([(t * scale).to(t.dtype) for t in tensors])


@operation("repeat_elements")
def repeat_elements(x: Tensor, rep: Int, axis: Int) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    rep = as_int(rep, "rep")
    if rep < 1:
        raise ValueError(f"'rep' must be at least 1, but is {rep}.")
    return torch.repeat_interleave(x, rep, normalize_axis(axis, x))


@operation("Tensor.var")
def variance(x: Tensor, axis: Ints | None, *, ddof: int, keep_dims: bool) -> Tensor:
    """Divides by n unless told otherwise; torch divides by n - 1."""
    return torch.var(as_inexact(x), reduced_axes(axis, x), correction=ddof, keepdim=keep_dims)


def _expect_floats(x: Tensor, y: Tensor) -> None:
    expect_dtype(x, "x1", FLOATS)
    expect_same_dtype(x, y)


def _expect_contractible(x: Tensor, left: Sequence[int], y: Tensor, right: Sequence[int]) -> None:
    if [x.shape[i] for i in left] != [y.shape[i] for i in right]:
        raise ValueError(
            f"axes {tuple(left)} of shape {tuple(x.shape)} do not match "
            f"axes {tuple(right)} of shape {tuple(y.shape)}."
        )


@operation("tensor_dot")
def tensor_dot(x: Tensor, y: Tensor, *, axes: Any) -> Tensor:
    """The summed axes are flattened, so their sizes may also match in reverse order."""
    _expect_floats(x, y)
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise ValueError(f"{axes} axes cannot be summed over.")
        axes = (tuple(range(x.ndim - axes, x.ndim)), tuple(range(axes)))
    if len(axes) != 2:
        raise ValueError(f"'axes' must be an int or a pair, but is {axes}.")
    left, right = normalize_axes(axes[0], x), normalize_axes(axes[1], y)
    sizes = [x.shape[i] for i in left]
    if sizes[::-1] != [y.shape[i] for i in right]:
        _expect_contractible(x, left, y, right)
    rows = x.movedim(left, tuple(range(-len(left), 0)))
    columns = y.movedim(right, tuple(range(len(right))))
    return torch.tensordot(rows, columns.reshape((*sizes, *columns.shape[len(right) :])), len(left))


@operation("dot")
def dot(x: Tensor, y: Tensor) -> Tensor:
    expect_rank(x, "x1", 2, 8)
    expect_rank(y, "x2", 2, 8)
    return tensor_dot(x, y, axes=(-1, -2))


@operation("batch_dot")
def batch_dot(x: Tensor, y: Tensor, *, axes: Any) -> Tensor:
    """The first axis is the batch. A result with no other axis gets one of size 1."""
    _expect_floats(x, y)
    expect_rank(x, "x1", 2, 8)
    expect_rank(y, "x2", 2, 8)
    axes = (-1, -1 if y.ndim == 2 else -2) if axes is None else axes
    axes = (axes, axes) if isinstance(axes, int) else axes
    if not isinstance(axes, (tuple, list)) or len(axes) != 2:
        raise ValueError(f"'axes' must be an int or a pair, but is {axes!r}.")
    left, right = normalize_axis(axes[0], x), normalize_axis(axes[1], y)
    if left == 0 or right == 0:
        raise ValueError("the batch axis cannot be summed over.")
    _expect_contractible(x, (0, left), y, (0, right))
    rows, columns = x.movedim(left, -1), y.movedim(right, 1)
    batch, inner = x.shape[0], x.shape[left]
    product = torch.bmm(rows.reshape(batch, -1, inner), columns.reshape(batch, inner, -1))
    return product.reshape((batch, *(rows.shape[1:-1] + columns.shape[2:] or (1,))))


@operation("outer")
def outer(x: Tensor, y: Tensor) -> Tensor:
    expect_rank(x, "input", 1)
    expect_rank(y, "vec2", 1)
    return mul(x.unsqueeze(1), y)


@operation("einsum")
def einsum(operands: Sequence[Tensor], *, equation: str) -> Tensor:
    expect_tensors(operands, "operands")
    factors = promote_all(operands)
    if is_inexact(factors[0].dtype):
        return torch.einsum(equation, *factors)
    terms = einsum_terms(equation, factors)
    return multilinear(lambda *each: torch.einsum(equation, *each), factors, terms)


@operation("det")
def determinant(x: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    return torch.linalg.det(x)


@operation("svd")
def svd(x: Tensor, *, full_matrices: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The singular values come first, and V is not transposed."""
    expect_rank(x, "x", 2, 8)
    u, values, vh = torch.linalg.svd(x, full_matrices)
    return values, u, vh.mH


@operation("arange", differentiable=False)
def arange(start: Operand, end: Operand, step: Operand) -> Tensor:
    """Unlike Range, this promotes its bounds, and reads nothing back if they are numbers."""
    given = (start, end, step)
    dtype = promote_all([as_tensor(bound) for bound in given])[0].dtype
    bounds: list[Any] = [read(b.reshape(())) if isinstance(b, Tensor) else b for b in given]
    first, last, delta = bounds
    if delta == 0 or (last - first) * delta < 0:
        raise ValueError(f"steps of {delta} do not lead from {first} to {last}.")
    if dtype not in FLOATS:
        return torch.arange(first, last, delta, dtype=dtype, device=current_device())
    wide = environment.widest_float
    # A last value that only rounding keeps below the end is left out.
    count = math.ceil((last - first) / delta * (1 - torch.finfo(dtype).eps / 2))
    return (torch.arange(count, dtype=wide, device=current_device()) * delta + first).to(dtype)
