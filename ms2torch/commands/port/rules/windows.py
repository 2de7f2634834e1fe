"""Convolution and pooling layers. Padding that torch lacks takes a subclass of torch's layer."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ms2torch.commands.port.rules.initializers import started
from ms2torch.commands.port.rules.stand_ins import known
from ops_map.nn.convolution import convolve_transposed


def per_axis(value: Any, count: int) -> Any:
    return (value,) * count if isinstance(value, int) else tuple(value)[-count:]


def same_padding(x: Tensor, kernel: Any, stride: Any, dilation: Any = 1) -> list[int]:
    """For F.pad, so that there are ceil(size / stride) outputs. An odd cell goes after."""
    padding: list[int] = []
    windows = [per_axis(value, x.ndim - 2) for value in (kernel, stride, dilation)]
    for size, width, step, gap in zip(x.shape[2:], *windows, strict=True):
        total = max((width - 1) * gap - (size - 1) % step, 0)
        padding = [total // 2, total - total // 2, *padding]
    return padding


class SamePadding:
    def _conv_forward(self: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        padding = same_padding(x, self.kernel_size, self.stride, self.dilation)
        if padding[::2] != padding[1::2]:
            return super()._conv_forward(F.pad(x, padding), weight, bias)  # type: ignore[misc]
        convolve = (F.conv1d, F.conv2d, F.conv3d)[x.ndim - 3]
        return convolve(x, weight, bias, self.stride, padding[::-2], self.dilation, self.groups)


class Conv1dSame(SamePadding, nn.Conv1d):
    pass


class Conv2dSame(SamePadding, nn.Conv2d):
    pass


class Conv3dSame(SamePadding, nn.Conv3d):
    pass


def conv2d_same(ins: int, outs: int, stride: Any = 1, padding: Any = 0, **rest: Any) -> nn.Conv2d:
    """torch has this padding only for a stride of 1."""
    if set(per_axis(stride, 2)) == {1}:
        return nn.Conv2d(ins, outs, padding="same", **rest)
    return Conv2dSame(ins, outs, stride=stride, **rest)


def pad_input(padding: Any, layer: Any, inputs: Any) -> Any:
    return F.pad(inputs[0], padding)


def padded(layer: Any, sides: Any) -> Any:
    """`sides` has the amounts before and after each spatial axis, the first axis first."""
    padding = [side for i in range(len(sides), 0, -2) for side in sides[i - 2 : i]]
    layer.register_forward_pre_hook(partial(pad_input, padding))
    return layer


def _convolution(
    kinds: Any, channels: Any, kernel: Any, stride: Any, pad_mode: Any, padding: Any, rest: Any
) -> Any:
    """`kinds` is torch's layer and ours, and `rest` is the dilation, groups, bias and dtype."""
    kind = kinds[0]
    if pad_mode.lower() == "same" and not known(kernel == 1):
        if known(stride == 1):
            padding = "same"
        else:
            kind = kinds[1]
    build = partial(kind, *channels, kernel_size=kernel, stride=stride)
    if known(isinstance(padding, (tuple, list))):
        if not known(padding[::2] == padding[1::2]):
            layer = build(dilation=rest[0], groups=rest[1], bias=rest[2], dtype=rest[3])
            return padded(layer, padding)
        padding = padding[::2]
    return build(padding=padding, dilation=rest[0], groups=rest[1], bias=rest[2], dtype=rest[3])


def _channels_first(layer: Any, data_format: Any) -> Any:
    if known(data_format == "NHWC"):
        raise NotImplementedError("data_format='NHWC' has no translation")
    if data_format in ("NCHW", "NCDHW"):
        return layer
    raise NotImplementedError("its data_format has no translation")


def conv1d(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    dilation: Any = 1,
    group: Any = 1,
    has_bias: Any = False,
    weight_init: Any = None,
    bias_init: Any = None,
    dtype: Any = None,
) -> nn.Conv1d:
    window = (kernel_size, stride, pad_mode, padding, (dilation, group, has_bias, dtype))
    layer = _convolution((nn.Conv1d, Conv1dSame), (in_channels, out_channels), *window)
    return started(layer, weight_init, bias_init, has_bias)


