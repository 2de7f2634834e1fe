"""How the functions of `mindspore.numpy` read arrays, and convert their results."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.hints import ArrayLike, DTypeLike
from ms2torch.core.wrapping import TensorBase
from ms2torch.numpy.number_types import as_dtype
from ops_map.arrays.shapes import cast
from ops_map.numpy.arrays import as_array


def to_tensor(value: object) -> Any:
    return value if isinstance(value, TensorBase) else call(as_array, value)


def to_tensors(values: ArrayLike) -> Any:
    if isinstance(values, (tuple, list)):
        return [to_tensor(value) for value in values]
    return to_tensor(values)


def cast_to(result: object, dtype: DTypeLike | None) -> Any:
    return result if dtype is None else call(cast, result, as_dtype(dtype))
