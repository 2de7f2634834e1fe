"""Convolutions."""

import inspect
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.linalg import products
from ops_map.nn import deformable

__all__ = ["conv1d", "conv2d", "conv3d", "conv3d_transpose", "deformable_conv2d"]


def four_sides(padding: Sizes) -> Any:
    """Top, bottom, left and right, from an amount for each axis."""
    if isinstance(padding, int) or len(padding) > 2:
        return padding if isinstance(padding, int) else tuple(padding)
    return (padding[0], padding[0], padding[-1], padding[-1])


def _conv2d_of_1x(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
) -> Any:
    return _conv2d(inputs, weight, None, stride, pad_mode, padding, dilation, group)


def conv2d(*args: Any, **keywords: Any) -> Any:
    is_old = "inputs" in keywords or "group" in keywords or (args[2:] and type(args[2]) is str)
    return (_conv2d_of_1x if is_old else _conv2d)(*args, **keywords)


def _conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    channels, kernel = weight.shape[0], weight.shape[2:]
    convolve = P.Conv2D(
        channels, kernel, 1, pad_mode, four_sides(padding), stride, dilation, groups
    )
    output = convolve(input, weight)
    return output if bias is None else call(products.bias_add, output, bias)


def deformable_conv2d(
    x: Any,
    weight: Any,
    offsets: Any,
    kernel_size: Any,
    strides: Any,
    padding: Any,
    bias: Any = None,
    dilations: Any = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    window = (strides, padding, kernel_size, dilations, "NCHW", deformable_groups, modulated)
    windows = P.DeformableOffsets(*window)(x, offsets)
    if tuple(kernel_size) != weight.shape[2:]:
        raise located(ValueError, f"a weight of {weight.shape} has no kernel of {kernel_size}.")
    return call(deformable.convolve_windows, windows, weight, bias, groups=groups)


def only(value: Any) -> Any:
    return value if isinstance(value, int) else value[0]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    sides = (0, 0, only(padding), padding if isinstance(padding, int) else padding[-1])
    window = ((1, only(stride)), pad_mode, sides, (1, only(dilation)), groups)
    return conv2d(input[:, :, None], weight[:, :, None], bias, *window).squeeze(2)


def six_sides(padding: Any) -> Any:
    is_per_axis = not isinstance(padding, int) and len(padding) == 3
    return tuple([size for size in padding for _ in range(2)]) if is_per_axis else padding


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    window = (pad_mode, six_sides(padding), stride, dilation, groups)
    output = P.Conv3D(weight.shape[0], weight.shape[2:], 1, *window)(input, weight)
    return output if bias is None else call(products.bias_add, output, bias)


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    output_padding: Sizes = 0,
) -> Tensor:
    if (inputs.ndim, weight.ndim) != (5, 5):
        raise located(ValueError, f"{inputs.shape} and {weight.shape} must both have 5 axes.")
    channels = (inputs.shape[1], weight.shape[1] * group)
    spread = P.Conv3DTranspose(
        *channels, weight.shape[2:], 1, pad_mode, padding, stride, dilation, group, output_padding
    )
    return spread(inputs, weight)


# Programs read the signature to learn which release they run on.
conv2d.__signature__ = inspect.signature(_conv2d)  # type: ignore[attr-defined]
