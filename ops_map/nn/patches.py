"""Copying out the sliding windows of an image."""

from collections.abc import Sequence
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank
from ops_map.dtypes import FLOATS, NUMBERS, widen
from ops_map.generations import means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Pair
from ops_map.windows import (
    FourSides,
    PadMode,
    check_padding,
    dilated,
    last_axis_first,
    window_padding,
)


def _patches(
    x: Tensor, kernel: Any, strides: Any, dilation: Any, pad_mode: str, sides: Any = None
) -> Tensor:
    """Shape (batch, channel, row, column, kernel row, kernel column)."""
    expect_rank(x, "x", 4)
    spans = dilated(kernel, dilation)
    x = F.pad(x, last_axis_first(window_padding(x.shape[2:], spans, strides, pad_mode, sides)))
    x = x.unfold(2, spans[0], strides[0]).unfold(3, spans[1], strides[1])
    return x[..., :: dilation[0], :: dilation[1]]


@primitive("ExtractImagePatches")
def extract_image_patches(
    x: Tensor,
    *,
    ksizes: Pair,
    strides: Pair,
    rates: Pair,
    padding: Literal["VALID", "SAME"] = "VALID",
) -> Tensor:
    """Unlike in unfold, the channel varies fastest within a patch."""
    expect_dtype(x, "x", NUMBERS)
    found = _patches(widen(x, modular=True), ksizes, strides, rates, padding)
    return found.permute(0, 4, 5, 1, 2, 3).flatten(1, 3).to(x.dtype)


@primitive("Im2Col", check=check_padding)
def im2col(
    x: Tensor,
    *,
    kernel_size: Pair,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
) -> Tensor:
    """1.x's operator, which gives (channel, kernel row, kernel column, batch, row, column).

    2.x has another of this name. Only a call with just a kernel size suits both.
    """
    expect_dtype(x, "x", FLOATS)
    found = _patches(x, kernel_size, stride, dilation, pad_mode, pad)
    if pad_mode == "valid" and stride == dilation == (1, 1) and not means_old("im2col_rows"):
        if means_old("im2col"):
            return found.permute(0, 1, 4, 5, 2, 3).flatten(1, 3).contiguous()
        return found.flatten(4).flatten(2, 3).transpose(2, 3).contiguous()
    return found.permute(1, 4, 5, 0, 2, 3).contiguous()


@operation("fold", ops="fold", method="fold", mint_nn="fold")
def fold(
    input: Tensor,
    output_size: int | Sequence[int],
    kernel_size: int | Sequence[int],
    dilation: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    stride: int | Sequence[int] = 1,
) -> Tensor:
    return F.fold(input, output_size, kernel_size, dilation, padding, stride)  # type: ignore[arg-type]


@operation("unfold", ops="unfold", method="unfold", mint_nn="unfold")
def unfold(
    input: Tensor,
    kernel_size: int | Sequence[int],
    dilation: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    stride: int | Sequence[int] = 1,
) -> Tensor:
    return F.unfold(input, kernel_size, dilation=dilation, padding=padding, stride=stride)  # type: ignore[arg-type]
