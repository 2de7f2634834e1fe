"""Saving memory by calling a function again in the backward pass, through torch's checkpoint."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.utils.checkpoint

from ms2torch.core.cell import Cell
from ms2torch.core.cells.settings import check_recompute_options
from ms2torch.core.gradients import integer_gradients
from ms2torch.core.gradients.tape import NotBatchable, Tape
from ms2torch.core.hardware import residence
from ms2torch.core.hardware.launching import switches
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, rewrap, tensors_in
from ops_map.environment import current_device
from ops_map.torch_private import leave_graph


class _Moment:
    """What a call may read and change, as it is when this is made."""

    def __init__(self, cells: list[Cell], tensors: list[TensorBase]) -> None:
        self.attributes = [(vars(cell), dict(vars(cell))) for cell in cells]
        self.tensors = [(t, residence.holding(t), t._shadow) for t in tensors]
        self.meaning, self.tape = state.meaning(), state.tape

    def restore(self) -> None:
        for attributes, saved in self.attributes:
            attributes.update(saved)
        for wrapper, tensor, shadow in self.tensors:
            residence.hold(wrapper, tensor)
            wrapper._shadow = shadow


@contextlib.contextmanager
def _as_at(start: _Moment, cells: list[Cell], log: list[Any], draws: list[Any]) -> Iterator[None]:
    """Go back to `start`, and afterwards drop whatever was written or drawn again."""
    now = _Moment(cells, [entry[0] for entry in [*start.tensors, *log]])
    generators = [(generator, generator.get_state()) for generator, _ in draws]
    scratch = Tape()
    for parameter, before, _ in reversed(log):
        parameter._t = before
    for generator, before in reversed(draws):
        generator.set_state(before)
    start.restore()
    assert start.tape is not None
    scratch.shadows, scratch.nested = start.tape.shadows, True
    try:
        with state.changed(inline=True, tape=scratch, **start.meaning):
            yield
    finally:
        scratch.undo(0)
        scratch.is_over = True
        now.restore()
        for generator, current in generators:
            generator.set_state(current)


def _checkpoint_eagerly(
    tape: Tape, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    owner = getattr(function, "__self__", function)
    cells = [cell for _, cell in owner.cells_and_names()] if isinstance(owner, Cell) else []
    attributes = [v for cell in cells for v in vars(cell).values() if isinstance(v, TensorBase)]
    tape.claim([*attributes, *tensors_in((args, kwargs))])
    start = _Moment(cells, [*attributes, *tensors_in((args, kwargs))])
    log, mark = tape.rebound, len(tape.rebound)
    outer_draws, calls = tape.draws, list[bool]()
    draws = tape.draws = []
    was_recomputing, tape.is_recomputing = tape.is_recomputing, True

    def run(device_marker: torch.Tensor) -> Any:
        if not calls:
            calls.append(True)
            # A graph that is fused between the two calls would save other tensors.
            with state.changed(inline=True):
                return function(*args, **kwargs)
        with _as_at(start, cells, log[mark:], draws):
            function(*args, **kwargs)
        return None

    try:
        # Stopping early raises through the program's code, which might catch it.
        with torch.utils.checkpoint.set_checkpoint_early_stop(False):
            marker = torch.empty(0, device=current_device())
            return torch.utils.checkpoint.checkpoint(run, marker, use_reentrant=False)
    finally:
        tape.draws, tape.is_recomputing = outer_draws, was_recomputing
        if outer_draws is not None:
            outer_draws += draws


def _checkpoint_traced(
    tape: Tape, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Dynamo allows no side effect in here, so a function that has one ends the graph."""

    def run(*carriers: torch.Tensor) -> Any:
        result = function(*args, **kwargs)
        # torch 2.11 may leave a tensor inside the inner graph if only a wrapper holds it.
        return result, [tensor._t for tensor in tensors_in(result)]

    carriers = [integer_gradients.carrier(tensor) for tensor in tensors_in((args, kwargs))]
    state.tape = tape.borrow()
    try:
        output, _ = torch.utils.checkpoint.checkpoint(run, *carriers, use_reentrant=False)
    finally:
        state.tape = tape
    return map_tensors(rewrap, output)


def call_recomputed(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    tape = state.tape
    if tape is None or not torch.is_grad_enabled():
        return function(*args, **kwargs)
    if state.loan is not None and switches.sharding.meshes.stage_count() > 1:
        return function(*args, **kwargs)  # The stages would not all fetch its weights again.
    if tape.batched:
        raise NotBatchable
    if not torch.compiler.is_dynamo_compiling():
        return _checkpoint_eagerly(tape, function, args, kwargs)
    if tape.nested:
        leave_graph()
    return _checkpoint_traced(tape, function, args, kwargs)


def recompute(
    block: Callable[..., Any],
    *args: object,
    use_reentrant: bool = True,
    output_recompute: bool = False,
    early_stop: bool = True,
    context_fn: Callable[..., Any] | None = None,
    **kwargs: object,
) -> Any:
    """Call `block`, and under a gradient keep its inputs and not its intermediate values."""
    check_recompute_options(context_fn=context_fn)
    return call_recomputed(block, args, kwargs)
