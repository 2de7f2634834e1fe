"""Transforms of an image together with its boxes: rows that start with x, y, width and height."""

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.dataset import draws
from ms2torch.dataset.transforms.composing import Combination
from ms2torch.dataset.vision import crops
from ms2torch.dataset.vision.crops import Box, crop, flip, resize
from ms2torch.dataset.vision.modes import Inter
from ops_map.signatures import Probability

__all__ = [
    "BoundingBoxAugment",
    "RandomCropWithBBox",
    "RandomHorizontalFlipWithBBox",
    "RandomResizeWithBBox",
    "RandomResizedCropWithBBox",
    "RandomVerticalFlipWithBBox",
    "ResizeWithBBox",
]

Boxed = tuple[np.ndarray, np.ndarray]


def _checked(image: object, boxes: object) -> Boxed:
    """With a copy of the boxes."""
    image, boxes = np.asarray(image), np.array(boxes, np.float32)
    if boxes.ndim != 2 or boxes.shape[1] < 4:
        raise RuntimeError(f"boxes have the shape (count, 4 or more), not {boxes.shape}.")
    ends = (boxes[:, :2] + boxes[:, 2:4]).astype(int)
    strays = (boxes[:, :2].astype(int) < 0).any(1) | (ends > image.shape[1::-1]).any(1)
    if strays.any():
        raise RuntimeError(f"the box {boxes[strays][0, :4]} leaves an image of {image.shape}.")
    return image, boxes


def _scaled(boxes: np.ndarray, before: np.ndarray, after: np.ndarray) -> Boxed:
    boxes[:, :4] *= np.tile(np.divide(after.shape[1::-1], before.shape[1::-1]), 2)
    return after, boxes


def _cropped(image: np.ndarray, boxes: np.ndarray, box: Box) -> Boxed:
    """Boxes are cut to the crop, and dropped if nothing is left."""
    corner, size = (box.left, box.top), (box.width, box.height)
    starts = np.clip(boxes[:, :2] - corner, 0, size)
    ends = np.clip(boxes[:, :2] + boxes[:, 2:4] - corner, 0, size)
    boxes[:, :2], boxes[:, 2:4] = starts, ends - starts
    return crop(image, box).copy(), boxes[(ends > starts).all(1)]


class ResizeWithBBox(crops.Resize):
    def __call__(self, image: object, boxes: object) -> Boxed:
        image, boxes = _checked(image, boxes)
        return _scaled(boxes, image, super().__call__(image))


class RandomResizeWithBBox(ResizeWithBBox, crops.RandomResize):
    pass


class RandomCropWithBBox(crops.RandomCrop):
    def __call__(self, image: object, boxes: object) -> Boxed:
        image, boxes = _checked(image, boxes)
        image = self._padded(image, self.padding)
        margins, box = self._draw(image)
        boxes[:, :2] += np.add(self.padding[:2], margins[:2])
        return _cropped(self._padded(image, margins), boxes, box)


class RandomResizedCropWithBBox(crops.RandomResizedCrop):
    def __call__(self, image: object, boxes: object) -> Boxed:
        image, boxes = _checked(image, boxes)
        image, boxes = _cropped(image, boxes, self._draw(image))
        return _scaled(boxes, image, resize(image, self.size, self.interpolation))


class RandomHorizontalFlipWithBBox(crops.RandomHorizontalFlip):
    def __call__(self, image: object, boxes: object) -> Boxed:
        image, boxes = _checked(image, boxes)
        if not draws.chance(self.prob):
            return image, boxes
        axis = int(self._is_vertical)
        boxes[:, axis] = image.shape[1 - axis] - boxes[:, axis] - boxes[:, axis + 2]
        return flip(image, vertical=self._is_vertical), boxes


class RandomVerticalFlipWithBBox(RandomHorizontalFlipWithBBox):
    _is_vertical = True


class BoundingBoxAugment(Combination):
    """Applies `transform` inside some of the boxes."""

    def __init__(self, transform: object, ratio: float = 0.3) -> None:
        super().__init__([transform])
        self.ratio = argument(self, "ratio", ratio, Probability)

    def __call__(self, image: object, boxes: object) -> Boxed:
        image, boxes = _checked(np.array(image), boxes)
        for left, top, width, height in boxes[:, :4].astype(int):
            if draws.chance(self.ratio):
                inside = crop(image, Box(top, left, height, width))
                inside[...] = resize(super().__call__(inside), (height, width), Inter.LINEAR)
        return image, boxes
