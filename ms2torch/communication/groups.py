"""The world group."""

import os

import torch.distributed as dist

from ms2torch.core import context, devices
from ms2torch.core.errors import located
from ops_map.environment import current_device

__all__ = ["get_group_size", "get_rank", "init", "release"]


def init(backend_name: str | None = None) -> None:
    """Join the group. Its back end follows the real device, whatever name is given."""
    if dist.is_initialized():
        return
    if "WORLD_SIZE" not in os.environ:
        raise located(
            RuntimeError,
            "this process was not started as one of a group.\n"
            "Start it with: ms2torch run torchrun --nproc-per-node N script.py",
        )
    if "device_id" not in context.snapshot():
        context.set_context(device_id=int(os.environ.get("LOCAL_RANK", "0")))
    dist.init_process_group(devices.KINDS[current_device().type].collectives)


def release() -> None:
    dist.destroy_process_group()


def _expect_group() -> None:
    if not dist.is_initialized():
        raise located(RuntimeError, "this process has not joined a group.\nCall init() first.")


def get_rank() -> int:
    _expect_group()
    return dist.get_rank()


def get_group_size() -> int:
    _expect_group()
    return dist.get_world_size()
