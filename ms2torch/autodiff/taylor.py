"""Higher derivatives along a curve of inputs, by nesting `jvp`."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ms2torch.autodiff.jacobians import jvp
from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import tensors_in, wrap_tensor
from ops_map.arrays import joining


def _floats(value: object) -> list[Any]:
    tensors = tensors_in(value)
    if not tensors:
        raise located(TypeError, f"expected a Tensor or a tuple of them, not {value!r}.")
    return [t if t._t.is_floating_point() else t.astype(mstype.float32) for t in tensors]


def _derivatives(along: Callable[[Any], Any], like: Tensor, order: int) -> tuple[Any, ...]:
    """The value of `along` at 0, and its first `order` derivatives there."""
    one = wrap_tensor(torch.ones((), dtype=like._t.dtype, device=like._t.device))

    def up_to(count: int, t: Any) -> tuple[Any, ...]:
        if count == 0:
            return (along(t),)
        lower, slopes = jvp(lambda u: up_to(count - 1, u), t, one)
        return (*lower, slopes[-1])

    return up_to(order, one * 0)


def jet(fn: Callable[..., Any], primals: Tensor, series: Tensor) -> tuple[Any, Any]:
    """The result of `fn` and its derivatives, given those of its inputs in `series`."""
    points, curves = _floats(primals), _floats(series)
    if len(points) != len(curves):
        raise located(ValueError, f"jet: {len(points)} primals need as many series.")
    curves = [s[None] if s.shape == p.shape else s for p, s in zip(points, curves, strict=True)]
    order = curves[0].shape[0] if curves[0].ndim else 0
    for point, curve in zip(points, curves, strict=True):
        if curve.shape != (order, *point.shape):
            raise located(
                ValueError, f"jet: a series must be {(order, *point.shape)}, not {curve.shape}."
            )

    def along(t: Any) -> Any:
        inputs, power = points, 1
        for k in range(order):
            power = power * t
            step = power / math.factorial(k + 1)
            inputs = [x + curve[k] * step for x, curve in zip(inputs, curves, strict=True)]
        return fn(*inputs)

    value, *slopes = _derivatives(along, points[0], order)
    if isinstance(value, tuple):
        return list(value), [call(joining.stack, column) for column in zip(*slopes, strict=True)]
    return value, call(joining.stack, slopes)


def derivative(fn: Callable[..., Any], primals: Tensor, order: int) -> tuple[Any, Any]:
    """The result of `fn`, and its derivative of that order as all inputs grow together."""
    if not isinstance(order, int):
        raise located(TypeError, f"derivative: 'order' must be an int, not {order!r}.")
    if order < 1:
        raise located(ValueError, f"derivative: 'order' must be 1 or more, not {order}.")
    points = _floats(primals)
    value, *_, last = _derivatives(lambda t: fn(*[x + t for x in points]), points[0], order)
    return (list(value), list(last)) if isinstance(value, tuple) else (value, last)
