"""The dtypes and constants. Here `int` and `float` mean 32 bits."""

import math

import numpy as np

from ms2torch.core.dtype import (
    FROM_TORCH,
    Type,
    bool_,
    dtype_to_nptype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    pytype_to_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ms2torch.core.errors import located
from ms2torch.core.hints import DTypeLike
from ms2torch.core.wrapping import TensorBase, unwrap
from ops_map.numpy import arrays

int_, uint, float_ = int32, uint32, float32
inf = PINF = math.inf
NINF = -math.inf
nan, pi = math.nan, math.pi

_SIZED = (int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, float32, float64)
dtype_map = {"int": int_, "uint": uint, "float": float_, "bool": bool_}
dtype_map.update({np.dtype(dtype_to_nptype(dtype)).name: dtype for dtype in _SIZED})
#: Compared by identity, since Dynamo cannot trace a call of `np.dtype`.
_CLASSES = [(int, int_), (float, float_), (bool, bool_), (np.bool_, bool_)]
_CLASSES += [(getattr(np, dtype.name), dtype) for dtype in _SIZED]
numeric_types = ["int_", "float_", "bool_", *[dtype.name for dtype in _SIZED]]

__all__ = ["NINF", "PINF", "inf", "nan", "numeric_types", "pi", "promote_types", "result_type"]
__all__ += ["bool_", "float16", "float32", "float64", "float_", "int8", "int16", "int32", "int64"]
__all__ += ["int_", "uint", "uint8", "uint16", "uint32", "uint64"]


def as_dtype(spelling: object) -> Type:
    """The dtype that a dtype, its name, or a Python or NumPy type stands for."""
    if isinstance(spelling, Type) and spelling.torch is not None:
        return spelling
    for kind, dtype in _CLASSES:
        if spelling is kind:
            return dtype
    if isinstance(spelling, str) and spelling.lower() in dtype_map:
        return dtype_map[spelling.lower()]
    if isinstance(spelling, (type, np.dtype)):
        return pytype_to_dtype(spelling)
    raise located(
        TypeError,
        f"mindspore.numpy: {spelling!r} is no dtype.\n"
        f"Pass one such as mindspore.float32, or one of the names {', '.join(dtype_map)}.",
    )


def promote_types(type1: DTypeLike, type2: DTypeLike) -> Type:
    return FROM_TORCH[arrays.promote_types(unwrap(as_dtype(type1)), unwrap(as_dtype(type2)))]


def _dtype_of(value: object) -> Type:
    if isinstance(value, TensorBase):
        return FROM_TORCH[value._t.dtype]
    if isinstance(value, str) and value not in dtype_map:
        return as_dtype(np.dtype(value))
    return as_dtype(type(value) if isinstance(value, (bool, int, float)) else value)


def result_type(*arrays_and_dtypes: object) -> Type:
    if not arrays_and_dtypes:
        raise located(ValueError, "numpy.result_type: at least one array or dtype is needed.")
    dtype = bool_
    for value in arrays_and_dtypes:
        dtype = promote_types(dtype, _dtype_of(value))
    return dtype
