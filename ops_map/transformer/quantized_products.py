"""Ascend's products of int8 matrices, and the quantizers that feed them."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS
from ops_map.linalg.products import matmul
from ops_map.registry import primitive
from ops_map.signatures import Index, NonNegativeInt, Two, one_of
from ops_map.surrogates import at_least_float32

_ROUNDINGS = {"ROUND": torch.round, "FLOOR": torch.floor, "CEIL": torch.ceil, "TRUNC": torch.trunc}


def to_int8(x: Tensor) -> Tensor:
    return x.round().nan_to_num(0).clamp(-128, 127).to(torch.int8)


def as_scale(scale: Tensor) -> Tensor:
    """A 64-bit integer holds a float32 in its low half."""
    if scale.is_floating_point():
        return at_least_float32(scale)
    return scale.view(torch.int64).to(torch.int32).view(torch.float32)


def from_int8(weight: Tensor, scale: Tensor, offset: Tensor | None, dtype: torch.dtype) -> Tensor:
    """`scale` has one row, or one for each group of the weight's rows."""

    def spread(given: Tensor) -> Tensor:
        if given.ndim < 2 or len(given) == 1:
            return given
        return given.repeat_interleave(-(-len(weight) // len(given)), 0)[: len(weight)]

    shifted = weight.float() if offset is None else weight.float() + spread(offset)
    return (shifted * spread(as_scale(scale))).to(dtype)


def scaled_product(
    x: Tensor, y: Tensor, scale: Tensor, bias: Tensor | None, by_token: Tensor | None = None
) -> Tensor:
    """An integer bias is added before the scales, and a float one after them."""
    expect_dtype(x, "x1", (torch.int8,))
    expect_dtype(y, "x2", (torch.int8,))
    product = matmul(x.int(), y.int())
    is_early = bias is not None and not bias.is_floating_point()
    product = (product + bias if is_early else product) * as_scale(scale)  # type: ignore[operator]
    product = product if by_token is None else product * by_token[..., None]
    return product if bias is None or is_early else product + bias


@primitive("QuantV2", differentiable=False)
def quant_v2(
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None,
    sqrt_mode: bool = False,
    rounding_mode: str = "ROUND",
    dst_type: torch.dtype = torch.int8,
) -> Tensor:
    one_of(torch.int8)("dst_type", dst_type)
    scaled = at_least_float32(x) * scale * (scale if sqrt_mode else 1)
    rounded = _ROUNDINGS[one_of(*_ROUNDINGS)("rounding_mode", rounding_mode)]
    return to_int8(rounded(scaled if offset is None else scaled + offset))


@primitive("DynamicQuantExt", differentiable=False)
def dynamic_quant(x: Tensor, smooth_scales: Tensor | None = None) -> Two:
    """Each row is scaled to fill int8. Also gives the scales that undo that."""
    expect_dtype(x, "x", FLOATS)
    wide = x.float() if smooth_scales is None else x.float() * smooth_scales
    scale = wide.abs().amax(-1) / 127
    return to_int8(wide / scale[..., None]), scale.float()


@primitive(
    "QuantBatchMatmul",
    differentiable=False,
    ops="quant_batch_matmul(x1, x2, scale, offset=None, bias=None, pertokenScaleOptional=None, "
    "transpose_x1=False, transpose_x2=False, dtype=mstype.float16)",
)
def quant_batch_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    pertokenScaleOptional: Tensor | None = None,
    *,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    dtype: torch.dtype = torch.float16,
) -> Tensor:
    """An int32 result is not scaled."""
    x, y = x1.mT if transpose_x1 else x1, x2.mT if transpose_x2 else x2
    if dtype == torch.int32:
        return matmul(x.int(), y.int()) + (0 if bias is None else bias)
    product = scaled_product(x, y, scale, bias, pertokenScaleOptional)
    product = product if offset is None else product + offset
    return to_int8(product) if dtype == torch.int8 else product.to(dtype)


@primitive(
    "WeightQuantBatchMatmul",
    differentiable=False,
    ops="weight_quant_batch_matmul(x, weight, antiquant_scale, antiquant_offset=None, "
    "quant_scale=None, quant_offset=None, bias=None, transpose_x=False, transpose_weight=False, "
    "antiquant_group_size=0)",
)
def weight_quant_batch_matmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    antiquant_offset: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    transpose_x: bool = False,
    transpose_weight: bool = False,
    antiquant_group_size: NonNegativeInt = 0,
) -> Tensor:
    """Only the weight is int8. With `quant_scale` the result is too."""
    weight = weight.mT if transpose_weight else weight

    def spread(given: Tensor) -> Tensor:
        if not antiquant_group_size:
            return given.flatten()
        given = given.mT if transpose_weight else given
        return given.repeat_interleave(antiquant_group_size, 0)[: len(weight)]

    offset = None if antiquant_offset is None else spread(antiquant_offset)
    weight = from_int8(weight, spread(antiquant_scale), offset, x.dtype)
    product = matmul(x.mT if transpose_x else x, weight)
    product = product if bias is None else (product + bias).to(x.dtype)
    if quant_scale is None:
        return product
    return to_int8(product * as_scale(quant_scale) + (0 if quant_offset is None else quant_offset))


@primitive("DequantSwigluQuant", differentiable=False)
def dequant_swiglu_quant(
    x: Tensor,
    weight_scale: Tensor | None,
    activation_scale: Tensor | None,
    bias: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    group_index: Index | None = None,
    activate_left: bool = False,
    quant_mode: Literal["dynamic", "static"] = "static",
) -> Two:
    """`group_index` counts the rows of each expert, which has its own row of each scale."""
    if one_of("dynamic", "static")("quant_mode", quant_mode) == "static":
        raise NotImplementedError(
            "MindSpore does not document quant_mode 'static'.\nUse 'dynamic'."
        )

    def by_row(given: Tensor) -> Tensor:
        if group_index is None or given.ndim == 1:
            return given
        rows = torch.arange(len(x), device=x.device)
        return given[torch.bucketize(rows, group_index.cumsum(0), right=True) % len(given)]

    wide = x.float() if bias is None else x.float() + by_row(bias)
    wide = wide if weight_scale is None else wide * by_row(weight_scale)
    wide = wide if activation_scale is None else wide * activation_scale.view(*x.shape[:-1], 1)
    left, right = wide.chunk(2, -1)
    gated = F.silu(left) * right if activate_left else F.silu(right) * left
    return dynamic_quant(gated, None if quant_scale is None else by_row(quant_scale))
