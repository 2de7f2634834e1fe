"""What must be put right when the outermost gradient ends."""

import weakref
from typing import Any

import torch

from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase


class NotBatchable(Exception):
    """What is being done under `vmap` must be done item by item."""


def is_taped(tensor: torch.Tensor) -> bool:
    """`requires_grad`, which Dynamo gives stale for a tensor that was written through a view."""
    return (
        tensor.view_as(tensor) if torch.compiler.is_dynamo_compiling() else tensor
    ).requires_grad


def untaped(tensor: torch.Tensor) -> torch.Tensor:
    if torch.compiler.is_dynamo_compiling() or tensor.requires_grad:
        return tensor.detach()
    tape = state.tape
    return tensor.detach() if tape is not None and tape.batched else tensor


class Tape:
    #: Inside torch.vmap, whose tensors hide whether they are taped.
    batched = False
    #: That vmap is inside a gradient, so they may be.
    hides_taping = False
    #: Inside a call that will be repeated: each seeded generator used, and its state before.
    draws: list[tuple[torch.Generator, torch.Tensor]] | None = None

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
        if written and not torch.is_grad_enabled():
            # A write under `_no_grad` must not cut the Parameter off from its later uses.
            with torch.enable_grad():
                tensor = parameter._t.clone()
        self.rebound.append((parameter, parameter._t, written))
        parameter._t = tensor

    def undo(self, mark: int) -> list[tuple[TensorBase, torch.Tensor]]:
        """Take back all but the first `mark` rebindings. Returns the values that were written."""
        entries = self.rebound[mark:]
        values = [(p, p._t) for p, _, written in entries if written]
        for parameter, before, _ in reversed(entries):
            parameter._t = before
        self.rebound = self.rebound[:mark]
        return values

    def borrow(self) -> "Tape":
        stand_in = Tape(borrowed=True)
        stand_in.shadows = self.shadows
        return stand_in

    def take_back(self, stand_in: "Tape") -> None:
        self.shadows = stand_in.shadows
        self.rebound += stand_in.rebound

    def close(self, *, in_place: bool = True) -> None:
        """Give Parameters their own storage back, holding any new value, and untape the rest.

        Not `in_place`, a written Parameter gets new storage, since a later gradient needs the old.
        """
        for parameter, _, _ in self.rebound:
            _unlink(parameter)
        for parameter, value in self.undo(0):
            if in_place and parameter._t.shape == value.shape:
                parameter._t.copy_(value.detach())
            else:
                parameter._t = value.detach().clone()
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
