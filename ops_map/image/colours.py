"""Images whose last axis holds red, green and blue, or hue, saturation and value, from 0 to 1."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Operand
from ops_map.surrogates import at_least_float32


def _channels(images: Tensor) -> Tensor:
    expect_dtype(images, "images", FLOATS)
    expect_shape(images, "images", (*images.shape[:-1], 3))
    return at_least_float32(images)


@primitive("RGBToHSV")
def rgb_to_hsv(images: Tensor) -> Tensor:
    wide = _channels(images)
    (red, green, blue), value = wide.unbind(-1), wide.amax(-1)
    span = value - wide.amin(-1)
    step = 6 * torch.where(span > 0, span, 1)
    others = torch.where(green == value, (blue - red) / step + 1 / 3, (red - green) / step + 2 / 3)
    hue = torch.where(red == value, (green - blue) / step, others) % 1
    saturation = torch.where(value > 0, span / torch.where(value > 0, value, 1), 0)
    return torch.stack((hue, saturation, value), -1).to(images.dtype)


@primitive("HSVToRGB")
def hsv_to_rgb(images: Tensor) -> Tensor:
    hue, saturation, value = _channels(images).split(1, -1)
    turn = (6 * hue + 5 - 2 * torch.arange(3, device=images.device)) % 6
    return (value * (1 - saturation * torch.minimum(turn, 4 - turn).clamp(0, 1))).to(images.dtype)


@primitive("AdjustHue")
def adjust_hue(images: Tensor, delta: Tensor) -> Tensor:
    hue, saturation, value = rgb_to_hsv(_channels(images)).unbind(-1)
    turned = torch.stack(((hue + delta.reshape(())) % 1, saturation, value), -1)
    return hsv_to_rgb(turned).to(images.dtype)


@primitive("AdjustSaturation")
def adjust_saturation(image: Tensor, scale: Tensor) -> Tensor:
    expect_rank(image, "image", 3, 8)
    hue, saturation, value = rgb_to_hsv(_channels(image)).unbind(-1)
    scaled = torch.stack((hue, (saturation * scale.reshape(())).clamp(0, 1), value), -1)
    return hsv_to_rgb(scaled).to(image.dtype)


@primitive("AdjustContrastv2")
def adjust_contrast(images: Tensor, contrast_factor: Operand) -> Tensor:
    expect_rank(images, "images", 3, 8)
    expect_dtype(images, "images", FLOATS)
    x = at_least_float32(images)
    mean = x.mean((-3, -2), keepdim=True)
    return ((x - mean) * contrast_factor + mean).to(images.dtype)
