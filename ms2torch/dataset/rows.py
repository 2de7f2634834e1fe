"""A row, and the passage between the program's values and the arrays that a row holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import wrap_host

#: A column whose name starts so is not given by an iterator, unless it is renamed.
HIDDEN = "_meta-"


class Row(NamedTuple):
    #: An array or a dict for each column. Nothing else refers to their memory.
    values: list[Any]
    #: Where it was read, for messages.
    origin: str


class PipelineError(RuntimeError):
    """A row could not be made. Whatever the cause, MindSpore raises RuntimeError."""


def failure(step: str, origin: str, error: BaseException) -> PipelineError:
    return PipelineError(f"{step} failed on {origin}: {type(error).__name__}: {error}")


def as_column(value: object) -> Any:
    """A copy, since programs refill the buffers that they yield."""
    if isinstance(value, dict):
        return dict(value)
    array = np.array(value.asnumpy() if isinstance(value, Tensor) else value)
    if array.dtype.kind == "O":
        raise TypeError(
            f"a column holds numbers, text, bytes or a dict, but got {type(value).__name__} "
            f"{value!r:.80}."
        )
    return array


def as_columns(result: object) -> list[Any]:
    """What a function returned: only a tuple is several columns."""
    return [as_column(value) for value in (result if isinstance(result, tuple) else (result,))]


def plain(value: object) -> Any:
    """A column as the program may use it: transforms leave views and read-only arrays."""
    if isinstance(value, dict):
        return {key: _array_if_scalar(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and not (value.flags.c_contiguous and value.flags.writeable):
        return np.array(value, order="C")
    return value


def _array_if_scalar(item: object) -> Any:
    return np.array(item) if isinstance(item, (int, float, str, bytes, np.generic)) else plain(item)


def as_tensor(value: object) -> Any:
    """Text and bytes stay arrays."""
    if isinstance(value, dict):
        return {key: as_tensor(_copied(item)) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        # Naming the dtype by kind and size makes longlong the int64 that torch knows.
        native = value.astype(f"{value.dtype.kind}{value.dtype.itemsize}", copy=False)
        array = np.require(native.view(native.dtype.str), requirements=("C", "W"))
        return wrap_host(torch.from_numpy(array), is_batch=True)
    return value


def _copied(item: object) -> Any:
    return item.copy() if isinstance(item, np.ndarray) else item


def type_name(typed: np.ndarray | np.dtype) -> str:
    dtype = typed if isinstance(typed, np.dtype) else typed.dtype
    return {"U": "string", "S": "bytes"}.get(dtype.kind, dtype.name)


def numpy_type(kind: Any) -> np.dtype:
    """From one of MindSpore's dtypes, or of NumPy's."""
    if isinstance(kind, mstype.Type):
        return np.dtype(str if kind is mstype.string else mstype.dtype_to_nptype(kind))
    return np.dtype(kind)


def stack(name: str, values: Sequence[Any], origins: Sequence[str]) -> Any:
    first = values[0]
    if isinstance(first, dict):
        return {key: _stack_items([value[key] for value in values]) for key in first}
    for value, origin in zip(values, origins, strict=True):
        same_type = value.dtype == first.dtype or type_name(value) == type_name(first)
        if value.shape != first.shape or not same_type:
            raise PipelineError(
                f"batch: column '{name}' is {type_name(first)} {first.shape} in {origins[0]}, but "
                f"{type_name(value)} {value.shape} in {origin}.\n"
                "  Give the rows one shape and type with map(), or use padded_batch()."
            )
    return np.array(values, order="C")


def _stack_items(items: list[Any]) -> Any:
    arrays = [_array_if_scalar(item) for item in items]
    if all(isinstance(a, np.ndarray) and a.shape == arrays[0].shape for a in arrays):
        return np.array(arrays)
    return arrays


def pad_end(array: np.ndarray, shape: Sequence[int], value: object) -> np.ndarray:
    """`array` filled up, or cut, to `shape`. None fills with zeros or empty strings."""
    if len(shape) != array.ndim:
        raise ValueError(f"an array of shape {array.shape} cannot be padded to {tuple(shape)}.")
    dtype = array.dtype
    if value is not None:
        filler = np.asarray(value)
        if (filler.dtype.kind in "US") != (dtype.kind in "US"):
            raise TypeError(f"a column of {type_name(array)} cannot be padded with {value!r}.")
        dtype = np.result_type(dtype, filler.dtype) if dtype.kind in "US" else dtype
    padded = np.zeros(shape, dtype)
    if value is not None:
        padded[...] = filler.astype(dtype)
    kept = tuple(slice(min(pair)) for pair in zip(shape, array.shape, strict=True))
    padded[kept] = array[kept]
    return padded


def as_names(owner: str, name: str, value: object) -> list[str]:
    """An argument that names no column, one, or several."""
    names = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(names, (list, tuple)) or not all(isinstance(item, str) for item in names):
        raise TypeError(f"{owner}: '{name}' must be a column's name or a list of them: {value!r}.")
    if len(set(names)) != len(names) or "" in names:
        raise ValueError(f"{owner}: '{name}' holds an empty or repeated name: {value!r}.")
    return list(names)


def positions(owner: str, wanted: Sequence[str], columns: Sequence[str]) -> list[int]:
    for name in wanted:
        if name not in columns:
            raise PipelineError(f"{owner}: there is no column '{name}' among {list(columns)}.")
    return [columns.index(name) for name in wanted]


def replaced(old: Sequence[Any], places: Sequence[int], new: Sequence[Any]) -> list[Any]:
    """The columns after a map. As many results as inputs take their places; else they lead."""
    if len(places) != len(new):
        return [*new, *[item for place, item in enumerate(old) if place not in places]]
    result = list(old)
    for place, item in zip(places, new, strict=True):
        result[place] = item
    return result
