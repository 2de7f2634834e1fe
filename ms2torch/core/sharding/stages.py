"""Tensors that only some stages of a pipeline hold.

Every rank runs the same program, and knows of every Tensor. An operation whose inputs meet on some
stage runs there alone. Any other reads `_t`, which fetches the Tensor for all stages.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist

from ms2torch.core import writes
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.sharding import meshes, operations, parameters, partial_sums, updates
from ms2torch.core.state import state
from ms2torch.core.wrapping import map_tensors, tensors_in, wrap_tensor
from ops_map import collectives
from ops_map.arrays.gathering import ROWS_READ
from ops_map.environment import current_device, environment

Stages = frozenset[int]
_DESCRIPTION = (
    "shape dtype ndim dim size numel nbytes element_size grad_fn is_floating_point is_complex"
)


class Staged:
    """Stands where a sharded Tensor has its DTensor. Only `stages` have `own`."""

    placements = ()

    def __init__(self, values: Any, stages: Stages, of_gradients: bool = False) -> None:
        self.own: Any = values if meshes.stage() in stages else None
        self.stages, self.of_gradients = stages, of_gradients
        self.example = torch.empty(values.shape, dtype=values.dtype, device="meta")
        self.device = current_device()
        self.is_cpu = self.device.type == "cpu"
        self.requires_grad = self.own is not None and self.own.requires_grad

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.example if name in _DESCRIPTION.split() else self.full_tensor(), name)

    def changed(self, change: Callable[[Any], Any]) -> "Staged":
        own = self.example if self.own is None else change(self.own)
        return Staged(own, self.stages, self.of_gradients)

    def detach(self) -> "Staged":
        return self.changed(lambda own: own.detach())

    def clone(self, **how: Any) -> "Staged":
        return self.changed(lambda own: own.clone(**how))

    def full_tensor(self) -> torch.Tensor:
        """A stage that holds it keeps its own, and so its gradient."""
        whole = self.own.full_tensor() if hasattr(self.own, "placements") else self.own
        sent = torch.empty_like(self.example, device=self.device)
        if meshes.stage() == min(self.stages):
            sent = whole.detach().contiguous()
        dist.broadcast(sent, group=meshes.pipeline(), group_src=min(self.stages))
        return sent if whole is None else whole


def every() -> Stages:
    return frozenset(range(meshes.stage_count()))


def staged_of(wrapper: Any) -> Staged | None:
    return values if isinstance(values := residence.on_host(wrapper), Staged) else None


def holders(wrapper: Any) -> Stages:
    return staged.stages if (staged := staged_of(wrapper)) else every()


def stage(wrapper: Any, stages: Stages, of_gradients: bool = False) -> Any:
    """Leave it to those stages, which have it."""
    if stages != every():
        is_here = meshes.stage() in stages
        values = residence.holding(wrapper) if is_here else residence.nearest(wrapper)
        meshes.hold(wrapper, Staged(values, stages, of_gradients))  # type: ignore[arg-type]
    return wrapper


@contextlib.contextmanager
def opened(wrappers: Iterable[Any]) -> Iterator[None]:
    """Meanwhile each is a Tensor of this stage's, or else is on the meta device."""
    found = {id(x): (x, staged) for x in wrappers if (staged := staged_of(x))}.values()
    for wrapper, staged in found:
        meshes.hold(wrapper, staged.example if staged.own is None else staged.own)
    try:
        yield
    finally:
        for wrapper, staged in found:
            stage(wrapper, staged.stages, staged.of_gradients)


def home_of(parameter: Any) -> Stages:
    like = parameter._cut_like
    return home_of(like) if like is not None else parameter._stages & every() or every()


def settle(parameter: Any, *, is_used: bool = False) -> None:
    """Take it to its stages, and there to its slices. One that `is_used` gets no later strategy."""
    if state.tape is not None or not hasattr(parameter, "parallel_optimizer"):
        return
    if is_used:
        parameters.adopt(parameter, meshes.uncut())
    home = home_of(parameter)
    if staged := staged_of(parameter):
        own = staged.example if staged.own is None else staged.own
        meshes.hold(parameter, own if home <= staged.stages else staged.full_tensor())
    if meshes.stage() in home:
        parameters.settle(parameter)
    stage(parameter, home)


