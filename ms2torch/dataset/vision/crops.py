"""Resizing, cropping, padding and flipping."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.dataset import draws
from ms2torch.dataset.libraries import Image, ImageOps, cv2
from ms2torch.dataset.transforms.composing import is_pil
from ms2torch.dataset.vision.base import (
    ArrayTransform,
    Colour,
    ImageTransform,
    Picture,
    PilTransform,
    SideOrSize,
    Size,
    backend_for,
    fill_for,
    interval,
    one_or_all,
    opencv_mode,
    shaped_like,
    size_of,
    uniform,
)
from ms2torch.dataset.vision.conversions import decode_bgr
from ms2torch.dataset.vision.modes import Border, Inter, SliceMode
from ops_map.generations import means_old
from ops_map.signatures import PositiveInt, Probability, non_negative, whole, within

__all__ = [
    "CenterCrop", "Crop", "FiveCrop", "HorizontalFlip", "Pad", "PadToSize", "RandomCrop",
    "RandomCropDecodeResize", "RandomHorizontalFlip", "RandomResize", "RandomResizedCrop",
    "RandomVerticalFlip", "Resize", "ResizedCrop", "SlicePatches", "TenCrop", "VerticalFlip",
]  # fmt: skip

Lengths = Annotated[int | Sequence[int], whole, non_negative]


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int


class Margins(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def crop(image: Picture, box: Box) -> Picture:
    top, left, height, width = box
    if is_pil(image):
        return image.crop((left, top, left + width, top + height))
    if top + height > image.shape[0] or left + width > image.shape[1]:
        raise RuntimeError(f"{box} does not fit in an image of shape {image.shape}.")
    return image[top : top + height, left : left + width]


def resize(image: Picture, size: Sequence[int], mode: Inter) -> Picture:
    if is_pil(image):
        return image.resize((size[1], size[0]), int(mode))
    if mode == Inter.PILCUBIC:
        return np.array(resize(Image.fromarray(image), size, Inter.CUBIC))
    # MindSpore's OpenCV lacks Intel's kernels, which round otherwise. The switch is this thread's.
    had_kernels = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        resized = cv2.resize(image, (size[1], size[0]), interpolation=opencv_mode(mode))
    finally:
        cv2.ipp.setUseIPP(had_kernels)
    return shaped_like(resized, image)


def flip(image: Picture, *, vertical: bool) -> Picture:
    if is_pil(image):
        return ImageOps.flip(image) if vertical else ImageOps.mirror(image)
    if image.dtype in (np.uint8, np.float32):  # Far faster than copying a reversed view.
        return shaped_like(cv2.flip(image, 0 if vertical else 1), image)
    return np.flip(image, 0 if vertical else 1).copy()


def pad(image: Picture, margins: Margins, colour: tuple[int, ...], mode: Border) -> Picture:
    left, top, right, bottom = margins
    if is_pil(image) and mode == Border.CONSTANT:
        return ImageOps.expand(image, tuple(margins), fill_for(image, colour))
    array = np.asarray(image)
    if mode == Border.CONSTANT:
        height, width, *channels = array.shape
        padded = np.empty((top + height + bottom, left + width + right, *channels), array.dtype)
        padded[...] = [*colour, *[0] * channels[0]][: channels[0]] if channels else colour[0]
        padded[top : top + height, left : left + width] = array
        return padded
    padded = np.pad(array, [(top, bottom), (left, right), (0, 0)][: array.ndim], mode.value)
    return Image.fromarray(padded) if is_pil(image) else padded


def _centred(image: Picture, size: Sequence[int]) -> Box:
    """An odd margin is split downwards on arrays, and to the even side on PIL images."""
    half = round if is_pil(image) else math.floor
    top, left = [half((have - want) / 2) for have, want in zip(size_of(image), size, strict=True)]
    return Box(top, left, *size)


class Resize(ImageTransform):
    _takes_batches = True

    def __init__(self, size: Sizes, interpolation: Inter = Inter.LINEAR) -> None:
        self.size, self.interpolation = argument(self, "size", size, SideOrSize), interpolation
        self.backend = backend_for(self, interpolation)
        is_open = isinstance(size, int) and self.backend != "pil"
        self._rounds = is_open and means_old("resize_rounding")

    def _target(self, image: Picture) -> tuple[int, ...]:
        if not isinstance(self.size, int):
            return self.size
        height, width = size_of(image)
        if is_pil(image):
            ratio = width / height
            longer = int(self.size / ratio if width < height else self.size * ratio)
        else:
            short, long = np.float32(min(height, width)), np.float32(max(height, width))
            longer = int(float(long / short * np.float32(self.size)) + 0.5 * self._rounds)
        return (self.size, longer) if height < width else (longer, self.size)

    def _apply(self, image: Picture) -> Picture:
        return resize(image, self._target(image), self.interpolation)


class RandomResize(Resize):
    """Resizes with an interpolation that is drawn."""

    random = True
    backend = "array"

    def __init__(self, size: Sizes) -> None:
        super().__init__(size)

    def _apply(self, *images: Picture) -> Any:
        mode = draws.generator().choice([Inter.LINEAR, Inter.NEAREST, Inter.CUBIC, Inter.AREA])
        return one_or_all([resize(image, self._target(image), mode) for image in images])


class Crop(ArrayTransform):
    def __init__(self, coordinates: Sequence[int], size: Sizes) -> None:
        top, left = argument(self, "coordinates", coordinates, Lengths)
        self.box = Box(top, left, *argument(self, "size", size, Size))

    def _apply(self, image: Picture) -> Picture:
        return crop(image, self.box).copy()


class ResizedCrop(ArrayTransform):
    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: Sizes,
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        self._crop = Crop((top, left), (height, width))
        self._resize = Resize(size, interpolation)

    def _apply(self, image: Picture) -> Picture:
        return self._resize(self._crop(image))


class CenterCrop(ImageTransform):
    """A smaller image is padded with zeros."""

    _takes_batches = True

    def __init__(self, size: Sizes) -> None:
        self.size = argument(self, "size", size, Size)

    def _apply(self, image: Picture) -> Picture:
        if is_pil(image):
            return crop(image, _centred(image, self.size))
        rows, columns = [max(0, w - h) for w, h in zip(self.size, image.shape, strict=False)]
        if rows or columns:
            margins = Margins(columns - columns // 2, rows - rows // 2, columns // 2, rows // 2)
            image = pad(image, margins, (0, 0, 0), Border.CONSTANT)
        return crop(image, _centred(image, self.size)).copy()


class FiveCrop(PilTransform):
    def __init__(self, size: Sizes) -> None:
        self.size = argument(self, "size", size, Size)

    def _apply(self, image: Picture) -> tuple[Picture, ...]:
        low, right = [have - want for have, want in zip(size_of(image), self.size, strict=True)]
        if low < 0 or right < 0:
            raise ValueError(f"a crop of {self.size} does not fit in {size_of(image)}.")
        corners = [Box(top, left, *self.size) for top in (0, low) for left in (0, right)]
        return tuple(crop(image, box) for box in (*corners, _centred(image, self.size)))


class TenCrop(FiveCrop):
    def __init__(self, size: Sizes, use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.use_vertical_flip = argument(self, "use_vertical_flip", use_vertical_flip, bool)

    def _apply(self, image: Picture) -> tuple[Picture, ...]:
        return super()._apply(image) + super()._apply(flip(image, vertical=self.use_vertical_flip))


class SlicePatches(ArrayTransform):
    """A column for each patch, row by row."""

    def __init__(
        self,
        num_height: int = 1,
        num_width: int = 1,
        slice_mode: SliceMode = SliceMode.PAD,
        fill_value: int = 0,
    ) -> None:
        self.num_height = argument(self, "num_height", num_height, PositiveInt)
        self.num_width = argument(self, "num_width", num_width, PositiveInt)
        self.slice_mode = argument(self, "slice_mode", slice_mode, SliceMode)
        self.fill_value = argument(self, "fill_value", fill_value, Annotated[int, within(0, 255)])

    def _apply(self, image: np.ndarray) -> Any:
        counts, size = np.array([self.num_height, self.num_width]), np.array(size_of(image))
        if (counts > size).any():
            raise RuntimeError(f"SlicePatches: {counts} patches do not fit in {size} pixels.")
        if self.slice_mode == SliceMode.PAD:
            margins = [(0, spare) for spare in -size % counts] + [(0, 0)] * (image.ndim - 2)
            image = np.pad(image, margins, constant_values=self.fill_value)
        height, width = size_of(image) // counts
        boxes = [Box(i * height, j * width, height, width) for i, j in np.ndindex(*counts)]
        return one_or_all([crop(image, box).copy() for box in boxes])


class Pad(ImageTransform):
    def __init__(
        self,
        padding: Sizes,
        fill_value: float | Sequence[float] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        given = argument(self, "padding", padding, Lengths)
        sides: Any = (given,) * 4 if isinstance(given, int) else given
        if len(sides) == 2:
            first, second = sides
            is_old = first != second and means_old("padding_pair")
            sides = (first, first, second, second) if is_old else sides * 2
        if len(sides) != 4:
            raise located(ValueError, f"'padding' must be one, two or four ints, not {padding!r}.")
        self.padding = Margins(*sides)
        self.fill_value = red, _, blue = argument(self, "fill_value", fill_value, Colour)
        self.padding_mode = argument(self, "padding_mode", padding_mode, Border)
        self._is_bgr = red != blue and self.backend != "pil" and means_old("padding_colour")

    def _padded(self, image: Picture, margins: Margins) -> Picture:
        colour = self.fill_value[::-1] if self._is_bgr and not is_pil(image) else self.fill_value
        return pad(image, margins, colour, self.padding_mode) if any(margins) else image

    def _apply(self, image: Picture) -> Picture:
        return self._padded(image, self.padding)


class PadToSize(Pad):
    backend = "array"

    def __init__(
        self,
        size: Sizes,
        offset: int | None = None,
        fill_value: float | Sequence[float] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0, fill_value, padding_mode)
        self.size = argument(self, "size", size, Size)
        offset = argument(self, "offset", () if offset is None else offset, Lengths)
        self.offset = (offset, offset) if isinstance(offset, int) else offset

    def _apply(self, image: Picture) -> Picture:
        rows, columns = [want - have for want, have in zip(self.size, size_of(image), strict=True)]
        top, left = self.offset or (rows // 2, columns // 2)
        margins = Margins(left, top, columns - left, rows - top)
        if min(margins) < 0:
            raise RuntimeError(f"PadToSize: {size_of(image)} at {top, left} exceeds {self.size}.")
        return self._padded(image, margins)


class RandomCrop(Pad):
    """Several images are cropped alike."""

    random = _takes_batches = True

    def __init__(
        self,
        size: Sizes,
        padding: Sizes | None = None,
        pad_if_needed: bool = False,
        fill_value: float | Sequence[float] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        super().__init__(0 if padding is None else padding, fill_value, padding_mode)
        self.size = argument(self, "size", size, Size)
        self.pad_if_needed = argument(self, "pad_if_needed", pad_if_needed, bool)

    def _draw(self, image: Picture) -> tuple[Margins, Box]:
        """The margins that `pad_if_needed` adds to the padded `image`, and the box to take."""
        spare = [have - want for have, want in zip(size_of(image), self.size, strict=True)]
        if min(spare) < 0 and not self.pad_if_needed:
            raise RuntimeError(
                f"RandomCrop: a crop of {self.size} does not fit in {size_of(image)}. "
                "Resize first, or pass pad_if_needed=True."
            )
        rows, columns = [max(0, -count) for count in spare]
        top, left = [draws.generator().randint(0, abs(count)) for count in spare]
        return Margins(columns, rows, columns, rows), Box(top, left, *self.size)

    def _apply(self, *images: Picture) -> Any:
        padded = [self._padded(image, self.padding) for image in images]
        margins, box = self._draw(padded[0])
        return one_or_all([crop(self._padded(image, margins), box).copy() for image in padded])


class RandomResizedCrop(ImageTransform):
    random = _takes_batches = True

    def __init__(
        self,
        size: Sizes,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3.0 / 4.0, 4.0 / 3.0),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size = argument(self, "size", size, Size)
        self.scale = argument(self, "scale", scale, interval(0))
        self.ratio = argument(self, "ratio", ratio, interval(0, ends="()"))
        self.interpolation, self.backend = interpolation, backend_for(self, interpolation)
        self.max_attempts = argument(self, "max_attempts", max_attempts, PositiveInt)

    def _draw(self, image: Picture) -> Box:
        (rows, columns), draw = size_of(image), draws.generator()
        for _ in range(self.max_attempts):
            area = rows * columns * uniform(self.scale)
            ratio = math.exp(uniform([math.log(bound) for bound in self.ratio]))
            width = round(math.sqrt(area * ratio))
            height = round(width / ratio)
            if 0 < height <= rows and 0 < width <= columns:
                corner = draw.randint(0, rows - height), draw.randint(0, columns - width)
                return Box(*corner, height, width)
        # The largest box of an allowed ratio, in the middle. C++ rounds a half up.
        nearest = round if is_pil(image) else lambda value: int(value + 0.5)
        height = min(rows, nearest(columns / self.ratio[0]))
        width = min(columns, nearest(rows * self.ratio[1]))
        return Box(nearest((rows - height) / 2), nearest((columns - width) / 2), height, width)

    def _apply(self, *images: Picture) -> Any:
        box = self._draw(images[0])
        return one_or_all([resize(crop(one, box), self.size, self.interpolation) for one in images])


class RandomCropDecodeResize(RandomResizedCrop):
    backend = "array"

    def __call__(self, *encoded: Any) -> Any:
        images = [decode_bgr(data) for data in encoded]
        box = self._draw(images[0])
        resized = [resize(crop(image, box), self.size, self.interpolation) for image in images]
        return one_or_all([cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in resized])


class HorizontalFlip(ArrayTransform):
    _takes_batches = True
    _is_vertical = False

    def _apply(self, image: Picture) -> Picture:
        return flip(image, vertical=self._is_vertical)


class VerticalFlip(HorizontalFlip):
    _is_vertical = True


class RandomHorizontalFlip(ImageTransform):
    random = _takes_batches = True
    _is_vertical = False

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = argument(self, "prob", prob, Probability)

    def _apply(self, *images: Picture) -> Any:
        if draws.chance(self.prob):
            return one_or_all([flip(image, vertical=self._is_vertical) for image in images])
        return one_or_all(images)


class RandomVerticalFlip(RandomHorizontalFlip):
    _is_vertical = True
