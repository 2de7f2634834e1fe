"""Copying out the sliding windows of an image."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_shape, expect_dtype, expect_rank
from ops_map.dtypes import FLOATS, INEXACT, NUMBERS, widen
from ops_map.generations import means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints, Pair, per_axis
from ops_map.windows import (
    FourSides,
    PadMode,
    amounts,
    as_sizes,
    check_padding,
    dilated,
    last_axis_first,
    spatial_sizes,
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


@primitive("ThorIm2Col", check=check_padding)
def thor_im2col(
    x: Tensor,
    *,
    kernel_size: Pair,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
) -> Tensor:
    """Gives (channel, kernel row, kernel column, batch, row, column)."""
    expect_dtype(x, "x", FLOATS)
    found = _patches(x, kernel_size, stride, dilation, pad_mode, pad)
    return found.permute(1, 4, 5, 0, 2, 3).contiguous()


def _two_amounts(name: str, value: int | Sequence[int]) -> tuple[int, ...]:
    return amounts(2)(name, value if isinstance(value, int) or len(value) != 1 else value[0])


TwoAmounts = Annotated[int | Sequence[int], _two_amounts]


@primitive(
    "Im2Col", check=check_padding, older_order=("ksizes", "pad_mode", "pad", "stride", "dilation")
)
def im2col(
    x: Tensor,
    *,
    ksizes: TwoAmounts = (0, 0),
    strides: TwoAmounts = (1, 1),
    dilations: TwoAmounts = (1, 1),
    pads: TwoAmounts = (0, 0),
    kernel_size: TwoAmounts = (0, 0),
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
) -> Tensor:
    """Gives (batch, channel, cell of the window, window).

    Before 1.9 it was ThorIm2Col, whose arguments are the last five.
    """
    kernel = per_axis(2)("ksizes", kernel_size if ksizes == (0, 0) else ksizes)
    is_plain = strides == dilations == (1, 1) and pads == (0, 0)
    is_first = pad_mode != "valid" or not stride == dilation == (1, 1)
    if is_first or (is_plain and means_old("im2col_rows")):
        return thor_im2col(
            x, kernel_size=kernel, pad_mode=pad_mode, pad=pad, stride=stride, dilation=dilation
        )
    expect_dtype(x, "x", NUMBERS)
    steps, gaps = per_axis(2)("strides", strides), per_axis(2)("dilations", dilations)
    sides = [amount for amount in spatial_sizes(pads, 2) for _ in range(2)]
    found = _patches(widen(x, modular=True), kernel, steps, gaps, "pad", sides).to(x.dtype)
    if means_old("im2col"):
        return found.permute(0, 1, 4, 5, 2, 3).flatten(1, 3).contiguous()
    return found.flatten(4).flatten(2, 3).transpose(2, 3).contiguous()


@primitive(
    "Col2Im",
    ops="col2im(input_x, output_size, kernel_size, dilation, padding_value, stride)",
    method="col2im(output_size, kernel_size, dilation, padding_value, stride)",
)
def col2im(
    x: Tensor,
    output_size: Ints,
    *,
    kernel_size: Pair,
    dilation: Pair = 1,
    padding: TwoAmounts = 0,
    stride: Pair = 1,
) -> Tensor:
    """Unlike for fold, the channels and the window's cells have an axis each."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", INEXACT)
    size = as_sizes(output_size, "output_size", 2)
    return fold(x.flatten(1, 2), size, kernel_size, dilation, padding, stride)


@operation("fold", ops="fold", method="fold", mint_nn="fold")
def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: int | Sequence[int],
    dilation: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    stride: int | Sequence[int] = 1,
) -> Tensor:
    size = as_shape(output_size, "output_size")
    size = size * 2 if len(size) == 1 else size
    return F.fold(input, size, kernel_size, dilation, padding, stride)  # type: ignore[arg-type]


@operation("unfold", ops="unfold", method="unfold", mint_nn="unfold")
def unfold(
    input: Tensor,
    kernel_size: int | Sequence[int],
    dilation: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    stride: int | Sequence[int] = 1,
) -> Tensor:
    return F.unfold(input, kernel_size, dilation=dilation, padding=padding, stride=stride)  # type: ignore[arg-type]
