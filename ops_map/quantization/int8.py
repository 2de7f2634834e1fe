"""Ascend's primitives for converting to int8 and for choosing its range. Ties round to even."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import INTEGERS
from ops_map.quantization.fake_quantization import Two, along, divided, widened, with_gradient_of
from ops_map.registry import primitive
from ops_map.signatures import Index, Probability, positive

_LOWEST, _HIGHEST, _STEPS = -128, 127, 255
_TINY = 2.0**-23
_ROUNDINGS = {"Round": torch.round, "Floor": torch.floor, "Ceil": torch.ceil, "Trunc": torch.trunc}
#: The most elements that IFMR tries at once, over all of its candidate ranges.
_SEARCH_BLOCK = 2**24


@primitive("Quant", differentiable=False)
def quant(
    input_x: Tensor,
    *,
    scale: float,
    offset: float,
    sqrt_mode: bool = False,
    round_mode: Literal["Round", "Floor", "Ceil", "Trunc"] = "Round",
) -> Tensor:
    """Unlike in torch, x is multiplied by `scale` (twice with `sqrt_mode`). It saturates."""
    scaled = widened(input_x, "input_x") * scale
    scaled = scaled * scale if sqrt_mode else scaled
    return (
        _ROUNDINGS[round_mode](scaled + offset)
        .nan_to_num(0)
        .clamp(_LOWEST, _HIGHEST)
        .to(torch.int8)
    )


@primitive("Dequant", differentiable=False)
def dequant(
    input_x: Tensor, deq_scale: Tensor, *, sqrt_mode: bool = False, relu_flag: bool = False
) -> Tensor:
    """There is one scale, or one for each channel on axis 1. The result is float16."""
    expect_dtype(input_x, "input_x", (torch.int32,))
    if deq_scale.dtype == torch.uint64:
        raise NotImplementedError(
            "a 'deq_scale' of UInt64, which packs Ascend's register fields, is not supported.\n"
            "Pass the scale as Float16."
        )
    if deq_scale.numel() == 1:
        scale = widened(deq_scale, "deq_scale").reshape(())
    else:
        scale = along(deq_scale, "deq_scale", input_x, 1)
    y = input_x.to(scale.dtype) * (scale * scale if sqrt_mode else scale)
    return (y.relu() if relu_flag else y).to(torch.float16)


def _round_trip(x: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
    return (((x / scale).round() + offset).clamp(_LOWEST, _HIGHEST) - offset) * scale


def _offset(low: Tensor, scale: Tensor) -> Tensor:
    """What takes `low` to the lowest int8."""
    return _LOWEST - (low / scale).round()


def _clamp_slope(mask: Tensor, loss: Tensor) -> Tensor:
    return (mask == 0) + loss


@primitive("ActsULQ")
def acts_ulq(
    x: Tensor,
    clamp_min: Tensor,
    clamp_max: Tensor,
    *,
    fixed_min: bool = False,
    num_bits: Literal[8] = 8,
) -> tuple[Tensor, ...]:
    """Gives the rounded x, where x is not below and not above the grid, and the rounding error.

    Outside the grid the error is that of the grid's start. Only the first result has a gradient.
    """
    expect_shape(clamp_min, "clamp_min", (1,) * x.ndim)
    expect_shape(clamp_max, "clamp_max", (1,) * x.ndim)
    wide, bottom, top = widened(x), widened(clamp_min, "clamp_min"), widened(clamp_max, "clamp_max")
    low = torch.zeros_like(bottom) if fixed_min else bottom.detach().clamp(max=0)
    scale = divided(top.detach().clamp(min=_STEPS * _TINY) - low, _STEPS)
    first = (low / scale).round()
    over, under = wide >= first * scale, wide <= (first + _STEPS) * scale
    exact = torch.where(over & under, wide.detach(), low) / scale
    loss = (exact.round() - exact) / _STEPS
    surrogate = torch.where(over & under, wide, 0)
    surrogate = surrogate + bottom * _clamp_slope(over, -loss) + top * _clamp_slope(under, loss)
    y = with_gradient_of(_round_trip(wide, scale, _offset(low, scale)), surrogate)
    return y.to(x.dtype), over, under, loss.to(x.dtype)


@primitive("ActsULQInputGrad")
def acts_ulq_input_grad(y_grad: Tensor, clamp_min_mask: Index, clamp_max_mask: Index) -> Tensor:
    expect_shape(clamp_min_mask, "clamp_min_mask", y_grad.shape)
    expect_shape(clamp_max_mask, "clamp_max_mask", y_grad.shape)
    return torch.where((clamp_min_mask != 0) & (clamp_max_mask != 0), y_grad, 0)


def _clamp_grad(y_grad: Tensor, mask: Tensor, loss: Tensor) -> Tensor:
    expect_shape(mask, "mask", y_grad.shape)
    expect_shape(loss, "x_clamped_loss", y_grad.shape)
    total = (widened(y_grad, "y_grad") * _clamp_slope(mask, widened(loss, "x_clamped_loss"))).sum()
    return total.reshape((1,) * y_grad.ndim).to(torch.float32)


@primitive("ActULQClampMinGrad", differentiable=False)
def act_ulq_clamp_min_grad(y_grad: Tensor, clamp_min_mask: Index, x_clamped_loss: Tensor) -> Tensor:
    """The result is float32, and keeps every axis."""
    return _clamp_grad(y_grad, clamp_min_mask, -x_clamped_loss)


@primitive("ActULQClampMaxGrad", differentiable=False)
def act_ulq_clamp_max_grad(y_grad: Tensor, clamp_max_mask: Index, x_clamped_loss: Tensor) -> Tensor:
    """The result is float32, and keeps every axis."""
    return _clamp_grad(y_grad, clamp_max_mask, x_clamped_loss)


@primitive("WtsARQ")
def wts_arq(
    w: Tensor, w_min: Tensor, w_max: Tensor, *, num_bits: Literal[8], offset_flag: bool
) -> Tensor:
    """The gradient passes to every weight, even one that is clipped."""
    expect_rank(w_min, "w_min", w.ndim)
    expect_shape(
        w_min, "w_min", [1 if n == 1 else m for n, m in zip(w_min.shape, w.shape, strict=True)]
    )
    expect_shape(w_max, "w_max", w_min.shape)
    low, high = widened(w_min, "w_min").clamp(max=0), widened(w_max, "w_max").clamp(min=0)
    if offset_flag:
        scale = divided(high - low, _STEPS)
    else:
        scale = torch.maximum(divided(low, _LOWEST), divided(high, _HIGHEST))
    scale = torch.where(scale < _TINY, 1, scale)
    offset = _offset(low, scale) if offset_flag else torch.zeros_like(scale)
    wide = widened(w, "w")
    return with_gradient_of(_round_trip(wide, scale, offset), wide).to(w.dtype)


def _interval(name: str, value: Any) -> tuple[float, ...]:
    if len(value) != 2 or not 0 < value[0] <= value[1]:
        raise ValueError(f"'{name}' must be two positive numbers in order, but is {value!r}.")
    return tuple(value)


@primitive("IFMR", differentiable=False)
def ifmr(
    data: Tensor,
    data_min: Tensor,
    data_max: Tensor,
    cumsum: Index,
    *,
    min_percentile: Probability = 0.999999,
    max_percentile: Probability = 0.999999,
    search_range: Annotated[Sequence[float], _interval] = (0.7, 1.3),
    search_step: Annotated[float, positive] = 0.01,
    with_offset: bool = True,
) -> Two:
    """The scale and offset with the least squared error, among multiples of the upper percentile.

    `cumsum` is the cumulative histogram of the data between `data_min` and `data_max`.
    """
    expect_rank(cumsum, "cumsum", 1)
    expect_dtype(cumsum, "cumsum", INTEGERS)
    values = widened(data, "data").to(torch.float32).flatten()
    start = along(data_min, "data_min", values, None).to(torch.float32)
    span = along(data_max, "data_max", values, None).to(torch.float32) - start
    shares = divided(cumsum.to(torch.float32), values.numel())
    low = start + span * (shares < 1 - min_percentile).to(torch.float32).mean()
    high = start + span * (shares < max_percentile).to(torch.float32).mean()
    count = int((search_range[1] - search_range[0]) // search_step) + 1
    factors = torch.arange(count, dtype=torch.float32, device=data.device) * search_step
    factors = factors + search_range[0]
    if with_offset:
        low = low.clamp(max=0)
        scales = divided(factors * high.clamp(min=0) - low, _STEPS)
        offsets = _offset(low, scales)
    else:
        scales = divided(factors * torch.maximum(low.abs(), high.abs()), _HIGHEST)
        offsets = torch.zeros_like(scales)
    block = max(_SEARCH_BLOCK // max(values.numel(), 1), 1)
    errors = [
        (_round_trip(values, scale[:, None], offset[:, None]) - values).square().sum(1)
        for scale, offset in zip(scales.split(block), offsets.split(block), strict=True)
    ]
    best = torch.cat(errors).argmin(0, keepdim=True)
    return scales.index_select(0, best), offsets.index_select(0, best)


@primitive("AntiQuant", differentiable=False)
def anti_quant(
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    *,
    sqrt_mode: bool = False,
    dtype: torch.dtype = torch.float16,
) -> Tensor:
    expect_dtype(x, "x", (torch.int8,))
    shifted = x.float() if offset is None else x + offset.float()
    return (shifted * scale.float() ** (1 + sqrt_mode)).to(dtype)
