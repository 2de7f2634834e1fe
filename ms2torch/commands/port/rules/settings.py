"""The seed, the device and the group of processes."""

import os
import random
from typing import Any

import numpy as np
import torch

from ms2torch.commands.port.rules.stand_ins import environment
from ops_map.generations import is_before


def set_seed(seed: int) -> None:
    environment.seed, environment.times_seeded = seed, environment.times_seeded + 1
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Every new tensor is made on the accelerator, if the program asks for one and one is here."""
    environment.target = device_target
    present = torch.accelerator.current_accelerator(check_available=True)
    if device_target != "CPU" and present is not None:
        torch.accelerator.set_device_index((device_id or 0) % torch.accelerator.device_count())
        torch.set_default_device(present.type)
    elif torch.get_default_device().type != "cpu":
        torch.set_default_device("cpu")


def set_context(mode: Any = None, device_target: Any = None, **settings: Any) -> None:
    """Note: set_context keeps the device and the mode's meanings. Compile with torch.compile."""
    environment.context |= settings
    if mode is not None:
        environment.graph_meaning = mode == 0
    target = device_target or ("device_id" in settings and environment.target)
    if target:
        set_device(target, environment.context.get("device_id"))


def get_context(attr_key: str) -> Any:
    if attr_key == "device_target":
        return environment.target or ("CPU" if torch.get_default_device().type == "cpu" else "GPU")
    if attr_key == "mode":
        return int(not environment.graph_meaning)
    return environment.context.get(attr_key, 0 if attr_key == "device_id" else False)


def set_auto_parallel_context(**settings: Any) -> None:
    if "auto" in settings.get("parallel_mode", "") or settings.get("pipeline_stages", 1) > 1:
        raise NotImplementedError("only data parallelism was ported")
    if settings.get("parameter_broadcast"):
        raise NotImplementedError("parameter_broadcast was not ported; give all ranks one seed")
    environment.parallel |= settings


def get_auto_parallel_context(attr_key: str) -> Any:
    usual = {"parallel_mode": "stand_alone", "device_num": get_group_size(), "pipeline_stages": 1}
    return {**usual, "global_rank": get_rank(), **environment.parallel}.get(attr_key, False)


def reset_auto_parallel_context() -> None:
    environment.parallel = {}


def init(backend_name: str | None = None) -> None:
    """Note: start a port's processes with torchrun."""
    set_device(get_context("device_target"), int(os.environ["LOCAL_RANK"]))
    device = torch.get_default_device()
    torch.distributed.init_process_group(torch.distributed.get_default_backend_for_device(device))


def get_rank() -> int:
    return torch.distributed.get_rank() if torch.distributed.is_initialized() else 0


def get_group_size() -> int:
    return torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1


class DistributedGradReducer(torch.nn.Module):
    def __init__(self, parameters: Any, mean: Any = None, degree: int | None = None) -> None:
        super().__init__()
        is_usual = get_auto_parallel_context("gradients_mean") or is_before("reducer_mean")
        self.divisor = (degree or get_group_size()) if (is_usual if mean is None else mean) else 1

    def forward(self, grads: Any) -> tuple[torch.Tensor, ...]:
        totals = [
            gradient.float().clone(memory_format=torch.contiguous_format) for gradient in grads
        ]
        for work in [torch.distributed.all_reduce(total, async_op=True) for total in totals]:
            work.wait()
        return tuple((t / self.divisor).to(g.dtype) for t, g in zip(totals, grads, strict=True))


RULES: dict[str, Any] = {
    "set_seed": set_seed,
    "set_context": set_context,
    "set_device": set_device,
    "get_context": get_context,
    "set_auto_parallel_context": set_auto_parallel_context,
    "get_auto_parallel_context": get_auto_parallel_context,
    "reset_auto_parallel_context": reset_auto_parallel_context,
    "communication.init": init,
    "communication.get_rank": get_rank,
    "communication.get_group_size": get_group_size,
    "nn.DistributedGradReducer": DistributedGradReducer,
}
