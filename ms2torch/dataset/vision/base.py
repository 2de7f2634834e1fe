"""What image transforms share: the two kinds of image, and the forms of their arguments."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ms2torch.core.errors import located
from ms2torch.dataset import draws
from ms2torch.dataset.libraries import cv2
from ms2torch.dataset.transforms.composing import Implementation, Transform, is_pil
from ms2torch.dataset.vision.modes import Inter
from ops_map.signatures import positive, whole, within

#: An array of shape (height, width) or (height, width, channels), or a PIL image.
Picture: TypeAlias = Any


class ImageTransform(Transform):
    is_costly = True
    #: The one kind of image that it works on, if it does not take both.
    backend: Literal["array", "pil"] | None = None
    #: Whether axes before the last three count images.
    _takes_batches = False

    def __call__(self, *images: Any) -> Any:
        if python := self._python_form(images):
            return python(*images)
        images = tuple([self._accepted(image) for image in images])
        first = images[0]
        try:
            is_batch = self._takes_batches and not is_pil(first) and first.ndim > 3
            return self._on_batches(images) if is_batch else self._apply(*images)
        except Exception as error:
            if type(error).__module__ != "cv2":
                raise
            found = f"{first.dtype} {first.shape}"
            raise RuntimeError(f"{type(self).__name__} cannot take {found}: {error}") from error

    def _on_batches(self, batches: Sequence[np.ndarray]) -> Any:
        """What is drawn is the same for all the images, which may be the frames of a video."""
        images = [batch[index] for batch in batches for index in np.ndindex(batch.shape[:-3])]
        is_joint = self.random and len(images) > 1
        results = iter(self._apply(*images) if is_joint else map(self._apply, images))
        stacks = [np.stack([next(results) for _ in np.ndindex(b.shape[:-3])]) for b in batches]
        shapes = [batch.shape[:-3] for batch in batches]
        return one_or_all([s.reshape(n + s.shape[1:]) for s, n in zip(stacks, shapes, strict=True)])

    def _accepted(self, image: object) -> Picture:
        name = type(self).__name__
        if is_pil(image):
            is_array = self.backend == "array" or self.implementation == Implementation.C
            return np.asarray(image) if is_array and self.backend != "pil" else image
        if self.backend == "pil" or not isinstance(image, np.ndarray):
            wanted = "a PIL image" if self.backend == "pil" else "an array or a PIL image"
            raise TypeError(
                f"{name} takes {wanted}, not {type(image).__name__}. "
                "Put Decode or ToPIL before it, in the same map."
            )
        if image.ndim < 2 or (image.ndim > 3 and not self._takes_batches):
            advice = " Decode it first." if image.ndim < 2 else ""
            raise RuntimeError(f"{name}: an array of shape {image.shape} is not an image.{advice}")
        return image

    def after_function(self, values: Sequence[Any]) -> Sequence[Any]:
        """MindSpore hands a function's PIL image to the OpenCV form of the next transform."""
        if self.backend == "pil":
            return values
        return [np.asarray(value) if is_pil(value) else value for value in values]


class ArrayTransform(ImageTransform):
    backend = "array"


class PilTransform(ImageTransform):
    backend = "pil"
    is_python = True


def size_of(image: Picture) -> tuple[int, int]:
    """Height and width."""
    return image.size[::-1] if is_pil(image) else image.shape[:2]


def shaped_like(result: np.ndarray, image: np.ndarray) -> np.ndarray:
    """OpenCV drops a channel axis of size one."""
    return result[..., None] if result.ndim < image.ndim else result


def one_or_all(images: Sequence[Picture]) -> Any:
    return images[0] if len(images) == 1 else tuple(images)


def uniform(bounds: Sequence[float]) -> float:
    return draws.generator().uniform(bounds[0], bounds[1])


def backend_for(owner: ImageTransform, mode: Inter) -> Literal["array", "pil"] | None:
    """Some interpolations exist in one library only."""
    if not isinstance(mode, Inter):
        raise located(TypeError, f"{type(owner).__name__}: {mode!r} is not one of Inter.")
    needed: Any = {Inter.ANTIALIAS: "pil", Inter.AREA: "array", Inter.PILCUBIC: "array"}.get(mode)
    if needed and owner.backend not in (None, needed):
        raise located(ValueError, f"{type(owner).__name__} has no interpolation {mode.name}.")
    return needed or owner.backend


def opencv_mode(mode: Inter) -> int:
    """Only a resize has PILCUBIC; elsewhere MindSpore takes it as linear."""
    names = {Inter.NEAREST: "NEAREST", Inter.CUBIC: "CUBIC", Inter.AREA: "AREA"}
    return getattr(cv2, f"INTER_{names.get(mode, 'LINEAR')}")


def _two(name: str, value: object, error: type[Exception] = ValueError) -> Any:
    if isinstance(value, (tuple, list)) and len(value) != 2:
        raise error(f"'{name}' must hold two numbers, but is {value!r}.")
    return value


def _doubled(name: str, value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value, value)


def _rising(name: str, value: Any) -> tuple[Any, ...]:
    if value[0] > value[1]:
        raise ValueError(f"'{name}' must be (low, high), but is {value!r}.")
    return tuple(value)


def _colour(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, (tuple, list)) and len(value) != 3:
        raise TypeError(f"'{name}' must be one level or three, but is {value!r}.")
    return tuple(value) if isinstance(value, (tuple, list)) else (value,) * 3


def interval(low: float = -math.inf, high: float = math.inf, ends: str = "[]") -> Any:
    """The annotation of a pair (low, high) within bounds."""
    return Annotated[Sequence[float], _two, within(low, high, ends=ends), _rising]


def around(centre: float, low: float = -math.inf, high: float = math.inf) -> Any:
    """Like `interval`, but one number is the distance to either side of `centre`."""

    def widened(name: str, value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return value
        within(0, high - centre)(name, value)
        return max(low, centre - value), centre + value

    return Annotated[float | Sequence[float], widened, _two, within(low, high), _rising]


#: The shorter side, or (height, width).
SideOrSize: TypeAlias = Annotated[
    int | Sequence[int], partial(_two, error=TypeError), whole, positive
]
Size: TypeAlias = Annotated[SideOrSize, _doubled]
Colour: TypeAlias = Annotated[int | Sequence[int], whole, within(0, 255), _colour]
Factor: TypeAlias = Annotated[float, within(0)]


def fill_for(image: Picture, colour: tuple[int, ...]) -> Any:
    """Pillow wants one level for each band."""
    return colour if len(image.getbands()) >= 3 else colour[0]


def respelled(transform: type, module: str, **attributes: object) -> type:
    """A subclass of the same name, for one of the old modules."""
    return type(transform.__name__, (transform,), {"__module__": module, **attributes})
