"""`mindspore.dtype`."""

from typing import Any

import numpy as np
import torch

from ms2torch.core.errors import located
from ops_map.dtypes import NAMES


class Type:
    """A dtype. There is one object for each, so they compare by identity."""

    def __init__(self, name: str, title: str, torch_dtype: torch.dtype | None = None) -> None:
        self.name = name
        self.title = title
        self.torch = torch_dtype

    def __str__(self) -> str:
        return self.title

    def __repr__(self) -> str:
        return f"mindspore.{self.name}"

    def __reduce__(self) -> str:
        return self.name


class Number(Type):
    pass


class Bool(Number):
    pass


class Int(Number):
    pass


class UInt(Number):
    pass


class Float(Number):
    pass


class BFloat(Number):
    pass


class Complex(Number):
    pass


FROM_TORCH: dict[torch.dtype, Type] = {}


def _number(kind: type[Number], name: str) -> Type:
    dtype = getattr(torch, name.rstrip("_"))
    FROM_TORCH[dtype] = kind(name, NAMES[dtype], dtype)
    return FROM_TORCH[dtype]


bool_ = _number(Bool, "bool_")
int8 = byte = _number(Int, "int8")
int16 = short = _number(Int, "int16")
int32 = intc = _number(Int, "int32")
int64 = intp = _number(Int, "int64")
uint8 = ubyte = _number(UInt, "uint8")
uint16 = ushort = _number(UInt, "uint16")
uint32 = uintc = _number(UInt, "uint32")
uint64 = uintp = _number(UInt, "uint64")
float16 = half = _number(Float, "float16")
float32 = single = _number(Float, "float32")
float64 = double = _number(Float, "float64")
bfloat16 = _number(BFloat, "bfloat16")
complex64 = cfloat = _number(Complex, "complex64")
complex128 = cdouble = _number(Complex, "complex128")

#: Kinds of type, for `issubclass_`.
number = Number("number", "Number")
int_, uint, float_ = Int("int_", "Int"), UInt("uint", "UInt"), Float("float_", "Float")
tensor = tensor_type = Type("tensor", "Tensor")

int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
float_type = (float16, float32, float64, bfloat16)
complex_type = (complex64, complex128)
number_type = int_type + uint_type + float_type + complex_type
all_types = (bool_, *number_type)

_FROM_NUMPY = {np.dtype(t.name): t for t in all_types if t is not bfloat16}
_FROM_PYTHON = {bool: bool_, int: int64, float: float64, complex: complex128}


def dtype_to_nptype(type_: Type) -> Any:
    for numpy_dtype, dtype in _FROM_NUMPY.items():
        if dtype is type_:
            return numpy_dtype.type
    raise located(TypeError, f"NumPy has no dtype for {type_!r}.\nConvert with .float() first.")


def dtype_to_pytype(type_: Type) -> type:
    kinds: dict[type, type] = {
        Bool: bool,
        Int: int,
        UInt: int,
        Float: float,
        BFloat: float,
        Complex: complex,
    }
    return kinds[type(type_)]


def pytype_to_dtype(obj: Any) -> Type:
    if isinstance(obj, Type):
        return obj
    if not isinstance(obj, (type, np.dtype)):
        raise located(TypeError, f"pytype_to_dtype takes a type, not {obj!r}.")
    found = _FROM_PYTHON.get(obj) if isinstance(obj, type) else None
    found = found or _FROM_NUMPY.get(np.dtype(obj).newbyteorder("="))
    if found is None:
        raise located(NotImplementedError, f"{obj!r} has no MindSpore dtype.")
    return found


def issubclass_(type_: Any, dtype: Any) -> bool:
    if dtype in (number, int_, uint, float_):
        return isinstance(type_, type(dtype))
    return type_ is dtype


def parse_dtype(spelling: Any) -> Type:
    """The dtype that `astype` understands: also a name, or a NumPy or Python type."""
    if isinstance(spelling, Type):
        return spelling
    if isinstance(spelling, str):
        spelling = {"int": "int64", "float": "float64", "bool": "bool_"}.get(spelling, spelling)
        for dtype in all_types:
            if dtype.name == spelling:
                return dtype
        raise located(TypeError, f"{spelling!r} is not the name of a dtype.")
    return pytype_to_dtype(spelling)


__all__ = [
    "Type",
    "all_types",
    "bfloat16",
    "bool_",
    "byte",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "complex_type",
    "double",
    "dtype_to_nptype",
    "dtype_to_pytype",
    "float16",
    "float32",
    "float64",
    "float_",
    "float_type",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "int_type",
    "intc",
    "intp",
    "issubclass_",
    "number",
    "number_type",
    "pytype_to_dtype",
    "short",
    "single",
    "tensor",
    "tensor_type",
    "ubyte",
    "uint",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uint_type",
    "uintc",
    "uintp",
    "ushort",
]  # fmt: skip
