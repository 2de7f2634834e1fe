"""Python's operators on a Tensor. None works in place: `x += 1` rebinds x.

Methods are written out, not made by a factory: on a Tensor made inside the graph, Dynamo cannot
trace a method that holds an object in its closure.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ms2torch.core import residence, writes
from ms2torch.core.conversion import from_data
from ms2torch.core.dispatch import call, call_arithmetic
from ms2torch.core.errors import located
from ms2torch.core.residence import nearest
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, tensors_in, wrap_tensor
from ops_map import arithmetic, comparison, indexing, joining, linear_algebra, shapes, unary
from ops_map.checks import read
from ops_map.dtypes import INTEGERS, is_inexact
from ops_map.generations import is_before, means_old


def sequence_as_tensor(items: Any, like: TensorBase) -> Any:
    """A list or tuple as an operand of `like`, whose dtype it takes."""
    dtype = like._t.dtype
    if tensors_in(items):
        rows = [
            sequence_as_tensor(item, like)
            if isinstance(item, (list, tuple))
            else call(shapes.cast, item, dtype)
            for item in items
        ]
        return call(joining.stack, rows)
    return wrap_tensor(from_data(items, dtype))


def _binary(function: Any, x: Any, y: Any) -> Any:
    if isinstance(y, (list, tuple)):
        y = sequence_as_tensor(y, x)
    elif isinstance(x, (list, tuple)):
        x = sequence_as_tensor(x, y)
    return call(function, x, y)


def _is_comparable(other: Any) -> bool:
    """Anything else, a list or an array too, is simply unequal to a Tensor."""
    if other is None or isinstance(other, (str, list, tuple)):
        return False
    return isinstance(other, (TensorBase, int, float, complex, np.generic))


def _as_int_if_scalar(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple([_as_int_if_scalar(part) for part in item])
    index = nearest(item) if isinstance(item, TensorBase) else None
    return (
        read(index) if index is not None and index.ndim == 0 and index.dtype in INTEGERS else item
    )


def _gathers(index: Any) -> bool:
    """Whether this index gives a copy, where others give a view."""
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) not in (int, slice) and item is not None and item is not Ellipsis:
            return True
    return False


class TensorOperators(TensorBase):
    __slots__ = ()

    #: The x and i of `x[i]`, if this is a copy whose `__setitem__` must reach x all the same.
    _read_from: tuple[Any, Any] | None = None

    def __add__(self, other: Any) -> Any:
        return call_arithmetic(arithmetic.add, self, other, _binary)

    def __radd__(self, other: Any) -> Any:
        return _binary(arithmetic.add, other, self)

    def __sub__(self, other: Any) -> Any:
        return call_arithmetic(arithmetic.sub, self, other, _binary)

    def __rsub__(self, other: Any) -> Any:
        return _binary(arithmetic.sub, other, self)

    def __mul__(self, other: Any) -> Any:
        return call_arithmetic(arithmetic.mul, self, other, _binary)

    def __rmul__(self, other: Any) -> Any:
        return _binary(arithmetic.mul, other, self)

    def __truediv__(self, other: Any) -> Any:
        return call_arithmetic(arithmetic.div, self, other, _binary)

    def __rtruediv__(self, other: Any) -> Any:
        return _binary(arithmetic.div, other, self)

    def __floordiv__(self, other: Any) -> Any:
        return _binary(arithmetic.floor_div, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _binary(arithmetic.floor_div, other, self)

    def __mod__(self, other: Any) -> Any:
        return _binary(arithmetic.floor_mod, self, other)

    def __rmod__(self, other: Any) -> Any:
        return _binary(arithmetic.floor_mod, other, self)

    def __pow__(self, other: Any) -> Any:
        return _binary(arithmetic.pow_, self, other)

    def __rpow__(self, other: Any) -> Any:
        return _binary(arithmetic.pow_, other, self)

    def __matmul__(self, other: Any) -> Any:
        return _binary(linear_algebra.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _binary(linear_algebra.matmul, other, self)

    def __and__(self, other: Any) -> Any:
        return _binary(comparison.bitwise_and, self, other)

    def __or__(self, other: Any) -> Any:
        return _binary(comparison.bitwise_or, self, other)

    def __xor__(self, other: Any) -> Any:
        return _binary(comparison.bitwise_xor, self, other)

    def __lt__(self, other: Any) -> Any:
        return _binary(comparison.less, self, other)

    def __le__(self, other: Any) -> Any:
        return _binary(comparison.less_equal, self, other)

    def __gt__(self, other: Any) -> Any:
        return _binary(comparison.greater, self, other)

    def __ge__(self, other: Any) -> Any:
        return _binary(comparison.greater_equal, self, other)

    def __eq__(self, other: Any) -> Any:
        return call(comparison.equal, self, other) if _is_comparable(other) else False

    def __ne__(self, other: Any) -> Any:
        return call(comparison.not_equal, self, other) if _is_comparable(other) else True

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    # Python would fall back to these by itself, but Dynamo does not always.
    __iadd__, __isub__, __imul__, __itruediv__ = __add__, __sub__, __mul__, __truediv__
    __ifloordiv__, __imod__, __ipow__ = __floordiv__, __mod__, __pow__
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return call(unary.neg, self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return call(unary.abs_, self)

    def __invert__(self) -> Any:
        return call(comparison.logical_not, self)

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return self.round(ndigits or 0)

    def _number(self, what: str) -> Any:
        values = residence.readable(self)
        if values.numel() != 1:
            raise located(
                ValueError,
                f"a Tensor of shape {tuple(values.shape)} has no single {what}.\n"
                "Reduce it to one element first, as with .all(), .any() or .sum().",
            )
        return values.reshape(()).tolist()

    def __bool__(self) -> bool:
        return bool(self._number("truth value"))

    def __int__(self) -> int:
        return int(self._number("value"))

    def __float__(self) -> float:
        return float(self._number("value"))

    def __complex__(self) -> complex:
        return complex(self._number("value"))

    def __index__(self) -> int:
        if is_inexact(nearest(self).dtype):
            raise located(ValueError, "only a Tensor of integers can be an index.")
        return int(self._number("index"))

    def __len__(self) -> int:
        shape = nearest(self).shape
        if not shape:
            raise located(TypeError, "a 0-d Tensor has no length, and cannot be iterated over.")
        return shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, element: Any) -> bool:
        if not isinstance(element, (TensorBase, int, float)):
            return False
        return read(torch.any(call(comparison.equal, self, element)._t))

    def __getitem__(self, index: Any) -> Any:
        if self._t.ndim == 0 and type(index) is int:
            raise located(TypeError, "a 0-d Tensor has no axis to index.")
        if writes.views_share():
            # Read as an int, a 0-d index gives a view, as it does in MindSpore.
            index = _as_int_if_scalar(index)
            writes_back = self._read_from is not None or _gathers(index)
        elif state.graph_meaning:
            writes_back = writes.in_chained_write()
        else:
            writes_back = not is_before("write_back")
        result = call(indexing.getitem, self, index)
        if writes_back:
            result._read_from = (self, index)
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(value, (list, tuple)):
            value = sequence_as_tensor(value, self)
        if state.graph_meaning and not self._is_parameter:
            writes.note_second_name()
        call(indexing.setitem, self, index, value)
        if self._read_from is not None:
            if not state.graph_meaning:
                means_old("write_back")
            base, base_index = self._read_from
            base[base_index] = self
