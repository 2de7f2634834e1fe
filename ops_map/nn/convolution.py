"""Convolutions, their gradients and their transposes, for two or three spatial axes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import shortcuts
from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.registry import operation, primitive
from ops_map.signatures import DataFormat, Ints, Pair, PositiveInt
from ops_map.windows import (
    FourSides,
    Padding,
    PadMode,
    SixSides,
    Triple,
    VolumeFormat,
    amounts,
    as_sizes,
    channels_first,
    check_padding,
    dilated,
    last_axis_first,
    restore_format,
    window_counts,
    window_padding,
)


def _pad_list(name: str, value: Any) -> tuple[int, ...] | None:
    return None if value is None else amounts(4)(name, value)


#: The padding that a forward pass worked out. Unless it is all 0, it overrides `pad_mode`.
PadList: TypeAlias = Annotated[Sequence[int] | None, _pad_list]


class Window(NamedTuple):
    """How a kernel moves over its input. Tuples have an item for each spatial axis, or side."""

    pad_mode: str
    pad: Any
    stride: Any
    dilation: Any
    group: int
    data_format: str = "NCHW"


def _listed(window: Window, pad_list: PadList) -> Window:
    return Window("pad", pad_list, *window[2:]) if pad_list and any(pad_list) else window


def _operands(x: Tensor, weight: Tensor, axes: int, data_format: str) -> tuple[Tensor, Tensor]:
    """Both checked, and with their channels first."""
    expect_rank(x, "x", axes + 2)
    expect_rank(weight, "weight", axes + 2)
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, weight)
    return channels_first(x, data_format), channels_first(weight, data_format)


def _expect_channels(found: int, expected: int) -> None:
    if found != expected:
        raise RuntimeError(
            f"the input has {found} channels, but the weight expects {expected}.\n"
            "Check in_channels, group and data_format."
        )


def _expect_kernel(weight: Tensor, channels: int, kernel_size: Any, data_format: str) -> None:
    expect_rank(weight, "weight", len(kernel_size) + 2)
    shape = channels_first(weight, data_format).shape
    if shape[0] != channels or tuple(shape[2:]) != kernel_size:
        raise ValueError(
            f"a weight of shape {tuple(weight.shape)} does not match the declared "
            f"{channels} channels and kernel_size={kernel_size}."
        )


@operation("Convolution")
def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, *, window: Any) -> Tensor:
    """`window` has the fields of `Window`; layers pass a plain tuple."""
    pad_mode, pad, stride, dilation, group, data_format = window
    x, weight = _operands(x, weight, len(stride), data_format)
    shape, kernel = x.shape, weight.shape
    _expect_channels(shape[1], kernel[1] * group)
    pairs = window_padding(shape[2:], dilated(kernel[2:], dilation), stride, pad_mode, pad)
    before, after = zip(*pairs, strict=True)
    if before != after:
        x, before = F.pad(x, last_axis_first(pairs)), (0,) * len(stride)
    native: Callable[..., Tensor] = F.conv2d if len(stride) == 2 else F.conv3d
    if shortcuts.widens(x, weight, bias):
        native = partial(shortcuts.in_float32, native)
    return restore_format(native(x, weight, bias, stride, before, dilation, group), data_format)


def _spread(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sizes: Sequence[int],
    pairs: Padding,
    window: Window,
) -> Tensor:
    """The transpose of the convolution that reads `sizes` cells, padded by `pairs`."""
    _, _, stride, dilation, group, data_format = window
    _expect_channels(x.shape[1], weight.shape[0])
    native: Callable[..., Tensor] = F.conv_transpose2d if len(stride) == 2 else F.conv_transpose3d
    if shortcuts.widens(x, weight, bias):
        native = partial(shortcuts.in_float32, native)
    spans = dilated(weight.shape[2:], dilation)
    before = [pair[0] for pair in pairs]
    # Cells that the result has past the last window; negative where that window is cut short.
    past = [
        before[i] + size - (x.shape[2 + i] - 1) * stride[i] - spans[i]
        for i, size in enumerate(sizes)
    ]
    extra = [start + end for start, end in zip(before, past, strict=True)]
    if all(0 <= cells < step for cells, step in zip(extra, stride, strict=True)):
        return restore_format(
            native(x, weight, bias, stride, before, extra, group, dilation), data_format
        )
    ends = [(-start, end) for start, end in zip(before, past, strict=True)]
    result = F.pad(native(x, weight, None, stride, 0, 0, group, dilation), last_axis_first(ends))
    if bias is not None:
        result = result + bias.reshape([-1] + [1] * len(stride))
    return restore_format(result, data_format)


@operation("Transposed convolution")
def convolve_transposed(
    x: Tensor, weight: Tensor, bias: Tensor | None, *, window: Any, output_padding: Any = None
) -> Tensor:
    """'same' multiplies each size by the stride, and 'valid' never gives less than that."""
    window = Window(*window)
    x, weight = _operands(x, weight, len(window.stride), window.data_format)
    spans = dilated(weight.shape[2:], window.dilation)
    sizes = []
    for i, stride in enumerate(window.stride):
        size = x.shape[2 + i] * stride
        if window.pad_mode == "valid":
            size += max(spans[i] - stride, 0)
        elif window.pad_mode == "pad":
            size += spans[i] - stride - window.pad[2 * i] - window.pad[2 * i + 1]
        sizes.append(size + output_padding[i] if output_padding else size)
    if any(size < 1 for size in sizes):
        raise ValueError(f"a padding of {window.pad} leaves an output of size {tuple(sizes)}.")
    pairs = window_padding(sizes, spans, window.stride, window.pad_mode, window.pad)
    return _spread(x, weight, bias, sizes, pairs, window)


@operation("Conv2dTranspose")
def extend_with_zeros(x: Tensor, *, rows: int, columns: int) -> Tensor:
    """The layer's `output_padding`. In torch those cells are computed, and get the bias."""
    return F.pad(x, (0, columns, 0, rows))


