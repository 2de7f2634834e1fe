"""Taking one gradient. Every form that programs use comes down to `taping` a `Recording`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ms2torch.autodiff import earlier_calls
from ms2torch.autodiff.recording import detached, record
from ms2torch.core import overflow
from ms2torch.core.state import state
from ms2torch.core.tape import Tape
from ops_map.torch_private import leave_graph


class Gradients(NamedTuple):
    output: Any
    #: One for each position that was asked for.
    inputs: tuple[Any, ...]
    weights: tuple[Any, ...]


class Count:
    #: How many gradients have been taken uncompiled.
    gradients = 0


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
    tape = Tape() if outer is None else outer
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
            tape.close(in_place=not kept)


def differentiate(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
    sens: Any = 1,
    has_aux: bool = False,
) -> Gradients:
    """Call `function` once, and take its gradient for `weights` and the inputs at `positions`.

    Positions count through `args` and then `kwargs`.
    """
    earlier = None if has_aux else earlier_calls.take(function, args, kwargs, positions, weights)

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
    cell: Any, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call a Cell that has had `set_grad`, so that its gradient need not call it again."""
    if not earlier_calls.can_keep():
        return run(*args, **kwargs)
    return taping(lambda tape, _: earlier_calls.keep(tape, cell, run, args, kwargs))
