"""Outermost calls and gradients, and all else that the rest of the runtime asks of sharding."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
import torch.distributed as dist

from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.hooks import run_tensor_hooks
from ms2torch.core.parameter import Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.sharding import meshes, operations, parameters, strategies
from ms2torch.core.state import Execution, state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ops_map.environment import current_device

call, announce, settle = operations.run, strategies.announce, parameters.settle

#: By id, the Cells that have been looked through, and the Parameters that all ranks agree on.
_seen: "WeakValueDictionary[int, Any]" = WeakValueDictionary()


class _Step:
    #: The outermost call that is running has taken a gradient, or has made the ranks agree.
    has_gradient = agrees = False


def zeros_like(parameter: Any) -> Any:
    twin = parameters.zeros_like(parameter)
    _seen[id(twin)] = twin
    return twin


def _agree(weights: Sequence[Any], shapes: Any = None) -> None:
    """What is not cut is computed by every rank, from the first one's weights and random state."""
    module = torch if current_device().type == "cpu" else torch.get_device_module(current_device())
    if not _Step.agrees:
        _Step.agrees, found = True, [None] * dist.get_world_size()
        dist.all_gather_object(found, (shapes, None if dist.get_rank() else module.get_rng_state()))
        module.set_rng_state(found[0][1])  # type: ignore[index]
        for rank in [rank for rank, own in enumerate(found) if own[0] != found[0][0]]:  # type: ignore[index]
            raise located(
                ValueError,
                f"rank {rank} has inputs of shapes {found[rank][0]}, and rank 0 {found[0][0]}.\n"  # type: ignore[index]
                "Give every rank an equal batch, as with drop_remainder=True.",
            )
    for weight in weights:
        if id(weight) not in _seen and not getattr(weight, "layerwise_parallel", True):
            _seen[id(weight)], cuts = weight, meshes.cuts_of(weight)
            if meshes.spread_of(weight) is None:
                residence.note_write(weight)
            for axis in [axis for axis, cut in enumerate(cuts) if cut is None]:
                values = meshes.local(weight, cuts).detach()
                dist.broadcast(values, group=meshes.mesh().get_group(axis), group_src=0)


def _parameters_of(target: Any) -> list[Any]:
    holder = target._identity_()[0]
    if not isinstance(holder, Cell):
        return []
    if id(holder) not in _seen:
        _seen[id(holder)] = holder
        for _, cell in holder.cells_and_names():
            for value in [x for x in vars(cell).values() if isinstance(x, Primitive)]:
                announce(value)
    return list(holder.get_parameters())


def _batch_cuts(args: Sequence[Any]) -> dict[int, Any]:
    """By place, the inputs of which each rank has read a part."""
    chosen = parameters.settings()
    strategy = "full_batch" if chosen.get("full_batch") else chosen.get("dataset_strategy", "")
    tensors = {i: x for i, x in enumerate(args) if isinstance(x, TensorBase) and x._has_values}
    if strategy == "full_batch":
        return {}
    found = {}
    for number, (place, x) in enumerate(tensors.items()):
        if x._is_parameter or not x.ndim or x._of_slices or meshes.spread_of(x) is not None:  # type: ignore[attr-defined]
            continue
        counts: Sequence[int] = (meshes.mesh().size(),)
        if isinstance(strategy, tuple):
            counts = strategy[number] if number < len(strategy) else ()
        cuts: list[int] = []
        for axis, count in enumerate(counts):
            own = meshes.axes_for(count, range(len(cuts), meshes.mesh().ndim)) or []
            cuts += [axis] * len(own) if own[:1] == [len(cuts)] else []
        if cuts or max(counts, default=1) > 1:
            whole = cuts + [None] * (meshes.mesh().ndim - len(cuts))
            if None in whole or [meshes.parts(whole, i) for i in range(len(counts))] != [*counts]:
                raise located(
                    NotImplementedError,
                    f"ms2torch cannot share a batch among {meshes.mesh().size()} ranks as the "
                    f"dataset_strategy {counts} says.\nCut it over all ranks, or set full_batch.",
                )
            found[place] = tuple(cuts)
    return found


