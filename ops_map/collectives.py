"""Operations across processes, on torch.distributed. Each returns a result with a gradient."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

from ops_map.checks import as_ints, expect_rank, expect_shape, expect_tensors, normalize_axis
from ops_map.environment import current_device
from ops_map.messages import reduced
from ops_map.process_groups import WORLD, process_group
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints, NonNegativeInt, PositiveInt, one_of
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph

Reduce: TypeAlias = Literal["sum", "max", "min", "prod", "avg"]

#: Gradients travel in messages of about this many bytes, as in torch's DistributedDataParallel.
_BUCKET_BYTES = 25 * 2**20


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
    """The next `sent[i]` rows go to process i, and `received[i]` rows come from it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sent: list[int], received: list[int], group: str) -> Tensor:
        ctx.way_back = (received, sent, group)
        result = x.new_empty(sum(received), *x.shape[1:])
        dist.all_to_all_single(result, x.contiguous(), received, sent, process_group(group))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _Exchange.apply(gradient, *ctx.way_back), None, None, None


def exchange(x: Tensor, sent: Sequence[int], received: Sequence[int], group: str) -> Tensor:
    size = process_group(group).size()
    if len(sent) != size or len(received) != size or sum(sent) != len(x):
        raise ValueError(
            f"cannot send {list(sent)} of {len(x)} rows, and receive {list(received)}.\n"
            f"Give one count for each of the {size} processes, and send every row."
        )
    return _Exchange.apply(x, list(sent), list(received), group)


def _shares(x: Tensor, axis: int, count: int) -> tuple[Tensor, ...]:
    if x.shape[axis] % count:
        raise ValueError(
            f"axis {axis} of {tuple(x.shape)} does not divide among {count} processes."
        )
    return x.chunk(count, axis)


@primitive("AllReduce")
def all_reduce(x: Tensor, *, op: Reduce = "sum", group: str = WORLD) -> Tensor:
    """Returns the result instead of writing to x, and has a gradient."""
    if torch.compiler.is_dynamo_compiling() and not x.requires_grad and op != "avg":
        return reduced([([x], x.dtype)], op, group, 1)[0].view(x.shape)
    leave_graph()
    if op == "avg":
        return (_AllReduce.apply(x, "sum", group) / process_group(group).size()).to(x.dtype)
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
    return _shares(all_reduce(x, op=op, group=group), 0, members.size())[members.rank()].clone()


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
    arrived = exchange(parts, [1] * split_count, [1] * split_count, group)
    return torch.cat(arrived.unbind(), normalize_axis(concat_dim, x))


def _only_at(rank: int, result: Tensor, group: str) -> Tensor:
    """The other processes get one zero, through which they join in the gradient's exchange."""
    return result if process_group(group).rank() == rank else result.flatten()[:0].sum()[None]


@primitive("Reduce")
def reduce(
    x: Tensor, *, dest_rank: NonNegativeInt, op: Reduce = "sum", group: str = WORLD
) -> Tensor:
    return _only_at(dest_rank, all_reduce(x, op=op, group=group), group).to(x.dtype)


@primitive("CollectiveGather")
def collective_gather(x: Tensor, *, dest_rank: NonNegativeInt, group: str = WORLD) -> Tensor:
    return _only_at(dest_rank, all_gather(x, group=group), group).to(x.dtype)


@primitive("CollectiveScatter")
def collective_scatter(x: Tensor, *, src_rank: NonNegativeInt = 0, group: str = WORLD) -> Tensor:
    """Every process gives a tensor of one shape, and only the source's is read."""
    members = process_group(group)
    rows, is_source = len(_shares(x, 0, members.size())[0]), members.rank() == src_rank
    received = [rows * (rank == src_rank) for rank in range(members.size())]
    return exchange(x if is_source else x[:0], [rows * is_source] * len(received), received, group)


@primitive("AlltoAllV")
def all_to_all_v(
    x: Tensor,
    send_numel_list: Ints,
    recv_numel_list: Ints,
    *,
    group: str = WORLD,
    block_size: PositiveInt = 1,
) -> Tensor:
    sent = [count * block_size for count in as_ints(send_numel_list, "send_numel_list")]
    received = [count * block_size for count in as_ints(recv_numel_list, "recv_numel_list")]
    return exchange(x.flatten()[: sum(sent)], sent, received, group)


