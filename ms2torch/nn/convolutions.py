"""Convolution layers."""

import math
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.initializers import initializer, layer_defaults
from ms2torch.core.parameter import Parameter
from ms2torch.ops import generated as P
from ops_map import convolution
from ops_map.signatures import PositiveInt

__all__ = ["Conv2d"]


class Conv2d(Cell):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in_channels = argument(self, "in_channels", in_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        self.conv2d = P.Conv2D(
            out_channels, kernel_size, 1, pad_mode, padding, stride, dilation, group, data_format
        )
        self.bias_add = P.BiasAdd(data_format)
        if in_channels % group or out_channels % group:
            raise located(
                ValueError,
                f"Conv2d: {in_channels} and {out_channels} channels do not both divide into "
                f"{group} groups.",
            )
        window = self.conv2d.attrs
        self.kernel_size, self.stride = window["kernel_size"], window["stride"]
        self.dilation, self.group = window["dilation"], group
        self.pad_mode, self.padding = pad_mode, padding
        self.data_format = self.format = window["data_format"]
        shape = (out_channels, in_channels // group, *self.kernel_size)
        self.weight_init, self.bias_init = layer_defaults(
            weight_init, bias_init, math.prod(shape[1:])
        )
        if self.data_format == "NHWC":
            shape = (shape[0], *shape[2:], shape[1])
        self.weight = Parameter(initializer(self.weight_init, shape, dtype))
        self.bias = (
            Parameter(initializer(self.bias_init, out_channels, dtype)) if has_bias else None
        )

    def construct(self, x: Any) -> Any:
        bias = self.bias if self.has_bias else None
        if type(self.conv2d) is not P.Conv2D:
            result = self.conv2d(x, self.weight)
            return result if bias is None else self.bias_add(result, bias)
        window = self.conv2d.attrs
        return call(
            convolution.convolve2d,
            x,
            self.weight,
            bias,
            pad_mode=window["pad_mode"],
            pad=window["pad"],
            stride=window["stride"],
            dilation=window["dilation"],
            group=window["group"],
            data_format=window["data_format"],
        )

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}, "
            f"padding={self.padding}, dilation={self.dilation}, group={self.group}, "
            f"has_bias={self.has_bias}"
        )
