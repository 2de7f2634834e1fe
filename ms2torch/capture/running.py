"""How an outermost call is executed, and what its code means."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ms2torch.autodiff.earlier_calls import scoped
from ms2torch.capture.roots import Progress, root_for
from ms2torch.core import context, launching
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, rewrap, tensors_in
from ms2torch.options import options
from ops_map.environment import current_device
from ops_map.generations import means_old


class Execution(NamedTuple):
    capture: bool
    fuse: str


class _Current:
    #: Set while `compare` decides the execution, whatever the program and the options say.
    forced: Execution | None = None
    #: The `jit_level` of the root that is being run split, which its children inherit.
    fuse: str | None = None


_current = _Current()


def run(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if launching.switches.any:
        with launching.switched():
            return _run(target, args, kwargs)
    return _run(target, args, kwargs)


def _run(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not state.graph_meaning and (target._always_graph or context.wants_graph()):
        return with_graph_meaning(target, args, kwargs, _execute)
    return _execute(target, args, kwargs)


def _called(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def with_graph_meaning(
    function: Any, args: Any, kwargs: dict[str, Any], apply: Callable[..., Any] = _called
) -> Any:
    """Values pass in and out of a graph, so neither side sees the other's later writes."""
    state.graph_meaning = True
    try:
        args = tuple([rewrap(a) if isinstance(a, TensorBase) else _entered(a) for a in args])
        kwargs = kwargs and {key: _entered(a) for key, a in kwargs.items()}
        result = scoped(apply, (function, args, kwargs), {})
        if isinstance(result, TensorBase) and not result._is_parameter:
            return result
        # A result with no Tensor is a constant, which MindSpore hands back without running a graph.
        return _returned(result) if tensors_in(result) else result
    finally:
        state.graph_meaning = False


def _entered(value: Any) -> Any:
    return rewrap(value) if isinstance(value, TensorBase) else map_tensors(_as_packed, value)


def _as_packed(tensor: Any) -> Any:
    twin = rewrap(tensor)
    if twin is not tensor:
        twin._came_packed = True
    return twin


def _returned(result: Any) -> Any:
    if type(result) in (tuple, list):
        items = [_returned(item) for item in result]
        return tuple(items) if type(result) is tuple or means_old("list_result") else items
    return map_tensors(_as_value, result)


def _as_value(tensor: Any) -> Any:
    return tensor.value() if tensor._is_parameter else tensor


def _execute(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    forced = _current.forced
    if forced is not None:
        capture = forced.capture
    else:
        capture = state.graph_meaning if options.mode is None else options.mode == "graph"
    inline, split, inherited = state.inline, state.split, _current.fuse
    try:
        # A compiled graph has no second derivative, so two uncompiled gradients rule it out.
        if not capture or (state.tape is not None and state.tape.nested):
            state.inline = True
            return target._forward_(*args, **kwargs)
        current_device()
        _current.fuse = target._fuse_ or inherited
        fuse = forced.fuse if forced else options.fuse or _current.fuse or context.wanted_fusion()
        return root_for(target).run(target, args, kwargs, fuse)
    finally:
        state.inline, state.split, _current.fuse = inline, split, inherited


def run_as(execution: Execution, target: Target, args: Any, kwargs: dict[str, Any]) -> Any:
    """`run`, executed as `execution` says. What the code means stays the program's choice."""
    before, _current.forced = _current.forced, execution
    Progress.is_compared = True
    try:
        return run(target, args, kwargs)
    finally:
        _current.forced, Progress.is_compared = before, before is not None