def conv2d(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    dilation: Any = 1,
    group: Any = 1,
    has_bias: Any = False,
    weight_init: Any = None,
    bias_init: Any = None,
    data_format: Any = "NCHW",
    dtype: Any = None,
) -> nn.Conv2d:
    window = (kernel_size, stride, pad_mode, padding, (dilation, group, has_bias, dtype))
    same = Conv2dSame if known(stride != 1) else conv2d_same
    layer = _convolution((nn.Conv2d, same), (in_channels, out_channels), *window)
    return started(_channels_first(layer, data_format), weight_init, bias_init, has_bias)


def conv3d(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    dilation: Any = 1,
    group: Any = 1,
    has_bias: Any = False,
    weight_init: Any = None,
    bias_init: Any = None,
    data_format: Any = "NCDHW",
    dtype: Any = None,
) -> nn.Conv3d:
    window = (kernel_size, stride, pad_mode, padding, (dilation, group, has_bias, dtype))
    layer = _convolution((nn.Conv3d, Conv3dSame), (in_channels, out_channels), *window)
    return started(_channels_first(layer, data_format), weight_init, bias_init, has_bias)


class TransposedPadding:
    """'same' multiplies each size by the stride, and 'valid' never gives less than that."""

    def __init__(self, *args: Any, pad_mode: str, sides: Any = 0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pad_mode, self.sides = pad_mode.lower(), sides

    def forward(self: Any, x: Tensor) -> Any:
        sides = per_axis(self.sides, 2 * len(self.stride))
        window = (self.pad_mode, sides, self.stride, self.dilation, self.groups, "NCHW")
        return convolve_transposed(x, self.weight, self.bias, window=window)


class PaddedConvTranspose2d(TransposedPadding, nn.ConvTranspose2d):  # type: ignore[misc]
    pass


class PaddedConvTranspose3d(TransposedPadding, nn.ConvTranspose3d):  # type: ignore[misc]
    pass


def _transposed(kinds: Any, pad_mode: Any, padding: Any) -> Any:
    if known(pad_mode == "pad" and not known(isinstance(padding, (tuple, list)))):
        return partial(kinds[0], padding=padding)
    return partial(kinds[1], pad_mode=pad_mode, sides=padding)


class OneRowConvTranspose(PaddedConvTranspose2d):
    """Its weight has four axes, as in MindSpore."""

    def forward(self, x: Tensor) -> Any:  # type: ignore[override]
        return super().forward(x.unsqueeze(2)).squeeze(2)


def conv_transpose1d(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    dilation: Any = 1,
    group: Any = 1,
    has_bias: Any = False,
    weight_init: Any = None,
    bias_init: Any = None,
) -> nn.ConvTranspose2d:
    sizes = (in_channels, out_channels, (1, kernel_size), (1, stride))
    build = partial(OneRowConvTranspose, pad_mode=pad_mode, sides=(0, 0, padding, padding))
    layer = build(*sizes, dilation=(1, dilation), groups=group, bias=has_bias)
    return started(layer, weight_init, bias_init, has_bias)


def conv_transpose2d(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    *,
    dilation: Any = 1,
    group: Any = 1,
    has_bias: Any = False,
    weight_init: Any = None,
    bias_init: Any = None,
) -> nn.ConvTranspose2d:
    build = _transposed((nn.ConvTranspose2d, PaddedConvTranspose2d), pad_mode, padding)
    sizes = (in_channels, out_channels, kernel_size)
    layer = build(*sizes, stride=stride, dilation=dilation, groups=group, bias=has_bias)
    return started(layer, weight_init, bias_init, has_bias)


def conv_transpose3d(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    dilation: Any = 1,
    group: Any = 1,
    *,
    has_bias: Any = False,
    weight_init: Any = None,
    bias_init: Any = None,
) -> nn.ConvTranspose3d:
    build = _transposed((nn.ConvTranspose3d, PaddedConvTranspose3d), pad_mode, padding)
    sizes = (in_channels, out_channels, kernel_size)
    layer = build(*sizes, stride=stride, dilation=dilation, groups=group, bias=has_bias)
    return started(layer, weight_init, bias_init, has_bias)


class SameMaxPadding:
    def forward(self: Any, x: Tensor) -> Any:
        x = F.pad(x, same_padding(x, self.kernel_size, self.stride), value=-torch.inf)
        return super().forward(x)  # type: ignore[misc]


class MaxPool1dSame(SameMaxPadding, nn.MaxPool1d):
    pass


class MaxPool2dSame(SameMaxPadding, nn.MaxPool2d):
    pass


class SameMeanPadding:
    """The padding does not count in the mean."""

    def forward(self: Any, x: Tensor) -> Any:
        padding = same_padding(x, self.kernel_size, self.stride)
        counted = F.pad(torch.ones_like(x[:1, :1]), padding)
        return super().forward(F.pad(x, padding)) / super().forward(counted)  # type: ignore[misc]


class AvgPool1dSame(SameMeanPadding, nn.AvgPool1d):
    pass


class AvgPool2dSame(SameMeanPadding, nn.AvgPool2d):
    pass


def _pooling(kinds: Any, kernel_size: Any, stride: Any, pad_mode: Any) -> Any:
    kind = kinds[1] if pad_mode.lower() == "same" else kinds[0]
    return partial(kind, kernel_size=kernel_size, stride=stride)


def max_pool1d(
    kernel_size: Any = 1, stride: Any = 1, pad_mode: Any = "valid", padding: Any = 0
) -> nn.MaxPool1d:
    return _pooling((nn.MaxPool1d, MaxPool1dSame), kernel_size, stride, pad_mode)(padding=padding)


def max_pool2d(
    kernel_size: Any = 1,
    stride: Any = 1,
    pad_mode: Any = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    *,
    ceil_mode: Any = False,
    data_format: Any = "NCHW",
) -> nn.MaxPool2d:
    build = _pooling((nn.MaxPool2d, MaxPool2dSame), kernel_size, stride, pad_mode)
    layer = build(padding=padding, dilation=dilation, ceil_mode=ceil_mode)
    return _channels_first(layer, data_format)


def avg_pool1d(
    kernel_size: Any = 1, stride: Any = 1, pad_mode: Any = "valid", padding: Any = 0
) -> nn.AvgPool1d:
    return _pooling((nn.AvgPool1d, AvgPool1dSame), kernel_size, stride, pad_mode)(padding=padding)


def avg_pool2d(
    kernel_size: Any = 1,
    stride: Any = 1,
    pad_mode: Any = "valid",
    padding: Any = 0,
    ceil_mode: Any = False,
    count_include_pad: Any = True,
    *,
    data_format: Any = "NCHW",
) -> nn.AvgPool2d:
    build = _pooling((nn.AvgPool2d, AvgPool2dSame), kernel_size, stride, pad_mode)
    layer = build(padding=padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad)
    return _channels_first(layer, data_format)


RULES: dict[str, Any] = {
    "Conv1d": conv1d,
    "Conv2d": conv2d,
    "Conv3d": conv3d,
    "Conv1dTranspose": conv_transpose1d,
    "Conv2dTranspose": conv_transpose2d,
    "Conv3dTranspose": conv_transpose3d,
    "MaxPool1d": max_pool1d,
    "MaxPool2d": max_pool2d,
    "AvgPool1d": avg_pool1d,
    "AvgPool2d": avg_pool2d,
    "AdaptiveAvgPool1d": lambda output_size: nn.AdaptiveAvgPool1d(output_size),
    "AdaptiveAvgPool2d": lambda output_size: nn.AdaptiveAvgPool2d(output_size),
    "AdaptiveAvgPool3d": lambda output_size: nn.AdaptiveAvgPool3d(output_size),
    "AdaptiveMaxPool2d": lambda output_size: nn.AdaptiveMaxPool2d(output_size),
}
