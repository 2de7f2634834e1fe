"""Tensors that cross between the two libraries, and weights that both hold."""

import copy
import weakref
from collections.abc import Callable
from typing import Any

import torch

from ms2torch.core.dtype import FROM_TORCH
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.parameter import Parameter
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map.assertions import raise_failed


def _converted(value: object, kind: type, convert: Callable[[Any], Any]) -> Any:
    """`value`, in containers of the same types, with each `kind` in it converted."""
    if isinstance(value, kind):
        return convert(value)
    if isinstance(value, (tuple, list)):
        items = [_converted(item, kind, convert) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        if type(value) in (tuple, list) or hasattr(value, "n_fields"):
            return type(value)(items)
        # Another subclass, such as ParameterTuple, may refuse the new items.
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict):
        result = {} if type(value) is dict else copy.copy(value)
        for key, item in value.items():
            result[key] = _converted(item, kind, convert)
        return result
    return value


def as_theirs(value: object) -> Any:
    if not torch.compiler.is_compiling():
        raise_failed()
    return _converted(value, TensorBase, residence.disown)


def as_ours(value: object) -> Any:
    return _converted(value, torch.Tensor, lambda tensor: wrap_tensor(_checked(tensor)))


def _checked(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype not in FROM_TORCH or tensor.layout != torch.strided:
        raise located(
            TypeError,
            f"a tensor of {tensor.dtype} with layout {tensor.layout} cannot become a Tensor.\n"
            "Convert it first, with .to_dense() or .float().",
        )
    return tensor


def parameter_over(tensor: torch.Tensor, name: str, requires_grad: bool = True) -> Parameter:
    """A Parameter that uses the memory of `tensor`, where the constructor would copy it."""
    parameter = Parameter(wrap_tensor(tensor.new_empty(0)), name, requires_grad)
    parameter._t = _checked(tensor).detach()
    return parameter


class Link:
    """Keeps one weight of a Cell and one of a Module in the same memory.

    Ours is always detached, so a Cell that is called by itself records no tape.
    """

    def __init__(self, ours: TensorBase, theirs: torch.Tensor) -> None:
        self.follow_module(ours, theirs)

    def follow_module(self, ours: TensorBase, theirs: torch.Tensor) -> None:
        if not _is_same_memory(ours._t, theirs):
            ours._t = theirs.detach()
        self.theirs, self.agreed = theirs, residence.disown(ours)
        vars(ours).setdefault("_followers", weakref.WeakSet()).add(self)

    def follow_cell(self, ours: TensorBase) -> None:
        """Through `data`, since optimizers know a torch parameter by its identity."""
        self.theirs.data = self.agreed = residence.disown(ours)

    def reconcile(self, ours: TensorBase) -> None:
        """Follow the side that was given other memory, if one was."""
        if ours._t is not self.agreed:
            self.follow_cell(ours)
        elif self.theirs.data_ptr() != self.agreed.data_ptr():
            self.follow_module(ours, self.theirs)


def _is_same_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    one, other = ((t.device, t.data_ptr(), t.dtype, t.shape, t.stride()) for t in (a, b))
    return one == other
