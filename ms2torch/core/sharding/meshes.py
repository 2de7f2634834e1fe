"""The mesh of devices, and moving a Tensor between placements on it.

MindSpore gives each operation a grid of its own, and DTensor wants one mesh. Ours has an axis for
each prime factor of the number of ranks, and an axis of any grid is some of those.
"""

import ctypes
import itertools
import math
import platform
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from ms2torch.core import context
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map import process_groups
from ops_map.environment import current_device
from ops_map.torch_private import flatten_mesh, new_local_group

#: For each axis of the mesh, the axis of a Tensor that it cuts, or None.
Cuts = tuple[int | None, ...]
_M_MMAP_THRESHOLD = -3


def _factors(count: int) -> tuple[int, ...]:
    least = next((n for n in range(2, count) if count % n == 0), None)
    return (least, *_factors(count // least)) if least else (count,)


def _give_back_memory() -> None:
    """glibc would keep the holes that whole tensors leave, which is most of what slices save."""
    if current_device().type == "cpu" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 20)


def stage_count() -> int:
    return context.parallel_settings().get("pipeline_stages", 1)


def stage() -> int:
    """This rank's. A stage's ranks are neighbours."""
    return dist.get_rank() // mesh().size() if stage_count() > 1 else 0


def mesh() -> DeviceMesh:
    """Of this stage's ranks."""
    return _meshes()[0]


def pipeline() -> dist.ProcessGroup:
    """This rank, and those in its place in the other stages."""
    return _meshes()[1].get_group("stage")


def across(stages: Iterable[int]) -> dist.ProcessGroup:
    """`pipeline`, but of those stages alone. Only they make the call."""
    ranks = [dist.get_global_rank(pipeline(), own) for own in sorted(stages)]
    if (name := f"ms2torch stages {ranks}") not in process_groups.GROUPS:
        process_groups.GROUPS[name] = new_local_group(ranks)
    return process_groups.GROUPS[name]


def _meshes() -> tuple[DeviceMesh, DeviceMesh]:
    if not dist.is_initialized():
        raise located(
            RuntimeError,
            "an automatic parallel mode is set, and this process has not joined the others.\n"
            "Call mindspore.communication.init() first.",
        )
    kind, count = current_device().type, stage_count()
    if (kind, count) not in process_groups.MESHES:
        size, spare = divmod(dist.get_world_size(), count)
        if spare or not size:
            raise located(
                ValueError, f"{count} pipeline stages do not divide {dist.get_world_size()} ranks."
            )
        _give_back_memory()
        names = tuple(map(str, range(len(_factors(size)))))
        whole = init_device_mesh(
            "cpu" if kind == "meta" else kind,
            (count, *_factors(size)),
            mesh_dim_names=("stage", *names),
        )
        for start, end in itertools.combinations(range(len(names)), 2):
            flatten_mesh(whole[names[start : end + 1]])
        process_groups.MESHES[kind, count] = whole[names], whole
    return process_groups.MESHES[kind, count]


def uncut() -> Cuts:
    return (None,) * mesh().ndim


def parts(cuts: Sequence[Any], axis: Any) -> int:
    return math.prod(size for size, cut in zip(mesh().shape, cuts, strict=True) if cut == axis)


def axes_for(count: int, free: Iterable[int]) -> list[int] | None:
    """The first of those axes of the mesh whose sizes multiply to `count`."""
    chosen = []
    for axis in free:
        if mesh().size(axis) > 1 and count % mesh().size(axis) == 0:
            count //= mesh().size(axis)
            chosen.append(axis)
    return chosen if count == 1 else None


def _placements(cuts: Cuts, summed: Iterable[int] = ()) -> list[Any]:
    others = {axis: Partial() for axis in summed}
    return [others.get(i, Replicate()) if cut is None else Shard(cut) for i, cut in enumerate(cuts)]


def spread_of(wrapper: TensorBase) -> Any:
    values = residence.on_host(wrapper)
    if not isinstance(values, DTensor):
        return None
    is_followed = state.tape is not None and torch.is_grad_enabled()
    return values.detach() if values.requires_grad and not is_followed else values


def cuts_of(wrapper: TensorBase) -> Cuts:
    values = residence.on_host(wrapper)
    if not isinstance(values, DTensor):
        return uncut()
    return tuple(own.dim if isinstance(own, Shard) else None for own in values.placements)


def _from_local(values: torch.Tensor, placements: list[Any]) -> DTensor:
    values = values if torch.is_grad_enabled() else values.detach()
    return DTensor.from_local(values, mesh(), placements)


def local(wrapper: TensorBase, cuts: Cuts, summed: Sequence[int] = ()) -> torch.Tensor:
    """This rank's slice. Its gradient is summed over those axes of the mesh."""
    spread = spread_of(wrapper)
    if spread is None:
        if cuts == uncut() and not (summed and wrapper._t.requires_grad):
            return wrapper._t
        spread = _from_local(wrapper._t, _placements(uncut()))
    elif spread.requires_grad and (own := getattr(spread, "_slice", None)) is not None:
        # Autograd then adds slices. DTensor's search for a way to add is exponential in the axes.
        if cuts == cuts_of(wrapper) and not summed:
            return own.view_as(own)
        spread = _from_local(own, list(spread.placements))
    moved = spread.redistribute(placements=_placements(cuts))
    return moved.to_local(grad_placements=_placements(cuts, summed))


def joined(values: torch.Tensor, cuts: Cuts, summed: Sequence[int] = ()) -> torch.Tensor:
    """The whole whose slice this is. It is a plain tensor if nothing cuts it."""
    if cuts == uncut() and not summed:
        return values
    values = values.contiguous()
    if summed:
        partial = _from_local(values, _placements(cuts, summed))
        return joined(partial.redistribute(placements=_placements(cuts)).to_local(), cuts)
    spread: Any = _from_local(values, _placements(cuts))
    if spread.requires_grad:
        spread._slice = values
    return spread


def hold(wrapper: TensorBase, values: torch.Tensor) -> None:
    wrapper._host = None
    residence.hold(wrapper, values)


def wrapped(values: torch.Tensor) -> Any:
    if not hasattr(values, "placements"):
        return wrap_tensor(values)
    hold(wrapper := object.__new__(TensorBase._result_class), values)
    return wrapper


def moved(wrapper: TensorBase, cuts: Cuts) -> Any:
    return wrapped(joined(local(wrapper, cuts), cuts))
