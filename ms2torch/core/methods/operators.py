"""Python's operators on a Tensor. `x += 1` rebinds x, except in the graphs of late releases.

Methods are written out, not made by a factory: on a Tensor made inside the graph, Dynamo cannot
trace a method that holds an object in its closure.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ms2torch.core import writes
from ms2torch.core.conversion import from_data
from ms2torch.core.dispatch import call, call_arithmetic, is_unwatched
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.hardware.residence import nearest
from ms2torch.core.methods import item_assignment
from ms2torch.core.state import state
from ms2torch.core.tracing.skipped_updates import truth_to_assume
from ms2torch.core.wrapping import TensorBase, tensors_in, wrap_tensor
from ops_map.arrays import assignment, indexing, joining, shapes
from ops_map.checks import read
from ops_map.dtypes import INTEGERS, is_inexact
from ops_map.environment import environment
from ops_map.generations import follows_torch, is_before, means_old
from ops_map.linalg import products
from ops_map.math import arithmetic, comparison, unary

if TYPE_CHECKING:
    from ms2torch.core.hints import Operand
    from ms2torch.core.tensor import Tensor


def sequence_as_tensor(items: Any, like: TensorBase) -> Tensor:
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


def _augmented(x: TensorBase, result: object) -> Any:
    """What `x += y` binds x to. In place, every other name of the Tensor sees the result too."""
    if not state.graph_meaning or is_before("augmented") or not isinstance(result, TensorBase):
        return result
    if result._t.shape != x._t.shape or result._t.dtype != x._t.dtype:
        return result
    if x._is_parameter:
        call(assignment.assign, x, result)
        return result
    writes.take_place_of(x, result)
    x._is_augmented = True
    return x


def _binary(function: Callable[..., Any], x: Any, y: Any) -> Tensor:
    if isinstance(y, (list, tuple)):
        y = sequence_as_tensor(y, x)
    elif isinstance(x, (list, tuple)):
        x = sequence_as_tensor(x, y)
    return call(function, x, y)


def _is_comparable(other: object) -> bool:
    """Anything else, a list or an array too, is simply unequal to a Tensor."""
    if other is None or isinstance(other, (str, list, tuple)):
        return False
    return isinstance(other, (TensorBase, int, float, complex, np.generic))


_BOUNDS = {int, NoneType}


def _as_int_if_scalar(item: object) -> Any:
    if isinstance(item, tuple):
        return tuple([_as_int_if_scalar(part) for part in item])
    index = nearest(item) if isinstance(item, TensorBase) else None
    return (
        read(index) if index is not None and index.ndim == 0 and index.dtype in INTEGERS else item
    )


def _only_slices(index: object) -> bool:
    """Whether torch gives the same view for this index as MindSpore."""
    ellipses = 0
    for item in index if type(index) is tuple else (index,):
        if type(item) is slice:
            if item.step is not None or not {type(item.start), type(item.stop)} <= _BOUNDS:
                return False
        elif item is Ellipsis:
            ellipses += 1
        elif item is not None:
            return False
    return ellipses < 2


def _gathers(index: object) -> bool:
    """Whether this index gives a copy, where others give a view."""
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) not in (int, slice) and item is not None and item is not Ellipsis:
            return True
    return False


def _ints_apart(index: object) -> tuple[tuple[Any, ...], tuple[Any, ...]] | None:
    """Two indices to take in turn, where the ints come before the arrays, as in torch."""
    if environment.target != "Ascend" or not isinstance(index, tuple) or not writes.views_share():
        return None
    items = _as_int_if_scalar(index)
    if not _gathers(items) or int not in map(type, items) or not follows_torch("index_order"):
        return None
    first: list[Any] = []
    for item in items:
        if type(item) is int or item is Ellipsis:
            first.append(item)
        elif item is not None and not isinstance(item, bool):
            is_mask = isinstance(item, TensorBase) and item._t.dtype == torch.bool
            first += [slice(None)] * (item._t.ndim if is_mask else 1)
    return tuple(first), tuple([item for item in items if type(item) is not int])


class TensorOperators(TensorBase):
    __slots__ = ()

    #: The x and i of `x[i]`, if this is a copy whose `__setitem__` must reach x all the same.
    _read_from: tuple[Any, Any] | None = None

    def __add__(self, other: Operand) -> Tensor:
        return call_arithmetic(arithmetic.add, self, other, _binary)

    def __radd__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.add, other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return call_arithmetic(arithmetic.sub, self, other, _binary)

    def __rsub__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.sub, other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return call_arithmetic(arithmetic.mul, self, other, _binary)

    def __rmul__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.mul, other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        return call_arithmetic(arithmetic.div, self, other, _binary)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.div, other, self)

    def __floordiv__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.floor_div, self, other)

    def __rfloordiv__(self, other: Operand) -> Any:
        return _binary(arithmetic.floor_div, other, self)

    def __mod__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.floor_mod, self, other)

    def __rmod__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.floor_mod, other, self)

    def __pow__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.pow_, self, other)

    def __rpow__(self, other: Operand) -> Tensor:
        return _binary(arithmetic.pow_, other, self)

    def __matmul__(self, other: Operand) -> Tensor:
        return _binary(products.matmul, self, other)

    def __rmatmul__(self, other: Operand) -> Any:
        return _binary(products.matmul, other, self)

    def __and__(self, other: Operand) -> Tensor:
        return _binary(comparison.bitwise_and, self, other)

    def __or__(self, other: Operand) -> Tensor:
        return _binary(comparison.bitwise_or, self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return _binary(comparison.bitwise_xor, self, other)

    def __lt__(self, other: Operand) -> Tensor:
        return _binary(comparison.less, self, other)

    def __le__(self, other: Operand) -> Tensor:
        return _binary(comparison.less_equal, self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return _binary(comparison.greater, self, other)

    def __ge__(self, other: Operand) -> Tensor:
        return _binary(comparison.greater_equal, self, other)

    def __eq__(self, other: object) -> Any:
        return call(comparison.equal, self, other) if _is_comparable(other) else False

    def __ne__(self, other: object) -> Any:
        return call(comparison.not_equal, self, other) if _is_comparable(other) else True

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    # Python would fall back to this by itself, but Dynamo does not always.
    __ipow__ = __pow__
    __hash__ = object.__hash__

    def __iadd__(self, other: Operand) -> Tensor:
        return _augmented(self, self.__add__(other))

    def __isub__(self, other: Operand) -> Any:
        return _augmented(self, self.__sub__(other))

    def __imul__(self, other: Operand) -> Any:
        return _augmented(self, self.__mul__(other))

    def __itruediv__(self, other: Operand) -> Any:
        return _augmented(self, self.__truediv__(other))

    def __ifloordiv__(self, other: Operand) -> Any:
        return _augmented(self, self.__floordiv__(other))

    def __imod__(self, other: Operand) -> Any:
        return _augmented(self, self.__mod__(other))

    def __neg__(self) -> Tensor:
        return call(unary.neg, self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return call(unary.abs_, self)

    def __invert__(self) -> Any:
        return call(comparison.logical_not, self)

    def __round__(self: Any, ndigits: int | None = None) -> Tensor:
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
        assumed = truth_to_assume(self) if torch.compiler.is_dynamo_compiling() else None
        return bool(self._number("truth value")) if assumed is None else assumed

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

    def __contains__(self, element: object) -> bool:
        if not isinstance(element, (TensorBase, int, float)):
            return False
        return read(torch.any(call(comparison.equal, self, element)._t))

    def __getitem__(self, index: Any) -> Tensor:
        if (
            is_unwatched()
            and self._read_from is None
            and _only_slices(index)
            and writes.views_share()
        ):
            try:
                return wrap_tensor(self._t[index])
            except IndexError:
                pass  # `call` meets the error again, and explains it.
        if type(index) is int and nearest(self).ndim == 0:
            raise located(TypeError, "a 0-d Tensor has no axis to index.")
        if (steps := _ints_apart(index)) is not None:
            return self[steps[0]][steps[1]]
        if writes.views_share():
            # Read as an int, a 0-d index gives a view, as it does in MindSpore.
            index = _as_int_if_scalar(index)
            writes_back = self._read_from is not None or _gathers(index)
        elif state.graph_meaning:
            writes_back = item_assignment.in_chained_write()
        else:
            writes_back = not is_before("write_back")
        result = call(indexing.getitem, self, index)
        if writes_back:
            result._read_from = (self, index)
        return result

    def __setitem__(self, index: object, value: Operand) -> None:
        if (steps := _ints_apart(index)) is not None:
            self[steps[0]][steps[1]] = value
            return
        if isinstance(value, (list, tuple)):
            value = sequence_as_tensor(value, self)
        is_named = state.graph_meaning and not self._is_parameter and self._read_from is None
        call(indexing.setitem, item_assignment.target_of(self) if is_named else self, index, value)
        if self._read_from is not None:
            if not state.graph_meaning:
                means_old("write_back")
            base, base_index = self._read_from
            base[base_index] = self