def _input_gradient(dy: Tensor, weight: Tensor, input_size: Ints, window: Window) -> Tensor:
    dy, weight = _operands(dy, weight, len(window.stride), window.data_format)
    shape = as_sizes(input_size, "input_size", dy.ndim)
    if window.data_format == "NHWC":
        shape = (shape[0], shape[-1], *shape[1:-1])
    _expect_channels(shape[1], weight.shape[1] * window.group)
    spans = dilated(weight.shape[2:], window.dilation)
    pairs = window_padding(shape[2:], spans, window.stride, window.pad_mode, window.pad)
    counts = window_counts(shape[2:], spans, window.stride, pairs)
    expect_shape(dy, "dout", (shape[0], weight.shape[0], *counts))
    return _spread(dy, weight, None, shape[2:], pairs, window)


def _weight_gradient(dy: Tensor, x: Tensor, weight_size: Ints, window: Window) -> Tensor:
    expect_same_dtype(dy, x)
    weight = x.new_zeros(as_sizes(weight_size, "filter_size", len(window.stride) + 2))
    return pullback(lambda weight: convolve(x, weight, None, window=window), dy, weight)[0]


@primitive("Conv2D", check=check_padding)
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
    _expect_kernel(weight, out_channel, kernel_size, data_format)
    return convolve(x, weight, None, window=(pad_mode, pad, stride, dilation, group, data_format))


