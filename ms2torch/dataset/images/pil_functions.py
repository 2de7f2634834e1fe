"""`vision.py_transforms_util`: the functions that programs build their own transforms from."""

from typing import Any

from ms2torch.dataset.composing import is_pil
from ms2torch.dataset.images import colours, conversions, crops, warps
from ms2torch.dataset.images.base import Picture
from ms2torch.dataset.images.colours import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
)
from ms2torch.dataset.images.conversions import decode_pil as decode
from ms2torch.dataset.images.modes import Border, Inter

augment_error_message = "a PIL image is needed, not {}. Put Decode or ToPIL first."

to_pil = conversions.ToPIL()
equalize = colours.Equalize()
invert_color = colours.Invert()


def to_tensor(img: Picture, output_type: Any) -> Picture:
    return conversions.ToTensor(output_type)(img)


def horizontal_flip(img: Picture) -> Picture:
    return crops.flip(img, vertical=False)


def vertical_flip(img: Picture) -> Picture:
    return crops.flip(img, vertical=True)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    return crops.crop(img, crops.Box(top, left, height, width))


def center_crop(img: Picture, size: Any) -> Picture:
    return crops.CenterCrop(size)(img)


def resize(img: Picture, size: Any, interpolation: int = Inter.BILINEAR) -> Picture:
    return crops.Resize(size, Inter(interpolation))(img)


def pad(img: Picture, padding: Any, fill_value: Any, padding_mode: str) -> Picture:
    return crops.Pad(padding, fill_value, Border(padding_mode))(img)


def random_crop(
    img: Picture, size: Any, padding: Any, pad_if_needed: bool, fill_value: Any, padding_mode: str
) -> Picture:
    return crops.RandomCrop(size, padding, pad_if_needed, fill_value, Border(padding_mode))(img)


def rotate(
    img: Picture, angle: float, resample: int, expand: bool, center: Any, fill_value: Any
) -> Picture:
    return warps.RandomRotation((angle, angle), Inter(resample), expand, center, fill_value)(img)


__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "augment_error_message",
    "center_crop",
    "crop",
    "decode",
    "equalize",
    "horizontal_flip",
    "invert_color",
    "is_pil",
    "pad",
    "random_crop",
    "resize",
    "rotate",
    "to_pil",
    "to_tensor",
    "vertical_flip",
]
