"""What MindSpore would have on this rank, for a program that adds up its gradients' norms itself.

There a gradient is the rank's slice, so the sum of its squares is a partial one, and the program
passes that to AllReduce. Here the sum is whole, and the partial one goes along beside it.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch.distributed as dist

from ms2torch.core.errors import located
from ms2torch.core.sharding import meshes
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import map_tensors, tensors_in
from ops_map import collectives, process_groups

#: Each operation on a share is done twice, so a Tensor of more elements has none.
LARGEST = 1 << 16


def of(wrapper: Any) -> Any:
    """None if it is not known."""
    if meshes.spread_of(wrapper) is not None:
        return None
    return wrapper._share if wrapper._of_slices else wrapper


@contextlib.contextmanager
def standing(pairs: Sequence[tuple[Any, Any]]) -> Iterator[None]:
    """Meanwhile each Tensor has the share that it is paired with."""
    before = [(x, x._of_slices, x._share) for x, _ in pairs]
    for wrapper, share in pairs:
        wrapper._of_slices, wrapper._share = True, share
    try:
        yield
    finally:
        for wrapper, of_slices, share in before:
            wrapper._of_slices, wrapper._share = of_slices, share


def follow(
    call: Callable[..., Any], function: Any, args: Any, attributes: Any, result: Any
) -> None:
    is_small = isinstance(result, Tensor) and result.size <= LARGEST
    is_known = all(of(x) is not None for x in tensors_in(args))
    if is_small and is_known and not function.spec.written and "generator" not in attributes:
        result._share = call(function, *map_tensors(of, args), **attributes)


def exchanged(call: Callable[..., Any], function: Any, args: Any, attributes: Any) -> Any:
    """Which rank of a stage has which slice is our choice, so a group must be of whole stages."""
    members = process_groups.process_group(attributes.get("group", process_groups.WORLD))
    ranks, size = dist.get_process_group_ranks(members), meshes.mesh().size()
    is_whole = len({rank // size for rank in ranks}) * size == len(ranks)
    if function is not collectives.all_reduce or not is_whole or of(args[0]) is None:
        raise located(
            NotImplementedError,
            f"{function.spec.name} was given a sharded Tensor, or one computed from sharded "
            "gradients. MindSpore has this rank's share there, and ms2torch the whole.\n"
            "Leave the collective out, with any factor that makes up for it.",
        )
    return call(function, of(args[0]), **attributes)
