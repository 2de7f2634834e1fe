"""Outermost calls and gradients, and all else that the rest of the runtime asks of sharding."""

import contextlib
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any
from weakref import WeakSet

import torch.distributed as dist

from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.parameter import Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.sharding import consensus, gradients, meshes, parameters, stages, strategies
from ms2torch.core.sharding.consensus import Step
from ms2torch.core.state import Execution, state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ms2torch.options import options
from ops_map.arrays import shapes
from ops_map.math import arithmetic, clipping, reductions, unary
from ops_map.optim import tensor_lists

announce, settle = strategies.announce, stages.settle
all_finite, Loan = consensus.all_finite, gradients.Loan

#: The Cells that have been looked through.
_seen: "WeakSet[Cell]" = WeakSet()


def call(plain: Callable[..., Any], function: Any, args: Any, attributes: dict[str, Any]) -> Any:
    """`plain` runs it on plain tensors."""
    if state.walk is not None:
        return state.walk.piece(
            function, lambda: stages.run(plain, function, args, attributes), args
        )
    if function is tensor_lists.all_finite and any(map(residence.is_spread, args[0])):
        return wrap_tensor(all_finite(args[0]))
    if function is clipping.clip_by_global_norm and any(map(residence.is_spread, tensors_in(args))):
        return _clipped(lambda own, *given: stages.run(plain, own, given, {}), *args)
    return stages.run(plain, function, args, attributes)


def _clipped(run: Callable[..., Any], tensors: Sequence[Any], limit: Any) -> tuple[Any, ...]:
    """Only each Tensor's sum of squares leaves its ranks."""
    wide = (run(shapes.cast, x, mstype.float32) for x in tensors)
    squares = [run(reductions.reduce_sum, run(unary.square, x)) for x in wide]
    scale = run(clipping.global_norm_scale, squares, limit)
    return tuple([run(shapes.cast, run(arithmetic.mul, x, scale), x.dtype) for x in tensors])


def pipelined(network: Cell, batches: Sequence[Any]) -> Any:
    """The sum of its results for the micro-batches, or None if this rank must add them up."""
    if meshes.stage_count() == 1 or state.walk is not None:
        return None
    return import_module("ms2torch.core.sharding.pipelines").total(network, batches)


def zeros_like(parameter: Any) -> Any:
    twin = parameters.zeros_like(parameter)
    consensus.agreed[id(twin)] = twin
    return twin


def _parameters_of(target: Any) -> list[Any]:
    holder = target._identity_()[0]
    if not isinstance(holder, Cell):
        return []
    if holder not in _seen:
        _seen.add(holder)
        for _, cell in holder.cells_and_names():
            for value in [x for x in vars(cell).values() if isinstance(x, Primitive)]:
                announce(value)
    return list(holder.get_parameters())


def _batch_cuts(args: Sequence[Any]) -> dict[int, Any]:
    """By place, the inputs of which each rank has read a part."""
    chosen = context.parallel_settings()
    strategy = "full_batch" if chosen.get("full_batch") else chosen.get("dataset_strategy", "")
    tensors = {i: x for i, x in enumerate(args) if isinstance(x, TensorBase) and x._has_values}
    if strategy == "full_batch":
        return {}
    found = {}
    for number, (place, x) in enumerate(tensors.items()):
        if x._is_parameter or not x.ndim or x._of_slices or residence.is_spread(x):  # type: ignore[attr-defined]
            continue
        counts: Sequence[int] = (meshes.mesh().size(),)
        if isinstance(strategy, tuple):
            counts = strategies.as_counts(strategy[number]) if number < len(strategy) else ()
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


def _stands_alone(target: Any, weights: Sequence[Any]) -> bool:
    """A Cell beside an `AutoParallel` computes on this rank's own batch."""
    holder = target._identity_()[0]
    if Step.is_asked_for or not isinstance(holder, Cell) or any(map(residence.is_spread, weights)):
        return False
    return not any(hasattr(cell, "_is_auto_parallel") for cell in holder._all_cells())


def outermost(run: Callable[..., Any], target: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The call sees the batch of all ranks. With no gradient, each gets its own rows back."""
    weights, given = _parameters_of(target), [*args, *kwargs.values()]
    Step.has_gradient = Step.agrees = False
    Step.is_asked_for = not context.parallel_settings().get("auto_parallel_new_interface")
    if cuts := {} if _stands_alone(target, weights) else _batch_cuts(given):
        consensus.agree(weights, [given[place].shape for place in cuts])
    for place, own in cuts.items():
        given[place] = meshes.wrapped(meshes.joined(given[place]._t, own))
    for weight in weights:
        if weight._cut_like is None or residence.is_spread(weight):
            settle(weight)
    is_told = options.explain and dist.get_rank() == 0
    explaining = import_module("ms2torch.core.sharding.explaining") if is_told else None
    traffic: Any = explaining.Traffic() if explaining else contextlib.nullcontext()
    with state.changed(forced=Execution(False, "never"), is_sharded=True), traffic:
        keywords = dict(zip(kwargs, given[len(args) :], strict=True))
        result = run(target, tuple(given[: len(args)]), keywords)
    for weight in weights if Step.has_gradient else ():
        settle(weight, is_used=True)
    if explaining and Step.has_gradient and weights:
        explaining.note_step(weights, traffic)
    rows = (0,) * meshes.mesh().ndim
    gives_rows = rows in cuts.values() and not Step.has_gradient and state.tape is None

    def returned(x: Any) -> Any:
        if (staged := stages.staged_of(x)) and not x._is_parameter:
            return x if staged.of_gradients and x.size > 1 else returned(wrap_tensor(x._t))
        if x._is_parameter or x._of_slices:
            return x
        if gives_rows and x.ndim and x.shape[0] % meshes.mesh().size() == 0:
            return wrap_tensor(meshes.local(x, rows))
        return x if meshes.spread_of(x) is None else meshes.moved(x, meshes.uncut())

    return map_tensors(returned, result) if tensors_in(result) else result


def place_of(tensor: Any) -> tuple[meshes.Cuts, stages.Stages]:
    """Its cuts and its stages, as `own_slice` saves it."""
    if not tensor._is_parameter and stages.staged_of(tensor):
        return meshes.uncut(), stages.every()
    if stages.staged_of(tensor):
        settle(tensor)
        return parameters.home_of(tensor), stages.holders(tensor)
    return meshes.cuts_of(tensor), stages.every()


def own_slice(value: Any) -> Any:
    """None for a Parameter of another stage."""
    if not isinstance(value, TensorBase) or not residence.is_spread(value):
        return value
    if not value._is_parameter and stages.staged_of(value):
        return value
    if meshes.stage() not in stages.holders(value):
        return None
    with stages.opened([value]):
        return wrap_tensor(meshes.local(value, meshes.cuts_of(value)))


def whole_of(parameter: Any, cuts: meshes.Cuts | None, holders: stages.Stages) -> Any:
    """Undoes `own_slice`. With no cuts, `parameter` only shows what another stage holds."""
    values = residence.nearest(parameter) if cuts is None else meshes.joined(parameter._t, cuts)
    meshes.hold(whole := Parameter(0.0, parameter.name), values)
    return stages.stage(whole, holders)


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
