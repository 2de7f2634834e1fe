"""What must be put right when the outermost gradient ends."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ms2torch.core.gradients import claims
from ms2torch.core.hardware.residence import is_waiting
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map.torch_private import leave_graph, opaque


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


@opaque
def leaf(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().requires_grad_()


class Lookup(NamedTuple):
    table: TensorBase
    indices: torch.Tensor
    rows: torch.Tensor


class Tape:
    #: Inside torch.vmap, whose tensors hide whether they are taped.
    batched = False
    #: That vmap is inside a gradient, so they may be.
    hides_taping = False
    #: Inside a call that will be repeated: each seeded generator used, and its state before.
    draws: list[tuple[torch.Generator, torch.Tensor]] | None = None
    is_recomputing = False
    #: While a first derivative is recorded: the rows read from tables whose gradient is sparse.
    lookups: list[Lookup] | None = None
    #: Its gradient has ended. This is set by a plain assignment, which Ctrl-C cannot interrupt.
    is_over = False
    #: The thread that made its claims.
    thread = 0
    #: The values that were written under it, once it has begun to close.
    _written: list[tuple[TensorBase, torch.Tensor]] | None = None

    def __init__(self, *, borrowed: bool = False, in_place: bool = True) -> None:
        #: If not, a written Parameter gets new storage, since a later gradient needs the old.
        self.in_place = in_place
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
        #: The ids of the Parameters that other threads must wait for, and what they have loaded.
        self.claimed: list[int] = []
        self.loaded: list[tuple[Any, TensorBase]] = []

    def claim(self, wrappers: Sequence[TensorBase]) -> None:
        """Call this before reading the tensor that a Parameter's new one is made from."""
        if not torch.compiler.is_dynamo_compiling():
            claims.take(self, [wrapper for wrapper in wrappers if wrapper._is_parameter])

    def load(self, parameter: TensorBase, data: TensorBase) -> None:
        """Another thread gives values to a Parameter that this tape has claimed."""
        values = data._t.detach().to(parameter._t.device, copy=True)
        self.loaded.append((parameter, wrap_tensor(values)))
        with torch.enable_grad():
            linked = parameter._t.clone()
        if (linked.shape, linked.dtype) == (values.shape, values.dtype):
            linked.detach().copy_(values)
            parameter._t = linked

    def track(self, wrapper: TensorBase) -> None:
        if not torch.compiler.is_dynamo_compiling():
            self.made.append(weakref.ref(wrapper))
        elif not self.borrowed:
            self.made.append(wrapper)

    def follows_rows_of(self, table: object) -> bool:
        if self.lookups is None or self.nested or not torch.is_grad_enabled():
            return False
        return isinstance(table, TensorBase) and table._is_parameter and is_taped(table._t)

    def look_up(self, table: TensorBase, indices: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """`rows`, cut off from the table and with a gradient of their own."""
        if self.borrowed:  # No gradient from outside a graph reaches a leaf made in it.
            leave_graph()
        assert self.lookups is not None
        self.lookups.append(Lookup(table, indices, leaf(rows)))
        return self.lookups[-1].rows.clone()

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
        stand_in.lookups = None if self.lookups is None else []
        return stand_in

    def take_back(self, stand_in: "Tape") -> None:
        self.shadows = stand_in.shadows
        self.rebound += stand_in.rebound
        self.claim([parameter for parameter, _, _ in stand_in.rebound])

    def close(self) -> None:
        """Give Parameters their own storage back, holding any new value, and untape the rest.

        After an interruption it can be called again.
        """
        if torch.compiler.is_dynamo_compiling():
            self._restore()
            return
        with claims.lock:
            self._restore()
            for parameter, values in self.loaded:
                parameter._take_loaded(values)
            claims.release(self)
            self._written, self.loaded, self.made = [], [], []

    def _restore(self) -> None:
        if self._written is None:
            self._written = [(p, p._t) for p, _, written in self.rebound if written]
        for parameter, _, _ in self.rebound:
            _unlink(parameter)
        self.undo(0)
        for parameter, value in self._written:
            if self.in_place and parameter._t.shape == value.shape:
                parameter._t.copy_(value.detach())
            else:
                parameter._t = value.detach().clone()
        for entry in self.made:
            wrapper = entry if torch.compiler.is_dynamo_compiling() else entry()
            if wrapper is not None:
                if not wrapper._is_parameter and not is_waiting(wrapper):
                    wrapper._t = untaped(wrapper._t)
                _unlink(wrapper)


def _unlink(wrapper: TensorBase) -> None:
    if wrapper._shadow is not None:
        wrapper._shadow = None
    if wrapper._origin is not None:
        wrapper._origin = None
    if wrapper._views:
        wrapper._views = ()
