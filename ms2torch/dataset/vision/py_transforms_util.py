"""`vision.py_transforms_util`: the functions that programs build their own transforms from."""

from collections.abc import Sequence

from ms2torch.core.hints import Sizes
from ms2torch.dataset.transforms.composing import is_pil
from ms2torch.dataset.vision import colours, conversions, crops, warps
from ms2torch.dataset.vision.base import Picture
from ms2torch.dataset.vision.colours import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
)
from ms2torch.dataset.vision.conversions import decode_pil as decode
from ms2torch.dataset.vision.modes import Border, Inter

augment_error_message = "a PIL image is needed, not {}. Put Decode or ToPIL first."

to_pil = conversions.ToPIL()
equalize = colours.Equalize()
invert_color = colours.Invert()


def to_tensor(img: Picture, output_type: object) -> Picture:
    return conversions.ToTensor(output_type)(img)


def horizontal_flip(img: Picture) -> Picture:
    return crops.flip(img, vertical=False)


def vertical_flip(img: Picture) -> Picture:
    return crops.flip(img, vertical=True)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    return crops.crop(img, crops.Box(top, left, height, width))


def center_crop(img: Picture, size: Sizes) -> Picture:
    return crops.CenterCrop(size)(img)


def resize(img: Picture, size: Sizes, interpolation: int = Inter.BILINEAR) -> Picture:
    return crops.Resize(size, Inter(interpolation))(img)


def pad(
    img: Picture, padding: Sizes, fill_value: float | Sequence[float], padding_mode: str
) -> Picture:
    return crops.Pad(padding, fill_value, Border(padding_mode))(img)


def random_crop(
    img: Picture,
    size: Sizes,
    padding: Sizes,
    pad_if_needed: bool,
    fill_value: float | Sequence[float],
    padding_mode: str,
) -> Picture:
    return crops.RandomCrop(size, padding, pad_if_needed, fill_value, Border(padding_mode))(img)


def rotate(
    img: Picture,
    angle: float,
    resample: int,
    expand: bool,
    center: float | Sequence[float],
    fill_value: float | Sequence[float],
) -> Picture:
    return warps.RandomRotation((angle, angle), Inter(resample), expand, center, fill_value)(img)


__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation",
    "augment_error_message", "center_crop", "crop", "decode", "equalize", "horizontal_flip",
    "invert_color", "is_pil", "pad", "random_crop", "resize", "rotate", "to_pil", "to_tensor",
    "vertical_flip",
]  # fmt: skip
