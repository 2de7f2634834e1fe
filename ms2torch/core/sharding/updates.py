"""Elementwise writes to Parameters, which each rank makes to its own slices."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core.sharding import meshes, parameters
from ms2torch.core.state import state
from ms2torch.core.wrapping import map_tensors, tensors_in, wrap_tensor
from ops_map.arrays import assignment
from ops_map.optim import dense_primitives, rules, tensor_lists

#: Their results match their first list, place by place.
ON_LISTS = (tensor_lists.scale_all, tensor_lists.decay_all)
_UPDATING_LISTS = (rules.update_all, tensor_lists.update_together)
BY_PLACES = (*ON_LISTS, *_UPDATING_LISTS)
_ASSIGNING = (assignment.assign, assignment.assign_add, assignment.assign_sub)


def places_of(function: Any, args: Any) -> list[list[Any]]:
    """For a function that goes `BY_PLACES`, the Tensors at each place of its lists."""
    if function in _UPDATING_LISTS:
        return [list(own) for own in zip(*args[0], args[1], strict=False)]
    return [list(own)[::-1] for own in zip(*args[:-1], strict=False)]


def at_places(function: Any, args: Any, places: Sequence[int]) -> tuple[Any, ...]:
    """Its arguments, with only those places of the lists."""
    lists = [*args[0], args[1]] if function in _UPDATING_LISTS else args[:-1]
    *first, last = [[own[i] for i in places] for own in lists]
    return *([first] if function in _UPDATING_LISTS else first), last, args[-1]


def _groups(function: Any, args: Any, attributes: Any) -> list[list[Any]] | None:
    """The Tensors whose elements meet one to one. A rule with a layout takes norms of layers."""
    if function in BY_PLACES:
        return None if hasattr(attributes.get("rule"), "layout") else places_of(function, args)
    if function in _ASSIGNING or function.__module__ == dense_primitives.__name__:
        return [[x for x in tensors_in(args) if x.size > 1]]
    return None


def link(function: Any, args: Any) -> None:
    """An optimizer's state that is no clone of its weight lives with it all the same."""
    for weight, *states, _ in places_of(function, args) if function in _UPDATING_LISTS else ():
        for own in states:
            if own._cut_like is None and own.shape == weight.shape and own is not weight:
                own._cut_like = weight


def run(call: Callable[..., Any], function: Any, args: Any, attributes: Any) -> Any:
    written = tensors_in([args[i] for i in function.spec.written if i < len(args)])
    groups = _groups(function, args, attributes) if state.tape is None else None
    are_weights = all(hasattr(type(x), "layerwise_parallel") for x in written)
    are_alike = all(len({x.shape for x in own}) == 1 for own in groups or ())
    if not (groups and are_weights and are_alike):
        return call(function, *args, **attributes)
    slices, cuts = {}, []
    for group in groups:
        targets = [x for x in group if any(x is own for own in written)]
        for target in targets:
            parameters.settle(target)
        cuts.append(own := meshes.cuts_of((targets or group)[0]))
        if any(meshes.cuts_of(target) != own for target in targets):
            return call(function, *args, **attributes)
        for x in group if own != meshes.uncut() else ():
            slices[id(x)] = wrap_tensor(meshes.local(x, own))
            slices[id(x)]._is_parameter = x._is_parameter
    result = call(function, *map_tensors(lambda x: slices.get(id(x), x), args), **attributes)
    if function in ON_LISTS:
        pairs = zip(result, cuts, strict=True)
        return tuple([meshes.wrapped(meshes.joined(x._t, own)) for x, own in pairs])

    def whole(x: Any) -> Any:
        is_slice = slices and x.shape == next(iter(slices.values())).shape
        return meshes.wrapped(meshes.joined(x._t, cuts[0])) if is_slice else x

    return map_tensors(whole, result)
