"""The functions that MindSpore's graph compiler has for Python's own values and operators."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.precision import cast_floats
from ms2torch.core.tensor import Tensor

scalar_add = string_concat = operator.add
scalar_sub, scalar_mul, scalar_div = operator.sub, operator.mul, operator.truediv
scalar_floordiv, scalar_mod, scalar_pow = operator.floordiv, operator.mod, operator.pow
scalar_uadd, scalar_usub, scalar_log = operator.pos, operator.neg, math.log
scalar_gt, scalar_ge, scalar_lt, scalar_le = operator.gt, operator.ge, operator.lt, operator.le
scalar_eq = string_eq = bool_eq = tuple_equal = list_equal = operator.eq
scalar_ne, is_, is_not = operator.ne, operator.is_, operator.is_not
bool_not, bool_and, bool_or = operator.not_, operator.and_, operator.or_
tuple_getitem = list_getitem = dict_getitem = operator.getitem
list_len, make_slice, shape_mul = len, slice, math.prod


def make_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def make_list(*items: Any) -> list[Any]:
    return list(items)


def make_dict(keys: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def make_range(*bounds: int) -> tuple[int, ...]:
    return tuple(range(*bounds))


def tuple_len(items: Any) -> int:
    return len(items)


def tuple_reversed(items: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(items)[::-1]


def tuple_div(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    pairs = list(zip(first, second, strict=True))
    if any(a % b for a, b in pairs):
        raise located(ValueError, f"tuple_div: {second} does not divide {first} evenly.")
    return tuple([a // b for a, b in pairs])


def list_setitem(items: Any, index: Any, value: Any) -> Any:
    """Like the other two, this gives a changed copy."""
    changed = list(items)
    changed[index] = value
    return changed


def tuple_setitem(items: Any, index: Any, value: Any) -> Any:
    return tuple(list_setitem(items, index, value))


def dict_setitem(items: Any, key: Any, value: Any) -> Any:
    return {**items, key: value}


def in_dict(key: Any, items: Any) -> bool:
    return key in items


def not_in_dict(key: Any, items: Any) -> bool:
    return key not in items


def tail(items: Sequence[Any]) -> Sequence[Any]:
    return items[1:]


def zip_operation(*sequences: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(zip(*sequences, strict=False))


def reduced_shape(shape: Sequence[int], axis: Any) -> tuple[int, ...]:
    """The shape after a reduction that keeps its axes."""
    axes = [a % len(shape) for a in ((axis,) if isinstance(axis, int) else axis)]
    return tuple([1 if i in axes or not axes else size for i, size in enumerate(shape)])


def array_to_scalar(x: Tensor) -> Any:
    return x.reshape(()).tolist()


def switch(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def switch_layer(index: Any, layers: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    return layers[index]


def typeof(value: Any) -> mstype.Type:
    """Inside a graph a Python float is a float32, and a sequence's type names its elements."""
    if isinstance(value, (tuple, list)):
        kind = mstype.Tuple if isinstance(value, tuple) else mstype.List
        return kind([typeof(item) for item in value])
    return mstype.float32 if type(value) is float else mstype.get_py_obj_dtype(value)


def hastype(value: Any, type_: mstype.Type) -> bool:
    return mstype.issubclass_(typeof(value), type_)


def isconstant(value: Any) -> bool:
    """Every value is known when code runs, as in PyNative mode."""
    return True


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)


def mixed_precision_cast(dtype: mstype.Type, value: Any) -> Any:
    """Casts the float Tensors in `value`, and leaves the rest."""
    assert dtype.torch is not None
    return cast_floats(value, dtype.torch)


def row_tensor_get_values(x: Any) -> Any:
    return x.values


def row_tensor_get_indices(x: Any) -> Any:
    return x.indices


def row_tensor_get_dense_shape(x: Any) -> Any:
    return x.dense_shape


sparse_tensor_get_values, sparse_tensor_get_indices = row_tensor_get_values, row_tensor_get_indices
sparse_tensor_get_dense_shape = row_tensor_get_dense_shape

__all__ = [
    name
    for name, value in list(globals().items())
    if callable(value) and name.islower() and name not in ("located", "cast_floats")
]
