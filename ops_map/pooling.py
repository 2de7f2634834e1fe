"""Pooling."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import DataFormat, Pair
from ops_map.windows import (
    channels_first,
    expect_window_fits,
    last_axis_first,
    restore_format,
    same_padding,
)


@primitive("MaxPool")
def max_pool(
    x: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: Literal["VALID", "SAME"] = "VALID",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """The stride defaults to 1, not to the kernel's size. 'same' may pad one side more."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", FLOATS)
    x = channels_first(x, data_format)
    kernel: Any = kernel_size
    step: Any = strides
    pairs = same_padding(x.shape[2:], kernel, step) if pad_mode == "SAME" else [(0, 0), (0, 0)]
    expect_window_fits(x.shape[2:], kernel, pairs)
    if any(before != after for before, after in pairs):
        x, pairs = F.pad(x, last_axis_first(pairs), value=-torch.inf), [(0, 0), (0, 0)]
    return restore_format(F.max_pool2d(x, kernel, step, (pairs[0][0], pairs[1][0])), data_format)


@operation("MaxPool2d")
def max_pool_padded(x: Tensor, **window: Any) -> Any:
    """The form with explicit padding, which is torch's own."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", FLOATS)
    return F.max_pool2d(x, **window)