@primitive("AlltoAllVC")
def all_to_all_vc(
    x: Tensor,
    send_count_matrix: Ints,
    *,
    group: str = WORLD,
    block_size: PositiveInt = 1,
    transpose: bool = False,
) -> Tensor:
    """Item (i, j) of the flat matrix is what process i sends to process j."""
    counts, members = as_ints(send_count_matrix, "send_count_matrix"), process_group(group)
    rank, size = members.rank(), members.size()
    if len(counts) != size * size:
        raise ValueError(f"'send_count_matrix' must hold {size * size} counts, not {len(counts)}.")
    row, column = counts[rank * size :][:size], counts[rank::size]
    sizes = (column, row) if transpose else (row, column)
    return all_to_all_v(x, *sizes, group=group, block_size=block_size)


@primitive("AllGatherV")
def all_gather_v(x: Tensor, output_split_sizes: Ints, *, group: str = WORLD) -> Tensor:
    sizes = as_ints(output_split_sizes, "output_split_sizes")
    own = x[: sizes[process_group(group).rank()]]
    return exchange(torch.cat([own] * len(sizes)), [len(own)] * len(sizes), sizes, group)


@primitive("ReduceScatterV")
def reduce_scatter_v(
    x: Tensor, input_split_sizes: Ints, *, op: Reduce = "sum", group: str = WORLD
) -> Tensor:
    parts = all_reduce(x, op=op, group=group).split(as_ints(input_split_sizes, "input_split_sizes"))
    return parts[process_group(group).rank()].clone()


@primitive("Barrier", differentiable=False)
def barrier(*, group: str = WORLD) -> tuple[Tensor, ...]:
    dist.barrier(process_group(group))
    return ()


def _with_neighbours(
    sent: Sequence[tuple[int, Tensor]],
    wanted: Sequence[tuple[int, Sequence[int]]],
    nothing: Tensor,
    group: str,
) -> list[Tensor]:
    """Sends (rank, tensor)s, and gives the tensors of the (rank, shape)s. Between two processes
    they arrive in the order in which they were listed."""
    ranks = range(process_group(group).size())
    flat = [x.flatten() for rank in ranks for to, x in sent if to == rank]
    order = sorted(range(len(wanted)), key=lambda i: wanted[i][0])
    arrived = exchange(
        torch.cat([nothing, *flat]),
        [sum(x.numel() for to, x in sent if to == rank) for rank in ranks],
        [sum(math.prod(shape) for origin, shape in wanted if origin == rank) for rank in ranks],
        group,
    ).split([math.prod(wanted[i][1]) for i in order] or 1)
    return [arrived[order.index(i)].view(tuple(shape)) for i, (_, shape) in enumerate(wanted)]


@primitive("NeighborExchange")
def neighbor_exchange(
    tensors: Sequence[Tensor] = (),
    *,
    send_rank_ids: Sequence[int],
    recv_rank_ids: Sequence[int],
    recv_shapes: Sequence[Sequence[int]],
    send_shapes: Sequence[Sequence[int]],
    recv_type: torch.dtype,
    group: str = WORLD,
) -> tuple[Tensor, ...]:
    """Every process of the group calls it."""
    for x, shape in zip(tensors, send_shapes, strict=True):
        expect_shape(x, "input_x", shape)
    sent = [(rank, x.to(recv_type)) for rank, x in zip(send_rank_ids, tensors, strict=True)]
    wanted = list(zip(recv_rank_ids, recv_shapes, strict=True))
    nothing = torch.empty(0, dtype=recv_type, device=current_device())
    return tuple(_with_neighbours(sent, wanted, nothing, group))


#: The (row, column) of each neighbour in a 3 by 3 grid, clockwise from the top.
_AROUND = ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))


@primitive("NeighborExchangeV2")
def neighbor_exchange_v2(
    x: Tensor,
    *,
    send_rank_ids: Sequence[int],
    send_lens: Sequence[int],
    recv_rank_ids: Sequence[int],
    recv_lens: Sequence[int],
    data_format: Literal["NCHW"],
    group: str = WORLD,
) -> Tensor:
    """Surrounds an image with the borders of its neighbours'. A rank of -1 is no neighbour."""
    expect_rank(x, "x", 4)
    (top, bottom, left, right), (height, width) = send_lens, x.shape[2:]
    rows = (slice(top), slice(None), slice(height - bottom, None))
    columns = (slice(left), slice(None), slice(width - right, None))
    sent = [
        (rank, x[..., rows[i], columns[j]])
        for rank, (i, j) in zip(send_rank_ids, _AROUND, strict=True)
    ]
    sides = zip(recv_lens, (0, 4, 6, 2), strict=True)
    top, bottom, left, right = [size * (recv_rank_ids[side] >= 0) for size, side in sides]
    heights, widths = (top, height, bottom), (left, width, right)
    shapes = {(i, j): (*x.shape[:2], heights[i], widths[j]) for i, j in _AROUND}
    # What a neighbour sent upwards arrives from below.
    sides_in = [side for side in (4, 5, 6, 7, 0, 1, 2, 3) if recv_rank_ids[side] >= 0]
    wanted = [(recv_rank_ids[side], shapes[_AROUND[side]]) for side in sides_in]
    arrived = _with_neighbours(sent, wanted, x.flatten()[:0], group)
    grid = {place: x.new_zeros(shape) for place, shape in shapes.items()} | {(1, 1): x}
    grid |= {_AROUND[side]: part for side, part in zip(sides_in, arrived, strict=True)}
    return torch.cat([torch.cat([grid[i, j] for j in range(3)], 3) for i in range(3)], 2)


