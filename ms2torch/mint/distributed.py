"""`mint.distributed`: torch.distributed, with named groups. Results are written in place."""

import hashlib
import os
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, NamedTuple, get_args
from urllib.parse import urlsplit

import torch
import torch.distributed as dist

from ms2torch import communication
from ms2torch.communication import buffers, loopback
from ms2torch.communication.comm_func import CommHandle, filled
from ms2torch.communication.groups import group_named, join, watch_others
from ms2torch.communication.stores import TCPStore
from ms2torch.core import writes
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import tensors_in, unwrap, wrap
from ms2torch.ops.operations.structural import ReduceOp
from ops_map import collectives
from ops_map.signatures import NonNegativeInt, PositiveInt
from ops_map.torch_private import leave_graph

__all__ = [
    "P2POp",
    "ReduceOp",
    "TCPStore",
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_into_tensor_uneven",
    "all_gather_object",
    "all_reduce",
    "all_to_all",
    "all_to_all_single",
    "barrier",
    "batch_isend_irecv",
    "broadcast",
    "broadcast_object_list",
    "destroy_process_group",
    "gather",
    "gather_object",
    "get_backend",
    "get_global_rank",
    "get_group_rank",
    "get_process_group_ranks",
    "get_rank",
    "get_world_size",
    "init_process_group",
    "irecv",
    "is_available",
    "is_initialized",
    "isend",
    "new_group",
    "recv",
    "recv_object_list",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_tensor",
    "reduce_scatter_tensor_uneven",
    "scatter",
    "scatter_object_list",
    "send",
    "send_object_list",
]  # fmt: skip

#: MindSpore takes these lists from every process, and torch only from the root.
_ROOTS = dict.fromkeys(("gather_list", "object_gather_list"), "dst")
_ROOTS |= dict.fromkeys(("scatter_list", "scatter_object_input_list"), "src")

is_available, is_initialized = dist.is_available, dist.is_initialized


def _name(group: str | None) -> str:
    return communication.GlobalComm.WORLD_COMM_GROUP if group is None else group


def _in_torch_terms(given: dict[str, Any]) -> list[Any]:
    """The arguments are in torch's order, though not always under its names."""
    leave_graph()
    given["group"] = group_named(_name(given["group"]))
    argument("mint.distributed", "async_op", given.get("async_op", False), bool)
    # A process that failed inside the exchange would leave the others waiting.
    for key, value in given.items():
        if key in ("src", "dst", "tag"):
            argument("mint.distributed", key, value, int)
    for key, value in given.items():
        if key in _ROOTS and dist.get_rank() != given[_ROOTS[key]]:
            given[key] = None
        elif key.endswith("_list"):
            argument("mint.distributed", key, value, list | tuple)
    if "op" in given:
        if given["op"] not in get_args(collectives.Reduce):
            raise located(TypeError, f"'op' must be a ReduceOp, not {given['op']!r}.")
        given["op"] = getattr(dist.ReduceOp, given["op"].upper().replace("PROD", "PRODUCT"))
    return list(given.values())


def _on_objects(native: Callable[..., Any], **given: object) -> None:
    native(*_in_torch_terms(given))


def _on_tensors(native: Callable[..., Any], **given: object) -> Any:
    me = native.__name__
    if "tensor" in given:
        argument(me, "tensor", given["tensor"], Tensor)
    values = _in_torch_terms(given)
    if native in (dist.send, dist.isend) and given["dst"] == get_rank():
        raise located(ValueError, f"{me}: process {get_rank()} cannot send to itself.")
    for tensor in tensors_in(values):
        writes.make_writable(tensor)
        if not tensor._t.is_contiguous():
            raise located(ValueError, f"{me}: a Tensor is not contiguous.\nCall contiguous().")
    result = native(*unwrap(values))
    return 0 if native is dist.recv else result


def _flat(native: Callable[..., Any]) -> Callable[..., Any]:
    """Gloo takes neither stacked parts nor a scalar."""

    @wraps(native)
    def on_rows(output: torch.Tensor, input: torch.Tensor, *rest: object) -> Any:
        return native(output.view(-1), input.view(-1), *rest)

    return on_rows


def init_process_group(
    backend: str = "hccl",
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: TCPStore | None = None,
    group_name: str = "",
    pg_options: object = None,
    device_id: int | None = None,
) -> None:
    """The real device decides the back end."""
    me = "init_process_group"
    if init_method not in (None, "env://") and store is not None:
        raise located(ValueError, f"{me} takes 'init_method' or 'store', not both.")
    if init_method not in (None, "env://") or store is not None:
        argument(me, "world_size", world_size, PositiveInt)
        argument(me, "rank", rank, NonNegativeInt)
        if store is None:
            place = urlsplit(init_method)
            if place.scheme != "tcp" or place.hostname is None or place.port is None:
                raise located(RuntimeError, f"{me}: {init_method!r} is not tcp://HOST:PORT.")
            store = TCPStore(str(place.hostname), place.port, world_size, rank == 0)
        loopback.confine_collectives(store.host)
        join(rank, world_size, backend, store.instance, timeout)
        if store.host not in loopback.ADDRESSES:
            watch_others(store.host)
    communication.init(backend)
    if world_size not in (-1, get_world_size()) or rank not in (-1, get_rank()):
        raise located(ValueError, f"this is process {get_rank()} of {get_world_size()}.")


