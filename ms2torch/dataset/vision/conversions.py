"""Decoding, and changes of layout, type and scale."""

import io
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.libraries import Image, cv2
from ms2torch.dataset.rows import numpy_type
from ms2torch.dataset.transforms.columns import TypeCast
from ms2torch.dataset.transforms.composing import Transform, is_pil
from ms2torch.dataset.vision.base import ArrayTransform, ImageTransform, Picture
from ms2torch.dataset.vision.modes import ConvertMode
from ops_map.signatures import positive

__all__ = [
    "HWC2CHW", "ConvertColor", "Decode", "HsvToRgb", "LinearTransformation", "Normalize",
    "NormalizePad", "Rescale", "RgbToHsv", "ToNumpy", "ToPIL", "ToTensor", "ToType",
]  # fmt: skip


def _encoded(data: object) -> np.ndarray:
    if isinstance(data, bytes) or (isinstance(data, np.ndarray) and data.dtype.kind == "S"):
        return np.frombuffer(data if isinstance(data, bytes) else data.tobytes(), np.uint8)
    if not isinstance(data, np.ndarray) or data.ndim != 1 or data.dtype != np.uint8:
        found = f"{data.dtype} {data.shape}" if isinstance(data, np.ndarray) else type(data)
        raise TypeError(f"an encoded image is bytes or a 1-d array of uint8, not {found}.")
    return data


def _undecodable(data: np.ndarray) -> RuntimeError:
    return RuntimeError(
        f"the {data.size} bytes that start with {data[:8].tobytes()!r} are not an image, "
        "or the image is damaged or cut short."
    )


def decode_pil(data: object) -> Picture:
    data = _encoded(data)
    try:
        return Image.open(io.BytesIO(data.tobytes())).convert("RGB")
    except (OSError, SyntaxError) as error:
        raise _undecodable(data) from error


def decode_bgr(data: object) -> np.ndarray:
    """In OpenCV's order of channels, so that a caller can crop before it converts."""
    data = _encoded(data)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(data, flags) if data.size else None
    if image is None:
        # OpenCV lacks some formats, and refuses a JPEG without its end mark that MindSpore reads.
        return np.asarray(decode_pil(data))[..., ::-1]
    return image


def decode(data: object) -> np.ndarray:
    return cv2.cvtColor(decode_bgr(data), cv2.COLOR_BGR2RGB)


class Decode(Transform):
    is_costly = True

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = self.is_python = argument(self, "to_pil", to_pil, bool)
        (Image if to_pil else cv2).load()

    def __call__(self, img: object) -> Picture:
        return decode_pil(img) if self.to_pil else decode(img)


class ToPIL(Transform):
    is_python = True

    def __call__(self, img: object) -> Picture:
        if is_pil(img):
            return img
        if not isinstance(img, np.ndarray):
            raise TypeError(f"ToPIL takes an array, not {type(img).__name__}.")
        if img.ndim not in (2, 3) or (img.ndim == 3 and img.shape[2] > 4):
            raise ValueError(f"ToPIL: {img.shape} is not (height, width, up to 4 channels).")
        return Image.fromarray(img[..., 0] if img.shape[2:] == (1,) else img)


class ToNumpy(Transform):
    def _apply(self, array: np.ndarray) -> np.ndarray:
        return array


class ToType(TypeCast):
    pass


class HWC2CHW(ArrayTransform):
    is_costly = False

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(image.transpose(2, 0, 1)) if image.ndim == 3 else image


class ToTensor(ArrayTransform):
    """Channels first, divided by 255."""

    def __init__(self, output_type: object = np.float32) -> None:
        self.output_type = numpy_type(output_type)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        planes = np.atleast_3d(image).transpose(2, 0, 1).astype(np.float32, order="C")
        planes /= 255
        return planes.astype(self.output_type, copy=False)


class Rescale(Transform):
    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = np.float32(rescale), np.float32(shift)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return image.astype(np.float32) * self.rescale + self.shift


