"""How an outermost call is executed, and what its code means."""

from typing import Any, NamedTuple

from ms2torch.capture.roots import root_for
from ms2torch.core import context
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.wrapping import map_tensors, rewrap
from ms2torch.options import options
from ops_map.environment import current_device


class Execution(NamedTuple):
    capture: bool
    fuse: str


class _Current:
    #: Set while `compare` decides the execution, whatever the program and the options say.
    forced: Execution | None = None
    #: The `jit_level` of the root that is being run split, which its children inherit.
    fuse: str | None = None


def run(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    before = state.inline, state.split, state.graph_meaning
    graph = state.graph_meaning or target._always_graph or context.wants_graph()
    if _Current.forced is not None:
        capture = _Current.forced.capture
    else:
        capture = graph if options.mode is None else options.mode == "graph"
    if graph and not state.graph_meaning:
        args, kwargs = rewrapped(args), rewrapped(kwargs)
    state.graph_meaning = graph
    inherited = _Current.fuse
    try:
        # A compiled graph has no second derivative, so two uncompiled gradients rule it out.
        if not capture or (state.tape is not None and state.tape.nested):
            state.inline = True
            return target._forward(*args, **kwargs)
        current_device()
        _Current.fuse = target._fuse or inherited
        return root_for(target).run(target, args, kwargs, _fusion())
    finally:
        state.inline, state.split, state.graph_meaning = before
        _Current.fuse = inherited


def rewrapped(inputs: Any) -> Any:
    """New wrappers for the inputs, so that a write to one leaves the caller's as it was."""
    return map_tensors(rewrap, inputs)


def _fusion() -> str:
    if _Current.forced is not None:
        return _Current.forced.fuse
    return options.fuse or _Current.fuse or context.wanted_fusion()


def run_as(execution: Execution, target: Target, args: Any, kwargs: dict[str, Any]) -> Any:
    """`run`, executed as `execution` says. What the code means stays the program's choice."""
    before, _Current.forced = _Current.forced, execution
    try:
        return run(target, args, kwargs)
    finally:
        _Current.forced = before
