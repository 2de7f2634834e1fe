"""Reading, writing, encoding and measuring images. Their channels are red, green and blue."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.dataset.libraries import cv2
from ms2torch.dataset.transforms.composing import is_pil
from ms2torch.dataset.vision.base import Picture
from ms2torch.dataset.vision.modes import ImageReadMode

__all__ = [
    "encode_jpeg", "encode_png", "get_image_num_channels", "get_image_size", "read_file",
    "read_image", "write_file", "write_jpeg", "write_png",
]  # fmt: skip

FilePath: TypeAlias = str | os.PathLike
Array: TypeAlias = np.ndarray | Tensor


def _shape(owner: str, image: Picture) -> tuple[int, ...]:
    """Height, width and channels."""
    if is_pil(image):
        return image.height, image.width, len(image.getbands())
    shape = argument(owner, "image", image, np.ndarray).shape
    if len(shape) < 2:
        raise located(RuntimeError, f"{owner}: an array of shape {shape} is not an image.")
    return (*shape, 1) if len(shape) == 2 else shape[-3:]


def get_image_size(image: Picture) -> list[int]:
    return list(_shape("get_image_size", image)[:2])


def get_image_num_channels(image: Picture) -> int:
    return _shape("get_image_num_channels", image)[2]


def _bytes(owner: str, name: str, value: Array) -> np.ndarray:
    value = argument(owner, name, value, Array)
    array = value.asnumpy() if isinstance(value, Tensor) else value
    if array.dtype != np.uint8:
        raise located(RuntimeError, f"{owner}: '{name}' must hold uint8, not {array.dtype}.")
    return array


def _setting(owner: str, name: str, value: int, low: int, high: int) -> int:
    if not low <= argument(owner, name, value, int) <= high:
        raise located(RuntimeError, f"{owner}: '{name}' is from {low} to {high}, not {value}.")
    return value


def _encoded(owner: str, image: Array, suffix: str, settings: list[int]) -> np.ndarray:
    pixels = _bytes(owner, "image", image)
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,)) or not pixels.size:
        raise located(RuntimeError, f"{owner}: {pixels.shape} is no image of 1 or 3 channels.")
    return cv2.imencode(suffix, np.atleast_3d(pixels)[..., ::-1].copy(), settings)[1].ravel()


def encode_jpeg(image: Array, quality: int = 75) -> np.ndarray:
    quality = _setting("encode_jpeg", "quality", quality, 1, 100)
    return _encoded("encode_jpeg", image, ".jpg", [cv2.IMWRITE_JPEG_QUALITY, quality])


def encode_png(image: Array, compression_level: int = 6) -> np.ndarray:
    level = _setting("encode_png", "compression_level", compression_level, 0, 9)
    strategy = [cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE]
    return _encoded("encode_png", image, ".png", [cv2.IMWRITE_PNG_COMPRESSION, level, *strategy])


def read_file(filename: FilePath) -> np.ndarray:
    try:
        return np.fromfile(argument("read_file", "filename", filename, FilePath), np.uint8)
    except OSError as error:
        raise located(RuntimeError, f"the file cannot be read: {error}.") from error


def read_image(filename: FilePath, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Of shape (height, width, 1 or 3). As in MindSpore, no mode keeps an alpha channel."""
    flag = getattr(cv2, f"IMREAD_{argument('read_image', 'mode', mode, ImageReadMode).name}")
    data = read_file(filename)
    image = cv2.imdecode(data, flag) if data.size else None
    if image is None:
        raise located(RuntimeError, f"{filename} is not an image, or is damaged or cut short.")
    return np.atleast_3d(image)[..., 2::-1].copy()


def write_file(filename: FilePath, data: Array) -> None:
    path = Path(argument("write_file", "filename", filename, FilePath))
    content = _bytes("write_file", "data", data)
    if content.size and content.ndim != 1:
        raise located(RuntimeError, f"write_file: 'data' must have one axis, not {content.shape}.")
    try:
        path.write_bytes(content.tobytes())
    except OSError as error:
        raise located(RuntimeError, f"the file cannot be written: {error}.") from error


def write_jpeg(filename: FilePath, image: Array, quality: int = 75) -> None:
    write_file(filename, encode_jpeg(image, quality))


def write_png(filename: FilePath, image: Array, compression_level: int = 6) -> None:
    write_file(filename, encode_png(image, compression_level))