def destroy_process_group(group: str | None = None) -> None:
    if _name(group) == _name(None):
        communication.release()
    else:
        communication.destroy_group(_name(group))


def get_rank(group: str | None = None) -> int:
    if not is_initialized():
        return int(os.getenv("RANK_ID") or 0)
    return communication.get_rank(_name(group))


def get_world_size(group: str | None = None) -> int:
    if not is_initialized():
        return int(os.getenv("RANK_SIZE") or 1)
    return communication.get_group_size(_name(group))


def get_backend(group: str | None = None) -> str:
    """As in MindSpore, the name that the group was asked for under, whatever really carries it."""
    name = "hccl" if group is None else argument("get_backend", "group", group, str)
    return next(
        (kind for kind in ("hccl", "mccl") if kind in name), communication.GlobalComm.BACKEND
    )


def get_process_group_ranks(group: str | None = None) -> list[int]:
    return communication.get_process_group_ranks(_name(group))


def get_global_rank(group: str | None, group_rank: int) -> int:
    argument("get_global_rank", "group_rank", group_rank, int)
    if group is None:
        return group_rank
    return communication.get_world_rank_from_group_rank(_name(group), group_rank)


def get_group_rank(group: str | None, global_rank: int) -> int:
    argument("get_group_rank", "global_rank", global_rank, int)
    if group is None:
        return global_rank
    return communication.get_group_rank_from_world_rank(global_rank, _name(group))


def new_group(
    ranks: list[int] | None = None,
    timeout: object = None,
    backend: str | None = None,
    pg_options: object = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
) -> str:
    if ranks is None:
        return _name(None)
    members = sorted(argument("new_group", "ranks", ranks, list))
    digest = hashlib.sha1("_".join(map(str, members)).encode()).hexdigest()
    name = f"{backend or 'hccl'}_{len(members)}_{digest}"
    communication.create_group(name, members)
    return name


class P2POp(NamedTuple):
    op: Any
    tensor: Any
    peer: int
    group: str | None = None
    tag: int = 0


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[CommHandle]:
    """One handle waits for them all."""
    items = argument("batch_isend_irecv", "p2p_op_list", p2p_op_list, list | tuple)
    if not items or not all(isinstance(item, P2POp) for item in items):
        raise located(TypeError, "batch_isend_irecv takes a list of one or more P2POps.")

    def converted(item: P2POp) -> dist.P2POp:
        writes.make_writable(item.tensor)
        function = getattr(dist, getattr(item.op, "__name__", item.op))
        group = group_named(_name(item.group))
        return dist.P2POp(function, item.tensor._t, item.peer, group, item.tag)

    leave_graph()
    return [CommHandle(*dist.batch_isend_irecv([converted(item) for item in items]))]