def _example(call: operations.Call, function: Any, args: Any, attributes: Any) -> list[Any]:
    """The result with no data, in a list that is empty if the operation needs the data."""

    def without_data(x: Any) -> Any:
        values = residence.nearest(x)
        twin = wrap_tensor(torch.empty(values.shape, dtype=values.dtype, device="meta"))
        twin._is_parameter = x._is_parameter
        return twin

    device, environment.device = current_device(), torch.device("meta")
    try:
        with state.changed(watcher=None):
            return [call(function, *map_tensors(without_data, args), **attributes)]
    except Exception:  # It is run again with the data, and then explains a bad argument.
        return []
    finally:
        environment.device = device


def _common(tensors: Sequence[Any], written: Sequence[Any]) -> Stages:
    """The stages that have all of them, unless another stage has one that is written."""
    common = every().intersection(*map(holders, tensors))
    return common if all(holders(x) == common for x in written) else frozenset()


def _of_gradients(tensors: Sequence[Any]) -> bool:
    return any(staged.of_gradients for x in tensors if (staged := staged_of(x)))


def _by_places(call: operations.Call, function: Any, args: Any, attributes: Any) -> list[Any]:
    """An optimizer's lists. Each stage takes the places that it holds."""
    written = {id(x) for x in operations.written_by(function, args)}
    groups = updates.places_of(function, args)
    commons = [_common(own, [x for x in own if id(x) in written]) for own in groups]
    if not all(commons):
        return []
    for other in tensors_in(args[-1]):
        residence.upload(other)
    here = [i for i, common in enumerate(commons) if meshes.stage() in common]
    results = [wrap_tensor(Staged(residence.nearest(x[0]), frozenset()).example) for x in groups]
    marks = [_of_gradients(own) for own in groups]
    with opened([x for own in groups for x in own]):
        own_args = updates.at_places(function, args, here)
        found = operations.run(call, function, own_args, attributes) if here else None
    if written:
        return [None]
    for place, result in zip(here, found or (), strict=True):
        results[place] = result
    return [tuple(map(stage, results, commons, marks))]


def _on_holders(call: operations.Call, function: Any, args: Any, attributes: Any) -> list[Any]:
    tensors = tensors_in(args)
    common = _common(tensors, operations.written_by(function, args))
    if not common or not (found := _example(call, function, args, attributes)):
        return []
    of_gradients = _of_gradients(tensors)
    if meshes.stage() in common:
        with opened(tensors):
            found = [operations.run(call, function, args, attributes)]
    return [map_tensors(lambda x: stage(x, common, of_gradients), found[0])]


def _share(wrapper: Any) -> Any:
    """A stage has no part in another's gradients."""
    if not (staged := staged_of(wrapper)) or not staged.of_gradients:
        return partial_sums.of(wrapper)
    if staged.own is None and wrapper.size <= partial_sums.LARGEST:
        return wrap_tensor(torch.zeros_like(staged.example, device=staged.device))
    with opened([wrapper]):
        share = partial_sums.of(wrapper)
        return wrap_tensor(wrapper._t) if share is wrapper else share


def run(call: operations.Call, function: Any, args: Any, attributes: Any) -> Any:
    tensors, written = tensors_in(args), operations.written_by(function, args)
    if state.tape is None:
        updates.link(function, args)
        for target in [x for x in written if x._is_parameter and not staged_of(x)]:
            settle(target)
    staged = [(x, own) for x in tensors if (own := staged_of(x))]
    if not staged or function in operations.DESCRIBING:
        with opened(tensors):
            return operations.run(call, function, args, attributes)
    if function.spec.name in ROWS_READ and getattr(state.tape, "lookups", None) is not None:
        raise located(
            NotImplementedError,
            f"{function.spec.name} gives a sparse gradient, and its table is in a pipeline.\n"
            "Use Gather.",
        )
    is_shared_view = function.spec.view and writes.views_share()
    is_collective = function.__module__ == collectives.__name__
    if state.tape is None and not is_shared_view and not is_collective:
        way = _by_places if function in updates.BY_PLACES else _on_holders
        if found := way(call, function, args, attributes):
            return found[0]
    own_shares = [(x, _share(x)) for x, own in staged if own.of_gradients]
    for wrapper, _ in staged:
        residence.upload(wrapper)
    with partial_sums.standing(own_shares):
        result = operations.run(call, function, args, attributes)
    for wrapper, own in staged:
        if wrapper._is_parameter and not is_shared_view and staged_of(wrapper):
            meshes.hold(wrapper, own)  # type: ignore[arg-type]
    return result
