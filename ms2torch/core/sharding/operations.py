"""One operation, of which some input is sharded or has a strategy."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ms2torch.core import writes
from ms2torch.core.errors import located
from ms2torch.core.hardware.residence import is_spread, nearest
from ms2torch.core.precision import cast_operands
from ms2torch.core.sharding import meshes, parameters, partial_sums, strategies, updates
from ms2torch.core.sharding.meshes import Cuts
from ms2torch.core.sharding.rules import RULES, Labels, Plan
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ops_map import collectives
from ops_map.arrays import creation, shapes
from ops_map.arrays.gathering import ROWS_READ
from ops_map.math import arithmetic, finiteness, reductions

Call = Callable[..., Any]
DESCRIBING = (shapes.shape, shapes.dynamic_shape, shapes.rank, shapes.size, shapes.dtype)
_SUMS = (reductions.reduce_sum, reductions.sum_ext)
#: Whether any rank found an overflow is the same question of slices as of the whole.
_FLAGS = (finiteness.float_status, finiteness.all_finite, finiteness.is_finite)


def run(call: Call, function: Any, args: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    """`call` runs it on plain tensors."""
    tensors, primitive = tensors_in(args), state.primitive
    is_own = primitive is not None and primitive._spec is function.spec
    strategy = primitive.attrs.get("in_strategy") if is_own else None
    is_cut = any(meshes.spread_of(tensor) is not None for tensor in tensors)
    of_slices = any(tensor._of_slices for tensor in tensors)
    if (is_cut or of_slices) and function.__module__ == collectives.__name__:
        return partial_sums.exchanged(call, function, args, attributes)
    if function in DESCRIBING and is_cut:
        args = map_tensors(lambda x: wrap_tensor(_as_large(x)), args)
        return call(function, *args, **attributes)
    if function.spec.written:
        batch = _batch_among(tensors)
        result = _cut_like(batch, updates.run(call, function, args, attributes))
    elif not (is_cut or strategy):
        result = call(function, *args, **attributes)
    elif function in updates.ON_LISTS:
        result = updates.run(call, function, args, attributes)
    else:
        args = cast_operands(function.spec, args)
        with state.changed(precision=None):
            result = _sharded(call, function, args, attributes, strategy)
    if function is shapes.cast and tensors:
        result._cast_from = _origin(tensors[0])
    for tensor in tensors_in(result) if of_slices and function not in _FLAGS else ():
        tensor._of_slices = True
    if of_slices and not is_cut:
        partial_sums.follow(call, function, args, attributes, result)
    return result


def written_by(function: Any, args: tuple[Any, ...]) -> list[Any]:
    return tensors_in([args[i] for i in function.spec.written if i < len(args)])


def _as_large(wrapper: Any) -> torch.Tensor:
    values = nearest(wrapper)
    return torch.empty((), dtype=values.dtype, device=values.device).expand(values.shape)


def _origin(tensor: Any) -> Any:
    return tensor if tensor._is_parameter else tensor._cast_from


def _plan(function: Any, args: Any, attributes: Any) -> Plan | None:
    tape, tensors = state.tape, tensors_in(args)
    to_integer = function is shapes.cast and not getattr(args[1].torch, "is_floating_point", False)
    has_shadow = any(tensor._shadow is not None for tensor in tensors)
    if has_shadow or (tape is not None and (tape.batched or (to_integer and _is_taped(args[0])))):
        return None
    if function not in RULES or (function.spec.view and writes.views_share()):
        return None
    try:
        plan = RULES[function](function, *args, **attributes)
    except Exception:  # The operation itself meets the bad argument again, and explains it.
        return None
    if plan is None or [len(own) for own in plan.inputs] != [tensor.ndim for tensor in tensors]:
        return None
    return plan if all(len(own) == 1 for own in _sizes(plan, tensors, False).values()) else None


def _is_taped(wrapper: Any) -> bool:
    return nearest(wrapper).requires_grad


def _sizes(plan: Plan, tensors: Sequence[Any], with_output: bool = True) -> dict[Any, set[int]]:
    pairs = [*zip(plan.inputs, [tensor.shape for tensor in tensors], strict=True)]
    pairs += [(plan.output, plan.shape)] if plan.shape and with_output else []
    found: dict[Any, set[int]] = {}
    for label, size in [pair for own, shape in pairs for pair in zip(own, shape, strict=True)]:
        found.setdefault(label, set()).add(size)
    return {label: sizes for label, sizes in found.items() if label is not None}


def _inherited(plan: Plan, tensors: Sequence[Any]) -> list[Any]:
    """The label that each axis of the mesh cuts. An activation has its way before a weight."""
    labels: list[Any] = list(meshes.uncut())
    pairs = sorted(zip(tensors, plan.inputs, strict=True), key=lambda p: _origin(p[0]) is not None)
    for tensor, own in pairs:
        for axis, cut in enumerate(meshes.cuts_of(tensor)):
            if labels[axis] is None and cut is not None:
                labels[axis] = own[cut]
    return labels


def _cuts(labels: Sequence[Any], own: Labels) -> Cuts:
    return tuple(own.index(x) if x is not None and x in own else None for x in labels)


def _paired(function: Any, args: Any, strategy: Any, has_plan: bool) -> list[tuple[Any, Any]]:
    """Each Tensor with its strategy. A number among the inputs may have one too."""
    inputs = [x for x in args if isinstance(x, (TensorBase, int, float))]
    if len(inputs) != len(strategy) or len(tensors_in(inputs)) != len(tensors_in(args)):
        inputs = tensors_in(args)
    pairs = [
        (x, own) for x, own in zip(inputs, strategy, strict=False) if isinstance(x, TensorBase)
    ]
    if has_plan and function is not creation.one_hot:
        return pairs
    # Some strategies, such as OneHot's, are for the axes of the result.
    fits = [not isinstance(own, tuple) or len(own) == nearest(x).ndim for x, own in pairs]
    return [(x, own if is_fit else ()) for (x, own), is_fit in zip(pairs, fits, strict=True)]


def _sharded(call: Call, function: Any, args: Any, attributes: Any, strategy: Any) -> Any:
    name, tensors, plan = function.spec.name, tensors_in(args), _plan(function, args, attributes)
    given = _paired(function, args, strategy or (), plan is not None)
    if name in ROWS_READ and state.tape is not None and meshes.spread_of(args[0]) is not None:
        raise located(
            NotImplementedError,
            f"{name} gives a sparse gradient, and its table is sharded.\n"
            "Set the table's parallel_optimizer to False, or use Gather.",
        )
    labels = _inherited(plan, tensors) if plan else []
    counts = [strategies.counts_in(name, own, tensor.shape) for tensor, own in given]
    if plan and given:
        wanted = dict.fromkeys([x for x in plan.output if x is not None], 1)
        for own, each in zip(plan.inputs, counts, strict=False):
            wanted |= {x: n for x, n in zip(own, each, strict=True) if x is not None and n > 1}
        labels = strategies.assigned(name, wanted, labels)
    for place, (tensor, own) in enumerate(given):
        if _origin(tensor) is not None and name not in ROWS_READ:
            cuts = _cuts(labels, plan.inputs[place]) if plan else meshes.uncut()
            is_met = counts[place] == [meshes.parts(cuts, axis) for axis in range(tensor.ndim)]
            parameters.adopt(
                _origin(tensor), cuts if is_met else strategies.cuts_for(name, own, tensor)
            )
    if plan is None:
        return _gathered(call, function, args, attributes)
    for label, sizes in _sizes(plan, tensors).items():
        if any(size % meshes.parts(labels, label) for size in sizes):
            labels = [None if own == label else own for own in labels]
    return _on_slices(call, function, args, attributes, plan, labels)


def _on_slices(
    call: Call, function: Any, args: Any, attributes: Any, plan: Plan, labels: Any
) -> Any:
    remaining, borrowed = iter(plan.inputs), {}

    def sliced(tensor: Any) -> Any:
        cuts = _cuts(labels, next(remaining))
        summed = [i for i, cut in enumerate(cuts) if cut is None and labels[i] is not None]
        own = wrap_tensor(meshes.local(tensor, cuts, summed))
        if tensor._is_parameter and _is_taped(tensor) and own.size > _own_size(tensor):
            borrowed[own._t.untyped_storage().data_ptr()] = meshes.spread_of(tensor), cuts
        if tensor._is_parameter and function.spec.view:
            own._t = own._t.clone()  # A Parameter is written in place.
        return own

    args, cuts = map_tensors(sliced, args), _cuts(labels, plan.output)
    if plan.shape is not None:
        shape = tuple(size // meshes.parts(cuts, axis) for axis, size in enumerate(plan.shape))
        function, args, attributes = shapes.reshape, (args[0], shape), {}
    with _gathering_again(borrowed):
        result = call(function, *args, **attributes)
    summed = [i for i, cut in enumerate(cuts) if cut is None and labels[i] is not None]
    count = torch.Size(map(meshes.mesh().size, summed)).numel() if plan.is_mean else 1

    def whole(own: Any) -> Any:
        part = arithmetic.real_div(own._t, count) if count > 1 else own._t
        found = meshes.wrapped(meshes.joined(part, cuts, summed))
        if summed and function in _SUMS and cuts == meshes.uncut() and state.tape is None:
            found._share = own
        return found

    return result if labels == list(meshes.uncut()) else map_tensors(whole, result)


def _own_size(tensor: Any) -> int:
    return tensor.size * meshes.parts(meshes.cuts_of(tensor), None) // meshes.mesh().size()


def _gathering_again(borrowed: dict[int, Any]) -> contextlib.AbstractContextManager[None]:
    """A weight that was gathered is not kept for the backward pass, as in FSDP.

    A call that will be recomputed keeps nothing anyway.
    """
    tape = state.tape
    if not borrowed or tape is None or tape.nested or tape.is_recomputing:
        return contextlib.nullcontext()

    def pack(x: torch.Tensor) -> Any:
        source = borrowed.get(x.untyped_storage().data_ptr())
        return (*source, x.shape, x.stride(), x.storage_offset()) if source else x.detach()

    def unpack(saved: Any) -> torch.Tensor:
        if isinstance(saved, torch.Tensor):
            return saved
        return meshes.local(meshes.wrapped(saved[0].detach()), saved[1]).as_strided(*saved[2:])

    return torch.autograd.graph.saved_tensors_hooks(pack, unpack)


def _gathered(call: Call, function: Any, args: Any, attributes: Any) -> Any:
    """Every rank computes the whole."""
    if function.spec.view and writes.views_share():
        return call(function, *args, **attributes)
    cut = [x for x in tensors_in(args) if meshes.spread_of(x) is not None]
    wholes = {id(x): wrap_tensor(meshes.local(x, meshes.uncut())) for x in cut}
    result = call(function, *map_tensors(lambda x: wholes.get(id(x), x), args), **attributes)
    return _cut_like(_batch_among(cut), result)


def _batch_among(tensors: Sequence[Any]) -> Any:
    return next((x for x in tensors if _origin(x) is None and is_spread(x)), None)


def _cut_like(batch: Any, result: Any) -> Any:
    """A result that still has the batch's axis is cut again."""

    def again(own: Any) -> Any:
        is_plain = own._shadow is None and not own._is_rows and not is_spread(own)
        if batch is None or not is_plain or own.shape[:1] != batch.shape[:1]:
            return own
        cuts = meshes.cuts_of(batch)
        cuts = cuts if own.shape == batch.shape else tuple(0 if x == 0 else None for x in cuts)
        return own if cuts == meshes.uncut() else meshes.moved(own, cuts)

    return map_tensors(again, result)
