"""Convolutions."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import DataFormat, Pair, PositiveInt, non_negative, whole
from ops_map.windows import (
    channels_first,
    expect_window_fits,
    last_axis_first,
    restore_format,
    same_padding,
)


def _four_sides(name: str, value: Any) -> tuple[int, ...]:
    sides = (value,) * 4 if isinstance(value, int) else whole(name, value)
    if len(sides) != 4:
        raise ValueError(f"'{name}' must be an int or (top, bottom, left, right), not {value!r}.")
    return non_negative(name, sides)


FourSides: TypeAlias = Annotated[int | Sequence[int], _four_sides]
PadMode: TypeAlias = Literal["valid", "same", "pad"]


def _check_padding(pad_mode: str, pad: Sequence[int], **_: Any) -> None:
    if pad_mode != "pad" and any(pad):
        raise ValueError(
            f"a padding of {pad} was given with pad_mode={pad_mode!r}.\n"
            "Pass pad_mode='pad', or leave the padding at 0."
        )


@operation("Conv2d")
def convolve2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    pad_mode: str,
    pad: Any,
    stride: Any,
    dilation: Any,
    group: int,
    data_format: str,
) -> Tensor:
    expect_rank(x, "x", 4)
    expect_rank(weight, "weight", 4)
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, weight)
    x, weight = channels_first(x, data_format), channels_first(weight, data_format)
    if x.shape[1] != weight.shape[1] * group:
        raise RuntimeError(
            f"the input has {x.shape[1]} channels, but the weight expects "
            f"{weight.shape[1] * group}.\nCheck in_channels, group and data_format."
        )
    spans = [(weight.shape[2 + i] - 1) * dilation[i] + 1 for i in range(2)]
    if pad_mode == "same":
        pairs = same_padding(x.shape[2:], spans, stride)
    else:
        pairs = [(pad[0], pad[1]), (pad[2], pad[3])]
    expect_window_fits(x.shape[2:], spans, pairs)
    if any(before != after for before, after in pairs):
        x, pairs = F.pad(x, last_axis_first(pairs)), [(0, 0), (0, 0)]
    result = F.conv2d(x, weight, bias, stride, (pairs[0][0], pairs[1][0]), dilation, group)
    return restore_format(result, data_format)


@primitive("Conv2D", check=_check_padding)
def conv2d(
    x: Tensor,
    weight: Tensor,
    *,
    out_channel: PositiveInt,
    kernel_size: Pair,
    mode: Literal[1] = 1,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    group: PositiveInt = 1,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """'same' works with any stride, and each of the four sides has its own padding."""
    expect_rank(weight, "weight", 4)
    shape = channels_first(weight, data_format).shape
    if shape[0] != out_channel or tuple(shape[2:]) != kernel_size:
        raise ValueError(
            f"a weight of shape {tuple(weight.shape)} does not match "
            f"out_channel={out_channel} and kernel_size={kernel_size}."
        )
    return convolve2d(
        x,
        weight,
        None,
        pad_mode=pad_mode,
        pad=pad,
        stride=stride,
        dilation=dilation,
        group=group,
        data_format=data_format,
    )
