"""Joining the world group, and making smaller ones."""

import atexit
import os
from datetime import timedelta

import torch.distributed as dist

# Its default arguments would hold the world group for good, were Dynamo to import it after init().
import torch.distributed.nn.functional  # noqa: F401

from ms2torch.communication import heartbeats, loopback, rank_tables
from ms2torch.core import context
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hardware import devices
from ops_map import process_groups
from ops_map.environment import current_device
from ops_map.generations import means_old
from ops_map.process_groups import WORLD
from ops_map.torch_private import drop_groups, group_store, new_local_group

__all__ = [
    "HCCL_WORLD_COMM_GROUP", "MCCL_WORLD_COMM_GROUP", "NCCL_WORLD_COMM_GROUP", "GlobalComm",
    "create_group", "destroy_group", "get_comm_name", "get_group_rank_from_world_rank",
    "get_group_size", "get_local_rank", "get_local_rank_size", "get_process_group_ranks",
    "get_rank", "get_world_rank_from_group_rank", "init", "release",
]  # fmt: skip

HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP = process_groups.WORLD_GROUPS

_BACKENDS = {"Ascend": "hccl", "GPU": "nccl", "CPU": "mccl"}
#: The store that this process serves, if it does.
_stores: list[dist.TCPStore] = []
_hearts: list[heartbeats.Heart] = []
#: The process that joined the group, which a forked one must leave alone.
_joined_by: list[int] = []


class GlobalComm:
    BACKEND = "hccl"
    WORLD_COMM_GROUP = WORLD
    INITED = False


class NotInGroup(RuntimeError):
    """No launcher started this process."""


def _first_variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def init(backend_name: str | None = None) -> None:
    """Join the group. Its back end follows the real device, whatever name is given."""
    if dist.is_initialized():
        return
    listed = {} if "MASTER_ADDR" in os.environ else rank_tables.variables()
    os.environ.update({name: value for name, value in listed.items() if name not in os.environ})
    size = _first_variable("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "RANK_SIZE")
    rank = _first_variable("RANK", "OMPI_COMM_WORLD_RANK", "RANK_ID")
    if size is None or (rank is None and size != "1"):
        raise located(
            NotInGroup,
            "this process was not started as one of a group.\n"
            "Start it with: ms2torch run --nproc N script.py",
        )
    # A script that starts its own processes on one machine names no place to meet.
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    loopback.confine_collectives(host)
    is_served = os.getenv("TORCHELASTIC_USE_AGENT_STORE") == "True"
    if (listed or host in loopback.ADDRESSES) and int(rank or 0) == 0 and not is_served:
        _stores.append(loopback.serve_store(port, host))
    join(int(rank or 0), int(size), backend_name)
    if get_local_rank_size() < int(size) or not (is_served or host in loopback.ADDRESSES):
        watch_others(host)


def watch_others(host: str) -> None:
    """For a group over several machines, whose store is on `host`."""
    _hearts.append(heartbeats.Heart(group_store(), host, dist.get_rank(), dist.get_world_size()))


def join(
    rank: int,
    size: int,
    backend_name: str | None,
    store: dist.Store | None = None,
    timeout: timedelta | None = None,
) -> None:
    """With no store, the environment says where the processes meet."""
    local = _first_variable("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "DEVICE_ID") or "0"
    if "device_id" not in context.snapshot():
        context.set_context(device_id=int(local))
    backend = devices.KINDS[current_device().type].collectives
    dist.init_process_group(backend, timeout=timeout, rank=rank, world_size=size, store=store)
    _joined_by[:] = [os.getpid()]
    for name, value in (("RANK_ID", rank), ("RANK_SIZE", size), ("DEVICE_ID", local)):
        os.environ.setdefault(name, str(value))
    name_world(backend_name)


def name_world(backend_name: str | None) -> None:
    """The program sees the name that it asked for, or that of its target."""
    known = backend_name if backend_name in _BACKENDS.values() else None
    GlobalComm.BACKEND = known or _BACKENDS[context.get_context("device_target")]
    GlobalComm.INITED = True
    GlobalComm.WORLD_COMM_GROUP = f"{GlobalComm.BACKEND}_world_group"
    context.restore(context.snapshot())  # An automatic mode now has processes to shard over.


@atexit.register
def _leave() -> None:
    """Gloo's threads may abort a process as it ends. They stop once nothing holds their group."""
    if GlobalComm.INITED and dist.is_initialized() and _joined_by == [os.getpid()]:
        release()


def release() -> None:
    while _hearts:
        _hearts.pop().stop()
    process_groups.GROUPS.clear()
    while process_groups.MESHES:
        for mesh in process_groups.MESHES.popitem()[1]:
            drop_groups(mesh)
    GlobalComm.INITED = False
    dist.destroy_process_group()
    _stores.clear()


def group_named(name: str) -> dist.ProcessGroup:
    try:
        return process_groups.process_group(argument("communication", "group", name, str))
    except (RuntimeError, ValueError) as error:
        raise located(type(error), str(error)) from None


def _is_alone(group: str) -> bool:
    """Whether the environment answers, for a process that has joined no group."""
    argument("communication", "group", group, str)
    return not dist.is_initialized() and not means_old("lone_rank")


def get_rank(group: str = WORLD) -> int:
    return int(os.getenv("RANK_ID") or 0) if _is_alone(group) else group_named(group).rank()


def get_group_size(group: str = WORLD) -> int:
    return int(os.getenv("RANK_SIZE") or 1) if _is_alone(group) else group_named(group).size()


def get_comm_name(group: str = WORLD) -> str:
    """The back end's own name for the group."""
    return group_named(group).group_name


def _is_initialized() -> bool:
    return dist.is_initialized()


def _get_group_map() -> dict[str, list[int]]:
    names = [GlobalComm.WORLD_COMM_GROUP, *process_groups.GROUPS] if dist.is_initialized() else []
    return {name: get_process_group_ranks(name) for name in names}


def _remove_group_info(group_name: str) -> None:
    process_groups.GROUPS.pop(group_name, None)


def get_local_rank(group: str = WORLD) -> int:
    return get_rank(group) % get_local_rank_size(group)


def get_local_rank_size(group: str = WORLD) -> int:
    """How many of the group's processes are on this machine."""
    if _is_alone(group):
        return get_group_size(group)
    ranks = get_process_group_ranks(group)
    given = _first_variable("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE")
    per_machine = int(given or dist.get_world_size())
    return sum(rank // per_machine == dist.get_rank() // per_machine for rank in ranks)


def get_process_group_ranks(group: str = WORLD) -> list[int]:
    return dist.get_process_group_ranks(group_named(group))


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    return dist.get_global_rank(group_named(group), group_rank_id)


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    return dist.get_group_rank(group_named(group), world_rank_id)


def create_group(group: str, rank_ids: list[int], options: object = None) -> None:
    """Only the members need to call it. `options` size the buffers of Ascend's library."""
    argument("create_group", "group", group, str)
    ranks = argument("create_group", "rank_ids", rank_ids, list)
    if len(set(ranks)) < len(ranks) or not set(ranks) <= set(range(group_named(WORLD).size())):
        raise located(ValueError, f"create_group: {ranks} must name different ranks of the world.")
    if get_rank() in ranks and group not in process_groups.GROUPS:
        process_groups.GROUPS[group] = new_local_group(ranks)


def destroy_group(group: str) -> None:
    if group in process_groups.WORLD_GROUPS:
        raise located(ValueError, "the world group cannot be destroyed.\nCall release().")
    dist.destroy_process_group(group_named(group))
    del process_groups.GROUPS[group]
