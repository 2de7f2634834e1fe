"""Gradients through integers, which MindSpore has and torch has not.

An integer that comes from a float with a gradient carries a float shadow. An operation that is
differentiable in it runs a second time, on the shadow.
"""

from typing import Any

import torch
from torch import Tensor

_DIFFERENTIABLE = """
abs add broadcast_to cat clamp clone contiguous div expand flatten flip gather getitem index_select
matmul maximum minimum mul neg permute pow radd remainder repeat reshape rmul rsub rtruediv squeeze
stack sub sum t tile transpose truediv unsqueeze view where
""".split()  # noqa: SIM905
_CASTS = ("to", "type_as", "float", "double", "half", "bfloat16", "int", "long", "bool")
#: The places of the values among the arguments, where others are indices or masks.
_VALUES = {"getitem": (0,), "gather": (0,), "index_select": (0,), "where": (1, 2)}


class _Pin(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shadow: Tensor, exact: Tensor) -> Tensor:
        ctx.dtype = exact.dtype
        return exact.to(shadow.dtype)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> Any:
        whole = slope != 0 if ctx.dtype == torch.bool else slope.long().to(ctx.dtype)
        return whole.to(slope.dtype), None


def _each(value: Any, part: str) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_each(item, part) for item in value)
    return vars(value)[part] if isinstance(value, Shadowed) else value


class Shadowed(Tensor):
    """It holds itself as `exact`, a plain tensor, and its `shadow`."""

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = {key: _each(value, "exact") for key, value in (kwargs or {}).items()}
        result, name = func(*_each(args, "exact"), **keywords), func.__name__.strip("_")
        if args and isinstance(args[0], Shadowed) and result is _each(args[0], "exact"):
            return args[0]
        if name in _CASTS:
            return with_gradient_of(_each(args[0], "shadow"), result)
        if (
            name not in _DIFFERENTIABLE
            or func.__name__ == f"{name}_"
            or keywords.get("rounding_mode")
        ):
            return result
        places = _VALUES.get(name, range(len(args)))
        inputs = [_each(x, "shadow" if i in places else "exact") for i, x in enumerate(args)]
        again = func(*inputs, **{key: x for key, x in keywords.items() if key != "dtype"})
        return with_gradient_of(again, result)


def with_gradient_of(source: Any, result: Any) -> Any:
    """`result`, whose gradient goes to `source`. An integer becomes `Shadowed` in place."""
    if not (getattr(source, "requires_grad", False) and torch.is_grad_enabled()):
        return result
    if result.is_floating_point() or result.is_complex():
        return source.to(result.dtype)
    exact = _each(result, "exact").detach()
    result.__class__ = Shadowed
    vars(result).update(exact=exact, shadow=_Pin.apply(source.real.double(), exact))
    return result


def cast(x: Any, dtype: torch.dtype) -> Tensor:
    if not isinstance(x, Tensor):
        return torch.as_tensor(x, dtype=torch.float64 if type(x) is float else None).to(dtype)
    is_plain = dtype.is_floating_point or dtype.is_complex or torch.compiler.is_compiling()
    return x.to(dtype) if is_plain else with_gradient_of(x, x.to(dtype))


def write_shadow(x: Tensor, value: Any, write: Any) -> None:
    """After `write` has put `value` into integers."""
    value, shadow = _each(value, "shadow"), _each(x, "shadow")
    if getattr(value, "requires_grad", False) or shadow is not x:
        if x.dtype == torch.bool:
            raise NotImplementedError("a gradient through a write to bools was not ported.")
        write(shadow := shadow.to(torch.float64, copy=True), torch.as_tensor(value).double())
        with_gradient_of(shadow, x)
