"""Rotations, and affine and perspective warps."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import draws
from ms2torch.dataset.libraries import Image, cv2
from ms2torch.dataset.transforms.composing import is_pil
from ms2torch.dataset.vision.base import (
    Colour,
    ImageTransform,
    Picture,
    PilTransform,
    around,
    backend_for,
    fill_for,
    interval,
    opencv_mode,
    shaped_like,
    size_of,
    uniform,
)
from ms2torch.dataset.vision.modes import Inter
from ops_map.signatures import Probability, positive, within

__all__ = ["Affine", "Perspective", "RandomAffine", "RandomPerspective", "RandomRotation", "Rotate"]

Fractions = Annotated[Sequence[float], within(-1, 1)]
Points = Sequence[Sequence[int]]
#: MindSpore's OpenCV adds coordinates in units of 2**-10 pixels, and interpolates at 2**-5.
_SUM_BITS, _STEP_BITS = 10, 5


def _warp(
    image: np.ndarray, matrix: np.ndarray, size: Sequence[int], mode: Inter, fill: Sequence[int]
) -> np.ndarray:
    """`cv2.warpAffine` as it was up to OpenCV 4.11. Later ones round otherwise, which at an edge
    is many levels."""
    inverse = cv2.invertAffineTransform(np.asarray(matrix, np.float64)) * (1 << _SUM_BITS)
    along = np.rint(np.arange(size[1])[:, None] * inverse[:, 0]).astype(np.int32)
    down = np.rint(np.arange(size[0])[:, None] * inverse[:, 1] + inverse[:, 2]).astype(np.int32)
    dropped = _SUM_BITS if mode == Inter.NEAREST else _SUM_BITS - _STEP_BITS
    lines = (np.tile(down + (1 << dropped - 1), size[1]) + along.ravel()) >> dropped
    return _sampled(image, lines.reshape(*size, 2), mode, fill)


def _sampled(image: np.ndarray, places: np.ndarray, mode: Inter, fill: Sequence[int]) -> np.ndarray:
    """`places` holds each x and y: in pixels for the nearest, and otherwise in steps."""
    steps = None
    if mode != Inter.NEAREST:
        parts = places & (1 << _STEP_BITS) - 1
        steps = (parts[..., 1] << _STEP_BITS | parts[..., 0]).astype(np.uint16)
        places = places >> _STEP_BITS
    pixels = places.clip(-(2**15), 2**15 - 1).astype(np.int16)
    method = opencv_mode(Inter.LINEAR if mode == Inter.AREA else mode)
    return shaped_like(cv2.remap(image, pixels, steps, method, borderValue=tuple(fill)), image)


class _Warp(ImageTransform):
    def __init__(self, resample: Inter, fill_value: float | Sequence[float]) -> None:
        self.resample, self.backend = resample, backend_for(self, resample)
        self.fill_value = argument(self, "fill_value", fill_value, Colour)


class _Rotation(_Warp):
    def __init__(
        self,
        resample: Inter,
        expand: bool,
        center: float | Sequence[float] | None,
        fill_value: float | Sequence[float],
    ) -> None:
        super().__init__(resample, fill_value)
        self.expand = argument(self, "expand", expand, bool)
        self.center = argument(self, "center", center, tuple | list | None)

    def _rotated(self, image: Picture, degrees: float) -> Picture:
        if is_pil(image):
            fill = fill_for(image, self.fill_value)
            return image.rotate(degrees, int(self.resample), self.expand, self.center, None, fill)
        height, width = size = image.shape[:2]
        centre = tuple(self.center or ((width - 1) / 2, (height - 1) / 2))
        matrix = cv2.getRotationMatrix2D(centre, float(np.float32(degrees)), 1.0)
        if self.expand:
            extent = np.ptp(cv2.boxPoints((centre, (width, height), degrees)), axis=0)
            matrix[:, 2] += (extent.astype(np.float64) - (width, height)) / 2
            size = tuple(np.rint(extent[::-1]).astype(int))
        # MindSpore fills a rotated array's corners in the order blue, green, red.
        return _warp(image, matrix, size, self.resample, self.fill_value[::-1])


class Rotate(_Rotation):
    backend = "array"
    _takes_batches = True

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: float | Sequence[float] | None = None,
        fill_value: float | Sequence[float] = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = argument(self, "degrees", degrees, float)

    def _apply(self, image: Picture) -> Picture:
        return self._rotated(image, self.degrees)


class RandomRotation(_Rotation):
    random = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: float | Sequence[float] | None = None,
        fill_value: float | Sequence[float] = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = low, high = argument(self, "degrees", degrees, around(0))
        if self.backend == "pil":
            return
        if not isinstance(degrees, (tuple, list)):
            self.degrees = (-(high % 360), high % 360)
        elif high - low >= 360:
            self.degrees = (-180, 180)
        else:
            self.degrees = (low % 360, low % 360 + high - low)

    def _apply(self, image: Picture) -> Picture:
        return self._rotated(image, uniform(self.degrees))


class Affinity(_Warp):
    def moved(
        self, image: Picture, degrees: float, shift: object, scale: float, shear: Sequence[float]
    ) -> Picture:
        """MindSpore's two libraries differ in the centre, and in how they shear."""
        (height, width), turn = size_of(image), math.radians(degrees)
        across, down = math.radians(shear[0]), math.radians(shear[1])
        if is_pil(image):
            centre = np.array([width + 1, height + 1]) / 2
            first, second = turn + across, turn + down
            forward = [[math.cos(second), -math.sin(first)], [math.sin(second), math.cos(first)]]
            inverse = np.linalg.inv(scale * np.array(forward))
            matrix = np.column_stack([inverse, centre - inverse @ (centre + shift)])
            fill, method = fill_for(image, self.fill_value), Image.Transform.AFFINE
            return image.transform(image.size, method, matrix.ravel(), int(self.resample), 1, fill)
        centre = np.array([width - 1, height - 1]) / 2
        x_axis = np.array([math.cos(turn - down), math.sin(turn - down)]) / math.cos(down)
        y_axis = np.array([-math.sin(turn), math.cos(turn)]) - x_axis * math.tan(across)
        linear = scale * np.column_stack([x_axis, y_axis])
        matrix = np.column_stack([linear, centre - linear @ centre + shift]).astype(np.float32)
        return _warp(image, matrix, (height, width), self.resample, self.fill_value)


