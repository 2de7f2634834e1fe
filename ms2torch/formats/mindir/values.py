"""Constants, attributes and types, between protobuf and Python.

Up to 1.5 a text beside each value, `ref_attr_name`, gives its kind and its nesting.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ms2torch.formats.files import Damaged
from ms2torch.formats.mindir.graphs import Monad, TensorType, Unreadable
from ms2torch.formats.mindir.messages import Kind
from ms2torch.formats.weights import raw_bytes

_SPELLINGS = {"FLOAT": "float32", "DOUBLE": "float64"}
_DTYPES = {
    kind.value: getattr(torch, _SPELLINGS.get(kind.name, kind.name.lower()))
    for kind in Kind
    if Kind.FLOAT <= kind <= Kind.BFLOAT16 and kind != Kind.STRING
}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_DTYPES[17] = torch.float64
_WHOLE = {number for number, dtype in _DTYPES.items() if "int" in str(dtype)}
_MONADS = (Kind.UMONAD, Kind.IOMONAD)
_DEEPEST = 64


def text(value: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def tensor_of(message: Any, content: bytes) -> torch.Tensor:
    name, shape = text(message.name), tuple(message.dims)
    if message.compression_type:
        raise Damaged(f"{name!r} was compressed by MindSpore Lite, which is not supported")
    if (dtype := _DTYPES.get(message.data_type)) is None:
        raise Damaged(f"{name!r} has the unknown type {message.data_type}")
    if min(shape, default=0) < 0 or len(shape) > 64 or math.prod(filter(None, shape)) >> 59:
        raise Damaged(f"{name!r} has the impossible shape {shape!r:.80}")
    if (size := math.prod(shape) * dtype.itemsize) != len(content):
        raise Damaged(f"{name!r} has {len(content)} bytes, but its shape {shape} needs {size}")
    if not size:
        return torch.empty(shape, dtype=dtype)
    data = torch.from_numpy(np.frombuffer(content, np.uint8).copy())
    return (data != 0 if dtype == torch.bool else data.view(dtype)).reshape(shape)


def _tensor_or_dtype(message: Any) -> Any:
    if message.HasField("raw_data") or message.dims:
        is_text = message.data_type == Kind.STRING
        return Unreadable("Tensor of text") if is_text else tensor_of(message, message.raw_data)
    return _DTYPES.get(message.data_type, Unreadable("dtype"))


def _scalars(message: Any) -> list[Any]:
    """A float has the shortest digits that give the same float32, so that 1e-5 reads as such."""
    if message.type == Kind.STRING:
        return [text(value) for value in message.strings or [message.s]]
    if message.type == Kind.FLOAT:
        return [float(str(np.float32(value))) for value in message.floats or [message.f]]
    if message.type == Kind.DOUBLE:
        return list(message.doubles or [message.d])
    if message.type == Kind.BOOL or message.type in _WHOLE:
        return [
            (bool if message.type == Kind.BOOL else int)(i) for i in message.ints or [message.i]
        ]
    if message.type in (Kind.TENSOR, Kind.TENSORS):
        return [_tensor_or_dtype(tensor) for tensor in message.tensors]
    return []


def _nested(pattern: str, items: Iterator[Any]) -> Any:
    """`Tuple[value1,List[value2,],],` with the next item in the place of each word."""
    stack: list[list[Any]] = [[]]
    for word in re.findall(r"\w+\[?|\]", pattern):
        if word.endswith("[") and len(stack) < _DEEPEST:
            stack.append([])
        elif word == "]" and len(stack) > 1:
            inner = stack.pop()
            stack[-1].append(tuple(inner))
        else:
            stack[-1].append(Monad() if "Monad" in word else next(items, Unreadable("sequence")))
    return stack[0][0] if stack[0] else None


def value_of(message: Any) -> Any:
    """A list becomes a tuple."""
    old_kind, _, pattern = text(message.ref_attr_name).partition(":")
    if message.type in (Kind.TUPLE, Kind.LIST):
        return tuple(map(value_of, message.values))
    if message.type in _MONADS or old_kind == "Monad":
        return Monad()
    if message.type == Kind.NONE or old_kind == "none":
        return None
    if "[" in pattern:
        if sum(map(bool, (message.ints, message.floats, message.doubles, message.strings))) > 1:
            return Unreadable("sequence of several types")
        return _nested(pattern, iter(_scalars(message)))
    name = Kind(message.type).name if message.type in list(Kind) else str(message.type)
    return next(iter(_scalars(message)), Unreadable(name))


def tensor_type(message: Any) -> TensorType | None:
    dtype = _DTYPES.get(message.data_type)
    return dtype and TensorType(dtype, tuple(message.dims))


def type_of(message: Any) -> Any:
    types = [tensor_type(tensor) for tensor in message.tensors]
    if message.type in (Kind.TUPLE, Kind.LIST):
        return tuple(map(type_of, message.values))
    if message.type in _MONADS:
        return Monad()
    if message.type == Kind.SCALAR:
        return TensorType(types[0].dtype, None) if types and types[0] else None
    if pattern := text(message.ref_attr_name).partition("shape:")[2]:
        found = _nested(pattern, iter([*types, *[None] * len(pattern)]))
        return None if isinstance(found, Unreadable) else found
    return types[0] if types else None


def put_tensor(message: Any, dtype: torch.dtype, shape: Any, values: Any = None) -> None:
    message.data_type = _NUMBERS[dtype]
    message.dims.extend(shape)
    if values is not None:
        message.raw_data = bytes(raw_bytes(values))


def put_value(message: Any, value: Any, is_item: bool = False) -> None:
    """An item of a sequence has its scalar in the repeated field."""
    if value is None or isinstance(value, Monad):
        message.type = Kind.NONE if value is None else Kind.UMONAD
    elif isinstance(value, (tuple, list)):
        message.type = Kind.TUPLE
        for item in value:
            put_value(message.values.add(), item, is_item=True)
    elif isinstance(value, torch.dtype):
        message.type = Kind.TENSORS
        put_tensor(message.tensors.add(name="value0"), value, ())
    elif isinstance(value, torch.Tensor):
        message.type = Kind.TENSORS
        put_tensor(message.tensors.add(name="value0"), value.dtype, value.shape, value)
    else:
        message.type, single, repeated = _FIELDS[type(value)]
        value = value.encode() if isinstance(value, str) else value + 0
        if is_item:
            getattr(message, repeated).append(value)
        else:
            setattr(message, single, value)


_FIELDS = {
    bool: (Kind.BOOL, "i", "ints"),
    int: (Kind.INT64, "i", "ints"),
    float: (Kind.FLOAT, "f", "floats"),
    str: (Kind.STRING, "s", "strings"),
}


def put_type(message: Any, kind: Any) -> None:
    if isinstance(kind, TensorType):
        message.type = Kind.SCALAR if kind.shape is None else Kind.TENSORS
        put_tensor(message.tensors.add(), kind.dtype, (0,) if kind.shape is None else kind.shape)
    elif isinstance(kind, Monad):
        message.type = Kind.UMONAD
    else:
        message.type = Kind.TUPLE
        for item in kind:
            put_type(message.values.add(), item)
