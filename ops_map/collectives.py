"""Operations across processes, on torch.distributed."""

from typing import Any, Literal

import torch
import torch.distributed as dist
from torch import Tensor

from ops_map.registry import primitive
from ops_map.torch_private import leave_graph

WORLD_GROUPS = ("hccl_world_group", "nccl_world_group", "mccl_world_group")


def _reduced(x: Tensor, op: str) -> Tensor:
    result = x.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(result, getattr(dist.ReduceOp, "PRODUCT" if op == "prod" else op.upper()))
    return result


class _AllReduce(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, op: str) -> Tensor:
        result = _reduced(x, op)
        ctx.op = op
        ctx.save_for_backward(x, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        x, result = ctx.saved_tensors
        total = _AllReduce.apply(gradient, "sum")
        if ctx.op == "sum":
            return total, None
        return total * (result / x if ctx.op == "prod" else x == result), None


@primitive("AllReduce")
def all_reduce(
    x: Tensor, *, op: Literal["sum", "max", "min", "prod"] = "sum", group: str = WORLD_GROUPS[0]
) -> Tensor:
    """Returns the result instead of writing to x, and has a gradient."""
    leave_graph()
    if group not in WORLD_GROUPS:
        raise NotImplementedError(f"the group {group!r} is not supported.\nUse the world group.")
    if not dist.is_initialized():
        raise RuntimeError(
            "this process has not joined a group.\nCall mindspore.communication.init() first."
        )
    return _AllReduce.apply(x, op)
