"""Elementwise writes to Parameters, which each rank makes to its own slices."""

from collections.abc import Callable
from typing import Any

from ms2torch.core.sharding import meshes, parameters
from ms2torch.core.state import state
from ms2torch.core.wrapping import map_tensors, tensors_in, wrap_tensor
from ops_map.arrays import assignment
from ops_map.optim import dense_primitives, rules, tensor_lists

#: Their results match their first list, place by place.
ON_LISTS = (tensor_lists.scale_all, tensor_lists.decay_all)
_UPDATING_LISTS = (rules.update_all, tensor_lists.update_together)
_ASSIGNING = (assignment.assign, assignment.assign_add, assignment.assign_sub)


def _groups(function: Any, args: Any, attributes: Any) -> list[list[Any]] | None:
    """The Tensors whose elements meet one to one. A rule with a layout takes norms of layers."""
    if function in _UPDATING_LISTS and not hasattr(attributes["rule"], "layout"):
        return [list(own) for own in zip(*args[0], args[1], strict=False)]
    if function in ON_LISTS:
        lists = args[:2] if function is tensor_lists.decay_all else args[:1]
        return [list(own)[::-1] for own in zip(*lists, strict=False)]
    if function in _ASSIGNING or function.__module__ == dense_primitives.__name__:
        return [[x for x in tensors_in(args) if x.size > 1]]
    return None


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
