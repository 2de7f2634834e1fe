"""Greyscale dilation, and the windows of volumes."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import REALS, widen
from ops_map.registry import primitive
from ops_map.signatures import Pair
from ops_map.windows import Triple, dilated, last_axis_first, window_padding

Padded = Literal["SAME", "VALID"]


def _windows(x: Tensor, spans: Any, strides: Any, padding: str, fill: float = 0) -> Tensor:
    x = F.pad(x, last_axis_first(window_padding(x.shape[2:], spans, strides, padding)), value=fill)
    for axis, span in enumerate(spans):
        x = x.unfold(axis + 2, span, strides[axis])
    return x


@primitive("ExtractVolumePatches")
def extract_volume_patches(
    x: Tensor, *, kernel_size: Triple, strides: Triple, padding: Padded
) -> Tensor:
    """The channel varies fastest within a patch."""
    expect_rank(x, "x", 5)
    found = _windows(widen(x, modular=True), kernel_size, strides, padding)
    return found.permute(0, 5, 6, 7, 1, 2, 3, 4).flatten(1, 4).to(x.dtype, copy=True)


@primitive("Dilation2D")
def dilation_2d(
    x: Tensor,
    filter: Tensor,
    *,
    stride: Pair,
    dilation: Pair,
    pad_mode: Padded = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    """The largest sum of a cell and the filter, in each window."""
    expect_rank(x, "x", 4)
    expect_rank(filter, "filter", 3)
    expect_dtype(x, "x", REALS)
    gaps: Any = dilation
    wide = x if x.is_floating_point() else x.double()
    found = _windows(wide, dilated(filter.shape[1:], gaps), stride, pad_mode, -torch.inf)
    sums = found[..., :: gaps[0], :: gaps[1]] + filter.to(wide.dtype)[:, None, None]
    return sums.flatten(-2).max(-1).values.to(x.dtype)


def _dilation_gradient(which: int, x: Tensor, filter: Tensor, dy: Tensor, **window: Any) -> Tensor:
    wide = [t if t.is_floating_point() else t.double() for t in (dy, x, filter)]
    return pullback(lambda *given: dilation_2d(*given, **window), *wide)[which].to(x.dtype)


@primitive("Dilation2DBackpropInput", differentiable=False)
def dilation_2d_backprop_input(
    x: Tensor,
    filter: Tensor,
    dy: Tensor,
    *,
    stride: Pair,
    dilation: Pair,
    pad_mode: Padded = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    return _dilation_gradient(0, x, filter, dy, stride=stride, dilation=dilation, pad_mode=pad_mode)


@primitive("Dilation2DBackpropFilter", differentiable=False)
def dilation_2d_backprop_filter(
    x: Tensor,
    filter: Tensor,
    dy: Tensor,
    *,
    stride: Pair,
    dilation: Pair,
    pad_mode: Padded = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    return _dilation_gradient(1, x, filter, dy, stride=stride, dilation=dilation, pad_mode=pad_mode)
