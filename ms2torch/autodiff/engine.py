"""Taking one gradient. Every form that programs use comes down to `taping` a `Recording`."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ms2torch.autodiff import set_grad
from ms2torch.autodiff.recording import Recording, detached, record
from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import overflow
from ms2torch.core.hardware.launching import switches
from ms2torch.core.hints import Nested
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ops_map.torch_private import leave_graph

_DTYPES = {int: mstype.int64, float: mstype.float32}


class Gradients(NamedTuple):
    output: Any
    #: One for each position that was asked for.
    inputs: tuple[Any, ...]
    weights: tuple[Any, ...]


class Count:
    #: How many gradients have been taken uncompiled.
    gradients = 0
    #: For `compare`: it is given the arguments of each outermost `differentiate`, but for `sens`.
    listener: Callable[..., None] | None = None


def taping(body: Callable[[Tape, bool], Any], *, nested: bool = False, kept: bool = False) -> Any:
    """Run `body(tape, differentiable)`, and put everything right if the tape was opened for it.

    `differentiable` says that an outer gradient may go through the results. `nested` is for a
    body that itself takes second derivatives, and `kept` for one whose recording outlives it.
    """
    outer = state.tape
    if outer is not None and outer.borrowed:
        leave_graph()
    if not torch.compiler.is_dynamo_compiling():
        Count.gradients += 1
    tape = Tape(in_place=not kept) if outer is None else outer
    was_nested = tape.nested
    tape.nested = nested or outer is not None
    state.tape = tape
    try:
        if outer is None or torch.is_grad_enabled():
            return body(tape, outer is not None)
        return detached(body(tape, False))
    finally:
        tape.nested = was_nested
        state.tape = outer
        if outer is None:
            tape.is_over = True
            tape.close()


def is_varied_number(value: object) -> bool:
    is_number = type(value) in (int, float)
    return is_number and state.graph_meaning and context.get_context("grad_for_scalar")


def differentiate(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
    sens: Nested = 1,
    has_aux: bool = False,
) -> Gradients:
    """Call `function` once, and take its gradient for `weights` and the inputs at `positions`.

    Positions count through `args` and then `kwargs`.
    """
    numbers = {i: type(x) for i, x in enumerate(args) if i in positions and is_varied_number(x)}
    if numbers:
        args = [Tensor(x, _DTYPES[type(x)]) if i in numbers else x for i, x in enumerate(args)]
        found = differentiate(function, args, kwargs, positions, weights, sens, has_aux)
        pairs = zip(positions, found.inputs, strict=True)
        inputs = tuple([numbers[i](g) if i in numbers else g for i, g in pairs])
        return Gradients(found.output, inputs, found.weights)
    if not torch.compiler.is_dynamo_compiling() and Count.listener and state.tape is None:
        Count.listener(function, args, kwargs, positions, weights, has_aux)
    if switches.sharding is not None and state.tape is None:
        return _differentiate_sharded(function, args, kwargs, positions, weights, sens, has_aux)
    earlier = None if has_aux else set_grad.take(function, args, kwargs, positions, weights)
    return _differentiate(earlier, function, args, kwargs, positions, weights, sens, has_aux)


def _differentiate_sharded(
    function: Any, args: Any, kwargs: Any, positions: Any, weights: Any, sens: Nested, has_aux: bool
) -> Gradients:
    loan, earlier = None if has_aux else set_grad.loan_of(function, positions), None
    if loan is not None:
        earlier = set_grad.take(function, args, kwargs, positions, loan.standing_for(weights))
    if loan is None or earlier is None:
        loan = switches.sharding.Loan(weights)
    given = (loan.bound(function), args, kwargs, positions, loan.standing_for(weights))
    with loan if earlier is None else contextlib.nullcontext():
        found = _differentiate(earlier, *given, sens, has_aux)
    return found._replace(weights=loan.gradients(weights, found.weights))


def _differentiate(
    earlier: tuple[Recording, list[int]] | None,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
    sens: Nested,
    has_aux: bool,
) -> Gradients:
    def run(tape: Tape, differentiable: bool) -> Gradients:
        if earlier is not None:
            recording, only = earlier
            found = recording.pull(sens, differentiable=False, only=only)
            split = len(positions)
            return Gradients(recording.output, tuple(found[:split]), tuple(found[split:]))
        recording = record(tape, function, args, kwargs, positions, weights, has_aux)
        found = recording.pull(sens, differentiable=differentiable)
        return Gradients(recording.output, *recording.nested(found))

    gradients = taping(run)
    overflow.watch((gradients.inputs, gradients.weights))
    return gradients


def call_for_later_gradient(
    cell: Cell, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call a Cell that has had `set_grad`, so that its gradient need not call it again."""
    if not set_grad.can_keep():
        return run(*args, **kwargs)
    if switches.sharding is None:
        return taping(lambda tape, _: set_grad.keep(tape, cell, run, args, kwargs))
    loan = switches.sharding.Loan([p for p in cell._all_parameters() if p.requires_grad])
    with loan:
        return taping(
            lambda tape, _: set_grad.keep(tape, cell, loan.bound(run), args, kwargs, loan)
        )
