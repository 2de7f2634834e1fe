"""Transforms of an image's colours."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.dataset import draws
from ms2torch.dataset.libraries import Image, ImageEnhance, ImageOps, cv2
from ms2torch.dataset.transforms.composing import is_pil
from ms2torch.dataset.vision.base import (
    ArrayTransform,
    Factor,
    ImageTransform,
    Picture,
    PilTransform,
    Size,
    around,
    interval,
    shaped_like,
    uniform,
)
from ops_map.signatures import Probability, within

__all__ = [
    "AdjustBrightness", "AdjustContrast", "AdjustGamma", "AdjustHue", "AdjustSaturation",
    "AdjustSharpness", "AutoContrast", "Equalize", "GaussianBlur", "Grayscale", "Invert",
    "Posterize", "RandomAdjustSharpness", "RandomAutoContrast", "RandomColor", "RandomColorAdjust",
    "RandomEqualize", "RandomGrayscale", "RandomInvert", "RandomLighting", "RandomPosterize",
    "RandomSharpness", "RandomSolarize", "Solarize",
]  # fmt: skip

_LEVELS = np.arange(256)
_SMOOTHING = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13
#: The principal components of ImageNet's colours, in columns, and their spread in levels.
_COMPONENTS = [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.814], [-0.5836, -0.6948, 0.4203]]
_SPREAD = [55.46, 4.794, 1.148]


def _rgb(image: np.ndarray) -> np.ndarray:
    if image.shape[2:] != (3,):
        raise RuntimeError(f"a colour image has the shape (height, width, 3), not {image.shape}.")
    return image


def _bytes(image: np.ndarray) -> np.ndarray:
    if image.dtype != np.uint8:
        raise RuntimeError(f"this transform needs an image of uint8, not {image.dtype}.")
    return image


def _looked_up(image: np.ndarray, table: np.ndarray) -> np.ndarray:
    return shaped_like(cv2.LUT(_bytes(image), table.astype(np.uint8)), image)


def _by_channel(image: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return shaped_like(cv2.merge([change(plane) for plane in cv2.split(_bytes(image))]), image)


def _blend(image: np.ndarray, plain: np.ndarray, factor: float, order: int = 1) -> np.ndarray:
    """A level that falls on a half goes by the factor's rounding and by the order of the sum."""
    factor = float(np.float32(factor))
    first, second = [(plain, 1 - factor), (image, factor)][::order]
    return shaped_like(cv2.addWeighted(*first, *second, 0), image)


def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    if is_pil(img):
        return ImageEnhance.Brightness(img).enhance(brightness_factor)
    return _blend(img, np.zeros_like(img), brightness_factor)


def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    if is_pil(img):
        return ImageEnhance.Contrast(img).enhance(contrast_factor)
    mean = cv2.mean(cv2.cvtColor(_rgb(img), cv2.COLOR_RGB2GRAY))[0]
    grey = mean if img.dtype.kind == "f" else round(mean)
    return _blend(img, np.full_like(img, grey), contrast_factor)


