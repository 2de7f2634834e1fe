"""Members and operators that are right for a tensor of any dtype, and for any other value."""

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_map.math import arithmetic, comparison


class Careful:
    """A tensor, with MindSpore's meaning for the members that this port uses."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


def careful(x: Any) -> Any:
    """Anything but a tensor is left as it is."""
    return Careful(x) if isinstance(x, Tensor) else x


def _operand(value: Any, other: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return torch.as_tensor(value, dtype=other.dtype, device=other.device)
    if isinstance(value, np.ndarray):
        return torch.as_tensor(value, device=other.device)
    return value.item() if isinstance(value, np.generic) else value


def _operate(python: Any, function: Any, x: Any, y: Any) -> Any:
    """In MindSpore a 0-d tensor's dtype counts as much as any other's."""
    if not (isinstance(x, Tensor) or isinstance(y, Tensor)):
        return python(x, y)
    if any(value is None or isinstance(value, str) for value in (x, y)):
        return python(x, y)
    return function(_operand(x, y), _operand(y, x))


def plus(x: Any, y: Any) -> Any:
    return _operate(operator.add, arithmetic.add, x, y)


def minus(x: Any, y: Any) -> Any:
    return _operate(operator.sub, arithmetic.sub, x, y)


def times(x: Any, y: Any) -> Any:
    return _operate(operator.mul, arithmetic.mul, x, y)


def divide(x: Any, y: Any) -> Any:
    return _operate(operator.truediv, arithmetic.div, x, y)


def floor_divide(x: Any, y: Any) -> Any:
    quotient = _operate(operator.floordiv, arithmetic.floor_div, x, y)
    return quotient.detach() if isinstance(quotient, Tensor) else quotient


def modulo(x: Any, y: Any) -> Any:
    return _operate(operator.mod, arithmetic.floor_mod, x, y)


def power(x: Any, y: Any) -> Any:
    return _operate(operator.pow, arithmetic.pow_, x, y)


def bit_and(x: Any, y: Any) -> Any:
    return _operate(operator.and_, comparison.bitwise_and, x, y)


def bit_or(x: Any, y: Any) -> Any:
    return _operate(operator.or_, comparison.bitwise_or, x, y)


def bit_xor(x: Any, y: Any) -> Any:
    return _operate(operator.xor, comparison.bitwise_xor, x, y)


def is_below(x: Any, y: Any) -> Any:
    return _operate(operator.lt, comparison.less, x, y)


def is_at_most(x: Any, y: Any) -> Any:
    return _operate(operator.le, comparison.less_equal, x, y)


def is_above(x: Any, y: Any) -> Any:
    return _operate(operator.gt, comparison.greater, x, y)


def is_at_least(x: Any, y: Any) -> Any:
    return _operate(operator.ge, comparison.greater_equal, x, y)


def _are_numeric(*values: Any) -> bool:
    return all(isinstance(value, (Tensor, int, float, complex, np.generic)) for value in values)


def is_equal(x: Any, y: Any) -> Any:
    return _operate(operator.eq, comparison.equal, x, y) if _are_numeric(x, y) else x == y


def is_unequal(x: Any, y: Any) -> Any:
    return _operate(operator.ne, comparison.not_equal, x, y) if _are_numeric(x, y) else x != y


def invert(x: Any) -> Any:
    return comparison.logical_not(x) if isinstance(x, Tensor) else ~x


SIGNS: dict[str, Any] = {
    "+": plus,
    "-": minus,
    "*": times,
    "/": divide,
    "//": floor_divide,
    "%": modulo,
    "**": power,
    "&": bit_and,
    "|": bit_or,
    "^": bit_xor,
    "<": is_below,
    "<=": is_at_most,
    ">": is_above,
    ">=": is_at_least,
    "==": is_equal,
    "!=": is_unequal,
}