class Affine(Affinity):
    backend = "array"

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        fill_value: float | Sequence[float] = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = argument(self, "degrees", degrees, Annotated[float, within(-180, 180)])
        self.translate = argument(self, "translate", translate, Fractions)
        self.scale = argument(self, "scale", scale, Annotated[float, positive])
        self.shear = tuple(shear) if isinstance(shear, (tuple, list)) else (shear, 0.0)

    def _apply(self, image: Picture) -> Picture:
        shift = np.multiply(self.translate, size_of(image)[::-1])
        return self.moved(image, self.degrees, shift, self.scale, self.shear)


class RandomAffine(Affinity):
    """On arrays `translate` holds ranges for x, then y; on PIL images, the two largest shifts."""

    random = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: float | Sequence[float] = 0,
    ) -> None:
        super().__init__(resample, fill_value)
        self.degrees = argument(self, "degrees", degrees, around(0))
        self.translate = self._four(
            "translate", argument(self, "translate", translate or (), Fractions)
        )
        self.scale = argument(self, "scale", scale or (1.0, 1.0), interval(0))
        if not isinstance(shear, (tuple, list)):
            shear = argument(self, "shear", shear or 0, around(0))
        self.shear = self._four("shear", shear)

    def _four(self, name: str, values: Sequence[float]) -> tuple[float, ...]:
        if len(values) not in (0, 2, 4):
            raise located(TypeError, f"RandomAffine: '{name}' needs 2 or 4 numbers: {values!r}.")
        return (*values, 0.0, 0.0, 0.0, 0.0)[:4]

    def _apply(self, image: Picture) -> Picture:
        extent = size_of(image)[::-1]
        if is_pil(image):
            shift = np.round(
                [uniform((-most, most)) for most in self.translate[:2]] * np.array(extent)
            )
        else:
            shift = np.multiply([uniform(self.translate[:2]), uniform(self.translate[2:])], extent)
        shear = uniform(self.shear[:2]), uniform(self.shear[2:])
        return self.moved(image, uniform(self.degrees), shift, uniform(self.scale), shear)


def _perspective(image: Picture, start: Points, end: Points, mode: Inter) -> Picture:
    before, after = np.array(start, np.float32), np.array(end, np.float32)
    if is_pil(image):
        # By least squares, as in MindSpore: the last digit decides the pixels on an edge.
        equations = [
            line
            for (u, v), (x, y) in zip(start, end, strict=True)
            for line in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
        ]
        inverse = np.linalg.lstsq(np.array(equations, float), np.ravel(start), rcond=None)[0]
        return image.transform(image.size, Image.Transform.PERSPECTIVE, inverse, int(mode))
    inverse = cv2.invert(cv2.getPerspectiveTransform(before, after))[1]
    down, along = np.indices(image.shape[:2])
    points = np.dstack([along, down, np.ones_like(down)]) @ inverse.T
    depth, unit = points[..., 2:], 1 if mode == Inter.NEAREST else 1 << _STEP_BITS
    places = points[..., :2] * np.divide(unit, depth, np.zeros_like(depth), where=depth != 0)
    return _sampled(image, np.rint(places.clip(-(2**30), 2**30)).astype(np.int32), mode, (0, 0, 0))


class Perspective(ImageTransform):
    def __init__(
        self, start_points: Points, end_points: Points, interpolation: Inter = Inter.BILINEAR
    ) -> None:
        if np.shape(start_points) != (4, 2) or np.shape(end_points) != (4, 2):
            raise located(TypeError, "Perspective needs four points (x, y) in each list.")
        self.start_points, self.end_points = start_points, end_points
        self.interpolation, self.backend = interpolation, backend_for(self, interpolation)

    def _apply(self, image: Picture) -> Picture:
        return _perspective(image, self.start_points, self.end_points, self.interpolation)


class RandomPerspective(PilTransform):
    backend: Any
    random = True

    def __init__(
        self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC
    ) -> None:
        self.distortion_scale = argument(self, "distortion_scale", distortion_scale, Probability)
        self.prob = argument(self, "prob", prob, Probability)
        self.interpolation, self.backend = interpolation, backend_for(self, interpolation)

    def _apply(self, image: Picture) -> Picture:
        if not draws.chance(self.prob):
            return image
        is_far = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        corners = is_far * (np.array(image.size) - 1)
        most = (np.array(image.size) / 2 * self.distortion_scale).astype(int)
        inwards = draws.array_generator().integers(most, size=(4, 2), endpoint=True)
        moved = corners + np.where(is_far, -inwards, inwards)
        return _perspective(image, corners.tolist(), moved.tolist(), self.interpolation)