@primitive("Conv2DBackpropInput", also=("Conv2DTranspose",), check=check_padding)
def conv2d_backprop_input(
    dout: Tensor,
    weight: Tensor,
    input_size: Ints,
    *,
    out_channel: PositiveInt,
    kernel_size: Pair,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    pad_list: PadList = None,
    mode: Literal[1] = 1,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    group: PositiveInt = 1,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """As in MindSpore, the weight's shape counts, and `out_channel` and `kernel_size` do not.

    A float16 weight is widened for a wider input, as published networks expect; MindSpore refuses.
    """
    window = Window(pad_mode, pad, stride, dilation, group, data_format)
    if weight.dtype == torch.float16 and dout.dtype in (torch.float32, torch.float64):
        weight = weight.to(dout.dtype)
    return _input_gradient(dout, weight, input_size, _listed(window, pad_list))


@primitive("Conv2DBackpropFilter", check=check_padding)
def conv2d_backprop_filter(
    dout: Tensor,
    x: Tensor,
    filter_size: Ints,
    *,
    out_channel: PositiveInt,
    kernel_size: Pair,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    pad_list: PadList = None,
    mode: Literal[1] = 1,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    group: PositiveInt = 1,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """As in MindSpore, `filter_size` counts, and `out_channel` and `kernel_size` do not."""
    window = Window(pad_mode, pad, stride, dilation, group, data_format)
    return _weight_gradient(dout, x, filter_size, _listed(window, pad_list))


@primitive("Conv3D", check=check_padding)
def conv3d(
    x: Tensor,
    weight: Tensor,
    *,
    out_channel: PositiveInt,
    kernel_size: Triple,
    mode: Literal[1] = 1,
    pad_mode: PadMode = "valid",
    pad: SixSides = (0, 0, 0, 0, 0, 0),
    stride: Triple = (1, 1, 1),
    dilation: Triple = (1, 1, 1),
    group: PositiveInt = 1,
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    _expect_kernel(weight, out_channel, kernel_size, data_format)
    return convolve(x, weight, None, window=(pad_mode, pad, stride, dilation, group, data_format))


@primitive("Conv3DBackpropInput", check=check_padding)
def conv3d_backprop_input(
    weight: Tensor,
    dout: Tensor,
    input_size: Ints,
    *,
    out_channel: PositiveInt,
    kernel_size: Triple,
    mode: Literal[1] = 1,
    pad_mode: PadMode = "valid",
    pad: SixSides = (0, 0, 0, 0, 0, 0),
    stride: Triple = (1, 1, 1),
    dilation: Triple = (1, 1, 1),
    group: PositiveInt = 1,
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    return _input_gradient(dout, weight, input_size, Window(pad_mode, pad, stride, dilation, group))


@primitive("Conv3DBackpropFilter", check=check_padding)
def conv3d_backprop_filter(
    x: Tensor,
    dout: Tensor,
    filter_size: Ints,
    *,
    out_channel: PositiveInt,
    kernel_size: Triple,
    mode: Literal[1] = 1,
    pad_mode: PadMode = "valid",
    pad: SixSides = (0, 0, 0, 0, 0, 0),
    stride: Triple = (1, 1, 1),
    dilation: Triple = (1, 1, 1),
    group: PositiveInt = 1,
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    """Half-precision inputs give a float32 result."""
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, dout)
    if x.element_size() == 2:
        x, dout = x.float(), dout.float()
    return _weight_gradient(dout, x, filter_size, Window(pad_mode, pad, stride, dilation, group))


def check_output_padding(
    output_padding: Any, pad_mode: str, pad: Any, stride: Any, dilation: Any, **_: Any
) -> None:
    check_padding(pad_mode, pad)
    if pad_mode != "pad" and any(output_padding):
        raise ValueError(f"'output_padding' needs pad_mode='pad', not {pad_mode!r}.")
    limits = tuple(map(max, stride, dilation))
    if any(cells >= limit for cells, limit in zip(output_padding, limits, strict=True)):
        raise ValueError(
            f"'output_padding' must be below {limits}, the larger of stride and dilation, "
            f"but is {output_padding}."
        )


@primitive("Conv3DTranspose", check=check_output_padding)
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    *,
    in_channel: PositiveInt,
    out_channel: PositiveInt,
    kernel_size: Triple,
    mode: Literal[1] = 1,
    pad_mode: PadMode = "valid",
    pad: SixSides = (0, 0, 0, 0, 0, 0),
    stride: Triple = (1, 1, 1),
    dilation: Triple = (1, 1, 1),
    group: PositiveInt = 1,
    output_padding: Annotated[int | Sequence[int], amounts(3)] = (0, 0, 0),
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    """As in MindSpore, the weight's shape gives the numbers of channels."""
    expect_rank(weight, "weight", 5)
    _expect_kernel(weight, weight.shape[0], kernel_size, data_format)
    window = Window(pad_mode, pad, stride, dilation, group)
    return convolve_transposed(x, weight, None, window=window, output_padding=output_padding)


def _as_grouped(weight: Tensor, channel_multiplier: int, kernel_size: Any) -> Tensor:
    """A depthwise weight (multiplier, channels, ...) as one with a group for each channel."""
    _expect_kernel(weight, channel_multiplier, kernel_size, "NCHW")
    return weight.transpose(0, 1).flatten(0, 1).unsqueeze(1)


@primitive("DepthwiseConv2dNative", check=check_padding)
def depthwise_conv2d_native(
    x: Tensor,
    weight: Tensor,
    *,
    channel_multiplier: PositiveInt,
    kernel_size: Pair,
    mode: Literal[3] = 3,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    group: PositiveInt = 1,
) -> Tensor:
    """Each channel is a group of its own, whatever `group` says."""
    grouped = _as_grouped(weight, channel_multiplier, kernel_size)
    return convolve(
        x, grouped, None, window=Window(pad_mode, pad, stride, dilation, weight.shape[1])
    )


@primitive("DepthwiseConv2dNativeBackpropInput", check=check_padding)
def depthwise_conv2d_native_backprop_input(
    input_size: Ints,
    weight: Tensor,
    dout: Tensor,
    *,
    channel_multiplier: PositiveInt,
    kernel_size: Pair,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    pad_list: PadList = None,
    mode: Literal[3] = 3,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    group: PositiveInt = 1,
) -> Tensor:
    grouped = _as_grouped(weight, channel_multiplier, kernel_size)
    window = Window(pad_mode, pad, stride, dilation, weight.shape[1])
    return _input_gradient(dout, grouped, input_size, _listed(window, pad_list))


@primitive("DepthwiseConv2dNativeBackpropFilter", check=check_padding)
def depthwise_conv2d_native_backprop_filter(
    x: Tensor,
    filter_size: Ints,
    dout: Tensor,
    *,
    channel_multiplier: PositiveInt,
    kernel_size: Pair,
    pad_mode: PadMode = "valid",
    pad: FourSides = (0, 0, 0, 0),
    pad_list: PadList = None,
    mode: Literal[3] = 3,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    group: PositiveInt = 1,
) -> Tensor:
    expect_same_dtype(x, dout)
    weight = x.new_zeros(as_sizes(filter_size, "filter_size", 4))
    window = _listed(Window(pad_mode, pad, stride, dilation, weight.shape[1]), pad_list)

    def forward(weight: Tensor) -> Tensor:
        return convolve(
            x, _as_grouped(weight, channel_multiplier, kernel_size), None, window=window
        )

    return pullback(forward, dout, weight)[0]


@operation("conv_transpose2d", hosted=INTEGERS, ops="conv_transpose2d", mint_nn="conv_transpose2d")
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    if shortcuts.widens(input, weight, bias):
        window = stride, padding, output_padding, groups, dilation
        return shortcuts.in_float32(F.conv_transpose2d, input, weight, bias, *window)
    return F.conv_transpose2d(
        input,
        weight,
        bias=bias,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        groups=groups,
        dilation=dilation,
    )


@operation("conv1d", hosted=INTEGERS, mint_nn="conv1d")
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | str | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    if shortcuts.widens(input, weight, bias):
        return shortcuts.in_float32(
            F.conv1d, input, weight, bias, stride, padding, dilation, groups
        )
    return F.conv1d(
        input, weight, bias=bias, stride=stride, padding=padding, dilation=dilation, groups=groups
    )


@operation("conv2d", hosted=INTEGERS, mint_nn="conv2d")
def conv2d_ext(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | str | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    if shortcuts.widens(input, weight, bias):
        return shortcuts.in_float32(
            F.conv2d, input, weight, bias, stride, padding, dilation, groups
        )
    return F.conv2d(
        input, weight, bias=bias, stride=stride, padding=padding, dilation=dilation, groups=groups
    )


@operation("conv3d", hosted=INTEGERS, mint_nn="conv3d")
def conv3d_ext(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | str | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    if shortcuts.widens(input, weight, bias):
        return shortcuts.in_float32(
            F.conv3d, input, weight, bias, stride, padding, dilation, groups
        )
    return F.conv3d(
        input, weight, bias=bias, stride=stride, padding=padding, dilation=dilation, groups=groups
    )
