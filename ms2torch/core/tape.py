"""What must be put right when the outermost gradient ends."""

import weakref
from typing import Any

import torch

from ms2torch.core.wrapping import TensorBase


def is_taped(tensor: torch.Tensor) -> bool:
    """`requires_grad`, which Dynamo gives stale for a tensor that was written through a view."""
    return (
        tensor.view_as(tensor) if torch.compiler.is_dynamo_compiling() else tensor
    ).requires_grad


def untaped(tensor: torch.Tensor) -> torch.Tensor:
    needs_it = torch.compiler.is_dynamo_compiling() or tensor.requires_grad
    return tensor.detach() if needs_it else tensor


class Tape:
    def __init__(self, *, borrowed: bool = False) -> None:
        #: This tape stands in for an uncompiled gradient's during one compiled call, so that
        #: Dynamo's guards see the same empty lists every time.
        self.borrowed = borrowed
        #: A gradient is being taken inside another.
        self.nested = False
        #: Some integer carries a shadow.
        self.shadows = False
        #: Wrappers that may hold a taped tensor: weak references, except while tracing.
        self.made: list[Any] = []
        #: Each rebinding of a Parameter: the tensor it had, and whether the new one is written to.
        self.rebound: list[tuple[TensorBase, torch.Tensor, bool]] = []

    def track(self, wrapper: TensorBase) -> None:
        if not torch.compiler.is_dynamo_compiling():
            self.made.append(weakref.ref(wrapper))
        elif not self.borrowed:
            self.made.append(wrapper)

    def rebind(self, parameter: TensorBase, tensor: torch.Tensor, *, written: bool) -> None:
        self.rebound.append((parameter, parameter._t, written))
        parameter._t = tensor

    def borrow(self) -> "Tape":
        stand_in = Tape(borrowed=True)
        stand_in.shadows = self.shadows
        return stand_in

    def take_back(self, stand_in: "Tape") -> None:
        self.shadows = stand_in.shadows
        self.rebound += stand_in.rebound

    def close(self) -> None:
        """Give Parameters their own storage back, holding any new value, and untape the rest."""
        values = [(p, p._t.detach()) for p, _, written in self.rebound if written]
        for parameter, before, _ in reversed(self.rebound):
            parameter._t = before
            _unlink(parameter)
        for parameter, value in values:
            if parameter._t.shape == value.shape:
                parameter._t.copy_(value)
            else:
                parameter._t = value
        for entry in self.made:
            wrapper = entry if torch.compiler.is_dynamo_compiling() else entry()
            if wrapper is not None:
                if not wrapper._is_parameter:
                    wrapper._t = untaped(wrapper._t)
                _unlink(wrapper)


def _unlink(wrapper: TensorBase) -> None:
    if wrapper._shadow is not None:
        wrapper._shadow = None
    if wrapper._origin is not None:
        wrapper._origin = None
    if wrapper._views:
        wrapper._views = ()
