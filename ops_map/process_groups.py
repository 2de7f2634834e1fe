"""The groups of processes, by MindSpore's names for them."""

from typing import Any

import torch.distributed as dist

from ops_map.torch_private import leave_graph

WORLD_GROUPS = ("hccl_world_group", "nccl_world_group", "mccl_world_group")
WORLD = WORLD_GROUPS[0]
#: The groups that the program has made, by name.
GROUPS: dict[str, Any] = {}
#: By kind of device and number of stages, the DeviceMeshes of the automatic parallel modes.
MESHES: dict[tuple[str, int], Any] = {}


def process_group(name: str) -> Any:
    leave_graph()
    if not dist.is_initialized():
        raise RuntimeError(
            "this process has not joined a group.\nCall mindspore.communication.init() first."
        )
    if name not in WORLD_GROUPS and name not in GROUPS:
        raise ValueError(f"there is no group {name!r}.\nMake it with create_group.")
    return GROUPS.get(name, dist.group.WORLD)
