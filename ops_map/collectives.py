"""Operations across processes, on torch.distributed. Each returns a result with a gradient."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

from ops_map.checks import expect_rank, expect_tensors, normalize_axis
from ops_map.registry import operation, primitive
from ops_map.signatures import NonNegativeInt, PositiveInt
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph

Reduce: TypeAlias = Literal["sum", "max", "min", "prod"]

WORLD_GROUPS = ("hccl_world_group", "nccl_world_group", "mccl_world_group")
WORLD = WORLD_GROUPS[0]
#: The groups that the program has made, by name.
GROUPS: dict[str, Any] = {}
#: Gradients travel in messages of about this many bytes, as in torch's DistributedDataParallel.
_BUCKET_BYTES = 25 * 2**20


def process_group(name: str) -> Any:
    leave_graph()
    if not dist.is_initialized():
        raise RuntimeError(
            "this process has not joined a group.\nCall mindspore.communication.init() first."
        )
    if name not in WORLD_GROUPS and name not in GROUPS:
        raise ValueError(f"there is no group {name!r}.\nMake it with create_group.")
    return GROUPS.get(name, dist.group.WORLD)


def _sendable(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


# The tape holds a group by its name, so that a live result cannot keep its threads past the exit.
class _AllReduce(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, op: str, group: str) -> Tensor:
        result = _sendable(x)
        reduce = getattr(dist.ReduceOp, "PRODUCT" if op == "prod" else op.upper())
        dist.all_reduce(result, reduce, process_group(group))
        ctx.op, ctx.group = op, group
        ctx.save_for_backward(x, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        x, result = ctx.saved_tensors
        total = _AllReduce.apply(gradient, "sum", ctx.group)
        if ctx.op != "sum":
            total = total * (result / x if ctx.op == "prod" else x == result)
        return total, None, None


class _AllGather(torch.autograd.Function):
    """Gives every process's tensor, along a new first axis."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, group: str) -> Tensor:
        ctx.group, members = group, process_group(group)
        gathered = x.new_empty(members.size(), *x.shape)
        dist.all_gather(list(gathered), x.contiguous(), members)
        return gathered

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _AllReduce.apply(gradient, "sum", ctx.group)[process_group(ctx.group).rank()], None


class _Broadcast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, root: int, group: Any) -> Tensor:
        result = _sendable(x)
        dist.broadcast(result, dist.get_global_rank(group, root), group)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient, None, None


class _Exchange(torch.autograd.Function):
    """Row i goes to process i, and the row from process i takes its place."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, group: str) -> Tensor:
        ctx.group = group
        result = x.new_empty(x.shape)
        dist.all_to_all_single(result, x.contiguous(), group=process_group(group))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Exchange.apply(gradient, ctx.group), None


def _shares(x: Tensor, axis: int, count: int) -> tuple[Tensor, ...]:
    if x.shape[axis] % count:
        raise ValueError(
            f"axis {axis} of {tuple(x.shape)} does not divide among {count} processes."
        )
    return x.chunk(count, axis)


@primitive("AllReduce")
def all_reduce(x: Tensor, *, op: Reduce = "sum", group: str = WORLD) -> Tensor:
    """Returns the result instead of writing to x, and has a gradient."""
    leave_graph()
    return _AllReduce.apply(x, op, group)


@primitive("AllGather")
def all_gather(x: Tensor, *, group: str = WORLD) -> Tensor:
    """Joins the processes' tensors along their first axis."""
    expect_rank(x, "x", 1, 8)
    leave_graph()
    return _AllGather.apply(x, group).flatten(0, 1)


@primitive("ReduceScatter")
def reduce_scatter(x: Tensor, *, op: Reduce = "sum", group: str = WORLD) -> Tensor:
    """Each process keeps its share of the first axis of the reduction."""
    expect_rank(x, "x", 1, 8)
    members = process_group(group)
    return _shares(_AllReduce.apply(x, op, group), 0, members.size())[members.rank()].clone()


@primitive("Broadcast")
def broadcast(
    tensors: Sequence[Tensor], *, root_rank: NonNegativeInt, group: str = WORLD
) -> tuple[Tensor, ...]:
    """Takes a tuple. Each process keeps its own gradient."""
    expect_tensors(tensors, "input_x")
    members = process_group(group)
    return tuple([_Broadcast.apply(x, root_rank, members) for x in tensors])


@primitive("AlltoAll")
def all_to_all(
    x: Tensor, *, split_count: PositiveInt, split_dim: int, concat_dim: int, group: str = WORLD
) -> Tensor:
    """Cuts along one axis, and joins what arrives along another."""
    members = process_group(group)
    if split_count != members.size():
        raise ValueError(f"'split_count' is {split_count}, but the group has {members.size()}.")
    parts = torch.stack(_shares(x, normalize_axis(split_dim, x), split_count))
    return torch.cat(_Exchange.apply(parts, group).unbind(), normalize_axis(concat_dim, x))


@operation("SyncBatchNorm")
def normalize_together(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *, epsilon: float, group: str
) -> tuple[Tensor, Tensor, Tensor]:
    """Also gives the mean and the unbiased variance. The batches may differ in size."""
    wide = at_least_float32(x).movedim(1, -1)
    rows = wide.flatten(0, -2)
    count = all_reduce(rows.new_tensor(len(rows)), group=group)
    mean = all_reduce(rows.sum(0), group=group) / count
    squares = all_reduce((rows - mean).square().sum(0), group=group)
    y = (wide - mean) * (squares / count + epsilon).rsqrt()
    y = y if weight is None or bias is None else y * weight + bias
    return y.movedim(-1, 1).to(x.dtype), mean.detach(), squares.detach() / (count - 1)


def _buckets(tensors: Sequence[Tensor]) -> list[list[int]]:
    by_dtype: dict[torch.dtype, list[list[int]]] = {}
    room: dict[torch.dtype, int] = {}
    for i, tensor in enumerate(tensors):
        if room.get(tensor.dtype, 0) <= 0:
            by_dtype.setdefault(tensor.dtype, []).append([])
            room[tensor.dtype] = _BUCKET_BYTES
        by_dtype[tensor.dtype][-1].append(i)
        room[tensor.dtype] -= tensor.nbytes
    return [bucket for buckets in by_dtype.values() for bucket in buckets]


@operation("DistributedGradReducer", differentiable=False)
def reduce_gradients(
    gradients: Sequence[Tensor], *, divisor: int, group: str
) -> tuple[Tensor, ...]:
    """The sums over the processes, taken in float32 at least, over `divisor`."""
    members, results, sent = process_group(group), list(gradients), []
    for bucket in _buckets(gradients):
        flat = torch.cat([gradients[i].detach().flatten() for i in bucket])
        flat = flat.to(torch.promote_types(flat.dtype, torch.float32))
        sent.append((bucket, flat, dist.all_reduce(flat, group=members, async_op=True)))
    for bucket, flat, work in sent:
        work.wait()
        parts = flat.div_(divisor).split([gradients[i].numel() for i in bucket])
        for i, part in zip(bucket, parts, strict=True):
            results[i] = part.view(gradients[i].shape).to(gradients[i].dtype)
    return tuple(results)
