"""Limiting values and norms."""

from collections.abc import Sequence
from typing import TypeGuard

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import expect_dtype, expect_tensors
from ops_map.dtypes import FLOATS, INTEGERS, as_tensor, result_dtype
from ops_map.generations import is_before, means_old
from ops_map.math import arithmetic
from ops_map.math.arithmetic import maximum, minimum
from ops_map.math.reductions import reduced_axes
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Operand
from ops_map.surrogates import at_least_float32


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
def global_norm_scale(squares: Sequence[Tensor], clip_norm: Operand) -> Tensor:
    """From each tensor's sum of squares."""
    if isinstance(clip_norm, (int, float)) and clip_norm <= 0:
        raise ValueError(f"'clip_norm' must be above 0, but is {clip_norm}.")
    limit = as_tensor(clip_norm, torch.float32).reshape(())
    return limit / torch.stack(list(squares)).sum().sqrt().clamp(min=limit)


@operation("clip_by_global_norm")
def clip_by_global_norm(tensors: Sequence[Tensor], clip_norm: Operand) -> tuple[Tensor, ...]:
    expect_tensors(tensors, "x")
    scale = global_norm_scale([t.float().square().sum() for t in tensors], clip_norm)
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
    return tuple([(t * scale).to(t.dtype) if t.dtype in FLOATS else t * scale for t in tensors])


@primitive("ScaleGrad", differentiable=False)
def scale_grad(*inputs: Tensor) -> tuple[Tensor, ...]:
    """Each input times the last one."""
    return tuple([gradient * inputs[-1].reshape(()).to(gradient.dtype) for gradient in inputs[:-1]])


@primitive("ClipByNorm")
def limit_norm(x: Tensor, clip_norm: Operand, *, axis: Axes | None = None) -> Tensor:
    """Half precision gives float32."""
    expect_dtype(x, "x", FLOATS)
    x = at_least_float32(x)
    limit = as_tensor(clip_norm, x.dtype)
    norm = torch.linalg.vector_norm(x, dim=reduced_axes(axis, x), keepdim=True)
    return (x * limit / maximum(norm, limit)).reshape(x.shape)


def _is_real_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


@operation("clamp")
def clamp(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    """Where the bounds cross, the upper one wins. Before 2.9 they take the dtype of x."""
    if low is None and high is None:
        raise ValueError("at least one of the two bounds must be given.")
    dtype = x.dtype
    for bound in (low, high):
        if bound is not None and result_dtype(x, bound) != x.dtype and not means_old("clip_dtype"):
            dtype = torch.promote_types(dtype, result_dtype(x, bound))
    if dtype in INTEGERS:  # A bound that the dtype cannot hold binds nothing, and must not wrap.
        limits = torch.iinfo(dtype)
        low, high = [
            min(max(bound, limits.min), limits.max) if _is_real_number(bound) else bound
            for bound in (low, high)
        ]
    lower, upper = [None if bound is None else as_tensor(bound, dtype) for bound in (low, high)]
    if x.requires_grad and is_before("clamp_kink"):
        raised = x if lower is None else arithmetic.maximum(x, lower)
        return raised if upper is None else arithmetic.minimum(raised, upper)
    return torch.clamp(x.to(dtype), lower, upper)


@operation("clamp", mint="clamp clip")
def clamp_ext(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return torch.clamp(input, min=min, max=max)  # type: ignore[arg-type, misc]