class _Message(torch.autograd.Function):
    """Sends `x`, or receives a tensor like it. The gradient goes the other way."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sends: bool, peer: int, tag: int, group: str) -> Tensor:
        ctx.way_back, members = (not sends, peer, tag, group), process_group(group)
        message = _sendable(x)
        carry = dist.send if sends else dist.recv
        carry(message, dist.get_global_rank(members, peer), members, tag)
        return message

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None, None]:
        return _Message.apply(gradient, *ctx.way_back), None, None, None, None


@primitive("Send")
def send(
    x: Tensor, *, sr_tag: int, dest_rank: int, group: str = WORLD, group_back: str = WORLD
) -> Tensor:
    """The gradient comes back through `group` too."""
    leave_graph()
    return _Message.apply(x, True, dest_rank, sr_tag, group)


@primitive("Receive")
def receive(
    anchor: Tensor | None = None,
    *,
    sr_tag: int,
    src_rank: int,
    shape: Sequence[int],
    dtype: torch.dtype,
    group: str = WORLD,
    group_back: str = WORLD,
) -> Tensor:
    """The gradient is sent back when that of `anchor` is taken, which is zero."""
    leave_graph()
    room = torch.zeros(tuple(shape), dtype=dtype, device=current_device())
    room = room if anchor is None else room + anchor.flatten()[:0].sum().to(dtype)
    return _Message.apply(room, False, src_rank, sr_tag, group)


@primitive("BatchISendIRecv", differentiable=False)
def batch_isend_irecv(
    tensors: Sequence[Tensor] = (),
    *,
    op_types: Sequence[str],
    remote_ranks: Sequence[int],
    receive_shapes: Sequence[Sequence[int]] | None = None,
    receive_dtypes: Sequence[torch.dtype] | None = None,
    group: str = WORLD,
) -> tuple[Tensor, ...]:
    """One result for each operation: what was received, or a zero for a send."""
    members, device, unsent = process_group(group), current_device(), iter(tensors)
    forms = zip(receive_shapes or (), receive_dtypes or (), strict=True)
    rooms = iter([torch.empty(tuple(shape), dtype=kind, device=device) for shape, kind in forms])
    messages = [
        dist.P2POp(
            getattr(dist, one_of("isend", "irecv")("op_types", kind)),
            _sendable(next(unsent)) if kind == "isend" else next(rooms),
            dist.get_global_rank(members, rank),
            members,
        )
        for kind, rank in zip(op_types, remote_ranks, strict=True)
    ]
    for work in dist.batch_isend_irecv(messages):
        work.wait()
    return tuple([m.tensor if m.op is dist.irecv else m.tensor.new_zeros(()) for m in messages])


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
    """The last layers' gradients are ready first."""
    buckets: list[list[int]] = []
    filling: dict[torch.dtype, tuple[list[int], int]] = {}
    for i in reversed(range(len(tensors))):
        bucket, room = filling.get(tensors[i].dtype, ([], 0))
        if room <= 0:
            bucket, room = [], _BUCKET_BYTES
            buckets.append(bucket)
        bucket.append(i)
        filling[tensors[i].dtype] = bucket, room - tensors[i].numel() * tensors[i].element_size()
    return buckets


@operation("DistributedGradReducer", differentiable=False)
def reduce_gradients(
    gradients: Sequence[Tensor], *, divisor: int, group: str
) -> tuple[Tensor, ...]:
    """The sums over the processes, in float32 at least, over `divisor` or else their number."""
    results, buckets = list(gradients), _buckets(gradients)
    groups = [[gradients[i] for i in bucket] for bucket in buckets]
    messages = [(own, torch.promote_types(own[0].dtype, torch.float32)) for own in groups]
    for bucket, flat in zip(buckets, reduced(messages, "sum", group, divisor), strict=True):
        parts = flat.split([gradients[i].numel() for i in bucket])
        for i, part in zip(bucket, parts, strict=True):
            results[i] = part.view(gradients[i].shape).to(gradients[i].dtype)
    return tuple(results)