def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    if is_pil(img):
        return ImageEnhance.Color(img).enhance(saturation_factor)
    grey = cv2.cvtColor(cv2.cvtColor(_rgb(img), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return _blend(img, grey, saturation_factor)


def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    turned = (_LEVELS + int(hue_factor * 255)) % 256
    if is_pil(img):
        if len(img.getbands()) == 1:
            return img
        return img.convert("HSV").point([*turned, *_LEVELS, *_LEVELS]).convert(img.mode)
    hsv = cv2.cvtColor(_rgb(img), cv2.COLOR_RGB2HSV_FULL)
    if img.dtype == np.uint8:
        hsv = _looked_up(hsv, np.dstack([turned, _LEVELS, _LEVELS]))
    else:
        hsv[..., 0] = (hsv[..., 0] + hue_factor * 360) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


def adjust_sharpness(img: Picture, sharpness_factor: float) -> Picture:
    if is_pil(img):
        return ImageEnhance.Sharpness(img).enhance(sharpness_factor)
    smooth = img.copy()
    smooth[1:-1, 1:-1] = shaped_like(cv2.filter2D(img, -1, _SMOOTHING), img)[1:-1, 1:-1]
    return _blend(img, smooth, sharpness_factor, order=-1)


def posterize(image: np.ndarray, bits: int) -> np.ndarray:
    return _looked_up(image, _LEVELS >> (8 - bits) << (8 - bits))


def solarize(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """Inverts the levels from `low` to `high`, or if those are equal, all from there up."""
    inside = (image >= low) if low == high else (image >= low) & (image <= high)
    return np.where(inside, 255 - image, image)


class _Adjustment(ImageTransform):
    """A function of an image and one number."""

    _adjust: Callable[..., Picture]
    factor: float

    def _apply(self, image: Picture) -> Picture:
        return type(self)._adjust(image, self.factor)


class AdjustBrightness(_Adjustment):
    _adjust = adjust_brightness

    def __init__(self, brightness_factor: float) -> None:
        self.factor = argument(self, "brightness_factor", brightness_factor, Factor)


class AdjustContrast(_Adjustment):
    _adjust = adjust_contrast

    def __init__(self, contrast_factor: float) -> None:
        self.factor = argument(self, "contrast_factor", contrast_factor, Factor)


class AdjustSaturation(_Adjustment):
    _adjust = adjust_saturation

    def __init__(self, saturation_factor: float) -> None:
        self.factor = argument(self, "saturation_factor", saturation_factor, Factor)


class AdjustHue(_Adjustment):
    _adjust = adjust_hue

    def __init__(self, hue_factor: float) -> None:
        self.factor = argument(self, "hue_factor", hue_factor, Annotated[float, within(-0.5, 0.5)])


class AdjustSharpness(_Adjustment):
    _adjust = adjust_sharpness
    backend = "array"

    def __init__(self, sharpness_factor: float) -> None:
        self.factor = argument(self, "sharpness_factor", sharpness_factor, Factor)


class Posterize(_Adjustment):
    _adjust = posterize
    backend = "array"

    def __init__(self, bits: int) -> None:
        self.factor = argument(self, "bits", bits, Annotated[int, within(0, 8)])


class AdjustGamma(ImageTransform):
    _takes_batches = True

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma = argument(self, "gamma", gamma, Factor)
        self.gain = argument(self, "gain", gain, float)

    def _apply(self, image: Picture) -> Picture:
        if not is_pil(image) and image.dtype.kind == "f":
            return ((image.astype(np.float32) * self.gain) ** self.gamma).clip(0, 1)
        table = (255.999 * self.gain * (_LEVELS / 255) ** self.gamma).clip(0, 255).astype(int)
        if is_pil(image):
            return image.point(table.tolist() * len(image.getbands()))
        return _looked_up(image, table)


class AutoContrast(ImageTransform):
    def __init__(self, cutoff: float = 0.0, ignore: Sizes | None = None) -> None:
        self.cutoff = argument(self, "cutoff", cutoff, Annotated[float, within(0, 50, ends="[)")])
        levels = Annotated[int | Sequence[int], within(0, 255)]
        self.ignore = np.ravel(argument(self, "ignore", () if ignore is None else ignore, levels))

    def _stretched(self, plane: np.ndarray) -> np.ndarray:
        counts = np.bincount(plane.ravel(), minlength=256)
        counts[self.ignore.astype(int)] = 0
        # MindSpore's OpenCV form drops the fraction of a percent.
        cut = int(int(self.cutoff) / 100 * counts.sum())
        low = np.searchsorted(counts.cumsum(), cut, side="right")
        high = 255 - np.searchsorted(counts[::-1].cumsum(), cut, side="right")
        if high <= low:
            return plane
        scale = np.float32(255) / np.float32(high - low)
        table = _LEVELS.astype(np.float32) * scale - np.float32(low) * scale
        return _looked_up(plane, table.clip(0, 255))

    def _apply(self, image: Picture) -> Picture:
        if is_pil(image):
            return ImageOps.autocontrast(image, self.cutoff, self.ignore.tolist())
        return _by_channel(image, self._stretched)


class Equalize(ImageTransform):
    def _apply(self, image: Picture) -> Picture:
        return ImageOps.equalize(image) if is_pil(image) else _by_channel(image, cv2.equalizeHist)


class Invert(ImageTransform):
    def _apply(self, image: Picture) -> Picture:
        return ImageOps.invert(image) if is_pil(image) else 255 - image


class Solarize(ArrayTransform):
    def __init__(self, threshold: float | Sequence[float]) -> None:
        pair = threshold if isinstance(threshold, (tuple, list)) else (threshold, threshold)
        self.threshold = argument(self, "threshold", pair, interval(0, 255))

    def _apply(self, image: Picture) -> Picture:
        return solarize(image, *self.threshold)


class GaussianBlur(ArrayTransform):
    def __init__(self, kernel_size: Sizes, sigma: float | Sequence[float] | None = None) -> None:
        self.kernel_size = argument(self, "kernel_size", kernel_size, Size)
        if not all(side % 2 for side in self.kernel_size):
            raise located(ValueError, f"GaussianBlur: kernel_size must be odd, not {kernel_size}.")
        sigma = argument(self, "sigma", sigma or 0, Annotated[float | Sequence[float], within(0)])
        across, down = np.broadcast_to(sigma, 2).tolist()
        across = across or self.kernel_size[0] * 0.15 + 0.35
        self.sigma = across, down or across

    def _apply(self, image: Picture) -> Picture:
        across, down = self.sigma
        return shaped_like(cv2.GaussianBlur(image, self.kernel_size, across, sigmaY=down), image)


class Grayscale(PilTransform):
    def __init__(self, num_output_channels: int = 1) -> None:
        self.channels = argument(self, "num_output_channels", num_output_channels, Literal[1, 3])

    def _apply(self, image: Picture) -> Picture:
        return image.convert("L").convert("L" if self.channels == 1 else "RGB")


class RandomGrayscale(PilTransform):
    random = True

    def __init__(self, prob: float = 0.1) -> None:
        self.prob = argument(self, "prob", prob, Probability)

    def _apply(self, image: Picture) -> Picture:
        return Grayscale(1 if image.mode == "L" else 3)(image) if draws.chance(self.prob) else image


class _Sometimes(ArrayTransform):
    random = True

    def __init__(self, transform: ImageTransform, prob: float) -> None:
        self._transform, self.prob = transform, argument(self, "prob", prob, Probability)

    def _apply(self, image: Picture) -> Picture:
        return self._transform(image) if draws.chance(self.prob) else image


class RandomAdjustSharpness(_Sometimes):
    def __init__(self, degree: float, prob: float = 0.5) -> None:
        super().__init__(AdjustSharpness(degree), prob)


class RandomAutoContrast(_Sometimes):
    def __init__(self, cutoff: float = 0.0, ignore: Sizes | None = None, prob: float = 0.5) -> None:
        super().__init__(AutoContrast(cutoff, ignore), prob)


class RandomEqualize(_Sometimes):
    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(Equalize(), prob)


class RandomInvert(_Sometimes):
    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(Invert(), prob)


class RandomColor(ImageTransform):
    random = True
    _adjust: Callable[..., Picture] = adjust_saturation

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        self.degrees = argument(self, "degrees", degrees, interval(0))

    def _apply(self, image: Picture) -> Picture:
        return type(self)._adjust(image, uniform(self.degrees))


class RandomSharpness(RandomColor):
    _adjust = adjust_sharpness


class RandomColorAdjust(ImageTransform):
    """Four adjustments, in an order that is drawn."""

    random = True

    def __init__(
        self,
        brightness: float | Sequence[float] = (1, 1),
        contrast: float | Sequence[float] = (1, 1),
        saturation: float | Sequence[float] = (1, 1),
        hue: float | Sequence[float] = (0, 0),
    ) -> None:
        self._ranges = {
            adjust_brightness: argument(self, "brightness", brightness, around(1, 0)),
            adjust_contrast: argument(self, "contrast", contrast, around(1, 0)),
            adjust_saturation: argument(self, "saturation", saturation, around(1, 0)),
            adjust_hue: argument(self, "hue", hue, around(0, -0.5, 0.5)),
        }

    def _apply(self, image: Picture) -> Picture:
        for adjust, bounds in draws.generator().sample(list(self._ranges.items()), 4):
            # The trip through HSV alters a PIL image even with no turn, and MindSpore makes it.
            if bounds != ((0, 0) if adjust is adjust_hue else (1, 1)) or is_pil(image):
                image = adjust(image, uniform(bounds))
        return image


class RandomPosterize(ArrayTransform):
    random = True

    def __init__(self, bits: Sizes = (8, 8)) -> None:
        pair = (bits, bits) if isinstance(bits, int) else bits or (4, 8)
        self.bits = argument(self, "bits", pair, interval(1, 8))

    def _apply(self, image: Picture) -> Picture:
        return posterize(image, draws.generator().randint(*self.bits))


class RandomSolarize(ArrayTransform):
    random = True

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        self.threshold = argument(self, "threshold", threshold, interval(0, 255))

    def _apply(self, image: Picture) -> Picture:
        return solarize(image, *sorted(draws.generator().randint(*self.threshold) for _ in "ab"))


class RandomLighting(ImageTransform):
    random = True

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = argument(self, "alpha", alpha, Factor)

    def _apply(self, image: Picture) -> Picture:
        shift = _COMPONENTS @ (draws.array_generator().normal(0, self.alpha, 3) * _SPREAD)
        if is_pil(image):
            return Image.fromarray((image.convert("RGB") + shift).clip(0, 255).astype(np.uint8))
        return np.rint(_bytes(_rgb(image)) + shift).clip(0, 255).astype(np.uint8)
