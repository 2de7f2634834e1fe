"""Members and operators that are right for a tensor of any dtype, and for any other value."""

from typing import Any

from torch import Tensor

from ms2torch.commands.port.rules.stand_ins import environment
from ops_map.generations import is_before
from ops_map.math import arithmetic, comparison


class Careful:
    """A tensor, with MindSpore's meaning for the members that this port uses."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


def careful(x: Any) -> Any:
    """Anything but a tensor is left as it is."""
    return Careful(x) if isinstance(x, Tensor) else x


def copied_always(x: Any) -> Any:
    return x.clone() if type(x) is Tensor else x


def copied_unless_viewed(x: Any) -> Any:
    """Before a write. Only PyNative mode, from 2.3 on, has views as torch has."""
    return copied_always(x) if is_before("views") or environment.graph_meaning else x


def copied_if_a_view(x: Any) -> Any:
    """Before a write that whoever handed over x is to see."""
    return copied_unless_viewed(x) if type(x) is Tensor and x._base is not None else x


def _has_tensor(x: Any, y: Any) -> bool:
    return isinstance(x, Tensor) or isinstance(y, Tensor)


def plus(x: Any, y: Any) -> Any:
    return arithmetic.add(x, y) if _has_tensor(x, y) else x + y


def minus(x: Any, y: Any) -> Any:
    return arithmetic.sub(x, y) if _has_tensor(x, y) else x - y


def times(x: Any, y: Any) -> Any:
    return arithmetic.mul(x, y) if _has_tensor(x, y) else x * y


def divide(x: Any, y: Any) -> Any:
    return arithmetic.div(x, y) if _has_tensor(x, y) else x / y


def floor_divide(x: Any, y: Any) -> Any:
    return arithmetic.floor_div(x, y).detach() if _has_tensor(x, y) else x // y


def modulo(x: Any, y: Any) -> Any:
    return arithmetic.floor_mod(x, y) if _has_tensor(x, y) else x % y


def power(x: Any, y: Any) -> Any:
    return arithmetic.pow_(x, y) if _has_tensor(x, y) else x**y


def invert(x: Any) -> Any:
    return comparison.logical_not(x) if isinstance(x, Tensor) else ~x
