"""Many tensors as one, so that an accelerator launches each kernel once for all of them.

A CPU gains nothing by the copies, so there each tensor is a bucket of its own.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from ops_map.torch_private import foreach_copy_, foreach_norm

#: A kernel on this many elements takes longer than its launch. It also bounds the extra memory.
MOST_ELEMENTS = 1 << 23


def _end_to_end(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def _norms(joined: Tensor, sizes: Sequence[int]) -> Tensor:
    return torch.stack(foreach_norm(joined.split(sizes)))


def _spread(values: Tensor, sizes: Sequence[int]) -> Tensor:
    return torch.cat(
        [value.expand(size) for value, size in zip(values.unbind(), sizes, strict=True)]
    )


def _define(function: Callable[..., Tensor], arguments: str) -> None:
    name = f"ms2torch::bucket{function.__name__}"
    torch.library.define(name, f"({arguments}) -> Tensor")
    torch.library.impl(name, "cuda", function)
    torch.library.register_fake(name, function)


_define(_end_to_end, "Tensor[] tensors")
_define(_norms, "Tensor joined, SymInt[] sizes")
_define(_spread, "Tensor values, SymInt[] sizes")


def _is_for_inductor(*tensors: Tensor) -> bool:
    """It would give each part of a `cat` a kernel of its own, so it gets an operation that it
    cannot see into. That has no gradient."""
    is_traced = torch.compiler.is_dynamo_compiling() and tensors[0].is_cuda
    return is_traced and not any(tensor.requires_grad for tensor in tensors)


class Bucket:
    """Some places in lists of tensors, which are laid end to end, or `stacked` if of one shape."""

    def __init__(self, places: list[int], sizes: list[int], stacked: bool) -> None:
        self.places, self._sizes = places, sizes
        self._is_single = len(places) == 1
        #: How many axes a joined tensor has in front of each tensor's own.
        self.leading = int(stacked and not self._is_single)

    def join(self, tensors: Sequence[Tensor]) -> Tensor:
        """A copy, unless the bucket holds one tensor."""
        own = [tensors[i] for i in self.places]
        if self._is_single:
            return own[0]
        flat = (
            torch.ops.ms2torch.bucket_end_to_end(own)
            if _is_for_inductor(*own)
            else _end_to_end(own)
        )
        return flat.view(len(own), *own[0].shape) if self.leading else flat

    def split(self, joined: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
        if self._is_single:
            return [joined]
        if self.leading:
            return list(joined.unbind())
        own = [like[i] for i in self.places]
        parts = joined.split([tensor.numel() for tensor in own])
        return [part.view(tensor.shape) for part, tensor in zip(parts, own, strict=True)]

    def write_back(self, tensors: Sequence[Tensor], joined: Tensor) -> None:
        own = [tensors[i] for i in self.places]
        if not self._is_single:
            foreach_copy_(own, self.split(joined, tensors))
        elif joined is not own[0]:
            own[0].copy_(joined)

    def norms(self, joined: Tensor) -> Tensor:
        """The 2-norm of each tensor that was laid end to end."""
        if self._is_single:
            return vector_norm(joined)
        norms = torch.ops.ms2torch.bucket_norms if _is_for_inductor(joined) else _norms
        return norms(joined, self._sizes)

    def spread(self, values: Tensor) -> Tensor:
        """From one value for each tensor, something to multiply the joined tensor by."""
        if self._is_single:
            return values
        spread = torch.ops.ms2torch.bucket_spread if _is_for_inductor(values) else _spread
        return spread(values, self._sizes)


def buckets(
    *lists: Sequence[Tensor], stacked: bool = False, most: int = MOST_ELEMENTS
) -> list[Bucket]:
    """Places whose tensors have the same dtypes, and if `stacked` the same shapes, go together."""
    first = lists[0]
    groups: list[list[int]] = []
    filling: dict[Any, tuple[list[int], int]] = {}
    for i, tensor in enumerate(first):
        size = tensor.numel()
        if tensor.is_cpu or size == 0 or size >= most:
            groups.append([i])
            continue
        key = tuple([each[i].dtype for each in lists]), (tuple(tensor.shape) if stacked else ())
        if key not in filling or filling[key][1] + size > most:
            groups.append([])
            filling[key] = groups[-1], 0
        places, used = filling[key]
        places.append(i)
        filling[key] = places, used + size
    return [Bucket(places, [first[i].numel() for i in places], stacked) for places in groups]


def map_buckets(
    function: Callable[..., Tensor], *lists: Sequence[Tensor], stacked: bool = False
) -> list[Tensor]:
    """`function(bucket, *tensors)` at each place. Its result has the first tensor's shape."""
    results = list(lists[0])
    for bucket in buckets(*lists, stacked=stacked):
        joined = function(bucket, *[bucket.join(tensors) for tensors in lists])
        for i, result in zip(bucket.places, bucket.split(joined, lists[0]), strict=True):
            results[i] = result
    return results
