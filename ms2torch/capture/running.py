"""How an outermost call is executed, and what its code means."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.autodiff.set_grad import scoped
from ms2torch.capture.roots import root_for
from ms2torch.core import context
from ms2torch.core.cells import broadcasting
from ms2torch.core.hardware import launching
from ms2torch.core.runner import Target
from ms2torch.core.state import Execution, state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, map_tensors, rewrap, tensors_in
from ms2torch.core.writes import take_place_of
from ms2torch.options import options
from ops_map.environment import current_device
from ops_map.generations import means_old


def run(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if context.wants_broadcast():
        broadcasting.before_call(target)
    if launching.switches.any:
        with launching.switched():
            if launching.switches.sharding is not None and not state.is_sharded:
                return launching.switches.sharding.outermost(_run, target, args, kwargs)
            return _run(target, args, kwargs)
    return _run(target, args, kwargs)


def _run(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not state.graph_meaning and (target._always_graph or context.wants_graph()):
        return with_graph_meaning(target, args, kwargs, _execute)
    return _execute(target, args, kwargs)


def _called(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def with_graph_meaning(
    function: object,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    apply: Callable[..., Any] = _called,
) -> Any:
    """Values pass in and out of a graph, so neither side sees the other's later writes, apart from
    those of `+=` and of primitives such as Assign."""
    state.graph_meaning = True
    try:
        inner = tuple([rewrap(a) if isinstance(a, TensorBase) else _entered(a) for a in args])
        keywords = kwargs and {key: _entered(a) for key, a in kwargs.items()}
        result = scoped(apply, (function, inner, keywords), {})
        if kwargs:
            args, inner = (*args, *kwargs.values()), (*inner, *keywords.values())
        for place, twin in enumerate(inner):
            if isinstance(twin, TensorBase) and twin._is_augmented:
                take_place_of(args[place], twin)
            elif type(twin) in (tuple, list):
                for given, item in zip(args[place], twin, strict=False):
                    if isinstance(item, TensorBase) and item._is_augmented and given._in_mutable:
                        take_place_of(given, item)
        if isinstance(result, TensorBase) and not result._is_parameter:
            return result
        # A result with no Tensor is a constant, which MindSpore hands back without running a graph.
        return _returned(result) if tensors_in(result) else result
    finally:
        state.graph_meaning = False


def _entered(value: object) -> Any:
    return rewrap(value) if isinstance(value, TensorBase) else map_tensors(_as_packed, value)


def _as_packed(tensor: Tensor) -> Any:
    twin = rewrap(tensor)
    if twin is not tensor:
        twin._came_packed = True
    return twin


def _returned(result: Any) -> Any:
    if type(result) in (tuple, list):
        items = [_returned(item) for item in result]
        return tuple(items) if type(result) is tuple or means_old("list_result") else items
    return map_tensors(_as_value, result)


def _as_value(tensor: Tensor) -> Any:
    return tensor.value() if tensor._is_parameter else tensor


def _execute(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    forced = state.forced
    if forced is not None:
        capture = forced.capture
    else:
        capture = state.graph_meaning if options.mode is None else options.mode == "graph"
    inline, split, inherited = state.inline, state.split, state.fuse
    try:
        # A compiled graph has no second derivative, so two uncompiled gradients rule it out.
        if not capture or (state.tape is not None and state.tape.nested):
            state.inline = True
            return target._forward_(*args, **kwargs)
        current_device()
        state.fuse = target._fuse_ or inherited
        fuse = forced.fuse if forced else options.fuse or state.fuse or context.wanted_fusion()
        if state.between_blocks is not None:
            return state.between_blocks(target, args, kwargs, fuse)
        return root_for(target).run(target, args, kwargs, fuse)
    finally:
        state.inline, state.split, state.fuse = inline, split, inherited


def run_as(execution: Execution, target: Target, args: Any, kwargs: dict[str, Any]) -> Any:
    """`run`, executed as `execution` says. What the code means stays the program's choice."""
    with state.changed(forced=execution):
        return run(target, args, kwargs)
