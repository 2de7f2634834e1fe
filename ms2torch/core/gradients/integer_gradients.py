"""Gradients of integers, which MindSpore has and torch has not.

Under a gradient an integer keeps its exact value and carries a float shadow. An operation that is
differentiable in it runs a second time, on the shadow.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from ms2torch.core.gradients.tape import NotBatchable, Tape, is_taped
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, unwrap
from ops_map.dtypes import is_inexact
from ops_map.environment import environment
from ops_map.registry import Spec
from ops_map.torch_private import opaque

if TYPE_CHECKING:
    from ms2torch.core.hints import Ints


def truncated(gradient: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """A shadow's gradient in its integer's dtype."""
    gradient = gradient.detach()
    return gradient != 0 if dtype == torch.bool else gradient.to(torch.int64).to(dtype)


class _Pin(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shadow: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
        ctx.dtype = exact.dtype
        return exact.to(shadow.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Pin.apply(gradient, truncated(gradient, ctx.dtype)), None


@opaque
def pin(shadow: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """The value of `exact`, whose gradient is truncated to an integer and goes to `shadow`."""
    return _Pin.apply(shadow, exact)


def attach(tape: Tape, wrapper: TensorBase, shadow: torch.Tensor) -> None:
    if tape.batched:
        raise NotBatchable
    wrapper._shadow = pin(shadow.to(environment.widest_float), wrapper._t)
    tape.shadows = True


def carrier(wrapper: TensorBase) -> torch.Tensor:
    """The tensor through which the gradient of `wrapper` flows."""
    return wrapper._t if wrapper._shadow is None else wrapper._shadow


def follow_cast(tape: Tape, source: Ints, result: TensorBase) -> None:
    if not isinstance(source, TensorBase):
        return
    if not is_inexact(result._t.dtype):
        hidden = tape.hides_taping and is_inexact(source._t.dtype)
        if hidden or is_taped(carrier(source)):
            attach(tape, result, carrier(source).real)
    elif source._shadow is not None:
        result._t = source._shadow.to(result._t.dtype)


def follow(
    tape: Tape, spec: Spec, args: tuple[Any, ...], attributes: dict[str, Any], result: object
) -> None:
    """Connect `result` to the shadows of the inputs that it was computed from."""
    inputs = tensors_in([args[i] for i in spec.values if i < len(args)])
    outputs = tensors_in(result)
    if not outputs or all(tensor._shadow is None for tensor in inputs):
        return
    floats = [output._t.dtype for output in outputs if is_inexact(output._t.dtype)]
    dtype = floats[0] if floats else environment.widest_float

    def as_float(tensor: TensorBase) -> torch.Tensor:
        return tensor._t if is_inexact(tensor._t.dtype) else carrier(tensor).to(dtype)

    again = spec.function(
        *[unwrap(map_tensors(as_float, a) if i in spec.values else a) for i, a in enumerate(args)],
        **attributes,
    )
    seconds = again if isinstance(again, (tuple, list)) else (again,)
    for output, second in zip(outputs, seconds, strict=True):
        if is_inexact(output._t.dtype):
            output._t = second
        elif is_taped(second):
            attach(tape, output, second)