def outermost(run: Callable[..., Any], target: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The call sees the batch of all ranks. With no gradient, each gets its own rows back."""
    weights, given = _parameters_of(target), [*args, *kwargs.values()]
    _Step.has_gradient = _Step.agrees = False
    if cuts := _batch_cuts(given):
        _agree(weights, [given[place].shape for place in cuts])
    for place, own in cuts.items():
        given[place] = meshes.wrapped(meshes.joined(given[place]._t, own))
    for weight in weights:
        if weight._cut_like is None or meshes.spread_of(weight) is not None:
            settle(weight)
    with state.changed(forced=Execution(False, "never"), is_sharded=True):
        keywords = dict(zip(kwargs, given[len(args) :], strict=True))
        result = run(target, tuple(given[: len(args)]), keywords)
    for weight in weights if _Step.has_gradient else ():
        parameters.settle_used(weight)
    rows = (0,) * meshes.mesh().ndim
    gives_rows = rows in cuts.values() and not _Step.has_gradient and state.tape is None

    def returned(x: Any) -> Any:
        if x._is_parameter or x._of_slices:
            return x
        if gives_rows and x.ndim and x.shape[0] % meshes.mesh().size() == 0:
            return wrap_tensor(meshes.local(x, rows))
        return x if meshes.spread_of(x) is None else meshes.moved(x, meshes.uncut())

    return map_tensors(returned, result) if tensors_in(result) else result


def gradient(plain: Callable[..., Any], function: Any, weights: Sequence[Any]) -> Any:
    """`plain(function, weights)` differentiates. A stand-in takes the gradient for each slice."""
    if state.tape is not None:
        return plain(function, weights)
    _Step.has_gradient = True
    _agree(weights)
    for weight in weights:
        settle(weight)
    spreads = {i: own for i, w in enumerate(weights) if (own := meshes.spread_of(w)) is not None}
    cuts, asked = {i: meshes.cuts_of(weights[i]) for i in spreads}, list(weights)
    for i, spread in spreads.items():
        asked[i] = Parameter(0.0, weights[i].name, weights[i].requires_grad)
        asked[i]._t = spread.to_local()

    def bound(*args: Any, **kwargs: Any) -> Any:
        for i in spreads:
            meshes.hold(weights[i], meshes.joined(asked[i]._t, cuts[i]))
        return function(*args, **kwargs)

    try:
        found = plain(bound if spreads else function, asked)
    finally:
        for i, spread in spreads.items():
            if meshes.spread_of(weights[i]) is None:  # It was written to.
                weights[i]._t = weights[i]._t.detach()
            else:
                meshes.hold(weights[i], spread)
    results = list(found.weights)
    for i, weight in enumerate(weights):
        parameters.settle_used(weight)
        if i in spreads:
            whole = meshes.wrapped(meshes.joined(results[i]._t, cuts[i]))
            results[i] = run_tensor_hooks(weight, whole)
        if (home := meshes.cuts_of(weight)) != meshes.uncut():
            if meshes.cuts_of(results[i]) != home:
                results[i] = meshes.wrapped(
                    meshes.joined(meshes.local(results[i], home).clone(), home)
                )
            results[i]._of_slices = True
    return found._replace(weights=tuple(results))


def place_inputs(owner: str, args: Sequence[Any], strategy: Sequence[Any] | None) -> list[Any]:
    """An input whose strategy is None stays as it is."""
    given = [*(strategy or ()), *[None] * len(args)]
    pairs = zip(args, given, strict=False)
    return [placed(owner, x, own) if own and isinstance(x, TensorBase) else x for x, own in pairs]


def placed(owner: str, tensor: Any, strategy: Any) -> Any:
    """For `shard` and `reshard`."""
    cuts = strategies.cuts_for(owner, strategy, tensor)
    if tensor._is_parameter:
        parameters.adopt(tensor, cuts)
    return (
        tensor if tensor._is_parameter or tensor._shadow is not None else meshes.moved(tensor, cuts)
    )
