"""`ops.communication`: `mint.distributed`, with a switch that makes some functions return their
results and leave their arguments alone."""

import functools
from collections.abc import Callable
from typing import Any

from ms2torch.communication import comm_func
from ms2torch.communication.comm_func import CommHandle, filled
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.mint import distributed
from ms2torch.mint.distributed import *  # noqa: F403
from ops_map.process_groups import WORLD

__all__ = [
    *distributed.__all__,
    *("all_to_all_v_c", "gather_into_tensor", "scatter_tensor", "set_comm_ops_inplace"),
]

all_to_all_v_c = comm_func.all_to_all_v_c
#: The functions that have been switched to return their results.
_returning: set[str] = set()


def set_comm_ops_inplace(is_enable: bool, func_list: list[str] | None = None) -> None:
    """A function that has only the form which writes goes on writing."""
    me = "set_comm_ops_inplace"
    names = set(__all__ if func_list is None else argument(me, "func_list", func_list, list))
    for name in names.difference(__all__):
        raise located(ValueError, f"{me}: there is no function {name!r}.")
    if argument(me, "is_enable", is_enable, bool):
        _returning.difference_update(names)
    else:
        _returning.update(names)


def _or_writing(returning: Callable[..., Any]) -> Any:
    """The function of `mint.distributed` with this name, until the switch is thrown."""
    writing = getattr(distributed, returning.__name__)

    @functools.wraps(writing)
    def chosen(*args: object, **kwargs: object) -> Any:
        return (returning if returning.__name__ in _returning else writing)(*args, **kwargs)

    return chosen


@_or_writing  # type: ignore[no-redef]
def all_reduce(
    tensor: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Any:
    return comm_func.all_reduce(tensor, op, group or WORLD, async_op)


@_or_writing  # type: ignore[no-redef]
def all_gather_into_tensor(
    output_tensor: object, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Any:
    return comm_func.all_gather_into_tensor(input_tensor, group or WORLD, async_op)


@_or_writing  # type: ignore[no-redef]
def reduce_scatter_tensor(
    output: object, input: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Any:
    return comm_func.reduce_scatter_tensor(input, op, group or WORLD, async_op)


@_or_writing  # type: ignore[no-redef]
def recv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> Tensor:
    return comm_func.recv(tensor, src, group or WORLD, tag)


@_or_writing  # type: ignore[no-redef]
def irecv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> Any:
    return comm_func.irecv(tensor, src, group or WORLD, tag)


@_or_writing  # type: ignore[no-redef]
def all_to_all(
    output_tensor_list: list[comm_func.Shaped],
    input_tensor_list: list[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    lists = (output_tensor_list, input_tensor_list)
    return comm_func.all_to_all_with_output_shape(*lists, group, async_op)


@_or_writing  # type: ignore[no-redef]
def all_to_all_single(
    output: object,
    input: Tensor,
    output_split_sizes: list[int] | None = None,
    input_split_sizes: list[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Any:
    sizes = (output_split_sizes, input_split_sizes)
    return comm_func.all_to_all_single_with_output_shape(input, input, *sizes, group, async_op)


def scatter_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    share = comm_func.scatter_tensor(input_tensor, src, group or WORLD)
    return filled(output_tensor, share, async_op)


def gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    dst: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    joined = comm_func.gather_into_tensor(input_tensor, dst, group or WORLD)
    is_root = distributed.get_rank() == dst
    return filled(output_tensor, joined if is_root else output_tensor, async_op)
