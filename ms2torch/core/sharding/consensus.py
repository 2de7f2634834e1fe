"""What all ranks must have alike: weights, random state, batch sizes and overflows."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
import torch.distributed as dist

from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.sharding import meshes, stages
from ms2torch.core.state import state
from ops_map.environment import current_device
from ops_map.optim import tensor_lists

#: By id, the Parameters that all ranks agree on.
agreed: "WeakValueDictionary[int, Any]" = WeakValueDictionary()


class Step:
    #: The outermost call that is running has taken a gradient, or has made the ranks agree.
    has_gradient = agrees = False
    #: The program wants it sharded: by the context, or by an `AutoParallel` that is part of it.
    is_asked_for = True


def generator() -> torch.Generator:
    if (device := current_device()).type == "cpu":
        return torch.default_generator
    return torch.get_device_module(device).default_generators[device.index or 0]


def agree(weights: Sequence[Any], shapes: Any = None) -> None:
    """What is not cut is computed by every rank, from the first one's weights and random state."""
    if current_device().type == "meta":
        return
    if not Step.agrees:
        Step.agrees = True
        found: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(
            found, (shapes, None if dist.get_rank() else generator().get_state())
        )
        generator().set_state(found[0][1].cpu())
        for rank in [rank for rank, own in enumerate(found) if own[0] != found[0][0]]:
            raise located(
                ValueError,
                f"rank {rank} has inputs of shapes {found[rank][0]}, and rank 0 {found[0][0]}.\n"
                "Give every rank an equal batch, as with drop_remainder=True.",
            )
    for weight in weights:
        if id(weight) not in agreed and not getattr(weight, "layerwise_parallel", True):
            agreed[id(weight)], holders = weight, stages.holders(weight)
            with stages.opened([weight] if meshes.stage() in holders else []):
                if meshes.stage() in holders:
                    _take_first(weight, holders)


def _take_first(weight: Any, holders: stages.Stages) -> None:
    cuts = meshes.cuts_of(weight)
    groups = [meshes.mesh().get_group(axis) for axis, cut in enumerate(cuts) if cut is None]
    if meshes.spread_of(weight) is None:
        residence.note_write(weight)
    for group in [*groups, *[meshes.across(holders)] * (len(holders) > 1)]:
        dist.broadcast(meshes.local(weight, cuts).detach(), group=group, group_src=0)


def all_finite(tensors: Sequence[Any]) -> torch.Tensor:
    """Each rank looks at its own slices."""
    if state.tape is not None:
        return tensor_lists.all_finite([x._t for x in tensors])
    here = [x for x in tensors if meshes.stage() in stages.holders(x)]
    with stages.opened(here):
        finite = tensor_lists.all_finite([meshes.local(x, meshes.cuts_of(x)) for x in here])
    dist.all_reduce(count := finite.int(), dist.ReduceOp.MIN)
    return count.bool()
