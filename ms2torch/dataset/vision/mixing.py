"""Transforms that erase parts of an image, or mix the images of a batch."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.dataset import draws
from ms2torch.dataset.transforms.composing import Transform
from ms2torch.dataset.vision.base import ArrayTransform, interval, uniform
from ms2torch.dataset.vision.modes import ImageBatchFormat
from ops_map.signatures import NonNegativeInt, PositiveInt, Probability, positive

__all__ = ["CutMixBatch", "CutOut", "Erase", "MixUp", "MixUpBatch", "RandomErasing"]

Alpha = Annotated[float, positive]


def _span(start: int, length: int) -> slice:
    return slice(max(0, start), max(0, start + length))


class Erase(ArrayTransform):
    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        value: float = 0.0,
        inplace: bool = False,
    ) -> None:
        self.rows, self.columns = [
            _span(argument(self, a, start, NonNegativeInt), argument(self, b, length, PositiveInt))
            for a, start, b, length in [
                ("top", top, "height", height),
                ("left", left, "width", width),
            ]
        ]
        self.value = argument(self, "value", value, float | Sequence[float])
        self.inplace = argument(self, "inplace", inplace, bool)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        image = image if self.inplace and image.flags.writeable else image.copy()
        image[self.rows, self.columns] = self.value
        return image


class CutOut(ArrayTransform):
    """Squares of zeros, which may lie partly or wholly outside the image."""

    random = True

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = argument(self, "length", length, PositiveInt)
        self.num_patches = argument(self, "num_patches", num_patches, PositiveInt)
        self.is_hwc = argument(self, "is_hwc", is_hwc, bool)

    def _draw(self, extent: int) -> slice:
        if self.length > extent:
            raise RuntimeError(
                f"CutOut: length is {self.length}, but a side of the image is {extent}. "
                f"With is_hwc={self.is_hwc} the channels come {'last' if self.is_hwc else 'first'}."
            )
        return _span(draws.generator().randint(-self.length, extent), self.length)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        image = image.copy()
        pixels = image if self.is_hwc else np.moveaxis(image, 0, -1)
        for _ in range(self.num_patches):
            pixels[self._draw(pixels.shape[0]), self._draw(pixels.shape[1])] = 0
        return image


class Cutout(CutOut):
    """The spelling of `py_transforms`: channels first, and each square's centre in the image."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)

    def _draw(self, extent: int) -> slice:
        half = self.length // 2
        return _span(draws.generator().randint(0, extent) - half, 2 * half)


class RandomErasing(ArrayTransform):
    """For an image with its channels first."""

    random = is_python = True

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: object = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob = argument(self, "prob", prob, Probability)
        self.scale = argument(self, "scale", scale, interval(0))
        self.ratio = argument(self, "ratio", ratio, interval(0, ends="()"))
        self.value = argument(self, "value", value, float | str | Sequence[float])
        self.inplace = argument(self, "inplace", inplace, bool)
        self.max_attempts = argument(self, "max_attempts", max_attempts, PositiveInt)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        (_, rows, columns), draw = image.shape, draws.generator()
        for _ in range(self.max_attempts if draws.chance(self.prob) else 0):
            ratio = uniform(self.ratio)
            width = round(math.sqrt(rows * columns * uniform(self.scale) * ratio))
            height = round(width / ratio)
            if height < rows and width < columns:
                image = image if self.inplace and image.flags.writeable else image.copy()
                top, left = draw.randint(0, rows - height), draw.randint(0, columns - width)
                patch = image[:, _span(top, height), _span(left, width)]
                if isinstance(self.value, str):
                    patch[...] = draws.array_generator().normal(size=patch.shape)
                else:
                    patch[...] = np.reshape(self.value, (-1, 1, 1))
                break
        return image


def _mixed(values: np.ndarray, others: np.ndarray, shares: Any) -> np.ndarray:
    """`shares` is one number, or one for each row."""
    shares = np.reshape(shares, (-1,) + (1,) * (values.ndim - 1))
    return shares * values + (1 - shares) * others


class _BatchMixer(Transform):
    random = is_costly = True

    def _check(self, images: np.ndarray, labels: np.ndarray) -> None:
        if images.ndim != 4 or labels.ndim not in (2, 3) or len(images) != len(labels):
            raise RuntimeError(
                f"{type(self).__name__} takes a batch of images and of one-hot labels, but got the "
                f"shapes {images.shape} and {labels.shape}. Put OneHot and batch before it."
            )


class MixUpBatch(_BatchMixer):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = argument(self, "alpha", alpha, Alpha)

    def _apply(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._check(images, labels)
        draw = draws.array_generator()
        share, partners = (
            np.float32(draw.beta(self.alpha, self.alpha)),
            draw.permutation(len(images)),
        )
        mixed = _mixed(images, images[partners], share)
        mixed = mixed if images.dtype.kind == "f" else np.rint(mixed)
        return mixed.astype(images.dtype), _mixed(labels, labels[partners], share).astype("f4")


class CutMixBatch(_BatchMixer):
    def __init__(
        self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0
    ) -> None:
        self.layout = argument(self, "image_batch_format", image_batch_format, ImageBatchFormat)
        self.alpha = argument(self, "alpha", alpha, Alpha)
        self.prob = argument(self, "prob", prob, Probability)

    def _apply(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._check(images, labels)
        draw, mixed = draws.array_generator(), images.copy()
        channels = 1 if self.layout == ImageBatchFormat.NCHW else 3
        source, target = np.moveaxis(images, channels, 3), np.moveaxis(mixed, channels, 3)
        partners, shares = draw.permutation(len(images)), np.ones(len(images))
        for row in np.flatnonzero(draw.random(len(images)) < self.prob):
            side = math.sqrt(1 - draw.beta(self.alpha, self.alpha))
            halves = [(extent, int(extent * side) // 2) for extent in source.shape[1:3]]
            box = [_span(draw.integers(extent + 1) - half, 2 * half) for extent, half in halves]
            target[row, box[0], box[1]] = patch = source[partners[row], box[0], box[1]]
            shares[row] = 1 - patch.size / source[row].size
        return mixed, _mixed(labels, labels[partners], shares).astype(np.float32)


class MixUp(Transform):
    """Mixes each row with the next one, or if not `is_single`, with the last result."""

    random = is_costly = is_python = True

    def __init__(self, batch_size: int, alpha: float, is_single: bool = True) -> None:
        self.batch_size = argument(self, "batch_size", batch_size, PositiveInt)
        self.alpha = argument(self, "alpha", alpha, Alpha)
        self.has_state = not argument(self, "is_single", is_single, bool)
        self._last: tuple[np.ndarray, ...] | None = None

    def _apply(self, images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        # One image, or one label, is broadcast to the batch.
        images, labels = np.array(images, ndmin=4), np.array(labels, ndmin=2)
        if not self.has_state and min(len(images), len(labels)) < self.batch_size:
            raise RuntimeError(f"MixUp: batch_size is {self.batch_size}, of {len(images)} images.")
        shares = draws.array_generator().beta(self.alpha, self.alpha, self.batch_size)
        if self.has_state:
            others = self._last or (images, labels)
        else:
            others = tuple(np.roll(part[: self.batch_size], -1, 0) for part in (images, labels))
        result = _mixed(images, others[0], shares), _mixed(labels, others[1], shares)
        self._last = result if self.has_state else None
        return result