class Normalize(ArrayTransform):
    #: `py_transforms` keeps the image's float dtype, and refuses integers.
    _keeps_dtype = False

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean = argument(self, "mean", mean, Sequence[float])
        self.std = argument(self, "std", std, Annotated[Sequence[float], positive])
        self.is_hwc = argument(self, "is_hwc", is_hwc, bool)
        if len(mean) != len(std):
            raise located(ValueError, f"Normalize: mean {mean} and std {std} differ in length.")

    _takes_batches = True

    def _apply(self, image: np.ndarray) -> np.ndarray:
        if self._keeps_dtype and image.dtype.kind != "f":
            raise NotImplementedError(f"Normalize: the image is {image.dtype}. Use ToTensor first.")
        channels = 1 if image.ndim == 2 else image.shape[2 if self.is_hwc else 0]
        if len(self.mean) not in (1, channels):
            layout = "last" if self.is_hwc else "first"
            raise RuntimeError(
                f"Normalize: there are {len(self.mean)} means, but an image of shape {image.shape} "
                f"with its channels {layout} has {channels}."
            )
        result = image.astype(image.dtype if self._keeps_dtype else np.float32, order="C")
        # NumPy is slow along an axis of three, so the constants are repeated for a whole line.
        lines = result.reshape(len(result), -1)
        constants = np.array([self.mean, self.std], result.dtype)
        if self.is_hwc:
            mean, std = np.tile(constants, lines.shape[1] // len(self.mean))
        else:
            mean, std = constants[..., None]
        lines -= mean
        lines /= std
        return result


class NormalizePad(Normalize):
    """Adds a channel of zeros."""

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        dtype: str = "float32",
        is_hwc: bool = True,
    ) -> None:
        super().__init__(mean, std, is_hwc)
        self.dtype = argument(self, "dtype", dtype, Literal["float32", "float16"])

    def _apply(self, image: np.ndarray) -> np.ndarray:
        axis = 2 if self.is_hwc else 0
        result = super()._apply(np.expand_dims(image, axis) if image.ndim == 2 else image)
        return np.insert(result, result.shape[axis], 0, axis).astype(self.dtype)


class ConvertColor(ArrayTransform):
    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = argument(self, "convert_mode", convert_mode, ConvertMode)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(image, int(self.convert_mode))


class _ChannelTransform(ImageTransform):
    """For an image or a batch of them, with its three channels first unless `is_hwc`."""

    backend = "array"
    is_python = _takes_batches = True

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = argument(self, "is_hwc", is_hwc, bool)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        pixels = image if self.is_hwc else np.moveaxis(image, 0, -1)
        if pixels.shape[2:] != (3,):
            raise TypeError(f"{type(self).__name__}: {image.shape} has not three channels.")
        result = self._converted(pixels)
        return result if self.is_hwc else np.moveaxis(result, -1, 0)

    def _converted(self, pixels: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class RgbToBgr(_ChannelTransform):
    def _converted(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[..., ::-1].copy()


#: OpenCV gives the hue in degrees, and MindSpore in turns.
_DEGREES = np.array([360.0, 1, 1])


class RgbToHsv(_ChannelTransform):
    def _converted(self, pixels: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2HSV) / _DEGREES


class HsvToRgb(_ChannelTransform):
    def _converted(self, pixels: np.ndarray) -> np.ndarray:
        hsv = (pixels * _DEGREES).astype(np.float32)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).astype(np.float64)


class LinearTransformation(Transform):
    is_python = is_costly = True

    def __init__(self, transformation_matrix: np.ndarray, mean_vector: np.ndarray) -> None:
        self.matrix = argument(self, "transformation_matrix", transformation_matrix, np.ndarray)
        self.mean_vector = argument(self, "mean_vector", mean_vector, np.ndarray)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return ((image.ravel() - self.mean_vector) @ self.matrix).reshape(image.shape)