def all_reduce(
    tensor: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Any:
    return _on_tensors(dist.all_reduce, tensor=tensor, op=op, group=group, async_op=async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Any:
    me = "all_gather_into_tensor"
    buffers.expect_whole(me, output_tensor, input_tensor, get_world_size(group))
    return _on_tensors(
        _flat(dist.all_gather_into_tensor),
        output_tensor=output_tensor,
        input_tensor=input_tensor,
        group=group,
        async_op=async_op,
    )


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Any:
    buffers.expect_one_each("all_gather", tensor_list, tensor, get_world_size(group))
    return _on_tensors(
        dist.all_gather, tensor_list=tensor_list, tensor=tensor, group=group, async_op=async_op
    )


def all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """The parts travel as one Tensor, since Gloo takes a list only if they have one shape."""
    me, count = "all_to_all", get_world_size(group)
    argument(me, "async_op", async_op, bool)
    buffers.expect_tensors(me, "output_tensor_list", output_tensor_list)
    buffers.expect_tensors(me, "input_tensor_list", input_tensor_list)
    outputs, inputs = output_tensor_list[:count], input_tensor_list
    if not len(outputs) == len(inputs) == count:
        raise located(ValueError, f"{me}: each list must hold a Tensor for each of {count} ranks.")
    buffers.expect_one_dtype(me, *outputs, *inputs)
    leave_graph()
    coming, going = [part.size for part in outputs], [part.size for part in inputs]
    sent = torch.cat([part._t.detach().reshape(-1) for part in inputs])
    received = sent.new_empty(sum(coming))
    dist.all_to_all_single(received, sent, coming, going, group_named(_name(group)))
    for output, part in zip(outputs, wrap(received.split(coming)), strict=True):
        filled(output, part, async_op)
    return CommHandle() if async_op else None


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: list[int] | None = None,
    input_split_sizes: list[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    me, count = "all_to_all_single", get_world_size(group)
    buffers.expect_one_dtype(me, output, input)
    for whole, sizes in ((output, output_split_sizes), (input, input_split_sizes)):
        if not sizes and len(whole) % count:
            raise located(ValueError, f"{me}: {len(whole)} rows do not make {count} equal parts.")
    return _on_tensors(
        dist.all_to_all_single,
        output=output,
        input=input,
        output_split_sizes=output_split_sizes,
        input_split_sizes=input_split_sizes,
        group=group,
        async_op=async_op,
    )


def _sizes(given: list[int] | None, whole: Tensor, group: str | None) -> list[int]:
    count = get_world_size(group)
    return given or [len(whole) // count] * count


def all_gather_into_tensor_uneven(
    output: Tensor,
    input: Tensor,
    output_split_sizes: list[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    sizes = _sizes(output_split_sizes, output, group)
    result = call(collectives.all_gather_v, input, sizes, group=_name(group))
    return filled(output, result, async_op)


def reduce_scatter_tensor_uneven(
    output: Tensor,
    input: Tensor,
    input_split_sizes: list[int] | None = None,
    op: str = "sum",
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    sizes = _sizes(input_split_sizes, input, group)
    result = call(collectives.reduce_scatter_v, input, sizes, op=op, group=_name(group))
    return filled(output, result, async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Any:
    buffers.expect_whole("reduce_scatter_tensor", input, output, get_world_size(group))
    return _on_tensors(
        _flat(dist.reduce_scatter_tensor),
        output=output,
        input=input,
        op=op,
        group=group,
        async_op=async_op,
    )


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: str = "sum",
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    buffers.expect_one_each("reduce_scatter", input_list, output, get_world_size(group))
    return _on_tensors(
        dist.reduce_scatter,
        output=output,
        input_list=input_list,
        op=op,
        group=group,
        async_op=async_op,
    )


def reduce(
    tensor: Tensor, dst: int, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Any:
    if dst != get_rank():  # Gloo would leave partial sums in it.
        tensor = argument("reduce", "tensor", tensor, Tensor).copy()
    return _on_tensors(dist.reduce, tensor=tensor, dst=dst, op=op, group=group, async_op=async_op)


def broadcast(tensor: Tensor, src: int, group: str | None = None, async_op: bool = False) -> Any:
    return _on_tensors(dist.broadcast, tensor=tensor, src=src, group=group, async_op=async_op)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor],
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    count = get_world_size(group) if src == get_rank() else None
    buffers.expect_one_each("scatter", scatter_list or (), tensor, count)
    return _on_tensors(
        dist.scatter,
        tensor=tensor,
        scatter_list=scatter_list,
        src=src,
        group=group,
        async_op=async_op,
    )


def gather(
    tensor: Tensor,
    gather_list: list[Tensor],
    dst: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    count = get_world_size(group) if dst == get_rank() else None
    buffers.expect_one_each("gather", gather_list or (), tensor, count)
    return _on_tensors(
        dist.gather, tensor=tensor, gather_list=gather_list, dst=dst, group=group, async_op=async_op
    )


def send(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> Any:
    return _on_tensors(dist.send, tensor=tensor, dst=dst, group=group, tag=tag)


def isend(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> Any:
    return _on_tensors(dist.isend, tensor=tensor, dst=dst, group=group, tag=tag)


def recv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> Any:
    return _on_tensors(dist.recv, tensor=tensor, src=src, group=group, tag=tag)


def irecv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> Any:
    return _on_tensors(dist.irecv, tensor=tensor, src=src, group=group, tag=tag)


def barrier(
    group: str | None = None, async_op: bool = False, device_ids: list[int] | None = None
) -> Any:
    return _on_tensors(dist.barrier, group=group, async_op=async_op, device_ids=device_ids)


def all_gather_object(object_list: list[Any], obj: object, group: str | None = None) -> None:
    _on_objects(dist.all_gather_object, object_list=object_list, obj=obj, group=group)


def broadcast_object_list(
    object_list: list[Any], src: int = 0, group: str | None = None, device: str | None = None
) -> None:
    _on_objects(
        dist.broadcast_object_list, object_list=object_list, src=src, group=group, device=device
    )


def gather_object(
    obj: object, object_gather_list: list[Any] | None = None, dst: int = 0, group: str | None = None
) -> None:
    _on_objects(
        dist.gather_object, obj=obj, object_gather_list=object_gather_list, dst=dst, group=group
    )


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any],
    src: int = 0,
    group: str | None = None,
) -> None:
    _on_objects(
        dist.scatter_object_list,
        scatter_object_output_list=scatter_object_output_list,
        scatter_object_input_list=scatter_object_input_list,
        src=src,
        group=group,
    )


def send_object_list(
    object_list: list[Any], dst: int, group: str | None = None, device: str | None = None
) -> None:
    _on_objects(dist.send_object_list, object_list=object_list, dst=dst, group=group, device=device)


def recv_object_list(
    object_list: list[Any], src: int = 0, group: str | None = None, device: str | None = None
) -> None:
    _on_objects(dist.recv_object_list, object_list=object_list, src=src, group=group, device=device)
