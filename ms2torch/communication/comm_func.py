"""`communication.comm_func`: collectives that return their results. Ranks are the world's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from ms2torch.communication.groups import get_group_rank_from_world_rank as _local
from ms2torch.communication.groups import get_group_size, group_named
from ms2torch.core import dtype as mstype
from ms2torch.core import writes
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import wrap_tensor
from ms2torch.ops.functional import cat
from ops_map import collectives
from ops_map.collectives import Reduce
from ops_map.generations import means_old
from ops_map.process_groups import WORLD

__all__ = [
    "P2POp", "all_gather_into_tensor", "all_reduce", "all_to_all_single_with_output_shape",
    "all_to_all_v_c", "all_to_all_with_output_shape", "barrier", "batch_isend_irecv", "broadcast",
    "gather_into_tensor", "irecv", "isend", "recv", "reduce", "reduce_scatter_tensor",
    "scatter_tensor", "send",
]  # fmt: skip

Shaped = Tensor | tuple[int, ...]


class CommHandle:
    """With no work, it stands for an exchange that has ended."""

    def __init__(self, *works: dist.Work | None) -> None:
        self._works = [work for work in works if work is not None]

    def wait(self) -> None:
        while self._works:  # Gloo would wait for a second message.
            self._works.pop().wait()


def with_handle(result: object, async_op: bool) -> Any:
    argument("comm_func", "async_op", async_op, bool)
    return result if means_old("comm_handle") else (result, CommHandle() if async_op else None)


def _shape(like: Shaped) -> tuple[int, ...]:
    return like.shape if isinstance(like, Tensor) else argument("comm_func", "shape", like, tuple)


def all_reduce(tensor: Tensor, op: str = "sum", group: str = WORLD, async_op: bool = False) -> Any:
    op = argument("all_reduce", "op", op, Reduce)
    return with_handle(call(collectives.all_reduce, tensor, op=op, group=group), async_op)


def all_gather_into_tensor(tensor: Tensor, group: str = WORLD, async_op: bool = False) -> Any:
    return with_handle(call(collectives.all_gather, tensor, group=group), async_op)


def reduce_scatter_tensor(
    tensor: Tensor, op: str = "sum", group: str = WORLD, async_op: bool = False
) -> Any:
    op = argument("reduce_scatter_tensor", "op", op, Reduce)
    return with_handle(call(collectives.reduce_scatter, tensor, op=op, group=group), async_op)


def reduce(tensor: Tensor, dst: int, op: str = "sum", group: str = WORLD) -> Tensor:
    op = argument("reduce", "op", op, Reduce)
    return call(collectives.reduce, tensor, dest_rank=_local(dst, group), op=op, group=group)


def scatter_tensor(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    return call(collectives.collective_scatter, tensor, src_rank=_local(src, group), group=group)


def gather_into_tensor(tensor: Tensor, dst: int = 0, group: str = WORLD) -> Tensor:
    return call(collectives.collective_gather, tensor, dest_rank=_local(dst, group), group=group)


def broadcast(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    return call(collectives.broadcast, (tensor,), root_rank=_local(src, group), group=group)[0]


def barrier(group: str = WORLD) -> None:
    dist.barrier(group_named(group))


def isend(tensor: Tensor, dst: int = 0, group: str = WORLD, tag: int = 0) -> CommHandle:
    return CommHandle(dist.isend(tensor._t.detach().contiguous(), dst, group_named(group), tag))


def irecv(tensor: Tensor, src: int = 0, group: str = WORLD, tag: int = 0) -> Any:
    """`tensor` gives only the shape and the dtype."""
    room = torch.empty_like(tensor._t.detach(), memory_format=torch.contiguous_format)
    handle = CommHandle(dist.irecv(room, src, group_named(group), tag))
    if means_old("comm_handle"):
        handle.wait()
        return wrap_tensor(room)
    return wrap_tensor(room), handle


def send(tensor: Tensor, dst: int = 0, group: str = WORLD, tag: int = 0) -> None:
    isend(tensor, dst, group, tag).wait()


def recv(tensor: Tensor, src: int = 0, group: str = WORLD, tag: int = 0) -> Tensor:
    form = {"shape": tensor.shape, "dtype": tensor._t.dtype}
    return call(collectives.receive, sr_tag=tag, src_rank=_local(src, group), group=group, **form)


@dataclass
class P2POp:
    op: str | Callable[..., object]
    tensor: Any
    peer: int
    group: str | None = None
    tag: int = 0
    recv_dtype: mstype.Type | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Tensor, ...]:
    groups = {item.group or WORLD for item in p2p_op_list}
    if len(groups) != 1:
        raise located(ValueError, "batch_isend_irecv takes one or more operations, of one group.")
    kinds = [getattr(item.op, "__name__", item.op) for item in p2p_op_list]
    [group], named = groups, list(zip(kinds, p2p_op_list, strict=True))
    receiving = [item for kind, item in named if kind == "irecv"]
    return call(
        collectives.batch_isend_irecv,
        [item.tensor for kind, item in named if kind == "isend"],
        op_types=kinds,
        remote_ranks=[_local(item.peer, group) for item in p2p_op_list],
        receive_shapes=[_shape(item.tensor) for item in receiving],
        receive_dtypes=[(item.recv_dtype or item.tensor.dtype).torch for item in receiving],
        group=group,
    )


def all_to_all_with_output_shape(
    output_shape_list: Sequence[Shaped],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    shapes = [_shape(like) for like in output_shape_list]
    flat = cat([tensor.reshape(-1) for tensor in input_tensor_list])
    sent, received = [x.size for x in input_tensor_list], [math.prod(shape) for shape in shapes]
    parts = call(collectives.all_to_all_v, flat, sent, received, group=group or WORLD)
    shaped = [x.reshape(shape) for x, shape in zip(parts.split(received, 0), shapes, strict=True)]
    return with_handle(tuple(shaped), async_op)


def all_to_all_single_with_output_shape(
    output_shape: Shaped,
    tensor: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    count, shape = get_group_size(group or WORLD), _shape(output_shape)

    def counts(rows: Sequence[int] | None, shape: tuple[int, ...]) -> list[int]:
        if not rows and shape[0] % count:
            raise located(ValueError, f"{shape[0]} rows do not divide among {count} processes.")
        return [size * math.prod(shape[1:]) for size in rows or [shape[0] // count] * count]

    sizes = counts(input_split_sizes, tensor.shape), counts(output_split_sizes, shape)
    flat = call(collectives.all_to_all_v, tensor, *sizes, group=group or WORLD)
    return with_handle(flat.reshape(-1, *shape[1:]), async_op)


def all_to_all_v_c(
    output: Tensor,
    input: Tensor,
    send_count_matrix: list[int],
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """The counts are of rows. Unlike its neighbours, it writes to `output`."""
    settings = {"group": group or WORLD, "block_size": math.prod(input.shape[1:])}
    return filled(
        output, call(collectives.all_to_all_vc, input, send_count_matrix, **settings), async_op
    )


def filled(output: Tensor, result: Tensor, async_op: bool) -> CommHandle | None:
    """Writes the result of an exchange that has ended."""
    if output.size != result.size:
        raise located(ValueError, f"{result.size} items came, for an output of {output.shape}.")
    writes.make_writable(output)
    output._t.detach().copy_(result._t.detach().reshape(output.shape))
    return CommHandle() if async_op else None
