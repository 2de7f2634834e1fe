"""`mint.distributed`: torch.distributed, with named groups. Results are written in place."""

import hashlib
from typing import Any, NamedTuple

import torch.distributed as dist

from ms2torch import communication
from ms2torch.communication.groups import group_named
from ms2torch.core import writes
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.tables import evaluate, rows
from ms2torch.core.wrapping import tensors_in, unwrap
from ms2torch.ops.structural import ReduceOp
from ops_map.torch_private import leave_graph

#: The arguments are in torch's order.
_OF_TENSORS = """
    all_reduce(tensor, op="sum", group=None, async_op=False)
    all_gather_into_tensor(output_tensor, input_tensor, group=None, async_op=False)
    all_gather(tensor_list, tensor, group=None, async_op=False)
    all_to_all(output_tensor_list, input_tensor_list, group=None, async_op=False)
    all_to_all_single(output, input, output_split_sizes=None, input_split_sizes=None, group=None,
        async_op=False)
    reduce_scatter_tensor(output, input, op="sum", group=None, async_op=False)
    reduce_scatter(output, input_list, op="sum", group=None, async_op=False)
    reduce(tensor, dst, op="sum", group=None, async_op=False)
    broadcast(tensor, src, group=None, async_op=False)
    scatter(tensor, scatter_list, src=0, group=None, async_op=False)
    gather(tensor, gather_list, dst=0, group=None, async_op=False)
    send(tensor, dst=0, group=None, tag=0); isend(tensor, dst=0, group=None, tag=0)
    recv(tensor, src=0, group=None, tag=0); irecv(tensor, src=0, group=None, tag=0)
    barrier(group=None, async_op=False, device_ids=None)
"""
_OF_OBJECTS = """
    all_gather_object(object_list, obj, group=None)
    broadcast_object_list(object_list, src=0, group=None, device=None)
    gather_object(obj, object_gather_list=None, dst=0, group=None)
    scatter_object_list(scatter_object_output_list, scatter_object_input_list, src=0, group=None)
    send_object_list(object_list, dst, group=None, device=None)
    recv_object_list(object_list, src=0, group=None, device=None)
"""
#: MindSpore takes these lists from every process, and torch only from the root.
_ROOTS = {"gather_list": "dst", "object_gather_list": "dst", "scatter_list": "src"}

is_available, is_initialized = dist.is_available, dist.is_initialized


def _name(group: str | None) -> str:
    return communication.GlobalComm.WORLD_COMM_GROUP if group is None else group


def _run(name: str, of_tensors: bool, given: dict[str, Any]) -> Any:
    leave_graph()
    given["group"] = group_named(_name(given["group"]))
    for key, root in _ROOTS.items():
        if key in given and dist.get_rank() != given[root]:
            given[key] = None
    if "op" in given:
        given["op"] = getattr(dist.ReduceOp, given["op"].upper().replace("PROD", "PRODUCT"))
    if not of_tensors:
        return getattr(dist, name)(*given.values())
    for tensor in tensors_in(given):
        writes.make_writable(tensor)
        if not tensor._t.is_contiguous():
            raise located(ValueError, f"{name}: a Tensor is not contiguous.\nCall contiguous().")
    result = getattr(dist, name)(*[unwrap(value) for value in given.values()])
    return 0 if name == "recv" else result


def _define(table: str, of_tensors: bool) -> list[str]:
    for row in rows(table):
        given = ", ".join(f"{name}={name}" for names in row.names for name in names)
        body = f"return _run({row.name!r}, {of_tensors}, dict({given}))"
        evaluate(f"def {row.name}({row.parameters}):\n    {body}\n", globals())
    return [row.name for row in rows(table)]


def init_process_group(
    backend: str = "hccl",
    init_method: Any = None,
    timeout: Any = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """The launcher says where to meet, and the real device decides the back end."""
    if init_method not in (None, "env://") or store is not None:
        raise located(
            NotImplementedError,
            "init_process_group: 'init_method' and 'store' are not supported.\n"
            "Start the program with: ms2torch run --nproc N script.py",
        )
    communication.init(backend)
    if world_size not in (-1, get_world_size()) or rank not in (-1, get_rank()):
        raise located(ValueError, f"this is process {get_rank()} of {get_world_size()}.")


def destroy_process_group(group: str | None = None) -> None:
    if _name(group) == _name(None):
        communication.release()
    else:
        communication.destroy_group(_name(group))


def get_rank(group: str | None = None) -> int:
    return communication.get_rank(_name(group))


def get_world_size(group: str | None = None) -> int:
    return communication.get_group_size(_name(group))


def get_backend(group: str | None = None) -> str:
    return dist.get_backend(group_named(_name(group))).replace("gloo", "mccl")


def get_process_group_ranks(group: str | None = None) -> list[int]:
    return communication.get_process_group_ranks(_name(group))


def get_global_rank(group: str | None, group_rank: int) -> int:
    return communication.get_world_rank_from_group_rank(_name(group), group_rank)


def get_group_rank(group: str | None, global_rank: int) -> int:
    return communication.get_group_rank_from_world_rank(global_rank, _name(group))


def new_group(
    ranks: list[int] | None = None,
    timeout: Any = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: Any = None,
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


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Any]:
    def converted(item: P2POp) -> dist.P2POp:
        writes.make_writable(item.tensor)
        function = getattr(dist, getattr(item.op, "__name__", item.op))
        group = group_named(_name(item.group))
        return dist.P2POp(function, item.tensor._t, item.peer, group, item.tag)

    leave_graph()
    return dist.batch_isend_irecv([converted(item) for item in p2p_op_list])


__all__ = [
    "P2POp", "ReduceOp", "batch_isend_irecv", "destroy_process_group", "get_backend",
    "get_global_rank", "get_group_rank", "get_process_group_ranks", "get_rank", "get_world_size",
    "init_process_group", "is_available", "is_initialized", "new_group",
]  # fmt: skip
__all__ += _define(_OF_TENSORS, True) + _define(_OF_OBJECTS, False)
