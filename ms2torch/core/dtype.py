"""`mindspore.dtype`."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ms2torch.core.errors import located
from ops_map.dtypes import NAMES

if TYPE_CHECKING:
    from ms2torch.core import dtype as mstype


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
    """`Float(32)` and the like give the dtype of that width."""

    def __new__(cls, name: object = None, *rest: object) -> Any:
        if isinstance(name, str):
            return super().__new__(cls)
        title = f"{cls.__name__}{name or ''}"
        for dtype in (*all_types, *_KINDS):
            if dtype.title == title:
                return dtype
        raise located(ValueError, f"there is no dtype {title}.")

    def __init__(self, name: object = None, *rest: Any) -> None:
        if isinstance(name, str):
            super().__init__(name, *rest)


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


class _Container(Type):
    """The type of a Tensor, tuple or list: of any, or of one with the given element types."""

    def _describe(self, name: str, title: str, elements: tuple[Type, ...] | None) -> None:
        self.elements = elements
        inside = "" if elements is None else f"[{','.join([str(e) for e in elements])}]"
        Type.__init__(self, name + inside.lower(), title + inside)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Container) and self.title == other.title

    def __hash__(self) -> int:
        return hash(self.title)

    def __reduce__(self) -> Any:
        return self.name if self.elements is None else (object.__new__, (type(self),), vars(self))


class TensorType(_Container):
    """`tensor_type` is this class in 1.x and an instance in 2.x, so an instance acts as both."""

    def __init__(self, element: Type | None = None) -> None:
        self._describe("tensor", "Tensor", None if element is None else (element,))

    def element_type(self) -> Type | None:
        return None if self.elements is None else self.elements[0]

    def __call__(self, element: Type | None = None) -> TensorType:
        return TensorType(element)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, TensorType)


class Tuple(_Container):
    def __init__(self, elements: Iterable[Type] | None = None) -> None:
        self._describe("tuple_", "Tuple", None if elements is None else tuple(elements))


class List(_Container):
    def __init__(self, elements: Iterable[Type] | None = None) -> None:
        self._describe("list_", "List", None if elements is None else tuple(elements))


def _class_of_type(name: str) -> type[Type]:
    return type(name, (Type,), {"__module__": __name__})


String, Dict, Slice, Ellipsis_, NoneType, FunctionType = map(
    _class_of_type, ("String", "Dict", "Slice", "Ellipsis_", "NoneType", "FunctionType")
)
none_type, function_type = NoneType, FunctionType

FROM_TORCH: dict[torch.dtype, Type] = {}


def _number(kind: type[Number], name: str) -> Type:
    dtype = getattr(torch, name.rstrip("_"))
    FROM_TORCH[dtype] = kind(name, NAMES[dtype], dtype)
    return FROM_TORCH[dtype]


bool_ = _number(Bool, "bool_")
int8 = byte = _number(Int, "int8")
int16 = short = _number(Int, "int16")
int32 = intc = _number(Int, "int32")
int64 = intp = long = _number(Int, "int64")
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
_KINDS = (number, int_, uint, float_)

#: The types of values that are not numbers.
tensor = tensor_type = TensorType()
tuple_, list_, dict_ = Tuple(), List(), Dict("dict_", "Dictionary")
string, type_none = String("string", "String"), NoneType("type_none", "None")
slice_, ellipsis = Slice("slice_", "Slice"), Ellipsis_("ellipsis", "Ellipsis")
function, type_type = FunctionType("function", "Function"), Type("type_type", "TypeType")
index_slices = Type("index_slices", "RowTensor")
sparse_tensor = coo_tensor = Type("sparse_tensor", "COOTensor")
csr_tensor = Type("csr_tensor", "CSRTensor")

int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
float_type = (float16, float32, float64, bfloat16)
complex_type = (complex64, complex128)
number_type = int_type + uint_type + float_type + complex_type
all_types = (bool_, *number_type)

_FROM_NUMPY = {np.dtype(t.name): t for t in all_types if t is not bfloat16}
_FROM_PYTHON: dict[type, Type] = {
    bool: bool_, int: int64, float: float64, complex: complex128, str: string, np.str_: string,
    tuple: tuple_, list: list_, dict: dict_, slice: slice_, type(None): type_none,
    type(...): ellipsis,
}  # fmt: skip
#: The sparse classes lie above this module, so they are known by name.
_FROM_CLASS_NAME = {"RowTensor": index_slices, "SparseTensor": coo_tensor, "COOTensor": coo_tensor}
_FROM_CLASS_NAME["CSRTensor"] = csr_tensor

#: A dtype is converted implicitly to those with a higher number.
implicit_conversion_seq = {
    dtype: place
    for place, dtype in enumerate(
        (bool_, int8, uint8, int16, int32, int64, float16, float32, float64, complex64, complex128)
    )
}


def dtype_to_nptype(type_: Type) -> Any:
    for numpy_dtype, dtype in _FROM_NUMPY.items():
        if dtype is type_:
            return numpy_dtype.type
    if type_ is bfloat16 and importlib.util.find_spec("ml_dtypes"):
        return importlib.import_module("ml_dtypes").bfloat16
    way_out = "Convert with .float() first, or install ml_dtypes for bfloat16."
    raise located(TypeError, f"NumPy has no dtype for {type_!r}.\n{way_out}")


def dtype_to_pytype(type_: Type) -> type:
    kinds: dict[type, type] = {
        Bool: bool,
        Int: int,
        UInt: int,
        Float: float,
        BFloat: float,
        Complex: complex,
        String: str,
        Tuple: tuple,
        List: list,
        NoneType: type(None),
    }
    return kinds[type(type_)]


def pytype_to_dtype(obj: object) -> Type:
    if isinstance(obj, Type):
        return obj
    if not isinstance(obj, (type, np.dtype)):
        raise located(TypeError, f"pytype_to_dtype takes a type, not {obj!r}.")
    found = _FROM_PYTHON.get(obj) if isinstance(obj, type) else None
    found = found or _FROM_NUMPY.get(np.dtype(obj).newbyteorder("="))
    if found is None:
        raise located(NotImplementedError, f"{obj!r} has no MindSpore dtype.")
    return found


def get_py_obj_dtype(obj: Any) -> Type:
    """The type of any value. That of a tuple or list does not name its elements."""
    if isinstance(obj, (Type, type)):
        return type_type if isinstance(obj, Type) else pytype_to_dtype(obj)
    if type(obj).__name__ in _FROM_CLASS_NAME:
        return _FROM_CLASS_NAME[type(obj).__name__]
    if isinstance(obj, (tuple, list)):
        return tuple_ if isinstance(obj, tuple) else list_
    if isinstance(getattr(obj, "dtype", None), Type):
        return TensorType(obj.dtype)
    return function if callable(obj) else pytype_to_dtype(type(obj))


def issubclass_(type_: object, dtype: mstype.Type) -> bool:
    if not isinstance(dtype, _Container):
        return isinstance(type_, type(dtype)) if dtype in _KINDS else type_ is dtype
    if not isinstance(type_, type(dtype)) or dtype.elements is None:
        return isinstance(type_, type(dtype))
    own = type_.elements or ()
    return len(own) == len(dtype.elements) and all(map(issubclass_, own, dtype.elements))


def parse_dtype(spelling: object) -> Type:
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
    "Int", "TensorType", "Type", "all_types", "bfloat16", "bool_", "byte", "cdouble", "cfloat",
    "complex64", "complex128", "complex_type", "double", "dtype_to_nptype", "dtype_to_pytype",
    "float16", "float32", "float64", "float_", "float_type", "get_py_obj_dtype", "half", "int8",
    "int16", "int32", "int64", "int_", "int_type", "intc", "intp", "issubclass_", "list_", "long",
    "number", "number_type", "pytype_to_dtype", "short", "single", "string", "tensor",
    "tensor_type", "tuple_", "type_none", "ubyte", "uint", "uint8", "uint16", "uint32", "uint64",
    "uint_type", "uintc", "uintp", "ushort",
]  # fmt: skip
