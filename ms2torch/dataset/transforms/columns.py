"""The transforms of `mindspore.dataset.transforms`, for columns of any kind."""

import operator
from collections.abc import Sequence
from enum import IntEnum
from types import EllipsisType
from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import DTypeLike
from ms2torch.dataset.rows import numpy_type, pad_end, type_name
from ms2torch.dataset.transforms.composing import Transform
from ops_map.signatures import PositiveInt, Probability

__all__ = [
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "Relational",
    "Slice",
    "TypeCast",
    "Unique",
]


class Relational(IntEnum):
    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


def _like(owner: Transform, value: object, array: np.ndarray) -> np.ndarray:
    """A constant in the column's type, as MindSpore converts it."""
    constant, is_text = np.asarray(value), array.dtype.kind in "US"
    if (constant.dtype.kind in "US") != is_text:
        raise RuntimeError(f"{type(owner).__name__}: {value!r} is no {type_name(array)}.")
    return constant if is_text else constant.astype(array.dtype)


class TypeCast(Transform):
    def __init__(self, data_type: DTypeLike) -> None:
        self.data_type = numpy_type(data_type)

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return array.astype(self.data_type)


class OneHot(Transform):
    """The result has the label's dtype, or float64 if it is smoothed."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = argument(self, "num_classes", num_classes, PositiveInt)
        self.smoothing_rate = argument(self, "smoothing_rate", smoothing_rate, Probability)

    def _hot(self, labels: np.ndarray) -> np.ndarray:
        if labels.dtype.kind not in "iu":
            raise RuntimeError(f"OneHot: labels must be integers, not {type_name(labels)}.")
        if ((labels >= self.num_classes) | (labels < -self.num_classes)).any():
            raise RuntimeError(f"OneHot: the label {labels} is outside {self.num_classes} classes.")
        return labels[..., None].astype(np.int64) % self.num_classes == np.arange(self.num_classes)

    def _smoothed(self, hot: np.ndarray) -> np.ndarray:
        return (1 - self.smoothing_rate) * hot + self.smoothing_rate / self.num_classes

    def _apply(self, labels: np.ndarray) -> np.ndarray:
        hot = self._hot(labels.squeeze())
        return self._smoothed(hot) if self.smoothing_rate else hot.astype(labels.dtype)


class OneHotOp(OneHot):
    """The spelling of `py_transforms`, which keeps every axis and gives float64."""

    def _apply(self, labels: np.ndarray) -> np.ndarray:
        return self._smoothed(self._hot(labels))


class Fill(Transform):
    def __init__(self, fill_value: float | Sequence[float]) -> None:
        self.fill_value = argument(self, "fill_value", fill_value, str | bytes | float | bool)

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return np.full(array.shape, _like(self, self.fill_value, array))


class Slice(Transform):
    """One index, list of indices or slice for each leading axis. No axis is dropped."""

    def __init__(self, *slices: Any) -> None:
        kinds = bool | int | list | slice | EllipsisType | None
        given = [argument(self, "a slice", part, kinds) for part in slices]
        self.slices = [None if p is True else [p] if isinstance(p, int) else p for p in given]

    def _apply(self, array: np.ndarray) -> np.ndarray:
        for axis, part in enumerate(self.slices):
            if part is not None and part is not Ellipsis:
                try:
                    array = array[(slice(None),) * axis + (part,)]
                except IndexError as error:
                    raise RuntimeError(f"Slice: {error}.") from None
        return array


class Mask(Transform):
    def __init__(
        self, operator: Relational, constant: object, dtype: object = mstype.bool_
    ) -> None:
        self.operator = argument(self, "operator", operator, Relational)
        self.constant, self.dtype = constant, numpy_type(dtype)

    def _apply(self, array: np.ndarray) -> np.ndarray:
        compare = getattr(operator, self.operator.name.lower())
        return np.asarray(compare(array, _like(self, self.constant, array))).astype(self.dtype)


class PadEnd(Transform):
    def __init__(self, pad_shape: Sequence[int | None], pad_value: object = None) -> None:
        self.pad_shape = argument(self, "pad_shape", pad_shape, list | tuple)
        self.pad_value = pad_value
        for size in pad_shape:
            argument(self, "a size", 1 if size is None else size, PositiveInt)

    def _apply(self, array: np.ndarray) -> np.ndarray:
        if array.ndim != len(self.pad_shape):
            raise RuntimeError(f"PadEnd: {array.shape} cannot be padded to {self.pad_shape}.")
        shape = [array.shape[i] if size is None else size for i, size in enumerate(self.pad_shape)]
        return pad_end(array, shape, self.pad_value)


class Concatenate(Transform):
    def __init__(
        self, axis: int = 0, prepend: np.ndarray | None = None, append: np.ndarray | None = None
    ) -> None:
        if axis not in (0, -1):
            raise located(ValueError, f"Concatenate joins 1-d columns, so axis cannot be {axis}.")
        self.prepend, self.append = prepend, append

    def _apply(self, *arrays: np.ndarray) -> np.ndarray:
        parts = [np.asarray(p) for p in (self.prepend, *arrays, self.append) if p is not None]
        if len({type_name(part) for part in parts}) > 1 or any(part.ndim != 1 for part in parts):
            found = [f"{type_name(part)} {part.shape}" for part in parts]
            raise RuntimeError(f"Concatenate needs 1-d arrays of one type, but got {found}.")
        return np.concatenate(parts)


class Duplicate(Transform):
    def _apply(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return array, array.copy()


class Unique(Transform):
    """The values in order of first appearance, each item's place among them, and their counts."""

    def _apply(self, array: np.ndarray) -> tuple[np.ndarray, ...]:
        values, first, places, counts = np.unique(array.ravel(), True, True, True)
        order = np.argsort(first)
        return values[order], np.argsort(order)[places].astype("i4"), counts[order].astype("i4")
