"""`mindspore.ops.composite.multitype_ops`: Python's operators as functions of any types."""

import operator
from collections.abc import Callable
from typing import Any

from ms2torch.core.tensor import Tensor
from ms2torch.ops.composite.mapping import HyperMap, MultitypeFuncGraph
from ms2torch.ops.function import python_func
from ms2torch.ops.functional import ones_like, zeros_like

__all__ = [
    "add", "div", "equal", "floordiv", "getitem", "greater", "greater_equal", "hyper_add", "in_",
    "less", "less_equal", "logical_and", "logical_not", "logical_or", "mod", "mul", "negative",
    "not_equal", "not_in_", "ones_like", "pow_", "setitem", "sub", "uadd", "zeros_like",
]  # fmt: skip


class _Operator(MultitypeFuncGraph):
    """Does what Python does, for the types that no body has been registered for."""

    def __init__(self, name: str, default: Callable[..., Any]) -> None:
        super().__init__(name)
        self.default = default

    def __call__(self, *args: Any) -> Any:
        return (self._body_for(args) or self.default)(*args)


def _setitem(items: object, index: Tensor, value: Any) -> Any:
    if isinstance(items, dict):
        return python_func.dict_setitem(items, index, value)
    if not isinstance(items, Tensor):
        return python_func.list_setitem(items, index, value)
    changed = items.value()
    changed[index] = value
    return changed


add, sub = _Operator("add", operator.add), _Operator("sub", operator.sub)
mul, div = _Operator("mul", operator.mul), _Operator("div", operator.truediv)
floordiv, mod = _Operator("floordiv", operator.floordiv), _Operator("mod", operator.mod)
pow_ = _Operator("pow", operator.pow)
negative, uadd = _Operator("negative", operator.neg), _Operator("uadd", operator.pos)
equal, not_equal = _Operator("equal", operator.eq), _Operator("not_equal", operator.ne)
less, less_equal = _Operator("less", operator.lt), _Operator("less_equal", operator.le)
greater = _Operator("greater", operator.gt)
greater_equal = _Operator("greater_equal", operator.ge)
getitem, setitem = _Operator("getitem", operator.getitem), _Operator("setitem", _setitem)
logical_and = _Operator("logical_and", lambda x, y: _truth(x) & _truth(y))
logical_or = _Operator("logical_or", lambda x, y: _truth(x) | _truth(y))
logical_not = _Operator("logical_not", lambda x: ~x if isinstance(x, Tensor) else not x)
in_ = _Operator("in", python_func.in_dict)
not_in_ = _Operator("not_in", python_func.not_in_dict)
hyper_add = HyperMap(add)


def _truth(value: object) -> Any:
    return value.bool() if isinstance(value, Tensor) else bool(value)
