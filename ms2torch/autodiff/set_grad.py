"""Calls that were recorded because of `set_grad`, and wait for their gradient.

A 1.x training step calls its network for the loss, and then takes the gradient with the same
inputs. MindSpore runs the network once for both: statistics are updated once, and the loss and the
gradient see the same dropout.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ms2torch.autodiff.recording import Recording
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ops_map.dtypes import is_inexact

#: Each holds its activations, so the oldest is dropped past this many Cells.
_LIMIT = 4


class _Call(NamedTuple):
    cell: Any
    inputs: Any
    recording: Recording
    #: In a sharded run, the stand-ins for its weights.
    loan: Any


class _Scope(threading.local):
    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self.is_traced = False


_scope = _Scope()


def scoped(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run one graph. No recording passes in or out of it."""
    before = _scope.calls, _scope.is_traced
    _scope.calls, _scope.is_traced = [], torch.compiler.is_dynamo_compiling()
    try:
        return function(*args, **kwargs)
    finally:
        _scope.calls, _scope.is_traced = before


def can_keep() -> bool:
    return state.tape is None and torch.compiler.is_dynamo_compiling() == _scope.is_traced


def is_waiting(cell: object) -> bool:
    return can_keep() and any(call.cell is cell for call in _scope.calls)


def keep(
    tape: Tape,
    cell: Cell,
    run: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    loan: Any = None,
) -> Any:
    _scope.calls = [call for call in _scope.calls if call.cell is not cell][1 - _LIMIT :]
    parameters = cell._all_parameters()
    if loan is not None:
        parameters = [p for p in loan.standing_for(parameters) if not residence.is_spread(p)]
    tape.claim(parameters)
    # An optimizer may step before the gradient is taken, and must not reach what was saved.
    for parameter in parameters:
        tape.rebind(parameter, parameter._t.clone(), written=False)
    floats = [
        i
        for i, value in enumerate([*args, *kwargs.values()])
        if isinstance(value, TensorBase)
        and (loan is None or loan.can_follow(value))
        and is_inexact(value._t.dtype)
    ]
    weights = [p for p in parameters if p.requires_grad and is_inexact(p._t.dtype)]
    inputs = _identities((args, kwargs))
    recording = Recording(tape, run, args, kwargs, floats, weights)
    _scope.calls = [*_scope.calls, _Call(cell, inputs, recording, loan)]
    return recording.output


def loan_of(cell: object, positions: Sequence[int]) -> Any:
    for call in [call for call in _scope.calls if call.cell is cell]:
        if not {*positions} <= {*call.recording.positions} and call.loan.has_passed_over:
            raise located(
                NotImplementedError,
                "after set_grad, a sharded run has no gradient for the inputs of an earlier call.\n"
                "Take the value and the gradient in one call, with value_and_grad.",
            )
        return call.loan
    return None


def take(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
) -> tuple[Recording, list[int]] | None:
    """The recording of this very call, if there is one, and which of its gradients are wanted."""
    if not is_waiting(function):
        return None
    call = next(call for call in _scope.calls if call.cell is function)
    _scope.calls = [other for other in _scope.calls if other is not call]
    recording = call.recording
    places = {position: i for i, position in enumerate(recording.positions)}
    wanted = [places.get(position) for position in positions]
    places = {id(weight): len(places) + i for i, weight in enumerate(recording.weights)}
    wanted += [places.get(id(weight)) for weight in weights]
    found = [place for place in wanted if place is not None]
    given = _identities((args, kwargs))
    if len(found) < len(wanted) or len(given) != len(call.inputs):
        return None
    return (recording, found) if all(map(_is_same, given, call.inputs)) else None


def _identities(value: object) -> list[Any]:
    if isinstance(value, dict):
        value = [list(value), list(value.values())]
    if isinstance(value, (tuple, list)):
        return [len(value), *[part for item in value for part in _identities(item)]]
    return [residence.holding(value) if isinstance(value, TensorBase) else value]


def _is_same(first: object, second: object) -> bool:
    if isinstance(first, (int, float, str)):
        return type(first) is type(second) and first == second
    return first is second
