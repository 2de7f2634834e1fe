"""The functions that MindSpore's graph compiler has for Python's own values and operators."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints
from ms2torch.core.tensor import Tensor
from ms2torch.ops.operations import structural

__all__ = [
    "array_to_scalar", "bool_and", "bool_eq", "bool_not", "bool_or", "check_bprop", "depend",
    "dict_getitem", "dict_setitem", "hastype", "in_dict", "is_",
    "is_dynamic_sequence_element_unknown", "is_not", "is_sequence_shape_unknown",
    "is_sequence_value_unknown", "is_tensor", "isconstant", "isinstance_", "issubclass_",
    "list_equal", "list_getitem", "list_len", "list_setitem", "make_dict", "make_list",
    "make_range", "make_slice", "make_tuple", "mixed_precision_cast", "move_to", "not_in_dict",
    "partial", "print_", "reduced_shape", "row_tensor_get_dense_shape", "row_tensor_get_indices",
    "row_tensor_get_values", "scalar_add", "scalar_cast", "scalar_div", "scalar_eq",
    "scalar_floordiv", "scalar_ge", "scalar_gt", "scalar_le", "scalar_log", "scalar_lt",
    "scalar_max", "scalar_min", "scalar_mod", "scalar_mul", "scalar_ne", "scalar_pow", "scalar_sub",
    "scalar_uadd", "scalar_usub", "shape_mul", "sparse_tensor_get_dense_shape",
    "sparse_tensor_get_indices", "sparse_tensor_get_values", "string_concat", "string_eq", "switch",
    "switch_layer", "tail", "tuple_div", "tuple_equal", "tuple_getitem", "tuple_len",
    "tuple_reversed", "tuple_setitem", "typeof", "zip_operation",
]  # fmt: skip

scalar_add = string_concat = operator.add
scalar_sub, scalar_mul, scalar_div = operator.sub, operator.mul, operator.truediv
scalar_floordiv, scalar_mod, scalar_pow = operator.floordiv, operator.mod, operator.pow
scalar_uadd, scalar_usub, scalar_log = operator.pos, operator.neg, math.log
scalar_gt, scalar_ge, scalar_lt, scalar_le = operator.gt, operator.ge, operator.lt, operator.le
scalar_eq = string_eq = bool_eq = tuple_equal = list_equal = operator.eq
scalar_ne, is_, is_not = operator.ne, operator.is_, operator.is_not
bool_not, bool_and, bool_or = operator.not_, operator.and_, operator.or_
tuple_getitem = list_getitem = dict_getitem = operator.getitem
scalar_max, scalar_min = max, min
list_len, make_slice, shape_mul = len, slice, math.prod


def make_tuple(*items: object) -> tuple[Any, ...]:
    return items


def make_list(*items: object) -> list[Any]:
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


def list_setitem(items: Any, index: Tensor, value: object) -> Any:
    """Like the other two, this gives a changed copy."""
    changed = list(items)
    changed[index] = value
    return changed


def tuple_setitem(items: object, index: Tensor, value: object) -> Any:
    return tuple(list_setitem(items, index, value))


def dict_setitem(items: Any, key: object, value: object) -> Any:
    return {**items, key: value}


def in_dict(key: Any, items: Any) -> bool:
    return key in items


def not_in_dict(key: Any, items: Any) -> bool:
    return key not in items


def tail(items: Sequence[Any]) -> Sequence[Any]:
    return items[1:]


def zip_operation(*sequences: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(zip(*sequences, strict=False))


def reduced_shape(shape: Sequence[int], axis: Ints) -> tuple[int, ...]:
    """The shape after a reduction that keeps its axes."""
    axes = [a % len(shape) for a in ((axis,) if isinstance(axis, int) else axis)]
    return tuple([1 if i in axes or not axes else size for i, size in enumerate(shape)])


def array_to_scalar(x: Tensor) -> Any:
    return x.reshape(()).tolist()


def switch(condition: Tensor, if_true: object, if_false: object) -> Any:
    return if_true if condition else if_false


def switch_layer(index: Any, layers: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    return layers[index]


def typeof(value: object) -> mstype.Type:
    """Inside a graph a Python float is a float32, and a sequence's type names its elements."""
    if isinstance(value, (tuple, list)):
        kind = mstype.Tuple if isinstance(value, tuple) else mstype.List
        return kind([typeof(item) for item in value])
    return mstype.float32 if type(value) is float else mstype.get_py_obj_dtype(value)


def hastype(value: object, type_: mstype.Type) -> bool:
    return mstype.issubclass_(typeof(value), type_)


def is_sequence_value_unknown(seq: Sequence[Any]) -> bool:
    """Every value is known when code runs, as in PyNative mode."""
    return False


is_sequence_shape_unknown = is_dynamic_sequence_element_unknown = is_sequence_value_unknown


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


def row_tensor_get_values(x: Tensor) -> Any:
    return x.values


def row_tensor_get_indices(x: Tensor) -> Any:
    return x.indices


def row_tensor_get_dense_shape(x: Tensor) -> Any:
    return x.dense_shape


sparse_tensor_get_values, sparse_tensor_get_indices = row_tensor_get_values, row_tensor_get_indices
sparse_tensor_get_dense_shape = row_tensor_get_dense_shape


issubclass_, isinstance_ = structural.IsSubClass(), structural.IsInstance()


scalar_cast, check_bprop = structural.ScalarCast(), structural.CheckBprop()


depend, partial, print_ = structural.Depend(), structural.Partial(), structural.Print()


isconstant, mixed_precision_cast = structural.IsConstant(), structural.MixedPrecisionCast()


def move_to(input: Tensor, to: str = "CPU", blocking: bool = True) -> Tensor:
    return structural.MoveTo()(input, to, blocking)
